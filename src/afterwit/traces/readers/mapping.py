"""Finds a run's fields in a row of any shape: where the owner's map says, and otherwise by names and structure."""

import re
from dataclasses import dataclass, field
from typing import Any

from afterwit.records import as_text
from afterwit.traces.readers import fields, transcripts
from afterwit.traces.readers.columns import Record, below, is_moment, is_sentence, resolve, structured
from afterwit.traces.readers.messages import read_messages, words
from afterwit.traces.readers.options import APP_SPEAKERS
from afterwit.traces.readers.payloads import first, objects_in

_CLOCK = re.compile(r"\d\d?:\d\d(?::\d\d)?(?: ?[AaPp][Mm])?")
_DURATION = re.compile(r"\d{1,4}(?:[.,]\d+)? ?(?:m?s|秒)?")
_OF_A_REQUEST = re.compile("(?i)req|in|body|payload|user")
_LONGEST_VERSION = 200
_SAID = ("input", "output")
_ROLES = {"input": "user", "output": "assistant", "expected": "assistant"}
_NAMES = ("id", "user", "conversation", "time", "confidence")  # whose values are single words or numbers
_ID_KEYS = ("id", "$oid", "$date")  # the last two are MongoDB's
_NESTED = ("input", "output", "context", "expected", "system_prompt")  # which are looked for below the top too


@dataclass
class Picked:
    """A row's fields, and the column or path that each came from."""

    values: Record = field(default_factory=dict)
    paths: dict[str, str] = field(default_factory=dict)
    also_read: list[str] = field(default_factory=list)  # other columns that went into one of them

    def take(self, name: str, path: str, value: Any) -> None:
        self.values[name] = value
        self.paths[name] = path

    def drop(self, name: str) -> Any:
        self.paths.pop(name, None)
        return self.values.pop(name, None)

    @property
    def is_answered(self) -> bool:
        return any(self.values.get(name) for name in ("output", "messages", "steps"))


def by_name(row: Record, *, strict: bool = False) -> Picked:
    """From the row's own keys alone."""
    keys = tuple(key for key, value in row.items() if isinstance(key, str) and value is not None and value != "")
    picked = Picked()
    for name, position in fields.match(keys, strict=strict).items():
        picked.take(name, keys[position], row[keys[position]])
    return picked


def pick(row: Record, paths: dict[str, str]) -> Picked:
    """`paths` is the owner's map. The fields that it does not name are looked for in the rest of the row."""
    mapped = {name: path for name, path in paths.items() if name != APP_SPEAKERS}
    rest = {key: value for key, value in row.items() if key not in mapped.values()} if mapped else row
    picked = by_name(rest)
    _check_kinds(picked)
    _join_date_and_time(rest, picked)
    _find_time(rest, picked)
    _join_passages(rest, picked)
    if not mapped.keys() & {*_SAID, "messages", "text"}:
        _by_structure(rest, picked, paths.get(APP_SPEAKERS))
    elif "messages" not in mapped:
        picked.drop("messages")
    for name, path in mapped.items():
        picked.drop(name)
        value = resolve(row, path) if path else None
        if value is not None and value != "":
            picked.take(name, path, value)
    _check_app(picked)
    _as_words(picked, mapped, paths.get(APP_SPEAKERS))
    if "context" in mapped and "sources" not in mapped and row.get("sources") and mapped["context"] != "sources":
        picked.take("sources", "sources", row["sources"])
    if "messages" in picked.values and "context" not in (*picked.values, *mapped):
        _find_documents(row, picked)
    return picked


def _check_kinds(picked: Picked) -> None:
    """A `conversation` may be the messages themselves, and a `user` a whole record."""
    for name in _NAMES:
        value = structured(picked.values.get(name))
        key = next((key for key in _ID_KEYS if isinstance(value, dict) and isinstance(value.get(key), str | int)), None)
        if key:
            picked.take(name, f"{picked.paths[name]}.{key}", value[key])
        elif isinstance(value, dict | list):
            picked.drop(name)


def _check_app(picked: Picked) -> None:
    """What is no version's or model's name must not cost the row."""
    version = picked.values.get("app_version")
    if isinstance(version, dict | list | bool) or len(str(version)) > _LONGEST_VERSION:
        picked.drop("app_version")
    elif version is not None:
        picked.values["app_version"] = str(version)  # a workbook may hold it as a date
    if not isinstance(picked.values.get("model"), str):
        picked.drop("model")


def _join_date_and_time(row: Record, picked: Picked) -> None:
    """A `time` may be only the hour, beside a `date`. Or it may be how long the answer took."""
    written = str(picked.values.get("time", ""))
    if not (_CLOCK.fullmatch(written) or _DURATION.fullmatch(written)):
        return
    column = picked.paths["time"]
    other = by_name({key: value for key, value in row.items() if key != column})
    if "time" in other.values:
        date = other.values["time"]
        picked.take("time", other.paths["time"], f"{date} {written}" if _CLOCK.fullmatch(written) else date)
    elif _DURATION.fullmatch(written):
        picked.drop("time")


