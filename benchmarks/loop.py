"""A simulation of the whole loop: a scripted bot with gaps in its knowledge, its users, and a scripted owner.

A model wrote the topics. Thresholds were chosen on `loop-tune.jsonl`, and only `loop-score.jsonl` is scored.
"""

import json
import random
import tempfile
from datetime import timedelta
from pathlib import Path
from typing import Any
from unittest.mock import patch

from afterwit import Afterwit, Bank
from afterwit.runtime import clock
from afterwit.text.unicode import language
from benchmarks.measure import show

_DAYS, _EACH_DAY, _STREAMED = 5, 200, 8  # of a topic's twelve wordings, the other four are the fresh stream
_UNKNOWN = {"en": "Sorry, I don't know.", "zh": "抱歉，我不清楚。"}

Topic = dict[str, Any]


def _ask(bank: Bank, topic: Topic, wording: str, user: str) -> dict[str, Any]:
    """The bot is right if its documents or its guidance hold the fact. If not, it admits that or invents."""
    guidance = bank.guidance(wording, user=user)
    knows = not topic["gap"] or topic["fact"] in guidance.text
    said = topic["fact"] if knows else topic["wrong"] if topic["invents"] else _UNKNOWN[language(wording)]
    context = [] if topic["gap"] else [topic["fact"]]
    return {"id": guidance.trace_id, "input": wording, "output": said, "context": context, "user": user}


def simulate(topics: list[Topic], seed: int, db: Path) -> tuple[int, int, int, int]:
    """The questions asked, the gaps filled, and the fresh stream's faults before and after."""
    chance, real, day = random.Random(seed), clock.now, 0
    for number, topic in enumerate(topics):
        topic |= {"invents": number % 2, "wordings": chance.sample(topic["wordings"], len(topic["wordings"]))}
    stream = [(topic, wording) for topic in topics for wording in topic["wordings"][:_STREAMED]]
    fresh = [(topic, wording) for topic in topics for wording in topic["wordings"][_STREAMED:]]
    about, answered = {}, []
    with patch.object(clock, "now", lambda: real() + timedelta(days=day)), Afterwit(db, workers=0) as wit:
        bank = wit.bank()

        def faults() -> int:
            return sum(_ask(bank, *each, "fresh")["output"] != each[0]["fact"] for each in fresh)

        before = faults()
        for day in range(_DAYS):  # noqa: B007
            for topic, wording in chance.choices(stream, k=_EACH_DAY):
                run = _ask(bank, topic, wording, f"u{chance.randrange(700)}")
                # Half of those who are misled say so.
                disliked = run["output"] == topic["wrong"] and chance.random() < 0.5
                about[bank.submit(run | {"rating": "dislike" if disliked else None})] = topic
            wit.drain()
            while inbox := bank.inbox():
                question = inbox[0]
                if shown := [each for each in question.quotes if each.trace_id in about]:
                    # The owner answers the question as it is worded, and knows nothing else of the cluster.
                    worded = (topic for topic, wording in stream if question.topic and question.topic in wording)
                    topic = next(worded, about[shown[0].trace_id])
                    bank.answer(question.id, topic["fact"])
                    answered.append(topic["topic"] if topic["gap"] else None)
                    wit.drain()  # as a server's worker would, between two answers
                else:
                    bank.answer(question.id, option="keep" if question.kind != "topic" else question.options[0].key)
                    answered.append(None)
        wit.drain()
        return len(answered), len(set(answered) - {None}), before, faults()


def run(_: Path | None, name: str = "score", seeds: int = 3) -> None:
    lines = Path(__file__).with_name(f"loop-{name}.jsonl").read_text(encoding="utf-8").splitlines()
    for seed in range(seeds):
        with tempfile.TemporaryDirectory() as scratch:
            asked, filled, before, after = simulate(
                [json.loads(line) for line in lines], seed, Path(scratch, "loop.db")
            )
        show(f"Simulation {seed + 1}: questions asked", f"{asked}, which fill {filled} of 20 gaps", 23)
        show("  fewer faults on the fresh stream", f"{1 - after / before:.0%} ({before} to {after})", "90%")
