"""The made-up help centres, whose conflicts and look-alikes are model-labelled."""

import json
from dataclasses import dataclass
from pathlib import Path

Quote = tuple[str, str]  # a page's path, and words of it
Pair = tuple[Quote, Quote]


@dataclass(frozen=True)
class Centre:
    """`pages` are Markdown, by their paths."""

    name: str
    pages: dict[str, str]
    conflicts: list[Pair]
    lookalikes: list[Pair]


def lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]


def centres(name: str) -> list[Centre]:
    return [centre(folder) for folder in sorted(Path(__file__).with_name(f"help-{name}").iterdir())]


def centre(folder: Path) -> Centre:
    pages = {page["path"]: f"# {page['title']}\n\n{page['body']}\n" for page in lines(folder / "pages.jsonl")}
    return Centre(folder.name, pages, _pairs(folder / "conflicts.jsonl"), _pairs(folder / "lookalikes.jsonl"))


def _pairs(path: Path) -> list[Pair]:
    return [((row["a"], row["quote_a"]), (row["b"], row["quote_b"])) for row in lines(path)]


def holds(quoted: list[Quote], pair: Pair) -> bool:
    """Whether both sides are among what is quoted. A label may take in more than one sentence, or a list's marker."""
    return all(any(page == path and (text in words or words in text) for page, text in quoted) for path, words in pair)
