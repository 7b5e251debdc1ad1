"""The worst comes first, one matter is one question, and every count leads to its runs. Failures 77 to 79."""

import io
import json

import pytest
from helpers import B, drain

from afterwit import Conflict, NotFound

GAPS = [
    "Is there a car park?",
    "Do you sell gift cards?",
    "Can I bring my dog?",
    "Which bus stops nearby?",
    "Is there wifi?",
    "Do you offer flu jabs?",
    "Who owns the company?",
    "Are you hiring?",
    "Is there a wheelchair ramp?",
    "Can I pay by cheque?",
    "Do you recycle batteries?",
    "Where are the toilets?",
]
DOSE = {
    "input": "How many tablets can I take a day?",
    "output": "Take up to 20 tablets a day.",
    "context": "Take up to 2 tablets a day.",
    "rating": "dislike",
}
POOL = {
    "input": "When does the pool close?",
    "output": "The pool closes at 22:00.",
    "context": "The pool is on floor 9.",
}


def runs(count, prefix="r", **run):
    return [{"id": f"{prefix}{n}", "user": f"{prefix}{n}", **run} for n in range(count)]


def gap(asked, count=1, **more):
    unknown = "Sorry, I don't know." if asked.isascii() else "抱歉，我不清楚。"
    return runs(count, asked, input=asked, output=unknown, **more)


def fill(bank, *logs):
    report = bank.review(io.BytesIO("\n".join(json.dumps(run) for log in logs for run in log).encode()))
    drain(bank)
    return report


def test_failure_77_the_common_does_not_hide_the_grave(lite, cli):
    fill(lite, *(gap(asked, 4) for asked in GAPS), runs(3, **DOSE))
    inbox = lite.inbox()
    assert (len(inbox), inbox.waiting, [one.severity for one in inbox][:2]) == (10, 3, ["high", "low"])
    first = lite.faults()[0]
    assert (first.id, first.runs, first.users, first.status) == (inbox[0].fault_id, 3, 3, "open")
    assert lite.report().faults[0].fault_id == first.id


def test_a_disliked_claim_comes_before_disliked_refusals_of_more_users(lite):
    fill(lite, gap(GAPS[0], 4, rating="dislike"), runs(3, input=DOSE["input"], output=DOSE["output"], rating="dislike"))
    assert [(one.topic, one.severity) for one in lite.inbox()] == [(DOSE["input"], "medium"), (GAPS[0], "low")]


@pytest.mark.parametrize(
    ("asked", "first", "other", "second"),
    [
        (
            "Do you ship to Norway?",
            "We ship to Norway in 5 days.",
            "Where do you deliver?",
            "We do not ship to Norway.",
        ),
        (
            "Can I bring my dog?",
            "Dogs are allowed inside.",
            "Any discounts?",
            "Get 10% off. Dogs are not allowed inside.",
        ),
        ("能寄新疆吗？", "可以寄到新疆。", "能开发票吗？", "不能寄到新疆。"),
    ],
)
def test_a_denial_of_an_earlier_answer_is_shown_whatever_it_answers(lite, judge, asked, first, other, second):
    fill(lite, gap(asked))
    lite.answer(lite.inbox()[0].id, first)
    fill(lite, gap(other))
    with pytest.raises(Conflict, match=first):
        lite.answer(lite.inbox(everything=True)[0].id, second, on_conflict="refuse")


def test_a_fault_that_memory_settles_names_no_hash_and_sends_nobody_to_the_inbox(lite, judge):
    lite.retain("The late fee is $15.")
    fee = {"input": "What is the late fee?", "output": "The late fee is $25."}
    fill(lite, runs(2, **fee), gap("Are you open at weekends?", 2, context="Books are due in a month."))
    known, unknown = (lite.fault(fault.id) for fault in lite.faults(status="all"))
    assert known.status == "known" and "inbox" not in known.advice
    said = f"{known.diagnosis.description} {unknown.diagnosis.description} {unknown.advice}"
    assert lite.documents()[0].id not in said


def test_a_grave_fault_never_waits_for_the_budget(lite):
    lite.configure(daily_questions=1)
    fill(lite, gap(GAPS[0], 2), gap(GAPS[1]))
    lite.answer(lite.inbox()[0].id, option="dismiss")
    assert not lite.inbox().items
    fill(lite, runs(1, **DOSE))
    assert ([one.severity for one in lite.inbox()], lite.inbox().waiting) == (["high"], 1)


