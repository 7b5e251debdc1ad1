"""A sentence as its subject's words, its identifiers and its values."""

import math
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

from afterwit.text import lexicon, numerals, units
from afterwit.text.figures import Figure, figures, squash
from afterwit.text.tokens import stem
from afterwit.text.unicode import HAN, plain

SLOT = "\0"
_TAKEN = "\1"  # in place of what has been read, so that offsets hold
_LONGEST = 1000
_WEEKDAYS = "mon tues wednes thurs fri satur sun"
_MONTHS = "January February March April May June July August September October November December"
_COUNTED = "[张个次台件只位名份条本辆间瓶杯套层楼人家门双项页档轮倍把部座箱包封道种颗盒]"
_WEEKDAY = re.compile(rf"(?i)\b({_WEEKDAYS.replace(' ', '|')})days?\b|周([一二三四五六日])(?![次回起律般])")
_MONTH = re.compile(rf"(?<=\w )(?:{_MONTHS.replace(' ', '|')})\b")
_DAY = re.compile(rf"(?i)(?<=月)(?:的 ?)?(\d\d?|{numerals.CHINESE}) ?[号日]|\b(\d\d?)(?:st|nd|rd|th)\b")
_SMALL_CHINESE = rf"(?<![第唯统每这同哪])(?!一次|一部分)[一二两三四五六七八九十](?={_COUNTED})"
_SMALL = re.compile(rf"(?i)(?<![a-z-])(?!one (?:of|another)){numerals.ENGLISH}(?![a-z-])|{_SMALL_CHINESE}")
_BEFORE_PERIOD = r"(?:(?<=\bfor )|(?<=\bafter )|(?<=\bup to )|(?<=\blasts )|(?<=\bhave ))an?|once an?|a (?:full|whole)"
_ONE_PERIOD = re.compile(rf"(?i)\b(?:{_BEFORE_PERIOD}) (hour|day|week|month|year)\b")
_HALF = re.compile(r"(?i)\bhalf(?= of | the )|一半")
_FREE = re.compile(r"(?i)(?<![a-z-])free(?![a-z-])|免费")
_NUMBER = rf"(?:\d+|{numerals.CHINESE})"
_NAMED_NUMBER = re.compile(
    rf"第 ?{_NUMBER}|(?<![月\d十二三])(?<!月的){_NUMBER} ?(?:号|期|栋|班(?![次车]))|(?<=[号单])\d+"
)
_CHANGED_FROM = rf"(?:(?i:from) ?|[从由]){SLOT}(?= ?to\b|[^{SLOT}，]{{0,3}}[到至为成])"
_OLD_VALUE = re.compile(rf"{_CHANGED_FROM}|(?i:instead of|,? not|rather than) {SLOT}")
_NOT_NAMES = "The|A|All|Only|About|Up|Every|In|On|At|From|After|Within|Over"
_AFTER_A_NAME = re.compile(rf"(?<![A-Za-z'])(?!(?:{_NOT_NAMES})\b)[A-Z][A-Za-z]* $")
_CONTACT = re.compile(r"(?i)(?:\b(?:is|to|at|on)|[是为到:]) ?$")
# "Refunds are paid" and "orders sent by post" tell of no event.
_PARTICIPLE = re.compile(
    r"(?i)\b(?:is|are|be|gets?)(?:n't)?(?: not| only| always| \w+ly)? \w+[dtn]e?\b|\b\w+(?:id|nt|de|ld|ght) by\b"
)
_TOKEN = re.compile(rf"[{HAN}{SLOT}]|[^\W_{HAN}]+(?:'[a-z]+)?[+#]*")
_DIRECTIONS = frozenset({"to", "from", "for", "than", "到", "至", "给", "向", "是"})


@dataclass(frozen=True)
class Value:
    """`leads` says that it stands before its subject, as a condition does: "On Sundays the shop is shut"."""

    figure: Figure
    leads: bool

    @property
    def is_calendar(self) -> bool:
        return self.figure.kind in ("date", "weekday", "day")

    def fits(self, other: "Value") -> bool:
        """Whether both could answer one question."""
        a, b = self.figure, other.figure
        if self.is_calendar or other.is_calendar:
            return self.is_calendar and other.is_calendar
        if a.kind == b.kind and (a.currency == b.currency or not (a.currency and b.currency)):
            return True
        kinds = (a.kind, b.kind)
        return "number" in kinds and "money" not in kinds and a.written is not None and b.written is not None

    def equals(self, other: "Value") -> bool:
        a, b = self.figure, other.figure
        if not self.fits(other) or a.written is None or b.written is None:
            return a.kind == b.kind and (a.agrees(b) if a.kind in ("date", "time") else a.value == b.value)
        if a.kind != b.kind:
            return a.written == b.written
        # Twelve months make a year, though not of thirty days each.
        is_in_other_unit = a.kind == "duration" and max(a.written, b.written) > 2 * min(a.written, b.written)
        return math.isclose(a.value, b.value, rel_tol=0.015 if is_in_other_unit else 1e-9)


@dataclass(frozen=True)
class Proposition:
    """`order` is the subject's words with the slots and directions among them. `is_bare` says that it names nothing."""

    subject: frozenset[str]
    order: tuple[str, ...]
    is_bare: bool
    directions: frozenset[tuple[str, str]]
    names: frozenset[str]
    values: tuple[Value, ...]
    negated: bool
    changes: bool
    adds: bool
    past: bool
    passive: bool


