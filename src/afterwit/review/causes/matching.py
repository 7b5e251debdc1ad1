"""Finds the document that a passage is from: by its source, or else by its text."""

from urllib.parse import unquote

from afterwit.context import Context
from afterwit.review.causes import passages
from afterwit.review.causes.excerpts import runs_of, share_in
from afterwit.review.causes.pages import Pages
from afterwit.review.causes.passages import Passage
from afterwit.review.causes.result import Place
from afterwit.review.result import MatchedSource
from afterwit.traces.passage_sources import PassageSource
from afterwit.traces.record import Trace

_MOST_MATCHED = 50  # of one run
_CANDIDATES = 12
_LONGEST = 4000  # characters of a passage are enough to know it by
_LEAST_SHARE = 0.75  # of its text, since a chunker may add a title, and a page may have been edited since
_LEAD = 0.1  # over the next page, unless one has all of it
_DEEPEST = 12  # parts of a path


def sources_of(ctx: Context, trace: Trace) -> list[MatchedSource]:
    """One for each of its passages. What its retriever left out is filled in from its document."""
    pages = Pages(ctx, trace.user, trace.conversation)
    sources = []
    for place, passage in enumerate(passages.of_run(trace)):
        own, page = passage.source, page_of(pages, passage) if place < _MOST_MATCHED else Place()
        about = {"source": own.source or page.source, "title": own.title or page.title}
        sources.append(MatchedSource(id=own.id, document=page.document, **about))
    return sources


def page_of(pages: Pages, passage: Passage) -> Place:
    """With no `document`, it is only what the passage's source says."""
    source = passage.source
    unmatched = Place(source=source.source, title=source.title)
    if not pages.exist:
        return unmatched
    named = _named(pages, source)
    if len(named) == 1:
        return named[0]
    return _by_text(pages, passage.text[:_LONGEST], {page.document for page in named}) or unmatched


def _named(pages: Pages, source: PassageSource) -> list[Place]:
    """The app and the owner may name a file from different folders, and Dify gives a file's name as its title."""
    names = [name for name in (source.id, source.source) if name]
    path = unquote(source.source or "").replace("\\", "/").partition("#")[0].removeprefix("./").rstrip("/")
    if exact := names and pages.named([*names, *filter(None, [path])]):
        return exact
    parts = path.split("/")[-_DEEPEST:]
    tails = ["/".join(parts[start:]) for start in range(len(parts) - 1)]
    if alike := path and pages.named(tails, [f"/{path}"]):
        return alike
    return pages.named([source.title], [f"/{source.title}"], source.title) if source.title else []


def _by_text(pages: Pages, text: str, among: set[str | None]) -> Place | None:
    """None if two pages have as much of it."""
    if not (runs := runs_of(text)):
        return None
    shares: dict[str | None, tuple[float, Place]] = {}
    for excerpt in pages.worded_like(text, _CANDIDATES, margin=2 * len(text) + 200):
        name, share = excerpt.page.document, share_in(runs, excerpt.text)
        if (not among or name in among) and share > shares.get(name, (0,))[0]:
            shares[name] = share, excerpt.page
    ranked = sorted(shares.values(), key=lambda found: -found[0])
    if not ranked or ranked[0][0] < _LEAST_SHARE:
        return None
    best, page = ranked[0]
    second = ranked[1][0] if len(ranked) > 1 else 0
    is_clear = best > second if best == 1 else best >= second + _LEAD
    return page.model_copy(update={"start": None}) if is_clear else None
