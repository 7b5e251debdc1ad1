"""Brings what a search found up to date with what is believed. A search finds facts, and these lead to beliefs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, bindparam, select

from afterwit.context import Context
from afterwit.memory import facts
from afterwit.memory.beliefs import observations, statements
from afterwit.memory.beliefs.observations import ObservationRow
from afterwit.memory.facts import ENDS_ASKING, Fact
from afterwit.memory.recall.candidates import Hit
from afterwit.memory.retain.splitter import asking
from afterwit.store import schema
from afterwit.store.provenance import chunks
from afterwit.store.search_index import Mask, Snapshot
from afterwit.text import dialogue, lexicon, propositions
from afterwit.text.tokens import terms

_said, _held = schema.statements.c, schema.observations.c
_BEARING_ALL = (
    select(schema.observations, *(_said[name].label(f"said_{name}") for name in ("fact", "passage", "start", "end")))
    .join(schema.statements, _said.observation == _held.id)
    .where(_held.text.is_not(None))
    .order_by(_said.start)
)
_BEARING = _BEARING_ALL.where(_said.passage.in_(bindparam("passages", expanding=True)))
_NOTABLE = _BEARING.where(_held.notable)
_CONTESTED = 10  # the first results, among which the owner's word goes before a user's


@dataclass
class BeliefView:
    """What is believed, at one time, of the facts that a search found."""

    ctx: Context
    conn: Connection
    snapshot: Snapshot
    allowed: Mask
    at: datetime

    def of(self, ids: Sequence[int], *, every: bool = False) -> dict[int, list[ObservationRow]]:
        """Each fact's observations, a passage's with those of its extractions. Unless `every`, only the notable."""
        passages = self.snapshot["passage"][self.snapshot.slots(ids)].tolist() if ids else []
        bearing: dict[int, list[ObservationRow]] = {}
        for batch in chunks([passage or fact for fact, passage in zip(ids, passages, strict=True)]):
            for row in self.conn.execute(_BEARING if every else _NOTABLE, {"passages": batch}):
                for fact in {row.said_fact, row.said_passage}:
                    bearing.setdefault(fact, []).append(row)
        return bearing

    def has_ended(self, row: ObservationRow) -> bool:
        return observations.status(self.ctx, row, self.at) == "superseded"

    def standing(self, row: ObservationRow) -> list[ObservationRow]:
        """The observation with those that dispute it; or, if it has ended or not begun, what holds on its subject."""
        if observations.status(self.ctx, row, self.at) in ("current", "tentative"):
            return [row]
        on_subject = (_held.line == row.line, _held.bank == self.ctx.bank, _held.text.is_not(None))
        holds = (_held.valid_from <= self.at, _held.valid_until.is_(None) | (_held.valid_until > self.at))
        query = select(schema.observations).where(*on_subject, *holds, _held.notable)
        latest = self.conn.execute(query.order_by(_held.valid_from.desc(), _held.text).limit(5)).all()
        return [held for held in latest if self.may_see(held.fact)]

    def may_see(self, fact: int) -> bool:
        slot = int(self.snapshot.slots(fact))
        return slot < len(self.snapshot) and bool(self.allowed[slot] and self.snapshot.valid[slot])

    def voice(self, row: ObservationRow, found: Hit) -> Hit | None:
        """The fact that words an observation, in the place of the one that was `found`."""
        if row.fact == found.row:
            return found
        fact = facts.load(self.conn, [row.fact]).get(row.fact) if self.may_see(row.fact) else None
        if not fact:
            return None
        version = int(self.snapshot["version"][self.snapshot.slots(row.fact)])
        cue = facts.cues(self.conn, {row.fact: fact}).get(row.fact, "")
        return Hit(row.fact, fact.model_copy(update={"scores": found.fact.scores}), version, cue)

    def as_result(self, row: ObservationRow, voice: Hit) -> Hit:
        sources = select(schema.facts.c.name).join(schema.statements).where(_said.observation == row.id)
        names = list(dict.fromkeys(self.conn.scalars(sources.order_by(_said.id).limit(50))))
        support = {"proof_count": row.proof, "confidence": observations.confidence(row), "source_fact_ids": names}
        return voice.changed(id=row.name, text=row.text, type="observation", superseded_by=None, **support)

    def arrange(self, hits: list[Hit], query: str, types: Sequence[str], prefer: bool) -> list[Hit]:
        """For recall: the current belief first, then the facts behind it, with the superseded ones marked.

        Unless observations are asked for, one appears only where it says more than its fact does.
        """
        wanted = set(types) or {"world", "experience", "observation"}
        every = "observation" in types or (prefer and "observation" in wanted)
        bearing = self.of([hit.row for hit in hits], every=every)
        asked = set(terms(query))
        placed: dict[str, Hit] = {}
        ahead: set[str] = set()
        unasked: set[tuple[int, int]] = set()  # facts, with the beliefs of theirs that the query is not about
        for hit in hits:
            covered = False
            rows = sorted(bearing.get(hit.row, []), key=lambda row: -len(asked.intersection(terms(row.text))))
            unasked |= {(hit.row, row.id) for row in rows if not _is_asked_about(row, hit, asked, ahead)}
            meant = [row for row in rows if every or (hit.row, row.id) not in unasked]
            ahead.add(hit.fact.id)
            for row, held, voice in self._voices(meant, hit):
                if "observation" in wanted and observations.status(self.ctx, held, self.at) != "tentative":
                    covered = True
                    if held.name not in placed:
                        placed[held.name] = self.as_result(held, voice)
                if self.has_ended(row) and not prefer and voice.fact.type in wanted:
                    placed.setdefault(voice.fact.id, voice)
            if hit.fact.type in wanted and not (prefer and covered):
                placed.setdefault(hit.fact.id, hit)
        searched = {hit.row for hit in hits}
        brought = self.of([hit.row for hit in placed.values() if hit.row not in searched])
        unasked |= {(fact, row.id) for fact, rows in brought.items() if fact not in searched for row in rows}
        bearing |= brought
        return _owner_first([self._marked(hit, bearing.get(hit.row, []), unasked) for hit in placed.values()])

    def _voices(self, rows: list[ObservationRow], hit: Hit) -> Iterator[tuple[ObservationRow, ObservationRow, Hit]]:
        """Each of a hit's observations, with each that stands for it now, and the fact that words that one."""
        for row in rows:
            for held in self.standing(row):
                if voice := self.voice(held, hit):
                    yield row, held, voice

    def _marked(self, hit: Hit, rows: list[ObservationRow], unasked: set[tuple[int, int]]) -> Hit:
        ended = [row for row in rows if self.has_ended(row)]
        if not ended or hit.fact.type == "observation":
            return hit
        outdated = _outdated(self.conn, {hit.row: hit.fact}, ended)[hit.row]
        replaced = ended if _is_all(hit.fact, outdated) else [row for row in ended if (hit.row, row.id) not in unasked]
        return hit.changed(outdated=outdated, superseded_by=replaced[0].successor_fact if replaced else None)

    def only_current(self, hits: list[Hit], query: str) -> list[Hit]:
        """For guidance and the gate: superseded sentences give way to those that replaced them."""
        bearing = self.of([hit.row for hit in hits])
        asked = set(terms(query))
        placed: dict[int, Hit] = {}
        for hit in hits:
            ended = [row for row in bearing.get(hit.row, []) if self.has_ended(row) and _is_meant(row, hit, asked)]
            standing = [*(voice for _, _, voice in self._voices(ended, hit)), hit]
            placed |= {voice.row: voice for voice in standing if voice.row not in placed}
        searched = {hit.row for hit in hits}
        bearing |= self.of([row for row in placed if row not in searched])
        remains = (self._without_ended(hit, bearing.get(hit.row, [])) for hit in placed.values())
        kept = [hit for hit in remains if hit]
        return [hit for hit in kept if not overruled(hit.fact, [other.fact for other in kept])]

    def _without_ended(self, hit: Hit, rows: list[ObservationRow]) -> Hit | None:
        ended = [row for row in rows if self.has_ended(row)]
        if not ended:
            return hit
        if any(row.said_fact != hit.row for row in ended):
            return None  # its other extractions speak for the rest of it
        text = hit.fact.text
        for row in reversed(ended):
            text = text[: row.said_start] + text[row.said_end :].lstrip(" ")
        return hit.changed(text=text.strip()) if any(statements.spans(text, hit.fact.speaker)) else None


