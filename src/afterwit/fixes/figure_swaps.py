"""Puts the figures of the owner's answer into a page's sentence, written as the page writes them."""

import math
import re
from dataclasses import dataclass, replace
from itertools import permutations

from afterwit.text import asks, numerals, weekdays
from afterwit.text.figures import Figure, figures
from afterwit.text.tokens import terms
from afterwit.text.unicode import plain

_RANGE = re.compile(r" ?(?:-|–|—|~|to|until|and|到|至) ?")
_CHANGE = re.compile(r"(?i)(?:\bfrom|从|由) ?$")
_CLAUSE_END = re.compile(r"[,;](?!\d)|[，；。、|]|\.\s| and | or | but ")
_NUMERAL = re.compile(rf"(?i){numerals.DIGITS}|\b(?:{numerals.ENGLISH})\b|{numerals.CHINESE}")
_KIND_OF_DAY = re.compile("(?i)business|working|calendar|工作日|自然日")
_COUNTED = re.compile(r"(?i)(?<= )(second|minute|hour|day|night|week|month|year|dollar|euro|mile)s?$")
_LATE_HOUR = re.compile(r"(?<!\d)(?:1[3-9]|2[0-4]):\d\d")
_HALF_DAY = re.compile(r"(?i)(?P<gap> ?)(?P<half>[ap])(?P<rest>\.?m\.?)$")
_PART_OF_DAY = re.compile("凌晨|清晨|早上|早晨|上午|中午|下午|傍晚|晚上|晚间|夜里|早|晚")
_PARTS_OF_DAY = ((6, "凌晨"), (12, "上午"), (13, "中午"), (18, "下午"), (24, "晚上"))  # each up to that hour
_MOST_FIGURES = 3  # of one answer are placed
_MOST_TARGETS = 8
_FAR_MINUTES = 360  # count as much as a tenfold amount


@dataclass(frozen=True)
class _Value:
    """A figure, or a range of two, in its text."""

    text: str
    parts: tuple[Figure, ...]

    @property
    def start(self) -> int:
        return self.parts[0].start

    @property
    def end(self) -> int:
        return self.parts[-1].end

    @property
    def last(self) -> Figure:
        return self.parts[-1]

    @property
    def words(self) -> str:
        return self.text[self.start : self.end]

    def of(self, figure: Figure) -> str:
        return self.text[figure.start : figure.end]

    def is_among(self, others: list[Figure]) -> bool:
        return all(any(map(part.agrees, others)) for part in self.parts)

    @property
    def clause(self) -> str:
        ends = list(_CLAUSE_END.finditer(self.text))
        start = max((found.end() for found in ends if found.end() <= self.start), default=0)
        end = min((found.start() for found in ends if found.start() >= self.end), default=len(self.text))
        return self.text[start:end]


def _values(text: str) -> list[_Value]:
    values: list[_Value] = []
    for figure in _figures(text):
        before = values[-1] if values else None
        if before and len(before.parts) == 1 and _RANGE.fullmatch(plain(text), before.end, figure.start):
            is_change = _CHANGE.search(text, 0, before.start) and figure.kind not in ("time", "date")
            if not is_change and _is_like(before.last, figure):
                values[-1] = _Value(text, (before.last, figure))
                continue
        values.append(_Value(text, (figure,)))
    return values


def _figures(text: str) -> list[Figure]:
    """Beside "22:00", "8:00" is in the morning."""
    found = figures(text)
    if not _LATE_HOUR.search(plain(text)):
        return found
    are_clocks = [figure.kind == "time" and ":" in plain(text[figure.start : figure.end]) for figure in found]
    return [_by_the_clock(figure) if is_clock else figure for figure, is_clock in zip(found, are_clocks, strict=True)]


def _by_the_clock(figure: Figure) -> Figure:
    early = min(figure.value)
    return replace(figure, value=frozenset([early if early >= 60 else max(figure.value)]))


def _is_like(one: Figure, other: Figure) -> bool:
    are_amounts = one.written is not None and other.written is not None
    return one.kind == other.kind or (are_amounts and "number" in (one.kind, other.kind))


def new_figures(sentence: str, right: str) -> list[Figure]:
    known = _figures(sentence)
    return [figure for figure in _figures(right) if not any(map(figure.agrees, known))]


