"""One run of the app."""

import json
import re
from contextlib import suppress
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator
from pydantic_core import to_jsonable_python

from afterwit.records import Input, Name, Time, as_text
from afterwit.runtime import limits
from afterwit.text import reasoning
from afterwit.text.unicode import clean
from afterwit.traces.passage_sources import TEXT_KEYS, PassageSource, as_record, source_in, source_of, text_in
from afterwit.traces.readers.messages import read_messages
from afterwit.traces.readers.payloads import loaded, object_in
from afterwit.traces.readers.payloads import objects_in as objects_in
from afterwit.traces.readers.turns import ROLES as ROLES
from afterwit.traces.readers.turns import read_turn
from afterwit.traces.readers.turns import with_tool_names as with_tool_names

Kind = Literal["llm", "tool", "retrieval", "user", "other"]
Rating = Literal["like", "dislike"]

REASONING = "reasoning"  # the name of the step that holds a model's thoughts
_MORE = "\n\t"  # between a passage and its record's other fields
_BOOKKEEPING = re.compile(
    r"(?i)_\w*|id|(?:(?:relevance|similarity|rerank|search|vector|keyword)_)?score|similarity|embeddings?|vector"
    r"|(?:segment|chunk|node|doc|dataset|data_source)_\w+|(?:start|end)_(?:index|char\w*)|(?:hit|word)_count"
    r"|retriever_from|\w*_?hash"
)
_MODEL_NAME = re.compile(r"[A-Za-z0-9@][A-Za-z0-9_.:/@+-]{0,150}(?: [A-Za-z0-9.-]{1,20}){0,3}(?<!\.)")
_OPAQUE = re.compile(r"[0-9a-f-]{32,}")


def text_of(content: Any) -> str:
    """The text of a message's content, which may be a list of parts."""
    if isinstance(content, list) and content and all(isinstance(part, dict) and "type" in part for part in content):
        return "\n".join(as_text(part.get("text") or f"[{part['type']}]") for part in content)
    return as_text(content)


def _structured(value: Any) -> Any:
    """A list that came as JSON in a form field or a CSV cell."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        with suppress(ValueError):
            return clean(json.loads(value))
    return value


def _passages(value: Any) -> list[str]:
    """Retrievers return records with their text under one name or another. Other records are data."""
    texts = map(_passage, _items(value))
    return [text for text in texts if text.strip()]


def _items(context: Any) -> list[Any]:
    """One for each passage, blank ones included."""
    value = _structured(context)
    items = [as_record(item) for item in (value if isinstance(value, list | tuple) else [value])]
    return items if all(isinstance(item, str | dict) for item in items) else [value]


def _sources(context: Any, given: Any) -> list[dict[str, str]]:
    """One for each passage, or none at all. What is `given` counts only if it has an entry for each."""
    items = _items(context)
    entries = _structured(given)
    entries = entries if isinstance(entries, list | tuple) else [entries]
    told = map(source_of, entries) if len(entries) == len(items) else [{}] * len(items)
    sources = [_own_source(item) | source for item, source in zip(items, told, strict=True) if _passage(item).strip()]
    return sources if any(sources) else []


def _own_source(item: Any) -> dict[str, str]:
    """What a retriever's record says of it, also once the record has been made a text."""
    if isinstance(item, str) and (rest := _parted(item)[1]):
        return source_in(rest)
    record = item if isinstance(item, dict) else {}
    return source_in(record) if text_in(record) else {}


def _parted(passage: str) -> tuple[str, dict[str, Any]]:
    """A passage's own words, and the record that came with them."""
    words, found, rest = passage.rpartition(_MORE + "{")
    record = object_in("{" + rest if found else passage if passage.startswith("{") else None)
    if found and record:
        return words, record
    text = text_in(record)
    return (text, record) if text else (passage, {})


def words_of(passage: str) -> str:
    """As its page has them."""
    return _parted(passage)[0]


def _passage(item: Any) -> str:
    """A record's text, and on a line below it whatever else the record says: a title, a link, a price."""
    key = next((key for key in TEXT_KEYS if isinstance(item, dict) and isinstance(item.get(key), str)), None)
    if not key:
        return as_text(item)
    rest = _informative({name: value for name, value in item.items() if name != key})
    return f"{item[key]}{_MORE}{as_text(rest)}" if rest and item[key].strip() else str(item[key])


