"""What the models made of each piece of evidence, kept until that changes. Erasing what one quotes erases it."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from sqlalchemy import Connection, func, select, update

from afterwit.context import Context
from afterwit.fixes.records import Edit
from afterwit.records import Result
from afterwit.review.causes.result import Kind, Place
from afterwit.store import provenance
from afterwit.store.provenance import Source
from afterwit.store.schema import documents, facts, leads

_table = leads.c


class Lead(Result):
    """Some words of a page that want changing. A conflict in a log has its `rival`.

    `wording` is a user's question that holds nothing of theirs, and `masked` one with gaps for what did.
    `cover` is a digest of the page's text, and one of the quote with the question's words that the page has.
    """

    kind: Kind
    place: Place | None = None
    rival: Place | None = None
    edit: Edit | None = None
    wording: str | None = None
    masked: str | None = None
    cover: tuple[str, str] | None = None


class Reading(Result):
    """It holds while its `inputs` do. When the `pages` have changed, it holds if those `near` it have not.

    `right` is the owner's answer, and `answer` that one's origin. `passage` is a log's, if it stands for a page.
    `text` is an LLM's wording.
    """

    inputs: str = ""
    pages: str = ""
    near: str = ""
    leads: list[Lead] = []
    right: str | None = None
    answer: str | None = None
    passage: Place | None = None
    text: str | None = None


@dataclass(frozen=True)
class Fresh:
    """A reading that is not stored yet, with the records that it quotes beside the pages."""

    origin: str
    reading: Reading
    sources: list[Source] = field(default_factory=list)


class Readings:
    """A bank's, by origin."""

    def __init__(self, ctx: Context, conn: Connection) -> None:
        self._ctx = ctx
        stored = conn.execute(select(_table.id, _table.origin, _table.body).where(_table.bank == ctx.bank)).all()
        self.rows: dict[str, int] = {row.origin: row.id for row in stored}
        self.of = {row.origin: Reading.model_validate(row.body) for row in stored}

    def keep(self, conn: Connection, fresh: Fresh) -> bool:
        """False if something that it quotes has gone since it was read."""
        row = keep(self._ctx, conn, fresh)
        if row:
            self.rows[fresh.origin], self.of[fresh.origin] = row, fresh.reading
        else:
            self.of.pop(fresh.origin, None)
        return bool(row)


def get(ctx: Context, conn: Connection, origin: str) -> Reading | None:
    body = conn.scalar(select(_table.body).where(_table.bank == ctx.bank, _table.origin == origin))
    return Reading.model_validate(body) if body else None


def keep(ctx: Context, conn: Connection, fresh: Fresh) -> int | None:
    """Returns its row. One that is written again keeps its old sources too, since a fix may still have their words."""
    quoted = [_sources_of(ctx, conn, place) for place in _places(fresh.reading) if place.document]
    are_there = (provenance.all_exist(conn, table, [int(row)]) for table, row in fresh.sources)  # type: ignore[arg-type]
    if not all(quoted) or not all(are_there):
        return None
    body = fresh.reading.model_dump(mode="json", exclude_defaults=True)
    known = update(leads).where(_table.bank == ctx.bank, _table.origin == fresh.origin).values(body=body)
    row = conn.scalar(known.returning(_table.id)) or ctx.add(conn, leads, [], origin=fresh.origin, body=body)
    ctx.cite(conn, leads, row, [*fresh.sources, *(source for sources in quoted for source in sources)])
    return row


def _places(reading: Reading) -> Iterator[Place]:
    return (place for lead in reading.leads for place in (lead.place, lead.rival) if place)


def _sources_of(ctx: Context, conn: Connection, place: Place) -> list[Source]:
    """Its document and its passages. None if the page no longer has its words."""
    start, end = place.start or 0, place.end or 0
    there = select(documents.c.id, func.substr(documents.c.text, start + 1, end - start).label("words"))
    page = conn.execute(there.where(documents.c.bank == ctx.bank, documents.c.name == place.document)).first()
    if not page or page.words != place.quote:
        return []
    touched = select(facts.c.id).where(facts.c.document == page.id, facts.c.start < end, facts.c.end > start)
    return [(documents, page.id), *((facts, fact) for fact in conn.scalars(touched))]
