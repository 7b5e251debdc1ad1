"""Why an answer was wrong: a document, retrieval, or the model."""

import json

import pytest
from helpers import B, drain, file_bytes, reviewed

from afterwit.review.causes import signals
from afterwit.review.causes.diagnosis import diagnose
from afterwit.review.causes.passages import Passage
from afterwit.testing import finding, review

REFUNDS = "Refunds take 14 days to reach your card."
DELIVERY = "Standard delivery costs $5. Express delivery costs $12."
LOCKERS = "A locker holds your parcel for 72 hours."
PAGES = {
    "refunds.md": f"# Refunds\n\nSend the item back unused.\n\n## Timing\n\n{REFUNDS}\n",
    "delivery.md": f"# Delivery\n\n{DELIVERY}\n\n## Lockers\n\n{LOCKERS}\n",
    "account.md": "# Your account\n\nYou can change your password under Settings.\n",
    "发票.md": "# 发票\n\n电子发票在订单完成后3个工作日内开具。\n",
}
SORRY = "Sorry, I don't have that information."
STALE = ("How long do refunds take?", [REFUNDS], "Refunds take 14 days.", "Refunds take 7 days.")
UNFOUND = ("How long does a locker hold my parcel?", [DELIVERY], SORRY, "72 hours.")
MISREAD = ("How much is express delivery?", [DELIVERY, REFUNDS], "Express delivery costs $5.", "Express is $12.")
MISSING = ("Can a locker be opened by wheelchair users?", [REFUNDS], SORRY, "Yes, ask for a low door at checkout.")
CHINESE = ("电子发票多久能开？", [REFUNDS], "抱歉，我没有查到相关信息。", "3个工作日内。")

pytestmark = pytest.mark.usefixtures("judge")


def load(bank, pages=PAGES):
    for name, text in pages.items():
        about = {"source": name, "title": text.split("\n")[0].strip("# ")}
        bank.retain({"content": text, "document_id": name, "metadata": about, "prose": True, "timestamp": "unset"})
    return bank


def run_of(case, **more):
    question, context, answer, _ = case
    return {"input": question, "context": context, "output": answer, "rating": "dislike", **more}


def diagnosis_of(bank, name):
    return next((found.diagnosis for found in bank.get_trace(name).review.findings if found.diagnosis), None)


def told(diagnosis):
    return diagnosis.cause, diagnosis.kind, diagnosis.page.document, diagnosis.page.quote


def diagnosed(bank, question, context, answer, right):
    return diagnose(bank._context(), question, list(map(Passage, context)), answer, right)


def test_each_kind_is_told_with_its_place(bank):
    load(bank).add_lesson("knowledge", MISSING[3], topic=MISSING[0])  # which is no page
    bank.retain(f"{MISSING[0]} {MISSING[3]}", user="ana")  # nor is this
    found = [diagnosed(bank, *case) for case in (STALE, UNFOUND, MISREAD, MISSING, CHINESE)]
    assert list(map(told, found)) == [
        ("document", "stale", "refunds.md", REFUNDS),
        ("retrieval", "not_retrieved", "delivery.md", LOCKERS),
        ("model", "misread", "delivery.md", "Express delivery costs $12."),
        ("document", "missing", "delivery.md", ""),
        ("retrieval", "not_retrieved", "发票.md", "电子发票在订单完成后3个工作日内开具。"),
    ]
    assert [diagnosis.page.heading for diagnosis in found] == ["Timing", "Lockers", None, "Lockers", None]
    for page in (diagnosis.page for diagnosis in found if diagnosis.page.quote):
        assert PAGES[page.document][page.start : page.end] == page.quote


def test_with_no_right_answer_it_says_only_what_it_can(lite):
    load(lite)
    found = [diagnosed(lite, *case[:3], None) for case in (STALE, UNFOUND, MISREAD)]
    kinds = [("document", None), ("retrieval", "not_retrieved"), ("model", "misread")]
    assert [(diagnosis.cause, diagnosis.kind) for diagnosis in found] == kinds
    assert diagnosed(lite, "Do you sell gift vouchers?", [REFUNDS], SORRY, None).kind == "missing"


def test_two_pages_that_disagree_are_a_conflict(lite):
    rival = "Refunds take 7 days to reach your card."
    load(lite, PAGES | {"faq.md": f"# Refund questions\n\n{rival}\n"})
    for right in (STALE[3], None):
        found = diagnosed(lite, *STALE[:3], right)
        assert (*told(found), found.rival.quote) == ("document", "conflict", "refunds.md", REFUNDS, rival)


def test_a_run_that_does_not_say_what_was_retrieved_blames_neither_retrieval_nor_the_model(lite):
    load(lite)
    unknown = diagnosed(lite, MISREAD[0], [], "It costs $30.", MISREAD[3])
    assert told(unknown) == (None, None, "delivery.md", "Express delivery costs $12.")
    assert diagnosed(lite, STALE[0], [], *STALE[2:]).kind == "stale"


