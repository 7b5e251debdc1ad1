"""A bank's own settings, which live in its row and so hold on every node."""

import json
import re
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import AfterValidator, BeforeValidator, Field, StringConstraints
from sqlalchemy import Connection, select, update

from afterwit.errors import InvalidInput
from afterwit.records import Input
from afterwit.settings import Settings
from afterwit.store.schema import banks
from afterwit.text import secrets
from afterwit.text.unicode import shorten
from afterwit.text.validation import nearest

Trait = Annotated[int, Field(ge=1, le=5)]


def _zone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError(f"{shorten(name, 60)!r} is not a time zone's name, as Asia/Shanghai is") from None


def _kind(name: str) -> str:
    if name not in secrets.KINDS:
        raise ValueError(f"there is no kind {shorten(name, 60)!r}")
    return name


def _pattern(pattern: str) -> str:
    secrets.own_pattern(pattern)
    return pattern


def _listed(value: Any) -> Any:
    """On a command line or in a form, a list is typed with commas."""
    return [item.strip() for item in re.split("[,，、]", value) if item.strip()] if isinstance(value, str) else value


def _lines(value: Any) -> Any:
    """A rule may hold commas, so rules are typed one to a line, or as a JSON list."""
    if not isinstance(value, str):
        return value
    if not re.match(r'\s*\[\s*["\]]', value):
        return list(filter(str.strip, value.splitlines()))
    try:
        return json.loads(value)
    except ValueError:
        raise ValueError("it starts as a JSON list, but is not valid JSON") from None


Mode = Literal["local", "cascade", "always", "inline"]
AlertKind = Literal["returned", "new_fault", "rate", "silent", "unchecked"]
AlertKinds = Annotated[list[AlertKind], BeforeValidator(_listed)]
Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
Phrases = Annotated[list[Phrase], Field(max_length=2000), BeforeValidator(_listed)]
Rule = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=300)]
Rules = Annotated[list[Rule], Field(max_length=30), BeforeValidator(_lines)]
Slug = Annotated[str, Field(pattern=r"^\w{1,40}$")]
Patterns = dict[Slug, Annotated[str, AfterValidator(_pattern)]]


class DefenseRule(Input, extra="forbid", frozen=True):
    on: Literal["sensitive_data"] = "sensitive_data"
    action: Literal["redact", "block", "allow"] = "redact"


class MemoryDefense(Input, extra="forbid", frozen=True):
    """Keeps keys, passwords and personal data out of what is stored."""

    enabled: bool = False  # whether it is on
    rules: list[DefenseRule] = Field([DefenseRule()], max_length=1)  # one rule, whose `action` says what is done
    allow: list[Annotated[str, AfterValidator(_kind)]] = []  # built-in kinds to leave alone, such as `email`
    patterns: Patterns = {}  # the owner's own kinds, as named RE2 patterns


