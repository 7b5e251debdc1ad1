"""Runs, which arrive in batches, and what review sends back as a page or a file."""

import asyncio
from functools import partial
from typing import Any, Literal

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from pydantic import ConfigDict
from starlette.concurrency import run_in_threadpool

from afterwit.bank import internal
from afterwit.bank.types import Format, Order, Report, Trace
from afterwit.runtime.threads import in_thread
from afterwit.server.routing import UPLOAD, Accepted, AnyBank, KnownBank, needs, router, uploads

routes = router("review")


class Submission(Trace):
    """A run. OpenAI-style `messages` may stand in for its input, output, steps and system prompt."""

    model_config = ConfigDict(extra="allow")  # a log's other names for these fields

    messages: list[Any] | None = None
    rating: Any = None
    comment: str | None = None


@routes.post("/traces", status_code=202)
@needs("app")
async def submit(request: Request, bank: AnyBank, body: Submission) -> Accepted:
    """Store a run. A worker reviews it."""
    fields = body.model_dump(exclude_unset=True)
    is_short = len(await request.body()) < 20_000  # and so quicker to read here than to hand to a thread
    run = internal.read_run(fields) if is_short else await in_thread(internal.read_run, fields)
    return Accepted(id=await request.app.state.intake.join(bank.name, (bank, run)))


@routes.post("/review", response_model=Report, openapi_extra=UPLOAD)
@needs("app")
async def review(
    request: Request,
    bank: AnyBank,
    encoding: str = "utf-8",
    map: str | None = None,
    ratings: str | None = None,
    dates: Order | None = None,
    deep: bool = False,
    again: bool = False,
    judge: bool = True,
    format: Literal["json", "html"] = "json",
) -> Report | Response:
    """Review a log, sent as the body or as a form's `file`, and wait for its report."""
    review_log = partial(bank.review, await uploads(request), encoding=encoding, map=map or None, dates=dates)
    report = await run_in_threadpool(review_log, ratings=ratings or None, deep=deep, again=again, judge=judge)
    return HTMLResponse(await asyncio.to_thread(report.html)) if format == "html" else report


@routes.get("/report.html", response_class=HTMLResponse)
@needs("app")
def report_html(
    bank: KnownBank,
    days: int = 30,
    since: str | None = None,
    until: str | None = None,
    app_version: str | None = None,
    language: Literal["en", "zh"] | None = None,
) -> str:
    """One page for the owner's manager. `since` is its first day, and `until` the first that is left out."""
    return bank.report_html(
        days=days, since=since or None, until=until or None, app_version=app_version, language=language
    )


@routes.get("/pairs", response_class=Response)
@needs("app")
def export(
    bank: KnownBank, format: Format = "trl", unconfirmed: bool = False, app_version: str | None = None
) -> Response:
    """Wrong answers beside right ones, as JSON Lines or CSV."""
    kind = "text/csv" if format == "csv" else "application/x-ndjson"
    return Response(bank.export(format, unconfirmed=unconfirmed, app_version=app_version), media_type=kind)
