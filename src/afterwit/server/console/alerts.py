"""Alerts, open and past. The open ones stand on the overview too."""

from fastapi import Response

from afterwit.server.console.visit import PER_PAGE, Done, Visit, screen


@screen("alerts")
def alerts(v: Visit) -> Response:
    found = v.bank.alerts(limit=PER_PAGE + 1, offset=v.paged["offset"])
    return v.show("alerts", alerts=found[:PER_PAGE], more=len(found) > PER_PAGE)


def dismiss(v: Visit) -> Done:
    v.bank.dismiss_alert(v["about"])
    return Done("dismissed")


alerts.action(dismiss)
