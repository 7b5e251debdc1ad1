"""Tests and their runs, the app's versions, and alerts."""

from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa
from alembic import op

from afterwit.store.types import Serial, UtcTime

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("traces", sa.Column("app_version", sa.Text()))
    _index("traces", "bank", "app_version", "time")
    _records("fingerprints", {"name": sa.Text(), "body": sa.JSON()}, unique=[("bank", "name")])

    alert = {"name": sa.Text(), "kind": sa.Text(), "subject": sa.Text(), "body": sa.JSON(), "opened_at": UtcTime()}
    _records("alerts", alert, optional={"closed_at": UtcTime()}, unique=[("name",)])
    _index("alerts", "bank", "kind", "subject")
    _index("alerts", "bank", "closed_at")

    test = {"name": sa.Text(), "source": sa.Text(), "origin": sa.Text(), "body": sa.JSON(), "edit": sa.JSON()}
    test |= {"status": sa.Text(), "settled_at": UtcTime(), "created_at": UtcTime()}
    _records("tests", test, unique=[("bank", "name"), ("bank", "origin")])
    _records("wordings", {"test": Serial, "name": sa.Text(), "body": sa.JSON(), "status": sa.Text()})
    _index("wordings", "test")

    run = {"name": sa.Text(), "status": sa.Text(), "body": sa.JSON(), "created_at": UtcTime(), "active_at": UtcTime()}
    _records("test_runs", run, optional={"app_version": sa.Text()}, unique=[("name",)])
    _index("test_runs", "bank", "active_at")
    _records("attempts", {"run": Serial, "test": Serial, "body": sa.JSON()}, optional={"exchange": sa.Text()})
    for column in ("run", "test", "exchange"):
        _index("attempts", column)


def _records(
    name: str,
    required: Mapping[str, Any],
    optional: Mapping[str, Any] | None = None,
    unique: Sequence[tuple[str, ...]] = (),
) -> None:
    op.create_table(
        name,
        *(
            sa.Column(column, kind, nullable=False)
            for column, kind in {"id": Serial, "bank": Serial, **required}.items()
        ),
        *(sa.Column(column, kind) for column, kind in (optional or {}).items()),
        *(sa.UniqueConstraint(*columns, name=f"uq_{name}_{'_'.join(columns)}") for columns in unique),
        sa.ForeignKeyConstraint(["bank"], ["banks.id"], name=f"fk_{name}_bank", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=f"pk_{name}"),
        sqlite_autoincrement=True,
    )


def _index(table: str, *columns: str) -> None:
    op.create_index(f"ix_{table}_{'_'.join(columns)}", table, list(columns))
