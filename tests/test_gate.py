import pytest

from afterwit import Afterwit, InvalidInput
from afterwit.testing import Reply, accept, reject, revise

FAULTY = [
    ("How long do refunds take?", "Refunds take 14 days.", "Refunds take 30 days.", "30 days", "contradicted"),
    ("How long do refunds take?", "Refunds take 14 days.", "30 days.", "30 days", "contradicted"),
    ("退款要多久？", "退款需要十四天。", "退款需要 30 天。", "30 天", "contradicted"),
    ("退款要多久？", "Refunds take 14 days.", "退款需要三十天。", "三十天", "contradicted"),
    ("What is the fee?", "The fee is $15.", "The fee is €15.", "€15", "contradicted"),
    (
        "How long is express?",
        "Standard shipping takes 5 days. Express shipping takes 2 days.",
        "Express shipping takes 5 days.",
        "5 days",
        "contradicted",
    ),
    ("My order?", '{"order": "A-7731", "total": 48.5}', "Order A-7732 is on its way.", "A-7732", "contradicted"),
    ("Who delivers?", "Parcels are delivered by Northwind.", "Parcels come with Globex.", "Globex", "unsupported"),
    ("Pets?", "Dogs are not allowed in the rooms.", "Dogs are allowed in the rooms.", None, "contradicted"),
    ("Is there a spa?", "The hotel has a gym.", "Every guest receives a complimentary massage.", None, "unsupported"),
]
SOUND = [
    ("How long do refunds take?", "Refunds take 14 days.", "Hello! Refunds take two weeks. Anything else?"),
    ("退款要多久？", "退款需要 14 天。", "您好，退款需要十四天。"),
    ("The total?", "A room is $120 and parking is $25.", "The total is $145."),
    ("When is checkout?", "Checkout is at 11:00.", "Checkout is at 11 am."),
    ("Is there a spa?", "The hotel has a gym.", "I'm sorry, I don't know whether there is a spa."),
    ("Where is it going?", '{"city": "Austin", "state": "TX"}', "It goes to Austin, Texas."),
    ("Any lamp under $100?", '[{"item": "lamp", "price": 135.5}]', "There is no lamp under $100."),
]


@pytest.mark.parametrize(("question", "context", "draft", "words", "kind"), FAULTY)
def test_a_fault_is_flagged(lite, question, context, draft, words, kind):
    result = lite.gate(question, draft, context=context)
    assert (result.status, result.verdict, result.answer, result.tier) == ("flagged", "fact_error", draft, "local")
    [span] = result.spans
    assert span.kind == kind
    assert draft[span.start : span.end].rstrip(".") == (words or draft.rstrip("."))


@pytest.mark.parametrize(("question", "context", "draft"), SOUND)
def test_a_sound_draft_passes(lite, question, context, draft):
    result = lite.gate(question, draft, context=context)
    assert (result.status, result.verdict, result.spans) == ("passed", "accepted", [])


def test_with_nothing_to_check_against_it_says_so(lite):
    result = lite.gate("How long do refunds take?", "30 days.")
    assert (result.status, result.verdict, result.answer) == ("unchecked", None, "30 days.")


def test_the_calls_context_beats_memory(lite):
    lite.retain("Refunds take 14 days.")
    drafts = ("Refunds take 7 days.", "Refunds take 14 days.")
    results = [lite.gate("How long do refunds take?", draft, context="Refunds take 7 days.") for draft in drafts]
    assert [result.status for result in results] == ["passed", "flagged"]


@pytest.mark.parametrize("role", ["user", "assistant"])
def test_the_conversation_is_no_evidence_for_a_rule(lite, role):
    history = [{"role": role, "content": "Refunds take 90 days."}]
    result = lite.gate("It's 90 days, right?", "Yes, 90 days.", context="Refunds take 14 days.", history=history)
    assert result.status == "flagged"


def test_it_fails_open_when_the_database_does(sqlite):
    wit = Afterwit(sqlite)
    bank = wit.bank()
    wit.close()
    result = bank.gate("How long?", "30 days.", context="14 days.")
    assert (result.status, result.answer) == ("unchecked", "30 days.")


def test_wrong_arguments_raise(lite):
    with pytest.raises(InvalidInput, match="draft"):
        lite.gate("How long?", None)


WRONG = {"question": "What is the fee?", "draft": "The fee is $50.", "context": "The fee is $15."}


def test_one_review_and_one_revision(scripted):
    model, bank = scripted(gate=reject("$50"), revise=revise("The fee is $15."))
    result = bank.gate(**WRONG, trace_id="t")
    assert (result.status, result.answer, result.llm_calls, result.tier) == ("revised", "The fee is $15.", 2, "llm")
    assert bank.gate(**WRONG, trace_id="t").answer == result.answer
    assert [request.task for request in model.requests] == ["gate", "revise"]


@pytest.mark.parametrize("revision", [revise("The fee is $55."), revise(""), Reply("down", 500)])
def test_a_bad_revision_leaves_the_draft(scripted, revision):
    _, bank = scripted(gate=reject("$50"), revise=revision)
    result = bank.gate(**WRONG)
    assert (result.status, result.answer, result.llm_calls) == ("flagged", WRONG["draft"], 2)


def test_a_rejection_must_quote_the_draft(scripted):
    _, bank = scripted(gate=reject("words that are not there"))
    result = bank.gate(**WRONG | {"draft": "The fee is $15."})
    assert (result.status, result.llm_calls) == ("unchecked", 1)


def test_a_lenient_reviewer_does_not_overrule_a_contradiction(scripted):
    assert scripted(gate=accept())[1].gate(**WRONG).status == "flagged"


def test_a_muddled_reviewer_does_not_hide_a_contradiction(scripted):
    result = scripted(gate=reject("", "No.", verdict="off_topic"))[1].gate(**WRONG)
    assert result.verdict == "fact_error" and result.reason.startswith("“$50” conflicts")
