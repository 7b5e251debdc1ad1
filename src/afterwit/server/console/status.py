"""A bank's models, its jobs, and when each integration was last heard from."""

from typing import Any, get_args

from fastapi import Response

from afterwit.bank import internal
from afterwit.bank.types import Way
from afterwit.server.console.visit import PER_PAGE, Done, Visit, screen


@screen("status")
def status(v: Visit) -> Response:
    return _page(v, [])


def _page(v: Visit, checks: list[internal.Check]) -> Response:
    shown: Any = v.get("jobs", "failed", "pending", "processing")
    jobs = v.bank.operations(status=shown, limit=PER_PAGE + 1, offset=v.paged["offset"])
    stuck = {job.id for job in jobs if not internal.can_do(v.bank, job.task_type)}
    listed = {"shown": shown, "jobs": jobs[:PER_PAGE], "more": len(jobs) > PER_PAGE, "stuck": stuck}
    return v.show("status", stats=v.bank.stats(), ready=v.bank.readiness(), checks=checks, ways=get_args(Way), **listed)


@status.admin_action
def try_models(v: Visit) -> Response:
    return _page(v, internal.examine_models(v.host.settings))


@status.admin_action
def retry(v: Visit) -> Done:
    job = v.bank.retry(v["about"])
    if not internal.can_do(v.bank, job.task_type):
        return Done("stuck")
    return Done("no_worker" if v.bank.readiness().worker == "unseen" else "retrying")


@status.admin_action
def cancel(v: Visit) -> Done:
    v.bank.cancel(v["about"])
    return Done("cancelled")
