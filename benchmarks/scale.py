"""One SQLite bank, grown to 100,000 facts: retain, consolidation, a mental model's read, and recall."""

import json
import random
import resource
import statistics
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from afterwit import Afterwit, Bank
from afterwit.store import jobs
from afterwit.text.sentences import sentences
from benchmarks import memory
from benchmarks.measure import in_embeddings, query_embedding, show, timed

SIZES = (1_000, 10_000, 100_000)
_TURNS = 25


def filler(data: Path):
    """Conversations whose turns are made of sentences from the banks that are not scored."""
    chance = random.Random(3)
    items = [item for bank in memory.read(data, "locomo")[:5] for item in bank["items"]]
    turns = [item["text"].partition(": ") for item in items]
    speakers = sorted({speaker for speaker, _, _ in turns})
    said = [text[start:end] for _, _, text in turns for start, end in sentences(text)]
    for number in range(10**9):
        pair, time = chance.sample(speakers, 2), chance.choice(items)["time"]
        texts = [f"{pair[turn % 2]}: {' '.join(chance.sample(said, 3))}" for turn in range(_TURNS)]
        yield [
            {"content": text, "timestamp": time, "document_id": f"filler-{number}", "metadata": {"id": ""}}
            for text in texts
        ]


def run(data: Path) -> None:
    with TemporaryDirectory() as folder:
        with Afterwit(f"{folder}/bench.db", workers=0) as wit:
            bank, made = wit.bank("large"), filler(data)
            scored = memory.held_out(data)[0]
            memory.fill(bank, scored["items"])
            for size in SIZES:
                query_embedding.cache_clear()
                print(f"  {size:,} facts", flush=True)
                _grow(wit, bank, made, size)
                _beliefs(wit, bank, size)
        # In a process of its own, whose memory is then recall's alone.
        command = [sys.executable, "-m", "benchmarks.scale", f"{folder}/bench.db"]
        subprocess.run(command, input=json.dumps(scored["questions"]), text=True, check=True)


def _grow(wit: Afterwit, bank: Bank, made, size: int) -> None:
    seconds = []
    for _ in range(max(1, (size - bank.stats().total_nodes) // _TURNS)):
        items = next(made)
        seconds.append(timed(lambda items=items: bank.retain(items)))
    show("  retain, a turn", in_embeddings(statistics.mean(seconds[-40:]) / _TURNS), "2 qe")
    show("  consolidation in bulk, a turn", in_embeddings(timed(wit.drain) / len(seconds) / _TURNS))


def _beliefs(wit: Afterwit, bank: Bank, size: int) -> None:
    seconds = []
    for number in range(40):
        bank.retain(f"Dock {size + number // 2} holds {10 + number} vans.")
        seconds.append(timed(lambda: _consolidate(wit)))
    show("  consolidating one fact, which calls no model", in_embeddings(statistics.median(seconds)), "twice the first")
    name = bank.create_mental_model("Docks", "How many vans does each dock hold?").id
    wit.drain()
    reads = statistics.median(timed(lambda: bank.mental_model(name)) for _ in range(300))
    show("  reading a mental model", f"{reads / query_embedding():.2f} qe ({reads * 1000:.2f} ms)", "0.25 qe")
    bank.delete_mental_model(name)
    wit.drain()


def _consolidate(wit: Afterwit) -> None:
    """The job alone: `drain` would add its own waits."""
    engine = wit._engine
    jobs.hurry(engine.db)
    while job := jobs.claim(engine.db, ["consolidate"]):
        engine._handlers[job.kind](job)
        with job.commit():
            pass


def _recall(db: str, questions: list[dict]) -> None:
    with Afterwit(db) as wit:
        bank = wit.bank("large")
        first = timed(lambda: bank.recall("What happened first?"))
        recall, seconds = memory.score([(bank, each) for each in questions])
        show(f"recall, mid: recall@10 of {len(questions)}, median", f"{recall:.3f}, {in_embeddings(seconds)}", "12 qe")
        show("the first recall in a process", f"{first:.1f} s")
        show("peak resident memory", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB", "1,000 MB")


if __name__ == "__main__":
    _recall(sys.argv[1], json.load(sys.stdin))
