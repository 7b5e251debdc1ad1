"""The console's pages for tests and versions, with no browser."""

import re
from html import unescape

import pytest
import yaml
from helpers import drain
from test_console import act, fields
from test_suite import FEE, POOL, RIGHT, WRONG, settle_pool

from afterwit.testing import ScriptedModel, worded

PARKING = "Parking costs $25 a night."


def said(reply):
    """A page's words."""
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", reply.text)).split())


@pytest.fixture
def http(serve):
    return serve()


def test_an_edit_sends_only_what_was_changed_and_a_refusal_keeps_it(http):
    bank = http.wit.bank()
    bank.add_test("How much is parking?", must_state=PARKING, must_follow="Be brief.\r\nBe kind.", id="p")
    form = fields(http, "/test?id=p", "edit") | {"must_state-1": PARKING, "must_follow-1": "Be brief.\r\nBe kind."}
    act(http, "/test?id=p", "edit", **form)
    assert "Nothing was changed" in http.get("/test?id=p").text

    bank.edit_test("p", must_state="Parking costs $30 a night.")  # by someone else, meanwhile
    refused = act(http, "/test?id=p", "edit", 422, **form, must_call="prices", must_not_call="prices")
    assert "both demand and forbid" in refused.text and refused.text.count("\nprices</textarea>") == 2
    assert f'name="was-must_state" value="{form["was-must_state"]}"' in refused.text
    act(http, "/test?id=p", "edit", **form, must_call="prices", may_refuse="on", **{"must_avoid-3": "tone"})
    test = bank.test("p")
    assert (test.must_state, test.must_follow) == (["Parking costs $30 a night."], ["Be brief.\r\nBe kind."])
    assert (test.must_call, test.must_avoid, test.may_refuse) == (["prices"], ["tone"], True)


def test_only_the_wordings_that_were_confirmed_leave_the_bank(http):
    question = settle_pool(bank := http.wit.bank())
    [test] = bank.tests()
    address = f"/test?id={test.id}"
    assert address in http.get(f"/lesson?id={question.id}").text.replace("bank=default&amp;", "")
    assert "1 of the tests, and 3 of users' own wordings" in said(http.get("/test-files"))
    assert all(words in said(http.get(address)) for words in (*POOL, f"The wrong answer {WRONG}"))

    act(http, address, "confirm", **fields(http, address, "confirm"))
    for format in ("afterwit", "promptfoo"):
        text = str(yaml.safe_load(http.get("/test-export", params={"format": format}).text))
        assert [wording.input in text for wording in test.wordings] == [True, False, False]
    act(http, address, "confirm")  # naming none is not naming all
    act(http, address, "unconfirm", **fields(http, address, "unconfirm"))
    assert {wording.origin for wording in bank.test(test.id).wordings} == {"real"}


def test_wordings_muting_filters_and_deleting(http):
    bank = http.wit.bank()
    act(http, "/new-test", "add", 422, wordings=" ")
    made = act(http, "/new-test", "add", wordings="How much is parking?\r\n停车多少钱？", **{"must_state-1": PARKING})
    address = made.headers["location"][1:]
    [test] = bank.tests()
    act(http, address, "add_wording", wording="Is the garage free?")
    act(http, address, "remove_wording", about=test.wordings[0].id)
    assert [wording.input for wording in bank.test(test.id).wordings] == ["停车多少钱？", "Is the garage free?"]
    act(http, address, "mute")
    queries = ("q=garage", "q=pool", "status=muted", "status=active", "source=owner", "source=lesson")
    assert [test.id in http.get(f"/tests?{query}").text for query in queries] == [True, False] * 3
    act(http, address, "unmute")
    assert bank.test(test.id).status == "active"
    act(http, address, "delete")
    assert "No tests yet" in http.get("/tests").text


def test_an_outdated_test_says_why_and_can_be_stood_by(http):
    bank = http.wit.bank()
    bank.add_lesson("knowledge", RIGHT, topic=POOL[0])
    bank.retain("The pool closes at 20:15.")
    drain(bank)
    address = f"/test?id={bank.tests()[0].id}"
    assert "says otherwise. The pool closes at 20:15." in said(http.get(address))
    act(http, address, "uphold", 409, about="what an older page showed")
    act(http, address, "uphold", **fields(http, address, "uphold"))
    assert bank.tests()[0].status == "active"


def test_a_file_is_imported_or_says_what_is_wrong(http):
    http.wit.bank("other").add_test("How much is parking?", must_state=PARKING, id="p")
    exported = http.get("/test-export?bank=other").content
    http.wit.bank("shop").stats()
    for text, status, words in ((b"tests: [", 422, "t.yaml"), (exported, 200, "Tests imported: 1.")):
        reply = http.post("/test-files?bank=shop", data={"do": "upload"}, files={"file": ("t.yaml", text)})
        assert reply.status_code == status and words in reply.text
    assert http.wit.bank("shop").test("p").must_state == [PARKING]


