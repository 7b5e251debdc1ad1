"""Where a passage came from, as the app's retriever tells it."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from afterwit.records import Input
from afterwit.traces.readers.payloads import object_in

TEXT_KEYS = ("content", "page_content", "text")
# LlamaIndex keeps a passage under `node`, a serialized LangChain document under `kwargs`, and Dify under `segment`.
_WRAPPERS = ("node", "kwargs", "segment")
_ABOUT = ("metadata", "meta", "doc_metadata")
_NAMES = {
    "id": ("document_id", "doc_id", "ref_doc_id", "file_id", "id", "id_"),
    "source": ("source", "url", "uri", "source_url", "link", "file_path", "path", "file_name", "filename"),
    "title": ("title", "document_name", "document_title", "doc_name"),
}
_LONGEST = 2000  # characters


class PassageSource(Input):
    """`id` is the retriever's own, and `source` the page's path or address. Any of them may be unknown."""

    id: str | None = None
    source: str | None = None
    title: str | None = None


def as_record(item: Any) -> Any:
    """A LangChain document or a LlamaIndex node as a plain record. Anything else is left as it is."""
    node = getattr(item, "node", item)
    key = next((key for key in TEXT_KEYS if isinstance(getattr(node, key, None), str)), None)
    if not key:
        return item
    name = getattr(node, "ref_doc_id", None) or getattr(node, "id", None)
    return {"text": getattr(node, key), "id": name, "metadata": getattr(node, "metadata", None)}


def text_in(record: dict[str, Any]) -> str | None:
    """The passage that a retriever's record holds. A record with none is data."""
    layers = (record, *(object_in(record.get(name)) for name in _WRAPPERS))
    texts = (layer.get(key) for layer in layers for key in TEXT_KEYS)
    return next((text for text in texts if isinstance(text, str)), None)


def source_in(record: dict[str, Any]) -> dict[str, str]:
    """The fields of a `PassageSource` that a record has, under any retriever's names."""
    layers = list(_layers(record))
    found = {}
    for field, names in _NAMES.items():
        values = (layer.get(name) for name in names for layer in layers)
        named = (str(value).strip() for value in values if type(value) in (str, int))
        if value := next(filter(None, named), None):
            found[field] = value[:_LONGEST]
    return found


def source_of(entry: Any) -> dict[str, str]:
    """An entry of `sources`: a record, or a bare path, address or number."""
    if isinstance(entry, BaseModel):
        entry = entry.model_dump()
    if isinstance(entry, dict):
        return source_in(entry)
    return source_in({"source" if isinstance(entry, str) else "id": entry})


def _layers(record: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for layer in (record, *(object_in(record.get(name)) for name in _WRAPPERS)):
        yield layer
        yield from (object_in(layer.get(name)) for name in _ABOUT)
        if document := object_in(layer.get("document")):  # of Dify's segment
            yield {"document_id": document.get("id"), "document_name": document.get("name")}
        origin = object_in(object_in(layer.get("relationships")).get("1"))  # a LlamaIndex node's document
        yield {"ref_doc_id": origin.get("node_id")}
