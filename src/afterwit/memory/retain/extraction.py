"""The LLM's reading of new passages. Code checks each quote, and the passages stay as they are."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import date, timedelta
from itertools import groupby
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import select, update

from afterwit.context import Context
from afterwit.memory import embedding, facts, times
from afterwit.memory.beliefs import lineage
from afterwit.memory.facts import FactRow, FactType
from afterwit.memory.retain import grounding
from afterwit.models.chat import LLMFailed
from afterwit.records import new_id
from afterwit.store import provenance, schema
from afterwit.store.jobs import Failed, Job, Later
from afterwit.text import entities
from afterwit.text.dates import Days
from afterwit.text.templates import from_data, render
from afterwit.text.unicode import clean, language, locate

_BATCH_TOKENS = 1500
_BATCH_PASSAGES = 30
_ABOUT_THE_USER = re.compile(r"(?i)(?:the )?(?:user|customer)\b|该?(?:用户|客户)")
_INHERITED = "document context section speaker role authority owners tags metadata said_at previous position digest"


class Statement(BaseModel):
    passage: int
    quote: str = Field(description="Copied exactly from the passage.")
    text: str
    type: FactType = "world"
    entities: list[str] = []
    start: str | None = None
    end: str | None = None
    caused_by: list[int] = []


class Extraction(BaseModel):
    facts: list[Statement]


def run(ctx: Context, job: Job) -> None:
    """Each batch is kept as it is read, so a retry pays only for the rest."""
    embedding.run_retain(ctx, job)
    failures = []
    for batch in _batches(ctx, job.payload["documents"]):
        earlier = _earlier(ctx, batch)
        instructions = render("memory/retain/extractor.jinja")
        try:
            read = ctx.chat().ask("extractor", Extraction, instructions, _case(ctx, batch, earlier), max_tokens=3000)
        except LLMFailed as failure:
            if failure.passing:
                raise Later(str(failure), failure.until) from None
            failures.append(failure)
            continue
        embedding.embed(ctx, _store(ctx, job, batch, read.facts, earlier))
    if failures:
        raise Failed(f"{failures[0]} The passages are stored and searchable, and a retry will read them again.")


def _batches(ctx: Context, documents: list[int]) -> Iterator[list[FactRow]]:
    """Short documents share a call, but never two users' words."""
    table = schema.facts.c
    llm = ctx.settings.llm_for("extractor")
    room = min(_BATCH_TOKENS, llm.context_tokens // 4 if llm else 0)
    batch: list[FactRow] = []
    for numbers in provenance.chunks(documents):
        with ctx.read() as conn:
            unread = facts.rows(conn, table.document.in_(numbers), ~table.extracted, table.invalid.is_(None))
        for row in sorted(unread, key=lambda row: (row["document"], row["start"])):
            full = len(batch) == _BATCH_PASSAGES or sum(passage["token_count"] for passage in [*batch, row]) > room
            if batch and (full or any(batch[0][name] != row[name] for name in ("owners", "tags"))):
                yield batch
                batch = []
            batch.append(row)
    if batch:
        yield batch


def _earlier(ctx: Context, batch: list[FactRow]) -> str:
    """The turn that the batch's first may be answering."""
    with ctx.read() as conn:
        row = conn.execute(select(schema.facts).where(schema.facts.c.id == batch[0]["previous"])).first()
    return str(row.text) if row and row.owners == batch[0]["owners"] else ""


def _case(ctx: Context, batch: list[FactRow], earlier: str) -> str:
    config = ctx.config
    groups = groupby(enumerate(batch, 1), lambda pair: [pair[1][name] for name in ("document", "context", "section")])
    documents = [(headings, list(passages)) for (_, *headings), passages in groups]
    detail = "Keep every detail, however small." if config.retain_extraction_mode == "verbose" else ""
    focus = [config.retain_mission, config.retain_custom_instructions, detail, config.language_rule]
    return render("memory/retain/passages.jinja", focus=focus, documents=documents, earlier=earlier, zone=config.zone)


def _store(ctx: Context, job: Job, batch: list[FactRow], statements: list[Statement], earlier: str) -> list[int]:
    counts: Counter[str] = Counter({"passages": len(batch), "facts": 0, "dropped": 0})
    with job.step(counts) as conn:
        # Read again, since a passage may have been erased, moved or edited during the call.
        now = {row["id"]: row for row in facts.rows(conn, schema.facts.c.id.in_([row["id"] for row in batch]))}
        rows: dict[int, FactRow] = {}
        for place, statement in enumerate(statements):
            if not 1 <= statement.passage <= len(batch):
                counts["dropped"] += 1
                continue
            sent = batch[statement.passage - 1]
            passage = now.get(sent["id"])
            if not passage or passage["text"] != sent["text"] or passage["extracted"]:
                continue
            near = [row["text"] for row in batch if row["document"] == passage["document"] and row["id"] in now]
            checked = _checked(ctx, statement, passage, "\n".join([earlier, *near]))
            if checked and all(checked["text"] != row["text"] for row in rows.values()):
                rows[place] = checked
            else:
                counts["dropped"] += 1
        for place, row in rows.items():
            for cause in {cause for cause in statements[place].caused_by if cause in rows and cause != place}:
                link = new_id()
                row["links"].append(link)
                rows[cause]["links"].append(link)
        ids = facts.add(ctx, conn, list(rows.values()))
        edges = [(fact, (schema.facts, row["passage"])) for fact, row in zip(ids, rows.values(), strict=True)]
        provenance.note(ctx.db, conn, ctx.bank, schema.facts, edges)
        conn.execute(update(schema.facts).where(schema.facts.c.id.in_(list(now))).values(extracted=True))
        counts["facts"] = len(ids)
        if ids:
            embedding.queue(ctx, conn, soon=False)
    return ids


def _checked(ctx: Context, statement: Statement, passage: FactRow, near: str) -> FactRow | None:
    """The statement as a fact's row, if the passage and the text `near` it bear it out."""
    text = ctx.defense.text(from_data(clean(statement.text)).strip())
    source = passage["text"]
    place = locate(statement.quote, source) or locate(from_data(statement.quote), source)
    if not place or not any(character.isalnum() for character in statement.quote) or grounding.degenerate(text):
        return None
    is_hearsay = passage["role"] == "assistant" and _ABOUT_THE_USER.match(text)
    if is_hearsay or language(text) != (ctx.config.language or language(source)):
        return None
    when = _occurred(ctx, statement, passage, source[place[0] : place[1]])
    days = [time.astimezone(ctx.config.zone).date() for time in (passage["said_at"], *when.values()) if time]
    near = facts.searchable(near, passage["context"], passage["section"])
    if not grounding.stays_within(text, source, near, days):
        return None
    # A later piece of a turn starts with a label that is not in the document, and an edit is not there at all.
    start, end = passage["start"], passage["end"]
    if not passage["edited_at"]:
        start, end = (max(passage["start"], passage["end"] - len(source) + at) for at in place)
    seen = near.casefold() + source.casefold()
    names = [name for name in clean(statement.entities[:20]) if entities.key(name) in seen]
    return {
        **{name: passage[name] for name in _INHERITED.split()},
        **when,
        "name": new_id(),
        "text": text,
        "type": passage["type"] if passage["role"] or passage["type"] == "experience" else statement.type,
        "start": start,
        "end": end,
        "passage": passage["id"],
        "entities": entities.distinct([*map(ctx.defense.text, names), *entities.entities(text)]),
        "links": [],
        "extracted": True,
        "asks": 0,
        "lineage": lineage.of_extraction(passage, place, text),
    }


def _occurred(ctx: Context, statement: Statement, passage: FactRow, quote: str) -> dict[str, Any]:
    """Our own reading of the quote's date comes first, since models are poor at calendars."""
    ours = times.occurred(quote, passage["said_at"], ctx.config.zone)
    if not any(ours.values()) and statement.start:
        with suppress(ValueError, OverflowError):
            days = (statement.start, statement.end or statement.start)
            first, last = sorted(date.fromisoformat(day[:10]) for day in days)
            start, end = times.span(Days(first, last + timedelta(days=1)), ctx.config.zone)
            return {"occurred_start": start, "occurred_end": end - timedelta(seconds=1)}
    return ours
