"""The resume against its goal: whether it fits at all, what it does not show, and which skills should come first."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from statistics import fmean
from typing import Any

from afterwit.errors import Unreadable
from afterwit.packs.case_state import value_at
from afterwit.packs.pack import Changes, Choice, Fix, Problem, Scan
from afterwit.packs.presentation import SOURCE
from afterwit.packs.resume import requirements
from afterwit.packs.resume.entries import basic, entries
from afterwit.packs.resume.reader import kinds
from afterwit.packs.resume.requirements import is_named, words
from afterwit.packs.resume.wording import say
from afterwit.text.lexicon import either
from afterwit.text.unicode import language, plain, shorten

WEIGHTS = Path(__file__).with_name("goal_fit.json")  # which `benchmarks/resume_files/fit.py` writes
_RELATED = 0.5  # the least cosine of a skill that is close to the goal
_REMARK = either(
    r"^(?:yes|no|ok|okay|stop|quit|cancel|continue|go (?:on|ahead)|proceed)(?!-)|wrong|not|anyway|mistake|sorry"
    r"|(?:my|this|that|the) (?:file|resume|cv|goal)",
    "^(?:[是好对不]的?|停止?|取消|算了)(?!\\w)|继续|不是|不对|[传选发弄搞]错|简历|文件",
)
_I_HAVE = re.compile(
    r"(?i)^(?:yes\W+)?(?:i (?:have|know|use|can do)(?: used)?|add|just|only) |^我?(?:只?会|有|熟悉|用过|加上)"
)
_DENIAL = either(r"no|not|none|never|neither|but|except|\w+n't", "不|没|无|除了")
_MOST_OFFERED = 5
_ADVERT_SIZE = 12  # words of substance, above which a text is no mere remark


def _roles(scan: Scan) -> list[str]:
    positions = [job.fields.get("position") for job in entries(scan, "work")]
    return list(dict.fromkeys(filter(None, [basic(scan.document, "label"), *positions])))


def _skills(scan: Scan) -> list[str]:
    return [name for skill in entries(scan, "skills") for name in _names_of(skill.fields) if name]


def _names_of(skill: dict[str, Any]) -> list[str]:
    return [skill.get("name", ""), *skill.get("keywords", [])]


def signals(scan: Scan) -> dict[str, float] | None:
    """What speaks for the goal being in this person's line of work. None if that cannot be told."""
    goal, roles, said = requirements.parsed(scan.goal), _roles(scan), requirements.evidence(scan)
    profile = shorten(
        ", ".join(filter(None, [*roles[:4], *(_skills(scan)[:12] or [basic(scan.document, "summary")])])), 300
    )
    if not profile or not words(scan.goal):
        return None
    role, known = goal.role or scan.goal[:100], words(" ".join(said))
    of_whole = scan.likeness(scan.goal[:600], [profile, *said])
    of_role = scan.likeness(role, [profile, *roles])
    if not of_whole or not of_role:
        return None
    met = [float(requirement.met) for requirement in requirements.of(scan)]
    is_foreign = language(scan.goal) != scan.language

    def share(wanted: set[str], held: set[str]) -> float:
        """Words of two languages say nothing of each other."""
        return 0.4 if is_foreign or not wanted else len(wanted & held) / len(wanted)

    return {
        "whole_to_profile": of_whole[0],
        "whole_to_evidence": fmean(sorted(of_whole)[-3:]),
        "role_to_profile": of_role[0],
        "role_to_titles": max(of_role[1:] or of_role),
        "role_in_titles": share(words(role), words(" ".join(roles))),
        "role_in_resume": share(words(role), known),
        "words_in_resume": share(words(scan.goal), known),
        "words_in_skills": share(words(scan.goal), words(" ".join([*_skills(scan), *roles]))),
        "met": (sum(met) + 0.4) / (len(met) + 1),
        "chinese": language(scan.goal) == scan.language == "zh",
        "length": min(1, len(goal.asked) / 8),
    }


@cache
def weights() -> dict[str, float]:
    return dict(json.loads(WEIGHTS.read_bytes()))


def _fits(scan: Scan) -> bool | None:
    if found := signals(scan):
        return weights()["bias"] + sum(weights()[name] * value for name, value in found.items()) >= 0
    known = words(" ".join(requirements.evidence(scan)))
    # With no encoder, only a goal that shares no word with the resume is known not to fit.
    return (
        bool(words(scan.goal) & known) if known and words(scan.goal) and language(scan.goal) == scan.language else None
    )


