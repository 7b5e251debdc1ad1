"""What an answer may draw on, within one audience and one set of tags."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

import numpy as np
from sqlalchemy import ColumnElement, Connection, select

from afterwit.context import Context
from afterwit.memory import facts, filters, project_page
from afterwit.memory.beliefs import current, observations
from afterwit.memory.beliefs.current import BeliefView
from afterwit.memory.beliefs.observations import ObservationRow
from afterwit.memory.facts import CONVERSATION_TAG, USER_TAG, Fact
from afterwit.memory.recall import relevant_facts
from afterwit.memory.recall.candidates import Hit
from afterwit.memory.reflect.result import Citation
from afterwit.records import RANKS
from afterwit.store import postings, schema, search_index
from afterwit.store.search_index import Mask, Snapshot
from afterwit.text.tokens import terms

_BROAD = 0.3  # the least cosine of a fact that shares no word with a broad question
_PASSAGES = 30
_MOST_FACTS = 15
_MOST_SOURCES = 5  # of an observation
_facts = schema.facts.c


@dataclass(frozen=True)
class Sources:
    """`sources` are the citations that it stands for, by their facts' rows."""

    id: str
    kind: Literal["observation", "fact"]
    text: str
    authority: str
    said: datetime | None
    sources: dict[int, Citation]
    note: str = ""
    proof: int = 1
    type: str = "observation"


@dataclass
class Library:
    """Shared facts, and the private ones of the users and conversations that the tags name.

    With `conversations`, and no such tag, also those of conversations that have no known user.
    """

    ctx: Context
    tagged: filters.Tagged
    conversations: bool = False
    types: list[str] = field(default_factory=list)

    @property
    def owners(self) -> list[str]:
        named = [tag for tag in self.tagged.tags if tag.startswith((USER_TAG, CONVERSATION_TAG))]
        return [spelling for tag in named for spelling in self.ctx.defense.spellings(tag)]

    @property
    def has_subject(self) -> bool:
        """Tags that select a user, or a kind of commit, have already said what it is about."""
        return bool(self.owners) or any(tag.startswith(project_page.TAG) for tag in self.tagged.tags)

    def _allowed(self, conn: Connection, snapshot: Snapshot) -> Mask:
        own = filters.holding(conn, snapshot, [postings.OWNER + owner for owner in self.owners])
        if self.conversations and not self.owners:
            own = ~filters.holding_any(conn, snapshot, postings.OWNER + USER_TAG)
        allowed = (~snapshot["private"] | own) & filters.tagged(self.ctx, conn, snapshot, self.tagged)
        if not self.conversations:
            allowed &= ~snapshot.coded("role", ["assistant"])
        if {"world", "experience"} & set(self.types):
            allowed &= snapshot.coded("type", self.types)
        return np.asarray(allowed)

    def _search(self, query: str, broad: bool) -> tuple[list[Hit], Snapshot, Mask]:
        least = -1 if self.has_subject else _BROAD
        return relevant_facts.bearing(self.ctx, self.ctx.encoder.get(), query, self._allowed, least if broad else None)

    def observations(self, query: str, *, broad: bool = True) -> list[Sources]:
        """The beliefs that hold, best first. A fact that has yet to be consolidated stands in for its own."""
        hits, snapshot, allowed = self._search(query, broad)
        hits = [hit for hit in hits if not self._is_overruled(hit.fact)]
        asked = set(terms(query))
        found = {}
        with self.ctx.read() as conn:
            beliefs = BeliefView(self.ctx, conn, snapshot, allowed, self.ctx.db.now())
            ids = [hit.row for hit in hits]
            bearing = beliefs.of(ids, every=True)
            unread = set(conn.scalars(select(_facts.id).where(_facts.id.in_(ids), ~_facts.consolidated)))
            for hit in hits:
                rows = bearing.get(hit.row, [])
                if len(rows) > 3:  # a passage may be found for one of its sentences
                    rows = [row for row in rows if asked.intersection(terms(row.text))] or rows
                for held in (held for row in rows for held in beliefs.standing(row)):
                    if held.name not in found and observations.status(self.ctx, held, beliefs.at) != "tentative":
                        found[held.name] = self._belief(conn, beliefs, held)
                if hit.row in unread and hit.fact.authority != "app":
                    found[hit.fact.id] = _fact(hit.row, hit.fact)
        return sorted((piece for piece in found.values() if piece.sources), key=lambda piece: RANKS[piece.authority])

    def _is_overruled(self, fact: Fact) -> bool:
        """The tags may leave out the owner's word, and it still beats a user's."""
        claimed = " ".join(current.impersonal(fact))
        rulers = relevant_facts.relevant(self.ctx, None, claimed, None) if claimed else []
        return current.overruled(fact, [hit.fact for hit in rulers])

    def _belief(self, conn: Connection, beliefs: BeliefView, row: ObservationRow) -> Sources:
        members = observations.members(self.ctx, conn, [row.id])[row.id]
        visible = [member for member in members if beliefs.may_see(member.fact["id"])]
        cited = sorted(visible, key=lambda member: member.text not in row.text)[:_MOST_SOURCES]
        sources = {
            member.fact["id"]: Citation(fact_id=member.fact["name"], document_id=member.source, quote=member.text)
            for member in cited
        }
        time = cited[0].time if cited else None
        note = "disputed" if row.dissent else ""
        return Sources(row.name, "observation", row.text, row.authority, time, sources, note, row.proof)

    def facts(self, query: str) -> list[Sources]:
        hits, _, _ = self._search(query, broad=True)
        return self._marked({hit.row: hit.fact for hit in hits[:_MOST_FACTS]})

    def _marked(self, found: dict[int, Fact]) -> list[Sources]:
        with self.ctx.read() as conn:
            return [_fact(row, fact) for row, fact in zip(found, current.marks(self.ctx, conn, found), strict=True)]

    def among(self, *where: ColumnElement[bool], near: str | None = None) -> list[Sources]:
        """The facts that these conditions select, in their documents' order, and around the fact `near`."""
        snapshot = search_index.current(self.ctx.db, self.ctx.bank)
        selected = select(_facts.id, _facts.name).where(_facts.bank == self.ctx.bank, *where)
        with self.ctx.read() as conn:
            listed = conn.execute(selected.order_by(_facts.document, _facts.start)).all()
            allowed = np.append(self._allowed(conn, snapshot) & snapshot.valid, False)
            listed = [row for row in listed if allowed[snapshot.slots(row.id)]]
            middle = next((place for place, row in enumerate(listed) if row.name == near), 0)
            first = max(0, middle - _PASSAGES // 2)
            found = facts.load(conn, [row.id for row in listed[first : first + _PASSAGES]])
        return self._marked(found)

    def document(self, fact: Citation) -> list[Sources]:
        named = facts.document_ids(self.ctx, fact.document_id)
        return self.among(_facts.document.in_(named), _facts.passage.is_(None), near=fact.fact_id)


def _fact(row: int, fact: Fact) -> Sources:
    text = "".join(f"[{about}] " for about in (fact.context, fact.section) if about)
    text += fact.text if fact.superseded_by else current.in_force(fact).text
    source = Citation(fact_id=fact.id, document_id=fact.document_id, quote=fact.text)
    note = "superseded" if fact.superseded_by else ""
    return Sources(fact.id, "fact", text, fact.authority, fact.mentioned_at, {row: source}, note, type=fact.type)