def _is_meant(row: ObservationRow, hit: Hit, asked: set[str]) -> bool:
    """A fact that was found for another of its sentences brings no belief with it."""
    elsewhere = asked.isdisjoint(terms(row.text)) and not asked.isdisjoint(terms(hit.fact.text))
    return not elsewhere or row.said_fact != hit.row


def _is_asked_about(row: ObservationRow, hit: Hit, asked: set[str], ahead: set[str]) -> bool:
    """Whether no other sentence of a fact fits the query better. `ahead` are the facts that were found before it."""
    if row.said_fact != hit.row:
        return _is_meant(row, hit, asked) and not _fits_better(_sentences(hit.fact), row.text, asked)
    own = hit.fact.text[row.said_start : row.said_end]
    others = [sentence for sentence in _sentences(hit.fact) if sentence != own]
    if others and row.successor and asked.isdisjoint(terms(hit.fact.text)):
        return row.successor_fact in ahead  # with no word to go by, the search's own order tells
    return not _fits_better(others, own, asked)


def _fits_better(others: list[str], sentence: str, asked: set[str]) -> bool:
    shared = len(asked.intersection(terms(sentence)))
    return any(len(asked.intersection(terms(other))) > shared for other in others)


def marks(ctx: Context, conn: Connection, found: dict[int, Fact]) -> list[Fact]:
    """Facts, with `outdated` and `superseded_by` as they stand now."""
    has_ended = _BEARING_ALL.where(_held.valid_until <= ctx.db.now())
    queries = (has_ended.where(_said.fact.in_(batch) | _said.passage.in_(batch)) for batch in chunks(list(found)))
    ended = [row for query in queries for row in conn.execute(query)]
    successors = {fact: row.successor_fact for row in ended for fact in (row.said_fact, row.said_passage)}
    outdated = _outdated(conn, found, ended)
    marked = []
    for number, fact in found.items():
        successor = successors[number] if outdated[number] and _is_all(fact, outdated[number]) else None
        marked.append(fact.model_copy(update={"outdated": outdated[number], "superseded_by": successor}))
    return marked


