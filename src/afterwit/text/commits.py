"""What commits' messages say: which have room for a reason, and which take another back.

A reason can be worded in any way, so none is looked for by its words. It shows in how much a message says.
"""

import re
from collections.abc import Mapping
from typing import Literal

from afterwit.text.tokens import terms
from afterwit.text.unicode import han_count

_TRAILER = re.compile(r"(?im)^(?:[\w-]+-(?:by|id|to|on)|cc|\W*generated with .*\]\(.*)(?::.*)?$")
_LINE_BREAK = re.compile(r"\n(?![ \t]*[-*+] )[ \t]*")  # but for one before an item of a list
_NAMED = re.compile(r"(?i)this reverts commit (\w{7})\w*\.?")
_WRAPPED = re.compile(r'(?i)(revert|reapply):? "(.+)"')
# "Revert" and 撤销 also name features, so the subject must show that the word is a verb, and a change its object.
_REVERTS = re.compile(
    r"(?i)(?:revert(?:s|ed)|(?:rolled|backed) ?(?:back|out))\b|revert(?:\(.*\))?!?:"
    r"|(?:revert|roll ?back|back ?out)(?:$| [\"'`“#]| (?:pr |[0-9a-f]{7,40}\b|v?\d)"
    r"|(?!.*\b(?:when|if|unless|on (?:errors?|failures?|timeouts?))\b)"
    r"(?: (?:the|an?|this|that|my|our|all|part|last|previous|recent|accidental|back|to|using|adding|removing)\b"
    r"|(?: (?!(?:for|in|of|on|with) )\S+){0,4} (?:changes?|commits?|merge|upgrade|bump)"
    r"(?:$|[,.:;]| (?:to|of|in|from|for|that|because)\b)))"
    r"|(?:回滚|回退|撤销)(?: ?[:：\"“「#了]|(?![^，。\n]*(?:支持|时(?!间)))"
    r"(?: ?(?:[到至掉]|上一?次|之前|[0-9a-f]{7}|v?\d)|.*(?:改动|修改|更改|变更|提交|合并|升级)(?:$|[，。：,:（( ])))"
)
# Words that a tool or a convention puts there: a type and scope, a merge's subject, and a bot's account of an upgrade.
_FORMULA = re.compile(r"\A[a-z]+(?:\(.*?\))?!?: |\AMerge (?:pull request|(?:remote-tracking )?branch|tag) .*")
_BOT = re.compile(r"\n\nBumps ")
_SENTENCE_END = re.compile(r"(?<=[.!?] )|(?<=[。！？\n])")
_LEAST_WORDS = 4  # two for a change, and two for its reason
_FULL_WORDS = 8  # enough for any reason
_BODIES_IN_A_ROW = 3
_READ = 1000  # characters of a body
_FRESH = 10  # so many of the latest commits are about equally new


def plain(message: str) -> str:
    """Without its trailers, and with each paragraph on one line. The subject is followed by a blank one."""
    subject, _, body = message.replace("\r\n", "\n").strip().partition("\n")
    paragraphs = [_LINE_BREAK.sub(" ", paragraph.strip()) for paragraph in _TRAILER.sub("", body).split("\n\n")]
    return "\n\n".join(filter(None, [subject.strip(), *paragraphs]))


def kind(message: str) -> Literal["revert", "decision", "explained"] | None:
    """`explained` has a body, which by git's custom says why. A `decision` has only a subject, but room in it for why.

    A `revert` may take back another, which `standing` works out.
    """
    subject = _subject(message)
    if _REVERTS.match(subject) or _WRAPPED.fullmatch(subject) or _NAMED.search(message):
        return "revert"
    if _BOT.search(message) or _size(message) < _LEAST_WORDS:
        return None
    return "explained" if "\n\n" in message else "decision"


def _words(text: str) -> set[str]:
    """Its content words, each once. Chinese gives its characters."""
    found = terms(text, characters=True)
    return {word for word in found if word.isalnum() and word[0].isalpha() and (len(word) == 1 or not han_count(word))}


def _size(message: str) -> float:
    """How many words its subject and its longest paragraph have. A list of changes counts as its longest item."""
    subject, _, body = _FORMULA.sub("", message).partition("\n\n")
    words = _words(subject) | _words(max(body.splitlines(), key=len, default="")[:_READ])
    return len(words) - han_count("".join(words)) / 2  # two characters make a word


