"""A test as its source has it, before it is stored."""

import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import takewhile
from typing import Any

from afterwit.judge.claims import claims
from afterwit.lessons.app_player import Scene
from afterwit.records import digest
from afterwit.review.timeline import Event, Timeline
from afterwit.suite.records import Asking, Demands, Source
from afterwit.text.unicode import plain, shorten

_LONGEST_ANSWER = 2000  # characters of a wrong one that are kept
LONGEST_DEMAND = 20_000


def name_of(asking: Asking) -> str:
    """The same for a question that is put again in the same words, after the same history."""
    texts = [*(message.content for message in asking.history), asking.input]
    return digest([same_words(text) for text in texts])[:10]


def same_words(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", plain(text)).casefold().split()).rstrip("?!.。 ")


@dataclass
class Asked:
    """A wording from a run, whose row is `trace`. `wrong` are the words of its answer that were found wrong."""

    asking: Asking
    trace: int
    trace_id: str
    wrong_answer: str | None = None
    wrong: list[str] = field(default_factory=list)

    @classmethod
    def at(cls, run: Timeline, event: Event, wrong: Sequence[str] | None = None) -> "Asked | None":
        """The turn that `event` is in. With `wrong`, even an empty one, the event is a wrong answer."""
        start = event if event.role == "user" else run.message_before(event)
        if not start or not start.text.strip():
            return None
        turn = takewhile(lambda later: later.role != "user", run.events[start.position + 1 :])
        retrieved = [later.step.output for later in turn if later.role == "retrieval" and later.step.output]
        passages = [passage for output in retrieved for passage in (output if isinstance(output, list) else [output])]
        history = Scene(run, start).history
        asking = Asking.parse({"input": start.text, "history": history, "context": run.trace.context or passages})
        answer = None if wrong is None else shorten(event.text, _LONGEST_ANSWER)
        return cls(asking, run.stored.row, run.stored.id, answer, sentences_with(event.text, wrong or []))

    @property
    def body(self) -> dict[str, Any]:
        asking = self.asking.model_dump(mode="json")
        return asking | {"trace_id": self.trace_id, "wrong_answer": self.wrong_answer, "wrong": self.wrong}


def sentences_with(answer: str, quotes: Iterable[str]) -> list[str]:
    """A figure alone is no claim, so each quote grows to the sentences that it touches."""
    sentences = claims(answer)
    grown = []
    for quote in quotes:
        start = answer.find(quote)
        touched = [claim for claim in sentences if start >= 0 and claim.overlaps(start, start + len(quote))]
        if touched:
            grown.append(shorten(answer[touched[0].start : touched[-1].end], _LONGEST_ANSWER))
    return list(dict.fromkeys(grown))


@dataclass
class Draft:
    """`origin` names its source. It is made from one `run`, or else from a `lesson`, which is a row's number.

    `facts` are the rows of those that it quotes. `topic` is a wording that is nobody's own, and `fallback` one for a
    test that has no other. `more_wordings` is called only if the stored test has room for them.
    """

    origin: str
    source: Source
    demands: Demands
    settled_at: datetime
    run: Asked | None = None
    lesson: int | None = None
    facts: Sequence[int] = ()
    topic: str | None = None
    fallback: str | None = None
    more_wordings: Callable[[], Iterable[Asked]] = tuple
    about: dict[str, Any] = field(default_factory=dict)  # what else its stored body holds

    @property
    def body(self) -> dict[str, Any]:
        of_run = {"trace_id": self.run.trace_id} if self.run else {}
        return {"demands": self.demands.model_dump(exclude_defaults=True), **of_run, **self.about}
