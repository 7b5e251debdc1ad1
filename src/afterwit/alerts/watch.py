"""The job that raises alerts and ends them. It looks at the settled fault that is its subject, or else at the rest."""

from collections.abc import Callable, Iterator

from sqlalchemy import Connection, func, select

from afterwit.alerts import messages, new_fault, rate, returned, silent, storage, unchecked
from afterwit.alerts.records import Ending
from afterwit.alerts.storage import Raised, Trouble
from afterwit.context import Context
from afterwit.store import jobs
from afterwit.store.config import AlertKind
from afterwit.store.database import Database
from afterwit.store.jobs import Job
from afterwit.store.schema import alerts, contacts
from afterwit.traces.versions import fingerprints

# Those of which a bank has one at a time.
_OF_BANK: dict[AlertKind, Callable[[Context, Connection], Trouble | None]] = {
    "rate": rate.find,
    "silent": silent.find,
    "unchecked": unchecked.find,
}
# Each gives an alert's trouble as it now stands, or says why it is over.
_FOLLOW: dict[AlertKind, Callable[[Context, Connection, Raised], Trouble | Ending]] = {
    "returned": returned.follow,
    "new_fault": new_fault.follow,
    "rate": rate.follow,
    "silent": silent.follow,
    "unchecked": unchecked.follow,
}


def queue(db: Database, bank: int | None = None) -> None:
    """For what only the clock can show: a look at each bank that is quiet, or has an alert that may have ended."""
    now = db.now()
    live = select(contacts.c.bank).where(contacts.c.way.in_(silent.LIVE_WAYS)).group_by(contacts.c.bank)
    quiet = live.having(func.max(contacts.c.time).between(now - silent.LONGEST, now - silent.SHORTEST))
    with db.read() as conn:
        due = {*conn.scalars(quiet), *conn.scalars(select(alerts.c.bank).where(alerts.c.closed_at.is_(None)))}
    for row in sorted(due if bank is None else due & {bank}):
        with db.write(row) as conn:
            jobs.enqueue(db, conn, row, "watch", only="silent")


def run(ctx: Context, job: Job) -> None:
    """Jobs of one subject take turns on every node, and each alert has one subject, so none is raised twice."""
    with ctx.read() as conn:
        lasting = [] if job.subject else storage.lasting(ctx, conn)
        followed = [(alert, _follow(ctx, conn, alert)) for alert in lasting]
        found = list(_find(ctx, conn, job))
        lacks_versions = found and jobs.is_open(conn, ctx.bank, fingerprints.JOB)
    if lacks_versions:  # its message goes out only once, and should name the version
        fingerprints.catch_up(ctx)
        with ctx.read() as conn:
            found = list(_find(ctx, conn, job))
    with job.commit() as conn:
        for alert, outcome in followed:
            if isinstance(outcome, str):
                _end(ctx, conn, alert.name, outcome)
            elif outcome != alert.trouble and not alert.dismissed_at:
                storage.amend(conn, alert.name, outcome.model_dump(mode="json"))
        for kind, subject, trouble in found:
            messages.queue(ctx, conn, storage.add(ctx, conn, kind, subject, trouble), "opened")


def _follow(ctx: Context, conn: Connection, alert: Raised) -> Trouble | Ending:
    return "dismissed" if alert.kind in ctx.config.alerts_off else _FOLLOW[alert.kind](ctx, conn, alert)


def _find(ctx: Context, conn: Connection, job: Job) -> Iterator[tuple[AlertKind, str, Trouble]]:
    wanted = {kind for kind in _FOLLOW if job.payload.get("only", kind) == kind and kind not in ctx.config.alerts_off}
    if settled := job.subject:
        if "returned" in wanted and (trouble := returned.find(ctx, conn, settled)):
            yield "returned", settled, trouble
        return
    if "new_fault" in wanted and not jobs.is_open(conn, ctx.bank, "group"):  # it may yet join an old one
        yield from (("new_fault", cluster, trouble) for cluster, trouble in new_fault.find(ctx, conn))
    for kind, find in _OF_BANK.items():
        if kind in wanted and (trouble := find(ctx, conn)):
            yield kind, "", trouble


def _end(ctx: Context, conn: Connection, name: str, ending: Ending) -> None:
    was_told = storage.get(ctx, conn, name).ended_at  # it may just have been dismissed
    storage.amend(conn, name, {} if was_told else {"ending": ending}, closed_at=ctx.db.now())
    if not was_told:
        messages.queue(ctx, conn, name, "ended")


def dismiss(ctx: Context, conn: Connection, name: str) -> Raised:
    if not storage.get(ctx, conn, name).ended_at:
        storage.amend(conn, name, {"ending": "dismissed", "dismissed_at": ctx.db.now().isoformat()})
        messages.queue(ctx, conn, name, "ended")
        ctx.audit(conn, "alert.dismiss", alert=name)
        ctx.enqueue(conn, "watch")
    return storage.get(ctx, conn, name)
