"""English dates, and those written in digits."""

import re
from dataclasses import replace
from datetime import date
from typing import cast

from afterwit.text import numerals
from afterwit.text.dates import periods as p
from afterwit.text.dates.grammar import Rule, Words
from afterwit.text.dates.periods import DAY, Days, Grain, Period
from afterwit.text.unicode import HAN

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)(?![a-z])"
)
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_WEEKDAY = r"\b(?P<weekday>(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?)\b"
_UNIT = r"(?P<unit>day|weekend|week|wk|fortnight|month|quarter|year|yr|decade|centur(?:y|ie))s?\b"
_COUNT = r"\b(?P<n>\d{1,4}|an?)[ -]?"
_NTH = r"(?:st|nd|rd|th)"
_DAY = rf"(?P<day>\d\d?){_NTH}?(?![\d%a-z]|[:.]\d| ?[ap]\.?m\b| (?:day|week|month|year|hour|min|people|time)s?\b)"
_FRESH = r"(?<![\w$€£¥#])(?<!\d[.,:/])"
_STEPS = dict.fromkeys(("last", "previous", "past", "prior"), -1) | dict.fromkeys(("this", "current"), 0)
_STEPS |= dict.fromkeys(("next", "following", "coming", "upcoming"), 1)
_STEP = rf"\b(?:the |this )?(?P<step>{'|'.join(_STEPS)})"
_PARTS = {"early": 0, "earlier": 0, "start": 0, "beginning": 0, "mid": 1, "middle": 1, "late": 2, "later": 2, "end": 2}
_SIDES = {
    "until": r"(?:as late as|on or before|up (?:to|until)|until|till|by|no later than|< ?=)",
    "since": r"(?:since|as early as|(?:starting|beginning)(?: on| from| in)?|(?:on|in) or after|no earlier than|> ?=)",
    "before": r"(?:before|prior to|earlier than|less than|<)",
    "after": r"(?:after|later than|greater than|>)",
}
_SEASONS = {"spring": 0, "summer": 1, "autumn": 2, "fall": 2, "winter": 3}
_HOLIDAYS = {
    "new year'?s? eve": p.yearly(12, 31),
    "new year(?:'?s|'?s? day)": p.yearly(1, 1),
    "valentine'?s(?: day)?": p.yearly(2, 14),
    "(?:saint|st\\.?) patrick(?:'?s)?(?: day)?": p.yearly(3, 17),
    "april fools?'?s?(?: day)?": p.yearly(4, 1),
    "earth day": p.yearly(4, 22),
    "(?:international workers'?|may) day": p.yearly(5, 1),
    "juneteenth": p.yearly(6, 19),
    "independence day": p.yearly(7, 4),
    "halloween": p.yearly(10, 31),
    "veterans'? day": p.yearly(11, 11),
    "(?:christmas|xmas) eve": p.yearly(12, 24),
    "(?:christmas|xmas)(?: day)?": p.yearly(12, 25),
    "boxing day": p.yearly(12, 26),
    "good friday": p.easter(-2),
    "easter monday": p.easter(1),
    "easter(?: sunday| day)?": p.easter(),
    "(?:martin luther king|mlk)(?: jr\\.?)? day": p.nth_weekday(p.months(1), 3, 0),
    "presidents?'?s? day": p.nth_weekday(p.months(2), 3, 0),
    "mother'?s'? day": p.nth_weekday(p.months(5), 2, 6),
    "memorial day": p.nth_weekday(p.months(5), -1, 0),
    "father'?s'? day": p.nth_weekday(p.months(6), 3, 6),
    "labou?r day": p.nth_weekday(p.months(9), 1, 0),
    "thanksgiving(?: day)?": p.nth_weekday(p.months(11), 4, 3),
    "black friday": p.away(p.nth_weekday(p.months(11), 4, 3), 1, "day"),
    "cyber monday": p.away(p.nth_weekday(p.months(11), 4, 3), 4, "day"),
}
_STEMS = "day|night|tmr|morrow|morning|noon|evening|week|month|quarter|year|decade|centur|hundred|thousand|teen|twenty"
CUE = re.compile(rf"\d|{_STEMS}|\b(?:{_MONTH}|{'|'.join([*_SEASONS, *_HOLIDAYS])})|{_WEEKDAY}", re.IGNORECASE)

