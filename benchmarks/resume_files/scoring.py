"""Resumes as files: whether every word is kept, each job is read rightly, and faults and wrong goals are noticed."""

import io
import random
import shutil
import subprocess
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any

import docx
import lxml.html
from playwright.sync_api import sync_playwright

from afterwit import Bank, Case
from afterwit.errors import InvalidInput
from afterwit.memory.guidance.lesson_results import Rate
from afterwit.packs.resume import months
from afterwit.text.unicode import plain
from benchmarks import memory, resumes
from benchmarks.help_centres import lines
from benchmarks.measure import show
from benchmarks.resume_files import rendering

HERE = Path(__file__).parent
Row = dict[str, Any]
Formats = dict[str, Callable[[str], bytes]]
_READING = ("The layout leaves one job in doubt", "有一段经历的排版不好判断")  # how a question about layout starts


def rows(name: str) -> list[Row]:
    found = [row for path in sorted((HERE / name).glob("resumes*.jsonl")) for row in lines(path)]
    return [row | {"layout": HERE / name / "layouts" / f"{row['layout']}.html"} for row in found]


def in_every_layout(name: str) -> list[Row]:
    """There are more layouts to tune on than resumes. Each is given one of its language."""
    written = rows(name)
    found = []
    for number, layout in enumerate(sorted((HERE / name / "layouts").iterdir())):
        alike = [row for row in written if row["layout"].name[:2] == layout.name[:2]]
        found.append(alike[number % len(alike)] | {"layout": layout})
    return found


@contextmanager
def formats() -> Iterator[Formats]:
    if not subprocess.check_output(["fc-list", ":lang=zh"]):
        raise SystemExit("Chinese PDFs need a font. Install one, such as fonts-wqy-microhei or fonts-noto-cjk.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-sandbox"])
        printed = partial(rendering.as_pdf, browser_page=browser.new_page())
        yield {".txt": rendering.as_text, ".md": rendering.as_markdown, ".docx": rendering.as_docx, ".pdf": printed}


def opened(bank: Bank, content: bytes, suffix: str, goal: str | None = None) -> Case | None:
    """None if the file is refused."""
    file = io.BytesIO(content)
    file.name = f"resume{suffix}"
    try:
        return bank.open_case("resume", file, goal=goal)
    except InvalidInput:
        return None


def _squashed(text: str) -> str:
    return "".join(plain(text).casefold().split())  # a layout may print a name in capitals


def outcomes(case: Case | None, resume: Row, page: rendering.Page) -> Iterator[str]:
    """For each job: it is `right`, `wrong`, or `asked` about, whatever was read."""
    read = [job for job in case.document.get("work", []) if job] if case else []
    doubts = [question.text for question in case.questions if question.text.startswith(_READING)] if case else []
    for job in resume["work"]:
        true = job | {key: page.printed.get(job[key], job[key]) for key in ("startDate", "endDate") if key in job}

        def shared(other: Row, true: Row = true) -> int:
            keys = ("name", "position", "startDate", "endDate")
            return sum(_squashed(other.get(key, "")) == _squashed(true.get(key, "")) for key in keys)

        own = max(read, key=shared, default={})
        quoted = [f"“{own[key]}”" for key in ("name", "position") if key in own]
        is_asked = shared(own) > 1 and any(all(words in doubt for words in quoted) for doubt in doubts)
        yield "asked" if is_asked else "right" if shared(own) == 4 else "wrong"


def _is_kept(bank: Bank, case: Case, content: bytes, suffix: str, html: str) -> bool:
    """The case has each letter of the page. With the listed changes undone, the file is what it was."""
    shown = Counter(filter(str.isalnum, plain(lxml.html.fromstring(f"<div>{html}</div>").text_content())))
    if shown - Counter(plain(case.text or "")):
        return False
    while case.done:
        case = bank.undo_change(case.id, case.done[-1].id)
    back = bank.case_file(case.id).content
    if suffix == ".docx":
        return docx.Document(io.BytesIO(back)).element.xml == docx.Document(io.BytesIO(content)).element.xml
    return back == ((case.text or "").encode() if suffix == ".pdf" else content)