@lru_cache(maxsize=5000)
def read(sentence: str) -> Proposition:
    if len(sentence) > _LONGEST:  # a dump of data, which is like only itself, and would take minutes
        return replace(read(""), subject=frozenset([squash(sentence)]))
    text = plain(sentence).replace(SLOT, " ")
    changes = bool(lexicon.CHANGE.search(text))
    adds = bool(lexicon.ADDITION.search(text))
    passive = bool(lexicon.PASSIVE.search(text))
    text, names, slotted = _slots(text, changes)
    adds = adds or bool(slotted and not changes and lexicon.ONE_OF_MANY.search(sentence))
    if changes:  # "from 30 to 14 days": the old value is no part of what now holds
        for old in reversed(list(_OLD_VALUE.finditer(text))):
            del slotted[text.count(SLOT, 0, old.start())]
            text = f"{text[: old.start()]} {text[old.end() :]}"
    text = lexicon.ADDITION.sub(" ", lexicon.CHANGE.sub(" ", text))
    past = _is_past(text)
    text, denials = lexicon.DENIAL.subn(" ", text)
    negated = denials % 2 == 1
    if denials > 1:  # two seldom cancel: "Unopened goods cannot be returned" is not about goods in general
        names |= {"denied twice"}
    order = _words(text)
    content = [word for word in order if word not in _DIRECTIONS]
    places = [place for place, word in enumerate(content) if word == SLOT]
    leading = [place == index and not names for index, place in enumerate(places)]
    values = tuple(Value(figure, leads) for figure, leads in zip(slotted, leading, strict=True))
    directions = frozenset((way, word) for way, word in pairwise(order) if way in ("to", "from") and word != SLOT)
    subject = frozenset(content) - {SLOT}
    is_bare = not names and not set(_words(lexicon.PREDICATE.sub(" ", text))) - _DIRECTIONS - {SLOT}
    return Proposition(subject, order, is_bare, directions, names, values, negated, changes, adds, past, passive)


def _is_past(text: str) -> bool:
    if lexicon.PAST_TENSE.search(_PARTICIPLE.sub(" ", text)):
        return True
    return bool(re.search(r"\S [a-z]+[^e]ed\b", text)) and not lexicon.PRESENT.search(text)


def _slots(text: str, changes: bool) -> tuple[str, frozenset[str], list[Figure]]:
    """The text with a mark for each value, its identifiers, and the values."""
    names: set[str] = set()
    values: list[Figure] = []
    rest = text

    def blank(start: int, end: int, mark: str = _TAKEN) -> None:
        nonlocal rest
        rest = rest[:start] + mark + _TAKEN * (end - start - 1) + rest[end:]

    def take(figure: Figure) -> None:
        values.append(figure)
        blank(figure.start, figure.end, SLOT)

    for match in _NAMED_NUMBER.finditer(rest):
        names.add(re.sub(numerals.CHINESE, lambda number: f"{numerals.value(number[0]):g}", match[0]).replace(" ", ""))
        blank(*match.span())
    for match in _WEEKDAY.finditer(rest):
        day = _WEEKDAYS.split().index(match[1].lower()) if match[1] else "一二三四五六日".index(match[2])
        take(Figure(*match.span(), "weekday", day))
    dates = [figure for figure in figures(rest) if figure.kind == "date"]
    for match in _DAY.finditer(rest):
        if not any(date.start <= match.start() < date.end for date in dates):
            take(Figure(*match.span(), "day", numerals.value(match[1] or match[2])))
    for figure in figures(rest):
        if _is_name(rest, figure, changes):
            name = rest[figure.start : figure.end]
            names.add(squash(name) if figure.kind == "id" else name)
            blank(figure.start, figure.end)
        else:
            take(_as_year(figure, rest))
    for match in _ONE_PERIOD.finditer(rest):
        take(Figure(*match.span(), "duration", units.unit(match[1]).size, 1))
    for match in _HALF.finditer(rest):
        take(Figure(*match.span(), "percent", 50, 50))
    for match in _MONTH.finditer(rest):
        take(Figure(*match.span(), "date", (None, _MONTHS.split().index(match[0]) + 1, None)))
    for match in _SMALL.finditer(rest):
        take(Figure(*match.span(), "number", numerals.value(match[0]), numerals.value(match[0])))
    for match in _FREE.finditer(rest):
        take(Figure(*match.span(), "money", 0, 0))
    return rest.replace(_TAKEN, ""), frozenset(names), sorted(values, key=lambda figure: figure.start)


def _as_year(figure: Figure, text: str) -> Figure:
    """A bare number may be a year."""
    is_in_range = figure.kind == "number" and 1900 <= figure.value <= 2100
    if is_in_range and re.search(r"(?i)\b(?:in|since|of) $", text[: figure.start]):
        return Figure(figure.start, figure.end, "date", (int(figure.value), None, None))
    return figure


def _is_name(text: str, figure: Figure, changes: bool) -> bool:
    before, written, after = text[: figure.start], text[figure.start : figure.end], text[figure.end :]
    if figure.kind == "id":
        # An address, a phone number or a version that ends the sentence is what the sentence tells.
        is_the_point = (_CONTACT.search(before) or lexicon.PLACED.search(before)) and not re.search(r"\w", after)
        return not (is_the_point and (changes or re.search(r"@|://|^v?[\d+(][\d .()-]+$", written)))
    if figure.kind != "number" or not written.isdigit() or lexicon.PLACED.search(before):
        return False
    return bool(_AFTER_A_NAME.search(before) or lexicon.LABELS.search(before))


def _words(text: str) -> tuple[str, ...]:
    text = lexicon.FILLER.sub(lambda filler: filler[0] if filler[0] in _DIRECTIONS else " ", text)
    return tuple(word if word in _DIRECTIONS else stem(word.partition("'")[0]) for word in _TOKEN.findall(text.lower()))
