"""The app's versions, and two of them side by side."""

from fastapi import Response

from afterwit.bank.types import TestRun
from afterwit.server.console.visit import Visit, screen


def _tested(v: Visit, names: list[str]) -> dict[str, TestRun]:
    """The run of the suite that stands for each version that has one."""
    with_a_run = {run.app_version for run in v.bank.test_runs() if run.status == "finished"}
    return {name: v.bank.test_run(name) for name in names if name in with_a_run}


@screen("versions")
def versions(v: Visit) -> Response:
    page = v.bank.versions(**v.paged)
    new, old = v.get("app_version"), v.get("against")
    is_same = bool(new) and new == old
    compared = v.bank.compare_versions(new or None, old or None) if page.total > 1 and not is_same else None
    if compared:
        new, old = compared.app_version.name, compared.against.name
    names = list(dict.fromkeys(filter(None, [*(version.name for version in page), new, old])))
    return v.show("versions", page=page, compared=compared, new=new, old=old, names=names, tested=_tested(v, names))
