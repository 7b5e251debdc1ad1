"""Where each loaded document came from. It is kept apart from its metadata, which any caller can write and read.

To find a document's file again, call `file_of` with its entry from `listed`, or from `Bank._origins` for a bank that
may be remote. Do so only in an operation that is `local`, and never for an HTTP caller: `files_of` does both steps
for a context, and gives such a caller nothing.
"""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import Connection, delete, exists, select, update

from afterwit.context import Context
from afterwit.errors import InvalidInput
from afterwit.memory.retain import files
from afterwit.records import Result
from afterwit.store import provenance, schema
from afterwit.store.provenance import chunks
from afterwit.store.schema import documents, synced

_KIND = "origin"


class Origin(Result):
    """A document's `place` is an absolute path or a knowledge base's entry, and None if it was typed or uploaded.

    `checksum` is of what was read there, and `options` of how it was loaded. `format` is None unless it was a page.
    """

    id: str
    place: str | None = None
    checksum: str = ""
    options: str = ""
    encoding: str = "utf-8"
    format: str | None = None
    over_http: bool = False

    @property
    def path(self) -> Path | None:
        return Path(self.place) if self.place and Path(self.place).is_absolute() else None


def checksum(raw: bytes) -> str:
    return hashlib.sha256(raw).hexdigest()[:32]


def listed(ctx: Context) -> list[Origin]:
    """One for each document of the bank. Only an admin is told of places."""
    if not ctx.caller.is_at_least("admin"):
        return []
    with ctx.read() as conn:
        noted = select(synced.c.theirs, synced.c.ours).where(synced.c.bank == ctx.bank, synced.c.kind == _KIND)
        known = {name: json.loads(about) for name, about in conn.execute(noted)}
        rows = conn.execute(select(documents.c.name, documents.c.metadata).where(documents.c.bank == ctx.bank))
        # A text that was typed over a page has no format, and is no longer that file's.
        formats = {name: metadata.get("format") for name, metadata in rows}
    return [Origin(id=name, format=format, **known.get(name, {}) if format else {}) for name, format in formats.items()]


def file_of(origin: Origin) -> Path | None:
    """Its file, if that is on this machine. A path that came over HTTP counts only if it holds what was sent."""
    path = origin.path
    try:
        if not (path and path.is_file()):
            return None
        return path if not origin.over_http or checksum(files.bytes_of(path)) == origin.checksum else None
    except (OSError, InvalidInput):
        return None


def files_of(ctx: Context, names: Sequence[str]) -> dict[str, Path]:
    """The files of those of these documents that have one here."""
    wanted = set() if ctx.caller.over_http else set(names)
    return {origin.id: path for origin in listed(ctx) if origin.id in wanted and (path := file_of(origin))}


def note(ctx: Context, origins: Sequence[Origin]) -> None:
    """Each goes when its document is erased. One with no checksum only ends what was noted before."""
    with ctx.write() as conn:
        _forget(ctx, conn, [origin.id for origin in origins])
        for origin in origins if ctx.caller.is_at_least("admin") else ():
            named = select(documents.c.id).where(documents.c.bank == ctx.bank, documents.c.name == origin.id)
            if origin.checksum and (document := conn.scalar(named)):
                about = origin.model_dump(include={"place", "checksum", "options", "encoding"}) | {
                    "over_http": ctx.caller.over_http
                }
                row = {"kind": _KIND, "theirs": origin.id, "ours": json.dumps(about), "digest": ""}
                ctx.add(conn, synced, [(documents, document)], **row)


def _forget(ctx: Context, conn: Connection, names: Sequence[str]) -> None:
    for batch in chunks(names):
        theirs = (synced.c.bank == ctx.bank, synced.c.kind == _KIND, synced.c.theirs.in_(batch))
        for row in conn.scalars(select(synced.c.id).where(*theirs)).all():
            provenance.forget_sources(conn, synced, row)
        conn.execute(delete(synced).where(*theirs))


def rename(ctx: Context, old: str, new: str) -> None:
    """The document keeps its facts, and their history."""
    own = documents.c.bank == ctx.bank
    with ctx.write() as conn:
        if not conn.scalar(select(documents.c.id).where(own, documents.c.name == new)):
            conn.execute(update(documents).where(own, documents.c.name == old).values(name=new))
            noted = (synced.c.bank == ctx.bank, synced.c.kind == _KIND)
            _forget(ctx, conn, [new])
            conn.execute(update(synced).where(*noted, synced.c.theirs == old).values(theirs=new))


def undated(ctx: Context, names: Sequence[str]) -> set[str]:
    """Those of these documents that came with no date, as the pages of an import do."""
    has_undated = exists().where(schema.facts.c.document == documents.c.id, schema.facts.c.said_at.is_(None))
    with ctx.read() as conn:
        own = select(documents.c.name).where(documents.c.bank == ctx.bank, documents.c.name.in_(names), has_undated)
        return set(conn.scalars(own))
