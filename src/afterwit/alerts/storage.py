"""Stores alerts."""

from typing import Any

from sqlalchemy import Connection, Row, select, update

from afterwit.alerts.records import Alert, AlertFilter
from afterwit.context import Context
from afterwit.errors import NotFound
from afterwit.store.schema import alerts

_OPEN = alerts.c.closed_at.is_(None)


def described(row: Row[Any]) -> Alert:
    return Alert.model_validate(row._asdict() | row.body | {"id": row.name, "open": not row.closed_at})


def listed(ctx: Context, conn: Connection, wanted: AlertFilter) -> list[Alert]:
    query = select(alerts).where(alerts.c.bank == ctx.bank)
    if wanted.open is not None:
        query = query.where(_OPEN if wanted.open else ~_OPEN)
    if wanted.kind:
        query = query.where(alerts.c.kind == wanted.kind)
    ordered = query.order_by(_OPEN.desc(), alerts.c.id.desc())
    return [described(row) for row in conn.execute(ordered.limit(wanted.limit).offset(wanted.offset))]


def dismiss(ctx: Context, name: str) -> Alert:
    named = (alerts.c.bank == ctx.bank) & (alerts.c.name == name)
    with ctx.write() as conn:
        conn.execute(update(alerts).where(named, _OPEN).values(closed_at=ctx.db.now()))
        row = conn.execute(select(alerts).where(named)).first()
    if not row:
        raise NotFound(f"There is no alert {name!r}.")
    return described(row)
