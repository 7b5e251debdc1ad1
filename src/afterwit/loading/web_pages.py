"""A web page's main content as Markdown, and what its head says of it.

Trafilatura finds where the content is. Its own rendering drops notes, short lines and accordions' headings, which a
help page cannot spare, so all that stands in that place is kept.
"""

import copy
import json
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any, NamedTuple

from afterwit.memory.retain import files
from afterwit.text import boilerplate

Element = Any  # lxml's

_UNREAD = "//script | //style | //template | //noscript | //svg | //iframe | //select | //del | //s | //strike"
_LANDMARKS = (
    "//nav | //footer[not(ancestor::blockquote)] | //dialog | //aside[not(ancestor::article or ancestor::main)]"
    " | //*[@role='navigation' or @role='contentinfo' or @role='search' or @role='dialog' or @role='alertdialog']"
)
_CONTENT = "self::main or self::article or @role='main'"
# By a class or an id. Within the content, "cookie" and "footer" may be what a section is about.
_AROUND = re.compile(r"(?i)cookie|consent|gdpr|onetrust|cc-window|(?<!card-)footer|copyright|newsletter|navbar")
_WIDGET = re.compile(
    r"(?i)breadcrumb|headerlink|hash-link|sr-only|visually-hidden|skip-(?:link|nav)|(?:cookie|consent)[-_]?(?:banner|bar)"
    r"|(?:related|recent)[-_](?:articles|posts)|article[-_](?:votes|comments|feedback|subscribe)"
)
_TOGGLES = "//summary | //button[@aria-expanded or @aria-controls or @data-toggle or contains(@class, 'accordion')]"
_LINES = "//body//*[self::p or self::div][not(.//p or .//div or .//br or .//li or .//table)]"
_LAYOUT_TABLES = "//table[not(./tr/th or ./*/tr/th) and (.//table or .//h1 or .//h2) or @role='presentation']"
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_HOLDERS = ("div", "section", "article", "main", "td", "body")
_TELLING = 4  # letters, for a text to show where the content is
_LEAST_SHARE = 0.25  # of the text outside links that is left once the furniture has gone
_WIDEST_SPAN = 50
_SITE_NAME = re.compile(r" [|–—·] .*|[|｜_].*| - (?!.* - ).*")


class WebPage(NamedTuple):
    """`described` holds its meta tags and structured data. `whole` is all its text, where a dateline may be."""

    text: str
    title: str
    address: str | None
    described: dict[str, Any]
    whole: str


def read(html: str) -> WebPage:
    import lxml.html

    parser = lxml.html.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    tree = lxml.html.document_fromstring(f"{html}<p></p>".encode(errors="replace"), parser)  # it refuses an empty one
    described = _described(tree)
    addresses = [*tree.xpath("//link[@rel='canonical']/@href"), described.get("og:url", "")]
    address = next((str(url) for url in addresses if url.startswith(("http://", "https://"))), None)
    named = _SITE_NAME.sub("", _words(tree.find(".//title")))
    _drop(tree.xpath(_UNREAD))
    whole = _markdown(tree)
    _drop_furniture(tree, f"{_words(tree.find('.//h1'))} {named}")
    _unfold(tree)
    content = _content(tree)
    title = _words(content.find(".//h1")) or named.strip()
    _fill_merged_cells(content)
    return WebPage(_markdown(content), title, address, described, whole)


def _markdown(element: Element) -> str:
    import lxml.html

    return files.markdown_of(lxml.html.tostring(element, encoding="unicode", with_tail=False))


def _words(element: Element | None) -> str:
    return "" if element is None else " ".join(element.text_content().split())


def _letters(text: str) -> str:
    return re.sub(r"[\W_]+", "", text)


def _described(tree: Element) -> dict[str, Any]:
    described: dict[str, Any] = {}
    for script in tree.xpath("//script[@type='application/ld+json']/text()"):
        with suppress(ValueError, RecursionError):
            data = json.loads(script)
            things = data.get("@graph", [data]) if isinstance(data, dict) else data
            for thing in things if isinstance(things, list) else []:
                if isinstance(thing, dict) and re.search("Article|Page|Posting|HowTo", str(thing.get("@type"))):
                    described |= {name: thing[name] for name in ("dateModified", "datePublished") if name in thing}
    for element in tree.xpath("//meta[@content] | //*[@itemprop='dateModified' or @itemprop='datePublished']"):
        name = element.get("property") or element.get("name") or element.get("itemprop") or ""
        described.setdefault(name, element.get("content") or element.get("datetime") or _words(element))
    return described


def _drop(elements: list[Element]) -> None:
    for element in elements:
        if element.getparent() is not None and element.tag != "body":
            element.drop_tree()


def _drop_furniture(tree: Element, title: str) -> None:
    furniture = tree.xpath(_LANDMARKS)
    for element in tree.xpath("//body//*[@class or @id]"):
        # A heading's id, and its section's, is made of its words.
        is_section = element.tag in _HEADINGS or (len(element) > 0 and element[0].tag in _HEADINGS)
        names = f"{element.get('class', '')} {'' if is_section else element.get('id', '')}"
        if _WIDGET.search(names) or (_AROUND.search(names) and not element.xpath(f"ancestor::*[{_CONTENT}]")):
            furniture.append(element)
    furniture += [line for line in tree.xpath(_LINES) if boilerplate.is_furniture(_words(line), title)]
    furniture += filter(_is_menu, tree.xpath("//ul | //ol"))
    _drop([element for element in furniture if not element.xpath(f"descendant-or-self::*[self::h1 or {_CONTENT}]")])


