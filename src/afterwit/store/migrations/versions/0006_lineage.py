"""What a passage's sentences said before, and an index of the owner's rulings."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("facts", sa.Column("lineage", sa.JSON(none_as_null=True)))
    op.create_index("ix_observations_bank_ruled_line", "observations", ["bank", "ruled", "line"])
