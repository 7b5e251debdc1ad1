"""Files that come as bytes. Their names are only names: nothing here reads a path."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import PurePath
from typing import IO, Any

from sqlalchemy import select

from afterwit.context import Context
from afterwit.errors import InvalidInput
from afterwit.loading import origins, pages
from afterwit.loading.folders import is_other_kind
from afterwit.loading.names import are_alike
from afterwit.loading.pipeline import Load, Loaded, Target
from afterwit.memory.facts import USER_TAG
from afterwit.memory.retain.items import Item
from afterwit.records import digest
from afterwit.store.schema import documents

_LONGEST_ID = 400


def load_streams(bank: Target, streams: Sequence[IO[bytes]], encoding: str, options: Mapping[str, Any]) -> Loaded:
    """One file is named by `document_id`, or else by its content. Each of several is named by its own name."""
    alone = len(streams) == 1
    if not alone and options.get("document_id"):
        raise InvalidInput("Each file is a document of its own, so document_id and append are for one file.")
    known = {origin.id: origin for origin in bank._origins()}
    load = Load(bank, options, alone=alone)
    taken: set[str] = set()
    skipped = []
    for stream in streams:
        shown = str(getattr(stream, "name", "the file"))
        if not alone and "/" in shown and is_other_kind(PurePath(shown)):  # a browser sends all that is in a folder
            skipped.append(shown)
            continue
        raw = stream.read()
        checksum = origins.checksum(raw)
        name = (options.get("document_id") or "") if alone else shown
        if name in taken or (not alone and not hasattr(stream, "name")):
            name = f"{shown} ({checksum[:8]})"
        taken.add(name)
        origin = load.origin(name, None, checksum, encoding)
        load.take(shown, origin, known.get(name), partial(pages.read, shown, raw, encoding))
    if not taken:
        raise InvalidInput(
            f"{PurePath(skipped[0]).parts[0]} has no file of text, Markdown, HTML, PDF, DOCX, XLSX or CSV."
        )
    return load.finish(skipped=skipped)


class Uploaded:
    """Names the files of one request to the HTTP API that come with no id.

    The owner's file has its own name, and replaces an earlier version of itself. Unlike files may share a name, as
    every user's "resume.pdf" does, so any other is named by its content.
    """

    def __init__(self, ctx: Context) -> None:
        self._ctx = ctx
        self._taken: set[str] = set()
        described = select(documents.c.name, documents.c.tags, documents.c.metadata).where(documents.c.bank == ctx.bank)
        with ctx.read() as conn:
            self._stored = conn.execute(described.order_by(documents.c.id.desc())).all()

    def name(self, file_name: str, items: list[Item]) -> str:
        name = items[0].document_id or self._own_name(file_name, items)
        name = name or digest([item.model_dump(exclude={"timestamp"}) for item in items])[:16]
        self._taken.add(name)
        return name

    def _own_name(self, file_name: str, items: list[Item]) -> str | None:
        first = items[0]
        is_users = any(tag.startswith(USER_TAG) for tag in first.tags)
        if is_users or first.whose != "owner" or self._ctx.caller.role == "app" or not PurePath(file_name).suffix:
            return None
        text = "\n".join(str(item.content) for item in items)
        for name, tags, metadata in self._stored:
            is_namesake = file_name in (name, metadata.get("file_name")) and tags == first.tags
            if is_namesake and name not in self._taken and are_alike(text, self._text(name)):
                return str(name)
        is_free = file_name not in self._taken and all(stored.name != file_name for stored in self._stored)
        return file_name if is_free and len(file_name) <= _LONGEST_ID else None

    def _text(self, name: str) -> str:
        with self._ctx.read() as conn:
            own = (documents.c.bank == self._ctx.bank, documents.c.name == name)
            return conn.scalar(select(documents.c.text).where(*own)) or ""
