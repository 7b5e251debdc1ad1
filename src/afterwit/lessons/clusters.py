"""Places each finding in a cluster of like faults, and derives the cluster from its members."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, case, exists, func, select, update

from afterwit.context import Context
from afterwit.inbox import questions
from afterwit.inbox.topics import settle
from afterwit.lessons import cluster_questions
from afterwit.records import as_text, new_id
from afterwit.review import retention, topics
from afterwit.review.result import TOPIC, Found
from afterwit.review.timeline import Timeline
from afterwit.review.topics import Topic, WithTopics
from afterwit.store import cluster_centres, provenance, schema
from afterwit.store.jobs import Job
from afterwit.store.schema import clusters, findings, reviews
from afterwit.traces.storage import Stored

_SAMPLE = 30  # a cluster is described by its first members, so that it costs the same at any size
_CANDIDATES = 8  # of the nearest clusters are compared with a finding
_LEAST_COSINE = 0.3  # of a candidate


def keep(ctx: Context, conn: Connection, review: int, stored: Stored, time: datetime, new: WithTopics) -> None:
    """Store a review's findings, each in its cluster, in place of those that it had."""
    # The new go in before the old go out, so that a cluster of one keeps its question.
    old = conn.execute(select(findings.c.id, findings.c.cluster).where(findings.c.review == review)).all()
    if old and (overwritten := _overwritten(conn, review, stored)):
        retention.keep_quotes(ctx, conn, schema.lessons.c.cluster.in_(overwritten))
    of_run = {"review": review, "trace": stored.row, "user": stored.trace.user, "time": time}
    joined = {row.cluster for row in old if row.cluster}
    placed: dict[tuple[str, str], int] = {}
    for found, topic in new:
        cluster = None
        if found.cause and (topic or found.cause != TOPIC):
            key = (found.cause, topics.question(found) if topic else "")
            cluster = placed[key] = placed.get(key) or _place(ctx, conn, found, topic)
            if cluster not in joined:
                _count_run(ctx, conn, cluster, stored, time)
                joined.add(cluster)
        body = found.model_dump(mode="json")
        vector = {"model": topic.model, "vector": topic.centre} if topic else {}
        finding = ctx.add(conn, findings, [(reviews, review)], cluster=cluster, body=body, **of_run, **vector)
        if cluster:
            ctx.cite(conn, clusters, cluster, [(findings, finding)])
    ctx.remove(conn, findings, [row.id for row in old])
    for cluster in sorted(joined):
        refresh(ctx, conn, cluster)


def _overwritten(conn: Connection, review: int, stored: Stored) -> list[int]:
    """The clusters that quote words which the run no longer has, since it was submitted again."""
    events = Timeline(stored).events
    texts = [text for event in events for text in (event.text, event.error or "", as_text(event.step.input))]
    rows = conn.execute(select(findings.c.cluster, findings.c.body).where(findings.c.review == review))
    return [row.cluster for row in rows if not any(row.body["finding"]["quote"] in text for text in texts)]


def _count_run(ctx: Context, conn: Connection, cluster: int, stored: Stored, time: datetime) -> None:
    """One more run has joined. What leaves a cluster queues its job, which counts afresh."""
    user = stored.trace.user
    values: dict[str, Any] = {"size": clusters.c.size + 1}
    if not user:
        values["anonymous"] = clusters.c.anonymous + 1
    elif not conn.scalar(select(exists().where(findings.c.cluster == cluster, findings.c.user == user))):
        values["users"] = clusters.c.users + 1
    if stored.guided:
        values["guided"] = True
    conn.execute(update(clusters).where(clusters.c.id == cluster).values(values))
    questions.release(ctx, conn, questions.cluster_subject(cluster), time)


def _place(ctx: Context, conn: Connection, found: Found, topic: Topic | None) -> int:
    """The cluster for a finding, which is a new one if there is none like it."""
    if found.settled_by:
        settled = questions.cluster_of(questions.subject_of(ctx, conn, found.settled_by))
        if settled and row_of(conn, settled):
            return settled
    cause = f"{found.cause}:gist" if found.gist else found.cause
    if found.cause == TOPIC and (left := _left_by(ctx, conn, found)):
        return left
    if topic:
        alike = _most_alike(ctx, conn, cause, topic, bool(found.gist))
    else:
        of_cause = select(clusters.c.id).where(clusters.c.bank == ctx.bank, clusters.c.cause == cause)
        alike = conn.scalar(of_cause.limit(1))
    if alike:
        return alike
    empty = {"name": new_id()[:10], "cause": cause, "size": 0, "users": 0, "anonymous": 0, "guided": False}
    about = topic.stored if topic else {}
    if topic and topic.is_read:
        ctx.enqueue(conn, "group", cluster=empty["name"])
    return ctx.add(conn, clusters, [], changed=cluster_centres.stamp(conn, ctx.bank), **empty, **about)


