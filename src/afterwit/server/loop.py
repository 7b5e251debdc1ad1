"""The routes of review and the inbox."""

import asyncio
from typing import Any, Literal

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from pydantic import ConfigDict
from starlette.concurrency import run_in_threadpool

from afterwit.inbox.questions import Answer, Choice, Inbox
from afterwit.records import Result
from afterwit.review.report import Report
from afterwit.review.result import Reviewed
from afterwit.server.routing import UPLOAD, AnyBank, KnownBank, router, uploaded
from afterwit.traces.record import Feedback, Trace

review_routes, inbox_routes = router("review"), router("inbox")


class Submission(Trace):
    """A run. OpenAI-style `messages` may stand in for its input, output, steps and system prompt."""

    model_config = ConfigDict(extra="allow")  # a log's other names for these fields

    messages: list[Any] | None = None
    rating: Any = None
    comment: str | None = None


class Accepted(Result):
    id: str


@review_routes.post("/traces", status_code=202)
def submit(bank: AnyBank, body: Submission) -> Accepted:
    """Store a run. A worker reviews it."""
    return Accepted(id=bank.submit(body.model_dump(exclude_unset=True)))


@review_routes.get("/traces/{trace_id:name}")
def get_trace(bank: KnownBank, trace_id: str) -> Reviewed:
    """A run, with its `review` once that is made."""
    return bank.get_trace(trace_id)


@review_routes.post("/traces/{trace_id:name}/feedback", status_code=202)
def feedback(bank: KnownBank, trace_id: str, body: Feedback) -> Accepted:
    """Record a user's like or dislike. The run is reviewed again."""
    bank.feedback(trace_id, body.rating, body.comment)
    return Accepted(id=trace_id)


@review_routes.post("/review", response_model=Report, openapi_extra=UPLOAD)
async def review(
    request: Request, bank: AnyBank, encoding: str = "utf-8", format: Literal["json", "html"] = "json"
) -> Report | Response:
    """Review a log, sent as the body or as a form's `file`, and wait for its report."""
    report = await run_in_threadpool(bank.review, await uploaded(request), encoding=encoding)
    return HTMLResponse(await asyncio.to_thread(report.html)) if format == "html" else report


@inbox_routes.get("/inbox")
def inbox(bank: KnownBank, everything: bool = False) -> Inbox:
    """Today's open questions, those that affect most users first."""
    return bank.inbox(everything=everything)


@inbox_routes.post("/inbox/{question_id:name}/answer")
def answer(bank: KnownBank, question_id: str, body: Choice) -> Answer:
    """Answer with an option's key, and with `text` if it is the manual one. 409 if it was answered otherwise."""
    return bank.answer(question_id, body.text, option=body.option)


@inbox_routes.delete("/inbox/{question_id:name}/answer")
def undo(bank: KnownBank, question_id: str) -> Accepted:
    """Retire what the answer taught, and open the question again."""
    bank.undo(question_id)
    return Accepted(id=question_id)
