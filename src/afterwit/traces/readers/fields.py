"""The names that logs use for a run's fields, in English and Chinese."""

import re
from functools import lru_cache
from typing import Any

from afterwit.text.unicode import plain
from afterwit.traces.readers.times import time as time

# Within a field, an earlier name wins where a log has two. A run that an app sends is read by these alone, and they
# go into the id of a run that has none, so they never change.
_NAMES = {
    "input": "input question query userquestion userquery userinput usermessage customerquestion q prompt request "
    "问题 用户问题 提问 用户提问 客户问题 用户输入 用户消息 问题内容 输入 问 問題 提問",
    "output": "output answer response reply botanswer botresponse botreply aianswer airesponse assistant "
    "completion a 回答 答案 回复 答复 机器人回答 机器人回复 ai回答 ai回复 模型回答 客服回复 客服回答 助手回复 "
    "回答内容 回复内容 输出 答 回覆",
    "expected": "expected",
    "context": "context contexts retrievedcontexts retrievedcontext references sources knowledge "
    "上下文 参考资料 参考 知识库 知识 检索内容 检索结果 资料",
    "system_prompt": "systemprompt system 系统提示词 系统提示 提示词",
    "id": "id traceid runid messageid 编号 序号 消息id",
    "user": "user userid enduser safetyidentifier enduserid customer customerid 用户 用户id 用户名 客户 客户id",
    "conversation": "conversation conversationid sessionid session threadid 会话 会话id 对话id",
    "time": "time timestamp createdat datetime date 时间 创建时间 提问时间 日期",
    "rating": "rating feedback userfeedback vote thumbs 评价 反馈 用户反馈 用户评价 满意度",
    "comment": "comment feedbackcomment feedbacktext 评论 反馈内容 意见",
    "history": "history chathistory 历史 历史对话",
    "label": "label labels faulty 标签 标注",
    "messages": "messages",
    "steps": "steps",
    "tools": "tools",
    "aliases": "aliases",
    "confidence": "confidence 置信度",
    "metadata": "metadata",
    "app_version": "appversion",
    "model": "model",
}
# Those that a log may have too. Add new ones here.
_MORE_NAMES = {
    "input": "instruction inputs problem human customermessage utterance",
    "output": "outputs bot assistantmessage botmessage agentmessage aimessage",
    "expected": "reference groundtruth groundtruths ideal gold",
    "context": "sourcetext",
    "app_version": "promptversion botversion version release 应用版本 提示词版本 版本 版本号",
    "model": "modelname 模型 模型名称",
    "conversation": "chatid dialogid dialogueid ticketid ticket ticketnumber caseid convid "
    "会话编号 会话号 对话编号 工单号 工单编号 工单id",
    "time": "sentat createtime createdtime created starttime ts 发送时间 消息时间 咨询时间",
    "rating": "userrating stars csat satisfaction thumbsup helpful 评分 星级",
    # Those of a transcript, whose rows are single messages.
    "speaker": "role speaker authorrole senderrole authortype sendertype sender author from direction "
    "角色 发送方 发送者 发言人 发送人 说话人",
    "text": "plainbody bodytext text content message body messagetext messagebody messagecontent 消息内容 内容 消息",
}
# These name the sources of a row's passages. Where it has no passages under a better name, `sources` holds those.
_SOURCES = (
    "sources contextsources retrievedcontextids contextids docids documentids sourceurls 资料来源 文档来源 来源文档"
)
FIELDS = (*(_NAMES | _MORE_NAMES), "sources")
_LATER = 100  # the rank from which a name is one of a log's alone
_KNOWN = {
    name: (field, rank)
    for table, first_rank in ((_NAMES, 0), (_MORE_NAMES, _LATER))
    for field, names in table.items()
    for rank, name in enumerate(names.split(), first_rank)
}

