"""Fixes to the owner's documents, and what they are worked out from."""

import sqlalchemy as sa
from alembic import op

from afterwit.store.types import Serial, UtcTime

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "trace_keys",
        sa.Column("bank", Serial, nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("trace", Serial, nullable=False),
        sa.Column("asker", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(["trace"], ["traces.id"], name="fk_trace_keys_trace", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("bank", "key", "trace", name="pk_trace_keys"),
        sqlite_with_rowid=False,
    )
    op.create_index("ix_trace_keys_trace", "trace_keys", ["trace"])
    # The empty key stands for a run that is still to be read.
    op.execute(
        "INSERT INTO trace_keys (bank, key, trace, asker) "
        "SELECT bank, '', trace, '' FROM reviews WHERE trace IN (SELECT id FROM traces)"
    )
    op.create_table(
        "leads",
        sa.Column("id", Serial, nullable=False),
        sa.Column("bank", Serial, nullable=False),
        sa.Column("origin", sa.Text(), nullable=False),
        sa.Column("body", sa.JSON(), nullable=False),
        sa.UniqueConstraint("bank", "origin", name="uq_leads_bank_origin"),
        sa.ForeignKeyConstraint(["bank"], ["banks.id"], name="fk_leads_bank", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_leads"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "fixes",
        sa.Column("id", Serial, nullable=False),
        sa.Column("bank", Serial, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("users", sa.Integer(), nullable=False),
        sa.Column("documents", sa.JSON(), nullable=False),
        sa.Column("trail", sa.JSON(), nullable=False),
        sa.Column("body", sa.JSON()),
        sa.Column("opened_at", UtcTime(), nullable=False),
        sa.Column("closed_at", UtcTime()),
        sa.UniqueConstraint("bank", "name", name="uq_fixes_bank_name"),
        sa.ForeignKeyConstraint(["bank"], ["banks.id"], name="fk_fixes_bank", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name="pk_fixes"),
        sqlite_autoincrement=True,
    )
