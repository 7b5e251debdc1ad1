"""Finds some words of an excerpt in their document, and the heading that they stand under."""

import re
from bisect import bisect_left, bisect_right
from itertools import accumulate

from afterwit.memory.beliefs.pages import Page
from afterwit.review.causes import matching
from afterwit.review.causes.excerpts import Excerpt, letters, runs_of, share_in
from afterwit.review.causes.pages import Pages
from afterwit.review.causes.passages import Passage
from afterwit.review.causes.result import Place
from afterwit.text.sentences import Offsets, sentences

_MOST_REPEATS = 20


def quoting(pages: Pages, excerpt: Excerpt, start: int, end: int) -> Place:
    """`start` and `end` are within the excerpt. Where its document has those words, the quote is the document's."""
    page, quote = excerpt.page, excerpt.text[start:end]
    if not page.document and not page.name:  # several pages may have been joined into one passage
        page = matching.page_of(pages, Passage(quote)).model_copy(update={"trace_id": page.trace_id})
    text = pages.text_of(page.document) if page.document else ""
    span = _found(quote, excerpt.text, text) if page.start is None else (page.start + start, page.start + end)
    if not span:
        return page.model_copy(update={"quote": quote, "heading": None})
    headings = Page("", text, page.title).sentence(*span).headings
    about = {"quote": text[slice(*span)], "heading": " > ".join(headings) or None, "trace_id": None}
    return page.model_copy(update={"start": span[0], "end": span[1], **about})


def _found(quote: str, passage: str, text: str) -> Offsets | None:
    """The sentences that have its letters. If it stands there twice, the rest of its passage tells which."""
    spans = sentences(text)
    bare = [letters(text[start:end]) for start, end in spans]
    ends = list(accumulate(map(len, bare)))
    wanted = letters(quote)
    found = []
    for match in re.finditer(re.escape(wanted), "".join(bare)) if wanted else []:
        found.append((spans[bisect_right(ends, match.start())][0], spans[bisect_left(ends, match.end())][1]))
    runs, reach = runs_of(passage), len(passage)

    def fit(span: Offsets) -> float:
        return share_in(runs, text[max(0, span[0] - reach) : span[1] + reach])

    return max(found[:_MOST_REPEATS], key=fit, default=None)
