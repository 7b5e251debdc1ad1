"""Writes one document, and indexes its passages as facts."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, bindparam, exists, func, select, update

from afterwit.context import Context
from afterwit.errors import Conflict
from afterwit.memory import facts
from afterwit.memory.beliefs import lineage, revisions
from afterwit.memory.facts import ENDS_ASKING, USER_TAG, FactRow
from afterwit.memory.retain import user_parts
from afterwit.memory.retain.items import Item
from afterwit.memory.retain.passage_rows import rows_of
from afterwit.memory.retain.splitter import split
from afterwit.records import digest
from afterwit.store import provenance, schema
from afterwit.store.provenance import chunks
from afterwit.store.schema import documents

_IS_NAMED = (documents.c.bank == bindparam("bank"), documents.c.name == bindparam("name"))
_NAMED = select(documents.c.id, documents.c.digest).where(*_IS_NAMED)
_UNFINISHED = "~"  # before the digest of a document whose passages are not all facts yet
_TIMES = ("said_at", "occurred_start", "occurred_end")

_Turn = Row[int, str, int, int]  # a fact's id, speaker, asks and position


@dataclass(frozen=True)
class NewDocument:
    """One document's write, worked out before the bank is locked. A large one's `rows` are made as they are read."""

    name: str
    items: list[Item]
    digest: str
    texts: list[str]  # of its items
    rows: Iterable[FactRow]
    undated: set[str]  # the rows that came with no time, which keep their old one if they are sent again

    def eager(self) -> "NewDocument":
        """With its rows made now."""
        return replace(self, rows=list(self.rows))


def _digest(items: list[Item], operation: str | None) -> str:
    return digest([item.model_dump() for item in items], items[0].update_mode == "append" and operation)


def is_written(ctx: Context, conn: Connection, name: str, items: list[Item], operation: str | None) -> bool:
    """Whether this is the document's latest write, sent again."""
    old = conn.execute(_NAMED, {"bank": ctx.bank, "name": name}).first()
    return bool(old and old.digest == _digest(items, operation))


def prepare(
    ctx: Context, conn: Connection, name: str, items: list[Item], now: datetime, operation: str | None = None
) -> NewDocument | None:
    """None if it `is_written`."""
    if is_written(ctx, conn, name, items, operation):
        return None
    return lazily_prepared(ctx, name, items, now, operation, earlier_turns(ctx, conn, name, items, operation)).eager()


def earlier_turns(ctx: Context, conn: Connection, name: str, items: list[Item], operation: str | None) -> list[_Turn]:
    """Those that these items go on from, the latest first."""
    if items[0].update_mode != "append":
        return []
    old = conn.execute(_NAMED, {"bank": ctx.bank, "name": name}).first()
    if not old:
        return []
    if old.digest.removeprefix(_UNFINISHED) != _digest(items, operation):
        return _last_turns(conn, old.id)
    # They are in its text already, from a write that was cut short.
    length = conn.execute(select(func.length(documents.c.text)).where(documents.c.id == old.id)).scalar_one()
    return _last_turns(conn, old.id, length - len("\n".join(item.text()[0] for item in items)))


def lazily_prepared(
    ctx: Context, name: str, items: list[Item], now: datetime, operation: str | None, earlier: list[_Turn]
) -> NewDocument:
    was_asked = bool(earlier) and earlier[0].asks == ENDS_ASKING
    texts, passages = split(items, {turn.speaker for turn in earlier}, was_asked)
    undated: set[str] = set()
    rows = rows_of(ctx, name, passages, now, undated)
    return NewDocument(name, items, _digest(items, operation), texts, rows, undated)


def _last_turns(conn: Connection, document: int, before: int = 2**31 - 1) -> list[_Turn]:
    table = schema.facts.c
    spoken = select(table.id, table.speaker, table.asks, table.position).order_by(table.start.desc()).limit(20)
    own = (table.document == document, table.start < before, table.speaker.is_not(None), table.passage.is_(None))
    return list(conn.execute(spoken.where(*own)))


def write(ctx: Context, conn: Connection, draft: NewDocument) -> tuple[int, list[int]]:
    """Store one document in one transaction. Returns it, and its new facts."""
    old = conn.execute(_NAMED, {"bank": ctx.bank, "name": draft.name}).first()
    if old and old.digest == draft.digest:
        return old.id, []
    writer = Writer(ctx, conn, draft, at_once=True)
    new = writer.add(conn, list(draft.rows))
    writer.hand_on(conn)
    ctx.remove(conn, schema.facts, writer.left_over())
    return writer.document, new


