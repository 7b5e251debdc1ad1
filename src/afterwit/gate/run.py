"""One gate call. Whatever goes wrong in it, the draft goes out, and by the deadline."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from sqlalchemy import Connection, select

from afterwit.context import Context
from afterwit.defense import Defense
from afterwit.gate.decide import Decision
from afterwit.gate.evidence import Evidence, Reference, Source, words
from afterwit.gate.result import Draft, GateResult
from afterwit.memory.relevant import relevant
from afterwit.memory.search import Hit
from afterwit.models.chat import Chat
from afterwit.records import digest, new_id
from afterwit.store.schema import facts, traces, verdicts
from afterwit.text import asks
from afterwit.text.unicode import shorten
from afterwit.traces import storage
from afterwit.traces.record import Message, Trace

log = logging.getLogger("afterwit")

_RECORDING_SECONDS = 1.0
_ROLES: dict[str, Source] = {"user": "user", "system": "system_prompt", "tool": "tool"}


def gather(system_prompt: str, context: list[str], history: Iterable[Message], hits: list[Hit]) -> Evidence:
    """The app's own earlier answers are left out: they support nothing."""
    evidence = Evidence()
    evidence.add(Reference(system_prompt, "system_prompt"))
    for passage in context:
        evidence.add(Reference(passage, "context"))
    for message in history:
        if message.role in _ROLES:
            evidence.add(Reference(message.content, _ROLES[message.role]))
    for hit in hits:
        evidence.add(Reference.of_fact(hit))
    return evidence


def gate(open_bank: Callable[[], Context], draft: Draft) -> GateResult:
    call = _Call(draft)
    # In a thread of its own, because a locked database or a slow import cannot be interrupted.
    thread = threading.Thread(target=call.work, args=[open_bank], name="afterwit-gate", daemon=True)
    thread.start()
    if call.decided.wait(call.left()):
        thread.join(min(call.left(), _RECORDING_SECONDS))
    return call.close()


class _Call:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.deadline = time.monotonic() + draft.deadline_ms / 1000
        self.decided = threading.Event()
        self.chat: Chat | None = None
        reason = "The deadline passed before the draft was checked."
        self.result = GateResult(
            answer=draft.draft, status="unchecked", reason=reason, trace_id=draft.trace_id or new_id()
        )
        self._lock, self._closed = threading.Lock(), False

    def left(self) -> float:
        return max(0, self.deadline - time.monotonic())

    def close(self) -> GateResult:
        """Fix the result. What goes on record is then what the caller was given."""
        with self._lock:
            if not self._closed:
                self._closed = True
                self.result = self.result.model_copy(update={"llm_calls": self.chat.calls if self.chat else 0})
            return self.result

    def _offer(self, result: GateResult) -> bool:
        with self._lock:
            if not self._closed:
                self.result = result
            return not self._closed

    def work(self, open_bank: Callable[[], Context]) -> None:
        try:
            self._check_and_record(open_bank())
        except Exception as error:
            log.warning("The gate failed, and the draft went out: %s", error)
            failed = f"The gate failed: {shorten(str(error) or type(error).__name__, 200)}"
            kept = f"{self.result.reason} " if self.result.status == "flagged" else ""
            self._offer(self.result.model_copy(update={"reason": kept + failed}))
        finally:
            self.decided.set()

    def _check_and_record(self, ctx: Context) -> None:
        draft = self.draft
        encoder = ctx.encoder.get(wait=min(self.left() / 2, 5))
        hits = relevant(ctx, encoder, topic(draft.question, draft.history), draft.user, draft.conversation)
        encoder = encoder and ctx.encoder.get(0)  # a remote one may have just failed
        models = [ctx.settings.llm_for(role) for role in ("reviewer", "reviser")]
        key = digest(
            draft.model_dump(exclude={"deadline_ms"}),
            [(hit.row, hit.version, hit.fact.text) for hit in hits],
            models,
            bool(encoder),
        )
        if draft.trace_id:
            with ctx.read() as conn:
                known = conn.scalar(
                    select(verdicts.c.result).where(verdicts.c.bank == ctx.bank, verdicts.c.digest == key)
                )
            if known:
                self._offer(GateResult.model_validate(known))
                return
        history = [*draft.history, Message(role="user", content=draft.question)]
        # Short of the deadline, so that a model's own timeout is what the result reports.
        self.chat = ctx.chat(self.deadline - min(0.1, self.left() / 10))
        start = self.result.model_copy(update={"notice": ctx.encoder.problem})
        decision = Decision(draft, gather(draft.system_prompt, draft.context, history, hits), encoder, self.chat, start)
        in_time = all(self._offer(result) for result in decision.results())
        result = self.close()
        self.decided.set()
        with ctx.write() as conn:
            _record(ctx, conn, draft, result, hits, key if in_time and decision.settled else "")


def topic(question: str, history: list[Message]) -> str:
    """A follow-up such as "And on Sundays?" means little without the message before it."""
    before = [message.content for message in history if message.role == "user"][-1:]
    return (
        question
        if len(words(question)) > 1 or (asks.aspect(question) and words(question))
        else " ".join([*before, question])
    )


def _record(ctx: Context, conn: Connection, draft: Draft, result: GateResult, hits: list[Hit], key: str) -> None:
    known = draft.model_dump(include={"context", "history", "system_prompt", "user", "conversation"})
    trace = Trace.parse({"id": result.trace_id, "input": draft.question, "output": result.answer, **known})
    row, _, _ = storage.save(ctx, conn, trace, submitted=False)
    cited = [hit.row for hit in hits]
    if len(conn.scalars(select(facts.c.id).where(facts.c.id.in_(cited))).all()) < len(cited):
        return  # a fact was erased during the call, and the result may quote it
    sources = [(traces, row), *((facts, fact) for fact in cited)]
    values = {
        "trace": ctx.defense.name(result.trace_id),
        "draft": draft.draft,
        "result": result.model_dump(mode="json"),
    }
    if (redacted := _redacted(ctx.defense, values)) != values:
        key = ""  # a repeated call must get the live answer, and never this copy
    ctx.add(conn, verdicts, sources, digest=key, created_at=ctx.db.now(), **redacted)


def _redacted(defense: Defense, values: dict[str, Any]) -> dict[str, Any]:
    draft, result = defense.text(values["draft"]), defense.value(values["result"]) | {"trace_id": values["trace"]}
    if draft != values["draft"]:
        # A span or a reason may quote part of a secret, which no pattern would know.
        spans = [
            span | {"start": at, "end": at + len(span["text"])}
            for span in result["spans"]
            if (at := draft.find(span["text"])) >= 0
        ]
        hidden = {"reason": "The reason is not kept, since it may quote redacted text.", "suggestion": None}
        result |= {"spans": spans} | (hidden if len(spans) < len(result["spans"]) else {})
    return values | {"draft": draft, "result": result}


def latest(ctx: Context, conn: Connection, names: list[str]) -> tuple[str, GateResult] | None:
    """The last draft that was gated under any of a trace's names, and what became of it."""
    query = select(verdicts).where(verdicts.c.bank == ctx.bank, verdicts.c.trace.in_(names))
    row = conn.execute(query.order_by(verdicts.c.id.desc()).limit(1)).first()
    return (row.draft, GateResult.model_validate(row.result)) if row else None
