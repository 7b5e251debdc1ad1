"""The first page, and what an empty bank shows in its place."""

from datetime import timedelta
from typing import Any
from urllib.parse import quote

from fastapi import Response

from afterwit.bank import internal
from afterwit.bank.types import Unread
from afterwit.errors import NotFound
from afterwit.integrations.dify import apps
from afterwit.runtime import clock
from afterwit.server.console import alerts, columns
from afterwit.server.console.visit import Done, Visit, download, screen

_CHART_TOPS = (0.02, 0.1, 0.2, 0.4, 0.6, 0.8, 1)  # whose halves are round figures too
_ALERTS_SHOWN = 3
_FAULTS_SHOWN = 6
_PERIODS = (7, 30, 90)  # days


def _period(v: Visit) -> dict[str, Any]:
    """Unless one is asked for, the shortest that reaches the latest run. For an older log, it ends with that run."""
    today = clock.now().astimezone(v.config.zone).date()
    latest = next((run.time.astimezone(v.config.zone).date() for run in v.bank.traces(limit=1)), today)
    age = (today - latest).days
    fitting = next((days for days in _PERIODS if age < days), _PERIODS[1])
    days = int(v.get("days", str(fitting), *map(str, _PERIODS)))
    return {"days": days, "until": latest + timedelta(days=1) if age >= max(_PERIODS) else None}


@screen("")
def overview(v: Visit) -> Response:
    stats = v.bank.stats()
    if not (stats.total_traces or stats.total_facts or stats.open_questions):
        return connect.view(v)  # type: ignore[no-any-return]
    period = _period(v)
    week = v.bank.report(**period, full=False)
    rates = [day.faulty / day.runs if day.runs else None for day in week.days]
    highest = max((rate or 0 for rate in rates), default=0)
    chart = {**period, "rates": rates, "top": next(top for top in _CHART_TOPS if highest <= top)}
    inbox = v.bank.inbox(limit=4)
    unmarked = v.bank.rejections(marked=False, limit=0).total
    latest = None if week.by_status else next(iter(v.bank.traces(limit=1)), None)
    raised = v.bank.alerts(open=True)
    alarm = {"alerts": raised[:_ALERTS_SHOWN], "more_alerts": len(raised[_ALERTS_SHOWN:])}
    faults = v.bank.faults(since=week.days[0].day, limit=_FAULTS_SHOWN)
    lists = {"inbox": inbox, "faults": faults, "unsettled": v.bank.faults(limit=0).total, "unmarked": unmarked}
    return v.show("overview", stats=stats, week=week, latest=latest, **lists, **chart, **alarm)


overview.action(alerts.dismiss)


@overview.action
def create(v: Visit) -> Done:
    v.bank.stats()
    return Done("created")


@screen("report")
def report(v: Visit) -> Response:
    """As a file, since it is for someone who has no key."""
    return download("afterwit-report.html", v.bank.report_html(**_period(v), language=v.language))


@screen("connect")
def connect(v: Visit) -> Response:
    bank_path = f"/v1/default/banks/{quote(v.bank_name, safe='')}"
    return v.show("connect", bank_path=bank_path, **columns.previewed(v))


@connect.action
def preview(v: Visit) -> Response:
    return connect.view(v)  # type: ignore[no-any-return]


@connect.action
def upload(v: Visit) -> Response:
    done = v.bank.submit_log(v.upload(), **columns.chosen(v))
    return _progress(v, len(done.ids), done=done)


@screen("dify-app")
def dify_app(v: Visit) -> Response:
    made = apps.files(apps.Setup.parse({"bank": v.bank_name, "url": str(v.request.base_url)}))
    return download("afterwit-loop.yml", made["loop.yml"])


@screen("progress")
def progress(v: Visit) -> Response:
    return _progress(v, v.number("runs"), done=None)


def _progress(v: Visit, runs: int, **values: object) -> Response:
    left = v.bank.stats().pending_operations
    return v.show("progress", runs=runs, left=left, unread=None if left else _unread(v), **values)


def _unread(v: Visit) -> Unread | None:
    return v.bank.unread() if v.host.settings.llm_for("reviewer") else None


@screen("unread")
def unread(v: Visit) -> Response:
    return v.show("unread", unread=_unread(v))


@unread.action
def read(v: Visit) -> Done:
    v.host.caller.require("reviewer")
    return Done("reading", v.url("progress", runs=internal.queue_unread(v.bank)))


@screen("lost")
def lost(v: Visit) -> Response:
    raise NotFound(v.t("There is no page at that address.", "这个地址没有页面。"))
