"""A reference, and the statements that it is read into: sentences, a table's rows and the records of data."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from afterwit.records import as_text, digest
from afterwit.runtime.cached import cached_property
from afterwit.text import asks
from afterwit.text.figures import squash
from afterwit.text.lexicon import is_question
from afterwit.text.sentences import sentences
from afterwit.text.tokens import terms
from afterwit.text.unicode import clean, shorten

T = TypeVar("T")
Source = Literal["decision", "context", "system_prompt", "tool", "answer", "owner", "app", "user"]

# Whose word counts: a person's in this run, the call's own references, an inbox answer, the owner's other facts,
# the app's, a user's.
RANKS = {"decision": 5, "context": 4, "system_prompt": 4, "tool": 4, "answer": 3, "owner": 2, "app": 1, "user": 0}

_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_RULE = re.compile(r"\s*\|?\s*:?-+:?\s*(?:\|\s*:?-+:?\s*)+\|?\s*|\s*\|\s*:?-+:?\s*\|\s*")
_CELL_END = re.compile(r"(?<!\\)\|")
_LONGEST_HEADING = 80  # characters
_LONGEST_VALUE = 160
_LONGEST_RECORD = 260
_DEEPEST = 40
_JSON = json.JSONDecoder(strict=False)


@dataclass(frozen=True)
class Origin:
    """The stored fact that a reference is."""

    id: str
    row: int
    private: bool = False
    lesson: str = ""
    settled_by: str = ""  # the inbox question that it answers
    overrules: frozenset[str] = frozenset()  # the fingerprints of the sentences that it corrects


@dataclass(frozen=True)
class Reference:
    """`topic` is what the text is about: the question that it answers, or the call that it is the result of.

    A `cue` stands in for one. It is some user's words, so only local models read it, and nothing quotes it.
    """

    text: str
    source: Source
    fact: Origin | None = None
    topic: str = ""
    cue: str = ""

    @property
    def about(self) -> str:
        return self.topic or self.cue

    @classmethod
    def of_call(cls, tool: str, arguments: Any, result: str) -> "Reference":
        """A result such as `{"ok": true}` means something only with its call."""
        named = arguments if isinstance(arguments, dict) else parse(as_text(arguments))
        values = named.values() if isinstance(named, dict) else [as_text(arguments)]
        called = shorten(", ".join(filter(None, map(_written, values))), _LONGEST_VALUE)
        return cls(result, "tool", topic=f"{spaced(tool)}({called})" if tool else "")


@dataclass(eq=False)
class Statement:
    """`under` is the heading or the record that it belongs to. A record's `fields` are its names and values.

    A ruling that `prevails` has beaten a passage of the call, and takes that passage's rank.
    """

    text: str
    reference: Reference
    under: "Statement | None" = None
    is_data: bool = False
    fields: list[tuple[str, Any]] = field(default_factory=list)
    prevails: bool = False

    @property
    def rank(self) -> int:
        return RANKS["context" if self.prevails else self.reference.source]

    @cached_property
    def words(self) -> frozenset[str]:
        return words(f"{self.reference.about} {self.text}")

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(terms(self.text, characters=True))


def fingerprint(sentence: str) -> str:
    return digest(squash(sentence[:500]))[:12]


def words(text: str) -> frozenset[str]:
    """The terms that say what a text is about. Asking words ("close", "cost") and figures do not."""
    return frozenset(terms(asks.subject(text)))


def share_subject(first: str, second: str) -> bool:
    """Whether two questions have half of their words in common."""
    one, other = words(first), words(second)
    return len(one & other) * 2 >= len(one | other)


def spaced(name: str) -> str:
    """The words of a field's or a tool's name."""
    return " ".join(re.split(r"[\s_.]+", _CAMEL.sub(" ", name))).strip()


def parse(text: str) -> Any:
    """The data in a text, or None if it is prose."""
    text = text.strip()
    if not text.startswith(("{", "[")):
        return None
    try:
        first, end = _JSON.raw_decode(text)
        # A retrieved record's other fields may follow its content.
        return clean([first, _JSON.decode(text[end:])] if text[end:] else first)
    except (ValueError, RecursionError):
        return None


def members_of(value: Any) -> list[Any]:
    """An object's values, a list's items, or a plain value alone."""
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else [value]


def statements(reference: Reference, data: Any) -> Iterator[Statement]:
    if data is None:
        return _prose(reference.text, reference, None)
    return _records(data, "", reference, None, 0) if data else iter([Statement("[]", reference, is_data=True)])


def _prose(text: str, reference: Reference, top: Statement | None) -> Iterator[Statement]:
    lines = text.splitlines()
    section = heading = top
    columns: list[str] = []
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if _RULE.fullmatch(following) and "|" in line:
            columns = _cells(line)
        elif columns and "|" in line:
            if not _RULE.fullmatch(line):
                yield Statement(_row(columns, _cells(line)), reference, heading)
        elif (data := parse(line)) and len(lines) > 1:
            yield from _records(data, "", reference, heading, 1)
        else:
            columns = []
            in_line = [Statement(line[start:end], reference, heading) for start, end in sentences(line)]
            if not in_line:
                continue
            first, last = in_line[0], in_line[-1]
            if line.lstrip().startswith("#"):
                last.under = top
                section = heading = last
            elif _leads_on(line, last.text):
                last.under = section
                heading = last
            elif not line.lstrip().startswith(first.text):  # a list's item is about what it starts with
                for statement in in_line[1:]:
                    statement.under = first
            yield from in_line


def _leads_on(line: str, last: str) -> bool:
    """Whether a line heads those after it, as "Fees:", a short title and a FAQ's question do."""
    end = last.rstrip("*_ ")
    is_title = line.strip() == last and len(last) < _LONGEST_HEADING and not re.search(r"[.!。！;；:：]", end)
    return end.endswith((":", "：")) or is_title or is_question(end)


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in _CELL_END.split(line.strip().removeprefix("|").removesuffix("|"))]


