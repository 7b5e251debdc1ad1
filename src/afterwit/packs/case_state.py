"""A case is a function of its document and of what people have decided. So any step can be undone."""

from collections import Counter
from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from typing import Any, get_args

from afterwit.inbox.records import Level
from afterwit.memory.guidance.lessons import AFTERWIT
from afterwit.packs.pack import Changes, Fix, Pack, Problem, Scan
from afterwit.packs.presentation import Passage
from afterwit.records import Result, digest
from afterwit.text.edits import rebased

GOAL = "goal"
_LONGEST_VALUE = 12  # characters of a text that is only ever replaced whole, as a date is
_AGAIN = "+"  # after the identity of a problem that has come back, and so is a new question
_PASSES = 5  # one fix may call for another, but two must not undo each other for ever


class Edit(Result):
    path: str
    before: Any
    after: Any


class Change(Result):
    """Something done to the document: by `afterwit`, from its own evidence, or by a person's answer.

    `edits` are of its fields, and `passages` show it in words.
    """

    id: str
    text: str
    by: str
    question_id: str | None = None
    edits: list[Edit]
    passages: list[Passage] = []


class CaseDecision(Result):
    """An answer, or a fix that was undone. `settles` names the problem or the fix, and `asked` its very words.

    `replaced` has the texts that its changes were made to.
    """

    settles: str
    question_id: str | None = None
    text: str = ""
    by: str = ""
    changes: dict[str, Any] = {}
    replaced: dict[str, str] = {}
    asked: str = ""
    about: list[str] = []
    ends: bool = False


def _keys(path: str) -> list[str]:
    """Of a JSON Pointer."""
    return [key.replace("~1", "/").replace("~0", "~") for key in path.split("/")[1:]]


def value_at(scan: Scan, path: str) -> Any:
    value: Any = scan.goal if path == GOAL else scan.document
    for key in _keys(path):
        if isinstance(value, list):
            value = value[int(key)] if key.isdecimal() and int(key) < len(value) else None
        else:
            value = value.get(key) if isinstance(value, dict) else None
    return deepcopy(value)


def edits(scan: Scan, changes: Changes) -> list[Edit]:
    """A path that ends in /- adds its items to a list, however long that is by then."""
    wanted = []
    for path, value in changes.items():
        whole = path.removesuffix("/-")
        before = value_at(scan, whole)
        wanted.append(
            Edit(path=whole, before=before, after=deepcopy(value if whole == path else [*(before or []), *value]))
        )
    return [edit for edit in wanted if edit.before != edit.after]


def changed(scan: Scan, changes: Changes) -> Scan:
    document, goal = deepcopy(scan.document), scan.goal
    for edit in edits(scan, changes):
        if edit.path == GOAL:
            goal = edit.after or ""
            continue
        *parents, last = _keys(edit.path)
        holder: Any = document
        for key in parents:
            holder = holder[int(key)] if isinstance(holder, list) else holder.setdefault(key, {})
        if edit.after is None and isinstance(holder, dict):
            holder.pop(last, None)
        else:
            holder[int(last) if isinstance(holder, list) else last] = edit.after
    return replace(scan, document=document, goal=goal)


def identity(scan: Scan, key: str, about: Iterable[str]) -> str:
    """Of a problem with its evidence."""
    return f"{key}@{digest([value_at(scan, path) for path in about])[:10]}"


def wording(problem: Problem) -> str:
    """The same for as long as the person would be asked the very same."""
    return digest(problem.key, problem.text, [(choice.label, list(choice.changes)) for choice in problem.choices])[:16]


@dataclass
class State:
    pack: Pack
    scan: Scan
    undone: set[str]
    done: list[Change] = field(default_factory=list)
    steps: list[tuple[Scan, Scan]] = field(default_factory=list)  # before and after each of those
    settled: set[str] = field(default_factory=set)
    mended: Counter[str] = field(default_factory=Counter)  # problems that a later answer may bring back
    problems: dict[str, Problem] = field(default_factory=dict)  # by identity, the widest first
    ended: bool = False

    def fix(self, findings: Iterable[Fix | Problem], cause: str = "") -> None:
        for fix in (finding for finding in findings if isinstance(finding, Fix)):
            name = digest(fix.key, cause)[:8]
            if name not in self.undone and (new := edits(self.scan, fix.changes)):
                self._make(Change(id=name, text=fix.text, by=AFTERWIT, edits=new))

    def _make(self, change: Change) -> None:
        before = self.scan
        self.scan = changed(before, {edit.path: edit.after for edit in change.edits})
        self.done.append(change)
        self.steps.append((before, self.scan))

    def check(self) -> None:
        for _ in range(_PASSES):
            done_before = len(self.done)
            problems: list[Problem] = []
            for check in self.pack.checks:
                findings = list(check(self.scan))
                problems += [finding for finding in findings if isinstance(finding, Problem)]
                self.fix(findings)
            if len(self.done) == done_before:
                break
        problems.sort(key=lambda problem: get_args(Level).index(problem.level))
        identities = ((identity(self.scan, problem.key, problem.about), problem) for problem in problems)
        named = {name + _AGAIN * self.mended[name]: problem for name, problem in identities}
        self.problems = (
            {}
            if self.ended
            else {name: one for name, one in named.items() if self.settled.isdisjoint([name, wording(one)])}
        )

    def decide(self, decision: CaseDecision) -> None:
        """Apply an answer, then what depends on it, and then scan again."""
        before = self.scan.document
        new = edits(self.scan, {path: self._rebased(decision, path) for path in decision.changes})
        self.ended |= decision.ends
        if new:
            question = decision.question_id
            self._make(Change(id=question or "", text=decision.text, by=decision.by, question_id=question, edits=new))
        # The person has seen the values that they gave, so those are settled too.
        now = identity(self.scan, decision.settles.rpartition("@")[0], decision.about)
        self.settled.add(now)
        if new and now != (was := decision.settles.rstrip(_AGAIN)):
            self.mended[was] += 1
        else:
            self.settled |= {decision.settles, decision.asked}
        paths = [edit.path for edit in new]
        dependencies = self.pack.dependencies
        touched = [pattern for pattern in dependencies if any(fnmatchcase(path, pattern) for path in paths)]
        for follow in dict.fromkeys(dependencies[pattern] for pattern in touched):
            self.fix(follow(self.scan, before), decision.settles)
        self.check()

    def _rebased(self, decision: CaseDecision, path: str) -> Any:
        """An answer changed some words of a text. It must not bring back others that have since been undone."""
        new, now, old = decision.changes[path], value_at(self.scan, path), decision.replaced.get(path)
        is_prose = old and isinstance(new, str) and isinstance(now, str) and len(old) > _LONGEST_VALUE
        return rebased(old, new, now) if old and is_prose and now != old else new


def derive(pack: Pack, scan: Scan, decisions: list[CaseDecision]) -> State:
    state = State(pack, scan, {decision.settles for decision in decisions if not decision.question_id})
    state.check()
    for decision in decisions:
        if decision.question_id:
            state.decide(decision)
    return state


def strings(document: object) -> Iterator[str]:
    if isinstance(document, dict | list):
        for value in document.values() if isinstance(document, dict) else document:
            yield from strings(value)
    elif isinstance(document, str):
        yield document
