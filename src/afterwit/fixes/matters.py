"""Joins the leads that show one thing, however many runs, wordings, answers or pages show it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import combinations

from afterwit.fixes import page_text, rewriting
from afterwit.fixes.answers import Answer
from afterwit.fixes.faults import Cluster
from afterwit.fixes.leads import Lead, Readings
from afterwit.fixes.log_pages import COMPARED
from afterwit.fixes.shelf import Shelf
from afterwit.judge.references import fingerprint, words
from afterwit.records import digest
from afterwit.review.causes.result import Kind, Place

_WHOLE = (0, 10**9)
_WHOLE_ANSWER = 3  # words of an answer that is the same entry whatever was asked


@dataclass
class Clue:
    """A lead, with where it came from. Clues that share one of their `ties` are one matter.

    `faults` are the keys of the wrong answers that it stands for. `answer` is the origin of the owner's.
    """

    lead: Lead
    origin: str
    ties: list[Hashable]
    answer: str | None = None
    right: str | None = None
    cluster: str | None = None
    faults: list[str] = field(default_factory=list)
    question_id: str | None = None  # of a conflict that waits for its answer
    is_settled: bool = False

    @property
    def is_contested(self) -> bool:
        return self.lead.kind in ("stale", "conflict")

    @property
    def span(self) -> tuple[int, int]:
        """The words of its sentence that are wrong."""
        edit = self.lead.edit
        return page_text.changed_words(edit.old, edit.new)[:2] if edit and edit.wording == "figure" else _WHOLE


@dataclass
class Matter:
    """Its clues are in the order in which the owner's answers count."""

    clues: list[Clue]

    def of(self, *kinds: Kind) -> list[Clue]:
        return [clue for clue in self.clues if clue.lead.kind in kinds]

    @property
    def keys(self) -> list[str]:
        """By which it is known again. Its sentences' are without their page, which a log may name otherwise."""
        kind = "contested" if self.of("stale", "conflict") else self.clues[0].lead.kind
        ties = {tie for clue in self.clues for tie in clue.ties if isinstance(tie, str)}
        placed = (clue for clue in self.clues if clue.lead.place and clue.lead.place.quote)
        sentences = {f"sentence {fingerprint(clue.lead.place.quote)} {clue.span}" for clue in placed if clue.lead.place}
        return [digest(kind, key)[:12] for key in (*sorted(sentences), *sorted(ties))]


def spot(place: Place) -> tuple[str | None, str]:
    return place.document or place.name, fingerprint(place.quote)


def of_answers(shelf: Shelf, readings: Readings, origins: list[str], lessons: list[Answer]) -> Iterator[Clue]:
    """`origins` and `lessons` are in the order in which they count."""
    by_origin = {lesson.origin: lesson for lesson in lessons}
    for rank, origin in enumerate(origins):
        if not (reading := readings.of.get(origin)):
            continue
        lesson = by_origin.get(origin)
        ties: list[Hashable] = [f"answer {origin}"]
        if lesson and lesson.question_id:
            ties.append(f"question {lesson.question_id}")
        for lead in reading.leads:
            if _stands(shelf, lead) and not _is_upheld(lead, lessons[:rank]):
                yield Clue(lead, origin, list(ties), origin, reading.right)


def _stands(shelf: Shelf, lead: Lead) -> bool:
    """A log's passage no longer does once its page is loaded, or is given in a new version."""
    quoted = [place for place in (lead.place, lead.rival) if place and place.quote and not place.document]
    return all(map(shelf.holders, quoted))


def _is_upheld(lead: Lead, later: list[Answer]) -> bool:
    """Whether the page says what the owner has answered since."""
    if not lead.place:
        return False
    about = words(f"{lead.place.title or ''} {lead.place.quote}")
    for answer in later:
        is_undone = not lead.edit or not rewriting.says(lead.edit.new, answer.right)
        if (
            rewriting.says(lead.place.quote, answer.right)
            and is_undone
            and about & words(f"{answer.asked} {answer.right}")
        ):
            return True
    return False


