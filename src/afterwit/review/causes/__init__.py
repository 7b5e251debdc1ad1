"""Why an answer was wrong: a document, retrieval, or the model. `diagnosis.diagnose` takes these steps:

1. `case` gathers `excerpts`: the `passages` that the app was given, and what it might have been given. That is sought
   in the bank's `pages`, or else among the `logged` passages of other runs. `matching` finds a passage's document.
2. `signals` reads those against the question and the answers, by code and by the judge.
3. `weights` joins the signals into a `result`, and `places` finds its quotes in their documents.

`of_findings` does that for a run's wrong answers, by their `right_answers`, and adds `advice`.
`refresh` does it again when more is known.
"""
