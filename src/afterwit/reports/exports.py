"""Wrong answers beside right ones, as trainers and spreadsheets read them."""

import csv
import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

from sqlalchemy import Connection, select

from afterwit.context import Context
from afterwit.judge.references import parse
from afterwit.lessons.app_player import Scene
from afterwit.memory.guidance import lessons
from afterwit.records import Input
from afterwit.reports import app_versions, labels
from afterwit.review import marks
from afterwit.review.result import Review
from afterwit.review.timeline import Event, Timeline
from afterwit.store import schema
from afterwit.store.schema import findings, reviews, traces, verdicts
from afterwit.text.figures import figures
from afterwit.text.sentences import sentences
from afterwit.text.tokens import count_tokens, terms
from afterwit.traces import storage
from afterwit.traces.record import AppVersion

Format = Literal["trl", "llama-factory", "sft", "csv", "eval"]
Source = Literal["gate", "mark", "expected", "lesson"]

_PER_LESSON = 20
_WRONG_ANSWERS = ("fact_error", "missed_need", "knowledge_gap")  # types of finding that a right answer mends
_WHOLE_REPLY = 6  # tokens, beyond which a right answer is more than a name
_FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


class Export(Input):
    format: Format = "trl"
    unconfirmed: bool = False
    app_version: AppVersion = None

    def wants(self, run: storage.Stored) -> bool:
        return self.app_version in (None, run.trace.app_version)


@dataclass(frozen=True)
class Pair:
    run: Timeline
    answer: Event
    rejected: str
    chosen: str
    source: Source
    confirmed: bool

    @property
    def system(self) -> str:
        """With what the app knew, or training on the pair would teach a model to make facts up."""
        known = [event.text for event in self.run.of("tool", "retrieval") if event.position < self.answer.position]
        return "\n\n".join(filter(None, [self.run.trace.system_prompt, *self.run.trace.context, *known]))

    @property
    def turns(self) -> list[dict[str, str]]:
        """Strictly in turns, from the user's to the user's, as chat templates demand."""
        if not (asked := self.run.message_before(self.answer)):
            return []
        turns: list[dict[str, str]] = []
        for message in [*Scene(self.run, asked).history, {"role": "user", "content": asked.text}]:
            if message["role"] not in ("user", "assistant") or not message["content"].strip():
                continue
            if turns and turns[-1]["role"] == message["role"]:
                turns[-1]["content"] += f"\n\n{message['content']}"
            elif turns or message["role"] == "user":
                turns.append(message)
        return turns if turns and turns[-1]["role"] == "user" else []


def _from_gate(ctx: Context, conn: Connection) -> Iterator[Pair]:
    rejected = select(verdicts).where(verdicts.c.bank == ctx.bank, verdicts.c.rejection.is_not(None))
    for row in conn.execute(rejected.order_by(verdicts.c.id)).all():
        refused = row.reason_holds is False or row.revision_better is False
        stands = row.revision_better or (row.result["status"] == "revised" and not refused)
        if stands and row.result["revision"] and (stored := storage.find(ctx, conn, row.trace)):
            run = Timeline(stored)
            if answers := [answer for answer in run.answers if answer.asked == row.question] or run.answers:
                yield Pair(run, answers[-1], row.draft, row.result["revision"], "gate", bool(row.revision_better))


def _replacing(conn: Connection, trace: int, step: str | None, chosen: str, source: Source) -> Pair | None:
    """With the answer that a finding at `step` is about."""
    if not (stored := storage.by_row(conn, trace)):
        return None
    run = Timeline(stored)
    answer = marks.answer_at(run, step)
    return Pair(run, answer, answer.text, chosen, source, confirmed=True) if answer else None


def _from_marks(ctx: Context, conn: Connection) -> Iterator[Pair]:
    table = schema.marks
    corrected = select(table).where(table.c.bank == ctx.bank, table.c.correction.is_not(None)).order_by(table.c.id)
    for row in conn.execute(corrected).all():
        if pair := _replacing(conn, row.trace, row.step, row.correction, "mark"):
            yield pair


def _is_fragment(text: str) -> bool:
    """As "19:30" and "About 3 days" are, which no app should learn to give as its reply."""
    for figure in reversed(figures(text)):
        text = f"{text[: figure.start]} {text[figure.end :]}"
    return len(terms(text)) < 2


def _is_reply(expected: str) -> bool:
    """A name, a figure or a list of accepted answers is right, and yet not what the app should say."""
    is_sentence = expected.endswith(tuple(".!。！")) or count_tokens(expected) > _WHOLE_REPLY
    return is_sentence and not _is_fragment(expected) and not isinstance(parse(expected), list)


