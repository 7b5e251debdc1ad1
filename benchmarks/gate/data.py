"""The gate's cases, and their signals."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np

from afterwit.gate import local, relevance
from afterwit.gate.claims import claims
from afterwit.gate.evidence import words
from afterwit.gate.support import Support
from afterwit.models.encoder import LocalEncoder
from benchmarks.gate import made
from benchmarks.gate.cases import Case

PUBLIC = ("ragtruth-qa", "citecheck-zh", "ragtruth-summary", "ragtruth-data2txt", "summedits", "begin")
OWN = ("support-en", "support-zh")  # written and labelled by a model
WITH_QUESTIONS = ("ragtruth-qa", "citecheck-zh", *OWN)


def _lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def _own(name: str, kinds: dict[str, bool]) -> list[Case]:
    return [
        Case(name, each["context"], each["question"], each["context"], draft, faulty)
        for each in _lines(Path(__file__).with_name(f"{name}.jsonl"))
        for kind, faulty in kinds.items()
        for draft in ([each[kind]] if isinstance(each[kind], str) else each[kind])
    ]


def grounding(data: Path) -> list[Case]:
    public = [Case(name, **each) for name in PUBLIC for each in _lines(data / f"grounding/{name}.jsonl")]
    own = [case for name in OWN for case in _own(name, {"sound": False, "faulty": True})]
    return [*public, *own, *made.grounding(own)]


def evasion(data: Path, encoder: LocalEncoder) -> list[Case]:
    """True answers, and each question with a grounded answer to the nearest one that is not the same."""
    cases = [case for name in OWN for case in _own(name, {"sound": False, "evasive": True})]
    cases += list(made.evasion(cases))
    for name in OWN:  # easier than its own, which answer a sibling question from the same context
        paired = _paired([case for case in cases if case.set == name and not case.faulty], encoder)
        cases += [replace(case, set=f"{name}, paired") for case in paired[::2]]
    for name in ("ragtruth-qa", "citecheck-zh", "begin"):
        sound = [Case(name, **each) for each in _lines(data / f"grounding/{name}.jsonl") if not each["faulty"]]
        cases += sound + (_paired(sound, encoder) if name in WITH_QUESTIONS else [])
    return cases


def _paired(sound: list[Case], encoder: LocalEncoder) -> list[Case]:
    vectors, found = encoder.encode([each.question for each in sound]), []
    cosines = vectors @ vectors.T
    for place, (case, near) in enumerate(zip(sound, np.where(cosines > 0.9, -1, cosines), strict=True)):
        # A bare "Yes." answers any question.
        if others := [
            sound[each] for each in np.flatnonzero(near > near.max() - 1e-3) if len(words(sound[each].draft)) > 2
        ]:
            other = others[place % len(others)]
            found.append(replace(case, context=other.context, draft=other.draft, faulty=True))
    return found


def with_support(case: Case, encoder: LocalEncoder) -> Case:
    evidence, sentences = case.evidence(), claims(case.draft)
    support = Support(case.question, evidence)
    found = local.rules(sentences, case.question, evidence, support)
    stated = local.weighed(sentences, found, evidence)
    ends = [(each.start, each.start + len(each.text)) for each in stated if case.spans]
    marks = [any(span["start"] < end and start < span["end"] for span in case.spans) for start, end in ends]
    return replace(case, rows=support.signals(stated, found, encoder), marks=marks or None)


def with_relevance(case: Case, encoder: LocalEncoder) -> Case:
    row = relevance.signals(case.question, claims(case.draft), case.evidence(), encoder)
    return replace(case, rows=[row] if row else [], marks=None)
