"""The date that a page gives itself. A date that it only mentions is none, and nor is a file's modification time."""

import re
from collections.abc import Iterable, Mapping
from datetime import date
from typing import Any

from afterwit.text.boilerplate import DATELINE
from afterwit.text.unicode import plain
from afterwit.traces.readers import fields, times

_UPDATED = """
lastupdated lastupdate lastupdatedat lastupdatedate lastmod lastmodified lastmodifiedat updated updatedat updatedon
updateddate updatetime modified modifiedat modifieddate datemodified dateupdated revised revisiondate lastreviewed
articlemodifiedtime ogupdatedtime dctermsmodified msdate 更新时间 更新日期 最后更新 最后更新时间 修改时间 修改日期
"""
_PUBLISHED = """
effectivedate date published publishedat publishdate pubdate datepublished articlepublishedtime dcdate
生效日期 发布时间 发布日期 日期
"""
UPDATE_FIELDS = _UPDATED.split()
_PUBLICATION_FIELDS = _PUBLISHED.split()
_HEAD = 400  # characters. Further down, "Effective 1 May" is about one rule
_MONTH_ALONE = re.compile(r"(\d{4} ?[-/.年] ?\d\d?) ?月?|([A-Za-z.]+),? (\d{4})")
_YEARS = range(1990, 2200)  # others are a generator's placeholders, such as 0001-01-01


def own_date(text: str, described: Mapping[Any, Any] | None = None) -> date | None:
    """`described` is its front matter, or its other fields. When it was updated counts before when it was published."""
    named = {fields.fold(str(name)): value for name, value in (described or {}).items()}
    lines = list(DATELINE.finditer(text))
    return (
        _first(named, UPDATE_FIELDS)
        or _agreed(line["date"] for line in lines if line["updated"])
        or _first(named, _PUBLICATION_FIELDS)
        or _agreed(line["date"] for line in lines if not line["updated"] and line.start() < _HEAD)
    )


def _first(named: Mapping[str, Any], names: list[str]) -> date | None:
    return next(filter(None, (day_of(named[name]) for name in names if name in named)), None)


def _agreed(written: Iterable[str]) -> date | None:
    """Lines that differ are about parts of the page."""
    days = set(map(day_of, written))
    return days.pop() if len(days) == 1 else None


def day_of(value: Any) -> date | None:
    """None for 01/02/2024, which can be read in two ways. A month stands for its first day."""
    if isinstance(value, dict):  # Docusaurus has `last_update: {date: ..., author: ...}`
        value = value.get("date")
    if not isinstance(value, str | int | date):
        return None
    text = plain(str(value)).strip().replace(" 日", "日")
    if month := _MONTH_ALONE.fullmatch(text):
        text = f"{month[1]}-1" if month[1] else f"{month[2]} 1, {month[3]}"
    moment = times.read(text)
    return moment.date() if moment and moment.year in _YEARS else None
