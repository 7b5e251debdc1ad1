"""Like faults form one cluster, and one cluster is one question."""

from typing import Any

from sqlalchemy import Connection, Text, cast, func, select, update

from afterwit.context import Context
from afterwit.inbox import questions
from afterwit.records import new_id
from afterwit.review import asking
from afterwit.review.result import TOPIC, Found
from afterwit.review.topics import Topic
from afterwit.store.jobs import Job
from afterwit.store.schema import clusters, findings

_SAMPLE = 50  # a cluster is described by its first members, so that it costs the same at any size
_SUBJECT = "cluster:"


def subject(cluster: int) -> str:
    return f"{_SUBJECT}{cluster}"


def place(ctx: Context, conn: Connection, found: Found, topic: Topic | None) -> int:
    """The cluster for a finding, which is a new one if there is none like it."""
    mine = select(clusters).where(clusters.c.bank == ctx.bank, clusters.c.cause == found.cause).order_by(clusters.c.id)
    about = questions.subject_of(ctx, conn, found.settled_by) if found.settled_by else None
    if about and about.startswith(_SUBJECT):
        mine_too = mine.with_only_columns(clusters.c.id).where(clusters.c.id == int(about.removeprefix(_SUBJECT)))
        if settled := conn.scalar(mine_too):
            return int(settled)
    if topic:
        # One that has just lost a member to an erasure is blank until its job runs.
        for blank in conn.scalars(mine.with_only_columns(clusters.c.id).where(clusters.c.terms.is_(None))).all():
            refresh(ctx, conn, blank)
        scores = {row.id: topic.likeness(_topic(row)) for row in conn.execute(mine) if row.terms}
        best = max((cluster for cluster in scores if scores[cluster] > 0), key=scores.__getitem__, default=None)
    else:
        best = conn.scalar(mine.with_only_columns(clusters.c.id).limit(1))
    new = {"name": new_id()[:10], "cause": found.cause, "size": 0, **(topic.stored if topic else {})}
    return best or ctx.add(conn, clusters, [], **new)


def _topic(row: Any) -> Topic:
    return Topic(row.terms["aspect"], row.terms["wordings"], row.model, row.centre)


def refresh(ctx: Context, conn: Connection, cluster: int) -> None:
    """Derive a cluster and its question from the findings that it now holds."""
    within = findings.c.cluster == cluster
    rows = conn.execute(select(findings).where(within).order_by(findings.c.id).limit(_SAMPLE)).all()
    if not rows:
        questions.withdraw(ctx, conn, subject(cluster))
        if not questions.status_of(
            ctx, conn, subject(cluster)
        ):  # an answered one keeps its cause from being asked again
            ctx.remove(conn, clusters, [cluster])
        return
    members = [Found.model_validate(row.body) for row in rows]
    person = func.coalesce("u" + findings.c.user, cast(findings.c.trace, Text))
    counts = select(func.count(findings.c.trace.distinct()), func.count(person.distinct()), func.count(findings.c.user))
    runs, users, named = conn.execute(counts.where(within)).one()
    values: dict[str, Any] = {"size": runs}
    if members[0].cause == TOPIC:
        model = rows[-1].model or rows[0].model
        values |= Topic.of(members, model, [row.vector for row in rows if model and row.model == model]).stored
    conn.execute(update(clusters).where(clusters.c.id == cluster).values(values))
    body = asking.body(members, users if named else runs, "user" if named else "run")
    questions.pose(ctx, conn, subject(cluster), body, users, (clusters, cluster))


def run(ctx: Context, job: Job) -> None:
    with job.commit() as conn:
        refresh(ctx, conn, job.subject)
