"""Anthropic's Messages."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any

from afterwit.integrations.proxy import content, tags
from afterwit.integrations.proxy.content import Json, object_at, string_at
from afterwit.integrations.proxy.dialect import ONLY, Answers, Dialect, Reading, UpstreamReply
from afterwit.integrations.proxy.events import StreamEvent
from afterwit.integrations.proxy.kept_guidance import ConversationGuidance
from afterwit.traces.record import objects_in

_THINKING = ("thinking", "redacted_thinking")
_DOCUMENTS = ("document", "search_result")
_THINKING_REFUSED = b"bound to a different conversation"


class _Blocks(Reading):
    def __init__(self, new_stripper: Callable[[], tags.Stripper]) -> None:
        super().__init__(new_stripper)
        self._blocks: dict[int, Json] = {}
        self._pieces: defaultdict[int, list[str]] = defaultdict(list)  # of a text, or of a call's arguments
        self._finish: str | None = None

    def replies(self) -> dict[str, UpstreamReply]:
        answer = set(self._answer())
        text = "".join(piece for index in sorted(answer) for piece in self._pieces[index])
        others = [self._whole(index) for index in sorted(self._blocks) if index not in answer]
        upstreams_own = [block for block in others if block.get("type") != "tool_use"]
        reply = UpstreamReply(text, finish=self._finish, is_paused=self._finish == "pause_turn")
        reply.calls = [_call(block) for block in others if block.get("type") == "tool_use"]
        reply.before = _of_assistant(upstreams_own)
        reply.rests_on_unseen = any(map(_is_unseen, upstreams_own))
        return {ONLY: reply}

    def read_whole(self, data: Json) -> None:
        self._read_message(data)
        for index, block in enumerate(objects_in(data.get("content"))):
            self._start(index, block, last=True)

    def reword_whole(self, data: Json, answers: Answers) -> None:
        if ONLY in answers:
            first, *rest = self._answer()
            blocks = self._blocks | {first: {"type": "text", "text": answers[ONLY]}}
            dropped = set(rest)  # and not emptied, since an empty block cannot be sent back
            data["content"] = [block for index, block in blocks.items() if index not in dropped]

    def read(self, event: StreamEvent) -> list[StreamEvent]:
        data, index = event.data, _index(event)
        delta = object_at(data, "delta")
        if event.type == "content_block_start":
            self._start(index, object_at(data, "content_block"), last=False)
            return [StreamEvent.named(data) if self._is_text(index) else event]
        if delta.get("type") == "text_delta":
            kept = self._add_text(index, string_at(delta, "text"), last=False)
            return [event if kept == delta.get("text") else _delta(index, kept)]
        if event.type == "content_block_stop" and self._is_text(index):
            rest = self._add_text(index, "", last=True)
            return [_delta(index, rest), event] if rest else [event]
        if delta.get("type") == "input_json_delta":
            self._pieces[index].append(string_at(delta, "partial_json"))
        elif event.type in ("message_start", "message_delta", "error"):
            self._read_message(object_at(data, "message") or data | delta)
        return [event]

    def ends(self, event: StreamEvent) -> bool:
        return event.type == "message_stop" or bool(object_at(event.data, "delta").get("stop_reason"))

    def release(self, held: list[StreamEvent], event: StreamEvent) -> list[StreamEvent]:
        goes_on = event.type == "content_block_start"
        ends_text = event.type == "content_block_stop" and self._is_text(_index(event))
        return self._hold_after_text(held, event, ends_text=ends_text, goes_on=goes_on)

    def reworded(self, held: list[StreamEvent], answers: Answers) -> list[StreamEvent]:
        if ONLY not in answers:
            return held
        first, *rest = self._answer()
        last = max([first, *rest])
        events = []
        for event in held:
            index = _index(event)
            if index == first and event.type == "content_block_start":
                events += _text_block(first, answers[ONLY])
            elif index > last:
                events.append(StreamEvent.named(event.data | {"index": index - len(rest)}))
            elif index < first:
                events.append(event)
        return events

    def corrected(self, held: list[StreamEvent], corrections: Answers) -> list[StreamEvent]:
        if ONLY not in corrections:
            return held
        last = max(self._blocks)
        if self._is_text(last):
            return [_delta(last, corrections[ONLY]), *held]
        return [*_text_block(last + 1, corrections[ONLY]), *held]

    def with_verdict(self, event: StreamEvent, verdict: Json) -> StreamEvent:
        # The client's helper keeps unknown fields only from the start, which a live stream has already sent.
        if event.type == "message_start":
            return StreamEvent.named(event.data | {"message": object_at(event.data, "message") | verdict})
        return StreamEvent.named(event.data | verdict) if event.type == "message_delta" else event

    def failure(self, message: str) -> StreamEvent:
        return StreamEvent.named({"type": "error", "error": {"type": "api_error", "message": message}})

    def _read_message(self, message: Json) -> None:
        counted = {name: count for name, count in object_at(message, "usage").items() if count is not None}
        self.about["usage"] = self.about.get("usage", {}) | counted
        self.about["model"] = message.get("model") or self.about.get("model")
        self._finish = string_at(message, "stop_reason") or self._finish
        self._note_error(message.get("error"))

    def _start(self, index: int, block: Json, *, last: bool) -> None:
        self._blocks[index] = block
        if self._is_text(index):
            block["text"] = self._add_text(index, string_at(block, "text"), last=last)

    def _add_text(self, index: int, piece: str, *, last: bool) -> str:
        kept = self._untagged(index, piece, last=last)
        self._pieces[index].append(kept)
        return kept

    def _is_text(self, index: int) -> bool:
        return self._blocks.get(index, {}).get("type") == "text"

    def _whole(self, index: int) -> Json:
        streamed = "".join(self._pieces[index])
        return self._blocks[index] | ({"text" if self._is_text(index) else "input": streamed} if streamed else {})

    def _answer(self) -> list[int]:
        """The last run of text blocks. Citations cut one answer into several."""
        runs = [list(run) for is_text, run in groupby(sorted(self._blocks), self._is_text) if is_text]
        return runs[-1] if runs else []


class Messages(Dialect):
    path = "/messages"
    reading = _Blocks

    def __init__(self, request: Json) -> None:
        super().__init__(request)
        turns = objects_in(request.get("messages"))
        self._turns = turns if turns == request.get("messages") else []
        self.messages = self._read(self._turns)
        blocks = [block for turn in self._turns for block in _blocks(turn)]
        documents = [block for block in blocks if block.get("type") in _DOCUMENTS]
        self.documents = [(content.words_in(block), block) for block in documents if not content.has_opaque(block)]
        self.rests_on_unseen = any(map(_is_unseen, blocks))
        self.user = object_at(request, "metadata").get("user_id")
        has_format = bool(object_at(request, "output_config").get("format") or request.get("output_format"))
        self.is_structured = has_format or any(map(_is_prefill, self._turns[-1:]))
        # A cache entry and a thinking block each hold only while all that came before them stays the same.
        is_cached = bool(request.get("cache_control")) or any(map(_is_cached, blocks))
        self._must_only_grow = is_cached or any(block.get("type") in _THINKING for block in blocks)

    def disarmed(self) -> Json:
        safe = [tags.disarmed(turn) if turn.get("role") == "user" else turn for turn in self._turns]
        return self.request | {"messages": safe}

    def guided(self, text: str, earlier: ConversationGuidance) -> Json:
        """At the end of the system prompt, or else after the question, with earlier guidance where it was."""
        request = self.disarmed()
        turns = request["messages"]
        asked_at = max(at for at, turn in enumerate(turns) if _is_question(turn))
        if self._must_only_grow:
            earlier.recall(self._read(_before_last_reply(self._turns)))
        earlier.add(text, asked_at, in_system=not self._must_only_grow)
        for given in earlier.keep(self.messages):
            if given.in_system:
                request["system"] = content.extended(request.get("system"), given.text)
            else:
                turn = turns[given.asked_at]
                turns[given.asked_at] = turn | {"content": content.extended(_blocks(turn), given.text)}
        return request

    def second_try(self, sent: Json, refusal: bytes) -> Json | None:
        """Thinking that followed guidance which we no longer have can only be left out."""
        if _THINKING_REFUSED not in refusal:
            return None
        turns = [_without_thinking(turn) for turn in objects_in(sent.get("messages"))]
        return sent | {"messages": [turn for turn in turns if turn.get("content")]}

    def _read(self, turns: list[Json]) -> list[Json]:
        system = content.words_in(self.request.get("system"))
        messages = [{"role": "system", "content": system}] if system else []
        for turn in turns:
            messages += _of_assistant(_blocks(turn)) if turn.get("role") == "assistant" else _of_app(turn)
        return messages


def _blocks(turn: Json) -> list[Json]:
    given = turn.get("content")
    return [{"type": "text", "text": given}] if isinstance(given, str) else objects_in(given)


def _is_result(block: Json) -> bool:
    return string_at(block, "type").endswith("tool_result")


def _is_question(turn: Json) -> bool:
    return turn.get("role") == "user" and not any(map(_is_result, _blocks(turn)))


def _is_prefill(turn: Json) -> bool:
    """The reply is then the second half of a text, which the app joins to its own."""
    return turn.get("role") == "assistant" and all(block.get("type") == "text" for block in _blocks(turn))


def _is_cached(block: Json) -> bool:
    return any(part.get("cache_control") for part in (block, *objects_in(block.get("content"))))


def _is_unseen(block: Json) -> bool:
    return block.get("type") == "compaction" or content.has_opaque(block.get("content") if _is_result(block) else block)


def _before_last_reply(turns: list[Json]) -> list[Json]:
    """What the request before this one held."""
    end = max((at for at, turn in enumerate(turns) if turn.get("role") == "assistant"), default=0)
    while end and turns[end - 1].get("role") == "assistant":
        end -= 1
    return turns[:end]


def _without_thinking(turn: Json) -> Json:
    kept = [block for block in _blocks(turn) if block.get("type") not in _THINKING]
    return turn | {"content": kept} if turn.get("role") == "assistant" else turn


def _call(block: Json) -> Json:
    return content.tool_call(block.get("id"), block.get("name"), block.get("input"))


def _result(block: Json) -> Json:
    text = content.words_in(block.get("content"))
    return content.tool_result(block.get("tool_use_id"), f"Error: {text}" if block.get("is_error") else text)


def _of_assistant(blocks: Iterable[Json]) -> list[Json]:
    messages: list[Json] = []
    for kind, run in groupby(blocks, lambda block: string_at(block, "type")):
        if kind == "text":
            messages.append({"role": "assistant", "content": "".join(string_at(block, "text") for block in run)})
        elif kind.endswith("tool_use"):
            messages.append(content.calling(*map(_call, run)))
        else:
            messages += [_result(block) for block in run if _is_result(block)]
    return messages


def _of_app(turn: Json) -> list[Json]:
    """Words that come with a tool's results are an aside, and start no new run."""
    blocks = _blocks(turn)
    results = [_result(block) for block in blocks if _is_result(block)]
    said = content.words_in([block for block in blocks if not (_is_result(block) or block.get("type") in _DOCUMENTS)])
    message: dict[str, Any] = {"role": string_at(turn, "role"), "content": said, "aside": bool(results)}
    return [*results, message] if said or not results else results


def _index(event: StreamEvent) -> int:
    index = event.data.get("index")
    return index if isinstance(index, int) else -1


def _delta(index: int, text: str) -> StreamEvent:
    delta = {"type": "text_delta", "text": text}
    return StreamEvent.named({"type": "content_block_delta", "index": index, "delta": delta})


def _text_block(index: int, text: str) -> list[StreamEvent]:
    start = {"type": "content_block_start", "index": index, "content_block": {"type": "text", "text": ""}}
    stop = {"type": "content_block_stop", "index": index}
    return [StreamEvent.named(start), _delta(index, text), StreamEvent.named(stop)]
