"""The files that go in and out of the suite, and the comparison of two runs."""

from datetime import UTC, datetime
from xml.etree import ElementTree

import pytest
import yaml
from helpers import ROOT

from afterwit import InvalidInput
from afterwit.suite import comparison, file, outputs, promptfoo
from afterwit.suite.records import NewTest
from afterwit.suite.results import Attempt, Reason, TestResult, TestRun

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
        ("tests:\n- input: a\n  history:\n  - {role: asistant, content: b}", 4, "Did you mean assistant?"),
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


def test_promptfoo_gets_a_case_for_each_wording():
    wordings = ["When?", {"input": "And then?", "context": ["a", "b"], "history": [{"role": "user", "content": "Hi"}]}]
    tests = [
        NewTest(id="a", wordings=wordings, must_state="14 days", must_not_call="refund", route="billing"),
        NewTest(id="b", wordings=["Muted"], muted=True),
        NewTest(id="c", wordings=["Nothing to check"], may_refuse=True, route="billing"),
    ]
    written = promptfoo.dump(tests)
    _, case = yaml.safe_load(written)
    assert case["vars"] == wordings[1] | {"context": "a\n\nb", "guidance": ""}
    assert [check["type"] for check in case["assert"]] == ["llm-rubric", "not-tool-call-f1"]
    assert "14 days" in case["assert"][0]["value"] and "check nothing of them: 1." in written


@pytest.mark.parametrize("text", ["{{ env.HOME }}", "{{{a}}}", "{% endraw %}", "{# a #}", "file://a.py", "package:a:b"])
def test_promptfoo_finds_nothing_to_run_in_a_users_text(text):
    wording = {"input": text, "context": [text], "history": [{"role": "user", "content": text}]}
    written = promptfoo.dump([NewTest(id=text, wordings=[wording], must_state=text, must_call=text, guidance=text)])
    [case] = yaml.safe_load(written)
    sent = case["vars"]
    values = [sent["input"], sent["context"], sent["guidance"], sent["history"][0]["content"], case["description"]]
    assert {value.replace("\u2060", "") for value in values} == {text}
    assert not any(live in str(case) for live in ("{{", "{%", "{#", "#}", "'file://", "'package:"))


def result(name, marks, *, question="How long do refunds take?", answer=None, must_state="14 days", unchecked=()):
    """`marks` has a word for each wording, and in it a letter for each round: passed, failed or error."""
    attempts = []
    for index, rounds in enumerate(marks.split()):
        for letter in rounds:
            said = {
                "p": {"outcome": "passed", "answer": "14 days.", "unchecked": unchecked, "cost": 0.002, "seconds": 1},
                "f": {"outcome": "failed", "answer": answer or "30 days.", "cost": 0.004, "seconds": 3},
                "e": {"outcome": "error", "error": "The app answered 503.", "seconds": 120},
            }[letter]
            reasons = [Reason(fault="contradicts", text=f"It says {said['answer']}")] if letter == "f" else []
            attempts.append(Attempt(wording_id=str(index), input=question + "?" * index, reasons=reasons, **said))
    outcome = "failed" if "f" in marks else "error" if "e" in marks else "passed"
    flaky = any({"p", "f"} <= {*rounds} for rounds in marks.split())
    about = {"test_id": name, "input": question, "source": "lesson", "must_state": [must_state]}
    return TestResult(outcome=outcome, flaky=flaky, attempts=attempts, **about)


def run_of(*results, **more):
    outcomes = [result.outcome for result in results]
    attempts = [attempt for result in results for attempt in result.attempts]
    counts = {"passed": outcomes.count("passed"), "failed": outcomes.count("failed"), "errors": outcomes.count("error")}
    counts |= {"flaky": sum(result.flaky for result in results), "done": len(attempts), "total": len(attempts)}
    about = {"id": "r1", "app": "bot:answer", "status": "finished", "seconds": 4, "created_at": datetime.now(UTC)}
    return TestRun(results=list(results), usage=comparison.usage(attempts), **counts | about | more)


@pytest.mark.parametrize(
    ("before", "after", "kind"),
    [
        ("f p", "p p", "mended"),
        ("pp pp", "pf ff", "broke"),
        ("pf", "ff", "still_failing"),
        ("p", "p", "still_passing"),
        ("e", "p", "not_compared"),
        ("p", "e", "not_compared"),
        ("pf", "pp", "not_compared"),
        ("pp", "fp", "not_compared"),
        ("p", "p f", "not_compared"),  # the earlier version was never asked that
    ],
)
def test_what_became_of_a_test(before, after, kind):
    compared = comparison.compare(run_of(result("a", before)), run_of(result("a", after)), "en")
    kinds = ("mended", "broke", "still_failing", "still_passing", "not_compared")
    assert [name for name in kinds if getattr(compared, name)] == [kind]
    for change in compared.mended + compared.broke:
        assert change.before.input == change.after.input and (change.after.outcome == "passed") == (kind == "mended")


