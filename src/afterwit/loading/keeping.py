"""The bank's side of a load: it stores a batch of pages, and notes where each came from."""

from collections.abc import Callable
from typing import Any

from pydantic import Field

from afterwit.context import Context
from afterwit.context.redaction import Blocked
from afterwit.loading import origins
from afterwit.loading.origins import Origin
from afterwit.loading.pipeline import Kept
from afterwit.memory.retain.items import Item
from afterwit.memory.retain.pipeline import Retained, screened
from afterwit.records import Input, digest


class Sent(Input):
    """One page. `was` is the id that its document has had until now."""

    items: list[Item] = Field(min_length=1)
    origin: Origin
    was: str | None = None


class _Noted(Input):
    origins: list[Origin]


def keep(ctx: Context, pages: list[Sent], retain: Callable[[list[Item]], Retained]) -> Kept:
    refused = {}
    items: list[Item] = []
    noted = []
    for place, page in enumerate(pages):
        try:
            own = screened(ctx, page.items)
        except Blocked as error:
            refused[place] = str(error)
            continue
        name = own[0].document_id or digest([item.model_dump() for item in own])[:16]
        if page.was and page.was != name and ctx.caller.is_at_least("admin"):
            origins.rename(ctx, page.was, name)
        items += dated_as_before(ctx, [item.model_copy(update={"document_id": name}) for item in own])
        noted.append(page.origin.model_copy(update={"id": name}))
    if not items:
        return Kept(retained=None, refused=refused)
    retained = retain(items)
    origins.note(ctx, noted)
    return Kept(retained=retained, refused=refused)


def note(ctx: Context, given: list[dict[str, Any]]) -> None:
    origins.note(ctx, _Noted.parse({"origins": given}).origins)


def dated_as_before(ctx: Context, items: list[Item]) -> list[Item]:
    """A page of an import stays undated when it is loaded alone, or saving it would put it ahead of the others."""
    if all(item.timestamp for item in items) or not origins.undated(ctx, [items[0].document_id or ""]):
        return items
    return [item.model_copy(update={"timestamp": item.timestamp or "unset"}) for item in items]
