"""A bank's guidance, review and inbox."""

import os
from collections.abc import Callable, Mapping
from typing import IO, Any

from afterwit.bank.base import Base, Messages
from afterwit.gate import run as gate
from afterwit.inbox import conflicts, questions
from afterwit.inbox.questions import MANUAL, Answer, Choice, Inbox
from afterwit.memory import guidance, lessons
from afterwit.memory.guidance import Guidance
from afterwit.memory.lessons import Lesson
from afterwit.review import batch, report
from afterwit.review import storage as reviews
from afterwit.review.report import Report
from afterwit.review.result import Reviewed
from afterwit.text.unicode import clean, language
from afterwit.traces import logs, storage
from afterwit.traces.record import Feedback, GuidanceQuery, Rating, Trace
from afterwit.traces.recorder import Recorder


class Loop(Base):
    def guidance(
        self,
        query: str,
        *,
        history: Messages | None = None,
        user: str | None = None,
        conversation: str | None = None,
        trace_id: str | None = None,
    ) -> Guidance:
        """What the app should read before it answers `query`. Pass its `trace_id` on to `gate` and `submit`."""
        given = {"history": history, "user": user, "conversation": conversation, "trace_id": trace_id}
        asked, ctx = GuidanceQuery.parse({"query": query, **given}), self._context()
        found = guidance.gather(ctx, gate.topic(asked.query, asked.history), asked.user, asked.conversation)
        if ctx.config.gate_mode == "inline":
            found["text"] = "\n".join(filter(None, [found["text"], gate.inline(language(asked.query))]))
        with ctx.write() as conn:
            names = [each.id for kind in ("facts", "notes", "mental_models", "examples") for each in found[kind]]
            _, name, _ = storage.save(ctx, conn, asked.trace(), submitted=False, given=names)
        return Guidance(trace_id=asked.trace_id or name, **found)

    # Review

    def submit(self, trace: Trace | Mapping[str, Any]) -> str:
        """Store a run, in our shape or with OpenAI-style `messages`, and return its id. A worker reviews it."""
        run, ctx = logs.one(trace), self._context()
        with ctx.write() as conn:
            _, name, _ = reviews.submit(ctx, conn, run.trace)
            if run.feedback:
                storage.rate(ctx, conn, name, run.feedback)
        return run.trace.id or name

    def trace(
        self,
        input: str,
        *,
        id: str | None = None,
        user: str | None = None,
        conversation: str | None = None,
        history: Messages | None = None,
        system_prompt: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> Recorder:
        """Record a run as it happens, in a `with` or `async with` block. It is submitted when the block ends."""
        given = {"history": history, "system_prompt": system_prompt, "metadata": metadata}
        trace = Trace.parse({"input": input, "id": id, "user": user, "conversation": conversation, **given})
        return Recorder(trace, self.submit)

    def feedback(self, trace_id: str, rating: Rating, comment: str | None = None) -> None:
        """Record a user's `like` or `dislike`. The trace is reviewed again."""
        feedback, ctx = Feedback.parse({"rating": rating, "comment": comment}), self._context()
        with ctx.write() as conn:
            storage.rate(ctx, conn, clean(trace_id), feedback)

    def get_trace(self, trace_id: str) -> Reviewed:
        """A trace, with its `review` once that is made."""
        return reviews.get(self._context(), clean(trace_id))

    def review(
        self,
        log: str | os.PathLike[str] | IO[bytes],
        *,
        encoding: str = "utf-8",
        progress: Callable[[int, int], None] | None = None,
    ) -> Report:
        """Review every run in a JSON Lines, JSON or CSV file, and wait for the report.

        `progress` is called with how many runs are done, and how many there are.
        """
        read, ctx = logs.load(log, encoding), self._context()
        runs = batch.submit(ctx, read)
        keys = {f"{kind}:{row}" for row in runs.lines for kind in ("review", "reread")}
        total, tell = len(runs.lines), progress or (lambda done, total: None)
        self._engine.drain(bank=ctx.bank, keys=keys, progress=lambda left: tell(max(0, total - left), total))
        return report.build(ctx, self.name, read, runs)

    # The inbox

    def inbox(self, *, everything: bool = False) -> Inbox:
        """Today's open questions, or with `everything` those that wait behind them too."""
        ctx = self._context()
        with ctx.read() as conn:
            return questions.inbox(ctx, conn, everything=everything)

    def answer(self, question_id: str, text: str | None = None, *, option: str = MANUAL) -> Answer:
        """Answer with your own `text`, or with an `option`'s key. What it teaches takes effect at once."""
        return conflicts.answer(self._context(), clean(question_id), Choice.parse({"option": option, "text": text}))

    def undo(self, question_id: str) -> None:
        """Retire what an answer taught, and open its question again."""
        conflicts.undo(self._context(), clean(question_id))

    def lessons(self, *, status: str | None = None, kind: str | None = None) -> list[Lesson]:
        """What the owner's answers have taught, oldest first."""
        ctx = self._context()
        with ctx.read() as conn:
            return lessons.listed(ctx, conn, clean(status), clean(kind))
