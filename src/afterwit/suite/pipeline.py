"""Brings the stored tests up to date with their sources.

It runs before the suite is read, and before runs expire. So no other part needs to know that tests exist.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from sqlalchemy import Connection, Row, select

from afterwit.context import Context
from afterwit.records import digest, new_id
from afterwit.review import retention
from afterwit.store import provenance, schema
from afterwit.store.database import Memo
from afterwit.store.jobs import Job
from afterwit.store.portions import Portion
from afterwit.store.schema import tests
from afterwit.suite import from_lessons, from_runs, good_runs, outdated, storage
from afterwit.suite.drafts import Asked, Draft, name_of
from afterwit.suite.good_runs import Sampled
from afterwit.suite.records import Asking
from afterwit.suite.storage import ACTIVE, CONFIRMED, DELETED, REAL, WRITTEN, StoredTest
from afterwit.traces import storage as runs

_REAL_WORDINGS = 3  # of a lesson's test. Each costs a call of the app
_READ = Memo[tuple[int, str], object]()  # by bank and source, the state in which a slow source was last read


@dataclass
class _Update:
    """What one test lacks. `written` are its topic and its fallback, where they have changed."""

    draft: Draft
    is_due: bool
    wordings: list[Asked] = field(default_factory=list)
    written: dict[str, str | None] = field(default_factory=dict)


def refresh(ctx: Context) -> None:
    _follow_sources(ctx)
    _sample_good_runs(ctx)
    outdated.mark(ctx)


def before_expiry(ctx: Context, job: Job) -> None:
    """The job that removes old runs. What has been settled in them becomes a test first."""
    if ctx.config.trace_days:
        _follow_sources(ctx)
    retention.run(ctx, job)


def _follow_sources(ctx: Context) -> None:
    with ctx.read() as conn:
        known = {test.row.origin: test for test in storage.load(ctx, conn)}
        drafts = [*from_lessons.drafts(ctx, conn), *from_runs.corrections(ctx, conn), *from_runs.rejections(ctx, conn)]
        sources = {"lesson", "correction", "rejection"}
        state = from_runs.state_of_expected(ctx, conn)
        if _READ.of(ctx.db).get((ctx.bank, "expected")) != state:
            drafts += reversed(list(from_runs.expected(ctx, conn)))
            sources.add("expected")
        updates = [_update(draft, known.get(draft.origin)) for draft in drafts]
        origins = {draft.origin for draft in drafts}
        unsourced = [
            test.row for test in known.values() if test.row.source in sources and test.row.origin not in origins
        ]
        ended = [row for row in unsourced if _has_ended(ctx, conn, row)]
    _store(ctx, updates)
    if ended:
        with ctx.write() as conn:
            for row in ended:
                _end(ctx, conn, row)
    _READ.of(ctx.db)[ctx.bank, "expected"] = state


def _has_ended(ctx: Context, conn: Connection, test: Row[Any]) -> bool:
    """For a test whose source is gone. One that went only because its run expired still stands."""
    if test.source == "lesson":
        return not test.body.get("retired")
    return bool(runs.find(ctx, conn, test.body.get("trace_id", "")))


def _end(ctx: Context, conn: Connection, test: Row[Any]) -> None:
    if test.source == "lesson":  # it may be approved again, when its runs have expired
        storage.change(conn, test, body=test.body | {"retired": True})
    else:
        ctx.remove(conn, tests, [test.id])


def _update(draft: Draft, test: StoredTest | None) -> _Update:
    if test and test.row.status == DELETED:
        return _Update(draft, is_due=False)
    rows = test.rows if test else []
    update = _Update(draft, is_due=not test or _merged(test.row, draft) != test.row.body)
    if draft.run:
        update.wordings = [draft.run]
        update.is_due |= all(row.status == WRITTEN for row in rows)  # the one that it had was another user's
        return update
    names = {row.name for row in rows if row.status != WRITTEN}
    room = _REAL_WORDINGS - sum(not row.body.get("made") and row.status != WRITTEN for row in rows)
    if room > 0:
        update.wordings = list(islice(_unseen(draft.more_wordings(), names), room))
    made = {row.body["made"]: row.name for row in rows if row.body.get("made")}
    for kind, text in {"topic": draft.topic, "fallback": draft.fallback}.items():
        if made.get(kind) != (digest(kind, text)[:10] if text else None):
            update.written[kind] = text
    update.is_due |= bool(update.wordings or update.written)
    return update


def _unseen(candidates: Iterable[Asked], names: set[str]) -> Iterable[Asked]:
    for asked in candidates:
        if (name := name_of(asked.asking)) not in names:
            names.add(name)
            yield asked


def _merged(test: Row[Any], draft: Draft) -> dict[str, Any]:
    """The draft's body, with what has been worked out since and still holds."""
    stored = {name: value for name, value in test.body.items() if name != "retired"}
    merged = stored | draft.body
    if not draft.run:  # what a note guards against is known from findings, which expire
        was = stored.get("demands", {})
        guarded = {name: was[name] for name in ("must_avoid", "must_not_call") if name in was}
        merged["demands"] = guarded | merged["demands"]
    return merged


