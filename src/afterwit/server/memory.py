"""Memory's routes. Retain, recall and documents have the shapes of Vectorize Hindsight's."""

from typing import Any

from pydantic import Field

from afterwit.memory.guidance import Guidance
from afterwit.memory.lessons import Lesson
from afterwit.memory.recall import Query, Recalled
from afterwit.memory.retain import Item, Retained
from afterwit.records import Input, Result
from afterwit.server.routing import AnyBank, KnownBank, router
from afterwit.traces.record import GuidanceQuery

routes = router("memory")


class Items(Input):
    items: list[Item] = Field(min_length=1)
    background: bool = Field(False, alias="async")


class ItemsRetained(Retained):
    success: bool = True
    bank_id: str
    items_count: int
    background: bool = Field(serialization_alias="async")


class Lessons(Result):
    items: list[Lesson]


@routes.post("/memories")
def retain(bank: AnyBank, body: Items) -> ItemsRetained:
    """Keep documents. With `async`, their vectors are added in the background."""
    kept = bank.retain([item.model_dump() for item in body.items], wait=not body.background)
    return ItemsRetained(**dict(kept), bank_id=bank.name, items_count=len(body.items), background=body.background)


@routes.post("/memories/recall")
def recall(bank: KnownBank, body: Query) -> Recalled:
    """The facts closest to a query, best first."""
    return bank.recall(**body.model_dump())


@routes.post("/guidance")
def guidance(bank: AnyBank, body: GuidanceQuery) -> Guidance:
    """What the app should read before it answers. JSON or a form."""
    return bank.guidance(**body.model_dump())


@routes.get("/lessons")
def lessons(bank: KnownBank, status: str | None = None, kind: str | None = None) -> Lessons:
    """What the owner's answers have taught."""
    return Lessons(items=bank.lessons(status=status, kind=kind))


@routes.get("/documents/{document_id:name}")
def get_document(bank: KnownBank, document_id: str) -> dict[str, Any]:
    """A document as it was retained."""
    document = bank.document(document_id)
    renamed = {"original_text": document.text, "content_hash": document.digest, "memory_unit_count": document.facts}
    return {**document.model_dump(include={"id", "created_at", "updated_at"}), "bank_id": bank.name, **renamed}


@routes.delete("/documents/{document_id:name}")
def erase_document(bank: KnownBank, document_id: str) -> dict[str, Any]:
    """Erase a document, and all that came from it."""
    erased = bank.erase(document_id=document_id)
    counts = {"memory_units_deleted": erased.get("facts", 0), "erased": erased}
    return {"success": True, "message": "The document was erased.", "document_id": document_id, **counts}


@routes.delete("/users/{user:name}")
def erase_user(bank: KnownBank, user: str) -> dict[str, Any]:
    """Erase a user's traces and facts, and all that came from them."""
    return {"success": True, "erased": bank.erase(user=user)}
