"""Turns values into what a page shows. Whatever comes back as markup has had its text escaped here."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any

from markdown_it import MarkdownIt
from markupsafe import Markup

from afterwit.bank.fixes import changed_words
from afterwit.records import digest
from afterwit.text.unicode import shorten


@dataclass(frozen=True)
class Highlight:
    """Words to highlight, which link to the element whose id is `target`."""

    start: int
    end: int
    kind: str
    target: str


def marked(text: str, marks: Iterable[Highlight]) -> Markup:
    """Where marks overlap, the first wins."""
    marks = list(marks)
    edges = {min(at, len(text)) for highlight in marks for at in (highlight.start, highlight.end)}
    parts: list[str] = []
    for start, end in pairwise(sorted({0, len(text), *edges})):
        mark = next((highlight for highlight in marks if highlight.start <= start < highlight.end), None)
        link = Markup('<a class="mark {}" href="#{}"><mark>{}</mark></a>')
        parts.append(link.format(mark.kind, mark.target, text[start:end]) if mark else text[start:end])
    return Markup().join(parts)


def spans(text: str, found: Iterable[Any]) -> Markup:
    """A draft, with the gate's spans."""
    return marked(text, (Highlight(span.start, span.end, span.kind, f"span-{n}") for n, span in enumerate(found, 1)))


def differences(old: str, new: str) -> tuple[Markup, Markup]:
    """Both texts, with the words that differ marked."""
    start, end, added = changed_words(old, new)
    marked_up = Markup("{0}<{tag}>{1}</{tag}>{2}")
    before = marked_up.format(old[:start], old[start:end], old[end:], tag="del") if start < end else Markup.escape(old)
    after = marked_up.format(old[:start], added, old[end:], tag="ins") if added else Markup.escape(new)
    return before, after


def difference(old: str, new: str) -> Markup:
    """One text, with what went struck out and what came marked."""
    start, end, added = changed_words(old, new)
    gone = Markup("<del>{}</del>").format(old[start:end]) if start < end else ""
    come = Markup("<ins>{}</ins>").format(added) if added else ""
    return Markup().join([old[:start], gone, come, old[end:]])


@cache
def _reader() -> MarkdownIt:
    # With no HTML, links or images, it can neither run nor fetch anything, nor pass one address off as another.
    reader = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable("table")
    return reader.disable(["link", "image", "autolink", "reference"])


def markdown(text: str) -> Markup:
    tokens = _reader().parse(text)
    for token in tokens:
        token.attrs.pop("style", None)  # a table's alignment, which the page's policy forbids
        if token.type.startswith("heading"):  # below the page's own
            token.tag = f"h{min(6, int(token.tag[1]) + 2)}"
    return Markup(_reader().renderer.render(tokens, _reader().options, {}))


def data(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def percent(share: float | None) -> str:
    if share is None:
        return "–"
    return f"{share:.1%}" if 0 < share < 0.095 else f"{share:.0%}"


def number(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}"


def compact(value: float) -> str:
    size, unit = next((scale for scale in ((10**9, "B"), (10**6, "M"), (1000, "k")) if value >= scale[0]), (1, ""))
    return f"{round(value / size, 1):g}{unit}"


def seconds(value: float | None) -> str:
    if value is None:
        return "–"
    return f"{value * 1000:.0f} ms" if value < 1 else f"{value:,.1f} s"


def dollars(value: float | None) -> str:
    """One call may cost a small part of a cent."""
    if value is None:
        return "–"
    places = 2 if value >= 1 or not value else 4 if value >= 0.001 else 6
    return f"US${value:,.{places}f}"


HELPERS = {
    helper.__name__: helper
    for helper in (
        marked,
        spans,
        differences,
        difference,
        markdown,
        data,
        percent,
        number,
        compact,
        seconds,
        dollars,
        shorten,
        digest,
    )
}
