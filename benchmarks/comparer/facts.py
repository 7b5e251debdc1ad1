"""Facts in two versions, each as two pages put it and as the owner would, with sentences that only look like rivals."""

from dataclasses import dataclass
from pathlib import Path

from afterwit.judge.comparer import Said
from afterwit.memory.beliefs.pages import Page
from benchmarks.help_centres import lines

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Version:
    pages: list[Said]
    answer: Said


@dataclass(frozen=True)
class Fact:
    """What is `apart` holds beside either version."""

    company: str
    old: Version
    new: Version
    apart: list[Said]


def facts(name: str) -> list[Fact]:
    return [_fact(line) for path in sorted((HERE / name).glob("*.jsonl")) for line in lines(path)]


def _fact(line: dict) -> Fact:
    old, new = (
        Version([_said(*scrap) for scrap in line[side]], Said(line["question"], line[f"{side}_answer"]))
        for side in ("old", "new")
    )
    return Fact(line["company"], old, new, [_said(*scrap) for scrap in line["apart"]])


def _said(title: str, marked: str) -> Said:
    text = marked.replace("[[", "").replace("]]", "")
    return Page("", text, title).sentence(marked.index("[["), marked.index("]]") - 2).said()
