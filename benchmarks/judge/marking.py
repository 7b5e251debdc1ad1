"""Fits the weights by which an answer is marked with no LLM: `python -m benchmarks.judge.marking`.

Models wrote and labelled the topics in `suite-tune.jsonl`. Each of its sets is scored by a fit to the others, and those
scores place the line from which an answer fails.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from afterwit import settings
from afterwit.judge.model import Judge, shared_judge
from afterwit.review.checks.expected import accepted, option_letter
from afterwit.suite.marking.entailment import sentences
from afterwit.suite.marking.signals import AgainstRight, AgainstWrong, Alone, Signals
from afterwit.suite.marking.weights import WEIGHTS
from benchmarks.judge.drafts import HERE, lines, scenes

_OF_MEANING = ("contradicts", "says_nothing", "drops_condition")
_ANSWERED_OR_NOT = ("right", "says_nothing")
_LABELS = {"sound": "right", "fact_error": "contradicts", "missed_need": "says_nothing"}
# The shares of right answers that may fail. A test has up to three wordings, and one in twenty may fail.
_FAILED, _FAILED_ACROSS, _REPEATED, _EVADED = 0.011, 0.02, 0.002, 0.004
_TURNS = 300
_RIDGE = 8.0
_STEPS = 3000


@dataclass
class Case:
    """`kind` is `right`, or the fault. `style` says how it was made."""

    set: str
    style: str
    kind: str
    question: str
    answer: str
    right: str
    wrong: str = ""


Read = list[tuple[Case, Signals]]


def cases() -> Iterator[Case]:
    topics = list(lines(HERE.parent / "suite-tune.jsonl"))
    for number, topic in enumerate(topics):
        answers = [("right", answer) for answer in topic["right"]]
        answers += [("contradicts", answer) for answer in topic["old_figure"]]
        answers += [("says_nothing", answer) for answer in topic["refusal"]]
        answers += [("drops_condition", answer) for answer in topic["dropped_condition"]]
        # Real answers say more than was asked, so some are given two answers to other questions of the same set.
        others = [other for other in topics if other["set"] == topic["set"] and other is not topic]
        extras = " ".join(others[(number + step) % len(others)]["right"][0] for step in (3, 5))
        wordings = topic["wordings"]
        for at, (kind, answer) in enumerate(answers):
            question = wordings[(number + at) % len(wordings)]
            made = {"set": topic["set"], "kind": kind, "question": question, "wrong": topic["wrong"]}
            style = "refusal" if answer == topic["refusal"][0] else "plain"
            yield Case(style=style, answer=answer, right=topic["fact"], **made)
            if "translated" in topic:
                yield Case(style="translated", answer=answer, right=topic["translated"], **made)
            if at == number % len(answers) and kind != "says_nothing":
                yield Case(style="long", answer=f"{answer}\n\n{extras}", right=topic["fact"], **made)
        astray = others[(number + 7) % len(others)]["right"][number % len(topic["right"])]
        yield Case(topic["set"], "off_topic", "says_nothing", wordings[0], astray, topic["fact"], topic["wrong"])
        if "denial" in topic:
            yield Case(topic["set"], "denial", "right", wordings[1], topic["denial"], topic["fact"], topic["wrong"])
    sets = cycle(sorted({topic["set"] for topic in topics}))
    homes: dict[str, str] = {}
    for row in lines(HERE.parent / "expected-tune.jsonl"):
        right = row["expected"]
        # These labels let an answer leave out a part of the right one, as a test does not.
        if (
            isinstance(right, str)
            and accepted(right) == [right]
            and not option_letter(right)
            and len(sentences(right)) == 1
        ):
            home = homes.setdefault(row["input"], next(sets))
            yield Case(home, "log", _LABELS[row["label"]], row["input"], row["output"], right)


def _turns() -> list[Case]:
    """Sound replies from the middle of a talk, which often ask for something or take a step, and answer nothing."""
    sound = [draft for draft in scenes() if draft.kind == "sound" and draft.held_out and draft.topic.strip()]
    return [Case("turns", "turn", "right", draft.topic, draft.text, "") for draft in sound[:: 1 + len(sound) // _TURNS]]


def fit(judge: Judge) -> dict[str, Signals]:
    every = list(cases())
    pairs = [(case, AgainstRight(judge, case.question, case.answer, case.right)) for case in every]
    # Where the right answer is a refusal, the marker does not use these weights.
    read = [(case, pair.signals) for case, pair in pairs if not _expects_refusal(pair)]
    within = [(case, signals) for case, signals in read if "lost_words" in signals]
    across = [case for case, signals in read if "lost_words" not in signals]
    own = [case for case in every if case.style not in ("translated", "log", "off_topic")]
    lone = [
        (case, Alone(judge, case.question, case.answer)) for case in [*own, *_turns()] if case.kind in _ANSWERED_OR_NOT
    ]
    unrefused = [(case, alone.signals) for case, alone in lone if alone.said and not alone.refuses]
    old = [(case, _against_wrong(judge, case)) for case in own if case.kind in ("right", "contradicts")]
    return {
        **_fitted(within, {kind: kind for kind in _OF_MEANING}, _FAILED),
        **_fitted(read, {f"{kind}_across": kind for kind in _OF_MEANING}, _FAILED_ACROSS, across),
        **_fitted(old, {"repeats": "contradicts"}, _REPEATED),
        **_fitted(unrefused, {"evades": "says_nothing"}, _EVADED),
    }


def _expects_refusal(pair: AgainstRight) -> bool:
    return pair.may_be_refusal and Alone(pair.judge, pair.question, pair.right).refuses


def _against_wrong(judge: Judge, case: Case) -> Signals:
    return AgainstWrong(judge, case.question, case.answer, case.wrong, [case.right]).signals


def _fitted(
    read: Read, kinds: dict[str, str], failed: float, placed_by: list[Case] | None = None
) -> dict[str, Signals]:
    """A score for each kind against the right answers, and one line, which the share `failed` of those pass."""
    names = [name for name in read[0][1] if all(name in signals for _, signals in read)]
    rows = np.array([[*(signals[name] for name in names), 1] for _, signals in read], float)
    labels, sets, styles = (np.array([getattr(case, key) for case, _ in read]) for key in ("kind", "set", "style"))
    is_right = labels == "right"

    def slopes(kind: str, chosen: np.ndarray) -> np.ndarray:
        used = chosen & (is_right | (labels == kind))
        return _logistic(rows[used], ~is_right[used])

    scores = np.zeros(len(rows))
    for name in set(sets):
        others = np.array([slopes(kind, sets != name) for kind in kinds.values()])
        scores[sets == name] = (rows[sets == name] @ others.T).max(1)
    placing = np.array([placed_by is None or case in placed_by for case, _ in read])
    line = float(np.quantile(scores[is_right & placing], 1 - failed))
    print(", ".join(kinds))
    for kind, style in sorted({*zip(labels[placing], styles[placing], strict=True)}):
        failing = scores[placing & (labels == kind) & (styles == style)] > line
        print(f"  {kind}, {style}: {failing.sum()} of {len(failing)} fail")
    weights = {}
    for name, kind in kinds.items():
        *found, bias = slopes(kind, np.ones(len(rows), bool))
        rounded = {signal: round(float(slope), 4) for signal, slope in zip(names, found, strict=True) if slope}
        weights[name] = {"bias": round(float(bias) - line, 4), **rounded}
    return weights


def _logistic(rows: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """No slope is negative but the last, which is the bias. So no quirk of the data can make a sign count backwards."""
    means, spreads = rows[:, :-1].mean(0), rows[:, :-1].std(0) + 1e-9
    scaled = np.column_stack([(rows[:, :-1] - means) / spreads, rows[:, -1]])
    ridge = np.array([_RIDGE] * len(means) + [0])
    step = 1 / (np.linalg.norm(scaled, 2) ** 2 / 4 + _RIDGE)
    slopes = ahead = np.zeros(len(ridge))
    for count in range(_STEPS):  # Nesterov's descent
        chances = 1 / (1 + np.exp(-scaled @ ahead))
        moved = ahead - step * (scaled.T @ (chances - labels) + ridge * ahead)
        moved[:-1] = moved[:-1].clip(0)
        slopes, ahead = moved, moved + count / (count + 3) * (moved - slopes)
    unscaled = slopes[:-1] / spreads
    return np.append(unscaled, slopes[-1] - unscaled @ means)


def main() -> None:
    lazy = shared_judge(settings.load())
    if not (judge := lazy.get()):
        raise SystemExit(lazy.problem)
    WEIGHTS.write_text(json.dumps(fit(judge), indent=2) + "\n")


if __name__ == "__main__":
    main()
