"""How often review names the right cause of a wrong answer with no LLM, on model-written help centres."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from afterwit import Afterwit, Bank
from afterwit.bank import internal
from afterwit.bank.host import Host
from benchmarks import memory
from benchmarks.judge.drafts import lines
from benchmarks.measure import share, show

FOLDER = "help"  # starts the id of each page


def centres(name: str) -> list[Path]:
    return sorted(path.parent for path in Path(__file__).with_name(f"help-{name}").glob("*/cases.jsonl"))


def loaded(wit: Afterwit, centre: Path) -> Bank:
    """Its pages, as a folder of Markdown files."""
    bank = wit.bank(centre.name)
    with TemporaryDirectory() as folder:
        for page in lines(centre / "pages.jsonl"):
            file = Path(folder, FOLDER, page["path"])
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"# {page['title']}\n\n{page['body']}\n", encoding="utf-8")
        bank.retain_files(Path(folder, FOLDER))
    return bank


def page_of(case: dict) -> str | None:
    return case["page"] and f"{FOLDER}/{case['page']}"


def run(data: Path | None, name: str = "score") -> None:
    found: dict[str, list[bool]] = defaultdict(list)
    for centre in centres(name):
        with memory.temporary() as wit:
            Host(wit).await_judge()
            for what, hit in _scored(loaded(wit, centre), list(lines(centre / "cases.jsonl"))):
                found[what].append(hit)
    for what, hits in found.items():
        show(what, share(hits), "80%" if what == "With the right answer: cause" else "")


def _scored(bank: Bank, cases: list[dict]) -> Iterator[tuple[str, bool]]:
    """A run with no finding, or with no cause, counts as wrong."""
    for label, is_told in (("With the right answer", True), ("Without", False)):
        runs = [
            {"input": case["question"], "output": case["answer"], "context": case["context"], "rating": "dislike"}
            | {"expected": case["right"] if is_told else ""}
            for case in cases
        ]
        ids = list(map(bank.submit, runs))
        internal.drain(bank, ["review", "causes"])
        for case, name in zip(cases, ids, strict=True):
            findings = bank.get_trace(name).review.findings
            named = next((finding.diagnosis for finding in findings if finding.cause), None)
            yield f"{label}: cause", bool(named and named.cause == case["cause"])
            yield f"{label}: kind", bool(named and named.kind == case["kind"])
            if case["page"]:
                yield f"{label}: page", bool(named and named.page and named.page.document == page_of(case))
            yield f"{label}: no cause named", not named
