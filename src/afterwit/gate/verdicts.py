"""Keeps what the gate decided, and gives it again when nothing that it depends on has changed."""

from typing import Any

from sqlalchemy import Connection, select, update

from afterwit.context import Context
from afterwit.context.redaction import Defense
from afterwit.gate import wording
from afterwit.gate.outcome import Decision
from afterwit.gate.result import SETTING, Draft, GateResult
from afterwit.judge.calibration import weights
from afterwit.memory.facts import USER_TAG
from afterwit.memory.recall.candidates import Hit
from afterwit.records import digest, new_id
from afterwit.store.provenance import all_exist
from afterwit.store.schema import facts, traces, verdicts
from afterwit.text.unicode import language
from afterwit.traces import storage
from afterwit.traces.record import Trace

_BESIDE_THE_POINT = {"deadline_ms", "trace_id", "user", "conversation", "app_version", "route", "dry_run"}
_table = verdicts.c


def key(ctx: Context, decided: Decision, hits: list[Hit]) -> str:
    """A digest of all that the result depends on."""
    local = decided.local
    return digest(
        local.draft.model_dump(exclude=_BESIDE_THE_POINT),
        [(hit.row, hit.version, hit.fact.text) for hit in hits],
        {name: value for name, value in ctx.config if name.startswith("gate_")},
        [ctx.settings.llm_for(role) for role in ("reviewer", "reviser")],
        local.judge.name if local.judge else None,
        decided.selected,
        [(mark.about, mark.claim, mark.holds, mark.basis, mark.correction) for mark in local.marked],
        decided.start.notice,
        decided.examples,
        [reference.text for reference in local.evidence.references if reference.source == "decision"],
        [words.text for words in local.evidence.beaten],
        repr(weights()),
    )


def known(ctx: Context, key: str, trace: str) -> GateResult | None:
    """This trace's own result, if it has one, or else another's."""
    results = select(_table.result).where(_table.bank == ctx.bank).limit(1)
    of_trace = results.where(_table.trace == trace, _table.digest.in_([key, digest(key, trace)]))
    with ctx.read() as conn:
        stored = conn.scalar(of_trace) or conn.scalar(results.where(_table.digest == key))
    return GateResult.model_validate(stored) if stored else None


def record(
    ctx: Context, conn: Connection, draft: Draft, result: GateResult, hits: list[Hit], key: str, grounds: str | None
) -> int | None:
    """Returns its row."""
    text = draft.draft
    for span in result.spans:
        if span.source == "credential":
            text = text[: span.start] + "█" * (span.end - span.start) + text[span.end :]
    kept = result.having(answer=text) if result.answer == draft.draft else result
    setting = draft.model_dump(include=SETTING)
    trace = Trace.parse({"id": result.trace_id, "input": draft.question, "output": kept.answer, **setting})
    trace_row, _, _ = storage.save(ctx, conn, trace, submitted=False)
    cited = {hit.row for hit in hits}
    if not all_exist(conn, facts, cited):
        return None  # a fact was erased during the call, and the result may quote it
    name = ctx.defense.name(result.trace_id)
    live = {"trace": name, "question": draft.question, "draft": text, "result": kept.model_dump(mode="json")}
    values = _redacted(ctx.defense, live)
    if values != live:
        key = ""  # a repeated call must get the live answer, and never this copy
    if key and result.spared == "earned":
        key = digest(key, result.trace_id)  # another run takes its own chance, under the threshold of its day
    values.update(status=result.status, rejection=result.rejection_id, private=_is_private(draft, hits))
    sources = [(traces, trace_row), *((facts, fact) for fact in cited)]
    return ctx.add(conn, verdicts, sources, created_at=ctx.db.now(), digest=key, grounds=grounds, **values)


def overturn(ctx: Context, conn: Connection, verdict: int, result: GateResult, hits: list[Hit]) -> None:
    """A draft that went out turns out to be at fault. It becomes a rejection, and a finding in its run."""
    row = conn.execute(select(verdicts).where(_table.id == verdict)).first()
    cited = {hit.row for hit in hits}
    if not row or not all_exist(conn, facts, cited):
        return
    notice = wording.say("audited", language(row.draft))
    result = result.having(trace_id=row.trace, rejection_id=new_id()[:10], notice=notice)
    kept = ctx.defense.value(result.model_dump(mode="json")) | {"trace_id": row.trace}
    values = {"status": result.status, "result": kept, "rejection": result.rejection_id, "digest": ""}
    conn.execute(update(verdicts).where(_table.id == verdict).values(values))
    ctx.cite(conn, verdicts, verdict, [(facts, fact) for fact in cited])
    if run := storage.find(ctx, conn, row.trace):
        storage.reopen(ctx, conn, run.row)


def _is_private(draft: Draft, hits: list[Hit]) -> bool:
    """Data is most often one user's records."""
    has_data = any(line.lstrip().startswith(("{", "[{")) for passage in draft.context for line in passage.splitlines())
    tags = [tag for hit in hits for tag in hit.fact.tags]
    has_users_fact = any(hit.fact.authority == "user" for hit in hits) or any(tag.startswith(USER_TAG) for tag in tags)
    return has_data or has_users_fact or any(message.role == "tool" for message in draft.history)


def _redacted(defense: Defense, values: dict[str, Any]) -> dict[str, Any]:
    draft = defense.text(values["draft"])
    result = defense.value(values["result"]) | {"trace_id": values["trace"]}
    if draft != values["draft"]:
        # A span or a reason may quote part of a secret, which no pattern would know.
        places = [(span, draft.find(span["text"])) for span in result["spans"]]
        spans = [span | {"start": at, "end": at + len(span["text"])} for span, at in places if at >= 0]
        if len(spans) < len(result["spans"]):
            result.update(reason="The reason is not kept, since it may quote redacted text.", suggestion=None)
        result["spans"] = spans
    return values | {"question": defense.text(values["question"]), "draft": draft, "result": result}


def latest(ctx: Context, conn: Connection, names: list[str], *, upheld: bool = False) -> tuple[str, GateResult] | None:
    """A trace's last gated draft, and its result. With `upheld`, none if a person marked that wrong."""
    query = select(verdicts).where(_table.bank == ctx.bank, _table.trace.in_(names))
    row = conn.execute(query.order_by(_table.id.desc()).limit(1)).first()
    if not row or (upheld and row.reason_holds is False):
        return None
    return row.draft, GateResult.model_validate(row.result)
