"""Gives a version to each run that names none. It is a job, so that no write waits for it.

A waiting run is grouped with the latest runs of the known versions. Those may move too, so a first guess is mended
once there are more runs to go by.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import Connection, Row, bindparam, delete, func, select, update

from afterwit.context import Context
from afterwit.records import digest
from afterwit.runtime import pace
from afterwit.store.jobs import Job
from afterwit.store.schema import fingerprints, traces
from afterwit.traces.versions import grouping, prompts, stated
from afterwit.traces.versions.grouping import Group
from afterwit.traces.versions.prompts import Prompt

WAITING = ""  # in `traces.app_version`, until the job has come to the run
JOB = "fingerprint"

_PREFIX = "auto-"
_EARLIER = "earlier runs"  # the row that says how far the runs have been read that were stored with no version
_GATHER_SECONDS = 5
_AT_ONCE = 300
_SETTLED = 20  # runs, from which a version is not merged into another
_RUNS_SHOWN = (60, 60, 60, *[_SETTLED] * 12)  # of each known version, the latest used first
_table = traces.c
_RUNS = select(_table.id, _table.version, _table.time, _table.body, _table.app_version)
_MOVE = update(traces).where(_table.id == bindparam("row"), _table.version == bindparam("as_read"))

Run = Row[*tuple[Any, ...]]


@dataclass
class _Changes:
    moves: list[tuple[Run, str | None]] = field(default_factory=list)
    noted: dict[str, dict[str, Any]] = field(default_factory=dict)  # rows of `fingerprints`, by name
    unused: set[str] = field(default_factory=set)


def at_first(body: Mapping[str, Any]) -> str | None:
    """What a run is stored with."""
    return stated.version(body) or (WAITING if any(_basis(body)) else None)


def after_merge(body: Mapping[str, Any], before: Run) -> str | None:
    version = at_first(body)
    is_same = version == WAITING and before.app_version and _basis(body) == _basis(before.body)
    return before.app_version if is_same else version


def _basis(body: Mapping[str, Any]) -> tuple[str | None, str]:
    return stated.model(body), body.get("system_prompt", "").strip()


def queue(ctx: Context, conn: Connection) -> None:
    ctx.enqueue(conn, JOB, delay=_GATHER_SECONDS)


def run(ctx: Context, job: Job) -> None:
    catch_up(ctx)


def catch_up(ctx: Context) -> None:
    """Give a version to every run that is there now. It may run beside the job, since it can be repeated."""
    with ctx.read() as conn:
        last = conn.scalar(select(func.max(_table.id)).where(_table.bank == ctx.bank))
    while last and _take_some(ctx, last):
        prompts.forget()
        pace.give_way()


def _take_some(ctx: Context, last: int) -> bool:
    """Returns whether there were any."""
    changes = _Changes()
    with ctx.read() as conn:
        noted = select(fingerprints.c.name, fingerprints.c.body).where(fingerprints.c.bank == ctx.bank)
        known: dict[str, Any] = dict(conn.execute(noted).all())
        earlier = known.pop(_EARLIER, {"read_to": 0, "is_done": False})
        some = _RUNS.where(_table.bank == ctx.bank).limit(_AT_ONCE)
        if earlier["is_done"]:
            waiting = some.where(_table.app_version == WAITING, _table.id <= last)
            runs = conn.execute(waiting.order_by(_table.time)).all()
        else:
            runs = conn.execute(some.where(_table.id > earlier["read_to"]).order_by(_table.id)).all()
            read_to = runs[-1].id if runs else earlier["read_to"]
            changes.noted[_EARLIER] = {"read_to": read_to, "is_done": len(runs) < _AT_ONCE}
        unknown = _unknown([run for run in runs if not run.app_version], known, changes)
        shown = _shown(ctx, conn, known, {prompt.model for prompt in unknown}, changes)
    _regroup(shown | unknown, known, changes)
    if changes.moves or changes.noted:
        with ctx.write() as conn:
            _store(ctx, conn, changes)
    return bool(runs) or not earlier["is_done"]


def _unknown(runs: Sequence[Run], known: dict[str, Any], changes: _Changes) -> dict[Prompt, Run]:
    """Those that must be grouped. The others name a version, can have none, or have a settled one's very prompt."""
    settled = {body["key"]: name for name, body in known.items() if body["is_settled"]}
    unknown = {}
    for run in runs:
        prompt = prompts.read(run.body, run.time)
        version = stated.version(run.body)
        if version or not (prompt.model or prompt.sentences):
            changes.moves.append((run, version))
        elif name := settled.get(grouping.key_alone(prompt)):
            changes.moves.append((run, name))
            changes.noted[name] = known[name] | {"last_run": run.id}
        else:
            unknown[prompt] = run
    return unknown


