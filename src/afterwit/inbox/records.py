"""Questions, their options and their answers."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal, Self

from pydantic import AwareDatetime, Field, model_validator

from afterwit.inbox.wording import say
from afterwit.memory.guidance import lessons
from afterwit.memory.guidance.lesson_results import Replay
from afterwit.records import Input, Result
from afterwit.text.unicode import language

MANUAL, DISMISS = "manual", "dismiss"
APP_WAS_RIGHT, EARLIER = "app", "earlier"  # the second repeats an answer that was given to another question

Level = Literal["global", "block", "field"]
Severity = Literal["high", "medium", "low"]
OnConflict = Literal["keep", "refuse", "replace"]
Kind = Literal["lesson", "conflict", "approval", "agent", "case", "topic"]
Status = Literal["open", "answered", "cancelled", "expired"]


class Option(Result):
    """A choice, with its `effect`. It may make a `lesson` of its `text`, or of the person's if it is `manual`.

    The `proposed` one is the lesson that Afterwit puts forward.
    """

    key: str
    label: str
    effect: str = ""
    manual: bool = False
    proposed: bool = False
    lesson: lessons.Kind | None = None
    text: str | None = None
    overrules: list[str] = []  # fingerprints of the passages that this answer would correct


class Quote(Result):
    """Words from a run, or from a document, that a question is about."""

    trace_id: str | None = None
    document_id: str | None = None
    fact_id: str | None = None
    asked: str | None = None
    quote: str
    comment: str | None = None  # what its user said of it


class Body(Result):
    level: Level = "field"
    text: str
    options: list[Option]
    title: str | None = None  # of the fault that it is about
    topic: str | None = None
    keywords: list[str] = []
    tags: list[str] = []  # for the fact that an answer makes
    quotes: list[Quote] = []

    @model_validator(mode="after")
    def _show_effects(self) -> Self:
        for place, option in enumerate(self.options):
            if not option.effect:
                effect = say("effects", option.lesson or "nothing", language(self.text))
                if option.lesson and self.keywords:  # so that whoever approves it has seen them
                    effect += say("effects", "keywords", language(self.text), words=", ".join(self.keywords))
                self.options[place] = option.model_copy(update={"effect": effect})
        return self

    @property
    def proposal(self) -> lessons.Content | None:
        for option in self.options:
            if option.proposed and option.lesson and option.text:
                return lessons.Content(kind=option.lesson, text=option.text, topic=self.topic, keywords=self.keywords)
        return None


class Choice(lessons.Decider):
    """`topic` says, in your words, what the answer is about. Every user may be shown it.

    If it contradicts an earlier answer, `on_conflict` says whether to `keep` both, `refuse` it or `replace` that one.
    """

    option: str = MANUAL
    text: str | None = None
    topic: lessons.Topic | None = None
    on_conflict: OnConflict = "keep"


class Answer(Result):
    """`by` is who gave it. If that is `afterwit`, evidence settled it.

    It `contradicts` the earlier lessons of these ids, and has retired those that it `replaced`.
    """

    question_id: str
    option: str
    text: str | None
    lesson: lessons.Kind | None = None
    lesson_id: str | None = None
    contradicts: list[str] = []
    replaced: list[str] = []
    by: str
    answered_at: datetime

    @property
    def is_decision(self) -> bool:
        """As it is not where memory merely had the answer already."""
        return bool(self.lesson) or self.by != lessons.AFTERWIT


class Undoing(Input):
    answered_at: AwareDatetime | None = None


class Question(Body):
    """`unread` says why its last answer could not be read. `held_by` is a newer lesson that may have answered it.

    One that is about a fault has that fault's `severity`, and its id while it has runs.
    """

    id: str
    kind: Kind
    status: Status
    users: int
    severity: Severity | None = None
    fault_id: str | None = None
    case_id: str | None = None
    unread: str | None = None
    held_by: str | None = None
    replay: Replay | None = None  # of its proposed lesson
    answer: Answer | None = None
    created_at: datetime
    expires_at: datetime | None = None


class InboxFilter(Input):
    everything: bool = False
    limit: int | None = Field(None, ge=0)
    offset: int = Field(0, ge=0)


class Inbox(Result):
    """A batch of `total` questions that need a person, behind which `waiting` more are held back.

    Of this week's last answers, `done` were settled by evidence, and `answered` by people.
    """

    items: list[Question]
    total: int
    waiting: int
    done: list[Question] = []
    answered: list[Question] = []

    def __iter__(self) -> Iterator[Question]:  # type: ignore[override]
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> Question:
        return self.items[index]
