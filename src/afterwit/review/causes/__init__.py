"""Why an answer was wrong: a document, retrieval, or the model.

1. `passages` has what the app was given, and `matching` finds each passage's document in the bank.
2. `pages` searches the owner's documents for what the app might have been given.
3. `diagnosis.diagnose` reads both against the answers, and gives a `result`.
"""
