"""The ways in which one line of an entry could be read, each with the log of its chance.

A line is cut into atoms at its separators. Some cuts are sure, and at others the atoms may be one name.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from afterwit.packs.resume import months
from afterwit.packs.resume.reader import kinds, names
from afterwit.packs.resume.reader.layout import Line
from afterwit.packs.resume.reader.words import Span, Words, brackets
from afterwit.text.unicode import HAN, han_count

WHERE, WHAT = "where", "what"  # an employer and a title; a school and a degree; a project's employer and its name
PLACE, ASIDE, LABEL = "place", "aside", "label"

_SURE_CUT = re.compile(
    r"(?<=大学|学院|学校|中学)(?=\w{2,12}专业)|\s*[|\t•·▪◆●■]\s*|\s{2,}"
    r"|\s[-–—/@]{1,2}\s|\s*—+\s*|\s*(?:;|。)\s*|(?<=[a-z]{3})\.”? (?=[A-Z])"
)
_HAN_GAP = rf"(?<=[{HAN})]) (?=\S)|(?<=[^\s,:]) (?=[{HAN}])"
_WORKED = r"(?i:(?:(?:currently|presently|previously|i) )?(?:work(?:ed|ing)?|employed|serv(?:ed|ing)|associated) )"
_JOINING = (
    rf"(?:,? (?:at|@|for|with|from|as an?|as)|^{_WORKED}(?:with|at|for|in|as an?|as)|^A(?:s an?|t)) (?=[A-Z\d{HAN}])|@"
)
_JOINING_CHINESE = (
    r"(?:就[职读]|任职|供职|毕业)于|(?<![\w])[在于]|,?(?:担任|(?<=[\w,)])任(?![课务])(?=\w{2})(?<![主责]任))"
)
_MAYBE_CUT = re.compile(
    rf"{_JOINING}|{_JOINING_CHINESE}|\s*[,:]\s*|{_HAN_GAP}|(?<=[{HAN}])[-/](?=[{HAN}A-Z])|(?<=[a-z.\d])-(?=[A-Z][a-z])"
)
_LENGTH = re.compile(
    r"(?i)(?<![\w.])(?:(?:less than a|\d{1,2}\+?) ?(?:years?|yrs?"
    r"|y)\b,?(?: ?(?:and )?\d{1,2} ?(?:months?|mths?|mos?|m)\b)?|\d{1,2} ?(?:months?|mths?|mos?)\b)"
    r"|(?:共|合计)?(?<![\d.])(?:\d{1,2} ?年(?:零? ?\d{1,2} ?个月|半)?|\d{1,2} ?个月)(?![\w])"
)
STATUS = re.compile(r"(?i)\b(?:expected|anticipated|in progress)\b(?: graduation| completion)?|预计(?:毕业)?|在读")
_BESIDE_DATES = re.compile(r"(?i)\b(?:graduated|finished|completed|awarded|class of|since|from)\W*$|[自从]$")
_MOST_ATOMS = 14
_MOST_READINGS = 10
_FLOOR = 0.004  # the least chance of any kind, since the model has not seen every name
_EDGES = ",:;-|。/~"

# The kinds of phrase that fill each role, and that may go on with its first atom.
_KINDS: dict[str, dict[str, tuple[str, ...]]] = {
    "work": {WHERE: ("employer", "school"), WHAT: ("title",)},
    "education": {WHERE: ("school",), WHAT: ("degree",)},
    "projects": {WHERE: ("employer", "school"), WHAT: ("project",)},
}
_GOING_ON: dict[str, tuple[str, ...]] = {
    WHERE: ("employer", "school"),
    WHAT: ("title", "other", "degree", "project", "heading:skills"),
}
# A name can be any words at all.
_LOOSE_WHERE = ("person", "project", "place", "other")
_LOOSE_WHAT = {True: ("other", "degree"), False: ("employer", "duty", "other", "title")}  # by whether it is a job's
_LABELLED = {"employer": WHERE, "institution": WHERE, "studyType": WHAT, "name": WHAT, "location": PLACE}


@dataclass(frozen=True)
class Date:
    """`typed` has its year, where its words leave that to the other end of their span."""

    words: Words
    typed: str


@dataclass(frozen=True)
class Reading:
    """What a line gives its entry. `body` is prose, and the line `is_labelled` if it says which fields it holds."""

    score: float = 0
    parts: tuple[tuple[str, Words], ...] = ()
    start: Date | None = None
    end: Date | None = None
    body: Words = field(default_factory=Words)
    is_labelled: bool = False
    has_length: bool = False

    def of(self, role: str) -> list[Words]:
        return [words for name, words in self.parts if name == role]


@dataclass(frozen=True)
class _Atom:
    """`joining` is the log of the chance that it is one name with the atom before it, or None if it cannot be."""

    start: int
    end: int
    joining: float | None
    role: str | None = None


def dates_in(words: Words) -> tuple[Span, Date, Date | None] | None:
    if not (found := months.find(words.text)):
        return None
    first, second = found.places
    end = Date(words[slice(*second)], found.end) if found.end and second else None
    return found.match.span(), Date(words[slice(*first)], found.start), end


def readings(line: Line, section: str, employers: Sequence[str] = ()) -> list[Reading]:
    """The likeliest few. One of them is that it is all prose."""
    words = line.words
    if line.label == "captions":
        return [Reading(parts=((LABEL, words),))]
    if line.label == "body":
        return [Reading(body=words)]
    found = list(_Cutter(line, section, employers).readings())
    if (dates := months.find(words.text)) and dates.match[0].isdigit():  # a lone year may be part of a name
        found += [
            replace(one, score=one.score - 1) for one in _Cutter(line, section, employers, has_dates=False).readings()
        ]
    found.sort(key=lambda reading: -reading.score)
    return [*found[:_MOST_READINGS], _as_prose(line)]


def is_like_a_name(text: str) -> bool:
    words = text.split()
    is_short = len(text) < 14 if han_count(text) else len(words) < 6 and not words[-1].islower()
    return is_short and not text.endswith((".", "。", ":", "：", ";", "；"))


def _log(chance: float) -> float:
    return math.log(min(1, chance) + _FLOOR)


def _prose(text: str) -> float:
    return kinds.chance(text, "achievement", "duty")


def _as_prose(line: Line) -> Reading:
    words = line.words
    caption, colon, _ = words.plain.replace("\t", ":").partition(":")
    label = names.label(caption) if colon else None
    if label == "body":
        return Reading(parts=((LABEL, words[: len(caption) + 1]),), body=words[len(caption) + 1 :].strip())
    dates = months.find(words.text)
    score = _log(_prose(words.text) + 0.8 * line.bullet + 0.6 * bool(colon and label in (None, "other")))
    # A span of dates is seldom in prose, and hardly ever at its start.
    if dates and dates.end:
        score -= 4 if dates.match.start() > 60 or len(words) - dates.match.end() > 60 > dates.match.start() > 3 else 8
    return Reading(
        score - 6 * ((label or line.label) not in (None, "other")) - 1.5 * bool(line.style and not line.bullet),
        body=words,
    )


class _Cutter:
    def __init__(self, line: Line, section: str, employers: Sequence[str], *, has_dates: bool = True) -> None:
        self.line, self.section, self.employers = line, section, employers
        self.words = line.words
        self.text = self.words.plain
        self.base = Reading(-line.bullet * (1 if is_like_a_name(self.text) else 2.5), is_labelled=bool(line.label))
        self.taken: list[Span] = []
        if has_dates:
            self._take_dates()
        self.atoms = self._labelled(self._atoms())

    def _take_dates(self) -> None:
        if found := dates_in(self.words):
            (first, last), start, end = found
            caption = names.label(re.split(r"[\t|]|  ", self.text[:first].strip())[-1]) or self.line.label
            self.base = replace(self.base, end=start) if caption == "end" else replace(self.base, start=start, end=end)
            self.taken.append((first, last))
            if lead := _BESIDE_DATES.search(self.text, 0, first):
                self._take(LABEL, lead.span())
            # A form has a caption for each of the two.
            if caption == "start" and not end and (later := self._later_date(last)):
                self.base = replace(self.base, end=later)
        elif present := re.search(r"(?:^|(?P<caption>[^\t:]+)[\t:]\s*)(?P<end>[^\t:]+)$", self.text):
            caption = names.label(present["caption"] or "") or self.line.label
            if caption == "end" and months.is_present(present["end"]):
                self.base = replace(self.base, end=Date(self.words[slice(*present.span("end"))], present["end"]))
                self.taken.append(present.span("end"))
        for status in STATUS.finditer(self.text) if self.section == "education" or self.base.start else ():
            self._take("status", status.span())
        for length in _LENGTH.finditer(self.text):
            if self._is_free(length.start()) and not re.match(r" ?[a-z]", self.text[length.end() :]):
                self._take(LABEL, length.span())
                self.base = replace(self.base, has_length=True)

    def _later_date(self, after: int) -> Date | None:
        last = re.search(r"[^\t:]+$", self.text[after:])
        typed = last[0].strip() if last else ""
        if last and (months.iso(typed) or months.is_present(typed)):
            self.taken.append((after + last.start(), len(self.text)))
            return Date(self.words[after + last.start() :].strip(), typed)
        return None

    def _take(self, role: str, span: Span) -> None:
        self.taken.append(span)
        self.base = replace(self.base, parts=(*self.base.parts, (role, self.words[slice(*span)])))

    def _is_free(self, at: int) -> bool:
        return not any(start <= at < end for start, end in self.taken)

    def _cuts(self) -> Iterator[tuple[int, int, float | None]]:
        """Each with the log of the chance that it is no cut. Brackets are entered only for the dates in them."""
        yield from ((start, end, None) for start, end in self.taken)
        closed = []
        for start, end in brackets(self.text):
            names_employer = not self.text[end : end + 1].isalpha() and self._is_employer(
                self.text[start + 1 : end - 1]
            )
            if names_employer or any(start <= first < end for first, _ in self.taken):
                yield from ((start, start + 1, None), (end - 1, end, None))
            else:
                closed.append((start, end))
                yield start, start, 2.0
        for pattern in (_SURE_CUT, _MAYBE_CUT):
            for cut in pattern.finditer(self.text):
                if not any(start < cut.start() < end for start, end in closed):
                    yield *cut.span(), self._joining(cut) if pattern is _MAYBE_CUT else _across(cut[0])
        for at in range(1, len(self.text) - 1):  # where bold ends, or begins
            around = self.words.at[at - 1 : at + 2]
            if self.text[at] == " " and min(around) >= 0 and around[2] - around[0] > 2:
                yield at, at + 1, -2.0

    def _joining(self, cut: re.Match[str]) -> float:
        mark = cut[0].strip()
        if not mark:  # Chinese puts a space beside a Latin word, and also between fields
            is_latin = han_count(self.text[cut.start() - 1 : cut.end() + 1]) != 2
            return (0.3 if is_latin else -1.5) + bool(re.search(r"[|\t·]", self.text))
        if mark == "-" and self.text[cut.end()].isascii():  # "Acme-Denver, CO", and not "Smith-Jones"
            return 2 - 5 * kinds.chance(self.text[cut.end() :].partition("\t")[0], "place")
        if mark.endswith("from"):
            return -3.0
        if mark == "at" and self.section == "education":  # "University of Texas at Austin"
            return 4 * kinds.chance(re.split(r"[,\t|(]", self.text[cut.end() :])[0], "place") - 1
        return {",": -0.2, ":": -2.0}.get(mark, -1.0)

    def _is_employer(self, text: str) -> bool:
        return self.section == "projects" and any(names.same_employer(text, name) for name in self.employers)

    def _atoms(self) -> list[_Atom]:
        atoms: list[_Atom] = []
        at, joining = 0, None
        for start, end, chance in sorted(
            [*self._cuts(), (len(self.text), len(self.text), None)], key=lambda cut: cut[:2]
        ):
            kept = Words.of(self.text[at:start], at).strip(_EDGES)
            kept = kept[1:].strip() if kept.text.startswith(". ") else kept
            if kept.has_word:
                atoms.append(_Atom(kept.at[0], kept.at[-1] + 1, joining))
                joining = chance
            else:
                joining = None if chance is None or joining is None else min(chance, joining)
            at = max(at, end)
        return atoms

    def _labelled(self, atoms: list[_Atom]) -> list[_Atom]:
        """A field's caption gives the next atom its role. Any other caption is an aside, with what follows it."""
        kept: list[_Atom] = []
        label = self.line.label
        for atom in atoms:
            own = names.label(self.text[atom.start : atom.end])
            after = self.text[atom.end :].lstrip(" ")
            if own in (None, "other") and self._is_caption(atom, is_known=bool(own)):
                kept.append(replace(atom, role=ASIDE, joining=None))
            elif own not in (None, "other", "body") and (after[:1] in (":", "\t") or not after.strip(": ")):
                self._take(LABEL, (atom.start, atom.end))
                self.base = replace(self.base, is_labelled=True)
                label = own
                continue
            elif not label and atom.joining is not None and kept and kept[-1].role == ASIDE:
                kept[-1] = replace(kept[-1], end=atom.end)
            else:
                kept.append(replace(atom, role=self._role(label), joining=None if label else atom.joining))
            label = None
        return kept

    def _is_caption(self, atom: _Atom, *, is_known: bool) -> bool:
        """Of something that is no field, such as whom the person reported to."""
        text = self.text[atom.start : atom.end]
        if not self.text[atom.end :].lstrip(" ").startswith(":") or not is_like_a_name(text):
            return False
        may_be_name = not 0 < han_count(text) < 7 and kinds.chance(text, "title", "employer", "school", "project") > 0.6
        return (
            is_known
            or self.base.is_labelled
            or not (may_be_name or self.base.start)
            or kinds.chance(text, "other", "duty") > 0.6
        )

    def _role(self, label: str | None) -> str | None:
        if label == "position":
            return WHAT if self.section == "work" else ASIDE
        if label in ("area", "other") or (label == "name" and self.section == "work"):
            return ASIDE
        return _LABELLED.get(label or "")

    def readings(self) -> Iterator[Reading]:
        """A few of the best are carried from atom to atom."""
        best: list[list[Reading]] = [[self.base]]
        atoms = self.atoms[:_MOST_ATOMS]
        for last in range(1, len(atoms) + 1):
            grown = [
                longer
                for first in self._starts(last)
                for shorter in best[first]
                for longer in self._grown(shorter, atoms[first:last])
            ]
            best.append(sorted(grown, key=lambda reading: -reading.score)[: 2 * _MOST_READINGS])
        if len(atoms) == len(self.atoms):
            yield from best[-1]
        # Prose may follow on the same line, once the dates are past.
        for at, atom in enumerate(self.atoms[: len(best)]):
            rest = self.words[atom.start :]
            if all(end <= atom.start for _, end in self.taken) and (at or self.taken) and self._may_start_prose(atom):
                gain = _log(_prose(rest.text)) - 0.5
                yield from (replace(head, score=head.score + gain, body=rest) for head in best[at])

    def _may_start_prose(self, atom: _Atom) -> bool:
        return (
            bool(re.search(r"(?:[.。:;|\t–—-]|[\d)],)\s*$", self.text[: atom.start]))
            and len(self.text) - atom.start > 8
        )

    def _starts(self, last: int) -> Iterator[int]:
        for first in reversed(range(max(0, last - 4), last)):
            yield first
            if self.atoms[first].joining is None:
                return

    def _grown(self, shorter: Reading, atoms: list[_Atom]) -> Iterator[Reading]:
        words = self.words[atoms[0].start : atoms[-1].end]
        for role in [atoms[0].role] if atoms[0].role else (WHERE, WHAT, PLACE, ASIDE):
            if role not in (WHERE, WHAT) or not shorter.of(role):
                yield replace(
                    shorter, score=shorter.score + self._score(role, atoms), parts=(*shorter.parts, (role, words))
                )

    def _score(self, role: str, atoms: list[_Atom]) -> float:
        """Each atom counts once however they are joined, so that readings of few and of many parts compare."""
        whole = self._chance(role, self.text[atoms[0].start : atoms[-1].end])
        score = sum(atom.joining or 0 for atom in atoms[1:])
        score += sum(self._comma(role, atom) for atom in atoms[1:] if self.text[: atom.start].rstrip().endswith(","))
        for at, atom in enumerate(atoms):
            text = self.text[atom.start : atom.end]
            own = max(self._chance(role, text), whole / 2 if role == PLACE and len(text.split()) < 3 else 0)
            if at and role in _GOING_ON:
                own = max(own, kinds.chance(text, *_GOING_ON[role]), text.startswith("("))
                score -= 2 * kinds.chance(text, "place") * (not text.startswith("("))
            score += (0 if not at else _log(own)) if atoms[0].role else (_log(own) + _log(whole)) / 2
        return score

    def _comma(self, role: str, atom: _Atom) -> float:
        """A title often goes on after a comma. An employer does only with its legal form, or as a list of partners."""
        text = self.text[atom.start : atom.end]
        if role == WHERE:
            return 1.5 if names.LEGAL_FORM.match(text) or " & " in text else -1.5
        if role != WHAT or han_count(text):
            return 0
        return 1.6 - 4 * kinds.chance(text, "employer", "school", "person")

    def _chance(self, role: str, text: str) -> float:
        text = re.sub(r"(?<=.) ?\([^()]*\)$", "", text).strip("()[]【】")
        if role == PLACE:
            return kinds.chance(text, "place") + 0.2 * kinds.chance(text, "employer", "person") * (
                len(text.split()) < 3
            )
        if role == ASIDE:
            spare = {
                "work": 0.1 * kinds.chance(text, "degree", "project"),
                "education": 0.6 * kinds.chance(text, "degree"),
                "projects": kinds.chance(text, "title"),
            }
            return kinds.chance(text, "other") + 0.4 * kinds.chance(text, "duty") + spare[self.section]
        if role == WHERE and self.section == "projects":
            return 1 if self._is_employer(text) else 0.2 * kinds.chance(text, "employer")
        loose = _LOOSE_WHERE if role == WHERE else _LOOSE_WHAT[self.section == "work"]
        share = 0.4 if role == WHERE else 0.15
        return kinds.chance(text, *_KINDS[self.section][role]) + share * kinds.chance(text, *loose)


def _across(mark: str) -> float | None:
    """A dash or a slash between spaces may stand inside a title, though it seldom does."""
    return -1.5 if mark.strip() in ("-", "–", "/", ".") else None
