"""One trace from its spans, in whatever order they came."""

from collections.abc import Iterable
from typing import Any

from afterwit.traces import span_steps, span_words
from afterwit.traces.readers.messages import Chat, read_messages
from afterwit.traces.readers.otlp import OTHER_VERSIONS, OWN_VERSIONS, OtlpSpan
from afterwit.traces.readers.payloads import first, object_in
from afterwit.traces.readers.span_conventions import SpanFields
from afterwit.traces.span_run import SpanRun
from afterwit.traces.versions import stated

_DIFYS_OWN = "dify-"  # starts the version of Dify itself, which it gives as its service's


def matters(span: OtlpSpan) -> bool:
    """An app traces its database and its web server too, and Dify tests its connection with a span."""
    reading = SpanFields(span)
    return bool(reading.operation or reading.names or reading.input or reading.output)


def closes(span: OtlpSpan) -> bool:
    """Whether little more is to come."""
    return SpanFields(span).is_whole_run or (not span.parent and "dify_trace_id" not in span.attributes)


def identity(trace: str, spans: Iterable[OtlpSpan]) -> dict[str, Any]:
    names: dict[str, Any] = {}
    for span in spans:  # the first to give a name keeps it
        names = SpanFields(span).names | names
    aliases = list(dict.fromkeys(names.pop(key) for key in ("run", "message", "own") if key in names))
    metadata = {"end_user_id": names.pop("end_user")} if "end_user" in names else {}
    return {"id": trace, "aliases": aliases, "metadata": metadata, **names}


def assemble(spans: list[OtlpSpan]) -> dict[str, Any]:
    """A trace's fields."""
    run = SpanRun(spans)
    question, answer = span_words.question(run), span_words.answer(run)
    prompt = _answering_prompt(run, answer)
    instructions = (message["content"] for message in prompt if message["role"] == "system")
    names = identity(spans[0].trace, (reading.span for reading in [*run.whole, *run.readings]))
    steps = span_steps.steps(run, question)
    has_retrieval = any(step["kind"] == "retrieval" for step in steps)
    return names | {
        "context": [] if has_retrieval else _returned_passages(run),
        "input": question,
        "output": answer,
        "system_prompt": "\n\n".join(dict.fromkeys(instructions)) or _given_instructions(run),
        "history": _history(run, prompt, question),
        "steps": steps,
        "tools": next((model.reading.tools for model in reversed(run.speakers) if model.reading.tools), []),
        "time": min((span.start for span in spans if span.start), default=None),
        "metadata": run.outer[0].metadata if run.outer else {},
        "app_version": _app_version(run),
    }


def _app_version(run: SpanRun) -> str | None:
    """What the app says of itself comes before the version of the service that it runs in."""
    readings = [*run.outer, *run.readings]
    own = [reading.get(name) for name in OWN_VERSIONS for reading in readings]
    own += [stated.in_metadata(reading.metadata) for reading in run.outer]
    others = [reading.get(name) for name in OTHER_VERSIONS for reading in readings]
    names = [*map(stated.name_of, own), *(stated.name_of(name) for name in others if not _is_difys(name))]
    return next(filter(None, names), None)


def _is_difys(version: Any) -> bool:
    return isinstance(version, str) and version.startswith(_DIFYS_OWN)


def _returned_passages(run: SpanRun) -> Any:
    """A chain whose retriever has no span of its own may return what it found, beside its answer."""
    returned = (object_in(reading.output) for reading in run.outer)
    passages = (first(record, "source_documents", "documents", "context", "contexts") for record in returned)
    return next((found for found in passages if isinstance(found, list)), [])


def _answering_prompt(run: SpanRun, answer: str) -> Chat:
    """The prompt that matters is that of the model which wrote the answer."""
    prompted = [model for model in run.speakers if model.prompt]
    writers = [model for model in prompted if answer and answer.strip() in model.completion]
    if writers or prompted:
        return (writers or prompted)[-1].prompt
    return next(filter(None, (read_messages(reading.input) for reading in run.whole)), [])


def _given_instructions(run: SpanRun) -> str:
    """Where the answering call does not repeat them, the run's own input or an earlier call has them."""
    chats = [*(read_messages(reading.input) for reading in run.whole), *(model.prompt for model in run.speakers[:1])]
    return next((message["content"] for chat in chats for message in chat if message["role"] == "system"), "")


def _history(run: SpanRun, prompt: Chat, question: str) -> Chat:
    asked_at = run.asked_at(prompt, question)
    if asked_at is None:  # the app has put the question in other words
        asked_at = run.asked_at(prompt, "")
    earlier = (message for message in prompt[: asked_at or 0] if message["role"] != "system")
    return [message for message in earlier if message["content"].strip()]
