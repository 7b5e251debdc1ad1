"""The calls that an app waits on: beside background work, under overload, and while a large document is retained."""

import asyncio
import io
import json
import os
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

import httpx2
import numpy as np

from afterwit import Afterwit
from afterwit.gate.result import DEADLINE_MS
from afterwit.text.sentences import sentences
from benchmarks import load
from benchmarks.judge import drafts
from benchmarks.measure import show
from benchmarks.nodes import BANK, Node, Postgres

_SECONDS, _PAUSE = 15, 0.05  # of each kind of call in each state, and between one call and the next
_OVERLOAD, _MEGABYTES = 5, 15


def _prose(size: int, seed: int) -> str:
    """Paragraphs of sentences from help pages, each with its number, so that none repeats another."""
    pages = (page for each in drafts.scenes() if "-en" in each.set for page in each.context if isinstance(page, str))
    said = sorted({page[start:end] for page in pages for start, end in sentences(page) if page[end - 1] == "."})
    chance, paragraphs, length = random.Random(seed), [], 0
    while length < size:
        paragraphs.append(f"Section {seed}-{len(paragraphs)}. {' '.join(chance.sample(said, 3))}")
        length += len(paragraphs[-1].encode()) + 4
    return "\n\n".join(paragraphs)


def _admin(node: Node) -> httpx2.Client:
    return httpx2.Client(base_url=node.url, headers={"Authorization": "Bearer admin"}, timeout=1800, trust_env=False)


@contextmanager
def _meanwhile(work: Callable[[int], object]) -> Iterator[list[float]]:
    """Does it again and again. Gives how long each time took."""
    stop, times = threading.Event(), []

    def repeat() -> None:
        for number in count():
            started = time.perf_counter()
            work(number)
            times.append(time.perf_counter() - started)
            if stop.wait(0.05):
                return

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield times
    finally:
        stop.set()
        thread.join()


def _p99(node: Node, key: str) -> list[float]:
    found = []
    for make in (load.guidance, load.gate):
        statuses, times, _ = load.drive(node.url, key, make, 1, _SECONDS, _PAUSE)
        assert set(statuses) == {"200"}, statuses
        found.append(float(np.quantile(times, 0.99)))
    return found


def _beside_background_work(db: str, name: str) -> None:
    """The server itself does that work, so that they share one interpreter as well as the cores."""
    with load.served(db, AFTERWIT_WORKERS="0") as (node, key):
        load.drive(node.url, key, load.gate, 1, 2)
        idle = _p99(node, key)
    show(f"{name}: p99 of guidance and the gate, idle", f"{idle[0] * 1000:.0f} ms, {idle[1] * 1000:.0f} ms")
    with TemporaryDirectory() as folder, Afterwit(f"{folder}/a.db", workers=0, encoder="off") as wit:
        wit.bank().retain(_prose(1_000_000, 0))
        archive = wit.export_bank("default", f"{folder}/export.db").read_bytes()
    with Afterwit(db, workers=0, encoder="off") as wit:
        for number in range(28):
            wit.bank("bench").retain(_prose(300_000, number), user=f"leaving-{number}")
        for each in wit.bank("bench").operations(status="pending", limit=10_000):
            wit.bank("bench").cancel(each.id)
    with Node("serve", db, AFTERWIT_API_KEY="admin") as node, _admin(node.ready()) as admin:
        load.drive(node.url, key, load.gate, 1, 2)

        def erase(number: int) -> None:
            admin.delete(f"{BANK}/users/leaving-{number}").raise_for_status()
            time.sleep(1)

        def bring(number: int) -> None:
            admin.post("/v1/default/import", params={"name": f"copy-{number}"}, content=archive).raise_for_status()

        def review(number: int) -> None:
            runs = (load.trace(random.Random(f"{number} {each}"))[1] for each in range(100))
            log = "\n".join(json.dumps(run | {"input": f"{run['input']} ({at})"}) for at, run in enumerate(runs))
            admin.post(f"{BANK}/review", files={"file": io.BytesIO(log.encode())}).raise_for_status()

        for what, work in (("an erasure", erase), ("a review", review), ("an import", bring)):
            with _meanwhile(work) as times:
                busy = _p99(node, key)
            ratios = ", ".join(f"{one / other:.1f}" for one, other in zip(busy, idle, strict=True))
            show(f"  during {what} ({len(times)}, of {np.mean(times):.0f} s each), against idle", ratios, 3)


