"""Gives facts their vectors: at once if the encoder is there, and by a job otherwise."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, delete, exists, select, update

from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.memory.facts import searchable
from afterwit.memory.project_page import TAG
from afterwit.models.encoder import Encoder
from afterwit.store import postings, vectors
from afterwit.store.database import Memo
from afterwit.store.jobs import Job, Later
from afterwit.store.provenance import chunks
from afterwit.store.schema import banks, facts
from afterwit.store.schema import postings as index
from afterwit.store.schema import vectors as stored

MODEL_COLUMNS = facts.c["id", "text", "context", "cue", "section", "position", "tags"]
_COMMIT = f"{TAG}commit"
_BATCH = 256
_ALL = "all"  # the subject of a job for when old facts lack a vector too
_CHECKED_UP_TO = Memo[tuple[int, str], int]()  # a fact's row, by bank and model


def text_for_model(row: Row[*tuple[Any, ...]]) -> str:
    """Of a row with `MODEL_COLUMNS`.

    A dialogue's context is the same for every turn, and a commit's is its hash and files. They would only blur them.
    """
    stands_alone = row.position or _COMMIT in row.tags
    return str(row.text) if stands_alone else searchable(row.text, row.context, row.cue, row.section)


def queue(ctx: Context, conn: Connection, *, soon: bool = True) -> None:
    """Unless `soon`, the caller means to do the work itself, and the job is there in case it dies."""
    if ctx.encoder.source == "off":
        # The next process that has an encoder will find that this bank needs it.
        conn.execute(update(banks).where(banks.c.id == ctx.bank).values(encoder=None))
    else:
        ctx.enqueue(conn, "embed", delay=0 if soon else 2)


def embed(ctx: Context, ids: Sequence[int]) -> str | None:
    """Give vectors to those of these facts that lack one. Returns why not, if that cannot be done now."""
    if not (encoder := ctx.encoder.get()):
        return ctx.encoder.problem
    for batch in chunks(ids, _BATCH):
        lacking = select(facts.c.id, facts.c.text, facts.c.cue).where(facts.c.id.in_(batch), ~_embedded(encoder))
        with ctx.read() as conn:
            rows = conn.execute(lacking.with_only_columns(*MODEL_COLUMNS)).all()
        if not rows:
            continue
        try:
            matrix = encoder.encode([ctx.defense.text(text_for_model(row)) for row in rows])
        except Unavailable as error:
            return ctx.encoder.rest(error)
        with ctx.write() as conn:
            # Some may have been erased, edited, or embedded by another worker, in the meantime.
            wanted = {tuple(row) for row in conn.execute(lacking)}
            if kept := [index for index, row in enumerate(rows) if (row.id, row.text, row.cue) in wanted]:
                vectors.put(conn, ctx.bank, encoder.name, [rows[index].id for index in kept], matrix[kept])
    return None


def run_retain(ctx: Context, job: Job) -> None:
    """Finish an async retain. With no encoder it is done all the same, and the `embed` job waits for one."""
    of_documents(ctx, job.payload["documents"])


def of_documents(ctx: Context, documents: Sequence[int]) -> str | None:
    problem = None
    for batch in chunks(documents):
        with ctx.read() as conn:
            ids = conn.scalars(select(facts.c.id).where(facts.c.document.in_(batch)).order_by(facts.c.id)).all()
        problem = embed(ctx, ids) or problem
    return problem


def run(ctx: Context, job: Job) -> None:
    """Embed whatever lacks a vector from this encoder. Each batch is kept, so it resumes where it stopped."""
    if ctx.encoder.source == "off":
        with job.commit() as conn:
            queue(ctx, conn)
        return
    if not (encoder := ctx.encoder.get()):
        raise Later(ctx.encoder.problem or "")
    if ctx.config.repository and (ctx.bank, encoder.name) not in _CHECKED_UP_TO.of(ctx.db):
        _renew_commits(ctx, encoder)
    with ctx.read() as conn:
        # From the newest down, which a retain that embeds for itself reaches last.
        lacking = select(facts.c.id).where(facts.c.bank == ctx.bank, ~_embedded(encoder)).order_by(facts.c.id.desc())
        checked = _CHECKED_UP_TO.of(ctx.db).get((ctx.bank, encoder.name), 0) if ctx.embedded_by == encoder.name else 0
        last = conn.scalar(select(facts.c.id).where(facts.c.bank == ctx.bank).order_by(facts.c.id.desc()).limit(1))
        ids = conn.scalars(lacking.where(facts.c.id > checked) if job.subject == "" else lacking).all()
    if problem := embed(ctx, ids):
        raise Later(problem)
    with job.commit() as conn:
        conn.execute(update(banks).where(banks.c.id == ctx.bank).values(encoder=encoder.name))
    _CHECKED_UP_TO.of(ctx.db)[ctx.bank, encoder.name] = last or 0  # so that the next run costs the same in any bank


def _renew_commits(ctx: Context, encoder: Encoder) -> None:
    """Afterwit 0.1.0 encoded a commit with its context. Beside newer vectors, those would seem far from any query."""
    commits = select(index.c.fact).where(index.c.bank == ctx.bank, index.c.term == postings.TAG + _COMMIT)
    encoded = select(*MODEL_COLUMNS, stored.c.vector).join_from(facts, stored).where(stored.c.model == encoder.name)
    with ctx.read() as conn:
        row = conn.execute(encoded.where(facts.c.id.in_(commits)).order_by(facts.c.id).limit(1)).first()
    if not row:
        return
    forms = [text_for_model(row), searchable(row.text, row.context, row.cue, row.section)]
    try:
        as_now, as_before = encoder.encode([ctx.defense.text(form) for form in forms]) @ row.vector
    except Unavailable as error:
        raise Later(ctx.encoder.rest(error)) from None
    if as_before > as_now:
        with ctx.write() as conn:
            redo(ctx, conn, conn.scalars(commits).all())


def redo(ctx: Context, conn: Connection, ids: Sequence[int]) -> None:
    """Drop the vectors of facts whose words have changed, and queue new ones."""
    for batch in chunks(ids):
        conn.execute(delete(stored).where(stored.c.fact.in_(batch)))
    ctx.enqueue(conn, "embed", _ALL, delay=2)


def catch_up(ctx: Context, encoder: Encoder) -> None:
    """Notice a bank that was filled with another encoder, or with none."""

    def notice(conn: Connection) -> None:
        behind = update(banks).where(banks.c.id == ctx.bank, banks.c.encoder.is_distinct_from(encoder.name))
        lacks_vectors = select(exists().where(facts.c.bank == ctx.bank, ~_embedded(encoder)))
        if conn.execute(behind.values(encoder=encoder.name)).rowcount and conn.scalar(lacks_vectors):
            ctx.enqueue(conn, "embed", _ALL)

    if ctx.embedded_by != encoder.name:
        ctx.defer(notice)


def _embedded(encoder: Encoder) -> ColumnElement[bool]:
    return exists().where(stored.c.fact == facts.c.id, stored.c.model == encoder.name)
