"""A bank's lessons."""

from collections.abc import Sequence
from contextlib import closing

from afterwit.bank.base import Base
from afterwit.bank.declaration import operation
from afterwit.lessons import app_player, dossier, lifecycle, replay
from afterwit.lessons.app_player import App
from afterwit.lessons.dossier import Dossier
from afterwit.lessons.lifecycle import LessonFilter
from afterwit.memory.guidance.lesson_results import Replay
from afterwit.memory.guidance.lessons import Content, Decider, Kind, Lesson, LessonEdit, Status
from afterwit.text.unicode import clean


class NewLesson(Content, Decider):
    approve: bool = True


def _decider(by: str | None) -> str:
    return Decider.parse({"by": by}).by


class Lessons(Base):
    """What the app has learned, and what is proposed."""

    @operation("GET /lessons", role="app", takes=LessonFilter, under="items")
    def lessons(
        self, *, status: Status | None = None, kind: Kind | None = None, limit: int | None = None, offset: int = 0
    ) -> list[Lesson]:
        """Lessons, proposed ones included, oldest first."""
        wanted = LessonFilter.parse(locals())
        ctx = self._runs()
        with ctx.read() as conn:
            return lifecycle.listed(ctx, conn, wanted)

    @operation("GET /lessons/{lesson_id}", role="app")
    def lesson(self, lesson_id: str) -> Dossier:
        """A lesson with its evidence, its versions, its latest replay and its measured effect."""
        ctx = self._runs()
        with ctx.read() as conn:
            return dossier.of(ctx, conn, clean(lesson_id))

    @operation("POST /lessons", role="reviewer", takes=NewLesson, creates_bank=True)
    def add_lesson(
        self,
        kind: Kind,
        text: str,
        *,
        topic: str | None = None,
        keywords: Sequence[str] | None = None,
        by: str | None = None,
        approve: bool = True,
    ) -> Lesson:
        """Put a lesson of your own into effect. A route's `text` is its branch's name.

        With `approve=False` it is only proposed, so that you can replay it first.
        """
        content = Content.parse(locals())
        if not approve:
            return lifecycle.draft(self._context(), content)
        return lifecycle.add(self._context(), content, _decider(by))

    @operation("PATCH /lessons/{lesson_id}", role="reviewer", takes=LessonEdit)
    def edit_lesson(
        self,
        lesson_id: str,
        text: str | None = None,
        *,
        topic: str | None = None,
        keywords: Sequence[str] | None = None,
        version: int | None = None,
        based_on: str | None = None,
        by: str | None = None,
    ) -> Lesson:
        """Change a lesson, or bring an earlier `version` back. An empty `topic` or `keywords` takes that away.

        If it is `based_on` a `revision` that is no longer the lesson's, it is refused with a `Conflict`.
        """
        edit = LessonEdit.parse(locals())
        return lifecycle.edit(self._context(), clean(lesson_id), edit)

    @operation("POST /lessons/{lesson_id}/approve", role="reviewer", takes=Decider)
    def approve_lesson(self, lesson_id: str, *, by: str | None = None) -> Lesson:
        """Put a proposed, rejected or retired lesson into effect."""
        return lifecycle.approve(self._context(), clean(lesson_id), _decider(by))

    @operation("POST /lessons/{lesson_id}/reject", role="reviewer", takes=Decider)
    def reject_lesson(self, lesson_id: str, *, by: str | None = None) -> Lesson:
        """Turn a proposed lesson down. It is not proposed again without new evidence."""
        return lifecycle.reject(self._context(), clean(lesson_id), _decider(by))

    @operation("POST /lessons/{lesson_id}/retire", role="reviewer")
    def retire_lesson(self, lesson_id: str) -> Lesson:
        """Take a lesson out of effect. It stays on record, and can be approved again."""
        return lifecycle.retire(self._context(), clean(lesson_id))

    @operation("POST /lessons/{lesson_id}/replay", role="reviewer", slow=True)
    def replay(self, lesson_id: str, *, app: App | None = None, live: bool = False) -> Replay:
        """Try a lesson on past runs, with it and without. Nothing real is called unless you say so.

        `app` is your app as a function, and `live` calls it at `AFTERWIT_REPLAY_URL`. It is given a mapping of
        `input`, `history`, `system_prompt`, `context`, `user`, `guidance` and `route`, and returns its answer,
        or a mapping with `output` and `steps`.
        """
        ctx = self._context()
        if live and not app:
            with closing(app_player.served_app(ctx)) as served:
                return replay.replay(ctx, clean(lesson_id), served)
        return replay.replay(ctx, clean(lesson_id), app)
