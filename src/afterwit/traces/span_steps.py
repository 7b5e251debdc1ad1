"""A run's steps: each call to a model, a tool or a retriever, once, whether a span or only a message shows it."""

from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from afterwit.records import as_text
from afterwit.traces.readers import parts
from afterwit.traces.readers.messages import Chat, read_messages
from afterwit.traces.readers.payloads import loaded
from afterwit.traces.readers.span_conventions import SpanFields
from afterwit.traces.span_run import SpanRun, texts_in

Step = dict[str, Any]

_PASSAGE = 30  # characters, from which a text in a prompt cannot have got there by chance
# What ties a call in a message to its span. The surest is tried first for all calls, so that none takes another's span.
_CLUES = ("all", "arguments", "result", "name", "plain span", "order")
_NOTHING: tuple[Any, ...] = (None, "", {}, [])


@dataclass
class _Told:
    """A tool's call as messages tell of it, and the span that first holds those."""

    name: str | None
    input: Any
    output: Any
    reading: SpanFields


def steps(run: SpanRun, question: str) -> list[Step]:
    found = {model.reading: _step(run, model.reading, "llm", model.completion) for model in run.models}
    found |= _tool_spans(run)
    told = _told(run, question)
    unseen = _without_span(run, told, found)
    found |= _unmarked_sources(run, question, found, told)
    failed_below = {reading.span.parent for reading in run.readings if reading.span.error}
    in_order: list[Step] = []
    last: list[Step] = []  # what only the run's own output tells of
    for reading in run.readings:
        told_here = [_told_step(call, number) for number, call in enumerate(unseen.get(reading, []), 1)]
        (in_order if reading in found else last).extend(told_here)
        if reading in found:
            in_order.append(found[reading])
        elif reading.span.error and reading.span.id not in failed_below:
            in_order.append(_step(run, reading, "other", None))
    has_answer = bool(in_order) and in_order[-1]["kind"] == "llm"
    before_answer = len(in_order) - has_answer
    return in_order[:before_answer] + last + in_order[before_answer:]


def _step(run: SpanRun, reading: SpanFields, kind: str, output: Any) -> Step:
    """A chain's or a template's output is left out. It only repeats the model's, and would seem to support it."""
    span = reading.span
    body = loaded(output.get("body")) if isinstance(output, dict) and "status_code" in output else None
    if isinstance(body, dict) and "trace_id" in body and body.keys() & {"verdict", "notes"}:
        kind, output = "other", None  # our own gate or guidance, whose words are no new evidence
    elif body is not None and isinstance(output, dict):
        output = {"status_code": output["status_code"], "body": body}
    return {
        "id": span.id,
        "parent": span.parent,
        "name": _tool_name(reading) or span.name,
        "agent": next((above.agent for above in (reading, *run.ancestors[reading]) if above.agent), None),
        "kind": kind,
        "input": reading.input if kind in ("tool", "retrieval") else None,
        "output": None if output == "" else output,
        "error": span.error,
        "start": span.start,
        "end": span.end,
        "model": as_text(reading.get("llm.model_name", "gen_ai.response.model", "gen_ai.request.model")) or None,
        "usage": reading.usage,
    }


def _told_step(call: _Told, number: int) -> Step:
    span = call.reading.span
    fields = {"name": call.name, "kind": "tool", "input": call.input, "output": call.output}
    return {"id": f"{span.id}.{number}", "parent": span.parent, **fields, "start": span.start}


def _tool_name(reading: SpanFields) -> str:
    return as_text(reading.get("gen_ai.tool.name", "tool.name"))


def _result(output: Any) -> Any:
    """A tool's own data, out of the message or the parts that a framework put it in."""
    chat = read_messages(output)
    if len(chat) == 1 and chat[0]["role"] == "tool":
        return loaded(chat[0]["content"])
    return loaded(parts.data(output)) if isinstance(output, list) else output


def _key(value: Any) -> str:
    """The same data gives the same key, however it was encoded or ordered."""
    value = loaded(value)
    while isinstance(value, dict) and len(value) == 1 and value.keys() & {"result", "output", "content"}:
        value = next(iter(value.values()))
    return as_text(dict(sorted(value.items())) if isinstance(value, dict) else loaded(value)).strip()


def _tool_spans(run: SpanRun) -> dict[SpanFields, Step]:
    found: dict[SpanFields, Step] = {}
    marked = [reading for reading in run.readings if reading.kind in ("tool", "retrieval")]
    for reading in marked:
        output = _result(reading.output) if reading.kind == "tool" else reading.documents
        found[reading] = _step(run, reading, reading.kind, output) | {"sources": reading.listed_documents}
    above_results = {reading.span.parent for reading in marked if found[reading]["output"] is not None}
    for reading in marked:
        step = found[reading]
        is_blank = not (_tool_name(reading) or step["error"]) and step["input"] is None and step["output"] is None
        is_event = is_blank and reading.span.parent in above_results  # as "start" is, beside the span with the result
        outer = next((found[above] for above in run.ancestors[reading] if above in found), None)
        is_repeat = outer and step["output"] is not None and _key(outer["output"]) == _key(step["output"])
        if is_event or is_repeat:
            del found[reading]
    # An agent's own span may name a tool and hold its result.
    results = {_key(step["output"]) for step in found.values()}
    for reading in run.readings:
        if reading.kind == "other" and _tool_name(reading) and reading.output and _key(reading.output) not in results:
            results.add(_key(reading.output))
            found[reading] = _step(run, reading, "tool", _result(reading.output))
    return found


