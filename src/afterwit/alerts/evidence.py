"""What the kinds of alert have in common: the runs that show a trouble, and when a string of faults is over."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from afterwit.alerts import storage
from afterwit.alerts.storage import MOST_RUNS, Trouble, Usage
from afterwit.context import Context
from afterwit.memory.guidance.lessons import Lesson
from afterwit.review.result import FROM_OWNER, Found
from afterwit.store.schema import facts, findings, traces
from afterwit.store.types import AnyRow
from afterwit.text.unicode import language

_CLEAN_RUNS = 10  # at the least, before a trouble is over
_BY_CHANCE = 0.001  # that so many clean runs come in a row while it lasts
_NEW_VERSION = 0.2  # its greatest share of the runs before a trouble
_MOST = 0.8
_RUNS_BEFORE = 200


def shown_by(ctx: Context, conn: Connection, runs: Sequence[int], **fields: Any) -> Trouble:
    """The trouble that these rows of `traces` show. They are in order of time, and there is one at least."""
    columns = select(traces.c.name, traces.c.time, traces.c.app_version).order_by(traces.c.time, traces.c.id)
    rows = conn.execute(columns.where(traces.c.id.in_(runs[-MOST_RUNS:]))).all()
    asked = conn.scalar(select(traces.c.body["input"].as_string()).where(traces.c.id == runs[-1])) or ""
    began = conn.execute(select(traces.c.time).where(traces.c.id == runs[0])).scalar_one()
    known = {"since": began, "until": rows[-1].time, "count": len(runs), "runs": storage.keys_of(rows)}
    known["language"] = ctx.config.language or language(asked[:1000])
    known["app_version"] = _version_that_came(ctx, conn, rows, began)
    return Trouble.model_validate(known | fields)


def _version_that_came(ctx: Context, conn: Connection, runs: Sequence[AnyRow], began: datetime) -> str | None:
    """The one that most of these runs have, if few of the runs before them had it."""
    [(version, count)] = Counter(run.app_version for run in runs).most_common(1)
    if not version or count < _MOST * len(runs):
        return None
    in_bank = traces.c.bank == ctx.bank
    first_of_version = select(traces.c.time).where(in_bank, traces.c.app_version == version).order_by(traces.c.time)
    released = conn.execute(first_of_version.limit(1)).scalar_one()
    earlier = select(traces.c.app_version, traces.c.time).where(in_bank, traces.c.time < began)
    before = conn.execute(earlier.order_by(traces.c.time.desc()).limit(_RUNS_BEFORE)).all()
    if not before:
        return None
    is_just_out = released > before[-1].time
    is_rare = sum(run.app_version == version for run in before) <= _NEW_VERSION * len(before)
    return str(version) if is_just_out or is_rare else None


def carried_on(old: Trouble, new: Trouble) -> Trouble:
    """With today's counts. It keeps its first runs, which are those that the owner was sent."""
    runs = list(dict.fromkeys([*old.runs[: MOST_RUNS // 2], *reversed(new.runs), *old.runs]))[:MOST_RUNS]
    return new.model_copy(update={"runs": sorted(runs), "language": old.language, "app_version": old.app_version})


def has_stopped(faulty: Sequence[bool]) -> bool:
    """Whether the clean runs at the end are more than chance would give, at the share of faults before them."""
    clean = next((count for count, is_faulty in enumerate(reversed(faulty)) if is_faulty), len(faulty))
    if clean == len(faulty):
        return clean >= _CLEAN_RUNS
    share = sum(faulty) / (len(faulty) - clean + 2)  # the 2 keeps a few faults from counting as a sure thing
    return clean >= _CLEAN_RUNS and (1 - share) ** clean < _BY_CHANCE


def usage(ctx: Context, conn: Connection, runs: Sequence[int], lesson: Lesson | None = None) -> Usage | None:
    """Whether guidance gave these runs the lesson, or the owner's fact that they went against. None if neither is."""
    latest = runs[-MOST_RUNS:]
    ignored = {} if lesson else _owners_words(conn, latest)
    counts: Counter[str] = Counter()
    for run in conn.execute(select(traces.c.id, traces.c.guided, traces.c.given).where(traces.c.id.in_(latest))).all():
        if not lesson and run.id not in ignored:
            continue
        if not run.guided:
            counts["unasked"] += 1
            continue
        of_facts = select(facts.c.text, facts.c.metadata).where(facts.c.bank == ctx.bank, facts.c.name.in_(run.given))
        given = conn.execute(of_facts).all()
        if lesson:
            taught = {*run.given, *(fact.metadata.get("lesson") for fact in given)}
            was_given = not taught.isdisjoint([lesson.id, *lesson.merged])
        else:
            was_given = any(ignored[run.id] in fact.text for fact in given)
        counts["given" if was_given else "missed"] += 1
    return Usage(**counts) if counts else None


def _owners_words(conn: Connection, runs: Sequence[int]) -> dict[int, str]:
    """For each run that contradicts a fact of the owner's, what that says."""
    rows = conn.execute(select(findings.c.trace, findings.c.body).where(findings.c.trace.in_(runs)))
    found_in = [(row.trace, Found.model_validate(row.body)) for row in rows]
    against = [(run, found) for run, found in found_in if found.source in FROM_OWNER and found.kind == "fact_error"]
    return {run: found.finding.evidence or "" for run, found in against}
