"""A review and its findings."""

from typing import Literal

from afterwit.gate.result import GateResult
from afterwit.records import Result
from afterwit.text.unicode import Language
from afterwit.traces.record import Rating, Trace

Severity = Literal["high", "medium", "low"]
Status = Literal["deep", "local", "unchecked", "not_reviewable"]

COSTS: dict[Severity, int] = {"high": 40, "medium": 15, "low": 5}  # off a score of 100
TOPIC = "topic"  # the cause of faults that a missing or wrong fact explains


class Finding(Result):
    """One fault. `quote` is verbatim from the run, and `evidence` is what tells against it."""

    type: str
    severity: Severity
    description: str
    step: str | None = None
    agent: str | None = None
    quote: str
    evidence: str | None = None
    tier: Literal["local", "llm"] = "local"


class Suggestion(Result):
    """Advice for the app's owner. It never enters memory."""

    text: str


class Review(Result):
    """The likeliest root cause is the first finding. Unless `status` is `deep`, the score is local checks' alone."""

    trace_id: str
    status: Status
    summary: str
    overall_score: int | None
    findings: list[Finding]
    suggestions: list[Suggestion]
    had_references: bool
    notice: str | None = None


class Reviewed(Trace):
    """A stored trace. `review` is None until a worker has made it; `given` names the facts and lessons it was given."""

    rating: Rating | None = None
    comment: str | None = None
    given: list[str] = []
    gate: GateResult | None = None
    review: Review | None = None


class Found(Result):
    """A finding, with what clustering needs to know of it."""

    finding: Finding
    trace_id: str
    position: int
    language: Language
    kind: str  # its entry in `wording.toml`
    cause: str | None  # findings with one cause form a cluster; None, if another finding explains this one
    details: dict[str, str] = {}  # what its wording names. Free of users' data, since a lesson may repeat it
    asked: str = ""
    answer: str = ""
    source: str | None = None  # of the evidence
    settled_by: str | None = None  # the question whose answer is the evidence
