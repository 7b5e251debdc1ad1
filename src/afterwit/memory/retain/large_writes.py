"""A retain that is too large for one transaction.

It is stored as it came, with a job that writes it in short ones. So no other writer waits long, and none of it is lost.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, exists, select, update

from afterwit.context import Context
from afterwit.errors import Conflict, Unavailable
from afterwit.memory import embedding
from afterwit.memory.facts import USER_TAG, document_ids, queue_consolidation, user_sources
from afterwit.memory.retain import writer
from afterwit.memory.retain.items import Item
from afterwit.memory.retain.pipeline import Grouped, Retained, extracts, follow_up, is_known, retained
from afterwit.records import new_id
from afterwit.runtime import pace
from afterwit.store import jobs, operations, provenance, schema
from afterwit.store.database import Database
from afterwit.store.jobs import Failed, Job
from afterwit.store.keys import Caller
from afterwit.store.portions import Portion
from afterwit.store.provenance import all_exist, chunks
from afterwit.store.schema import documents, facts, intakes

_LARGE = 100_000  # characters of a retain
_SHARE = 25_000  # characters of the small documents that are written together
_OVERHEAD = 300  # what an item costs beside its text, in characters


def _size(items: Iterable[Item]) -> int:
    texts = ([item.content] if isinstance(item.content, str) else [m.content for m in item.content] for item in items)
    return sum(_OVERHEAD + sum(map(len, contents)) for contents in texts)


def is_under_way(ctx: Context) -> bool:
    with ctx.read() as conn:
        return jobs.is_open(conn, ctx.bank, "intake", "")


def is_needed(ctx: Context, grouped: Grouped) -> bool:
    """A small write must not pass a large one to the same document, and one that replaces a large one is large."""
    if sum(map(_size, grouped.values())) > _LARGE:
        return True
    if not (named := [name for name, items in grouped.items() if items[0].document_id]):
        return False
    replaced = [name for name in named if grouped[name][0].update_mode == "replace"]
    far = exists().where(facts.c.document == documents.c.id, facts.c.start > _LARGE)
    with ctx.read() as conn:
        if conn.scalar(document_ids(ctx, *replaced).where(far)):
            return True
        waiting = select(intakes.c.documents).where(intakes.c.bank == ctx.bank)
        return any(not grouped.keys().isdisjoint(names) for names in conn.scalars(waiting))


@pace.background()
def take(ctx: Context, grouped: Grouped, finish: Callable[[], None], *, wait: bool, operation: str | None) -> Retained:
    """`finish` waits for the job. With `wait`, the vectors are added too before this returns."""
    name = new_id()
    chosen = operation  # by the caller, who may send it again
    if not wait or extracts(ctx):
        operation = operation or new_id()
    is_behind = is_under_way(ctx)  # another write, which may yet change what looks written
    with ctx.read() as conn:
        new = {
            document: items
            for document, items in grouped.items()
            if is_behind or not writer.is_written(ctx, conn, document, items, chosen)
        }
        writer.check_may_change(ctx, conn, list(new))
    shares = list(_shares(new))
    with ctx.write() as conn:
        if is_known(ctx, conn, chosen):
            return retained(grouped, 0, chosen)
        now = ctx.db.now()
        for values, tags in shares:
            ctx.add(conn, intakes, user_sources(tags), job=name, time=now, **values)
        items = sum(map(len, grouped.values()))
        payload: dict[str, Any] = {"intake": name, "operation": operation, "chosen": chosen, "items": items}
        ctx.enqueue(conn, "intake", name=name, priority=-100, **payload, **ctx.caller.in_job)
    del shares
    finish()
    with ctx.read() as conn:
        job = operations.get(conn, ctx.bank, name)
        written = _numbers(ctx, conn, list(new))
    if job.status != "completed":
        reason = job.error_message or job.status
        raise Unavailable(f"It is stored, but not all of it can be found yet (operation {name}): {reason}")
    problem = embedding.of_documents(ctx, written) if wait or ctx.encoder.source == "off" else None
    return retained(grouped, job.counts.get("facts", 0), operation, problem)


def _shares(grouped: Grouped) -> Iterator[tuple[dict[str, Any], list[str]]]:
    """Rows of `intakes`, each with its items' tags."""
    groups: list[list[str]] = []
    room = 0
    for name, items in grouped.items():
        if (size := _size(items)) > room:
            groups.append([])
            room = _SHARE
        groups[-1].append(name)
        room -= size
    for names in groups:
        pace.check()
        contents = [[item.model_dump(mode="json", exclude_defaults=True) for item in grouped[name]] for name in names]
        tags = {tag for name in names for item in grouped[name] for tag in item.tags}
        yield {"documents": names, "contents": contents}, sorted(tags)


