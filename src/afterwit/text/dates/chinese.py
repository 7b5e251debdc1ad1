"""Chinese dates, in the Gregorian calendar."""

import re

from afterwit.text import numerals
from afterwit.text.dates import periods as p
from afterwit.text.dates.grammar import Rule, Words
from afterwit.text.dates.periods import DAY, Days, Grain, Period
from afterwit.text.unicode import HAN

_TRADITIONAL = "週禮後個號從間兩這來過開當現節聖誕國慶樂紀聖"
_SIMPLIFIED = str.maketrans(_TRADITIONAL, "周礼后个号从间两这来过开当现节圣诞国庆乐纪圣")
_GRAINS: dict[str, Grain] = {"天": "day", "日": "day", "周末": "weekend", "周": "week", "月": "month"}
_GRAINS |= {"季度": "quarter", "年": "year", "世纪": "century"}
_UNIT = f"个?(?P<unit>{'|'.join(_GRAINS)})"
_COUNT = r"(?<![\d第.月])(?P<n>\d{1,3}|几|半)"
_NAMED_DAYS = {"大前": -3, "前": -2, "昨": -1, "今": 0, "明": 1, "后": 2, "大后": 3, "去": -1, "本": 0}
_HOLIDAYS = {
    "元旦": p.yearly(1, 1),
    "情人节": p.yearly(2, 14),
    "妇女节": p.yearly(3, 8),
    "愚人节": p.yearly(4, 1),
    "劳动节": p.yearly(5, 1),
    "儿童节": p.yearly(6, 1),
    "教师节": p.yearly(9, 10),
    "国庆节?": p.yearly(10, 1),
    "万圣节": p.yearly(10, 31),
    "双11": p.yearly(11, 11),
    "平安夜": p.yearly(12, 24),
    "圣诞节?": p.yearly(12, 25),
    "母亲节": p.nth_weekday(p.months(5), 2, 6),
    "父亲节": p.nth_weekday(p.months(6), 3, 6),
    "感恩节": p.nth_weekday(p.months(11), 4, 3),
}
_SIDES = {
    "until": "(?:或者?|及|以及)[之以]?前|为止",
    "since": "(?:或者?|及|以及)[之以]?后|开始|起|以来|至今",
    "before": "[之以]?前(?!后)",
    "after": "[之以]?后",
}


def in_digits(text: str) -> str:
    def digits(match: re.Match[str]) -> str:
        zero = "0" if match[0][0] in "零〇" and len(match[0]) == 2 else ""
        return f" {zero}{numerals.value(match[0]):.0f} "

    text = re.sub("星期|礼拜", "周", text.translate(_SIMPLIFIED))
    text = re.sub("周([一二三四五六日天])", lambda m: f"周<{min(6, '一二三四五六日天'.index(m[1]))}>", text)
    return re.sub(f"(?<=[{HAN}>]) +| +(?=[{HAN}])", "", re.sub(numerals.CHINESE, digits, text))


def _amount(words: Words) -> tuple[int, Grain]:
    grain = _GRAINS[words["unit"]]
    if words["n"] == "半":
        return (6, "month") if grain == "year" else (15 if grain == "month" else 1, "day")
    return words.number(default=3), grain


def _away(words: Words) -> Period:
    count, grain = _amount(words)
    origin = words.period() if words["a"] else words.relative("day", 0)
    period = p.away(origin, -count if words["way"] == "前" else count, grain)
    return p.roughly(period, words.today, grain) if words["n"] == "几" else period


def _stretch(words: Words) -> Period:
    count, grain = _amount(words)
    return p.stretch(words.today, count if words["ahead"] else -count, grain)


def _stepped(words: Words) -> Period | None:
    step = words["step"].count("下") - words["step"].count("上")
    if words["weekday"]:
        return p.weekday(words.number("weekday")).within(words.relative("week", step))
    return words.relative(_GRAINS[words["unit"]], step)


