"""Whether one answer passes one test. It stores nothing and reads no memory: the test alone says what is right.

`pipeline.py` takes the steps:

1. `conduct.py` holds the reply's tools and route to the test, and runs the review's checks on it.
2. `marker.py` has an LLM read the answer, if one is set. If not, `meaning.py` has the judge read it.
"""

from afterwit.suite.marking.pipeline import mark

__all__ = ["mark"]
