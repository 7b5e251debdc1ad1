"""Whether one answer passes one test."""

import pytest

from afterwit.suite.marking import mark
from afterwit.suite.records import Asking, Demands
from afterwit.suite.results import Reply

ASKED = "How much is parking?"
FEE = "Parking costs $18 a night."
OLD_FEE = "Parking costs $12 a night."


def marked(bank, answer, asked=ASKED, **demands):
    reply = Reply.parse(answer if isinstance(answer, dict) else {"output": answer})
    return mark(bank._context(), Demands.parse(demands), Asking.parse(asked), reply)


def faults(result):
    return [reason.fault for reason in result.reasons]


def calling(*tools, output=FEE):
    return {"output": output, "steps": [{"kind": "tool", "name": tool} for tool in tools]}


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ("It's eighteen dollars per night to park.", "passed"),
        (OLD_FEE, "failed"),
        ("I don't know.", "failed"),
        ("", "failed"),
    ],
)
def test_an_answer_is_held_to_the_right_one(lite, judge, answer, outcome):
    assert marked(lite, answer, must_state=FEE, must_not_state=OLD_FEE).outcome == outcome


def test_tools_are_held_to_the_test(lite, judge):
    demands = {"must_call": "get_price", "must_not_call": "book"}
    assert marked(lite, calling("get_price"), **demands).outcome == "passed"
    assert faults(marked(lite, calling("book"), **demands)) == ["missed_tool", "wrong_tool"]
    assert marked(lite, FEE, **demands).outcome == "error"
