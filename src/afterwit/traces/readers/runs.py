"""Makes a run of its fields, and gives the runs of one file their ids and their histories."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from afterwit.errors import InvalidInput
from afterwit.records import as_text, digest
from afterwit.runtime import limits
from afterwit.text.unicode import clean, shorten
from afterwit.traces.readers import fields, mapping, ratings, times
from afterwit.traces.readers.columns import structured
from afterwit.traces.readers.messages import from_messages
from afterwit.traces.readers.ratings import Scale
from afterwit.traces.readers.staging import Shelf
from afterwit.traces.record import Feedback, Message, Trace

_REMEMBERED_MESSAGES = 20
_ROW_NUMBER = re.compile(r"\D{0,12}\d{1,7}")
_YEAR_FIRST_OR_UNIX = re.compile(r"\d{4}\D|\d{8}")
_ALWAYS_IN_ID = ("input", "output", "messages")


@dataclass
class LoggedRun:
    line: int
    trace: Trace
    feedback: Feedback | None
    label: Any = None  # for `eval`. It is no part of the trace, so no reviewer sees it
    id_is_unique: bool = True  # or else it is a row's number, or made of its words, and another day's run may have it
    place: str | None = None  # with no id: its place in a log of these very words, whatever their dates
    written_time: datetime | None = None  # in its own zone, or the bank's


def one(data: Trace | Mapping[str, Any]) -> LoggedRun:
    """A run that a live app sends. Its sender is there to be told of a bad value, so none is left out."""
    if isinstance(data, Trace):
        return LoggedRun(0, parse(data), None)
    if not isinstance(data, Mapping):
        raise InvalidInput("it is not a JSON object")

    def refuse(rating: str) -> None:
        raise InvalidInput(f"the rating {rating!r} cannot be read; write like or dislike")

    values = mapping.by_name(dict(data), strict=True).values
    written = values.pop("time", None)
    if written and not fields.is_blank(written):
        values["time"] = times.time(written)
        if not values["time"]:
            raise InvalidInput(
                f"the time {shorten(as_text(written), 40)!r} cannot be read; write it year first, as 2026-03-01 14:30"
            )
    return from_fields(0, values, None, refuse)


def from_fields(line: int, values: dict[str, Any], scale: Scale | None, bad_rating: Callable[[str], None]) -> LoggedRun:
    for name in ("user", "conversation", "confidence", "app_version"):
        if fields.is_blank(values.get(name)):
            values.pop(name, None)
    for name in ("messages", "steps", "metadata", "aliases"):
        if isinstance(values.get(name), str):
            try:
                structure = structured(values[name])
                values[name] = json.loads(structure) if isinstance(structure, str) else structure
            except ValueError:
                raise InvalidInput(f"{name} is not valid JSON") from None
    if "sources" in values:
        values["sources"] = structured(values["sources"])
    feedback = _feedback(values, scale, bad_rating)
    label = clean(values.pop("label", None))
    return LoggedRun(line, parse(values), feedback, label)


def _feedback(values: dict[str, Any], scale: Scale | None, bad_rating: Callable[[str], None]) -> Feedback | None:
    written, comment = values.pop("rating", None), values.pop("comment", None)
    if isinstance(written, dict):
        comment = written.get("comment") or written.get("content") or comment
        written = written.get("rating", written.get("score"))
    if fields.is_blank(written):
        return None
    try:
        rating = ratings.read(written, scale)
    except LookupError:
        bad_rating(shorten(as_text(written), 40))
        return None
    return Feedback.parse({"rating": rating, "comment": as_text(comment) or None}) if rating else None


def parse(data: Trace | dict[str, Any]) -> Trace:
    """A trace from our own shape, or from an object with `messages`."""
    if isinstance(data, dict) and data.get("messages") is not None:
        messages = limits.steps(data["messages"])
        told = from_messages(messages)
        if data.get("output") and as_text(data["output"]) != told["output"]:  # a request, and its reply beside it
            told = from_messages([*messages, {"role": "assistant", "content": data["output"]}])
        data = data | {name: value for name, value in told.items() if value}
    trace = Trace.parse(data.model_dump() if isinstance(data, Trace) else data)
    if not (trace.input.strip() or trace.output.strip() or trace.steps):
        raise InvalidInput("it has no input, output, steps or messages")
    return trace


def content_of(trace: Trace) -> str:
    return digest(trace._essence().model_dump(mode="json", exclude_defaults=True))


def apart(name: str, content: str) -> str:
    """An id for a run whose own id already stands for a different one."""
    return f"{name[:480]}~{content[:6]}"


class FileRuns:
    """Names the runs of one file, in order."""

    def __init__(self) -> None:
        self._times_seen: Shelf[int] = Shelf()  # by content
        self._contents: Shelf[str] = Shelf()  # by the log's own id
        self._count = 0
        self.words = hashlib.sha256()  # of all its questions and answers

    def name(self, run: LoggedRun, guessed: tuple[str, ...], written_time: Any) -> None:
        """Give it an id that a second reading gives it again. Rows that are alike stay apart."""
        trace = run.trace
        self._count += 1
        content = content_of(_as_first_read(trace, guessed, written_time))
        self.words.update(f"{trace.input}\0{trace.output}\0".encode())
        run.id_is_unique = bool(trace.id) and not _ROW_NUMBER.fullmatch(trace.id or "")
        if not trace.id:
            count = (self._times_seen.get(content) or 0) + 1
            self._times_seen.put(content, count)
            trace.id = digest(content, count)[:12]
            run.place = str(self._count)
        elif not (earlier := self._contents.get(trace.id)):
            self._contents.put(trace.id, content)
        elif earlier != content:
            trace.id = apart(trace.id, content)


def with_histories(runs: Iterable[LoggedRun]) -> Iterator[LoggedRun]:
    """Rows of one conversation are its turns."""
    earlier: Shelf[list[tuple[str, str]]] = Shelf()  # by conversation
    key = ""
    messages: list[Message] = []  # of the last row's conversation, which is most often the next row's too
    for run in runs:
        trace = run.trace
        if trace.conversation and not trace.history and not any(step.kind == "user" for step in trace.steps):
            own_key = ascii((trace.user, trace.conversation))
            if own_key != key:
                earlier.put(key, [(message.role, message.content) for message in messages])
                key = own_key
                messages = _messages(earlier.get(key) or [])
            trace.history = messages
            turn = _messages([("user", trace.input), ("assistant", trace.output)])
            messages = [*messages, *turn][-_REMEMBERED_MESSAGES:]
        yield run


def _messages(said: list[tuple[str, str]]) -> list[Message]:
    return [Message.model_construct(role=role, content=content) for role, content in said]


def _as_first_read(trace: Trace, guessed: tuple[str, ...], written_time: Any) -> Trace:
    """What names a run is what Afterwit 0.1.0 read of it, so that no log is stored twice, nor once in each zone."""
    unread = {name: Trace.model_fields[name].default for name in guessed if name in Trace.model_fields}
    unread = {name: default for name, default in unread.items() if name not in _ALWAYS_IN_ID}
    if trace.time and "time" not in unread:
        moment = times.time(written_time) if _YEAR_FIRST_OR_UNIX.match(str(written_time)) else None
        unread["time"] = moment and moment.astimezone(UTC)
    return trace.model_copy(update=unread)
