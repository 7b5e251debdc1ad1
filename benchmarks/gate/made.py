"""Plain cases, made by code from the support sets. They are for fitting alone.

The other sets hold hard cases, from which a model would not learn that a quoted sentence is safe.
"""

import random
import re
from collections.abc import Iterator
from dataclasses import replace

from afterwit.gate.evidence import words
from afterwit.text.sentences import sentences
from afterwit.text.tokens import terms
from benchmarks.gate.cases import Case


def _prose(cases: list[Case]) -> Iterator[tuple[Case, list[str], list[str], random.Random]]:
    """Each context's first sound case, its sentences with the answer first, and those of other contexts."""
    groups: dict[str, list[Case]] = {}
    for case in cases:
        if not case.faulty and not case.context.startswith(("{", "[")):
            groups.setdefault(case.context, []).append(case)
    split = {text: [text[start:end] for start, end in sentences(text)] for text in groups}
    for text, own in groups.items():
        drawn = set(terms(" ".join([own[0].question, *(each.draft for each in own)])))
        ranked = sorted(split[text], key=lambda each: -len(drawn.intersection(terms(each))))
        # From the same fold, so that no held-out text is fitted on.
        kin = [each for each, [first, *_] in groups.items() if each != text and first.fold == own[0].fold]
        others = [one for each in kin for one in split[each] if one.isascii() == text.isascii()]
        if others and own[-1].draft.isascii() == text.isascii():
            yield replace(own[0], set="made"), ranked, others, random.Random(text)


def grounding(cases: list[Case]) -> Iterator[Case]:
    for case, own, others, chance in _prose(cases):
        for context in dict.fromkeys([case.context, own[0]]):
            plain = replace(case, context=context)
            yield replace(plain, draft=own[0])
            yield replace(plain, draft=" ".join(own[:2]) if context != own[0] else re.split("[,;，；]", own[0])[0])
            foreign = chance.choice([each for each in others if not re.search(r"\d", each)] or others)
            yield replace(plain, draft=chance.choice([foreign, f"{own[0]} {foreign}"]), faulty=True)
            if numbers := list(re.finditer(r"\d+", own[0])):
                number = chance.choice(numbers)
                changed = f"{own[0][: number.start()]}{int(number[0]) + chance.randint(1, 9)}{own[0][number.end() :]}"
                yield replace(plain, draft=changed, faulty=True)


def evasion(cases: list[Case]) -> Iterator[Case]:
    for case, own, others, chance in _prose(cases):
        asked, foreign = words(case.question), chance.choice(others)
        if asked & words(own[0]):
            yield from (replace(case, draft=own[0], context=each) for each in (case.context, own[0]))
        yield replace(case, draft=foreign, context=chance.choice([foreign, f"{own[0]} {foreign}"]), faulty=True)
        if len(own) > 2 and asked & words(own[0]) and not asked & words(own[-1]):
            yield replace(case, draft=own[-1], faulty=True)
