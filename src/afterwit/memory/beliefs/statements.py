"""Statements: the sentences of facts that claim something, and which others each could bear on."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

from sqlalchemy import Connection, insert, select

from afterwit.context import Context
from afterwit.memory import times
from afterwit.memory.beliefs import lineage
from afterwit.memory.facts import CONVERSATION_TAG, ENDS_ASKING, FactRow
from afterwit.memory.retain.splitter import asking
from afterwit.records import digest
from afterwit.runtime.cached import cached_property
from afterwit.store import provenance, schema
from afterwit.text import dialogue, entities, lexicon, propositions
from afterwit.text.propositions import Proposition, Relation
from afterwit.text.sentences import sentences

EVER = datetime(1, 1, 2, tzinfo=UTC)
BLANK = "…"  # in a ruling's context, where the disputed value stood

_REMEMBERED = 100_000
DOUBTED = "doubted"  # a link that is likely "changed": enough to ask the owner, and too little for time to decide
_relations: dict[int, Relation | None] = {}
_YEAR = re.compile(r"(?<!\d)(?:19|20)\d\d(?!\d)")
_EDITION = re.compile(rf"(?i)\b(?:v|version |rev |revision )\d[\d.]*|{_YEAR.pattern}年?")
_TITLE = re.compile(r"(.{1,120})(?<![.!:。！：])\n(?![-*•>] )")
TITLE_STARTS = (2, 3)  # in a document, after "# " or "## "
_HEADING = re.compile(r"(?m)^#{1,6} +$")
_FACT = (
    *("id", "name", "document", "text", "context", "section", "speaker", "role", "authority", "owners", "tags"),
    *("metadata", "said_at", "stored_at", "position", "start", "end", "passage", "edited_at", "cue", "lineage"),
)
_FACT_COLUMNS = [schema.facts.c[name].label(f"fact_{name}") for name in _FACT]
_PAIR = ["statement", "other"]
_JOINED = schema.statements.join(schema.facts).join(schema.documents)
_LOAD = select(schema.statements, schema.documents.c.name.label("source"), *_FACT_COLUMNS).select_from(_JOINED)


@dataclass(eq=False)
class BeliefStatement:
    """`fact` is a row of `facts`, and `source` the name of its document."""

    fact: FactRow
    start: int
    end: int
    zone: ZoneInfo
    source: str = ""
    id: int = 0
    time: datetime | None = None
    scheduled: bool = False
    observation: int | None = None

    @cached_property
    def text(self) -> str:
        return str(self.fact["text"][self.start : self.end])

    @property
    def place(self) -> tuple[int, int]:
        """In its document, if its fact is a passage that has not been edited."""
        origin = self.fact["end"] - len(self.fact["text"])
        return origin + self.start, origin + self.end

    @property
    def is_ruling(self) -> bool:
        return self.fact["authority"] == "owner" and "lesson" in self.fact["metadata"]

    @cached_property
    def past(self) -> lineage.Past:
        return lineage.of(self.fact, self.start, self.end)

    @cached_property
    def onset(self) -> tuple[str, datetime | None]:
        """Its text without "from 1 May", and that day."""
        said = self.past.said_at or self.past.seen_at
        rest, day = propositions.onset(self.text, said.astimezone(self.zone).date())
        return rest, times.in_utc(datetime.combine(day, time()), self.zone) if day else None

    @cached_property
    def _filled(self) -> str | None:
        """The sentence that a ruling of only "21 days" stands for."""
        topic = self.fact["context"] or ""
        if not self.is_ruling or BLANK not in topic:
            return None
        return self.text if propositions.read(self.text).subject else topic.replace(BLANK, self.text.rstrip(".。"))

    @cached_property
    def claim(self) -> str:
        """What it says, without from when."""
        return self._filled if self._filled and self._filled != self.text else self.onset[0]

    @cached_property
    def proposition(self) -> Proposition:
        return propositions.read(self.claim)

    @property
    def wording(self) -> str:
        """Its text, with what it needs in order to stand alone: "Open from 7" is about whatever it stands under."""
        if self._filled:
            return self._filled
        about = [self.fact["section"], self.fact["context"] if self.proposition.is_bare or self.is_ruling else None]
        speaker = f"{self.fact['speaker']}: " if self._voice else ""
        return "".join(f"[{part}] " for part in about if part) + speaker + self.text

    @cached_property
    def _voice(self) -> str | None:
        """Whom its "I" and "you" depend on, where that is not simply the user whose fact it is."""
        personal = lexicon.SPEAKER.search(self.text) or lexicon.SECOND_PERSON.search(self.text)
        speaker: str | None = self.fact["speaker"]
        return speaker if personal and speaker and speaker.lower() != self.fact["role"] else None

    @cached_property
    def tags(self) -> list[str]:
        """A user's beliefs span their conversations."""
        return [tag for tag in self.fact["tags"] if not tag.startswith(CONVERSATION_TAG) or tag in self.fact["owners"]]

    @cached_property
    def scope(self) -> str:
        """Statements with different audiences, tags or voices never meet."""
        return digest(self.fact["owners"], self.tags, self._voice)

    @cached_property
    def stands_alone(self) -> bool:
        if lexicon.LEANS_ON_CONTEXT.match(self.text):
            return False
        follows = self.start or self.fact["start"]  # other words, which may have named its subject
        return not (self.proposition.is_bare and follows and not self._about)

    @property
    def _about(self) -> str | None:
        about: str | None = self.fact["section"] or self.fact["context"] or self.fact["cue"]
        return about

    @cached_property
    def _occasion(self) -> tuple[object, ...]:
        """The heading that it needs, the day that its "today" is, and the dates of what it says took place."""
        said = self.proposition
        when = self.fact["said_at"]
        day = when.astimezone(self.zone).date() if when and lexicon.OF_THE_DAY.search(self.onset[0]) else None
        dates = [value.figure.value for value in said.values if value.is_calendar and said.past and not said.changes]
        return said.is_bare and self._about, day, dates

    def keys(self, bank: int, scope: str | None = None) -> set[int]:
        """Two statements that the rules could relate share one of these."""
        if not self.stands_alone:
            return set()
        said = self.proposition
        fixed = (bank, scope or self.scope, sorted(said.names), *self._occasion)
        # Below zero, which tells it from a key of format 1.
        return {-1 - int(digest(fixed, sorted(said.subject))[:15], 16)}

    @cached_property
    def section(self) -> str:
        """The headings over it. The passage that opens a typed text has none, but starts with the title."""
        opening = _TITLE.match(self.fact["text"]) if self.fact["start"] in TITLE_STARTS else None
        return str(self.fact["section"] or (opening[1] if opening else ""))

    @property
    def is_titled(self) -> bool:
        """Whether it stands in one of the owner's pages, whose title and headings say what it is about."""
        is_prose = not (self.fact["speaker"] or self.fact["owners"] or self.is_ruling)
        return is_prose and self.fact["authority"] == "owner" and bool(self.section)

    @cached_property
    def series(self) -> str:
        """What its section shares with that of another edition."""
        return " ".join(_EDITION.sub("", self.section).casefold().split())

    @cached_property
    def _headings(self) -> frozenset[str]:
        said = propositions.read(_EDITION.sub("", self.section))
        return (said.subject | said.names) - self.proposition.subject

    @cached_property
    def _context_names(self) -> frozenset[str]:
        return frozenset(map(entities.key, entities.entities(f"on {_EDITION.sub('', self.fact['context'] or '')}")))

    def may_meet(self, other: "BeliefStatement") -> bool:
        """Whether their settings are plainly one, so that their words alone can say how they stand."""
        if self._headings and other._headings and self._headings != other._headings:
            return False
        if self.is_set_apart(other):
            return False
        return self.stands_alone and other.stands_alone and self._occasion == other._occasion

    def is_set_apart(self, other: "BeliefStatement") -> bool:
        """Whether they are told of other things, or of other years while neither is known to be the later edition."""
        if self._context_names and other._context_names and self._context_names.isdisjoint(other._context_names):
            return True
        mine, theirs = (set(_YEAR.findall(one.section)) for one in (self, other))
        is_ordered = self.time and other.time and self.time != other.time
        return bool(mine and theirs) and mine.isdisjoint(theirs) and not is_ordered

    def would_dispute(self, other: "BeliefStatement") -> bool:
        """Whether, if they differ, the owner is asked. Otherwise one would end the other unseen."""
        return self.time == other.time and self.proposition.changes == other.proposition.changes

    def is_listed_with(self, other: "BeliefStatement") -> bool:
        """Two values in one breath are a list, unless one is said to replace the other."""
        cued = self.proposition.changes or other.proposition.changes
        return self.fact["id"] == other.fact["id"] and self.time == other.time and not cued

    def relate(self, other: "BeliefStatement") -> Relation | None:
        """By rules."""
        relation = _related(self, other) if self.may_meet(other) else None
        return None if relation == "changed" and self.is_listed_with(other) else relation


