"""What a passage's sentences said before, and an index of the owner's rulings."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("facts", sa.Column("lineage", sa.JSON(none_as_null=True)))
    ruled = sa.text("ruled")
    op.create_index(
        "ix_observations_ruled", "observations", ["bank", "line"], sqlite_where=ruled, postgresql_where=ruled
    )
