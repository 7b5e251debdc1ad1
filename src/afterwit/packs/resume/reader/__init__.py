"""Reads a resume. `pipeline.py` takes JSON and YAML as they are, and gives any other text to `plain_text.py`:

1. `layout` makes lines of the text, `columns` puts them in order, and `tables` unfolds rows.
2. `headings` parts them into sections.
3. `pieces` lists the ways to read each line, by the `kinds` of its words. `grouping` picks the likeliest entries.
4. `entry_fields`, `contact_block` and `skills` make fields, each of `words` that know their place in the text.

With an LLM, `proposer` has it name the entries in step 3.
"""
