"""Takes pages into a bank, which may be remote: only those that have changed, and each whatever befalls the others."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from afterwit.errors import InvalidInput, NotFound
from afterwit.loading import folders, origins, pages
from afterwit.loading.names import File, Names, are_alike
from afterwit.loading.origins import Origin
from afterwit.loading.page import Page
from afterwit.memory.documents import Document
from afterwit.memory.retain import files
from afterwit.memory.retain.pipeline import Retained
from afterwit.records import Result, digest
from afterwit.text.unicode import clean

_READER = 1  # raise it when the same file would be read otherwise, so that it is read again
_DEFAULTS: tuple[Any, ...] = (None, "replace", "world", [], {})  # an option of such a value is as good as none
_BATCH_PAGES = 25
_BATCH_SIZE = 50_000  # characters


class Unread(Result):
    """A file that could not be loaded. If it was loaded before, its document stays as it was."""

    file: str
    message: str


class Loaded(Retained):
    """What a load did. `added`, `changed`, `unchanged` and `moved` count documents.

    `gone` are the documents whose sources are no more, and `pruned` those of them that were dropped.
    `skipped` are the files of other kinds, such as images.
    """

    added: int = 0
    changed: int = 0
    unchanged: int = 0
    moved: int = 0
    unreadable: list[Unread] = []
    skipped: list[str] = []
    gone: list[str] = []
    pruned: list[str] = []
    warnings: list[str] = []


class Kept(Result):
    """What became of one batch. `refused` says why, by a page's place in it."""

    retained: Retained | None
    refused: dict[int, str]


class Target(Protocol):
    """The operations of a bank that a load calls."""

    def _origins(self) -> list[Origin]: ...
    def _keep_pages(self, pages: list[dict[str, Any]], wait: bool) -> Kept: ...
    def _note_origins(self, origins: list[dict[str, Any]]) -> None: ...
    def document(self, document_id: str) -> Document: ...
    def erase(self, *, document_id: str) -> dict[str, int]: ...


class Load:
    """One import. `options` are those of `retain`, and `alone` says that it is of a single file."""

    def __init__(self, bank: Target, options: Mapping[str, Any], *, alone: bool = False) -> None:
        self._bank = bank
        self._options = {name: value for name, value in options.items() if name != "wait"}
        self._wait = options.get("wait", True)
        self._alone = alone
        self._batch: list[tuple[str, str, dict[str, Any]]] = []  # a page's file, what it counts as, and the page
        self._size = 0
        self._first_error: InvalidInput | None = None
        self._result: dict[str, Any] = Loaded(document_ids=[], facts=0, tier="local").model_dump()

    def origin(self, name: str, place: str | None, checksum: str, *how: Any) -> Origin:
        """`how` is whatever else decides the page's text."""
        given = {option: value for option, value in self._options.items() if value not in _DEFAULTS}
        if given.get("update_mode") == "append":  # the document is then no one file's
            return Origin(id=name)
        return Origin(id=name, place=place, checksum=checksum, options=digest(_READER, given, *how))

    def take(self, shown: str, origin: Origin, earlier: Origin | None, read: Callable[[], Page]) -> None:
        """`shown` is how the owner knows it. It is `read` only if it is not as it was `earlier`."""
        is_same = (
            earlier and origin.checksum and (earlier.checksum, earlier.options) == (origin.checksum, origin.options)
        )
        is_in_place = earlier and earlier.id == origin.id and origin.place in (None, earlier.place)
        awaits_operation = self._alone and not self._wait
        if is_same and is_in_place and not awaits_operation:
            self._result["unchanged"] += 1
            self._result["document_ids"].append(origin.id)
            return
        try:
            page = read()
        except InvalidInput as error:
            self.fail(shown, error)
            return
        self._result["warnings"] += page.notices
        items = page.items(origin.id or None, self._options | {"document_id": origin.id or None}, alone=self._alone)
        sent = {"items": items, "origin": origin.model_dump(), "was": earlier and earlier.id}
        outcome = "changed" if earlier else "added"
        if is_same:
            outcome = "unchanged" if is_in_place else "moved"
        self._batch.append((shown, outcome, sent))
        self._size += len(page.text)
        if len(self._batch) >= _BATCH_PAGES or self._size >= _BATCH_SIZE:
            self._send()

    def fail(self, shown: str, error: InvalidInput) -> None:
        self._first_error = self._first_error or error
        self._result["unreadable"].append(clean({"file": shown, "message": str(error)}))

    def _send(self) -> None:
        batch, self._batch, self._size = self._batch, [], 0
        if not batch:
            return
        kept = self._bank._keep_pages([sent for _, _, sent in batch], self._wait)
        for place, (shown, outcome, _) in enumerate(batch):
            if place in kept.refused:
                self.fail(shown, InvalidInput(f"{shown}: {kept.refused[place]}"))
            else:
                self._result[outcome] += 1
        if retained := kept.retained:
            self._result["document_ids"] += retained.document_ids
            self._result["facts"] += retained.facts
            self._result["operation_id"] = retained.operation_id or self._result["operation_id"]
            if not self._result["notice"]:
                self._result.update(tier=retained.tier, notice=retained.notice)

    def finish(self, gone: Sequence[str] = (), *, prune: bool = False, skipped: Sequence[str] = ()) -> Loaded:
        """It raises if nothing at all could be read."""
        self._send()
        if self._first_error and not self._result["document_ids"] and not gone:
            messages = [unread["message"] for unread in self._result["unreadable"]]
            raise type(self._first_error)("\n".join(messages))
        loaded = Loaded.model_validate(self._result | {"gone": gone, "skipped": clean(skipped)})
        return pruned(self._bank, loaded) if prune else loaded


