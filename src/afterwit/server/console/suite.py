"""The suite: its list, one test, and its file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fastapi import Response

from afterwit.bank.types import Test, TestResult, TestRun
from afterwit.server.console import demands
from afterwit.server.console.visit import PER_PAGE, Done, Visit, download, screen

_RUNS_SEARCHED = 10  # for a test's last outcome
_MOST_LISTED = 1000
_RECORDED = {"must_state", "must_call", "must_not_call", "must_follow", "must_avoid", "route"}  # with a result
SOURCES = ("lesson", "correction", "rejection", "expected", "good_run", "owner")
STATUSES = ("active", "muted", "outdated")


@dataclass(frozen=True)
class Latest:
    """A test's last result. It `is_stale` if the test's demands have been changed since."""

    run: TestRun
    result: TestResult
    is_stale: bool


def _has_changed(test: Test, result: TestResult) -> bool:
    return result.model_dump(include=_RECORDED) != test.model_dump(include=_RECORDED)


def _latest(v: Visit, shown: Sequence[Test]) -> dict[str, Latest]:
    """A run may be of a few tests only, so the last one does not always tell."""
    found: dict[str, Latest] = {}
    for run in v.bank.test_runs(limit=_RUNS_SEARCHED):
        wanted = {test.id: test for test in shown if test.id not in found and test.created_at <= run.created_at}
        if not wanted:
            break
        if run.status == "running":
            continue
        for result in v.bank.test_run(run.id).results:
            if known := wanted.get(result.test_id):
                found[known.id] = Latest(run, result, is_stale=_has_changed(known, result))
    return found


@screen("tests")
def tests(v: Visit) -> Response:
    filters: dict[str, Any] = {
        "text": v.get("q").strip() or None,
        "status": v.get("status", "", *STATUSES) or None,
        "source": v.get("source", "", *SOURCES) or None,
    }
    page = v.bank.tests(**filters, **v.paged)
    choices = {"statuses": STATUSES, "sources": SOURCES}
    return v.show("tests", page=page, latest=_latest(v, page.items), narrowed=any(filters.values()), **choices)


@screen("new-test")
def new(v: Visit) -> Response:
    return v.show("new_test", form=demands.shown(v, "add"))


@new.action
def add(v: Visit) -> Done:
    added = v.bank.add_test(demands.lines(v["wordings"]), **demands.typed(v))
    return Done("saved", v.url("test", id=added.id))


@screen("test")
def test(v: Visit) -> Response:
    found = v.bank.test(v.get("id"))
    latest = _latest(v, [found]).get(found.id)
    return v.show("test", test=found, latest=latest, form=demands.shown(v, "edit", found))


@test.action
def edit(v: Visit) -> Done:
    changes = demands.changed(v)
    if not changes:
        return Done("unchanged")
    v.bank.edit_test(v.get("id"), **changes)
    return Done("saved")


@test.action
def uphold(v: Visit) -> Done:
    """To give an outdated test's right answer again is to stand by it."""
    right = v.bank.test(v.get("id")).must_state
    v.expect("about", right)
    v.bank.edit_test(v.get("id"), must_state=right)
    return Done("saved")


@test.action
def mute(v: Visit) -> Done:
    v.bank.edit_test(v.get("id"), muted=True)
    return Done("muted")


@test.action
def unmute(v: Visit) -> Done:
    v.bank.edit_test(v.get("id"), muted=False)
    return Done("unmuted")


@test.action
def delete(v: Visit) -> Done:
    v.bank.delete_test(v.get("id"))
    return Done("deleted", v.url("tests"))


@test.action
def add_wording(v: Visit) -> Done:
    v.bank.edit_test(v.get("id"), add_wordings=[v["wording"]])
    return Done("saved")


@test.action
def remove_wording(v: Visit) -> Done:
    v.bank.edit_test(v.get("id"), remove_wordings=[v["about"]])
    return Done("deleted")


@test.action
def confirm(v: Visit) -> Done:
    """By their ids, so that a wording that came after the page was opened stays in the bank."""
    v.bank.confirm_wordings([v.get("id")], wording_ids=v["about"].split())
    return Done("confirmed")


@test.action
def unconfirm(v: Visit) -> Done:
    v.bank.confirm_wordings([v.get("id")], wording_ids=v["about"].split(), undo=True)
    return Done("unconfirmed")


@screen("test-files")
def files(v: Visit) -> Response:
    return _files(v)


def _files(v: Visit, *, reworded: int | None = None, imported: list[str] | None = None) -> Response:
    current = [test for test in v.bank.tests(limit=_MOST_LISTED) if test.status != "outdated"]
    unconfirmed = [test for test in current if any(wording.origin == "real" for wording in test.wordings)]
    return v.show(
        "test_files",
        exported=v.bank.export_tests(),
        for_promptfoo=v.bank.export_tests("promptfoo"),
        unconfirmed=unconfirmed[:PER_PAGE],
        unlisted=len(unconfirmed[PER_PAGE:]),
        has_llm=bool(v.host.settings.llm_for("reviewer")),
        reworded=reworded,
        imported=imported,
    )


@files.action
def reword(v: Visit) -> Response:
    return _files(v, reworded=v.bank.reword_tests())


@files.action
def upload(v: Visit) -> Response:
    return _files(v, imported=v.bank.import_tests(v.upload(), encoding=v["encoding"] or "utf-8"))


@screen("test-export")
def export(v: Visit) -> Response:
    format: Any = v.get("format", "afterwit", "promptfoo")
    return download(f"{format}-tests.yaml", v.bank.export_tests(format).text)
