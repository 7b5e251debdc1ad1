"""Merging and superseding with no LLM, on model-labelled pairs that were written blind."""

import json
from collections import Counter
from pathlib import Path

from benchmarks import memory
from benchmarks.measure import show


def run(data: Path | None) -> None:
    pairs = [json.loads(line) for line in Path(__file__).with_name("pairs-score.jsonl").read_bytes().splitlines()]
    with memory.temporary() as wit:
        banks = [wit.bank(str(number)) for number in range(len(pairs))]
        for bank, pair in zip(banks, pairs, strict=True):
            bank.retain(
                [
                    {"content": pair["first"], "timestamp": "2025-01-10"},
                    {"content": pair["second"], "timestamp": "2025-04-10"},
                ]
            )
        wit.drain()
        found = []
        for bank in banks:
            beliefs = bank.observations(status="all")
            changed = any(each.status in ("superseded", "disputed", "scheduled") for each in beliefs)
            found.append(
                "changed" if changed else "same" if any(each.proof_count > 1 for each in beliefs) else "unrelated"
            )
    for language in ("en", "zh", None):
        seen = Counter(
            (pair["label"], ours)
            for pair, ours in zip(pairs, found, strict=True)
            if language in (None, pair["language"])
        )
        true = sum(n for (label, _), n in seen.items() if label != "unrelated")
        wrong = sum(n for (label, ours), n in seen.items() if ours not in (label, "unrelated"))
        merged, superseded = seen["same", "same"], seen["changed", "changed"]
        name, total = language or "both", seen.total()
        show(
            f"{name}: wrongly merged or superseded",
            f"{wrong} of {total} ({wrong / total:.1%})",
            "" if language else "2%",
        )
        show(
            f"{name}: found (merged + superseded)",
            f"{merged} + {superseded} of {true} ({(merged + superseded) / true:.0%})",
            "" if language else "80%",
        )
