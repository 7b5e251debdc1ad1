"""Units of measure in both languages, each with its kind and its size in a common unit."""

import re
from typing import NamedTuple


class Unit(NamedTuple):
    kind: str
    size: float = 1
    currency: str = ""  # or another scale that no factor converts


_DAY = 86_400
_NAMES = {
    Unit("duration", 1e-3): "milliseconds?|ms|毫秒",
    Unit("duration"): "seconds?|secs?|秒钟?",
    Unit("duration", 60): "minutes?|mins?|分钟",
    Unit("duration", 3600): "hours?|hrs?|h|个?小时|个?钟头",
    Unit("duration", _DAY): "(?:(?:business|working|calendar)[ -])?days?|nights?|个?(?:工作日|自然日)|天|日|晚",
    Unit("duration", 7 * _DAY): "weeks?|个?(?:星期|礼拜)|周(?!岁)",
    Unit("duration", 30 * _DAY): "months?|个月",
    Unit("duration", 365 * _DAY): "years?|yrs?|年|周?岁",
    Unit("percent"): "%|per ?cent",
    Unit("discount"): "折",
    Unit("money", 1, "USD"): r"(?:us)?\$|usd|dollars?|bucks|美元|美金",
    Unit("money", 0.01, "USD"): "cents?",
    Unit("money", 1, "EUR"): "€|eur|euros?|欧元",
    Unit("money", 1, "GBP"): "£|gbp|英镑",
    Unit("money", 1, "CNY"): "¥|cny|rmb|yuan|元|块钱?",
    Unit("mass", 1e-3): "mg|milligrams?|毫克",
    Unit("mass"): "g|grams?|克",
    Unit("mass", 500): "斤",
    Unit("mass", 453.592): "lbs?",
    Unit("mass", 1e3): "kgs?|kilos?|kilograms?|公斤|千克",
    Unit("mass", 1e6): "tonnes?|吨",
    Unit("area"): "square met(?:er|re)s?|sqm|平方米|平米|㎡",
    Unit("length", 1e-3): "mm|millimet(?:er|re)s?|毫米",
    Unit("length", 1e-2): "cm|centimet(?:er|re)s?|厘米",
    Unit("length", 0.0254): "inch(?:es)?|英寸",
    Unit("length", 0.3048): "feet|foot|ft|英尺",
    Unit("length"): "m|met(?:er|re)s?|米",
    Unit("length", 1e3): "km|kilomet(?:er|re)s?|公里|千米",
    Unit("length", 1609.344): "miles?|英里",
    Unit("volume", 1e-3): "ml|millilit(?:er|re)s?|毫升",
    Unit("volume"): "l|lit(?:er|re)s?|升",
    Unit("data", 1e6): "mb",
    Unit("data", 1e9): "gb",
    Unit("data", 1e12): "tb",
    Unit("speed", 1e6): "mbps",
    Unit("speed", 1e9): "gbps",
    Unit("degrees", 1, "C"): "° ?c|℃|degrees? celsius|摄氏度",
    Unit("degrees", 1, "F"): "° ?f|℉|degrees? fahrenheit|华氏度",
    Unit("degrees"): "°|degrees?|度",
}
_PATTERNS = {unit: re.compile(names, re.IGNORECASE) for unit, names in _NAMES.items()}

PATTERN = "(?:" + "|".join(_NAMES.values()) + ")(?:(?<![a-z])|(?![a-z]))"


def unit(name: str) -> Unit:
    """The unit for a match of `PATTERN`."""
    return next(unit for unit, pattern in _PATTERNS.items() if pattern.fullmatch(name))
