"""One request to a model, as guidance, the gate and review see it. No failure here may stop the call."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

from pydantic import ConfigDict

from afterwit.bank import Bank, internal
from afterwit.bank.guidance import guide, note_guidance
from afterwit.gate.result import DEADLINE_MS, SHOWN_FIRST, GateResult
from afterwit.integrations.proxy import stored_runs, tags
from afterwit.integrations.proxy.content import SYSTEM, Json, short_id
from afterwit.integrations.proxy.dialect import Answers, Dialect, Reading, UpstreamReply
from afterwit.integrations.proxy.kept_guidance import ConversationGuidance, KeptGuidance
from afterwit.records import as_text, digest, new_id
from afterwit.runtime.cached import cached_property
from afterwit.text import reasoning
from afterwit.text.unicode import language
from afterwit.traces.passage_sources import PassageSource
from afterwit.traces.readers.payloads import object_in
from afterwit.traces.record import (
    AppVersion,
    GuidanceQuery,
    MaybeName,
    Message,
    Passages,
    Sources,
    Trace,
    WithPassages,
    text_of,
    with_tool_names,
)
from afterwit.traces.versions import stated

log = logging.getLogger("afterwit")

_CORRECTION = {"en": "\n\nCorrection: {}", "zh": "\n\n更正：{}"}
_UNSEEN = "The answer may rest on what only the provider has seen."


class Options(WithPassages):
    """A request's `afterwit` field, which does not go upstream."""

    model_config = ConfigDict(extra="forbid")

    context: Passages = []
    sources: Sources = []
    conversation: MaybeName = None
    trace_id: MaybeName = None
    app_version: AppVersion = None
    stream: Literal["hold", "live"] | None = None
    deadline_ms: float | None = None


