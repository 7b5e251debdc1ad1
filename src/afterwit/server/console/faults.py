"""Recurring faults, and all that is known of one."""

from typing import Any

from fastapi import Response

from afterwit.server.console.visit import Visit, screen

STATUSES = ("unsettled", "settled", "dismissed")


@screen("faults")
def faults(v: Visit) -> Response:
    status: Any = v.get("status", *STATUSES)
    return v.show("faults", page=v.bank.faults(status=status, **v.paged), status=status, statuses=STATUSES)


@screen("fault")
def fault(v: Visit) -> Response:
    found = v.bank.fault(v.get("id"))
    tests, fixes = list(map(v.bank.test, found.test_ids)), list(map(v.bank.fix, found.fix_ids))
    return v.show("fault", fault=found, page=v.bank.traces(fault=found.id, **v.paged), tests=tests, fixes=fixes)
