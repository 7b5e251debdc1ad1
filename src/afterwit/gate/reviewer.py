"""The gate's two LLM calls: one judges, and one mends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from pydantic import BaseModel, Field

from afterwit.gate.result import Draft, GateResult, Span
from afterwit.judge.evidence import Evidence
from afterwit.judge.references import RANKS, Reference, words
from afterwit.models.chat import Chat, LLMFailed
from afterwit.settings import Role
from afterwit.templates import from_data, render
from afterwit.text.sentences import passages
from afterwit.text.tokens import count_tokens
from afterwit.text.unicode import clean, locate

_PROMPT_TOKENS = 1400  # our own instructions, the examples and the reply
_HISTORY = 10


class Judgement(BaseModel):
    # The verdict comes after its grounds, because a model writes the fields in this order.
    quote: str = Field(description="The faulty words, copied exactly from the draft. Empty if there are none.")
    evidence: str = Field("", description="The words of a reference that they contradict, copied exactly. Or empty.")
    reason: str
    verdict: Literal["accepted", "fact_error", "off_topic"]
    suggestion: str


@dataclass(frozen=True)
class Example:
    """An earlier rejection, with a person's word on whether its reason held."""

    question: str
    quote: str
    reason: str
    holds: bool


class Revision(BaseModel):
    answer: str


def review(
    chat: Chat, draft: Draft, evidence: Evidence, suspects: list[Span], examples: Sequence[Example]
) -> tuple[Judgement, bool]:
    """The judgement, and whether some references went unread."""
    case, partial = _case(chat, "reviewer", draft, evidence, suspects[:20], examples=examples, judged=None)
    judgement = chat.ask("reviewer", Judgement, render("gate/reviewer.jinja"), case, max_tokens=300)
    if judgement.verdict == "fact_error":
        if not (quote := _quoted(judgement.quote, draft.draft)):
            raise LLMFailed("The reviewer rejected the draft for words that are not in it.")
        trusted = (f"[{each.topic}] {each.text}" for each in evidence.references)
        given = next(filter(None, (_quoted(judgement.evidence, text) for text in trusted)), "")
        if judgement.evidence.strip() and not given:
            raise LLMFailed("The reviewer rejected the draft on evidence that is in no reference.")
        judgement.quote, judgement.evidence = quote, given
    return judgement, partial


def _quoted(quote: str, text: str) -> str:
    start, end = locate(quote, text) or locate(from_data(quote), text) or (0, 0)
    return text[start:end]


def revise(chat: Chat, draft: Draft, evidence: Evidence, judged: GateResult) -> str:
    case, _ = _case(chat, "reviser", draft, evidence, judged.spans[:20], examples=[], judged=judged)
    room = max(1000, count_tokens(draft.draft) * 2)
    answer = chat.ask("reviser", Revision, render("gate/reviser.jinja"), case, max_tokens=room).answer.strip()
    return str(clean(answer if "&lt;" in draft.draft else from_data(answer)))


def _case(
    chat: Chat, role: Role, draft: Draft, evidence: Evidence, suspects: list[Span], **more: object
) -> tuple[str, bool]:
    llm = chat.settings.llm_for(role)
    history = [message for message in draft.history if message.role in ("user", "assistant")][-_HISTORY:]
    said = {draft.question, *(message.content for message in history)}
    room = (llm.context_tokens if llm else 0) - _PROMPT_TOKENS - sum(map(count_tokens, said))
    room -= count_tokens(draft.draft) * (2 if role == "reviser" else 1)
    if room < 0:  # the draft itself is never cut
        raise LLMFailed(
            f"The draft and its conversation are too long for the {role}. See AFTERWIT_LLM_CONTEXT_TOKENS.",
            partial=True,
        )
    wanted = [each for each in evidence.references if each.fact or each.source != "user" or each.text not in said]
    references, partial = fit(wanted, f"{draft.question} {draft.draft}", room)
    shown = {"draft": draft, "history": history, "references": references, "suspects": suspects, "partial": partial}
    return render("gate/case.jinja", **shown, **more), partial


def fit(references: list[Reference], about: str, room: int) -> tuple[list[Reference], bool]:
    """The references, or else those of their passages that bear most on `about`, in their order."""
    if sum(count_tokens(reference.text) + 10 for reference in references) <= room:
        return references, False
    wanted = words(about)
    pieces = [
        replace(reference, text=reference.text[start:end])
        for reference in references
        for start, end in passages(reference.text, 200)
    ]
    kept = set()
    for index, piece in sorted(
        enumerate(pieces), key=lambda pair: (-len(wanted & words(pair[1].text)), -RANKS[pair[1].source])
    ):
        if count_tokens(piece.text) + 10 <= room:
            kept.add(index)
            room -= count_tokens(piece.text) + 10
    return [pieces[index] for index in sorted(kept)], True
