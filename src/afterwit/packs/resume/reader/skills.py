"""The skills under one heading, and the lists in which they could change places."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from afterwit.packs.resume.reader.layout import Line
from afterwit.packs.resume.reader.words import Words

_SEPARATOR = re.compile(r"[,、;•·|\t]|\s/\s|\s{2,}")
_CAPTION = re.compile(
    r"(?i)categor(?:y|ies)|type|area|skills?|technolog(?:y|ies)|level|proficiency|years|details"
    r"|类别|分类|技能(?:名称)?|(?:熟练|掌握)程度|年限"
)
_GROUP = re.compile(r"(?i)(?:languages|frameworks|databases|tools|platforms|libraries|skills|语言|框架|数据库|工具|:)$")
_KNOWS = "熟悉|熟练|精通|掌握|了解|具[备有]"
_SENTENCE = re.compile(rf"(?i)\s*(?:{_KNOWS}|(?:proficient|experienced?|familiar|skilled) (?:in|with)|I )")
_LEVEL = re.compile(
    r"(?i)expert|advanced|intermediate|beginner|basic|proficient|\d+\+? ?(?:years?|年)|精通|熟练|熟悉|了解|\W+"
)
_QUALIFIED = re.compile(r"\s*\w+(?: \w+)? (?:in|with|of|at) ")  # "Fluent in" may hold for all that follow
_LONGEST = 40  # characters of one that may change places


@dataclass
class Listed:
    """The skills of one line, under the `group` that it names. If they are `alike`, they may change places."""

    group: Words | None
    skills: list[Words]
    alike: bool


def listed(lines: list[Line]) -> Iterator[Listed]:
    """A table's first column names groups only if the table shows that it does. Otherwise each cell is a skill."""
    rows = [line.cells for line in lines if len(line.cells) > 1]
    has_captions = any(_GROUP.search(row[0].plain) or _is_captions(row) for row in rows)
    later = [cell.plain for row in rows for cell in row[1:]]
    has_lists = any(_SEPARATOR.search(cell) and ":" not in cell for cell in later)
    is_grouped = has_captions or has_lists or any(map(_LEVEL.fullmatch, later))
    for line in lines:
        first, *rest = line.cells
        if rest and is_grouped and ":" not in first.plain.rstrip(":"):
            if not _is_captions(line.cells):
                yield _list(first.strip(":"), Words.joined(rest, "\t"))
            continue
        for cell in line.cells if ":" in line.words.plain else [line.words]:
            colon = re.search(":(?!//)", cell.plain)
            yield _list(cell[: colon.start()].strip(), cell[colon.end() :]) if colon else _list(None, cell)


def _is_captions(row: list[Words]) -> bool:
    return all(_CAPTION.fullmatch(cell.plain) for cell in row)


def _list(group: Words | None, words: Words) -> Listed:
    if _SENTENCE.match(words.plain):  # a sentence is one skill
        return Listed(group, [words.strip()], alike=False)
    parts = (part[:-1] if part.text.endswith((".", "。")) else part for part in words.split(_SEPARATOR))
    skills = [part for part in parts if part.has_word]
    is_plain = all(
        len(part) < _LONGEST and not re.match(r"(?:and|or) |及|以及", part.text) and ":" not in part.plain
        for part in skills
    )
    is_plain &= not _QUALIFIED.match(words.plain)
    return Listed(
        group, skills, is_plain and not any(_LEVEL.fullmatch(part.plain) or part.text.endswith("等") for part in skills)
    )
