"""What a server takes on: a body of bounded size, a bounded number of requests, the gate first, and banks in turn."""

import asyncio
import re
from collections import Counter, deque
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from afterwit.bank.host import Host
from afterwit.errors import TooLarge, Unavailable
from afterwit.runtime import limits, pace
from afterwit.runtime.threads import in_thread
from afterwit.server import access
from afterwit.server.guard import PROBES
from afterwit.server.proxy_errors import for_caller
from afterwit.server.refusals import refusal

# These wait on a model, a person or one another, and not on a core, so they need no place.
_PATIENT = re.compile(
    r"/(?:traces|mcp|reflect|review|eval|inbox|inbox/[^/]+|lessons/[^/]+/replay|memories|gate/trial|archive"
    r"|dify/(?:sync|load)|(?:openai|anthropic)/.*|python/.*|metrics|assets/.*|v1/default/(?:backup|check|import))"
)
# These take files, whose own readers judge their nesting.
_FILES = re.compile(r"/(?:review|eval|gate/trial|traces/upload|logs/preview|cases/upload|v1/default/import)")
_AWAITED = ("/guidance", "/python/guidance", "/dify/retrieval")  # by an app, as the gate is
_PLACES = 16  # for requests that use a core
_PLACES_OF_A_BANK = 8
_PLACES_BESIDE_THE_GATE = 2
_WAIT_SECONDS = 10  # for a place
_SILENT_SECONDS = 60  # within a body
_BODIES = 16  # of the largest size, that may be held at once


class Admission:
    def __init__(self, app: ASGIApp, host: Host) -> None:
        self._app = app
        self._host = host
        settings = host.settings
        self._largest = int(settings.max_request_mb * 2**20)
        self._most = settings.max_requests
        self._too_large = f"The request is over {settings.max_request_mb:g} MB (AFTERWIT_MAX_REQUEST_MB)."
        # Each by bank. None has those that name no bank, such as the console's, which may have no key.
        self._bytes: Counter[str | None] = Counter()
        self._gates: Counter[str | None] = Counter()
        self._others: Counter[str | None] = Counter()
        self._placed: Counter[str | None] = Counter()
        self._crowded = False
        self._waiting: dict[str | None, deque[asyncio.Future[None]]] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in PROBES:
            return await self._app(scope, receive, send)
        bank, rest = access.bank_of(scope["path"])
        is_gate = rest in ("/gate", "/python/gate", "/dify/extension")
        is_awaited = is_gate or rest in _AWAITED
        if is_awaited:
            pace.expect()
        # A quarter is kept for the gate, and no bank has more than half.
        if self._gates.total() + self._others.total() >= self._most * (1 if is_gate else 0.75):
            return await for_caller(scope, refusal(self._busy()))(scope, receive, send)
        if (self._gates if is_gate else self._others)[bank] >= self._most / 2:
            said = f"This bank has half of AFTERWIT_MAX_REQUESTS ({self._most}) under way."
            too_many = JSONResponse({"detail": said}, 429, {"Retry-After": "1"})
            return await for_caller(scope, too_many)(scope, receive, send)
        self._count(bank, is_gate, 1)
        held: list[bytes] = []
        try:
            try:
                await self._read(scope, receive, held, bank, is_gate)
                if not _FILES.fullmatch(rest) and held[0].lstrip()[:1] in (b"{", b"["):
                    await _check_nesting(held[0])
                placed = not is_awaited and not _PATIENT.fullmatch(rest) and await self._place(bank)
            except ClientDisconnect:
                return None
            except (TooLarge, Unavailable) as error:
                return await for_caller(scope, refusal(error))(scope, receive, send)
            try:
                return await self._app(scope, _again(held[0], receive), send)
            finally:
                self._placed -= Counter({bank: placed})
        finally:
            self._bytes -= Counter({bank: sum(map(len, held))})
            self._count(bank, is_gate, -1)
            self._let_in()

    def _busy(self) -> Unavailable:
        return Unavailable(f"The server has as much under way as it can take (AFTERWIT_MAX_REQUESTS is {self._most}).")

    def _count(self, bank: str | None, is_gate: bool, change: int) -> None:
        if is_gate:
            self._gates += Counter({bank: change})
        else:
            self._others += Counter({bank: change})
        # Until the crowd has gone, or for a while if it merely waits. While all wait on one commit, none arrives.
        crowded = self._gates.total() > 1 or self._placed.total() > 3 or max(self._others.values(), default=0) > 7
        if crowded or self._crowded:
            self._host.give_way(3 if crowded else 0.2)
        self._crowded = crowded

    async def _read(self, scope: Scope, receive: Receive, held: list[bytes], bank: str | None, is_gate: bool) -> None:
        """All of it before a place is taken, so that a slow sender keeps nobody waiting."""
        length = Headers(scope=scope).get("content-length", "")
        if length.isdecimal() and int(length) > self._largest:
            raise TooLarge(self._too_large)
        size = 0
        more = True
        while more:
            message: Message = {"type": "http.disconnect"}
            with suppress(TimeoutError):
                async with asyncio.timeout(_SILENT_SECONDS):
                    message = await receive()
            if message["type"] != "http.request":
                raise ClientDisconnect
            part = message.get("body", b"")
            more = message.get("more_body", False)
            held.append(part)
            size += len(part)
            self._bytes[bank] += len(part)
            if size > self._largest:
                raise TooLarge(self._too_large)
            room = self._largest * _BODIES * (2 if is_gate else 1)
            if part and (self._bytes.total() > room or self._bytes[bank] > room / 2):
                raise Unavailable(
                    f"The bodies under way pass {_BODIES} times AFTERWIT_MAX_REQUEST_MB, or half that for a bank."
                )
        held[:] = [b"".join(held)]

    async def _place(self, bank: str | None) -> bool:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.setdefault(bank, deque()).append(turn)
        self._let_in()
        try:
            if not turn.done():
                await asyncio.wait([turn], timeout=_WAIT_SECONDS)
        finally:
            turn.cancel()  # which does nothing if its turn has come
        if turn.cancelled():
            raise self._busy()
        return True

    def _let_in(self) -> None:
        while self._placed.total() < (_PLACES_BESIDE_THE_GATE if self._gates.total() > 1 else _PLACES):
            ready = [bank for bank in self._waiting if self._placed[bank] < _PLACES_OF_A_BANK]
            if not ready:
                return
            line = self._waiting.pop(ready[0])
            turn = line.popleft()
            if not turn.done():
                self._placed[ready[0]] += 1
                turn.set_result(None)
            if line:  # at the back, so that banks take turns
                self._waiting[ready[0]] = line


async def _check_nesting(body: bytes) -> None:
    if len(body) > 2**16:
        await in_thread(limits.json_nesting, body)
    else:
        limits.json_nesting(body)


def _again(body: bytes, receive: Receive) -> Receive:
    unread = [body]

    async def again() -> Message:
        return {"type": "http.request", "body": unread.pop()} if unread else await receive()

    return again