def of_log(shelf: Shelf, readings: Readings) -> Iterator[Clue]:
    for key in shelf.logged:
        reading = readings.of.get(COMPARED + key)
        for lead in reading.leads if reading else []:
            if lead.place and lead.rival and _stands(shelf, lead):
                tie = f"pair {pair_of(lead)}"
                yield Clue(lead, COMPARED + key, [tie])
                yield Clue(lead.model_copy(update={"place": lead.rival, "rival": lead.place}), COMPARED + key, [tie])


def pair_of(lead: Lead) -> str:
    return digest(sorted(fingerprint(place.quote) for place in (lead.place, lead.rival) if place))[:12]


def of_faults(
    shelf: Shelf, readings: Readings, clusters: list[Cluster], answers: set[str], lessons: list[Answer]
) -> Iterator[Clue]:
    """`answers` are the origins of those that stand."""
    ranks = {lesson.origin: rank for rank, lesson in enumerate(lessons)}
    for cluster in clusters:
        clues = []
        for origin in filter(readings.of.__contains__, cluster.read):
            reading = readings.of[origin]
            answer, right = (reading.answer, reading.right) if reading.answer in answers else (None, None)
            for lead in reading.leads:
                later = lessons[: ranks.get(answer or "")]
                is_void = lead.kind == "stale" and (not answer or _is_upheld(lead, later))
                if _stands(shelf, lead) and not is_void:
                    ties = _ties(lead, cluster.name, answer, right)
                    clues.append(Clue(lead, origin, ties, answer, right, cluster.name, [origin]))
        # The runs that were not read count with most of those that were.
        kinds = Counter(clue.lead.kind for clue in clues)
        if clues and 2 * max(kinds.values()) > len(cluster.read):
            max(clues, key=lambda clue: kinds[clue.lead.kind]).faults += cluster.unread
        yield from clues


def _ties(lead: Lead, cluster: str, answer: str | None, right: str | None) -> list[Hashable]:
    """A wrong answer that the owner has corrected belongs with the pages which that correction makes stale."""
    if lead.kind in ("stale", "missing") or not lead.place:
        ties: list[Hashable] = [f"answer {answer}"] if answer else []
        if lead.kind == "missing":
            ties.append(f"missing {cluster}")
        if lead.kind == "missing" and right and len(words(right)) >= _WHOLE_ANSWER:
            ties.append(f"entry {fingerprint(right)}")
        return ties
    page, sentence = spot(lead.place)
    return [f"{lead.kind} {cluster} {page}", (lead.kind, page, sentence)]


def joined(clues: list[Clue]) -> list[Matter]:
    contested = defaultdict(list)
    for clue in clues:
        if clue.is_contested and clue.lead.place:
            contested[spot(clue.lead.place)].append(clue)
    for on_one_sentence in contested.values():
        spans = {clue.span for clue in on_one_sentence}
        overlaps = [(one, other) for one, other in combinations(sorted(spans), 2) if other[0] < one[1]]
        for clue in on_one_sentence:
            shared = [(clue.span, clue.span), *(pair for pair in overlaps if clue.span in pair)]
            clue.ties += [(id(on_one_sentence), pair) for pair in shared]
    # A sentence that is wrong, or disputed, was neither misread nor wanted.
    kept = [
        clue
        for clue in clues
        if clue.lead.kind not in ("misread", "not_retrieved")
        or not clue.lead.place
        or spot(clue.lead.place) not in contested
    ]
    return [Matter(group) for group in _connected(kept)]


def _connected(clues: list[Clue]) -> Iterable[list[Clue]]:
    holders = defaultdict(list)
    for number, clue in enumerate(clues):
        for tie in clue.ties:
            holders[tie].append(number)
    seen: set[int] = set()
    for first in range(len(clues)):
        if first in seen:
            continue
        group = [first]
        seen.add(first)
        for number in group:  # it grows as it is walked
            tied = {other for tie in clues[number].ties for other in holders.pop(tie, [])} - seen
            group += tied
            seen |= tied
        yield [clues[number] for number in sorted(group)]
