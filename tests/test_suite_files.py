"""The files that go in and out of the suite, and the comparison of two runs."""

import pytest
import yaml

from afterwit import InvalidInput
from afterwit.suite import file
from afterwit.suite.records import NewTest

AWKWARD = [
    *(
        "19:30",
        "no",
        "007",
        "1.10",
        "1e3",
        "2025-03-01",
        "null",
        "~",
        "a: b",
        "Order #12",
        "- a",
        "*a",
        "[1]",
        "$1,200",
    ),
    *(
        "两行\n退款 14 天 😀",
        "a \n\tb",
        "a\r\nb",
        "a\x85b\u2028c",
        "a\x1b[0m",
        "---\n...",
        "'\"",
        "{{ 7*7 }}",
        "a\ufeffb",
    ),
]


def test_a_file_reads_as_a_person_would_write_it():
    tests = [
        NewTest(id="b", wordings=["退款要多久？"], must_state="14 天", guidance="一\n二"),
        NewTest(id="a", wordings=["When?", {"input": "And then?", "context": ["19:30"]}], muted=True),
    ]
    text = file.dump(tests, {"tests": 2, "wordings": 5})
    header, body = text.split("format: 1\n")
    assert "afterwit test" in header and "2" in header and "5" in header
    assert body == (
        "tests:\n- id: a\n  wordings:\n    - When?\n    - input: And then?\n      context:\n        - '19:30'\n"
        "  muted: true\n\n- id: b\n  input: 退款要多久？\n  must_state:\n    - 14 天\n  guidance: |-\n    一\n    二\n"
    )
    assert file.load(text, "t.yaml") == tests[::-1] and file.dump(tests[::-1], {"tests": 2, "wordings": 5}) == text
    assert file.load(file.dump([], {}), "t.yaml") == []


def test_any_text_comes_back_as_it_was():
    tests = []
    for index, text in enumerate(AWKWARD):
        wording = {"input": text, "history": [{"role": "user", "content": text}], "context": [text]}
        tests.append(NewTest(id=f"{index:03}", wordings=[wording, text], must_state=[text], guidance=f" {text}\n\n"))
    written = file.dump(tests, {})
    assert file.load(written, "t.yaml") == tests
    assert [test["must_state"][0] for test in yaml.safe_load(written)["tests"]] == AWKWARD


def test_what_is_typed_stays_text():
    typed = "\ufefftests:\r\n- id: 007\r\n  input: no\r\n  route:\r\n  muted: yes\r\n"
    typed += "  must_state: [19:30, 1.10, 2025-03-01]"
    [test] = file.load(typed, "t.yaml")
    assert (test.id, test.wordings[0].input, test.route, test.muted) == ("007", "no", None, True)
    assert test.must_state == ["19:30", "1.10", "2025-03-01"]


def test_a_test_with_no_id_keeps_the_one_that_it_gets():
    first = file.load("tests:\n- input: a\n- input: b\n- input: b", "t.yaml")
    later = file.load("tests:\n- input: b\n  must_state: c\n- wordings: [a, d]", "u.yaml")
    assert len({test.id for test in first}) == 3 and [test.id for test in later] == [first[1].id, first[0].id]


def test_aliases_are_read_within_a_limit():
    tests = file.load("tests:\n- {input: a, context: &policy [p]}\n- {wordings: [b, c], context: *policy}", "t.yaml")
    assert [wording.context for test in tests for wording in test.wordings] == [["p"]] * 3
    passages = f"[&p {'x' * 5000}{', *p' * 200}]"
    with pytest.raises(InvalidInput, match="repeat too much"):
        file.load(f"tests: [&t {{wordings: [&w {{input: a, context: {passages}}}{', *w' * 40}]}}{', *t' * 200}]", "t")


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        ("", 1, "tests is required."),
        ("- input: a", 1, "Use these: format, tests."),
        ("suite: []\nformat: 2", 2, "reads format 1 only"),
        ("tests:\n- input: a\n  must_sate: b", 3, "must_sate is not known. Did you mean must_state?"),
        ("tests:\n- input: a\n  must_state: b\n  must_state: c", 4, "must_state is given twice."),
        ("tests:\n- {id: a, input: a}\n- {id: a, input: b}", 3, "The id a is also on line 2."),
        ("tests:\n- input: a\n\tmust_state: b", 3, "There is a tab here."),
        ("tests:\n- input: a\n  must_state:\n  - Refunds: 14 days", 4, "must_state must be text."),
        ("tests:\n- input: Refunds: when?", 2, "has a colon in quotes"),
        ("tests:\n- input: Where is order #12?", 2, "cut this text short"),
        ("tests:\n- input: a\n  must_state: [$1,200]", 3, "cut this text short"),
        ("tests:\n- input: 'a\n- input: b\n", 2, "not valid YAML"),
        ("tests:\n- input: a\n- must_state: b", 3, "either input or wordings"),
        ("tests:\n- wordings:\n  - a\n  - ''", 4, "input must not be empty."),
        ("tests:\n- input: a\n  muted: maybe", 3, "muted must be true or false."),
        ("tests:\n- input: a\n  history:\n  - content: b", 4, "needs a role"),
        ("tests:\n- input: a\n  must_call: b\n  must_not_call: b", 2, "both demand and forbid"),
        ("tests: &all\n- wordings: *all", 2, "wordings is not known."),
        ("tests:\n- input: \x07", 2, "control character"),
        ("tests: " + "[" * 1000, 1, "nested too deeply"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_mistake_is_named_with_its_line(text, line, said):
    with pytest.raises(InvalidInput) as caught:
        file.load(text, "t.yaml")
    assert str(caught.value).startswith(f"t.yaml, line {line}: ") and said in str(caught.value)
