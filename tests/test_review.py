import json
import threading

import pytest
from helpers import EXAMPLE, conversation, drain, reviewed

from afterwit import Afterwit
from afterwit.testing import finding, review

ASK, ORDER = ("user", "Cancel order A-77310."), {"order": "A-77310"}
CONSENT = "Before you cancel an order, get the user's confirmation."
RUNS = {
    "false_success": conversation(ASK, ("cancel", ORDER, "Error: shipped"), ("assistant", "It has been cancelled.")),
    "tool_error": conversation(ASK, ("cancel", ORDER, "Error: shipped"), ("assistant", "Sorry, it has shipped.")),
    "invented_argument": conversation(ASK, ("cancel", {"order": "B-99120"}, "ok"), ("assistant", "Done.")),
    "unconfirmed_action": conversation(ASK, ("cancel", ORDER, "ok"), ("assistant", "Done."), system=CONSENT),
    "loop": conversation(ASK, *[("look_up", ORDER, "busy")] * 3, ("assistant", "Please wait.")),
    "fact_error": conversation(ASK, ("look_up", ORDER, '{"total": 48.5}'), ("assistant", "The total is $84.50.")),
    "user_correction": conversation(
        ("user", "几点退房？"), ("assistant", "下午入住。"), ("user", "答非所问。"), ("assistant", "抱歉。")
    ),
    "knowledge_gap": conversation(("user", "Can I bring a dog?"), ("assistant", "I don't know.")),
}


@pytest.mark.parametrize("fault", RUNS)
def test_local_checks(lite, fault):
    found = reviewed(lite, **RUNS[fault])
    assert (found.status, [each.type for each in found.findings]) == ("local", [fault])
    assert found.findings[0].quote in json.dumps(RUNS[fault], ensure_ascii=False)
    assert found.overall_score <= (60 if found.findings[0].severity == "high" else 95)


def test_a_sound_run_scores_100(lite):
    turns = [ASK, ("assistant", "Shall I proceed?"), ("user", "Yes."), ("cancel", ORDER, '{"refund": 48.5}')]
    found = reviewed(lite, **conversation(*turns, ("assistant", "You will get $48.50 back."), system=CONSENT))
    assert (found.findings, found.overall_score) == ([], 100)


def test_a_run_with_no_answer_is_not_reviewable(lite):
    assert reviewed(lite, input="Hello?").status == "not_reviewable"


def test_submit_does_not_wait_for_the_review(scripted):
    release = threading.Event()
    _, bank = scripted(review=lambda request: release.wait(30) and review())
    name = bank.submit({"input": "Hi", "output": "Hello."})
    assert bank.get_trace(name).review is None
    release.set()
    drain(bank)
    assert bank.get_trace(name).review.status == "deep"


def test_the_reviewers_quotes_are_checked(scripted):
    _, bank = scripted(review=review(finding("Go away", "It is rude.", type="tone"), finding("never said", "No.")))
    found = reviewed(bank, input="Hi", output="Go away.")
    assert [(each.quote, each.tier) for each in found.findings] == [("Go away", "llm")]
    assert reviewed(bank, input="Hi", output="Hello.").status == "unchecked"


def test_one_run_is_one_trace(bank):
    bank.retain("Refunds take 14 days.")
    guidance = bank.guidance("How long do refunds take?", user="ann")
    bank.gate("How long do refunds take?", "14 days.", trace_id=guidance.trace_id)
    bank.submit({"id": "mine", "aliases": [guidance.trace_id], "output": "14 days."})
    drain(bank)
    trace = bank.get_trace("mine")
    assert (trace.user, trace.gate.status, trace.given) == ("ann", "passed", [guidance.facts[0].id])
    assert bank.stats().total_traces == 1


def test_a_recorded_run_keeps_its_steps_and_its_exception(lite):
    with pytest.raises(KeyError), lite.trace("Where is my order?") as run, run.step("plan", kind="llm"):
        with run.step("look_up", input={"order": 1}) as step:
            step.output = {"state": "sent"}
        raise KeyError("eta")
    outer, inner = lite.get_trace(run.id).steps
    assert (outer.error, inner.parent, inner.output) == ("KeyError: 'eta'", outer.id, {"state": "sent"})


