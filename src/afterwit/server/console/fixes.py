"""What to change in the owner's documents. It shows the words, and reads no file."""

from typing import Any

from fastapi import Response

from afterwit.bank.fixes import Fix
from afterwit.server.console.visit import Done, Visit, screen

KINDS = ("conflict", "stale", "missing", "not_retrieved", "misread")


@screen("fixes")
def fixes(v: Visit) -> Response:
    status: Any = v.get("status", "open", "closed", "dismissed")
    kind: Any = v.get("kind", "", *KINDS) or None
    page = v.bank.fixes(status=status, kind=kind, **v.paged)
    by_page: dict[str | None, list[Fix]] = {}
    for fix in page:
        by_page.setdefault(fix.page, []).append(fix)
    return v.show("fixes", page=page, by_page=by_page, status=status, kinds=KINDS)


@fixes.action
def dismiss(v: Visit) -> Done:
    v.bank.dismiss_fix(v["about"])
    return Done("dismissed")


@fixes.action
def reopen(v: Visit) -> Done:
    v.bank.reopen_fix(v["about"])
    return Done("listed")
