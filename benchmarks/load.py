"""One node under load, on each database: traces accepted, and recall's throughput."""

import asyncio
import json
import random
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

from afterwit import Afterwit
from benchmarks.measure import query_embedding, show
from benchmarks.nodes import BANK, Node, Postgres

TOPICS = [json.loads(line) for line in Path(__file__).with_name("loop-score.jsonl").read_bytes().splitlines()]
_SECONDS = 12

Request = tuple[str, dict]


def trace(chance: random.Random) -> Request:
    """A short support run, of which a tenth are wrong. No two are alike, so nothing is answered from a cache."""
    topic = chance.choice(TOPICS)
    answer = topic.get("wrong", "It is 99.") if chance.random() < 0.1 else topic["fact"]
    context = [topic["fact"], *(each["fact"] for each in chance.sample(TOPICS, 3))]
    asked = chance.choice(topic["wordings"])
    return "traces", {"input": asked, "output": answer, "context": context, "user": f"u{chance.randrange(5000)}"}


def gate(chance: random.Random) -> Request:
    """The ticket's number keeps the judge from knowing the pass already."""
    run, ticket = trace(chance)[1], chance.randrange(10**6)
    draft = f"{run['output']} Is there anything else that I can do for you?"
    return "gate", {"question": f"{run['input']} (Ticket {ticket})", "draft": draft, "context": run["context"]}


def guidance(chance: random.Random) -> Request:
    run = trace(chance)[1]
    return "guidance", {"query": run["input"], "user": run["user"]}


def recall(chance: random.Random) -> Request:
    return "memories/recall", {"query": trace(chance)[1]["input"], "limit": 10}


async def post(stream: Any, key: str, path: str, body: dict) -> str:
    """On a bare socket, since a full client would take a core. Gives the status, or how the gate fell short."""
    (reader, writer), sent = stream, json.dumps(body).encode()
    head = f"POST {BANK}/{path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n"
    writer.write(f"{head}Content-Type: application/json\r\nContent-Length: {len(sent)}\r\n\r\n".encode() + sent)
    head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
    reply = await reader.readexactly(int(head.partition("content-length: ")[2].split()[0]))
    short = {"unchecked": b'"status":"unchecked"', "overloaded": b'"overloaded":true', "partial": b'"partial":true'}
    return next((name for name, sign in short.items() if sign in reply), head[9:12])


async def _client(
    url: str, key: str, make: Callable, until: float, seed: float, pause: float
) -> list[tuple[str, float]]:
    address, chance, found = urlsplit(url), random.Random(seed), []
    stream = await asyncio.open_connection(address.hostname, address.port)
    while time.perf_counter() < until:
        request, started = make(chance), time.perf_counter()
        found.append((await post(stream, key, *request), time.perf_counter() - started))
        await asyncio.sleep(pause) if pause else None
    stream[1].close()
    return found


def drive(
    url: str, key: str, make: Callable, clients: int, seconds: float, pause: float = 0
) -> tuple[Counter, list[float], float]:
    """Each client sends its next request when the last is answered. Returns statuses, times, and the time in all."""

    async def everyone() -> list[list[tuple[str, float]]]:
        return await asyncio.gather(
            *(_client(url, key, make, started + seconds, started + n, pause) for n in range(clients))
        )

    started = time.perf_counter()
    found = [each for some in asyncio.run(everyone()) for each in some]
    return Counter(status for status, _ in found), [taken for _, taken in found], time.perf_counter() - started


@contextmanager
def served(db: str, **env: str) -> Iterator[tuple[Node, str]]:
    """A server as it is by default, with its own worker, on a bank of 1,000 facts. And an app's key for it."""
    with Afterwit(db, workers=0) as wit:
        wit.bank("bench").retain(
            [
                *(each["fact"] for each in TOPICS),
                *(f"Locker {n} is in row {n % 17}." for n in range(1000 - len(TOPICS))),
            ]
        )
        wit.drain()
        key = wit.create_key("bench", banks=["bench"], per_minute=10**6).secret
    with Node("serve", db, AFTERWIT_API_KEY="admin", **env) as node:
        yield node.ready(), key


def _measure(db: str, name: str) -> None:
    with served(db) as (node, key):
        drive(node.url, key, recall, 1, 1)
        for make, crowds in ((recall, (1, 16, 64)), (trace, (64,))):
            for clients in crowds:
                statuses, times, seconds = drive(node.url, key, make, clients, _SECONDS)
                done = statuses.pop("200", 0) + statuses.pop("202", 0)
                cuts = statistics.quantiles(times, n=100)
                middle, worst = (cuts[place] / query_embedding() for place in (49, 98))
                said = f"{done / seconds:.0f} a second; p50 {middle:.1f} qe, p99 {worst:.1f} qe {dict(statuses) or ''}"
                show(f"{name}: {make.__name__}, {clients} clients", said, "500 a second" if make is trace else "")


def run(_: Path | None) -> None:
    with TemporaryDirectory() as folder:
        _measure(f"{folder}/bench.db", "SQLite")
    with Postgres() as server:
        _measure(server.url, "PostgreSQL")
