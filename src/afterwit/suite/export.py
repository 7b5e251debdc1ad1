"""What of the suite may leave the bank. A repository's history cannot be erased, so no user's words go there."""

from collections import Counter
from typing import Any, Literal

from sqlalchemy import Row, select

from afterwit.context import Context
from afterwit.records import Result
from afterwit.store.schema import traces
from afterwit.suite import file, promptfoo, storage
from afterwit.suite.drafts import name_of
from afterwit.suite.records import Asking, Demands, NewTest
from afterwit.suite.storage import CONFIRMED, MUTED, REAL, StoredTest

Format = Literal["afterwit", "promptfoo"]
_RECENT = 200  # runs, which show whether the app asks for guidance


class Exported(Result):
    """`text` is the file. It has `tests` tests. The `withheld` ones, and real wordings, stayed in the bank."""

    text: str
    tests: int
    withheld_tests: int
    withheld_wordings: int


def export(ctx: Context, format: Format) -> Exported:
    recent = select(traces.c.guided).where(traces.c.bank == ctx.bank).order_by(traces.c.id.desc()).limit(_RECENT)
    with ctx.read() as conn:
        current = [test for test in storage.shown(ctx, conn) if storage.status_of(test) != "outdated"]
        is_guided = any(conn.scalars(recent).all())
    exported = list(filter(None, (_exported(test, is_guided) for test in current)))
    withheld = Counter(tests=len(current) - len(exported))
    withheld["wordings"] = sum(row.status == REAL for test in current for row in test.live)
    if format == "promptfoo":
        exported = [test for test in exported if not test.muted]
        text = promptfoo.dump(exported)
    else:
        text = file.dump(exported, withheld)
    return Exported(
        text=text, tests=len(exported), withheld_tests=withheld["tests"], withheld_wordings=withheld["wordings"]
    )


def _exported(test: StoredTest, is_guided: bool) -> NewTest | None:
    rows = [row for row in test.live if row.status != REAL]
    confirmed = [row for row in rows if row.status == CONFIRMED]
    demands = test.demands(among=confirmed)
    if not (confirmed or test.row.source in ("lesson", "owner") or test.row.body.get("may_share")):
        # What one run's right answer says may be about its user.
        theirs = test.row.body["demands"].get("must_state", [])
        if not set(theirs).isdisjoint(demands.must_state):
            return None
    if not rows or demands == Demands(may_refuse=True):
        return None
    guidance = test.row.body.get("guidance") or (_guidance(test, demands) if is_guided else "")
    about = {"id": test.row.name, "guidance": guidance, "muted": test.row.status == MUTED}
    return NewTest(wordings=_askings(rows), **about, **demands.model_dump())


def _askings(rows: list[Row[Any]]) -> list[Asking]:
    askings = [Asking.model_validate(row.body) for row in reversed(rows)]
    return list(reversed({name_of(asking): asking for asking in askings}.values()))


def _guidance(test: StoredTest, demands: Demands) -> str:
    """An app that learns by guidance has none where there is no bank. So it is given the test's own lesson."""
    return "\n".join([*demands.must_state, *demands.must_follow]) if test.row.source == "lesson" else ""
