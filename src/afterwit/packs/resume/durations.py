"""A length such as "(2 yrs 4 mos)" beside a job's dates, which must follow when they change."""

import re

from afterwit.text.edits import Splice

_YEARS, _MONTHS = r"years?|yrs?|年", r"months?|mos?|个月"
_AFTER_DATES = re.compile(
    rf"(?i)[ \t*]*[(（·|]? ?(?P<whole>(?=\d)(?:(?P<years>\d{{1,2}})(?P<year> ?(?:{_YEARS})))?"
    rf"(?:,? ?(?P<months>\d{{1,2}})(?P<month> ?(?:{_MONTHS})))?)(?=[ \t*]*(?:[)）·|\r\n]|$))"
)
_PARTNERS = {"year": "month", "yr": "mo", "年": "个月"}


def lengthened(text: str, dates_end: int, months: int) -> Splice | None:
    """By the change alone, since some count the last month and some do not."""
    found = _AFTER_DATES.match(text, dates_end)
    if not (found and found["whole"] and months):
        return None
    total = 12 * int(found["years"] or 0) + int(found["months"] or 0) + months
    typed = found["year"] or found["month"]
    units = next(pair for pair in _PARTNERS.items() if typed.strip().lower().removesuffix("s") in pair)
    gap = " " if typed.startswith(" ") else ""
    counted = zip(divmod(max(1, total), 12), units, strict=True)
    parts = (f"{count}{gap}{unit}{'s' * (count > 1 and unit.isascii())}" for count, unit in counted if count)
    return Splice(*found.span("whole"), (" " if typed.isascii() else gap).join(parts))
