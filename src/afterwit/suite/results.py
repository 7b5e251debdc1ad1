"""What comes of running the suite."""

from datetime import datetime
from typing import Literal

from afterwit.records import Input, Result
from afterwit.suite.records import Source
from afterwit.traces.record import MaybeName, Step, Text

Outcome = Literal["passed", "failed", "error"]
Fault = Literal[
    "refused",
    "evaded",
    "contradicts",
    "omits",
    "drops_condition",
    "old_answer",
    "missed_tool",
    "wrong_tool",
    "wrong_route",
    "broke_instruction",
    "old_fault",
]


class Reply(Input):
    """What the app gave for one question. `steps` is None if it does not tell of them, and `cost` is in US dollars."""

    output: Text = ""
    steps: list[Step] | None = None
    route: MaybeName = None
    app_version: MaybeName = None
    tokens: int | None = None
    cost: float | None = None


class Reason(Result):
    """Why an answer failed. `quote` is from the answer, and `demand` from the test."""

    fault: Fault
    text: str
    quote: str | None = None
    demand: str | None = None


class Mark(Result):
    """With an `error`, the answer is neither right nor wrong. `unchecked` are demands that nothing could hold it to."""

    outcome: Outcome
    reasons: list[Reason] = []
    error: str | None = None
    unchecked: list[str] = []
    tier: Literal["local", "llm"] | None = None


class Attempt(Mark):
    """One call of the app, with its mark. `round` counts from 1, up to the run's `repeat`."""

    wording_id: str
    round: int = 1
    input: str
    answer: str | None = None
    tools: list[str] = []
    seconds: float | None = None
    tokens: int | None = None
    cost: float | None = None


class TestResult(Result):
    """It has failed if any answer did, and is `flaky` if one wording both passed and failed.

    Its demands are as they were at the time. The old wrong answers are left out, since they stay their users'.
    """

    __test__ = False  # for pytest

    test_id: str
    input: str
    source: Source
    must_state: list[str] = []
    must_call: list[str] = []
    must_not_call: list[str] = []
    must_follow: list[str] = []
    must_avoid: list[str] = []
    route: str | None = None
    outcome: Outcome
    flaky: bool = False
    attempts: list[Attempt]


class Change(Result):
    """One test in two runs, with an answer from each that shows its outcome."""

    test_id: str
    input: str
    before: Attempt
    after: Attempt


class Usage(Result):
    """The app's own. `cost` and `tokens` are for a call on average, and None if it does not tell of them."""

    median_seconds: float | None = None
    p95_seconds: float | None = None
    tokens: float | None = None
    cost: float | None = None


class Comparison(Result):
    """Of the tests that both runs marked. `p_value` is the chance of so uneven a split between `mended` and `broke`."""

    run_id: str
    app_version: str | None
    mended: list[Change]
    broke: list[Change]
    still_failing: list[Change]
    still_passing: int
    not_compared: int
    p_value: float
    verdict: Literal["better", "worse", "within_chance"]
    summary: str
    before: Usage
    after: Usage


class TestRun(Result):
    """`passed`, `failed`, `errors` and `flaky` count tests, and `done` and `total` count calls of the app.

    `app` says what was called, without its address. `unanswered` tests had no answer in the log that was scored.
    Those that were `skipped` demand only what an LLM must check, and none is set. The `outdated` were not run.
    """

    __test__ = False  # for pytest

    id: str
    app: str
    app_version: str | None = None
    status: Literal["running", "finished", "stopped"]
    error: str | None = None
    repeat: int = 1
    done: int
    total: int
    passed: int
    failed: int
    errors: int
    flaky: int
    unanswered: int = 0
    skipped: int = 0
    outdated: int = 0
    usage: Usage
    seconds: float
    created_at: datetime
    results: list[TestResult] = []
    against: Comparison | None = None

    def junit(self) -> str:
        """As JUnit XML."""
        from afterwit.suite import outputs

        return outputs.junit(self)

    def html(self) -> str:
        """One page that needs nothing else to be read."""
        from afterwit.suite import outputs

        return outputs.html(self)
