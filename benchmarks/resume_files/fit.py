"""Fits what the resume reader takes words for, and when a goal does not fit: python -m benchmarks.resume_files.fit"""

import json
import random
from collections.abc import Iterator
from datetime import date
from pathlib import Path

import numpy as np

from afterwit.packs.models import Models
from afterwit.packs.pack import Scan
from afterwit.packs.resume.checks import goal_fit
from afterwit.packs.resume.reader import kinds
from afterwit.text.unicode import language
from benchmarks import memory
from benchmarks.help_centres import lines
from benchmarks.measure import show
from benchmarks.resume_files.headings import headings

HERE = Path(__file__).parent
_EPOCHS, _RATE, _DROPPED = 8, 0.12, 0.3
_FALSE_ALARMS = 0.04


def _phrases() -> Iterator[tuple[str, str]]:
    for line in (line for path in sorted((HERE / "phrases").glob("*.jsonl")) for line in lines(path)):
        yield from ((phrase, line["kind"]) for phrase in line["phrases"])
    yield from headings()
    for resume in (row["resume"] for row in lines(HERE.parent / "resumes.jsonl")):
        yield resume["basics"]["name"], "person"
        yield from ((sentence, "duty") for sentence in [resume["basics"]["summary"]])
        for job in resume["work"]:
            yield from ((job["name"], "employer"), (job["position"], "title"))
        yield from ((project["name"], "project") for project in resume.get("projects", []))
        yield from ((skill["name"], "duty") for skill in resume["skills"][:2])


def _fitted(examples: list[tuple[list[int], int]]) -> np.ndarray:
    """Some features are hidden each time, so that no phrase is known by one word alone."""
    chance = random.Random(0)
    weights = np.zeros((kinds.BUCKETS, len(kinds.KINDS)), np.float32)
    for epoch in range(_EPOCHS):
        for features, label in chance.sample(examples, len(examples)):
            kept = [feature for feature in features if chance.random() > _DROPPED]
            logits = weights[kept].sum(axis=0) / (1 - _DROPPED)
            errors = np.exp(logits - np.logaddexp.reduce(logits))
            errors[label] -= 1
            weights[kept] -= _RATE * (1 - epoch / _EPOCHS) * errors
    return weights


def fit_kinds() -> None:
    examples = [(kinds.features(text), kinds.KINDS.index(kind)) for text, kind in _phrases()]
    weights = _fitted([example for at, example in enumerate(examples) if at % 10])
    right = [weights[features].sum(axis=0).argmax() == label for features, label in examples[::10]]
    show("Withheld phrases whose kind is told", f"{sum(right)} of {len(right)}")
    weights = _fitted(examples)
    scale = np.abs(weights).max() / 127
    np.savez_compressed(kinds.WEIGHTS, rounded=np.round(weights / scale).astype(np.int8), scale=scale)


def fit_goals() -> None:
    resumes = [row["resume"] for row in lines(HERE.parent / "resumes.jsonl")]
    cases = [(resumes[goals["n"]], goals) for goals in lines(HERE / "goals.jsonl")]
    cases += [(row["resume"], row["goals"]) for row in lines(HERE / "tune/resumes.jsonl")]
    rows, labels = [], []
    with memory.temporary() as wit:
        wit.bank().configure()
        for resume, goals in cases:
            models = Models(wit.bank()._context(), {})
            for goal, fits in ((goal, kind == "fitting") for kind in ("fitting", "wrong") for goal in goals[kind]):
                scan = Scan(resume, goal, language(resume["basics"]["summary"]), date(2026, 12, 31), models.likeness)
                if found := goal_fit.signals(scan):
                    rows.append(found)
                    labels.append(fits)
    table, fitting = np.array([[*row.values(), 1] for row in rows], float), np.array(labels)
    slopes = np.zeros(table.shape[1])
    for _ in range(30):
        chances = 1 / (1 + np.exp(-table @ slopes))
        curve = (table.T * chances * (1 - chances)) @ table + 0.1 * np.eye(len(slopes))
        slopes += np.linalg.solve(curve, table.T @ (fitting - chances) - 0.1 * slopes)
    slopes[-1] -= np.quantile(table[fitting] @ slopes, _FALSE_ALARMS)
    show("Wrong goals noticed, of those fitted on", f"{(table[~fitting] @ slopes < 0).mean():.0%}")
    named = dict(zip([*rows[0], "bias"], slopes.round(3).tolist(), strict=True))
    goal_fit.WEIGHTS.write_text(json.dumps(named, indent=2) + "\n")


if __name__ == "__main__":
    fit_kinds()
    fit_goals()
