"""Local review of real support runs."""

import tempfile
import time
from pathlib import Path

from afterwit import Afterwit
from benchmarks.measure import in_embeddings, show


def run(data: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, Afterwit(Path(scratch, "review.db"), workers=0) as wit:
        started = time.perf_counter()
        summary = wit.bank().review(data / "traces/retail.jsonl").summary
        seconds = time.perf_counter() - started
    show(f"Local review of a retail run, mean of {summary.runs}", in_embeddings(seconds / summary.runs), "100 qe")
