"""A bank's inbox."""

import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from afterwit.bank.base import Base
from afterwit.bank.declaration import operation
from afterwit.context import Context
from afterwit.inbox import asks_and_approvals, decisions, memory_lookup, questions, webhooks
from afterwit.inbox.asks_and_approvals import Ask, Asked
from afterwit.inbox.memory_lookup import Remembered
from afterwit.inbox.records import MANUAL, Answer, Choice, Inbox, InboxFilter, Level, OnConflict, Undoing
from afterwit.memory.guidance.lessons import AFTERWIT
from afterwit.packs import cases
from afterwit.store.provenance import all_exist
from afterwit.store.schema import facts
from afterwit.text.unicode import clean

Action = Mapping[str, Any] | str


def _is_of_case(ctx: Context, name: str) -> bool:
    with ctx.read() as conn:
        return bool(questions.row_of(ctx, conn, name).kind == "case")


def _put(ctx: Context, ask: Ask) -> str:
    """Store an agent's question, answer it if memory can, and return its id."""
    remembered = Remembered() if ask.action else memory_lookup.look(ctx, ask.text, ask.options, ask.user)
    with ctx.write() as conn:
        if not all_exist(conn, facts, remembered.rows):  # one was erased after the search
            remembered = Remembered()
        row = asks_and_approvals.ask(ctx, conn, ask, remembered)
        keys = [option["key"] for option in row.body["options"] if option["text"] == remembered.answer]
        # What its own evidence may bear on, or what a person has taken back, is for a person.
        needs_person = ask.evidence or row.edit is not None
        if remembered.answer and keys and not needs_person and questions.status_of(ctx, row) == "open":
            decisions.apply(ctx, conn, row, Choice(option=keys[0], by=AFTERWIT))
    return str(row.name)


class Questions(Base):
    """The owner's inbox, and the questions that agents put in it."""

    @operation("GET /inbox", role="app", takes=InboxFilter)
    def inbox(self, *, everything: bool = False, limit: int | None = None, offset: int = 0) -> Inbox:
        """Today's open questions, or with `everything` those that wait behind them too."""
        wanted = InboxFilter.parse(locals())
        ctx = self._runs()
        with ctx.read() as conn:
            return questions.inbox(ctx, conn, wanted)

    @operation("POST /inbox/{question_id}/answer", role="reviewer", takes=Choice)
    def answer(
        self,
        question_id: str,
        text: str | None = None,
        *,
        option: str = MANUAL,
        by: str | None = None,
        topic: str | None = None,
        on_conflict: OnConflict = "keep",
    ) -> Answer:
        """Answer with your own `text`, or with an `option`'s key. It takes effect at once.

        With an approval's `approve` or `reject`, `text` is your reason. `topic` says what a bare answer, such as
        "19:30", is about. Without it, another question asks you for one.
        If it contradicts an earlier answer, `on_conflict` says whether to `keep` both, `refuse` it with a `Conflict`,
        or `replace` the earlier one.
        """
        choice = Choice.parse(locals())
        ctx, name = self._context(), clean(question_id)
        if _is_of_case(ctx, name):
            return cases.answer_one(ctx, name, choice)
        return decisions.answer(ctx, name, choice)

    @operation("DELETE /inbox/{question_id}/answer", role="reviewer")
    def undo(self, question_id: str, *, answered_at: datetime | str | None = None) -> None:
        """Take back what an answer did, and open its question again.

        Give that answer's `answered_at`, and a newer one in its place is left alone, with a `Conflict`.
        """
        seen = Undoing.parse(locals()).answered_at
        ctx, name = self._context(), clean(question_id)
        if _is_of_case(ctx, name):
            with ctx.read() as conn:
                decisions.expect_answer(questions.row_of(ctx, conn, name), seen)
            cases.undo_answer(ctx, name)
        else:
            decisions.undo(ctx, name, seen)

    @operation("POST /inbox/announce", role="reviewer", under="questions")
    def announce(self) -> int:
        """Send today's inbox to the webhooks, as a daily reminder. New questions go by themselves. Returns how many."""
        ctx = self._context()
        with ctx.write() as conn:
            return webhooks.announce(ctx, conn, again=True)

    # For agents

    @operation(role="app")
    def ask(
        self,
        text: str,
        *,
        options: Sequence[str] | None = None,
        action: Action | None = None,
        evidence: str | None = None,
        level: Level = "field",
        trace_id: str | None = None,
        user: str | None = None,
        expires_in: float | None = None,
        wait: float = 0,
    ) -> Asked:
        """Ask a person, or with an `action` seek their approval. Waits up to `wait` seconds for the answer.

        Asking again gives the same question, with its answer if it has one. Memory may settle a question, but never
        an approval. With no `trace_id`, the answer is kept in memory. `expires_in` is in seconds.
        """
        ask = Ask.parse(locals())
        return self.question(_put(self._context(), ask), wait=wait)

    @operation(role="app")
    def question(self, question_id: str, *, wait: float = 0) -> Asked:
        """Any question, with its answer if it has one. Waits up to `wait` seconds while it is open."""
        deadline = time.monotonic() + wait
        while True:
            ctx = self._context()
            with ctx.read() as conn:
                question = asks_and_approvals.described(ctx, conn, questions.row_of(ctx, conn, clean(question_id)))
            if question.kind in ("lesson", "topic"):
                self._runs()  # these quote runs, which not every key may read
            seconds_left = deadline - time.monotonic()
            if question.status != "open" or not seconds_left > 0:
                return question
            time.sleep(min(0.25, seconds_left))

    @operation("POST /inbox/{question_id}/claim", role="app")
    def claim(self, question_id: str, action: Action) -> Asked:
        """Call this just before you act. It raises `Conflict` unless this very action is approved, and unclaimed."""
        return asks_and_approvals.claim(self._context(), clean(question_id), action)

    @operation("POST /inbox/{question_id}/finish", role="app")
    def finish(self, question_id: str, *, failed: bool = False) -> Asked:
        """Record how a claimed action ended."""
        return asks_and_approvals.finish(self._context(), clean(question_id), failed)

    @operation("POST /traces/{trace_id}/resume", role="app", under="items")
    def resume_run(self, trace_id: str) -> list[Asked]:
        """A run's questions, once none is open. Only one caller gets them, and so knows to go on with the run."""
        return asks_and_approvals.resume(self._context(), clean(trace_id))

    @operation("POST /traces/{trace_id}/cancel", role="app", under="items")
    def cancel_run(self, trace_id: str) -> list[Asked]:
        """Void a run's open questions and its unclaimed approvals, and return them."""
        return asks_and_approvals.cancel(self._context(), clean(trace_id))