_LEADS_TO_DATE = re.compile(r"\b(?:in|of|to|from|since|last|next|early|late|mid|until|by|before|after|between) $", re.I)
_LEADS_TO_YEAR = re.compile(
    r"(?i)\b(?:in|from|since|for|during|throughout|through|until|till|by|before|after|between|around|circa|early|late"
    r"|mid|year|fiscal|the|an?|our|my|your|his|her|its|their|(?:as|class|year) of|it (?:was|is)|it's|dated?:?"
    r"|(?:in|during|for) [\ue000-\ue0ff].,? (?:and|or)) $"
)
_AFTER_WORD = re.compile(rf"(?i)(?:[a-z] |[a-z] ?[:=] ?|\bno\. ?|[{HAN}][:=]? ?)$")
_SIZE_BEFORE = re.compile(r"(?i)\d ?(?:by|x|×|\*) ?$")
_SIZE_AFTER = re.compile(r"(?i) ?(?:by|x|×|\*) ?\d{3,4}\b(?!%)")
_CHINESE_NOUN = re.compile(rf" ?(?![到至和与的]|[之以][前后来]|财年|赛季|学年)[{HAN}]")
_LIMIT = re.compile(r"(?i)\b(?:than|up to|by) $|[<>=] ?$")
_BOUND = re.compile(r"(?i)\b(?:after|before|until|to|and) $")
_ODD_ORDINALS = {"first": "one", "second": "two", "third": "three", "fifth": "five", "eighth": "eight"}
_ODD_ORDINALS |= {"ninth": "nine", "twelfth": "twelve", "twentieth": "twenty", "thirtieth": "thirty"}
_REGULAR_ORDINAL = "(?:four|six|seven|ten|eleven|[a-z]+teen)th"
_ORDINAL = re.compile(rf"\b(?:(twenty|thirty)[ -])?({'|'.join(_ODD_ORDINALS)}|{_REGULAR_ORDINAL})\b", re.IGNORECASE)
_TEN_OR_MORE = rf"(?=ten|eleven|twelve|[a-z]+(?:teen|ty)\b)({numerals.ENGLISH})"
_SPOKEN_YEAR = re.compile(rf"\b(eighteen|nineteen|twenty) {_TEN_OR_MORE}\b", re.IGNORECASE)
_CARDINAL = re.compile(rf"\b(?!one may\b){numerals.ENGLISH}(?: and {numerals.ENGLISH}(?<!\d))?\b", re.IGNORECASE)


def in_digits(text: str) -> str:
    def ordinal(match: re.Match[str]) -> str:
        word = _ODD_ORDINALS.get(match[2].lower(), match[2][:-2])
        spoken = f"{match[1]} {word}" if match[1] else word
        return f"{numerals.value(spoken):.0f}th"

    def cardinal(match: re.Match[str]) -> str:
        joined = "thousand and" in match[0].lower() or "hundred and" in match[0].lower()
        numbers = [match[0]] if joined else match[0].split(" and ")
        return " and ".join(f"{numerals.value(number):.0f}" for number in numbers)

    text = _ORDINAL.sub(ordinal, text)
    text = _SPOKEN_YEAR.sub(lambda year: f"{numerals.value(year[1]) * 100 + numerals.value(year[2]):.0f}", text)
    text = _CARDINAL.sub(cardinal, text)
    text = re.sub(r"(?i)\b(?:a )?couple(?: of)?(?= [dwmy])", "2", text)
    return re.sub(r"(?i)\b(?:(?:a )?few|several)(?= (?:day|week|month|year))", "~3", text)


def _unit(words: Words) -> tuple[Grain, int]:
    names: dict[str, Grain] = {"wk": "week", "yr": "year", "fortnight": "week", "centurie": "century"}
    count = words.number() * 2 if words["unit"] == "fortnight" else words.number()
    return names.get(words["unit"], cast(Grain, words["unit"])), count


def _date(words: Words, month: int | None = None, day: int | None = None) -> Period:
    month = month or _MONTHS.index(words["month"][:3]) + 1
    day = words.number("day", 0) if day is None else day
    period = p.yearly(month, day) if words["day"] else p.months(month)
    if not words["year"]:
        return period
    return Period.fixed(period.grain, period.find(date(p.full_year(words["year"], words.today), 1, 1)))


def _numeric(words: Words) -> Period | None:
    """Month first, unless that cannot be or the parts are joined by full stops."""
    first, second = words.number("first"), words.number("day")
    if not first or not second:
        return None
    day_first = not words["iso"] and (first > 12 or (words["sep"] == "." and second <= 12 and bool(words["year"])))
    period = _date(words, second, first) if day_first else _date(words, first, second)
    fraction = (first, second) in ((1, 2), (1, 3), (2, 3), (1, 4), (3, 4), (24, 7))
    return period.weakly(not words["year"] and (words["sep"] != "/" or fraction))


