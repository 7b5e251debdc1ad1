"""Stored tests and their wordings."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select, update

from afterwit.context import Context
from afterwit.errors import NotFound
from afterwit.store.provenance import Source, chunks
from afterwit.store.schema import facts, tests, wordings
from afterwit.suite.drafts import name_of, same_words
from afterwit.suite.records import Asking, Demands, Test, Wording

# A test that was deleted keeps its row, or its source would make it again. So does a wording.
ACTIVE, MUTED, DELETED = "active", "muted", "deleted"
REAL, CONFIRMED, WRITTEN = "real", "confirmed", "written"
_MOST_FORBIDDEN = 50


@dataclass
class StoredTest:
    """`rows` are its wordings, the deleted ones too."""

    row: Row[Any]
    rows: list[Row[Any]]

    @property
    def live(self) -> list[Row[Any]]:
        """Real wordings first. One that we made up serves only while there is no other."""
        kept = [row for row in self.rows if row.status != DELETED]
        asked = [row for row in kept if row.body.get("made") != "fallback"] or kept
        return sorted(asked, key=lambda row: row.status == WRITTEN)

    @property
    def distinct(self) -> list[Row[Any]]:
        """Without a topic that only repeats a real wording."""
        by_words: dict[str, Row[Any]] = {}
        for row in self.live:
            by_words.setdefault(name_of(Asking.model_validate(row.body)), row)
        return list(by_words.values())

    @property
    def is_shown(self) -> bool:
        return self.row.status != DELETED and not self.row.body.get("retired") and bool(self.live)

    def fits(self, status: str | None, source: str | None, lesson_id: str | None, text: str | None) -> bool:
        wanted = [(status, status_of(self)), (source, self.row.source), (lesson_id, self.row.body.get("lesson"))]
        if any(asked and asked != own for asked, own in wanted):
            return False
        held = [*(row.body["input"] for row in self.live), *self.demands().must_state] if text else []
        return not text or any(same_words(text) in same_words(words) for words in held)

    def demands(self, among: Iterable[Row[Any]] | None = None) -> Demands:
        """What it must not state is its wordings' wrong answers, which are erased with them. `among` picks some."""
        stored = self.row.body.get("demands", {}) | self.row.edit.get("demands", {})
        wrong = [claim for row in (self.live if among is None else among) for claim in _still_wrong(row)]
        forbidden = list(dict.fromkeys([*stored.get("must_not_state", []), *wrong]))[:_MOST_FORBIDDEN]
        demands = Demands.model_validate(stored | {"must_not_state": forbidden})
        right = set(map(same_words, demands.must_state))
        demands.must_not_state = [claim for claim in demands.must_not_state if same_words(claim) not in right]
        return demands


def _still_wrong(wording: Row[Any]) -> list[str]:
    cleared = wording.body.get("cleared", [])
    return [claim for place, claim in enumerate(wording.body.get("wrong", [])) if place not in cleared]


def load(ctx: Context, conn: Connection, *where: ColumnElement[bool]) -> list[StoredTest]:
    """Oldest first."""
    rows = conn.execute(select(tests).where(tests.c.bank == ctx.bank, *where).order_by(tests.c.id)).all()
    loaded = {row.id: StoredTest(row, []) for row in rows}
    for batch in chunks(list(loaded)):
        for wording in conn.execute(select(wordings).where(wordings.c.test.in_(batch)).order_by(wordings.c.id)):
            loaded[wording.test].rows.append(wording)
    return list(loaded.values())


def shown(ctx: Context, conn: Connection, names: Sequence[str] | None = None) -> list[StoredTest]:
    """All that the owner sees, or those of these `names`, which must all be there."""
    visible = [test for test in load(ctx, conn) if test.is_shown]
    if names is None:
        return visible
    if missing := set(names) - {test.row.name for test in visible}:
        raise NotFound(f"There is no test {min(missing)!r}.")
    return [test for test in visible if test.row.name in names]


def get(ctx: Context, conn: Connection, name: str) -> StoredTest:
    for test in load(ctx, conn, tests.c.name == name):
        if test.is_shown:
            return test
    raise NotFound(f"There is no test {name!r}.")


def status_of(test: StoredTest) -> str:
    is_outdated = test.row.status == ACTIVE and test.row.body.get("outdated")
    return "outdated" if is_outdated else str(test.row.status)


def described(ctx: Context, conn: Connection, test: StoredTest) -> Test:
    row = test.row
    asked = [
        Wording.model_validate(wording.body | {"id": wording.name, "origin": wording.status})
        for wording in test.distinct
    ]
    return Test.model_validate(
        {
            "id": row.name,
            "input": asked[0].input,
            "history": asked[0].history,
            "wordings": asked,
            "source": row.source,
            "lesson_id": row.body.get("lesson"),
            "status": status_of(test),
            "outdated_by": _later_word(ctx, conn, row.body.get("outdated") or {}),
            "edited": bool(row.edit.get("demands")),
            "created_at": row.created_at,
            **test.demands().model_dump(),
        }
    )


def _later_word(ctx: Context, conn: Connection, outdated: dict[str, str]) -> str | None:
    """It is read now and never stored, since it may be erased."""
    if "test" in outdated:
        later = load(ctx, conn, tests.c.name == outdated["test"])
        return " ".join(later[0].demands().must_state) if later else None
    if "fact" in outdated:
        text: str | None = conn.scalar(select(facts.c.text).where(facts.c.name == outdated["fact"]))
        return text
    return None


def change(conn: Connection, test: Row[Any], **values: Any) -> None:
    conn.execute(update(tests).where(tests.c.id == test.id).values(values))


def change_wording(conn: Connection, wording: Row[Any], **values: Any) -> None:
    conn.execute(update(wordings).where(wordings.c.id == wording.id).values(values))


def add_wording(
    ctx: Context,
    conn: Connection,
    test: int,
    name: str,
    body: dict[str, Any],
    status: str,
    sources: Sequence[Source] = (),
) -> None:
    ctx.add(conn, wordings, [(tests, test), *sources], test=test, name=name, body=body, status=status)


def remove_wordings(ctx: Context, conn: Connection, rows: Iterable[Row[Any]]) -> None:
    ctx.remove(conn, wordings, [row.id for row in rows])