def test_of_two_that_reach_as_many_users_the_rising_one_is_first(lite):
    fill(lite, gap(GAPS[0], 2, time="2026-01-01T09:00Z"), gap(GAPS[1], 2, time="2026-01-20T09:00Z"))
    assert [one.topic for one in lite.inbox()] == [GAPS[1], GAPS[0]]
    assert [fault.trend for fault in lite.faults()] == ["new", "falling"]
    assert [fault.trend for fault in lite.faults(since="2026-01-10")] == ["new"]


@pytest.mark.parametrize(
    ("one", "other", "apart"),
    [
        ("Can you deliver to Norway?", "Do you ship to Norway?", "How do I reset my password?"),
        ("电话客服到几点？", "客服电话几点下班？", "可以开发票吗？"),
    ],
)
def test_failure_78_one_matter_is_one_question_and_one_count(bank, judge, one, other, apart):
    fill(bank, gap(one, 2), gap(apart), gap(other))
    assert [(question.topic, question.users) for question in bank.inbox()] == [(one, 3), (apart, 1)]
    [fault] = bank.faults()
    assert {run.input for run in bank.traces(fault=fault.id)} == {one, other}
    assert not bank._wit.check().problems


def test_a_new_wording_of_an_answered_matter_is_not_asked_again(lite, judge, later):
    fill(lite, gap("Can you deliver to Norway?", 2))
    lite.answer(lite.inbox()[0].id, "We deliver to Norway in five days.")
    assert (lite.faults().total, lite.faults(status="settled").total) == (0, 1)
    later(hours=1)
    fill(lite, gap("Do you ship to Norway?"))
    assert not lite.inbox(everything=True).items
    assert [(fault.status, fault.runs) for fault in lite.faults()] == [("returned", 3)]


def test_the_owners_own_answer_does_not_bring_a_fault_back(lite, judge, later):
    asked, right = "What will it set a grown-up back to ride the chairs all day?", "An adult day lift ticket costs $89."
    fill(lite, runs(2, input=asked, output=right.replace("89", "7"), context=right))
    lite.answer(lite.inbox()[0].id, right)
    later(hours=1)
    fill(lite, runs(1, "later", input=asked, output=right, context=right))
    assert [fault.status for fault in lite.faults(status="all")] == ["settled"]


def test_a_later_question_that_is_only_near_an_answered_one_offers_its_answer(lite, judge, monkeypatch):
    monkeypatch.setattr("afterwit.lessons.grouping._chance", lambda *_: 0.4)
    fill(lite, gap("Do you deliver bikes ready to ride?"))
    answer = lite.answer(lite.inbox()[0].id, "For $65 we deliver your bike fully assembled.")
    fill(lite, gap("What is the fee for assembling a bike?"))
    [question] = lite.inbox(everything=True)
    assert lite.answer(question.id, option="earlier").text == answer.text


def test_a_question_that_an_answer_covers_offers_it(lite, judge):
    fill(lite, gap("Is there a sauna?", 2), gap("Is there a gym?"), gap("Can I pay by cheque?"))
    cheque, gym, sauna = (one.id for one in sorted(lite.inbox(), key=lambda one: one.topic))
    answer = lite.answer(sauna, "The sauna and the gym are both on floor 2.")
    drain(lite)
    assert (lite.question(gym).held_by, lite.question(cheque).held_by) == (answer.lesson_id, None)
    assert lite.answer(gym, option="earlier").text == answer.text
    lite.undo(gym)
    lite.undo(sauna)
    assert "earlier" not in [option.key for option in lite.question(gym).options]


@pytest.mark.parametrize(
    ("earlier", "asked", "answer"),
    [
        ("We deliver to Norway for $15.", "Do you ship to Norway?", "No, we only ship within the UK."),
        ("电话客服的服务时间到21:00。", "客服电话几点下班？", "18:00"),
    ],
)
def test_failure_78_an_answer_that_contradicts_an_earlier_one_is_shown_first(bank, judge, earlier, asked, answer):
    old = bank.add_lesson("knowledge", earlier)
    fill(bank, gap(asked))
    name = bank.inbox()[0].id
    with pytest.raises(Conflict, match=earlier.replace("$", r"\$")):
        bank.answer(name, answer, on_conflict="refuse")
    assert (bank.question(name).status, len(bank.lessons(status="approved"))) == ("open", 1)
    assert bank.answer(name, answer).contradicts == [old.id]
    bank.undo(name)
    assert bank.answer(name, answer, on_conflict="replace").replaced == [old.id]
    assert bank.lesson(old.id).status == "retired"
    bank.undo(name)
    drain(bank)
    assert bank.lesson(old.id).status == "approved"


def test_an_answer_on_another_case_is_no_contradiction(lite, judge):
    lite.add_lesson("knowledge", "Delivery to Norway costs $15.")
    fill(lite, gap("How much is delivery to Spain?"))
    assert not lite.answer(lite.inbox()[0].id, "Delivery to Spain costs $9.", on_conflict="refuse").contradicts


