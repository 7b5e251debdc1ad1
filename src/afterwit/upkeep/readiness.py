"""Whether a bank's models answer and its jobs get done, as far as can be told without calling anything."""

from datetime import datetime, timedelta
from typing import Any, Literal, get_args

from sqlalchemy import Connection, func, select

from afterwit.context import Context
from afterwit.models.lazy import Lazy
from afterwit.models.reranker import shared_reranker
from afterwit.records import Result
from afterwit.settings import Role
from afterwit.store.schema import jobs, llm_calls

_LATELY = timedelta(minutes=2)
_LATEST_CALLS = 200


class ModelState(Result):
    """`part` is an LLM's role, or a local model's setting. It is `untried` until it is first used.

    `at` is the time of this bank's last call to an LLM.
    """

    part: str
    model: str | None
    status: Literal["ok", "failed", "untried", "off"]
    problem: str | None = None
    at: datetime | None = None


class Readiness(Result):
    """A `worker` runs `here`, in the process that was asked, or has lately worked `elsewhere`, or is `unseen`."""

    models: list[ModelState]
    worker: Literal["here", "elsewhere", "unseen"]


def of(ctx: Context) -> Readiness:
    local: dict[str, Lazy[Any]] = {
        "encoder": ctx.encoder,
        "judge": ctx.judge,
        "reranker": shared_reranker(ctx.settings),
    }
    with ctx.read() as conn:
        llms = [_llm(ctx, conn, role) for role in get_args(Role)]
        worker = "here" if ctx.settings.workers else "elsewhere" if _has_worked(ctx, conn) else "unseen"
    models = [*llms, *(_local(part, lazy) for part, lazy in local.items())]
    return Readiness.model_validate({"models": models, "worker": worker})


def _llm(ctx: Context, conn: Connection, role: Role) -> ModelState:
    if not (llm := ctx.settings.llm_for(role)):
        return ModelState(part=role, model=None, status="off")
    calls = select(llm_calls.c.role, llm_calls.c.failed, llm_calls.c.time).where(llm_calls.c.bank == ctx.bank)
    latest = conn.execute(calls.order_by(llm_calls.c.time.desc()).limit(_LATEST_CALLS))
    # Roles that share one model vouch for each other.
    sharing = [other for other in get_args(Role) if ctx.settings.llm_for(other) == llm]
    if not (last := next((call for call in latest if call.role in sharing), None)):
        return ModelState(part=role, model=llm.model, status="untried")
    return ModelState(part=role, model=llm.model, status="failed" if last.failed else "ok", at=last.time)


def _local(part: str, lazy: Lazy[Any]) -> ModelState:
    if lazy.source == "off":
        return ModelState(part=part, model=None, status="off")
    if lazy.has_failed:
        return ModelState(part=part, model=lazy.source, status="failed", problem=lazy.problem)
    return ModelState(part=part, model=lazy.source, status="ok" if lazy.is_loaded else "untried")


def _has_worked(ctx: Context, conn: Connection) -> bool:
    now = ctx.db.now()
    is_held = select(jobs.c.id).where(jobs.c.status == "running", jobs.c.run_at > now).limit(1)
    finished = select(func.max(jobs.c.finished_at)).where(jobs.c.status == "completed", jobs.c.bank == ctx.bank)
    last = conn.scalar(finished)
    return bool(conn.scalar(is_held) or (last and now - last < _LATELY))
