"""Nothing that was decided is lost, and a lesson's record says what is so."""

import pytest
from helpers import B, drain, file_bytes
from test_faults import DOSE, fill, gap, runs

from afterwit import Conflict
from afterwit.testing import reject, revise


def test_a_stale_undo_leaves_a_newer_answer_alone(serve):
    http = serve()
    fill(bank := http.wit.bank("test"), gap("Is there a sauna?"))
    name = bank.inbox()[0].id
    mine = bank.answer(name, "The sauna is on floor 2.")
    bank.undo(name)
    theirs = bank.answer(name, "The sauna is on floor 3.", by="Ana")
    with pytest.raises(Conflict, match=r"Ana .*floor 3"):
        bank.undo(name, answered_at=mine.answered_at)
    for answer, status in ((mine, 409), (theirs, 200)):
        reply = http.delete(f"{B}/inbox/{name}/answer", params={"answered_at": answer.answered_at.isoformat()})
        assert reply.status_code == status
    assert bank.question(name).status == "open"


@pytest.mark.parametrize("approve", [True, False])
def test_a_stale_edit_of_a_lesson_is_refused(lite, approve):
    seen = lite.add_lesson("note", "Be brief.", approve=approve)
    theirs = lite.edit_lesson(seen.id, "Be brief and kind.", based_on=seen.revision)
    with pytest.raises(Conflict, match="Be brief and kind"):
        lite.edit_lesson(seen.id, "Be brief.", keywords=["refund"], based_on=seen.revision)
    assert lite.edit_lesson(seen.id, keywords=["refund"], based_on=theirs.revision).text == "Be brief and kind."


def test_a_merged_note_keeps_each_ones_condition(lite):
    first = lite.add_lesson("note", "Give the booking number.", keywords=["refund"])
    lite.add_lesson("note", "Give the booking number.", keywords=["cancel"], topic="Where is my invoice?")
    shown = lite.lesson(first.id)
    assert shown.keywords == ["refund", "cancel"]
    lite.edit_lesson(first.id, "Always give the booking number.", topic="", keywords=shown.keywords)
    lite.edit_lesson(first.id, version=1)
    for asked in ("I want a refund", "Please cancel", "Where is my invoice?"):
        assert [note.text for note in lite.guidance(asked).notes] == ["Give the booking number."]


def test_a_rejection_is_marked_once_its_revision_is_too(scripted):
    _, bank = scripted(gate=reject("22:00"), revise=revise("The pool closes at 19:30."))
    name = bank.gate(
        "When does the pool close?", "The pool closes at 22:00.", context="The pool closes at 19:30."
    ).rejection_id
    bank.mark_rejection(name, reason_holds=True)
    assert [bank.rejections(marked=marked).total for marked in (False, True)] == [1, 0]
    bank.mark_rejection(name, reason_holds=True, revision_better=True)
    assert bank.mark_rejection(name, reason_holds=True).revision_better
    assert [bank.rejections(marked=marked).total for marked in (False, True)] == [0, 1]
    assert bank.mark_rejection(name, reason_holds=False).revision_better is None


def test_a_proposed_lesson_outlives_its_runs_but_not_its_users(bank, later, db):
    fill(bank, runs(2, **DOSE))
    [proposed] = bank.lessons(status="proposed")
    later(days=3)
    bank.configure(trace_days=1)
    drain(bank)
    assert (bank.traces().total, bank.lessons(status="proposed")) == (0, [proposed.model_copy(update={"quotes": []})])
    assert not bank.lesson(proposed.id).quotes
    assert not bank._wit.check().problems
    bank.approve_lesson(proposed.id)
    assert proposed.text in bank.guidance(DOSE["input"]).text
    bank.erase(user="r0")
    drain(bank)
    assert "://" in db or b"20 tablets" not in file_bytes(db)


def unused(bank):
    return {lesson.text: lesson.unused for lesson in bank.lessons(status="approved")}


def test_a_lesson_that_the_app_is_not_given_says_why(lite, judge, later):
    old = lite.add_lesson("knowledge", "The pool closes at 22:00.")
    later(days=1)
    new = lite.add_lesson("knowledge", "The pool closes at 19:30.")
    aside = lite.add_lesson("knowledge", "Parking is free for guests.")
    lite.edit_fact(lite.facts(document_id=f"lesson-{aside.id}")[0].id, state="invalidated")
    routes = [lite.add_lesson("route", branch, keywords=["refund"]) for branch in ("billing", "human")]
    drain(lite)
    expected = {old.text: "overridden", new.text: None, aside.text: "set_aside"}
    assert unused(lite) == expected | {routes[0].text: "overridden", routes[1].text: None}
    assert lite.lesson(old.id).unused == "overridden"
    retired = lite.retire_lesson(old.id)
    assert (retired.unused, retired.retired_at > retired.approved_at) == (None, True)


def test_notes_that_no_longer_fit_are_those_that_guidance_leaves_out(lite):
    notes = [" ".join([word] * count) for word, count in (("alpha", 25), ("beta", 25), ("gamma", 80))]
    for note in notes:
        lite.add_lesson("note", note)
    lite.configure(lesson_tokens=50)
    given = [note.text for note in lite.guidance("Hello there").notes]
    assert len(given) == 1
    assert unused(lite) == {note: None if note in given else "over_budget" for note in notes}


def test_raising_the_cap_wakes_the_jobs_that_waited_for_tomorrow(scripted):
    _, bank = scripted()
    bank.configure(daily_tokens=0)
    bank.submit(runs(1, **DOSE)[0])
    drain(bank)
    assert bank.get_trace("r0").review.status == "unchecked"
    bank.configure(daily_tokens=1_000_000)
    drain(bank)
    assert bank.get_trace("r0").review.status == "deep"
    states = {state.part: state.status for state in bank.readiness().models}
    assert (states["reviewer"], states["encoder"]) == ("ok", "ok")


def test_readiness_with_no_llm_and_no_worker(open_wit, cli):
    with open_wit(workers=0, judge="off") as wit:
        ready = wit.bank().readiness()
    assert ready.worker == "unseen"
    assert {state.part for state in ready.models if state.status == "off"} >= {"reviewer", "judge"}
    assert "No worker" in cli("readiness").stdout
