"""The app has gone silent, at hours in which it is usually busy."""

from collections import Counter
from collections.abc import Iterator
from datetime import datetime, time, timedelta
from statistics import median_low

from sqlalchemy import Connection, select

from afterwit.alerts import evidence, storage
from afterwit.alerts.records import Ending
from afterwit.alerts.storage import Raised, Trouble
from afterwit.context import Context
from afterwit.store import last_heard
from afterwit.store.schema import traces

# The ways in that a running app uses by itself.
LIVE_WAYS = ("guidance", "gate", "traces", "proxy", "otlp", "dify_retrieval", "dify_extension")
SHORTEST = timedelta(hours=1)
LONGEST = timedelta(days=14)  # after which an app has been given up, and is no news
_SHORTEST_AGAIN = timedelta(hours=6)  # within a day of the last silence, so that a trickle is not told of each hour
_MISSED_VISITS = 20
_PLENTY = 60
_SLOT = timedelta(minutes=30)  # one person's runs within it are one visit
_MOST_IN_SLOT = 10  # visits, since one burst is no rhythm
_AT_ONCE = 200  # runs
_LIVE = timedelta(minutes=30)  # from a run's time to its arrival
_DAY = timedelta(days=1)
_WEEK = timedelta(days=7)
_WEEKS = 4
_SATURDAY = 5


def find(ctx: Context, conn: Connection) -> Trouble | None:
    now = ctx.db.now()
    heard = _last_heard(ctx, conn)
    if not heard or ctx.config.repository or not SHORTEST <= now - heard <= LONGEST:
        return None
    last = storage.last_about(ctx, conn, "silent")
    if last and (not last.closed_at or last.trouble.since >= heard):
        return None
    if last and last.closed_at and now - last.closed_at < _DAY and now - heard < _SHORTEST_AGAIN:
        return None
    by_time = select(traces.c.id, traces.c.time).where(traces.c.bank == ctx.bank)
    oldest = conn.execute(by_time.order_by(traces.c.time).limit(1)).first()
    if not oldest:
        return None
    missed = sum(_usual_visits(ctx, conn, start, end, oldest.time) for start, end in _days(ctx, heard, now))
    if missed < _MISSED_VISITS:
        return None
    latest = conn.execute(by_time.order_by(traces.c.time.desc()).limit(1)).one()
    return evidence.shown_by(ctx, conn, [latest.id], since=heard, until=now, count=missed, app_version=None)


def follow(ctx: Context, conn: Connection, alert: Raised) -> Trouble | Ending:
    heard = last_heard.latest(conn, ctx.bank)
    is_back = any(heard[way] > alert.trouble.since for way in LIVE_WAYS if way in heard)
    return "passed" if is_back else alert.trouble


def _last_heard(ctx: Context, conn: Connection) -> datetime | None:
    """None for a bank whose runs come in uploaded logs: that none has come today says nothing of the app."""
    heard = last_heard.latest(conn, ctx.bank)
    live = max((heard[way] for way in LIVE_WAYS if way in heard), default=None)
    return live if live and heard.get("logs", live) <= live else None


def _days(ctx: Context, start: datetime, end: datetime) -> Iterator[tuple[datetime, datetime]]:
    """The stretch, cut at the bank's midnights. Times in its zone keep their hour when days are taken off them."""
    zone = ctx.config.zone
    start, end = start.astimezone(zone), end.astimezone(zone)
    while start < end:
        midnight = datetime.combine(start.date() + _DAY, time(), zone)
        yield start, min(midnight, end)
        start = midnight


def _usual_visits(ctx: Context, conn: Connection, start: datetime, end: datetime, oldest: datetime) -> int:
    """In these hours of this weekday. In an app's first week, one working day stands for another."""
    shifts = [weeks * _WEEK for weeks in range(1, _WEEKS + 1) if end - weeks * _WEEK > oldest]
    if not shifts and start.weekday() < _SATURDAY:
        earlier = [days * _DAY for days in range(1, _WEEK.days) if end - days * _DAY > oldest]
        shifts = [shift for shift in earlier if (start - shift).weekday() < _SATURDAY]
        shifts = shifts if len(shifts) > 1 else []  # one busy day is no rhythm
    return median_low([_visits(ctx, conn, start - shift, end - shift) for shift in shifts] or [0])


def _visits(ctx: Context, conn: Connection, start: datetime, end: datetime) -> int:
    """Of the runs that arrived as they happened. It stops counting once they are plenty."""
    columns = select(traces.c.id, traces.c.user, traces.c.conversation, traces.c.time, traces.c.created_at)
    in_order = columns.where(traces.c.bank == ctx.bank, traces.c.time < end).order_by(traces.c.time).limit(_AT_ONCE)
    visits = 0
    while visits < _PLENTY and (runs := conn.execute(in_order.where(traces.c.time >= start)).all()):
        live = [run for run in runs if abs(run.created_at - run.time) < _LIVE]
        people = {((run.time - start) // _SLOT, run.user or run.conversation or run.id) for run in live}
        visits += sum(min(count, _MOST_IN_SLOT) for count in Counter(slot for slot, _ in people).values())
        start += _SLOT * ((runs[-1].time - start) // _SLOT + 1)
    return visits
