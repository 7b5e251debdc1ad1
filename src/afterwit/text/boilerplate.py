"""The lines of a page that are about the page, and not about its subject."""

import re

from afterwit.text.sentences import Offsets

FRONT_MATTER = re.compile(
    r"\A\s*(---|\+\+\+)[ \t]*\n(?=(?:#.*\n|\n)*[\w\"'-]+ ?[:=])((?:.*\n)*?)\1[ \t]*$", re.MULTILINE
)

_UPDATED = (
    r"(?:this (?:page|article|policy|document) was )?(?:last[ -])?(?:updated?|modified|revised|edited|reviewed)"
    r"(?: date)?|date (?:updated|modified)|revision date"
    r"|(?:本[文页]面?)?(?:最[后近]|上次)?(?:更新|修改|修订|编辑)(?:时间|日期|于)?"
)
_PUBLISHED = r"(?:first )?(?:published|posted)(?: date)?|effective(?: date)?|(?:发布|发表|生效)(?:时间|日期|于)"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = (
    r"\d{4} ?[-/.年] ?\d\d?(?: ?[-/.月] ?\d\d? ?日?| ?月)?|\d\d?[-/.] ?\d\d?[-/.] ?\d{4}"
    rf"|(?:{_DAY}[ -])?{_MONTH},?[ -](?:{_DAY},? )?\d{{4}}"
)
_CLOCK = r"(?:[ T,]{1,2}(?:at )?\d\d?:\d\d[\d:.+Z-]{0,16}(?: ?[ap]m)?(?: [A-Z]{3,4})?)?"
_MARKS = r"[ \t\u3000*_>()（）【】\[\]]{0,8}"
_BYLINE = r"(?:by |written by |author|version|v\d|作者|来源|版本|浏览|阅读)[^\n。]{0,40}?"
_DIVIDER = r"[ \t\u3000|·•,，-]{1,5}"
# A label and a date that have a line to themselves, but for a byline. In a sentence, a date is only mentioned.
DATELINE = re.compile(
    rf"^{_MARKS}(?:{_BYLINE}{_DIVIDER})?(?:(?P<updated>{_UPDATED})|{_PUBLISHED})(?: on| at| as of| from)?{_MARKS}[:：]?"
    rf"{_MARKS}(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>{_DATE}){_CLOCK}"
    rf"{_MARKS}(?:{_DIVIDER}{_BYLINE})?[.。]?{_MARKS}$",
    re.MULTILINE | re.IGNORECASE,
)
_FOOTERS = (
    r"^\W{0,3}(?:©|copyright ?(?:©|\(c\)|\d{4})|版权所有(?![者人权]))|all rights reserved\W*$|©\s?\d{4}|ICP[备证]\s?\d",
    r"^\W{0,3}(?:was this (?:\w+ )?(?:helpful|useful)|did this answer your question)\?[^.]{0,20}$",
    r"^\W{0,3}(?:这篇|本|该|此|以上)\w{1,4}对[您你](?:是否)?有帮助吗?[？?][^。]{0,12}$",
    r"^\W{0,3}(?:skip to (?:main )?content|back to top|返回顶部|跳到主要内容)\W*$",
    r"^\W{0,3}(?:page \d+(?: of \d+)?|第 ?\d+ ?页(?:\W{0,3}共 ?\d+ ?页)?)\W*$",
)
_FOOTER = re.compile("|".join(_FOOTERS), re.IGNORECASE)
_BANNER = re.compile(
    r"(?i)^\W{0,3}(?:(?:we|this (?:web)?site|our (?:web)?site) uses? |(?:我们|本网?站).{0,4}使用).{0,20}cookie"
    r".*(?:accept|agree|consent|continu|experience|improve|同意|接受|继续|体验)"
)
_ON_COOKIES = re.compile(r"(?i)cookie|privacy|隐私")
_MARKUP = re.compile(r"\s*(?:[-*_=]{3,}|!\[[^\]]*\]\([^)]*\)|import .* from ['\"].*|:::\w*|\[TOC\])\s*$")
_COMMENT = re.compile(r"<!--(?:(?!<!--).)*?-->", re.DOTALL)
_LONGEST = 400  # characters of such a line
_LINE = re.compile(rf"^.{{1,{_LONGEST}}}$", re.MULTILINE)


def is_furniture(line: str, title: str) -> bool:
    """Whether it is a footer or a cookie banner. On a page about cookies, the same words are its subject."""
    is_banner = _BANNER.search(line) and not _ON_COOKIES.search(title)
    return len(line) <= _LONGEST and bool(is_banner or _FOOTER.search(line))


def spans(text: str, title: str) -> list[Offsets]:
    """All that is worth no fact, in order. They may overlap."""
    notes = [match.span() for kind in (FRONT_MATTER, DATELINE, _COMMENT) for match in kind.finditer(text)]
    lines = [line.span() for line in _LINE.finditer(text) if _MARKUP.match(line[0]) or is_furniture(line[0], title)]
    return sorted([*notes, *lines])