def _flood(node: Node, key: str, rate: float, seconds: float) -> list[tuple[str, float]]:
    """Calls that come at this rate, whether or not earlier ones have been answered."""
    address, chance = urlsplit(node.url), random.Random(rate)

    async def call(at: float) -> tuple[str, float]:
        await asyncio.sleep(at)
        request, started = load.gate(chance), time.perf_counter()
        stream = await asyncio.open_connection(address.hostname, address.port)
        status = await load.post(stream, key, *request)
        stream[1].close()
        return status, time.perf_counter() - started

    async def everyone() -> list[tuple[str, float]]:
        return await asyncio.gather(*(call(chance.uniform(0, seconds)) for _ in range(int(rate * seconds))))

    return asyncio.run(everyone())


def _under_load(db: str, name: str) -> None:
    with load.served(db) as (node, key):
        load.drive(node.url, key, load.gate, 1, 2)
        before = node.processor_seconds()
        _, times, _ = load.drive(node.url, key, lambda chance: _dry(load.gate(chance)), 1, _SECONDS)
        each = (node.processor_seconds() - before) / len(times)
        show(
            f"{name}: one gate call, median; its processor time",
            f"{np.median(times) * 1000:.0f} ms; {each * 1000:.0f} ms",
        )
        statuses, _, seconds = load.drive(node.url, key, load.gate, 16, 2 * _SECONDS)
        capacity, allowed = statuses["200"] / seconds, os.cpu_count() / each
        show(
            "  from 16 clients, against what the cores allow",
            f"{capacity / allowed:.0%} ({capacity:.1f} a second)",
            "85%",
        )
        started = time.perf_counter()
        found = _flood(node, key, _OVERLOAD * capacity, 2 * _SECONDS)
        statuses, seconds = Counter(status for status, _ in found), time.perf_counter() - started
        in_time = sum(taken <= DEADLINE_MS / 1000 and status in ("200", "overloaded") for status, taken in found)
        cheap = np.median([taken for status, taken in found if status == "overloaded"])
        show(f"  at {_OVERLOAD} times that, checked by their deadline", f"{in_time} of {len(found)}", "all")
        show("    checked whole, against the capacity", f"{statuses['200'] / seconds / capacity:.0%}", "80%")
        show("    the others, median", f"{cheap * 1000:.0f} ms")
        show("    the first call afterwards is checked whole", _flood(node, key, 100, 0.01)[0][0] == "200", "yes")


def _dry(request: load.Request) -> load.Request:
    """So that no review of it counts as the call's own time."""
    return request[0], request[1] | {"dry_run": True}


def _large_retain(db: str, name: str) -> None:
    body = json.dumps({"items": [{"content": _prose(_MEGABYTES * 10**6, 1)}], "async": True}, ensure_ascii=False)
    with load.served(db) as (node, key), _admin(node) as admin, Afterwit(db, workers=0) as wit:
        load.drive(node.url, key, load.gate, 1, 2)
        node.peak()
        idle, other, started = node.megabytes(), wit.bank("other"), time.perf_counter()
        with _meanwhile(lambda number: other.submit({"id": "run", "input": "Hi", "metadata": {"n": number}})) as waits:
            admin.post("/v1/default/banks/large/memories", content=body.encode()).raise_for_status()
            seconds = time.perf_counter() - started
            time.sleep(4 * _SECONDS)  # vectors and beliefs follow
        show(f"{name}: retain of {_MEGABYTES} MB", f"{seconds:.0f} s, {wit.bank('large').stats().total_facts:,} facts")
        show("  peak memory above idle", f"{node.peak() - idle:.0f} MB", "300 MB")
        show("  longest wait of another process's writer", f"{max(waits):.2f} s", "1 s")


PARTS = {"background": _beside_background_work, "load": _under_load, "retain": _large_retain}


def run(
    _: Path | None, parts: tuple[str, ...] = (*PARTS,), databases: tuple[str, ...] = ("SQLite", "PostgreSQL")
) -> None:
    for part in parts:
        if "SQLite" in databases:
            with TemporaryDirectory() as folder:
                PARTS[part](f"{folder}/bench.db", "SQLite")
        if "PostgreSQL" in databases:
            with Postgres() as server:
                PARTS[part](server.url, "PostgreSQL")
