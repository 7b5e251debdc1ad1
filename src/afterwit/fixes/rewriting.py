"""The smallest change that makes a page's sentence agree with the owner's answer."""

import re
from dataclasses import dataclass

from afterwit.context import Context
from afterwit.fixes import figure_swaps, page_text
from afterwit.fixes.records import Wording
from afterwit.judge.assessment import FAULT, SentenceReading
from afterwit.judge.claims import all_agree, claims
from afterwit.judge.evidence import Evidence
from afterwit.judge.outcomes import Outcome
from afterwit.judge.pipeline import assess
from afterwit.judge.references import Reference, words
from afterwit.text.figures import figures, squash
from afterwit.text.tokens import terms
from afterwit.text.unicode import HAN, language

_MOST_TRIED = 3
_LONGEST_ANSWER = 300  # characters, beyond which only its nearest sentence is used
_WHOLE_ANSWER = 2  # words of an answer that can stand in a page
_YES_OR_NO = re.compile(
    r"(?i)(?:(?:yes|no|nope|not any ?more|not now)[,.!:;] +"
    r"|(?:不?是的?|不?[对能行会要]|不?可以|没?有|不)[的了]?[，。！])+(?=\w)"
)
_LABEL = re.compile(r"(?:\*\*[^*\n]{1,40}\*\*[:：]? ?|(?:[^\W\d]+ ?){1,3}(?:: |：))(?=\S)")
_CELL = re.compile(r"(?<=\|)(?:\\\||[^|])+")
_CLAUSE = re.compile(r"[^;；，\s][^;；，]*")  # an English comma may stand inside a clause
_PAUSE = re.compile(r"[,;:.!] |[，；：。！]")


@dataclass(frozen=True)
class Mending:
    """`old` is a sentence, a bullet or a table's row. `setting` is the headings over it, and `header` its table's."""

    ctx: Context
    old: str
    right: str
    asked: str
    setting: str = ""
    header: str = ""
    is_ruled: bool = False  # whether the owner has ruled against this very sentence

    def mended(self) -> tuple[str, Wording] | None:
        """None if the answer cannot take the sentence's place."""
        for swapped in figure_swaps.swaps(self.old, self.right, self.asked, self.header)[:_MOST_TRIED]:
            if self.is_right(swapped):
                return swapped, "figure"
        if not (self.is_ruled or self._nearness(self.old)):  # it would lose a sentence on the judge's word alone
            return None
        new = self._in_row() if self.old.startswith("|") else self._in_prose()
        return (new, "owner") if new and squash(new) != squash(self.old) else None

    def is_right(self, new: str) -> bool:
        """The owner may say more than a page does, so only a contradiction counts against it."""
        evidence = Evidence()
        columns = len(_CELL.findall(self.header))
        table = f"{self.header}\n|{'---|' * columns}\n" if self.header else ""
        evidence.add(Reference(table + page_text.unwrapped(new), "context", topic=self.setting))
        readings = assess(self._point, self.asked, evidence, self.ctx.judge.get()).readings
        return not any(map(_is_contradicted, readings))

    @property
    def _point(self) -> str:
        """Without what leads up to its first new figure, such as "That has doubled"."""
        news = figure_swaps.new_figures(self.old, self.right)
        if not news:
            return self.right
        start = max((pause.end() for pause in _PAUSE.finditer(self.right, 0, news[0].start)), default=0)
        after = _PAUSE.search(self.right, news[-1].end)
        return self.right[start : after.start() if after else None]

    def _in_prose(self) -> str | None:
        label = _LABEL.match(self.old)
        answer = self._answer()
        if label and not words(label[0]) & words(answer):
            return label[0] + self._ended(answer, capital=self.old[label.end()].isupper())
        if not stands_in_a_page(answer):
            return None
        start, end = self._stretch()
        if end == len(self.old):
            return self.old[:start] + self._ended(answer, capital=not start)
        answer = answer if start else answer[0].upper() + answer[1:]
        return self.old[:start] + answer.rstrip(".。") + self.old[end:]

    def _stretch(self) -> tuple[int, int]:
        """The clauses that the answer is about. Those around them stay, if it leaves them true."""
        near = [clause for clause in _CLAUSE.finditer(self.old) if self._nearness(clause[0])]
        if not near:
            return 0, len(self.old)
        start, end = near[0].start(), near[-1].end()
        kept = self.old[:start] + self.old[end:]
        return (start, end) if kept and self.is_right(kept) else (0, len(self.old))

    def _in_row(self) -> str | None:
        """In the one cell that it is about. The first names the row."""
        cells = list(_CELL.finditer(self.old))[1:]
        titles = _CELL.findall(self.header)[1:]
        nearness = [self._nearness(f"{title} {cell[0]}") for title, cell in zip(titles, cells, strict=False)]
        if len(cells) != 1 and (not nearness or nearness.count(max(nearness)) > 1):
            return None
        cell = cells[nearness.index(max(nearness))] if len(cells) > 1 else cells[0]
        answer = self._answer().rstrip(".。").replace("|", "\\|")
        return (
            self.old[: cell.start()] + cell[0].replace(cell[0].strip() or cell[0], answer, 1) + self.old[cell.end() :]
        )

    def _nearness(self, text: str) -> int:
        return len(set(terms(text)) & set(terms(f"{self.asked} {self.right}")))

    def _answer(self) -> str:
        answer = one_line(self.right)
        if len(answer) > _LONGEST_ANSWER:
            own = set(terms(self.old))
            answer = max((claim.text for claim in claims(answer)), key=lambda text: len(own.intersection(terms(text))))
        if answer.startswith("|"):  # the row that won a conflict
            first, *others = (cell.strip() for cell in _CELL.findall(answer))
            return f"{first}：{'，'.join(others)}" if language(answer) == "zh" else f"{first}: {', '.join(others)}"
        return without_yes_or_no(answer)

    def _ended(self, answer: str, *, capital: bool) -> str:
        """With a full stop if the page has one there."""
        answer = answer[:1].upper() + answer[1:] if capital else answer
        if not re.search(r"[.!。！]\W*$", self.old):
            return answer.rstrip(".。")
        return answer if answer[-1] in ".!。！" else answer + ("。" if language(answer) == "zh" else ".")


def _is_contradicted(reading: SentenceReading) -> bool:
    return reading.chance >= FAULT and reading.fault == Outcome.CONTRADICTED


def one_line(text: str) -> str:
    return " ".join(re.sub(rf"(?<=[{HAN}，。])\s*\n\s*(?=[{HAN}])", "", text).split())


def without_yes_or_no(answer: str) -> str:
    opening = _YES_OR_NO.match(answer)
    return answer[opening.end() :] if opening and stands_in_a_page(answer[opening.end() :]) else answer


def stands_in_a_page(answer: str) -> bool:
    """As "19:30" and "Not any more" do not."""
    opening = _YES_OR_NO.match(f"{answer.rstrip('.。!！')}. x")
    is_only_yes_or_no = bool(opening) and not squash(answer[opening.end() if opening else 0 :])
    return not is_only_yes_or_no and sum(term.isalpha() for term in terms(answer)) >= _WHOLE_ANSWER


def says(sentence: str, right: str) -> bool:
    """Whether a sentence plainly has the answer already: its very words, or all of its figures."""
    told = figures(right)
    has_words = squash(right) in squash(sentence) and stands_in_a_page(right)
    return has_words or (bool(told) and all_agree(told, figures(sentence)))
