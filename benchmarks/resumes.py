"""Plants each kind of fault in made-up resumes. A model wrote them, without seeing the checks."""

import json
import random
import re
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from copy import deepcopy
from itertools import pairwise
from pathlib import Path
from typing import Any

from afterwit import Afterwit, Bank, Case
from afterwit.memory.guidance.lesson_results import Rate
from afterwit.text.unicode import language
from benchmarks.measure import in_embeddings, show

Row = dict[str, Any]
_SIDE_JOB = re.compile(r"(?i)intern|part.?time|freelanc|volunt|advis|实习|實習|兼职|兼職|志愿|顾问|顧問|自由")
_VAGUE = {
    "en": [
        "A motivated professional who loves challenges.",
        "Hard worker with great people skills.",
        "I am passionate and learn fast.",
    ],
    "zh": ["本人性格开朗，做事认真，有团队精神。", "工作经验丰富，学习能力强。", "为人诚恳，吃苦耐劳，乐于接受挑战。"],
}


def _shifted(day: str, months: int) -> str:
    year, month = divmod(int(day[:4]) * 12 + int(day[5:7]) - 1 + months, 12)
    return f"{year}-{month + 1:02}"


def _jobs(row: Row) -> list[Row]:
    return sorted(
        (each for each in row["resume"]["work"] if not _SIDE_JOB.search(each["position"])),
        key=lambda each: each["startDate"],
    )


# Each plants its fault, and returns words that a question about it must hold, or None if it has no place here.


def phone(row: Row, chance: random.Random) -> str | None:
    number = row["resume"]["basics"]["phone"]
    at = chance.choice([each.start() for each in re.finditer(r"\d", number)][-6:])
    row["resume"]["basics"]["phone"] = number[:at] + number[at + 1 :]
    return row["resume"]["basics"]["phone"]


def email(row: Row, chance: random.Random) -> str | None:
    name, host = row["resume"]["basics"]["email"].split("@")
    broken = [
        name + host,
        f"{name}@@{host}",
        f"{name}@{host.replace('.', ',')}",
        f"{name}@{host.split('.')[0]}",
        f"{name} @{host}",
    ]
    row["resume"]["basics"]["email"] = chance.choice(broken)
    return row["resume"]["basics"]["email"]


def end_before_start(row: Row, chance: random.Random) -> str | None:
    entry = chance.choice(
        [each for name in ("work", "education") for each in row["resume"][name] if each.get("endDate")]
    )
    entry["endDate"] = _shifted(entry["startDate"], -chance.randint(1, 24))
    return entry["endDate"]


def year_slip(row: Row, chance: random.Random) -> str | None:
    entry = chance.choice(
        [each for name in ("work", "education") for each in row["resume"][name] if each["startDate"] > "2"]
    )
    day = entry["startDate"]
    slips = {
        "1" + day[1:],
        day[0] + day[2] + day[1] + day[3:],
        day[:2] + "9" + day[3:],
        day[:2] + day[3] + day[2] + day[4:],
    }
    entry["startDate"] = chance.choice(sorted(slips - {day}))
    return entry["startDate"]


def overlap(row: Row, chance: random.Random) -> str | None:
    pairs = [(one, other) for one, other in pairwise(_jobs(row)) if one["name"] != other["name"] and one.get("endDate")]
    if not pairs:
        return None
    one, other = chance.choice(pairs)
    one["endDate"] = min("2026-12", _shifted(other["startDate"], chance.randint(3, 12)))
    return one["endDate"]


def project_outside(row: Row, chance: random.Random) -> str | None:
    for project in row["resume"].get("projects", []):
        if starts := [each["startDate"] for each in row["resume"]["work"] if each["name"] == project.get("entity")]:
            project["startDate"] = _shifted(min(starts), -chance.randint(3, 24))
            return project["startDate"]
    return None


def claimed_years(row: Row, chance: random.Random) -> str | None:
    years = 2026 - int(min(each["startDate"] for each in row["resume"]["work"])[:4]) + chance.randint(3, 8)
    basics = row["resume"]["basics"]
    forms = ["{} years of experience. ", "Over {} years in the field. ", "{}+ yrs experience. "]
    forms = ["{}年工作经验。", "从业{}年。", "拥有{}年以上行业经验。"] if language(basics["summary"]) == "zh" else forms
    basics["summary"] = chance.choice(forms).format(years) + basics["summary"]
    return str(years)


