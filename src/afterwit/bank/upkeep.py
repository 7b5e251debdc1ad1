"""A bank's counts, settings and background jobs."""

from typing import Any, Literal

from sqlalchemy import delete, insert, select

from afterwit.bank.base import Base
from afterwit.bank.declaration import operation
from afterwit.memory import facts
from afterwit.memory.mental_models import staleness
from afterwit.store import config, operations
from afterwit.store.config import Config
from afterwit.store.operations import Operation
from afterwit.store.provenance import chunks
from afterwit.store.schema import synced
from afterwit.text.unicode import clean
from afterwit.upkeep import readiness
from afterwit.upkeep.readiness import Readiness
from afterwit.upkeep.stats import Stats, stats


class Upkeep(Base):
    """A bank's counts, settings and background jobs."""

    @operation(role="app")
    def stats(self) -> Stats:
        """Counts of records, the backlog of background work, and today's LLM spend."""
        return stats(self._settled(), self.name)

    @operation("GET /readiness", role="reviewer")
    def readiness(self) -> Readiness:
        """Each model, whether it answered when it was last used, and whether a worker runs. It calls none of them."""
        return readiness.of(self._settled())

    @operation(role="app")
    def configure(self, /, **updates: Any) -> Config:
        """Change the bank's settings, and return them all. None restores a default."""
        ctx = self._context()
        if not updates:
            return ctx.config
        ctx.caller.require("admin")  # any role may read them
        with ctx.write() as conn:
            changed = config.change(conn, ctx.bank, ctx.settings, updates)
            differing = {name: value for name, value in changed if value != getattr(ctx.config, name)}
            # A text may hold what no log should, as a banned word does.
            logged = {name: value if isinstance(value, int | float) else "changed" for name, value in differing.items()}
            if logged:
                ctx.audit(conn, "settings", **logged)
            if differing.get("trace_days"):
                ctx.enqueue(conn, "expire", priority=100)
            staleness.notice(ctx, conn, [[]])
            if changed.enable_observations and not ctx.config.enable_observations:
                facts.queue_consolidation(ctx, conn)
        if differing.keys() & {"daily_tokens", "gate_share"}:
            self._engine.wake_parked(ctx.bank)
        return changed

    @operation(role="app")
    def _synced(self, kind: str) -> dict[str, tuple[str, str]]:
        """What has come from another program, by its name there: our name for it, and a digest."""
        ctx, table = self._context(), synced.c
        with ctx.read() as conn:
            rows = conn.execute(select(synced).where(table.bank == ctx.bank, table.kind == kind))
            return {row.theirs: (row.ours, row.digest) for row in rows}

    @operation()
    def _note_synced(self, kind: str, changes: dict[str, tuple[str, str] | None]) -> None:
        ctx, table = self._context(), synced.c
        with ctx.write() as conn:
            for names in chunks(list(changes)):
                conn.execute(delete(synced).where(table.bank == ctx.bank, table.kind == kind, table.theirs.in_(names)))
            rows = [{"theirs": name, "ours": ours[0], "digest": ours[1]} for name, ours in changes.items() if ours]
            if rows:
                conn.execute(insert(synced).values(bank=ctx.bank, kind=kind), rows)
            ctx.heard("git", conn)

    @operation(role="app")
    def operations(
        self,
        *,
        status: Literal["pending", "processing", "completed", "failed", "cancelled"] | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> list[Operation]:
        """Background jobs, newest first."""
        ctx = self._context()
        with ctx.read() as conn:
            return operations.page(conn, ctx.bank, status, limit, offset)[0]

    @operation()
    def cancel(self, operation_id: str) -> Operation:
        """Cancel a job. If it is running, what it makes is dropped."""
        return operations.cancel(self._engine.db, self._context().bank, clean(operation_id))

    @operation()
    def retry(self, operation_id: str) -> Operation:
        """Run a failed, cancelled or waiting job now."""
        return operations.retry(self._engine.db, self._context().bank, clean(operation_id))

    @operation(role="app")
    def operation(self, operation_id: str) -> Operation:
        """One job, such as that of a retain."""
        ctx = self._context()
        with ctx.read() as conn:
            return operations.get(conn, ctx.bank, clean(operation_id))
