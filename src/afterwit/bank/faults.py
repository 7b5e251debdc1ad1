"""A bank's recurring faults."""

from datetime import date
from typing import Literal, cast

from afterwit.bank.base import Base
from afterwit.bank.declaration import operation
from afterwit.bank.suite import Suite
from afterwit.fixes import listing
from afterwit.records import Page
from afterwit.reports import faults
from afterwit.reports.faults import Fault, FaultDetails, FaultFilter, Status
from afterwit.text.unicode import clean


class Faults(Base):
    """What goes wrong again and again."""

    @operation("GET /faults", role="app", takes=FaultFilter)
    def faults(
        self,
        *,
        status: Status | Literal["unsettled", "all"] = "unsettled",
        since: date | str | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> Page[Fault]:
        """Recurring faults by harm, then by users, then by trend. `traces(fault=...)` lists the runs of one.

        Those that are `open`, `known` or `returned` are unsettled. `since` leaves out any with no run from that day on.
        """
        wanted = FaultFilter.parse(locals())
        ctx = self._runs()
        with ctx.read() as conn:
            return faults.page(ctx, conn, wanted)

    @operation("GET /faults/{fault_id}", role="app")
    def fault(self, fault_id: str) -> FaultDetails:
        """A fault with its course, its cause, its question, and its lessons, tests and fixes."""
        ctx = self._runs()
        with ctx.read() as conn:
            found = faults.details(ctx, conn, clean(fault_id))
            fixes = listing.of_fault(ctx, conn, found.id)
        suite = cast(Suite, self)
        tests = [test.id for lesson in found.lessons for test in suite.tests(lesson_id=lesson.id)]
        return found.model_copy(update={"test_ids": list(dict.fromkeys(tests)), "fix_ids": fixes})