class Writer:
    """Stores a document's text, and then its passages, in one transaction or in many.

    Passages that it already had keep their facts. So a write that was cut short can simply be made again.
    """

    def __init__(self, ctx: Context, conn: Connection, draft: NewDocument, *, at_once: bool = False) -> None:
        self._ctx = ctx
        self._draft = draft
        old = conn.execute(select(documents).where(*_IS_NAMED), {"bank": ctx.bank, "name": draft.name}).first()
        self._is_revised = bool(old and old.text != "\n".join(draft.texts))
        self._loses_user = bool(old and _users(conn, old).difference(*(item.tags for item in draft.items)))
        self._added: list[int] = []
        self.document, length = _store_text(ctx, conn, draft, old, "" if at_once else _UNFINISHED)
        self._offset = length - len("\n".join(draft.texts))
        self._unclaimed: dict[str, deque[int]] = {}  # the passages that it had, by digest
        self._extracted: dict[int, list[int]] = {}  # their extractions
        table = schema.facts.c
        own = select(table.id, table.digest, table.passage).where(table.document == self.document)
        for row in conn.execute(own.where(table.start >= self._offset).order_by(table.id)) if old else ():
            if row.passage:
                self._extracted.setdefault(row.passage, []).append(row.id)
            else:
                self._unclaimed.setdefault(row.digest, deque()).append(row.id)
        turns = _last_turns(conn, self.document, self._offset) if self._offset else []
        self._last: int | None = turns[0].id if turns else None
        self._position: int = turns[0].position if turns else 0

    def add(self, conn: Connection, rows: list[FactRow]) -> list[int]:
        """The next of its rows. Returns the new facts."""
        ctx, shift = self._ctx, self._offset
        rows = [
            row | {"document": self.document, "start": row["start"] + shift, "end": row["end"] + shift} for row in rows
        ]
        turns = [row for row in rows if row["position"]]
        for row in turns:
            self._position += 1
            row["position"] = self._position

        claimed = {row["name"]: same.popleft() for row in rows if (same := self._unclaimed.get(row["digest"]))}
        wanted = [fact for old in claimed.values() for fact in (old, *self._extracted.get(old, ()))]
        stored = {row["id"]: row for batch in chunks(wanted) for row in facts.rows(conn, schema.facts.c.id.in_(batch))}
        kept = {name: stored[old] for name, old in claimed.items() if old in stored}
        new = [row for row in rows if row["name"] not in kept]
        ids = facts.add(ctx, conn, new)
        provenance.note(ctx.db, conn, ctx.bank, schema.facts, [(fact, (documents, self.document)) for fact in ids])

        numbers = claimed | {row["name"]: fact for row, fact in zip(new, ids, strict=True)}
        for row in turns:
            row["previous"] = self._last
            self._last = numbers[row["name"]]
        if linked := [{"row": numbers[row["name"]], "previous": row["previous"]} for row in new if row.get("previous")]:
            conn.execute(update(schema.facts).where(schema.facts.c.id == bindparam("row")), linked)
        pairs = [(kept[row["name"]], row) for row in rows if row["name"] in kept]
        self._refresh(conn, pairs, stored.values())
        self._added += ids
        return ids

    def _refresh(self, conn: Connection, pairs: list[tuple[FactRow, FactRow]], stored: Iterable[FactRow]) -> None:
        """Bring kept passages, and what was extracted from them, up to date with their new place and tags."""
        extracted: dict[int, list[FactRow]] = {}
        for row in stored:
            extracted.setdefault(row["passage"], []).append(row)
        changes = []
        for old, new in pairs:
            shared = {name: new.get(name) for name in ("tags", "metadata", "previous", "position")}
            own = {name: new[name] for name in ("start", "end", "links")}
            if not old["edited_at"]:  # the owner's corrections stay
                own["entities"] = new["entities"]
                if new["name"] not in self._draft.undated:
                    own |= self._times(old, new)
            children = extracted.get(old["id"], [])
            if own.get("occurred_start", old["occurred_start"]) != old["occurred_start"]:  # "yesterday" is another day
                self._ctx.remove(conn, schema.facts, [child["id"] for child in children])
                own["extracted"] = False
                children = []
            changes.append((old, shared | own))
            moved = new["start"] - old["start"]
            shared["said_at"] = own.get("said_at", old["said_at"])
            changes += [(row, shared | {"start": row["start"] + moved, "end": row["end"] + moved}) for row in children]
        for row, values in changes:
            if values.get("said_at", row["said_at"]) != row["said_at"]:
                values["lineage"] = lineage.redated(row, values["said_at"])
        facts.change(self._ctx, conn, changes)

    def _times(self, old: FactRow, new: FactRow) -> dict[str, datetime | None]:
        """A new date on the same text, or on a turn, mends its time."""
        times = {name: new[name] for name in _TIMES}
        if self._is_revised and not new["position"] and old["occurred_start"] == new["occurred_start"]:
            times["said_at"] = lineage.standing(lineage.of_fact(old), new, is_dated=True)
        return times

    def hand_on(self, conn: Connection) -> None:
        """Before the `left_over` are removed. Nothing is kept of a user who could no longer be erased from it."""
        if self._added and self.left_over() and not self._loses_user:
            old, new = (revisions.rows(conn, ids) for ids in (self.left_over(), self._added))
            revisions.hand_on(self._ctx, conn, old, new, self._draft.undated)

    def finish(self, conn: Connection) -> None:
        """Unless it was written `at_once`. Only now does sending it again change nothing."""
        own = (documents.c.id == self.document, documents.c.digest == _UNFINISHED + self._draft.digest)
        conn.execute(update(documents).where(*own).values(digest=self._draft.digest))

    def left_over(self) -> list[int]:
        """The facts of passages that it no longer has."""
        return [fact for same in self._unclaimed.values() for fact in same]


