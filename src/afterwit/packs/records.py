"""What opens a case, what answers it, and what it looks like."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Base64Bytes, Field

from afterwit.inbox.records import MANUAL, Question
from afterwit.memory.guidance.lessons import Decider
from afterwit.packs.case_state import Change
from afterwit.packs.presentation import ReadField, Requirement
from afterwit.records import Input, Name, Result
from afterwit.traces.record import MaybeName

Status = Literal["complete", "needs_input", "max_rounds_reached"]


class Opening(Input):
    """With the `id` of a case that was opened so before, it gives that case as it now stands."""

    pack: Name
    document: str | dict[str, Any]
    goal: str = Field("", max_length=50_000)
    id: MaybeName = None
    user: MaybeName = None


class SentFile(Input):
    name: str
    content: Base64Bytes
    encoding: str


class CaseAnswer(Input):
    question: Name
    option: str = MANUAL
    text: str | None = Field(None, max_length=20_000)


class CaseAnswers(Decider):
    answers: list[CaseAnswer] = Field(max_length=1000)


class Correction(Decider):
    """`path` is that of one of the case's `fields`."""

    path: Name
    value: str = Field(max_length=20_000)


class CaseSummary(Result):
    id: str
    pack: str
    status: Status
    round: int
    title: str
    summary: str
    created_at: datetime


class Case(CaseSummary):
    """A document on its way through checks. `done` is what was changed, and `questions` is what is needed.

    `left` is what was still unsettled when the rounds ran out. `derived` holds figures that follow from the document.
    `text` is what was read, before any change, and `fields` say how. `requirements` are the goal's.
    """

    document: dict[str, Any]
    goal: str
    language: Literal["en", "zh"]
    done: list[Change]
    questions: list[Question]
    left: list[str]
    derived: dict[str, Any]
    notices: list[str]
    text: str | None = None
    fields: list[ReadField] = []
    requirements: list[Requirement] = []
