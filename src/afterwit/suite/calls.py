"""The bank's side of running the suite: which calls to make, what to send in each, and the mark for its reply."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row

from afterwit.context import Context
from afterwit.errors import NotFound
from afterwit.gate.draft_evidence import topic
from afterwit.memory.guidance.pipeline import gather
from afterwit.records import Result
from afterwit.store.provenance import Source
from afterwit.suite import marking, pipeline, runs, storage, traffic
from afterwit.suite.records import Asking, Demands
from afterwit.suite.results import Attempt, Mark, Reply
from afterwit.suite.runs import RunOptions
from afterwit.suite.storage import ACTIVE, StoredTest


class Call(Result):
    test_id: str
    wording_id: str
    round: int


class Plan(Result):
    run_id: str
    calls: list[Call]


def due(ctx: Context, only: Sequence[str] | None) -> tuple[list[StoredTest], dict[str, int]]:
    """The tests to run, and the counts of those that are left out. A muted one runs if it is named."""
    pipeline.refresh(ctx)
    with ctx.read() as conn:
        shown = storage.shown(ctx, conn, only)
    active = [test for test in shown if only or storage.status_of(test) == ACTIVE]
    if not active:
        raise NotFound("There is no test to run. Answer a question in the inbox, or add one with `afterwit tests add`.")
    has_llm = ctx.settings.llm_for("reviewer")
    markable = [test for test in active if has_llm or not _needs_llm(test.demands())] or active
    outdated = 0 if only else sum(storage.status_of(test) == "outdated" for test in shown)
    return markable, {"skipped": len(active) - len(markable), "outdated": outdated}


def _needs_llm(demands: Demands) -> bool:
    return bool(demands.must_follow) and demands.model_copy(update={"must_follow": []}) == Demands(may_refuse=True)


def plan(ctx: Context, app: str, options: RunOptions) -> Plan:
    """Starts a run. A round asks every test once, so that a repeat is not sent beside its twin."""
    tests, left_out = due(ctx, options.only)
    asked = [(test, row) for test in tests for row in test.distinct[: options.wordings]]
    rounds = range(1, options.repeat + 1)
    calls = [Call(test_id=test.row.name, wording_id=row.name, round=number) for number in rounds for test, row in asked]
    questions = sorted({traffic.question(row.body["input"]) for _, row in asked})
    counts = {"total": len(calls), "is_partial": bool(options.only), **left_out}
    with ctx.write() as conn:
        return Plan(run_id=runs.begin(ctx, conn, app, options, asked=questions, **counts), calls=calls)


def _load(ctx: Context, call: Call) -> tuple[StoredTest, Row[Any]] | None:
    """None if it has been deleted or erased since the run began."""
    with ctx.read() as conn:
        try:
            test = storage.get(ctx, conn, call.test_id)
        except NotFound:
            return None
    return next(((test, row) for row in test.live if row.name == call.wording_id), None)


def request(ctx: Context, call: Call) -> dict[str, Any] | None:
    """Replay's, but that it is no real user's, and that the app must use its own prompt and not the recorded one."""
    if not (loaded := _load(ctx, call)):
        return None
    test, wording = loaded
    asking = Asking.model_validate(wording.body)
    from_user = " ".join(message.content for message in asking.history if message.role == "user")
    guidance, _ = gather(ctx, topic(asking.input, asking.history), None, None, from_user, latest=asking.input)
    given = {"guidance": test.row.body.get("guidance") or guidance["text"], "route": guidance["route"]}
    return asking.model_dump(mode="json") | given | {"system_prompt": "", "user": traffic.USER}


def record(ctx: Context, run: str, call: Call, reply: Reply | str, seconds: float | None) -> None:
    """A `reply` that is text says why there is none."""
    if loaded := _load(ctx, call):
        test, wording = loaded
        mark(ctx, run, test, wording.name, Asking.model_validate(wording.body), reply, seconds, call.round)


def mark(
    ctx: Context,
    run: str,
    test: StoredTest,
    wording_id: str,
    asking: Asking,
    reply: Reply | str,
    seconds: float | None = None,
    number: int = 1,
    sources: Sequence[Source] = (),
) -> None:
    about: dict[str, Any] = {"wording_id": wording_id, "round": number, "input": asking.input}
    if isinstance(reply, str):
        runs.note(ctx, run, test, Attempt(outcome="error", error=reply, **about), None)
        return
    marked: Mark = marking.mark(ctx, test.demands(), asking, reply)
    tools = [step.name for step in reply.steps or [] if step.kind == "tool" and step.name]
    about |= {"answer": reply.output, "tools": tools, "seconds": seconds, "tokens": reply.tokens, "cost": reply.cost}
    runs.note(ctx, run, test, Attempt(**dict(marked), **about), reply.app_version, sources)
