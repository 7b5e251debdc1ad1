"""A coding agent's start: on a generated repository of 10,000 commits, and on this project's own history."""

import json
import os
import random
import re
import sqlite3
import statistics
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

from afterwit.integrations.coding import git
from afterwit.runtime import locations
from benchmarks.measure import in_embeddings, show

_ROOT, _COMMITS = Path(__file__).parent.parent, 10_000
_VERBS = "Add Fix Rework Remove Speed-up Rename Document Split Cache Validate".split()  # noqa: SIM905
_PARTS = "billing search login upload export queue schema router client report mailer ledger".split()  # noqa: SIM905
_THINGS = "timeout retry index parser header cursor limit token layout flag default path encoding".split()  # noqa: SIM905


def _generate(folder: Path) -> None:
    """A third have a reason of two sentences, and one in fifty is a revert."""
    chance, stream = random.Random(0), []
    for number in range(_COMMITS):
        part, other = chance.sample(_PARTS, 2)
        first, second, third = chance.sample(_THINGS, 3)
        message = f"{chance.choice(_VERBS).replace('-', ' ')} the {first} of the {part} for {other} (#{number})"
        if number % 50 == 49:
            message = f'Revert "{message}"'
        if number % 3 == 0:
            message += f"\n\nThe old {second} failed for {chance.randrange(2, 900)} accounts because the {other} "
            message += f"ignored its {third}. Now the {part} checks it first."
        files = "".join(
            f"M 644 inline src/{part}/{each}.py\ndata {len(str(number))}\n{number}\n" for each in (first, second)
        )
        who = f"committer test <test@example.com> {1_600_000_000 + number * 15_000} +0000"
        stream.append(f"commit refs/heads/main\n{who}\ndata {len(message)}\n{message}\n{files}\n")
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    subprocess.run(["git", "-C", folder, "fast-import", "--quiet"], input="".join(stream), text=True, check=True)


def _start(folder: Path) -> float:
    event = json.dumps({"hook_event_name": "SessionStart", "cwd": str(folder)}).encode()
    command = [sys.executable, "-P", "-m", "afterwit", "hook", "claude-code"]
    started = time.perf_counter()
    assert b"(commit " in subprocess.run(command, input=event, capture_output=True, check=True).stdout
    return time.perf_counter() - started


def _read(db: Path) -> int:
    """Commits whose facts have their vectors."""
    with suppress(sqlite3.Error):
        conn = sqlite3.connect(f"file:{db}?mode=ro", uri=True)
        return conn.execute("SELECT count(*) FROM synced WHERE kind = 'commit'").fetchone()[0]
    return 0


def _workers() -> list[int]:
    """Those that our hooks started, which are known by their folder. Each one's peak memory, in MB."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            if (process / "cwd").resolve() == locations.state().resolve():
                found.append(int(re.findall(r"VmHWM:\s*(\d+)", (process / "status").read_text())[0]) // 1024)
    return found


def _until_idle() -> int:
    peak = 0
    while found := _workers():
        peak = max(peak, *found)
        time.sleep(0.2)
    return peak


def _measure(folder: Path, db: Path) -> None:
    total, started = int(git.run(folder, "rev-list", "--count", "HEAD")), time.perf_counter()
    show(f"{total:,} commits: the first start", in_embeddings(_start(folder)), "40 qe")

    def wait_for(count: int) -> float:
        while _read(db) < count:
            assert _workers(), (locations.state() / "faults.log").read_text()
            time.sleep(0.1 if count <= 200 else 0.5)
        return time.perf_counter() - started

    newest = wait_for(min(200, total))
    show("  the newest 200 are searchable", in_embeddings(newest), "1,000 qe")
    if total > 200:
        show("  the rest, a commit", in_embeddings((wait_for(total) - newest) / (total - 200)), "2 qe")
    peak = _until_idle()
    show("  until the worker ends, with beliefs", f"{time.perf_counter() - started:.0f} s")
    show("  its peak memory", f"{peak} MB", "600 MB")
    later = [(_start(folder), _until_idle())[0] for _ in range(5)]
    show("  a later start, median", in_embeddings(statistics.median(later)), "40 qe")


def run(_: Path | None) -> None:
    with TemporaryDirectory() as scratch:
        _generate(made := Path(scratch, "made"))
        for folder in (made, _ROOT):
            db = Path(scratch, f"{folder.name}.db")
            with mock.patch.dict(os.environ, AFTERWIT_DB=str(db), XDG_STATE_HOME=f"{scratch}/state"):
                _measure(folder, db)