def _users(conn: Connection, document: Row[Any]) -> set[str]:
    return {tag for part in user_parts.of(conn, document) for tag in part.tags if tag.startswith(USER_TAG)}


def _store_text(ctx: Context, conn: Connection, draft: NewDocument, old: Row[Any] | None, mark: str) -> tuple[int, int]:
    """Returns the document, and the length of its text."""
    if old and old.digest.removeprefix(_UNFINISHED) == draft.digest:
        conn.execute(update(documents).where(documents.c.id == old.id).values(digest=mark + draft.digest))
        return old.id, len(old.text)
    if old:
        check_may_change(ctx, conn, [draft.name])
    appends = draft.items[0].update_mode == "append"
    values = _columns(ctx, conn, draft, old if appends else None)
    values["digest"] = mark + draft.digest
    if old:
        conn.execute(update(documents).where(documents.c.id == old.id).values(values))
        if not appends:
            provenance.forget_sources(conn, documents, old.id)
    document = old.id if old else ctx.add(conn, documents, [], name=draft.name, created_at=ctx.db.now(), **values)
    ctx.cite(conn, documents, document, facts.user_sources(values["tags"]))
    return document, len(values["text"])


def check_may_change(ctx: Context, conn: Connection, names: list[str]) -> None:
    if ctx.caller.role != "app":
        return
    table = schema.facts.c
    is_owners = exists().where(table.document == documents.c.id, table.authority == "owner")
    owned = select(documents.c.name).where(is_owners, documents.c.bank == ctx.bank).limit(1)
    for batch in chunks(names):
        if name := conn.scalar(owned.where(documents.c.name.in_(batch))):
            raise Conflict(f"Document {name!r} is the owner's, so an app cannot change it. Give another id.")


def _columns(ctx: Context, conn: Connection, draft: NewDocument, base: Row[Any] | None) -> dict[str, Any]:
    """`base` is the document that it is appended to."""
    text = "\n".join(draft.texts)
    contents = [item.content for item in draft.items if isinstance(item.content, str)]
    sent = "\n".join(contents) if len(contents) == len(draft.items) else text
    tags = {tag for item in draft.items for tag in item.tags}
    first, *others = (item.metadata for item in draft.items)
    metadata = {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}
    parts = user_parts.of(conn, base) if base else []
    at = len(base.text) + 1 if base else 0
    for item, item_text in zip(draft.items, draft.texts, strict=True):
        parts.append(user_parts.Part(at, at + len(item_text), item.tags))
        at += len(item_text) + 1
    if base:
        text = f"{base.text}\n{text}"
        sent = f"{base.original or base.text}\n{sent}"
        tags.update(base.tags)
        metadata = base.metadata | metadata
    described = {"tags": sorted(tags), "metadata": metadata, "updated_at": ctx.db.now()}
    return {"text": text, "original": None if sent == text else sent, "parts": user_parts.joined(parts), **described}
