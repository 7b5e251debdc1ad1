"""Observations: facts' sentences, merged into beliefs that keep their evidence. Jobs make them in three steps.

1. `consolidation` makes `statements` of new facts.
2. `comparison` (the judge) and `reconciler` (an LLM) link each to those of its `neighbours` that use other words.
   A page's statement has its candidates from `bank_pages`: `page_index` finds them, and `weighing` decides by their
   `signals`. `rivalry` does the same for pages that are not in memory.
3. `timeline` works out what is believed when, and `consolidation.derive` stores that.

`observations` shows them to callers, and `current` applies them to what a search found.
"""
