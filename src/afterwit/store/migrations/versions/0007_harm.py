"""What the inbox is ranked by, and the marks that an answer makes."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_SEVERITIES = ("high", "medium", "low")
_INDEXED = ["bank", "status", "kind", "harm", "rank", "users", "pace", "expires_at", "minor", "held_at"]


def upgrade() -> None:
    op.add_column("marks", sa.Column("question", sa.Text()))
    op.create_index("ix_marks_question", "marks", ["question"])
    op.add_column("questions", sa.Column("harm", sa.Integer(), nullable=False, server_default="1"))
    op.add_column("questions", sa.Column("pace", sa.Double(), nullable=False, server_default="0"))
    op.drop_index("ix_questions_shown", "questions")
    shown = sa.text("body IS NOT NULL")
    op.create_index("ix_questions_shown", "questions", _INDEXED, sqlite_where=shown, postgresql_where=shown)
    _rank_by_harm()


def _rank_by_harm() -> None:
    findings = sa.table("findings", sa.column("bank"), sa.column("cluster"), sa.column("body", sa.JSON()))
    questions = sa.table("questions", sa.column("bank"), sa.column("subject"), sa.column("harm"))
    severity = findings.c.body[("finding", "severity")].as_string()
    harm = sa.func.min(sa.case({name: place for place, name in enumerate(_SEVERITIES)}, value=severity, else_=1))
    clustered = sa.select(findings.c.bank, findings.c.cluster, harm).where(findings.c.cluster.is_not(None))
    conn = op.get_bind()
    for bank, cluster, worst in conn.execute(clustered.group_by(findings.c.bank, findings.c.cluster)).all():
        its_own = (questions.c.bank == bank, questions.c.subject == f"cluster:{cluster}")
        conn.execute(sa.update(questions).where(*its_own).values(harm=worst))
