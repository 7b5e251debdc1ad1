"""Logs with one message a row, as help desks export them: who speaks in each, and what they say."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from afterwit.records import as_text
from afterwit.traces.readers import fields
from afterwit.traces.readers.columns import Record
from afterwit.traces.readers.messages import read_messages

_OF_LAST_ROW = ("rating", "comment", "expected", "label", "app_version", "model")
FIELDS = ("speaker", "text", "conversation", "user", "time", "context", *_OF_LAST_ROW)

# The words by which a log says whose a message is. They may be part of a name, as in "Hotel Bot" or 客服小王.
_SIDES = {
    "other": "system note activity event trigger internal 系统 备注",
    "tool": "tool function 工具",
    "assistant": "assistant agent bot chatbot ai model gpt admin operator support staff teammate outgoing outbound "
    "客服 机器人 助手 坐席 座席 商家 卖家",
    "user": "user enduser customer visitor client guest contact lead requester member caller human incoming inbound "
    "用户 客户 访客 顾客 买家 会员",
}
_SIDE_WORDS = {
    side: re.compile("|".join(rf"(?<![a-z]){word}(?![a-z])" if word.isascii() else word for word in words.split()))
    for side, words in _SIDES.items()
}
_OTHER_SIDE = {"user": "assistant", "assistant": "user"}
_YES = ("true", "1", "yes", "y", "t", "是")
_NO = ("false", "0", "no", "n", "f", "否")
_PRIVATE = re.compile(r"private|internal|whisper|(?<![a-z])note(?![a-z])|^isnote|内部|私密|备注")
_OF_A_KIND = re.compile(r"(?:type|kind|visibility|类型|可见性)$")
_HTML = re.compile(r"<(?:p|div|span|html)[ >]")
_LEAST_TOLD = 0.8  # the share of a column's values that must tell a side. An event's row may have none
_LONGEST_NAME = 60
_SAMPLE = 200


@dataclass(frozen=True)
class Layout:
    """Where a row has its speaker and its text. `app_speakers` are the owner's own names for the app's side."""

    speaker: str
    text: str
    app_speakers: tuple[str, ...] = ()

    def message(self, row: Record) -> Record | None:
        """None for what no user saw and no app said, such as a private note."""
        cells = dict(_cells(row))
        text = as_text(cells.get(self.text)).strip()
        side = self.side(cells.get(self.speaker))
        if not text or privacy_columns(row):
            return None
        if _HTML.match(text):
            text = Markup(text.replace("</p>", "</p> ").replace("<br", " <br")).striptags()
        is_prompt = as_text(cells.get(self.speaker)) == "system" and self.speaker == "role"
        return {"role": "system" if is_prompt else side or "other", "content": text}

    def speaker_of(self, row: Record) -> str:
        return as_text(dict(_cells(row)).get(self.speaker)).strip().casefold()

    def side(self, value: Any) -> str | None:
        if not self.app_speakers:
            return _side(self.speaker, value)
        if as_text(value).strip().casefold() in self.app_speakers:
            return "assistant"
        return "other" if _side(self.speaker, value) == "other" else "user"


def layout_of(rows: Sequence[Record], speaker: str | None, text: str | None, app_speakers: str | None) -> Layout | None:
    """If these rows are single messages. A column is the speaker's if its values tell the two sides apart."""
    columns: dict[str, list[Any]] = {}
    for row in rows:
        for name, value in _cells(row):
            columns.setdefault(name, []).append(value)
    named = {field: tuple(columns)[position] for field, position in fields.match(tuple(columns)).items()}
    apps = tuple(name.strip().casefold() for name in (app_speakers or "").split("|") if name.strip())
    if not speaker and apps:
        speaker = named.get("speaker")
    if not apps and (desk := _desk_with_users(columns)):
        speaker, apps = desk
    speaker = speaker or _speaker_column(columns)
    text = text or named.get("text") or named.get("comment") or _wordiest(columns, speaker)
    return Layout(speaker, text, apps) if speaker and text else None


