"""Where an edit of a document falls in the file that it was loaded from."""

import csv
import html
import re
from typing import NamedTuple

from afterwit.fixes import page_text
from afterwit.fixes.records import Edit
from afterwit.text.unicode import HAN

_LINE_END = re.compile(r"\r\n?|\n")
_MARKUP = re.compile(r"<!--.*?-->|<[/!?]?[A-Za-z][^<>]*>|&#?\w+;|.", re.DOTALL)
_WORD = re.compile(rf"[{HAN}]|[^\W_{HAN}]+")
_GAP = r"[\W_]{0,200}?"  # where the two formats differ: in spacing, emphasis, quotes and the edges of cells
_LINK = re.compile(r"(?<=\])\([^()\s]*\)")


class Change(NamedTuple):
    start: int
    end: int
    text: str


def in_text(source: str, loaded: str, edit: Edit) -> Change | None:
    """`loaded` is the document's text, which has no byte order mark, and "\\n" for each line end."""
    at = edit.start
    if _LINE_END.sub("\n", source).removeprefix("\ufeff") != loaded:  # as when a secret in it was redacted
        return _by_words(source, edit) if edit.old else None
    if at is None or loaded[at : at + len(edit.old)] != edit.old:
        return None
    start, end, text = page_text.changed_words(edit.old, edit.new) if edit.old else (0, 0, f"\n\n{edit.new}")
    first, last = _offset(source, at + start), _offset(source, at + end)
    nearest = _LINE_END.findall(source, first)[:1] or _LINE_END.findall(source)[-1:] or ["\n"]
    return Change(first, last, _LINE_END.sub(nearest[0], text))


def _offset(source: str, at: int) -> int:
    at += source.startswith("\ufeff")
    for pair in re.finditer("\r\n", source):
        if pair.start() >= at:
            break
        at += 1
    return at


def _by_words(shown: str, edit: Edit) -> Change | None:
    """Only if the old words are there exactly once, and those that change are there as the document has them."""
    start, end, text = page_text.changed_words(edit.old, edit.new)
    if start == end:  # words that are only put in need some to hold on to
        start, end, text = 0, len(edit.old), edit.new
    before, after = (_WORD.findall(_LINK.sub("", part)) for part in (edit.old[:start], edit.old[end:]))
    changed = r"\s+".join(map(re.escape, edit.old[start:end].split(" ")))
    parts = [*map(re.escape, before), f"({changed})", *map(re.escape, after)]
    found = list(re.finditer(rf"(?<![A-Za-z\d]){_GAP.join(parts)}(?![A-Za-z\d])", shown))
    return Change(*found[0].span(1), text) if len(found) == 1 else None


def in_html(source: str, edit: Edit) -> Change | None:
    """The words that change must not have a tag among them."""
    shown, spans = [], []
    for piece in _MARKUP.finditer(source):
        is_tag = len(piece[0]) > 1 and piece[0][0] == "<"
        for character in "" if is_tag else html.unescape(piece[0]):
            shown.append(character)
            spans.append(piece.span())
        if is_tag and not re.match(r"</?(?:a|b|i|u|em|strong|span|code|mark|small)\b", piece[0]):
            shown.append(" ")
            spans.append(piece.span())
    change = _by_words("".join(shown), edit)
    if not change or source.count(edit.old) > 1:
        return None
    start, end = spans[change.start][0], spans[change.end - 1][1]
    return None if "<" in source[start:end] else Change(start, end, html.escape(change.text, quote=False))


def in_csv(source: str, edit: Edit) -> Change | None:
    """Within one field, which is put in quotes if it now needs them."""
    change = _by_words(source, edit)
    if not change:
        return None
    delimiter = _delimiter(source)
    fields = re.finditer(rf'\ufeff?("(?:[^"]|"")*"|[^{delimiter}\r\n]+)', source)
    field = next((field for field in fields if field.start(1) <= change.start and change.end <= field.end(1)), None)
    if not field:
        return None
    text = change.text.replace("\\|", "|")
    if field[1].startswith('"'):
        return change._replace(text=text.replace('"', '""'))
    if not re.search(f'["{delimiter}]', text):
        return change._replace(text=text)
    whole = source[field.start(1) : change.start] + text + source[change.end : field.end(1)]
    return Change(*field.span(1), '"' + whole.replace('"', '""') + '"')


def _delimiter(source: str) -> str:
    first = next((line for line in source.splitlines() if re.search("[,;\t]", line)), "")
    return max(",;\t", key=lambda delimiter: len(next(csv.reader([first], delimiter=delimiter), [])))