def swaps(sentence: str, right: str, asked: str, header: str = "") -> list[str]:
    """The ways to put them in, the likeliest first. `header` is that of the sentence's table."""
    own = _values(sentence)[:_MOST_TARGETS]
    told = [value for value in _values(right) if any(_is_like(value.last, target.last) for target in own)]
    news = [value for value in told if not value.is_among(_figures(sentence) + figures(asked))]
    news = (news or told[:1])[: min(_MOST_FIGURES, len(own))]
    if not news:
        return _with_weekday(sentence, right)
    scored = []
    for targets in permutations(own, len(news)):
        pairs = list(zip(news, targets, strict=True))
        if all(_is_like(new.last, target.last) for new, target in pairs):
            fit = sum(_fit(new, target, asked, header) for new, target in pairs)
            scored.append((fit, _swapped(sentence, pairs, asked)))
    ranked = sorted(scored, key=lambda way: -way[0])
    # Where the likeliest place has that figure already, the sentence is wrong in some other way.
    if ranked and ranked[0][1] == sentence:
        return []
    return list(dict.fromkeys(text for _, text in ranked if text != sentence))


def _with_weekday(sentence: str, right: str) -> list[str]:
    own, told = list(weekdays.named(sentence)), list(weekdays.named(right))
    if len(own) != 1 or len(told) != 1 or own[0][2] == told[0][2]:
        return []
    return [sentence[: own[0][0]] + right[told[0][0] : told[0][1]] + sentence[own[0][1] :]]


def _fit(new: _Value, target: _Value, asked: str, header: str) -> float:
    """How likely it is that the owner's figure is about the same thing as the page's."""
    column = header.split("|")[target.text.count("|", 0, target.start) :][:1]
    around = " ".join([target.clause, *column])
    spoken_of = _subject(f"{asked} {new.clause}")
    shared = len(_subject(around) & spoken_of)
    fit = min(3, shared) + shared / max(1, len(_subject(around)))
    fit += bool(_neighbours(new) & _neighbours(target))
    fit += (new.last.kind == target.last.kind) + (len(new.parts) == len(target.parts))
    if (aspect := asks.exact_aspect(asked)) and aspect == asks.exact_aspect(around):
        fit += 2
    if target.is_among(figures(asked)):  # it says which case is meant
        fit -= 3
    if target.is_among(figures(new.clause)) and not new.is_among(list(target.parts)):
        fit -= 0.5
    return fit - _distance(new.last, target)


def _subject(text: str) -> set[str]:
    return {term for term in terms(text) if not term[0].isdigit()}


def _neighbours(value: _Value) -> set[str]:
    before = re.search(r"[A-Za-z]+(?= $)|\w$", value.text[: value.start])
    after = re.match(r" [A-Za-z]+|\w", value.text[value.end :])
    return {found[0].casefold() for found in (before, after) if found}


def _distance(new: Figure, target: _Value) -> float:
    """A figure that has changed is seldom far from what it was."""
    if new.kind == "time":
        minutes: int = min(abs(one - other) for part in target.parts for one in new.value for other in part.value)
        return minutes / _FAR_MINUTES
    old = target.last
    if not (new.written and old.written):
        return 0
    ratio = new.value / old.value if new.kind == old.kind else new.written / old.written
    return abs(math.log10(abs(ratio)))


def _swapped(sentence: str, pairs: list[tuple[_Value, _Value]], asked: str) -> str:
    changes = [change for new, target in pairs for change in _changes(new, target, asked)]
    for start, end, words in sorted(changes, reverse=True):
        if sentence[end - 1] == "." and not words.endswith(".") and end == len(sentence):
            words += "."  # that of "p.m." ended the sentence too
        sentence = sentence[:start] + words + sentence[end:]
    return sentence


def _changes(new: _Value, target: _Value, asked: str) -> list[tuple[int, int, str]]:
    if len(new.parts) > len(target.parts):
        return [(target.start, target.end, new.words)]
    if len(new.parts) == len(target.parts):
        if len(new.parts) == 2 and new.last.written and not _keeps_unit(new, new.last, target, target.last):
            return [(target.start, target.end, new.words)]
        pairs = list(zip(new.parts, target.parts, strict=True))
    elif new.last.kind in ("time", "date"):
        pairs = [(new.last, _edge(new, target, asked))]
    else:  # one amount, where the page has a range
        return [(target.start, target.end, _written(new, new.last, target, target.last))]
    return [(old.start, old.end, _written(new, one, target, old)) for one, old in pairs if not _is_same(one, old)]