def _away(words: Words, origin: Period, sign: int) -> Period:
    grain, count = _unit(words)
    if grain == "weekend":
        return words.relative(grain, sign * count)
    if origin.grain == grain != "day":  # "the year before 2015"
        return origin.map(grain, lambda days: p.holding(p.shift(days.start, sign * count, grain), grain))
    period = p.away(origin, sign * count, grain)
    return p.roughly(period, words.today, grain) if words["about"] else period


def _stepped(words: Words) -> Period:
    grain, count = _unit(words)
    step = _STEPS[words["step"]]
    is_rolling = words["rolling"] and grain in ("week", "month", "year")
    if not step or (count == 1 and not is_rolling):
        return words.relative(grain, step)
    return p.stretch(words.today, count * step, grain)


def _part(words: Words) -> Period:
    outer, today, index = words.period(), words.today, _PARTS[words["part"]]
    period = p.part(outer, index)
    whole = outer.latest(today)

    def point(days: Days) -> Days:
        day = days.start + (days.end - days.start) * index // 2
        return Days(day, day)

    if words["part"] in ("start", "beginning", "middle", "end"):
        return replace(period, point=outer.map("range", point))
    if words["part"] not in ("earlier", "later") or outer.cycle or not whole.start <= today < whole.end:
        return period
    # The half that is meant, less whatever of it is on the wrong side of today.
    if words["part"] == "earlier":
        return p.between(whole.start, max(today, whole.start + DAY))
    middle = p.shift(whole.start, 6, "month") if outer.grain == "year" else whole.start + (whole.end - whole.start) // 2
    return p.between(max(middle, today), whole.end)


def _month(words: Words) -> Period | None:
    """Some months are names and verbs too."""
    if words.text == "may" and re.match(" [a-z]", words.after) and not _LEADS_TO_DATE.search(words.before):
        return None
    return _date(words).weakly(words["month"] in ("may", "march", "june", "april") or words.text in ("mar", "Jan"))


def _year(words: Words) -> Period | None:
    """Four digits after a word that leads to no date are a name or an amount, as in "port 2022"."""
    if re.search(r"(?<!\d{4})(?<=\d)-$", words.before) or re.match(r"-\d{2,3}\b", words.after):
        return None  # part of a longer number
    if _SIZE_BEFORE.search(words.before) or _SIZE_AFTER.match(words.after) or _CHINESE_NOUN.match(words.after):
        return None
    year = words.number("year")
    counts = re.match(r" (?!was|is|has|as|vs)[a-z]+s\b", words.after)
    is_unlikely = bool(counts) or not 1900 <= year <= words.today.year + 30
    if (is_unlikely and _LIMIT.search(words.before)) or (counts and _BOUND.search(words.before)):
        return None
    is_label = _AFTER_WORD.search(words.before) and not _LEADS_TO_YEAR.search(words.before)
    return p.year(year).weakly(is_unlikely or bool(is_label))


def _working_days(words: Words) -> Period:
    step = _STEPS[words["step"]] or 1
    days = (words.today + DAY * step * count for count in range(1, 400))
    counted = [day for day in days if day.weekday() < 5][: words.number()]
    return p.between(min(counted), max(counted) + DAY)


def _working_week(words: Words) -> Period:
    week = words.relative("week", _STEPS[words["step"]])
    return week.map("range", lambda days: Days(days.start, days.end - DAY * 2))


def _days_of(words: Words) -> Period | None:
    return p.monthly(words.number("n")).until(p.monthly(words.number("day"))).within(words.period())


def _nth(words: Words) -> Period:
    number = -1 if words["nth"] == "last" else words.number("nth")
    grain, count = _unit(words)
    return p.nth(words.period(), number, grain, count)


def _weekday_near(words: Words, weekday: str, other: str) -> Period | None:
    """A weekday beside a date adds nothing to it, and beside "in two weeks" it picks a day of that week."""
    first, second = words.period(weekday), words.period(other)
    if first.cycle != "week" or second.cycle == "week":
        return None
    if second.cycle == "month":
        start = p.shift(words.today.replace(day=1), -12, "month")
        near = {days for step in range(0, 25, 8) for days in second.near(p.shift(start, step, "month"))}
        alike = [days for days in near if days == first.first(days.start)]
        return Period.fixed("day", min(alike, key=lambda days: abs(days.start - words.today)))
    return second.map("day", lambda days: first.find(p.holding(days.start, "week").start) if days.slack else days)