def most_telling(messages: Mapping[str, str]) -> list[str]:
    """The hashes of commits that come newest first, in the order to show them.

    The more one says, the longer it lasts. Those with no body take every fourth place, since few of them say why.
    """
    worth = {}
    for age, (sha, message) in enumerate(messages.items()):
        worth[sha] = min(_size(message), _FULL_WORDS) / (_FRESH + age)
    best = sorted(worth, key=worth.__getitem__, reverse=True)
    with_body = [sha for sha in best if "\n\n" in messages[sha]]
    without = [sha for sha in best if "\n\n" not in messages[sha]]
    turns = {sha: place for place, sha in enumerate(with_body)}
    turns |= {sha: (place + 1) * _BODIES_IN_A_ROW - 1 for place, sha in enumerate(without)}
    return sorted(turns, key=turns.__getitem__)


def gist(message: str, room: int) -> str:
    """Its subject and its body. Where `room` is short, the sentences that mostly repeat the subject are left out."""
    subject, _, body = message.partition("\n\n")
    body = _NAMED.sub(r"(reverts \1)", body)
    if len(subject) + len(body) > room:
        said = _words(subject)
        parts = ((sentence, _words(sentence)) for sentence in _SENTENCE_END.split(body[:_READ]))
        body = "".join(sentence for sentence, words in parts if len(words - said) >= len(words & said))
    return f"{subject.rstrip('.。')} — {body}" if body else subject


def _subject(message: str) -> str:
    """Without the number of its pull request."""
    return re.sub(r" \(#\d+\)$", "", message.partition("\n")[0])


def _unwrapped(subject: str) -> tuple[str, bool]:
    """The subject of the change itself, and whether the words around it leave that applied."""
    applied = True
    while wrapped := _WRAPPED.fullmatch(subject):
        subject = _subject(wrapped[2])
        if wrapped[1].lower() != "reapply":
            applied = not applied
    return subject, applied


def _targets(messages: Mapping[str, str]) -> dict[str, list[str]]:
    """What each reverts: by hash or, since a rebase changes that, the latest before it with the quoted subject."""
    targets: dict[str, list[str]] = {}
    latest: dict[str, str] = {}  # by subject
    for sha, message in reversed(list(messages.items())):
        named = _NAMED.findall(message)
        quoted = _WRAPPED.fullmatch(_subject(message))
        if quoted and not any(target in messages for target in named):
            wanted = _subject(quoted[2]) if quoted[1].lower() == "revert" else f'Revert "{quoted[2]}"'
            named = [latest[wanted]] if wanted in latest else named
        targets[sha] = named
        latest[_subject(message)] = sha
    return targets


def _traced(sha: str, messages: Mapping[str, str], targets: Mapping[str, list[str]]) -> tuple[str, bool]:
    """The first commit of a row of reverts, and whether this one leaves its change applied."""
    row = [sha]
    while (earlier := targets.get(row[-1])) and earlier[0] not in row:
        row.append(earlier[0])
    known = row if row[-1] in messages else row[:-1]
    if not known:
        return sha, True
    oldest = messages[known[-1]]
    subject = _subject(oldest)
    applied = _unwrapped(subject)[1] if _WRAPPED.fullmatch(subject) else kind(oldest) != "revert"
    return row[-1], applied == (len(known) % 2 == 1)


def standing(messages: Mapping[str, str]) -> dict[str, tuple[str, str]]:
    """Each change once, as it now stands, with its kind and message. Commits come newest first, by short hash.

    One that holds is told by its own commit, or else by that which restored it. One that does not, by its last revert.
    """
    targets = _targets(messages)
    kinds = {sha: kind(message) for sha, message in messages.items()}
    reverted = {target for its_targets in targets.values() for target in its_targets}
    holds: dict[str, bool] = {}  # by a change's first commit
    changes: dict[str, tuple[str, str]] = {}
    for sha in [sha for sha in messages if kinds[sha] == "revert" and sha not in reverted]:
        first, applied = _traced(sha, messages, targets)
        if first in holds:
            continue
        holds |= {_traced(commit, messages, targets)[0]: applied for commit in (sha, *targets[sha])}
        subject, body = _subject(messages[sha]), messages[sha].partition("\n\n")[2]
        change = _unwrapped(subject)[0]
        if not applied:
            changes[sha] = "revert", messages[sha] if change == subject else f'Revert "{change}"\n\n{body}'
        elif kinds.get(first) in (None, "revert"):
            message = f"{change}\n\n{_NAMED.sub('', body).strip()}"
            if (restored := kind(message)) and restored != "revert":
                changes[sha] = restored, message
    for sha, its_kind in kinds.items():
        if its_kind and its_kind != "revert" and holds.get(sha, True):
            changes[sha] = its_kind, messages[sha]
    return {sha: changes[sha] for sha in messages if sha in changes}
