import itertools
import random
import sqlite3
import threading
from contextlib import closing

import pytest
from helpers import drain, file_bytes, texts, until

from afterwit import Afterwit, Conflict, NotFound
from afterwit.memory.beliefs import statements
from afterwit.testing import Reply, extracted, fact, related

JANUARY, FEBRUARY, APRIL = "2024-01-10T09:00Z", "2024-02-10T09:00Z", "2024-04-10T09:00Z"


def tell(bank, *items, **options):
    for each in items:
        text, when = (each, None) if isinstance(each, str) else each
        bank.retain(text, timestamp=when, **options)
    drain(bank)


def held(bank, **options):
    return sorted(texts(bank.observations(**options)))


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("old", "new", "query"),
    [
        ("Refunds are allowed for 30 days.", "Refunds are now allowed for 14 days.", "How long are refunds allowed?"),
        ("退款期限是30天。", "退款期限改为十四天。", "退款期限是多久？"),
    ],
)
def test_failure_6_the_newer_statement_wins_in_either_order(bank, old, new, query, step):
    tell(bank, *[(old, JANUARY), (new, APRIL)][::step])
    found = bank.recall(query)
    facts = {each.text: each for each in found if each.type == "world"}
    assert (found[0].type, found[0].text) == ("observation", new)
    assert (facts[old].superseded_by, facts[new].superseded_by) == (facts[new].id, None)
    assert bank.fact(facts[old].id).superseded_by == facts[new].id
    assert set(texts(bank.recall(query, as_of=FEBRUARY))) == {old}
    assert (held(bank), held(bank, as_of=FEBRUARY), held(bank, status="superseded")) == ([new], [old], [old])
    assert texts(bank.guidance(query).facts) == [new]
    assert len(bank.documents()) == 2


def test_the_gate_holds_a_draft_to_the_current_belief(lite):
    tell(lite, ("Refunds take 30 days. Shipping costs $5.", JANUARY), ("Refunds now take 14 days.", APRIL))
    assert lite.gate("How long do refunds take?", "Refunds take 30 days.").status == "flagged"
    assert lite.gate("How long do refunds take?", "Refunds take 14 days.").status == "passed"
    assert texts(lite.guidance("What does shipping cost?").facts) == ["Shipping costs $5."]


def test_a_statement_holds_from_the_day_that_it_names(lite, later):
    tell(lite, ("Since March 2024, the fee is $20.", "2024-09-01T00:00Z"), ("The fee is $15.", JANUARY))
    assert held(lite, as_of=APRIL) == ["Since March 2024, the fee is $20."]
    tell(lite, "From 1 January 2090, the fee is $99.")
    assert held(lite) == ["Since March 2024, the fee is $20."]
    assert held(lite, status="scheduled") == held(lite, as_of="2090-02-01") == ["From 1 January 2090, the fee is $99."]


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("old", "dated", "wins"),
    [
        ("The fee is $15.", "From 1 January 2024, the fee is $20.", True),
        ("会费是15元。", "自2024年1月1日起，会费是20元。", True),
        ("The fee is $15.", "In 2023 the fee was $20.", False),
    ],
)
def test_what_still_holds_since_a_day_is_as_new_as_its_telling(lite, old, dated, wins, step):
    tell(lite, *[(old, FEBRUARY), (dated, APRIL)][::step])
    assert held(lite) == [dated if wins else old]


@pytest.mark.parametrize("said", ["A shuttle leaves at {}:00.", "There is a restroom on floor {}.", "{}点有一班班车。"])
def test_one_among_several_is_not_replaced(lite, said):
    tell(lite, said.format(9), said.format(15))
    assert len(held(lite)) == 2


def test_a_fee_belongs_to_what_was_named_before_it(lite):
    tell(lite, ("The gym is new. The fee is $15.", JANUARY), ("Parking is at the back. The fee is $20.", APRIL))
    assert not lite.observations(status="superseded").items


