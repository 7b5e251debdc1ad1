"""The gate's two LLM calls: one judges, and one mends."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from pydantic import BaseModel, Field, model_validator

from afterwit.gate import rules
from afterwit.gate.local_checks import LocalChecks
from afterwit.gate.result import GateResult, Span, SpanKind, Verdict
from afterwit.judge import arithmetic
from afterwit.judge.claims import ClaimFault
from afterwit.judge.references import RANKS, Reference, words
from afterwit.models.chat import Chat, LLMFailed
from afterwit.settings import Role
from afterwit.text.figures import figures
from afterwit.text.sentences import passages
from afterwit.text.templates import from_data, render
from afterwit.text.tokens import count_tokens
from afterwit.text.unicode import clean, locate

_PROMPT_TOKENS = 1800  # our own instructions, the examples and the reply
_HISTORY = 10  # messages
_MOST_SUSPECTS = 20
_TAG_TOKENS = 10  # around a reference
_SHORTEST_REPLY, _LONGEST_REPLY = 300, 3000  # tokens
_ELLIPSIS = re.compile(r"…+|\.{3}")


class Point(BaseModel):
    quote: str = Field(description="The claim's key words, copied exactly from the draft.")
    evidence: str = Field("", description="The words of a reference that settle it, copied exactly. Or empty.")
    working: str = Field("", description="For a figure that is worked out, its sum, as 2 * 28 + 5. Or empty.")
    standing: Literal["supported", "contradicted", "unsupported"]


class Breach(BaseModel):
    rule: int
    quote: str


class Judgement(BaseModel):
    # The verdict comes after its grounds, because a model writes the fields in this order.
    claims: list[Point]
    breaches: list[Breach] = []
    reason: str
    verdict: Verdict
    suggestion: str

    @model_validator(mode="before")
    @classmethod
    def _from_one_quote(cls, said: Any) -> Any:
        """A scripted reply names one claim at most."""
        if not isinstance(said, dict) or "claims" in said or "quote" not in said:
            return said
        evidence = said.get("evidence") or ""
        fault = "contradicted" if evidence else "unsupported"
        point = {"quote": said["quote"], "evidence": evidence}
        return said | {"claims": [point | {"standing": fault if said.get("verdict") == "fact_error" else "supported"}]}


@dataclass(frozen=True)
class Example:
    """An earlier rejection, with a person's word on whether its reason held."""

    question: str
    quote: str
    reason: str
    holds: bool


class Revision(BaseModel):
    answer: str


@dataclass
class DraftReview:
    """A judgement whose quotes code has found. `partial` says that some references went unread."""

    local: LocalChecks
    reply: Judgement
    partial: bool

    def __post_init__(self) -> None:
        verdict = self.reply.verdict
        self.spans = [*self._faults(), *self._breaches()] if verdict != "accepted" else []
        if verdict in ("fact_error", "policy") and not self.spans:
            is_quoted = verdict == "fact_error" and any(self._place(point.quote) for point in self.reply.claims)
            what = "on evidence that is in no reference" if is_quoted else "for words that are not in it"
            raise LLMFailed(f"The reviewer rejected the draft {what}.")

    def bears_out(self, fault: ClaimFault) -> bool:
        """Whether it has quoted a reference that gives this figure, or from which the figure follows."""
        [figure] = [figure for figure in fault.claim.figures if figure.start == fault.start]
        start = fault.claim.start + fault.start
        for point in (point for point in self.reply.claims if point.standing == "supported"):
            first, last = self._place(point.quote, fault.claim.start) or (0, 0)
            quoted = figures("\n".join(self._evidence(point, trusted=True)))
            if first < start + len(fault.text) and start < last and quoted:
                operands = [*quoted, *(given.figure for given in self.local.evidence.given if not given.rank)]
                if any(map(figure.agrees, quoted)) or arithmetic.works_out(point.working, figure, quoted, operands):
                    return True
        return False

    def _faults(self) -> Iterator[Span]:
        for point in (point for point in self.reply.claims if point.standing != "supported"):
            evidence = " … ".join(self._evidence(point)) if point.standing == "contradicted" else ""
            is_made_up = point.standing == "contradicted" and point.evidence.strip() and not evidence
            place = self._place(point.quote)
            if place and not is_made_up:
                start, end = place
                kind: SpanKind = "contradicted" if evidence else "unsupported"
                text = self.local.blanked[start:end]
                yield Span(start=start, end=end, kind=kind, text=text, evidence=evidence or None)

    def _breaches(self) -> Iterator[Span]:
        """One with no quote is of something that the draft leaves out."""
        owners_rules, draft = self.local.config.gate_rules, self.local.blanked
        for breach in self.reply.breaches:
            place = self._place(breach.quote) if breach.quote.strip() else (len(draft), len(draft))
            if place and 0 < breach.rule <= len(owners_rules):
                yield rules.breach(owners_rules[breach.rule - 1], place[0], draft[place[0] : place[1]])

    def _place(self, quote: str, start: int = 0) -> tuple[int, int] | None:
        places = _places(quote, self.local.blanked[start:])
        return (start + min(places)[0], start + max(end for _, end in places)) if places else None

    def _evidence(self, point: Point, *, trusted: bool = False) -> list[str]:
        """The references' own words for what it quotes of them."""
        references = (known for known in self.local.evidence.references if RANKS[known.source] or not trusted)
        texts = (f"[{reference.topic}] {reference.text}" for reference in references)
        return list(dict.fromkeys(text[start:end] for text in texts for start, end in _places(point.evidence, text)))


