"""Kills, a database's crash, a full disk and a bad model, under load. Then: is everything there, and there once?"""

import random
import re
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2
from sqlalchemy import func, select, update

from afterwit import Afterwit
from afterwit.store import schema
from afterwit.testing import Reply, Request, ScriptedModel, extracted, fact, proposed, review
from benchmarks.measure import show
from benchmarks.nodes import BANK, Node, Postgres


class _Model:
    """While it is `bad`, a third of its calls hang, are limited, or get nonsense."""

    def __init__(self, seed: int) -> None:
        self.bad, self._chance = True, random.Random(seed)

    def __call__(self, request: Request) -> object:
        if self.bad and self._chance.random() < 1 / 3:
            return self._chance.choice([Reply("", delay=30), Reply("Slow down.", 429), Reply("{ bananas")])
        if request.task == "extract":
            found = re.findall(r"crate (\d+)", request.text)[-1]
            return extracted(fact(f"crate {found}", f"There is a crate {found}."))
        return {"review": review(), "propose": proposed("missing")}.get(request.task or "", {"operations": []})


class _Load:
    """Writes, as a client that sends one again until it is acknowledged."""

    def __init__(self, servers: list[Node], seed: int) -> None:
        self.runs: list[int] = []
        self.crates: list[int] = []
        self.statuses: Counter[object] = Counter()
        self._servers, self._chance, self._stop = servers, random.Random(seed), threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def _work(self) -> None:
        with httpx2.Client(trust_env=False, timeout=60) as client:
            for number in range(10**9):
                run = {
                    "id": f"run-{number}",
                    "input": "Can I bring my dog?",
                    "output": "I don't know.",
                    "user": f"u{number}",
                }
                note = {"content": f"We have put away crate {number} today.", "document_id": f"crate-{number}"}
                path, body, done = (
                    ("traces", run, self.runs)
                    if number % 3
                    else ("memories", {"items": [note], "async": True}, self.crates)
                )
                status = None
                while status not in (200, 202):
                    if self._stop.wait(0.1):
                        return
                    try:
                        status = client.post(
                            f"{self._chance.choice(self._servers).url}{BANK}/{path}", json=body
                        ).status_code
                    except httpx2.TransportError:
                        status = "no reply"
                    self.statuses[status] += 1
                done.append(number)

    def goes_on(self) -> None:
        before, deadline = len(self.runs), time.monotonic() + 90
        while len(self.runs) < before + 2:
            assert time.monotonic() < deadline, "the servers did not come back"
            time.sleep(0.05)

    def stop(self) -> None:
        self._stop.set()
        self._thread.join()


@contextmanager
def _disk() -> Iterator[tuple[Path, bool]]:
    """A folder, and whether it is a small disk of its own. Only root on Linux can make one."""
    with TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        mounted = not subprocess.run(
            ["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", folder], capture_output=True
        ).returncode
        try:
            yield Path(folder), mounted
        finally:
            if mounted:
                subprocess.run(["umount", "-l", folder], check=True)


def _fill(folder: Path, load: _Load, seconds: float) -> int:
    """Keeps the disk full until writes are refused, or for so long. Returns how many were."""
    before, deadline = load.statuses[503], time.monotonic() + seconds
    with (folder / "filler").open("wb", buffering=0) as file:
        while load.statuses[503] < before + 5 and time.monotonic() < deadline:
            with suppress(OSError):
                while file.write(bytes(2**20)):
                    pass
            time.sleep(0.05)
    (folder / "filler").unlink()
    return load.statuses[503] - before


