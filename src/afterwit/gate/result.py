"""What goes into the gate, and what comes out."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field

from afterwit.records import Result
from afterwit.store.config import Mode
from afterwit.traces.record import AppVersion, History, MaybeName, Passages, Sources, Text, WithPassages

Status = Literal["passed", "revised", "flagged", "blocked", "unchecked", "skipped"]
Verdict = Literal["accepted", "fact_error", "off_topic", "policy"]
SpanKind = Literal["contradicted", "unsupported", "policy"]

Spared = Literal["no_claim", "known", "earned", "fixed", "tokens"]

DEADLINE_MS = 15_000
SHOWN_FIRST = "shown_before_gate"  # in a run's metadata: its user saw the draft, whatever the gate then made of it
# The fields that a draft shares with a trace.
SETTING = {"context", "sources", "history", "system_prompt", "user", "conversation", "app_version"}


class Draft(WithPassages):
    question: str
    draft: str
    context: Passages = []
    sources: Sources = []
    history: History = []
    system_prompt: Text = ""
    user: MaybeName = None
    conversation: MaybeName = None
    trace_id: MaybeName = None
    app_version: AppVersion = None
    route: MaybeName = None
    mode: Annotated[Mode | None, BeforeValidator(lambda value: value or None)] = None
    deadline_ms: float = Field(DEADLINE_MS, ge=0, le=3_600_000)
    dry_run: bool = False


class Span(Result):
    """Faulty words of the draft, by code point. `evidence` is what the references say instead, or the rule."""

    start: int
    end: int
    kind: SpanKind
    text: str
    evidence: str | None = None
    source: str | None = None
    fact_id: str | None = None


class GateResult(Result):
    """Send `answer`, whatever the `status`. `tier` says what gave the verdict.

    `outcome` is the judge's own word on the draft. Its `risk` is a half or more for a fact error, and just under for an
    evasion. `relevance` is the chance that the draft is on the point. A fault that is `certain` is safe to block.
    `revision` is what the reviser wrote, used or not. In `shadow` mode, `answer` is always the draft.
    `spared` says why the cascade did not ask the reviewer. If `overloaded`, the judge had no time for the draft.
    """

    answer: str
    status: Status
    verdict: Verdict | None = None
    risk: float = 0.5
    relevance: float | None = None
    reason: str
    suggestion: str | None = None
    spans: list[Span] = []
    revision: str | None = None
    rejection_id: str | None = None
    shadow: bool = False
    partial: bool = False
    llm_calls: int = 0
    trace_id: str
    tier: Literal["llm", "local", "keywords"] | None = None
    notice: str | None = None
    outcome: Literal["fault", "doubt", "sound"] | None = None
    certain: bool = False
    spared: Spared | None = None
    overloaded: bool = False

    def having(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)
