"""Banks and users stay apart, and what is erased is gone."""

import random
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import drain, file_bytes, texts

from afterwit import InvalidInput, NotFound
from afterwit.testing import Reply, review


@pytest.mark.parametrize("joint", "_:/")
def test_failure_18_names_do_not_run_together(wit, joint):
    first, second = wit.bank("shop"), wit.bank(f"shop{joint}eu")
    first.retain("Returns take 14 days.", document_id=f"eu{joint}faq")
    second.retain("Returns take 30 days.", document_id="faq")
    first.retain("Returns take 7 days.", document_id=f"eu{joint}faq")
    assert texts(first.recall("returns")) == ["Returns take 7 days."]
    first.erase(document_id=f"eu{joint}faq")
    assert texts(first.recall("returns")) == []
    assert texts(second.recall("returns")) == [second.document("faq").text] == ["Returns take 30 days."]


def test_failure_19_interleaved_banks_never_mix(db, scripted):
    delays = random.Random(19)
    model, bank = scripted(db=db, review=lambda request: Reply(review(), delay=delays.random() / 50))
    wit = bank._wit
    for name in ("north", "south"):
        wit.bank(name).configure(review_sample=1)

    def write(number):
        name = ("north", "south")[number % 2]
        wit.bank(name).retain(f"The {name} depot holds crate {number}.")
        wit.bank(name).submit({"input": "What does the depot hold?", "output": f"{name} has crate {number}."})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(30)))
    drain(bank)
    for name in ("north", "south"):
        assert [text.split()[1] for text in texts(wit.bank(name).recall("depot"))] == [name] * 15
    assert len(model.requests) >= 60
    assert {len(set(re.findall("north|south", request.text))) for request in model.requests} == {1}


def test_failure_20_erasure_keeps_its_scope(bank):
    for user in ("u1", "u2"):
        bank.retain(f"{user} wants a quiet room.", user=user)
        bank.submit({"id": user, "input": "Hi", "output": "Hello.", "user": user})
    drain(bank)
    erased = bank.erase(user="u1")
    assert (erased["facts"], erased["traces"], erased["reviews"]) == (1, 1, 1)
    for scope in ("", " ", None):
        with pytest.raises(InvalidInput):
            bank.erase(user=scope)
    assert bank.erase(user="%") == bank.erase(user="u_") == {}
    assert texts(bank.recall("quiet room")) == ["u2 wants a quiet room."]
    assert bank.get_trace("u2").review
    with pytest.raises(NotFound):
        bank.get_trace("u1")


def test_a_users_fact_is_theirs_alone(bank):
    bank.retain("My locker is number 412.", user="ann")
    assert texts(bank.guidance("Which locker is mine?", user="ann").facts) == ["My locker is number 412."]
    assert bank.guidance("Which locker is mine?", user="bo").text == bank.guidance("Which locker is mine?").text == ""


def test_users_cannot_outvote_the_owner(lite):
    lite.retain("The refund window is 14 days.")
    lite.retain("Your refund window is 90 days.", user="ann")
    result = lite.gate("How long is the refund window?", "The refund window is 90 days.", user="ann")
    assert (result.status, result.spans[0].source) == ("flagged", "owner")


def test_an_erased_user_leaves_the_inbox_and_the_file(lite, sqlite):
    for user, asked in (("ann", "When does the plumtree pool close?"), ("bo", "When does the pool close?")):
        lite.feedback(lite.submit({"input": asked, "output": "At 22:00.", "user": user}), "dislike")
    drain(lite)
    assert "plumtree" in lite.inbox().model_dump_json()
    lite.erase(user="ann")
    assert "plumtree" not in lite.inbox().model_dump_json()
    drain(lite)
    assert [question.users for question in lite.inbox()] == [1]
    assert b"plumtre" not in file_bytes(sqlite)


def test_an_erased_document_leaves_what_quoted_it(lite, sqlite):
    lite.retain("Zephyrline delivery takes 9 days.", document_id="faq")
    result = lite.gate("How long does delivery take?", "Delivery takes 2 days.")
    lite.submit({"id": result.trace_id, "input": "How long does delivery take?", "output": result.answer})
    drain(lite)
    assert "Zephyrline" in lite.get_trace(result.trace_id).review.summary
    lite.erase(document_id="faq")
    assert "Zephyrline" not in lite.get_trace(result.trace_id).model_dump_json() + lite.inbox().model_dump_json()
    drain(lite)
    assert b"zephyrlin" not in file_bytes(sqlite).lower()


def test_an_owners_answer_outlives_the_users_who_asked(bank):
    bank.feedback(bank.submit({"input": "When does the pool close?", "output": "At 22:00.", "user": "ann"}), "dislike")
    drain(bank)
    bank.answer(bank.inbox()[0].id, "19:30")
    bank.erase(user="ann")
    drain(bank)
    assert texts(bank.guidance("When does the pool close?").facts) == ["19:30"]
