"""Reads and erases documents."""

from datetime import datetime

from sqlalchemy import func, select

from afterwit.context import Context
from afterwit.errors import NotFound
from afterwit.records import Result
from afterwit.store import provenance
from afterwit.store.schema import documents, facts


class Document(Result):
    id: str
    text: str
    digest: str
    facts: int
    created_at: datetime
    updated_at: datetime


def get(ctx: Context, name: str) -> Document:
    count = select(func.count()).where(facts.c.document == documents.c.id).scalar_subquery().label("facts")
    with ctx.read() as conn:
        row = conn.execute(
            select(documents, count).where(documents.c.bank == ctx.bank, documents.c.name == name)
        ).first()
    if not row:
        raise NotFound(f"There is no document {name!r}.")
    return Document.model_validate(row._asdict() | {"id": name})


def erase(ctx: Context, name: str) -> dict[str, int]:
    with ctx.write() as conn:
        ids = conn.scalars(select(documents.c.id).where(documents.c.bank == ctx.bank, documents.c.name == name)).all()
        if not ids:
            raise NotFound(f"There is no document {name!r}.")
        return dict(provenance.erase(ctx.db, conn, ctx.bank, documents, ids))
