"""Who is asking, and whether they may: the keys, their rates, and the loopback rules of a server with no key."""

import base64
import hmac
import ipaddress
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from afterwit.bank import Afterwit
from afterwit.errors import Forbidden, Unavailable
from afterwit.server import access, console, names
from afterwit.server.batches import Batches
from afterwit.server.routing import ADMIN, OPEN, refusal
from afterwit.store import keys
from afterwit.store.keys import Caller

PROBES = ("/health", "/health/live", "/health/ready")
_NEEDS_KEY = "Set AFTERWIT_API_KEY to serve other addresses and sites."
_OUTAGE_SECONDS = 300  # for which a key that has just worked goes on working, so that the gate and the proxy fail open


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower().rstrip(".") == "localhost"


class _TooOften(Exception):
    pass


class Guard:
    def __init__(self, app: ASGIApp, wit: Afterwit) -> None:
        self._app, self._wit, self._key = app, wit, wit._engine.settings.key
        self._seen: dict[str, tuple[Any, float]] = {}
        self._lookups = Batches(self._stored)
        self._shares: dict[str, tuple[int, int]] = {}  # by key: a minute, and what this node has left of it

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._app(scope, receive, send)
        scope["path"] = names.routable(scope)
        try:
            answer = await self._refusal(scope, Headers(scope=scope)) or self._app
        except (Forbidden, Unavailable) as error:
            answer = refusal(error)
        except _TooOften as error:
            answer = JSONResponse(
                {"detail": str(error)}, 429, {"Retry-After": str(60 - self._wit._engine.db.now().second)}
            )
        return await answer(scope, receive, send)

    async def _refusal(self, scope: Scope, headers: Headers) -> JSONResponse | None:
        if self._key is None and (foreign := _foreign(headers)):
            return JSONResponse({"detail": f"The {foreign} header is not this machine's. {_NEEDS_KEY}"}, 403)
        if scope["path"] in PROBES or console.is_console(scope["path"]):
            return None
        if not (caller := await self._caller(_given_key(scope, headers))):
            return _unknown(scope["path"], headers)
        scope.setdefault("state", {})["wit"] = self._wit._as(caller)
        access.check(caller, scope["method"], scope["path"])
        return None

    async def _caller(self, given: bytes) -> Caller | None:
        if self._key is not None and hmac.compare_digest(given, self._key):
            return ADMIN
        if name := keys.name_in(given):
            if isinstance(found := await self._lookups.join(name, given), _TooOften):
                raise found
            return found
        return OPEN if self._key is None else None

    def _stored(self, secrets: list[bytes]) -> Sequence[Caller | _TooOften | None]:
        """They all claim to be one key."""
        name = keys.name_in(secrets[0]) or ""
        try:
            row = keys.live(self._wit._engine.db, name)
        except Unavailable:
            row, seen = self._seen.get(name, (None, 0))
            if not row or time.monotonic() - seen > _OUTAGE_SECONDS:
                raise
            return [keys.caller(row) if keys.opens(row, each) else None for each in secrets]
        if not row:
            self._seen.pop(name, None)
        return [self._counted(row) if keys.opens(row, each) else None for each in secrets]

    def _counted(self, row: Any) -> Caller | _TooOften:
        db, self._seen[row.name] = self._wit._engine.db, (row, time.monotonic())
        minute = int(db.now().timestamp() // 60)
        then, left = self._shares.get(row.name, (0, 0))
        if then != minute or not left:
            spent = row.minute == minute and row.used >= row.per_minute
            left = keys.share_of(row)  # a database that is busy or full is no reason to hold up a gate call
            with suppress(Unavailable):
                left = 0 if spent else keys.take(db, row, minute)
        self._shares[row.name] = minute, max(0, left - 1)
        if not left:
            return _TooOften(f"This key may make {row.per_minute:,} requests a minute, and has made them.")
        return keys.caller(row)


def _unknown(path: str, headers: Headers) -> JSONResponse:
    detail = "Send the API key as 'Authorization: Bearer KEY'."
    if path.startswith("/dify/"):  # Dify takes only a 403 for a wrong key, when the address is saved
        if headers.get("authorization", "").lower().startswith("bearer "):
            return JSONResponse({"error_code": 1002, "error_msg": "The API key is wrong."}, 403)
        return JSONResponse({"error_code": 1001, "error_msg": detail}, 403)
    return JSONResponse(
        {"detail": detail}, 401, {"WWW-Authenticate": 'Basic realm="Afterwit"' if path == "/docs" else "Bearer"}
    )


def _foreign(headers: Headers) -> str | None:
    """A page from another site can reach loopback, by its own name (DNS rebinding) or by ours."""
    try:
        host = urlsplit(f"//{headers.get('host', '')}")
        if host.username is not None or not is_loopback(host.hostname or ""):
            return "Host"
        origin = urlsplit(headers["origin"]) if "origin" in headers else host
        return None if is_loopback(origin.hostname or "") and origin.port == host.port else "Origin"
    except ValueError:
        return "Host or Origin"


def _given_key(scope: Scope, headers: Headers) -> bytes:
    scheme, _, value = headers.get("authorization", "").partition(" ")
    # A browser sends a password again unasked, so one may only read.
    if scheme.lower() == "basic" and scope.get("method") == "GET":
        with suppress(ValueError):
            return base64.b64decode(value).partition(b":")[2]
    return value.strip().encode("latin-1") if scheme.lower() == "bearer" else b""
