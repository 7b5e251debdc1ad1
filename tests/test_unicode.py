"""Text that a database or an encoder cannot hold."""

from helpers import B, drain, reviewed, texts

from afterwit.testing import reject, revise

BROKEN = "📦 parcel sent \ud83d"


def test_failure_26_in_a_query_a_draft_and_an_answer(bank):
    bank.retain(f"{BROKEN} The parcel arrives in 9 days.")
    [fact] = bank.recall(BROKEN)
    assert "📦" in fact.text
    assert bank.document(fact.document_id).text[fact.start : fact.end] == fact.text

    draft = f"{BROKEN} The parcel arrives in 2 days."
    result = bank.gate(f"{BROKEN} When does the parcel arrive?", draft)
    assert result.answer == draft
    assert [draft[span.start : span.end] for span in result.spans] == ["2 days"]

    bank.feedback(bank.submit({"input": f"Who is the courier? {BROKEN}", "output": BROKEN}), "dislike", BROKEN)
    drain(bank)
    assert bank.answer(bank.inbox()[0].id, BROKEN).text == "📦 parcel sent \ufffd"


def test_failure_26_in_a_models_reply(scripted, db):
    _, bank = scripted(db=db, gate=reject("2 days", BROKEN), revise=revise(f"It takes 9 days. {BROKEN}"))
    result = bank.gate("How long?", "It takes 2 days.", context=f"It takes 9 days. {BROKEN}")
    assert (result.status, result.answer) == ("revised", "It takes 9 days. 📦 parcel sent \ufffd")
    assert bank.get_trace(result.trace_id).gate.reason.endswith("📦 parcel sent \ufffd")


def test_failure_26_over_http(serve):
    draft = f"{BROKEN} It takes 2 days."
    result = serve().ok("POST", f"{B}/gate", {"question": BROKEN, "draft": draft, "context": "It takes 9 days."})
    assert [result["answer"][span["start"] : span["end"]] for span in result["spans"]] == ["2 days"]
    assert result["answer"].startswith("📦")


def test_failure_27_control_characters(bank):
    result, metadata = "total\0 48 crates", {"outer": {"in\0ner": "x\0"}}
    assert bank.retain([{"content": result, "metadata": metadata}, "Dock 4 is shut."]).facts == 2
    assert texts(bank.recall("crates"))[0] == "total\ufffd 48 crates"
    step = {"kind": "tool", "name": "count", "output": result}
    review = reviewed(bank, id="t", input="How many?", steps=[step], output="There are 48 crates.", metadata=metadata)
    assert review.findings == []
    assert bank.get_trace("t").metadata == {"outer": {"in\ufffdner": "x\ufffd"}}
