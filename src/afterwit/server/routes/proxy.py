"""The proxy's routes that ask a model for an answer. Those in `proxy_extras` only pass a call on."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from starlette.background import BackgroundTask
from starlette.types import Receive, Scope, Send

from afterwit.bank import Bank
from afterwit.errors import InvalidInput
from afterwit.integrations.proxy import events, stored_runs
from afterwit.integrations.proxy.chat import Chat
from afterwit.integrations.proxy.dialect import Dialect, UpstreamReply
from afterwit.integrations.proxy.events import StreamEvent
from afterwit.integrations.proxy.exchange import Exchange, Options
from afterwit.integrations.proxy.kept_guidance import KeptGuidance
from afterwit.integrations.proxy.messages import Messages
from afterwit.integrations.proxy.responses import Responses
from afterwit.runtime.threads import in_thread, soon
from afterwit.server import proxy_errors
from afterwit.server.proxy_errors import Refused
from afterwit.server.routing import JSON_BODY, AnyBank, needs, router
from afterwit.server.upstream import Upstream, sent_back

log = logging.getLogger("afterwit")
T = TypeVar("T")
routes = router("proxy", uploads=True)

_GUIDANCE_SECONDS = 3  # and as long for anything else that a call waits on the database for
_KEEP_ALIVE_SECONDS = 10
_LEFT = "The client went away before the reply was whole."


@routes.post("/openai/v1/chat/completions", include_in_schema=False)
@routes.post("/openai/chat/completions", response_class=Response, openapi_extra=JSON_BODY)
@needs("app")
async def chat(request: Request, bank: AnyBank) -> Response:
    """OpenAI's chat request. Guidance goes in, the answer is gated, and the run is reviewed."""
    return await _serve(request, bank, Chat)


@routes.post("/openai/v1/responses", include_in_schema=False)
@routes.post("/openai/responses", response_class=Response, openapi_extra=JSON_BODY)
@needs("app")
async def responses(request: Request, bank: AnyBank) -> Response:
    """The same, for OpenAI's Responses API."""
    return await _serve(request, bank, Responses)


@routes.post("/openai/messages", include_in_schema=False)
@routes.post("/openai/v1/messages", include_in_schema=False)
@routes.post("/anthropic/messages", include_in_schema=False)
@routes.post("/anthropic/v1/messages", response_class=Response, openapi_extra=JSON_BODY)
@needs("app")
async def messages(request: Request, bank: AnyBank) -> Response:
    """The same, for Anthropic's Messages API."""
    return await _serve(request, bank, Messages)


async def _serve(request: Request, bank: Bank, api: type[Dialect]) -> Response:
    try:
        body = json_object(await request.body())
        if not body:
            raise Refused(400, "The body must be a request to a model, as a JSON object.")
        options = _options(body.pop("afterwit", None), request.headers.get("x-afterwit-app-version"))
        dialect = api(body)
        earlier = await _in_time("the run before", stored_runs.find, bank, dialect.follows) if dialect.follows else None
        turn = Exchange(bank, dialect, options, earlier)
        if response := await _unless_gone(request.receive, _answer(request, turn)):
            return response
    except Refused as refused:
        return proxy_errors.response(request.scope, refused)
    soon(turn.record, UpstreamReply(), {}, _LEFT)
    return Response(status_code=499)


def json_object(raw: bytes) -> dict[str, Any] | None:
    try:
        data = json.loads(raw)
    except (ValueError, RecursionError):
        return None
    return data if isinstance(data, dict) else None


def _options(given: Any, app_version: str | None) -> Options:
    try:
        options = Options.parse(given or {})
        return options if options.app_version else Options.parse(dict(options) | {"app_version": app_version})
    except InvalidInput as error:
        raise Refused(400, f"afterwit: {error}") from None


async def _in_time(what: str, work: Callable[..., T], *args: Any) -> T | None:
    """None if it fails or is slow. It then goes on by itself."""
    try:
        return await asyncio.wait_for(asyncio.shield(in_thread(work, *args)), _GUIDANCE_SECONDS)
    except TimeoutError:
        log.warning("The proxy went on without %s, which took over %s seconds.", what, _GUIDANCE_SECONDS)
    except Exception as error:
        log.warning("The proxy went on without %s: %s", what, error)
    return None


async def _unless_gone(receive: Receive, work: Coroutine[Any, Any, T]) -> T | None:
    """None if the client goes first. The work is then cancelled, and its call upstream with it."""

    async def gone() -> None:
        while (await receive())["type"] != "http.disconnect":
            pass

    working, leaving = asyncio.create_task(work), asyncio.create_task(gone())
    try:
        await asyncio.wait([working, leaving], return_when=asyncio.FIRST_COMPLETED)
        return working.result() if working.done() else None
    finally:
        working.cancel()
        leaving.cancel()
        await asyncio.wait([working, leaving])


