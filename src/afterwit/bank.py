"""The Python interface: thin facades that wire the parts together."""

import os
import weakref
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import IO, Any, Literal, Self

from afterwit import settings
from afterwit.context import Context
from afterwit.engine import Engine, bank_name
from afterwit.errors import InvalidInput
from afterwit.gate import run as gate
from afterwit.gate.result import Draft, GateResult
from afterwit.inbox import questions
from afterwit.inbox.questions import MANUAL, Answer, Choice, Inbox
from afterwit.memory import documents, embedding, guidance, lessons, recall, retain
from afterwit.memory.documents import Document
from afterwit.memory.facts import TagsMatch
from afterwit.memory.guidance import Guidance
from afterwit.memory.lessons import Lesson
from afterwit.memory.recall import Recalled
from afterwit.memory.retain import Retained
from afterwit.records import Authority
from afterwit.review import batch, report
from afterwit.review import storage as reviews
from afterwit.review.report import Report
from afterwit.review.result import Reviewed
from afterwit.stats import Stats, stats
from afterwit.store import config, operations, provenance
from afterwit.store.config import Config
from afterwit.store.operations import Operation
from afterwit.text.unicode import clean
from afterwit.traces import logs, storage
from afterwit.traces.record import Feedback, GuidanceQuery, Rating, Trace
from afterwit.traces.recorder import Recorder

Messages = Sequence[Mapping[str, Any]]
Passages = str | Sequence[str | Mapping[str, Any]] | Mapping[str, Any]
LLM = Mapping[str, Any]


