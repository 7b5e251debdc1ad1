"""Reads the list of fixes, and dismisses one. It calls no model."""

from typing import Any

from sqlalchemy import Connection, Row, select, update

from afterwit.context import Context
from afterwit.errors import Conflict, NotFound
from afterwit.fixes import leads, standing
from afterwit.fixes.records import Fix, FixFilter, FixList
from afterwit.store.provenance import chunks
from afterwit.store.schema import fixes

_STATUSES = ("open", "dismissed", "closed")
_table = fixes.c


def page(ctx: Context, conn: Connection, wanted: FixFilter) -> FixList:
    """By document, with the most users first. One that has just lost a source is left out until it is found again."""
    heads = select(_table.id, _table.status, _table.users, _table.documents, _table.closed_at)
    heads = heads.where(_table.bank == ctx.bank, _table.body.is_not(None) | (_table.status == "closed"))
    if wanted.status != "all":
        heads = heads.where(_table.status == wanted.status)
    if wanted.kind:
        heads = heads.where(_table.kind == wanted.kind)
    rows = [row for row in conn.execute(heads) if not wanted.document or wanted.document in row.documents]
    ids = [row.id for row in sorted(rows, key=_order)][wanted.part]
    whole = {row.id: row for batch in chunks(ids) for row in conn.execute(select(fixes).where(_table.id.in_(batch)))}
    items = [_described(ctx, conn, whole[number]) for number in ids if number in whole]
    pending, notice = standing.told(ctx, conn)
    return FixList(
        items=items, total=len(rows), limit=wanted.limit, offset=wanted.offset, pending=pending, notice=notice
    )


def _order(row: Row[*tuple[Any, ...]]) -> tuple[Any, ...]:
    lately_closed = -row.closed_at.timestamp() if row.status == "closed" else 0
    return _STATUSES.index(row.status), lately_closed, -row.users, row.documents[:1], row.id


def _described(ctx: Context, conn: Connection, row: Row[Any]) -> Fix:
    body = row.body or {}
    if not body and row.trail["answers"] and (reading := leads.get(ctx, conn, row.trail["answers"][0])):
        body = {"answer": reading.right}
    own = {name: getattr(row, name) for name in ("kind", "status", "documents", "users", "opened_at", "closed_at")}
    return Fix(id=row.name, **own, **body)


def _row(ctx: Context, conn: Connection, name: str) -> Row[Any]:
    row = conn.execute(select(fixes).where(_table.bank == ctx.bank, _table.name == name)).first()
    if not row:
        raise NotFound(f"There is no fix {name!r}.")
    return row


def get(ctx: Context, conn: Connection, name: str) -> Fix:
    return _described(ctx, conn, _row(ctx, conn, name))


def of_fault(ctx: Context, conn: Connection, cluster: str) -> list[str]:
    """The ids of the open fixes that a fault's runs show the need of."""
    is_listed = (_table.bank == ctx.bank, _table.status == "open", _table.body.is_not(None))
    rows = conn.execute(select(_table.name, _table.trail).where(*is_listed).order_by(_table.users.desc()))
    return [row.name for row in rows if cluster in row.trail["clusters"]]


def set_dismissed(ctx: Context, conn: Connection, name: str, *, dismissed: bool) -> Fix:
    row = _row(ctx, conn, name)
    if row.status == "closed":
        raise Conflict(f"Fix {name} has closed by itself. It opens again if its fault comes back.")
    status = "dismissed" if dismissed else "open"
    if row.status != status:
        values = {"status": status, "closed_at": ctx.db.now() if dismissed else None}
        conn.execute(update(fixes).where(_table.id == row.id).values(values))
        ctx.audit(conn, "fix.dismiss" if dismissed else "fix.reopen", fix=name)
    return get(ctx, conn, name)
