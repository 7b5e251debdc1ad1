"""Which version of the app made a run.

`stated` reads what the run itself says of that. The other runs get a fingerprint, in these steps:

1. `fingerprints` takes the runs that wait for one, with the latest runs of the versions that are known.
2. `prompts` reads each run's system prompt as sentences.
3. `gaps` finds what the prompts all share, and what each has in between.
4. `edits` says whether a gap shows an edit of the prompt, or a slot that the app fills for each run.
5. `grouping` parts the runs at each edit, and goes back to step 3 for each part.
"""
