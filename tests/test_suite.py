"""Settled faults become tests, which follow their sources and keep users' words in the bank."""

import io
import json

import pytest
import yaml
from helpers import B, drain, file_bytes

from afterwit import Conflict, InvalidInput, NotFound
from afterwit.review import retention
from afterwit.testing import reject, revise, worded

POOL = ["When does the pool close?", "How late is the swimming pool open?", "what time does the pool shut"]
RIGHT, WRONG = "The pool closes at 19:30.", "The pool closes at 22:00."
FEE = {"input": "What is the late fee?", "output": "The late fee is $50.", "context": "The late fee is $15."}


def settle_pool(bank, answer=RIGHT, asked=POOL, **more):
    """Returns the question."""
    for number, wording in enumerate(asked):
        run = {"id": f"pool-{number}", "input": wording, "output": WRONG, "user": f"u{number}", "rating": "dislike"}
        bank.submit(run)
    drain(bank)
    [question] = bank.inbox()
    bank.answer(question.id, answer, **more)
    return question


def log(*rows):
    return io.BytesIO("\n".join(json.dumps(row) for row in rows).encode())


def test_an_answer_makes_a_test_that_follows_its_lesson(bank):
    question = settle_pool(bank)
    [test] = bank.tests()
    assert (test.source, test.lesson_id, test.status) == ("lesson", question.id, "active")
    assert {wording.input for wording in test.wordings} == set(POOL)
    assert (test.must_state, test.must_not_state) == ([RIGHT], [WRONG])

    bank.edit_test(test.id, must_state="It closes at 19:30 sharp.", must_call="opening_hours")
    bank.edit_lesson(question.id, "The pool closes at 20:00.")
    followed = bank.test(test.id)
    assert (followed.must_state, followed.must_call) == (["The pool closes at 20:00."], ["opening_hours"])

    bank.edit_lesson(question.id, WRONG)
    assert bank.test(test.id).must_not_state == []
    bank.retire_lesson(question.id)
    assert not bank.tests()
    bank.approve_lesson(question.id)
    assert [again.id for again in bank.tests()] == [test.id]
    bank.undo(question.id)
    assert not bank.tests()


def test_a_wording_keeps_its_history(lite):
    turns = [("user", "Is there a pool?"), ("assistant", "Yes."), ("user", "When does it close?"), ("assistant", WRONG)]
    lite.submit({"messages": [{"role": role, "content": text} for role, text in turns], "rating": "dislike"})
    drain(lite)
    lite.answer(lite.inbox()[0].id, RIGHT)
    [test] = lite.tests()
    assert (test.input, [message.content for message in test.history]) == (
        "When does it close?",
        ["Is there a pool?", "Yes."],
    )


def test_a_correction_makes_a_test_until_it_is_taken_back(bank):
    bank.submit(FEE | {"id": "fee"})
    drain(bank)
    [finding] = bank.get_trace("fee").review.findings
    bank.mark_finding("fee", finding.id, holds=True)
    assert bank.tests()[0].must_state == ["The late fee is $15."]
    bank.mark_finding("fee", finding.id, holds=True, correction="It is $15 a day.")
    [test] = bank.tests()
    assert (test.source, test.must_state, test.must_not_state) == ("correction", ["It is $15 a day."], [FEE["output"]])
    assert test.wordings[0].context == [FEE["context"]]

    [example] = [lesson for lesson in bank.lessons() if lesson.kind == "example"]
    bank.approve_lesson(example.id)
    assert [(test.source, test.input) for test in bank.tests()] == [("lesson", FEE["input"])]
    bank.retire_lesson(example.id)
    bank.mark_finding("fee", finding.id, holds=False)
    assert not bank.tests(source="correction")


def test_a_confirmed_rejection_makes_a_test(scripted):
    _, bank = scripted(gate=reject("$50"), revise=revise("A late return costs $15."), sample=0)
    result = bank.gate(FEE["input"], FEE["output"], context=FEE["context"])
    assert not bank.tests(source="rejection")
    bank.mark_rejection(result.rejection_id, reason_holds=True)
    [test] = bank.tests(source="rejection")
    assert (test.must_state, test.must_not_state, test.may_refuse) == ([FEE["context"]], [FEE["output"]], False)
    bank.mark_rejection(result.rejection_id, reason_holds=True, revision_better=True)
    assert bank.test(test.id).must_state == ["A late return costs $15."]
    bank.mark_rejection(result.rejection_id, reason_holds=False)
    assert not bank.tests(source="rejection")


