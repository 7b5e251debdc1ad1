"""App versions: how a run gets one, and how they are listed and compared."""

import pytest

from afterwit import InvalidInput, NotFound

POLICY = "Refunds take 14 days."
RUN = {"input": "How long do refunds take?", "output": POLICY, "context": [POLICY]}
WRONG = RUN | {"output": "Refunds take 30 days."}
UNCHECKED = {"input": "Where is the lift?", "output": "The lift is behind the desk."}


def drained(bank, *runs):
    ids = [bank.submit(run) for run in runs]
    bank._wit.drain()
    return ids


def test_two_versions_are_listed_and_compared_by_their_checked_runs(bank):
    step = {"kind": "llm", "model": "small", "start": "2026-03-01T10:00:00", "end": "2026-03-01T10:00:02"}
    step |= {"usage": {"prompt_tokens": 90, "completion_tokens": 10, "cost": 0.002}}
    drained(bank, *[RUN | {"app_version": "v1"}] * 6, *[UNCHECKED | {"app_version": "v1"}] * 2)
    ids = drained(bank, *[WRONG | {"app_version": "v2", "steps": [step]}] * 6)
    bank.feedback(ids[0], "dislike")
    drained(bank)

    new, old = bank.versions()
    assert (old.name, old.runs, old.checked, old.faulty.count, old.tokens) == ("v1", 8, 6, 0, None)
    assert (new.name, new.faulty.count, new.dislikes, new.model, new.fingerprinted) == ("v2", 6, 1, "small", False)
    assert (new.latency_ms, new.tokens, new.cost) == (2000, 100, pytest.approx(0.002))
    assert {run.id for run in bank.traces(app_version="v2")} == set(ids)

    compared = bank.compare_versions()
    assert (compared.verdict, compared.change, compared.against.name) == ("worse", 1, "v1")
    assert [(fault.change, fault.rate.count, fault.beyond_chance) for fault in compared.faults] == [("came", 6, True)]
    back = bank.compare_versions("v1", "v2")
    assert (back.verdict, back.faults[0].change) == ("better", "went")
    with pytest.raises(NotFound, match="v3"):
        bank.compare_versions("v3", "v1")
    with pytest.raises(InvalidInput, match="two different"):
        bank.compare_versions("v1", "v1")
