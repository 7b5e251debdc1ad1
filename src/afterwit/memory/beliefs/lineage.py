"""The past of a fact's sentences. It is kept in the fact's own row, so it is never searched, and is erased with it."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

from pydantic import BaseModel

from afterwit.memory.facts import FactRow, is_of_page


class Earlier(BaseModel):
    """An earlier wording. The owner `corrected` it, or else its document was saved without it."""

    text: str
    said_at: datetime | None
    seen_at: datetime
    corrected: bool = False


class Past(BaseModel):
    """That of the sentence from `start` to `end` in its fact's text.

    What it says has been in the bank since `seen_at`. If it `is_change`, its document said otherwise until then.
    `written` is what the document has in the place of a sentence that the owner has corrected.
    """

    start: int
    end: int
    said_at: datetime | None
    seen_at: datetime
    is_change: bool = False
    written: str | None = None
    earlier: list[Earlier] = []

    def having(self, **fields: Any) -> "Past":
        return self.model_copy(update=fields)


def of(fact: FactRow, start: int, end: int) -> Past:
    """Words that span several sentences are as new as the last of those to be seen."""
    kept = [
        Past.model_validate(past) for past in fact.get("lineage") or () if past["start"] < end and start < past["end"]
    ]
    return max(kept, key=lambda past: past.seen_at) if kept else of_fact(fact).having(start=start, end=end)


def of_fact(fact: FactRow) -> Past:
    return Past(start=0, end=len(fact["text"]), said_at=fact["said_at"], seen_at=fact["stored_at"])


def stored(pasts: Iterable[Past]) -> list[dict[str, Any]]:
    return [past.model_dump(mode="json", exclude_defaults=True) for past in pasts]


def of_extraction(passage: FactRow, quoted: tuple[int, int], text: str) -> list[dict[str, Any]] | None:
    """It stands as the words that it quotes do."""
    return stored([of(passage, *quoted).having(start=0, end=len(text))]) if passage["lineage"] else None


def redated(fact: FactRow, said_at: datetime | None) -> list[dict[str, Any]] | None:
    """For a fact whose time is mended."""
    pasts = map(Past.model_validate, fact["lineage"] or ())
    return stored(past.having(said_at=said_at) for past in pasts) or None


def standing(past: Past, again: FactRow, is_dated: bool) -> datetime | None:
    """The time of words that are saved `again` unchanged, which makes them no newer.

    A caller who dates a text dates all of it. A page's later date is only that of its changes.
    """
    said_at: datetime | None = again["said_at"]
    if said_at is None or said_at <= (past.said_at or past.seen_at) or (is_dated and not is_of_page(again)):
        return said_at
    return past.said_at