def as_messages(value: Any, app_speakers: str | None) -> list[Record]:
    """A help desk's list of messages within one row. Nothing for a provider's, which may hold tool calls too."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return []
    if not app_speakers and {"user", "assistant"} <= {message["role"] for message in read_messages(value)}:
        return []
    layout = layout_of(value[:_SAMPLE], None, None, app_speakers)
    return list(filter(None, map(layout.message, value))) if layout else []


def parties(row: Record) -> str | None:
    """Text messages and mail have no id for their conversation, but the same two people, either way round."""
    named = {fields.fold(str(name)): value for name, value in row.items()}
    return " ".join(sorted(map(as_text, [named["from"], named["to"]]))) if {"from", "to"} <= named.keys() else None


def joined(messages: list[Record], rows: list[Record]) -> Record:
    """The fields of a conversation's run, from those of its rows in order. The last rating stands."""
    run: Record = {"messages": messages}
    for row in reversed(rows):
        run |= {name: row[name] for name in ("conversation", "user", "time") if name in row}
    for row in rows:
        run |= {name: row[name] for name in _OF_LAST_ROW if name in row}
    contexts = [row["context"] for row in rows if "context" in row]
    run["context"] = [passage for value in contexts for passage in (value if isinstance(value, list) else [value])]
    return run | {"id": run.get("conversation")}


def has_messages(records: list[Any]) -> bool:
    return bool(layout_of([record for record in records[:_SAMPLE] if isinstance(record, dict)], None, None, None))


def _cells(row: Record) -> Iterator[tuple[str, Any]]:
    """With those of an object such as `author`."""
    for name, value in row.items():
        if isinstance(value, dict):
            yield from ((f"{name}.{key}", inner) for key, inner in value.items() if not isinstance(inner, dict | list))
        elif value is not None:
            yield str(name), value


def _desk_with_users(columns: dict[str, list[Any]]) -> tuple[str, tuple[str, ...]] | None:
    """Where those who write in are contacts and no one is an agent, a desk's "users" are its own staff."""
    for name, values in columns.items():
        kinds = {value.casefold() for value in values if isinstance(value, str) and len(value) < _LONGEST_NAME}
        if {"contact", "user"} <= kinds and not kinds & {"agent", "admin"}:
            return name, tuple(kinds - {"contact"})
    return None


def _speaker_column(columns: dict[str, list[Any]]) -> str | None:
    told: Counter[str] = Counter()
    for name, values in columns.items():
        sides = Counter(_side(name, value) for value in values)
        if sides["user"] and sides["assistant"] and sides.total() - sides[None] >= len(values) * _LEAST_TOLD:
            told[name] = sides.total() - sides[None] + sides["other"]  # best is one that tells notes apart too
    return max(told, key=told.__getitem__, default=None)


def _side(column: str, value: Any) -> str | None:
    """By the value's words, or for a yes or a no by those of its column, such as `is_bot`."""
    text = as_text(value).strip()
    if len(text) > _LONGEST_NAME:
        return None
    if text.lower() not in (*_YES, *_NO):
        return _side_named(text)
    side = _side_named(column)
    if side not in _OTHER_SIDE or fields.fold(column).endswith("id"):
        return None
    return side if text.lower() in _YES else _OTHER_SIDE[side]


def _side_named(name: str) -> str | None:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return next((side for side, pattern in _SIDE_WORDS.items() if pattern.search(words)), None)


def _wordiest(columns: dict[str, list[Any]], speaker: str | None) -> str | None:
    sizes = {
        name: sum(map(len, {value for value in values if isinstance(value, str) and not value.isalnum()}))
        for name, values in columns.items()
        if name != speaker
    }
    return max(sizes, key=sizes.__getitem__, default=None)


def privacy_columns(row: Record) -> list[str]:
    """Those by which this row is a note that no user saw: `private` is yes, `public` is no, or its type says so."""
    columns = []
    for column, value in row.items():
        name, said = fields.fold(str(column)), as_text(value)[:_LONGEST_NAME].strip().lower()
        is_marked = said in _YES and _PRIVATE.search(name)
        is_unpublished = said in _NO and ("public" in name or "公开" in name)
        if is_marked or is_unpublished or (_OF_A_KIND.search(name) and _PRIVATE.search(said)):
            columns.append(column)
    return columns
