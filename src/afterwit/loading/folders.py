"""Finds the files that a path, a folder or a glob names, and tells whether one is gone."""

# The functions of `os.path` answer False where those of `Path` raise, as for a folder that is closed to us.
# ruff: noqa: PTH110, PTH111, PTH112, PTH113, PTH207

import glob
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path, PurePath

from afterwit.errors import InvalidInput
from afterwit.loading.pages import FORMATS

_WILD = re.compile(r"[*?\[]")
# Hidden things, Office's lock files, and packages.
_IGNORED = re.compile(r"\..*|~\$.*|node_modules|__pycache__|__MACOSX|site-packages|Thumbs\.db|desktop\.ini")
_PAGE_ASSETS = "_files"  # ends the name of the folder that a browser saves beside a page


@dataclass
class Folder:
    """What one argument names. Its `files` are below `root`, and `pattern` is the rest of a glob.

    For a file that was named by itself, `typed` is its path as it was given.
    """

    root: Path
    pattern: tuple[str, ...] = ()
    typed: str | None = None
    files: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    unreadable: dict[Path, str] = field(default_factory=dict)

    def covers(self, path: Path) -> bool:
        """Whether a file at this path would be among those named."""
        if self.typed:
            return False
        for root, below in ((self.root, path), (real(self.root), real(path))):
            if below.is_relative_to(root):
                return _matches(below.relative_to(root).parts, self.pattern)
        return False


def is_other_kind(path: PurePath) -> bool:
    """Whether a folder's file of this name would be passed over."""
    return path.suffix.lower() not in FORMATS or any(_IGNORED.fullmatch(part) for part in path.parts[1:])


def real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # which, unlike `resolve`, bears a loop of links


def absolute(path: Path) -> Path:
    """Links stay in it, since `current` may lead to another release tomorrow."""
    if path.name == "..":
        return real(path)
    return real(path.parent) / path.name if ".." in path.parts else path.absolute()


def find(given: str | os.PathLike[str]) -> Folder:
    typed = os.fspath(given)
    if not typed or "\0" in typed:
        raise InvalidInput("Give the path of a file or a folder.")
    path = Path(typed if os.path.lexists(typed) else os.path.expanduser(typed))
    if os.path.isdir(path):
        folder = Folder(absolute(path))
        _take(folder, _walk(folder, folder.root, set()), any_kind=False)
    elif os.path.lexists(path):
        return Folder(absolute(path).parent, typed=Path(typed).as_posix(), files=[absolute(path)])
    elif _WILD.search(typed):
        folder = _globbed(path)
    else:
        raise InvalidInput(f"Cannot read {typed}: No such file or directory.")
    if folder.root in folder.unreadable:
        raise InvalidInput(folder.unreadable[folder.root])
    if not (folder.files or folder.unreadable):
        raise InvalidInput(f"{typed} has no file of text, Markdown, HTML, PDF, DOCX, XLSX or CSV.")
    return folder


def _globbed(path: Path) -> Folder:
    fixed = Path(*takewhile(lambda part: not _WILD.search(part), path.parts))
    for parent in path.parents:  # a folder's own name may have brackets
        if os.path.isdir(parent):
            fixed = max(fixed, parent, key=lambda folder: len(folder.parts))
            break
    folder = Folder(absolute(fixed), path.relative_to(fixed).parts)
    has_ending = bool(path.suffix) and not _WILD.search(path.suffix)
    if "**" in folder.pattern:
        below = _walk(folder, folder.root, set()) if os.path.isdir(folder.root) else iter(())
        found = [file for file in below if folder.covers(file)]
    else:
        found = []
        for name in sorted(glob.glob(str(Path(*folder.pattern)), root_dir=folder.root)):
            match = folder.root / name
            if not any(map(_IGNORED.fullmatch, set(Path(name).parts) - set(folder.pattern))):
                found += _walk(folder, match, set()) if os.path.isdir(match) else [match]
    _take(folder, iter(found), any_kind=has_ending)
    return folder


def _matches(parts: Sequence[str], pattern: Sequence[str]) -> bool:
    """A pattern that matches a folder matches all that is in it."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(parts[skipped:], pattern[1:]) for skipped in range(len(parts) + 1))
    return bool(parts) and fnmatch(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])


def _walk(folder: Folder, at: Path, above: set[Path]) -> Iterator[Path]:
    """It follows links, but not back to a folder that it is within."""
    here = real(at)
    if any(passed.is_relative_to(here) for passed in above):
        return
    try:
        names = {path.name for path in at.iterdir()}
    except OSError as error:
        folder.unreadable[at] = f"Cannot read {at}: {error.strerror}."
        return
    for name in sorted(names):
        page = name.removesuffix(_PAGE_ASSETS)
        is_assets = page != name and not names.isdisjoint({f"{page}.html", f"{page}.htm"})
        if _IGNORED.fullmatch(name) or is_assets:
            continue
        if os.path.isdir(at / name):
            yield from _walk(folder, at / name, above | {here})
        else:
            yield at / name


def _take(folder: Folder, found: Iterator[Path], *, any_kind: bool) -> None:
    """Each file once, and by its own path sooner than by a link's. A pipe or a device would never end."""
    real_root = real(folder.root)
    by_target: dict[Path, Path] = {}
    for path in found:
        target = real(path)
        is_special = os.path.exists(path) and not os.path.isfile(path)
        if is_special or not (any_kind or path.suffix.lower() in FORMATS):
            folder.skipped.append(path)
        elif target not in by_target or target == real_root / path.relative_to(folder.root):
            by_target[target] = path
    folder.files = sorted(by_target.values())


def is_gone(path: Path) -> bool:
    """Only if a folder that can be read shows that it is not there. A broken link may be to an unmounted disk."""
    for place in (path, *path.parents):
        try:
            place.lstat()
        except (FileNotFoundError, NotADirectoryError):
            continue
        except (OSError, ValueError):
            return False
        return place != path and os.path.exists(place)
    return False
