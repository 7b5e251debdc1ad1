"""A page's sentences, each with its setting: the words around it that say what it is about."""

import re
from bisect import bisect_right
from dataclasses import dataclass

from afterwit.judge.comparer import Said
from afterwit.runtime.cached import cached_property
from afterwit.text import lexicon
from afterwit.text.sentences import sentences

_HEADING = re.compile(r"(#{1,6}) +(.*\S)")
_BOLD_LINE = re.compile(r"\*\*([^*]+)\*\*[:：]?$")
_ITEM = re.compile(r"(?:[-*•]\s|\d{1,2}[.)]\s|\d{1,2}、|[一二三四五六七八九十]、)")
_RULE = re.compile(r"\|[-:| ]+\|$")
_LINE = re.compile(r"[^\n]+")
_UNDER_HEADINGS = 7  # the level of a line in bold
_LONGEST = 120  # characters of one part of a setting


@dataclass(frozen=True)
class _Line:
    """`lead` is the question that it answers, or the line that leads into its list. `header` is its table's."""

    start: int
    headings: tuple[str, ...]
    lead: str
    header: str
    is_body: bool


@dataclass(frozen=True, eq=False)
class Page:
    """A document, or a passage of one. With no `title`, a first heading is its title."""

    id: str
    text: str
    title: str | None = None

    @cached_property
    def name(self) -> str:
        first = _HEADING.match(self.text.lstrip())
        return (self.title or (first[2].strip("# ") if first else ""))[:_LONGEST]

    @cached_property
    def sentences(self) -> list["Sentence"]:
        """Without its headings, its questions and its tables' headers."""
        told = [(start, end) for start, end in sentences(self.text) if not _asks(self.text[start:end])]
        return [self.sentence(start, end) for start, end in told if self._line(start).is_body]

    def sentence(self, start: int, end: int, text: str | None = None) -> "Sentence":
        """`text` stands in for the page's own words, as an extraction or a correction does."""
        line = self._line(start)
        headings = tuple(heading for heading in line.headings if heading != self.name)
        before = self.text[max(line.start, start - _LONGEST) : start].strip(" -*•")
        return Sentence(self, start, end, text or self.text[start:end], headings, line.lead, line.header, before)

    def _line(self, at: int) -> _Line:
        return self._lines[bisect_right(self._lines, at, key=lambda line: line.start) - 1]

    @cached_property
    def _lines(self) -> list[_Line]:
        found = [(match.start(), match[0].strip()) for match in _LINE.finditer(self.text) if match[0].strip()]
        lines = [_Line(0, (), "", "", is_body=False)]
        trail: dict[int, str] = {}
        lead = header = previous = ""
        for (start, text), (_, following) in zip(found, [*found[1:], (0, "")], strict=False):
            level, heading = _heading(text)
            if heading:
                trail = {above: title for above, title in trail.items() if above < level} | {level: heading}
            is_listed = bool(_ITEM.match(text)) or text.startswith("|")
            if _asks(previous) or previous.endswith((":", "：")):
                lead = previous[-_LONGEST:]
            elif not is_listed:
                lead = ""
            is_header = bool(_RULE.match(following))
            header = text if is_header else header if text.startswith("|") else ""
            is_body = not (heading or is_header or _RULE.match(text))
            lines.append(_Line(start, tuple(trail.values()), lead, header, is_body))
            previous = "" if heading else text
        return lines


@dataclass(frozen=True, eq=False)
class Sentence:
    """`start` and `end` are offsets into its page's text. `before` is what precedes it on its line."""

    page: Page
    start: int
    end: int
    text: str
    headings: tuple[str, ...]
    lead: str
    header: str
    before: str

    @property
    def is_heading(self) -> bool:
        """Or a table's header."""
        return self.text.strip("*") in (self.page.name, *self.headings, self.header)

    def alone(self) -> str:
        """After what it needs in order to be a sentence."""
        return " ".join(filter(None, ["" if _asks(self.lead) else self.lead, self.header, self.text]))

    def whole(self) -> str:
        """In its setting."""
        local = " ".join(filter(None, [*self.headings[-1:], self.lead, self.header, self.text]))
        return ": ".join(filter(None, [self.page.name, local]))

    def said(self) -> Said:
        """As the comparer reads it. It would blame a sentence for the one before, so sees that only if it must."""
        leans = lexicon.LEANS_ON_CONTEXT.match(self.text) or _asks(self.before) or self.before.endswith((":", "："))
        before = " ".join(filter(None, [self.lead, self.header, self.before[-_LONGEST // 2 :] if leans else ""]))
        return Said(" > ".join(filter(None, [self.page.name, *self.headings[-1:], before])), self.text)


def _heading(line: str) -> tuple[int, str]:
    if marked := _HEADING.match(line):
        return len(marked[1]), marked[2].strip("# ")[:_LONGEST]
    bold = _BOLD_LINE.match(line)
    return _UNDER_HEADINGS, bold[1][:_LONGEST] if bold else ""


def _asks(text: str) -> bool:
    return text.rstrip("*_ ").endswith(("?", "？"))
