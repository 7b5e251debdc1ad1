"""Follows each sentence of a document or a fact into its next version.

An unchanged sentence keeps its time, its belief and what the owner has said of it. A changed one gains its old wording.
"""

from collections import deque
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select, update

from afterwit.context import Context
from afterwit.memory import facts
from afterwit.memory.beliefs import lineage, statements
from afterwit.memory.beliefs.lineage import Earlier, Past
from afterwit.memory.facts import FactRow
from afterwit.runtime.cached import cached_property
from afterwit.store import provenance, schema
from afterwit.store.provenance import chunks
from afterwit.text import markup, propositions
from afterwit.text.propositions import Proposition

_MOST_EARLIER = 50
_ALIKE = 0.5  # the share of their words that two versions of a sentence have in common
_SAME_PLACE = 0.4  # which counts for this much of it
_SAME_SECTION = 0.05
_MOST_CHANGED = 2000  # sentences. More make a new text, and reading them would keep the bank locked
_REACH = 20  # changed sentences on either side, among which one's old self is sought
_SETTING = ("section", "context", "tags", "authority", "type")  # with its words, these decide a statement's belief


@dataclass(eq=False)
class _Sentence:
    """`after` is the old self of the last unchanged sentence before it."""

    fact: FactRow
    start: int
    end: int
    after: "_Sentence | None" = None

    @property
    def text(self) -> str:
        return str(self.fact["text"][self.start : self.end])

    @cached_property
    def past(self) -> Past:
        return lineage.of(self.fact, self.start, self.end)

    @cached_property
    def says(self) -> Proposition:
        return propositions.read(self.text)

    @property
    def whose(self) -> tuple[str, ...]:
        """One user's words never pass into what another, or everyone, may see."""
        return (self.fact["authority"], *self.fact["owners"])


_Selves = dict[_Sentence, _Sentence]  # each new sentence's old self


def hand_on(ctx: Context, conn: Connection, old: Sequence[FactRow], new: Sequence[FactRow], undated: set[str]) -> None:
    """From the passages that a document is losing to those that it has gained. A conversation has no versions.

    `undated` names the new ones that came with no time.
    """
    before, after = (_sentences([row for row in rows if not (row["position"] or row["role"])]) for rows in (old, new))
    unchanged = _unchanged(before, after)
    changed = _changed(before, after, unchanged)
    by_fact: dict[int, list[_Sentence]] = {}
    for sentence in after:
        by_fact.setdefault(sentence.fact["id"], []).append(sentence)
    for own in by_fact.values():
        if not any(sentence in unchanged or sentence in changed for sentence in own):
            continue
        fact = own[0].fact
        text, pasts = _carried(ctx, own, unchanged, changed, is_dated=fact["name"] not in undated)
        edited = {"text": text, "edited_at": ctx.db.now()} if text != fact["text"] else {}
        facts.change(ctx, conn, [(fact, {"lineage": lineage.stored(pasts), **edited})])
        for sentence, past in zip(own, pasts, strict=True):
            if sentence in unchanged:
                _move_statement(ctx, conn, unchanged[sentence], fact, text, past)


def corrected(old: FactRow, new: FactRow) -> list[Past]:
    """The past of each sentence of a fact whose text the owner has edited."""
    before, after = _sentences([old]), _sentences([new])
    unchanged = _paired(before, after, lambda sentence: sentence.text, lambda sentence: sentence.text)
    changed = _changed(before, after, unchanged)
    lost = [sentence for sentence in before if sentence not in (*unchanged.values(), *changed.values())]
    gained = [sentence for sentence in after if sentence not in unchanged and sentence not in changed]
    changed |= dict(zip(gained, lost, strict=False))  # however unlike they are, the owner put one in the other's place
    pasts = []
    for sentence in after:
        place = {"start": sentence.start, "end": sentence.end}
        if was := changed.get(sentence):
            written = was.text if was.past.written is None else was.past.written
            earlier = [
                *was.past.earlier,
                Earlier(text=was.text, said_at=was.past.said_at, seen_at=was.past.seen_at, corrected=True),
            ]
            edit = {"written": None if written == sentence.text else written, "earlier": earlier[-_MOST_EARLIER:]}
            pasts.append(was.past.having(**place, **edit))
        elif was := unchanged.get(sentence):
            pasts.append(was.past.having(**place))
        else:
            pasts.append(Past(**place, said_at=old["said_at"], seen_at=old["stored_at"], written=""))
    return pasts


def rows(conn: Connection, ids: Sequence[int]) -> list[FactRow]:
    return [row for batch in chunks(ids) for row in facts.rows(conn, schema.facts.c.id.in_(batch))]


def _sentences(passages: Sequence[FactRow]) -> list[_Sentence]:
    in_order = sorted(passages, key=lambda row: row["start"])
    labels = ((row, None if row["passage"] else row["speaker"]) for row in in_order)
    return [_Sentence(row, *span) for row, label in labels for span in statements.spans(row["text"], label)]


def _unchanged(before: list[_Sentence], after: list[_Sentence]) -> _Selves:
    """Under the same heading, or under a new name for it. A corrected one is also known by its document's words."""
    sections = {sentence.fact["section"] for sentence in after}
    lasting = sections.intersection(sentence.fact["section"] for sentence in before)

    def key(sentence: _Sentence, text: str | None = None) -> Hashable:
        section = sentence.fact["section"]
        return sentence.whose, section if section in lasting else None, markup.bare(text or sentence.text)

    selves = _paired(before, after, key, key)
    taken = set(selves.values())
    mended = [sentence for sentence in before if sentence.past.written and sentence not in taken]
    rest = [sentence for sentence in after if sentence not in selves]
    return selves | _paired(mended, rest, lambda sentence: key(sentence, sentence.past.written), key)


