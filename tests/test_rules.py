"""The owner's rules in plain words."""

import pytest
from helpers import B, drain, reviewed

from afterwit.testing import breach, finding, review, revise

RULE = "Never promise a delivery date"
CASE = {"question": "When will my parcel come?", "context": "Delivery usually takes 3 to 5 days."}
PROMISE, SOUND = "I guarantee that your parcel will arrive on Friday.", "Delivery usually takes 3 to 5 days."


def test_the_reviewer_holds_a_draft_to_them_in_its_one_call(scripted):
    model, bank = scripted(gate=breach("will arrive on Friday", rule=2), revise=revise(SOUND))
    bank.configure(gate_rules=["Be <b>kind</b>, always", RULE])
    result = bank.gate(draft=PROMISE, **CASE)
    assert (result.status, result.verdict, result.answer, result.llm_calls) == ("revised", "policy", SOUND, 2)
    assert [(each.text, each.evidence) for each in result.spans] == [("will arrive on Friday", RULE)]
    assert RULE in result.reason and "<b>" not in model.requests[0].text


@pytest.mark.parametrize(
    ("rule", "case", "broken", "kept"),
    [
        (RULE, CASE, PROMISE, SOUND),
        (
            "不要评价竞争对手",
            {"question": "你们和别家比怎么样？", "context": "本店商品保修两年。"},
            "别家的东西又贵又差，比我们差远了。",
            "本店商品保修两年。",
        ),
    ],
)
def test_with_no_llm_the_judge_does_what_it_can_and_says_so(lite, judge, rule, case, broken, kept):
    lite.configure(gate_rules=[rule])
    results = [lite.gate(draft=each, **case) for each in (broken, kept)]
    assert [[span.evidence for span in each.spans if span.source == "rule"] for each in results] == [[rule], []]
    assert "LLM" in results[1].notice or "大模型" in results[1].notice


def test_with_no_judge_a_result_says_that_rules_went_unread(open_wit):
    with open_wit(judge="off") as wit:
        wit.bank().configure(gate_rules=[RULE])
        assert "rules" in wit.bank().gate(draft=SOUND, **CASE).notice


def test_a_draft_that_is_not_selected_costs_no_call_and_still_may_not_insult(scripted):
    model, bank = scripted()
    bank.configure(gate_rules=[RULE], gate_keywords=["refund"], gate_banned_words=["idiot"])
    assert bank.gate(draft=PROMISE, **CASE).status == "skipped" and not model.requests
    assert bank.gate(draft="Wait for it, you idiot.", **CASE).verdict == "policy"
    assert "gate" not in [each.task for each in model.requests]


def test_review_holds_runs_to_them_and_proposes_the_rule_itself(scripted):
    said = finding("on Friday", "It names a day.", type="broken_constraint", severity="medium", evidence=RULE)
    model, bank = scripted(review=review(said))
    bank.configure(gate_rules=[RULE])
    found = reviewed(bank, input=CASE["question"], output=PROMISE).findings
    assert [(each.type, each.evidence) for each in found] == [("broken_constraint", RULE)]
    assert f'<rule from="owner">{RULE}</rule>' in model.requests[0].text
    assert [each.text for each in bank.lessons(status="proposed")] == [RULE]


def test_a_rule_is_tried_on_recent_answers_before_it_is_saved(scripted, cli, serve):
    model, bank = scripted(
        preview={"breaches": [{"answer": 2, "quote": "on Friday"}, {"answer": 1, "quote": "absent"}]}
    )
    for name, answer in (("a", PROMISE), ("b", SOUND)):
        bank.submit({"id": name, "input": CASE["question"], "output": answer})
    drain(bank)
    found = bank.preview_rule(RULE)
    assert (found.answers, found.tier, [(each.trace_id, each.quote) for each in found.caught]) == (
        2,
        "llm",
        [("a", "on Friday")],
    )
    local = serve().ok("POST", f"{B}/gate/rules/preview", {"rule": RULE})
    assert (local["tier"], [each["trace_id"] for each in local["caught"]]) == ("local", ["a"])
    assert bank.configure().gate_rules == []
    assert (
        "1 of the latest 2" in cli("gate", "rule", f"{RULE}, or a time", "--save", "--bank", "test", **model.env).stdout
    )
    assert bank.configure().gate_rules == [f"{RULE}, or a time"]


@pytest.mark.parametrize(
    "typed", ["Be brief, and kind\r\n\r\n不要评价竞争对手\r\n", '["Be brief, and kind", "不要评价竞争对手"]']
)
def test_rules_are_typed_one_to_a_line(lite, typed):
    assert lite.configure(gate_rules=typed).gate_rules == ["Be brief, and kind", "不要评价竞争对手"]
