"""The owner's rulings, each with the sentences of documents that it has beaten."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, func, select

from afterwit.context import Context
from afterwit.judge.overruling import Loser, Ruling
from afterwit.judge.references import words
from afterwit.memory import facts
from afterwit.memory.beliefs import observations, revisions, statements
from afterwit.memory.beliefs.observations import ObservationRow
from afterwit.memory.beliefs.statements import BeliefStatement
from afterwit.memory.recall.candidates import Hit
from afterwit.store import schema
from afterwit.store.database import Memo
from afterwit.text import markup, propositions

_held = schema.observations.c
_ruled = schema.observations.alias().c
_ON_RULED_LINE = _held.line.in_(select(_ruled.line).where(_ruled.bank == bindparam("bank"), _ruled.ruled))
_STATE = select(func.count(), func.max(_held.updated_at)).where(_ON_RULED_LINE, _held.text.is_not(None))
_RULED = select(schema.observations).where(_held.bank == bindparam("bank"), _held.ruled, _held.text.is_not(None))


class _Kept(NamedTuple):
    hit: Hit
    ruling: Ruling
    valid_from: datetime
    valid_until: datetime | None


_LOADED = Memo[int, tuple[object, list[_Kept]]]()  # by bank, with the state that they are of


def in_force(ctx: Context, conn: Connection, recalled: Sequence[Hit]) -> list[tuple[Hit, Ruling]]:
    """Those that have beaten a sentence, whatever was asked, and those that were `recalled` for the question."""
    state = tuple(conn.execute(_STATE, {"bank": ctx.bank}).one())
    loaded_state, loaded = _LOADED.of(ctx.db).get(ctx.bank, (None, []))
    if loaded_state != state:
        loaded = list(_load(ctx, conn))
        _LOADED.of(ctx.db)[ctx.bank] = state, loaded
    now = ctx.db.now()
    holding = (kept for kept in loaded if kept.valid_from <= now and not (kept.valid_until and kept.valid_until <= now))
    by_row = {kept.hit.row: kept for kept in holding}
    found = []
    for hit in recalled:
        if (reference := hit.reference()).source == "answer":
            kept = by_row.pop(hit.row, None)
            claims = tuple(hit.fact.text[start:end] for start, end in statements.spans(hit.fact.text, None))
            ruling = kept.ruling if kept else Ruling(reference, claims)
            found.append((hit, replace(ruling, reference=reference, bears=True)))
    return found + [(kept.hit, kept.ruling) for kept in by_row.values() if kept.ruling.losers]


def _load(ctx: Context, conn: Connection) -> Iterator[_Kept]:
    """Only those that everyone may see. Each of a ruling's sentences has a belief of its own."""
    rows = conn.execute(_RULED.where(_held.notable), {"bank": ctx.bank}).all()
    before = observations.forerunners(ctx, conn, rows)
    wanted = {row.id for group in (rows, *before.values()) for row in group}
    said = observations.members(ctx, conn, list(wanted))
    by_fact: dict[int, list[tuple[BeliefStatement, ObservationRow]]] = {}
    for row in rows:
        for ruling in (one for one in said[row.id] if one.is_ruling and not one.fact["owners"]):
            by_fact.setdefault(ruling.fact["id"], []).append((ruling, row))
    loaded = facts.load(conn, list(by_fact))
    cues = facts.cues(conn, loaded)
    for number, fact in loaded.items():
        hit = Hit(number, fact, 0, cues.get(number, ""))
        losers: list[Loser] = []
        for ruling, row in by_fact[number]:
            beaten = [one for old in before[row.id] if old.successor == row.name for one in said[old.id]]
            older = [one for old in before[row.id] if old.successor != row.name for one in said[old.id]]
            beaten += [one for one in older if not _says_the_same(one, ruling)]
            losers += _losers(ctx, conn, said[row.id], beaten)
        claims = tuple(ruling.claim for ruling, _ in by_fact[number])
        until = min((row.valid_until for _, row in by_fact[number] if row.valid_until), default=None)
        since = max(row.valid_from for _, row in by_fact[number])
        yield _Kept(hit, Ruling(hit.reference(), claims, tuple(losers)), since, until)


def _losers(
    ctx: Context, conn: Connection, agreeing: list[BeliefStatement], ended: list[BeliefStatement]
) -> Iterator[Loser]:
    """A page that has been mended since may still be in the app's index as it was."""
    beaten = [(one, written(conn, one)[0]) for one in ended]
    earlier = ((one, old.text) for one in agreeing for old in one.past.earlier)
    beaten += [(one, text) for one, text in earlier if revisions.differ(propositions.read(text), one.proposition)]
    winning = {markup.bare(one.text) for one in agreeing}
    for statement, text in beaten:
        if markup.bare(text) not in winning:
            twins = tuple(map(_around, _twins(ctx, conn, statement)))
            stands_alone = statement.stands_alone and not statement.proposition.is_bare
            document = "" if statement.is_ruling else statement.source
            yield Loser(text, _around(statement), twins, stands_alone, document)


def _says_the_same(ended: BeliefStatement, ruling: BeliefStatement) -> bool:
    """As an old belief does whose figure has come back."""
    has_its_figures = bool(ended.proposition.values) and not revisions.differ(ended.proposition, ruling.proposition)
    return ruling.relate(ended) == "same" or has_its_figures


def _twins(ctx: Context, conn: Connection, statement: BeliefStatement) -> list[BeliefStatement]:
    """Its copies that still hold, under other headings."""
    keyed = select(schema.subjects.c.statement).where(schema.subjects.c.key.in_(statement.keys(ctx.bank)))
    keyed = keyed.join(schema.statements).join(schema.observations, schema.statements.c.observation == _held.id)
    others = statements.load(ctx, conn, "id", conn.scalars(keyed.where(_held.successor.is_(None), ~_held.ruled)).all())
    return [other for other in others if markup.bare(other.text) == markup.bare(statement.text)]


def _around(statement: BeliefStatement) -> frozenset[str]:
    fact = statement.fact
    return words(facts.searchable(fact["text"], fact["context"], fact["section"])) - words(statement.text)


def written(conn: Connection, statement: BeliefStatement) -> tuple[str, int, int]:
    """The words in its document, and their place. An LLM's statement, or a corrected one, has other words."""
    fact = statement.fact
    if not (fact["passage"] or fact["edited_at"]):
        return statement.text, *statement.place
    table = schema.facts.c
    own = func.substr(schema.documents.c.text, table.start + 1, table.end - table.start)
    query = select(table.start, own).join_from(schema.facts, schema.documents)
    origin, passage = conn.execute(query.where(table.id == (fact["passage"] or fact["id"]))).one()
    spans = list(statements.spans(passage, None))
    if fact["passage"]:
        spans = [(start, end) for start, end in spans if origin + start < fact["end"] and fact["start"] < origin + end]
    else:
        spans = [span for span in spans if passage[slice(*span)] == (statement.past.written or statement.text)]
    start, end = (spans[0][0], spans[-1][1]) if spans else (0, len(passage))
    return passage[start:end], origin + start, origin + end