def reading(bank: Bank, written: list[Row], made: Formats, targets: tuple[str, str] = ("97%", "85%")) -> None:
    total, damaged, refused = Counter[str](), 0, 0
    for suffix, make in made.items():
        counts = Counter[str]()
        for row in written:
            page = rendering.page(row["layout"], row["resume"])
            case = opened(bank, content := make(page.html), suffix, row["goals"]["fitting"][0])
            as_read = opened(bank, content, suffix)
            counts.update(outcomes(as_read, row["resume"], page))
            refused += not case
            damaged += bool(case) and not _is_kept(bank, case, content, suffix, page.html)
        show(f"  {suffix}", ", ".join(f"{counts[name]} {name}" for name in ("right", "asked", "wrong")))
        total += counts
    files = len(written) * len(made)
    show("Files with a word lost, moved or changed", f"{damaged} of {files}; {refused} refused", "0")
    show("Jobs that are right, or asked about", Rate.of(total["right"] + total["asked"], total.total()), targets[0])
    show("Jobs that are right with no question", Rate.of(total["right"], total.total()), targets[1])


def _finds(case: Case, words: str, page: rendering.Page) -> bool:
    """A date may be quoted as it is printed."""
    said = [question.text for question in case.questions if not question.text.startswith(_READING)]
    said += [str(edit.before) for change in case.done for edit in change.edits]
    words = page.printed.get(words, words)
    dates = {
        months.iso(match[end])
        for text in said
        for match in months.SPAN.finditer(text)
        for end in ("start", "end")
        if match[end]
    }
    return words in dates or any(_squashed(words) in _squashed(text) for text in said)


def faults(bank: Bank, written: list[Row], made: Formats) -> None:
    """Each fault in each resume, in the formats by turns. One that its layout does not print is left out."""
    chance, planted, found = random.Random(0), Counter[str](), Counter[str]()
    kinds = [fault for fault in resumes.FAULTS if fault is not resumes.wrong_goal]
    for number, row in enumerate(written):
        clean = rendering.page(row["layout"], row["resume"]).html
        for turn, fault in enumerate(kinds, number):
            spoilt = deepcopy(row) | {"goal": row["resume"]["basics"]["summary"]}
            spoilt["resume"].setdefault("education", [])
            words = fault(spoilt, chance)
            page = rendering.page(row["layout"], spoilt["resume"])
            if words and page.html != clean:
                suffix = list(made)[turn % len(made)]
                case = opened(bank, made[suffix](page.html), suffix)
                planted[fault.__name__] += 1
                found[fault.__name__] += bool(case) and _finds(case, words, page)
    for name, count in planted.items():
        show(f"  {name}", f"{found[name]} of {count}")
    show("Planted faults found from the file", Rate.of(found.total(), planted.total()), "92%")


def goals(bank: Bank, written: list[Row], made: Formats) -> None:
    asked, tried = Counter[str](), Counter[str]()
    for number, row in enumerate(written):
        suffix = list(made)[number % len(made)]
        content = made[suffix](rendering.page(row["layout"], row["resume"]).html)
        for kind, goal in ((kind, goal) for kind, own in row["goals"].items() for goal in own):
            case = opened(bank, content, suffix, goal)
            tried[kind] += 1
            asked[kind] += bool(case) and any(question.level == "global" for question in case.questions)
    show("Wrong directions noticed", Rate.of(asked["wrong"], tried["wrong"]), "90%")
    show("False alarms on a goal that fits", Rate.of(asked["fitting"], tried["fitting"]), "5%")


def run(_: Path | None, name: str = "score") -> None:
    with memory.temporary() as wit, formats() as made:
        for part in (reading, faults, goals):
            part(wit.bank(), rows(name) if name == "score" else in_every_layout(name), made)
