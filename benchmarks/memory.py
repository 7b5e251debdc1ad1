"""Fills banks from the memory data, and scores recall on them."""

import json
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

from afterwit import Afterwit, Bank


def read(data: Path, name: str) -> list[dict]:
    return [json.loads(line) for line in (data / f"memory/{name}.jsonl").read_bytes().splitlines()]


def held_out(data: Path) -> list[dict]:
    """The ranker's weights were chosen on LoCoMo's first five banks."""
    return read(data, "locomo")[5:]


@contextmanager
def temporary() -> Iterator[Afterwit]:
    with TemporaryDirectory() as folder, Afterwit(f"{folder}/bench.db") as wit:
        yield wit


def fill(bank: Bank, items: list[dict], prefix: str = "") -> Bank:
    for document, group in groupby(items, lambda item: item["document"]):
        sent = [
            {"content": each["text"], "timestamp": each["time"], "metadata": {"id": prefix + each["id"]}}
            for each in group
        ]
        bank.retain(sent, document_id=prefix + document)
    return bank


def score(asked: list[tuple[Bank, dict]], **options: object) -> tuple[float, float]:
    """Recall@10, and the median seconds of a call that fills the default token budget."""
    shares, seconds = [], []
    for bank, question in asked:
        started = time.perf_counter()
        found = bank.recall(question["query"], **options)
        seconds.append(time.perf_counter() - started)
        first = {fact.metadata["id"] for fact in found.results[:10]}
        shares.append(len(first.intersection(question["evidence"])) / len(set(question["evidence"])))
    return statistics.mean(shares), statistics.median(seconds)


def questions(wit: Afterwit, banks: list[dict]) -> list[tuple[Bank, dict]]:
    filled = [(fill(wit.bank(each["bank"]), each["items"]), each["questions"]) for each in banks]
    wit.drain()
    return [(bank, question) for bank, asked in filled for question in asked]