def wrong_goal(row: Row, chance: random.Random) -> str | None:
    """Another resume's advert, which now and then does suit this person."""
    row["goal"] = chance.choice(
        [each for each in row["goals"] if each != row["goal"] and language(each) == language(row["goal"])]
    )
    return row["goal"][:20]


def vague_summary(row: Row, chance: random.Random) -> str | None:
    row["resume"]["basics"]["summary"] = chance.choice(_VAGUE[language(row["goal"])])
    return row["resume"]["basics"]["summary"]


FAULTS: list[Callable[[Row, random.Random], str | None]] = [
    *(phone, email, end_before_start, year_slip, overlap, project_outside, claimed_years, wrong_goal, vague_summary)
]


def _finds(case: Case, words: str) -> bool:
    mended = any(edit.before == words for change in case.done for edit in change.edits)
    return mended or any(words in each.text for each in case.questions)


def _answered(bank: Bank, row: Row, case: Case) -> tuple[int, int, bool]:
    """Questions and rounds, for a person who types the truth where it is asked for, and otherwise takes option 1."""
    asked, basics = 0, row["resume"]["basics"]
    while case.questions:
        answers = []
        for each in case.questions:
            typed = (
                row["goal"]
                if each.level == "global"
                else basics["phone"]
                if re.search("phone|电话", each.text)
                else None
            )
            first = next(option.key for option in each.options if not option.manual)
            answers.append({"question": each.id, "text": typed} if typed else {"question": each.id, "option": first})
        asked, case = asked + len(answers), bank.answer_case(case.id, answers)
    return asked, case.round if asked else 0, case.status == "complete"


def _of_requirements(case: Case) -> list[str]:
    """The level of the one question that its unmet requirements raise."""
    return [] if all(requirement.met for requirement in case.requirements) else ["field"]


def run(_: Path | None) -> None:
    rows = [
        json.loads(line) for line in Path(__file__).with_name("resumes.jsonl").read_text(encoding="utf-8").splitlines()
    ]
    chance, planted, found = random.Random(0), Counter[str](), Counter[str]()
    quiet, unfaulted, seconds, dialogues = 0, 0, [], []
    with tempfile.TemporaryDirectory() as scratch, Afterwit(Path(scratch, "cases.db"), workers=0) as wit:
        bank = wit.bank()

        def opened(row: Row) -> Case:
            return bank.open_case("resume", row["resume"], goal=row["goal"])

        for row in rows:
            row["goals"] = [each["goal"] for each in rows]
            clean = opened(row)
            quiet += not clean.questions
            unfaulted += [question.level for question in clean.questions] == _of_requirements(clean)
            for fault in FAULTS:
                if words := fault(spoilt := deepcopy(row), chance):
                    planted[fault.__name__] += 1
                    found[fault.__name__] += _finds(opened(spoilt), words)
            spoilt = deepcopy(row)
            for fault in sorted(chance.sample(FAULTS, 4), key=lambda each: each is year_slip):
                fault(spoilt, chance)
            started = time.perf_counter()
            dialogues.append(_answered(bank, row, opened(spoilt)))
            seconds.append(time.perf_counter() - started)
    for name, count in planted.items():
        show(f"  {name}", f"{found[name]} of {count}")
    show("Faults found", Rate.of(found.total(), planted.total()), "95%")
    show("Clean resumes that are asked nothing", Rate.of(quiet, len(rows)), "95%")
    show("  or only about what the goal asks and they do not show", Rate.of(unfaulted, len(rows)))
    questions, rounds, complete = (statistics.mean(each) for each in zip(*dialogues, strict=True))
    show(
        "With four faults: questions, rounds", f"{questions:.1f} in {rounds:.2f}; one at a time, {questions:.1f} rounds"
    )
    show("  cases that end complete", f"{complete:.0%}")
    show("  a whole case, at the median", in_embeddings(statistics.median(seconds)), "30 qe")
