"""An LLM words what code could not: a sentence whose fault is no figure, or one that the app keeps misreading."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from pydantic import BaseModel
from sqlalchemy import Connection, select

from afterwit.context import Context
from afterwit.fixes import leads, rewriting, standing
from afterwit.fixes.leads import Fresh, Reading
from afterwit.fixes.records import FixBody
from afterwit.fixes.rewriting import Mending
from afterwit.judge.assessment import FAULT
from afterwit.judge.claims import all_agree
from afterwit.judge.evidence import Evidence
from afterwit.judge.pipeline import assess
from afterwit.judge.references import Reference
from afterwit.models.chat import LLMFailed
from afterwit.records import digest
from afterwit.review.causes.result import Place
from afterwit.store import schema
from afterwit.store.jobs import Job, Later
from afterwit.store.schema import fixes
from afterwit.text.entities import entities, key
from afterwit.text.figures import figures, squash
from afterwit.text.templates import as_data, from_data, render

JOB = "word_fixes"
_AT_ONCE = 20
_MARKUP = re.compile(r"[<>`\[\]|]|^[#*+-]+ ")


class Worded(BaseModel):
    sentence: str


@dataclass(frozen=True)
class _Wanted:
    """With no `right` answer, the sentence is to say the same more clearly."""

    place: Place
    right: str | None
    sources: list[int]

    @property
    def setting(self) -> str:
        return " > ".join(dict.fromkeys(filter(None, [self.place.title, self.place.heading])))


def origin(old: str, right: str | None) -> str:
    return f"w{digest(old, right)[:16]}"


def queue(ctx: Context, conn: Connection) -> None:
    if ctx.settings.llm_for("reviewer") and next(_wanted(ctx, conn), None):
        ctx.enqueue(conn, JOB, priority=100)


def _wanted(ctx: Context, conn: Connection) -> Iterator[_Wanted]:
    """For the fixes with the most users first."""
    table, edges = fixes.c, schema.provenance.c
    reworded = table.kind.in_(("stale", "conflict", "misread")) & (table.status == "open") & table.body.is_not(None)
    for row in conn.execute(select(fixes).where(table.bank == ctx.bank, reworded).order_by(table.users.desc())).all():
        body = FixBody.model_validate(row.body)
        has_figure = {edit.old for edit in body.edits if edit.wording == "figure"}
        edited = {edit.old for edit in body.edits}
        if row.kind == "misread":
            places = body.places[:1]
        else:
            places = [place for place in body.places if body.answer and (row.kind == "stale" or place.quote in edited)]
        for place in places:
            if place.quote not in has_figure and not leads.get(ctx, conn, origin(place.quote, body.answer)):
                cited = conn.scalars(select(edges.source).where(edges.kind == fixes.name, edges.record == row.id))
                yield _Wanted(place, body.answer, list(map(int, cited)))


def run(ctx: Context, job: Job) -> None:
    with ctx.read() as conn:
        wanted = list(islice(_wanted(ctx, conn), _AT_ONCE))
    for name, one in {origin(one.place.quote, one.right): one for one in wanted}.items():
        reading = Reading(inputs=name, text=_worded(ctx, one))
        with job.step({}) as conn:
            leads.keep(ctx, conn, Fresh(name, reading, [(schema.leads, row) for row in one.sources]))
            standing.queue(ctx, conn)


def _worded(ctx: Context, wanted: _Wanted) -> str | None:
    """None if the LLM gives nothing that passes, so that it is not asked again."""
    parts = {"heading": wanted.setting, "sentence": wanted.place.quote, "answer": wanted.right}
    case = "\n".join(f"<{tag}>{as_data(text[:2000])}</{tag}>" for tag, text in parts.items() if text)
    try:
        reply = ctx.chat().ask("reviewer", Worded, render("fixes/writer.jinja"), case, max_tokens=400)
    except LLMFailed as error:
        if error.passing:
            raise Later(str(error), error.until) from None
        return None
    new = rewriting.one_line(from_data(reply.sentence))
    return new if _keeps_to_its_sources(wanted, new) and _is_borne_out(ctx, wanted, new) else None


def _keeps_to_its_sources(wanted: _Wanted, new: str) -> bool:
    old, right = wanted.place.quote, wanted.right or ""
    given = f"{wanted.setting}\n{old}\n{right}"
    if squash(new) in ("", squash(old)) or len(new) > 3 * len(old) + len(right):
        return False
    has_same_markup = sorted(_MARKUP.findall(new)) == sorted(_MARKUP.findall(old))
    has_new_name = any(key(name) not in " ".join(given.casefold().split()) for name in entities(new))
    keeps_figures = bool(right) or all_agree(figures(old), figures(new))
    return has_same_markup and not has_new_name and keeps_figures and all_agree(figures(new), figures(given))


def _is_borne_out(ctx: Context, wanted: _Wanted, new: str) -> bool:
    """By the old sentence and the owner's answer, which it must not contradict."""
    old, right = wanted.place.quote, wanted.right
    if not ctx.judge.get():
        return False
    if not right:
        return _follows(ctx, new, [Reference(old, "context", topic=wanted.setting)])
    references = [Reference(right, "answer", topic=wanted.setting), Reference(old, "owner", topic=wanted.setting)]
    return _follows(ctx, new, references) and Mending(ctx, old, right, "", wanted.setting).is_right(new)


def _follows(ctx: Context, text: str, references: list[Reference]) -> bool:
    evidence = Evidence()
    for reference in references:
        evidence.add(reference)
    return assess(text, "", evidence, ctx.judge.get()).risk < FAULT
