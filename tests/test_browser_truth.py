"""In real Chromium: a page says only what is so, and loses nothing that was typed or decided."""

import re
from datetime import timedelta

import pytest
from helpers import drain
from playwright.sync_api import expect
from test_browser import follow, press, visit  # noqa: F401
from test_faults import DOSE, GAPS, POOL, fill, gap, runs

from afterwit.runtime import clock
from afterwit.store import jobs


@pytest.fixture
def console(serve, visit):  # noqa: F811
    """A bank, and a way to open its pages."""

    def start(**options):
        http = serve(**options)
        bank = http.wit.bank()
        bank.configure()
        return bank, lambda path="/", **look: visit(http, path, **look)

    return start


def main(page):
    return page.get_by_role("main")


def test_the_worst_is_first_on_an_old_log_and_its_count_leads_to_its_runs(console):
    bank, open_page = console()
    then = (clock.now() - timedelta(days=20)).isoformat()
    fill(bank, *(gap(asked, 9, time=then) for asked in GAPS[:7]), runs(8, time=then, **DOSE))
    page = open_page()
    expect(page.get_by_role("link", name="30 days")).to_have_attribute("aria-current", "page")
    card = page.locator("section", has=page.get_by_role("heading", name="Recurring faults"))
    expect(card.get_by_role("listitem").first).to_contain_text(re.compile("tablets.*High.*8 runs", re.DOTALL))
    expect(card.get_by_role("link", name="2 more")).to_be_visible()
    card.get_by_role("listitem").first.click()
    expect(page.locator(".boxed li")).to_have_count(8)

    page.locator(".boxed a").first.click()
    press(page, "It is wrong")
    expect(page.locator(".talk mark").first).to_be_visible()
    follow(page, "The fault")
    expect(page.locator(".boxed li")).to_have_count(7)
    follow(page, "Answer its question")
    page.get_by_role("radio", name="The reference is right").check()
    press(page, "Answer")
    follow(page, "Overview")
    expect(card).not_to_contain_text("tablets")


def test_the_way_back_keeps_its_filters_and_dates_have_labels(console):
    bank, open_page = console()
    fill(bank, runs(2, **DOSE))
    page = open_page("/traces?only=dislike&q=tablets")
    expect(page.locator("label", has_text="From")).to_be_visible()
    page.locator(".boxed a").first.click()
    press(page, "It holds")
    expect(page.locator(".talk mark").first).to_be_visible()
    page.locator(".back").click()
    expect(page.get_by_role("searchbox")).to_have_value("tablets")
    expect(page.get_by_label("Which runs")).to_have_value("dislike")


def test_a_typed_answer_outlasts_moving_on_and_a_lapsed_sign_in(console):
    bank, open_page = console(api_key="open sesame")
    fill(bank, gap("Is there a sauna?", 2), gap("Can I pay by cheque?"))
    page = open_page("/inbox")
    answer = page.get_by_placeholder("Your own answer")

    def sign_in():
        page.get_by_label("Key").fill("open sesame")
        press(page, "Sign in")

    sign_in()
    answer.fill("The sauna is on floor 2.")
    follow(page, "cheque")
    expect(answer).to_have_value("")
    follow(page, "sauna")
    expect(answer).to_have_value("The sauna is on floor 2.")
    page.evaluate("sessionStorage.clear()")
    page.context.clear_cookies()
    press(page, "Answer")
    sign_in()
    expect(answer).to_have_value("The sauna is on floor 2.")
    assert not bank.inbox().answered
    press(page, "Answer")
    assert bank.inbox().answered[0].answer.text == "The sauna is on floor 2."


def test_a_stale_undo_and_a_stale_form_show_what_changed(console):
    bank, open_page = console()
    fill(bank, gap("Is there a sauna?"))
    name = bank.inbox()[0].id
    page = open_page("/inbox")
    page.get_by_placeholder("Your own answer").fill("The sauna is on floor 2.")
    press(page, "Answer")
    bank.undo(name)
    lesson = bank.answer(name, "The sauna is on floor 3.", by="Ana").lesson_id
    press(page, "Undo")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("Ana.*floor 3"))

    follow(page, "See its lesson")
    page.get_by_text("Edit", exact=True).click()
    page.get_by_label("Or with these words").fill("steam")
    bank.edit_lesson(lesson, "The sauna is on floor 4.", keywords=["spa"])
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("floor 4")
    expect(page.get_by_label("Or with these words")).to_have_value("steam")
    expect(page.locator("ins")).to_have_text(["4", "spa"])
    expect(page.locator(".tag.keyword")).to_have_text("spa")
    assert bank.lesson(lesson).text == "The sauna is on floor 4."


