"""Which sentences an owner's answer makes wrong, at the gate and in fixes. Models wrote and labelled the facts."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from afterwit.context import Context
from afterwit.judge.comparer import Said
from afterwit.judge.overruling import Overruling, Ruling
from afterwit.judge.references import Reference
from afterwit.memory.beliefs import rivalry
from afterwit.memory.beliefs.pages import Page
from afterwit.text import markup
from benchmarks import memory
from benchmarks.comparer.facts import facts
from benchmarks.measure import show

Finder = Callable[[Context, Said, list[Said]], list[Said]]


def _at_the_gate(ctx: Context, answer: Said, said: list[Said]) -> list[Said]:
    ruling = Ruling(Reference(answer.text, "answer", topic=answer.setting), (answer.text,), bears=True)
    passages = [f"# {one.setting}\n{one.text}" for one in said]
    overruling = Overruling([ruling], answer.setting, ctx.comparer.get(), context=passages)
    cuts = (overruling.screen(Reference(passage, "context"))[1] for passage in passages)
    return [one for one, cut in zip(said, cuts, strict=True) if cut]


def _in_fixes(ctx: Context, answer: Said, said: list[Said]) -> list[Said]:
    pages = {Page(str(at), markup.unmarked(one.text), one.setting): one for at, one in enumerate(said)}
    return [pages[wrong.page] for wrong in rivalry.contradicted(ctx, answer.text, answer.setting, list(pages))]


def _count(ctx: Context, finder: Finder, name: str) -> Counter[str]:
    """Each fact's new answer meets its look-alikes, once with an old sentence and once with a new one."""
    counts: Counter[str] = Counter()
    for at, fact in enumerate(facts(name)):
        stale, sound = fact.old.pages[at % 2], fact.new.pages[at % 2]
        found = finder(ctx, fact.new.answer, [stale, *fact.apart])
        counts.update(
            facts=1, found=stale in found, apart=len(fact.apart), wronged=sum(one in fact.apart for one in found)
        )
        counts.update(agreeing=sound in finder(ctx, fact.new.answer, [sound, *fact.apart]))
    return counts


def run(_: Path | None, name: str = "score") -> None:
    with memory.temporary() as wit:
        wit.bank().configure()
        for where, finder in {"At the gate": _at_the_gate, "In fixes": _in_fixes}.items():
            counts = _count(wit.bank()._context(), finder, f"facts-{name}")
            show(f"{where}: stale sentences found", f"{counts['found']} of {counts['facts']}")
            show("  agreeing sentences taken for stale", f"{counts['agreeing']} of {counts['facts']}")
            show("  look-alikes taken for stale", f"{counts['wronged']} of {counts['apart']}")
