"""Which document each file is. A file is known by its place, whatever the working directory, and keeps its id.

A new file's id is its path from the folder that was named, with that folder's name, as in `help/billing/refunds.md`.
A file that is named by itself has its path as typed.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path, PurePath

from afterwit.loading.folders import Folder, absolute, is_gone, real
from afterwit.loading.origins import Origin
from afterwit.text.tokens import terms
from afterwit.text.unicode import clean

_ALIKE = 0.5  # the share of their words that two versions of a page have in common
_MOVED = 0.5  # the share of a folder's files that must be here, unchanged, for this to be that folder


@dataclass
class File:
    """`earlier` is the document that it was. `checksum` is empty if it cannot be read."""

    path: Path
    folder: Folder
    checksum: str = ""
    id: str = ""
    earlier: Origin | None = None

    @property
    def below(self) -> PurePath:
        return self.path.relative_to(self.folder.root)


def are_alike(one: str, other: str) -> bool:
    ours, theirs = set(terms(one)), set(terms(other))
    return 2 * len(ours & theirs) >= _ALIKE * (len(ours) + len(theirs))


class Names:
    """Gives files their ids. `was` says whether a file is a later version of the document of this id."""

    def __init__(self, origins: list[Origin], was: Callable[[File, str], bool]) -> None:
        self._by_id = {origin.id: origin for origin in origins}
        self._unclaimed = {origin.id: path for origin in origins if (path := origin.path)}
        self._was = was
        self._given: dict[str, Path] = {}
        self.left_behind: list[Origin] = []  # of a folder that has moved, at the places that they would now have

    def give(self, folders: list[Folder], files: list[File]) -> None:
        file_names = {path.name for file in files for path in (file.path, real(file.path))}
        by_place = {real(path): name for name, path in self._unclaimed.items() if path.name in file_names}
        for file in files:
            if name := by_place.get(real(file.path)):
                self._claim(file, name)
                self._name(file, name)
        for folder in folders:
            new = [file for file in files if file.folder is folder and not file.id]
            if new and not folder.typed:
                self._follow_folder(folder, new)
                self._follow_files(folders, new)
            prefix = self._prefix(folder) if new and not folder.typed else PurePath()
            for file in new:
                self._name(file, self._new_name(file, folder.typed or (prefix / file.below).as_posix()))

    def gone(self, folders: list[Folder]) -> list[str]:
        """The documents that were loaded from these folders, and whose files are no longer there."""
        covered = {name: path for name, path in self._unclaimed.items() if any(at.covers(path) for at in folders)}
        return sorted(name for name, path in covered.items() if is_gone(path))

    def _claim(self, file: File, name: str) -> None:
        file.earlier = self._by_id[name]
        self._unclaimed.pop(name, None)

    def _name(self, file: File, name: str) -> None:
        file.id = name
        self._given[name] = file.path

    def _lost(self, among: Iterable[str]) -> dict[str, list[str]]:
        """By checksum, those of these documents whose files are gone."""
        lost: dict[str, list[str]] = {}
        for name in among:
            if is_gone(self._unclaimed[name]):
                lost.setdefault(self._by_id[name].checksum, []).append(name)
        return lost

    def _follow_folder(self, folder: Folder, new: list[File]) -> None:
        """A folder that was moved or renamed, or checked out on another machine, keeps its documents."""
        lost = self._lost(self._unclaimed)
        roots: Counter[Path] = Counter()
        for file in new:
            depth = len(file.below.parts)
            paths = (self._unclaimed[name] for name in lost.get(file.checksum, ()))
            roots.update(path.parents[depth - 1] for path in paths if path.parts[-depth:] == file.below.parts)
        for root, unchanged in roots.most_common(1):
            own = {name: path for name, path in self._unclaimed.items() if path.is_relative_to(root)}
            if unchanged < _MOVED * len(own) or not is_gone(root):
                return
            by_path = {file.path: file for file in new}
            for name, path in own.items():
                moved = folder.root / path.relative_to(root)
                if moved in by_path:
                    self._claim(by_path[moved], name)
                else:
                    self._unclaimed[name] = moved
                    self.left_behind.append(self._by_id[name].model_copy(update={"place": str(moved)}))

    def _follow_files(self, folders: list[Folder], new: list[File]) -> None:
        """A file that was renamed within what is being loaded keeps its document."""
        lost = self._lost(self.gone(folders))
        for file in new:
            if not file.earlier and lost.get(file.checksum):
                self._claim(file, lost[file.checksum].pop(0))

    def _prefix(self, folder: Folder) -> PurePath:
        """The folder's name, after as many of its parents' as set it apart from other folders of the bank."""
        placed = self._unclaimed | self._given
        for prefix in _endings(folder.root):
            start = f"{prefix.as_posix()}/"
            namesakes = {name.removeprefix(start): path for name, path in placed.items() if name.startswith(start)}
            if all(real(path) == real(folder.root / rest) for rest, path in namesakes.items()):
                return prefix
        return folder.root

    def _new_name(self, file: File, wanted: str) -> str:
        if not file.earlier and (name := self._placeless(file, wanted)):
            self._claim(file, name)
            return name
        longer = [ending.as_posix() for ending in _endings(file.path) if len(ending.as_posix()) > len(wanted)]
        choices: list[str] = clean([wanted, *longer, file.path.as_posix()])
        for name in choices:
            holder = self._by_id.get(name)
            if name in self._given:
                continue
            # The same path as typed, and its old file is no more: it has moved.
            if file.folder.typed == name and name in self._unclaimed and is_gone(self._unclaimed[name]):
                self._claim(file, name)
            if not holder or holder is file.earlier:
                return name
        return file.earlier.id if file.earlier else choices[-1]

    def _placeless(self, file: File, wanted: str) -> str | None:
        """The document that has its id, or that release 0.1.0 kept under its path as it was typed then."""
        spellings = [file.path.as_posix(), *(ending.as_posix() for ending in reversed(_endings(file.path)))]
        climbing = ["../" * steps + name for name in spellings[1:] for steps in range(1, len(file.path.parts))]
        for name in (wanted, *spellings, *climbing):
            origin = self._by_id.get(name)
            if not origin or origin.place or name in self._given:
                continue
            if name == wanted:
                return name
            if not origin.format and (real(absolute(Path(name))) == real(file.path) or self._was(file, name)):
                return name
        return None


def _endings(path: Path) -> list[PurePath]:
    """Its last part, its last two, and so on."""
    return [PurePath(*path.parts[-count:]) for count in range(1, len(path.parts))]
