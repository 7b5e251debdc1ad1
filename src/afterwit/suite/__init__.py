"""Tests made from settled faults, and running them on the app.

`pipeline` makes the tests, in these steps:

1. `from_lessons`, `from_runs` and `good_runs` each give `drafts` of tests, which go into `storage`.
2. `outdated` sets aside those that the owner has since contradicted.

`edits` has the owner's own changes, and `export` writes what may leave the bank as a `file`, or for `promptfoo`.

A run of the suite goes so:

1. `calls` plans it, and the `runner` makes each call of one of the `apps`. Or else `logged_answers` finds the answers.
2. `marking` holds each answer to its test, and `runs` keeps the result.
3. `traffic` removes what the app reported of those calls to the bank.
4. `comparison` sets the run beside an earlier one, and `outputs` writes it out.
"""
