"""The cascade's record, what marks teach, and review's random runs."""

import sqlalchemy as sa
from alembic import op

from afterwit.store.types import Serial, UtcTime

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("verdicts", sa.Column("grounds", sa.Text()))
    op.create_index("ix_verdicts_bank_grounds", "verdicts", ["bank", "grounds"])
    op.add_column("marks", sa.Column("quote", sa.Text()))
    op.add_column("reviews", sa.Column("weight", sa.Double()))
    drawn = sa.text("weight > 0")
    op.create_index("ix_reviews_drawn", "reviews", ["bank", "time"], sqlite_where=drawn, postgresql_where=drawn)
    _records(
        "gradings",
        sa.Column("models", sa.Text(), nullable=False),
        sa.Column("risk", sa.Double()),
        sa.Column("spared", sa.Text()),
        sa.Column("faulty", sa.Boolean()),
        sa.Column("tokens", sa.Integer(), nullable=False),
        sa.Column("audit", sa.JSON(none_as_null=True)),
        sa.Column("verdict", Serial),
        sa.Column("created_at", UtcTime(), nullable=False),
    )
    op.create_index("ix_gradings_bank_models_id", "gradings", ["bank", "models", "id"])
    op.create_index("ix_gradings_bank_created_at", "gradings", ["bank", "created_at"])
    _records(
        "cascades",
        sa.Column("models", sa.Text(), nullable=False),
        sa.Column("since", Serial),
        sa.Column("cause", sa.Text()),
        sa.Column("threshold", sa.Double()),
        sa.Column("recall", sa.Double(), nullable=False),
        sa.Column("faults", sa.Integer(), nullable=False),
        sa.Column("unlearned", sa.Integer(), nullable=False),
        sa.UniqueConstraint("bank", "models", name="uq_cascades_bank_models"),
    )
    _records("precedents", sa.Column("origin", sa.Text(), nullable=False), sa.Column("body", sa.JSON(), nullable=False))
    op.create_index("ix_precedents_bank_origin", "precedents", ["bank", "origin"])


def _records(name: str, *items: sa.schema.SchemaItem) -> None:
    op.create_table(
        name,
        sa.Column("id", Serial, nullable=False),
        sa.Column("bank", Serial, nullable=False),
        *items,
        sa.ForeignKeyConstraint(["bank"], ["banks.id"], name=f"fk_{name}_bank", ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id", name=f"pk_{name}"),
        sqlite_autoincrement=True,
    )
