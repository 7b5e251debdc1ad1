"""What a lesson may be credited with: the runs that were given it, and no others."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection, Row, select

from afterwit.context import Context
from afterwit.memory import facts
from afterwit.memory.guidance import lessons
from afterwit.memory.guidance.lesson_results import Rate
from afterwit.records import Result
from afterwit.reports.period import Scope
from afterwit.store import schema
from afterwit.store.schema import findings, reviews, traces

Family = Sequence[Row[Any]]  # a lesson's row, and those of its duplicates


class Credit(Result):
    """`reached` are the period's runs whose guidance held the lesson.

    `faulty` is the share of the checked ones that still had its fault. With no fault of its own, any fault counts.
    """

    reached: int
    faulty: Rate


def of_each(ctx: Context, conn: Connection, scope: Scope, families: Sequence[Family]) -> list[Credit]:
    if not families:
        return []
    guided = select(traces.c.id, traces.c.given, reviews.c.score).join(reviews, reviews.c.trace == traces.c.id)
    guided = guided.where(*scope.during(traces.c.time), *scope.of_version(traces.c.id), traces.c.guided)
    owners = {name: number for number, rows in enumerate(families) for name in _names(ctx, conn, rows)}
    scores: list[dict[int, int | None]] = [{} for _ in families]  # of each lesson's runs, by their rows
    for run in conn.execute(guided):
        for name in owners.keys() & run.given:
            scores[owners[name]][run.id] = run.score
    return [_credit(conn, scope, rows, reached) for rows, reached in zip(families, scores, strict=True)]


def _names(ctx: Context, conn: Connection, rows: Family) -> list[str]:
    """Guidance gives knowledge as its facts."""
    own = [row.name for row in rows]
    documents = facts.document_ids(ctx, *map(lessons.document, own))
    return [*own, *conn.scalars(select(schema.facts.c.name).where(schema.facts.c.document.in_(documents)))]


def _credit(conn: Connection, scope: Scope, rows: Family, scores: dict[int, int | None]) -> Credit:
    checked = {run: score for run, score in scores.items() if score is not None}
    faulty = {run for run, score in checked.items() if score < 100}
    clusters = [row.cluster for row in rows if row.cluster]
    if clusters and faulty:
        its_fault = select(findings.c.trace).where(findings.c.cluster.in_(clusters), findings.c.time >= scope.start)
        faulty &= set(conn.scalars(its_fault))
    return Credit(reached=len(scores), faulty=Rate.of(len(faulty), len(checked)))