def _informative(record: dict[str, Any], depth: int = 0) -> dict[str, Any]:
    """Without what a retriever adds for its own use: scores, ranks, vectors and opaque ids."""
    kept = {}
    for name, value in record.items():
        if isinstance(value, dict) and depth < 5:
            value = _informative(value, depth + 1)
        is_opaque = isinstance(value, str) and _OPAQUE.fullmatch(value)
        is_place = name in ("position", "rank") and isinstance(value, int)
        if value not in (None, "", {}, []) and not (is_opaque or is_place) and not _BOOKKEEPING.fullmatch(str(name)):
            kept[name] = value
    return kept


def _entries(sources: Any) -> list[dict[str, str]]:
    entries = [source_of(entry) for entry in sources] if isinstance(sources, list) else []
    return entries if any(entries) else []


def _messages(value: Any) -> Any:
    value = _structured(value)
    if not isinstance(value, list) and isinstance(loaded(value), list | dict):  # not any text that a user may type
        value = read_messages(value) or value
    if isinstance(value, str):  # who said what is unknown, so it supports no more than a user's words
        return [{"role": "user", "content": value}] if value.strip() else []
    if isinstance(value, list):
        return with_tool_names([message for turn in value for message in _messages_of_turn(turn)])
    return value


def _messages_of_turn(turn: Any) -> list[Any]:
    """What is no message is left as it is, to be refused."""
    if (messages := read_turn(turn, marked=True)) is not None:
        return messages
    if isinstance(turn, dict) and "query" in turn:  # Dify keeps a turn as one object, and Gradio as a pair
        turn = [turn["query"], turn.get("answer")]
    if isinstance(turn, list) and len(turn) == 2:
        return [{"role": role, "content": said} for role, said in zip(("user", "assistant"), turn, strict=True) if said]
    return [turn]


def _tools(value: Any) -> Any:
    """OpenAI's definitions, Anthropic's, or bare names. A provider's own tool has only a type."""
    value = _data(_structured(value))
    if not isinstance(value, list):
        value = re.findall(r"[^\s,，;；]+", value) if isinstance(value, str) else []
    definitions = [tool.get("function", tool) if isinstance(tool, dict) else {"name": tool} for tool in value]
    tools = []
    for tool in objects_in(definitions):
        if name := tool.get("name") or tool.get("type"):
            schema = tool.get("parameters") or tool.get("input_schema")
            tools.append({"name": as_text(name), "description": as_text(tool.get("description")), "parameters": schema})
    return tools


