"""What the judge makes of a draft: a fault, a doubt, or sound."""

from dataclasses import dataclass, field
from typing import Literal

from afterwit.judge.calibration import weights
from afterwit.judge.claims import Claim, ClaimFault
from afterwit.judge.figures import CheckedFigure
from afterwit.judge.outcomes import Outcome
from afterwit.judge.references import Statement

Ruling = Literal["fault", "doubt", "sound"]
FAULT = 0.5
_PLAIN_FAULT = 0.7
_NEAR_WORST = 0.25  # how far under the greatest chance a suspect's may be


@dataclass
class SentenceReading:
    """One sentence. `chance` is that of a fault in it, and `fault` the likeliest kind.

    `role` is what it is if it is sound, and None if the model did not read it.
    `marked` says that the owner has marked the same claim as wrong, and `correction` what they put in its place.
    It is `overruled` by a ruling if it repeats a passage that has lost to that.
    """

    claim: Claim
    figures: list[CheckedFigure]
    chance: float = 0
    role: Outcome | None = None
    fault: Outcome = Outcome.UNSUPPORTED
    evidence: Statement | None = None
    signals: dict[str, float] = field(default_factory=dict)
    marked: bool = False
    correction: Statement | None = None
    overruled: Statement | None = None

    @property
    def states(self) -> bool:
        return self.role == Outcome.SUPPORTED or (self.role is None and not self.claim.asks)

    @property
    def has_wrong_figure(self) -> bool:
        return any(checked.fault for checked in self.figures)

    @property
    def mismatches(self) -> list[ClaimFault]:
        """Figures for which the references give another."""
        return [checked.fault for checked in self.figures if checked.fault and checked.rival]

    @property
    def faults(self) -> list[ClaimFault]:
        """Its wrong figures, or else all of it."""
        whole = (self.claim, 0, len(self.claim.text))
        if self.marked:
            return [ClaimFault(*whole, "contradicted" if self.correction else "unsupported", "marked", self.correction)]
        if self.overruled:
            return self.mismatches or [ClaimFault(*whole, "contradicted", "claim", self.overruled)]
        if self.fault == Outcome.UNDONE and not self.mismatches:
            return [ClaimFault(*whole, "unsupported", "action")]
        if self.fault == Outcome.CONTRADICTED and self.evidence:
            return self.mismatches or [ClaimFault(*whole, "contradicted", "claim", self.evidence)]
        figures = [checked.fault for checked in self.figures if checked.fault]
        return figures or [ClaimFault(*whole, "unsupported", "claim", self.evidence)]


@dataclass
class Assessment:
    """`evasion` is the chance that it does not answer the question, if the model `read_question`.

    `partial` says that time ran out. From a chance of `line`, a sentence is a fault.
    """

    readings: list[SentenceReading]
    evasion: float = 0
    read_meaning: bool = False
    read_question: bool = False
    partial: bool = False
    line: float = FAULT

    @property
    def claims(self) -> list[Claim]:
        return [reading.claim for reading in self.readings]

    @property
    def stated(self) -> list[Claim]:
        """The sentences that state something, as a courtesy, a question and a refusal do not."""
        return [reading.claim for reading in self.readings if reading.states]

    @property
    def risk(self) -> float:
        return max((reading.chance for reading in self.readings), default=0)

    @property
    def ruling(self) -> Ruling:
        """Of its facts. Evasion is apart."""
        if self.risk >= self.line or self.mismatches:
            return "fault"
        return "doubt" if self.risk >= weights().doubt else "sound"

    @property
    def evades(self) -> bool:
        return self.evasion >= FAULT

    @property
    def suspects(self) -> list[ClaimFault]:
        """The faults, in the draft's order. With none, the greatest doubt."""
        least = max(weights().doubt, min(self.risk, max(self.line, self.risk - _NEAR_WORST)))
        return [fault for reading in self.readings if reading.chance >= least for fault in reading.faults]

    @property
    def mismatches(self) -> list[ClaimFault]:
        """Changed figures that stand against an LLM's word: the exact ones, and those that the model faults too."""
        faults = []
        for reading in self.readings:
            is_plain = reading.role is not None and reading.chance >= _PLAIN_FAULT
            changed = (checked for checked in reading.figures if checked.rival and (checked.exact or is_plain))
            faults += [checked.fault for checked in changed if checked.fault]
        return faults

    @property
    def overruled(self) -> list[ClaimFault]:
        """What stands against an LLM's word because the owner has ruled on it."""
        repeated = [fault for reading in self.readings if reading.overruled for fault in reading.faults]
        changed = (fault for fault in self.mismatches if fault.evidence and fault.evidence.prevails)
        return repeated + [fault for fault in changed if fault not in repeated]

    @property
    def certain(self) -> bool:
        """Whether it is safe to block the draft, or to correct it in front of the user."""
        is_sure = any(reading.marked or reading.overruled or _is_sure(reading) for reading in self.readings)
        return is_sure or bool(self.mismatches)


def _is_sure(reading: SentenceReading) -> bool:
    """The model is often sure and wrong where a rule is applied to the user's own figure."""
    is_applied = any(checked.standing == "users" for checked in reading.figures)
    return bool(reading.signals) and reading.chance >= weights().sure and not is_applied
