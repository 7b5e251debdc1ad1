"""What `Afterwit("https://…")` calls: a bank's methods, by name."""

import inspect
import json
from typing import Any

from fastapi import Request, Response

from afterwit.aio import in_thread
from afterwit.bank import Afterwit, Bank, calls
from afterwit.errors import InvalidInput, NotFound
from afterwit.server.routing import router, wit_of

routes = router("python", uploads=True)
_BODY = {"requestBody": {"content": {"application/json": {"schema": {"type": "object"}}}}}


def _call(wit: Afterwit, bank: str, name: str, raw: bytes) -> str:
    whole: dict[str, Any] = {"banks": wit.banks, "drain": wit.drain, "delete_bank": lambda: wit.delete_bank(bank)}
    if name not in whole and name not in calls.methods(Bank):
        raise NotFound(f"This server has no method {name!r}. It may be older than your client.")
    method = whole.get(name) or getattr(wit.bank(bank), name)
    try:
        arguments = calls.unpacked(name, dict(json.loads(raw or b"{}")))
        inspect.signature(method).bind(**arguments)
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidInput(f"The arguments of {name} are wrong: {error}") from None
    try:
        return json.dumps({"result": calls.packed(method(**arguments))})
    except (TypeError, AttributeError):  # ours, unless an argument is not of its type
        if wrong := calls.mistyped(method, arguments):
            raise InvalidInput(f"The argument {wrong} of {name} has the wrong type.") from None
        raise


@routes.post("/python/{method}", response_class=Response, openapi_extra=_BODY)
async def call(request: Request, bank: str, method: str) -> Response:
    """For the Python client. The body is a method's arguments by name, and the reply's `result` is what it returns."""
    return Response(
        await in_thread(_call, wit_of(request), bank, method, await request.body()), media_type="application/json"
    )