def _role(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    role = value.strip().lower()
    return ROLES.get(role, role)


def _kind(value: Any) -> Any:
    name = str(value).strip().lower()
    return name if name in get_args(Kind) else {"retriever": "retrieval"}.get(name, "other")


def _data(value: Any) -> Any:
    return clean(to_jsonable_python(value, fallback=str, inf_nan_mode="null", bytes_mode="base64"))


def _blank_is_none(value: Any) -> Any:
    return None if isinstance(value, str) and not value.strip() else value


def _model_name(value: Any) -> str | None:
    """A log may have something else under that name, such as the model's answer."""
    name = value.strip() if isinstance(value, str) else ""
    return name if _MODEL_NAME.fullmatch(name) else None


def _trimmed(value: Any) -> Any:
    return value.strip() or None if isinstance(value, str) else value


Text = Annotated[str, BeforeValidator(text_of)]
Data = Annotated[Any, BeforeValidator(_data)]
Passages = Annotated[list[str], BeforeValidator(_passages)]
MaybeName = Annotated[Name | None, BeforeValidator(_blank_is_none)]
AppVersion = Annotated[Name | None, BeforeValidator(_trimmed)]


Sources = Annotated[list[PassageSource], Field(exclude_if=lambda sources: not sources)]


class WithPassages(Input):
    """Has a `context`, and beside it the `sources` of its passages."""

    @model_validator(mode="before")
    @classmethod
    def _note_sources(cls, data: Any) -> Any:
        if not isinstance(data, dict) or not (data.get("context") or "sources" in data):
            return data
        limits.nesting(data)
        return data | {"sources": _sources(data.get("context"), data.get("sources"))}


class Message(Input):
    role: Annotated[str, BeforeValidator(_role)]
    content: Text = ""
    name: Text = Field("", exclude_if=lambda name: not name)  # of the tool, in a tool's message


History = Annotated[list[Message], BeforeValidator(_messages)]


class Step(Input):
    """One thing that happened in a run: a message, a tool call with its result, or a retrieval."""

    id: MaybeName = None
    parent: MaybeName = None
    name: str | None = None
    agent: str | None = None
    kind: Annotated[Kind, BeforeValidator(_kind)] = "other"
    input: Data = None
    output: Data = None
    error: Annotated[str | None, BeforeValidator(lambda value: as_text(value) if value else None)] = None
    start: Time | None = None
    end: Time | None = None
    model: str | None = None
    usage: dict[str, Data] | None = None
    sources: Annotated[Sources, BeforeValidator(_entries)] = []  # of a retrieval's passages, if its output lacks them


class Tool(Input):
    """One that the app's model was offered."""

    name: str
    description: str = ""
    parameters: Data = None


class Trace(WithPassages):
    """One run of the app. Fields that are not named here are dropped, and no reviewer sees them."""

    id: MaybeName = None
    aliases: list[Name] = Field([], max_length=100)
    input: Text = ""
    output: Text = ""
    expected: Text = Field("", exclude_if=lambda text: not text)  # the right answer, where a log knows it
    context: Passages = []
    sources: Sources = []
    history: History = []
    system_prompt: Text = ""
    steps: Annotated[list[Step], BeforeValidator(limits.steps)] = []
    tools: Annotated[list[Tool], BeforeValidator(_tools)] = Field([], exclude_if=lambda tools: not tools)
    user: MaybeName = None
    conversation: MaybeName = None
    time: Time | None = None
    app_version: AppVersion = Field(None, exclude_if=lambda name: not name)
    model: Annotated[str | None, BeforeValidator(_model_name)] = Field(None, exclude_if=lambda name: not name)
    confidence: float | None = None
    metadata: dict[str, Data] = {}

    @model_validator(mode="after")
    def _set_reasoning_apart(self) -> Self:
        thoughts, answer = reasoning.split(self.output)
        if thoughts:
            if not any(isinstance(step.output, str) and thoughts in step.output for step in self.steps):
                self.steps = [*self.steps, Step(id=REASONING, name=REASONING, output=thoughts)]
            self.output = answer
        return self

    @model_validator(mode="after")
    def _name_steps(self) -> Self:
        """A finding cites its step by id, so each needs one of its own."""
        taken: set[str] = set()
        for index, step in enumerate(self.steps):
            name = step.id or str(index)
            step.id = name if name not in taken else f"{name}#{index}"
            taken.add(step.id)
        return self

    def _users(self) -> list[str]:
        """Each id by which its user is named. Dify and OpenAI have their own fields for that."""
        ids = (self.user, self.metadata.get("end_user_id"), self.metadata.get("safety_identifier"))
        names = (as_text(value)[:500] for value in ids)
        return list(dict.fromkeys(name for name in names if name.strip()))

    def _passages(self) -> list[tuple[str, PassageSource]]:
        """Those of its context and then those of its retrieval steps, each with its source."""
        steps = (step for step in self.steps if step.kind == "retrieval")
        retrieved = [Trace.parse({"context": step.output, "sources": step.sources}) for step in steps]
        return [
            (text, part.sources[at] if part.sources else PassageSource())
            for part in (self, *retrieved)
            for at, text in enumerate(part.context)
        ]

    def _unsourced(self) -> Self:
        """A run is the same one, whether or not its passages' sources were read."""
        steps = [step.model_copy(update={"sources": []}) if step.sources else step for step in self.steps]
        return self.model_copy(update={"sources": [], "steps": steps})

    def _essence(self) -> Self:
        """What names a run that has no id. It is what Afterwit 0.1.0 read of it, so that no log is stored twice."""
        thoughts = [step for step in self.steps[-1:] if step.id == step.name == REASONING]
        run = self._unsourced().model_copy(update={"tools": [], "expected": "", "app_version": None, "model": None})
        run.context = [passage.rpartition(_MORE + "{")[0] or passage for passage in self.context]
        run.history = [Message(role=message.role, content=message.content) for message in self.history]
        run.output = "".join(as_text(step.output) for step in thoughts) + self.output
        run.steps = run.steps[: len(self.steps) - len(thoughts)]
        return run


class GuidanceQuery(Input):
    """The start of a run, before the app has answered."""

    query: str
    history: History = []
    user: MaybeName = None
    conversation: MaybeName = None
    trace_id: MaybeName = None
    app_version: AppVersion = None

    def trace(self) -> Trace:
        shared = self.model_dump(include={"user", "conversation", "app_version"})
        return Trace(id=self.trace_id, input=self.query, history=self.history, **shared)


class Feedback(Input):
    rating: Rating
    comment: str | None = None
