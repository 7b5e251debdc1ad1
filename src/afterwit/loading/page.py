"""What has been read from a file or a knowledge base, and the items that it is retained as."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from afterwit.text.unicode import shorten

_LONGEST_TITLE = 120


@dataclass
class Part:
    """A stretch of a page. One with a `question` is a row of questions and answers, and makes one fact."""

    text: str
    question: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    day: date | None = None


def answer_row(row: int, questions: Sequence[str], answer: str, about: Mapping[str, str] | None = None) -> Part:
    """`questions` are its wordings, the main one first. `about` is its other columns."""
    main, *similar = dict.fromkeys(" ".join(question.split()) for question in questions)
    labelled = [" ".join(f"{name}: {value}".split()) for name, value in (about or {}).items()]
    head = "\n".join([f"## {main}", *similar, *labelled])
    return Part(f"{head}\n\n{answer.strip()}\n", " / ".join([main, *similar]), {**(about or {}), "row": str(row)})


@dataclass
class Page:
    """`address` is where it says that it is published. `notices` tell the owner of what was left out."""

    parts: list[Part]
    title: str
    format: str
    day: date | None = None
    address: str | None = None
    is_prose: bool = True
    notices: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts)

    def items(self, source: str | None, options: Mapping[str, Any], *, alone: bool) -> list[dict[str, Any]]:
        """`options` are the caller's, and win. A page that is not `alone` is undated unless it dates itself."""
        described = {"source": source, "title": shorten(self.title, _LONGEST_TITLE), "format": self.format}
        described |= {"address": self.address, "date": self.day.isoformat() if self.day else None}
        known = {name: value for name, value in described.items() if value}
        given = {name: value for name, value in options.items() if value is not None}
        metadata = given.get("metadata", {})
        items = []
        for part in self.parts:
            day = part.day or self.day
            undated = None if alone else "unset"
            item = {"prose": self.is_prose, "timestamp": f"{day}T00:00" if day else undated} | given
            if part.question:
                item["context"] = " ".join(filter(None, [given.get("context"), part.question]))
            item["metadata"] = {**part.metadata, **known, **metadata} if isinstance(metadata, Mapping) else metadata
            items.append(item | {"content": part.text})
        return items