def _told(run: SpanRun, question: str) -> list[_Told]:
    """Prompts repeat each other. A result counts as often as it has ids, or as the one prompt with most has it."""
    chats = []
    before: Chat = []
    for model in run.models:
        since = model.prompt[run.asked_at(model.prompt, question) or 0 :]
        # Where the provider keeps the conversation, a prompt has only the results, and the last reply their calls.
        has_calls = any("tool_calls" in message for message in since)
        chats.append((model.reading, [*([] if has_calls else before), *since, *model.reply]))
        before = [message for message in model.reply if message["role"] == "assistant"]
    for reading in run.whole:
        chat = max(read_messages(reading.output), read_messages(reading.input), key=len)
        chats.append((reading, chat[run.asked_at(chat, question) or 0 :]))
    told = []
    counted: Counter[str] = Counter()
    ids: dict[str, set[str]] = {}
    for reading, chat in chats:
        here: Counter[str] = Counter()
        for call_id, call in _answered_calls(chat, reading):
            result = _key(call.output)
            here[result] += 1
            ids.setdefault(result, set()).update(filter(None, [call_id]))
            if max(here[result], len(ids[result])) > counted[result]:
                counted[result] += 1
                told.append(call)
    return told


def _answered_calls(chat: Chat, reading: SpanFields) -> Iterator[tuple[str, _Told]]:
    """A result with no id, or an unknown one, answers the oldest call that waits."""
    waiting: dict[str, dict[str, str]] = {}
    for place, message in enumerate(chat):
        if calls := message.get("tool_calls"):
            waiting |= {call["id"] or f"{place}.{number}": call["function"] for number, call in enumerate(calls)}
        elif message["role"] == "tool":
            call_id = message.get("tool_call_id", "")
            function = waiting.pop(call_id if call_id in waiting else next(iter(waiting), ""), {})
            name, arguments = message.get("name") or function.get("name"), loaded(function.get("arguments"))
            given = None if arguments in ("", parts.NO_ARGUMENTS) else arguments
            if message["content"]:
                yield call_id, _Told(name, given, loaded(message["content"]), reading)


def _without_span(run: SpanRun, told: list[_Told], found: dict[SpanFields, Step]) -> dict[SpanFields, list[_Told]]:
    """Give each call to the span that made it, and return the rest, by the span that tells of them."""
    spans: dict[tuple[str, str], deque[SpanFields]] = {}
    for reading in run.readings:
        for clue in _span_clues(reading, found).items():
            spans.setdefault(clue, deque()).append(reading)
    taken: set[SpanFields] = set()
    left = [(call, _call_clues(call)) for call in told]
    for kind in _CLUES:
        unmatched = []
        for call, clues in left:
            candidates = spans.get((kind, clues[kind])) if kind in clues else None
            while candidates and candidates[0] in taken:
                candidates.popleft()
            if candidates:
                taken.add(maker := candidates[0])
                _complete(found.setdefault(maker, _step(run, maker, "tool", call.output)), call)
            else:
                unmatched.append((call, clues))
        left = unmatched
    unseen: dict[SpanFields, list[_Told]] = {}
    for call, _ in left:
        unseen.setdefault(call.reading, []).append(call)
    return unseen


def _call_clues(call: _Told) -> dict[str, str]:
    result = _key(call.output)
    if not call.name:
        return {"result": result, "order": ""}
    arguments = f"{call.name} {_key(call.input)}"
    same = f"{arguments} {result}"
    return {"all": same, "arguments": arguments, "result": result, "name": call.name, "plain span": call.name}


def _span_clues(reading: SpanFields, found: dict[SpanFields, Step]) -> dict[str, str]:
    if reading not in found:
        return {"plain span": reading.span.name} if reading.kind == "other" else {}
    step = found[reading]
    if step["kind"] == "llm":
        return {}
    name = step["name"].rpartition(" ")[2]  # a span may be named as "execute_tool search" is
    arguments, result = f"{name} {_key(step['input'])}", _key(step["output"])
    clues = {"all": f"{arguments} {result}", "arguments": arguments, "result": result, "name": name}
    return clues | {"order": ""} if step["kind"] == "tool" else clues


def _complete(step: Step, call: _Told) -> None:
    if step["kind"] == "tool":
        step["name"] = call.name or step["name"]
        step["input"] = step["input"] if call.input in _NOTHING else call.input
        step["output"] = call.output if step["output"] in _NOTHING and not step["error"] else step["output"]


def _unmarked_sources(
    run: SpanRun, question: str, found: dict[SpanFields, Step], told: list[_Told]
) -> dict[SpanFields, Step]:
    """A plain span retrieved something if the next prompt holds its output, and no step gave that already."""
    if any(step["kind"] == "retrieval" for step in found.values()):
        return {}
    places = {reading: place for place, reading in enumerate(run.readings)}
    model_places = [places[model.reading] for model in run.models]
    around_steps = {above for reading in found for above in run.ancestors[reading]}
    outputs = [*(step["output"] for step in found.values()), *(call.output for call in told)]
    known = {form for output in outputs for form in _forms(loaded(output))}
    sources = {}
    for reading in reversed(run.outer):
        following = bisect_right(model_places, places[reading])
        if reading in found or reading in around_steps or following == len(model_places):
            continue
        forms = _forms(reading.output) - _forms(reading.input)
        if not forms or not forms.isdisjoint(known) or read_messages(reading.output):
            continue
        passages = sorted((form for form in forms if question not in form), key=len)[-2:]
        if any(passage in run.models[following].sent for passage in passages):
            known |= forms
            sources[reading] = _step(run, reading, "retrieval", reading.documents)
    return sources


def _forms(output: Any) -> set[str]:
    """An output is put in a prompt as its texts, or whole, as JSON."""
    return {form for form in (as_text(output).strip(), *texts_in(output)) if len(form) >= _PASSAGE}
