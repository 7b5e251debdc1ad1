"""Figures as they are spoken, put into digits, so that "half past six" is not taken for another time than 6:30."""

import re
from collections.abc import Callable

from afterwit.text import numerals
from afterwit.text.figures import Figure, figures
from afterwit.text.unicode import plain

_NUMBER = rf"(?:\d{{1,3}}|{numerals.ENGLISH})"
_DIGIT = "[零一二三四五六七八九]"
_MINUTES = {"half past": 30, "quarter past": 15, "quarter to": -15}
_SPANS = {
    "half a dozen": "6",
    "a dozen": "12",
    "(?:a (?:full |whole )?)?decade": "10 years",
    "(?:a )?fortnight": "14 days",
    "three quarters of an hour": "45 minutes",
    "(?:a )?quarter of an hour": "15 minutes",
    "an hour and a half": "90 minutes",
    "half(?: a |[ -])year": "6 months",
    "twice": "2 times",
}
_FORMAL = str.maketrans("壹贰叁肆伍陆柒捌玖拾佰仟", "一二三四五六七八九十百千")
_COUNTED = "[节堂笔次倍位名人张件台份本条辆瓶杯盒间门只套层楼页项趟站]|个(?![月小钟星礼工自半])"
# "A day" may be 24 hours, or only a rate's.
_ONE = re.compile(r"(?i)\b(?:an?|one|another|next|per|each)(?: \w+){0,2}? (hour|day|night|week|month|year)\b")
_DAY_AND_MONTH = re.compile(r"(?<![\d/])([1-3]?\d)/([0-3]?\d)(?!\d)")


def _digits(number: str) -> str:
    return f"{numerals.value(number):.12g}"


def _clock(match: re.Match[str]) -> str:
    hour, minute = divmod(int(numerals.value(match[2])) * 60 + _MINUTES[match[1].lower()], 60)
    return f"{hour or 12}:{minute:02}"


def _with_half_day(match: re.Match[str]) -> str:
    minute = f":{int(numerals.value(match[2])):02}" if match[2] else ""
    return f"{_digits(match[1])}{minute} {'am' if match[3] else 'pm'}"


def _decimal(match: re.Match[str]) -> str:
    return f"{_digits(match[1])}.{''.join(map(_digits, match[2]))}"


def _discount(match: re.Match[str]) -> str:
    return f"{'.'.join(map(_digits, match[1]))}折"


# In order: a later rule reads what an earlier one wrote.
_RULES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    *((rf"\b{words}\b", digits) for words, digits in _SPANS.items()),
    (rf"\b(?:a )?({'|'.join(_MINUTES)}) ({_NUMBER})\b", _clock),
    (
        r"\b(\d\d?|[a-z]+(?<!twenty))(?:[:. -](\d\d|fifteen|thirty|forty-five))?(?: o'clock)? "
        r"(?:in the (morning)|in the (?:afternoon|evening)|at night)\b",
        lambda match: _with_half_day(match) if re.fullmatch(_NUMBER, match[1], re.IGNORECASE) else match[0],
    ),
    (r"\ban? (day|week|month|year) and a half\b", r"1.5 \1s"),
    (r"\bhalf(?= (?:price|off)\b)", "50%"),
    (r"\ba quarter(?= off\b)", "25%"),
    (rf"\b({_NUMBER}) and a half\b", lambda match: f"{_digits(match[1])}.5"),
    (rf"(?<![.£\d])\b({_NUMBER})(?: pence|p)\b", lambda match: f"£{numerals.value(match[1]) / 100:.2f}"),
    (r"(?<![\d-])\d(?:-\d){2,}(?![\d-])", lambda match: match[0].replace("-", "")),
    (r"(?<=\d)¢", " cents"),
    (r"\b(\d+) ?(g|m|t)(?:ig|ega|era)(?:a?byte)?s?\b", r"\1 \2B"),
    (r"\b(\d+)(?-i:([GT]))\b", r"\1\2B"),
    (rf"\b(?!one\b(?![ -](?:hundred|thousand))){numerals.ENGLISH}\b", lambda match: _digits(match[0])),
    (r"\b(\d+) (?:full|whole|more|further|extra) (?=(?:hour|day|week|month|year)s\b)", r"\1 "),
    (r"[壹贰叁肆伍陆柒捌玖拾佰仟]+(?=[万元])", lambda match: match[0].translate(_FORMAL)),
    (rf"(?<=百分之)({numerals.CHINESE})点({_DIGIT}+)", _decimal),
    (rf"({numerals.CHINESE})点({_DIGIT}+)(?=[元米折倍]|公[斤里])", _decimal),
    (rf"(?<![\d.])({_DIGIT}{{2}}|[1-9]{{2}})折", _discount),
    (rf"({_DIGIT})成(?![员人本功为熟年都])", lambda match: f"{_digits(match[1])}0%"),
    (rf"(?<![第周期])(?!一[^十百千万])({numerals.CHINESE})(?={_COUNTED})", lambda match: _digits(match[1])),
]
_COMPILED = [(re.compile(pattern, re.IGNORECASE | re.ASCII), written) for pattern, written in _RULES]


def in_digits(text: str) -> str:
    text = text.replace("’", "'")
    for pattern, written in _COMPILED:
        text = pattern.sub(written, text)
    return text


def gives(text: str, figure: Figure) -> bool:
    """Whether any reading of a text in digits has this figure. It must agree both ways, or 1.5% would do for 1.45%."""
    return any(figure.agrees(other) and other.agrees(figure) for other in _readings(text))


def _readings(text: str) -> list[Figure]:
    stated = figures(text)
    implied = [f"1 {unit}" for unit in _ONE.findall(text)]
    implied += ["1"] * bool(re.search(r"(?i)\b(?:one|once|single)\b|[一每]", text))
    for first, second in _DAY_AND_MONTH.findall(plain(text)):
        implied += [f"{month}月{day}日" for month, day in ((first, second), (second, first)) if 1 <= int(month) <= 12]
    for figure in stated:
        if figure.kind == "discount":  # 八折 is 80% of the price, and 20% off
            implied += [f"{figure.value * 10:g}%", f"{100 - figure.value * 10:g}%"]
        elif figure.kind == "percent" and 0 < figure.value < 100:
            implied += [f"{figure.value / 10:g}折", f"{10 - figure.value / 10:g}折"]
    return stated + [figure for reading in implied for figure in figures(reading)]