def _is_same(new: Figure, old: Figure) -> bool:
    return new.agrees(old) and old.agrees(new)


def _edge(new: _Value, target: _Value, asked: str) -> Figure:
    """The end of a range that one time or date is meant for."""
    first, last = target.parts
    edges = {"time:start": first, "time:end": last}
    for aspect in (asks.exact_aspect(new.clause), asks.exact_aspect(asked)):
        if aspect in edges:
            return edges[aspect]
    return min(last, first, key=lambda part: _distance(new.last, _Value(target.text, (part,))))


def _written(new: _Value, figure: Figure, target: _Value, old: Figure) -> str:
    words, model = new.of(figure), target.of(old)
    if old.start and figure.written and re.match("[A-Z][a-z]", words):  # it opened the owner's sentence
        words = words[0].lower() + words[1:]
    if figure.kind == "time":
        return _time(figure, old, model) or words
    if figure.kind == "date":
        return _date(figure, old, model) or words
    numeral = _NUMERAL.search(plain(model))
    if figure.written is None or not numeral or not _keeps_unit(new, figure, target, old):
        return words
    number = _number(figure.written, numeral[0], words)
    rest = _COUNTED.sub(r"\1" if figure.written == 1 else r"\1s", model[numeral.end() :])
    return model[: numeral.start()] + number + rest


def _keeps_unit(new: _Value, figure: Figure, target: _Value, old: Figure) -> bool:
    """Whether the page's own unit is right for the new amount."""
    model = plain(target.of(old))
    if figure.written is None or old.written is None or min(figure.written, old.written) < 0:
        return False
    if re.search(r"(?i)thousand|million|billion|[万亿半]|\dk\b", model):
        return False
    if figure.kind == "number" or old.kind == "number":
        return True
    kind_of_day = _KIND_OF_DAY.search(new.of(figure))
    if (kind_of_day and kind_of_day[0] not in model) or figure.currency != old.currency:
        return False
    return math.isclose(figure.value * old.written, old.value * figure.written)


def _number(amount: float, model: str, words: str) -> str:
    """`model` is the page's numeral, and `words` the owner's figure."""
    if not model[0].isdecimal() and (numeral := _NUMERAL.search(plain(words))) and amount <= 100:
        return numeral[0]
    own_decimals = len(f"{amount:f}".rstrip("0").partition(".")[2])
    has_cents = bool(re.search(r"\.\d\d$", model) or re.search(r"\.\d0\b", words))
    decimals = max(own_decimals, 2 if has_cents else 0)
    is_grouped = "," in model or ("," in words and not re.search(r"\d{4}", model))
    return f"{amount:{',' if is_grouped else ''}.{decimals}f}"


def _time(new: Figure, old: Figure, model: str) -> str | None:
    """An hour with no half of the day is in the same half as the old one."""
    _, minutes = min((abs(one - other), one) for one in new.value for other in old.value)
    hour, minute = divmod(minutes, 60)
    clock = re.search(r"(\d{1,2})(?:([:.：])\d\d)?", model)
    part = _PART_OF_DAY.match(model)
    half = _HALF_DAY.search(model)
    lead = next(name for until, name in _PARTS_OF_DAY if hour < until) if part else ""
    shown = hour % 12 or 12 if half or (part and not (clock and int(clock[1]) > 12)) else hour
    if re.search("[点时]", model):
        return f"{lead}{shown}{'时' if '时' in model else '点'}{f'{minute}分' if minute else ''}"
    if not clock:
        return None
    digits = f"{shown:02}" if clock[1].startswith("0") else str(shown)
    if minute or clock[2] or not half:
        digits += f"{clock[2] or ':'}{minute:02}"
    if not half:
        return lead + digits
    letter = "ap"[hour >= 12]
    return digits + half["gap"] + (letter.upper() if half["half"].isupper() else letter) + half["rest"]


def _date(new: Figure, old: Figure, model: str) -> str | None:
    year, month, day = (part or was for part, was in zip(new.value, old.value, strict=True))
    if numeric := re.fullmatch(r"\d{4}([-/.])\d{1,2}\1\d{1,2}", model):
        return f"{year}{numeric[1]}{month:02}{numeric[1]}{day:02}"
    if "月" in model:
        return "".join(f"{part}{unit}" for part, unit in ((year, "年"), (month, "月"), (day, "日")) if part)
    return None
