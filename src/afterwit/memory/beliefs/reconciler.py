"""The LLM's part in observations. It proposes links among a few neighbours, and code checks each.

It may overrule the judge. It cannot word a belief, delete one, or say which of two is the newer.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import select, update

from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.memory.beliefs import bank_pages, consolidation, neighbours, statements
from afterwit.memory.beliefs.consolidation import Link
from afterwit.memory.beliefs.pages import Sentence
from afterwit.memory.beliefs.statements import DOUBTED, BeliefStatement
from afterwit.models.chat import LLMFailed
from afterwit.store import jobs, schema
from afterwit.store.jobs import Failed, Job, Later
from afterwit.store.provenance import chunks
from afterwit.text import propositions
from afterwit.text.templates import from_data, render
from afterwit.text.unicode import locate, shorten

_BATCH = 8  # statements in a call
_NEIGHBOURS = 5
_LONGEST_OPENING = 200  # characters
_table, _links = schema.statements.c, schema.links.c


@dataclass
class _Group:
    """A statement and its neighbours. `suspected` are those that the judge holds to be its rivals."""

    statement: BeliefStatement
    near: list[BeliefStatement]
    suspected: set[int] = field(default_factory=set)
    settings: dict[int, str] = field(default_factory=dict)


class Operation(BaseModel):
    statement: int
    neighbour: int
    quote: str
    relation: Literal["same", "extends", "conflicts", "compatible"]


class Operations(BaseModel):
    operations: list[Operation]


def run(ctx: Context, job: Job) -> None:
    waiting = select(_table.id).where(_table.bank == ctx.bank, _table.judged == False).order_by(_table.id)  # noqa: E712
    after = 0
    failures = []
    asked: set[frozenset[int]] = set()
    while True:
        with ctx.read() as conn:
            # The judge goes first, so that its word can be overruled. Each of its jobs queues this again.
            is_early = jobs.is_open(conn, ctx.bank, "compare")
            ids = [] if is_early else conn.scalars(waiting.where(_table.id > after).limit(_BATCH * 8)).all()
            unjudged = sorted(statements.load(ctx, conn, "id", ids), key=lambda one: (one.scope, one.id))
        if not ids:
            break
        after = ids[-1]
        for _, same_scope in groupby(unjudged, lambda one: one.scope):  # two users' words never share a call
            groups = _groups(ctx, list(same_scope), asked)
            if alone := [group for group in groups if not group.near]:
                _store(ctx, job, alone)
            for batch in chunks([group for group in groups if group.near], _BATCH):
                try:
                    _ask(ctx, job, batch)
                except LLMFailed as failure:
                    if failure.passing:
                        raise Later(str(failure), failure.until) from None
                    failures.append(failure)
                    _store(ctx, job, batch, failed=len(batch))
    if failures:
        raise Failed(f"{failures[0]} Those statements were consolidated by rules alone.")


def _groups(ctx: Context, new: list[BeliefStatement], asked: set[frozenset[int]]) -> list[_Group]:
    """Two pages' statements are each other's candidates, so `asked` keeps the pairs that have been shown."""
    pages = None
    rivals: dict[BeliefStatement, list[BeliefStatement]] = {}
    with suppress(Unavailable):  # with no encoder there are still the neighbours that words find
        pages = bank_pages.of(ctx, new)
        rivals = {statement: list(pages.candidates(statement)) for statement in new} if pages else {}
    searched = pages.needing_search(ctx, new) if pages and rivals else new
    groups = []
    for statement in new:
        suspected = _suspected(ctx, statement)
        found = neighbours.of(ctx, statement, of_pages=not rivals) if statement in searched else []
        offered = {other.id: other for other in (*suspected, *rivals.get(statement, ()), *found)}
        near = [other for other in offered.values() if frozenset((statement.id, other.id)) not in asked][:_NEIGHBOURS]
        asked.update(frozenset((statement.id, other.id)) for other in near)
        placed = {one.id: pages.sentence(one) for one in (statement, *near)} if pages else {}
        settings = {number: _setting(sentence) for number, sentence in placed.items() if sentence}
        groups.append(_Group(statement, near, {other.id for other in suspected}, settings))
    return groups


def _suspected(ctx: Context, statement: BeliefStatement) -> list[BeliefStatement]:
    is_its = (_links.statement == statement.id) | (_links.other == statement.id)
    judged = select(_links.statement, _links.other).where(
        is_its, _links.by == "judge", _links.kind.in_(("changed", DOUBTED))
    )
    with ctx.read() as conn:
        others = {number for pair in conn.execute(judged) for number in pair} - {statement.id}
        return statements.load(ctx, conn, "id", others)


def _setting(sentence: Sentence) -> str:
    """What its headings do not tell: its page's first line often says whom the page is for."""
    opening = [
        shorten(first.text, _LONGEST_OPENING) for first in sentence.page.sentences[:1] if first.end <= sentence.start
    ]
    parts = [sentence.page.name, *opening, *sentence.headings, sentence.lead, sentence.header, sentence.before]
    return " > ".join(dict.fromkeys(filter(None, parts)))


def _ask(ctx: Context, job: Job, groups: Sequence[_Group]) -> None:
    ids = dict.fromkeys(one.id for group in groups for one in (group.statement, *group.near))
    numbers = {number: place for place, number in enumerate(ids, 1)}
    case = render("memory/beliefs/neighbours.jinja", groups=groups, numbers=numbers)
    reply = ctx.chat().ask("extractor", Operations, render("memory/beliefs/reconciler.jinja"), case, max_tokens=1500)
    shown = {(numbers[group.statement.id], numbers[one.id]): (group, one) for group in groups for one in group.near}
    links: list[Link] = []
    for proposed in reply.operations:
        pair = shown.get((proposed.statement, proposed.neighbour))
        if pair and (kind := _checked(*pair, proposed)):
            group, neighbour = pair
            links.append(((group.statement.id, neighbour.id), kind))
    _store(ctx, job, groups, links, dropped=len(reply.operations) - len(links))


def _checked(group: _Group, neighbour: BeliefStatement, proposed: Operation) -> str | None:
    """The kind of link that code allows it."""
    statement = group.statement
    has_words = any(character.isalnum() for character in proposed.quote)
    shown = f"{statement.wording}\n{group.settings.get(statement.id, '')}"
    if not has_words or not locate(from_data(proposed.quote), shown):
        return None
    if proposed.relation == "compatible":
        return "apart" if neighbour.id in group.suspected else None
    if proposed.relation != "conflicts":
        return proposed.relation if propositions.could_restate(statement.proposition, neighbour.proposition) else None
    if propositions.could_replace(statement.proposition, neighbour.proposition):
        return "changed"
    return DOUBTED if statement.is_titled and neighbour.is_titled else None


def _store(ctx: Context, job: Job, groups: Sequence[_Group], links: Sequence[Link] = (), **counts: int) -> None:
    with job.step({"statements": len(groups), "links": len(links), "dropped": 0, "failed": 0} | counts) as conn:
        judged = [group.statement.id for group in groups]
        conn.execute(update(schema.statements).where(_table.id.in_(judged)).values(judged=True))
        consolidation.link(ctx, conn, links, "llm")
