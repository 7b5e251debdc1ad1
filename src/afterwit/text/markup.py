"""The words of a text, apart from the Markdown, HTML or JSON escapes that they come in."""

import re
from typing import NamedTuple

from afterwit.text.unicode import HAN, plain

_TAG = r"</?[A-Za-z][^<>\n]{0,300}>"
_MARKUP = rf"{_TAG}|&#?\w{{1,8}};|\]\([^()\s]{{0,500}}\)|\\[nrt]|\[\^?\d{{1,3}}\](?!\()"
_WORD = re.compile(rf"{_MARKUP}|(?P<word>\d+(?:[.,:]\d+)*|[{HAN}]|[^\W\d_{HAN}]+|[$€£¥%<>≤≥])")
_INLINE = re.compile(r"(?i)</?(?:a|b|i|u|em|strong|span|code|mark)\b[^<>\n]*>|\]\([^()\s]*\)|\*\*|__|`")
_BREAK = re.compile(rf"{_TAG}|\\n")


class Word(NamedTuple):
    text: str
    start: int
    end: int


def words(text: str) -> list[Word]:
    """In lower case. A figure is one word, and so is a Chinese character."""
    return [Word(match[0].casefold(), *match.span()) for match in _WORD.finditer(plain(text)) if match["word"]]


def bare(text: str) -> tuple[str, ...]:
    """What two copies of a sentence have in common, however each is marked up."""
    return tuple(word.text for word in words(text))


def masked(text: str) -> str:
    """With spaces for emphasis and links, and line ends for other tags, so that offsets hold."""
    unemphasised = _INLINE.sub(lambda match: " " * len(match[0]), text)
    return _BREAK.sub(lambda match: "\n".ljust(len(match[0])), unemphasised)


def unmarked(text: str) -> str:
    """Without emphasis or tags. Data stays data."""
    line_end = r"\\n" if text.lstrip().startswith(("{", '["', "[{")) else "\n"
    return re.sub(_TAG, line_end, _INLINE.sub("", text))
