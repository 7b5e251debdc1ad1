"""Two runs of the suite, test by test."""

import math
from collections.abc import Iterable
from statistics import fmean, median
from typing import Literal

from afterwit.suite.results import Attempt, Change, Comparison, TestResult, TestRun, Usage
from afterwit.suite.sayings import say

_BEYOND_CHANCE = 0.05
_SMALLEST_SHOWN = 0.001

Verdict = Literal["better", "worse", "within_chance"]


def usage(attempts: Iterable[Attempt]) -> Usage:
    """Of the calls that were answered: an app that is down is not fast."""
    answered = [attempt for attempt in attempts if attempt.answer is not None]
    seconds = sorted(attempt.seconds for attempt in answered if attempt.seconds is not None)
    tokens = [attempt.tokens for attempt in answered if attempt.tokens is not None]
    costs = [attempt.cost for attempt in answered if attempt.cost is not None]
    return Usage(
        median_seconds=median(seconds) if seconds else None,
        p95_seconds=seconds[math.ceil(len(seconds) * 95 / 100) - 1] if seconds else None,
        tokens=fmean(tokens) if tokens else None,
        cost=fmean(costs) if costs else None,
    )


def compare(before: TestRun, after: TestRun, language: str) -> Comparison:
    """A test counts once, however many its wordings and rounds, since those are not independent."""
    earlier = {result.test_id: result for result in before.results}
    pairs = [(earlier[result.test_id], result) for result in after.results if result.test_id in earlier]
    mended, broke, still_failing = [], [], []
    still_passing = 0
    for old, new in pairs:
        if old.must_state != new.must_state:  # the right answer has changed, so it is another test
            continue
        match old.outcome, new.outcome:
            case "passed", "passed":
                still_passing += 1
            case "failed", "failed":
                still_failing.append(_change(new, *_both_failed(old, new)))
            case "failed", "passed" if shown := _turned(failing=old, passing=new):
                mended.append(_change(new, *shown))
            case "passed", "failed" if shown := _turned(failing=new, passing=old):
                broke.append(_change(new, *reversed(shown)))
    compared = len(mended) + len(broke) + len(still_failing) + still_passing
    p_value = _sign_test(len(mended), len(broke))
    comparison = Comparison(
        run_id=before.id,
        app_version=before.app_version,
        mended=mended,
        broke=broke,
        still_failing=still_failing,
        still_passing=still_passing,
        not_compared=len(before.results) + len(after.results) - len(pairs) - compared,
        p_value=p_value,
        verdict=_verdict(p_value, len(mended) - len(broke)),
        summary="",
        before=usage(attempt for old, _ in pairs for attempt in old.attempts),
        after=usage(attempt for _, new in pairs for attempt in new.attempts),
    )
    return comparison.model_copy(update={"summary": _summary(comparison, compared, language)})


def _turned(failing: TestResult, passing: TestResult) -> tuple[Attempt, Attempt] | None:
    """A failure and a pass that show a real change: of a question that never passed in the one run.

    Where the runs share questions, it is one of those. Two logs may share none.
    """
    passes = {attempt.input: attempt for attempt in _with("passed", passing)}
    sometimes_right = {attempt.wording_id for attempt in _with("passed", failing)}
    shares_questions = any(attempt.input in passes for attempt in failing.attempts)
    for failure in _with("failed", failing):
        if failure.wording_id in sometimes_right:
            continue
        if failure.input in passes:
            return failure, passes[failure.input]
        if passes and not shares_questions:
            return failure, next(iter(passes.values()))
    return None


def _both_failed(old: TestResult, new: TestResult) -> tuple[Attempt, Attempt]:
    """Of the same question, if there is one."""
    earlier = {attempt.input: attempt for attempt in _with("failed", old)}
    failure = max(_with("failed", new), key=lambda attempt: attempt.input in earlier)
    return earlier.get(failure.input) or next(iter(earlier.values())), failure


def _with(outcome: str, result: TestResult) -> list[Attempt]:
    return [attempt for attempt in result.attempts if attempt.outcome == outcome]


def _change(result: TestResult, before: Attempt, after: Attempt) -> Change:
    return Change(test_id=result.test_id, input=result.input, before=before, after=after)


def _sign_test(mended: int, broke: int) -> float:
    """McNemar's exact test, two-sided: were the versions alike, a change would go either way as a coin falls."""
    changed = mended + broke
    as_uneven = sum(math.comb(changed, count) for count in range(min(mended, broke) + 1))
    return min(1.0, 2 * as_uneven / (1 << changed))


def _verdict(p_value: float, gained: int) -> Verdict:
    if p_value >= _BEYOND_CHANCE:
        return "within_chance"
    return "better" if gained > 0 else "worse"


def _summary(comparison: Comparison, compared: int, language: str) -> str:
    version = comparison.app_version or comparison.run_id
    counts = {
        "mended": len(comparison.mended),
        "broke": len(comparison.broke),
        "failing": len(comparison.still_failing),
    }
    sentences = [say("comparison", "counts" if compared else "nothing", language, version=version, **counts)]
    if comparison.mended or comparison.broke:
        p = f"< {_SMALLEST_SHOWN}" if comparison.p_value < _SMALLEST_SHOWN else f"= {comparison.p_value:.2g}"
        sentences.append(say("comparison", comparison.verdict, language, p=p))
    if comparison.not_compared:
        sentences.append(say("comparison", "not_compared", language, count=comparison.not_compared))
    return ("" if language == "zh" else " ").join(sentences)
