"""Who speaks in a transcript, and which turns say nothing."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from afterwit.text.tokens import STOP_WORDS, count_tokens
from afterwit.text.unicode import HAN, plain

_ROLE_NAMES = {
    "user": "user human customer 用户 客户 顾客 访客",
    "assistant": "assistant ai bot chatbot agent model gpt 助手 助理 客服 机器人",
    "system": "system developer 系统",
    "tool": "tool function 工具",
}
ROLES = {name: role for role, names in _ROLE_NAMES.items() for name in names.split()}
_FIELD_NAMES = """
q a question answer faq note notes warning caution important tip example subject title summary description update
todo re from to cc date time name reason problem issue solution fix error result decision goal step comment reminder
问 答 问题 回答 答案 注 注意 备注 提示 说明 例如 示例 标题 主题 原因 结论 总结 摘要 时间 日期 提醒
"""
_FIELDS = frozenset(_FIELD_NAMES.split())
_TIME = r"\d{4}-\d\d-\d\d(?:[T ][\d:.]{5,15}(?:Z|[+-]\d\d:?\d\d)?)?"
_LABEL = re.compile(
    rf"^(?:\[(?P<before>{_TIME})\] ?)?[<\[*]{{0,2}}"
    rf"(?P<name>[{HAN}]{{1,5}}|[^\W\d_{HAN}][^\s:：<>\[\]()*{HAN}]{{0,24}}(?: [A-Z\d][\w.'-]{{0,24}}){{0,2}})"
    rf"[>\]*]{{0,2}}(?: ?\((?P<after>{_TIME})\))?(?:：|:(?![/\\\d]))\*{{0,2}}[ \t]*",
    re.MULTILINE,
)
_PERSONAL = re.compile(r"\bI\b|(?i:\b(?:my|me|hi|hey|hello|thanks)\b)|[?？]|我(?!们)|你好|谢谢")
_SPOKEN_SHARE = 0.3  # of the lines under labels that recur, for those to be speakers
_TALK = re.compile(r"(?i:\b(?:you|your|we|our|us|let's|yes|yeah|ok|okay|sure)\b)|[!！你您我吧呢啊]")

_COURTESIES = """
hi hello hey there thanks thank thx ty cheers ok okay alright sure great good fine cool nice perfect awesome got
understood noted welcome bye goodbye see later morning afternoon evening night day sorry lot much problem worries
sounds lol haha oh ah hmm well help anything else today glad happy appreciate again take care yep yeah yes nope s m re
"""
_STATUSES = """
health healthcheck check checks passed pass success successful succeeded done status true healthy ping pong heartbeat
completed result null none
"""
_SAYS_NOTHING = STOP_WORDS | frozenset(_COURTESIES.split())
_ROUTINE = _SAYS_NOTHING | frozenset(_STATUSES.split())
_COURTESY = re.compile(
    "非常感谢|谢谢|多谢|感谢|不客气|不用谢|[你您]好|再见|拜拜|好的|收到|明白|知道|没问题|没关系|辛苦|早上好|晚安|请问"
    "|还有什么|有什么|可以帮|[好嗯哦哈啊呀了的吗吧啦你您们]"
)
_STATUS = re.compile("健康检查|心跳|状态|正常|成功|通过|完成")


class Turn(NamedTuple):
    """The label runs from `start` to `body`. With no `speaker` it is prose, and has none."""

    start: int
    body: int
    end: int
    speaker: str | None = None
    role: str | None = None
    time: datetime | None = None


def turns(texts: Sequence[str], known: Collection[str] = ()) -> list[list[Turn]]:
    """Each of a document's texts, cut where a speaker starts. `known` have spoken earlier in it."""
    labels = [[label for label in _LABEL.finditer(text) if label["name"].lower() not in _FIELDS] for text in texts]
    speakers = _speakers(list(chain.from_iterable(labels)), known)
    return [_cut(text, its_labels, speakers) for text, its_labels in zip(texts, labels, strict=True)]


def _cut(text: str, labels: list[re.Match[str]], speakers: set[str]) -> list[Turn]:
    spoken = [label for label in labels if label["name"] in speakers]
    ends = [*(label.start() for label in spoken), len(text)]
    cut = [Turn(0, 0, ends[0])] if ends[0] else []
    for label, end in zip(spoken, ends[1:], strict=True):
        cut.append(Turn(*label.span(), end, label["name"], ROLES.get(label["name"].lower()), _time(label)))
    return cut


def _speakers(labels: list[re.Match[str]], known: Collection[str]) -> set[str]:
    """ "Price: 5" has the shape of a turn too, so what follows a label must sound like speech."""
    lines = [(label["name"], label.string[label.end() : label.end() + 400].partition("\n")[0]) for label in labels]
    counts = Counter(name for name, _ in lines)
    by_role = [(name, text) for name, text in lines if ROLES.get(name.lower()) in ("user", "assistant")]
    is_spoken = any(name in known or _is_speech(text) or count_tokens(text) > 5 for name, text in by_role)
    if is_spoken and (known or not _are_topics(lines)):
        return {name for name in counts if name.lower() in ROLES} | set(known)
    personal = [name for name, text in lines if _PERSONAL.search(text) and (counts[name] > 1 or not name.islower())]
    regular = [text for name, text in lines if counts[name] > 1]
    if known or (regular and sum(map(_is_speech, regular)) >= _SPOKEN_SHARE * len(regular)):
        opening = (label["name"] for label in labels if not label.start() and not label["name"].islower())
        return {*known, *personal, *opening, *(name for name in counts if counts[name] > 1)}
    if personal and len(lines) <= 3:
        return {name for name in counts if not name.islower()}
    return set()


def _are_topics(lines: list[tuple[str, str]]) -> bool:
    """Whether a role's name is one heading among others, as 客服 is above 退货 and 运费. No user speaks there."""
    roles = [ROLES.get(name.lower()) for name, _ in lines]
    named = [role for role in roles if role]
    user_speaks = any(role == "user" and _PERSONAL.search(text) for role, (_, text) in zip(roles, lines, strict=True))
    return len(set(named)) == len(named) <= len(lines) / 2 and not user_speaks


def _is_speech(text: str) -> bool:
    return bool(_PERSONAL.search(text) or _TALK.search(text))


def _time(label: re.Match[str]) -> datetime | None:
    with suppress(ValueError):
        time = datetime.fromisoformat(label["before"] or label["after"] or "")
        return time if 1 < time.year < 9999 else None
    return None


def says_nothing(text: str, *, routine: bool = False) -> bool:
    """Whether it is only courtesy or, with `routine`, a bare report that all is well."""
    if len(text) > 120:
        return False
    rest = _COURTESY.sub(" ", _STATUS.sub(" ", text) if routine else text)
    words = re.findall(r"[^\W_]+", plain(rest).lower())
    if not routine and re.search(r"(?i)\b(?:not|no(?! (?:problem|worries))|is|are|was|were)\b(?! (?:you|there))", text):
        return False  # "Help is on its way" and "Not today" are made of the same words
    return all(word in (_ROUTINE if routine else _SAYS_NOTHING) for word in words)


def unlabelled(line: str) -> str:
    """What a line of a transcript says, without its speaker's label and the quotes around the words."""
    label = _LABEL.match(line)
    return line[label.end() :].strip(' "“”') if label else line