def _lasting(words: Words) -> Period:
    grain, count = _unit(words)
    return words.period().map("range", lambda days: Days(days.start, p.shift(days.start, count, grain)))


def _within_next(words: Words) -> Period:
    grain, count = _unit(words)
    return p.between(words.today, p.shift(words.today, count, grain))


def _weekend_of(days: Days) -> Days:
    weekend = p.holding(days.start - DAY * 2, "weekend")
    return Days(min(weekend.start, days.start), max(weekend.end, days.end))


def _to_day(words: Words) -> Period | None:
    return words.period().until(p.monthly(words.number("day"))) if words.period().cycle != "week" else None


def _firm(words: Words) -> Period:
    """The words around it show that it is a date."""
    return words.period().weakly(False)


def _range(words: Words) -> Period | None:
    first, last = words.period("a"), words.period("b")
    return None if first.weak and last.weak and not words["from"] else first.until(last)


_YEAR = r"(?P<year>[12]\d{3})(?!\d|[.,]\d)"
_ANY_YEAR = r"(?P<year>[12]\d{3}|\d\d)"
_FIRST = r"(?P<first>\d\d?)"
_ITS_YEAR = rf"(?: ?[-/,.] ?| | of | in ){_YEAR}"
_NO_DAY = r"(?! (?:\d+ )?(?:day|week|month|floor|time|place)|.?<a:day>)"  # after an ordinal that counts something else
_ENDS_PHRASE = r"\b(?! ?[\ue000-\ue0ff]| \w)"
_COUNTED = "(?:元|块|个|dollars|km|kg|miles|people|words|steps|points|ms)"
_DECADE = rf"{_FRESH}(?<!my )(?<!her )(?<!his )(?P<year>[12]\d\d0|[2-9]0) ?'?s\b"
_HALF_YEAR = rf"\b(?:h(?P<n>[12])|(?P<m>[12]){_NTH} half)\b"
_THE_UNIT = rf"\b(?:the|(?<=end of )(?=[wmy])) ?{_UNIT}"
_THE_NTH = rf"(?:the )?(?P<day>\d\d?){_NTH}\b"
_PART = f"(?P<part>{'|'.join(_PARTS)})"
_WEEK_OF = "(?:(?:the )?week (?:of|starting|beginning|commencing)(?: on)?|w/c)"
_ABOUT = r"(?P<about>~)?"
_TO = r" ?(?:-|–|—|~|to|through|thru|until|till) ?(?:the )?"