def _from_expected(ctx: Context, conn: Connection) -> Iterator[Pair]:
    """A run's own right answer, where its review faults the app's. An app's word for it needs a person's mark."""
    current = (reviews.c.trace == traces.c.id) & (reviews.c.version == traces.c.version)
    faulty = select(reviews.c.trace, reviews.c.result).join(traces, current)
    faulty = faulty.where(reviews.c.bank == ctx.bank, reviews.c.score < 100)
    for row in conn.execute(faulty.where(traces.c.body["expected"].as_string() != "").order_by(reviews.c.trace)).all():
        if not (stored := storage.by_row(conn, row.trace)):
            continue
        run = Timeline(stored)
        answer, right = run.held_answer, stored.trace.expected.strip()
        if not (answer and _is_reply(right)):
            continue
        wrong = [finding for finding in Review.model_validate(row.result).findings if finding.type in _WRONG_ANSWERS]
        if faults := [finding for finding in wrong if finding.step == answer.step.id]:
            confirmed = stored.owner_expects or any(
                fault.holds and (fault.evidence or "-") in right for fault in faults
            )
            yield Pair(run, answer, answer.text, right, "expected", confirmed)


def _from_lessons(ctx: Context, conn: Connection) -> Iterator[Pair]:
    """The owner's answer to a cluster's question. They saw only the runs that it quoted."""
    for row in lessons.approved(ctx, conn, "knowledge"):
        content = lessons.content_of(row)
        if not row.cluster or _is_fragment(content.text):
            continue
        body = conn.scalar(select(schema.questions.c.body).where(schema.questions.c.name == row.question))
        seen = {quote["trace_id"] for quote in body["quotes"]} if body and row.by != lessons.AFTERWIT else set()
        within = select(findings).where(findings.c.cluster == row.cluster, findings.c.time < row.created_at)
        for found in conn.execute(within.order_by(findings.c.id).limit(_PER_LESSON)).all():
            pair = _replacing(conn, found.trace, found.body["finding"]["step"], content.text, "lesson")
            if pair and pair.chosen not in pair.rejected:
                is_short = len(list(sentences(pair.rejected))) <= 3  # a long answer is about more than this one fact
                yield replace(pair, confirmed=is_short and pair.run.stored.id in seen)


def _pairs(ctx: Context, conn: Connection, asked: Export) -> list[Pair]:
    """One for each wrong answer."""
    kept: dict[tuple[str, str], Pair] = {}
    pairs = [*_from_marks(ctx, conn), *_from_gate(ctx, conn), *_from_expected(ctx, conn), *_from_lessons(ctx, conn)]
    for pair in sorted(pairs, key=lambda pair: not pair.confirmed):
        is_wanted = (pair.confirmed or asked.unconfirmed) and asked.wants(pair.run.stored)
        if is_wanted and pair.chosen.strip() != pair.rejected.strip() and pair.turns:
            kept.setdefault((pair.run.stored.id, pair.rejected), pair)
    return list(kept.values())


def export(ctx: Context, conn: Connection, asked: Export) -> str:
    if asked.app_version:
        app_versions.need(ctx, conn, asked.app_version)
    if asked.format == "eval":
        rows = [_labelled(stored, label) for stored, label in labels.marked(ctx, conn) if asked.wants(stored)]
    elif asked.format == "csv":
        return _table(_pairs(ctx, conn, asked))
    else:
        rows = [_row(pair, asked.format) for pair in _pairs(ctx, conn, asked)]
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def _labelled(stored: storage.Stored, label: labels.Label) -> dict[str, Any]:
    faults = {"faults": sorted(label.types), "absent": sorted(label.absent)}
    rated = {"rating": stored.rating, "comment": stored.comment} if stored.rating else {}
    return stored.trace.model_dump(mode="json", exclude_defaults=True) | rated | {"label": faults}


def _row(pair: Pair, format: Format) -> dict[str, Any]:
    if format == "llama-factory":
        names = {"user": "human", "assistant": "gpt"}
        turns = [{"from": names[turn["role"]], "value": turn["content"]} for turn in pair.turns]
        answers = {"chosen": {"from": "gpt", "value": pair.chosen}, "rejected": {"from": "gpt", "value": pair.rejected}}
        return {"conversations": turns, **answers, "system": pair.system}
    prompt = [{"role": "system", "content": pair.system}, *pair.turns] if pair.system else pair.turns
    chosen, rejected = ([{"role": "assistant", "content": text}] for text in (pair.chosen, pair.rejected))
    if format == "sft":
        return {"messages": prompt + chosen}
    return {"prompt": prompt, "chosen": chosen, "rejected": rejected}


def _cell(text: str) -> str:
    """A spreadsheet would run a formula, and turn 19:30 or 007 into a number."""
    start = text.lstrip()
    is_value = start[:1].isdigit() and len(start) < 30 and not any(map(str.isalpha, start))
    return f"'{text}" if start.startswith(_FORMULA) or text.startswith(("\t", "\r")) or is_value else text


def _table(pairs: list[Pair]) -> str:
    written = io.StringIO()
    writer = csv.writer(written, quoting=csv.QUOTE_ALL)
    writer.writerow(["trace_id", "prompt", "chosen", "rejected", "source", "confirmed"])
    for pair in pairs:
        cells = [pair.run.stored.id, pair.turns[-1]["content"], pair.chosen, pair.rejected, pair.source]
        writer.writerow([*map(_cell, cells), "yes" if pair.confirmed else "no"])
    return "\ufeff" + written.getvalue()  # without the mark, Excel reads Chinese as some other encoding
