"""Retain and recall."""

from collections.abc import Sequence
from typing import IO, Any

from pydantic import Field, ValidationError
from sqlalchemy import select

from afterwit.bank import Bank
from afterwit.bank.declaration import route
from afterwit.errors import InvalidInput
from afterwit.loading import keeping, origins, pages
from afterwit.loading.origins import Origin
from afterwit.loading.pipeline import Unread
from afterwit.loading.uploads import Uploaded
from afterwit.memory import documents, facts
from afterwit.memory.facts import Fact
from afterwit.memory.recall.query import Query
from afterwit.memory.recall.result import Recalled
from afterwit.memory.retain.items import Item
from afterwit.memory.retain.pipeline import Retained, screened
from afterwit.records import Input, Name, Result, explain
from afterwit.store import schema
from afterwit.text.entities import key
from afterwit.text.tokens import count_tokens
from afterwit.text.unicode import clean


class Items(Input):
    items: list[Item] = Field(min_length=1)
    background: bool = Field(False, alias="async")
    operation_id: Name | None = None
    document_tags: list[Name] = []


class ItemsRetained(Retained):
    success: bool = True
    bank_id: str
    items_count: int
    background: bool = Field(serialization_alias="async")


class Files(Input):
    files_metadata: list[dict[str, Any]] | None = None
    encoding: str = "utf-8"


class FilesRetained(Result):
    """There is an operation and a document for each file that could be read, in their order."""

    operation_ids: list[str]
    document_ids: list[str]
    unreadable: list[Unread]
    warnings: list[str]


class Room(Input):
    max_tokens: int = 8192


class Include(Input):
    entities: Room | None = None
    chunks: Room | None = None
    source_facts: Room | None = None


class Recall(Query):
    include: Include = Include(entities=Room())


class RecalledWith(Recalled):
    entities: dict[str, dict[str, Any]] | None = None
    chunks: dict[str, dict[str, Any]] | None = None
    source_facts: dict[str, Fact] | None = None


@route("POST /memories", role="app", creates_bank=True)
def retain(bank: Bank, body: Items) -> ItemsRetained:
    """Keep documents. With `async`, their vectors and extraction follow in the background."""
    items = body.items
    if body.document_tags:
        items = [Item.parse(item.model_dump() | {"tags": [*item.tags, *body.document_tags]}) for item in items]
    kept = bank._retain(items, not body.background, body.operation_id)
    return ItemsRetained(**dict(kept), bank_id=bank.name, items_count=len(items), background=body.background)


def retain_files(bank: Bank, uploads: Sequence[tuple[str, IO[bytes]]], request: str) -> FilesRetained:
    """`uploads` are the files of a form, with their names."""
    try:
        options = Files.model_validate_json(clean(request))
    except ValidationError as error:
        raise InvalidInput(f"request: {explain(error)}") from None
    described = options.files_metadata or [{} for _ in uploads]
    if len(described) != len(uploads):
        raise InvalidInput(f"There are {len(uploads)} files, and files_metadata describes {len(described)}.")
    ctx = bank._context()
    names = Uploaded(ctx)
    read: list[list[Item]] = []
    errors: list[tuple[str, InvalidInput]] = []
    warnings: list[str] = []
    for (given, file), about in zip(uploads, described, strict=True):
        name = clean(given)
        try:
            page = pages.read(name, file.read(), options.encoding)
        except InvalidInput as error:
            errors.append((name, error))
            continue
        warnings += page.notices
        items = [Item.parse(item) for item in page.items(name, about, alone=len(uploads) == 1)]
        items = [item.model_copy(update={"metadata": {"file_name": name} | item.metadata}) for item in items]
        document_id = names.name(name, items)
        read.append(screened(ctx, [item.model_copy(update={"document_id": document_id}) for item in items]))
    if not read:
        raise type(errors[0][1])("\n".join(str(error) for _, error in errors))
    kept = [bank._retain(keeping.dated_as_before(ctx, items), False) for items in read]  # after all were screened
    document_ids = [retained.document_ids[0] for retained in kept]
    origins.note(ctx, [Origin(id=name) for name in document_ids])
    return FilesRetained(
        operation_ids=[retained.operation_id or "" for retained in kept],
        document_ids=document_ids,
        unreadable=[Unread(file=name, message=str(error)) for name, error in errors],
        warnings=warnings,
    )


@route("POST /memories/recall", role="app")
def recall(bank: Bank, body: Recall) -> RecalledWith:
    """The facts closest to a query, best first. `include` adds their entities, or the passages that they cite."""
    recalled = bank.recall(**body.model_dump(exclude={"include"}))
    included: dict[str, Any] = {}
    if body.include.entities:
        included["entities"] = _entities(recalled)
    if body.include.source_facts:
        included["source_facts"] = _source_facts(bank, recalled)
    if body.include.chunks:
        included["chunks"] = _chunks(bank, recalled, body.include.chunks.max_tokens)
    return RecalledWith.model_construct(**vars(recalled), **included)


def _entities(recalled: Recalled) -> dict[str, Any]:
    names = (name for fact in recalled for name in fact.entities)
    return {name: {"entity_id": key(name), "canonical_name": name, "observations": []} for name in names}


def _source_facts(bank: Bank, recalled: Recalled) -> dict[str, Fact]:
    ids = [fact_id for fact in recalled for fact_id in fact.source_fact_ids or []]
    with bank._context().read() as conn:
        rows = conn.scalars(select(schema.facts.c.id).where(schema.facts.c.name.in_(ids[:1000]))).all()
        return {fact.id: fact for fact in facts.load(conn, rows).values()}


def _chunks(bank: Bank, recalled: Recalled, room: int) -> dict[str, Any]:
    """The first, and as many more as there is `room` for, in tokens."""
    with bank._context().read() as conn:
        chunks = documents.chunks(conn, list(dict.fromkeys(fact.chunk_id for fact in recalled)))
    kept: dict[str, Any] = {}
    for chunk in chunks:
        room -= count_tokens(chunk.chunk_text)
        if room < 0 and kept:
            break
        kept[chunk.chunk_id] = {"id": chunk.chunk_id, "text": chunk.chunk_text, "chunk_index": chunk.chunk_index}
    return kept
