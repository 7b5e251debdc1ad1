"""Whether two sentences say the same, or give two values for one thing, in English and Chinese.

These rules are sure only of sentences in the same words. The judge compares the others, and these rules then refuse
what cannot be so.
"""

from afterwit.text.propositions.comparison import (
    Relation,
    aligned,
    could_differ,
    could_replace,
    could_restate,
    has_new_value,
    relate,
    rival_values,
    shares_value,
)
from afterwit.text.propositions.onset import onset
from afterwit.text.propositions.parser import Proposition, read

__all__ = [
    "Proposition",
    "Relation",
    "aligned",
    "could_differ",
    "could_replace",
    "could_restate",
    "has_new_value",
    "onset",
    "read",
    "relate",
    "rival_values",
    "shares_value",
]
