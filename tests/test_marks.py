"""What a mark teaches the gate and review."""

import pytest
from helpers import B, drain, reviewed

from afterwit import InvalidInput
from afterwit.judge import precedents
from afterwit.judge.precedents import FACT, Precedent
from afterwit.testing import finding, reject, review

ASKED, POOL = "Can I use the pool?", "The pool is open to all guests. Entry costs $15."
CLAIM, REWORDED = "Towels are provided free at the pool.", "At the pool, towels are provided for free."
STALE = "Dogs are welcome in all rooms."


def gate(bank, draft, context=POOL, question=ASKED, **options):
    return bank.gate(question, draft, context=context, **options)


def test_a_cleared_claim_passes_in_other_words_until_the_mark_is_undone(bank, judge):
    name = gate(bank, CLAIM).rejection_id
    bank.mark_rejection(name, reason_holds=False)
    assert [gate(bank, each).status for each in (CLAIM, REWORDED)] == ["passed", "passed"]
    assert gate(bank, "Swimsuits are provided free at the pool.").status == "flagged"
    assert gate(bank, CLAIM, f"{POOL} Towels are not provided at the pool.").status == "flagged"
    assert reviewed(bank, input=ASKED, output=REWORDED, context=POOL).findings == []
    assert bank.unmark_rejection(name).reason_holds is None
    assert gate(bank, CLAIM).status == "flagged"


def test_a_mark_overrules_the_llm_too(scripted):
    _, bank = scripted(gate=reject("provided free"), review=review(finding("provided free", "No source says so.")))
    bank.mark_rejection(gate(bank, CLAIM).rejection_id, reason_holds=False)
    assert gate(bank, f"Of course! {CLAIM}").status == "passed"
    assert reviewed(bank, input=ASKED, output=CLAIM, context=POOL).findings == []


def test_a_mark_never_clears_a_changed_figure(lite, judge):
    for _ in range(3):
        result = gate(lite, "Entry costs $50.")
        assert result.status == "flagged"
        lite.mark_rejection(result.rejection_id, reason_holds=False)


def test_a_finding_that_is_overruled_does_not_come_again(lite, judge):
    run = {"input": ASKED, "output": CLAIM, "context": POOL}
    [found] = reviewed(lite, id="a", user="u", **run).findings
    lite.mark_finding("a", found.id, holds=False)
    assert reviewed(lite, **run).findings == [] and gate(lite, REWORDED).status == "passed"
    assert [each.id for each in lite.get_trace("a").review.overruled] == [found.id]
    lite.erase(user="u")
    assert gate(lite, REWORDED).status == "flagged"


def test_a_reported_miss_is_caught_reworded_until_it_is_taken_back(bank, judge):
    about = {"question": "Can I bring my dog?", "context": STALE}
    assert gate(bank, STALE, trace_id="t", **about).status == "passed"
    miss = bank.report_miss("t", "Dogs are welcome in all rooms", correction="Dogs stay in garden rooms only.")
    result = gate(bank, "Yes, you can have a dog in any room.", **about)
    assert (result.status, result.certain, result.spans[0].source) == ("flagged", True, "mark")
    assert result.spans[0].evidence == "Dogs stay in garden rooms only."
    assert gate(bank, "Cats are not allowed.", "Cats are not allowed.", "Can I bring my cat?").status == "passed"
    assert "marked as wrong" in reviewed(bank, input=about["question"], output=STALE, context=STALE).summary
    assert [(each.id, each.holds) for each in bank.get_trace("t").review.findings] == [(miss.id, True)]
    bank.unmark_finding("t", miss.id)
    drain(bank)
    assert bank.get_trace("t").review.findings == [] and gate(bank, STALE, **about).status == "passed"


def test_a_miss_quotes_an_answer(lite):
    lite.submit({"id": "t", "input": "Can I bring my dog?", "output": STALE})
    with pytest.raises(InvalidInput, match="Copy the words"):
        lite.report_miss("t", "bring my dog")


def test_with_enough_marks_the_line_follows_them():
    def marked(risks, holds):
        known = {"about": FACT, "claim": "", "question": "", "basis": "", "seen": frozenset()}
        return [Precedent(risk=each, holds=holds, **known) for each in risks]

    wrong, upheld = (
        marked([0.5 + at / 100 for at in range(15)], False),
        marked([0.8 + at / 100 for at in range(15)], True),
    )
    assert precedents.line(wrong[:5] + upheld[:5]) == 0.5
    assert precedents.line(wrong + upheld) == 0.65


def test_marks_are_made_and_undone_by_cli_and_http(lite, judge, cli, serve):
    name, http, named = gate(lite, CLAIM).rejection_id, serve(), ("--bank", "test")
    lite.submit({"id": "t", "input": "Can I bring my dog?", "output": STALE, "context": STALE})
    [found] = cli.json("miss", "t", STALE, *named)["review"]["findings"]
    assert cli.json("unmark", "t", found["id"], *named)["review"]["findings"] == []
    assert http.ok("POST", f"{B}/traces/t/findings", {"quote": STALE})["holds"] is True
    assert http.ok("DELETE", f"{B}/traces/t/findings/{found['id']}/mark")["holds"] is None
    for undo in (
        lambda: cli.json("gate", "unmark", name, *named),
        lambda: http.ok("DELETE", f"{B}/gate/rejections/{name}/mark"),
    ):
        lite.mark_rejection(name, reason_holds=False)
        assert undo()["reason_holds"] is None