def _is_menu(listing: Element) -> bool:
    """Whether it is only links to other pages. A phone number or an e-mail address is content."""
    links = listing.xpath(".//a[@href and not(starts-with(@href, 'tel:') or starts-with(@href, 'mailto:'))]")
    opens_panels = listing.xpath(".//a[@aria-expanded or @data-toggle or @data-bs-toggle]")
    return not opens_panels and _letters("".join(map(_words, links))) == _letters(_words(listing))


def _unfold(tree: Element) -> None:
    """What opens an accordion's panel is that panel's heading. Other buttons say nothing."""
    level = 2
    toggles = {toggle for toggle in tree.xpath(_TOGGLES) if not toggle.xpath("ancestor::header[not(.//h1)]")}
    for element in list(tree.iter(*_HEADINGS, "summary", "button")):
        if element.tag in _HEADINGS:
            level = min(6, int(element.tag[1]) + 1)
        elif next(element.iterancestors(*_HEADINGS), None) is not None:
            element.tag = "span"
        elif element in toggles:
            element.tag = "div" if next(element.iter(*_HEADINGS), None) is not None else f"h{level}"
    _drop(tree.xpath("//button"))
    for table in tree.xpath(_LAYOUT_TABLES):
        for element in (table, *table.xpath("./tr | ./*/tr | ./tr/* | ./*/tr/*")):
            element.tag = "div"
    for element in tree.iter("details", "form"):
        element.tag = "div"
    for element in tree.iter():
        for hiding in ("style", "hidden", "aria-hidden"):
            element.attrib.pop(hiding, None)


@cache
def _extractor() -> Callable[[Element], str | None]:
    with warnings.catch_warnings(action="ignore"):  # about proxies for its downloads, which are not used
        import trafilatura
        from trafilatura.settings import use_config

    settings = copy.deepcopy(use_config())
    settings["DEFAULT"]["MIN_EXTRACTED_SIZE"] = "1"  # or a short page is taken whole, with all that is around it
    return partial(trafilatura.extract, config=settings, fast=True, favor_recall=True, include_comments=False)


def _content(tree: Element) -> Element:
    """The smallest part that holds the page's heading, and the first and last words that the library keeps."""
    kept = _letters(_extractor()(copy.deepcopy(tree)) or "")
    texts = [text for text in tree.xpath("//body//text()") if len(_letters(text)) >= _TELLING]
    ends = [next((text for text in order if _letters(text) in kept), None) for order in (texts, texts[::-1])]
    marks = [text.getparent() if text.is_text else text.getparent().getparent() for text in ends if text is not None]
    if not marks:
        return tree
    marks += tree.xpath(f"//*[{_CONTENT}]//h1")[:1] or tree.xpath("//h1")[:1]
    chains = [[mark, *mark.iterancestors()] for mark in marks]
    shared = [element for element in chains[0] if all(element in chain for chain in chains)]
    declared = [element for element in shared if element.xpath(f"self::*[{_CONTENT}]")]
    holders = [element for element in shared if element.tag in _HOLDERS]
    if declared:
        return declared[0]
    # A stray line costs less than a lost page, so a small part is not trusted.
    is_trusted = holders and _prose_length(holders[0]) >= _LEAST_SHARE * _prose_length(tree)
    return holders[0] if is_trusted else tree


def _prose_length(element: Element) -> int:
    return sum(len(text.strip()) for text in element.xpath(".//text()[not(ancestor::a or ancestor::head)]"))


def _fill_merged_cells(content: Element) -> None:
    """A merged cell's words stand in each place that it covers, so that every row can be read alone."""
    for table in content.xpath(".//table[.//@rowspan or .//@colspan]"):
        above: dict[int, tuple[str, int]] = {}  # by column: a cell's words, and the rows that it has yet to cover
        for row in table.xpath("./tr | ./*/tr"):
            own = row.xpath("./td | ./th")[::-1]
            cells: list[str] = []
            while own or len(cells) in above:
                if len(cells) not in above:
                    cell = own.pop()
                    words = " ".join(_markdown(cell).split())
                    columns = range(len(cells), len(cells) + _span(cell, "colspan"))
                    above |= dict.fromkeys(columns, (words, _span(cell, "rowspan")))
                words, rows_left = above.pop(len(cells))
                if rows_left > 1:
                    above[len(cells)] = (words, rows_left - 1)
                cells.append(words)
            row.clear()
            for words in cells:
                row.append(row.makeelement("td"))
                row[-1].text = "".join(filter(str.isprintable, words))  # the library refuses control characters


def _span(cell: Element, name: str) -> int:
    given = cell.get(name, "").strip()[:4]
    return min(max(1, int(given)), _WIDEST_SPAN) if given.isdecimal() else 1
