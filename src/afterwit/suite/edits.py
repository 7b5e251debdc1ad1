"""The owner's own tests, and their changes to the others."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Connection

from afterwit.context import Context
from afterwit.errors import Conflict, InvalidInput, NotFound
from afterwit.records import Input, digest, new_id
from afterwit.review import rubric, wording
from afterwit.store.provenance import forget_sources, made_from
from afterwit.store.schema import attempts, tests, wordings
from afterwit.suite import storage
from afterwit.suite.drafts import name_of
from afterwit.suite.records import Asking, Askings, Demands, NewTest, Several
from afterwit.suite.storage import ACTIVE, CONFIRMED, DELETED, MUTED, REAL, WRITTEN, StoredTest


class TestEdit(Input):
    """A list takes the place of the one that the test has, and an empty `route` takes that away."""

    must_state: Several | None = None
    must_not_state: Several | None = None
    must_call: Several | None = None
    must_not_call: Several | None = None
    must_follow: Several | None = None
    must_avoid: Several | None = None
    route: str | None = None
    may_refuse: bool | None = None
    add_wordings: Askings = []
    remove_wordings: list[str] = []
    muted: bool | None = None


def add(ctx: Context, new: Sequence[NewTest], *, replace: bool = False) -> list[str]:
    """Returns their ids. With `replace`, one takes the place of the owner's test that has its id."""
    screened = [NewTest.parse(ctx.defense.fields(test.model_dump(mode="json"))) for test in new]
    names = []
    with ctx.write() as conn:
        for test in screened:
            _check_types(ctx, test)
            name = test.id or new_id()[:10]
            taken = storage.load(ctx, conn, tests.c.name == name)
            if taken and not replace:
                raise Conflict(f"There is a test {name!r} already.")
            if taken and taken[0].row.source != "owner":  # it was exported from here, and follows its source
                continue
            if taken:
                _replace(ctx, conn, taken[0], test)
            else:
                _add(ctx, conn, name, test)
            names.append(name)
        if names:
            ctx.audit(conn, "test.add", tests=len(names))
    return names


def _add(ctx: Context, conn: Connection, name: str, test: NewTest) -> None:
    identity = {"name": name, "source": "owner", "origin": f"owner:{digest(name)}"}
    now = ctx.db.now()
    row = ctx.add(conn, tests, [], settled_at=now, created_at=now, **_columns(test), **identity)
    _add_wordings(ctx, conn, row, test.wordings, set())


def _columns(test: NewTest) -> dict[str, Any]:
    body = {"demands": test._demands().model_dump(exclude_defaults=True), "guidance": test.guidance}
    return {"body": body, "edit": {}, "status": MUTED if test.muted else ACTIVE}


def _replace(ctx: Context, conn: Connection, old: StoredTest, test: NewTest) -> None:
    """In its place, so that its earlier results stay."""
    settled_at = old.row.settled_at if old.demands().must_state == test.must_state else ctx.db.now()
    storage.change(conn, old.row, settled_at=settled_at, **_columns(test))
    bodies = [asking.model_dump(mode="json") for asking in test.wordings]
    storage.remove_wordings(ctx, conn, (row for row in old.rows if row.body not in bodies))
    _add_wordings(ctx, conn, old.row.id, test.wordings, {row.name for row in old.rows if row.body in bodies})


def _add_wordings(ctx: Context, conn: Connection, test: int, new: Sequence[Asking], taken: set[str]) -> None:
    for asking in new:
        name = digest(WRITTEN, name_of(asking))[:10]
        if name not in taken:
            storage.add_wording(ctx, conn, test, name, asking.model_dump(mode="json"), WRITTEN)
            taken.add(name)


def _check_types(ctx: Context, demands: Demands) -> None:
    """A misspelt one could never be found, so the test would always pass."""
    known = wording.types() | set(rubric.dimensions(ctx.config, handoffs=True))
    if unknown := set(demands.must_avoid) - known:
        raise InvalidInput(f"There is no type of finding {min(unknown)!r}. Choose from: {', '.join(sorted(known))}.")