def _find_time(row: Record, picked: Picked) -> None:
    """Under any name, if it is the row's only date with an hour."""
    if "time" not in picked.values:
        moments = [key for key, value in row.items() if key not in picked.paths.values() and is_moment(value)]
        if len(moments) == 1:
            picked.take("time", moments[0], row[moments[0]])


def _join_passages(row: Record, picked: Picked) -> None:
    """A table has them side by side, as passage_1 and passage_2."""
    column = picked.paths.get("context", "")
    stem = column.rstrip("0123456789")
    if stem != column:
        siblings = [key for key in row if str(key).rstrip("0123456789") == stem and row[key]]
        picked.take("context", column, [row[key] for key in siblings])
        picked.also_read += siblings


def _by_structure(row: Record, picked: Picked, app_speakers: str | None) -> None:
    values = picked.values
    if "input" in values and values.keys() & {"output", "steps"}:
        instruction = row.get("instruction")
        if picked.paths["input"] == "input" and instruction and isinstance(instruction, str):  # as Alpaca has it
            picked.take("input", "instruction", f"{instruction}\n\n{as_text(values['input'])}")
            picked.also_read.append("input")
    elif "messages" in values:
        return
    elif "output" in values and is_sentence(values.get("user")):  # columns that are named for who speaks
        picked.take("input", picked.paths["user"], picked.drop("user"))
    elif "steps" not in values:
        _find_conversation(row, picked, app_speakers)
    if not values.keys() & {"messages", "steps"}:
        _find_nested(row, picked)
    if "messages" not in values:
        _find_tool_calls(row, picked)


def _find_tool_calls(row: Record, picked: Picked) -> None:
    """Steps as an agent's own log has them: any list whose items each name a tool, and what it gave."""
    for path, value in below(row):
        records = objects_in(value)
        steps = [_tool_step(record) for record in records]
        if any(steps) and not any("kind" in record for record in records):
            picked.take("steps", path, list(filter(None, steps)))
            return


def _find_documents(row: Record, picked: Picked) -> None:
    """A request may attach its references to a message, as Anthropic's documents and search results."""
    for path, value in below(row):
        blocks = [block for message in objects_in(value) for block in objects_in(message.get("content"))]
        documents = [block for block in blocks if block.get("type") == "document"]
        bodies = [(body, block) for block in documents for body in objects_in([block.get("source")])]
        texts = [(body.get("data"), block) for body, block in bodies if body.get("type") == "text"]
        holders = [*bodies, *((block, block) for block in blocks if block.get("type") == "search_result")]
        texts += [(part.get("text"), block) for holder, block in holders for part in objects_in(holder.get("content"))]
        if passages := [(text, block) for text, block in texts if text]:
            picked.take("context", path, [text for text, _ in passages])
            picked.values["sources"] = [block for _, block in passages]
            return


def _tool_step(record: Record) -> Record | None:
    name = first(record, "tool", "tool_name", "toolName", "action", "function")
    arguments = first(record, "tool_input", "action_input", "arguments", "args", "input", "parameters")
    result = first(record, "observation", "tool_output", "result", "output", "response")
    name = name or (record.get("name") if record.keys() & {"arguments", "args"} else None)
    if not isinstance(name, str) or (result is None and not record.get("error")):
        return None
    return {"kind": "tool", "name": name, "input": arguments, "output": result, "error": record.get("error")}


def _find_conversation(row: Record, picked: Picked, app_speakers: str | None) -> None:
    """The longest list of messages, under any key."""
    taken = {path for name, path in picked.paths.items() if name not in ("history", "text") or "input" in picked.values}
    lists = [
        (path, messages)
        for path, value in below(row)
        if isinstance(value, list) and path.partition(".")[0] not in taken
        if (messages := _conversation(value, app_speakers)) and any(message["role"] == "user" for message in messages)
    ]
    if not lists:
        return
    path, messages = max(lists, key=lambda found: len(found[1]))
    picked.take("messages", path, messages)
    if picked.paths.get("history") == path:
        picked.drop("history")
    # A request's messages may have their reply beside them.
    if "output" not in picked.values and messages[-1]["role"] != "assistant":
        replies = ((key, words(value, "assistant")) for key, value in row.items() if read_messages(value))
        for key, reply in replies:
            if reply and key != path.partition(".")[0]:
                picked.take("output", key, row[key])


def _conversation(value: Any, app_speakers: str | None) -> list[Record]:
    return transcripts.as_messages(value, app_speakers) or read_messages(value)


