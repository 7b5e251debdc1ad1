"""Dify's routes."""

import json
from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import JSONResponse

from afterwit.bank import Afterwit, internal
from afterwit.bank.types import Loaded
from afterwit.errors import Forbidden, InvalidInput, NotFound
from afterwit.integrations.dify import apps, extension, knowledge
from afterwit.integrations.dify.knowledge import Retrieval
from afterwit.integrations.dify.load import load_dify
from afterwit.integrations.dify.sync import Synced, sync_dify
from afterwit.records import Input, Name
from afterwit.runtime import pace
from afterwit.runtime.threads import in_thread, soon
from afterwit.server.routing import JSON_BODY, AnyBank, needs, query, router, wit_of
from afterwit.text.unicode import clean

routes = router("dify")
root_routes = APIRouter(tags=["dify"])


class Syncing(Input):
    users: list[Name] = []


class Loading(Input):
    prune: bool = False


def _retrieved(wit: Afterwit, raw: bytes) -> dict[str, Any]:
    try:
        asked = Retrieval.parse(json.loads(raw) if raw.strip() else {})
    except (json.JSONDecodeError, UnicodeError, RecursionError):
        raise InvalidInput("The body is not valid JSON.") from None
    if not asked.knowledge_id.strip():
        return {"records": []}
    bank = wit.bank(asked.knowledge_id)
    if not internal.exists(bank):
        raise NotFound(f"There is no bank {bank.name!r}. The External Knowledge ID is a bank's name.")
    internal.heard(bank, "dify_retrieval")
    with pace.awaited():
        return {"records": [record.model_dump() for record in knowledge.retrieve(internal.context_of(bank), asked)]}


@root_routes.post("/dify//retrieval", include_in_schema=False)  # from an address that was typed with a slash
@root_routes.post("/dify/retrieval", response_class=Response, openapi_extra=JSON_BODY)
@needs("app")
async def retrieval(request: Request) -> Response:
    """Dify's External Knowledge API. `knowledge_id` is the bank."""
    try:
        return JSONResponse(await in_thread(_retrieved, wit_of(request), await request.body()))
    except Forbidden as error:
        return JSONResponse({"error_code": 1002, "error_msg": clean(str(error))}, 403)
    except NotFound as error:
        return JSONResponse({"error_code": 2001, "error_msg": clean(str(error))}, 404)


@routes.post("/dify/extension")
@needs("app")
def extend(bank: AnyBank, body: extension.Call) -> dict[str, Any]:
    """Dify's API extension: guidance as an external data tool, and moderation of the output."""
    soon(internal.heard, bank, "dify_extension")
    return extension.answer(bank, body)


@routes.get("/dify/apps/{name}", response_class=Response)
@needs("app")
def app(request: Request, bank: AnyBank, name: str, asked: Annotated[apps.Setup, query(apps.Setup)]) -> Response:
    """An app for Dify to import, such as `loop.yml`. By default its `url` is the address of this request."""
    url = asked.url if "url" in asked.model_fields_set else str(request.base_url)
    made = apps.files(asked.model_copy(update={"bank": bank.name, "url": url}))
    if name not in made:
        raise NotFound(f"There is no app {name!r}. There are: {', '.join(file for file in made if '/' not in file)}.")
    return Response(made[name], media_type="application/yaml")


@routes.post("/dify/sync")
def sync(bank: AnyBank, body: Syncing | None = None) -> Synced:
    """One pass with the Dify app in the server's settings."""
    return sync_dify(bank, users=body.users if body else ())


@routes.post("/dify/load")
def load(bank: AnyBank, body: Loading | None = None) -> Loaded:
    """Keep the documents of the Dify knowledge base in the server's settings. `prune` drops those that are `gone`."""
    return load_dify(bank, prune=bool(body and body.prune))
