"""A settled fault has come back. Review has noted how each run stands to it (see `review.relapses`)."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import Connection

from afterwit.alerts import evidence, storage
from afterwit.alerts.records import Ending
from afterwit.alerts.storage import Raised, Trouble
from afterwit.context import Context
from afterwit.review import relapses, settled
from afterwit.review.relapses import Sighting
from afterwit.review.settled import Settled

# A cumulative sum (CUSUM) of what each run tells. The judge faults some right answers, so its word alone counts little.
_WEIGHTS = {"repeats": 20, "differs": 6, "holds": -2}
_ENOUGH = 26
_FRESH = timedelta(days=7)
_FORGOTTEN = timedelta(days=14)


def find(ctx: Context, conn: Connection, subject: str) -> Trouble | None:
    last = storage.last_about(ctx, conn, "returned", subject)
    fault = settled.named(ctx, conn, subject)
    if not fault or (last and not last.closed_at):
        return None
    runs = relapses.sightings(ctx, conn, fault)
    if last and last.closed_at:  # what has been told of once is no news
        runs = [run for run in runs if run.time > last.trouble.until and run.stored_at > last.closed_at]
    runs = _from_first_fault(runs)
    faulty = _faulty(runs)
    if not faulty or faulty[-1].time < ctx.db.now() - _FRESH or _has_stopped(runs):
        return None
    return _trouble(ctx, conn, fault, runs)


def follow(ctx: Context, conn: Connection, alert: Raised) -> Trouble | Ending:
    fault = settled.named(ctx, conn, alert.subject)
    if not fault or fault.at > alert.opened_at:
        return "withdrawn"
    shown = [run.id for run in storage.runs_of(ctx, conn, alert.trouble)]
    if not shown or not relapses.still_show(ctx, conn, fault, shown):
        return "withdrawn"
    runs = [run for run in relapses.sightings(ctx, conn, fault) if run.time >= alert.trouble.since]
    faulty = _faulty(runs)
    if not faulty or _has_stopped(runs) or faulty[-1].time < ctx.db.now() - _FORGOTTEN:
        return "passed"
    if (len(faulty), len(runs), faulty[-1].time) == (alert.trouble.count, alert.trouble.total, alert.trouble.until):
        return alert.trouble
    return evidence.carried_on(alert.trouble, _trouble(ctx, conn, fault, runs))


def _from_first_fault(runs: list[Sighting]) -> list[Sighting]:
    """From where the sum last left zero on its way to being enough. Empty, if it never was."""
    level, start, alarming = 0, 0, len(runs)
    for place, run in enumerate(runs):
        if level == 0:
            start = place
        level = max(0, level + _WEIGHTS[run.standing])
        if level >= _ENOUGH:
            alarming = start
    return runs[alarming:]


def _faulty(runs: Sequence[Sighting]) -> list[Sighting]:
    return [run for run in runs if run.standing != "holds"]


def _has_stopped(runs: Sequence[Sighting]) -> bool:
    """Where the very fault was seen, the judge's mere doubts do not keep its alert open."""
    telling = "repeats" if any(run.standing == "repeats" for run in runs) else "differs"
    return evidence.has_stopped([run.standing == telling for run in runs])


def _trouble(ctx: Context, conn: Connection, fault: Settled, runs: Sequence[Sighting]) -> Trouble:
    faulty = [run.row for run in _faulty(runs)]
    usage = evidence.usage(ctx, conn, faulty, fault.lesson)
    return evidence.shown_by(ctx, conn, faulty, total=len(runs), usage=usage)