def _left_by(ctx: Context, conn: Connection, found: Found) -> int | None:
    """The cluster that its run was cleared out of, by an answer that has since been undone."""
    citing = provenance.made_from(conn, ctx.bank, schema.questions, provenance.RUN, [found.trace_id])
    asked = schema.questions.c
    reopened = select(asked.subject).where(asked.id.in_(citing), asked.status == "open")
    left = filter(None, map(questions.cluster_of, conn.scalars(reopened) if citing else ()))
    return next((cluster for cluster in left if row_of(conn, cluster)), None)


def _most_alike(ctx: Context, conn: Connection, cause: str | None, topic: Topic, gist: bool) -> int | None:
    best, best_likeness = None, 0.0
    for candidate in candidates(ctx, conn, topic):
        if (candidate.bank, candidate.cause) != (ctx.bank, cause):
            continue
        row: Row[Any] | None = candidate
        if not candidate.terms:  # it has just lost a member to an erasure, and is blank until its job runs
            refresh(ctx, conn, candidate.id)
            row = row_of(conn, candidate.id)
        if row and row.terms:
            likeness = topic.likeness(topic_of(row), gist=gist)
            if likeness > best_likeness:
                best, best_likeness = row.id, likeness
    return best


def candidates(ctx: Context, conn: Connection, topic: Topic) -> Sequence[Row[Any]]:
    """The clusters that share its words or one of its disputes, and those that are nearest in meaning."""
    centres = cluster_centres.current(ctx.db, conn, ctx.bank, topic.model)
    ids = set(centres.sharing(topic.wordings[0], all_of_them=topic.direction is not None))
    for dispute in topic.disputes:
        ids.update(centres.sharing([dispute], all_of_them=True))
    if topic.direction is not None:
        ids.update(centres.nearest(topic.direction, _CANDIDATES, _LEAST_COSINE))
    rows = conn.execute(select(clusters).where(clusters.c.id.in_(ids)).order_by(clusters.c.id)).all()
    centres.drop(ids - {row.id for row in rows})
    return rows


def topic_of(row: Row[Any]) -> Topic:
    return Topic(row.terms["aspect"], row.terms["wordings"], row.model, row.centre, row.terms["disputes"])


def row_of(conn: Connection, cluster: int) -> Row[Any] | None:
    return conn.execute(select(clusters).where(clusters.c.id == cluster)).first()


def members(conn: Connection, cluster: int) -> Sequence[Row[Any]]:
    """The rows of its first findings."""
    within = select(findings).where(findings.c.cluster == cluster)
    return conn.execute(within.order_by(findings.c.id).limit(_SAMPLE)).all()


def refresh(
    ctx: Context,
    conn: Connection,
    cluster: int,
    *,
    recount: bool = False,
    llm_failed: bool = False,
    has_grown: bool = False,
) -> None:
    """Derive a cluster and its question from the findings that it now holds. It `has_grown` by taking another in."""
    rows = members(conn, cluster)
    sample = [Found.model_validate(row.body) for row in rows]
    values: dict[str, Any] = {"changed": cluster_centres.stamp(conn, ctx.bank)}
    if recount or len(rows) < _SAMPLE:
        values |= _counts(conn, cluster)
    if sample and (sample[0].cause == TOPIC or sample[0].gist):
        model = rows[-1].model or rows[0].model
        values |= Topic.of(sample, model, [row.vector for row in rows if model and row.model == model]).stored
    updated = conn.execute(update(clusters).where(clusters.c.id == cluster).values(values).returning(clusters)).all()
    if sample:
        cluster_questions.ask(ctx, conn, updated[0], sample, [row.user for row in rows], llm_failed, has_grown)
        return
    subject = questions.cluster_subject(cluster)
    question = questions.about(ctx, conn, subject)
    # An answered one is still a lesson's, and one that has kept its words stands alone.
    if not (question and (question.answer or question.body)):
        questions.withdraw(ctx, conn, subject)
        ctx.remove(conn, clusters, [cluster])


def _counts(conn: Connection, cluster: int) -> dict[str, int]:
    unnamed = case((findings.c.user.is_(None), findings.c.trace))
    columns = {"size": findings.c.trace, "users": findings.c.user, "anonymous": unnamed}
    counts = (func.count(column.distinct()).label(name) for name, column in columns.items())
    return conn.execute(select(*counts).where(findings.c.cluster == cluster)).one()._asdict()


def run(ctx: Context, job: Job) -> None:
    with job.commit() as conn:
        if row_of(conn, job.subject):
            refresh(ctx, conn, job.subject, recount=True)
        taught = select(schema.lessons.c.name).where(schema.lessons.c.cluster == job.subject)
        for name in conn.scalars(taught).all():  # whose cue may have gone with a user
            settle(ctx, conn, name)
