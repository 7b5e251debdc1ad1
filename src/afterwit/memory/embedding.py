"""Gives facts their vectors: at once if the encoder is there, and by a job otherwise."""

from sqlalchemy import ColumnElement, Connection, exists, select, update

from afterwit.context import Context
from afterwit.memory.facts import searchable
from afterwit.models.encoder import Encoder
from afterwit.store import vectors
from afterwit.store.jobs import Job, Later
from afterwit.store.provenance import chunks
from afterwit.store.schema import banks, facts
from afterwit.store.schema import vectors as stored

_BATCH = 256


def queue(ctx: Context, conn: Connection, *, soon: bool = True) -> str | None:
    """Unless `soon`, the caller means to do the work itself, and the job is there in case it dies."""
    if ctx.encoder.source == "off":
        # The next process that has an encoder will find that this bank needs it.
        conn.execute(update(banks).where(banks.c.id == ctx.bank).values(encoder=None))
        if not soon:
            return None
    return ctx.enqueue(conn, "embed", delay=0 if soon else 2)


def embed(ctx: Context, texts: dict[int, str]) -> bool:
    encoder = ctx.encoder.get()
    if not encoder:
        return False
    for ids in chunks(list(texts), _BATCH):
        matrix = encoder.encode([texts[fact] for fact in ids])
        with ctx.write() as conn:
            # Some may have been erased, or embedded by another worker, in the meantime.
            wanted = set(conn.scalars(select(facts.c.id).where(facts.c.id.in_(ids), ~_embedded(encoder))))
            if kept := [index for index, fact in enumerate(ids) if fact in wanted]:
                vectors.put(conn, ctx.bank, encoder.name, [ids[index] for index in kept], matrix[kept])
    return True


def run(ctx: Context, job: Job) -> None:
    """Embed whatever lacks a vector from this encoder. Each batch is kept, so it resumes where it stopped."""
    encoder = ctx.encoder.get()
    if ctx.encoder.source == "off":
        with job.commit() as conn:
            queue(ctx, conn, soon=False)
        return
    if not encoder:
        raise Later(ctx.encoder.problem or "")
    lacking = select(facts.c.id, facts.c.text, facts.c.context).where(facts.c.bank == ctx.bank, ~_embedded(encoder))
    # From the newest down, which a retain that embeds for itself reaches last.
    batch = lacking.order_by(facts.c.id.desc()).limit(_BATCH)
    while True:
        with ctx.read() as conn:
            rows = conn.execute(batch).all()
        if not rows:
            break
        embed(ctx, {row.id: searchable(row.text, row.context) for row in rows})
        batch = lacking.where(facts.c.id < rows[-1].id).order_by(facts.c.id.desc()).limit(_BATCH)
    with job.commit() as conn:
        conn.execute(update(banks).where(banks.c.id == ctx.bank).values(encoder=encoder.name))


def catch_up(ctx: Context, encoder: Encoder) -> None:
    """Notice a bank that was filled with another encoder, or with none."""
    behind = (banks.c.id == ctx.bank, banks.c.encoder.is_distinct_from(encoder.name), banks.c.fact_count > 0)
    with ctx.read() as conn:
        if conn.scalar(select(banks.c.id).where(*behind)) is None:
            return
    with ctx.write() as conn:
        conn.execute(update(banks).where(*behind).values(encoder=encoder.name))
        queue(ctx, conn)


def _embedded(encoder: Encoder) -> ColumnElement[bool]:
    return exists().where(stored.c.fact == facts.c.id, stored.c.model == encoder.name)
