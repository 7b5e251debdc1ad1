"""What the adapter is tuned on: passes, exactly as the judge writes them, with what is known of each."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from afterwit.judge import figures, passes
from afterwit.judge.claims import Claim, claims
from afterwit.judge.outcomes import FAULTS, Outcome
from afterwit.judge.tokens import TokenRow, Tokens
from benchmarks.judge import drafts, made
from benchmarks.judge.drafts import HERE, Draft, is_held_out, lines

# The public sets that are tuned on, and how many passes of each. The others are left for scoring.
PUBLIC = {"ragtruth-summary": 300, "ragtruth-data2txt": 160, "begin": 430}

Label = frozenset[Outcome] | None  # the outcomes that would be right
_SOUND = frozenset(Outcome) - FAULTS
_CONTRADICTED, _UNSUPPORTED = frozenset([Outcome.CONTRADICTED]), frozenset([Outcome.UNSUPPORTED])
_SUPPORTED = frozenset([Outcome.SUPPORTED])
_FAULTS = dict.fromkeys(("reversed", "neighbour", "misapplied", "figure"), _CONTRADICTED)
_FAULTS |= {"invented": _UNSUPPORTED, "condition": _CONTRADICTED | _UNSUPPORTED, "fault": FAULTS}
_FAULTS |= {"action": frozenset([Outcome.UNDONE])}
_ASIDES = {"talk": frozenset([Outcome.TALK]), "refusal": frozenset([Outcome.REFUSAL])}
_SHORT = dict.fromkeys(("same", "yes", True), _SUPPORTED) | dict.fromkeys(("changed", "no", False), _CONTRADICTED)
_SHORT |= dict.fromkeys(("unrelated", "unsure"), _UNSUPPORTED)


@dataclass
class Example:
    """`labels` are the whole's and then each sentence's. What matters most is whether each is among the `faults`."""

    set: str
    held_out: bool
    row: TokenRow
    labels: list[Label]
    evades: bool | None = None
    faults: frozenset[Outcome] = FAULTS


def course(tokens: Tokens, data: Path, epochs: float, focus: list[str]) -> list[Example]:
    chance, chosen = random.Random(0), []
    for epoch in range(math.ceil(epochs)):
        found = [example for example in every(tokens, data, chance) if not example.held_out]
        chosen += chance.sample(found, round(len(found) * min(1, epochs - epoch)))
    chosen += [example for example in found if example.set in focus] * 2
    chance.shuffle(chosen)
    return chosen


def every(tokens: Tokens, data: Path, chance: random.Random) -> list[Example]:
    """One epoch. Each shows the drafts with other amounts of evidence."""
    written = list(drafts.scenes())
    own = [*written, *drafts.brief(), *made.drafts(written, chance)]
    found = [example for draft in own for example in _of_draft(draft, tokens, chance)]
    for name, count in PUBLIC.items():
        chosen = list(drafts.public(data, name))
        chosen = chance.sample(chosen, min(len(chosen), count))
        found += _balanced([each for draft in chosen for each in _of_draft(draft, tokens, chance)], count, chance)
    return [*found, *_short(tokens, chance)]


def _balanced(found: list[Example], count: int, chance: random.Random) -> list[Example]:
    chance.shuffle(found)
    faulty = [each for each in found if each.labels[0] <= FAULTS][: count // 2]
    return faulty + [each for each in found if not each.labels[0] <= FAULTS][: count - len(faulty)]


def _of_draft(draft: Draft, tokens: Tokens, chance: random.Random) -> Iterator[Example]:
    # A caller of the gate may give a tool's result without the tool's name.
    evidence, sentences = draft.evidence(names_tools=chance.random() < 0.75), claims(draft.text)
    checked = figures.check(sentences, draft.topic, evidence)
    case = passes.PassInput(sentences, draft.topic, evidence, checked, tokens.size)
    windows = case.windows(sentences)
    for window in windows if draft.spans is not None or len(windows) == 1 else ():
        labels = [_label(draft, claim, len(sentences)) for claim in window]
        faults = [each for each in labels if each and each <= FAULTS]
        whole = frozenset().union(*faults) if draft.spans is not None else _FAULTS.get(draft.kind)
        room = chance.randint(90, 150) + (60 if len(windows) > 1 else 0)
        row = tokens.row(case.written(window, case.shown(window, room)))
        knows = len(windows) == 1 and draft.set not in PUBLIC
        yield Example(
            draft.set, draft.held_out, row, [whole or _SOUND, *labels], draft.kind == "evasion" if knows else None
        )


def _label(draft: Draft, claim: Claim, count: int) -> Label:
    if draft.spans is None:
        return _SOUND if draft.kind not in _FAULTS else _FAULTS[draft.kind] if count == 1 else None
    end = claim.start + len(claim.text)
    shared = [(min(end, last) - max(claim.start, first), kind) for first, last, kind in draft.spans]
    if any(kind == "fault" and size > 1 for size, kind in shared):
        return _FAULTS[draft.kind]
    aside = next((kind for size, kind in shared if size > 0.7 * len(claim.text)), None)
    if aside:
        return _ASIDES[aside]
    return _SOUND if draft.set in PUBLIC or any(size > 1 for size, _ in shared) else _SUPPORTED


def _short(tokens: Tokens, chance: random.Random) -> Iterator[Example]:
    def example(name: str, group: str, shown: passes.Pass, label: object) -> Example:
        return Example(name, is_held_out(group), tokens.row(shown), [_SHORT[label], None])

    for each in lines(HERE / "fitting/pairs.jsonl"):
        first, second = chance.sample([each["first"], each["second"]], 2)
        yield example("pairs", each["first"], passes.of_pair(first, second), each["label"])
    for path in sorted((HERE / "fitting").glob("consent*.jsonl")):
        for each in lines(path):
            shown = passes.of_consent(each["asked"], each["reply"], each["tool"])
            yield example(path.stem, each["asked"] + each["reply"], shown, each["label"])
    for each in lines(HERE / "fitting/rules.jsonl"):
        shown, label = passes.of_rule(each["rule"], each["tool"]), "yes" if each["covers"] else "unsure"
        yield example("rules", each["rule"], shown, label)
    for each in lines(HERE / "fitting/breaches.jsonl"):
        for name, label in (("breaks", "no"), ("keeps", "unsure")):
            yield from (
                example("breaches", each["rule"], passes.of_breach(each["rule"], one), label) for one in each[name]
            )
    for each in lines(HERE / "fitting/tools.jsonl"):
        yield example("tools", each["name"], passes.of_tool(each["name"]), each["changes"])
