"""Finds the owner's earlier answers that a new one contradicts, so that the owner can be warned before it is kept."""

from statistics import fmean

from afterwit.context import Context
from afterwit.judge import comparer, pairs, passes, rivals
from afterwit.judge.comparer import Said
from afterwit.judge.outcomes import Outcome
from afterwit.judge.references import words
from afterwit.memory.guidance import pipeline as guidance
from afterwit.memory.guidance.lesson_match import Fitter
from afterwit.memory.guidance.lessons import Lesson
from afterwit.text import lexicon, propositions
from afterwit.text.sentences import sentences
from afterwit.text.unicode import plain

_MOST_READ = 4
_POSSIBLE = 0.1  # from which the judge is asked too, since a needless warning costs only a click


def contradicted(ctx: Context, new: Said) -> list[Lesson]:
    """`new` is the answer, with what it answers. Lessons that no longer hold are left out."""
    fitter = Fitter(ctx, ctx.encoder.get())
    topics = {entry.lesson.id: entry.topic or "" for entry in reversed(fitter.entries)}
    # Read whole, a sentence that contradicts can be lost among those that do not.
    texts = list(dict.fromkeys([new.text, *(new.text[start:end] for start, end in sentences(new.text))]))
    found: dict[str, Lesson] = {}
    for part in (Said(new.setting, text) for text in texts[:_MOST_READ]):
        for lesson in _near(ctx, fitter, part):
            if lesson.id not in found and _cannot_both_hold(ctx, Said(topics[lesson.id], lesson.text), part):
                found[lesson.id] = lesson
    return list(found.values())


def _near(ctx: Context, fitter: Fitter, said: Said) -> list[Lesson]:
    """An answer may also speak of something that it was not asked."""
    fitting = (fitter.fitting(query) for query in (" ".join(said), said.text))
    facts = ([lesson for lesson in lessons if lesson.kind == "knowledge"][:_MOST_READ] for lessons in fitting)
    near = list({lesson.id: lesson for lessons in facts for lesson in lessons}.values())
    holding = {fact.metadata["lesson"] for fact in guidance.facts_of(ctx, near)}
    return [lesson for lesson in near if lesson.id in holding]


def _is_flat_denial(one: Said, other: Said) -> bool:
    """Whether one denies what the other speaks of. That they answer different questions then excuses nothing."""
    denials = [bool(lexicon.NEGATION.search(plain(said.text))) for said in (one, other)]
    return denials[0] != denials[1] and bool(words(one.text) & words(other.text))


def _cannot_both_hold(ctx: Context, one: Said, other: Said) -> bool:
    if not (model := ctx.comparer.get()):
        return propositions.relate(propositions.read(one.text), propositions.read(other.text)) == "changed"
    if _is_flat_denial(one, other):
        compared = [(one, other), (Said("", one.text), Said("", other.text))]
    else:
        compared = [(one, other)]
    chances = max(comparer.against_both_ways(model, compared), key=fmean)
    if fmean(chances) >= rivals.LIKELY:
        return True
    if max(chances) < _POSSIBLE or not (judge := ctx.judge.get()):
        return False
    second = pairs.chances(judge, [passes.of_pair(one.text, other.text), passes.of_pair(other.text, one.text)])
    return bool(second[:, Outcome.CONTRADICTED].max() >= rivals.SURE)
