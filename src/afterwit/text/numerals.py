"""Numbers as people write them: digits, English words and Chinese numerals."""

import re

_SMALL_WORDS = """
zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
seventeen eighteen nineteen
"""
_TENS_WORDS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ENGLISH = {word: value for value, word in enumerate(_SMALL_WORDS.split())}
_ENGLISH |= {word: value * 10 for value, word in enumerate(_TENS_WORDS.split(), 2)}
_DIGITS = {character: value for value, character in enumerate("零一二三四五六七八九")} | {"〇": 0, "两": 2}
_PLACES = {"十": 10, "百": 100, "千": 1000}
SCALES = {"hundred": 1e2, "thousand": 1e3, "million": 1e6, "billion": 1e9, "万": 1e4, "亿": 1e8}

_WORD = "|".join(sorted(_ENGLISH, key=len, reverse=True))
# A comma before one or two digits is a decimal one, unless it is in a list such as "1,2 and 3" or a row of CSV.
_WITH_COMMA = r"(?:\d{1,3}(?:\.\d{3}){1,6}|\d{1,30}),\d\d?"
_DECIMAL_COMMA = rf"(?<!,){_WITH_COMMA}(?!\d|,\S|,? (?:and|or) \d+(?![,\d]))"
DIGITS = rf"\d{{1,3}}(?:,\d{{3}}){{1,6}}(?!\d)(?:\.\d+)?|{_DECIMAL_COMMA}|\d{{1,30}}(?:\.\d+)?"
ENGLISH = rf"(?:{_WORD})(?:[ -](?:{_WORD}|hundred(?: and)?|thousand)(?![a-z])){{0,6}}"
CHINESE = "[零〇一二两三四五六七八九十][零〇一二两三四五六七八九十百千万亿]{0,15}"


def value(text: str) -> float:
    """The value of a match of `DIGITS`, `ENGLISH` or `CHINESE`."""
    if text[0].isdecimal():
        return float(with_point(text))
    return _chinese(text) if text[0] in _DIGITS or text[0] in _PLACES else _english(text.lower())


def with_point(digits: str) -> str:
    """With a decimal point, and nothing between the thousands."""
    if re.fullmatch(_WITH_COMMA, digits):
        return digits.replace(".", "").replace(",", ".")
    return digits.replace(",", "")


def _english(text: str) -> float:
    total = group = 0.0
    for word in re.split("[ -]", text):
        if word == "hundred":
            group *= 100
        elif word == "thousand":
            total, group = total + group * 1000, 0
        else:
            group += _ENGLISH.get(word, 0)
    return total + group


def _chinese(text: str) -> float:
    if all(character in _DIGITS for character in text):  # read out digit by digit, as a year is
        return float("".join(str(_DIGITS[character]) for character in text))
    total = group = digit = 0.0
    place = 10.0
    for character in text:
        if character in _PLACES:
            place = _PLACES[character]
            group, digit = group + (digit or 1) * place, 0
        elif character in SCALES:
            place = SCALES[character]
            below = total if total < place else 0
            total, group, digit = total - below + (below + group + digit) * place, 0, 0
        else:
            digit = _DIGITS[character]
            place = place if digit else 10
    return total + group + digit * place / 10  # 一百五 is 150, and 一百零五 is 105