def test_new_removed_and_edited_tests_are_not_compared():
    before = run_of(result("gone", "f"), result("edited", "p"), app_version="v1")
    compared = comparison.compare(before, run_of(result("new", "p"), result("edited", "f", must_state="7 days")), "en")
    assert compared.not_compared == 3 and compared.summary.startswith("No test could be compared with v1.")


@pytest.mark.parametrize(
    ("mended", "broke", "p_value", "verdict"),
    [(0, 0, 1, "within_chance"), (5, 0, 0.0625, "within_chance"), (6, 0, 0.03125, "better"), (2, 10, 0.03857, "worse")],
)
def test_whether_a_difference_is_beyond_chance(mended, broke, p_value, verdict):
    marks = [("ff ff", "pp pp")] * mended + [("p", "f")] * broke + [("p", "p")] * 20
    before, after = (run_of(*(result(str(name), pair[side]) for name, pair in enumerate(marks))) for side in (0, 1))
    compared = comparison.compare(before, after, "zh")
    assert (compared.p_value, compared.verdict) == (pytest.approx(p_value, abs=1e-5), verdict)
    assert f"修复 {mended} 个，变坏 {broke} 个" in compared.summary


def test_usage_is_of_the_calls_that_were_answered():
    used = comparison.usage(result("a", "pppfee").attempts)
    assert (used.median_seconds, used.p95_seconds, used.tokens, used.cost) == (1, 3, None, pytest.approx(0.0025))


HOSTILE = "]]></failure><script>alert(1)</script>&\x00\x1b[31m\ufffe 退款"


def test_junit_tells_errors_from_failures_whatever_they_hold():
    run = run_of(result("a", "f", answer=HOSTILE, question=HOSTILE), result("b", "e"), result("c", "p"))
    [suite] = ElementTree.fromstring(outputs.junit(run).encode())
    assert [suite.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    failed, down, passed = suite.findall("testcase")
    assert "<script>alert(1)</script>&" in failed.find("failure").text and "14 days" in failed.find("failure").text
    assert (down.find("error").get("message"), len(down), len(passed)) == ("The app answered 503.", 1, 0)


@pytest.mark.parametrize("run", [run_of(), run_of(result("a", "p"), status="stopped", total=9)])
def test_a_run_that_is_empty_or_unfinished_is_not_green(run):
    error = ElementTree.fromstring(outputs.junit(run).encode()).find(".//error")
    assert error.text in outputs.html(run)


def test_tests_with_no_result_are_counted():
    run = run_of(result("a", "p"), skipped=2, unanswered=3)
    told = [skipped.get("message") for skipped in ElementTree.fromstring(outputs.junit(run).encode()).iter("skipped")]
    assert ": 3." in told[0] and ": 2." in told[1] and all(sentence in outputs.html(run) for sentence in told)


def test_the_page_puts_failures_first_and_keeps_text_as_text():
    results = [result("fine", "p"), result("part", "p", unchecked=["route: billing"]), result("down", "e")]
    page = outputs.html(run_of(*results, result("coin", "pf"), result("bad", "f", answer=HOSTILE, question=HOSTILE)))
    places = [page.index(f"<code>{name}</code>") for name in ("bad", "coin", "down", "part", "fine")]
    assert places == sorted(places) and "route: billing" in page
    assert "&lt;script&gt;" in page and not any(live in page for live in ("<script", "\x00", "src=", "href="))


def test_the_page_sets_two_versions_side_by_side_in_the_tests_language():
    asked = {"question": "退款要多久？"}
    before = run_of(result("a", "f", answer="三十天", **asked), result("b", "p", **asked), app_version="v1")
    after = run_of(result("a", "p", **asked), result("b", "f", answer="六十天", **asked), app_version="v2")
    page = outputs.html(after.model_copy(update={"against": comparison.compare(before, after, "zh")}))
    places = [page.index(text) for text in ('lang="zh"', "<h2>变坏", "六十天", "<h2>已修复", "三十天", "$0.003")]
    assert places == sorted(places)


def test_the_file_in_the_docs_is_read():
    page = (ROOT / "docs/test-ci.md").read_text(encoding="utf-8")
    refund, order = file.load(page.split("```yaml\n")[1].split("```")[0], "docs")
    assert (len(refund.wordings[1].history), order.must_not_call) == (2, ["refund", "cancel_order"])
