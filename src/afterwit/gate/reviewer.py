"""The gate's two LLM calls: one judges, and one mends."""

from typing import Literal

from pydantic import BaseModel, Field

from afterwit.gate.evidence import RANKS, Evidence, Reference, words
from afterwit.gate.result import Draft, Span
from afterwit.models.chat import Chat, LLMFailed
from afterwit.settings import Role
from afterwit.templates import from_data, render
from afterwit.text.sentences import passages
from afterwit.text.tokens import count_tokens
from afterwit.text.unicode import locate

_PROMPT_TOKENS = 1000  # our own instructions and the reply
_HISTORY = 10


class Judgement(BaseModel):
    # The verdict comes after its grounds, because a model writes the fields in this order.
    quote: str = Field(description="The faulty words, copied exactly from the draft. Empty if there are none.")
    reason: str
    verdict: Literal["accepted", "fact_error", "off_topic"]
    suggestion: str


class Revision(BaseModel):
    answer: str


def review(chat: Chat, draft: Draft, evidence: Evidence, suspects: list[Span]) -> tuple[Judgement, bool]:
    """The judgement, and whether some references went unread."""
    case, partial = _case(chat, "reviewer", draft, evidence, suspects=suspects[:20], judgement=None)
    judgement = chat.ask("reviewer", Judgement, render("gate/reviewer.jinja"), case, max_tokens=300)
    if judgement.verdict == "fact_error":
        found = locate(judgement.quote, draft.draft) or locate(from_data(judgement.quote), draft.draft)
        if not found:
            raise LLMFailed("The reviewer rejected the draft for words that are not in it.")
        judgement.quote = draft.draft[found[0] : found[1]]
    return judgement, partial


def revise(chat: Chat, draft: Draft, evidence: Evidence, spans: list[Span], judgement: Judgement) -> str:
    case, _ = _case(chat, "reviser", draft, evidence, suspects=spans[:20], judgement=judgement)
    room = max(1000, count_tokens(draft.draft) * 2)
    answer = chat.ask("reviser", Revision, render("gate/reviser.jinja"), case, max_tokens=room).answer.strip()
    return answer if "&lt;" in draft.draft else from_data(answer)


def _case(chat: Chat, role: Role, draft: Draft, evidence: Evidence, **more: object) -> tuple[str, bool]:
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
    return render(
        "gate/case.jinja", draft=draft, history=history, references=references, partial=partial, **more
    ), partial


def fit(references: list[Reference], about: str, room: int) -> tuple[list[Reference], bool]:
    """The references, or else those of their passages that bear most on `about`, in their order."""
    if sum(count_tokens(reference.text) + 10 for reference in references) <= room:
        return references, False
    wanted = words(about)
    pieces = [
        Reference(reference.text[start:end], reference.source, reference.fact)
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