def test_only_the_owners_expected_answers_are_tests_and_the_latest_counts(serve):
    server = serve()
    row = {"question": "What is the late fee?", "answer": "No idea."}
    server.wit.bank("test").submit_log(
        log(row | {"expected": "$12", "time": "2026-01-01"}, row | {"expected": "$15", "time": "2026-02-01"})
    )
    key = server.wit.create_key("bot").secret
    forged = {"input": "How long is the refund window?", "output": "90 days.", "expected": "90 days."}
    server.ok("POST", f"{B}/traces", forged, 202, headers={"Authorization": f"Bearer {key}"})
    assert [(test["input"], test["must_state"]) for test in server.ok("GET", f"{B}/tests")["items"]] == [
        (row["question"], ["$15"])
    ]


def test_what_the_owner_has_since_contradicted_is_outdated(lite):
    lite.submit({"input": POOL[0], "output": WRONG, "expected": "It closes at 18:00.", "time": "2026-01-01"})
    lite.submit({"input": "When does the gym close?", "output": "No idea.", "expected": "The gym closes at 21:00."})
    added = lite.add_lesson("knowledge", RIGHT, topic=POOL[0])
    assert {test.must_state[0]: (test.status, test.outdated_by) for test in lite.tests()} == {
        "It closes at 18:00.": ("outdated", RIGHT),
        "The gym closes at 21:00.": ("active", None),
        RIGHT: ("active", None),
    }
    lite.retain("The pool closes at 20:15.")
    drain(lite)
    [test] = lite.tests(lesson_id=added.id)
    assert (test.status, test.outdated_by) == ("outdated", "The pool closes at 20:15.")
    assert lite.edit_test(test.id, must_state="The pool closes at 20:15.").status == "active"


def test_users_outdate_nothing(lite):
    settle_pool(lite)
    for user in ("a", "b", "c"):
        lite.retain([{"role": "user", "content": "The pool closes at 23:00."}], user=user)
    drain(lite)
    assert [(test.status, test.must_state) for test in lite.tests()] == [("active", [RIGHT])]


def test_good_runs_are_sampled_by_topic_and_hold_only_what_a_reference_bore_out(lite):
    parking = {"output": "Happy to help! Parking costs $25 a night.", "context": "Parking costs $25 a night."}
    for asked in ("How much is parking?", "What does parking cost?"):
        lite.submit(parking | {"input": asked})
    lite.submit(
        {"id": "liked", "input": "How long is the refund window?", "output": "It is 90 days.", "rating": "like"}
    )
    call = {"kind": "tool", "name": "get_booking", "input": {"id": "LK-31552"}, "output": {"total": 447}}
    lite.submit({"input": "What is the total for LK-31552?", "output": "The total is $447.", "steps": [call]})
    lite.submit({"input": "Is there a spa?", "output": "Yes, on floor 2."})
    drain(lite)
    demanded = sorted((test.must_state, test.must_call) for test in lite.tests())
    assert demanded == [([], []), ([], ["get_booking"]), (["Parking costs $25 a night."], [])]

    lite.feedback("liked", "dislike")
    lite.retain("Parking costs $30 a night.")
    drain(lite)
    assert sorted(test.status for test in lite.tests()) == ["active", "outdated"]
    lite.delete_test(lite.tests(status="outdated")[0].id)
    assert len(lite.tests()) == 1


def test_each_kind_of_lesson_has_its_demands(lite):
    lite.add_lesson("knowledge", "Gift wrapping costs $4.")
    lite.add_lesson("route", "billing", topic="I was charged twice")
    lite.add_lesson("note", "Give the booking number.", keywords=["refund"])
    fact, route, note = lite.tests()
    assert "Gift wrapping" in fact.input and "4" not in fact.input
    assert (route.route, route.input) == ("billing", "I was charged twice")
    assert note.must_follow == ["Give the booking number."] and "refund" in note.input


