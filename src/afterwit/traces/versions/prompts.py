"""A run's system prompt as sentences, without Afterwit's guidance or today's date."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any

from afterwit.text.templates import render
from afterwit.traces.span_run import texts_in
from afterwit.traces.versions import stated

DATE = "@"  # starts the one token that stands for a whole date
END = "\n"  # the token after each sentence

_LONGEST = 100_000  # characters of a prompt, or of what its run was given, that are read
_SHORTEST_GIVEN = 4  # characters. A shorter sentence is in a passage by chance

# How the headings in `guidance.jinja` start. An app's own <note> or <example> stands under none of them.
_HEADINGS = (
    "These facts may help you answer|A correction is the owner's latest word|Follow these notes from the app's owner"
    "|The owner approved these answers"
    "|以下事实可用于回答|标为 correction 的事实|请遵守负责人的以下说明|以下是负责人认可的回答示例"
)
_GUIDANCE = re.compile(rf"(?:{_HEADINGS})[^<\n]*(?:\s*<(fact|note|example|mental_model)\b(?:[^<]|<(?!/?\1))*</\1>)*")

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|(?:\d{4} ?年 ?)?\d\d? ?月 ?\d\d? ?[日号]"
    rf"|{_DAY} (?:of )?{_MONTH}(?:,? \d{{4}})?|{_MONTH} {_DAY}\b(?:,? \d{{4}})?|{_MONTH} \d{{4}}"
    r"|(?:mon|tues|wednes|thurs|fri|satur|sun)day\b|(?-i:Mon|Tue|Wed|Thu|Fri|Sat|Sun)\b|(?:星期|周)[一二三四五六日天]"
)
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m\b)?(?:Z|[+-]\d\d:?\d\d)?"
_MORE = rf"(?:(?:[ ,，(（T]{{0,2}}| at )(?:{_DATE}|{_CLOCK})){{0,3}}"
_TODAY = re.compile(
    r"(?im)((?:\btoday|\bnow|\bcurrent(?:ly)?|\bit is|\bit['’]s|\b(?:the|local) (?:date|time)|^\W{0,3}(?:date|time)"
    r"|今天|今日|现在|当前|^日期|^时间)(?:['’]s|date|time|day|and|is|it|local|utc|的"
    r"|日期|时间|是|为|[ _:：=,>\"]){0,12})"
    rf"(?:{_DATE}|{_CLOCK}){_MORE}"
)
_TITLE = re.compile(r"\b(?:Mrs?|Ms|Miss|Dr)\b\.? ?|先生|女士|小姐")  # goes with a name, and yet has few values
_BREAK = re.compile(r"(?<=[.!?:])\s+|(?<=[。！？：])|</?[\w-]+>")
_MARKUP = re.compile(r"^(?:\W*$|[-*•] |[\[(]?\d\d?(?:[)\]、]|[.:]$)|<[\w-]+ [^<>]*>)")  # a list's mark, or a tag
_TOKEN = re.compile(rf"(?i)((?:{_DATE}){_MORE})|\d+(?:[.,:]\d+)+|[^\W\u3040-\u9fff]+|\S")


@dataclass(frozen=True, eq=False)
class Prompt:
    """What a run's version is told from."""

    model: str | None
    sentences: tuple[str, ...]
    time: datetime
    person: str | None  # its user, or else its conversation
    given: frozenset[str]  # those of its sentences that are also among the run's passages or messages
    own_values: frozenset[str]  # its user's id and what its metadata holds, as `squashed` leaves them
    has_guidance: bool
    settled: str | None = None  # the version that it is under, if that has had many runs


def read(body: Mapping[str, Any], time: datetime, settled: str | None = None) -> Prompt:
    text = body.get("system_prompt", "")[:_LONGEST]
    own_text = _without_guidance(text)
    sentences = _sentences(own_text)
    values = texts_in([body.get("user"), body.get("metadata")])
    return Prompt(
        model=stated.model(body),
        sentences=sentences,
        time=time,
        person=body.get("user") or body.get("conversation"),
        given=_given(sentences, body),
        own_values=frozenset(squashed(value) for value in values if not value.isdecimal()),
        has_guidance=own_text != text,
        settled=settled,
    )


def squashed(text: str) -> str:
    return "".join(text.casefold().split())


@lru_cache(4096)
def tokens(sentence: str) -> tuple[str, ...]:
    """Words, figures, dates and marks. Each Chinese character is one."""
    return (*(DATE + match[0] if match[1] else match[0] for match in _TOKEN.finditer(sentence)), END)


def forget() -> None:
    """What is cached may be long, and may be a user's."""
    tokens.cache_clear()
    _of_line.cache_clear()


@lru_cache(1)
def _self_checks() -> list[str]:
    """What guidance adds when the gate is inline."""
    return [render("gate/inline.jinja", chinese=chinese) for chinese in (False, True)]


def _without_guidance(text: str) -> str:
    for self_check in _self_checks():
        text = text.replace(self_check, "\n")
    return _GUIDANCE.sub("\n", text)


def _sentences(text: str) -> tuple[str, ...]:
    return tuple(sentence for line in text.splitlines() for sentence in _of_line(line))


@lru_cache(4096)
def _of_line(line: str) -> tuple[str, ...]:
    undated = _TODAY.sub(r"\1…", _TITLE.sub("", " ".join(line.split())))
    parts = (_MARKUP.sub("", part.strip()).strip() for part in _BREAK.split(undated))
    return tuple(filter(None, parts))


def _given(sentences: tuple[str, ...], body: Mapping[str, Any]) -> frozenset[str]:
    """A sentence may have a passage's number or title before it."""
    results = [step.get("output") for step in body.get("steps", []) if step.get("kind") in ("retrieval", "tool")]
    texts = texts_in([body.get("context"), results, body.get("input"), body.get("history")]) if sentences else []
    endings = tuple(text for text in _sentences("\n".join(texts)[:_LONGEST]) if len(text) >= _SHORTEST_GIVEN)
    return frozenset(sentence for sentence in sentences if sentence.endswith(endings))
