"""What the app should read before it answers."""

from typing import Any

from afterwit.context import Context
from afterwit.memory import embedding, lessons
from afterwit.memory.facts import CONVERSATION_TAG, USER_TAG, Fact
from afterwit.memory.lessons import Lesson
from afterwit.memory.mental import choosing
from afterwit.memory.mental.models import MentalModel
from afterwit.memory.recall import Tier
from afterwit.memory.relevant import relevant
from afterwit.records import Result
from afterwit.templates import render
from afterwit.text.tokens import count_tokens, terms
from afterwit.text.unicode import language

_NOTE_TOKENS, _MODEL_TOKENS = 600, 800


class Guidance(Result):
    """`text` is ready for a prompt, and is empty when there is nothing to say."""

    text: str
    facts: list[Fact]
    notes: list[Lesson]
    mental_models: list[MentalModel] = []
    examples: list[Lesson] = []
    route: str | None = None
    trace_id: str
    tier: Tier
    notice: str | None = None

    def __str__(self) -> str:
        return self.text


def gather(ctx: Context, query: str, user: str | None, conversation: str | None) -> dict[str, Any]:
    """The fields of a `Guidance`, but for its trace."""
    if encoder := ctx.encoder.get():
        embedding.catch_up(ctx, encoder)
    facts = [hit.fact for hit in relevant(ctx, encoder, query, user, conversation)]
    with ctx.read() as conn:
        approved = lessons.listed(ctx, conn, "approved", "note")
        examples = _alike(lessons.listed(ctx, conn, "approved", "example"), query)
    notes: list[Lesson] = []
    room = _NOTE_TOKENS
    for note in reversed(approved):
        if count_tokens(note.text) <= room or not notes:
            notes.append(note)
            room -= count_tokens(note.text)
    owners = [prefix + name for prefix, name in ((USER_TAG, user), (CONVERSATION_TAG, conversation)) if name]
    models = choosing.fitting(choosing.visible(ctx, owners), query, {fact.id for fact in facts}, _MODEL_TOKENS)
    shown = {"facts": facts, "notes": notes, "models": models, "examples": examples}
    text = render("memory/guidance.jinja", **shown, chinese=language(query) == "zh")
    tier = "local" if ctx.encoder.get(0) else "keywords"
    return {
        "text": text,
        "facts": facts,
        "notes": notes,
        "mental_models": models,
        "examples": examples,
        "tier": tier,
        "notice": ctx.encoder.problem,
    }


def _alike(examples: list[Lesson], query: str) -> list[Lesson]:
    """The two whose questions share most with the query, if that is half of their words."""
    asked = set(terms(query))

    def share(example: Lesson) -> float:
        own = set(terms(example.topic or ""))
        return len(own & asked) / max(1, len(own))

    return sorted((each for each in reversed(examples) if share(each) >= 0.5), key=share, reverse=True)[:2]
