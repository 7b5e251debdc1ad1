"""A run of the suite for those who read it: as plain text, as JUnit XML and as a page."""

import re
from collections import Counter
from functools import partial
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from afterwit.suite.records import Demands
from afterwit.suite.results import Attempt, TestResult, TestRun
from afterwit.suite.sayings import language_of, say
from afterwit.text.templates import render
from afterwit.text.translation import translated
from afterwit.text.unicode import shorten

_LONGEST_NAME = 100
_LONGEST_MESSAGE = 300
# What XML cannot hold, even escaped, and what a terminal would obey.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def text(result: TestResult) -> str:
    """Why a test did not pass, and what went unchecked."""
    language = language_of([result.input])

    def line(label: str, value: str) -> str:
        labelled = say("result", "labelled", language, label=say("result", label, language), value=value)
        return labelled.replace("\n", "\n    ")

    lines = [line(name, demand) for name, demand in _demands(result)]
    lines += [line("unchecked", demand) for demand in _unchecked(result)]
    if result.flaky:
        lines.append(say("result", "is_flaky", language))
    for attempt, _ in _distinct(result, "failed") + _distinct(result, "error"):
        lines += ["", line("question", attempt.input)]
        if attempt.answer is not None:
            lines.append(line("answer", attempt.answer or say("result", "empty", language)))
        if attempt.tools:
            lines.append(line("tools", ", ".join(attempt.tools)))
        lines += [f"  - {why}".replace("\n", "\n    ") for why in _whys(attempt, language)]
    return _printable("\n".join(lines).strip())


def headline(result: TestResult) -> str:
    """The first reason for its outcome, in one line."""
    language = language_of([result.input])
    whys = [why for attempt, _ in _distinct(result, result.outcome) for why in _whys(attempt, language)]
    return _printable(shorten(whys[0], _LONGEST_MESSAGE)) if whys else result.outcome


def junit(run: TestRun) -> str:
    """A run that did not finish, or ran nothing, has an error of its own, so that CI cannot show it as green."""
    name = f"afterwit {_subject(run)}"
    cases = [_case(result) for result in run.results]
    if problem := _problem(run):
        cases.append(Element("testcase", classname="afterwit", name="run", time="0"))
        SubElement(cases[-1], "error", message=problem, type="unfinished").text = problem
    # The run has only their number, so each kind is one case.
    for kind, sentence in _left_out(run).items():
        cases.append(Element("testcase", classname="afterwit", name=kind, time="0"))
        SubElement(cases[-1], "skipped", message=sentence)
    totals = {
        "name": name,
        "tests": str(len(cases)),
        "failures": str(sum(case.find("failure") is not None for case in cases)),
        "errors": str(sum(case.find("error") is not None for case in cases)),
        "time": f"{run.seconds:.3f}",
    }
    root = Element("testsuites", totals)
    suite = SubElement(
        root, "testsuite", totals, skipped=str(len(_left_out(run))), timestamp=f"{run.created_at:%Y-%m-%dT%H:%M:%S}"
    )
    properties = SubElement(suite, "properties")
    for field, value in run.model_dump(include={"id", "app_version", "repeat", "flaky"}).items():
        if value is not None:
            SubElement(properties, "property", name=field, value=str(value))
    suite.extend(cases)
    indent(root)
    return _printable(f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n')


def _case(result: TestResult) -> Element:
    name = f"{shorten(result.input, _LONGEST_NAME)} [{result.test_id}]"
    seconds = sum(attempt.seconds or 0 for attempt in result.attempts)
    case = Element("testcase", classname=f"afterwit.{result.source}", name=name, time=f"{seconds:.3f}")
    if result.outcome == "failed":
        faults = [reason.fault for attempt in result.attempts for reason in attempt.reasons]
        kind = "flaky" if result.flaky else next(iter(faults), "failed")
        SubElement(case, "failure", message=headline(result), type=kind).text = text(result)
    elif result.outcome == "error":
        SubElement(case, "error", message=headline(result), type="error").text = text(result)
    elif _unchecked(result):
        SubElement(case, "system-out").text = text(result)
    return case


def html(run: TestRun) -> str:
    """One page that needs nothing else to be read, and runs no script."""
    language = language_of(result.input for result in run.results)
    passed = [result for result in run.results if result.outcome == "passed"]
    failed = [result for result in run.results if result.outcome == "failed"]
    side_by_side = (
        {change.test_id for change in run.against.broke + run.against.still_failing} if run.against else set()
    )
    groups = {
        "failed": [result for result in failed if not result.flaky and result.test_id not in side_by_side],
        "flaky": [result for result in failed if result.flaky],
        "errors": [result for result in run.results if result.outcome == "error"],
        "partly": [result for result in passed if _unchecked(result)],
        "passed": [result for result in passed if not _unchecked(result)],
    }
    page = render(
        "suite/run.html",
        run=run,
        subject=_subject(run),
        problem=_problem(run),
        left_out=_left_out(run),
        groups=groups,
        by_id={result.test_id: result for result in run.results},
        language=language,
        say=lambda table, name, **values: say(table, name, language, **values),
        amount=partial(_amount, language=language),
        whys=partial(_whys, language=language),
        demands=_demands,
        distinct=_distinct,
        unchecked=_unchecked,
    )
    return _printable(page)


def _subject(run: TestRun) -> str:
    return f"{run.app} ({run.app_version})" if run.app_version else run.app


def _problem(run: TestRun) -> str:
    """Why the run as a whole is no pass."""
    language = language_of(result.input for result in run.results)
    error = translated(run.error or "", language)
    if run.status != "finished":
        return f"{say('result', 'unfinished', language, done=run.done, total=run.total)} {error}".strip()
    return error or ("" if run.results else say("result", "no_tests", language))


def _left_out(run: TestRun) -> dict[str, str]:
    """A sentence for each kind of test that has no result."""
    language = language_of(result.input for result in run.results)
    counts = {"unanswered": run.unanswered, "skipped": run.skipped, "outdated": run.outdated}
    return {kind: say("result", kind, language, count=count) for kind, count in counts.items() if count}


def _demands(result: TestResult) -> list[tuple[str, str]]:
    """Pairs of a field and one of its values."""
    fields = result.model_dump(include={*Demands.model_fields} - {"may_refuse"}, exclude_none=True)
    listed = {name: [value] if isinstance(value, str) else value for name, value in fields.items()}
    return [(name, demand) for name, demands in listed.items() for demand in demands]


def _unchecked(result: TestResult) -> list[str]:
    return list(dict.fromkeys(demand for attempt in result.attempts for demand in attempt.unchecked))


def _distinct(result: TestResult, outcome: str) -> list[tuple[Attempt, int]]:
    """Its attempts that had the outcome. Those that went alike are given once, with their number."""
    attempts = [attempt for attempt in result.attempts if attempt.outcome == outcome]
    keys = [(attempt.input, attempt.answer, attempt.error, *attempt.tools) for attempt in attempts]
    return [(attempts[keys.index(key)], count) for key, count in Counter(keys).items()]


def _whys(attempt: Attempt, language: str) -> list[str]:
    return [translated(attempt.error, language)] if attempt.error else [reason.text for reason in attempt.reasons]


def _amount(field: str, value: float | None, language: str) -> str:
    """One field of a Usage."""
    if value is None:
        return say("page", "unknown", language)
    if field == "cost":
        return f"${value:,.6f}".rstrip("0").rstrip(".") if value < 0.1 else f"${value:,.2f}"
    return f"{value:,.0f}" if field == "tokens" else say("page", "seconds", language, count=f"{value:,.2f}")


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", text)
