"""What one process holds open: the database, the encoder and the worker."""

import pickle
import subprocess
import sys
import threading
import time
import unicodedata
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any

from afterwit.alerts import watch
from afterwit.context import Context
from afterwit.engine.job_table import HOURLY, JOBS, NEED_LLM, SPEND_TOKENS, WAIT_ON_NETWORK
from afterwit.errors import InvalidInput, Unavailable
from afterwit.judge.model import shared_judge
from afterwit.models import chat
from afterwit.models.encoder import shared_encoder
from afterwit.settings import Settings
from afterwit.store import jobs, schema, worker
from afterwit.store.database import Database
from afterwit.store.jobs import Job
from afterwit.store.keys import LIBRARY, Caller
from afterwit.store.worker import Worker

_LOOK_SECONDS = 10  # on a busy server there is always another look waiting
_APART = """
import pickle, sys
sys.path[:] = pickle.load(sys.stdin.buffer)
from afterwit.engine import run_one
run_one(*pickle.load(sys.stdin.buffer))
"""


def bank_name(name: str) -> str:
    printable = isinstance(name, str) and not any(unicodedata.category(character) in ("Cc", "Cs") for character in name)
    if not printable or not name.strip() or len(name) > 500:
        raise InvalidInput(f"A bank's name is 1 to 500 printable characters, and {ascii(name)[:60]} is not.")
    return name


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.db = Database(settings.db)
        self.encoder = shared_encoder(settings)
        self._closed = False
        self._handlers = {kind: partial(self._run, work) for kind, work in JOBS.items() if self.can_do(kind)}
        self._worker = None
        if settings.workers:
            chores = [partial(chore, self.db) for chore in HOURLY]
            threads = settings.workers
            with suppress(Unavailable):
                self.wake_parked()
            self._worker = Worker(self.db, self._handlers, threads, None, chores, WAIT_ON_NETWORK, apart=self._apart)

    def wake_parked(self, bank: int | None = None) -> None:
        """Jobs that wait for tomorrow's tokens try again now, since the cap may have been raised."""
        table = schema.jobs.c
        waiting = (table.kind.in_(SPEND_TOKENS), table.error.is_not(None))
        jobs.hurry(self.db, *waiting, *([table.bank == bank] if bank else []))

    def can_do(self, kind: str) -> bool:
        if kind in ("announce", "deliver", "notify"):
            return bool(self.settings.webhook.url or self.settings.webhooks)
        return kind not in NEED_LLM or bool(self.settings.llm_for(NEED_LLM[kind]))

    def _apart(self, job: Job) -> int:
        """Run a job that may have crashed a worker in a process of its own. Returns that one's exit code."""
        settings = self.settings.model_copy(update={"workers": 0})
        claimed = {name: value for name, value in vars(job).items() if name != "db"}
        sent = pickle.dumps(sys.path) + pickle.dumps((settings, claimed))
        return subprocess.run([sys.executable, "-c", _APART], input=sent, check=False).returncode

    def give_way(self, seconds: float) -> None:
        """Start few jobs for a while."""
        if self._worker:
            self._worker.crowded_until = time.monotonic() + seconds

    def _run(self, work: Callable[[Context, Job], None], job: Job) -> None:
        if bank := self.db.bank_by_id(job.bank):
            work(Context.of(self.db, self.settings, self.encoder, bank), job)

    def open_db(self) -> Database:
        if self._closed:
            raise Unavailable("This Afterwit has been closed.")
        return self.db

    def context(self, name: str, caller: Caller = LIBRARY, wait: float | None = None) -> Context:
        """`wait` is for the write that makes a new bank."""
        bank = self.open_db().bank(name, create=True, wait=wait)
        return Context.of(self.db, self.settings, self.encoder, bank, caller)

    def warm(self, wait: float | None) -> None:
        """Load the models now, and not within the first gate call's deadline."""
        self.encoder.get(wait)
        shared_judge(self.settings).soon(wait)
        threading.Thread(target=chat.warm, args=[self.settings], name="afterwit-warm", daemon=True).start()

    def drain(
        self,
        timeout: float | None = None,
        *,
        bank: int | None = None,
        kinds: Collection[str] | None = None,
        keys: Collection[str] | None = None,
        progress: Callable[[int], None] = lambda left: None,
        with_alerts: bool = True,
    ) -> bool:
        """Wait for jobs, or for those of these `kinds` or `keys`. What waits out an outage is not waited for."""
        if kinds is None and keys is None:
            watch.queue(self.db, bank)
        # Without an LLM the work is bound by one core, and one thread keeps clusters the same from run to run.
        threads = 4 if NEED_LLM.keys() & self._handlers else 1
        if keys is not None:
            kinds = {key.partition(":")[0] for key in keys}
        handlers = {kind: run for kind, run in self._handlers.items() if kinds is None or kind in kinds}
        self.db.deferred.settle(bank, 30 if timeout is None else timeout)  # which may queue jobs
        helper = None if self._worker else Worker(self.db, handlers, threads, bank, apart=self._apart)
        debounced: list[Any] = [schema.jobs.c.error.is_(None), schema.jobs.c.kind.in_(list(handlers))]
        if bank:
            debounced.append(schema.jobs.c.bank == bank)
        started = time.monotonic()
        try:
            while left := [key for key in jobs.active_keys(self.db, handlers, bank) if keys is None or key in keys]:
                progress(len(set(left)))
                waited = time.monotonic() - started
                if self._closed or (timeout is not None and waited >= timeout):
                    return False
                jobs.hurry(self.db, *debounced)
                time.sleep(min(0.5, max(0.01, waited / 20, len(left) / 10_000)))
            progress(0)
        finally:
            if helper:
                helper.stop()
        # Whoever waits for some runs' reviews should have their alerts.
        if with_alerts and keys is not None and "review" in handlers:
            self.drain(_LOOK_SECONDS, bank=bank, kinds=["group", "watch"])
        return True

    def close(self) -> None:
        self._closed = True
        if self._worker:
            self._worker.stop()
        self.db.close()


def run_one(settings: Settings, claimed: dict[str, Any]) -> None:
    """A job that another process has claimed, and whose lease that one renews."""
    engine = Engine(settings)
    job = Job(engine.db, **claimed)
    with suppress(Unavailable):  # which is no crash
        worker.run(job, engine._handlers[job.kind])
    engine.close()
