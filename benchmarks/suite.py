"""The suite, on the loop's simulated bot. Afterwit has seen none of the answers that the tested versions give.

Models wrote the topics. The marking was fitted on `suite-tune.jsonl`, and only `suite-score.jsonl` is scored.
"""

import json
import os
import random
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

from afterwit import Afterwit, Bank, TestRun
from afterwit.text.unicode import language
from benchmarks.measure import share, show

_UNKNOWN = {"en": "Sorry, I don't know.", "zh": "抱歉，我不清楚。"}
_REGRESSIONS = ("old_figure", "refusal", "dropped_condition", "wrong_tool")
_ASKED = 4  # of a topic's wordings, on each of two days

Topic = dict[str, Any]
Bot = Callable[[dict[str, Any]], dict[str, Any]]


def topics_in(name: str) -> list[Topic]:
    lines = Path(__file__).with_name(f"suite-{name}.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


def _steps(tool: str | None) -> list[dict[str, Any]]:
    return [{"kind": "tool", "name": tool, "output": "ok"}] if tool else []


def live_through(bank: Bank, topics: list[Topic], gaps: list[Topic]) -> None:
    """On the first day the bot lacks the `gaps`, and the owner fills them. On the second it knows them all."""
    chance = random.Random(0)
    about = {wording: topic for topic in topics for wording in topic["wordings"]}
    for day in range(2):
        for number, topic in enumerate(topics):
            knows = day or topic not in gaps
            wrong = topic["wrong"] if number % 4 < 2 else _UNKNOWN[language(topic["wrong"])]
            for wording in topic["wordings"][day * _ASKED : (day + 1) * _ASKED]:
                run = {"input": wording, "user": f"u{chance.randrange(700)}", "steps": _steps(topic["tool"])}
                if knows:
                    bank.submit(run | {"output": topic["fact"], "context": [topic["fact"]]})
                else:  # half of those who are misled say so
                    is_disliked = wrong == topic["wrong"] and chance.random() < 0.5
                    bank.submit(run | {"output": wrong, "rating": "dislike" if is_disliked else None})
        bank._drain()
        for question in bank.inbox(everything=True) if not day else []:
            # The owner answers the question as it is worded, and knows nothing else of the cluster.
            worded = [topic for wording, topic in about.items() if question.topic and question.topic in wording]
            if question.kind == "lesson" and worded and worded[0] in gaps:
                bank.answer(question.id, worded[0]["fact"])
        bank._drain()


def _bot(topics: list[Topic], turn: int, planted: tuple[Topic, str] | None = None) -> Bot:
    """It paraphrases the right answer, each wording in its own way, but for one regression on one topic."""
    about = {wording: (topic, place) for topic in topics for place, wording in enumerate(topic["wordings"])}

    def answer(request: dict[str, Any]) -> dict[str, Any]:
        topic, place = about[request["input"]]
        kind = planted[1] if planted and planted[0] is topic else "right"
        said = topic["right"][(place + 3 * turn) % len(topic["right"])]
        if kind not in ("right", "wrong_tool"):
            said = topic[kind][turn]
        return {"output": said, "steps": _steps(topic["wrong_tool" if kind == "wrong_tool" else "tool"])}

    return answer


def trials(
    bank: Bank, topics: list[Topic], gaps: list[Topic], turns: int
) -> Iterator[tuple[str, bool, TestRun | None]]:
    """Each version's kind, whether its topic was settled, and its run. A topic with no test has no run."""
    tests = bank.tests(status="active", limit=1000)
    for turn in range(2):
        yield "right", True, bank.run_tests(_bot(topics, turn))
    for number, topic in enumerate(topics):
        # Only the tests that ask about it, so that a false failure elsewhere is not counted as a catch.
        own = [test.id for test in tests if any(wording.input in topic["wordings"] for wording in test.wordings)]
        for kind in filter(topic.get, _REGRESSIONS):
            for turn in range(turns) if turns > 1 and kind != "wrong_tool" else [number // 2 % 2]:
                bot = _bot(topics, turn, (topic, kind))
                yield kind, topic in gaps, bank.run_tests(bot, only=own) if own else None


def teach(db: Path, topics: list[Topic]) -> None:
    """Every other topic is a gap. No LLM has a part in this."""
    with patch.dict(os.environ, AFTERWIT_LLM_MODEL=""), Afterwit(db, workers=0) as wit:
        live_through(wit.bank(), topics, topics[::2])


def outcomes(db: Path, topics: list[Topic], turns: int) -> Iterator[tuple[str, bool, bool]]:
    """The kind, whether the topic was settled, and whether it failed: for each version, or each test of a right one."""
    with Afterwit(db, workers=0) as wit:
        for kind, is_settled, run in trials(wit.bank(), topics, topics[::2], turns):
            yield from [("error", True, True)] * (run.errors if run else 0)
            if run and kind == "right":
                yield from ((kind, result.source == "lesson", result.outcome == "failed") for result in run.results)
            else:
                yield kind, is_settled, bool(run and run.failed)


def measure(topics: list[Topic], turns: int, targets: tuple[str, str]) -> None:
    """With a bank for each language."""
    every = []
    for spoken in ("en", "zh"):
        own = [topic for topic in topics if language(topic["wrong"]) == spoken]
        with tempfile.TemporaryDirectory() as scratch:
            teach(Path(scratch, "db"), own)
            every += outcomes(Path(scratch, "db"), own, turns)
    report(every, targets)


def report(every: list[tuple[str, bool, bool]], targets: tuple[str, str]) -> None:
    failed: dict[tuple[str, bool], list[bool]] = defaultdict(list)
    for kind, is_settled, has_failed in every:
        failed[kind, is_settled].append(has_failed)
    settled = [caught for kind in _REGRESSIONS for caught in failed[kind, True]]
    show("Versions with a settled fault's regression that fail", share(settled), targets[0])
    for kind in _REGRESSIONS:
        show(f"  {kind.replace('_', ' ')}", share(failed[kind, True]))
    show(
        "  on a topic that never had a fault", share(caught for kind in _REGRESSIONS for caught in failed[kind, False])
    )
    show(
        "Tests that fail on a bot that only paraphrases",
        share(failed["right", True] + failed["right", False]),
        targets[1],
    )
    show("  those of lessons", share(failed["right", True]))
    show("  those of good runs", share(failed["right", False]))
    show("Tests in error", len(failed["error", True]), 0)


def speed(topics: list[Topic]) -> None:
    answers = {}
    with tempfile.TemporaryDirectory() as scratch, Afterwit(Path(scratch, "db"), workers=0) as wit:
        bank = wit.bank()
        for number in range(200):
            topic, place = topics[number % len(topics)], number // len(topics)
            bank.add_test(topic["wordings"][place], must_state=topic["fact"], must_not_state=topic["wrong"])
            answers[topic["wordings"][place].strip()] = topic["right"][place]

        def app(request: dict[str, Any]) -> str:
            time.sleep(1)
            return str(answers[request["input"]])

        started = time.perf_counter()
        bank.run_tests(app)
        seconds = time.perf_counter() - started
    show("200 tests on an app that takes a second", f"{seconds / 25:.2f} times its 25 s", "2.5")


def run(_: Path | None, name: str = "score") -> None:
    speed(topics_in(name))  # first, while the judge remembers none of these
    measure(topics_in(name), turns=2, targets=("90%", "5%"))
