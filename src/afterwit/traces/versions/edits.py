"""Whether prompts differ because the owner edited them, or because the app fills a slot for each run.

An edit leaves few wordings. Each lasts for many runs, and no more than two are in use at a time.
"""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from datetime import timedelta
from itertools import groupby
from statistics import fmean, median, pvariance

from afterwit.traces.versions.gaps import Alignment, Gap, Words
from afterwit.traces.versions.prompts import DATE, END, Prompt, squashed

Sides = Sequence[Hashable]  # for each prompt, the side of an edit that it is on

_SIDE_BY_SIDE = 2  # versions that may run at one time
_WITNESSES = 3  # people who must have met a wording, where it may as well be a slot's value
_STRAGGLERS = 0.03  # of the runs, which may come from a version that has been replaced
_MOSTLY = 0.8
_RECURRING = 0.3
_NEARLY_ONE = 0.75  # sentences, by which a slot would be shorter if a passage of its own were taken out
_SHORT = 8  # tokens, up to which a gap is part of a sentence
_EDGE = 5  # tokens at the end of a longer one that are compared
_BY_CHANCE = 0.001
_STANDARD_ERRORS = 3

_STOPS = frozenset((END, *".!?。！？"))
_NAME = re.compile(r"(?:[A-ZÀ-Þ][^\W\d]*|[-'’.])(?: (?:[A-ZÀ-Þ][^\W\d]*|[-'’.s]))*")
_CHINESE_NAME = re.compile(r"(?:(?![一二两三四五六七八九十百千半])[\u4e00-\u9fff] ?){1,3}")
_OF_A_USER = re.compile(
    r"(?i)\b(?:user|customer|client|guest|(?<!your )name|talking|speaking|chatting|helping|serving|assisting)\b"
)
_OF_PASSAGES = re.compile(
    r"(?i)(?:context|passages?|documents?|sources|references|excerpts?|snippets|results|retrieved"
    r"|资料|文档|片段|结果|上下文)"
    r"[^.。]{0,12}[:：]$"
)
_ORDER = re.compile(
    r"(?i)\W*(?:never|always|do not|don|be|keep|answer|reply|respond|avoid|only|you must"
    r"|不 要|不 得|禁 止|务 必|始 终)\b"
)


def first_edit(prompts: Sequence[Prompt], aligned: Alignment) -> Sides | None:
    """`prompts` are in the order of their runs."""
    return next((sides for sides in _edits(prompts, aligned) if not _goes_with_input(prompts, aligned, sides)), None)


def _edits(prompts: Sequence[Prompt], aligned: Alignment) -> Iterator[Sides]:
    """The surest kinds come first, since the rest are easier to tell within one part of the runs."""
    own_words = [gap for gap in aligned.gaps if any(aligned.passages) or not _OF_PASSAGES.search(gap.before)]
    for gap in own_words:
        if _is_wording(prompts, gap, gap.values, least=1):
            yield gap.values
    for gap in aligned.gaps:
        for step in (1, -1) if gap in own_words else (-1,):
            yield from _beside_slot(prompts, gap, step)
    for gap in aligned.gaps:
        for step in (1, -1):
            yield from _added_sentence(prompts, [_sentences(value)[::step] for value in gap.values])
    if _is_wording(prompts, Gap("", True, aligned.orders), aligned.orders, least=_WITNESSES):
        yield aligned.orders


def _goes_with_input(prompts: Sequence[Prompt], aligned: Alignment, sides: Sides) -> bool:
    """As a heading does that is there only with guidance, or a line that says that no passage was found."""
    flags = [[prompt.has_guidance for prompt in prompts]]
    if len(set(filter(None, aligned.passages))) > 1:
        flags.append(list(map(bool, aligned.passages)))
    return any(len(set(flag)) > 1 and _is_told_by(sides, flag) for flag in flags)


