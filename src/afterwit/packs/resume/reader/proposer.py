"""Has an LLM propose a resume's entries, as quotes. Code finds each quote in its line, so the model can add nothing."""

from pydantic import BaseModel

from afterwit.context import Context
from afterwit.packs.resume import months
from afterwit.packs.resume.reader import headings, pieces
from afterwit.packs.resume.reader.grouping import Entry
from afterwit.packs.resume.reader.pieces import Date
from afterwit.packs.resume.reader.words import Words, brackets
from afterwit.text.templates import from_data, render
from afterwit.text.unicode import locate

_MOST_TOKENS = 4000


class Quote(BaseModel):
    line: int
    quote: str


class Proposed(BaseModel):
    where: Quote | None = None
    what: Quote | None = None
    start: Quote | None = None
    end: Quote | None = None


class Structure(BaseModel):
    work: list[Proposed]
    education: list[Proposed] = []
    projects: list[Proposed] = []


def propose(ctx: Context, text: str, *, is_laid_out: bool) -> dict[str, list[Entry]]:
    """Those whose quotes all hold, by their kind. It raises `LLMFailed` if the LLM does."""
    sections = headings.sections(text, is_laid_out=is_laid_out)
    lines = [
        words for section in sections for words in (section.heading, *(line.words for line in section.lines)) if words
    ]
    asked = render("packs/resume/reader/proposer.jinja"), render("packs/resume/reader/lines.jinja", lines=lines)
    reply = ctx.chat().ask("extractor", Structure, *asked, max_tokens=_MOST_TOKENS)
    found: dict[str, list[Entry]] = {}
    for kind, proposals in reply:
        entries = filter(None, (_checked(proposal, lines) for proposal in proposals))
        found[kind] = list({(entry.what, entry.start): entry for entry in entries}.values())
    return found


def _checked(proposal: Proposed, lines: list[Words]) -> Entry | None:
    where, what = (_found(quote, lines) for quote in (proposal.where, proposal.what))
    start = _date(proposal.start, lines, is_end=False)
    end = _date(proposal.end, lines, is_end=True)
    parts = zip((proposal.where, proposal.what, proposal.start, proposal.end), (where, what, start, end), strict=True)
    overlaps = where and what and set(where.at) & set(what.at) - {-1}
    if any(quote and not part for quote, part in parts) or overlaps or not (where or what):
        return None
    return Entry(where=where, what=what, start=start, end=end)


def _found(quote: Quote | None, lines: list[Words]) -> Words | None:
    """Not one that starts or ends inside a word, or between brackets."""
    if not quote or not 0 < quote.line <= len(lines):
        return None
    line = lines[quote.line - 1]
    if not (span := locate(from_data(quote.quote), line.text)):
        return None
    is_cut = any(
        at and line.text[at - 1 : at + 1].isascii() and line.text[at - 1 : at + 1].isalnum()
        for at in span
        if at < len(line)
    )
    is_unbalanced = any((start < span[0] < end) != (start < span[1] < end) for start, end in brackets(line.plain))
    return None if is_cut or is_unbalanced else line[slice(*span)]


def _date(quote: Quote | None, lines: list[Words], *, is_end: bool) -> Date | None:
    """As code reads the span that it is in, so that "Jun" in "Jun – Aug 2019" has its year."""
    if not quote or not 0 < quote.line <= len(lines):
        return None
    typed = from_data(quote.quote).strip()
    dates = pieces.dates_in(lines[quote.line - 1])
    own = (dates[2] if is_end else dates[1]) if dates else None
    if own and own.words and (locate(typed, own.words.text) or locate(own.words.text, typed)):
        return own
    words = _found(quote, lines)
    is_date = words and (months.find(words.text) or (is_end and months.is_present(words.text)))
    return Date(words, words.text) if words and is_date else None
