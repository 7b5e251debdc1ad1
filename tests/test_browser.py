"""The console in real Chromium. Set AFTERWIT_TEST_SHOTS to a folder to keep a picture of every page."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from helpers import ROOT, drain
from playwright.sync_api import expect, sync_playwright

from afterwit import demo

AXE, SHOTS = (os.environ.get(f"AFTERWIT_TEST_{name}") for name in ("AXE", "SHOTS"))
RESUME = ROOT / "examples/made-up-resume.md"
expect.set_options(timeout=30_000)


@pytest.fixture
def visit():
    """Opens a server's console. A script's error, or anything that the page's policy refuses, fails the test."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("The console was not tested in a browser: install chromium")
    problems = []
    # For one test only, since Playwright's event loop would stop others from starting theirs.
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)

        def open_page(http, path="/", **options):
            page = browser.new_context(base_url=http.url, **{"locale": "en-US"} | options).new_page()
            page.on("pageerror", problems.append)
            page.on("console", lambda said: "Content Security" in said.text and problems.append(said.text))
            page.goto(path)
            return page

        yield open_page
        browser.close()
    assert not problems


def follow(page, name):
    page.get_by_role("link", name=name).first.click()


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).first.click()


def test_the_pool_story_by_clicks_alone(serve, visit):
    asked = ("When does the pool close?", "How late is the swimming pool open?", "What time does the pool shut?")
    about = {"answer": "The pool closes at 22:00.", "context": "The pool is on floor 9.", "rating": "dislike"}
    Path("pool.jsonl").write_text("\n".join(json.dumps({"question": each, "user": each, **about}) for each in asked))
    page = visit(serve())
    page.get_by_label("Log file").set_input_files("pool.jsonl")
    press(page, "Upload and review")
    expect(page.locator("#progress")).to_contain_text("3 of 3 runs reviewed")
    follow(page, "Open the inbox")
    expect(page.get_by_role("list", name="Questions").get_by_role("listitem")).to_have_count(1)
    expect(page.get_by_role("article")).to_contain_text("Affects 3 people")
    page.get_by_placeholder("Your own answer").fill("19:30")
    press(page, "Answer")
    page.get_by_role("radio", name="As it was asked").check()
    press(page, "Answer")
    expect(page.get_by_role("main")).to_contain_text("Nothing waits for you")

    follow(page, "Memory")
    page.get_by_role("searchbox").fill("pool closing time")
    page.get_by_role("button", name="Search").click()
    expect(page).to_have_url(re.compile("q=pool"))
    expect(page.locator("#results li").first).to_contain_text(re.compile(r"19:30.*Words \d+%", re.DOTALL))

    follow(page, "Gate")
    follow(page, "Try a draft")
    page.get_by_label("The user's question").fill("When does the pool close?")
    for draft, outcome in (("The pool closes at 19:30.", "Passed"), ("The pool closes at 22:00.", "Flagged")):
        page.get_by_label("The app's draft").fill(draft)
        press(page, "Check the draft")
        expect(page.get_by_role("status")).to_contain_text(outcome)
    follow(page, "22:00")
    expect(page.locator(":target")).to_contain_text("19:30")
    follow(page, "See it in memory")
    expect(page.get_by_role("main")).to_contain_text("Owner's word")
    follow(page, "Erase")
    expect(page.get_by_role("main")).to_contain_text("All of this will go")
    press(page, "Erase for good")
    expect(page.get_by_role("main")).to_contain_text("Memory is empty")


def test_the_owner_picks_a_logs_columns_and_sees_how_it_will_be_read(serve, visit):
    Path("shop.csv").write_text("Frage;Antwort;Artikel\nWhen do you open?;We open at 10:00.;The shop opens at 9:00.\n")
    page = visit(serve())
    page.get_by_label("Log file").set_input_files("shop.csv")
    expect(page.get_by_role("alert")).to_contain_text("no answer")
    for label, column in (("Question", "Frage"), ("Answer", "Antwort"), ("References", "Artikel")):
        with page.expect_response(re.compile("connect")):
            page.get_by_label(label, exact=True).select_option(column)
        expect(page.locator(".htmx-request")).to_have_count(0)
    read = page.get_by_role("table", name="The first runs")
    expect(read.get_by_role("cell")).to_have_text(["When do you open?", "We open at 10:00.", "The shop opens at 9:00."])
    if SHOTS:
        page.screenshot(path=f"{SHOTS}/columns.png", full_page=True)
    press(page, "Upload and review")
    expect(page.locator("#progress")).to_contain_text("1 of 1 runs reviewed")


