"""Each arm's share of recall on LoCoMo, at `mid`, by leaving it out."""

from pathlib import Path

from benchmarks import memory
from benchmarks.measure import show

PARTS = ("vector_search", "text_search", "graph_retrieval", "temporal_retrieval", "reranking")


def run(data: Path) -> None:
    with memory.temporary() as wit:
        asked = memory.questions(wit, memory.held_out(data))
        for left_out in (None, *PARTS):
            for name in wit.banks():
                wit.bank(name).configure(**{f"enable_{part}": part != left_out for part in PARTS})
            show(f"without {left_out}" if left_out else "all", f"{memory.score(asked, limit=10)[0]:.3f}")