def test_a_value_that_comes_back_is_a_new_belief(lite):
    tell(lite, ("The fee is $15.", JANUARY), ("The fee is $20.", FEBRUARY), ("The fee is $15.", APRIL))
    assert (held(lite), held(lite, as_of="2024-03-01")) == (["The fee is $15."], ["The fee is $20."])
    assert held(lite, status="superseded") == ["The fee is $15.", "The fee is $20."]


def test_failure_7_a_model_retires_a_belief_and_deletes_nothing(scripted):
    _, bank = scripted(reconcile=related("send CSV", "as PDF", "conflicts"))
    tell(bank, ("Send reports as PDF", JANUARY), ("No more PDF, send CSV", APRIL))
    assert bank.recall("how to send reports")[0].text == "No more PDF, send CSV"
    [old] = bank.observations(status="superseded")
    assert (old.text, [each.kind for each in old.history]) == ("Send reports as PDF", ["formed", "superseded"])
    assert len(bank.facts()) == 2


TEAMS = [
    ("Team Blue owns billing", JANUARY),
    ("Team Blue also runs the on-call rota", FEBRUARY),
    ("Team Red owns search", APRIL),
]


@pytest.mark.parametrize("claim", ["also runs", "owns search"])
def test_failure_8_code_refuses_an_eager_retirement(scripted, claim):
    model, bank = scripted(reconcile=related(claim, "owns billing", "conflicts"))
    tell(bank, *TEAMS)
    assert any(each.task == "reconcile" and claim in each.text for each in model.requests)
    assert held(bank) == [text for text, _ in sorted(TEAMS)]


def test_failure_8_a_retirement_names_its_evidence_and_can_be_undone(bank):
    tell(bank, ("The deposit is $50.", JANUARY), ("The deposit is $200.", APRIL))
    [old], [new] = bank.observations(status="superseded"), bank.observations()
    assert (old.superseded_by, old.history[-1].fact_id) == (new.id, new.quotes[0].fact_id)
    assert bank.restore(old.id).status == "current"
    tell(bank, "Something else is true.")
    assert held(bank, q="deposit") == ["The deposit is $200.", "The deposit is $50."]
    with pytest.raises(Conflict):
        bank.restore(old.id)


def test_failure_13_different_identifiers_never_meet(scripted):
    _, bank = scripted(reconcile=related("7732", "7731", "same"))
    said = ["Order A-7731 shipped.", "Order A-7732 shipped.", "3号仓库有20个托盘。", "4号仓库有35个托盘。"]
    tell(bank, *said)
    assert held(bank) == sorted(said)


def test_proof_counts_independent_sources(bank):
    tell(bank, "The depot closes at 18:00.")
    [first] = bank.observations()
    tell(bank, "The depot closes at 18:00.", document_id="again")
    assert [(each.id, each.proof_count, each.confidence) for each in bank.observations()] == [(first.id, 1, 0.8)]
    tell(bank, "The depot shuts at 6 pm.")
    tell(bank, "Our depot closes at 6pm.", authority="app")
    [belief] = bank.observations()
    assert (belief.id, belief.proof_count, belief.confidence) == (first.id, 2, 0.96)
    assert [each.kind for each in belief.history] == ["formed", "strengthened"]
    for quote in belief.quotes:
        assert bank.document(quote.document_id).text[quote.start : quote.end] == quote.text