ATOMS: list[Rule] = [
    *((rf"\b{name}\b", lambda _, period=period: period) for name, period in _HOLIDAYS.items()),
    (rf"{_FRESH}(?<!\w-)(?P<year>[12]\d{{3}})(?P<iso>[-/. ]) ?{_FIRST}(?P=iso) ?(?P<day>\d\d?)(?!\d)", _numeric),
    (rf"{_FRESH}(?<!-)(?P<year>(?:19|20)\d\d)(?P<iso>(?P<first>[01]\d))(?P<day>[0-3]\d)\b", _numeric),
    (rf"{_FRESH}{_FIRST}(?P<sep>[-/.])(?P<day>\d\d?)(?P=sep){_ANY_YEAR}(?![\d/]|\.\d)", _numeric),
    (rf"{_FRESH}(?<!\d ){_YEAR}[-/., ] ?{_MONTH}[-/. ]{_DAY}", _date),
    (rf"\b{_MONTH}[-/]{_YEAR}[-/]{_DAY}", _date),
    (rf"{_FRESH}{_DAY}[-/]{_MONTH}[-/]{_ANY_YEAR}\b", _date),
    (rf"\b{_MONTH}[-/.,]? ?(?:the )?{_DAY}(?:(?: ?[-/,] ?| | of | in ){_YEAR}|,? '(?=\d\d))?", _date),
    (rf"{_FRESH}(?P<day>\d\d?){_NTH}?(?: day)?(?: of |[-/ ])?{_MONTH}(?:{_ITS_YEAR})?(?! of \d\d\b)", _date),
    (rf"{_FRESH}(?P<day>\d\d?){_NTH}? (?:of )?{_MONTH} of (?P<year>\d\d)\b", _date),
    (rf"\b{_MONTH}(?: ?[-/,.] ?| | of | in )?{_YEAR}", _date),
    (rf"\b{_MONTH} (?:of |')(?P<year>\d\d)\b", _date),
    (rf"{_FRESH}{_YEAR}[-/ ]{_MONTH}", _date),
    (rf"{_FRESH}(?P<n>\d\d?)[-/]{_YEAR}", lambda w: _date(w, w.number()) if w.number() else None),
    (rf"{_FRESH}{_YEAR}[-/](?P<n>0?\d|1[012])(?![\d/-])", lambda w: _date(w, w.number()) if w.number() else None),
    (rf"{_FRESH}{_FIRST}(?P<sep>/)(?P<day>\d\d?)(?![\d/])", _numeric),
    (rf"(?:(?<=day )|(?<=\bon )){_FIRST}(?P<sep>[-.])(?P<day>\d\d?)(?![\d/]| ?[ap]m)", _numeric),
    (rf"\b{_MONTH}", _month),
    (rf"\b(?P<s>{'|'.join(_SEASONS)})\b", lambda w: p.season(_SEASONS[w["s"]]).weakly()),
    (r"\bq(?P<n>[1-4])\b", lambda w: p.months(w.number() * 3 - 2, 3)),
    (rf"\b(?P<n>[1-4]){_NTH} quarter\b", lambda w: p.months(w.number() * 3 - 2, 3)),
    (_HALF_YEAR, lambda w: p.months(w.number("n", w.number("m")) * 6 - 5, 6).weakly()),
    (r"\bweek #?(?P<n>[1-5]?\d)\b", lambda w: p.nth(p.months(1, 12), w.number(), "week").weakly(not w.number())),
    (_DECADE, lambda w: p.year(p.full_year(w["year"], w.today), "decade")),
    (rf"\b(?P<n>\d\d?){_NTH} century", lambda w: p.year(w.number() * 100 - 100, "century")),
    (r"\b(?:the )?day before yesterday\b", lambda w: w.relative("day", -2)),
    (r"\b(?:the )?day after (?:tomorrow|tmrw?)\b", lambda w: w.relative("day", 2)),
    (r"\b(?:yesterday|last night)\b", lambda w: w.relative("day", -1)),
    (r"\b(?:tomorrow|tmrw?)\b", lambda w: w.relative("day", 1)),
    (r"\b(?:today|tonight|this (?:morning|afternoon|evening))\b", lambda w: w.relative("day", 0)),
    (r"\b(?:now|(?:current )?date)\b", lambda w: w.relative("day", 0).weakly()),
    (r"\bthe other day\b", lambda w: p.between(w.today - DAY * 7, w.today)),
    (rf"\b(?:the )?{_UNIT} after next\b", lambda w: w.relative(_unit(w)[0], 2)),
    (rf"\b(?:the )?{_UNIT} before last\b", lambda w: w.relative(_unit(w)[0], -2)),
    (rf"{_ABOUT}{_COUNT}{_UNIT} (?:ago|back|earlier)\b", lambda w: _away(w, w.relative("day", 0), -1)),
    (rf"\bin {_ABOUT}{_COUNT}{_UNIT}(?! (?:from|since))", lambda w: _away(w, w.relative("day", 0), 1)),
    (rf"{_ABOUT}{_COUNT}{_UNIT} later\b", lambda w: _away(w, w.relative("day", 0), 1)),
    (rf"\bwithin (?:the )?next {_COUNT}{_UNIT}", _within_next),
    (
        rf"\b(?:the )?{_UNIT}[ -]to[ -]<a:day>",
        lambda w: p.between(p.holding(w.today, _unit(w)[0]).start, w.today + DAY),
    ),
    (rf"{_STEP} (?P<n>\d\d?) (?:business|working) days", _working_days),
    (rf"{_STEP} work(?:ing)? ?week", _working_week),
    (rf"\b(?P<n>\d\d?) {_STEP} {_UNIT}(?<=s)", _stepped),
    (rf"(?P<rolling>\b(?:the|this) (?=past))?{_STEP} ~?(?:(?P<n>\d+) |calendar )?{_UNIT}(?! of\b)", _stepped),
    (r"\bthe weekend\b(?! of)", lambda _: p.WEEKEND),
    (rf"{_THE_UNIT}(?! (?:of|\w+ing|before|after|\d+)\b)", lambda w: w.relative(_unit(w)[0], 0).weakly()),
    (_WEEKDAY, lambda w: p.weekday(_WEEKDAYS.index(w["weekday"][:3])).weakly(w["weekday"] in ("sat", "sun", "wed"))),
    (rf"{_FRESH}(?<![a-z]-){_YEAR}(?![a-z%]| ?{_COUNTED}(?![a-z]))", _year),
    (rf"\b(?P<on>on )?{_THE_NTH}{_NO_DAY}", lambda w: p.monthly(w.number("day")).weakly(not w["on"])),
]

