"""What has passed between a bank and Dify, so that nothing passes twice and anything can be taken back."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Row, delete, select

from afterwit.bank import Bank
from afterwit.integrations.dify.service import Service
from afterwit.records import digest
from afterwit.store.schema import synced


def kind_at(kind: str, where: str) -> str:
    """The name under which one app's or knowledge base's records of this kind are noted."""
    return f"{kind}:{digest(where)[:12]}"


@dataclass
class Link:
    """A bank, and one app or knowledge base."""

    bank: Bank
    service: Service
    where: str
    counts: Counter[str]
    notices: list[str]

    def _kind(self, kind: str) -> str:
        return kind_at(kind, self.where)

    def known(self, kind: str) -> dict[str, Row[Any]]:
        """Rows by Dify's id."""
        ctx = self.bank._context()
        with ctx.read() as conn:
            rows = conn.execute(select(synced).where(synced.c.bank == ctx.bank, synced.c.kind == self._kind(kind)))
            return {row.theirs: row for row in rows}

    def note(self, kind: str, theirs: str, ours: str, state: str) -> None:
        ctx = self.bank._context()
        values = {"ours": ours, "digest": state}
        new = ctx.db.insert(synced).values(bank=ctx.bank, kind=self._kind(kind), theirs=theirs, **values)
        with ctx.write() as conn:
            conn.execute(new.on_conflict_do_update(index_elements=["bank", "kind", "theirs"], set_=values))

    def forget(self, row: Row[Any]) -> None:
        with self.bank._context().write() as conn:
            conn.execute(delete(synced).where(synced.c.id == row.id))
