"""Stores traces. Whatever shares an id or an alias merges into one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import Connection, Row, bindparam, delete, insert, select, update

from afterwit.context import Context
from afterwit.errors import Conflict, NotFound
from afterwit.records import new_id
from afterwit.store import jobs, provenance
from afterwit.store.provenance import USER
from afterwit.store.schema import aliases, marks, reviews, traces
from afterwit.traces import merge
from afterwit.traces.merge import Account
from afterwit.traces.record import Feedback, Rating, Trace
from afterwit.traces.versions import fingerprints

_KNOWN = select(aliases.c.alias).where(
    aliases.c.bank == bindparam("bank"), aliases.c.alias.in_(bindparam("names", expanding=True))
)
_ADD = insert(traces).returning(traces.c.name, traces.c.id)
_ADD_ALIASES = insert(aliases)
_ROWS = select(traces).where(traces.c.id.in_(_KNOWN.with_only_columns(aliases.c.trace))).order_by(traces.c.id)
_GUARDED = ("input", "output", "user", "expected")
_EXPECTED_ROLE = "role of expected"  # among a run's writers, the role of whoever first gave its right answer
_SETTLE_SECONDS = 2  # a run that only the gate has seen is likely to be submitted next


@dataclass(frozen=True)
class Stored:
    row: int
    id: str
    trace: Trace
    version: int
    submitted: bool
    rating: Rating | None
    comment: str | None
    given: list[str]
    guided: bool = False
    owner_expects: bool = False  # whether its right answer is the owner's word, and not an app's

    @classmethod
    def unsaved(cls, trace: Trace, rating: Rating | None = None, comment: str | None = None) -> "Stored":
        """A run that is read like a stored one, and has no row."""
        return cls(0, trace.id or "", trace, 0, True, rating, comment, [])


class _Storable(NamedTuple):
    trace: Trace
    names: list[str]  # its id, then its aliases
    body: dict[str, Any]


def _stored(row: Row[Any]) -> Stored:
    fields = {"time": row.created_at, **row.body, "id": row.name, "app_version": row.app_version}
    trace = Trace.model_validate(fields)
    state = (row.version, row.submitted, row.rating, row.comment, row.given, row.guided)
    return Stored(row.id, row.name, trace, *state, owner_expects=(row.writers or {}).get(_EXPECTED_ROLE) == "admin")


def _writers(ctx: Context, body: dict[str, Any]) -> dict[str, str]:
    role = {_EXPECTED_ROLE: ctx.caller.role} if "expected" in body else {}
    return {**dict.fromkeys(body, ctx.caller.name), **role}


def by_row(conn: Connection, row: int) -> Stored | None:
    found = conn.execute(select(traces).where(traces.c.id == row)).first()
    return _stored(found) if found else None


def _rows(ctx: Context, conn: Connection, names: list[str]) -> list[Row[Any]]:
    return list(conn.execute(_ROWS, {"bank": ctx.bank, "names": names}))


def find(ctx: Context, conn: Connection, name: str) -> Stored | None:
    return next(map(_stored, _rows(ctx, conn, ctx.defense.spellings(name))), None)


def get(ctx: Context, conn: Connection, name: str) -> Stored:
    if stored := find(ctx, conn, name):
        return stored
    raise NotFound(f"There is no trace {name!r}.")


def save(
    ctx: Context, conn: Connection, trace: Trace, *, submitted: bool, given: list[str] | None = None
) -> tuple[int, str, bool]:
    """Merge `trace` into what is known of its run, and queue a review if that changed anything.

    Returns the row, the id, and whether it changed.
    """
    run = _storable(ctx, trace)
    if known := _rows(ctx, conn, run.names):
        return known[0].id, known[0].name, _merge_into(ctx, conn, known, run, submitted=submitted, given=given)
    [row] = _add(ctx, conn, [run], submitted=submitted, given=given)
    if submitted or "output" in run.body:
        jobs.enqueue_new(ctx.db, conn, ctx.bank, "review", [row], delay=0 if submitted else _SETTLE_SECONDS)
    return row, run.names[0], True


def _merge_into(
    ctx: Context, conn: Connection, known: list[Row[Any]], run: _Storable, *, submitted: bool, given: list[str] | None
) -> bool:
    """The first of the `known` rows takes in the others, and `run`. Returns whether that changed it."""
    first, *others = known
    body = _allowed(ctx, conn, known, run.body)
    if first.user and not run.trace.user:  # only its metadata names one
        body.pop("user", None)
    values = _merged(known, Account(body, submitted, _writers(ctx, body)), given)
    for other in others:
        _absorb(ctx, conn, first.id, other.id)
    rows = [{"bank": ctx.bank, "alias": name, "trace": first.id} for name in run.names]
    conn.execute(ctx.db.insert(aliases).on_conflict_do_nothing(), rows)

    changed = bool(others) or (values["body"], values["submitted"]) != (first.body, first.submitted)
    if changed or (values["given"], values["guided"]) != (first.given, first.guided):
        version = first.version + 1 if changed else first.version
        conn.execute(update(traces).where(traces.c.id == first.id).values(version=version, **values))
        if values["app_version"] == fingerprints.WAITING:
            fingerprints.queue(ctx, conn)
    if changed:
        ctx.cite(conn, traces, first.id, [(USER, user) for user in run.trace._users()])
    if changed and (values["submitted"] or "output" in values["body"]):
        ctx.enqueue(conn, "review", first.id, delay=0 if values["submitted"] else _SETTLE_SECONDS)
    return changed


def _storable(ctx: Context, trace: Trace) -> _Storable:
    if ctx.defense.on:
        trace = Trace.parse(ctx.defense.fields(trace.model_dump(mode="json", exclude_defaults=True)))
    body = trace.model_dump(mode="json", exclude_defaults=True, exclude={"id", "aliases"})
    if users := trace._users():
        body["user"] = users[0]
    return _Storable(trace, list(dict.fromkeys([trace.id or new_id(), *trace.aliases])), body)


def submit_new(ctx: Context, conn: Connection, sent: Sequence[Trace]) -> list[str | None]:
    """What `save` does, in five statements, for runs that are not known. Gives their ids, and None for the rest."""
    runs = [_storable(ctx, trace) for trace in sent]
    uses = Counter(name for run in runs for name in run.names)
    for batch in provenance.chunks(list(uses)):
        uses.update(conn.scalars(_KNOWN, {"bank": ctx.bank, "names": batch}).all())
    new = {run.names[0]: run for run in runs if all(uses[name] == 1 for name in run.names)}
    if new:
        jobs.enqueue_new(ctx.db, conn, ctx.bank, "review", _add(ctx, conn, list(new.values()), submitted=True))
    return [run.names[0] if run.names[0] in new else None for run in runs]


def _add(
    ctx: Context, conn: Connection, runs: list[_Storable], *, submitted: bool, given: list[str] | None = None
) -> list[int]:
    now = ctx.db.now()
    shared = {"bank": ctx.bank, "submitted": submitted, "version": 1, "created_at": now}
    shared |= {"given": list(dict.fromkeys(given or [])), "guided": given is not None}
    rows = [
        {"name": names[0], "body": body, "time": trace.time or now, "writers": _writers(ctx, body)}
        | {
            "user": body.get("user"),
            "conversation": trace.conversation,
            "app_version": fingerprints.at_first(body),
            **shared,
        }
        for trace, names, body in runs
    ]
    ids: dict[str, int] = dict(conn.execute(_ADD, rows).all())
    added = {ids[run.names[0]]: run for run in runs}
    named = [{"bank": ctx.bank, "alias": name, "trace": row} for row, run in added.items() for name in run.names]
    conn.execute(_ADD_ALIASES, named)
    if any(row["app_version"] == fingerprints.WAITING for row in rows):
        fingerprints.queue(ctx, conn)
    users = [(row, (USER, user)) for row, run in added.items() for user in run.trace._users()]
    provenance.note(ctx.db, conn, ctx.bank, traces, users)
    return list(added)


def _account(row: Row[Any]) -> Account:
    """Format 1 noted no writers, so what it was sent is no key's own."""
    unknown = {name: "" for name in _GUARDED if row.submitted and name in row.body}
    return Account(row.body, row.submitted, row.writers or unknown)