def _related(one: BeliefStatement, other: BeliefStatement) -> Relation | None:
    """Remembered, since each new statement on a crowded subject has all of its pairs looked at again."""
    pair = hash((one.claim, other.claim))
    relation = _relations.get(pair, ...)  # None is an answer too
    if relation is ...:
        if len(_relations) > _REMEMBERED:
            _relations.clear()
        relation = _relations[pair] = propositions.relate(one.proposition, other.proposition)
    return relation


def spans(text: str, speaker: str | None) -> Iterator[tuple[int, int]]:
    """Its sentences, without headings or the speaker's label."""
    label = re.match(rf".{{0,40}}?{re.escape(speaker)}.{{0,40}}?(?:：|:(?!\d))\**", text) if speaker else None
    body = label.end() if label else 0
    for start, end in sentences(text[body:]):
        if not _HEADING.search(text[max(0, body + start - 8) : body + start]):
            yield body + start, body + end


def sentences_of(ctx: Context, fact: FactRow) -> list[BeliefStatement]:
    speaker = None if fact["passage"] else fact["speaker"]  # an extraction has no label
    return [BeliefStatement(fact, start, end, ctx.config.zone) for start, end in spans(fact["text"], speaker)]


def of(ctx: Context, fact: FactRow) -> list[BeliefStatement]:
    """The app's own answers are no evidence, and nor is what a user says of the owner's rules."""
    if fact["invalid"] or fact["role"] == "assistant":
        return []
    claims = list(filter(_claims, sentences_of(ctx, fact)))
    for statement in claims:
        _, begins = statement.onset
        statement.time = begins or statement.past.said_at
        statement.scheduled = bool(begins)
    return claims


