"""A bank's documents and facts."""

import inspect
import os
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, Literal

from afterwit.bank.base import Base, File, Progress, ignore_progress
from afterwit.bank.declaration import operation
from afterwit.context import Context
from afterwit.errors import InvalidInput
from afterwit.loading import keeping, origins, uploads
from afterwit.loading import pipeline as loading
from afterwit.loading.origins import Origin
from afterwit.loading.pipeline import Kept, Loaded
from afterwit.memory import corrections, documents, listings
from afterwit.memory.beliefs import current
from afterwit.memory.documents import Document, DocumentFilter
from afterwit.memory.facts import Fact, FactType
from afterwit.memory.filters import TagsMatch
from afterwit.memory.listings import Entity, FactFilter, Tag, TextFilter
from afterwit.memory.recall.pipeline import recall
from afterwit.memory.recall.query import Budget, Query
from afterwit.memory.recall.result import Recalled
from afterwit.memory.retain import large_writes
from afterwit.memory.retain import pipeline as retain
from afterwit.memory.retain.items import Item, are_messages
from afterwit.memory.retain.pipeline import Retained
from afterwit.records import Authority, Page
from afterwit.runtime import pace
from afterwit.store import operations
from afterwit.text.unicode import clean
from afterwit.upkeep import erasure

When = datetime | str


