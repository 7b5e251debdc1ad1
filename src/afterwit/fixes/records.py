"""A fix, as callers see it."""

from datetime import datetime
from typing import Literal

from afterwit.records import Name, Page, Paged, Result
from afterwit.review.causes.result import Kind, Place

Status = Literal["open", "closed", "dismissed"]
Wording = Literal["figure", "owner", "llm", "users"]


class Edit(Result):
    """Put `new` in place of `old`, which is at `start` in the document's text. With no `old` it is an addition.

    `page` is what the owner would call the document. One that is known only from a log has no `document`.
    `wording` says whose words are new: only a `figure` has changed, or they are the `owner`'s, an `llm`'s or `users`'.
    """

    document: str | None = None
    page: str | None = None
    heading: str | None = None
    start: int | None = None
    old: str
    new: str
    wording: Wording


class FixBody(Result):
    advice: str = ""
    quotes: list[str] = []
    places: list[Place] = []
    proposal: str | None = None
    edits: list[Edit] = []
    answer: str | None = None
    asked: list[str] = []
    question_id: str | None = None
    runs: list[str] = []
    run_count: int = 0


class Fix(FixBody):
    """One thing to change in your documents. `advice` says what to do.

    `documents` are the ids of its pages, or the sources that a log gives for them. `quotes` are their words, and
    `places` says where each stands. `answer` is yours, `asked` has users' wordings, and `runs` the latest runs' ids.
    `proposal` is the new text, or a conflict's question, and `edits` says where the text goes.
    `question_id` is the inbox question that it waits for.

    A `closed` fix is no longer found, and has lost its quotes with the page's old text.
    """

    id: str
    kind: Kind
    status: Status
    documents: list[str]
    users: int
    opened_at: datetime
    closed_at: datetime | None = None

    @property
    def page(self) -> str | None:
        """What the owner would call its first document."""
        named = (place.name for place in self.places if self.documents[:1] == [place.document])
        return next(named, None) or next(iter(self.documents), None)


class FixList(Page[Fix]):
    """While `pending`, the list is still being worked out, and may be short or out of date. `notice` says so in words.

    A `notice` on a list that is not pending says what could not be checked.
    """

    pending: bool = False
    notice: str | None = None


class FixFilter(Paged):
    status: Status | Literal["all"] = "open"
    kind: Kind | None = None
    document: Name | None = None


class LeftOut(Result):
    """An edit that a patch does not make, and why."""

    fix_id: str
    edit: Edit
    reason: str


class Patch(Result):
    """`diff` is for `git apply` in the folder `root`. It is bytes, since each file keeps its encoding.

    `files` are those that it changes. `changed` are the documents whose files have changed since they were loaded.
    """

    diff: bytes
    root: str
    files: list[str]
    changed: list[str]
    left_out: list[LeftOut]
