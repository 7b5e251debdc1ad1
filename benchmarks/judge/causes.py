"""Fits the weights by which the cause of a wrong answer is told: `python -m benchmarks.judge.causes`.

Models wrote and labelled the cases in `help-tune`. Each help centre is first scored by a fit to the others.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from afterwit import Afterwit
from afterwit.bank import internal
from afterwit.review.causes.case import Case
from afterwit.review.causes.logged import Logged
from afterwit.review.causes.pages import Pages
from afterwit.review.causes.passages import Passage
from afterwit.review.causes.result import CAUSES
from afterwit.review.causes.signals import Reading, Readings, Signals
from afterwit.review.causes.weights import WEIGHTS, Weighed, Weights
from afterwit.text.unicode import language
from benchmarks import memory
from benchmarks.causes import centres, loaded, page_of
from benchmarks.judge.drafts import lines

# Each score's signals. One after a minus sign can only count against it, and the others only for it.
_SIGNALS = {
    "holds": "words meaning figures -lacks_figures supported",
    "bears": "words meaning subject",
    "given": "given_holds -other_holds -given_denies contradicted -tells_of_change",
    "elsewhere": "other_holds other_bears -given_bears -given_holds -tells_of_change",
    "follows": "supported all_supported given_bears repeats tells_of_change",
    "given_unaided": "given_bears -other_bears contradicted -all_supported",
    "elsewhere_unaided": "other_bears -given_bears -unheard_of -repeats",
    "follows_unaided": "supported all_supported given_bears repeats",
}
# The kind that each stage tells, and those that it is told from.
_STAGES = {
    "given": ("misread", "not_retrieved", "stale", "missing"),
    "elsewhere": ("not_retrieved", "stale", "missing"),
    "follows": ("stale", "missing"),
}
_REFUSALS = {"en": "Sorry, I don't have that information.", "zh": "抱歉，我没有查到相关信息。"}
_RIDGE = 1.0
_STEPS = 1000


@dataclass
class Labelled:
    """A case as it is read with its right answer, and `unaided`. A `made` one is only fitted on."""

    centre: str
    kind: str
    page: str | None
    aided: Readings
    unaided: Readings
    made: bool = False


def read(wit: Afterwit) -> Iterator[Labelled]:
    for centre in centres("tune"):
        ctx = internal.context_of(loaded(wit, centre))
        models = ctx.judge.get(), ctx.encoder.get()
        for case in lines(centre / "cases.jsonl"):
            passages = [Passage(text) for text in case["context"]]
            answers = [case["answer"]]
            if case["kind"] == "misread":  # real apps also refuse what they were given, as none here does
                answers.append(_REFUSALS[language(case["question"])])
            for made, answer in enumerate(answers):
                shared = Pages(ctx), Logged(ctx), case["question"], passages, answer
                both = (Readings(Case(*shared, right), *models) for right in (case["right"], ""))
                yield Labelled(centre.name, case["kind"], page_of(case), *both, made=bool(made))


def _holders(case: Labelled, readings: Readings, kinds: tuple[str, ...]) -> Iterator[tuple[Reading, bool]]:
    """Excerpts, and whether each has the answer. Only its page is labelled, so of that the nearest is taken."""
    given, others = readings.judged_given, readings.judged_others
    if case.kind not in kinds:
        yield from ((reading, False) for reading in (*given, *others))
        return
    pool = others if case.kind == "not_retrieved" else given
    if of_page := [reading for reading in pool if reading.excerpt.page.document == case.page]:
        yield max(of_page, key=lambda reading: sum(reading.nearness)), True
    lacking = (reading for reading in given if pool is others or reading.excerpt.page.document not in (case.page, None))
    yield from ((reading, False) for reading in lacking)


def fit(cases: list[Labelled]) -> Weights:
    own = [case for case in cases if not case.made]
    held = [pair for case in own for pair in _holders(case, case.aided, ("misread", "not_retrieved"))]
    borne = [pair for case in own for pair in _holders(case, case.unaided, ("misread", "not_retrieved", "stale"))]
    weights = {
        "holds": _logistic("holds", [(reading.of_right, label) for reading, label in held]),
        "bears": _logistic("bears", [(reading.of_question, label) for reading, label in borne]),
    }
    for stage, kinds in _STAGES.items():
        among = [case for case in cases if case.kind in kinds]
        for name, way in ((stage, "aided"), (f"{stage}_unaided", "unaided")):
            rows = [(Weighed(getattr(case, way), weights).signals(), case.kind == kinds[0]) for case in among]
            weights[name] = _logistic(name, rows)
    return weights


def _logistic(name: str, rows: list[tuple[Signals, bool]]) -> Signals:
    """By Nesterov's descent. Each slope keeps its sign, so no quirk of the data can make a signal count backwards."""
    names = [signal.lstrip("-") for signal in _SIGNALS[name].split()]
    signs = np.array([-1 if signal.startswith("-") else 1 for signal in _SIGNALS[name].split()])
    values = np.array([[signals[signal] for signal in names] for signals, _ in rows], float) * signs
    labels = np.array([label for _, label in rows])
    means, spreads = values.mean(0), values.std(0) + 1e-9
    scaled = np.column_stack([(values - means) / spreads, np.ones(len(rows))])
    ridge = np.array([_RIDGE] * len(names) + [0])
    step = 1 / (np.linalg.norm(scaled, 2) ** 2 / 4 + _RIDGE)
    slopes = ahead = np.zeros(len(ridge))
    for count in range(_STEPS):
        moved = ahead - step * (scaled.T @ (1 / (1 + np.exp(-scaled @ ahead)) - labels) + ridge * ahead)
        moved[:-1] = moved[:-1].clip(0)
        slopes, ahead = moved, moved + count / (count + 3) * (moved - slopes)
    unscaled = slopes[:-1] / spreads
    found = {"bias": slopes[-1] - unscaled @ means, **dict(zip(names, unscaled * signs, strict=True))}
    return {signal: round(float(slope), 4) for signal, slope in found.items() if slope}


def cross_validate(cases: list[Labelled]) -> None:
    right = {"aided": 0, "unaided": 0}
    scored = [case for case in cases if not case.made]
    for centre in {case.centre for case in cases}:
        weights = fit([case for case in cases if case.centre != centre])
        for case in (case for case in scored if case.centre == centre):
            for way in right:
                chances = Weighed(getattr(case, way), weights).chances()
                right[way] += CAUSES[max(chances, key=chances.get)] == CAUSES[case.kind]
    print(f"Of {len(scored)} causes, {right['aided']} are told with the right answer, and {right['unaided']} without.")


def main() -> None:
    with memory.temporary() as wit:
        cases = list(read(wit))
        cross_validate(cases)
        WEIGHTS.write_text(json.dumps(fit(cases), indent=2) + "\n")


if __name__ == "__main__":
    main()
