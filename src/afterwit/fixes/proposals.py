"""Words a matter as a fix: its evidence, its users, and what to write."""

from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select

from afterwit.fixes import page_text, rewriting, run_index, writer
from afterwit.fixes.answers import Answer
from afterwit.fixes.leads import Readings
from afterwit.fixes.matters import Clue, Matter, spot
from afterwit.fixes.records import Edit, FixBody
from afterwit.fixes.shelf import Shelf
from afterwit.fixes.wording import say
from afterwit.inbox import questions
from afterwit.judge.references import words
from afterwit.memory.guidance import lessons
from afterwit.review.causes.result import Kind, Place
from afterwit.store import schema
from afterwit.store.schema import traces
from afterwit.text import markdown
from afterwit.text.figures import squash
from afterwit.text.unicode import language

_RUNS_NAMED = 20
_RUNS_FOLLOWED = 500  # to their clusters
_MOST_WORDINGS = 8
_RECURS = 2  # runs


@dataclass
class Draft:
    """A fix as the evidence now stands. `origins` are those of the readings that it quotes.

    `latest` is when its latest run came in. `covers` has its leads' by their origins, and `clusters` are its runs'.
    """

    matter: Matter
    kind: Kind
    body: FixBody
    users: int
    origins: set[str]
    latest: datetime | None
    covers: dict[str, tuple[str, str]]
    clusters: list[str]

    @property
    def documents(self) -> list[str]:
        """The pages to change come first."""
        edited = [edit.document or edit.page for edit in self.body.edits]
        return list(
            dict.fromkeys(filter(None, [*edited, *(place.document or place.name for place in self.body.places)]))
        )


