"""How often a resume's jobs are read rightly when an LLM proposes them. Each resume is in one format, by turns."""

from collections import Counter
from pathlib import Path

from afterwit.memory.guidance.lesson_results import Rate
from benchmarks import memory
from benchmarks.measure import show
from benchmarks.resume_files import rendering, scoring


def run(_: Path | None) -> None:
    counts = Counter[str]()
    with memory.temporary() as wit, scoring.formats() as made:
        for number, row in enumerate(scoring.rows("score")):
            suffix = list(made)[number % len(made)]
            page = rendering.page(row["layout"], row["resume"])
            case = scoring.opened(wit.bank(), made[suffix](page.html), suffix)
            counts.update(scoring.outcomes(case, row["resume"], page))
    show("Jobs that are right, or asked about", Rate.of(counts["right"] + counts["asked"], counts.total()), "97%")
    show("Jobs that are right with no question", Rate.of(counts["right"], counts.total()), "97%")
