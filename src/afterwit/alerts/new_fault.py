"""A high-severity fault that has not been seen before. Like findings form a cluster, so it is a new cluster.

An app with many faults gets new clusters all the time. So the more it has had, the more people a new one must reach.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

from sqlalchemy import ColumnElement, Connection, exists, func, select

from afterwit.alerts import evidence, storage
from afterwit.alerts.records import Ending
from afterwit.alerts.storage import Raised, Trouble
from afterwit.context import Context
from afterwit.review import relapses
from afterwit.store import last_heard
from afterwit.store.schema import clusters, findings, lessons, reviews, traces
from afterwit.store.types import AnyRow

_NEW = timedelta(days=2)  # so that a log of yesterday's runs counts
_MOST_ALERTS = 3  # in that time
_FORGOTTEN = timedelta(days=7)
_BY_CHANCE = 0.02
_FINDINGS = 1000  # of the latest are read
_RUNS = 5000  # are counted at most, before a fault and since
_SETTLING_IN = 50  # runs, in which any app is likely to get its first fact wrong
_TRIED = 10  # clusters in one look
IS_SERIOUS = findings.c.body[("finding", "severity")].as_string() == "high"
_TYPE = findings.c.body[("finding", "type")].as_string()

Findings = Sequence[AnyRow]


def find(ctx: Context, conn: Connection) -> Iterator[tuple[str, Trouble]]:
    """Each with its cluster's name."""
    fresh_from = ctx.db.now() - _NEW
    serious = _serious(conn, findings.c.bank == ctx.bank)
    by_cluster: dict[int, list[AnyRow]] = defaultdict(list)
    for finding in serious:
        by_cluster[finding.cluster].append(finding)
    fresh = [members for members in by_cluster.values() if members[0].time >= fresh_from]
    room = _MOST_ALERTS - len(storage.opened_since(ctx, conn, fresh_from, "new_fault")) if fresh else 0
    for members in sorted(fresh, key=_people, reverse=True)[:_TRIED]:
        if room <= 0 or not _stands_out(ctx, conn, members, serious) or not _is_unheard_of(ctx, conn, members):
            continue
        name = conn.execute(select(clusters.c.name).where(clusters.c.id == members[0].cluster)).scalar_one()
        if not storage.last_about(ctx, conn, "new_fault", name):
            room -= 1
            yield name, _trouble(ctx, conn, members)


def follow(ctx: Context, conn: Connection, alert: Raised) -> Trouble | Ending:
    cluster = cluster_of(ctx, conn, alert)
    shown = {run.id for run in storage.runs_of(ctx, conn, alert.trouble)}
    in_cluster = findings.c.cluster == cluster
    still_faulty = set(conn.scalars(select(findings.c.trace).where(in_cluster, findings.c.trace.in_(shown))))
    members = _serious(conn, in_cluster) if cluster else []
    if not members or shown != still_faulty:
        return "withdrawn"
    if conn.scalar(select(exists().where(lessons.c.cluster == cluster, lessons.c.status == "approved"))):
        return "settled"
    if members[-1].time < ctx.db.now() - _FORGOTTEN:
        return "passed"
    if members[-1].time == alert.trouble.until and len(_runs(members)) == alert.trouble.count:
        return alert.trouble
    return evidence.carried_on(alert.trouble, _trouble(ctx, conn, members))


def cluster_of(ctx: Context, conn: Connection, alert: Raised) -> int | None:
    named = select(clusters.c.id).where(clusters.c.bank == ctx.bank, clusters.c.name == alert.subject)
    return conn.execute(named).scalar_one_or_none()


def _serious(conn: Connection, where: ColumnElement[bool]) -> Findings:
    """The high-severity ones among the latest findings, in order of time."""
    latest = select(findings.c.id).where(where).order_by(findings.c.time.desc()).limit(_FINDINGS)
    columns = select(findings.c.cluster, findings.c.trace, findings.c.user, findings.c.time, _TYPE.label("type"))
    wanted = columns.where(findings.c.id.in_(latest), findings.c.cluster.is_not(None), IS_SERIOUS)
    return conn.execute(wanted.order_by(findings.c.time, findings.c.id)).all()


def _people(members: Findings) -> int:
    return len({finding.user or finding.trace for finding in members})


def _runs(members: Findings) -> list[int]:
    return list(dict.fromkeys(finding.trace for finding in members))


def _stands_out(ctx: Context, conn: Connection, members: Findings, serious: Findings) -> bool:
    """Whether it is of a type that the app has not shown, or has come too often to have been there all along."""
    first = members[0]
    others = [finding for finding in serious if finding.cluster != first.cluster]
    earlier = [finding for finding in others if finding.time < first.time]
    is_first_of_type = all(finding.type != first.type for finding in earlier)
    is_alone_of_type = all(finding.type != first.type for finding in others)
    if is_first_of_type and (first.type != "fact_error" or (is_alone_of_type and len(_runs(members)) > 1)):
        return True
    again = _people(members) - 1
    if not (again or is_first_of_type):
        return False
    before = _count_runs(ctx, conn, reviews.c.time < first.time)
    if is_first_of_type:
        return before >= _SETTLING_IN
    since = _count_runs(ctx, conn, reviews.c.time >= first.time)
    # If it had always been as likely, each later case might as well have come before the first.
    chance = (since / (before + since)) ** again
    return bool(chance * len({finding.cluster for finding in earlier}) < _BY_CHANCE)


def _count_runs(ctx: Context, conn: Connection, when: ColumnElement[bool]) -> int:
    runs = select(reviews.c.time).where(reviews.c.bank == ctx.bank, when).limit(_RUNS)
    return conn.execute(select(func.count()).select_from(runs.subquery())).scalar_one()


def _is_unheard_of(ctx: Context, conn: Connection, members: Findings) -> bool:
    """Not if its cluster is older, or it is a settled fault, or it was in the bank's first log, where all is new."""
    first = members[0]
    older = exists().where(findings.c.cluster == first.cluster, findings.c.time < ctx.db.now() - _NEW)
    taught = exists().where(lessons.c.cluster == first.cluster)
    if conn.scalar(select(older | taught)) or relapses.any_in(conn, _runs(members)):
        return False
    stored_at = conn.execute(select(traces.c.created_at).where(traces.c.id == first.trace)).scalar_one()
    return "logs" not in last_heard.latest(conn, ctx.bank) or stored_at > _first_reviewed(ctx, conn)


def _first_reviewed(ctx: Context, conn: Connection) -> datetime:
    oldest = select(traces.c.id).where(traces.c.bank == ctx.bank).order_by(traces.c.id).limit(_TRIED)
    return conn.scalar(select(func.min(reviews.c.created_at)).where(reviews.c.trace.in_(oldest))) or ctx.db.now()


def _trouble(ctx: Context, conn: Connection, members: Findings) -> Trouble:
    runs = _runs(members)
    return evidence.shown_by(ctx, conn, runs, usage=evidence.usage(ctx, conn, runs))