def test_a_resume_from_upload_to_download(serve, visit):
    page = visit(serve(), "/cases", viewport={"width": 390, "height": 800}, java_script_enabled=False)
    page.get_by_label("Resume").set_input_files(RESUME)
    page.get_by_label("The job that it is for").fill("Data engineer for our Python and Airflow pipelines.")
    press(page, "Check it")
    page.get_by_label("“Harbour Foods” ended in 2021-03").check()
    page.get_by_placeholder("Your own answer").last.fill("(415) 555-0134")
    press(page, "Send the answers")
    expect(page.locator(".tag.complete")).to_be_visible()
    expect(page.locator("p:has(ins)", has_text="555-").locator("del, ins")).to_have_text(["013", "0134"])
    with page.expect_download() as download:
        follow(page, "Markdown")
    assert download.value.suggested_filename == "resume.md"
    assert re.search(r"555-0134.*Jun 2017 – Mar 2021", download.value.path().read_text(encoding="utf-8"), re.DOTALL)


def test_signing_in_and_a_batch_by_keyboard(serve, visit):
    http = serve(api_key="open sesame")
    bank = http.wit.bank("hotel")
    names = [bank.ask(f"Which room for party {each}?", options=["Sea", "Garden"], trace_id=each).id for each in "abc"]
    page = visit(http, "/inbox?bank=hotel")
    for key in ("wrong", "open sesame"):
        page.get_by_label("Key").fill(key)
        page.get_by_label("Your name").fill("the owner")
        press(page, "Sign in")
    assert "afterwit_session" not in page.evaluate("document.cookie")

    def keys(*pressed):
        page.wait_for_load_state()
        with page.expect_navigation():
            for key in pressed:
                page.keyboard.press(key)

    keys("j")
    keys("2", "Enter")
    keys("3", *"junk", "Enter")  # in a text, letters are only letters
    assert [each.answer and each.answer.text for each in map(bank.question, names)] == [None, "Garden", "junk"]
    assert bank.question(names[1]).answer.by == "the owner"
    keys("u")
    assert bank.question(names[2]).status == "open"
    page.locator(".prefs summary").click()
    press(page, "Sign out")
    expect(page.get_by_label("Key")).to_be_visible()


LISTS = ("inbox", "traces", "faults", "gate", "lessons", "memory", "beliefs", "models", "documents", "cases")
OTHERS = (
    "",
    "try",
    "new-lesson",
    "suggestions",
    "fixes",
    "remember",
    "erase?user=guest-01",
    "memory?q=pool",
    "settings",
    "settings?section=defense",
    "status",
)
LOOKS = {
    "en-wide": {"viewport": {"width": 1280, "height": 800}},
    "zh-narrow-dark": {"viewport": {"width": 360, "height": 740}, "locale": "zh-CN", "color_scheme": "dark"},
}
if SHOTS:
    LOOKS |= {"zh-wide-dark": LOOKS["zh-narrow-dark"] | LOOKS["en-wide"]}
    LOOKS |= {"en-narrow": {"viewport": LOOKS["zh-narrow-dark"]["viewport"]}}


@pytest.mark.parametrize("look", LOOKS)
def test_every_page_fits_and_has_no_serious_fault_of_access(serve, visit, look):
    if not AXE:
        pytest.skip("axe-core was not run: set AFTERWIT_TEST_AXE to what scripts/browser prints")
    http, faults = serve(), []
    demo.fill(bank := http.wit.bank("full"))
    bank.open_case("resume", RESUME)
    bank.answer(bank.inbox()[2].id, "19:30")
    drain(bank)
    http.wit.bank("empty").stats()
    page = visit(http, **LOOKS[look])
    page.add_init_script(path=AXE)

    def check(name):
        if SHOTS:
            page.screenshot(path=Path(SHOTS, look, re.sub(r"\W", "-", name) + ".png"), full_page=True)
        found = page.evaluate("axe.run({resultTypes: ['violations']})")["violations"]
        faults.extend(
            (name, each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")
        )
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), name

    for state, paths in (("full", LISTS + OTHERS), ("empty", ("", *LISTS) if SHOTS else ("", "inbox"))):
        for path in paths:
            assert page.goto(f"/{path}{'&' if '?' in path else '?'}bank={state}").ok
            check(f"{state} {path or 'overview'}")
            if state == "full" and path in LISTS:
                with page.expect_navigation():
                    page.locator(".boxed a:visible").last.click()
                check(f"{state} {path} item")
    page.goto(serve(api_key="key").url)
    check("sign in")
    assert not faults
