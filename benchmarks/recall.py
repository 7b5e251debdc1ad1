"""Recall@10 and latency on LoCoMo (snap-research, CC BY-NC 4.0) and MADial-Bench (hejunqing, MIT)."""

from pathlib import Path

from benchmarks import memory
from benchmarks.measure import in_embeddings, query_embedding, show

TARGETS = {"low": "0.78, 3 qe", "mid": "0.82, 8 qe", "high": "0.85, 60 qe"}


def run(data: Path) -> None:
    with memory.temporary() as wit:
        locomo = memory.questions(wit, memory.held_out(data))
        madial = memory.questions(wit, memory.read(data, "madial-zh"))[1::2]  # the others were read
        runs = [("LoCoMo", locomo, budget, target) for budget, target in TARGETS.items()]
        for name, asked, budget, target in [*runs, ("MADial", madial, "mid", "0.75, 15 qe")]:
            query_embedding.cache_clear()
            recall, seconds = memory.score(asked, budget=budget)
            show(
                f"{name}, {budget}: recall@10 of {len(asked)}, median",
                f"{recall:.3f}, {in_embeddings(seconds)}",
                target,
            )