def _is_told_by(values: Sequence[Hashable], others: Sequence[Hashable]) -> bool:
    """Whether each of `others` always comes with the same value."""
    return len(set(zip(values, others, strict=True))) == len(set(others))


def _is_wording(prompts: Sequence[Prompt], gap: Gap, values: Sequence[Words], least: int) -> bool:
    """Whether these values are the owner's. Where there are two, each needs at `least` so many witnesses."""
    kinds = set(values)
    if len(kinds) < 2 or _are_own_values(prompts, values) or _are_days(prompts, values):
        return False
    texts = [" ".join(kind) for kind in kinds if kind]
    are_names = not gap.opens_sentence and all(map(_NAME.fullmatch, texts))
    if are_names and _OF_A_USER.search(gap.before):
        return False
    may_be_names = are_names or all(map(_CHINESE_NAME.fullmatch, texts))
    witnesses = _witnesses(prompts, values)
    if len(kinds) == 2:
        return min(witnesses) >= (_WITNESSES if may_be_names else least)
    if median(witnesses) < _WITNESSES or min(witnesses) < least:
        return False
    return _returns(values) <= 1 + _STRAGGLERS * len(values) or (not may_be_names and _are_settled(prompts, values))


def _are_own_values(prompts: Sequence[Prompt], values: Sequence[Words]) -> bool:
    said = [(prompt, squashed("".join(value))) for prompt, value in zip(prompts, values, strict=True) if value]
    return fmean(text in prompt.own_values for prompt, text in said) >= _MOSTLY


def _are_days(prompts: Sequence[Prompt], values: Sequence[Words]) -> bool:
    """Dates that move with the runs. One that was changed once is a figure like any other."""
    if not all(value and value[0].startswith(DATE) and _STOPS.issuperset(value[1:]) for value in values):
        return False
    return len(set(values)) > 2 or fmean(map(_is_own_day, prompts, values)) >= _MOSTLY


def _is_own_day(prompt: Prompt, date: Words) -> bool:
    """In any zone."""
    days = {(prompt.time + timedelta(hours=hours)).day for hours in (-12, 0, 14)}
    return not days.isdisjoint(map(int, re.findall(r"\d+", date[0])))


def _witnesses(prompts: Sequence[Prompt], values: Sequence[Words]) -> list[int]:
    """For each value, how many people met it. If anyone met two, it is not theirs, and each run counts."""
    people = [prompt.person or number for number, prompt in enumerate(prompts)]
    if not _is_told_by(values, people):
        return list(Counter(values).values())
    return list(Counter(value for value, _ in set(zip(values, people, strict=True))).values())


def _returns(values: Sequence[Words]) -> int:
    """How often a value comes back, when others have taken its place in between."""
    latest: list[Words] = []
    changes = 0
    for value in values:
        changes += value not in latest
        latest = [value, *(other for other in latest if other != value)][:_SIDE_BY_SIDE]
    return changes - len(set(values))


def _are_settled(prompts: Sequence[Prompt], values: Sequence[Hashable]) -> bool:
    """Whether these values are what has already told versions apart over many runs."""
    pairs = {(prompt.settled, value) for prompt, value in zip(prompts, values, strict=True) if prompt.settled}
    return len({version for version, _ in pairs}) == len(pairs) and len({value for _, value in pairs}) > 1


def _beside_slot(prompts: Sequence[Prompt], gap: Gap, step: int) -> Iterator[Sides]:
    """An edit at one end of a gap that has a slot too. A `step` of -1 reads the gap from its end."""
    texts = {" ".join(words) for value in gap.values for words in _sentences(value)}
    if all(_NAME.fullmatch(text) or _CHINESE_NAME.fullmatch(text) for text in texts):  # two may share a surname
        return
    is_short = max(map(len, gap.values)) <= _SHORT
    edges = [_edge(value, step, is_short) for value in gap.values]
    filled = [prompt for prompt, edge in zip(prompts, edges, strict=True) if edge]
    wordings = list(filter(None, edges))
    if len(set(wordings)) == 1:
        if not all(edges):
            yield from _added_once(prompts, list(map(bool, edges)))
    elif wordings and _is_wording(filled, gap, wordings, least=_WITNESSES) and _each_has_slot(edges, gap.values):
        yield edges


