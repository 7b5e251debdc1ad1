"""Recall@5 of "why" questions about this project's history. A model wrote and labelled them."""

import json
import statistics
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from afterwit import Bank, import_git
from afterwit.integrations.coding import git
from benchmarks import memory
from benchmarks.measure import show

_ROOT = Path(__file__).parent.parent
_LAST = "1a885a2"  # the questions are about the history up to this commit


def _score(bank: Bank, clone: Path, asked: list[dict]) -> None:
    """`git log --grep` is given every advantage: any keyword, or all, or the commits that most keywords match."""
    subjects = {commit.sha: commit.message.partition("\n")[0] for commit in git.log(clone, "HEAD")}

    def grep(words: list[str], *flags: str) -> list[str]:
        return git.run(clone, "log", "-i", "-F", "--format=%H", *flags, *(f"--grep={word}" for word in words)).split()

    def ranked_grep(question: dict) -> list[str]:
        matches = Counter(sha for word in question["keywords"] for sha in grep([word]))
        return [sha for sha, _ in matches.most_common()]

    def recall(question: dict, **options: object) -> list[str]:
        found = bank.recall(question["query"], limit=5, types=["world"], **options)
        return [fact.metadata.get("commit", "") for fact in found]

    ways = {
        "recall": recall,
        "recall, commits only": lambda question: recall(question, tags=["git:commit"], tags_match="any_strict"),
        "recall at high": lambda question: recall(question, budget="high"),
        "git log --grep, any keyword": lambda question: grep(question["keywords"]),
        "git log --grep, all keywords": lambda question: grep(question["keywords"], "--all-match"),
        "git log --grep, ranked by keywords": ranked_grep,
    }
    for way, find in ways.items():
        shares = []
        for question in asked:
            found = {subjects.get(sha) for sha in find(question)[:5]}
            shares.append(len(found.intersection(question["subjects"])) / len(question["subjects"]))
        show(f"recall@5 of {len(asked)}, {way}", f"{statistics.mean(shares):.2f}", "0.90" if way == "recall" else "")


def run(_: Path | None, name: str = "score") -> None:
    asked = [json.loads(line) for line in Path(__file__).with_name(f"why-{name}.jsonl").read_bytes().splitlines()]
    with TemporaryDirectory() as scratch, memory.temporary() as wit:
        clone = Path(scratch)
        git.run(_ROOT, "-c", "protocol.file.allow=always", "clone", "--quiet", "--no-checkout", ".", scratch)
        git.run(clone, "checkout", "--quiet", _LAST)
        import_git(wit.bank(), clone)
        wit.drain()
        _score(wit.bank(), clone, asked)
