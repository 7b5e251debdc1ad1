"""Observations as callers see them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal

import numpy as np
from sqlalchemy import ColumnElement, Connection, Row, delete, select, update

from afterwit.context import Context
from afterwit.errors import Conflict, NotFound
from afterwit.memory import facts, filters, listings, times
from afterwit.memory.beliefs import consolidation, statements
from afterwit.memory.beliefs.statements import EVER, BeliefStatement
from afterwit.memory.beliefs.timeline import in_order, independent
from afterwit.memory.mental_models import staleness
from afterwit.records import Authority, LocalTime, Page, Result
from afterwit.store import postings, schema, search_index
from afterwit.store.provenance import chunks
from afterwit.store.schema import observations

Status = Literal["current", "disputed", "tentative", "scheduled", "superseded"]
Kind = Literal["replaced", "corrected", "formed", "strengthened", "extended", "weakened", "superseded"]
ObservationRow = Row[*tuple[Any, ...]]

_WEIGHTS = {"owner": 0.8, "app": 0.6, "user": 0.6}
_SOURCES_NEEDED = {1: 1, 2: 1, 3: 1, 4: 2, 5: 3}  # by skepticism
_MOST_QUOTES = 50
_table = observations.c


class BeliefQuote(Result):
    """`start` and `end` are its place in the document. It `counts` if it is the first from its source.

    If it is `corrected`, the owner wrote it in the place of the document's words.
    """

    fact_id: str
    document_id: str
    text: str
    start: int
    end: int
    authority: Authority
    mentioned_at: datetime | None
    counts: bool
    corrected: bool = False


class BeliefEvent(Result):
    """`fact_id` is the evidence that brought it about, and `quote` its words.

    An earlier quote, which this belief has taken the place of, is `replaced`, or `corrected` if the owner edited it.
    Its `time` is when it was said.
    """

    kind: Kind
    time: datetime | None
    fact_id: str
    quote: str = ""
    document_id: str = ""


class Observation(Result):
    """A belief. `superseded_by` and `disputed_by` name other observations."""

    id: str
    text: str
    status: Status
    authority: Authority
    proof_count: int
    confidence: float
    tags: list[str]
    valid_from: datetime | None
    valid_until: datetime | None
    superseded_by: str | None
    disputed_by: list[str]
    quotes: list[BeliefQuote]
    history: list[BeliefEvent]
    updated_at: datetime


class ObservationFilter(listings.TextFilter):
    status: Status | Literal["held", "all"] = "held"
    as_of: LocalTime | None = None


def confidence(row: ObservationRow) -> float:
    """Each independent source takes a fixed share of the doubt that is left, and dissent dilutes the result."""
    return float(round((1 - (1 - _WEIGHTS[row.authority]) ** row.proof) * row.proof / (row.proof + row.dissent), 3))


def status(ctx: Context, row: ObservationRow, at: datetime) -> Status:
    if row.valid_until and row.valid_until <= at:
        return "superseded"
    if row.valid_from > at:
        return "scheduled"
    if row.dissent:
        return "disputed"
    return "current" if row.ruled or row.proof >= _SOURCES_NEEDED[ctx.config.disposition_skepticism] else "tentative"


def _having(ctx: Context, wanted: str, at: datetime) -> ColumnElement[bool]:
    ended = _table.valid_until.is_not(None) & (_table.valid_until <= at)
    holds = ~ended & (_table.valid_from <= at)
    proved = _table.ruled | (_table.proof >= _SOURCES_NEEDED[ctx.config.disposition_skepticism])
    return {
        "superseded": ended,
        "scheduled": ~ended & ~holds,
        "disputed": holds & (_table.dissent > 0),
        "current": holds & (_table.dissent == 0) & proved,
        "tentative": holds & (_table.dissent == 0) & ~proved,
        "held": holds & ((_table.dissent > 0) | proved),
    }[wanted]


def page(ctx: Context, asked: ObservationFilter) -> Page[Observation]:
    """The latest come first."""
    at = times.in_utc(asked.as_of, ctx.config.zone) if asked.as_of else ctx.db.now()
    where = [_table.bank == ctx.bank, _table.text.is_not(None), *asked.holds(_table.text, _table.name)]
    if asked.status != "all":
        where.append(_having(ctx, asked.status, at))
    snapshot = search_index.current(ctx.db, ctx.bank)
    with ctx.read() as conn:
        ids, worded = postings.columns(conn, [_table.id, _table.fact], *where)
        is_tagged = np.append(filters.tagged(ctx, conn, snapshot, asked), False)
        ids = np.sort(ids[is_tagged[snapshot.slots(worded)]])[::-1]
        shown = select(observations).where(_table.id.in_(ids[asked.part].tolist())).order_by(_table.id.desc())
        return asked.page(described(ctx, conn, conn.execute(shown).all(), at), len(ids))


def _row(ctx: Context, conn: Connection, name: str) -> ObservationRow:
    named = select(observations).where(_table.bank == ctx.bank, _table.name == name, _table.text.is_not(None))
    if not (row := conn.execute(named).first()):
        raise NotFound(f"There is no observation {name!r}.")
    return row


def get(ctx: Context, name: str) -> Observation:
    with ctx.read() as conn:
        return described(ctx, conn, [_row(ctx, conn, name)], ctx.db.now())[0]


def members(ctx: Context, conn: Connection, ids: Sequence[int]) -> dict[int, list[BeliefStatement]]:
    by_observation: dict[int, list[BeliefStatement]] = {number: [] for number in ids}
    for statement in in_order(statements.load(ctx, conn, "observation", ids)):
        by_observation[statement.observation or 0].append(statement)
    return by_observation


def quote_of(statement: BeliefStatement, counts: bool = False) -> BeliefQuote:
    fact = statement.fact
    start, end = (fact["start"], fact["end"]) if fact["passage"] or fact["edited_at"] else statement.place
    place = {"fact_id": fact["name"], "document_id": statement.source, "start": start, "end": end}
    about = {"authority": fact["authority"], "mentioned_at": statement.past.said_at, "counts": counts}
    return BeliefQuote(text=statement.text, corrected=statement.past.written is not None, **place, **about)


def forerunners(ctx: Context, conn: Connection, rows: Sequence[ObservationRow]) -> dict[int, list[ObservationRow]]:
    """The beliefs that each has replaced, and those that they had replaced, the oldest first."""
    ended = select(observations).where(_table.bank == ctx.bank, _table.text.is_not(None), _table.successor.is_not(None))
    replaced: dict[str, list[ObservationRow]] = {}
    for lines in chunks(list({row.line for row in rows if row.notable})):
        for old in conn.execute(ended.where(_table.line.in_(lines))):
            replaced.setdefault(old.successor, []).append(old)
    found = {}
    for row in rows:
        chain = [row]
        for belief in chain:  # it grows as it is walked
            chain += [old for old in replaced.get(belief.name, ()) if old.id != row.id]
        found[row.id] = sorted(chain[1:], key=lambda old: (old.valid_until, old.valid_from, old.text))
    return found


def described(ctx: Context, conn: Connection, rows: Sequence[ObservationRow], at: datetime) -> list[Observation]:
    before = {number: old[-_MOST_QUOTES:] for number, old in forerunners(ctx, conn, rows).items()}
    opposed = list({name for row in rows for name in (*row.rivals, row.successor) if name})
    queries = (select(observations).where(_table.name.in_(names)) for names in chunks(opposed))
    others = {other.name: other for query in queries for other in conn.execute(query)}
    wanted = {row.id for group in (rows, others.values(), *before.values()) for row in group}
    said = members(ctx, conn, list(wanted))
    against = {name: said[other.id] for name, other in others.items() if said[other.id]}
    described = []
    for row in rows:
        # What a lower authority said later never held, so it is no part of the past.
        earlier = [member for old in before[row.id] if old.valid_from <= old.valid_until for member in said[old.id]]
        described.append(_observation(ctx, row, said[row.id], earlier, against, at))
    return described


def _observation(
    ctx: Context,
    row: ObservationRow,
    evidence: list[BeliefStatement],
    earlier: list[BeliefStatement],
    against: dict[str, list[BeliefStatement]],
    at: datetime,
) -> Observation:
    counted = independent(statement for statement in evidence if statement.fact["authority"] == row.authority)
    own = [_event(_support(statement, counted[0]), statement) for statement in counted]
    own += [_event("weakened", against[name][0]) for name in row.rivals if name in against]
    if row.successor:
        ended = BeliefEvent(kind="superseded", time=_known(row.valid_until), fact_id=row.successor_fact)
        successors = (one for one in against.get(row.successor, ()) if one.fact["name"] == row.successor_fact)
        own.append(
            next((_event("superseded", one).model_copy(update={"time": ended.time}) for one in successors), ended)
        )
    history = _earlier_quotes(earlier, evidence)[-_MOST_QUOTES:] + own[-_MOST_QUOTES:]
    quoted = sorted(evidence, key=lambda statement: statement not in counted)[:_MOST_QUOTES]
    derived = {
        "id": row.name,
        "status": status(ctx, row, at),
        "proof_count": row.proof,
        "confidence": confidence(row),
        "superseded_by": row.successor,
        "disputed_by": row.rivals,
        "history": history,
        "valid_from": _known(row.valid_from),
        "valid_until": _known(row.valid_until),
        "quotes": [quote_of(statement, statement in counted) for statement in in_order(quoted)],
    }
    return Observation.model_validate(row._asdict() | derived)


def _event(kind: Kind, statement: BeliefStatement) -> BeliefEvent:
    source = {"fact_id": statement.fact["name"], "document_id": statement.source}
    return BeliefEvent(kind=kind, time=statement.time, quote=statement.text, **source)


def _support(statement: BeliefStatement, first: BeliefStatement) -> Kind:
    if statement is first:
        return "formed"
    new_words = statement.proposition.subject - first.proposition.subject
    return "extended" if len(new_words) > 1 and len(statement.text) > 1.3 * len(first.text) else "strengthened"


def _earlier_quotes(replaced: list[BeliefStatement], own: list[BeliefStatement]) -> list[BeliefEvent]:
    """The statements that it replaced, and what they and its own said in earlier versions. The oldest come first."""
    events = []
    for statement in (*replaced, *own):
        event = _event("replaced", statement)
        for old in statement.past.earlier:
            was = {"kind": "corrected" if old.corrected else "replaced", "time": old.said_at, "quote": old.text}
            events.append((old.said_at or old.seen_at, event.model_copy(update=was)))
        if statement in replaced:
            events.append((statement.time or statement.past.seen_at, event))
    return [event for _, event in sorted(events, key=lambda pair: pair[0])]


def _known(time: datetime | None) -> datetime | None:
    return None if time == EVER else time


def restore(ctx: Context, name: str) -> Observation:
    """The owner's word that a belief holds beside whatever superseded or disputes it."""
    with ctx.write() as conn:
        row = _row(ctx, conn, name)
        if not row.successor and not row.rivals:
            raise Conflict(f"Nothing supersedes or disputes observation {name}.")
        on_subject = select(_table.id).where(_table.bank == ctx.bank, _table.line == row.line, _table.id != row.id)
        others = conn.scalars(on_subject).all()
        said = members(ctx, conn, [row.id, *others])
        own = said[row.id][0].id
        statements.link(ctx, conn, [(own, said[other][0].id) for other in others if said[other]], "apart", "owner")
        consolidation.derive(ctx, conn, [own])
        staleness.notice(ctx, conn, [[]])
    return get(ctx, name)


def clear(ctx: Context) -> int:
    """Drop every observation, with what a model said of them. They are derived again from the facts."""
    with ctx.write() as conn:
        own = select(schema.statements.c.id).where(schema.statements.c.bank == ctx.bank)
        conn.execute(delete(schema.links).where(schema.links.c.by == "llm", schema.links.c.statement.in_(own)))
        conn.execute(update(schema.statements).where(schema.statements.c.bank == ctx.bank).values(judged=False))
        count = conn.execute(update(observations).where(_table.bank == ctx.bank).values(text=None)).rowcount
        facts.queue_consolidation(ctx, conn)
        consolidation.queue_reconciling(ctx, conn)
        return count
