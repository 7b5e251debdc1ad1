"""Makes a diff of the owner's files from some fixes. It reads those files, and writes nothing."""

import difflib
import io
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from afterwit.errors import InvalidInput
from afterwit.fixes import source_edits
from afterwit.fixes.records import Edit, Fix, LeftOut, Patch
from afterwit.fixes.source_edits import Change
from afterwit.loading import origins
from afterwit.loading.origins import Origin
from afterwit.memory.retain import files

_TEXT = ("markdown", "text")
_MARKED_UP = {"html": source_edits.in_html, "csv": source_edits.in_csv}
_NO_NEWLINE = b"\n\\ No newline at end of file\n"
_CHANGED = "It has changed since it was loaded. Load it again first."


class _Refused(Exception):
    """Says why none of a document's edits can be made."""


@dataclass
class _Patcher:
    """`text_of` gives a document's text."""

    origins: dict[str, Origin]
    text_of: Callable[[str], str]
    left_out: list[LeftOut] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    edited: dict[Path, tuple[bytes, bytes]] = field(default_factory=dict)
    root: Path | None = None

    def leave_out(self, edits: list[tuple[str, Edit]], reason: str) -> None:
        self.left_out += [LeftOut(fix_id=name, edit=edit, reason=reason) for name, edit in edits]

    def patch(self, document: str | None, edits: list[tuple[str, Edit]]) -> None:
        try:
            origin, path, raw = self._file(document)
            source = _decoded(raw, origin.encoding)
        except _Refused as refusal:
            self.leave_out(edits, str(refusal))
            return
        loaded = self.text_of(origin.id)
        changes: list[Change] = []
        for name, edit in edits:
            if origin.format in _TEXT:
                change = source_edits.in_text(source, loaded, edit)
            else:
                change = _MARKED_UP[origin.format or ""](source, edit) if edit.old else None
            if reason := _why_not(edit, change, changes, origin.encoding):
                self.leave_out([(name, edit)], reason)
            elif change and change not in changes:
                changes.append(change)
        # From the end, so that offsets hold. Additions at one place keep their order.
        changes.sort(key=lambda change: (change.start, change.end))
        for change in reversed(changes):
            source = source[: change.start] + change.text + source[change.end :]
        if changes:
            self.edited[path] = raw, source.encode(origin.encoding)
            self.root = self.root or _repository(path)

    def _file(self, document: str | None) -> tuple[Origin, Path, bytes]:
        origin = self.origins.get(document or "")
        if not origin or not origin.path:
            raise _Refused("It was not loaded from a file here.")
        if origin.format not in (*_TEXT, *_MARKED_UP):
            raise _Refused("It is not a text file.")
        if not (path := origins.file_of(origin)):
            raise _Refused("Its file is no longer here, or has changed.")
        try:
            raw = files.bytes_of(path)
        except InvalidInput as error:
            raise _Refused(str(error)) from None
        if origins.checksum(raw) != origin.checksum:
            self.changed.append(origin.id)
            raise _Refused(_CHANGED)
        path = path.resolve()  # git patches no file through a link
        if self.edited and _repository(path) != self.root:
            raise _Refused("It is in another repository. Pick its fix for a patch of its own.")
        return origin, path, raw


def _decoded(raw: bytes, encoding: str) -> str:
    source = raw.decode(encoding)
    if b"\0" in raw or source.encode(encoding) != raw:
        raise _Refused("Its encoding is one that a patch cannot keep.")
    return source


def _why_not(edit: Edit, change: Change | None, others: list[Change], encoding: str) -> str | None:
    if not change:
        return (
            "Its old words do not stand just once in the file." if edit.old else "Its place in the file is not known."
        )
    if any(other != change and other.start < change.end and change.start < other.end for other in others):
        return "Another fix changes the same words."
    try:
        change.text.encode(encoding)
    except UnicodeEncodeError:
        return "The file's encoding cannot hold the new words."
    return None


def _repository(path: Path) -> Path | None:
    return next((folder for folder in path.parents if (folder / ".git").exists()), None)


def make(
    fixes: Sequence[Fix], known: list[Origin], text_of: Callable[[str], str], *, picked: bool, only: str | None = None
) -> Patch:
    """Users' words go into a repository only if the owner has `picked` their fix. `only` names a document."""
    patcher = _Patcher({origin.id: origin for origin in known}, text_of)
    by_document: dict[str | None, list[tuple[str, Edit]]] = {}
    for fix in fixes:
        for edit in (edit for edit in fix.edits if only in (None, edit.document or edit.page)):
            if edit.wording == "users" and not picked:
                patcher.leave_out([(fix.id, edit)], "It has users' words. Read them, and then pick this fix by its id.")
            else:
                by_document.setdefault(edit.document, []).append((fix.id, edit))
    for document, edits in by_document.items():
        patcher.patch(document, edits)
    root = patcher.root or _common_folder(list(patcher.edited))
    named = {path.relative_to(root).as_posix(): texts for path, texts in sorted(patcher.edited.items())}
    diff = b"".join(line for name, (old, new) in named.items() for line in _diff(name, old, new))
    return Patch(diff=diff, root=str(root), files=list(named), changed=patcher.changed, left_out=patcher.left_out)


def _common_folder(paths: list[Path]) -> Path:
    """For files that are in no repository."""
    here = Path.cwd().resolve()
    if all(path.is_relative_to(here) for path in paths):
        return here
    return Path(os.path.commonpath([path.parent for path in paths]))


def _diff(name: str, old: bytes, new: bytes) -> Iterator[bytes]:
    before, after = _quoted(f"a/{name}"), _quoted(f"b/{name}")
    ending = b"\t" if " " in name else b""  # by which other tools tell where a name with a space ends
    yield b"diff --git %s %s\n--- %s%s\n+++ %s%s\n" % (before, after, before, ending, after, ending)
    hunks = difflib.diff_bytes(difflib.unified_diff, io.BytesIO(old).readlines(), io.BytesIO(new).readlines())
    for line in list(hunks)[2:]:
        yield line if line.endswith(b"\n") else line + _NO_NEWLINE


def _quoted(name: str) -> bytes:
    """As git writes a name that holds a quote, a backslash or a control character."""
    raw = os.fsencode(name)
    escaped = re.sub(rb'[\x00-\x1f"\\\x7f]', lambda odd: b"\\%03o" % ord(odd[0]), raw)
    return raw if escaped == raw else b'"%s"' % escaped
