"""What a fresh install costs: disk, time to start, and memory. Needs Linux."""

import json
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from benchmarks.measure import in_embeddings, show

ROOT = Path(__file__).parent.parent
_open = build_opener(ProxyHandler({})).open


def run(data: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        venv = Path(scratch, "venv")
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
        pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "--disable-pip-version-check"]
        subprocess.run([*pip, "install", "-q", "-c", ROOT / "constraints.txt", ROOT], check=True)
        on_disk = sum(file.lstat().st_blocks * 512 for file in venv.rglob("*"))
        show("Installed size, with bytecode, without models", f"{on_disk / 1e6:.0f} MB", "400 MB")

        starts, peaks = zip(*(_serve(venv, Path(scratch, f"{number}.db")) for number in range(3)), strict=True)
        show("`serve` to healthy, on a new database", in_embeddings(statistics.median(starts)), "300 qe")
        show("Peak resident memory when serving", f"{max(peaks) / 1e6:.0f} MB", "900 MB")


def _serve(venv: Path, db: Path) -> tuple[float, int]:
    started = time.perf_counter()
    command = [venv / "bin/afterwit", "serve", "--port", "0", "--db", db]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            url = next(found[0] for line in server.stderr or () if (found := re.search(r"http://[\d.:]+", line)))
            _open(f"{url}/health").close()
            seconds = time.perf_counter() - started
            _exercise(f"{url}/v1/default/banks/bench")
            peak = re.findall(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{server.pid}/status").read_text())[0]
            return seconds, int(peak) * 1024
        finally:
            server.terminate()


def _exercise(bank: str) -> None:
    def post(path: str, body: object) -> None:
        _open(f"{bank}/{path}", json.dumps(body).encode()).close()

    post("memories", {"items": [{"content": f"Shelf {n} holds {n % 37} crates of tea."} for n in range(1000)]})
    _open(f"{bank}/review", (ROOT / "examples/made-up-hotel.jsonl").read_bytes()).close()
    for n in range(50):
        question = f"How many crates are on shelf {n}?"
        post("memories/recall", {"query": question})
        post("gate", {"question": question, "draft": "There are 40 crates."})