def _is_job(scan: Scan) -> bool:
    """Whether a typed goal is one, and not a reply such as "continue" or "wrong file"."""
    if len(words(scan.goal)) > _ADVERT_SIZE:
        return True
    if _REMARK.search(plain(scan.goal)):
        return False
    return kinds.chance(requirements.parsed(scan.goal).role or scan.goal, "title") > 0.5 or bool(_fits(scan))


def fit(scan: Scan) -> Iterator[Problem]:
    def read(typed: str) -> Changes:
        if not _is_job(replace(scan, goal=typed)):
            raise Unreadable(say(scan, "goal", "unread", value=shorten(typed, 60)))
        return {"goal": typed}

    if _fits(scan) is not False:
        yield from _unshown(scan)
    else:
        role = shorten(next(iter(_roles(scan)), "") or ", ".join(_skills(scan)), 60)
        text = say(scan, "goal", "misfit", role=role, goal=shorten(scan.goal, 100))
        choices = [Choice(say(scan, "goal", "none"), {"goal": ""}), Choice(say(scan, "goal", "stop"), ends=True)]
        yield Problem("goal", text, ["goal"], "global", choices, read, hint=say(scan, "goal", "type_goal"))


def _unshown(scan: Scan) -> Iterator[Problem]:
    """A skill is added only on the person's word."""
    lacking = [requirement.text for requirement in requirements.of(scan) if not requirement.met]

    def adding(names: list[str]) -> Changes:
        return {"/skills/-": [{"name": name} for name in names]}

    def read(typed: str) -> Changes:
        names = [
            name.strip()
            for name in re.split(r"[,，、;；\n]| and |和", _I_HAVE.sub("", typed).strip(" .。"))
            if name.strip()
        ]
        is_asked = (
            any(is_named(name, text) or is_named(text, name) or words(name) & words(text) for text in lacking)
            for name in names
        )
        if _DENIAL.search(plain(typed)) or not names or not all(is_asked):
            raise Unreadable(say(scan, "goal", "unread_skills", value=shorten(typed, 60)))
        return adding(names)

    if lacking:
        listed = say(scan, "goal", "between").join(f"“{text}”" for text in lacking)
        choices = [Choice(say(scan, "goal", "has", skill=text), adding([text])) for text in lacking[:_MOST_OFFERED]]
        text = say(scan, "goal", "unshown", listed=listed)
        yield Problem("requirements", text, ["goal"], "field", choices, read, say(scan, "goal", "type_skills"))


def order_skills(scan: Scan) -> Iterator[Fix]:
    """Those that the goal names, then those that share a word with it or are close to it. Ties keep their order."""
    skill_names = sorted(set(_skills(scan)))
    if not scan.goal or len(skill_names) < 2:
        return
    wanted = words(scan.goal)
    cosines = scan.likeness(scan.goal[:600], skill_names) if len(skill_names) <= 12 else None
    related = {name for name, cosine in zip(skill_names, cosines or [], strict=False) if cosine >= _RELATED}

    def score(name: str) -> int:
        if is_named(name, scan.goal):
            return 9
        if words(name) & wanted and len(name) > 2:
            return 3
        return 1 if name in related else 0

    changes = _within_lists(scan, score) if SOURCE in scan.document else _as_a_whole(scan, score)
    yield Fix("skills", say(scan, "goal", "ordered"), changes)


def _within_lists(scan: Scan, score: Callable[[str], int]) -> Changes:
    """In the person's own text, a skill changes places only with another of its list."""
    changes: dict[str, str] = {}
    for paths in scan.document[SOURCE]["lists"]:
        if all(names := [value_at(scan, path) for path in paths]) and not _has_markup(scan, paths):
            changes |= zip(paths, sorted(names, key=score, reverse=True), strict=True)
    return changes


def _has_markup(scan: Scan, paths: list[str]) -> bool:
    """Emphasis or a link would stay where it is, and so pass to another skill."""
    source = scan.document[SOURCE]
    starts = [source["fields"][path]["spans"][0][0] for path in paths]
    return len({source["text"][:start].endswith(("*", "_", "[")) for start in starts}) > 1


def _as_a_whole(scan: Scan, score: Callable[[str], int]) -> Changes:
    def worth(skill: dict[str, Any]) -> tuple[int, int]:
        scores = [score(name) for name in _names_of(skill)]
        return -max(scores), -sum(scores)

    skills = [
        skill | {"keywords": sorted(skill["keywords"], key=score, reverse=True)} if "keywords" in skill else skill
        for skill in scan.document["skills"]
    ]
    return {"/skills": sorted(skills, key=worth)}
