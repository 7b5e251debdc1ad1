"""What the local tier says, in the draft's language."""

from afterwit.gate.result import Span
from afterwit.text.unicode import shorten

_TEXTS = {
    "contradicted": ("“{text}” conflicts with “{evidence}”.", "“{text}”与“{evidence}”不符。"),
    "unsupported": ("Nothing in the references supports “{text}”.", "参考资料中没有“{text}”的依据。"),
    "action": ("No tool's result shows that this was done: “{text}”.", "没有工具结果表明此事已办：“{text}”。"),
    "doubt": ("“{text}” may not follow from the references.", "“{text}”未必有参考资料的依据。"),
    "doubt off_topic": ("The draft may not answer the question.", "草稿可能没有回答所问的问题。"),
    "partial": (
        "The deadline left no time to read all of the draft for meaning.",
        "时间不够，草稿的语义未能全部核对。",
    ),
    "figures passed": ("No figure or identifier conflicts with the references.", "数字和编号与参考资料没有冲突。"),
    "mend action": ("Do it first, or do not say that it is done.", "请先办理，或不要说已经办好。"),
    "policy": ("“{text}” breaks the rule {source}.", "“{text}”违反了规则 {source}。"),
    "credential": ("The draft holds a credential: {text}.", "草稿中含有凭证：{text}。"),
    "off_topic": ("The draft does not answer the question.", "草稿没有回答所问的问题。"),
    "empty": ("The draft is empty.", "草稿是空的。"),
    "passed": ("Local checks found no conflict with the references.", "本地检查未发现与参考资料不符之处。"),
    "ruling": (" That is the owner's answer to “{topic}”", "这是负责人对“{topic}”的回答。"),
    "mend contradicted": ("Say what the reference says: “{evidence}”.", "请按参考资料回答：“{evidence}”。"),
    "mend unsupported": ("Take out “{text}”, or say that you do not know.", "请删去“{text}”，或如实说明不知道。"),
    "mend policy": ("Take out “{text}”.", "请删去“{text}”。"),
    "mend off_topic": ("Answer what was asked, or say that you do not know.", "请回答所问的问题，或如实说明不知道。"),
    "fallback": ("Sorry, I can't share that. Please contact us for help.", "抱歉，这项内容无法提供。请联系人工客服。"),
}


def say(what: str, language: str, **values: object) -> str:
    return _TEXTS[what][language == "zh"].format(**values)


def of(span: Span, language: str, prefix: str = "") -> str:
    """Why a span is at fault, or with the prefix "mend " what to do about it."""
    what = "credential" if span.source == "credential" and not prefix else prefix + span.kind
    what = f"{prefix}action" if (span.kind, span.source, span.evidence) == ("unsupported", "tool", None) else what
    evidence = shorten(span.evidence or "", 200).rstrip(".。")
    return say(what, language, text=shorten(span.text, 120).rstrip(".。"), evidence=evidence, source=span.source)