def test_the_llm_rewords_a_test(serve, closing):
    model = closing(ScriptedModel(reword=[worded("How much is the late fee?")]))
    http = serve(llm=model.settings, workers=0)
    bank = http.wit.bank()
    bank.submit(FEE | {"id": "fee"})
    bank.report_miss("fee", "$50", correction="The late fee is $15.")
    assert "Reword them with the LLM" in http.get("/test-files").text
    page = said(act(http, "/test-files", "reword", 200))
    assert "got a new wording: 1." in page and "Tests in the file: 1." in page


def test_no_form_names_the_app_and_no_page_shows_its_address(serve, monkeypatch):
    http = serve()
    http.wit.bank("my shop").add_test("How much is parking?", must_state=PARKING)
    page = said(http.get("/test-runs"))
    assert "AFTERWIT_APP_ADDRESS" in page and "afterwit test --bank 'my shop' --app" in page
    assert "No app is set" in act(http, "/test-runs", "start", 422, app="json:dumps").text
    assert not http.wit.bank("my shop").test_runs().total
    monkeypatch.setenv("AFTERWIT_APP_ADDRESS", f"{http.url}/secret-path")
    with_app = serve().get("/test-runs").text
    assert 'value="start"' in with_app and "secret-path" not in with_app


def test_errors_stand_apart_and_a_partial_run_hides_no_outcome(http):
    bank = http.wit.bank()
    for name, asked, right in (("parking", "How much is parking?", PARKING), ("pool", POOL[0], RIGHT)):
        bank.add_test(asked, must_state=right, id=name)
    answers = iter([PARKING, "Parking costs $20 a night."])

    def app(request):
        if "pool" in request["input"]:
            raise RuntimeError("out of order")
        return next(answers)

    run = bank.run_tests(app, repeat=2, concurrency=1)
    page = said(http.get(f"/test-run?id={run.id}"))
    assert re.search(r"Failed · 1 How much is parking\? Flaky .*\$20.* Errors · 1 .*out of order.* When does", page)
    bank.run_tests(lambda request: RIGHT, only=["pool"])
    assert re.search("parking.*Failed Flaky.*pool.*Passed", said(http.get("/tests")))
    bank.edit_test("pool", must_call="hours")
    assert re.search("pool.*Changed since", said(http.get("/tests")))


def test_versions_are_compared_and_filter_the_runs(http):
    bank = http.wit.bank()
    for number in range(6):
        bank.submit(FEE | {"id": f"old-{number}", "output": FEE["context"], "app_version": "v1", "time": "2026-01-01"})
        bank.submit(FEE | {"id": f"new-{number}", "app_version": "v2 & 新"})
    drain(bank)
    assert "Worse, beyond chance The fault rate changed by +100.0 points" in said(http.get("/versions"))
    assert "Better, beyond" in http.get("/versions", params={"app_version": "v1", "against": "v2 & 新"}).text
    assert "Choose two different" in http.get("/versions?app_version=v1&against=v1").text
    listed = http.get("/traces", params={"version": "v2 & 新"}).text
    assert "new-0" in listed and "old-0" not in listed
    assert "Version v2 & 新" in said(http.get("/trace?id=new-0"))


def test_the_managers_report_has_the_overviews_period_and_language(http):
    http.wit.bank().submit(FEE)
    link = unescape(re.search(r'href="\.(/report[^"]*)"', http.get("/?days=30&lang=zh").text)[1])
    report = http.get(link)
    assert "attachment" in report.headers["content-disposition"] and link.endswith("days=30")
    assert '<html lang="zh' in report.text


def test_a_reviewer_changes_tests_and_only_the_admin_turns_alerts_off(serve):
    http = serve(api_key="open sesame")
    bank = http.wit.bank()
    bank.add_test("How much is parking?", id="p")
    bank.configure(alerts_off="rate")
    address = "/settings?section=alerts"
    left_on = {f"alerts.{kind}": "on" for kind in ("returned", "new_fault", "unchecked")}
    for key, status in ((http.wit.create_key("li", role="reviewer").secret, 403), ("open sesame", 303)):
        act(http, "/", "sign_in", key=key)
        act(http, "/test?id=p", "mute", **fields(http, address, "sign_out"))
        act(http, address, "save", status, **fields(http, address, "save"), **left_on)
    assert (bank.test("p").status, bank.configure().alerts_off) == ("muted", ["rate", "silent"])
