"""Finds the owner's earlier answers that a new one contradicts, so that the owner can be warned before it is kept."""

from statistics import fmean

from afterwit.context import Context
from afterwit.judge import comparer, pairs, passes, rivals
from afterwit.judge.comparer import Said
from afterwit.judge.outcomes import Outcome
from afterwit.memory.guidance import pipeline as guidance
from afterwit.memory.guidance.lesson_match import Fitter
from afterwit.memory.guidance.lessons import Lesson
from afterwit.text import propositions
from afterwit.text.sentences import sentences

_MOST_READ = 4
_POSSIBLE = 0.1  # from which the judge is asked too, since a needless warning costs only a click


def contradicted(ctx: Context, new: Said) -> list[Lesson]:
    """`new` is the answer, with what it answers. Lessons that no longer hold are left out."""
    fitter = Fitter(ctx, ctx.encoder.get())
    near = [lesson for lesson in fitter.fitting(" ".join(new)) if lesson.kind == "knowledge"][:_MOST_READ]
    holding = {fact.metadata["lesson"] for fact in guidance.facts_of(ctx, near)}
    topics = {entry.lesson.id: entry.topic or "" for entry in reversed(fitter.entries)}
    earlier = [(lesson, Said(topics[lesson.id], lesson.text)) for lesson in near if lesson.id in holding]
    # Read whole, a sentence that contradicts can be lost among those that do not.
    texts = dict.fromkeys([new.text, *(new.text[start:end] for start, end in sentences(new.text))])
    parts = [Said(new.setting, text) for text in texts][:_MOST_READ]
    return [lesson for lesson, said in earlier if any(_cannot_both_hold(ctx, said, part) for part in parts)]


def _cannot_both_hold(ctx: Context, one: Said, other: Said) -> bool:
    if not (model := ctx.comparer.get()):
        return propositions.relate(propositions.read(one.text), propositions.read(other.text)) == "changed"
    [chances] = comparer.against_both_ways(model, [(one, other)])
    if fmean(chances) >= rivals.LIKELY:
        return True
    if max(chances) < _POSSIBLE or not (judge := ctx.judge.get()):
        return False
    second = pairs.chances(judge, [passes.of_pair(one.text, other.text), passes.of_pair(other.text, one.text)])
    return bool(second[:, Outcome.CONTRADICTED].max() >= rivals.SURE)