JOINS: list[Rule] = [
    (r"\b(?:the )?year <a:year>", _firm),
    (r"<a:year>(?:'s|-)? ?<b>", lambda w: w.period("b").within(w.period("a"))),
    (r"<a:week>,? (?:on )?<b:day>", lambda w: w.period("b").within(w.period("a"))),
    (
        rf"{_STEP} <a:day>[,-]? ?<b:day>",
        lambda w: _weekday_near(w, "a", "b") if w.period("b").cycle == "year" else None,
    ),
    (rf"{_STEP} <a>", lambda w: w.period().stepped(w.today, _STEPS[w["step"]])),
    (
        rf"\b(?P<nth>\d{_NTH}|last) <b:day> (?:of|in) <a:month>",
        lambda w: p.nth_weekday(w.period(), w.number("nth", -1), w.period("b").latest(w.today).start.weekday()),
    ),
    *[(r"<a>(?:,? | of | in |-|,)<b:week|month|year>", lambda w: w.period("a").within(w.period("b")))] * 2,
    (rf"\b(?:the )?(?P<nth>\d\d?{_NTH}|last) (?:(?P<n>\d+) )?{_UNIT} (?:of|in) <a>", _nth),
    (rf"\b{_WEEK_OF} <a:day>", lambda w: w.period().map("week", lambda days: p.holding(days.start, "week"))),
    (r"\b(?:the )?weekend of <a:day>", lambda w: w.period().map("range", _weekend_of)),
    (r"<a:day> weekend\b", lambda w: w.period().map("range", _weekend_of)),
    (rf"\b(?:the )?{_PART}(?: of|(?<![td]) in)?[ -]?<a:week|month|quarter|year|decade|range>", _part),
    (rf"{_COUNT}{_UNIT},? (?:starting|beginning)(?: on| from)? <a>", _lasting),
    (rf"\bfor {_COUNT}{_UNIT},? from <a>", _lasting),
    (rf"(?:{_COUNT}|\bthe ){_UNIT} (?:from|after|since) <a>", lambda w: _away(w, w.period(), 1)),
    (rf"(?:{_COUNT}|\bthe ){_UNIT} before <a>", lambda w: _away(w, w.period(), -1)),
    (rf"{_FRESH}(?P<n>\d\d?)(?:{_TO}| and ){_DAY},? (?:of |in )?<a:month>", _days_of),
    (r"\b(?:rest|remainder|remaining) of <a>", lambda w: p.between(w.today, w.period().first(w.today).end)),
    (r"<a:week>\.?,? on <b:day>", lambda w: w.period("b").within(w.period("a"))),
    (r"<a:day>[,-]? ?\(?<b:day>", lambda w: _weekday_near(w, "a", "b")),
    (r"<a:day>,? (?:on )?<b:day>", lambda w: _weekday_near(w, "b", "a")),
    (r"\b(?P<from>between) (?:the )?<a> and (?:the )?<b>", _range),
    (rf"(?P<from>\b(?:from|between) )?<a>{_TO}<b>", _range),
    (rf"<a:day>(?:{_TO}| and ){_DAY}", _to_day),
    (rf"{_FRESH}(?P<day>\d\d?)(?:{_TO}| and )<a:day>", lambda w: p.monthly(w.number("day")).until(w.period())),
    (r"<a:range>(?:,? | of | in |,)<b:year>", lambda w: w.period("a").within(w.period("b"))),
    (rf"<a> (?:or|and) (?:later|after|greater|above|beyond){_ENDS_PHRASE}", lambda w: w.open_ended("since")),
    (rf"<a> (?:or|and) (?:earlier|before|less|below){_ENDS_PHRASE}", lambda w: w.open_ended("until")),
    *((rf"(?<![a-z]){words} ?(?:the )?<a>", lambda w, side=side: w.open_ended(side)) for side, words in _SIDES.items()),
    (r"\b(?:in|during|on|of) (?:the )?<a>", lambda w: _firm(w) if w.period().cycle in ("year", "month") else None),
    (r"\bon <a:day>", lambda w: _firm(w) if w.period().cycle else None),
    (r"\b(?:in|during) <a:week|month|year>", _firm),
]