class Memory(Base):
    """Documents and facts: keeping, searching, correcting and erasing them."""

    @operation(role="app", slow=True)
    def retain(
        self,
        content: str | Sequence[str | Mapping[str, Any]],
        *,
        context: str | None = None,
        document_id: str | None = None,
        update_mode: Literal["replace", "append"] = "replace",
        timestamp: When | None = None,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        entities: Sequence[str] | None = None,
        user: str | None = None,
        authority: Authority | None = None,
        type: FactType = "world",
        wait: bool = True,
    ) -> Retained:
        """Keep a text, a list of chat messages, or a list of items.

        An item is a text, or a mapping that has `content` and may override the other arguments.
        With `user`, the facts are that user's word. Without `wait`, vectors and extraction follow in the background.
        """
        shared = locals() | {"content": None}  # each item has its own
        parts: Sequence[Any] = content if isinstance(content, list | tuple) else [content]
        if are_messages(parts):
            parts = [[dict(message) for message in parts]]
        items = [dict(part) if isinstance(part, Mapping) else {"content": part} for part in parts]
        return self._retain([Item.parse(shared | item) for item in items], wait)

    def _retain(self, items: list[Item], wait: bool, operation: str | None = None) -> Retained:
        ctx = self._context()
        grouped = retain.grouped(ctx, items)
        if large_writes.is_needed(ctx, grouped):
            kept = large_writes.take(ctx, grouped, lambda: self._finish_intakes(ctx), wait=wait, operation=operation)
        else:
            kept = retain.retain(ctx, grouped, wait=wait, operation=operation)
        if not (wait and kept.operation_id and retain.extracts(ctx)):
            return kept
        self._engine.drain(bank=ctx.bank, keys={f"extract:{kept.operation_id}"})
        with ctx.read() as conn:
            job = operations.get(conn, ctx.bank, kept.operation_id)
        if job.status == "completed":
            return kept.model_copy(update={"tier": "llm", "facts": kept.facts + job.counts.get("facts", 0)})
        state = "failed" if job.status == "failed" else "is not done"
        return kept.model_copy(update={"notice": f"Extraction {state}: {job.error_message or job.status}"})

    def _finish_intakes(self, ctx: Context) -> None:
        if large_writes.is_under_way(ctx):
            self._engine.drain(bank=ctx.bank, kinds=["intake"])

    @operation(local=True)
    def retain_file(self, /, file: File, *, encoding: str = "utf-8", **options: Any) -> Loaded:
        """Keep one file, as `retain_files` does. A path as it is first given is its `document_id` by default."""
        return self.retain_files(file, encoding=encoding, **options)

    @operation(local=True)
    def retain_files(
        self,
        /,
        files: File | Sequence[File],
        *,
        encoding: str = "utf-8",
        prune: bool = False,
        progress: Progress = ignore_progress,
        **options: Any,
    ) -> Loaded:
        """Keep a file, a folder, a glob or a list of those: text, Markdown, HTML, PDF, DOCX, XLSX or CSV.

        Each file is a document, and is read again only when it has changed. One that cannot be read is named in the
        result, and the rest go on. `prune` drops the documents that the result lists as `gone`, so call without it
        for a preview. `options` are those of `retain`.
        """
        inspect.signature(Memory.retain).bind(self, "", **options)  # a misspelt option is an error
        given: list[Any] = list(files) if isinstance(files, list | tuple) else [files]
        paths = [path for path in given if isinstance(path, str | os.PathLike)]
        if 0 < len(paths) < len(given):
            raise InvalidInput("Give paths or open files, and not both.")
        if not given:
            raise InvalidInput("Give the path of a file or a folder.")
        if paths:
            return loading.load_paths(self, paths, encoding, options, prune, progress)
        if prune:
            raise InvalidInput("Pruning needs a folder or a glob.")
        return uploads.load_streams(self, given, encoding, options)

    @operation(role="app")
    def _origins(self) -> list[Origin]:
        """Where each document was loaded from."""
        return origins.listed(self._context()) if self._exists() else []

    @operation()
    def _note_origins(self, origins: list[dict[str, Any]]) -> None:
        keeping.note(self._context(), origins)

    @operation(role="app", slow=True)
    def _keep_pages(self, pages: list[dict[str, Any]], wait: bool) -> Kept:
        sent = [keeping.Sent.parse(page) for page in pages]
        ctx = self._context()

        def stored(items: list[Item]) -> Retained:
            retained = self._retain(items, wait)
            self._finish_intakes(ctx)  # an origin cites its document, which must be there
            return retained

        return keeping.keep(ctx, sent, stored)

    @operation(role="app")
    def recall(
        self,
        query: str,
        *,
        budget: Budget = "mid",
        max_tokens: int = 4096,
        limit: int | None = None,
        types: Sequence[str] | None = None,
        tags: Sequence[str] | None = None,
        tags_match: TagsMatch = "any",
        tag_groups: Sequence[Mapping[str, Any]] | None = None,
        prefer_observations: bool = False,
        as_of: When | None = None,
        query_timestamp: When | None = None,
        temporal_window: Mapping[str, When] | None = None,
        min_scores: Mapping[str, float] | None = None,
        trace: bool = False,
    ) -> Recalled:
        """The facts closest to `query`, best first, up to `max_tokens` of text. It sees every user's facts.

        The best is given even if it alone is longer than that.
        With `as_of`, it answers as things stood then. `prefer_observations` leaves out the facts that one covers.
        `query_timestamp` is the "now" for the query's dates. With `trace`, the result says what each arm gave.
        """
        return recall(self._context(), Query.parse(locals()))

    @operation(role="app")
    def facts(
        self,
        q: str | None = None,
        *,
        type: str | None = None,
        state: Literal["valid", "invalidated"] = "valid",
        document_id: str | None = None,
        entity: str | None = None,
        tags: Sequence[str] | None = None,
        tags_match: TagsMatch = "any",
        limit: int = 100,
        offset: int = 0,
    ) -> Page[Fact]:
        """Facts, the latest first. `q` is a text that they must hold."""
        wanted = FactFilter.parse(locals() | {"entity_id": entity})
        return listings.list_facts(self._context(), wanted, current.marks)

    @operation(role="app")
    def fact(self, fact_id: str) -> Fact:
        """One fact, valid or not."""
        return listings.get_fact(self._context(), clean(fact_id), current.marks)

    @operation(role="reviewer")
    def edit_fact(
        self,
        fact_id: str,
        *,
        text: str | None = None,
        context: str | None = None,
        mentioned_at: When | None = None,
        occurred_start: When | None = None,
        occurred_end: When | None = None,
        type: FactType | None = None,
        entities: Sequence[str] | None = None,
        state: Literal["valid", "invalidated"] | None = None,
        reason: str | None = None,
    ) -> Fact:
        """Correct a fact, or set it aside with `state="invalidated"`. Its document stays as it was."""
        corrections.edit(self._context(), clean(fact_id), corrections.FactEdit.parse(locals()))
        return self.fact(fact_id)

    @operation(role="app")
    def entities(self, q: str | None = None, *, limit: int = 100, offset: int = 0) -> Page[Entity]:
        """The names and identifiers in facts, the most common first."""
        return listings.list_entities(self._context(), TextFilter.parse(locals()))

    @operation(role="app")
    def tags(self, q: str | None = None, *, limit: int = 100, offset: int = 0) -> Page[Tag]:
        """The tags on facts, the most common first. In `q`, a star stands for any text."""
        return listings.list_tags(self._context(), TextFilter.parse(locals()))

    @operation(role="app")
    def documents(
        self,
        q: str | None = None,
        *,
        tags: Sequence[str] | None = None,
        tags_match: TagsMatch = "any_strict",
        limit: int = 100,
        offset: int = 0,
    ) -> Page[Document]:
        """Documents, the latest first. `q` is a text that their id or content must hold."""
        return documents.page(self._context(), DocumentFilter.parse(locals()))

    @operation(role="app")
    def document(self, document_id: str) -> Document:
        """A document as it was retained."""
        return documents.get(self._context(), clean(document_id))

    @operation(role="reviewer")
    def retag(self, document_id: str, tags: Sequence[str]) -> Document:
        """Replace the tags of a document and its facts."""
        return documents.retag(self._context(), clean(document_id), documents.Tags.parse(locals()))

    @operation(role="reviewer")
    def reprocess(self, document_id: str) -> str:
        """Have the extractor read a document again, in the background. Returns the operation's id."""
        return documents.reprocess(self._context(), clean(document_id))

    @operation()
    @pace.background()
    def erase(
        self,
        *,
        user: str | None = None,
        document_id: str | None = None,
        fact_id: str | None = None,
        trace_id: str | None = None,
    ) -> dict[str, int]:
        """Erase a user, a document, a fact or a run, and all that came from it. Returns how many of each record went.

        A fact's words are blotted out of its document too, and so are a user's from a document that others share.
        """
        named = [name for name in (user, document_id, fact_id, trace_id) if name is not None]
        if len(named) != 1 or not str(named[0]).strip():
            raise InvalidInput("Name one user, document, fact or trace to erase.")
        ctx, name = self._for_change(), clean(str(named[0]))
        self._finish_intakes(ctx)
        if fact_id is not None:
            return corrections.erase(ctx, name)
        if document_id is not None:
            return documents.erase(ctx, name)
        return erasure.erase(ctx, erasure.Target.parse({"user" if trace_id is None else "trace_id": name}))

    @operation("GET /erasure", role="app", takes=erasure.Target)
    def preview_erasure(
        self,
        *,
        user: str | None = None,
        document_id: str | None = None,
        fact_id: str | None = None,
        case_id: str | None = None,
        trace_id: str | None = None,
    ) -> erasure.Erasure:
        """What erasing a user, a document, a fact, a case or a run would take. It changes nothing."""
        return erasure.preview(self._runs(), erasure.Target.parse(locals()))
