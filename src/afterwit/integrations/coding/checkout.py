"""One checkout's own files and history. A hook imports this, so it imports nothing heavy."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from afterwit.integrations.coding import git
from afterwit.integrations.coding.repository import Repository, short_hash
from afterwit.text import commits

_LARGEST = 200_000  # bytes of a file
_WALKED = 1000  # commits that are searched for a hash
_READ = 300  # commits whose messages are read
_PATTERNS = {
    "readme": ("[Rr][Ee][Aa][Dd][Mm][Ee]", "[Rr][Ee][Aa][Dd][Mm][Ee].*"),
    "instructions": (
        *("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/*.md", "CONTRIBUTING.md"),
        *(".cursorrules", ".cursor/rules/*.md*", ".github/copilot-instructions.md"),
    ),
}


def paths(root: Path, kinds: Collection[str] = tuple(_PATTERNS)) -> Iterator[tuple[Path, str]]:
    """The files that tell of a project, each with its kind."""
    for kind in kinds:
        for path in sorted(path for pattern in _PATTERNS[kind] for path in root.glob(pattern)):
            # A link may lead to any file of the user's, or to one that is read anyway.
            if path.is_file() and path.resolve() == path and path.suffix not in (".pdf", ".png", ".svg"):
                yield path, kind


def read(path: Path) -> str:
    if path.stat().st_size > _LARGEST:
        raise OSError(f"it is over {_LARGEST // 1000} kB")
    return path.read_text(encoding="utf-8-sig")


def redacted(text: str) -> str:
    from afterwit.text import secrets  # its patterns take long to compile, and most starts need none

    for start, end, kind in reversed(secrets.find(text)):
        text = f"{text[:start]}[REDACTED:{kind}]{text[end:]}"
    return text


class Checkout:
    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._root = repository.root

    def instructions(self, digests: Mapping[str, str]) -> dict[str, str | None]:
        """Each file's redacted text, or None if it still has that digest."""
        texts = {}
        for path, _ in paths(self._root, ["instructions"]):
            name = path.relative_to(self._root).as_posix()
            with suppress(OSError, UnicodeError):  # the worker says why
                text = read(path)
                if text.strip():
                    texts[name] = None if digests.get(name) == short_hash(text) else redacted(text)
        return texts

    def lacks(self, shas: Collection[str]) -> set[str]:
        """Only the latest commits are walked, for speed. What the clone has from before those counts as its history."""
        if not shas or not self._repository.has_git:
            return set(shas)
        walked = self._times(f"-{_WALKED}", "HEAD", "--")
        rest = set(shas) - {sha for sha, _ in walked}
        is_shallow = self._repository.is_shallow
        if not rest or (len(walked) < _WALKED and not is_shallow):
            return rest
        in_store = self._times("--no-walk", "--ignore-missing", "--stdin", stdin=[f"{sha}^{{commit}}" for sha in rest])
        oldest = min((time for _, time in walked), default=0)
        is_older = {sha: time <= oldest for sha, time in in_store}
        return {sha for sha in rest if not is_older.get(sha, is_shallow)}

    def _times(self, *arguments: str, stdin: Sequence[str] = ()) -> list[tuple[str, int]]:
        """The short hash and the time of each commit that `git rev-list` gives."""
        lines = git.ask(self._root, "rev-list", "--timestamp", *arguments, stdin=stdin).splitlines()
        return [(sha[:7], int(time)) for time, sha in map(str.split, lines)]

    def messages(self) -> dict[str, str]:
        """Of the latest commits that may give a reason, or revert another, redacted."""
        log = git.log(self._root, f"-{_READ}", "HEAD") if self._repository.has_commits else []
        room = {"revert": 30, "decision": 10, "explained": 20}
        messages = {}
        for commit in log:
            kind = commits.kind(commit.message)
            if kind and room[kind]:
                messages[commit.sha[:7]] = redacted(commit.message)
                room[kind] -= 1
        return messages
