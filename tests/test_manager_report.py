"""The page for the owner's manager, and what the weekly report credits a lesson with."""

import re
from datetime import timedelta

import pytest
from helpers import B, drain

from afterwit import InvalidInput
from afterwit.runtime import clock

ASKED = "I am Zelda Quist. How long do refunds take?"
POLICY = "Refunds take 14 days."
RIGHT = {"input": ASKED, "output": POLICY, "context": [POLICY], "user": "zelda"}
WRONG = RIGHT | {"output": "Refunds take 30 days."}
UNCHECKED = {"input": "Where is the lift?", "output": "The lift is behind the desk."}


def figures(page):
    return dict(re.findall(r'<div id="(\w+)">.*?<b>(.*?)</b>', page))


def submit(bank, *runs):
    for run in runs:
        bank.submit(run)
    drain(bank)


def test_a_lesson_is_credited_only_with_the_runs_that_were_given_it(bank, cli, db):
    submit(bank, *[WRONG] * 6, *[UNCHECKED] * 2)
    bank.answer(bank.inbox()[0].id, "Refunds take 14 days <b>at most</b>.", topic="How long do refunds take?")
    submit(bank, *[RIGHT] * 6)
    assert bank.report().lessons[0].credit.reached == 0
    assert "reached no run" in bank.report_html()

    submit(bank, *(run | {"id": bank.guidance(ASKED).trace_id} for run in (RIGHT, RIGHT, RIGHT, WRONG)))
    bank.guidance(ASKED)
    credit = bank.report().lessons[0].credit
    assert (credit.reached, credit.faulty.count, credit.faulty.total) == (4, 1, 4)
    page = bank.report_html()
    assert figures(page) == {
        "runs": "18",
        "rate": "43.8%",
        "settled": "1",
        "stopped": "0",
        "answers": "1",
        "spend": "$0.00",
    }
    assert "1 of 4 checked" in page and "<svg" in page and "&lt;b&gt;at most" in page
    assert not re.search(r"(?i)zelda|quist|the lift|<script|src=|href=", page)
    assert "Runs that were given it: 4." in cli("report", "--bank", "test", "--db", db).stdout


def test_only_a_draft_that_did_not_go_out_was_stopped(bank):
    def gate(**more):
        return bank.gate(ASKED, WRONG["output"], context=POLICY, **more)

    assert gate().status == "flagged"
    bank.configure(gate_fallback="Please ask the desk.")
    for _ in range(2):
        assert gate(trace_id="twice", app_version="v1").status == "blocked"
    bank.submit(WRONG | {"id": gate().trace_id})  # the app sent its draft anyway
    bank.submit({"id": gate().trace_id, "input": ASKED, "metadata": {"shown_before_gate": True}})
    overruled = gate()
    bank.configure(gate_shadow=True)
    gate()
    bank.mark_rejection(overruled.rejection_id, reason_holds=False)
    page = bank.report_html()
    assert figures(page)["stopped"] == "1" and "Flagged, and still sent: 4" in page
    assert "still sent: 0" in bank.report_html(app_version="v1")
    assert bank.report(app_version="v1").gate.keys() == {"blocked"}


def test_unchecked_runs_do_not_make_a_fault_fall(lite):
    earlier = {"time": clock.now() - timedelta(days=8)}
    submit(lite, *[WRONG | earlier] * 6, *[WRONG] * 6, *[UNCHECKED] * 20)
    assert [fault.trend for fault in lite.report().faults] == ["steady"]


def test_the_period_and_the_language(serve, cli, tmp_path):
    http = serve()
    bank = http.wit.bank("test")
    submit(
        bank, WRONG | {"time": "2026-03-01 10:00"}, RIGHT | {"time": "2026-03-31 23:00"}, RIGHT | {"time": "2026-04-01"}
    )
    page = http.get(f"{B}/report.html?since=2026-03-01&until=2026-04-01&language=zh")
    assert page.headers["content-type"].startswith("text/html") and "2026-03-01 至 2026-03-31" in page.text
    assert (figures(page.text)["runs"], figures(page.text)["rate"]) == ("2", "50%")
    cli("report", "--html", file := tmp_path / "page.html", "--until", "2026-04-02", "--days", 90, "--bank", "test")
    assert figures(file.read_text())["runs"] == "3" and "Fault rate by week" in file.read_text()
    assert "Add --html" in cli("report", file, "--bank", "test", code=2).stderr
    for period in ({"since": "2026-04-01", "until": "2026-03-01"}, {"since": "March"}, {"until": "0001-01-01"}):
        with pytest.raises(InvalidInput, match="since"):
            bank.report_html(**period)


def test_with_nothing_checked_no_rate_is_claimed(lite):
    assert "has no runs" in lite.report_html()
    submit(lite, UNCHECKED)
    page = lite.report_html()
    assert figures(page)["rate"] == "Not known" and "<svg" not in page
