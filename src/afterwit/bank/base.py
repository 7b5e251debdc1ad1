"""What each part of a `Bank` builds on."""

from collections.abc import Mapping, Sequence
from typing import Any

from afterwit.context import Context
from afterwit.engine import Engine
from afterwit.memory import embedding

Messages = Sequence[Mapping[str, Any]]


class Base:
    name: str
    _engine: Engine

    def _context(self) -> Context:
        return self._engine.context(self.name)

    def _exists(self) -> bool:
        return self._engine.db.bank_id(self.name, create=False) is not None

    def _catch_up(self) -> None:
        """Give vectors to facts that lack them, in a process that has no worker to do it."""
        ctx = self._context()
        if encoder := ctx.encoder.get():
            embedding.catch_up(ctx, encoder)
            self._engine.drain(bank=ctx.bank, keys={"embed:", "embed:all"})
