"""The pages for tests, versions and alerts in real Chromium."""

import json
import re
import sys
import threading
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
import test_browser
from helpers import drain
from playwright.sync_api import expect
from test_browser import AXE, LOOKS, SHOTS, follow, press

from afterwit import demo

PARKING = "Parking costs $25 a night."
visit = test_browser.visit


@pytest.fixture
def bot(monkeypatch):
    """The app in the server's settings, which answers only while it is `free`."""
    app = SimpleNamespace(free=threading.Event(), says="Parking costs $20 a night.")
    app.answer = lambda request: app.free.wait(60) and app.says
    monkeypatch.setitem(sys.modules, "held_bot", app)
    monkeypatch.setenv("AFTERWIT_APP_ADDRESS", "held_bot:answer")
    yield app
    app.free.set()


def test_from_a_new_test_to_a_failure_and_a_mended_version(serve, visit, bot):
    page = visit(serve(), "/tests")
    follow(page, "Write a test")
    page.get_by_label("The question").fill("How much is parking?")
    page.get_by_label("Must state 1").fill(PARKING)
    press(page, "Add the test")

    def start(version):
        page.goto("/test-runs")
        expect(page.get_by_role("main")).to_contain_text("The app really runs")
        page.get_by_label("The app's version").fill(version)
        press(page, "Run on the app")

    start("v0")
    expect(page.locator("#progress")).to_contain_text("0 of 1 answers marked")
    press(page, "Stop")
    expect(page.get_by_role("main")).to_contain_text("Only 0 of 1 answers were marked")

    start("v1")
    expect(page.locator("#progress")).to_be_visible()
    bot.free.set()
    expect(page.get_by_role("region", name="Failed")).to_contain_text("$20")  # with no reload of ours
    with page.expect_download() as download:
        follow(page, "JUnit XML")
    assert len(ElementTree.parse(download.value.path()).findall(".//failure")) == 1

    Path("v2.jsonl").write_text(json.dumps({"question": "How much is parking?", "answer": PARKING}))
    follow(page, "Test runs")
    follow(page, "Score a log's answers")
    page.get_by_label("Log file").set_input_files("v2.jsonl")
    expect(page.get_by_role("table", name="The first runs")).to_contain_text(PARKING)
    page.get_by_label("The app's version").fill("v2")
    press(page, "Score the answers")
    expect(page.get_by_role("region", name="Mended").locator("blockquote")).to_have_text([bot.says, PARKING])
    expect(page.get_by_role("main")).to_contain_text("Within chance")

    follow(page, "How much is parking?")
    page.get_by_text("Edit", exact=True).click()
    press(page, "Save")
    expect(page.get_by_role("status")).to_contain_text("Nothing was changed")


def serious_faults(page):
    """Of access, with all that is folded opened."""
    page.evaluate("document.querySelectorAll('main details').forEach((folded) => folded.open = true)")
    found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
    return [(fault["id"], fault["nodes"][0]["html"]) for fault in found if fault["impact"] in ("serious", "critical")]


def bring_back_a_settled_fault(bank):
    """Returns the id of the latest run that has it."""
    wrong = {"input": "What is the late fee?", "output": "The late fee is $50."}
    bank.submit(wrong | {"id": "first", "rating": "dislike"})
    drain(bank)
    [question] = [question for question in bank.inbox() if "late fee" in question.text]
    bank.answer(question.id, "The late fee is $15.")
    runs = [bank.submit(wrong) for _ in range(7)]
    drain(bank)
    return runs[-1]


def test_an_alert_stands_on_the_overview_until_it_is_dismissed(serve, visit):
    http = serve(workers=0)
    latest = bring_back_a_settled_fault(http.wit.bank())
    page = visit(http)
    alert = page.get_by_role("article", name="A settled fault is back")
    expect(alert).to_contain_text("is not using it")
    alert.get_by_role("link", name="Run 1").click()
    expect(page.get_by_role("main")).to_contain_text(latest)
    follow(page, "Overview")
    follow(page, "Its lesson")
    follow(page, "Its test")
    expect(page.get_by_role("main")).to_contain_text("The late fee is $15.")
    follow(page, "Overview")
    press(page, "Dismiss")
    expect(alert).to_have_count(0)
    follow(page, "Alerts")
    expect(alert).to_contain_text("Dismissed")


def test_every_page_fits_and_has_no_serious_fault_of_access(serve, visit, bot):
    if not AXE:
        pytest.skip("axe-core was not run: set AFTERWIT_TEST_AXE to what scripts/browser prints")
    http = serve()
    demo.fill(bank := http.wit.bank("full"))
    bring_back_a_settled_fault(bank)
    http.wit.bank("empty").stats()
    lists = ["tests?", "test-runs?", "test-files?", "versions?", "alerts?"]
    paths = [*lists, f"test?id={bank.tests(source='lesson')[-1].id}", "test-run?id=v3", "?"]
    if SHOTS:
        paths += ["new-test?", "test-answers?", "test-run?id=v2", "settings?section=alerts", "traces?"]
        paths += [f"{path}&bank=empty" for path in lists]

    for look, options in LOOKS.items():
        page = visit(http, "/lost", **options)
        page.add_init_script(path=AXE)
        for path in paths:
            assert page.goto(f"/{path}" if "bank=" in path else f"/{path}&bank=full").ok
            if SHOTS:
                page.screenshot(path=Path(SHOTS, look, re.sub(r"\W", "-", f"suite {path}") + ".png"), full_page=True)
            assert not serious_faults(page), (look, path)
            assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), (look, path)
