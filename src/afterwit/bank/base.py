"""What each part of a `Bank` builds on."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from afterwit.bank.declaration import operation
from afterwit.context import Context
from afterwit.engine import Engine
from afterwit.errors import Forbidden
from afterwit.memory import embedding
from afterwit.memory.facts import USER_TAG
from afterwit.memory.retain import files
from afterwit.runtime import limits, pace
from afterwit.store.keys import Caller
from afterwit.traces import log_maps
from afterwit.traces.readers import logs
from afterwit.traces.readers.options import ReadingOptions
from afterwit.traces.readers.sources import Source

if TYPE_CHECKING:
    from afterwit.bank import Afterwit

Messages = Sequence[Mapping[str, Any]]
File = str | os.PathLike[str] | IO[bytes]
LogMap = str | Mapping[str, str]
Progress = Callable[[int, int], None]  # is told how many are done, and how many there are
_SETTLING_SECONDS = 1


def ignore_progress(done: int, total: int) -> None:
    pass


def named_bytes(file: File) -> tuple[str, bytes]:
    if isinstance(file, str | os.PathLike):
        return str(file), files.bytes_of(Path(file))
    return str(getattr(file, "name", "the file")), file.read()


def text_of(file: File, encoding: str) -> str:
    return files.read(*named_bytes(file), encoding)


def with_user(tags: Sequence[str] | None, user: str | None) -> Any:
    return tags if not user or isinstance(tags, str) else [*(tags or []), f"{USER_TAG}{user}"]


class Base:
    name: str
    _wit: "Afterwit"

    @property
    def _engine(self) -> Engine:
        return self._wit._engine

    @property
    def _caller(self) -> Caller:
        return self._wit._caller

    def _context(self) -> Context:
        return self._engine.context(self.name, self._caller)

    def _settled(self, patience: float = _SETTLING_SECONDS) -> Context:
        """With what guidance and the gate have just noted of their runs, unless the database is busy for long."""
        ctx = self._context()
        ctx.db.deferred.settle(ctx.bank, patience)
        return ctx

    def _for_change(self) -> Context:
        """For a write to a run, which would have to wait for the database anyway."""
        return self._settled(30)

    def _runs(self) -> Context:
        """For whatever shows runs, or quotes them."""
        if not self._caller.reads_runs:
            raise Forbidden("This key cannot read runs, nor what quotes them.")
        return self._settled()

    def _reader(self, arguments: dict[str, Any]) -> logs.Reader:
        """`arguments` are those of the operation, with its `ReadingOptions` among them."""
        options, encoding = ReadingOptions.parse(arguments), arguments["encoding"]
        # What comes over HTTP may not unzip to more than a server can spare.
        most = limits.unzipped(self._engine.settings.max_request_mb) if self._caller.over_http else limits.LOG
        if not self._exists():  # a log that cannot be read makes no bank
            return logs.Reader(options, encoding, most=most)
        ctx = self._context()
        return logs.Reader(options, encoding, ctx.config.zone, partial(log_maps.recall, ctx), most)

    def _log(self, log: Source, arguments: dict[str, Any]) -> logs.Log:
        reader = self._reader(arguments)
        with pace.background():
            loaded = logs.load(log, reader)
        if reader.options.declared:
            for columns, declared in loaded.declared:
                log_maps.remember(self._context(), columns, declared)
        return loaded

    @operation(role="app")
    def _exists(self) -> bool:
        return self._engine.db.bank_id(self.name, create=False) is not None

    @operation(role="app")
    def _drain(
        self, kinds: list[str] | None = None, keys: list[str] | None = None, timeout: float | None = None
    ) -> None:
        """Do this bank's waiting jobs, or only some."""
        self._engine.drain(timeout, bank=self._context().bank, kinds=kinds, keys=keys)

    def _catch_up(self, *kinds: str) -> None:
        """In a process with no worker, do the waiting jobs that need no LLM, and those of these `kinds`."""
        ctx = self._context()
        free = ["consolidate", "compare", "dispute", "survey", "topics"]
        if encoder := ctx.encoder.get():
            embedding.catch_up(ctx, encoder)
            free.append("embed")
        if not ctx.settings.llm_for("answer"):
            free += ["schedule", "refresh"]
        self._engine.drain(bank=ctx.bank, kinds=[*free, *kinds])