async def _guided(request: Request, turn: Exchange) -> dict[str, Any]:
    if not turn.has_question:
        return turn.unguided()
    state = request.app.state
    if not hasattr(state, "kept_guidance"):
        state.kept_guidance = KeptGuidance()
    body = await _in_time("guidance", turn.guided, state.kept_guidance)
    turn.guidance_is_late = body is None
    return body or turn.unguided()


async def _ask(upstream: Upstream, dialect: Dialect, body: dict[str, Any]) -> httpx2.Response:
    reply = await upstream.send(dialect.path, json.dumps(body).encode())
    if reply.status_code == 400 and (again := dialect.second_try(body, await upstream.whole(reply))):
        log.warning("The upstream refused a conversation's earlier thinking, so the proxy asked again without it.")
        return await upstream.send(dialect.path, json.dumps(again).encode())
    return reply


def _headers(reply: httpx2.Response, turn: Exchange) -> dict[str, str]:
    ours = {"x-afterwit-trace-id": turn.trace_id, "x-afterwit-route": turn.route}
    return sent_back(reply) | {name: quote(value) for name, value in ours.items() if value}


async def _answer(request: Request, turn: Exchange) -> Response:
    upstream = Upstream.of(request)
    reply = await _ask(upstream, turn.dialect, await _guided(request, turn))
    if reply.is_success and "text/event-stream" in reply.headers.get("content-type", ""):
        headers = _headers(reply, turn) | {"cache-control": "no-cache, no-store", "x-accel-buffering": "no"}
        return _Stream(turn, reply, headers)
    content = await upstream.whole(reply)
    data = json_object(content) if reply.is_success else None
    if data is None:
        return Response(content, reply.status_code, sent_back(reply))
    reading = turn.reading()
    reading.read_whole(data)
    reading.reword_whole(data, await in_thread(turn.gated, reading))
    response = Response(json.dumps(data | turn.verdict()), reply.status_code, _headers(reply, turn))
    if turn.dialect.is_stored:  # the app's next request may need this run at once
        await _in_time("a trace", turn.record, reading.first(), reading.about, reading.error)
    else:
        response.background = BackgroundTask(turn.record, reading.first(), reading.about, reading.error)
    return response


class _Stream(StreamingResponse):
    """However it ends, the call upstream is closed at once, and the run goes on record as what it was."""

    def __init__(self, turn: Exchange, reply: httpx2.Response, headers: dict[str, str]) -> None:
        self._turn = turn
        self._reply = reply
        self._reading = turn.reading()
        self._is_sent = False
        self._is_recorded = False
        super().__init__(self._events(), headers=headers)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await _unless_gone(receive, self.stream_response(send))
        finally:
            if not (self._is_recorded and self._is_sent):
                soon(self._record, None if self._is_sent else _LEFT)
            await asyncio.shield(self._reply.aclose())

    def _record(self, error: str | None) -> None:
        reply = self._reading.first()
        self._turn.record(reply if reply.finish else UpstreamReply(), self._reading.about, self._reading.error or error)

    async def _events(self) -> AsyncIterator[bytes]:
        turn, reading = self._turn, self._reading
        held: list[StreamEvent] = []
        alive = time.monotonic()
        has_ended = False
        broke = "it never said that it had finished"
        try:
            async for received in events.split(self._reply.aiter_bytes()):
                has_ended |= reading.ends(received)
                for event in self._released(held, received):
                    alive = time.monotonic()
                    yield reading.sent(event)
                if time.monotonic() - alive > _KEEP_ALIVE_SECONDS:
                    alive = time.monotonic()
                    yield b": checking\n\n"
        except httpx2.HTTPError as error:
            broke = type(error).__name__
        if not (has_ended or reading.error):
            reading.error = f"The model's server broke off ({broke})."
            held.append(reading.failure(reading.error))
        ending = await in_thread(self._ending, held)
        if turn.dialect.is_stored:  # the app's next request may need this run at once
            await _in_time("a trace", self._record, None)
            self._is_recorded = True
        for event in ending:
            self._is_sent |= reading.ends(event)  # after which a client may well hang up
            yield reading.sent(event)
        self._is_sent = True

    def _released(self, held: list[StreamEvent], received: StreamEvent) -> list[StreamEvent]:
        read = self._reading.read(received)
        if self._turn.stream == "live":
            return [released for event in read for released in self._reading.release(held, event)]
        held += read
        return []

    def _ending(self, held: list[StreamEvent]) -> list[StreamEvent]:
        turn, reading = self._turn, self._reading
        if turn.stream == "live":
            ending = reading.corrected(held, turn.corrections(reading))
        else:
            ending = reading.reworded(held, turn.gated(reading))
        verdict = turn.verdict()
        return [reading.with_verdict(event, verdict) for event in ending]
