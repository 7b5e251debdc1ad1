"""Which lines make up each job, degree or project. It searches for the reading of a whole section that is likeliest.

An entry should have a where, a what and dates, in the order that the others have them. Where another reading of a job
is nearly as likely, that is its `rival`, and the person is asked.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from afterwit.packs.resume.reader import kinds, pieces
from afterwit.packs.resume.reader.layout import Line
from afterwit.packs.resume.reader.pieces import ASIDE, PLACE, WHAT, WHERE, Date, Reading
from afterwit.packs.resume.reader.words import Words, brackets
from afterwit.text.unicode import han_count

_BEAM = 24
_HOPELESS = 12.0  # behind the best, a reading of the lines so far is dropped
_CLOSE = 1.0  # the log of the odds, within which another reading is a rival
_SAME_ORDER = 2.0
# What an entry loses for lacking each part.
_LACKING = {
    "work": {WHERE: 4.0, WHAT: 4.0, "dates": 4.0},
    "education": {WHERE: 3.0, WHAT: 2.0, "dates": 1.0},
    "projects": {WHERE: 0.5, WHAT: 5.0, "dates": 2.0},
}


@dataclass(frozen=True)
class Entry:
    """`read` has its lines, each with its reading. `employer` is from a line that it shares with other roles."""

    read: tuple[tuple[Line, Reading], ...] = ()
    where: Words | None = None
    what: Words | None = None
    start: Date | None = None
    end: Date | None = None
    has_body: bool = False
    order: str = ""  # of its parts, with a slash for each line's end
    employer: "Entry | None" = None
    rival: "Entry | None" = None
    place: Words | None = None  # that was cut from its name
    score: float = 0  # of its lines' readings alone

    def of(self, role: str) -> list[Words]:
        return [words for _, reading in self.read for words in reading.of(role)]

    @property
    def name(self) -> Words | None:
        return self.where or (self.employer.where if self.employer else None)

    @property
    def is_heading(self) -> bool:
        """Whether it is only an employer, over its roles."""
        return bool(self.where and not self.what)

    @property
    def may_have_more_roles(self) -> bool:
        return bool(self.employer) or self.order.startswith(("E/", "ED/", "DE/"))

    def takes(self, reading: Reading) -> bool:
        is_repeated = (self.where and reading.of(WHERE)) or (self.what and reading.of(WHAT))
        return not (is_repeated or (self.start and reading.start) or (self.end and reading.end))

    def having(self, line: Line, reading: Reading) -> "Entry":
        where, what = (next(iter(reading.of(role)), None) for role in (WHERE, WHAT))
        placed = {"E": where, "T": what, "D": reading.start and reading.start.words}
        order = "".join(
            sorted((part for part in placed if placed[part]), key=lambda part: max((placed[part] or Words()).at))
        )
        return Entry(
            (*self.read, (line, reading)),
            self.where or where,
            self.what or what,
            self.start or reading.start,
            self.end or reading.end,
            self.has_body or bool(reading.body),
            f"{self.order}{order}/" if order else self.order,
            self.employer,
            score=self.score + reading.score,
        )


@dataclass(frozen=True)
class _Path:
    score: float
    closed: tuple[Entry, ...]
    open: Entry
    # What is asked of the closed entries at every line, kept here so that a line costs the same in any resume.
    places: int = 0  # a hash of where their fields are
    orders: frozenset[str] = frozenset()

    def ending(self, entry: Entry, score: float) -> "_Path":
        orders = self.orders | {entry.order} if entry.what else self.orders
        return _Path(score, (*self.closed, entry), Entry(), hash((self.places, _places(entry))), orders)

    def taking(self, line: Line, reading: Reading) -> "_Path":
        score = self.score + reading.score - _oddness(self.open, line, reading)
        return _Path(score, self.closed, self.open.having(line, reading), self.places, self.orders)


def entries(lines: Sequence[Line], section: str, employers: Sequence[str] = ()) -> list[Entry]:
    """One with no where, what or dates holds lines that belong to none. An employer over its roles is in each."""
    return scored(lines, section, employers)[1]


def scored(lines: Sequence[Line], section: str, employers: Sequence[str] = ()) -> tuple[float, list[Entry]]:
    paths = [_Path(0, (), Entry())]
    for line in lines:
        readings = pieces.readings(line, section, employers)
        grown = [longer for path in paths for longer in _grown(path, line, readings, section)]
        paths = _best(grown)
    ended = sorted((_closed(path, section, is_last=True) for path in paths), key=lambda path: -path.score)
    best, *others = ended
    close = [path for path in others if best.score - path.score < _CLOSE]
    shared = {id(entry.employer) for entry in best.closed}
    own = (entry for entry in best.closed if entry.read and not (entry.is_heading and id(entry) in shared))
    found = [replace(entry, rival=_rival(entry, close)) for entry in own]
    return best.score, _with_places(found) if section == "work" else found


def _with_places(jobs: list[Entry]) -> list[Entry]:
    """A place in brackets after an employer is no part of its name. In Chinese it may be, unless each has one."""
    ends = {job.name.text: _last_brackets(job.name) for job in jobs if job.name}
    is_usual = len(ends) > 1 and all(ends.values())
    found = []
    for job in jobs:
        start = ends[job.name.text] if job.name else 0
        place = job.name[start + 1 : -1] if job.name and start else Words()
        is_place = place and (is_usual or (not han_count(place.text) and kinds.chance(place.text, "place") > 0.6))
        found.append(replace(job, where=job.name[:start].strip(), place=place) if job.name and is_place else job)
    return found


def _last_brackets(name: Words) -> int:
    """Where those at its end start, or 0."""
    return next((start for start, end in brackets(name.plain) if end == len(name)), 0)


def _best(paths: list[_Path]) -> list[_Path]:
    """Of those that differ only in what is no field, one is enough."""
    distinct: dict[object, _Path] = {}
    least = max(path.score for path in paths) - _HOPELESS
    for path in sorted((path for path in paths if path.score > least), key=lambda path: -path.score):
        distinct.setdefault((path.places, _places(path.open), path.open.has_body), path)
        if len(distinct) == _BEAM:
            break
    return list(distinct.values())


def _places(entry: Entry) -> tuple[tuple[int, int] | None, ...]:
    parts = (entry.where, entry.what, entry.start.words if entry.start else None)
    return tuple((words.at[0], len(words)) if words else None for words in parts)


def _grown(path: _Path, line: Line, readings: list[Reading], section: str) -> Iterator[_Path]:
    now = path.open
    closed = _closed(path, section) if now.read else None
    for reading in readings:
        has_field = bool(reading.of(WHERE) or reading.of(WHAT) or reading.start)
        if now.takes(reading) and not (line.opens and now.read):
            yield path.taking(line, reading)
        if closed and (has_field or line.opens):
            yield closed.taking(line, reading)


def _oddness(entry: Entry, line: Line, reading: Reading) -> float:
    """What it costs to read a line so, as the next of this entry."""
    if reading.is_labelled:
        return 0
    has_field = bool(reading.of(WHERE) or reading.of(WHAT) or reading.start)
    is_beside = bool(reading.of(PLACE) or reading.of(ASIDE))
    cost = 0.0
    if entry.has_body and (has_field or is_beside):
        cost += 3.0 if has_field or reading.of(ASIDE) or entry.of(PLACE) else 1.5
    if entry.has_body and reading.body == line.words and not line.bullet and pieces.is_like_a_name(line.text):
        cost += 3.0
    if has_field and entry.read and line.after_gap:
        cost += 0.3
    # A place or a department follows the name that it belongs to.
    roles = [role for role, _ in reading.parts if role in (WHERE, WHAT, PLACE, ASIDE)]
    if roles and roles[0] in (PLACE, ASIDE):
        cost += 1.5 * (not (entry.where or entry.what)) + 1.5 * (WHERE in roles)
    return cost


def _closed(path: _Path, section: str, *, is_last: bool = False) -> _Path:
    entry, lacking = path.open, _LACKING[section]
    before = path.closed[-1] if path.closed else None
    score = path.score
    if not (entry.where or entry.what or entry.start):
        return path.ending(entry, score - 1)
    if section == "work" and entry.what and not entry.where and before and before.name:
        # It is another role at the employer above.
        entry = replace(entry, employer=before.employer or before)
        score -= 0 if before.is_heading or before.may_have_more_roles else 2.5
    elif section == "work" and before and before.is_heading:
        score -= lacking[WHAT] + (0 if before.start else lacking["dates"])  # it had no roles under it after all
    if section == "work" and entry.is_heading and not is_last:
        return path.ending(entry, score - 0.5)
    score -= (
        lacking[WHERE] * (not entry.name)
        + lacking[WHAT] * (not entry.what)
        + lacking["dates"] * (not (entry.start or entry.end))
    )
    if path.orders and not any(_is_like(entry.order, order) for order in path.orders):
        score -= _SAME_ORDER
    return path.ending(entry, score)


def _is_like(one: str, other: str) -> bool:
    """A role under its employer lacks the employer's part."""
    if "E" in one and "E" in other:
        return one == other
    return one.replace("E", "").replace("/", "") == other.replace("E", "").replace("/", "")


def _rival(entry: Entry, close: list[_Path]) -> Entry | None:
    """The likeliest other reading of the job that has these dates."""
    dated = (other for path in close for other in path.closed if entry.start and other.start == entry.start)
    return next((other for other in dated if other.what and other.name and not _is_within(other, entry)), None)


def _is_within(other: Entry, entry: Entry) -> bool:
    """Nobody need be asked whether a name should be cut shorter."""
    pairs = ((other.name, entry.name), (other.what, entry.what))
    return all(part and whole and whole.text.startswith(part.text) for part, whole in pairs)
