"""A stretch of a page, and how a text is known again in other markup."""

import html
import re
from dataclasses import dataclass
from datetime import datetime

from afterwit.review.causes.result import Place
from afterwit.text.figures import squash
from afterwit.text.unicode import language

_MARKUP = re.compile(
    r"</?[A-Za-z][^<>]{0,500}>|(?<=\])\([^()\s]*(?: \"[^\"]*\")?\)|^[ \t]*\d{1,2}[.)](?= )", re.MULTILINE
)
_RUN = {"en": 12, "zh": 5}  # letters in a row, which two texts seldom share by chance


@dataclass(frozen=True)
class Excerpt:
    """`page` has no quote. Its `start` is where `text` starts in the document, if it is a stretch of one.

    `added_at` is when it was written into a page that the bank already had.
    """

    text: str
    page: Place
    added_at: datetime | None = None

    @property
    def topic(self) -> str:
        """What it stands under, without which a sentence may not say what it is about."""
        title, heading = self.page.title or "", self.page.heading or ""
        return heading if heading.startswith(title) else f"{title} {heading}".strip()


def letters(text: str) -> str:
    """Without its markup, spacing and punctuation."""
    return squash(html.unescape(_MARKUP.sub(" ", text)))


def runs_of(text: str) -> set[str]:
    """Each short run of its letters. A text that is too short to be known by has none."""
    bare, size = letters(text), _RUN[language(text)]
    return {bare[start : start + size] for start in range(len(bare) - size + 1)}


def share_in(runs: set[str], text: str) -> float:
    bare = letters(text)
    return sum(run in bare for run in runs) / max(1, len(runs))