def _decade(words: Words) -> Period:
    year = p.full_year(words["n"], words.today)
    if words["century"]:
        year = words.number("century", words.today.year // 100) * 100 - 100 + words.number()
    return p.year(year, "decade")


def _third(words: Words) -> Period:
    """A month's 旬: ten days, but the last runs to its end."""
    index = "上中下".index(words["part"])
    return words.period().map(
        "range", lambda d: Days(d.start + DAY * 10 * index, d.end if index == 2 else d.start + DAY * 10 * (index + 1))
    )


def _half_month(words: Words) -> Period:
    if words["part"] in "上前":
        return Period("range", lambda first: Days(first, first + DAY * 15), "month")
    return Period("range", lambda first: Days(first + DAY * 15, p.shift(first, 1, "month")), "month")


def _this_part(words: Words) -> Period:
    return p.part(words.relative(_GRAINS[words["unit"]], 0), _PARTS[words["part"]])


_PARTS = {"初": 0, "中": 1, "底": 2, "末": 2}
_NAMED_DAY = r"(?<![之以\d])(?P<n>大?[前后]|[昨今明])[天日]|(?P<m>[昨今明])[晚早夜晨]|本日"
_PAST_OR_NEXT = "(?:(?<![之以的])前|过去的?|最近的?|近|这(?=几)|(?P<ahead>未来的?|接下来的?|今后|(?<![之以最])后))"
_DAY = r"(?P<day>\d\d?)(?:[日号]|(?![\d个点时人元%]))"
# 3号仓库 is no date, and 7日内 is a duration.
_LONE_DAY = (
    rf"(?<![\d.第])(?P<day>\d\d?)[日号](?![内之以]?内)(?=(?P<noun>(?![的是你我他她去有到至和上下晚那])[{HAN}])?)"
)
_WITHIN: Rule = (r"<a>的?<b>", lambda w: w.period("b").within(w.period("a")))

ATOMS: list[Rule] = [
    *((name, lambda _, period=period: period) for name, period in _HOLIDAYS.items()),
    (r"(?:(?P<century>\d\d|上个?)世纪)?(?P<n>\d{3}0|\d0)年代", _decade),
    (r"(?P<n>\d\d)世纪", lambda w: p.year(w.number() * 100 - 100, "century")),
    (r"(?<![\d.])(?P<n>\d{4}|0\d|\d\d(?=年\d\d?月))年", lambda w: p.year(p.full_year(w["n"], w.today))),
    (_NAMED_DAY, lambda w: w.relative("day", _NAMED_DAYS[w["n"] or w["m"] or "本"])),
    (r"(?<![之以过\d])(?P<n>大?[前后]|[去今明本])年", lambda w: w.relative("year", _NAMED_DAYS[w["n"]])),
    (r"(?P<part>[上下前后])半年", lambda w: p.months(1 if w["part"] in "上前" else 7, 6)),
    (r"(?P<part>[上下前后])半个?月", _half_month),
    (rf"(?<![晚早线网马])(?P<step>上+|下+|这|本)1?(?:个?周<(?P<weekday>\d)>|{_UNIT})", _stepped),
    (rf"{_PAST_OR_NEXT}{_COUNT}{_UNIT}", _stretch),
    (rf"{_COUNT}{_UNIT}[之以]?(?P<way>[前后])(?<!月[前后])", _away),
    (rf"{_COUNT}个(?P<unit>月)[之以]?(?P<way>[前后])", _away),
    (rf"(?<![\d.])(?P<n>\d\d?)月{_DAY}", lambda w: p.yearly(w.number(), w.number("day"))),
    (r"(?<![\d.])(?P<n>\d\d?)月份?", lambda w: p.months(w.number())),
    (r"第?(?<!\d)(?P<n>[1-4])个?季度", lambda w: p.months(w.number() * 3 - 2, 3)),
    (r"(?P<s>[春夏秋冬])[天季]", lambda w: p.season("春夏秋冬".index(w["s"]))),
    (r"(?<!每)周<(?P<n>\d)>", lambda w: p.weekday(w.number())),
    (r"(?<![每个])周末", lambda _: p.WEEKEND),
    (r"(?<![每个\d])(?P<unit>[年月])(?P<part>[初中底末])", _this_part),
    (_LONE_DAY, lambda w: p.monthly(w.number("day")).weakly(bool(w["noun"]))),
    (r"现在|目前", lambda w: w.relative("day", 0).weakly()),
]

JOINS: list[Rule] = [
    _WITHIN,
    _WITHIN,
    (r"<a>的?第(?P<n>\d\d?)个?周<(?P<day>\d)>", lambda w: p.nth_weekday(w.period(), w.number(), w.number("day"))),
    (rf"<a>的?第(?P<n>\d\d?){_UNIT}", lambda w: p.nth(w.period(), w.number(), _GRAINS[w["unit"]])),
    (rf"<a>的?最后(?P<n>\d\d?){_UNIT}", lambda w: p.nth(w.period(), -1, _GRAINS[w["unit"]], w.number())),
    (rf"<a>的?[前头](?P<n>\d\d?){_UNIT}", lambda w: p.nth(w.period(), 1, _GRAINS[w["unit"]], w.number())),
    (r"<a:month>的?(?P<part>[上中下])旬", _third),
    (r"<a:month|year|quarter>(?P<part>[初中底末])(?![国心午\d])", lambda w: p.part(w.period(), _PARTS[w["part"]])),
    (r"<a:year>(?=财年|赛季|学年)", lambda w: w.period().weakly(False)),
    (r"截[止至]到?<a>", lambda w: w.open_ended("until")),
    (r"<a>(?:[到至~—–-]+|[和与](?=..之?间))<b>", lambda w: w.period("a").until(w.period("b"))),
    *((f"<a>(?:{words})", lambda w, side=side: w.open_ended(side)) for side, words in _SIDES.items()),
]
