"""Whether an approved lesson is really given to the app, and if not, why."""

from collections.abc import Sequence

from sqlalchemy import Connection, select

from afterwit.context import Context
from afterwit.memory import facts
from afterwit.memory.beliefs import current
from afterwit.memory.guidance import lessons
from afterwit.memory.guidance import pipeline as guidance
from afterwit.memory.guidance.lessons import Lesson, Unused
from afterwit.store import schema
from afterwit.store.provenance import chunks
from afterwit.text.figures import squash


def noted(ctx: Context, conn: Connection, shown: Sequence[Lesson]) -> list[Lesson]:
    """Each with its `unused`."""
    approved = [lesson for lesson in shown if lesson.status == "approved"]
    unused = _of_knowledge(ctx, conn, [lesson for lesson in approved if lesson.kind == "knowledge"])
    if any(lesson.kind != "knowledge" for lesson in approved):
        unused |= _of_others(ctx, conn)
    return [lesson.model_copy(update={"unused": unused.get(lesson.id)}) for lesson in shown]


def _of_knowledge(ctx: Context, conn: Connection, knowledge: list[Lesson]) -> dict[str, Unused]:
    """Recall finds its fact whatever the budget. It holds while any fact of its own or of a duplicate's does."""
    table = schema.facts.c
    names = [lessons.document(name) for lesson in knowledge for name in (lesson.id, *lesson.merged)]
    within = (table.document.in_(facts.document_ids(ctx, *batch)) for batch in chunks(names))
    rows = [row for some in within for row in conn.scalars(select(table.id).where(some, table.invalid.is_(None)))]
    valid = current.marks(ctx, conn, facts.load(conn, rows))
    stored = {fact.metadata.get("lesson") for fact in valid}
    holding = {fact.metadata.get("lesson") for fact in valid if not fact.superseded_by}
    ended = (lesson for lesson in knowledge if holding.isdisjoint([lesson.id, *lesson.merged]))
    return {one.id: "set_aside" if stored.isdisjoint([one.id, *one.merged]) else "overridden" for one in ended}


def _of_others(ctx: Context, conn: Connection) -> dict[str, Unused]:
    """Where two fit a query equally well, guidance takes the newer first."""
    unused: dict[str, Unused] = {}
    always: list[Lesson] = []
    routed: set[str] = set()
    for rows in reversed(lessons.families(lessons.approved(ctx, conn, "note", "example", "route"))):
        lesson = lessons.described(rows)
        topics = [row.versions[-1]["topic"] or lessons.cue_of(conn, row) for row in rows]
        conditions = {squash(text) for text in (*topics, *lesson.keywords) if text}
        if lesson.kind == "route" and conditions and conditions <= routed:
            unused[lesson.id] = "overridden"
        elif lesson.kind != "route" and lessons.tokens(lesson) > ctx.config.lesson_tokens:
            unused[lesson.id] = "over_budget"
        elif not conditions and all(map(lessons.is_cued, rows)):
            unused[lesson.id] = "unmatched"
        elif not conditions:
            always.append(lesson)
        routed |= conditions if lesson.kind == "route" else set()
    given = guidance.within_budget(always, ctx.config.lesson_tokens)
    return unused | {lesson.id: "over_budget" for lesson in always if lesson not in given}