def test_a_contradiction_and_a_redaction_are_shown_before_they_are_kept(console, judge):
    bank, open_page = console()
    bank.configure(memory_defense="redact")
    old = bank.add_lesson("knowledge", "We deliver to Norway for $15.")
    fill(bank, gap("Do you ship to Norway?"))
    page = open_page("/inbox")
    page.get_by_placeholder("Your own answer").fill("No, we only ship within the UK. Write to a@example.com.")
    press(page, "Answer")
    expect(page.get_by_role("alert")).to_contain_text("Write to [REDACTED:email]")
    press(page, "Save it redacted")
    expect(page.get_by_role("alert")).to_contain_text(old.text)
    press(page, "Replace the earlier answer")
    page.goto(f"/lesson?id={old.id}")
    expect(main(page)).to_contain_text(re.compile("Retired.*The app is not given it", re.DOTALL))


def test_settings_say_saved_only_of_what_was_meant(console):
    bank, open_page = console()
    page = open_page("/settings")
    expect(main(page)).to_contain_text("No LLM is set")
    page.get_by_label("Banned words").fill("cheap, idiot")
    page.get_by_label("Banned patterns").fill("code: A\\d+\ncode: B\\d+")
    page.get_by_label("Check a sample").fill("0")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("Two lines are named “code”")
    page.get_by_label("Banned patterns").fill("code: A\\d+")
    press(page, "Save")
    expect(page.get_by_role("alert")).to_contain_text("no draft is checked")
    press(page, "Turn the gate off")
    expect(main(page)).to_contain_text("No draft is being checked")
    assert bank.configure().gate_banned_words == ["cheap", "idiot"]

    follow(page, "General")
    page.get_by_label("Time zone").select_option(label="America/New York")
    press(page, "Save")
    follow(page, "Defense")
    page.get_by_label("Email addresses").check()
    press(page, "Save")
    assert (bank.configure().timezone, bank.configure().memory_defense.allow) == ("America/New_York", ["email"])


def test_models_and_jobs_are_shown_as_they_are(console):
    bank, open_page = console()
    ctx = bank._context()
    with ctx.write() as conn:
        jobs.enqueue(ctx.db, conn, ctx.bank, "reread", 1, delay=3600, error="The LLM is down.")
    page = open_page("/status?jobs=pending")
    expect(main(page)).to_contain_text(
        re.compile("None is set.*It runs in this server.*Have the LLM read a run", re.DOTALL)
    )
    press(page, "Retry")
    expect(page.get_by_role("status")).to_contain_text("cannot run until")
    press(page, "Try them now")
    expect(page.locator("li", has_text="Local model for search")).to_contain_text("Answers")


def test_open_pages_follow_what_they_show(console, tmp_path):
    bank, open_page = console()
    bank.retain("The pool closes at 22:00.", timestamp="2024-01-01")
    model = bank.create_mental_model("Pool", "When does the pool close?")
    drain(bank)
    page = open_page(f"/model?id={model.id}")
    expect(page.locator(".prose").first).to_contain_text("22:00")
    bank.retain("The pool closes at 19:30.")
    expect(page.locator(".prose").first).to_contain_text("19:30")
    page.locator("section", has_text="Evidence").get_by_role("link").first.click()
    follow(page, "Added text")
    expect(page.get_by_role("heading", level=1)).to_have_text("The pool closes at 19:30.")

    (log := tmp_path / "log.csv").write_text(f"question,answer\n{POOL['input']},{POOL['output']}\n")
    page.goto("/connect")
    page.get_by_label("Log file").set_input_files(log)
    press(page, "Upload and review")
    expect(page.get_by_role("heading", level=1)).to_have_text("Your log has been reviewed")


def test_in_chinese_the_proposed_option_is_recommended(console):
    bank, open_page = console()
    fill(bank, gap("有桑拿房吗？"), runs(1, **DOSE))
    expect(open_page("/inbox", locale="zh-CN").locator(".choice .tag")).to_have_text("推荐")
