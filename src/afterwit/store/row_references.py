"""Where a row's number stands outside a foreign key. Importing a bank renumbers these, and a check follows them."""

import re
from collections.abc import Callable
from typing import Any

from sqlalchemy import ColumnElement, Table, select

from afterwit.store import schema
from afterwit.store.provenance import NAMED

Renumber = Callable[[str, int], int]  # from a table's name and a number in it

# A column, and the table that it points into.
HELD = {
    "facts.passage": "facts",
    "statements.passage": "facts",
    "cues.lesson": "lessons",
    "answers.model": "mental_models",
    "reviews.trace": "traces",
    "marks.trace": "traces",
    "suggestions.review": "reviews",
    "findings.review": "reviews",
    "findings.trace": "traces",
    "findings.cluster": "clusters",
    "wordings.test": "tests",
    "attempts.run": "test_runs",
    "attempts.test": "tests",
}
# These may rightly point at what is gone.
LOOSE = {
    "facts.previous": "facts",
    "lessons.cluster": "clusters",
    "statements.observation": "observations",
    "observations.line": "statements",
    "observations.fact": "facts",
    "mental_models.answer": "answers",
    "proposals.cluster": "clusters",
    "gradings.verdict": "verdicts",
    "cascades.since": "gradings",
}
# The table that the number in a question's subject points into, by the word before it.
_SUBJECTS = {
    "cluster": "clusters",
    "example": "verdicts",
    "correction": "traces",
    "case": "cases",
    "conflict": "statements",
}
# The same for a job's subject, by its kind.
_JOBS = {"review": "traces", "reread": "traces", "cluster": "clusters", "propose": "clusters", "replay": "questions"}
_JOBS |= {"refresh": "mental_models", "schedule": "mental_models", "consolidate": "banks", "audit": "gradings"}
_JOBS |= {"fixes": "banks"}
_THROUGH = {"links": "statement", "subjects": "statement", "uses": "lesson"}  # those with no bank of their own


def of_bank(table: Table, bank: int) -> ColumnElement[bool] | None:
    """None for a table that belongs to no bank."""
    if table.name in _THROUGH:
        column = table.c[_THROUGH[table.name]]
        [key] = column.foreign_keys
        return column.in_(select(key.column).where(key.column.table.c.bank == bank))
    if table is schema.banks:
        return table.c.id == bank
    return table.c.bank == bank if "bank" in table.c else None


def columns(table: Table) -> dict[str, str]:
    """Those that hold a row's number, each with the table that it points into."""
    targets = {column.name: key.column.table.name for column in table.c for key in column.foreign_keys}
    known = {**HELD, **LOOSE, f"{table.name}.id": table.name, f"{table.name}.bank": "banks"}
    return targets | {column.name: known[str(column)] for column in table.c if str(column) in known}


def renumbered(table: Table, targets: dict[str, str], row: dict[str, Any], new: Renumber) -> dict[str, Any]:
    """`targets` is the table's `columns`."""
    row = row | {name: new(target, row[name]) for name, target in targets.items() if row[name] is not None}
    if table is schema.provenance:
        row["record"] = new(row["kind"], row["record"])
        if row["source_kind"] not in NAMED:
            row["source"] = str(new(row["source_kind"], int(row["source"])))
    elif table is schema.questions:
        match = re.match(r"(\w+):(\d+)", row["subject"])
        if match and match[1] in _SUBJECTS:
            row["subject"] = f"{match[1]}:{new(_SUBJECTS[match[1]], int(match[2]))}{row['subject'][match.end() :]}"
    elif table is schema.jobs:
        payload = row["payload"] = dict(row["payload"])
        for name in ("documents", "questions", "statements", "traces"):
            if name in payload:
                payload[name] = [new(name, number) for number in payload[name]]
        if row["kind"] in _JOBS:
            payload["subject"] = new(_JOBS[row["kind"]], payload["subject"])
            row["key"] = f"{row['kind']}:{payload['subject']}"
    return row
