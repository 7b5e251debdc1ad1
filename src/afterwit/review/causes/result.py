"""The cause of a wrong answer, with its evidence."""

from typing import Literal, Self

from afterwit.records import Result

Cause = Literal["document", "retrieval", "model"]
Kind = Literal["stale", "conflict", "missing", "not_retrieved", "misread"]

CAUSES: dict[Kind, Cause] = {
    "stale": "document",
    "conflict": "document",
    "missing": "document",
    "not_retrieved": "retrieval",
    "misread": "model",
}


class Place(Result):
    """Some words of a page. `document` is its id if the bank has it, and `source` its path or address.

    `quote` is verbatim: from `start` to `end` of the document if those are given, and else from a passage.
    `trace_id` is the other run that was given that passage, where the page is known only from the log.
    """

    document: str | None = None
    source: str | None = None
    title: str | None = None
    heading: str | None = None
    quote: str = ""
    start: int | None = None
    end: int | None = None
    trace_id: str | None = None

    @property
    def name(self) -> str | None:
        """What the owner would call the page."""
        return self.source or self.title or self.document


class Diagnosis(Result):
    """With no `cause`, it could not be told. `page` is the evidence, by `kind`:

    - `stale`: what the answer followed, which is no longer so.
    - `conflict`: what the answer followed. `rival` is the page that says otherwise.
    - `missing`: the nearest page and heading, where an entry would belong. It has no quote.
    - `not_retrieved`: the answer, which the app was not given.
    - `misread`: the answer, which the app was given.

    An answer that follows its page, where no right answer is known, has the cause `document` and no kind.
    `missing` has no cause where the bank lacks the app's pages, since one that is never retrieved may have the answer.
    `description` says all this in a sentence, in the language of the run.
    """

    cause: Cause | None = None
    kind: Kind | None = None
    page: Place | None = None
    rival: Place | None = None
    description: str = ""

    @classmethod
    def of(cls, kind: Kind, page: Place | None, rival: Place | None = None) -> Self:
        return cls(cause=CAUSES[kind], kind=kind, page=page, rival=rival)
