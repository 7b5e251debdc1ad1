"""A bank's own settings, which live in its row and so hold on every node."""

import json
import re
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StringConstraints
from sqlalchemy import Connection, select, update

from afterwit.errors import InvalidInput
from afterwit.records import Input
from afterwit.settings import Settings
from afterwit.store.schema import banks
from afterwit.text import secrets

Trait = Annotated[int, Field(ge=1, le=5)]


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone's name, as Asia/Shanghai is") from None


def _kind(name: str) -> str:
    if name not in secrets.KINDS:
        raise ValueError(f"there is no kind {name!r}")
    return name


def _pattern(pattern: str) -> str:
    secrets.own_pattern(pattern)
    return pattern


def _listed(value: Any) -> Any:
    """On a command line or in a form, a list is typed with commas."""
    return [each for each in re.split("[,，、]", value) if each.strip()] if isinstance(value, str) else value


def _lines(value: Any) -> Any:
    """A rule may hold commas, so rules are typed one to a line, or as a JSON list."""
    if not isinstance(value, str):
        return value
    return json.loads(value) if re.match(r'\s*\[\s*["\]]', value) else list(filter(str.strip, value.splitlines()))


Mode = Literal["local", "cascade", "always", "inline"]
Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Phrases = Annotated[list[Phrase], Field(max_length=2000), BeforeValidator(_listed)]
Rule = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
Rules = Annotated[list[Rule], Field(max_length=30), BeforeValidator(_lines)]
Slug = Annotated[str, Field(pattern=r"^\w{1,40}$")]
Patterns = dict[Slug, Annotated[str, AfterValidator(_pattern)]]


class _Strict(Input):
    model_config = ConfigDict(extra="forbid", frozen=True)


class DefenseRule(_Strict):
    on: Literal["sensitive_data"] = "sensitive_data"
    action: Literal["redact", "block", "allow"] = "redact"


class MemoryDefense(_Strict):
    """`allow` names built-in kinds to leave alone. `patterns` adds the owner's own kinds, in RE2."""

    enabled: bool = False
    rules: list[DefenseRule] = Field([DefenseRule()], max_length=1)
    allow: list[Annotated[str, AfterValidator(_kind)]] = []
    patterns: Patterns = {}


class Config(_Strict):
    """A bank's settings."""

    name: str | None = None
    made_up: bool = False
    repository: bool = False
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"
    daily_tokens: int = Field(ge=0, le=10**15)
    gate_share: float = Field(0.25, ge=0, le=1)
    daily_questions: int = Field(10, ge=1, le=10_000)
    memory_defense: MemoryDefense = MemoryDefense()
    retain_mission: str = ""
    retain_custom_instructions: str = ""
    retain_extraction_mode: Literal["concise", "verbose", "custom", "verbatim", "chunks"] = "concise"
    enable_vector_search: bool = True
    enable_text_search: bool = True
    enable_graph_retrieval: bool = True
    enable_temporal_retrieval: bool = True
    enable_reranking: bool = True
    enable_observations: bool = True
    language: Literal["en", "zh"] | None = None
    reflect_mission: str = ""
    disposition_skepticism: Trait = 3
    disposition_literalism: Trait = 3
    disposition_empathy: Trait = 3
    gate_mode: Mode = "cascade"
    gate_skipping: Literal["earned", "fixed"] = "earned"
    gate_recall: float = Field(0.95, ge=0.5, le=1)
    gate_audit: float = Field(0.1, ge=0.01, le=1)
    gate_rules: Rules = []
    gate_shadow: bool = False
    gate_keywords: Phrases = []
    gate_topics: Phrases = []
    gate_routes: Phrases = []
    gate_sample: float | None = Field(None, ge=0, le=1)
    gate_banned_words: Phrases = []
    gate_patterns: Patterns = {}
    gate_over_promises: bool = False
    gate_credentials: Literal["block", "flag", "allow"] = "block"
    gate_fallback: str = Field("", max_length=4000)
    proxy_stream: Literal["hold", "live"] = "hold"
    review_dimensions: dict[Slug, Annotated[str, Field(max_length=1000)]] = Field({}, max_length=30)
    review_sample: float = Field(0.05, ge=0, le=1)
    review_floor: int = Field(10, ge=0, le=1000)
    review_confidence: float = 0.5
    trace_days: int | None = Field(None, ge=1, le=36_500)
    lesson_tokens: int = Field(1000, ge=50, le=100_000)
    auto_knowledge: bool = False
    auto_replay: bool = True
    branches: Phrases = []

    @property
    def language_rule(self) -> str:
        """For a prompt."""
        name = {"en": "English", "zh": "Chinese"}.get(self.language or "")
        return f"Write in {name}, whatever the language of the rest. Quotes stay as they are." if name else ""

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)


def overrides(conn: Connection, bank: int) -> dict[str, Any]:
    return dict(conn.execute(select(banks.c.config).where(banks.c.id == bank)).scalar_one())


def resolve(settings: Settings, own: dict[str, Any]) -> Config:
    return Config.parse({"daily_tokens": settings.daily_tokens, **own})


def change(conn: Connection, bank: int, settings: Settings, updates: dict[str, Any]) -> Config:
    """Apply `updates`, in which None restores a default."""
    if unknown := sorted(set(updates) - set(Config.model_fields)):
        raise InvalidInput(f"A bank has no setting {unknown[0]!r}. It has {', '.join(Config.model_fields)}.")
    if isinstance(action := updates.get("memory_defense"), str):
        known = overrides(conn, bank).get("memory_defense", {})
        rules = {} if action == "off" else {"rules": [{"action": action}]}
        updates = updates | {"memory_defense": known | {"enabled": action != "off", **rules}}
    own = {name: value for name, value in (overrides(conn, bank) | updates).items() if value is not None}
    config = resolve(settings, own)
    conn.execute(update(banks).where(banks.c.id == bank).values(config=config.model_dump(include=set(own))))
    return config
