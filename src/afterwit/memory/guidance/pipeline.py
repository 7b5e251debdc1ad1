"""Guidance: facts, lessons and mental models for one query, and the text that gives them to the app."""

from collections import Counter
from typing import Any

from sqlalchemy import select

from afterwit.context import Context
from afterwit.memory import embedding, facts
from afterwit.memory.beliefs import current
from afterwit.memory.facts import Fact
from afterwit.memory.guidance import lessons
from afterwit.memory.guidance.lesson_match import Fitter, ShelvedLesson
from afterwit.memory.guidance.lessons import Lesson
from afterwit.memory.mental_models import selection
from afterwit.memory.mental_models.definitions import MentalModel
from afterwit.memory.recall.relevant_facts import relevant
from afterwit.memory.recall.result import Tier
from afterwit.models.encoder import CachingEncoder
from afterwit.records import Result
from afterwit.runtime import limits
from afterwit.store import schema
from afterwit.text.templates import render
from afterwit.text.unicode import language

_MODEL_TOKENS = 800
_MOST = {"knowledge": 4, "example": 2, "route": 1}


class Guidance(Result):
    """`text` is ready for a prompt, and is empty when there is nothing to say. `route` is a branch's name."""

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


def gather(
    ctx: Context,
    query: str,
    user: str | None,
    conversation: str | None,
    earlier: str = "",
    *,
    latest: str | None = None,
    adding: ShelvedLesson | None = None,
    without: Lesson | None = None,
) -> tuple[dict[str, Any], list[str]]:
    """The fields of a `Guidance` but for its trace, and the ids of what it gives.

    `earlier` is what the user said before. A replay sees it `adding` a lesson, or `without` one.
    """
    if encoder := ctx.encoder.get():
        embedding.catch_up(ctx, encoder)
        encoder = CachingEncoder(encoder)
    query, earlier = limits.searchable(query), limits.searchable(earlier)

    found = [hit.fact for hit in relevant(ctx, encoder, query, user, conversation)]

    fitter = Fitter(ctx, encoder if ctx.encoder.get(0) else None, adding, without.id if without else None)
    chosen = within_budget(fitter.fitting(query, earlier, latest), ctx.config.lesson_tokens)
    of_kind = {kind: [lesson for lesson in chosen if lesson.kind == kind] for kind in ("note", *_MOST)}
    tried = [lesson for lesson in of_kind["knowledge"] if adding and lesson is adding.lesson]  # it has no fact yet
    found += facts_of(ctx, [lesson for lesson in of_kind["knowledge"] if lesson not in tried])
    left_out = {without.id, *without.merged} if without else set()
    found = _distinct([fact for fact in found if fact.metadata.get("lesson") not in left_out])

    visible_models = selection.visible(ctx, facts.owner_tags(user, conversation))
    models = selection.fitting(visible_models, query, {fact.id for fact in found}, _MODEL_TOKENS)

    shown = {"facts": found, "notes": of_kind["note"], "examples": of_kind["example"], "mental_models": models}
    bare = {fact.id for fact in found if "question" in fact.metadata and not lessons.stands_alone(fact.text, None)}
    text = render("memory/guidance/guidance.jinja", **shown, tried=tried, bare=bare, chinese=language(query) == "zh")

    route = of_kind["route"][0].text if of_kind["route"] else None
    tier = "local" if ctx.encoder.get(0) else "keywords"
    ids = [fact.id for fact in found] + [model.id for model in models]
    ids += [lesson.id for lesson in chosen if lesson.kind != "knowledge"]
    return {"text": text, **shown, "route": route, "tier": tier, "notice": ctx.encoder.problem}, ids


def within_budget(fitting: list[Lesson], room: int) -> list[Lesson]:
    chosen = []
    counts: Counter[str] = Counter()
    for lesson in fitting:
        cost = 0 if lesson.kind == "route" else lessons.tokens(lesson)
        if cost <= room and counts[lesson.kind] < _MOST.get(lesson.kind, room + 1):
            chosen.append(lesson)
            counts[lesson.kind] += 1
            room -= cost
    return chosen


def facts_of(ctx: Context, knowledge: list[Lesson]) -> list[Fact]:
    """Those that still hold."""
    if not knowledge:
        return []
    order = [lesson.id for lesson in knowledge]
    table = schema.facts.c
    taught = select(table.id).where(table.document.in_(facts.document_ids(ctx, *map(lessons.document, order))))
    with ctx.read() as conn:
        rows = conn.scalars(taught.where(~table.private, table.invalid.is_(None))).all()
        marked = current.marks(ctx, conn, facts.load(conn, rows))
    held = [
        current.in_force(fact) for fact in marked if not fact.superseded_by and fact.metadata.get("lesson") in order
    ]
    return sorted(held, key=lambda fact: order.index(fact.metadata["lesson"]))


def _distinct(found: list[Fact]) -> list[Fact]:
    """Without repeats, such as one answer that the owner gave to two questions."""
    kept: dict[object, Fact] = {}
    for fact in found:
        whole = "lesson" in fact.metadata and len(fact.text) > 20
        kept.setdefault(fact.text.casefold().rstrip(".。") if whole else fact.id, fact)
    return list(kept.values())
