"""Stored runs of the suite. Each answer is kept as soon as it is marked, so a run's progress can be read."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Annotated, Any

from pydantic import Field
from sqlalchemy import Connection, Row, func, select, update

from afterwit.context import Context
from afterwit.errors import AfterwitError, Conflict, NotFound
from afterwit.records import Input, Name, Page, Paged, digest, new_id
from afterwit.store import provenance
from afterwit.store.provenance import Source
from afterwit.store.schema import attempts, test_runs, tests, wordings
from afterwit.suite import comparison, traffic
from afterwit.suite.drafts import same_words
from afterwit.suite.results import Attempt, Outcome, TestResult, TestRun
from afterwit.suite.storage import StoredTest
from afterwit.text.unicode import language, shorten

RUNNING, FINISHED, STOPPED = traffic.RUNNING, "finished", "stopped"
CUT_SHORT = "It was stopped before its end."
_KEPT = 100  # runs, beside the latest of each version
_LONGEST_ANSWER = 8000
_table = test_runs.c


class RunOptions(Input):
    """`only` are tests' ids, and `wordings` the most in which each is asked. `against` is a version or a run's id."""

    app_version: Name | None = None
    against: Name | None = None
    repeat: Annotated[int, Field(ge=1, le=100)] = 1
    concurrency: Annotated[int, Field(ge=1, le=64)] = 8
    only: list[str] | None = None
    wordings: Annotated[int, Field(ge=1)] | None = None


def begin(ctx: Context, conn: Connection, app: str, options: RunOptions, **counts: Any) -> str:
    """Returns its id. What it is to be compared with is found now, before the app has been called for nothing."""
    against = find(ctx, conn, options.against).name if options.against else None
    name, now = new_id()[:10], ctx.db.now()
    body = {"app": ctx.defense.text(app), "repeat": options.repeat, "against": against, **counts}
    times = {"created_at": now, "active_at": now}
    ctx.add(conn, test_runs, [], name=name, app_version=options.app_version, status=RUNNING, body=body, **times)
    _prune(ctx, conn)
    return name


def _prune(ctx: Context, conn: Connection) -> None:
    mine = select(_table.id).where(_table.bank == ctx.bank)
    finished = mine.where(_table.status == FINISHED, _table.app_version.is_not(None))
    latest = set(conn.scalars(finished.with_only_columns(func.max(_table.id)).group_by(_table.app_version)))
    ctx.remove(conn, test_runs, set(conn.scalars(mine.order_by(_table.id.desc()).offset(_KEPT))) - latest)


def row_of(ctx: Context, conn: Connection, name: str) -> Row[Any]:
    if row := conn.execute(select(test_runs).where(_table.bank == ctx.bank, _table.name == name)).first():
        return row
    raise NotFound(f"There is no test run {name!r}.")


def find(ctx: Context, conn: Connection, name: str) -> Row[Any]:
    """By its id, or else a version's latest. One of the whole suite, on an app that answered, comes first."""
    mine = select(test_runs).where(_table.bank == ctx.bank).order_by(_table.id.desc())
    rows = conn.execute(mine).all()
    if named := [row for row in rows if row.name == name]:
        return named[0]
    finished = [row for row in rows if row.status == FINISHED]
    if of_version := [row for row in finished if row.app_version == name]:
        return max(of_version, key=lambda row: (bool(_marked(row)), not row.body["is_partial"]))
    tested = ", ".join(dict.fromkeys(row.app_version for row in finished if row.app_version))
    if tested:
        raise NotFound(f"Version {name!r} has not been tested. These have: {shorten(tested, 300)}.")
    raise NotFound(f"Version {name!r} has not been tested. Run the tests on it first, and give it as the app version.")


def _marked(run: Row[Any]) -> int:
    summary = run.body["summary"]
    return int(summary["passed"] + summary["failed"])


def note(
    ctx: Context, name: str, test: StoredTest, attempt: Attempt, version: str | None, sources: Sequence[Source] = ()
) -> None:
    """Nothing is kept of a test that was deleted, or a wording that was erased, while the app was answering."""
    exchange = traffic.exchange(attempt.input, attempt.answer) if attempt.answer is not None else None
    attempt = attempt.model_copy(update={"answer": attempt.answer and attempt.answer[:_LONGEST_ANSWER]})
    body = ctx.defense.fields(attempt.model_dump(mode="json"))
    body["demands"] = test.demands(among=[]).model_dump(exclude_defaults=True)
    body["place"] = [row.name for row in test.live].index(attempt.wording_id)
    # A reason may quote another wording's wrong answer.
    quoted = {reason.demand for reason in attempt.reasons}
    cited = [row.id for row in test.live if row.name == attempt.wording_id or quoted & {*row.body.get("wrong", [])}]
    with ctx.write() as conn:
        run = row_of(ctx, conn, name)
        if run.status != RUNNING:
            raise Conflict(f"Test run {name} has ended.")
        changed = {"active_at": ctx.db.now(), "app_version": run.app_version or version}
        conn.execute(update(test_runs).where(_table.id == run.id).values(changed))
        if provenance.all_exist(conn, wordings, cited):
            every = [(test_runs, run.id), (tests, test.row.id), *((wordings, row) for row in cited), *sources]
            ctx.add(conn, attempts, every, run=run.id, test=test.row.id, body=body, exchange=exchange)