def endure(postgres: bool, kills: int, *, seed: int = 0, full_seconds: float = 120, **env: str) -> dict[str, object]:
    """Raises if anything was lost or done twice."""
    chance, script, told = random.Random(seed), _Model(seed), dict[str, object]()
    with ExitStack() as stack:
        folder, own_disk = stack.enter_context(_disk())
        server = stack.enter_context(Postgres(folder, max_wal_size="64MB")) if postgres else None
        db = server.url if server else f"{folder}/faults.db"
        model = stack.enter_context(ScriptedModel(review=script, extract=script, propose=script, reconcile=script))
        env = env | model.env | {"AFTERWIT_LLM_TIMEOUT": "2", "AFTERWIT_DAILY_TOKENS": str(10**9)}
        # All at once on an empty database, so that they race to migrate it.
        nodes = [
            stack.enter_context(Node(command, db, forked=kills > 10, **env)) for command in ("serve", "serve", "worker")
        ]
        load = _Load([node.ready() for node in nodes][:2], seed)
        stack.callback(load.stop)
        for _ in range(kills):
            load.goes_on()
            time.sleep(chance.random())
            while not (up := [node for node in nodes if node.is_up()]):
                time.sleep(0.1)
            (node := chance.choice(up)).kill()
            node.start()
        for node in nodes:
            node.ready()
        if server:
            server.crash()
            time.sleep(1)
            server.start()
        load.goes_on()
        told["refused on a full disk"] = _fill(folder, load, full_seconds) if own_disk else "not tried: it needs root"
        if server and own_disk:  # which stops for good when it cannot write its log
            server.crash()
            server.start()
        load.goes_on()
        load.stop()
        assert all(node.process.poll() is None for node in nodes), "a process ended by itself"
        for node in nodes:
            node.kill()
        script.bad = False
        with Afterwit(
            db, llm=model.settings, encoder=env.get("AFTERWIT_ENCODER"), daily_tokens=10**9, workers=0
        ) as wit:
            told["jobs that the owner had to retry"] = _finish(wit)
            _verify(wit, load)
    return {"acknowledged": len(load.runs) + len(load.crates), "replies": dict(load.statuses)} | told


def _finish(wit: Afterwit) -> dict[str, int]:
    """Leases and back-offs are cut short. A job that met only nonsense has failed, and is retried."""
    db, jobs, bank = wit._engine.db, schema.jobs, wit.bank("bench")
    with db.write(None) as conn:
        conn.execute(update(jobs).where(jobs.c.status.in_(("pending", "running"))).values(run_at=db.now()))
    assert wit.drain(900)
    failed = bank.operations(status="failed", limit=10_000)
    for job in failed:
        bank.retry(job.id)
    assert wit.drain(900)
    assert not any("worker stopped" in job.error_message or "crashed" in job.error_message for job in failed)
    return dict(Counter(f"{job.task_type}: {job.error_message[:60]}" for job in failed))


def _verify(wit: Afterwit, load: _Load) -> None:
    bank, stats = wit.bank("bench"), wit.bank("bench").stats()
    assert set(load.statuses) <= {200, 202, 503, "no reply"}, load.statuses
    assert not (stats.pending_operations or stats.retrying_operations or stats.failed_operations), stats
    for number in load.runs:
        assert [each.type for each in bank.get_trace(f"run-{number}").review.findings] == ["knowledge_gap"]
    for number in load.crates:
        kept = [each.text for each in bank.facts(document_id=f"crate-{number}")]
        assert f"We have put away crate {number} today." in kept and len(kept) == len(set(kept)) <= 2, kept
    # One more of either may have been stored, and its reply lost.
    assert stats.total_traces - len(load.runs) in (0, 1) and stats.total_documents - len(load.crates) in (0, 1)
    [question] = (each for each in bank.inbox(everything=True) if each.kind == "lesson")
    with wit._engine.db.read() as conn:
        counts = [conn.scalar(select(func.count()).select_from(each)) for each in (schema.reviews, schema.findings)]
    assert counts == [stats.total_traces] * 2 and question.users == stats.total_traces
    assert not wit.check().problems, wit.check()


def run(_: Path | None) -> None:
    for name in ("SQLite", "PostgreSQL"):
        show(
            f"{name}, 1,000 kills: nothing lost, nothing twice", endure(name != "SQLite", 1000, AFTERWIT_ENCODER="off")
        )
