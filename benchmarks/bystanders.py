"""Whether the gate takes a right answer for an evasion, when the app was also given passages on other matters."""

import random
from collections import Counter
from pathlib import Path

from afterwit.memory.guidance.lesson_results import Rate
from afterwit.text.unicode import language
from benchmarks import memory
from benchmarks.help_centres import lines
from benchmarks.measure import show

_OTHERS, _WORDINGS = 5, 8


def run(_: Path | None, name: str = "score") -> None:
    facts = {topic["fact"]: topic["wordings"] for topic in lines(Path(__file__).with_name(f"loop-{name}.jsonl"))}
    chance, flagged = random.Random(0), Counter[str]()
    asked = [(wording, fact) for fact, wordings in facts.items() for wording in wordings[:_WORDINGS]]
    with memory.temporary() as wit:
        for wording, fact in asked:
            others = chance.sample([one for one in facts if one != fact and language(one) == language(fact)], _OTHERS)
            context = chance.sample([fact, *others], _OTHERS + 1)
            for kind, draft in (("right", fact), ("other", others[0])):
                flagged[kind] += wit.bank().gate(wording, draft, context=context, dry_run=True).status == "flagged"
    show("Right answers flagged", Rate.of(flagged["right"], len(asked)))
    show("Answers to another question flagged", Rate.of(flagged["other"], len(asked)))
