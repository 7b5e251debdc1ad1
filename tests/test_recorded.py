"""A strong model's own replies to our prompts, on model-written cases. Code must read them as they were meant."""

import json

import pytest
from helpers import ROOT, reviewed


def recorded(name):
    return [json.loads(line) for line in (ROOT / f"tests/recorded/{name}.jsonl").read_bytes().splitlines()]


@pytest.mark.parametrize("case", recorded("gate"))
def test_the_gate_comes_to_the_label(scripted, case):
    _, bank = scripted(gate=case["reply"])
    result = bank.gate(**case["call"], dry_run=True)
    assert (result.tier, result.status) == ("llm", "passed" if case["kind"] == "sound" else "flagged")
    assert all(case["call"]["draft"][each.start : each.end] == each.text for each in result.spans)


@pytest.mark.parametrize("case", recorded("review"))
def test_review_names_the_passage_that_misled_the_app(scripted, case):
    _, bank = scripted(review=case["reply"])
    first = reviewed(bank, **case["run"]).findings[0]
    assert first.tier == "llm" and case["reply"]["findings"][0]["followed"] in first.evidence
    assert bank.lessons() == [] and len(bank.inbox()) == 1
