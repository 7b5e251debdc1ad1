"""An LLM rewords the questions of tests that have only users' wordings, so that they can be exported."""

from collections.abc import Callable

from afterwit.context import Context
from afterwit.errors import InvalidInput
from afterwit.inbox import topic_writer
from afterwit.records import digest
from afterwit.store import provenance
from afterwit.store.schema import tests
from afterwit.suite import storage
from afterwit.suite.records import Asking
from afterwit.suite.storage import REAL, WRITTEN, StoredTest


def reword(ctx: Context, progress: Callable[[int, int], None]) -> int:
    """Returns how many tests got a wording. One is kept only if code finds nothing of the user's in it."""
    if not ctx.settings.llm_for("reviewer"):
        raise InvalidInput("Rewording needs an LLM. Set AFTERWIT_LLM_MODEL, or confirm the wordings as they are.")
    with ctx.read() as conn:
        wanting = [test for test in storage.shown(ctx, conn) if _wants_wording(test)]
    count = 0
    for done, test in enumerate(wanting, 1):
        asked, right = test.live[0].body["input"], " ".join(test.demands().must_state)
        worded = topic_writer.worded(ctx, asked, right)
        with ctx.write() as conn:
            is_there = provenance.all_exist(conn, tests, [test.row.id])
            if worded and is_there and topic_writer.is_nobodys(ctx, conn, worded, asked, right):
                name = digest(WRITTEN, worded)[:10]
                storage.add_wording(ctx, conn, test.row.id, name, Asking(input=worded).model_dump(), WRITTEN)
                count += 1
        progress(done, len(wanting))
    return count


def _wants_wording(test: StoredTest) -> bool:
    is_shareable = test.row.source == "lesson" or test.row.body.get("may_share")
    return bool(is_shareable and test.demands().must_state) and all(row.status == REAL for row in test.live)
