"""A bank's own settings, which live in its row and so hold on every node."""

from typing import Any

from pydantic import ConfigDict, Field
from sqlalchemy import Connection, select, update

from afterwit.errors import InvalidInput
from afterwit.records import Input
from afterwit.settings import Settings
from afterwit.store.schema import banks


class Config(Input):
    """A bank's settings."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    daily_tokens: int = Field(ge=0, le=10**15)
    gate_share: float = Field(0.25, ge=0, le=1)
    daily_questions: int = Field(10, ge=1, le=10_000)


def overrides(conn: Connection, bank: int) -> dict[str, Any]:
    return dict(conn.execute(select(banks.c.config).where(banks.c.id == bank)).scalar_one())


def resolve(settings: Settings, own: dict[str, Any]) -> Config:
    return Config.parse({"daily_tokens": settings.daily_tokens, **own})


def change(conn: Connection, bank: int, settings: Settings, updates: dict[str, Any]) -> Config:
    """Apply `updates`, in which None restores a default."""
    if unknown := sorted(set(updates) - set(Config.model_fields)):
        raise InvalidInput(f"A bank has no setting {unknown[0]!r}. It has {', '.join(Config.model_fields)}.")
    own = {name: value for name, value in (overrides(conn, bank) | updates).items() if value is not None}
    config = resolve(settings, own)
    conn.execute(update(banks).where(banks.c.id == bank).values(config=config.model_dump(include=set(own))))
    return config