def test_a_log_alone_shows_which_passages_exist(bank, tmp_path, db):
    lender = {"id": "lender", "input": "Lockers?", "output": LOCKERS, "user": "ana"}
    runs = [run_of(case, id=name, expected=case[3]) for name, case in {"u": UNFOUND, "m": MISSING, "s": STALE}.items()]
    runs.append(lender | {"context": [LOCKERS], "sources": ["lockers.html"]})
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, runs)))
    report = bank.review(tmp_path / "log.jsonl")
    assert report.summary.by_cause == {"retrieval": 1, "document": 1}
    assert "The answer is in “lockers.html”, which the app was not given." in report.html()
    assert any("easier to find" in fault.advice and fault.cause == "retrieval" for fault in report.summary.faults)
    page = diagnosis_of(bank, "u").page
    assert (page.source, page.quote, page.trace_id) == ("lockers.html", LOCKERS, "lender")
    assert (diagnosis_of(bank, "m").cause, diagnosis_of(bank, "m").kind) == (None, "missing")

    bank.erase(user="ana")
    drain(bank)
    assert "holds your parcel" not in bank.get_trace("u").model_dump_json()


def test_the_cause_follows_later_pages_and_answers_with_no_second_review(bank, monkeypatch):
    for name, case in {"unfound": UNFOUND, "stale": STALE}.items():
        bank.submit(run_of(case, id=name))
    drain(bank)
    assert diagnosis_of(bank, "unfound").cause is None
    monkeypatch.setattr("afterwit.review.checker.check", None)
    drain(load(bank))
    assert told(diagnosis_of(bank, "unfound")) == ("retrieval", "not_retrieved", "delivery.md", LOCKERS)
    assert told(diagnosis_of(bank, "stale")) == ("document", None, "refunds.md", REFUNDS)

    [question] = [question for question in bank.inbox().items if "refunds" in question.text]
    lesson = bank.answer(question.id, text=STALE[3]).lesson_id
    drain(bank)
    assert diagnosis_of(bank, "stale").kind == "stale"
    advice = [suggestion.text for suggestion in bank.get_trace("stale").review.suggestions]
    assert advice == ["Update “refunds.md”. `afterwit fixes` has the change."]
    assert sorted(suggestion.text.split()[0] for suggestion in bank.suggestions()) == ["Make", "Update"]

    read = []
    monkeypatch.setattr(signals, "_read", lambda *asked: read.append(asked))
    bank.retain("Hello again.", user="ana")
    drain(bank)
    assert not read
    monkeypatch.undo()
    bank.retire_lesson(lesson)
    drain(bank)
    assert diagnosis_of(bank, "stale").kind is None


def test_a_correction_is_the_right_answer_and_a_mended_page_keeps_the_blame(lite, later):
    load(lite).submit(run_of(STALE, id="r"))
    lite.submit(run_of(MISSING, id="m", expected=MISSING[3]))
    drain(lite)
    lite.report_miss("r", STALE[2], correction=STALE[3])
    drain(lite)
    assert told(diagnosis_of(lite, "r")) == ("document", "stale", "refunds.md", REFUNDS)

    later(hours=1)
    entry = f"\n## {MISSING[0]}\n\n{MISSING[3]}\n"
    drain(
        load(lite, {"refunds.md": PAGES["refunds.md"].replace("14", "7"), "delivery.md": PAGES["delivery.md"] + entry})
    )
    assert [diagnosis_of(lite, name).kind for name in "rm"] == ["stale", "missing"]
    assert diagnosis_of(lite, "r").page.start is None


def test_erasing_a_document_leaves_no_quote_of_it(lite, sqlite):
    load(lite).submit(run_of(UNFOUND, id="r"))
    drain(lite)
    assert diagnosis_of(lite, "r").page.quote == LOCKERS
    lite.erase(document_id="delivery.md")
    drain(lite)
    assert "delivery.md" not in lite.get_trace("r").model_dump_json() + lite.suggestions().model_dump_json()
    assert LOCKERS.encode() not in file_bytes(sqlite)


def test_only_a_wrong_answer_gets_a_cause(lite, monkeypatch):
    load(lite)
    monkeypatch.setattr(signals, "_read", None)
    assert not reviewed(lite, **run_of(STALE, rating=None)).findings
    [dislike] = reviewed(lite, **run_of(STALE, expected=STALE[2])).findings
    assert (dislike.type, dislike.cause, dislike.diagnosis) == ("dislike", None, None)


def test_an_llms_checked_quote_names_the_page_in_the_same_call(scripted):
    model, bank = scripted(review=review(finding("14 days", "The user waited longer.", followed=REFUNDS)))
    read = reviewed(load(bank), **run_of(STALE, comment="It took a month."))
    assert (read.status, *told(read.findings[0].diagnosis)) == ("deep", "document", None, "refunds.md", REFUNDS)
    assert [request.task for request in model.requests].count("review") == 1


def test_the_api_the_command_and_the_console_show_it(serve, cli):
    http = serve()
    bank = load(http.wit.bank("test"), {"<i>r</i>.md": PAGES["refunds.md"]})
    bank.submit(run_of(STALE, id="r", expected=STALE[3]))
    drain(bank)
    run = http.ok("GET", f"{B}/traces/r")
    first = run["review"]["findings"][0]
    assert (first["cause"], first["diagnosis"]["page"]["document"]) == ("document", run["sources"][0]["document"])
    shown = cli("trace", "r", "--bank", "test").stdout
    assert "1. Refunds, <i>r</i>.md" in shown and "Cause, document: The answer follows “<i>r</i>.md”" in shown
    page = http.get("/trace", params={"bank": "test", "id": "r"}).text
    assert "which is out of date" in page and "&lt;i&gt;r" in page and "<i>r" not in page
