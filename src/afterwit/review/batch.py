"""Puts a log's runs into a bank, or has its stored runs reviewed again."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice

from sqlalchemy import Connection, Select, select

from afterwit.context import Context
from afterwit.errors import InvalidInput, Unavailable
from afterwit.records import Result
from afterwit.review import pipeline, unread
from afterwit.review.causes import refresh
from afterwit.runtime import pace
from afterwit.store import jobs, schema
from afterwit.store.provenance import chunks
from afterwit.traces import storage
from afterwit.traces.readers import logs, runs
from afterwit.traces.readers.runs import LoggedRun
from afterwit.traces.record import Trace
from afterwit.traces.storage import Stored

_AT_ONCE = 100  # runs in a transaction


class Submitted(Result):
    """The ids of a log's runs, and what was wrong with its other rows."""

    source: str
    ids: list[str]
    problems: list[logs.BadRow]


@dataclass
class Batch:
    lines: dict[int, int]  # each trace's row, and its line in the log
    fresh: set[int]  # the rows with work to be done
    ids: list[str]


@pace.background()
def submit(ctx: Context, log: logs.Log, *, deep: bool = False, again: bool = False, judge: bool = True) -> Batch:
    _need_judge(ctx, again and judge)
    batch = Batch({}, set(), [])
    unstored = log.runs
    while portion := list(islice(unstored, _AT_ONCE)):
        with ctx.write() as conn:
            ctx.heard("logs", conn)
            for run in portion:
                trace = _identified(ctx, conn, run)
                row, name, fresh = pipeline.submit(ctx, conn, trace, deep=deep)
                newly_rated = run.feedback and storage.rate(ctx, conn, name, run.feedback)
                if newly_rated or fresh or again:
                    batch.fresh.add(row)
                    _queue(ctx, conn, row, again=again, judge=judge)
                batch.lines.setdefault(row, run.line)
                batch.ids.append(name)
    if judge and batch.fresh:
        with ctx.write() as conn:  # its passages may show the cause of a fault that was reviewed before them
            refresh.queue(ctx, conn)
    return batch


@pace.background()
def stored(ctx: Context, *, judge: bool = True) -> Batch:
    """Every run that has a review, numbered from the oldest."""
    _need_judge(ctx, judge)
    reviewed = select(schema.reviews.c.trace).where(schema.reviews.c.bank == ctx.bank).order_by(schema.reviews.c.trace)
    return _queue_all(ctx, reviewed, lambda conn, row: _queue(ctx, conn, row, again=True, judge=judge))


def read_unread(ctx: Context) -> Batch:
    """Has the LLM read every run that only the local checks have."""
    need_llm(ctx)
    return _queue_all(ctx, unread.rows(ctx), lambda conn, row: ctx.enqueue(conn, "reread", row, priority=1, asked=True))


def _queue_all(ctx: Context, wanted: Select[int], queue: Callable[[Connection, int], object]) -> Batch:
    with ctx.read() as conn:
        rows = list(conn.scalars(wanted))
    for chunk in chunks(rows, _AT_ONCE):
        with ctx.write() as conn:
            for row in chunk:
                queue(conn, row)
    return Batch({row: number for number, row in enumerate(rows, 1)}, set(rows), [])


def _queue(ctx: Context, conn: Connection, row: int, *, again: bool, judge: bool) -> None:
    if again:
        storage.reopen(ctx, conn, row)
    # The daily floor is for live traffic. A log costs what its sample and its triggers do.
    jobs.amend(conn, ctx.bank, [f"review:{row}", f"reread:{row}"], judge=judge, chance=ctx.config.review_sample)


def need_llm(ctx: Context) -> None:
    if not ctx.settings.llm_for("reviewer"):
        raise InvalidInput("A deep review needs an LLM. Set AFTERWIT_LLM_MODEL.")


def _need_judge(ctx: Context, wanted: bool) -> None:
    """Without it, a second review would take away the findings of the first."""
    if wanted and ctx.judge.source != "off" and not ctx.judge.get():
        raise Unavailable(f"Nothing was reviewed again. {ctx.judge.problem}")


def _identified(ctx: Context, conn: Connection, run: LoggedRun) -> Trace:
    """With the id of the stored run that it is, or with one that no other has."""
    trace = run.trace
    if run.place and (same := storage.find(ctx, conn, run.place)):  # the log has come again, its dates perhaps mended
        return trace.model_copy(update={"id": same.id})
    known = storage.find(ctx, conn, trace.id or "")
    # Logs that number their rows from 1 would otherwise overwrite each other.
    if known and known.submitted and not _goes_on(conn, known, run):
        trace = trace.model_copy(update={"id": runs.apart(trace.id or "", runs.content_of(trace))})
        known = storage.find(ctx, conn, trace.id or "")
    if run.place and not known:
        return trace.model_copy(update={"aliases": [*trace.aliases[:99], run.place]})
    return trace


def _goes_on(conn: Connection, known: Stored, run: LoggedRun) -> bool:
    """Whether it is the same run, perhaps with more steps."""
    old, new = known.trace._unsourced(), run.trace._unsourced()
    if old.input != new.input or old.user not in (None, new.user):
        return False
    if run.id_is_unique and old.output and old.output == new.output:  # whatever is now read of its steps
        return True
    if new.steps[: len(old.steps)] != old.steps if old.steps else old.output not in ("", new.output):
        return False
    if run.id_is_unique or not new.time or old.time in _readings(run) or len(new.steps) > len(old.steps):
        return True
    # The same words on another day are another run, unless this one was stored with no time.
    return "time" not in conn.execute(select(schema.traces.c.body).where(schema.traces.c.id == known.row)).scalar_one()


def _readings(run: LoggedRun) -> list[datetime]:
    """The times that an earlier reading may have given it: in UTC, or with its day and month the other way round."""
    written = run.written_time
    if not written:
        return []
    moments = [written, written.replace(tzinfo=UTC)]
    if written.day <= 12:
        moments += [moment.replace(day=moment.month, month=moment.day) for moment in moments]
    return moments