def _claims(statement: BeliefStatement) -> bool:
    text, fact = statement.text, statement.fact
    if statement.is_ruling:
        return True
    if asking(text) == ENDS_ASKING or not any(character.isalnum() for character in text) or dialogue.says_nothing(text):
        return False
    if fact["authority"] == "user" and lexicon.CLAIMS_OUR_RULE.search(text):
        return False
    if not fact["position"] or fact["passage"]:
        return True
    # Much of a conversation is reaction: "That's great!", "You must be proud."
    if lexicon.LEANS_ON_CONTEXT.match(text) or not statement.proposition.subject:
        return False
    if statement.proposition.values or statement.proposition.names or lexicon.SPEAKER.match(text):
        return True
    return not (text.endswith(("!", "！")) or lexicon.SECOND_PERSON.search(text))


def add(ctx: Context, conn: Connection, new: Sequence[BeliefStatement], *, judged: bool) -> None:
    if not new:
        return
    rows = []
    for statement in new:
        fact = statement.fact
        place = {"fact": fact["id"], "passage": fact["passage"] or fact["id"], "start": statement.start}
        timing = {"time": statement.time, "scheduled": statement.scheduled}
        rows.append({"bank": ctx.bank, **place, "end": statement.end, **timing, "judged": judged})
    table = schema.statements
    added = conn.execute(insert(table).returning(*table.c["fact", "start", "id"]), rows)
    ids = {(fact, start): number for fact, start, number in added}
    for statement in new:
        statement.id = ids[statement.fact["id"], statement.start]
    index(ctx, conn, new)
    edges = [(statement.id, (schema.facts, statement.fact["id"])) for statement in new]
    provenance.note(ctx.db, conn, ctx.bank, table, edges)


def index(ctx: Context, conn: Connection, new: Sequence[BeliefStatement]) -> None:
    keys = []
    for statement in new:
        seconds = int((statement.time or EVER).timestamp())
        keys += [{"key": key, "time": seconds, "statement": statement.id} for key in statement.keys(ctx.bank)]
    if keys:
        conn.execute(insert(schema.subjects), keys)


def load(ctx: Context, conn: Connection, column: str, values: Iterable[int]) -> list[BeliefStatement]:
    loaded = []
    for batch in provenance.chunks(list(values)):
        for row in conn.execute(_LOAD.where(schema.statements.c[column].in_(batch))):
            fact = dict(zip(_FACT, row[-len(_FACT) :], strict=True))
            stored = (row.source, row.id, row.time, row.scheduled, row.observation)
            loaded.append(BeliefStatement(fact, row.start, row.end, ctx.config.zone, *stored))
    return loaded


def link(ctx: Context, conn: Connection, pairs: Iterable[tuple[int, int]], kind: str, by: str) -> None:
    """The owner's word replaces a model's, and an LLM's the judge's, and never the reverse."""
    added = ctx.db.insert(schema.links)
    if by in ("owner", "llm"):
        weaker = schema.links.c.by == "judge" if by == "llm" else None
        added = added.on_conflict_do_update(index_elements=_PAIR, set_={"kind": kind, "by": by}, where=weaker)
    else:
        added = added.on_conflict_do_nothing()
    if ordered := {tuple(sorted(pair)) for pair in pairs}:
        conn.execute(added, [{"statement": one, "other": other, "kind": kind, "by": by} for one, other in ordered])