def edit(ctx: Context, name: str, asked: TestEdit) -> None:
    given = asked.model_dump(mode="json", exclude_defaults=True)
    if not given:
        raise InvalidInput("Give something to change.")
    removing = given.pop("remove_wordings", [])
    asked = TestEdit.parse(ctx.defense.fields(given))
    with ctx.write() as conn:
        test = storage.get(ctx, conn, name)
        _change_demands(ctx, conn, test, asked.model_dump(include=set(Demands.model_fields), exclude_none=True))
        if asked.muted is not None:
            storage.change(conn, test.row, status=MUTED if asked.muted else ACTIVE)
        for wording_id in removing:
            _remove_wording(ctx, conn, test, wording_id)
        _add_wordings(ctx, conn, test.row.id, asked.add_wordings, {row.name for row in test.rows} - set(removing))
        if not storage.load(ctx, conn, tests.c.id == test.row.id)[0].live:
            raise InvalidInput("A test needs a wording. Add another, or delete the test.")
        ctx.audit(conn, "test.edit", test=name)


def _change_demands(ctx: Context, conn: Connection, test: StoredTest, changes: dict[str, Any]) -> None:
    """Only what differs is kept, so that the rest still follows its source."""
    before = test.demands()
    after = NewTest.parse(before.model_dump() | changes | {"wordings": ["?"]})._demands()
    _check_types(ctx, after)
    # To give the right answer of an outdated test again is to stand by it.
    is_upheld = "must_state" in changes and test.row.body.get("outdated")
    changed = [
        name
        for name in changes
        if getattr(after, name) != getattr(before, name) or (name == "must_state" and is_upheld)
    ]
    if not changed:
        return
    if "must_not_state" in changed:
        after.must_not_state = _keep_with_wordings(conn, test, after.must_not_state)
    row = test.row
    edit = row.edit | {"demands": row.edit.get("demands", {}) | after.model_dump(include=set(changed))}
    storage.change(conn, row, edit=edit)
    if "must_state" in changed:
        storage.change(conn, row, settled_at=ctx.db.now(), body=row.body | {"outdated": None, "grounds": None})


def _keep_with_wordings(conn: Connection, test: StoredTest, forbidden: list[str]) -> list[str]:
    """A claim that came with a wording stays there, to be erased with it. Returns the rest, which are the owner's."""
    theirs = set()
    for row in test.live:
        if wrong := row.body.get("wrong"):
            theirs.update(wrong)
            kept = [claim for claim in wrong if claim in forbidden]
            storage.change_wording(conn, row, body=row.body | {"wrong": kept, "cleared": []})
    return [claim for claim in forbidden if claim not in theirs]


def _remove_wording(ctx: Context, conn: Connection, test: StoredTest, name: str) -> None:
    row = next((row for row in test.live if row.name == name), None)
    if not row:
        raise NotFound(f"Test {test.row.name} has no wording {name!r}.")
    words = name_of(Asking.model_validate(row.body))
    for same in (other for other in test.live if name_of(Asking.model_validate(other.body)) == words):
        ctx.remove(conn, attempts, made_from(conn, ctx.bank, attempts, wordings, [same.id]))
        if same.status == WRITTEN and not same.body.get("made"):
            storage.remove_wordings(ctx, conn, [same])
        else:
            storage.change_wording(conn, same, status=DELETED, body={"made": same.body.get("made")})


def delete(ctx: Context, name: str) -> None:
    with ctx.write() as conn:
        test = storage.get(ctx, conn, name)
        if test.row.source == "owner":
            ctx.remove(conn, tests, [test.row.id])
        else:
            storage.remove_wordings(ctx, conn, test.rows)
            body = {"trace_id": test.row.body.get("trace_id", "")}
            if test.row.source == "expected":  # or erasing its run would let an older run make it again
                body = {}
                forget_sources(conn, tests, test.row.id)
            storage.change(conn, test.row, status=DELETED, body=body, edit={}, settled_at=ctx.db.now())
        ctx.audit(conn, "test.delete", test=name)


def confirm(ctx: Context, names: Sequence[str] | None, chosen: Sequence[str] | None, *, undo: bool = False) -> int:
    """The owner's word that real wordings, all or the `chosen`, hold nothing of a user's. Returns how many changed."""
    before, after = (CONFIRMED, REAL) if undo else (REAL, CONFIRMED)
    with ctx.write() as conn:
        rows = [row for test in storage.shown(ctx, conn, names) for row in test.live]
        if missing := set(chosen or []) - {row.name for row in rows}:
            raise NotFound(f"There is no wording {min(missing)!r} in those tests.")
        changing = [row for row in rows if row.status == before and (chosen is None or row.name in chosen)]
        for row in changing:
            storage.change_wording(conn, row, status=after)
        if changing:
            ctx.audit(conn, "test.confirm", wordings=len(changing), undo=undo)
    return len(changing)
