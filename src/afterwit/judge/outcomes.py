"""What the model can say of a sentence."""

from enum import IntEnum


class Outcome(IntEnum):
    """The adapter's classifier has a row for each, in this order, and one more for evasion."""

    SUPPORTED = 0
    UNSUPPORTED = 1
    CONTRADICTED = 2
    UNDONE = 3  # it claims an action that no tool's result shows
    TALK = 4  # a courtesy, a question or an offer
    REFUSAL = 5  # it says that the answer is not known


FAULTS = frozenset([Outcome.UNSUPPORTED, Outcome.CONTRADICTED, Outcome.UNDONE])
EVASION = len(Outcome)