def made(conn: Connection, run: Row[Any]) -> set[tuple[str, str, int]]:
    """Each call's test, wording and round."""
    return {(row.name, row.body["wording_id"], row.body["round"]) for row in _attempts(conn, run)}


def _attempts(conn: Connection, run: Row[Any]) -> Sequence[Any]:
    of_run = select(attempts.c.body, tests.c.name, tests.c.source).join(tests, tests.c.id == attempts.c.test)
    return conn.execute(of_run.where(attempts.c.run == run.id).order_by(tests.c.id, attempts.c.id)).all()


def finish(ctx: Context, name: str, error: str | None = None) -> None:
    """With an `error`, it was stopped before its end."""
    ctx.db.deferred.settle(ctx.bank, 5)
    with ctx.write() as conn:
        run = row_of(ctx, conn, name)
        if run.status != RUNNING:
            return
        ended = {"status": STOPPED if error else FINISHED, "active_at": ctx.db.now()}
        body = {key: value for key, value in run.body.items() if key != "asked"}
        body |= {"error": error, "summary": _summary(_results(conn, run))}
        conn.execute(update(test_runs).where(_table.id == run.id).values(body=body, **ended))
        traffic.sweep(ctx, conn, run)


@contextmanager
def ending(end: Callable[[str | None], None]) -> Iterator[None]:
    """Whatever happens to a run, it does not stay open. `end` is given why it was stopped, if it was."""
    try:
        yield
    except BaseException:
        with suppress(AfterwitError):  # the first error says more
            end(CUT_SHORT)
        raise
    end(None)


def _results(conn: Connection, run: Row[Any]) -> list[TestResult]:
    by_test = defaultdict(list)
    for row in _attempts(conn, run):
        by_test[row.name].append(row)
    results = []
    for name, rows in by_test.items():
        rows.sort(key=lambda row: (row.body["place"], row.body["round"]))
        tried = [Attempt.model_validate(row.body) for row in rows]
        about = {"test_id": name, "input": tried[0].input, "source": rows[0].source}
        demanded = {name: value for name, value in rows[0].body["demands"].items() if name in TestResult.model_fields}
        results.append(TestResult(**about, **demanded, outcome=_outcome(tried), flaky=_is_flaky(tried), attempts=tried))
    return results


def _outcome(tried: list[Attempt]) -> Outcome:
    outcomes = {attempt.outcome for attempt in tried}
    if "failed" in outcomes:
        return "failed"
    return "error" if "error" in outcomes else "passed"


def _is_flaky(tried: list[Attempt]) -> bool:
    passed = {same_words(attempt.input) for attempt in tried if attempt.outcome == "passed"}
    return any(same_words(attempt.input) in passed for attempt in tried if attempt.outcome == "failed")


def _summary(results: list[TestResult]) -> dict[str, Any]:
    outcomes = Counter(result.outcome for result in results)
    tried = [attempt for result in results for attempt in result.attempts]
    counts = {"passed": outcomes["passed"], "failed": outcomes["failed"], "errors": outcomes["error"]}
    flaky = sum(result.flaky for result in results)
    return counts | {"flaky": flaky, "done": len(tried), "usage": comparison.usage(tried).model_dump()}


def _described(run: Row[Any], summary: dict[str, Any], results: list[TestResult]) -> TestRun:
    known = {"id": run.name, "app_version": run.app_version, "status": run.status, "created_at": run.created_at}
    seconds = (run.active_at - run.created_at).total_seconds()
    return TestRun.model_validate(
        run.body | summary | known | {"seconds": seconds, "results": results, "against": None}
    )


def get(ctx: Context, name: str, against: str | None = None) -> TestRun:
    """`name` may be a version too. It is compared with `against`, or else with the run that it was started against."""
    with ctx.read() as conn:
        row = find(ctx, conn, name)
        results = _results(conn, row)
        run = _described(row, _summary(results), results)
        earlier = find(ctx, conn, against) if against else _started_against(conn, row)
        if not earlier or run.status == RUNNING:
            return run
        # A test that has been changed since is another test.
        changed = dict(_demanded(conn, row) - _demanded(conn, earlier))
        unchanged = [result for result in _results(conn, earlier) if result.test_id not in changed]
        return compared(run, _described(earlier, _summary(unchanged), unchanged))


def _started_against(conn: Connection, run: Row[Any]) -> Row[Any] | None:
    return conn.execute(select(test_runs).where(_table.bank == run.bank, _table.name == run.body["against"])).first()


def _demanded(conn: Connection, run: Row[Any]) -> set[tuple[str, str]]:
    return {(row.name, digest(row.body["demands"])) for row in _attempts(conn, run)}


def compared(run: TestRun, earlier: TestRun) -> TestRun:
    spoken = language(" ".join(result.input for result in run.results))
    return run.model_copy(update={"against": comparison.compare(earlier, run, spoken)})


def page(ctx: Context, asked: Paged) -> Page[TestRun]:
    """The latest first, without their results."""
    with ctx.read() as conn:
        rows = conn.execute(select(test_runs).where(_table.bank == ctx.bank).order_by(_table.id.desc())).all()
        summaries = [(row, row.body.get("summary") or _summary(_results(conn, row))) for row in rows[asked.part]]
    return asked.page([_described(row, summary, []) for row, summary in summaries], len(rows))