def test_a_note_on_a_tools_fault_guards_against_that_fault(lite):
    call = {"kind": "tool", "name": "change_room", "input": {"view": "sea"}, "output": {"error": "no room is free"}}
    for user in ("u1", "u2"):
        lite.submit(
            {"input": "Move me to a sea view.", "output": "Done! I have moved you.", "steps": [call], "user": user}
        )
    drain(lite)
    for lesson in lite.lessons(kind="note"):
        lite.approve_lesson(lesson.id)
    assert ["false_success"] in [test.must_avoid for test in lite.tests()]
    assert lite.run_tests(lambda _: {"output": "Done! I have moved you.", "steps": [call]}).failed
    assert not lite.run_tests(lambda _: {"output": "Sorry, no sea view room is free.", "steps": [call]}).failed


def test_the_owner_adds_edits_mutes_and_deletes(bank):
    settle_pool(bank)
    [made] = bank.tests()
    own = bank.add_test(
        ["Is there a sauna?", {"input": "And a sauna?", "history": "Is there a gym?"}], must_state="No."
    )
    assert (own.source, len(own.wordings)) == ("owner", 2)
    assert bank.edit_test(own.id, muted=True).status == "muted"
    assert (
        [test.id for test in bank.tests(status="active")] == [test.id for test in bank.tests("swimming")] == [made.id]
    )

    edited = bank.edit_test(made.id, remove_wordings=[made.wordings[0].id], add_wordings="Pool hours?")
    assert [wording.input for wording in edited.wordings] == [
        *(wording.input for wording in made.wordings[1:]),
        "Pool hours?",
    ]
    for test in (made, own):
        bank.delete_test(test.id)
    assert not bank.tests()
    with pytest.raises(NotFound):
        bank.test(made.id)


def test_a_bad_test_is_refused_and_nothing_changes(lite):
    test = lite.add_test("Is there a sauna?", must_state="No.", id="sauna")
    with pytest.raises(Conflict):
        lite.add_test("Is there a spa?", id="sauna")
    for changes, cause in [
        ({"must_not_state": "No."}, "both demand and forbid"),
        ({"must_avoid": "false_sucess"}, "false_success"),
        ({"must_state": "Yes.", "remove_wordings": [test.wordings[0].id]}, "needs a wording"),
        ({}, "something to change"),
    ]:
        with pytest.raises(InvalidInput, match=cause):
            lite.edit_test("sauna", **changes)
    assert lite.test("sauna") == test


def test_erasing_a_user_takes_their_wording_and_all_that_quotes_it(bank, db):
    settle_pool(bank, asked=[*POOL[:2], "When does the pool close? Odalys Brennwick wants a swim."])
    bank.submit({"input": "Where is Brennwick's locker?", "output": "?", "expected": "Brennwick has 12.", "user": "u2"})
    bank.confirm_wordings()
    bank.edit_test(bank.tests(source="lesson")[0].id, must_not_state=[WRONG, "It never closes."])
    run = bank.run_tests(lambda request: f"You asked: {request['input']}")
    assert "Brennwick" in run.model_dump_json()
    bank.erase(user="u2")
    drain(bank)
    left = [bank.tests(), bank.test_run(run.id), bank.export_tests()]
    assert "Brennwick" not in "".join(view.model_dump_json() for view in left)
    assert "://" in db or b"Brennwick" not in file_bytes(db)
    [test] = bank.tests()
    assert len(test.wordings) == 2 and sorted(test.must_not_state) == ["It never closes.", WRONG]


def test_a_test_outlives_its_runs_but_not_its_user(lite, later):
    settle_pool(lite)
    lite.submit(FEE | {"id": "fee", "user": "u9"})
    lite.report_miss("fee", "$50", correction="It is $15.")
    lite.configure(trace_days=1)
    drain(lite)
    later(days=2)
    retention.queue(lite._context().db)
    drain(lite)
    assert not lite.traces()
    assert [(test.source, len(test.wordings)) for test in lite.tests()] == [("lesson", 3), ("correction", 1)]
    lite.erase(user="u9")
    assert [test.source for test in lite.tests()] == ["lesson"]


