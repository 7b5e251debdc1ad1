"""Real processes on loopback: a PostgreSQL of our own, servers and workers."""

import multiprocessing
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import httpx2
import psycopg

BANK = "/v1/default/banks/bench"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Postgres:
    """With its usual settings, fsync included, so that it can be timed, stopped and starved."""

    def __init__(self, folder: Path | None = None, **settings: str) -> None:
        if not (programs := os.environ.get("AFTERWIT_TEST_POSTGRES_BIN")):
            raise SystemExit("This needs PostgreSQL's programs. Run it under scripts/with-postgres.")
        self._programs, self._folder = Path(programs), Path(tempfile.mkdtemp(dir=folder or "/tmp"))
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(self._folder, self._user)
        port = free_port()
        self.url = f"postgresql://afterwit@127.0.0.1:{port}/postgres"
        self._options = f"-h 127.0.0.1 -p {port} -k '' " + " ".join(
            f"-c {name}={value}" for name, value in settings.items()
        )
        self._call("initdb", "-U", "afterwit", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync")
        self.start()

    def _call(self, program: str, *arguments: str) -> None:
        command = [self._programs / program, "-D", "db", *arguments]
        subprocess.run(
            command, cwd=self._folder, user=self._user, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True
        )

    def start(self) -> None:
        self._call("pg_ctl", "-l", "log", "-w", "-o", self._options, "start")

    def crash(self) -> None:
        with suppress(subprocess.CalledProcessError):  # a full disk may have stopped it already
            self._call("pg_ctl", "-m", "immediate", "stop")

    def run(self, statement: str) -> None:
        with psycopg.connect(self.url, autocommit=True) as conn:
            conn.execute(statement)

    def __enter__(self) -> "Postgres":
        return self

    def __exit__(self, *_: object) -> None:
        self.crash()
        shutil.rmtree(self._folder)


def _main(arguments: list[str], env: dict[str, str], log: str) -> None:
    from afterwit.cli import main

    os.environ.update(env)
    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    sys.argv = ["afterwit", *arguments]
    main()


class _Forked:
    """A process that starts with its imports made, so that a thousand can start in minutes."""

    def __init__(self, arguments: list[str], env: dict[str, str], log: str) -> None:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(
            ["afterwit.cli", "afterwit.server.app", "afterwit.models.provider", "pydantic_ai.models.openai", "psycopg"]
        )
        self._process = context.Process(target=_main, args=[arguments, env, log])
        self._process.start()
        self.pid, self.kill, self.wait = self._process.pid, self._process.kill, self._process.join

    def poll(self) -> int | None:
        return self._process.exitcode


class Node:
    """`afterwit serve` or `afterwit worker`, which can be killed and started again."""

    def __init__(self, command: str, db: str, *, forked: bool = False, **env: str) -> None:
        port, self._forked = free_port(), forked
        self.url = f"http://127.0.0.1:{port}" if command == "serve" else None
        self._command = [sys.executable, "-m", "afterwit", command, *(["--port", str(port)] if self.url else [])]
        self._env = os.environ | {"AFTERWIT_DB": db, **env}
        self._log = tempfile.NamedTemporaryFile("ab+")  # noqa: SIM115
        self.start()

    def start(self) -> None:
        self._begun = os.fstat(self._log.fileno()).st_size
        if self._forked:
            self.process = _Forked(self._command[3:], self._env, self._log.name)
        else:
            self.process = subprocess.Popen(self._command, env=self._env, stderr=self._log)

    def said(self, since: int = 0) -> str:
        return os.pread(self._log.fileno(), 2**26, since).decode(errors="replace")

    def is_up(self) -> bool:
        return self.process.poll() is None and ("Serving" if self.url else "Working") in self.said(self._begun)

    def ready(self) -> "Node":
        while not self.is_up():
            assert self.process.poll() is None, self.said()
            time.sleep(0.1)
        if self.url:
            httpx2.get(f"{self.url}/health", trust_env=False, timeout=60).raise_for_status()
        return self

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def megabytes(self) -> float:
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20

    def peak(self) -> float:
        """The most megabytes since this was last called."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        Path(f"/proc/{self.process.pid}/clear_refs").write_text("5")
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    def processor_seconds(self) -> float:
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def __enter__(self) -> "Node":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()
        self._log.close()
