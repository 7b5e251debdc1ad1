"""Stores alerts. A row holds counts, times and our own ids, so erasure has nothing to find here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from sqlalchemy import ColumnElement, Connection, select, update

from afterwit.alerts.records import AlertFilter, Ending
from afterwit.context import Context
from afterwit.errors import NotFound
from afterwit.records import Result, digest, new_id
from afterwit.store.config import AlertKind
from afterwit.store.schema import alerts, traces
from afterwit.store.types import AnyRow
from afterwit.text.unicode import Language

MOST_RUNS = 30
# A dismissed alert keeps its row unclosed while its trouble lasts, so that it is not raised again.
_LASTS = alerts.c.closed_at.is_(None)
_OPEN = _LASTS & alerts.c.body["dismissed_at"].as_string().is_(None)

# A run's time and a digest of its id. The id itself may say who its user is, and an import changes its row's number.
RunKey = tuple[datetime, str]


class Usage(Result):
    """Of the runs that went against what the owner taught: how many were `given` it, `missed` it, or never asked."""

    given: int = 0
    missed: int = 0
    unasked: int = 0


class Trouble(Result):
    """What an alert says: `count` of `total` runs `since` a time, where it had been `usual_count` of `usual_total`."""

    since: datetime
    until: datetime
    count: int
    total: int = 0
    usual_count: int = 0
    usual_total: int = 0
    runs: list[RunKey] = []
    usage: Usage | None = None
    app_version: str | None = None
    language: Language = "en"


@dataclass(frozen=True)
class Raised:
    """A stored alert."""

    name: str
    kind: AlertKind
    subject: str
    trouble: Trouble
    opened_at: datetime
    closed_at: datetime | None
    dismissed_at: datetime | None
    ending: Ending | None

    @classmethod
    def of(cls, row: AnyRow) -> Self:
        dismissed = row.body.get("dismissed_at")
        dismissed_at = datetime.fromisoformat(dismissed) if dismissed else None
        times = (row.opened_at, row.closed_at, dismissed_at)
        return cls(row.name, row.kind, row.subject, Trouble.model_validate(row.body), *times, row.body.get("ending"))

    @property
    def ended_at(self) -> datetime | None:
        """As the owner sees it."""
        return self.dismissed_at or self.closed_at


def keys_of(runs: Iterable[AnyRow]) -> list[RunKey]:
    """For rows of `traces`."""
    return [(run.time, digest(run.name)[:16]) for run in runs]


def runs_of(ctx: Context, conn: Connection, trouble: Trouble) -> list[AnyRow]:
    """Those that still exist, the latest first."""
    times = {time for time, _ in trouble.runs}
    at_those_times = select(traces.c.id, traces.c.name, traces.c.time).where(traces.c.bank == ctx.bank)
    rows = conn.execute(at_those_times.where(traces.c.time.in_(times))).all()
    wanted = set(trouble.runs)
    named = [row for row, key in zip(rows, keys_of(rows), strict=True) if key in wanted]
    return sorted(named, key=lambda row: (row.time, row.id), reverse=True)


def _latest(ctx: Context, conn: Connection, *where: ColumnElement[bool], limit: int | None = None) -> list[Raised]:
    query = select(alerts).where(alerts.c.bank == ctx.bank, *where).order_by(alerts.c.id.desc()).limit(limit)
    return [Raised.of(row) for row in conn.execute(query)]


def lasting(ctx: Context, conn: Connection) -> list[Raised]:
    """Those whose trouble is not over, dismissed or not."""
    return _latest(ctx, conn, _LASTS)


def last_about(ctx: Context, conn: Connection, kind: AlertKind, subject: str = "") -> Raised | None:
    return next(iter(_latest(ctx, conn, alerts.c.kind == kind, alerts.c.subject == subject, limit=1)), None)


def opened_since(ctx: Context, conn: Connection, time: datetime, kind: AlertKind | None = None) -> list[Raised]:
    of_kind = [alerts.c.kind == kind] if kind else []
    return _latest(ctx, conn, alerts.c.opened_at >= time, *of_kind)


def get(ctx: Context, conn: Connection, name: str) -> Raised:
    if found := _latest(ctx, conn, alerts.c.name == name):
        return found[0]
    raise NotFound(f"There is no alert {name!r}.")


def listed(ctx: Context, conn: Connection, wanted: AlertFilter) -> Sequence[Raised]:
    query = select(alerts).where(alerts.c.bank == ctx.bank)
    if wanted.open is not None:
        query = query.where(_OPEN if wanted.open else ~_OPEN)
    if wanted.kind:
        query = query.where(alerts.c.kind == wanted.kind)
    ordered = query.order_by(_OPEN.desc(), alerts.c.id.desc())
    return [Raised.of(row) for row in conn.execute(ordered.limit(wanted.limit).offset(wanted.offset))]


def add(ctx: Context, conn: Connection, kind: AlertKind, subject: str, trouble: Trouble) -> str:
    name = new_id()[:10]
    body = trouble.model_dump(mode="json")
    ctx.add(conn, alerts, [], name=name, kind=kind, subject=subject, body=body, opened_at=ctx.db.now())
    return name


def amend(conn: Connection, name: str, fields: dict[str, Any], closed_at: datetime | None = None) -> None:
    """Change some fields of the body of one whose trouble lasts."""
    named = alerts.c.name == name
    body = conn.execute(select(alerts.c.body).where(named)).scalar_one()
    conn.execute(update(alerts).where(named).values(body=body | fields, closed_at=closed_at))