def _find_nested(row: Record, picked: Picked) -> None:
    """A field that the row lacks, from the nearest object in it that has one."""
    is_complete = all(isinstance(picked.values.get(name), str) for name in _SAID)
    wanted = ("context",) if is_complete else _NESTED
    if all(name in picked.values for name in wanted):
        return
    bare_texts = []
    for path, value in below(row):
        is_metadata = path.partition(".")[0] == picked.paths.get("metadata")
        if not isinstance(value, dict) or (is_metadata and is_complete):
            continue
        inner = by_name(value)
        for name in wanted:
            if name in inner.values and name not in picked.values and _has_words(name, inner.values[name]):
                picked.take(name, f"{path}.{inner.paths[name]}", inner.values[name])
        if isinstance(inner.values.get("text"), str) and _OF_A_REQUEST.match(path):
            bare_texts.append((f"{path}.{inner.paths['text']}", inner.values["text"]))
    # A message beside an answer is its question.
    if isinstance(picked.values.get("text"), str):
        bare_texts.append((picked.paths["text"], picked.values["text"]))
    if bare_texts and "output" in picked.values and "input" not in picked.values:
        picked.take("input", *bare_texts[0])


def _has_words(name: str, value: Any) -> bool:
    """A request's `query` may be only its parameters."""
    return name not in _SAID or not isinstance(value, dict) or bool(_words(value, _ROLES[name], keep_data=False))


def _as_words(picked: Picked, mapped: dict[str, str], app_speakers: str | None) -> None:
    """A question or an answer may be a provider's whole request or reply, or sit in some other wrapper."""
    values = picked.values
    if "messages" in values:
        values["messages"] = transcripts.as_messages(structured(values["messages"]), app_speakers) or values["messages"]
    elif not _is_plain(values.get("input")) and (sent := _messages_within(values["input"])):
        picked.take("messages", picked.paths["input"], sent)
        picked.drop("input")
    if "messages" in values and not _is_plain(values.get("output")) and (reply := _messages_within(values["output"])):
        sent = read_messages(values["messages"])
        values["messages"] = reply if reply[: len(sent)] == sent else [*sent, *reply]  # a graph's state has them all
        del values["output"]
    wants_json = "json" in as_text(values.get("system_prompt")).lower()
    for name, role in _ROLES.items():
        if not _is_plain(values.get(name)):
            values[name] = _words(values[name], role, keep_data=name in mapped or (wants_json and role == "assistant"))


def _messages_within(value: Any) -> list[Record]:
    """A gateway wraps a request or a reply in an envelope of its own."""
    data = structured(value)
    inner = [part for _, part in below(data)] if isinstance(data, dict) else []
    return next(filter(None, map(read_messages, [data, *inner])), [])


def _is_plain(value: Any) -> bool:
    return not isinstance(structured(value), dict | list)


def _words(value: Any, role: str, *, keep_data: bool) -> Any:
    """Data with no words in it counts only if it was written as text, or if told to `keep_data`."""
    data = structured(value)
    if isinstance(data, list) and data and isinstance(data[0], str):  # candidates, of which the first was used
        return data[0] if len(data) == 1 or not isinstance(value, str) else value
    if keep_data and not read_messages(data):
        return value
    return words(data, role, records=False) or _named_words(data, role) or (value if isinstance(value, str) else "")


def _named_words(data: Any, role: str) -> str:
    record = data[0] if isinstance(data, list) and data else data
    inner = by_name(record).values if isinstance(record, dict) else {}
    text = inner.get("input" if role == "user" else "output", inner.get("text"))
    return text if isinstance(text, str) else ""


def records_in(row: Record, paths: dict[str, str], *, is_alone: bool) -> list[Record]:
    """The runs of a row that holds a whole log, as a list under some key or as columns. Otherwise, itself."""
    named = by_name(row).values
    said = [named.get(name) for name in _SAID]
    if all(isinstance(column, dict) and "0" in column for column in said):  # as pandas writes a table
        row = {name: list(column.values()) for name, column in row.items() if isinstance(column, dict)}
        said = [by_name(row).values[name] for name in _SAID]
    if all(isinstance(column, list) and column and isinstance(column[0], str) for column in said):
        columns = {
            name: cells for name, cells in row.items() if isinstance(cells, list) and len(cells) == len(said[0] or ())
        }
        return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]
    if is_alone and len(row) > 1 and not named and (by_id := _runs_by_id(row)):
        return by_id
    if pick(row, paths).is_answered:
        return [row]
    lists = [value for _, value in below(row) if isinstance(value, list) and value and isinstance(value[0], dict)]
    of_runs = [records for records in lists if pick(records[0], paths).is_answered or transcripts.has_messages(records)]
    # With no run in sight, the columns worth listing are those of a wrapper's longest list.
    is_wrapper = is_alone and "input" not in named
    records = max(of_runs or (lists if is_wrapper else []), key=len, default=[row])
    return [record for record in records if isinstance(record, dict)]


def _runs_by_id(row: Record) -> list[Record]:
    """If each of its keys is the id of a conversation or of a run."""
    if not all(isinstance(value, dict | list) for value in row.values()):
        return []
    records = [{"id": key} | ({"messages": value} if isinstance(value, list) else value) for key, value in row.items()]
    are_runs = (
        read_messages(record.get("messages")) or by_name(record).values.keys() >= {*_SAID} for record in records
    )
    return records if all(are_runs) else []