class Config(Input, extra="forbid", frozen=True):
    """A bank's settings."""

    name: str | None = None  # what the console shows in place of the bank's id
    made_up: bool = False  # whether the console says that all of the data is made up
    repository: bool = False  # whether `brief` is the page for coding agents; importing from git sets it
    timezone: Annotated[str, AfterValidator(_zone)] = "UTC"  # where "yesterday" is read, such as `Asia/Shanghai`
    daily_tokens: int = Field(ge=0, le=10**15)  # the cap on LLM tokens in a UTC day; by default `AFTERWIT_DAILY_TOKENS`
    gate_share: float = Field(0.25, ge=0, le=1)  # the share of that cap that background work leaves for the gate
    daily_questions: int = Field(10, ge=1, le=10_000)  # how many questions the inbox shows in a day
    # Keeps secrets out of what is stored; `redact`, `block` or `off` will do for the whole object.
    memory_defense: MemoryDefense = MemoryDefense()
    retain_mission: str = ""  # what the extractor should attend to
    retain_custom_instructions: str = ""  # more instructions for the extractor
    # How an LLM extracts facts: `verbose` keeps every detail, and `chunks` or `verbatim` turns it off.
    retain_extraction_mode: Literal["concise", "verbose", "custom", "verbatim", "chunks"] = "concise"
    enable_vector_search: bool = True  # whether recall searches by meaning
    enable_text_search: bool = True  # whether recall searches by keywords
    enable_graph_retrieval: bool = True  # whether recall follows links between facts
    enable_temporal_retrieval: bool = True  # whether recall searches by time
    enable_reranking: bool = True  # whether recall ranks its searches' finds, and on a high budget reranks them
    enable_observations: bool = True  # whether facts are merged into observations
    language: Literal["en", "zh"] | None = None  # what an LLM writes memory in; by default the source's language
    reflect_mission: str = ""  # what the bank is for, as reflect is told
    disposition_skepticism: Trait = 3  # at 4 an observation needs two sources, and at 5 three
    disposition_literalism: Trait = 3  # at 1 reflect reads between the lines, and at 5 keeps to the letter
    disposition_empathy: Trait = 3  # at 1 reflect keeps to facts, and at 5 weighs how people feel
    gate_mode: Mode = "cascade"  # which drafts an LLM reads; `cascade` skips those that it safely can
    # When the cascade skips: as far as past verdicts show it safe, or whenever the judge finds a draft sound.
    gate_skipping: Literal["earned", "fixed"] = "earned"
    gate_recall: float = Field(0.95, ge=0.5, le=1)  # the share of faults that the cascade must keep catching
    gate_audit: float = Field(0.1, ge=0.01, le=1)  # the share of skipped drafts that an LLM reads later
    gate_rules: Rules = []  # your demands on every answer, in plain words
    gate_shadow: bool = False  # whether to record each verdict, but always send the draft
    gate_keywords: Phrases = []  # gate a draft if it or its question has one of these
    gate_topics: Phrases = []  # gate a draft if its question is near one of these
    gate_routes: Phrases = []  # gate a draft if the call's `route` is one of these
    # The share of other drafts to gate; with no keywords, topics, routes or sample, all are gated.
    gate_sample: float | None = Field(None, ge=0, le=1)
    gate_banned_words: Phrases = []  # words that no draft may hold
    gate_patterns: Patterns = {}  # named RE2 patterns that no draft may match
    gate_over_promises: bool = False  # whether "I guarantee" and the like are faults, unless a reference says them
    gate_credentials: Literal["block", "flag", "allow"] = "block"  # what becomes of a draft with a key or password
    gate_fallback: str = Field("", max_length=4000)  # the reply in place of a draft that is certainly wrong
    proxy_stream: Literal["hold", "live"] = "hold"  # whether the chat proxy holds a stream until it is checked
    # What an LLM counts as a fault, by name: reword one, add one, or drop one with an empty text.
    review_dimensions: dict[Slug, Annotated[str, Field(max_length=1000)]] = Field({}, max_length=30)
    review_sample: float = Field(0.05, ge=0, le=1)  # the share of runs that an LLM reads at random
    review_floor: int = Field(10, ge=0, le=1000)  # about how many live runs it reads on a quiet day
    review_confidence: float = 0.5  # it also reads a run whose `confidence` is under this
    trace_days: int | None = Field(None, ge=1, le=36_500)  # how many days runs are kept; by default, for ever
    lesson_tokens: int = Field(1000, ge=50, le=100_000)  # the most tokens of lessons in one guidance
    auto_knowledge: bool = False  # whether quoted knowledge takes effect without approval
    auto_replay: bool = True  # whether a proposed lesson is replayed before you are asked about it
    branches: Phrases = []  # your app's branches, which a route lesson may name
    alerts_off: AlertKinds = []  # the kinds of alert that are not raised, such as `silent`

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
        name, names = shorten(unknown[0], 60), list(Config.model_fields)
        if meant := nearest(name, names):
            raise InvalidInput(f"A bank has no setting {name!r}. Did you mean {meant}?")
        raise InvalidInput(f"A bank has no setting {name!r}. It has {', '.join(names)}.")
    if isinstance(action := updates.get("memory_defense"), str):
        known = overrides(conn, bank).get("memory_defense", {})
        rules = {} if action == "off" else {"rules": [{"action": action}]}
        updates = updates | {"memory_defense": known | {"enabled": action != "off", **rules}}
    own = {name: value for name, value in (overrides(conn, bank) | updates).items() if value is not None}
    config = resolve(settings, own)
    conn.execute(update(banks).where(banks.c.id == bank).values(config=config.model_dump(include=set(own))))
    return config