def _paired(
    before: list[_Sentence],
    after: list[_Sentence],
    old_key: Callable[[_Sentence], Hashable],
    new_key: Callable[[_Sentence], Hashable],
) -> _Selves:
    waiting: dict[Hashable, deque[_Sentence]] = {}
    for sentence in before:
        waiting.setdefault(old_key(sentence), deque()).append(sentence)
    return {sentence: same.popleft() for sentence in after if (same := waiting.get(new_key(sentence)))}


def _changed(before: list[_Sentence], after: list[_Sentence], unchanged: _Selves) -> _Selves:
    """The likest pairs first, of the sentences that went and those that came."""
    lost = list(_others(before, {sentence: sentence for sentence in unchanged.values()}))
    gained = list(_others(after, unchanged))
    if len(gained) > _MOST_CHANGED:
        return {}
    likeness = {}
    for at, new in enumerate(gained):
        middle = at * len(lost) // len(gained)
        for old in lost[max(0, middle - _REACH) : middle + _REACH]:
            if old.whose == new.whose:
                likeness[new, old] = _likeness(old, new)
    selves: _Selves = {}
    taken = set()
    for new, old in sorted(likeness, key=likeness.__getitem__, reverse=True):
        if likeness[new, old] >= _ALIKE and new not in selves and old not in taken:
            selves[new] = old
            taken.add(old)
    return selves


def _others(sentences: list[_Sentence], unchanged: _Selves) -> Iterator[_Sentence]:
    last = None
    for sentence in sentences:
        last = unchanged.get(sentence, last)
        if sentence not in unchanged:
            sentence.after = last
            yield sentence


def _likeness(old: _Sentence, new: _Sentence) -> float:
    """By their words and the kinds of their figures, whatever those figures are."""
    if old.says.names and new.says.names and old.says.names.isdisjoint(new.says.names):
        return 0
    mine, theirs = (
        {*says.subject, *(f"<{value.figure.kind}>" for value in says.values)} for says in (old.says, new.says)
    )
    shared = len(mine & theirs) / max(1, len(mine | theirs))
    is_same_section: bool = old.fact["section"] == new.fact["section"]
    is_same_place = is_same_section and old.after is new.after
    return shared + _SAME_SECTION * is_same_section + _SAME_PLACE * is_same_place


def _carried(
    ctx: Context, own: list[_Sentence], unchanged: _Selves, changed: _Selves, is_dated: bool
) -> tuple[str, list[Past]]:
    """A new passage's text, with the owner's corrections made again, and the past of each of its sentences."""
    whole = own[0].fact["text"]
    text, at = "", 0
    pasts = []
    for sentence in own:
        words, past = sentence.text, sentence.past
        if was := unchanged.get(sentence):
            past = _kept(was.past, sentence.fact, is_dated)
            if markup.bare(words) == markup.bare(was.text):
                past.written = None
            else:
                words = was.text
        elif was := changed.get(sentence):
            past = _replacing(ctx, was, sentence, is_dated)
        text += whole[at : sentence.start]
        pasts.append(past.having(start=len(text), end=len(text) + len(words)))
        text += words
        at = sentence.end
    return text + whole[at:], pasts


def _kept(past: Past, again: FactRow, is_dated: bool) -> Past:
    return past.having(said_at=lineage.standing(past, again, is_dated))


def _replacing(ctx: Context, old: _Sentence, new: _Sentence, is_dated: bool) -> Past:
    """Other words for the same figures are no newer than those figures."""
    wording = Earlier(text=ctx.defense.text(old.text), said_at=old.past.said_at, seen_at=old.past.seen_at)
    earlier = [*old.past.earlier, wording][-_MOST_EARLIER:]
    is_change = differ(old.says, new.says)
    if not is_change and (new.says.values or old.says.subject == new.says.subject):
        return _kept(old.past, new.fact, is_dated).having(earlier=earlier, written=None)
    return new.past.having(earlier=earlier, is_change=is_change)


def differ(was: Proposition, now: Proposition) -> bool:
    """Whether two versions of a sentence surely do: in a figure, or by a denial."""
    is_kept = len(was.values) == len(now.values) and all(any(map(value.equals, was.values)) for value in now.values)
    return not is_kept or was.negated != now.negated


def _move_statement(ctx: Context, conn: Connection, old: _Sentence, fact: FactRow, text: str, past: Past) -> None:
    """So that its belief, its question and its links outlive its old passage."""
    is_same_setting = all(old.fact[name] == fact[name] for name in _SETTING)
    if not is_same_setting or old.text != text[past.start : past.end] or old.past.said_at != past.said_at:
        return
    said, held = schema.statements, schema.observations
    own = select(said.c.id, said.c.observation).where(said.c.fact == old.fact["id"], said.c.start == old.start)
    if not (row := conn.execute(own).first()):
        return
    place = {"fact": fact["id"], "passage": fact["id"], "start": past.start, "end": past.end}
    conn.execute(update(said).where(said.c.id == row.id).values(place))
    provenance.forget_sources(conn, said, row.id)
    ctx.cite(conn, said, row.id, [(schema.facts, fact["id"])])
    conn.execute(
        update(held).where(held.c.id == row.observation, held.c.fact == old.fact["id"]).values(fact=fact["id"])
    )