def _store(ctx: Context, updates: list[_Update]) -> None:
    portion = Portion()
    for batch in portion.of([update for update in updates if update.is_due]):
        with ctx.write() as conn, portion.timed():
            for update in batch:
                _write(ctx, conn, update)


def _write(ctx: Context, conn: Connection, update: _Update) -> None:
    """It was read outside this transaction. Meanwhile a source may have been erased, or another process been here."""
    draft = update.draft
    lesson = [draft.lesson] if draft.lesson else []
    read = {
        schema.traces: [asked.trace for asked in update.wordings],
        schema.facts: draft.facts,
        schema.lessons: lesson,
    }
    if not all(provenance.all_exist(conn, table, rows) for table, rows in read.items()):
        return
    old = next(iter(storage.load(ctx, conn, tests.c.origin == draft.origin)), None)
    if old and old.row.status == DELETED:
        return
    test = _revise(ctx, conn, old, draft) if old else _add(ctx, conn, draft)
    sources: list[provenance.Source] = [(schema.facts, fact) for fact in draft.facts]
    sources += provenance.of_run(conn, draft.run.trace) if draft.run else [(schema.lessons, row) for row in lesson]
    provenance.forget_sources(conn, tests, test)
    ctx.cite(conn, tests, test, sources)

    rows = conn.execute(select(schema.wordings).where(schema.wordings.c.test == test)).all()
    for asked in _unseen(update.wordings, {row.name for row in rows}):
        storage.add_wording(
            ctx, conn, test, name_of(asked.asking), asked.body, REAL, provenance.of_run(conn, asked.trace)
        )
    for kind, text in update.written.items():
        storage.remove_wordings(ctx, conn, (row for row in rows if row.body.get("made") == kind))
        if text:
            body = Asking(input=text).model_dump() | {"made": kind}
            storage.add_wording(ctx, conn, test, digest(kind, text)[:10], body, WRITTEN)


def _add(ctx: Context, conn: Connection, draft: Draft) -> int:
    """Its id is the same in every bank, unless an imported test has taken that."""
    name = digest(draft.origin)[:10]
    is_taken = storage.load(ctx, conn, tests.c.name == name)
    identity = {"name": new_id()[:10] if is_taken else name, "source": draft.source, "origin": draft.origin}
    times = {"settled_at": draft.settled_at, "created_at": ctx.db.now()}
    return ctx.add(conn, tests, [], body=draft.body, edit={}, status=ACTIVE, **identity, **times)


def _revise(ctx: Context, conn: Connection, test: StoredTest, draft: Draft) -> int:
    """Where the source has changed a demand, that is a later word than the owner's edit of it."""
    row = test.row
    body = _merged(row, draft)
    before, after = row.body.get("demands", {}), body["demands"]
    edited = {name: value for name, value in row.edit.get("demands", {}).items() if before.get(name) == after.get(name)}
    settled_at = row.settled_at if before == after and not row.body.get("retired") else draft.settled_at
    storage.change(conn, row, body=body, edit=row.edit | {"demands": edited}, settled_at=settled_at)
    # A later run gives another right answer. It may be about that run's user, and nobody has confirmed it.
    if draft.run and row.body["trace_id"] != draft.run.trace_id and before != after:
        storage.remove_wordings(ctx, conn, (wording for wording in test.rows if wording.status in (REAL, CONFIRMED)))
    return int(row.id)


def _sample_good_runs(ctx: Context) -> None:
    """The sample only grows, so that versions can be compared on it. A deleted test's place goes to a newer run."""
    with ctx.read() as conn:
        every = storage.load(ctx, conn)
        sample = [test for test in every if test.row.source == "good_run"]
        standing = [test for test in sample if test.row.status != DELETED]
        spoiled = [test.row.id for test in standing if good_runs.has_gone_bad(ctx, conn, test.row.body["trace_id"])]
        last_deleted = max((test.row.settled_at for test in sample if test.row.status == DELETED), default=None)
        room = good_runs.SAMPLE - len(standing) + len(spoiled)
        candidates = good_runs.latest(ctx, conn, last_deleted) if room > 0 else []
    if spoiled:
        with ctx.write() as conn:
            ctx.remove(conn, tests, spoiled)
    if not candidates or _READ.of(ctx.db).get((ctx.bank, "good_run")) == (candidates, room):
        return
    # A log's right answers may be thousands, and a run that has one is never sampled.
    others = [test for test in every if test.is_shown and test.row.source != "expected" and test.row.id not in spoiled]
    current = [test for test in others if not test.row.body.get("outdated")]
    taken = [
        Sampled(row.body["input"], frozenset(test.demands().must_call)) for test in current for row in test.distinct
    ]
    origins = {test.row.origin for test in sample}
    drafts = [draft for draft in good_runs.drafts(ctx, candidates, taken, room) if draft.origin not in origins]
    _store(ctx, [_update(draft, None) for draft in drafts])
    _READ.of(ctx.db)[ctx.bank, "good_run"] = (candidates, room - len(drafts))
