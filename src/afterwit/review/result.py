"""A review and its findings."""

from typing import Any, Literal

from pydantic import computed_field, model_validator

from afterwit.gate.result import GateResult
from afterwit.inbox.records import Severity as Severity
from afterwit.records import Result, digest
from afterwit.review.causes.result import Cause, Diagnosis
from afterwit.text.unicode import Language
from afterwit.traces.passage_sources import PassageSource
from afterwit.traces.record import Rating, Trace

Status = Literal["deep", "local", "unchecked", "not_reviewable"]

Gated = tuple[str, GateResult] | None  # the draft that the gate last saw, and what it made of it
Trigger = Literal["dislike", "low_confidence", "local_finding", "doubt", "gate_rejection", "sample", "asked"]

COSTS: dict[Severity, int] = {"high": 40, "medium": 15, "low": 5}  # off a score of 100
TOPIC = "topic"  # the cause of faults that a missing or wrong fact explains
SYMPTOMS = ("dislike", "user_correction", "user_repeat")  # types that show that there was a fault, but not which
UNDENIABLE = ("dislike", "commented_dislike", "marked", "reported", "gate_rejection")  # kinds that no LLM may drop
# Sources of evidence that every user shares.
FROM_APP = ("context", "system_prompt")
FROM_OWNER = ("owner", "answer")
EXPECTED = "expected"  # the source of a run's own right answer, which has no authority beyond that run


class Finding(Result):
    """One fault. `quote` is verbatim from the run, and `evidence` is what tells against it.

    `holds` is a person's mark, and `correction` what they say that the app should have said.
    `cause` is why an answer was wrong, where that can be told, and `diagnosis` has the page and the words that show it.
    """

    type: str
    severity: Severity
    description: str
    step: str | None = None
    agent: str | None = None
    quote: str
    evidence: str | None = None
    tier: Literal["local", "llm"] = "local"
    holds: bool | None = None
    correction: str | None = None
    cause: Cause | None = None
    diagnosis: Diagnosis | None = None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def id(self) -> str:
        """The same in every review of its trace."""
        return digest(self.type, self.step, self.quote)[:8]

    @property
    def cost(self) -> int:
        return COSTS[self.severity]

    @property
    def is_symptom(self) -> bool:
        return self.type in SYMPTOMS


class Suggestion(Result):
    """Advice for the app's owner. It never enters memory. If not `feasible`, its `reason` quotes the prompt."""

    text: str
    feasible: bool = True
    reason: str | None = None


class Review(Result):
    """The likeliest root cause is the first finding. Unless `status` is `deep`, the score is local checks' alone.

    A run with no finding has a score only if it was checked: by an LLM, or against references.
    `triggers` are why an LLM should read the run. `overruled` are findings that a person marked wrong.
    """

    trace_id: str
    status: Status
    summary: str
    overall_score: int | None
    findings: list[Finding]
    suggestions: list[Suggestion]
    had_references: bool
    triggers: list[Trigger] = []
    overruled: list[Finding] = []
    notice: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _score_only_what_was_checked(cls, fields: Any) -> Any:
        """Here, so that it holds for stored reviews too."""
        if not isinstance(fields, dict) or fields.get("findings"):
            return fields
        status = fields.get("status")
        was_checked = status == "deep" or (status == "local" and fields.get("had_references"))
        return fields if was_checked else fields | {"overall_score": None}

    @property
    def _is_unchecked(self) -> bool:
        """Neither faulty nor sound."""
        return not self.findings and self.overall_score is None


class MatchedSource(PassageSource):
    """`document` is the id of the bank's document that the passage is from."""

    document: str | None = None


class Reviewed(Trace):
    """A stored trace. `review` is None until a worker has made it; `given` names the facts and lessons it was given.

    `sources` has an entry for each passage: those of its `context`, and then those of its retrieval steps.
    """

    sources: list[MatchedSource] = []  # type: ignore[assignment]
    rating: Rating | None = None
    comment: str | None = None
    given: list[str] = []
    gate: GateResult | None = None
    review: Review | None = None

    @model_validator(mode="before")
    @classmethod
    def _note_sources(cls, data: Any) -> Any:
        """They are kept as a server sent them."""
        return data


class Found(Result):
    """A finding, with what clustering needs to know of it."""

    finding: Finding
    trace_id: str
    position: int
    language: Language
    kind: str  # its entry in `wording.toml`
    cause: str | None  # findings with one cause form a cluster; None, if another finding explains this one
    details: dict[str, str] = {}  # what its wording names. Free of users' data, since a lesson may repeat it
    gist: str = ""  # an LLM's words for its cause, by which it is clustered if it has no topic
    barred: bool = False  # whether the system prompt forbids what our note for it asks
    opening: str = ""  # the start of what the user had said by then
    asked: str = ""
    answer: str = ""
    expected: str = ""  # the run's right answer to what was asked, if it holds no user's data
    fleeting: list[str] = []  # the sentences of its quote and its evidence that are no lasting claim
    source: str | None = None  # of the evidence
    settled_by: str | None = None  # the question whose answer is the evidence
    confirms: str | None = None  # the id of the local finding that the LLM says this is
    basis: str = ""  # a digest of what the bank knew when its finding was diagnosed
    read: str = ""  # and one of the passages that were read for that

    def having(self, **changes: Any) -> "Found":
        """With these changes to its finding."""
        return self.model_copy(update={"finding": self.finding.model_copy(update=changes)})