def _edge(value: Words, step: int, is_short: bool) -> Words:
    sentences = _sentences(value)[::step]
    words = sentences[0][::step] if sentences else ()
    if not is_short:
        return words[:_EDGE]
    is_word = bool(words) and (len(words[0]) > 1 or words[0].isdecimal())  # and not a mark or a Chinese character
    return words[: 1 if is_word else 2]


def _each_has_slot(edges: list[Words], values: list[Words]) -> bool:
    """Otherwise the edge only repeats some of a slot's own values."""
    return all(count > 1 for edge, count in Counter(dict(zip(values, edges, strict=True)).values()).items() if edge)


def _added_once(prompts: Sequence[Prompt], present: list[bool]) -> Iterator[Sides]:
    """A sentence with a slot in it. One that comes and goes is a part that only some runs get."""
    if _is_one_change(present) or _are_settled(prompts, present):
        yield present


def _is_one_change(present: list[bool]) -> bool:
    return len(list(groupby(present))) == 2 and math.comb(len(present), sum(present)) > 1 / _BY_CHANCE


def _sentences(value: Words) -> list[Words]:
    return [tuple(words) for is_stop, words in groupby(value, _STOPS.__contains__) if not is_stop]


def _added_sentence(prompts: Sequence[Prompt], values: list[list[Words]]) -> Iterator[Sides]:
    """One that stands just before a slot. Unlike a passage, it is never further in, and takes no other's place."""
    firsts = Counter(value[0] for value in values if value)
    further_in = {sentence for value in values for sentence in value[1:]}
    for sentence, count in firsts.most_common(_SIDE_BY_SIDE + 1):
        if sentence in further_in or not _WITNESSES <= count <= len(values) - _WITNESSES:
            continue
        present = [value[:1] == [sentence] for value in values]
        rests = _without_shared_start([value for value, has_it in zip(values, present, strict=True) if has_it])
        others = [value for value, has_it in zip(values, present, strict=True) if not has_it]
        has_slot = len(set(map(tuple, rests))) > 1 and (all(rests) or not all(others))
        if not (has_slot and _start_alike(rests, others)):
            continue
        # A log that is sorted by topic has each of its passages in one stretch too.
        is_shuffled = len(list(groupby(value[:1] for value in others))) > len(others) / 2
        is_likely = bool(_ORDER.match(" ".join(sentence))) or (is_shuffled and _is_one_change(present))
        if _are_settled(prompts, present) or _are_as_long(list(map(len, rests)), list(map(len, others)), is_likely):
            yield present


def _start_alike(rests: list[list[Words]], others: list[list[Words]]) -> bool:
    """Where a slot's values recur, they do so with the sentence and without. A passage's own last line fails this."""
    starts = Counter(tuple(value[:1]) for value in others)
    recurring = sum(count for count in starts.values() if count > 1) / len(others)
    return recurring < _RECURRING or fmean(tuple(rest[:1]) in starts for rest in rests) >= recurring / 2


def _without_shared_start(values: list[list[Words]]) -> list[list[Words]]:
    shared = 0
    while all(len(value) > shared and value[shared] == values[0][shared] for value in values):
        shared += 1
    return [value[shared:] for value in values]


def _are_as_long(lengths: list[int], others: list[int], is_likely: bool) -> bool:
    """Whether the slot has as many sentences with it as without. If that `is_likely`, it need not be proved."""
    error = math.sqrt(pvariance(lengths) / len(lengths) + pvariance(others) / len(others))
    margin = _STANDARD_ERRORS * error
    difference = abs(fmean(lengths) - fmean(others))
    return (difference - margin if is_likely else difference + margin) < _NEARLY_ONE