def _allowed(ctx: Context, conn: Connection, known: list[Row[Any]], body: dict[str, Any]) -> dict[str, Any]:
    """An app's key may add to a run, but what another gave stays."""
    if ctx.caller.role != "app":
        return body
    writer = ctx.caller.name
    accounts = [_account(row) for row in known]
    for name in _GUARDED:
        values = {account.body[name] for account in accounts if name in account.body}
        if len(values) > 1 and any(name in merge.others(account, writer) for account in accounts):
            raise Conflict(f"These ids name runs that differ in their {name}, and another key wrote that.")
    body, refused = merge.additions(body, merge.merged(accounts), writer)
    if refused:
        ctx.audit(conn, "trace.refused", fields=refused)
    return body


def _merged(known: list[Row[Any]], new: Account, given: list[str] | None) -> dict[str, Any]:
    """The columns of the row that is left."""
    account = merge.merged([*map(_account, known), new])
    rated = next((row for row in known if row.rating), known[0])
    return {
        **vars(account),
        "conversation": account.body.get("conversation"),
        "user": account.body.get("user"),
        "app_version": fingerprints.after_merge(account.body, known[0]),
        "time": datetime.fromisoformat(account.body["time"]) if "time" in account.body else known[0].created_at,
        "given": list(dict.fromkeys([*(name for row in known for name in row.given), *(given or [])])),
        "guided": given is not None or any(row.guided for row in known),
        "rating": rated.rating,
        "comment": rated.comment,
    }


def _absorb(ctx: Context, conn: Connection, kept: int, gone: int) -> None:
    ctx.remove(conn, reviews, conn.scalars(select(reviews.c.id).where(reviews.c.trace == gone)))
    conn.execute(update(aliases).where(aliases.c.trace == gone).values(trace=kept))
    conn.execute(update(marks).where(marks.c.trace == gone).values(trace=kept))
    provenance.move(ctx.db, conn, ctx.bank, traces, gone, kept)
    conn.execute(delete(traces).where(traces.c.id == gone))


def names(conn: Connection, row: int) -> list[str]:
    return list(conn.scalars(select(aliases.c.alias).where(aliases.c.trace == row).order_by(aliases.c.alias)))


def rate(ctx: Context, conn: Connection, name: str, feedback: Feedback) -> bool:
    """Record a like or a dislike, which reopens the review. Returns whether it was news."""
    stored = get(ctx, conn, name)
    feedback = Feedback.parse(ctx.defense.fields(feedback.model_dump()))
    if (stored.rating, stored.comment) == (feedback.rating, feedback.comment):
        return False
    conn.execute(update(traces).where(traces.c.id == stored.row).values(**feedback.model_dump()))
    reopen(ctx, conn, stored.row)
    return True


def reopen(ctx: Context, conn: Connection, row: int, delay: float = 0) -> None:
    conn.execute(update(traces).where(traces.c.id == row).values(version=traces.c.version + 1))
    ctx.enqueue(conn, "review", row, delay=delay)