def _row(columns: list[str], cells: list[str]) -> str:
    names = columns + [""] * len(cells)
    return "; ".join(f"{name}: {cell}" if name else cell for name, cell in zip(names, cells, strict=False) if cell)


def _records(data: Any, name: str, reference: Reference, under: Statement | None, depth: int) -> Iterator[Statement]:
    """A statement for each record, under that of the record which holds it."""
    if depth >= _DEEPEST:
        return
    members = list(data.items()) if isinstance(data, dict) else [("", item) for item in data]
    fields = [(spaced(key), value) for key, value in members if _is_field(key, value)]
    sizes = [len(key) + len(_written(value)) + 4 for key, value in fields]
    first = None
    # A wide record is cut up, so that the fields which bear on a claim can be shown without the rest.
    for part in packed(fields, sizes, _LONGEST_RECORD):
        text = "; ".join(f"{key}: {_written(value)}" if key else _written(value) for key, value in part)
        named = [(f"{name} {key}".strip(), value) for key, value in part]
        record = Statement(f"{name}: {text}" if name else text, reference, first or under, is_data=True, fields=named)
        first = first or record
        yield record
    for key, value in members:
        if _is_field(key, value):
            continue
        if isinstance(value, str):
            yield from _prose(value, reference, first or under)
        else:
            yield from _records(value, spaced(key) or name, reference, first or under, depth + 1)


def _is_field(key: str, value: Any) -> bool:
    """Whether a value is written within its record. A small, named group of plain values is."""
    if isinstance(value, dict | list):
        inner = members_of(value)
        is_flat = len(inner) <= 5 and not any(isinstance(member, dict | list) for member in inner)
        has_numbers = isinstance(value, dict) and any(type(member) in (int, float) for member in inner)
        return bool(key) and is_flat and not has_numbers and len(as_text(value)) <= _LONGEST_VALUE
    return not isinstance(value, str) or len(value) <= _LONGEST_VALUE


def _written(value: Any) -> str:
    if isinstance(value, dict):
        inner = ", ".join(f"{spaced(key)}: {_written(member)}" for key, member in value.items())
        return f"({inner})"
    if isinstance(value, list):
        return ", ".join(map(_written, value)) or "none"
    return shorten(value if isinstance(value, str) else json.dumps(value), _LONGEST_RECORD)


def packed(items: Sequence[T], sizes: Sequence[int], most: int) -> list[list[T]]:
    """Runs whose sizes come to `most` at most. An item that is larger stands alone."""
    runs: list[list[T]] = []
    room = 0
    for item, size in zip(items, sizes, strict=True):
        if size > room:
            runs.append([])
            room = most
        runs[-1].append(item)
        room -= size
    return runs