def test_only_reworded_and_confirmed_wordings_are_exported(lite):
    settle_pool(lite, topic="What are the pool's hours?")
    lite.submit({"input": "What does Odalys Brennwick owe?", "output": "?", "expected": "Brennwick owes $40."})
    for format in ("afterwit", "promptfoo"):
        exported = lite.export_tests(format)
        assert (exported.tests, exported.withheld_tests, exported.withheld_wordings) == (1, 1, 4)
        assert "pool's hours" in str(yaml.safe_load(exported.text))
        assert not any(words in exported.text for words in (*POOL, WRONG, "Brennwick"))
    [test] = lite.tests(source="lesson")
    assert lite.confirm_wordings(wording_ids=[test.wordings[0].id]) == 1
    text = lite.export_tests().text
    assert [wording.input in text for wording in test.wordings] == [True, False, False, True] and WRONG in text
    assert lite.confirm_wordings([test.id], undo=True) == 1 and WRONG not in lite.export_tests().text


def test_an_llms_rewording_is_kept_only_if_it_holds_nothing_of_the_users(scripted):
    wordings = [worded("What is Brennwick's late fee?"), worded("How much is the late fee?")]
    _, bank = scripted(reword=wordings, sample=0)
    bank.add_lesson("knowledge", "Opening is at nine.", topic="When do you open?")
    bank.submit(FEE | {"id": "fee", "input": "What is the late fee? Ask Brennwick."})
    bank.report_miss("fee", "$50", correction="The late fee is $15.")
    assert [bank.reword_tests(), bank.reword_tests(), bank.reword_tests()] == [0, 1, 0]
    exported = bank.export_tests()
    assert exported.tests == 2 and "How much is the late fee?" in exported.text and "Brennwick" not in exported.text


OWED = {"input": "What do I owe?", "output": "No idea."}


def test_a_confirmation_covers_no_later_users_answer(lite):
    lite.submit(OWED | {"expected": "You owe $5.", "user": "ann", "time": "2026-01-01"})
    lite.confirm_wordings()
    lite.submit(OWED | {"expected": "Bob Smith owes $4312.", "user": "bob", "time": "2026-02-01"})
    [test] = lite.tests()
    lite.edit_test(test.id, add_wordings="What is my balance?", must_state=[*test.must_state, "Pay by card."])
    assert "Bob" not in lite.export_tests().text


def test_a_question_that_two_users_asked_keeps_its_test_and_its_deletion(lite):
    for month, user in enumerate(("ann", "bob", "cy"), 1):
        lite.submit(OWED | {"expected": "Nothing.", "user": user, "time": f"2026-0{month}-01"})
        [test] = lite.tests()
    lite.erase(user="ann")
    assert [kept.id for kept in lite.tests()] == [test.id]
    lite.delete_test(test.id)
    lite.erase(user="cy")
    assert not lite.tests()


def test_an_imported_test_keeps_its_results_and_takes_no_others_place(lite):
    row = {"input": "What is the late fee?", "output": "No idea.", "expected": "It is $15."}
    lite.submit(row)
    lite.confirm_wordings()
    exported, other = lite.export_tests().text.encode(), lite._wit.bank("other")
    other.import_tests(io.BytesIO(exported))
    run = other.run_tests(lambda _: "It is $50.")
    other.import_tests(io.BytesIO(exported))
    other.submit(row)
    assert [test.source for test in other.tests()] == ["owner", "expected"]
    assert other.test_run(run.id).failed == 1


def test_a_fact_on_another_subject_has_no_test_judged_again(lite, monkeypatch):
    lite.add_lesson("knowledge", RIGHT, topic=POOL[0])
    lite.retain("Dogs are welcome.", document_id="dogs")
    lite.tests()
    lite.retain("Towels are blue.")
    with monkeypatch.context() as patched:
        patched.setattr("afterwit.suite.outdated.relevant", lambda *_: pytest.fail("It was judged again."))
        assert lite.tests()[0].status == "active"