class Afterwit:
    """A database of banks, and the worker that does their background work. Thread-safe.

    `db` is a path or a postgresql:// URL. What is not given here comes from `AFTERWIT_*`, then `afterwit.toml`.
    """

    def __init__(
        self,
        db: str | os.PathLike[str] | None = None,
        *,
        llm: LLM | None = None,
        reviewer: LLM | None = None,
        reviser: LLM | None = None,
        encoder: str | None = None,
        workers: int | None = None,
        daily_tokens: int | None = None,
    ) -> None:
        loaded = settings.load(
            db=None if db is None else os.fspath(db),
            llm=llm,
            reviewer=reviewer,
            reviser=reviser,
            encoder=encoder,
            workers=workers,
            daily_tokens=daily_tokens,
        )
        self._engine = Engine(loaded)
        self._close = weakref.finalize(self, self._engine.close)  # at exit too, which hands running jobs back

    def bank(self, name: str | None = None) -> "Bank":
        """The bank of this name, or the default one. It is made when first used."""
        return Bank(self, bank_name(self._engine.settings.bank if name is None else name))

    def banks(self) -> list[str]:
        """The names of the banks that exist."""
        return self._engine.db.bank_names()

    def drain(self, timeout: float | None = None) -> bool:
        """Wait for background work. False means that `timeout` seconds passed first."""
        return self._engine.drain(timeout)

    def close(self) -> None:
        """Stop. Work that is left resumes on the next open."""
        self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Bank:
    """One isolated store. Get it from `Afterwit.bank`."""

    def __init__(self, wit: Afterwit, name: str) -> None:
        self.name = name
        self._wit = wit  # held, so that it stays open for as long as its bank is in use
        self._engine = wit._engine

    def _context(self) -> Context:
        return self._engine.context(self.name)

    def _exists(self) -> bool:
        return self._engine.db.bank_id(self.name, create=False) is not None

    def _catch_up(self) -> None:
        """Give vectors to facts that lack them, in a process that has no worker to do it."""
        ctx = self._context()
        if encoder := ctx.encoder.get():
            embedding.catch_up(ctx, encoder)
            self._engine.drain(bank=ctx.bank, keys={"embed:"})

    # Memory

    def retain(
        self,
        content: str | Sequence[str | Mapping[str, Any]],
        *,
        context: str | None = None,
        document_id: str | None = None,
        timestamp: datetime | str | None = None,
        tags: Sequence[str] | None = None,
        metadata: Mapping[str, Any] | None = None,
        user: str | None = None,
        authority: Authority | None = None,
        wait: bool = True,
    ) -> Retained:
        """Keep a text, or several. An item that is a mapping has `content`, and may override the other arguments.

        A `document_id` that is already there is replaced. With `user`, the facts are that user's word.
        Without `wait`, vectors are added in the background.
        """
        shared = {"context": context, "document_id": document_id, "timestamp": timestamp, "tags": tags}
        shared |= {"metadata": metadata, "user": user, "authority": authority}  # type: ignore[dict-item]
        parts = content if isinstance(content, list | tuple) else [content]
        items = [
            retain.Item.parse(shared | (dict(each) if isinstance(each, Mapping) else {"content": each}))
            for each in parts
        ]
        return retain.retain(self._context(), items, wait=wait)

    def recall(
        self, query: str, *, max_tokens: int = 4096, tags: Sequence[str] | None = None, tags_match: TagsMatch = "any"
    ) -> Recalled:
        """The facts closest to `query`, best first, up to `max_tokens` of text. It sees every user's facts."""
        asked = recall.Query.parse({"query": query, "max_tokens": max_tokens, "tags": tags, "tags_match": tags_match})
        return recall.recall(self._context(), asked)

    def guidance(
        self,
        query: str,
        *,
        history: Messages | None = None,
        user: str | None = None,
        conversation: str | None = None,
        trace_id: str | None = None,
    ) -> Guidance:
        """What the app should read before it answers `query`. Pass its `trace_id` on to `gate` and `submit`."""
        given = {"history": history, "user": user, "conversation": conversation, "trace_id": trace_id}
        asked, ctx = GuidanceQuery.parse({"query": query, **given}), self._context()
        found = guidance.gather(ctx, gate.topic(asked.query, asked.history), asked.user, asked.conversation)
        with ctx.write() as conn:
            names = [each.id for each in (*found["facts"], *found["notes"])]
            _, name, _ = storage.save(ctx, conn, asked.trace(), submitted=False, given=names)
        return Guidance(trace_id=asked.trace_id or name, **found)

    def document(self, document_id: str) -> Document:
        """A document as it was retained."""
        return documents.get(self._context(), clean(document_id))

    def erase(self, *, user: str | None = None, document_id: str | None = None) -> dict[str, int]:
        """Erase a user or a document, and all that came from it. Returns how many of each record went."""
        named = [name for name in (user, document_id) if name is not None]
        if len(named) != 1 or not str(named[0]).strip():
            raise InvalidInput("Name one user or one document to erase.")
        ctx, name = self._context(), clean(str(named[0]))
        if user is None:
            return documents.erase(ctx, name)
        with ctx.write() as conn:
            return dict(provenance.erase(ctx.db, conn, ctx.bank, "user", [name]))

    # The gate

    def gate(
        self,
        question: str,
        draft: str,
        *,
        context: Passages | None = None,
        history: Messages | None = None,
        system_prompt: str | None = None,
        user: str | None = None,
        conversation: str | None = None,
        trace_id: str | None = None,
        deadline_ms: float | None = None,
    ) -> GateResult:
        """Check a draft against its references and the bank's facts. Send the result's `answer`.

        It returns by the deadline (15 s by default), and only wrong arguments make it raise.
        """
        given = {"context": context, "history": history, "system_prompt": system_prompt, "deadline_ms": deadline_ms}
        names = {"user": user, "conversation": conversation, "trace_id": trace_id}
        parsed = Draft.parse({"question": question, "draft": draft, **given, **names})
        result = gate.gate(self._context, parsed)
        # Our copy has what cannot be stored replaced. The user gets the draft as it was.
        return result.model_copy(update={"answer": str(draft)}) if result.answer == parsed.draft else result

    # Review

    def submit(self, trace: Trace | Mapping[str, Any]) -> str:
        """Store a run, in our shape or with OpenAI-style `messages`, and return its id. A worker reviews it."""
        run, ctx = logs.one(trace), self._context()
        with ctx.write() as conn:
            _, name, _ = reviews.submit(ctx, conn, run.trace)
            if run.feedback:
                storage.rate(ctx, conn, name, run.feedback)
        return run.trace.id or name

    def trace(
        self,
        input: str,
        *,
        id: str | None = None,
        user: str | None = None,
        conversation: str | None = None,
        history: Messages | None = None,
        system_prompt: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Recorder:
        """Record a run as it happens, in a `with` or `async with` block. It is submitted when the block ends."""
        given = {"history": history, "system_prompt": system_prompt, "metadata": metadata}
        trace = Trace.parse({"input": input, "id": id, "user": user, "conversation": conversation, **given})
        return Recorder(trace, self.submit)

    def feedback(self, trace_id: str, rating: Rating, comment: str | None = None) -> None:
        """Record a user's `like` or `dislike`. The trace is reviewed again."""
        feedback, ctx = Feedback.parse({"rating": rating, "comment": comment}), self._context()
        with ctx.write() as conn:
            storage.rate(ctx, conn, clean(trace_id), feedback)

    def get_trace(self, trace_id: str) -> Reviewed:
        """A trace, with its `review` once that is made."""
        return reviews.get(self._context(), clean(trace_id))

    def review(
        self,
        log: str | os.PathLike[str] | IO[bytes],
        *,
        encoding: str = "utf-8",
        progress: Callable[[int, int], None] | None = None,
    ) -> Report:
        """Review every run in a JSON Lines, JSON or CSV file, and wait for the report.

        `progress` is called with how many runs are done, and how many there are.
        """
        read, ctx = logs.load(log, encoding), self._context()
        runs = batch.submit(ctx, read)
        keys = {f"{kind}:{row}" for row in runs.lines for kind in ("review", "reread")}
        total, tell = len(runs.lines), progress or (lambda done, total: None)
        self._engine.drain(bank=ctx.bank, keys=keys, progress=lambda left: tell(max(0, total - left), total))
        return report.build(ctx, self.name, read, runs)

    # The inbox

    def inbox(self, *, everything: bool = False) -> Inbox:
        """Today's open questions, or with `everything` those that wait behind them too."""
        ctx = self._context()
        with ctx.read() as conn:
            return questions.inbox(ctx, conn, everything=everything)

    def answer(self, question_id: str, text: str | None = None, *, option: str = MANUAL) -> Answer:
        """Answer with your own `text`, or with an `option`'s key. What it teaches takes effect at once."""
        return questions.answer(self._context(), clean(question_id), Choice.parse({"option": option, "text": text}))

    def undo(self, question_id: str) -> None:
        """Retire what an answer taught, and open its question again."""
        questions.undo(self._context(), clean(question_id))

    def lessons(self, *, status: str | None = None, kind: str | None = None) -> list[Lesson]:
        """What the owner's answers have taught, oldest first."""
        ctx = self._context()
        with ctx.read() as conn:
            return lessons.listed(ctx, conn, clean(status), clean(kind))

    # Upkeep

    def stats(self) -> Stats:
        """Counts of records, the backlog of background work, and today's LLM spend."""
        return stats(self._context(), self.name)

    def configure(self, /, **updates: Any) -> Config:
        """Change the bank's settings, and return them all. None restores a default."""
        ctx = self._context()
        with ctx.write() if updates else ctx.read() as conn:
            return config.change(conn, ctx.bank, ctx.settings, updates) if updates else ctx.config(conn)

    def operations(
        self,
        *,
        status: Literal["pending", "processing", "completed", "failed", "cancelled"] | None = None,
        limit: int = 100,
    ) -> list[Operation]:
        """Background jobs, newest first."""
        ctx = self._context()
        with ctx.read() as conn:
            return operations.page(conn, ctx.bank, status, limit, 0)[0]

    def cancel(self, operation_id: str) -> Operation:
        """Cancel a job. If it is running, what it makes is dropped."""
        return operations.cancel(self._engine.db, self._context().bank, clean(operation_id))

    def retry(self, operation_id: str) -> Operation:
        """Run a failed, cancelled or waiting job now."""
        return operations.retry(self._engine.db, self._context().bank, clean(operation_id))
