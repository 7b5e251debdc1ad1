"""What to change in the owner's documents. `pipeline.py` has the job, whose steps are:

1. `run_index` notes what each reviewed run was given, and what it drew on.
2. The slow readings, each kept in `leads` until what it rests on changes: `log_pages` for the passages of a log,
   `stale` for each of the owner's `answers`, and `faults` for wrong answers. `rewriting` mends a sentence.
3. `matters` joins the leads that show one thing, and `proposals` words each as a fix.
4. `ledger` keeps each fix's id and status, and `listing` reads them.

`writer` has an LLM word what code could not, and `patches` makes a diff of the owner's files.
"""
