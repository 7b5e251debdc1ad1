"""Cuts a document into the passages that are worth a fact."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from afterwit.memory.facts import ENDS_ASKING
from afterwit.memory.retain.items import Item
from afterwit.text import boilerplate, dialogue
from afterwit.text.dialogue import Turn
from afterwit.text.sentences import Offsets, passages
from afterwit.text.tokens import count_tokens
from afterwit.text.unicode import HAN, shorten

_LONGEST_TURN = 200  # tokens; the encoder reads little more
_LONGEST_ANSWER = 1000  # tokens of a row that makes one fact
_LONGEST_TRAIL, _LONGEST_HEADER = 200, 1000  # characters
# What an app was told from memory, and sends back in its transcript.
_ECHO = re.compile(
    r"^(?:These facts may help you answer\.|Follow these notes from the app's"
    r"|以下事实可用于回答。|请遵守负责人的以下).*"
    r"|<(fact(?= from=)|note|belief|mental_model|afterwit_brief|hindsight_memories|relevant_memories)\b[^<>]*>"
    r"(?:(?!<\1)(?s:.))*?</\1>",
    re.MULTILINE,
)
_BREAK = re.compile(r"\r?\n")
_WRAP = re.compile(rf"(?<=[\w,;，、])\r?\n(?=[a-z(]\w* )|(?<=[^\n]{{25}}[{HAN}，、])\r?\n(?=[{HAN}][^\n：]{{8}})")
_HEADING = re.compile(r"^```(?s:.*?)^```|^(#{1,6}) +(.*\S)", re.MULTILINE)
_UNDERLINED = re.compile(
    r"^```(?s:.*?)^```|(?:\A|(?<=\n\n))([^\s#|>-].{0,200})\n(?:(={3,})|-{3,})[ \t]*$", re.MULTILINE
)
_TABLE = re.compile(r"^(\|.*\|)[ \r]*\n\|[-:| ]+\|[ \r]*(?:\n\|.*)+", re.MULTILINE)
_QUESTION = re.compile(r"^(?:\*\*)?(?:Q\d*|Question|问题?\d*)[:：]", re.MULTILINE)
_LAST_QUESTION = re.compile(r"""[?？]["”']?\s*(?:[\[(（][^\[\]()（）]*[\])）]\s*)?$""")
_YES_OR_NO = re.compile(r"(?i)(?:yes|yeah|yep|nope|sure|ok|okay|fine)\b|好|可以|嗯")


@dataclass(frozen=True)
class Passage:
    """`text` is the document's from `start` to `end`, after the speaker's label if it does not start with that."""

    item: Item
    turn: Turn
    start: int
    end: int
    text: str
    section: str | None
    threaded: bool


def asking(text: str) -> int:
    """`ENDS_ASKING` if it ends on a question, and 1 if it holds one."""
    return ENDS_ASKING if _LAST_QUESTION.search(text[-400:]) else int("?" in text or "？" in text)


def split(items: list[Item], speakers: Collection[str] = (), asked: bool = False) -> tuple[list[str], list[Passage]]:
    """Each item's text, and the passages of those texts as lines of one.

    When appending, `speakers` have spoken, and the last may have `asked`.
    """
    texts, turns_by_item = _turns(items, speakers)
    spoken = []
    for text, turns in zip(texts, turns_by_item, strict=True):
        spoken += [(turn, text[turn.body : turn.end].strip()) for turn in turns]
    threaded = bool(speakers) or _is_dialogue(spoken)
    repeats = Counter(body for turn, body in spoken if turn.role in ("assistant", "tool"))
    kept = []
    offset = 0
    for item, text, turns in zip(items, texts, turns_by_item, strict=True):
        outline = _Outline(text) if item.title is None else _PageOutline(text, item)
        for turn in turns:
            body = text[turn.body : turn.end].strip()
            answers = asked if turn.speaker else bool(item.context)  # a bare "Yes" then says something
            asked = bool(turn.speaker) and asking(body) == ENDS_ASKING
            is_canned = turn.role != "user" and repeats[body] > 2
            if turn.role == "system" or is_canned:
                continue
            for start, end in _pieces(text, turn, outline):
                piece = text[max(start, turn.body) : end]
                section = None if turn.speaker else outline.over(start)
                is_answer = answers and turn.role != "tool" and (not turn.speaker or _YES_OR_NO.match(piece))
                is_answer = is_answer or (item.title is not None and asking(section or "") == ENDS_ASKING)
                if is_answer or not dialogue.says_nothing(piece, routine=turn.role == "tool"):
                    label = f"{turn.speaker}: " if turn.speaker and start > turn.start else ""
                    place = (offset + start, offset + end, label + text[start:end])
                    kept.append(Passage(item, turn, *place, section, threaded and bool(turn.speaker)))
        offset += len(text) + 1
    return texts, kept


def _turns(items: list[Item], speakers: Collection[str]) -> tuple[list[str], list[list[Turn]]]:
    """Each item's text, and its turns: those of its messages, or else those that the text shows."""
    pairs = [item.text() for item in items]
    if items[0].prose or "lesson" in items[0].metadata:  # an owner's answer is theirs, whomever it quotes
        shown = [[Turn(0, 0, len(text))] for text, _ in pairs]
    else:
        shown = dialogue.turns(["" if listed else text for text, listed in pairs], speakers)
    return [text for text, _ in pairs], [listed or turns for (_, listed), turns in zip(pairs, shown, strict=True)]