def _outdated(conn: Connection, found: dict[int, Fact], ended: Sequence[ObservationRow]) -> dict[int, list[str]]:
    """Each fact's sentences that state an ended belief, or are quoted by an extraction that does."""
    table = schema.facts.c
    extractions = {row.said_fact for row in ended if row.said_fact != row.said_passage}
    placed = select(table.id, table.start, table.end).where(table.id.in_(extractions))
    quoted = {row.id: row for row in conn.execute(placed)} if extractions else {}
    places: dict[int, list[tuple[int, int]]] = {number: [] for number in found}
    for row in ended:
        if row.said_fact in found:
            places[row.said_fact].append((row.said_start, row.said_end))
        if row.said_fact in quoted and (passage := found.get(row.said_passage)):
            origin = passage.end - len(passage.text)
            places[row.said_passage].append((quoted[row.said_fact].start - origin, quoted[row.said_fact].end - origin))
    return {number: _touched(found[number], own) if own else [] for number, own in places.items()}


def _touched(fact: Fact, places: list[tuple[int, int]]) -> list[str]:
    spans = statements.spans(fact.text, fact.speaker if fact.id == fact.chunk_id else None)
    return [fact.text[start:end] for start, end in spans if any(start < last and first < end for first, last in places)]


def _is_all(fact: Fact, outdated: list[str]) -> bool:
    """Whether nothing else in it claims anything."""
    rest = (sentence for sentence in _sentences(fact) if not any(sentence in old for old in outdated))
    return all(asking(sentence) == ENDS_ASKING or dialogue.says_nothing(sentence) for sentence in rest)


def in_force(fact: Fact) -> Fact:
    """One that has its `marks`, without its outdated sentences."""
    text = fact.text
    for sentence in fact.outdated:
        before, _, after = text.partition(sentence)
        text = before + after.lstrip(" ")
    return fact.model_copy(update={"text": text.strip(), "outdated": []}) if fact.outdated else fact


def overruled(fact: Fact, among: Sequence[Fact]) -> bool:
    """Whether a user says otherwise than the owner, of something that is not that user's own.

    Their audiences differ, so they never meet in an observation.
    """
    owners = [other for other in among if other.authority == "owner"]
    claims = impersonal(fact) if owners else []
    if not claims:
        return False
    by_owner = [propositions.read(sentence) for other in owners for sentence in _sentences(other)]
    by_user = [propositions.read(lexicon.SECOND_PERSON.sub("", claim)) for claim in claims]
    return any(propositions.relate(one, other) == "changed" for one in by_user for other in by_owner)


def impersonal(fact: Fact) -> list[str]:
    """What a user says that is not about that user."""
    sentences = _sentences(fact) if fact.authority == "user" else []
    return [sentence for sentence in sentences if not lexicon.SPEAKER.search(sentence)]


def _sentences(fact: Fact) -> list[str]:
    return [fact.text[start:end] for start, end in statements.spans(fact.text, fact.speaker)]


def _owner_first(hits: list[Hit]) -> list[Hit]:
    first = [hit.fact for hit in hits[:_CONTESTED]]
    return sorted(hits[:_CONTESTED], key=lambda hit: overruled(hit.fact, first)) + hits[_CONTESTED:]