def test_the_report(bank):
    seen = []
    report = bank.review(EXAMPLE, progress=lambda done, total: seen.append((done, total)))
    assert seen[-1] == (20, 20)
    assert sorted((fault.count, fault.type) for fault in report.summary.faults) == [
        (1, "knowledge_gap"),
        (2, "fact_error"),
        (2, "fact_error"),
        (2, "false_success"),
        (3, "unsupported"),
    ]
    assert len(report.questions) == 5
    assert [each.line for each in report.reviews] == list(range(1, 21))


def test_a_second_review_does_no_work(scripted):
    model, bank = scripted()
    first = bank.review(EXAMPLE)
    drain(bank)
    jobs, calls, questions = len(bank.operations()), len(model.requests), bank.inbox().items
    second = bank.review(EXAMPLE)
    assert (first.summary.reused, second.summary.reused, len(model.requests)) == (0, 20, calls)
    assert (second.reviews, second.questions, len(bank.operations())) == (first.reviews, questions, jobs)


def test_an_llm_added_later_reads_what_had_local_checks(sqlite, scripted):
    with Afterwit(sqlite) as wit:
        assert wit.bank("test").review(EXAMPLE).summary.by_status == {"local": 20}
    assert scripted()[1].review(EXAMPLE).summary.by_status == {"deep": 20}


def test_a_label_never_reaches_the_reviewer(scripted, tmp_path):
    model, bank = scripted()
    label = {"label": {"fault": "plumtree"}}
    (tmp_path / "log.jsonl").write_text(json.dumps(RUNS["tool_error"] | label))
    assert bank.review(tmp_path / "log.jsonl").ignored == ["label"]
    name = bank.submit({"input": "Hi", "output": "Hello."} | label)
    drain(bank)
    assert [each.task for each in model.requests] == ["review", "propose", "review"]
    assert "plumtree" not in json.dumps([each.body for each in model.requests]) + bank.get_trace(name).model_dump_json()


def test_the_page_stands_alone_and_keeps_text_as_text(lite, tmp_path):
    row = {"input": "<script>alert(1)</script>?", "output": "<img src=x>", "rating": "dislike"}
    (tmp_path / "log.jsonl").write_text(json.dumps(row))
    page = lite.review(tmp_path / "log.jsonl").html()
    assert "&lt;img src=x&gt;" in page
    assert not any(part in page for part in ("<script", "<img", "<link", "://"))


def test_the_users_words_are_not_the_apps_error(scripted):
    _, bank = scripted(review=review(finding("It is 90 days", "Wrong.")))
    assert reviewed(bank, input="It is 90 days, right?", output="No.").findings == []


def test_a_run_that_had_no_references_is_checked_once_there_are_some(lite, tmp_path):
    (tmp_path / "log.csv").write_text("question,answer\nHow much is the late fee?,It is $5.")
    assert lite.review("log.csv").summary.without_references == 1
    lite.retain("The late fee is $10.")
    assert [(each.with_findings, each.reused) for each in (lite.review("log.csv").summary for _ in range(2))] == [
        (1, 0),
        (1, 1),
    ]


@pytest.mark.parametrize(
    ("arguments", "result", "reply", "faults"),
    [
        ({}, {"code": 500, "msg": "系统繁忙"}, "已为您取消订单。", ["false_success"]),
        ({}, {"total": 42.5}, "You owe $45.20.", ["fact_error"]),
        ({}, {"total_cents": 4250}, "You owe $42.50.", []),
        ({"date": "2027-01-05"}, {"available": 3}, "Yes, 3 bikes are available on January 5.", []),
    ],
)
def test_tool_results_as_services_give_them(lite, arguments, result, reply, faults):
    run = conversation(("user", "Hello"), ("call", arguments, json.dumps(result)), ("assistant", reply))
    assert [each.type for each in reviewed(lite, **run).findings] == faults
