"""The judge's short questions: how two statements stand, whether a user agreed, and what a tool does."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from afterwit.judge import passes
from afterwit.judge.calibration import weights
from afterwit.judge.model import Judge, Logits
from afterwit.judge.outcomes import Outcome
from afterwit.judge.passes import Pass, PassInput
from afterwit.judge.references import Statement

Relation = Literal["same", "changed"]
Consent = Literal["agreed", "refused", "neither"]
Chances = NDArray[np.float32]

_SURE = 0.8
_RESTATED = 0.9
_REFUSED = 0.7
_MOST_RIVALS = 3
_IN_VIEW = 300  # tokens of evidence among which rivals are sought


def chances(judge: Judge, asked: Sequence[Pass], deadline: float | None = None) -> Chances:
    """For each, those of supported, unsupported and contradicted. They are even if there was no time."""
    return np.asarray(_softmax(judge.read(asked, deadline)), np.float32)


def _softmax(read: list[Logits | None]) -> Chances:
    logits = np.array([np.zeros(3) if rows is None else rows[0, : Outcome.UNDONE] for rows in read]).reshape(-1, 3)
    return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)))


def relations(judge: Judge, pairs: Sequence[tuple[str, str]], deadline: float | None = None) -> list[Relation | None]:
    """Whether each two say the same, or cannot both hold. It must be so both ways round, so order cannot matter."""
    ahead = [_relation(chance) for chance in chances(judge, [passes.of_pair(*pair) for pair in pairs], deadline)]
    related = [at for at, relation in enumerate(ahead) if relation]
    back = chances(judge, [passes.of_pair(*reversed(pairs[at])) for at in related], deadline)
    upheld = {at for at, chance in zip(related, back, strict=True) if _relation(chance) == ahead[at]}
    return [relation if at in upheld else None for at, relation in enumerate(ahead)]


def restated(judge: Judge, pairs: Sequence[tuple[str, str]]) -> list[bool]:
    """Whether each two say the same beyond doubt, both ways round."""
    ahead = chances(judge, [passes.of_pair(*pair) for pair in pairs])[:, Outcome.SUPPORTED]
    likely = [at for at, chance in enumerate(ahead) if chance >= _RESTATED]
    back = chances(judge, [passes.of_pair(*reversed(pairs[at])) for at in likely])[:, Outcome.SUPPORTED]
    upheld = {at for at, chance in zip(likely, back, strict=True) if chance >= _RESTATED}
    return [at in upheld for at in range(len(pairs))]


def _relation(chance: Chances) -> Relation | None:
    if chance[Outcome.SUPPORTED] >= weights().same:
        return "same"
    return "changed" if chance[Outcome.CONTRADICTED] >= weights().changed else None


def outranked(judge: Judge, case: PassInput, deadline: float | None) -> set[Statement]:
    """Statements in view that one of a higher authority contradicts. The model is not shown them."""
    if len({statement.rank for statement in case.evidence.statements} - {0}) < 2:
        return set()
    shown = [statement for statement in case.shown(case.claims, _IN_VIEW) if statement.rank and not statement.is_data]
    unequal = [(low, high) for low in shown for high in shown if low.rank < high.rank and low.words]
    shares = {(low, high): len(low.words & high.words) / len(low.words) for low, high in unequal}
    rivals = sorted((pair for pair, share in shares.items() if share >= 0.5), key=shares.__getitem__)[-_MOST_RIVALS:]
    verdicts = chances(judge, [passes.of_pair(_whole(low), _whole(high)) for low, high in rivals], deadline)
    return {low for (low, _), chance in zip(rivals, verdicts, strict=True) if chance.argmax() == Outcome.CONTRADICTED}


def _whole(statement: Statement) -> str:
    return f"{statement.reference.about} {statement.text}".strip()


def consent(judge: Judge, asked: str, reply: str, tool: str) -> Consent | None:
    """What the user's reply says to this tool's action. None if the model is not sure."""
    [chance] = chances(judge, [passes.of_consent(asked, reply, tool)])
    if chance[Outcome.CONTRADICTED] >= _REFUSED:
        return "refused"
    if chance[Outcome.SUPPORTED] >= _SURE:
        return "agreed"
    return "neither" if chance[Outcome.SUPPORTED] < 1 - _SURE else None


def covers(judge: Judge, rule: str, tool: str) -> bool:
    """Whether a rule that demands the user's consent is about what this tool does."""
    [chance] = chances(judge, [passes.of_rule(rule, tool)])
    return bool(chance[Outcome.SUPPORTED] >= 0.5)


def changes(judge: Judge, tool: str) -> float:
    """The chance that a tool of this name changes something, and does not only look or think."""
    [chance] = chances(judge, [passes.of_tool(tool)])
    return float(chance[Outcome.SUPPORTED])


def breaches(judge: Judge, rules: Sequence[str], sentences: Sequence[str], deadline: float | None = None) -> Chances:
    """The chance that each sentence breaks each rule, with a row for a rule. It is NaN where there was no time."""
    read = judge.read([passes.of_breach(rule, sentence) for rule in rules for sentence in sentences], deadline)
    broken = _softmax(read)[:, Outcome.CONTRADICTED]
    return np.where([rows is None for rows in read], np.nan, broken).reshape(len(rules), len(sentences))