def _places(quote: str, text: str) -> list[tuple[int, int]]:
    """Where a quote stands, or else each of its pieces."""
    if whole := found_in(quote, text):
        return [whole]
    return [place for piece in _ELLIPSIS.split(quote) if (place := found_in(piece, text))]


def found_in(quote: str, text: str) -> tuple[int, int] | None:
    return locate(quote, text) or locate(from_data(quote), text)


def review(chat: Chat, local: LocalChecks, examples: Sequence[Example]) -> DraftReview:
    suspects = [*local.suspects, *local.ruled.breaches]
    case, partial = _case(chat, "reviewer", local, suspects, examples=examples, judged=None)
    room = min(_LONGEST_REPLY, max(_SHORTEST_REPLY, 200 + 4 * count_tokens(local.draft.draft)))
    reply = chat.ask("reviewer", Judgement, render("gate/reviewer.jinja"), case, max_tokens=room)
    return DraftReview(local, reply, partial)


def revise(chat: Chat, local: LocalChecks, judged: GateResult) -> str:
    case, _ = _case(chat, "reviser", local, judged.spans, examples=[], judged=judged)
    room = max(1000, count_tokens(local.draft.draft) * 2)
    answer = chat.ask("reviser", Revision, render("gate/reviser.jinja"), case, max_tokens=room).answer.strip()
    return str(clean(answer if "&lt;" in local.draft.draft else from_data(answer)))


def _case(chat: Chat, role: Role, local: LocalChecks, suspects: list[Span], **more: object) -> tuple[str, bool]:
    """What the LLM is shown, and whether references had to be cut to fit."""
    draft, owners_rules = local.draft, local.config.gate_rules
    history = [message for message in draft.history if message.role in ("user", "assistant")][-_HISTORY:]
    messages = {draft.question, *(message.content for message in history)}
    llm = chat.settings.llm_for(role)
    taken = _PROMPT_TOKENS + sum(map(count_tokens, [*messages, *owners_rules])) + 2 * count_tokens(draft.draft)
    room = (llm.context_tokens if llm else 0) - taken
    if room < 0:  # the draft itself is never cut
        problem = f"The draft and its conversation are too long for the {role}. See AFTERWIT_LLM_CONTEXT_TOKENS."
        raise LLMFailed(problem, partial=True)
    every = local.evidence.references
    unshown = [known for known in every if known.fact or known.source != "user" or known.text not in messages]
    references, partial = fit(unshown, f"{draft.question} {draft.draft}", room)
    shown = {"draft": draft, "history": history, "references": references, "suspects": suspects[:_MOST_SUSPECTS]}
    more["rulings"] = local.evidence.prevailing
    return render("gate/case.jinja", rules=owners_rules, partial=partial, **shown, **more), partial


def fit(references: list[Reference], about: str, room: int) -> tuple[list[Reference], bool]:
    """The references, or else those of their passages that bear most on `about`, in their order."""
    if sum(count_tokens(reference.text) + _TAG_TOKENS for reference in references) <= room:
        return references, False
    wanted = words(about)
    pieces = []
    for reference in references:
        pieces += [replace(reference, text=reference.text[start:end]) for start, end in passages(reference.text, 200)]
    bearing = [(len(wanted & words(piece.text)), RANKS[piece.source]) for piece in pieces]
    kept = []
    for index in sorted(range(len(pieces)), key=bearing.__getitem__, reverse=True):
        size = count_tokens(pieces[index].text) + _TAG_TOKENS
        if size <= room:
            kept.append(index)
            room -= size
    return [pieces[index] for index in sorted(kept)], True
