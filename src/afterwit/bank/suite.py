"""A bank's tests."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from typing import Any

from afterwit.bank.base import Base, File, LogMap, Progress, ignore_progress, text_of
from afterwit.bank.declaration import operation
from afterwit.context import Context
from afterwit.errors import InvalidInput
from afterwit.records import Page, Paged
from afterwit.suite import apps, calls, edits, export, file, logged_answers, pipeline, rewording, runs, served, storage
from afterwit.suite.calls import Call, Plan
from afterwit.suite.edits import TestEdit
from afterwit.suite.export import Exported
from afterwit.suite.records import NewTest, Source, Status, Test
from afterwit.suite.results import Reply, TestRun
from afterwit.suite.runner import Runner
from afterwit.suite.runs import RunOptions
from afterwit.text.unicode import clean
from afterwit.traces.readers import sources
from afterwit.traces.readers.times import Order

TestedApp = str | Callable[[dict[str, Any]], Any]
Wordings = str | Sequence[str | Mapping[str, Any]]
Texts = str | Sequence[str]


class TestFilter(Paged):
    status: Status | None = None
    source: Source | None = None
    lesson_id: str | None = None
    text: str | None = None


def _tests_in(given: File, encoding: str) -> list[NewTest]:
    return file.load(text_of(given, encoding), sources.name_of(given))


class Suite(Base):
    """Tests made from settled faults, and running them on the app."""

    def _suite(self) -> Context:
        ctx = self._runs()
        pipeline.refresh(ctx)
        return ctx

    @operation("GET /tests", role="app", takes=TestFilter, slow=True)
    def tests(
        self,
        text: str | None = None,
        *,
        status: Status | None = None,
        source: Source | None = None,
        lesson_id: str | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> Page[Test]:
        """The suite, oldest first, or the tests that hold a `text`. Each settled fault is there at once."""
        wanted = TestFilter.parse(locals())
        ctx = self._suite()
        with ctx.read() as conn:
            chosen = [
                test for test in storage.shown(ctx, conn) if test.fits(**wanted.model_dump(exclude={"limit", "offset"}))
            ]
            return wanted.page([storage.described(ctx, conn, test) for test in chosen[wanted.part]], len(chosen))

    @operation("GET /tests/{test_id}", role="app", slow=True)
    def test(self, test_id: str) -> Test:
        """One test, with its wordings."""
        ctx = self._suite()
        with ctx.read() as conn:
            return storage.described(ctx, conn, storage.get(ctx, conn, clean(test_id)))

    @operation("POST /tests", role="reviewer", takes=NewTest, creates_bank=True)
    def add_test(
        self,
        wordings: Wordings,
        *,
        must_state: Texts = (),
        must_not_state: Texts = (),
        must_call: Texts = (),
        must_not_call: Texts = (),
        must_follow: Texts = (),
        must_avoid: Texts = (),
        route: str | None = None,
        may_refuse: bool = False,
        guidance: str = "",
        muted: bool = False,
        id: str | None = None,
    ) -> Test:
        """Add a test of your own. A wording is a question, or a mapping of `input`, `history` and `context`."""
        new = NewTest.parse(locals())
        [name] = edits.add(self._context(), [new])
        return self.test(name)

    @operation("PATCH /tests/{test_id}", role="reviewer", takes=TestEdit)
    def edit_test(
        self,
        test_id: str,
        *,
        must_state: Texts | None = None,
        must_not_state: Texts | None = None,
        must_call: Texts | None = None,
        must_not_call: Texts | None = None,
        must_follow: Texts | None = None,
        must_avoid: Texts | None = None,
        route: str | None = None,
        may_refuse: bool | None = None,
        add_wordings: Wordings = (),
        remove_wordings: Sequence[str] = (),
        muted: bool | None = None,
    ) -> Test:
        """Change what a test demands, add or remove wordings, or mute it. `remove_wordings` are their ids."""
        edit = TestEdit.parse(locals())
        edits.edit(self._suite(), clean(test_id), edit)
        return self.test(test_id)

    @operation("DELETE /tests/{test_id}", role="reviewer")
    def delete_test(self, test_id: str) -> None:
        """Delete a test. Its source does not make it again."""
        edits.delete(self._suite(), clean(test_id))

    @operation("POST /tests/confirm", role="reviewer", under="wordings")
    def confirm_wordings(
        self, test_ids: Sequence[str] | None = None, *, wording_ids: Sequence[str] | None = None, undo: bool = False
    ) -> int:
        """Say that real wordings hold nothing of a user's, so that they may be exported. Returns how many changed.

        That goes for their history, their passages and their answers too. With no ids, it is said of all.
        """
        if isinstance(test_ids, str) or isinstance(wording_ids, str):
            raise InvalidInput("Give the ids as a list.")
        return edits.confirm(self._suite(), test_ids, wording_ids, undo=undo)

    @operation("POST /tests/reword", role="reviewer", under="tests", slow=True)
    def reword_tests(self, *, progress: Progress | None = None) -> int:
        """Have the LLM reword the tests that have only real wordings, to let them be exported. Returns how many."""
        return rewording.reword(self._suite(), progress or ignore_progress)

    @operation("GET /tests/export", role="app", slow=True)
    def export_tests(self, format: export.Format = "afterwit") -> Exported:
        """The suite as the `text` of one YAML file, with no real wording that you have not confirmed."""
        if format not in ("afterwit", "promptfoo"):
            raise InvalidInput("The format must be afterwit or promptfoo.")
        return export.export(self._suite(), format)

    @operation("POST /tests/import", role="reviewer", upload="tests", under="ids", creates_bank=True)
    def import_tests(self, tests: File, *, encoding: str = "utf-8") -> list[str]:
        """Add a file's tests as your own, in place of those of your own that have their ids. Returns the ids."""
        new = [test for given in sources.files_in(tests) for test in _tests_in(given, encoding)]
        return edits.add(self._context(), new, replace=True)

    @operation(local=True)
    def run_tests(
        self,
        app: TestedApp,
        *,
        model: str | None = None,
        prompt: str | os.PathLike[str] | None = None,
        api_key: str | None = None,
        timeout: float = 120,
        app_version: str | None = None,
        against: str | None = None,
        repeat: int = 1,
        concurrency: int = 8,
        only: Sequence[str] | None = None,
        wordings: int | None = None,
        progress: Progress | None = None,
    ) -> TestRun:
        """Run the suite, and wait for its results. The app really runs, so give a copy that can harm nobody.

        `app` is a function, `module:function`, an HTTP address, or `dify:ADDRESS`. With a `model` and a `prompt` file,
        the address is an OpenAI-compatible endpoint. `against` is an earlier version to compare with, or a run's id.
        `only` are tests' ids, and `wordings` is the most in which each is asked.
        """
        options = RunOptions.parse(locals())
        with closing(apps.of(app, model=model, prompt=prompt, api_key=api_key, timeout=timeout)) as tested:
            plan = self._plan_tests(tested.name, options.model_dump())
            with runs.ending(partial(self._finish_tests, plan.run_id)):
                record = partial(self._record_answer, plan.run_id)
                Runner(tested, self._test_request, record, options.concurrency).run(
                    plan.calls, progress or ignore_progress
                )
        return self.test_run(plan.run_id)

    @operation(role="reviewer", slow=True)
    def _plan_tests(self, app_name: str, options: dict[str, Any]) -> Plan:
        ctx = self._runs()
        served.end_abandoned(ctx)
        return calls.plan(ctx, clean(app_name), RunOptions.parse(options))

    @operation(role="reviewer")
    def _test_request(self, call: Call) -> dict[str, Any] | None:
        return calls.request(self._runs(), Call.model_validate(call))

    @operation(role="reviewer", slow=True)
    def _record_answer(self, run_id: str, call: Call, reply: Reply | str, seconds: float | None) -> None:
        answered = clean(reply) if isinstance(reply, str) else Reply.parse(reply)
        calls.record(self._context(), run_id, Call.model_validate(call), answered, seconds)

    @operation(role="reviewer")
    def _finish_tests(self, run_id: str, error: str | None) -> None:
        runs.finish(self._context(), run_id, error)

    @operation("POST /test-runs", role="reviewer", takes=RunOptions, status=202, slow=True)
    def start_tests(
        self,
        *,
        app_version: str | None = None,
        against: str | None = None,
        repeat: int = 1,
        concurrency: int = 8,
        only: Sequence[str] | None = None,
        wordings: int | None = None,
    ) -> TestRun:
        """Run the suite in the background, on the app at `AFTERWIT_APP_ADDRESS`. `test_run` tells how far it is."""
        options = RunOptions.parse(locals())
        return self.test_run(served.start(self._runs(), options))

    @operation("POST /test-runs/{run_id}/stop", role="reviewer")
    def stop_tests(self, run_id: str) -> TestRun:
        """Stop a run. The answers that have been marked are kept."""
        runs.finish(self._runs(), clean(run_id), runs.CUT_SHORT)
        return self.test_run(run_id)

    @operation("POST /test-runs/answers", role="reviewer", upload="log", slow=True)
    def score_answers(
        self,
        log: sources.Source,
        *,
        app_version: str | None = None,
        against: str | None = None,
        encoding: str = "utf-8",
        map: LogMap | None = None,
        ratings: str | None = None,
        dates: Order | None = None,
        progress: Progress | None = None,
    ) -> TestRun:
        """Mark the answers that a log already holds to the suite's questions. No app is called, and no run stored."""
        options = RunOptions.parse(locals())
        loaded = self._log(log, locals())
        return self.test_run(logged_answers.score(self._runs(), loaded, options, progress or ignore_progress))

    @operation("GET /test-runs", role="app", takes=Paged)
    def test_runs(self, *, limit: int = 100, offset: int = 0) -> Page[TestRun]:
        """Runs of the suite, the latest first, without their results."""
        wanted = Paged.parse(locals())
        return runs.page(self._runs(), wanted)

    @operation("GET /test-runs/{run_id}", role="app")
    def test_run(self, run_id: str, *, against: str | None = None) -> TestRun:
        """A run with its results. For `run_id` and `against`, a version stands for its latest run."""
        return runs.get(self._runs(), clean(run_id), against and clean(against))