@dataclass
class Drafter:
    """`lessons` are by their origins, and `rulings` are the origins of those that answer a conflict."""

    shelf: Shelf
    conn: Connection
    readings: Readings
    lessons: dict[str, Answer]
    rulings: set[str]

    def draft(self, matter: Matter) -> Draft | None:
        kind = self._kind(matter)
        keys = {key for clue in matter.clues for key in clue.faults}
        for clue in matter.of("stale", "conflict"):
            keys.update(run_index.sentence_keys(clue.lead.place.quote if clue.lead.place else ""))
        uses = sorted(run_index.uses(self.shelf.ctx, self.conn, keys), reverse=True)
        if kind == "misread" and len(uses) < _RECURS:
            return None
        named = select(traces.c.name, traces.c.created_at).where(
            traces.c.id.in_([use.trace for use in uses[:_RUNS_NAMED]])
        )
        runs = self.conn.execute(named.order_by(traces.c.id.desc())).all()

        origins = {clue.origin for clue in matter.clues}
        writers = {"missing": self._missing, "not_retrieved": self._not_retrieved, "misread": self._misread}
        fields = writers.get(kind, self._contested)(matter, origins)
        places: list[Place] = fields["places"]
        quotes = list(dict.fromkeys(filter(None, (place.quote for place in places))))
        spoken = language(" ".join(quotes or fields.get("asked") or [place.title or "" for place in places]))
        advice = say(kind, fields.pop("advice"), spoken)
        body = FixBody(advice=advice, quotes=quotes, runs=[run.name for run in runs], run_count=len(uses), **fields)
        covers = {clue.origin: clue.lead.cover for clue in matter.clues if clue.lead.cover}
        users = len({use.asker for use in uses})
        clusters = run_index.clusters_of(self.conn, [use.trace for use in uses[:_RUNS_FOLLOWED]])
        clusters.update(clue.cluster for clue in matter.clues if clue.cluster)
        return Draft(matter, kind, body, users, origins, runs[0].created_at if runs else None, covers, sorted(clusters))

    def _kind(self, matter: Matter) -> Kind:
        if stale := matter.of("stale"):
            return "conflict" if any(clue.answer in self.rulings for clue in stale) else "stale"
        return "conflict" if matter.of("conflict") else matter.clues[0].lead.kind

    def _contested(self, matter: Matter, origins: set[str]) -> dict[str, Any]:
        stale = matter.of("stale")
        sides = matter.of("conflict") if self._kind(matter) == "conflict" else []
        places = _places([*stale, *sides])
        question_id = next(filter(None, (clue.question_id for clue in matter.clues)), None)
        if not stale:
            return {"advice": "open", "places": places, "question_id": question_id}
        # Where two answers bear on one sentence, the first that can mend it does.
        first = {spot(clue.lead.place): clue for clue in reversed(stale) if clue.lead.place and clue.lead.edit}
        wrong = {(spot(clue.lead.place), clue.lead.place.start): clue for clue in reversed(stale) if clue.lead.place}
        edits = []
        for place in _places(stale):
            clue = first.get(spot(place)) or wrong[spot(place), place.start]
            if edit := self._edit(place, clue, origins):
                edits.append(edit)
        edits = _said_once(edits)
        proposal = "\n".join(dict.fromkeys(edit.new for edit in edits)) or None
        fields = {"places": places, "edits": edits, "proposal": proposal, "answer": stale[0].right}
        return {"advice": "edit" if edits else "by_hand", **fields}

    def _edit(self, place: Place, clue: Clue, origins: set[str]) -> Edit | None:
        own = clue.lead.edit
        if not (own and own.wording == "figure") and (new := self._worded(place.quote, clue.right, origins)):
            return _edit_at(place, old=place.quote, new=new, wording="llm")
        return own.model_copy(update={"start": place.start}) if own else None

    def _worded(self, old: str, right: str | None, origins: set[str]) -> str | None:
        origin = writer.origin(old, right)
        if origin not in self.readings.of:
            return None
        origins.add(origin)
        return self.readings.of[origin].text

    def _missing(self, matter: Matter, origins: set[str]) -> dict[str, Any]:
        asked = _wordings(matter)
        masked = [clue.lead.masked for clue in matter.clues if clue.lead.masked]
        homes = [clue.lead.place for clue in matter.clues if clue.lead.place]
        home = max(homes, key=homes.count, default=None)
        fields: dict[str, Any] = {"places": [home] if home else [], "asked": asked or masked[:1]}
        answered = [clue for clue in matter.clues if clue.right]
        if not answered:
            return {"advice": "open", "question_id": self._open_question(matter), **fields}
        clue = min(answered, key=lambda clue: clue.answer not in self.lessons)
        right = (clue.right or "").strip()
        lesson = self.lessons.get(clue.answer or "")
        topic = lesson.topic if lesson else None
        borrowed = not topic and asked and not lessons.stands_alone(right, asked[0])
        page = self.shelf.document(home.document) if home and home.document else None
        start, level = page_text.section_end(page.text, home.heading) if page and home else (None, 1)
        heading = asked[0] if borrowed else topic
        if heading and (not page or page.is_markdown):
            heading = f"{'#' * max(2, level)} {markdown.escape(heading)}"
        alone = rewriting.without_yes_or_no(right)
        entry = f"{heading}\n\n{right}" if heading else right if alone == right else alone[0].upper() + alone[1:]
        fields |= {"proposal": entry, "answer": right}
        if not home or not (heading or rewriting.stands_in_a_page(right)):
            return {"advice": "by_hand", **fields}
        edit = _edit_at(home, start=start, old="", new=entry, wording="users" if borrowed else "owner")
        return {"advice": "edit", "edits": [edit], **fields}

    def _open_question(self, matter: Matter) -> str | None:
        named = schema.clusters.c.name.in_({clue.cluster for clue in matter.clues})
        rows = self.conn.scalars(select(schema.clusters.c.id).where(named).order_by(schema.clusters.c.size.desc()))
        asked = (questions.about(self.shelf.ctx, self.conn, questions.cluster_subject(row)) for row in rows.all())
        return next((question.name for question in asked if question and question.status == "open"), None)

    def _not_retrieved(self, matter: Matter, origins: set[str]) -> dict[str, Any]:
        places = _places(matter.clues)
        place = places[0]
        page = self.shelf.document(place.document) if place.document else None
        asked = [text for text in _wordings(matter) if squash(text) not in squash(page.text if page else place.quote)]
        if not asked:
            return {"advice": "by_hand", "places": places}
        line = say("page", "also_asked", language(place.quote), wordings=" / ".join(map(markdown.escape, asked)))
        start = page_text.paragraph_end(page.text, place.end or 0) if page else None
        edit = _edit_at(place, start=start, old="", new=line, wording="users")
        return {"advice": "edit", "places": places, "asked": asked, "proposal": "\n".join(asked), "edits": [edit]}

    def _misread(self, matter: Matter, origins: set[str]) -> dict[str, Any]:
        places = _places(matter.clues)
        fields = {"places": places, "asked": _wordings(matter)}
        if new := self._worded(places[0].quote, None, origins):
            edit = _edit_at(places[0], old=places[0].quote, new=new, wording="llm")
            return {"advice": "edit", "proposal": new, "edits": [edit], **fields}
        return {"advice": "by_hand" if self.shelf.ctx.settings.llm_for("reviewer") else "no_llm", **fields}


def _said_once(edits: list[Edit]) -> list[Edit]:
    """The owner's words go into a page once, in place of the sentence that is nearest to them."""

    def nearness(edit: Edit) -> int:
        return len(words(edit.old) & words(edit.new))

    pasted = sorted((edit for edit in edits if edit.wording == "owner"), key=nearness)
    nearest = {(edit.page, edit.new): edit.old for edit in pasted}
    return [edit for edit in edits if nearest.get((edit.page, edit.new), edit.old) == edit.old]


def _places(clues: list[Clue]) -> list[Place]:
    """Each once, with those that most clues point at first."""
    places = [clue.lead.place for clue in clues if clue.lead.place]
    counts = Counter((spot(place), place.start) for place in places)
    first = {(spot(place), place.start): place for place in reversed(places)}
    return [first[key] for key, _ in counts.most_common()]


def _wordings(matter: Matter) -> list[str]:
    asked = [clue.lead.wording for clue in matter.clues if clue.lead.wording]
    first = {squash(text): text for text in reversed(asked)}
    return [first[key] for key, _ in Counter(map(squash, asked)).most_common(_MOST_WORDINGS)]


def _edit_at(place: Place, **fields: Any) -> Edit:
    about = {"document": place.document, "page": place.name, "heading": place.heading, "start": place.start}
    return Edit.model_validate(about | fields)