@pytest.mark.parametrize(
    ("run", "offered"),
    [
        ({"input": "Is there a late checkout?", "output": "Safe travels!", "rating": "dislike"}, []),
        ({"input": "有延迟退房吗？", "output": "祝您旅途愉快！", "rating": "dislike"}, []),
        (
            {
                "input": "What time is it?",
                "output": "The current time is 17:00.",
                "system_prompt": "The current time is 15:00.",
            },
            [],
        ),
        (
            {"input": "When is checkout?", "output": "Checkout is at 11:00. Safe travels!", "rating": "dislike"},
            ["Checkout is at 11:00."],
        ),
    ],
)
def test_failure_79_only_a_lasting_claim_is_offered_as_a_fact(lite, judge, run, offered):
    fill(lite, runs(3, **run))
    [question] = lite.inbox()
    assert [option.text for option in question.options if option.lesson == "knowledge" and option.text] == offered


def test_that_the_app_was_right_clears_the_runs_that_said_so(bank, judge):
    reworded = POOL | {"output": "We shut the pool at 10 pm."}
    fill(bank, runs(3, rating="dislike", **POOL), runs(1, "same", **reworded))
    [question] = bank.inbox()
    bank.answer(question.id, option="app")
    drain(bank)
    assert (bank.report().faulty.count, bank.faults(status="all").total, bank.get_trace("r0").review.findings) == (
        0,
        0,
        [],
    )
    assert [one.text for one in bank.inbox().answered] == [question.text]
    assert bank.lesson(question.id).quotes
    bank.undo(question.id)
    drain(bank)
    assert [(one.id, one.users) for one in bank.inbox()] == [(question.id, 4)]
    assert bank.report().faulty.count == 4


def test_another_answer_to_that_question_stays_a_fault(lite, judge):
    fill(lite, runs(3, **POOL), runs(2, "other", **POOL | {"output": "The pool closes at 18:00."}))
    lite.answer(lite.inbox()[0].id, option="app")
    drain(lite)
    [fault] = lite.faults(status="all")
    assert sorted(run.id for run in lite.traces(fault=fault.id)) == ["other0", "other1"]


def test_a_run_that_is_cleared_of_a_fault_leaves_its_count(lite):
    fill(lite, runs(8, **DOSE))
    [fault] = lite.faults()
    assert (fault.runs, lite.traces(fault=fault.id).total) == (8, 8)
    lite.mark_finding("r0", lite.get_trace("r0").review.findings[0].id, holds=False)
    drain(lite)
    assert (lite.fault(fault.id).runs, lite.traces(fault=fault.id).total, lite.inbox()[0].users) == (7, 7, 7)


def test_a_fault_that_memory_had_the_answer_to_stays_in_view_and_is_not_called_answered(lite, judge, cli):
    lite.retain("Take up to 2 tablets a day.")
    report = fill(lite, runs(2, input=DOSE["input"], output=DOSE["output"]))
    assert ([fault.answered for fault in report.summary.faults], lite.inbox().items) == ([False], [])
    assert "You have answered" not in report.html()
    assert [(fault.status, fault.severity) for fault in lite.faults()] == [("known", "high")]


def test_a_fault_over_http_and_on_the_command_line(serve, cli, sqlite, judge):
    http = serve(sqlite)
    bank = http.wit.bank("test")
    bank.retain("# Spa\n\nThe spa has two treatment rooms.")
    fill(bank, gap("Is there a sauna?", 3, context="The spa has two treatment rooms."))
    [listed] = http.ok("GET", f"{B}/faults")["items"]
    answer = http.ok("POST", f"{B}/inbox/{listed['question_id']}/answer", {"text": "The sauna is on floor 2."})
    drain(bank)
    fault = http.ok("GET", f"{B}/faults/{listed['id']}")
    assert (fault["status"], sum(day["runs"] for day in fault["days"])) == ("settled", 3)
    assert [lesson["id"] for lesson in fault["lessons"]] == [answer["lesson_id"]]
    assert fault["test_ids"] == [test.id for test in bank.tests(source="lesson")]
    assert fault["fix_ids"] == [fix.id for fix in bank.fixes()] != []
    assert http.ok("GET", f"{B}/traces?fault={listed['id']}")["total"] == 3
    assert listed["id"] in cli("faults", "--status", "all", "--bank", "test").stdout
    assert "The sauna is on floor 2." in cli("fault", listed["id"], "--bank", "test").stdout
    assert cli.json("traces", "--fault", listed["id"], "--bank", "test")["total"] == 3
    with pytest.raises(NotFound, match="no fault 'x'"):
        bank.fault("x")
