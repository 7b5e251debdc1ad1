"""Runs of the suite: starting one, scoring a log, and reading the results."""

import shlex
from collections import defaultdict
from typing import Any

from fastapi import Response

from afterwit.bank.types import TestResult, TestRun
from afterwit.server.console import columns
from afterwit.server.console.visit import Done, Visit, download, screen


def _finished(v: Visit) -> list[TestRun]:
    """Those that a run can be compared with."""
    return [run for run in v.bank.test_runs() if run.status == "finished"]


def _versions(v: Visit) -> dict[str, Any]:
    return {"app_version": v["app_version"].strip() or None, "against": v["against"] or None}


@screen("test-runs")
def runs(v: Visit) -> Response:
    settings = v.host.settings
    has_app = bool(settings.app.address or settings.replay_url)
    only = v.bank.test(v.get("test")) if v.get("test") else None
    chosen = ["--only", only.id] if only else []
    command = shlex.join(["afterwit", "test", "--bank", v.bank_name, *chosen, "--app", "module:function"])
    page = v.bank.test_runs(**v.paged)
    return v.show("test_runs", page=page, earlier=_finished(v), has_app=has_app, only=only, command=command)


@runs.action
def start(v: Visit) -> Done:
    """The app is the one in the server's settings. No form names it."""
    repeat: Any = v["repeat"] or 1
    only = [v.get("test")] if v.get("test") else None
    started = v.bank.start_tests(repeat=repeat, only=only, **_versions(v))
    return Done("started", v.url("test-run", id=started.id))


@screen("test-answers")
def answers(v: Visit) -> Response:
    return v.show("test_answers", earlier=_finished(v), **columns.previewed(v))


@answers.action
def preview(v: Visit) -> Response:
    return answers.view(v)  # type: ignore[no-any-return]


@answers.action
def score(v: Visit) -> Done:
    scored = v.bank.score_answers(v.upload(), **_versions(v), **columns.chosen(v))
    return Done("checked", v.url("test-run", id=scored.id))


def _asked(v: Visit) -> TestRun:
    return v.bank.test_run(v.get("id"), against=v.get("against") or None)


def _by_error(results: list[TestResult]) -> dict[str, list[TestResult]]:
    """An app that is down gives every test the same one."""
    grouped = defaultdict(list)
    for result in results:
        if result.outcome == "error":
            error = next((attempt.error for attempt in result.attempts if attempt.error), "")
            grouped[error].append(result)
    return grouped


@screen("test-run")
def run(v: Visit) -> Response:
    found = _asked(v)
    if found.status != "running" and "hx-request" in v.request.headers:  # the page that polls has more to show now
        return Response(headers={"HX-Refresh": "true"})
    others = [other for other in _finished(v) if other.id != found.id]
    return v.show("test_run", run=found, others=others, errors=_by_error(found.results))


@run.action
def stop(v: Visit) -> Done:
    stopped = v.bank.stop_tests(v.get("id"))
    return Done("stopped" if stopped.status == "stopped" else "finished")


@screen("test-results")
def results(v: Visit) -> Response:
    found = _asked(v)
    if v.get("format", "html", "junit") == "junit":
        return download(f"tests-{found.id}.xml", found.junit())
    return download(f"tests-{found.id}.html", found.html())