@contextmanager
def _unless_it_fails(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        log.warning("The proxy went on without %s: %s", what, error)


def _certain_fault(result: GateResult, spoken: str) -> str:
    """What to tell the user of a draft that was not revised, if it is certainly wrong."""
    kinds = {span.kind for span in result.spans}
    # A broken rule is certain too, and says nothing of how sure the contradiction is.
    if not (result.status == "flagged" and result.certain and "contradicted" in kinds and "policy" not in kinds):
        return ""
    # A reason may quote the system prompt, which is not for the user's eyes.
    if any(span.source == "system_prompt" for span in result.spans):
        faulty = next(span.text for span in result.spans if span.kind == "contradicted")
        return f"“{faulty}”有误。" if spoken == "zh" else f"“{faulty}” is wrong."
    return result.reason


def _is_question(message: Json) -> bool:
    return message["role"] == "user" and not message.get("aside")


def _first_calls(messages: list[Json]) -> Any:
    return next((message["tool_calls"] for message in messages if message.get("tool_calls")), None)


def _goes_on(earlier: Trace, messages: list[Json]) -> bool:
    """Whether these messages, which follow a stored run, belong to it."""
    has_results = any(message["role"] == "tool" for message in messages)
    return not any(map(_is_question, messages)) and (has_results or not earlier.output)


def _conversation(dialect: Dialect, earlier: Trace | None) -> list[Json]:
    """All that is known of what the model will read."""
    known = stored_runs.messages_of(earlier) if earlier else []
    if earlier and _goes_on(earlier, dialect.messages):
        return [*known, *dialect.messages]
    if earlier:
        known.append({"role": "assistant", "content": earlier.output})
    if dialect.may_omit_question and not any(map(_is_question, dialect.messages)):
        known.append({"role": "user", "content": ""})
    return [*known, *dialect.messages]


class Exchange:
    """`earlier` is the stored run that the request follows, if it names one that we have."""

    def __init__(self, bank: Bank, dialect: Dialect, options: Options, earlier: Trace | None = None) -> None:
        self.bank = bank
        self.dialect = dialect
        self.options = options
        self._started = time.monotonic()
        self._messages = _conversation(dialect, earlier)
        self._asked_at = max((at for at, message in enumerate(self._messages) if _is_question(message)), default=-1)
        later = self._messages[self._asked_at + 1 :]
        self._since_question = [message for message in later if message["role"] != "user"]
        self._asides = [message for message in later if message["role"] == "user"]
        lacks_earlier = stored_runs.rests_on_unseen(earlier) if earlier else bool(dialect.follows)
        self._rests_on_unseen = dialect.rests_on_unseen or lacks_earlier

        self._safety_id = as_text(dialect.request.get("safety_identifier")).strip()[:500] or None
        self.user = as_text(dialect.user).strip()[:500] or self._safety_id or (earlier.user if earlier else None)
        conversation = options.conversation or dialect.conversation or (earlier.conversation if earlier else None)
        version = options.app_version or stated.in_metadata(object_in(dialect.request.get("metadata")))
        self._names: dict[str, Any] = {"user": self.user, "conversation": conversation, "app_version": version}
        self._same_run = earlier if earlier and _goes_on(earlier, dialect.messages) else None
        calls = _first_calls(self._since_question)
        self._in_tool_loop = bool(calls or self._same_run)
        known_id = options.trace_id or (self._same_run.id if self._same_run else None)
        self.trace_id = known_id or (self._alias(calls) if calls else new_id())

        self.stream = options.stream or "hold"
        self.route: str | None = None
        self.result: GateResult | None = None
        self.guidance = ""
        self.guidance_is_late = False
        self._was_shown = False
        self._given: list[str] | None = None

    @property
    def has_question(self) -> bool:
        """If not, the upstream says what is wrong with the request."""
        return self._asked_at >= 0

    def _alias(self, calls: Any) -> str:
        """The same for every request of one tool loop, since each repeats the first call and all before it."""
        first = calls[0].get("id") if isinstance(calls, list) and isinstance(calls[0], dict) else None
        so_far = self._messages[: self._asked_at + 1]
        turns = [(turn["role"], text_of(turn.get("content"))) for turn in so_far if turn["role"] not in SYSTEM]
        return f"loop-{digest(self.user, self._names['conversation'], turns, short_id(first))[:24]}"

    @cached_property
    def _question(self) -> str:
        return text_of(self._messages[self._asked_at].get("content"))

    @cached_property
    def _system_messages(self) -> str:
        return "\n\n".join(text_of(turn.get("content")) for turn in self._messages if turn["role"] in SYSTEM)

    @cached_property
    def _run(self) -> dict[str, Any]:
        """What both the gate and review are told."""
        system = "\n\n".join(filter(None, [self.dialect.instructions, self._system_messages]))
        return {**self._passages().model_dump(include={"context", "sources"}), "system_prompt": system, **self._names}

    def _passages(self) -> Options | Trace:
        """The request's own, or else those of the run that it goes on with."""
        options, documents = self.options, self.dialect.documents
        context = [*options.context, *(text for text, _ in documents)]
        own = options.sources or [PassageSource()] * len(options.context)
        sources = [*own, *(block for _, block in documents)]
        return Options.parse({"context": context, "sources": sources}) if context else self._same_run or options

    @cached_property
    def _history(self) -> list[dict[str, str]]:
        earlier = [turn for turn in (*self._messages[: self._asked_at], *self._asides) if turn["role"] not in SYSTEM]
        return [{"role": turn["role"], "content": text_of(turn["content"])} for turn in earlier if turn.get("content")]

    @cached_property
    def _query(self) -> GuidanceQuery:
        query = {"query": self._question, "history": self._history, "trace_id": self.trace_id}
        return GuidanceQuery.parse(query | self._names)

    def guided(self, kept: KeptGuidance) -> Json:
        """The request to send upstream."""
        with _unless_it_fails("guidance"):
            ctx = self.bank._context()
            self.stream = self.options.stream or ctx.config.proxy_stream
            guidance, ids = guide(ctx, self._query)
            self.route = guidance["route"]
            earlier = ConversationGuidance(kept, ctx, self._query, ids)
            request = self.dialect.guided(guidance["text"], earlier)
            self.guidance = "".join(given.text for given in earlier.given) or guidance["text"]
            self._given = None if earlier.is_repeated else ids
            return request
        return self.unguided()

    def unguided(self) -> Json:
        return self.dialect.disarmed() if self.has_question else self.dialect.request

    def reading(self) -> Reading:
        """For the reply, out of which it takes the tags of guidance's that the model has repeated."""
        sent = " ".join([self.dialect.instructions, *(text_of(turn.get("content")) for turn in self._messages)])
        names = tags.names_in("" if self.guidance_is_late else self.guidance, sent)
        return self.dialect.reading(partial(tags.Stripper, names))

    def gated(self, reading: Reading) -> Answers:
        """The answers that are not their drafts."""
        answers = {index: (reply.content, result.answer) for index, reply, result in self._results(reading)}
        return {index: answer for index, (draft, answer) in answers.items() if answer != draft}

    def corrections(self, reading: Reading) -> Answers:
        """For drafts that the user has already seen."""
        self._was_shown = True
        corrections = {}
        for index, reply, result in self._results(reading):
            spoken = language(reply.content)
            text = result.answer if result.answer != reply.content else _certain_fault(result, spoken)
            if text and not result.shadow:
                corrections[index] = _CORRECTION[spoken].format(text)
        return corrections

    def _results(self, reading: Reading) -> Iterator[tuple[str, UpstreamReply, GateResult]]:
        """The first choice goes last, so that it is the one on record."""
        self._note_guidance()
        replies = reading.replies()
        for index in sorted(replies, reverse=True):
            if self._may_rewrite(replies[index]):
                self.result = None
                with _unless_it_fails("the gate"):
                    self.result = self._gate(replies[index])
                if self.result:
                    yield index, replies[index], self.result

    def _note_guidance(self) -> None:
        """Apart from `guided`, so that the first token does not wait for the disk."""
        if self._given is not None and not self.guidance_is_late:  # a lesson is measured by who saw it
            with _unless_it_fails("a record of its guidance"):
                note_guidance(self.bank._context(), self._query, self._given, "proxy")

    def _may_rewrite(self, reply: UpstreamReply) -> bool:
        """Only whole prose. A program reads tool calls and structured output."""
        answer = reasoning.split(reply.content)[1].strip()
        is_structured = self.dialect.is_structured or answer.startswith(("{", "[{", '["', "```json"))
        return self.has_question and bool(answer) and reply.is_final and not is_structured

    def _gate(self, reply: UpstreamReply) -> GateResult:
        tool_results = [
            Message(role="tool", content=text_of(turn.get("content")), name=as_text(turn.get("name"))).model_dump()
            for turn in with_tool_names([*self._since_question, *reply.before])
            if turn["role"] in ("tool", "function")
        ]
        run: dict[str, Any] = self._run | {"history": [*self._history, *tool_results], "trace_id": self.trace_id}
        gate = partial(self.bank.gate, self._question, reply.content, route=self.route, **run)
        deadline_ms = DEADLINE_MS if self.options.deadline_ms is None else self.options.deadline_ms
        if not (self._rests_on_unseen or reply.rests_on_unseen):
            return gate(deadline_ms=deadline_ms)

        # Some references are missing, so to lack support is no fault, and must not go on record as one.
        started = time.monotonic()
        trial = gate(deadline_ms=deadline_ms, dry_run=True)
        if trial.verdict in ("fact_error", "off_topic") and all(span.kind == "unsupported" for span in trial.spans):
            return GateResult(answer=reply.content, status="unchecked", reason=_UNSEEN, trace_id=self.trace_id)
        if trial.llm_calls and trial.verdict in (None, "accepted"):  # not worth paying for twice
            return trial
        on_record = gate(deadline_ms=max(0, deadline_ms - (time.monotonic() - started) * 1000))
        return on_record if on_record.status == trial.status else trial

    def verdict(self) -> Json:
        """It leaves out the spans and the reason, which quote the draft and the references."""
        told = {"status": "skipped"}
        if self.result:
            told = self.result.model_dump(include={"status", "verdict", "risk", "shadow"})
        return {"afterwit": told | {"trace_id": self.trace_id, "route": self.route}}

    def record(self, reply: UpstreamReply, about: Json, error: str | None = None) -> None:
        """`about` has the reply's `model` and `usage`."""
        with _unless_it_fails("the time of a call"):
            internal.heard(self.bank, "proxy")
        if not self.has_question:
            return
        with _unless_it_fails("a trace"):
            trace = self._trace(reply, about, error)
            if self.dialect.is_background and not (reply.finish or self._in_tool_loop):
                stored_runs.save_unfinished(self.bank, trace | {"steps": self._steps(reply, None)})
            else:
                self.bank.submit(trace)
        if self.user and not self._in_tool_loop and self._question.strip():
            chat = [{"role": "user", "content": self._question}]
            with _unless_it_fails("memory"):
                self.bank.retain(chat, user=self.user, document_id=f"chat-{digest(self.user, chat)[:24]}", wait=False)

    def _steps(self, reply: UpstreamReply, error: str | None) -> list[Json]:
        called = [] if reply.is_final else [{"role": "assistant", "content": reply.content, "tool_calls": reply.calls}]
        steps = stored_runs.steps_of([*self._since_question, *reply.before, *called])
        if self._rests_on_unseen or reply.rests_on_unseen:
            steps.insert(0, stored_runs.UNSEEN)
        return [*steps, {"id": "model", "name": "model", "error": error}] if error else steps

    def _aliases(self, reply: UpstreamReply, about: Json) -> list[str]:
        # An upstream that gives every response the same id must not make one run of them all.
        aliases = [name for name in self.dialect.names(reply, about) if not stored_runs.find(self.bank, [name])]
        if not (reply.is_final or self._in_tool_loop):
            # The app may send back the provider's own calls too, or only those that it made.
            aliases += [self._alias(calls) for calls in (_first_calls(reply.before), reply.calls) if calls]
        return aliases

    def _trace(self, reply: UpstreamReply, about: Json, error: str | None) -> Json:
        answer = self.result.answer if self.result else reply.content
        metadata = about | {"finish_reason": reply.finish, "safety_identifier": self._safety_id}
        metadata[SHOWN_FIRST] = self._was_shown
        metadata["latency_ms"] = round((time.monotonic() - self._started) * 1000)
        if self.dialect.is_stored:
            metadata[stored_runs.STANDING_PROMPT] = self._system_messages
        trace = {
            "id": self.trace_id,
            "aliases": self._aliases(reply, about),
            "input": self._question,
            "output": answer if reply.is_final else "",
            "history": self._history,
            "steps": self._steps(reply, error),
            "tools": self.dialect.request.get("tools"),
            "model": self.dialect.request.get("model"),  # as asked for, since a call that fails has no reply
            "metadata": {name: value for name, value in metadata.items() if value},
        }
        return trace | self._run
