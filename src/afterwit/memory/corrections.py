"""The owner's corrections. A document stays as it was sent, unless a fact of it is erased."""

import re
from typing import Literal

from pydantic import Field
from sqlalchemy import Connection, select

from afterwit.context import Context
from afterwit.memory import embedding, facts, listings, times
from afterwit.memory.beliefs import lineage, revisions
from afterwit.memory.facts import FactRow, FactType
from afterwit.memory.retain import user_parts
from afterwit.memory.retain.items import Entities
from afterwit.memory.retain.pipeline import extracts, reread
from afterwit.records import Input, LocalTime
from afterwit.store import provenance, schema
from afterwit.text import entities

_CORRECTED = "A fact that was extracted from it has been corrected."
_TIMES = {"mentioned_at": "said_at", "occurred_start": "occurred_start", "occurred_end": "occurred_end"}


class FactEdit(Input):
    """An empty text clears a context or a time."""

    text: str | None = Field(None, pattern=r"\S")
    context: str | None = None
    mentioned_at: LocalTime | Literal[""] | None = None
    occurred_start: LocalTime | Literal[""] | None = None
    occurred_end: LocalTime | Literal[""] | None = None
    type: FactType | None = Field(None, alias="fact_type")
    entities: Entities | None = None
    state: Literal["valid", "invalidated"] | None = None
    reason: str | None = None


def edit(ctx: Context, name: str, changes: FactEdit) -> None:
    changes = FactEdit.parse(ctx.defense.screened([changes.model_dump()])[0])
    with ctx.write() as conn:
        old = listings.row_of(ctx, conn, name)
        new = {field: value for field, value in _values(ctx, old, changes).items() if old[field] != value}
        if new.keys() - {"invalid"}:
            new["edited_at"] = ctx.db.now()
        if "text" in new:
            new["lineage"] = lineage.stored(revisions.corrected(old, old | new))
        if "said_at" in new:
            new["lineage"] = lineage.redated(old | new, new["said_at"])
        if new.keys() & {"text", "invalid"}:
            provenance.remove(ctx.db, conn, ctx.bank, schema.facts, [old["id"]], keep=True)
            if not old["passage"]:
                new["extracted"] = False
                if extracts(ctx) and not (old | new)["invalid"]:
                    reread(ctx, conn, old["document"])
        facts.change(ctx, conn, [(old, new)])
        if old["passage"] and new.keys() & {"text", "invalid"}:
            _set_passage_aside(ctx, conn, old["passage"])
        if new.keys() & {"text", "context"}:
            embedding.redo(ctx, conn, [old["id"]])
    embedding.embed(ctx, [old["id"]])


def _values(ctx: Context, old: FactRow, changes: FactEdit) -> FactRow:
    zone = ctx.config.zone
    new: FactRow = {}
    for field, column in _TIMES.items():
        if (when := getattr(changes, field)) is not None:
            new[column] = times.in_utc(when, zone) if when else None
    if changes.text and changes.text != old["text"]:
        read = times.occurred(changes.text, (old | new)["said_at"], zone)
        new = {"text": changes.text, "entities": entities.entities(changes.text), **new}
        if any(read.values()):
            new = read | new  # a time that the owner gives beats one that is read from the text
    if changes.entities is not None:
        new["entities"] = entities.distinct(changes.entities)
    if changes.context is not None:
        new["context"] = changes.context or None
    if changes.state:
        new["invalid"] = (changes.reason or "The owner set it aside.") if changes.state == "invalidated" else None
    if changes.type:
        new["type"] = changes.type
    return new


def _set_passage_aside(ctx: Context, conn: Connection, passage: int) -> None:
    """While one of its extractions stands corrected. Or recall would answer with the passage in that one's place."""
    table = schema.facts.c
    [row] = facts.rows(conn, table.id == passage)
    children = facts.rows(conn, table.document == row["document"], table.passage == passage)
    if row["invalid"] in (None, _CORRECTED):
        corrected = any(child["invalid"] or child["edited_at"] for child in children)
        facts.change(ctx, conn, [(row, {"invalid": _CORRECTED if corrected else None})])


def erase(ctx: Context, name: str) -> dict[str, int]:
    """An extraction goes with its passage, which says the same. Blots take the words' place, so that offsets hold."""
    with ctx.write() as conn:
        row = listings.row_of(ctx, conn, name)
        if row["passage"]:
            [row] = facts.rows(conn, schema.facts.c.id == row["passage"])
        own = schema.documents.c.id == row["document"]
        text = conn.execute(select(schema.documents.c.text).where(own)).scalar_one()
        words = text[row["start"] : row["end"]]
        # Wherever they stand, since a repeat made no fact of its own. A longer passage that holds them keeps them.
        in_document = facts.rows(conn, schema.facts.c.document == row["document"])
        others = [other for other in in_document if row["id"] not in (other["id"], other["passage"])]
        for match in re.finditer(re.escape(words), text):
            if not any(other["start"] < match.end() and match.start() < other["end"] for other in others):
                text = text[: match.start()] + user_parts.BLOT * len(words) + text[match.end() :]
        conn.execute(schema.documents.update().where(own).values(text=text, original=None, digest=""))
        return ctx.erase(conn, schema.facts, [row["id"]])


def clear(ctx: Context, kind: str | None) -> dict[str, int]:
    """Erase every document, or only the facts of one type."""
    table = schema.facts if kind else schema.documents
    with ctx.write() as conn:
        wanted = select(table.c.id).where(table.c.bank == ctx.bank)
        if kind:
            wanted = wanted.where(table.c.type == kind)
            # Or a document that is sent again would be taken for one that is all there.
            holders = schema.documents.c.id.in_(wanted.with_only_columns(table.c.document))
            conn.execute(schema.documents.update().where(holders).values(digest=""))
        return ctx.erase(conn, table, conn.scalars(wanted).all())
