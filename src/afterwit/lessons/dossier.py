"""A lesson with all that is known of it."""

from sqlalchemy import Connection

from afterwit.context import Context
from afterwit.inbox import questions
from afterwit.inbox.records import Quote
from afterwit.lessons import effects, lifecycle, replay, standing
from afterwit.memory.guidance.lesson_results import Effect, Replay
from afterwit.memory.guidance.lessons import Lesson, Version
from afterwit.review import retention


class Dossier(Lesson):
    """A lesson with its evidence, its versions, its latest replay and its measured effect."""

    quotes: list[Quote]
    versions: list[Version]
    replay: Replay | None
    effect: Effect | None


def of(ctx: Context, conn: Connection, name: str) -> Dossier:
    lesson, rows = lifecycle.find(ctx, conn, name)
    [lesson] = standing.noted(ctx, conn, [lesson])
    body = questions.body_of(questions.row_of(ctx, conn, lesson.question_id)) if lesson.question_id else None
    quotes = retention.quotes(ctx, conn, lesson.question_id, body.quotes if body else [])
    latest = questions.replay_of(ctx, conn, replay.key(lesson), replay.content(lesson))
    effect = effects.measure(ctx, conn, rows) if rows else None
    versions = rows[0].versions if rows else []
    return Dossier(quotes=quotes, versions=versions, replay=latest, effect=effect, **dict(lesson))
