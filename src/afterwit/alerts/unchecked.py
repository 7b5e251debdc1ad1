"""The gate is leaving drafts unchecked."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import get_args

from sqlalchemy import Connection, select

from afterwit.alerts import evidence, storage
from afterwit.alerts.records import Ending
from afterwit.alerts.storage import Raised, Trouble
from afterwit.context import Context
from afterwit.gate.local_checks import NOTHING
from afterwit.gate.result import Status
from afterwit.store.schema import aliases, verdicts
from afterwit.store.types import AnyRow

_FAILURES = {10: 5, 50: 12}  # among so many of the latest drafts, so many that the gate failed to check
_BARE = 30  # drafts in a row with nothing to check them against. Some are usual, as greetings are
_READ = 100
_FORGOTTEN = timedelta(days=7)
_IS_UNCHECKED = verdicts.c.status == "unchecked"
_REASON = verdicts.c.result["reason"].as_string()

Drafts = Sequence[AnyRow]


def find(ctx: Context, conn: Connection) -> Trouble | None:
    last = storage.last_about(ctx, conn, "unchecked")
    if last and not last.closed_at:
        return None
    drafts = _latest(ctx, conn, last.closed_at if last else None)
    for latest, enough in _FAILURES.items():
        if sum(map(_has_failed, drafts[-latest:])) >= enough:
            return _trouble(ctx, conn, drafts[-latest:])
    if sum(draft.status == "unchecked" for draft in drafts[-_BARE:]) == _BARE:
        return _trouble(ctx, conn, drafts[-_BARE:])
    return None


def follow(ctx: Context, conn: Connection, alert: Raised) -> Trouble | Ending:
    drafts = _latest(ctx, conn, alert.trouble.since)
    is_of_failures = reason(ctx, conn, alert.trouble) != NOTHING
    unchecked = [_has_failed(draft) if is_of_failures else draft.status == "unchecked" for draft in drafts]
    is_mostly_checked = len(drafts) >= _BARE and not is_of_failures and sum(unchecked[-_BARE:]) < _BARE / 3
    if not any(unchecked) or is_mostly_checked or evidence.has_stopped(unchecked):
        return "passed"
    return alert.trouble


def reason(ctx: Context, conn: Connection, trouble: Trouble) -> str | None:
    """The commonest. It is read from the drafts, and goes with them, since a provider's error may quote one."""
    within = verdicts.c.created_at.between(trouble.since, trouble.until)
    reasons = Counter(conn.scalars(select(_REASON).where(verdicts.c.bank == ctx.bank, _IS_UNCHECKED, within)))
    if len(reasons) > 1 and reasons.total() - reasons[NOTHING] >= min(_FAILURES.values()):
        del reasons[NOTHING]
    return max(reasons, key=reasons.__getitem__, default=None)


def _has_failed(draft: AnyRow) -> bool:
    return bool(draft.status == "unchecked" and draft.reason != NOTHING)


def _latest(ctx: Context, conn: Connection, since: datetime | None) -> Drafts:
    """In order of time, without those that the bank's policy skips. The index is by status, so each is read apart."""
    week_ago = ctx.db.now() - _FORGOTTEN
    columns = select(verdicts.c.id, verdicts.c.trace, verdicts.c.status, verdicts.c.created_at)
    recent = columns.where(verdicts.c.bank == ctx.bank, verdicts.c.created_at >= max(since or week_ago, week_ago))
    latest = recent.order_by(verdicts.c.created_at.desc()).limit(_READ)
    drafts = list(conn.execute(latest.add_columns(_REASON.label("reason")).where(_IS_UNCHECKED)))
    if not drafts:
        return []
    for status in set(get_args(Status)) - {"unchecked", "skipped"}:
        drafts += conn.execute(latest.where(verdicts.c.status == status))
    return sorted(drafts, key=lambda draft: (draft.created_at, draft.id))[-_READ:]


def _trouble(ctx: Context, conn: Connection, drafts: Drafts) -> Trouble:
    unchecked = [draft for draft in drafts if draft.status == "unchecked"]
    named = aliases.c.alias.in_([draft.trace for draft in unchecked])
    runs = sorted(set(conn.scalars(select(aliases.c.trace).where(aliases.c.bank == ctx.bank, named))))
    counts = {"count": len(unchecked), "total": len(drafts) - drafts.index(unchecked[0])}
    times = {"since": unchecked[0].created_at, "until": unchecked[-1].created_at}
    return evidence.shown_by(ctx, conn, runs, app_version=None, **counts, **times)
