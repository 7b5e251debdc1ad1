"""Whether two statements, each in its setting, say the same, cannot both hold, or are about different things.

The comparer is the judge's model with an adapter of its own, tuned on the sentences of pages and on owners' answers.
The judge's adapter takes any other figure for a fault, as it must in a draft. On another page it is often another case.
"""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from afterwit.judge import model, pairs, passes
from afterwit.judge.model import Judge
from afterwit.judge.outcomes import Outcome
from afterwit.judge.token_marks import Marked, TokenMark
from afterwit.models.lazy import Lazy
from afterwit.settings import Settings
from afterwit.text.figures import figures

ADAPTER = Path(__file__).with_name("comparer.safetensors")
_LONGEST_SETTING = 200  # characters
_LONGEST_TEXT = 400


class Said(NamedTuple):
    """`setting` is the title and the words before it, or the question that it answers."""

    setting: str
    text: str

    def shown(self) -> str:
        setting = " ".join(self.setting.split())
        if len(setting) > _LONGEST_SETTING:
            setting = f"{setting[: _LONGEST_SETTING // 2]} … {setting[-_LONGEST_SETTING // 2 :]}"
        return f"{setting} » {self.text[:_LONGEST_TEXT]}"


def written(one: Said, other: Said) -> passes.Pass:
    return passes.of_pair(one.shown(), other.shown())


def read(comparer: Judge, compared: Sequence[tuple[Said, Said]], deadline: float | None = None) -> pairs.Chances:
    """For each pair, the chances of supported, unsupported and contradicted. They are even if there was no time."""
    return pairs.chances(comparer, [written(*pair) for pair in compared], deadline)


def against(comparer: Judge, compared: Sequence[tuple[Said, Said]], deadline: float | None = None) -> list[float]:
    """For each pair, the chance that they cannot both hold.

    The model cannot tell whether 10 pm is 19:30. So "the same" is a conflict too, where code finds another figure.
    """
    chances = read(comparer, compared, deadline)
    return [
        float(row[Outcome.CONTRADICTED] + row[Outcome.SUPPORTED] * _have_other_figures(one.text, other.text))
        for row, (one, other) in zip(chances, compared, strict=True)
    ]


def against_both_ways(comparer: Judge, compared: Sequence[tuple[Said, Said]]) -> list[tuple[float, float]]:
    """Its reading depends on which comes first. Where nobody waits, the mean of the two is the better chance."""
    back = against(comparer, [(other, one) for one, other in compared])
    return list(zip(against(comparer, compared), back, strict=True))


def _have_other_figures(one: str, other: str) -> bool:
    """Each has one, and they are of one kind."""
    own, others = figures(one), figures(other)
    return len(own) == len(others) == 1 and own[0].kind == others[0].kind and not own[0].agrees(others[0])


def of_questions(one: str, other: str) -> passes.Pass:
    """Two that one answer would settle say the same."""
    return passes.of_pair(*(f"User: {' '.join(asked.split())[-_LONGEST_TEXT:]}" for asked in (one, other)))


def of_sentence(text: str) -> passes.Pass:
    """A lasting claim is supported. A courtesy, or what holds only now or only for one user, is not."""
    return passes.Pass(Marked.of(text[:_LONGEST_TEXT]), (Marked.of("This is a lasting fact."),), TokenMark.TOOL)


def shared_comparer(settings: Settings) -> Lazy[Judge]:
    """One copy for the whole process. It is loaded only once pages or an owner's answers are compared."""
    return _shared(settings.judge_source, settings.cache)


@cache
def _shared(source: str, folder: Path) -> Lazy[Judge]:
    make = partial(model.load, source, folder, ADAPTER)
    return Lazy("judge", source, make, remote=False, is_fetched=lambda: model.place(source, folder, ADAPTER).exists())
