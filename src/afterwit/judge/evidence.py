"""All that a draft may rest on: the references' statements, and the figures in them."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import TYPE_CHECKING, Any

from afterwit.judge.figure_index import Given, Givens
from afterwit.judge.references import Reference, Statement, fingerprint, members_of, parse, statements
from afterwit.text import lexicon, markup
from afterwit.text.figures import Figure, figures
from afterwit.text.tokens import terms
from afterwit.text.unicode import language, plain

if TYPE_CHECKING:
    from afterwit.judge.overruling import Overruled, Overruling

_NEIGHBOURS = 12
_LARGEST = 1e15
_LONG_RECORDS = 1000  # characters


@dataclass
class Evidence:
    """It grows as a run goes on. `places` says in which statements each term stands.

    `beaten` is what `overruling` has taken out of the references, and `screened` has those that it was taken from.
    """

    overruling: "Overruling | None" = None
    beaten: list["Overruled"] = field(default_factory=list)
    screened: set[Reference] = field(default_factory=set)
    references: dict[Reference, None] = field(default_factory=dict)
    statements: list[Statement] = field(default_factory=list)
    places: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    given: Givens = field(default_factory=Givens)
    columns: list[list[float]] = field(default_factory=list)  # one field's values down a list, which may be summed
    counts: set[int] = field(default_factory=set)  # how many of something the data holds
    vocabulary: set[str] = field(default_factory=set)  # the terms of what is trusted
    users_vocabulary: set[str] = field(default_factory=set)
    scripts: set[bool] = field(default_factory=set)  # True if a trusted text is Chinese, and False if one is not
    _texts: list[str] = field(default_factory=list)
    _sizes: Counter[str] = field(default_factory=Counter)  # characters, by source
    _overruled: set[str] = field(default_factory=set)

    @property
    def trusted(self) -> bool:
        """Whether there is anything to check against. What users say is not that."""
        return bool(self._sizes.keys() - {"user"})

    @property
    def informed(self) -> bool:
        """Whether it sets out to hold all that the app may claim, as a system prompt alone does not."""
        return bool(self._sizes.keys() - {"user", "system_prompt", "decision"})

    @property
    def has_long_records(self) -> bool:
        """Whether tools have given far more than the judge's model can be shown."""
        return self._sizes["tool"] > _LONG_RECORDS

    def add(self, reference: Reference) -> None:
        rest, beaten = self.overruling.screen(reference) if self.overruling else (reference, [])
        self._add(rest)
        if not beaten:
            return
        self.screened.add(rest)
        self.beaten += [words for words in beaten if words not in self.beaten]
        for words in beaten:
            self._add(words.ruling)
        prevailing = self.prevailing
        for statement in self.statements:
            statement.prevails = statement.reference in prevailing

    @property
    def prevailing(self) -> set[Reference]:
        """The rulings that have beaten a passage."""
        return {words.ruling for words in self.beaten}

    def overruled_by(self, text: str) -> Statement | None:
        """The ruling that these very words have lost to, unless a reference that stands has them too."""
        bare = markup.bare(text) if self.beaten else ()
        rulings = [words.ruling for words in self.beaten if words.is_sure and markup.bare(words.text) == bare]
        if not rulings or any(known.rank and markup.bare(known.text) == bare for known in self.statements):
            return None
        own = (statement for statement in self.statements if statement.reference in rulings)
        return max(own, key=lambda statement: len(statement.terms.intersection(terms(text))), default=None)

    def _add(self, reference: Reference) -> None:
        # An empty result from a tool says something, and an empty retrieval does not.
        text = reference.text.strip("{}[], \n") if reference.source == "context" else reference.text
        if not text.strip() or reference in self.references:
            return
        self.references[reference] = None
        self._sizes[reference.source] += len(reference.text)
        first_new = len(self.statements)
        self._read(reference)
        if reference.fact and reference.source == "answer" and reference.fact.overrules:
            self._overruled |= reference.fact.overrules
            first_new = 0
        if not self._overruled:
            return
        # A passage that the owner has corrected counts for less than the correction.
        for statement in self.statements[first_new:]:
            if statement.reference.source != "answer" and fingerprint(statement.text) in self._overruled:
                statement.reference = replace(statement.reference, source="app")

    def is_overruled(self, statement: Statement) -> bool:
        return statement.reference.source == "app" and fingerprint(statement.text) in self._overruled

    def mentions(self, letters: str) -> bool:
        """Whether an identifier, or the end of one, stands anywhere, however it is punctuated."""
        pattern = re.compile(r"[\W_]{0,3}".join(map(re.escape, letters[:300])) + r"(?![a-z\d])")
        return any(pattern.search(text) for text in self._texts)

    def _read(self, reference: Reference) -> None:
        data = parse(reference.text)
        about = terms(reference.about, characters=True)
        vocabulary = self.users_vocabulary if reference.source == "user" else self.vocabulary
        vocabulary.update(about)
        self._texts.append(plain(f"{reference.about} {reference.text}").casefold())
        if reference.source != "user":
            self.scripts.add(language(reference.text) == "zh")
        first = len(self.statements)
        for statement in statements(reference, data):
            for term in statement.terms.union(about, statement.under.terms if statement.under else ()):
                self.places[term].append(len(self.statements))
            self.statements.append(statement)
            self.given.extend(_in_record(statement) if statement.is_data else _in_prose(statement))
            vocabulary.update(statement.terms)
            if statement.reference.source == "tool" and len(self.statements) == first + 1:
                # A result is about the day, the hour or the amount that it was asked for.
                self.given.extend(Given(figure, statement, "") for figure in figures(reference.about))
        if data is not None:
            self._count(data, reference)

    def _count(self, data: Any, reference: Reference) -> None:
        waiting = [data]
        while waiting:
            members = members_of(waiting.pop())
            waiting += [member for member in members if isinstance(member, dict | list)]
            self.counts.add(len(members))
            self._add_totals([member for member in members if isinstance(member, dict)], reference)

    def _add_totals(self, records: list[dict[str, Any]], reference: Reference) -> None:
        for key in dict.fromkeys(key for record in records for key in record):
            column = [record[key] for record in records if isinstance(record.get(key), int | float)]
            if column and all(isinstance(value, bool) for value in column):
                self.counts |= {sum(column), len(column) - sum(column)}
                tally = Statement(f"{key}: {sum(column)} of {len(column)}", reference, is_data=True)
                self.given.extend([Given(Figure(0, 0, "number", sum(column), sum(column)), tally, key, is_tally=True)])
            elif len(column) > 1:
                self.columns.append([float(value) for value in column if abs(value) < _LARGEST])


