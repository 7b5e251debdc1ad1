"""The LLM's reading of passages, and the checks on it."""

import threading

from helpers import drain, texts, until

from afterwit.testing import Reply, extracted, fact

STORY = "Ana Ruiz moved to Leeds last month, and her rent went up."
MOVED = fact("moved to Leeds last month", "Ana Ruiz moved to Leeds.", entities=["Ana Ruiz", "Leeds", "Paris"])
RENT = fact("her rent went up", "Ana Ruiz's rent went up.", caused_by=[0])


def test_a_fact_cites_its_quote_and_never_comes_beside_its_passage(scripted, db):
    _, bank = scripted(db=db, extract=extracted(MOVED, RENT))
    kept = bank.retain(STORY, timestamp="2024-03-10")
    assert (kept.tier, kept.facts) == ("llm", 3)
    _, moved, passage = bank.facts()
    assert (STORY[moved.start : moved.end], moved.chunk_id) == (MOVED["quote"], passage.id)
    assert (moved.entities, f"{moved.occurred_start:%F}") == (["Ana Ruiz", "Leeds"], "2024-02-01")
    for query in ("Ana Ruiz", "rent", STORY):
        assert set(texts(bank.recall(query))) in ({STORY}, {MOVED["text"], RENT["text"]})
    assert bank.recall(STORY)[0].text == STORY


def test_a_cause_leads_to_its_effect(scripted):
    script = extracted(
        fact("pump broke", "The cooling pump broke."),
        fact("orders were late", "Orders were late.", passage=2, caused_by=[0]),
    )
    _, bank = scripted(extract=script)
    bank.retain(["The cooling pump broke.", "All orders were late."], document_id="log")
    found = bank.recall("cooling pump", trace=True)
    assert texts(map(bank.fact, found.trace.arms["graph"])) == ["Orders were late."]


def test_failure_10_an_ungrounded_fact_is_dropped_and_counted(scripted):
    invented = "The office has a roof terrace"
    _, bank = scripted(extract=extracted(fact("we have a roof terrace", invented), fact("carry on", invented)))
    kept = bank.retain("sure, carry on with the plan")
    assert bank.facts("terrace").total == 0
    assert bank.operation(kept.operation_id).counts == {"passages": 1, "facts": 0, "dropped": 2}


def test_a_true_quote_does_not_cover_a_changed_figure(scripted):
    _, bank = scripted(extract=extracted(fact("Refunds take 14 days", "Refunds take 41 days.")))
    assert bank.retain("Refunds take 14 days.").facts == 1


def test_failure_11_degenerate_output_is_dropped(scripted):
    _, bank = scripted(extract=extracted(fact("Leeds", "??"), fact("Leeds", "noted, " * 3000), MOVED))
    bank.retain(STORY)
    assert texts(bank.facts()) == [MOVED["text"], STORY]


def test_failure_12_an_assistants_advice_is_no_users_preference(scripted):
    _, bank = scripted(extract=extracted(fact("the annual plan", "The user would pick the annual plan.")))
    assert bank.retain([{"role": "assistant", "content": "I would pick the annual plan."}], user="u1").facts == 1


def test_failure_23_prose_is_a_failure_and_can_be_retried(scripted):
    _, bank = scripted(extract=["Here are the facts!", "Sorry.", extracted(MOVED), extracted()])
    kept = bank.retain(STORY)
    assert (kept.tier, bank.operation(kept.operation_id).status) == ("local", "failed")
    assert "Extraction failed" in kept.notice and texts(bank.recall("Leeds")) == [STORY]
    bank.retry(kept.operation_id)
    drain(bank)
    assert bank.facts().total == 2
    nothing = bank.retain("The lift is slow.")
    assert (nothing.tier, nothing.notice, bank.operation(nothing.operation_id).status) == ("llm", None, "completed")


def test_an_outage_holds_up_no_retain(scripted):
    _, bank = scripted(extract=Reply("No credit", 429))
    kept = bank.retain(STORY)
    assert "not done" in kept.notice and bank.stats().retrying_operations == 1


def test_a_document_erased_during_extraction_stays_erased(scripted, db):
    release = threading.Event()
    model, bank = scripted(db=db, extract=lambda _: release.wait(30) and extracted(MOVED))
    bank.retain(STORY, document_id="d", wait=False)
    until(lambda: model.requests)
    bank.erase(document_id="d")
    release.set()
    drain(bank)
    assert bank.stats().total_facts == 0


def test_two_users_never_share_a_call(scripted):
    model, bank = scripted()
    bank.retain([{"content": f"{user} takes the {user} bus.", "user": user} for user in ("north", "south")])
    assert [("north" in each.text, "south" in each.text) for each in model.requests] == [(True, False), (False, True)]


def test_a_corrected_fact_does_not_come_back_as_its_passage(scripted):
    _, bank = scripted(extract=extracted(MOVED))
    bank.retain(STORY)
    name = bank.facts()[0].id
    bank.edit_fact(name, state="invalidated")
    assert len(bank.recall("Leeds")) == 0
    bank.edit_fact(name, state="valid")
    assert bank.facts().total == 2


def test_reprocess_replaces_what_was_extracted(scripted):
    _, bank = scripted(extract=[extracted(MOVED), extracted(RENT)])
    bank.retain(STORY, document_id="d")
    bank.reprocess("d")
    drain(bank)
    assert texts(bank.facts()) == [RENT["text"], STORY]
