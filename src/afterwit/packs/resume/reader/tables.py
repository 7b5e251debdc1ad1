"""Turns a table's rows into plain lines. Under a row of captions, each cell's line is labelled with its field."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace

from afterwit.packs.resume import months
from afterwit.packs.resume.reader import names
from afterwit.packs.resume.reader.layout import Line
from afterwit.packs.resume.reader.words import Words

_SHORT = 45  # characters of a cell that stands beside an entry's first line


def unfolded(lines: list[Line], is_heading: Callable[[str], bool]) -> Iterator[Line]:
    captions: list[str | None] = []
    for line in lines:
        inner = line.inner or [[replace(line, cells=[cell])] for cell in line.cells]
        if is_captions(line):
            captions = [names.label(cell.text) for cell in line.cells]
            if {"employer", "position"} <= set(captions):
                captions = [caption or "other" for caption in captions]
            yield replace(line, inner=[], label="captions", cells=list(filter(None, line.cells)))
        elif captions and len(inner) == len(captions) and (line.in_table or months.find(line.text)):
            yield from _labelled(inner, captions)
        else:
            captions = [] if line.in_table or is_heading(line.text) else captions
            yield from _row(line, is_heading) if line.inner else [line]


def is_captions(line: Line) -> bool:
    labels = [names.label(cell.text) for cell in line.cells]
    if set(labels) <= {None, "other"}:
        return False
    are_pairs = len(labels) % 2 == 0 and not any(labels[1::2])
    return sum(map(bool, labels)) > max(1, len(labels) / 2 - 0.1) and not are_pairs and not re.search(r"\d", line.text)


def _labelled(inner: list[list[Line]], captions: list[str | None]) -> Iterator[Line]:
    opens = True
    for own, caption in zip(inner, captions, strict=True):
        for at, line in enumerate(_with_whole_dates(own)):
            yield replace(line, label=caption if not at or caption == "body" else None, opens=opens, after_gap=opens)
            opens = False


def _with_whole_dates(own: list[Line]) -> list[Line]:
    """A narrow cell's dates are often broken over two lines."""
    for at in range(len(own) - 1):
        both = Words.joined([own[at].words, own[at + 1].words], " ")
        if (dates := months.find(both.text)) and dates.match.start() < len(own[at].text) < dates.match.end() - 1:
            return [*own[:at], replace(own[at], cells=[both]), *own[at + 2 :]]
    return own


def _row(line: Line, is_heading: Callable[[str], bool]) -> Iterator[Line]:
    filled = [_with_whole_dates(own) for own in line.inner if own]
    are_columns = sum(len(own) > 1 and any(is_heading(one.text) for one in own) for own in filled) > 1
    if are_columns:
        for own in sorted(filled, key=lambda own: sum(len(one.text) for one in own)):
            yield from (replace(own[0], is_top=True), *own[1:])
        return
    # A short cell, such as a date at the margin, goes with the first line of the others.
    beside = [own[0] for own in filled if len(own) == 1 and not own[0].bullet]
    if len(beside) == len(filled):
        yield replace(
            beside[0], cells=[cell for one in beside for cell in one.cells], after_gap=line.after_gap, in_table=True
        )
        return
    late = [own for own in filled[1:] if len(own) < len(filled[0]) and all(len(one.text) < _SHORT for one in own)]
    rest = [one for own in filled if own not in late for one in own]
    ordered = [rest[0], *(one for own in late for one in own), *rest[1:]]
    yield from (replace(one, after_gap=not at) for at, one in enumerate(ordered))
