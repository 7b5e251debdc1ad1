"""One labelled draft."""

import hashlib
from dataclasses import dataclass, field

from afterwit.gate.evidence import Evidence
from afterwit.gate.run import gather
from afterwit.traces.record import Message

FOLDS = 5


@dataclass
class Case:
    """`rows` are signals, for each claim or for the draft. `marks` say which rows are at fault, if that is known."""

    set: str
    group: str
    question: str
    context: str
    draft: str
    faulty: bool
    spans: list[dict] | None = None
    rows: list[dict] = field(default_factory=list)
    marks: list[bool] | None = None

    @property
    def number(self) -> int:
        return int(hashlib.md5(self.group.encode()).hexdigest(), 16)

    @property
    def fold(self) -> int:
        return self.number // 2 % FOLDS

    @property
    def unseen(self) -> bool:
        """The other groups were read while the signals were designed."""
        return self.number % 2 == 1

    def evidence(self) -> Evidence:
        return gather("", [self.context], [Message(role="user", content=self.question)], [])