def _shown(
    ctx: Context, conn: Connection, known: dict[str, Any], models: set[str | None], changes: _Changes
) -> dict[Prompt, Run]:
    """The latest runs of the versions that these models have had."""
    names = [name for name, body in known.items() if body["model"] in models]
    names.sort(key=lambda name: -known[name]["last_run"])
    shown: dict[Prompt, Run] = {}
    for name, most in zip(names, _RUNS_SHOWN, strict=False):
        its_runs = _RUNS.where(_table.bank == ctx.bank, _table.app_version == name)
        runs = conn.execute(its_runs.order_by(_table.time.desc(), _table.id.desc()).limit(most)).all()
        settled = name if len(runs) >= _SETTLED else None
        unnamed = [run for run in runs if not stated.version(run.body)]
        shown |= {prompts.read(run.body, run.time, settled): run for run in unnamed}
        if not settled:
            changes.unused.add(name)  # unless a group takes it
    return shown


def _regroup(runs: dict[Prompt, Run], known: dict[str, Any], changes: _Changes) -> None:
    in_order = sorted(runs, key=lambda prompt: (prompt.time, runs[prompt].id))
    settled = {prompt.settled for prompt in in_order}
    for group, names in _named(list(grouping.groups(in_order)), runs, known):
        name = names[0]
        for prompt in group.prompts:
            stays = prompt.settled in names or (prompt.settled and name in settled)
            if not stays and runs[prompt].app_version != name:
                changes.moves.append((runs[prompt], name))
        body = {"key": group.key, "model": group.prompts[0].model, "is_settled": len(group.prompts) >= _SETTLED}
        changes.noted[name] = body | {"last_run": max(runs[prompt].id for prompt in group.prompts)}


def _named(groups: list[Group], runs: dict[Prompt, Run], known: dict[str, Any]) -> Iterator[tuple[Group, list[str]]]:
    """Each group, with the names that fall to it. The first is the one that it goes by."""
    heirs = _heirs(groups, runs)
    by_key = {body["key"]: name for name, body in known.items()}
    taken = set(heirs)
    for number, group in enumerate(groups):
        settled = [prompt.settled for prompt in reversed(group.prompts) if prompt.settled]
        others = Counter(runs[prompt].app_version for prompt in group.prompts).most_common()
        names = [name for name in dict.fromkeys([*settled, *dict(others)]) if heirs.get(name) == number]
        name = by_key.get(group.key) or _PREFIX + group.key[:8]
        while name in taken:
            name = _PREFIX + digest(name)[:8]
        taken.add(name)
        yield group, names or [name]


def _heirs(groups: list[Group], runs: dict[Prompt, Run]) -> dict[str, int]:
    """Where a version's runs have parted, its name stays with the group that has most of the earliest."""
    places: dict[str, list[tuple[Any, int, int]]] = {}
    for number, group in enumerate(groups):
        for run in map(runs.__getitem__, group.prompts):
            if run.app_version:
                places.setdefault(run.app_version, []).append((run.time, run.id, number))
    earliest = {name: sorted(found)[: len(found) // 3 + 1] for name, found in places.items()}
    return {name: Counter(number for *_, number in found).most_common(1)[0][0] for name, found in earliest.items()}


def _store(ctx: Context, conn: Connection, changes: _Changes) -> None:
    """A run that has changed since it was read is left for the next round."""
    moves = [(run, name) for run, name in changes.moves if name != run.app_version]
    if moves:
        rows = [{"row": run.id, "as_read": run.version, "app_version": name} for run, name in moves]
        conn.execute(_MOVE, rows)
    replaced = fingerprints.c.name.in_({*changes.noted, *changes.unused})
    conn.execute(delete(fingerprints).where(fingerprints.c.bank == ctx.bank, replaced))
    if changes.noted:
        rows = [{"bank": ctx.bank, "name": name, "body": body} for name, body in changes.noted.items()]
        conn.execute(fingerprints.insert(), rows)
