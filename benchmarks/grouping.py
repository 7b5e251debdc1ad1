"""Whether one matter becomes one question, and whether only lasting claims are offered as facts. There is no LLM."""

import io
import json
import random
from collections import Counter
from itertools import combinations, groupby
from pathlib import Path

from afterwit import Bank
from afterwit.judge import comparer, pairs
from afterwit.judge.outcomes import Outcome
from afterwit.review.lasting import LASTING
from afterwit.text.unicode import language
from benchmarks import memory
from benchmarks.comparer.matters import Matter, matters, sentences
from benchmarks.measure import show

_UNKNOWN = {"en": "Sorry, I don't know.", "zh": "抱歉，我不清楚。"}


def _grouped(bank: Bank, written: list[Matter]) -> Counter[str]:
    """The bot knows nothing, and is asked each wording once, in a random order."""
    asked = [(wording, matter.matter) for matter in written for wording in matter.wordings]
    random.Random(0).shuffle(asked)
    runs = [{"id": str(at), "input": text, "output": _UNKNOWN[language(text)]} for at, (text, _) in enumerate(asked)]
    bank.review(io.BytesIO("\n".join(map(json.dumps, runs)).encode()))
    questions = [question for question in bank.inbox(everything=True) if question.fault_id]
    groups = [sorted(int(run.id) for run in bank.traces(fault=question.fault_id)) for question in questions]
    joined = {pair for group in groups for pair in combinations(group, 2)}
    same = {(one, other) for one, other in combinations(range(len(asked)), 2) if asked[one][1] == asked[other][1]}
    return Counter(
        right=len(joined & same), joined=len(joined), same=len(same), asked=len(groups), matters=len(written)
    )


def _show(name: str, counts: Counter[str], target: str = "") -> None:
    precision, recall = counts["right"] / max(1, counts["joined"]), counts["right"] / counts["same"]
    score = 2 * counts["right"] / (counts["joined"] + counts["same"])
    detail = (
        f"precision {precision:.2f}, recall {recall:.2f}; {counts['asked']} questions for {counts['matters']} matters"
    )
    show(f"{name}: pairwise F1", f"{score:.2f} ({detail})", target)


def _lasting(bank: Bank) -> None:
    labelled = sentences("sentences-score")
    asked = [comparer.of_sentence(text) for text, _ in labelled]
    chances = pairs.chances(bank._context().comparer.get(), asked)[:, Outcome.SUPPORTED]
    for name, wanted in (("Lasting claims that may be offered", True), ("Other sentences that may be", False)):
        own = [chance >= LASTING for (_, lasts), chance in zip(labelled, chances, strict=True) if lasts == wanted]
        show(name, f"{sum(own)} of {len(own)}")


def run(_: Path | None, name: str = "score") -> None:
    total: Counter[str] = Counter()
    with memory.temporary() as wit:
        for company, written in groupby(matters(f"questions-{name}"), lambda matter: matter.company):
            counts = _grouped(wit.bank(company), list(written))
            _show(company, counts)
            total.update(counts)
        _show("All", total, "0.85")
        _lasting(wit.bank())