def test_failure_15_our_own_words_are_no_evidence(lite):
    tell(lite, "The depot closes at 18:00.")
    lite.create_mental_model("Hours", "When does the depot close?", id="hours")
    [before] = lite.observations()
    echoes = ["The depot shuts at 6 pm.", "It closes at 18:00, I believe.", "Closing time for the depot is 18:00."]
    for turn in range(20):
        given = lite.guidance("When does the depot close?")
        answer = echoes[turn // 2 % 3] if turn % 2 else lite.gate("When?", given.facts[0].text).answer
        chat = [("system", given.text), ("user", "When does the depot close?"), ("assistant", answer)]
        lite.retain([{"role": role, "content": text} for role, text in chat], document_id=f"chat{turn}")
        drain(lite)
    tell(lite, lite.mental_model("hours").content)
    [after] = lite.observations()
    assert (after.id, after.proof_count, after.confidence) == (before.id, 1, before.confidence)
    assert all("depot closes at 18:00" in each for each in texts(lite.guidance("When does the depot close?").facts))
    assert [each.text for each in lite.facts(q="depot closes", type="experience")] == []


def test_a_lower_authority_never_supersedes_or_weakens(bank):
    tell(bank, ("The refund window is 30 days.", JANUARY))
    tell(bank, ("The refund window is now 60 days.", APRIL), authority="app")
    for user in "abc":
        tell(bank, "Your refund window is 90 days.", "The refund window is 90 days.", user=user)
    [owner] = [each for each in bank.observations() if each.authority == "owner"]
    assert (owner.status, owner.confidence) == ("current", 0.8)
    assert bank.recall("refund window")[0].text == owner.text
    assert texts(bank.guidance("How long is the refund window?", user="a").facts) == [owner.text]
    assert not bank.inbox().items


@pytest.mark.parametrize(("skepticism", "needed"), [(1, 1), (3, 1), (4, 2), (5, 3)])
def test_skepticism_sets_the_proof_that_a_belief_needs(lite, skepticism, needed):
    lite.configure(disposition_skepticism=skepticism)
    wordings = ["The depot closes at 18:00.", "The depot shuts at 6 pm.", "Our depot always closes at 6pm."]
    for count, text in enumerate(wordings, 1):
        tell(lite, text)
        [belief] = lite.observations(status="all")
        assert belief.status == ("current" if count >= needed else "tentative")
        assert lite.reflect("When does the depot close?").found == (count >= needed)


def dispute(bank):
    tell(bank, ("Refunds take 30 days.", JANUARY), ("Refunds take 14 days.", JANUARY))
    [question] = bank.inbox()
    return question


def test_a_conflict_that_time_does_not_settle_is_one_question(bank):
    question = dispute(bank)
    assert [each.quote for each in question.quotes] == ["Refunds take 14 days.", "Refunds take 30 days."]
    assert {(each.status, each.confidence) for each in bank.observations()} == {("disputed", 0.4)}
    tell(bank, ("A refund takes thirty days.", JANUARY))
    assert [each.id for each in bank.inbox()] == [question.id]
    bank.answer(question.id, option=next(each.key for each in bank.inbox()[0].options if "14" in each.label))
    assert held(bank) == ["Refunds take 14 days."]
    assert set(texts(bank.guidance("How long do refunds take?").facts)) == {"Refunds take 14 days."}
    drain(bank)
    assert not bank.inbox().items
    bank.undo(question.id)
    drain(bank)
    assert [each.id for each in bank.inbox()] == [question.id]
    assert {each.status for each in bank.observations()} == {"disputed"}


def test_the_owner_may_write_the_answer_or_keep_both(lite):
    question = dispute(lite)
    lite.answer(question.id, "21 days")
    drain(lite)
    [belief] = lite.observations()
    assert belief.text == "Refunds take 21 days."
    assert lite.gate("How long do refunds take?", "Refunds take 14 days.").status == "flagged"
    lesson = lite.why(lite.lessons()[0].id)
    assert [each.text for each in lesson.sources[-1].sources] == [each.quote for each in question.quotes]
    lite.undo(question.id)
    drain(lite)
    lite.answer(question.id, option="both")
    drain(lite)
    assert [each.status for each in lite.observations()] == ["current", "current"]


def test_a_newer_statement_withdraws_the_question(lite):
    dispute(lite)
    tell(lite, ("Refunds now take 7 days.", APRIL))
    assert (held(lite), lite.inbox().items) == (["Refunds now take 7 days."], [])


def test_a_model_may_extend_a_belief(scripted):
    _, bank = scripted(reconcile=related("side door", "Deliveries", "extends"))
    tell(bank, "Deliveries go to the loading bay.", "Couriers reach the loading bay by the side door of the yard.")
    [belief] = bank.observations()
    assert "Deliveries" in belief.text and "side door" in belief.text
    assert [each.kind for each in belief.history] == ["formed", "extended"]


def test_an_extraction_speaks_for_its_passage(scripted):
    _, bank = scripted(extract=extracted(fact("it is 14 days", "Refunds take 14 days.")))
    tell(bank, "As for refunds, it is 14 days.")
    [belief] = bank.observations()
    assert (belief.text, belief.proof_count) == ("Refunds take 14 days.", 1)


def test_a_broken_reconciler_leaves_the_rules_work_and_says_so(scripted):
    _, bank = scripted(reconcile=Reply("I think they are alike."))
    tell(bank, *TEAMS)
    assert len(held(bank)) == 3
    assert any("by rules alone" in each.error_message for each in bank.operations(status="failed"))


def test_failure_16_a_late_write_is_discarded(db, closing, monkeypatch):
    stalled, release, read = threading.Event(), threading.Event(), statements.of

    def stall(*args):
        stalled.set()
        release.wait(30)
        return read(*args)

    monkeypatch.setattr(statements, "of", stall)
    bank = closing(Afterwit(db)).bank("test")
    bank.retain("The locker word is plumtree", document_id="secret")
    bank.consolidate()
    until(stalled.is_set)
    bank.erase(document_id="secret")
    release.set()
    drain(bank)
    assert not (bank.recall("locker word").results or bank.observations(status="all").items)
    assert not bank.operations(status="failed")


@pytest.mark.parametrize("what", ["fact_id", "document_id", "user", "bank"])
def test_erasure_reaches_the_file(sqlite, lite, what):
    own = {"user": "u1"} if what == "user" else {}
    lite.retain("The Zephyrline courier costs $5.", timestamp=JANUARY, document_id="one", **own)
    lite.retain("Parking costs $3.", timestamp=JANUARY, **own)
    lite.create_mental_model("Couriers", "Which courier is used, and what does it cost?", id="m", **own)
    drain(lite)
    assert "Zephyrline" in lite.mental_model("m").content
    named = {"fact_id": lite.facts("Zephyrline")[0].id, "document_id": "one", "user": "u1"}
    lite._wit.delete_bank("test") if what == "bank" else lite.erase(**{what: named[what]})
    drain(lite)
    assert b"zephyrlin" not in file_bytes(sqlite).lower()


def test_erasing_a_source_derives_the_rest_again(bank):
    bank.retain("The fee is $15.", timestamp=JANUARY)
    bank.retain("The fee is $20.", timestamp=APRIL, document_id="new")
    drain(bank)
    [newer] = bank.observations()
    bank.erase(document_id="new")
    with pytest.raises(NotFound):
        bank.why(newer.id)
    assert [each.superseded_by for each in bank.recall("fee")] == [None]
    drain(bank)
    assert held(bank, status="all") == held(bank) == ["The fee is $15."]


def test_erasing_a_side_withdraws_the_question(bank):
    bank.erase(document_id=dispute(bank).quotes[0].document_id)
    assert not bank.inbox().items
    drain(bank)
    assert [(each.text, each.status) for each in bank.observations()] == [("Refunds take 30 days.", "current")]
    assert not bank.inbox().items


def test_failure_29_cost_does_not_grow_with_the_bank(scripted, tmp_path):
    spent = []
    for size in (100, 600):
        db = str(tmp_path / f"{size}.db")
        with Afterwit(db) as wit:
            wit.bank("test").retain([f"Dock {n} reopens on Monday after repair {n * 7}." for n in range(5, size)])
            wit.drain()
        model, bank = scripted(db=db)
        tell(bank, "Dock 4 reopens on Monday")
        spent.append((len(model.requests), sum(len(each.text) for each in model.requests)))
    assert spent[0][0] == spent[1][0] <= 2
    assert spent[1][1] < spent[0][1] + 100


SUBJECTS = [
    "The fee is ${}.",
    "A refund takes {} days.",
    "Refunds take {} days.",
    "押金是{}元。",
    "Dock 4 holds {} vans.",
]


def beliefs(bank):
    shown = {"text", "status", "proof_count", "confidence", "authority", "valid_from", "valid_until"}
    return sorted(repr(each.model_dump(include=shown)) for each in bank.observations(status="all"))


@pytest.mark.parametrize("seed", range(2))
def test_any_history_ends_as_its_documents_alone_would(wit, seed):
    chance, bank, left = random.Random(seed), wit.bank("lived"), {}
    bank.create_mental_model("Costs", "What is the fee, and how long do refunds take?", id="m")
    for _ in range(40):
        name = f"d{chance.randrange(14)}"
        if name in left and chance.random() < 0.3:
            bank.erase(document_id=left.pop(name)["document_id"])
        else:
            text = " ".join(each.format(chance.choice([14, 20, 30])) for each in chance.sample(SUBJECTS, 2))
            left[name] = {"content": text, "document_id": name, "timestamp": f"2024-0{chance.randint(1, 5)}-01T00:00Z"}
            left[name]["authority"] = chance.choice(["owner", "owner", "app"])
            bank.retain([left[name]])
        if chance.random() < 0.3:
            drain(bank)
        for quote in itertools.chain.from_iterable(each.quotes for each in bank.observations(status="all")):
            assert bank.document(quote.document_id).text[quote.start : quote.end] == quote.text
        for cited in itertools.chain.from_iterable(each.citations for each in bank.mental_model_history("m")):
            assert cited.quote in bank.fact(cited.fact_id).text
    fresh = wit.bank("fresh")
    fresh.retain(chance.sample(list(left.values()), len(left)))
    drain(bank)
    assert beliefs(bank) == beliefs(fresh) != []
    assert sorted(each.text for each in bank.inbox()) == sorted(each.text for each in fresh.inbox())


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize(
    ("first", "second", "current", "proof"),
    [
        ("Priya lives in Leeds.", "Priya lives in York.", 1, 1),
        ("Members may bring one guest.", "Each member is allowed one guest.", 1, 2),
        ("小林住在杭州。", "小林搬到了成都。", 1, 1),
        ("The app can import CSV files.", "The app can export CSV files.", 2, 1),
    ],
)
def test_the_judge_relates_statements_in_other_words(lite, judge, first, second, current, proof, step):
    tell(lite, *[(first, JANUARY), (second, APRIL)][::step])
    assert [each.proof_count for each in lite.observations()] == [proof] * current
    assert proof > 1 or second in held(lite)


def test_what_format_1_concluded_from_its_synonyms_still_holds_when_its_subject_comes_up_again(open_wit, sqlite, judge):
    with open_wit() as wit:
        bank = wit.bank("test")
        tell(bank, ("The depot closes at 18:00.", JANUARY), ("The depot shuts at 6 pm.", FEBRUARY))
        assert [each.proof_count for each in bank.observations()] == [2]
    with closing(sqlite3.connect(sqlite)) as conn, conn:  # as that format kept it: other keys, and no link
        conn.executescript("DELETE FROM links; UPDATE subjects SET key = 7")
    with open_wit(judge="off") as wit:
        tell(bank := wit.bank("test"), ("The depot closes at 19:00.", APRIL))
        assert held(bank) == ["The depot closes at 19:00."]
        assert [each.proof_count for each in bank.observations(status="superseded")] == [2]