def pruned(bank: Target, loaded: Loaded) -> Loaded:
    """Drop what this load found to be gone."""
    for name in loaded.gone:
        with suppress(NotFound):
            bank.erase(document_id=name)
    return loaded.model_copy(update={"pruned": loaded.gone})


def load_paths(
    bank: Target,
    paths: Iterable[str | os.PathLike[str]],
    encoding: str,
    options: Mapping[str, Any],
    prune: bool,
    progress: Callable[[int, int], None],
) -> Loaded:
    found = [folders.find(path) for path in paths]
    by_target = {folders.real(path): File(path, folder) for folder in found[::-1] for path in folder.files}
    listed = sorted(by_target.values(), key=lambda file: file.path)
    alone = len(listed) == 1 and all(folder.typed for folder in found)
    chosen_id = options.get("document_id")
    appends = options.get("update_mode") == "append"
    if not alone and (chosen_id or appends):
        raise InvalidInput("Each file is a document of its own, so document_id and append are for one file.")
    if prune and all(folder.typed for folder in found):
        raise InvalidInput("Pruning needs a folder or a glob.")

    raws = _piped(listed)

    def bytes_of(file: File) -> bytes:
        return raws[file.path] if file.path in raws else files.bytes_of(file.path)

    def read(file: File) -> Page:
        return pages.read(_shown(file.path, file.folder), bytes_of(file), encoding)

    def was(file: File, name: str) -> bool:
        with suppress(InvalidInput, NotFound):
            return are_alike(read(file).text, bank.document(name).text)
        return False

    for file in listed:
        with suppress(InvalidInput):  # it is named when its turn comes
            file.checksum = origins.checksum(bytes_of(file))
    known = bank._origins()
    names = Names(known, was)
    if chosen_id:
        listed[0].id = chosen_id
        listed[0].earlier = next((origin for origin in known if origin.id == chosen_id), None)
    else:
        names.give(found, listed)
    if names.left_behind:
        bank._note_origins([origin.model_dump() for origin in names.left_behind])

    load = Load(bank, options, alone=alone)
    for done, file in enumerate(listed, 1):
        place = None if file.path in raws else clean(str(file.path))
        origin = load.origin(file.id, place, file.checksum, encoding).model_copy(update={"encoding": encoding})
        load.take(_shown(file.path, file.folder), origin, file.earlier, partial(read, file))
        progress(done, len(listed))
    for folder in found:
        for path, message in folder.unreadable.items():
            load.fail(_shown(path, folder), InvalidInput(message))
    skipped = [_shown(path, folder) for folder in found for path in folder.skipped]
    return load.finish(names.gone(found), prune=prune, skipped=skipped)


def _piped(listed: list[File]) -> dict[Path, bytes]:
    """What can be read only once, such as /dev/stdin."""
    return {file.path: files.bytes_of(file.path) for file in listed if file.folder.typed and file.path.is_fifo()}


def _shown(path: Path, folder: folders.Folder) -> str:
    return str(clean(folder.typed or path.relative_to(folder.root.parent).as_posix()))
