"""A bank's runs."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from afterwit.bank.base import Base, LogMap, Messages
from afterwit.bank.declaration import operation
from afterwit.errors import InvalidInput
from afterwit.records import Page
from afterwit.review import batch, pipeline, run_search
from afterwit.review.batch import Submitted
from afterwit.review.result import Reviewed
from afterwit.review.run_search import Listed, RunFilter
from afterwit.runtime import pace
from afterwit.text.unicode import clean
from afterwit.traces import spans, storage
from afterwit.traces.readers import logs, otlp
from afterwit.traces.readers.preview import LogPreview, preview
from afterwit.traces.readers.runs import one
from afterwit.traces.readers.sources import Source
from afterwit.traces.readers.times import Order
from afterwit.traces.record import Feedback, Rating, Trace
from afterwit.traces.recorder import Recorder
from afterwit.traces.spans import Received
from afterwit.traces.versions import fingerprints


class Traces(Base):
    """Sending runs, and finding them again."""

    @operation(role="app")
    def submit(self, trace: Trace | Mapping[str, Any]) -> str:
        """Store a run, in our shape or with OpenAI-style `messages`, and return its id. A worker reviews it."""
        return self._submit([one(trace)])[0]

    def _submit(self, runs: list[logs.LoggedRun]) -> list[str]:
        """In one transaction."""
        ctx = self._context()
        ids = []
        with ctx.write() as conn:
            new_ids = storage.submit_new(ctx, conn, [run.trace for run in runs])
            for run, stored_id in zip(runs, new_ids, strict=True):
                if not stored_id:  # it merges with a run that is there
                    _, stored_id, _ = pipeline.submit(ctx, conn, run.trace)
                if run.feedback:
                    storage.rate(ctx, conn, stored_id, run.feedback)
                ids.append(run.trace.id or stored_id)
            ctx.heard("traces", conn)
        return ids

    @operation("POST /logs/preview", role="app", upload="log", creates_bank=True)
    def preview_log(
        self,
        log: Source,
        *,
        encoding: str = "utf-8",
        map: LogMap | None = None,
        ratings: str | None = None,
        dates: Order | None = None,
    ) -> LogPreview:
        """What would be taken for a log's questions, answers and references. Nothing is stored.

        `log` is a file, a folder, or a list of them. `map` names fields by column or path, as in
        "input=instruction,output=predictions.0.text". `ratings` is their scale, such as "0-1" or "1-5".
        `dates` says whether the day or the month is first in 01/02/2026. Once a log has been read with any of those
        three, the bank remembers them for its columns, until `map` is "auto".
        """
        reader = self._reader(locals())
        with pace.background():
            return preview(log, reader)

    @operation("POST /traces/upload", role="app", upload="log", status=202, creates_bank=True)
    def submit_log(
        self,
        log: Source,
        *,
        encoding: str = "utf-8",
        map: LogMap | None = None,
        ratings: str | None = None,
        dates: Order | None = None,
    ) -> Submitted:
        """Store every run in a log, and leave their review to a worker. `preview_log` explains the arguments."""
        loaded = self._log(log, locals())
        runs = batch.submit(self._context(), loaded)
        return Submitted(source=loaded.name, ids=runs.ids, problems=loaded.problems)

    @operation(role="app", upload="request")
    def submit_spans(self, request: bytes | Mapping[str, Any]) -> Received:
        """Store an OTLP request of spans or logs: protobuf, or JSON that has been parsed.

        The parts of one trace may come in any order.
        """
        try:
            found = otlp.spans(otlp.from_protobuf(request) if isinstance(request, bytes) else request)
        except InvalidInput as error:
            raise InvalidInput(f"The request {error}") from None
        return spans.receive(self._context(), *found)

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
        tools: Sequence[str | Mapping[str, Any]] | None = None,
        app_version: str | None = None,
        model: str | None = None,
    ) -> Recorder:
        """Record a run as it happens, in a `with` or `async with` block. It is submitted when the block ends.

        `tools` are the definitions that the app's model was offered, which a replay offers too.
        With no `app_version`, one is worked out from the `model` and the `system_prompt`.
        """
        return Recorder(Trace.parse(locals()), self.submit)

    @operation("POST /traces/{trace_id}/feedback", role="app", takes=Feedback, status=202)
    def feedback(self, trace_id: str, rating: Rating, comment: str | None = None) -> None:
        """Record a user's `like` or `dislike`. The trace is reviewed again."""
        feedback = Feedback.parse(locals())
        ctx = self._for_change()
        with ctx.write() as conn:
            storage.rate(ctx, conn, clean(trace_id), feedback)

    @operation("GET /traces/{trace_id}", role="app")
    def get_trace(self, trace_id: str) -> Reviewed:
        """A trace, with its `review` once that is made. Its `sources` name the `document` that each passage is from."""
        return pipeline.get(self._runs(), clean(trace_id), matched=True)

    @operation("GET /traces", role="app", takes=RunFilter)
    def traces(
        self,
        q: str | None = None,
        *,
        faulty: bool | None = None,
        finding: str | None = None,
        fault: str | None = None,
        rating: Rating | None = None,
        user: str | None = None,
        app_version: str | None = None,
        since: datetime | str | None = None,
        until: datetime | str | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> Page[Listed]:
        """Runs, the latest first. `q` is words that were said in a reviewed run, or a run's id, user or conversation.

        `finding` is a finding's type, and `fault` a recurring fault's id. `until` is the first moment that is left out.
        """
        ctx = self._runs()
        if app_version:
            fingerprints.catch_up(ctx)
        with ctx.read() as conn:
            return run_search.page(ctx, conn, RunFilter.parse(locals()))
