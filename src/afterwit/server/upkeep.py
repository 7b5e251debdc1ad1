"""The routes for a bank's counts, settings and background jobs."""

from typing import Annotated, Any

from fastapi import Query

from afterwit.bank import Bank
from afterwit.errors import NotFound
from afterwit.records import Input
from afterwit.server.routing import AnyBank, KnownBank, router
from afterwit.stats import Stats
from afterwit.store import config, operations
from afterwit.store.operations import Operation

routes = router("upkeep")


class Updates(Input):
    updates: dict[str, Any]


@routes.get("/stats")
def stats(bank: KnownBank) -> Stats:
    """Counts of records, the backlog of background work, and today's LLM spend."""
    return bank.stats()


def _config(bank: Bank) -> dict[str, Any]:
    ctx = bank._context()
    with ctx.read() as conn:
        return {"bank_id": bank.name, "config": ctx.config(conn), "overrides": config.overrides(conn, ctx.bank)}


@routes.get("/config")
def get_config(bank: KnownBank) -> dict[str, Any]:
    """The bank's settings, and which of them are its own."""
    return _config(bank)


@routes.patch("/config")
def configure(bank: AnyBank, body: Updates) -> dict[str, Any]:
    """Change settings. A null restores a default."""
    bank.configure(**body.updates)
    return _config(bank)


@routes.get("/operations")
def list_operations(
    bank: KnownBank,
    status: operations.Status | None = None,
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
    offset: Annotated[int, Query(ge=0, le=2**31)] = 0,
) -> dict[str, Any]:
    """Background jobs, newest first."""
    ctx = bank._context()
    with ctx.read() as conn:
        found, total = operations.page(conn, ctx.bank, status, limit, offset)
    return {"bank_id": bank.name, "operations": found, "total": total, "limit": limit, "offset": offset}


@routes.get("/operations/{operation_id:name}")
def get_operation(bank: KnownBank, operation_id: str) -> dict[str, Any]:
    """One job. An unknown one has the status `not_found`."""
    ctx = bank._context()
    try:
        with ctx.read() as conn:
            return {"operation_id": operation_id, **dict(operations.get(conn, ctx.bank, operation_id))}
    except NotFound:
        return {"operation_id": operation_id, "status": "not_found"}


@routes.delete("/operations/{operation_id:name}")
def cancel(bank: KnownBank, operation_id: str) -> Operation:
    """Cancel a job. If it is running, what it makes is dropped."""
    return bank.cancel(operation_id)


@routes.post("/operations/{operation_id:name}/retry")
def retry(bank: KnownBank, operation_id: str) -> Operation:
    """Run a failed, cancelled or waiting job now."""
    return bank.retry(operation_id)
