"""Reads a Dify knowledge base into a bank, as its apps can retrieve it."""

import re
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from itertools import pairwise
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

from afterwit.bank import Bank
from afterwit.bank.base import Progress, ignore_progress
from afterwit.errors import InvalidInput, NotFound, Unavailable
from afterwit.integrations.dify.ledger import kind_at
from afterwit.integrations.dify.service import Service
from afterwit.integrations.dify.sync import dify_settings
from afterwit.loading import pages
from afterwit.loading.origins import Origin
from afterwit.loading.page import Page, answer_row
from afterwit.loading.pipeline import Load, Loaded
from afterwit.records import digest
from afterwit.text.unicode import clean

_PUSHED = re.compile(r"afterwit-[0-9a-f]{8,}(?:\.txt)?")
_LEAST_OVERLAP, _MOST_OVERLAP = 15, 2000  # characters that a chunk repeats of the one before
_LONGEST_ID = 400
_MOST_FAILURES = 3  # in a row, after which the fault is Dify's and not a document's

Json = dict[str, Any]


def load_dify(
    bank: Bank, *, prune: bool = False, dify: Mapping[str, Any] | None = None, progress: Progress = ignore_progress
) -> Loaded:
    """Keep the documents of a Dify knowledge base. Only those that have changed are taken in again.

    `prune` drops those that the result lists as `gone`: deleted, disabled or archived there. `dify` may hold
    `base_url`, `dataset_key` and `dataset_id`, in place of `AFTERWIT_DIFY_*`.
    """
    settings = dify_settings(bank, dify)
    if not (settings.dataset_key and settings.dataset_id):
        raise InvalidInput("Set both AFTERWIT_DIFY_DATASET_KEY and AFTERWIT_DIFY_DATASET_ID.")
    with closing(Service(settings.base_url, settings.dataset_key, "AFTERWIT_DIFY_DATASET_KEY")) as service:
        try:
            return _Base(bank, service, settings.dataset_id).load(prune, progress)
        except (KeyError, TypeError, AttributeError) as error:
            raise Unavailable(f"Dify's reply is not of the shape that its API documents ({error!r}).") from error


class _Base:
    def __init__(self, bank: Bank, service: Service, dataset: str) -> None:
        self._service = service
        self._path = f"/datasets/{quote(dataset, safe='')}"
        self._place = f"dify:{dataset}/"
        self._name = service.call("GET", self._path).get("name") or dataset
        self._load = Load(bank, {})
        self._failures = 0
        self._pushed = bank._synced(kind_at("knowledge", dataset))
        origins = bank._origins()
        self._ids = {origin.id for origin in origins}
        placed = {origin.place: origin for origin in origins if origin.place}
        self._known = {
            place.removeprefix(self._place): origin for place, origin in placed.items() if place.startswith(self._place)
        }

    def load(self, prune: bool, progress: Progress) -> Loaded:
        listed = {document["id"]: document for document in self._service.numbered(f"{self._path}/documents")}
        off = {theirs for theirs, document in listed.items() if document.get("archived") or _is_disabled(document)}
        wanted = [document for theirs, document in listed.items() if theirs not in off and not self._is_ours(document)]
        for done, document in enumerate(wanted, 1):
            if not self._take(document):
                off.add(document["id"])
            progress(done, len(wanted))
        off.update(theirs for theirs in self._known if theirs not in listed and self._is_deleted(theirs))
        gone = sorted(self._known[theirs].id for theirs in off if theirs in self._known)
        return self._load.finish(gone, prune=prune)

    def _is_ours(self, document: Json) -> bool:
        """A lesson that a bank has pushed there is no new evidence, even if it has been renamed."""
        return document["id"] in self._pushed or bool(_PUSHED.fullmatch(document["name"]))

    def _chunks_path(self, theirs: str) -> str:
        return f"{self._path}/documents/{quote(theirs, safe='')}/segments"

    def _is_deleted(self, theirs: str) -> bool:
        """A list that changes while it is read may skip a document."""
        try:
            self._service.call("GET", self._chunks_path(theirs), page=1, limit=1)
        except NotFound:
            return True
        return False

    def _take(self, document: Json) -> bool:
        """Returns False if every chunk of it has been disabled."""
        name = document["name"]
        if (status := document.get("indexing_status") or "completed") != "completed":
            self._load.fail(name, InvalidInput(f"Dify has not finished indexing {name} ({status})."))
            return True
        try:
            listed = list(self._service.numbered(self._chunks_path(document["id"])))
        except (NotFound, Unavailable) as error:
            self._failures += 1
            if self._failures >= _MOST_FAILURES:
                raise
            self._load.fail(name, InvalidInput(f"{name}: {error}"))
            return True
        self._failures = 0
        listed.sort(key=lambda chunk: chunk.get("position") or 0)
        chunks = [(chunk["content"], chunk.get("answer")) for chunk in listed if not _is_disabled(chunk)]
        if listed and not chunks:
            return False
        earlier = self._known.get(document["id"])
        origin = self._load.origin(self._id(document, earlier), self._place + document["id"], digest(chunks))
        self._load.take(name, origin, earlier, partial(_page, document, chunks))
        return True

    def _id(self, document: Json, earlier: Origin | None) -> str:
        """Two documents there may have one name."""
        plain: str = clean(f"dify/{self._name}/{document['name']}")[:_LONGEST_ID]
        marked = f"{plain} ({document['id'][:8]})"
        if earlier and earlier.id in (plain, marked):
            return earlier.id
        name = marked if plain in self._ids else plain
        self._ids.add(name)
        return name


def _is_disabled(record: Json) -> bool:
    return record.get("enabled") is False


def _page(document: Json, chunks: list[tuple[str, str | None]]) -> Page:
    name = document["name"]
    title = pages.title_of_file(PurePath(name)) if PurePath(name).suffix.lower() in pages.FORMATS else name
    filled = [(text.replace("\r\n", "\n").strip(), answer) for text, answer in chunks if text.strip()]
    if not filled:
        raise InvalidInput(f"{name} holds no text.")
    prose = _joined([text for text, answer in filled if not answer])
    page = pages.from_text(prose, title, "dify") if prose else Page([], title, "dify")
    page.parts += [answer_row(row, [text], answer) for row, (text, answer) in enumerate(filled, 1) if answer]
    source = document.get("data_source_info")
    page.address = source.get("url") if isinstance(source, dict) else None
    return page


def _joined(chunks: list[str]) -> str:
    """Without what each repeats of the one before."""
    pieces = chunks[:1]
    for before, chunk in pairwise(chunks):
        lengths = range(min(len(before), len(chunk), _MOST_OVERLAP), _LEAST_OVERLAP - 1, -1)
        overlap = next((length for length in lengths if before.endswith(chunk[:length])), 0)
        pieces.append(chunk[overlap:] if overlap else f"\n\n{chunk}")
    return "".join(pieces)