def _numbers(ctx: Context, conn: Connection, names: list[str]) -> list[int]:
    queries = (document_ids(ctx, *batch).order_by(documents.c.id) for batch in chunks(names))
    return [number for query in queries for number in conn.scalars(query)]


def without_user(ctx: Context, conn: Connection, user: list[str]) -> None:
    """Before that user is erased, so that what others sent with them is still written. `user` is each spelling."""
    tags = {USER_TAG + spelling for spelling in user}
    for number in provenance.made_from(conn, ctx.bank, intakes, provenance.USER, user):
        row = conn.execute(select(intakes).where(intakes.c.id == number)).one()
        sent = zip(row.documents, row.contents or [], strict=False)
        kept = {name: [item for item in items if tags.isdisjoint(item.get("tags", ()))] for name, items in sent}
        if kept := {name: items for name, items in kept.items() if items}:
            others = [tag for items in kept.values() for item in items for tag in item.get("tags", ())]
            values = {"job": row.job, "time": row.time, "documents": list(kept), "contents": list(kept.values())}
            ctx.add(conn, intakes, user_sources(sorted(set(others))), **values)


def run(ctx: Context, job: Job) -> None:
    ctx = replace(ctx, caller=Caller.of_job(job.payload))
    of_job = (intakes.c.bank == ctx.bank, intakes.c.job == job.payload["intake"])
    own = select(intakes.c.id, intakes.c.documents).where(*of_job)
    done = 0
    while row := ctx.db.one(own.where(intakes.c.id > done).order_by(intakes.c.id).limit(1), {}):
        done = row.id
        try:
            _write(ctx, job, row.id)
        except Conflict as error:
            raise Failed(str(error)) from None
    with ctx.read() as conn:
        rows = conn.execute(own).all()
        written = _numbers(ctx, conn, [name for row in rows for name in row.documents])
    with job.commit() as conn:
        ctx.remove(conn, intakes, [row.id for row in rows])
        embedding.queue(ctx, conn, soon=False)
        queue_consolidation(ctx, conn)
        if not is_known(ctx, conn, job.payload["operation"]):
            follow_up(ctx, conn, job.payload["operation"], written, job.payload["items"])


def _write(ctx: Context, job: Job, intake: int) -> None:
    """One row of `intakes`, which holds one document of any size, or several small ones."""
    operation = job.payload["chosen"]
    with ctx.read() as conn:
        row = conn.execute(select(intakes).where(intakes.c.id == intake)).first()
        if not row or not row.contents:
            return
        grouped = {name: list(map(Item.parse, items)) for name, items in zip(row.documents, row.contents, strict=True)}
        earlier = {name: writer.earlier_turns(ctx, conn, name, items, operation) for name, items in grouped.items()}
    drafts = [writer.lazily_prepared(ctx, name, grouped[name], row.time, operation, earlier[name]) for name in grouped]
    small = [draft.eager() for draft in drafts] if len(drafts) > 1 else []
    if not small:
        _write_large(ctx, job, intake, drafts[0])
    counts = {"facts": 0}
    with job.step(counts) as conn:
        if small and all_exist(conn, intakes, [intake]):
            counts["facts"] = sum(len(writer.write(ctx, conn, draft)[1]) for draft in small)
        conn.execute(update(intakes).where(intakes.c.id == intake).values(contents=None))


def _write_large(ctx: Context, job: Job, intake: int, draft: writer.NewDocument) -> None:
    """It stops if its user or its document is erased meanwhile."""
    with job.step({}) as conn:
        if not all_exist(conn, intakes, [intake]):
            return
        stepwise = writer.Writer(ctx, conn, draft)
        ctx.cite(conn, intakes, intake, [(documents, stepwise.document)])
    portion = Portion()
    for rows in portion.of(draft.rows):
        counts = {"facts": 0}
        with job.step(counts) as conn, portion.timed():
            if not all_exist(conn, intakes, [intake]):
                return
            counts["facts"] = len(stepwise.add(conn, rows))
    with job.step({}) as conn:
        stepwise.hand_on(conn)
    portion = Portion()
    for old in portion.of(stepwise.left_over()):
        with job.step({}) as conn, portion.timed():
            ctx.remove(conn, facts, old)
    with job.step({}) as conn:
        stepwise.finish(conn)


def prune(db: Database) -> None:
    """Those whose job the owner has deleted."""
    has_job = exists().where(schema.jobs.c.bank == intakes.c.bank, schema.jobs.c.name == intakes.c.job)
    with db.read() as conn:
        orphans = conn.execute(select(intakes.c.bank, intakes.c.id).where(~has_job)).all()
    for bank, row in orphans:
        with db.write(bank) as conn:
            provenance.remove(db, conn, bank, intakes, [row])
