"""YAML that people edit. Every value is the text that was typed, and every error has its line."""

import re
import sys
from typing import Any

import yaml

from afterwit.errors import InvalidInput
from afterwit.text.unicode import shorten
from afterwit.text.validation import nearest

Path = tuple[str | int, ...]
# `str` for text, a list of one shape, or a shape for each key. Text may stand for an object that has an `input`.
Shape = type[str] | list[Any] | dict[str, Any]

_NULLS = ("", "~", "null")
_MOST_FROM_ALIASES = 10_000_000  # characters
_VALUE_SIZE = 50  # what a value counts for, beside its characters
_CUT_AT_HASH = re.compile(r" +#\w")
_CUT_AT_COMMA = re.compile(r"(?<=\d),\d{3}")
_UNFIT_FOR_BLOCK = re.compile(r"[\x85\u2028\u2029]|(?:\A|\n)\n\Z")  # other breaks, and blank lines at the end
_LIKE_A_NUMBER = re.compile(r"[-+.]?\d[\w.+-]*")  # YAML 1.2 has numbers that PyYAML does not know to quote


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def represent_text(self, text: str) -> yaml.ScalarNode:
        is_quoted = _UNFIT_FOR_BLOCK.search(text) or _LIKE_A_NUMBER.fullmatch(text)
        style = '"' if is_quoted else "|" if "\n" in text else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)


def dump(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=sys.maxsize)


class Document:
    def __init__(self, text: str, name: str) -> None:
        self._text, self._name = text, name
        self._lines: dict[Path, int] = {(): 1}
        self._room = _MOST_FROM_ALIASES + len(text) * _VALUE_SIZE
        self._root = self._composed()

    def _composed(self) -> yaml.Node | None:
        try:
            root: yaml.Node | None = yaml.compose(self._text, yaml.BaseLoader)
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except yaml.reader.ReaderError as error:
            line = self._text.count("\n", 0, error.position) + 1
            raise self._on_line(line, "There is a control character here. Remove it.") from None
        except RecursionError:
            raise self._on_line(1, "The input is nested too deeply.") from None
        return root

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> InvalidInput:
        is_unclosed = error.context in ("while scanning a quoted scalar", "while scanning a simple key")
        mark = error.context_mark if is_unclosed else error.problem_mark
        line = mark.line + 1 if mark else 1
        if mark and self._text[mark.index : mark.index + 1] == "\t":
            return self._on_line(line, "There is a tab here. YAML needs spaces.")
        if error.problem == "mapping values are not allowed here":
            return self._on_line(line, "Put text that has a colon in quotes, or else check this line's indentation.")
        problem = ", ".join(filter(None, (error.context, error.problem)))
        return self._on_line(line, f"This is not valid YAML: {shorten(problem, 200)}")

    def peek(self, key: str) -> Any:
        """The value of a key at the top, before the rest is checked."""
        pairs = self._root.value if isinstance(self._root, yaml.MappingNode) else []
        for name, node in pairs:
            if name.value == key:
                self._lines[key,] = name.start_mark.line + 1
                return node.value
        return None

    def read(self, shape: dict[str, Shape]) -> dict[str, Any]:
        return self._object(self._root, shape, ()) if self._root else {}

    def line(self, path: Path) -> int:
        """Of the value at the path, or else of the nearest that holds it."""
        while path not in self._lines:
            path = path[:-1]
        return self._lines[path]

    def error(self, path: Path, problem: str) -> InvalidInput:
        return self._on_line(self.line(path), problem)

    def _on_line(self, line: int, problem: str) -> InvalidInput:
        return InvalidInput(f"{self._name}, line {line}: {problem}")

    def _value(self, node: yaml.Node, shape: Shape, path: Path) -> Any:
        """It goes no deeper than the shape, so an alias that holds itself comes to an end."""
        self._lines.setdefault(path, node.start_mark.line + 1)
        self._room -= _VALUE_SIZE + len(node.value)
        if self._room < 0:
            raise self.error(path, "The aliases (*name) repeat too much. Write fewer of them.")
        if isinstance(shape, list):
            items = node.value if isinstance(node, yaml.SequenceNode) else [node]
            return [self._value(item, shape[0], (*path, index)) for index, item in enumerate(items)]
        if not isinstance(shape, dict):
            return self._scalar(node, path)
        if isinstance(node, yaml.ScalarNode) and next(iter(shape)) == "input":
            return {"input": self._scalar(node, path)}
        return self._object(node, shape, path)

    def _scalar(self, node: yaml.Node, path: Path) -> str:
        if not isinstance(node, yaml.ScalarNode):
            raise self.error(path, f"{_field(path)} must be text. Put it in quotes if it has a colon or a bracket.")
        end = node.end_mark.index
        if not node.style and (_CUT_AT_HASH.match(self._text, end) or _CUT_AT_COMMA.match(self._text, end)):
            raise self.error(path, "YAML would cut this text short at its # or comma. Put it in quotes.")
        return str(node.value)

    def _object(self, node: yaml.Node, shape: dict[str, Shape], path: Path) -> dict[str, Any]:
        known = ", ".join(shape)
        if not isinstance(node, yaml.MappingNode):
            raise self.error(path, f"Keys with values are expected here. Use these: {known}.")
        fields = {}
        seen: set[str] = set()
        for key, value in node.value:
            name = key.value if isinstance(key, yaml.ScalarNode) else "?"
            place = (*path, name)
            self._lines[place] = key.start_mark.line + 1
            if name in seen:
                raise self.error(place, f"{name} is given twice.")
            if name not in shape:
                meant = nearest(name, list(shape))
                if meant:
                    raise self.error(place, f"{shorten(name, 40)} is not known. Did you mean {meant}?")
                raise self.error(place, f"{shorten(name, 40)} is not known. Use one of: {known}.")
            seen.add(name)
            if not (isinstance(value, yaml.ScalarNode) and not value.style and value.value in _NULLS):
                fields[name] = self._value(value, shape[name], place)
        return fields


def _field(path: Path) -> str:
    return next(part for part in reversed(path) if isinstance(part, str))
