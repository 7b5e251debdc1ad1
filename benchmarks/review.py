"""Local review of real runs: what it finds, and how long it takes."""

import statistics
import tempfile
import time
from pathlib import Path

from afterwit import Afterwit
from benchmarks.measure import in_embeddings, show, timed


def run(data: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch, Afterwit(Path(scratch, "review.db"), workers=0) as wit:
        started = time.perf_counter()
        summary = wit.bank().review(data / "traces/retail.jsonl").summary
        seconds = time.perf_counter() - started
        show(f"Local review of a retail run, mean of {summary.runs}", in_embeddings(seconds / summary.runs))
        short = {"input": "How long do refunds take?", "output": "14 days.", "context": "Refunds take 14 days."}
        submit = statistics.median(timed(lambda: wit.bank().submit(short)) for _ in range(200))
        show("submit", in_embeddings(submit), "1 qe")
        # Nothing is fitted, but the checks were written with the even rows in view.
        for half, name in enumerate(("even rows, seen", "odd rows, unseen")):
            scores = {}
            for file in ("retail", "who-and-when"):
                part = Path(scratch, f"{file}-{half}.jsonl")
                part.write_bytes(b"\n".join((data / f"traces/{file}.jsonl").read_bytes().splitlines()[half::2]))
                scores[file] = wit.bank("empty").evaluate(part)
            show(f"retail, failed runs found ({name})", scores["retail"].detection, "50%")
            show("  good runs flagged", scores["retail"].false_alarms, "15%")
            show(f"who-and-when, with a finding ({name})", scores["who-and-when"].detection)
            show("  of those, the first at the right step", scores["who-and-when"].right_step, "40%")
