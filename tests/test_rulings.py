"""The owner's ruling holds at the gate and in review, even when the app retrieves the passage that lost."""

import json

import pytest
from helpers import drain, reviewed
from test_page_changes import FIVE, TEN, page, tell

from afterwit.inbox import conflicts
from afterwit.testing import accept, finding, review

ASKED = "How long does a refund take?"
CASES = {
    "en": (ASKED, FIVE, TEN, "It takes {} business days."),
    "zh": ("退款多久到账？", "退款会在5个工作日内退回原卡。", "退款会在10个工作日内退回原卡。", "{}个工作日内到账。"),
}


def rule(bank, losing=FIVE, winning=TEN):
    tell(bank, page("old.md", f"# Refunds\n\n{losing}"), page("new.md", f"# Refunds\n\n{winning}"))
    [question] = bank.inbox()
    bank.answer(question.id, option=next(option.key for option in question.options if option.text == winning))
    drain(bank)
    return question


def statuses(bank, context, drafts=(TEN, FIVE), asked=ASKED, **more):
    return [bank.gate(asked, draft, context=context, dry_run=True, **more).status for draft in drafts]


def dressed(sentence):
    marked = sentence.replace("5", "**5**")
    return [
        sentence,
        f"## Refunds\n\n- {marked}\n- Gift cards ship within 5 business days.",
        f"<h2>Refunds</h2><p>{sentence.replace('5', '<b>5</b>&nbsp;')}</p>",
        f"Refunds {sentence} Call us any time.",
        json.dumps({"title": "Refunds", "content": f"Thanks.\n{sentence}"}),
        [sentence[: len(sentence) // 4], sentence[len(sentence) // 4 :]],
    ]


@pytest.mark.parametrize(("asked", "losing", "winning", "short"), CASES.values())
def test_failure_68_the_ruling_holds_however_the_losing_passage_comes(lite, asked, losing, winning, short):
    question = rule(lite, losing, winning)
    for context in dressed(losing):
        assert statuses(lite, context, (winning, losing), asked) == ["passed", "flagged"], context
    assert statuses(lite, losing, (short.format(10), short.format(5)), asked) == ["passed", "flagged"]
    [span] = lite.gate(asked, losing, context=losing).spans
    assert (span.source, span.evidence) == ("answer", winning)
    lite.undo(question.id)
    assert statuses(lite, losing, (winning, losing), asked) == ["flagged", "passed"]


def test_it_holds_for_a_question_that_recalls_nothing_and_for_a_tools_result(bank):
    rule(bank)
    assert statuses(bank, FIVE, asked="And then?") == ["passed", "flagged"]
    assert statuses(bank, [], history=[{"role": "tool", "name": "search", "content": FIVE}]) == ["passed", "flagged"]


def test_it_holds_against_the_apps_old_copy_of_a_mended_page_and_yields_to_a_later_change(lite):
    rule(lite)
    with lite._context().read() as conn:
        [listed] = conflicts.listed(lite._context(), conn)
    assert (listed.ruling, [(side.document_id, side.quote) for side in listed.losing]) == (TEN, [("old.md", FIVE)])
    tell(lite, page("old.md", f"# Refunds\n\n{TEN}"))
    assert statuses(lite, FIVE) == ["passed", "flagged"]
    seven = TEN.replace("10", "7")
    tell(lite, *(page(name, f"# Refunds\n\n{seven}") for name in ("old.md", "new.md")))
    assert statuses(lite, seven, (seven, TEN)) == ["passed", "flagged"]
    assert not lite.inbox().items


def test_a_special_case_is_not_overruled(lite):
    rule(lite)
    express = "Express refunds reach your card within 2 business days."
    assert not lite.gate("How long does an express refund take?", express, context=[FIVE, express]).spans


@pytest.mark.parametrize("is_loaded", [True, False])
def test_a_lesson_holds_against_a_page(lite, is_loaded):
    if is_loaded:
        tell(lite, page("old.md", FIVE))
    lite.add_lesson("knowledge", TEN)
    drain(lite)
    assert statuses(lite, FIVE) == ["passed", "flagged"]


@pytest.mark.parametrize(
    ("asked", "passage", "answer", "drafts"),
    [
        (
            "How much is a locker?",
            "A locker is $4 a day.",
            "Went up to $5.",
            ["A locker is $5.", "A locker is $4 a day."],
        ),
        ("寄存行李多少钱？", "行李寄存每件10元。", "涨到15元了。", ["寄存行李15元。", "行李寄存每件10元。"]),
    ],
)
def test_a_curt_answer_holds_for_its_own_question(lite, asked, passage, answer, drafts):
    lite.add_lesson("knowledge", answer, topic=asked)
    assert statuses(lite, [passage, "Towels are $2."], drafts, asked) == ["passed", "flagged"]


def test_an_answer_from_the_losing_page_is_a_finding(lite):
    rule(lite)
    step = {"kind": "retrieval", "output": [FIVE]}
    for given in ({"context": FIVE}, {"steps": [step]}):
        right, wrong = (reviewed(lite, input=ASKED, output=output, **given) for output in (TEN, FIVE))
        assert (right.overall_score, [found.evidence for found in wrong.findings]) == (100, [TEN])
        assert "Update old.md" in right.suggestions[0].text


def test_no_llm_can_side_with_the_losing_page(scripted):
    def sides_with_the_page(request):
        faults = [] if "<suspect" in request.text else [finding("10 business days", "It is 5.", evidence=FIVE)]
        return review(*faults) | {"dropped": [1]}

    model, bank = scripted(gate=accept(), review=sides_with_the_page)
    rule(bank)
    assert statuses(bank, FIVE, mode="always") == ["passed", "flagged"]
    shown = next(request.text for request in model.requests if request.task == "gate")
    assert FIVE not in shown and 'final="true"' in shown
    step = {"kind": "retrieval", "output": [FIVE]}
    right, wrong = (reviewed(bank, input=ASKED, output=output, steps=[step]) for output in (TEN, FIVE))
    assert (right.status, right.findings, len(wrong.findings)) == ("deep", [], 1)


@pytest.mark.parametrize(("asked", "passage", "typed", "_"), CASES.values())
@pytest.mark.parametrize("option", ["fact", "passage"])
def test_a_passage_beats_a_fact_until_one_question_is_answered(lite, asked, passage, typed, _, option):
    tell(lite, typed)
    assert [lite.gate(asked, draft, context=passage).status for draft in (passage, typed)] == ["passed", "flagged"]
    drain(lite)
    [question] = lite.inbox()
    assert [quote.quote for quote in question.quotes] == [typed, passage]
    lite.answer(question.id, option=option)
    drain(lite)
    right, wrong = (typed, passage) if option == "fact" else (passage, typed)
    assert statuses(lite, passage, (right, wrong), asked) == ["passed", "flagged"]
    assert [belief.text for belief in lite.observations()] == [right]
    assert not lite.inbox().items