def _is_dialogue(spoken: list[tuple[Turn, str]]) -> bool:
    """Whether someone speaks twice, has a role or asks."""
    voices = [turn.speaker for turn, _ in spoken if turn.speaker]
    return len(set(voices)) < len(voices) or any(turn.role or (turn.speaker and asking(body)) for turn, body in spoken)


def _pieces(text: str, turn: Turn, outline: "_Outline") -> Iterator[Offsets]:
    edges = [turn.body, *(at for echo in _ECHO.finditer(text, turn.body, turn.end) for at in echo.span()), turn.end]
    for start, end in zip(edges[::2], edges[1::2], strict=True):
        part = text[start:end]
        if not turn.speaker:
            yield from outline.passages(start, end)
        elif count_tokens(part) > _LONGEST_TURN:
            yield from ((turn.start if first == turn.body else first, last) for first, last in _prose(text, start, end))
        elif part.strip():
            yield turn.start if start == turn.body else end - len(part.lstrip()), start + len(part.rstrip())


def _prose(text: str, start: int, end: int) -> list[Offsets]:
    part = text[start:end]
    # Break by break, since one search through a book would hold up every other thread.
    unwrapped = _BREAK.sub(lambda at: " " * len(at[0]) if _WRAP.match(part, at.start()) else at[0], part)
    if re.fullmatch(r"#{1,6} .*\s*", unwrapped) and end < len(text):
        return []  # a heading over other headings
    return [(start + first, start + last) for first, last in passages(unwrapped)]


class _Heading(NamedTuple):
    start: int
    end: int
    level: int
    title: str


class _Outline:
    """A Markdown text's headings and tables, without which a passage may not say what it is about."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._headings = self._find_headings()
        self._starts = [heading.start for heading in self._headings]
        self._breaks = sorted([*self._starts, *(match.start() for match in _QUESTION.finditer(text))])
        self._tables = [(table.end(1), table.end(), table[1]) for table in _TABLE.finditer(text)]  # body, and header
        self._trails: list[list[_Heading]] = [[]]  # the headings in force after each
        for heading in self._headings:
            above = [earlier for earlier in self._trails[-1] if earlier.level < heading.level]
            self._trails.append([*above, heading])

    def _find_headings(self) -> list[_Heading]:
        marked = (match for match in _HEADING.finditer(self._text) if match[1])
        return [_Heading(*match.span(), len(match[1]), match[2].strip("# ")) for match in marked]

    def passages(self, start: int, end: int) -> Iterator[Offsets]:
        breaks = self._breaks[bisect_right(self._breaks, start) : bisect_left(self._breaks, end)]
        for first, last in zip([start, *breaks], [*breaks, end], strict=True):
            yield from _prose(self._text, first, last)

    def over(self, at: int) -> str | None:
        return shorten(" > ".join([*self._trail(at)[-2:], *self._header(at)]), _LONGEST_TRAIL) or None

    def _trail(self, at: int) -> list[str]:
        return [heading.title for heading in self._trails[bisect_right(self._starts, at)] if heading.end <= at]

    def _header(self, at: int) -> list[str]:
        table = bisect_right(self._tables, (at,)) - 1
        return [self._tables[table][2]] if table >= 0 and at < self._tables[table][1] else []


class _PageOutline(_Outline):
    """A loaded page's. Its title leads every section, and neither its headings nor its boilerplate are in a passage."""

    def __init__(self, text: str, item: Item) -> None:
        super().__init__(text)
        self._item = item
        headings = [(heading.start, heading.end) for heading in self._headings]
        self._left_out = sorted([*headings, *boilerplate.spans(text, item.title or "")])

    def _find_headings(self) -> list[_Heading]:
        lined = (match for match in _UNDERLINED.finditer(self._text) if match[1])
        underlined = [_Heading(*match.span(), 1 if match[2] else 2, match[1].strip()) for match in lined]
        front = boilerplate.FRONT_MATTER.match(self._text)
        body = front.end() if front else 0
        return sorted(heading for heading in (*super()._find_headings(), *underlined) if heading.start >= body)

    def passages(self, start: int, end: int) -> Iterator[Offsets]:
        if self._item.is_answer_row:
            question, gap, _ = self._text.partition("\n\n")
            start = max(start, len(question + gap))
            answer = self._text[start:end].rstrip()
            if answer and count_tokens(answer) <= _LONGEST_ANSWER:
                yield start, start + len(answer)
                return
        for first, last in [*self._left_out, (end, end)]:
            if start < min(first, end):
                yield from filter(self._says_more_than_title, super().passages(start, min(first, end)))
            start = max(start, last)

    def _says_more_than_title(self, place: Offsets) -> bool:
        text = self._text[slice(*place)]
        return text.strip("* ") != self._item.title or text == self._text.strip()

    def over(self, at: int) -> str | None:
        title = self._item.title or ""
        if self._item.is_answer_row:
            trail = [self._item.metadata.get("category", "")]
        else:
            trail = [heading for heading in self._trail(at) if heading != title][-2:]
        headings = shorten(" > ".join(filter(None, trail)), _LONGEST_TRAIL)
        headers = [shorten(header, _LONGEST_HEADER) for header in self._header(at)]
        return " > ".join(filter(None, [title, headings, *headers])) or None