def _in_prose(statement: Statement) -> Iterator[Given]:
    stated = figures(statement.text)
    # An owner who corrects a figure often names the wrong one too.
    corrects = statement.reference.source in ("answer", "decision", "owner") and len(stated) > 1
    for figure in stated:
        label = around(statement.text, figure, stated)
        yield Given(figure, statement, label, is_former=corrects and is_former(statement.text, figure))


def _in_record(statement: Statement) -> Iterator[Given]:
    for label, value in statement.fields:
        for member in members_of(value):
            yield from (Given(figure, statement, label) for figure in _in_field(label, member))


def _in_field(label: str, value: Any) -> Iterator[Figure]:
    """Data keeps a number's unit in the field's name, if anywhere."""
    if isinstance(value, str):
        yield from figures(value)
    elif type(value) in (int, float) and abs(value) < _LARGEST:
        amounts = [value / 100, value] if isinstance(value, int) and lexicon.IN_CENTS.search(label) else [value]
        yield from (Figure(0, 0, "number", amount, amount) for amount in amounts)
        if unit := lexicon.FIELD_UNIT.search(label):
            yield from figures(f"{value} {unit[0]}")


def around(text: str, figure: Figure, others: list[Figure]) -> str:
    """The clause that a figure stands in. "A takes 3 days and B 5" is cut at the "and"."""
    cuts = [0, *(match.end() for match in lexicon.CLAUSE_END.finditer(text)), len(text)]
    start, end = next(span for span in pairwise(cuts) if span[0] <= figure.start < span[1])
    end = max(end, figure.end)
    at = bisect_left(others, figure.start, key=lambda known: known.start)
    for other in others[max(0, at - _NEIGHBOURS) : at + _NEIGHBOURS]:  # or a table of figures would take minutes
        if other.kind == figure.kind and start <= other.start < figure.start:
            joint = lexicon.JOINT.search(text[other.end : figure.start])
            start = other.end + joint.end() if joint else start
        elif other.kind == figure.kind and figure.end <= other.start < end:
            joint = lexicon.JOINT.search(text[figure.end : other.start])
            end = figure.end + joint.start() if joint else end
    return text[start:end]


def is_former(text: str, figure: Figure) -> bool:
    return bool(lexicon.FORMER.search(plain(text[max(0, figure.start - 30) : figure.start])))
