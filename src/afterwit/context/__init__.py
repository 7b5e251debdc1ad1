"""What every part needs in order to work on one bank."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Self

from sqlalchemy import Connection, Table

from afterwit.context.redaction import Defense
from afterwit.judge.comparer import shared_comparer
from afterwit.judge.model import Judge, shared_judge
from afterwit.models.chat import Chat
from afterwit.models.encoder import Encoder
from afterwit.models.lazy import Lazy
from afterwit.settings import Settings
from afterwit.store import audit, config, jobs, last_heard, provenance, tombstones
from afterwit.store.config import Config
from afterwit.store.database import Database
from afterwit.store.keys import WORKER, Caller


@dataclass(frozen=True)
class Context:
    """Passed down every call, so that no bank is ever held in shared state."""

    db: Database
    settings: Settings
    encoder: Lazy[Encoder]
    bank: int
    name: str
    config: Config
    defense: Defense
    embedded_by: str | None
    caller: Caller

    @classmethod
    def of(cls, db: Database, settings: Settings, encoder: Lazy[Encoder], bank: Any, caller: Caller = WORKER) -> Self:
        """For a row of `banks`, whose settings then hold for the whole call."""
        resolved = config.resolve(settings, bank.config)
        defense = Defense(resolved.memory_defense, bank.salt)
        return cls(db, settings, encoder, bank.id, bank.name, resolved, defense, bank.encoder, caller)

    @property
    def judge(self) -> Lazy[Judge]:
        return shared_judge(self.settings)

    @property
    def comparer(self) -> Lazy[Judge]:
        return shared_comparer(self.settings)

    def read(self) -> AbstractContextManager[Connection]:
        return self.db.read()

    def write(self) -> AbstractContextManager[Connection]:
        return self.db.write(self.bank)

    def defer(self, work: Callable[[Connection], object], user: str | None = None, size: int = 0) -> None:
        """Write without waiting for another writer. Nothing is written of a user who is erased in the meantime."""
        now = self.db.now()

        def unless_erased(conn: Connection) -> None:
            erased_at = tombstones.time_of(conn, tombstones.of_user(self.bank, user)) if user else None
            if erased_at is None or erased_at <= now:
                work(conn)

        self.db.deferred.add(self.bank, unless_erased, size)

    def chat(self, deadline: float | None = None) -> Chat:
        """With no `deadline` it is background work, and what it sends is redacted."""
        return Chat(self.db, self.settings, self.bank, deadline, self.defense.text if deadline is None else str)

    def enqueue(self, conn: Connection, kind: str, subject: object = "", *, delay: float = 0, **payload: Any) -> str:
        return jobs.enqueue(self.db, conn, self.bank, kind, subject, delay=delay, **payload)

    def heard(self, way: last_heard.Way, conn: Connection | None = None) -> None:
        last_heard.note(self.db, self.bank, way, conn)

    def add(self, conn: Connection, table: Table, sources: Iterable[provenance.Source], **values: Any) -> int:
        """Insert a record of this bank, with where it came from."""
        record: int = conn.execute(table.insert().returning(table.c.id), {"bank": self.bank, **values}).scalar_one()
        self.cite(conn, table, record, sources)
        return record

    def cite(self, conn: Connection, table: Table, record: int, sources: Iterable[provenance.Source]) -> None:
        provenance.note(self.db, conn, self.bank, table, [(record, source) for source in sources])

    def remove(self, conn: Connection, table: Table, records: Iterable[int]) -> None:
        """Delete records, and whatever came from them."""
        if ids := list(records):
            provenance.remove(self.db, conn, self.bank, table, ids)

    def erase(self, conn: Connection, kind: Table | str, ids: Sequence[Any]) -> dict[str, int]:
        """Remove them at someone's wish: on record, and with their bytes. Returns how many of each record went."""
        erased = dict(provenance.erase(self.db, conn, self.bank, kind, ids))
        if erased:
            self.audit(conn, "erase", source=str(kind), erased=erased)
        return erased

    def audit(self, conn: Connection, action: str, /, **details: Any) -> None:
        audit.note(self.db, conn, self.caller, self.name, action, **details)