# Any other name is known by its last word, as both languages put the kind of thing last: `model_reply`, 访客提问.
_EMPTY_WORDS = re.compile(r"(?:(?<!con)text|content|body|str|raw|json|asked|given|shown|used|sent|内容|文本|\d)+$")
_ANSWER = "(?:answers?|responses?|reply|output|completion|回答|答案|回复|答复|输出)"
_RIGHT = "expected|reference|gold|correct|best|ideal|groundtruth|true|target|标准|参考|正确|期望|预期"
_LAST_WORDS = {
    "time": re.compile(r"^(?:created?|sent|send|posted|message|logged)(?:at|on|time|date|ts|timestamp)(?:utc)?$"),
    "expected": re.compile(f"(?:{_RIGHT}).*{_ANSWER}$|groundtruths?$"),
    "context": re.compile(
        r"(?:contexts?|ctxs|passages?|chunks?|documents|docs|snippets?|hits|evidence|资料|片段|文档|上下文)$"
        r"|^(?:tool|function|search|retriev|工具|检索).*(?:outputs?|results?|responses?|结果|输出|返回)$"
    ),
    "input": re.compile(r"(?:question|query|inquiry|utterance|(?<!system)prompt|input|问题|提问|问句|咨询|输入)$"),
    "output": re.compile(f"(?:{_ANSWER}|pred|predictions?|generation|generated)$"),
}
_ABOUT_IT = re.compile(r"(?:(?i:n|num|number|count|has|is|was|max|min|total)(?![a-z])|是否)")  # as in `has_answer`
# Beside one of these, a plain `answer` or `response` is the right one, and not the app's.
_OF_THE_MODEL = re.compile("^(?:pred|generat|model)")
_MAY_BE_RIGHT = ("answer", "answers", "response")
_NOTHING = {"", "none", "null", "na", "n/a", "nan", "无", "未评价"}
_LAST = 1000  # the rank of a name that is known only by its last word


def fold(text: str) -> str:
    return re.sub(r"[\s_.:*#\-\ufe0f]+", "", plain(text).casefold())


@lru_cache(256)
def match(names: tuple[str, ...], *, strict: bool = False) -> dict[str, int]:
    """For each field that a header or an object's keys hold, its position. If `strict`, by `_NAMES` alone."""
    meanings = [(meaning, position) for position, name in enumerate(names) if (meaning := _meaning(name))]
    if strict:
        meanings = [(meaning, position) for meaning, position in meanings if meaning[1] < _LATER]
    best_last = sorted(meanings, key=lambda pair: (pair[0][1], pair[1]), reverse=True)
    positions = {field: position for (field, _), position in best_last}
    models = [at for (field, _), at in meanings if field == "output" and _OF_THE_MODEL.match(fold(names[at]))]
    if models and "expected" not in positions and fold(names[positions["output"]]) in _MAY_BE_RIGHT:
        positions["expected"] = positions["output"]
        positions["output"] = models[0]
    beside = [at for at, name in enumerate(names) if fold(name) in _SOURCES.split() and at not in positions.values()]
    if beside and "context" in positions:
        positions["sources"] = beside[0]
    return positions


def _meaning(name: str) -> tuple[str, int] | None:
    """A name's field and rank. "Question (问题)" names one too."""
    folded = fold(name[:200])
    first_part = re.split("[(/]", folded)[0]
    if known := _KNOWN.get(folded) or _KNOWN.get(first_part):
        return known
    stem = _EMPTY_WORDS.sub("", first_part)
    if _ABOUT_IT.match(name):
        return None
    return next(((field, _LAST) for field, ending in _LAST_WORDS.items() if ending.search(stem)), None)


def is_message(value: Any) -> bool:
    """Whether it is one message of a conversation, and names no other to belong to."""
    if not isinstance(value, dict):
        return False
    known = match(tuple(map(str, value))).keys()
    return "speaker" in known and not known & {"conversation", "output"}


def is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, str) and len(value) < 100 and fold(value) in _NOTHING)
