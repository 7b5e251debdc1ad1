"""Whether two sentences say the same, or give two values for one thing, in English and Chinese.

It is rules and word lists. An encoder puts "import" nearer to "export" than it puts "leaves" to "departs".
"""

from afterwit.text.propositions.comparing import Relation, could_replace, could_restate, relate
from afterwit.text.propositions.onset import onset
from afterwit.text.propositions.reading import Proposition, read

__all__ = ["Proposition", "Relation", "could_replace", "could_restate", "onset", "read", "relate"]
