"""The beliefs that statements add up to. It reads no clock and no row's number."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import groupby

from afterwit.memory.beliefs.statements import DOUBTED, EVER, BeliefStatement
from afterwit.memory.facts import is_of_page
from afterwit.records import RANKS
from afterwit.text.figures import squash

_MOST_OPEN = 50  # beliefs that a statement is held against
_MOST_JOINED = 3  # statements in a belief's text
_MOST_CITED = 5  # rivals among its sources

Keys = dict[int, set[int]]  # by statement
Links = dict[int, dict[int, str]]  # what a model or the owner has said of a pair of statements


@dataclass(eq=False)
class Belief:
    """`own` statements have its authority, and are in order. Those `beneath` agree with it, and add nothing."""

    own: list[BeliefStatement]
    beneath: list[BeliefStatement] = field(default_factory=list)
    successor: "Belief | None" = None
    replaces: "Belief | None" = None
    ended_by: BeliefStatement | None = None
    rivals: list["Belief"] = field(default_factory=list)
    extended: list[BeliefStatement] = field(default_factory=list)

    @property
    def members(self) -> list[BeliefStatement]:
        return [*self.own, *self.beneath]

    @property
    def sources(self) -> list[BeliefStatement]:
        """What ended or disputes it is among them, so that erasing that brings the belief back.

        Of many rivals it cites a few, and each is cited by one. Losing any has them all derived again.
        """
        rivals = [rival for at, rival in enumerate(self.rivals) if at < _MOST_CITED or rival.rivals[0] is self]
        others = [belief.own[0] for belief in (*rivals, self.replaces) if belief]
        return [*self.members, *others, *([self.ended_by] if self.ended_by else [])]

    @property
    def valid_from(self) -> datetime:
        return in_effect(self.own[0])

    @property
    def valid_until(self) -> datetime | None:
        return in_effect(self.ended_by) if self.ended_by else None

    @property
    def spokesman(self) -> BeliefStatement:
        return max(reversed(self.own), key=lambda statement: not statement.proposition.is_bare)

    @property
    def text(self) -> str:
        """Always quoted: no model words a belief."""
        parts = [statement for statement in self.own if statement in self.extended][-_MOST_JOINED:] or [self.spokesman]
        kept = [one for one in parts if not any(one.proposition.subject < other.proposition.subject for other in parts)]
        return " ".join(dict.fromkeys(part.wording for part in kept))

    def end(self, successor: "Belief", by: BeliefStatement) -> None:
        self.successor = successor
        self.ended_by = by


def in_effect(statement: BeliefStatement) -> datetime:
    """A stamp in the future is a wrong clock or zone, unless the statement itself looks ahead."""
    if statement.time is None:
        return statement.past.seen_at if statement.past.is_change else EVER
    return statement.time if statement.scheduled else min(statement.time, statement.past.seen_at)


def independent(statements: Iterable[BeliefStatement]) -> list[BeliefStatement]:
    """The first of each source. Statements are one source if they share a document or a wording, however indirectly."""
    parents: dict[tuple[str, str], tuple[str, str]] = {}

    def root(node: tuple[str, str]) -> tuple[str, str]:
        while (parent := parents.setdefault(node, node)) != node:
            node = parent
        return node

    listed = list(statements)
    if len(listed) < 2:
        return listed
    for statement in listed:
        parents[root(("document", statement.source))] = root(("wording", squash(statement.text)))
    firsts: dict[tuple[str, str], BeliefStatement] = {}
    for statement in listed:
        firsts.setdefault(root(("document", statement.source)), statement)
    return list(firsts.values())


class BeliefHistory:
    def __init__(self, keys: Keys, links: Links) -> None:
        self._keys, self._links = keys, links

    def beliefs(self, statements: list[BeliefStatement]) -> list[Belief]:
        beliefs: list[Belief] = []
        for authority in RANKS:
            higher = list(beliefs)
            rest = []
            for statement in in_order(one for one in statements if one.fact["authority"] == authority):
                agreed = [belief for belief in higher[-_MOST_OPEN:] if self._stance(belief, [statement]) == "same"]
                if agreed:
                    begun = [belief for belief in agreed if belief.valid_from <= in_effect(statement)]
                    (begun[-1] if begun else agreed[0]).beneath.append(statement)
                else:
                    rest.append(statement)
            level = self._sweep([self._reaffirmed(one, rest) for one in rest])
            for belief in level:
                self._overrule(belief, higher)
            beliefs += level
        return beliefs

    def _reaffirmed(self, one: BeliefStatement, others: list[BeliefStatement]) -> BeliefStatement:
        """Said in June, "since March the fee is $20" is of June too, so April's word does not outdate it."""
        said, since = one.past.said_at, one.time
        if not (one.scheduled and said and since) or one.proposition.past:
            return one
        between = (other for other in others if not other.scheduled and other.time and since <= other.time <= said)
        if any(self._stance(Belief([other]), [one]) == "changed" for other in between):
            return replace(one, time=said + timedelta.resolution, scheduled=False)
        return one

    def _sweep(self, statements: list[BeliefStatement]) -> list[Belief]:
        """Moment by moment: what is said ends the differing beliefs that it outdates, and disputes the others."""
        beliefs: list[Belief] = []
        standing: list[Belief] = []
        for moment in _moments(statements):
            said: dict[Belief, BeliefStatement] = {}
            for statement in moment:
                belief = self._join(statement, standing)
                if not belief:
                    belief = Belief([statement])
                    beliefs.append(belief)
                    standing.append(belief)
                said.setdefault(belief, statement)
            for belief, statement in said.items():
                for other in standing[-_MOST_OPEN:]:
                    stance = None if other is belief else self._stance(other, belief.own)
                    if stance not in ("changed", DOUBTED):
                        continue
                    if belief.successor:
                        break
                    if stance != DOUBTED and other not in said and _outdates(statement, other):
                        other.end(belief, statement)
                        belief.replaces = other
                        standing.remove(other)
                    elif ruling := _ruling_against(belief, other):
                        belief.end(other, ruling)
                        other.replaces = other.replaces or belief
                        standing.remove(belief)
                    elif other not in belief.rivals:
                        belief.rivals.append(other)
                        other.rivals.append(belief)
        return beliefs

    def _join(self, statement: BeliefStatement, standing: list[Belief]) -> Belief | None:
        """Add it to the latest belief that says the same, if there is one."""
        for belief in reversed(standing[-_MOST_OPEN:]):
            if self._stance(belief, [statement]) == "same":
                links = self._links.get(statement.id, {})
                extended = [old for old in belief.own if links.get(old.id) == "extends"]
                belief.extended += [one for old in extended for one in (old, statement)]
                belief.own.append(statement)
                return belief
        return None

    def _overrule(self, belief: Belief, higher: list[Belief]) -> None:
        for other in higher[-_MOST_OPEN:]:
            lasts = other.valid_until is None or other.valid_until > belief.valid_from
            sooner = belief.valid_until is None or other.valid_from < belief.valid_until
            if lasts and sooner and self._stance(other, belief.own) in ("changed", DOUBTED):
                belief.end(other, other.own[0])
                other.replaces = other.replaces or belief

    def _stance(self, belief: Belief, statements: list[BeliefStatement]) -> str | None:
        """The owner's word that both hold comes first, then any other link, then the rules."""
        linked = [links for statement in statements if (links := self._links.get(statement.id))]
        kinds = {links[other.id] for links in linked for other in belief.own if other.id in links}
        if "apart" in kinds:
            return None
        if kinds:
            return next((kind for kind in ("changed", DOUBTED) if kind in kinds), "same")
        pairs = {(one, other) for one in (belief.own[0], belief.own[-1]) for other in (statements[0], statements[-1])}
        keys = self._keys
        relations = {one.relate(other) for one, other in pairs if keys.get(one.id, set()) & keys.get(other.id, set())}
        if "changed" in relations:
            return "changed"
        return "same" if "same" in relations else None


def in_order(statements: Iterable[BeliefStatement]) -> list[BeliefStatement]:
    return sorted(statements, key=lambda one: (one.time or EVER, one.source, one.fact["start"], one.start, one.text))


def _moments(statements: list[BeliefStatement]) -> Iterator[list[BeliefStatement]]:
    """Runs of statements among which time does not decide.

    Those with no time come where the bank first saw them, as one run until something with a time comes between.
    """
    by_time = sorted(statements, key=lambda one: (one.time or one.past.seen_at, one.time is None))
    for _, tied in groupby(by_time, lambda one: one.time):
        group = in_order(tied)
        if all(statement.fact["position"] and statement.source == group[0].source for statement in group):
            yield from ([statement] for statement in group)  # turns of one conversation
        else:  # "now" and "no longer" say which is the newer
            older = [statement for statement in group if not statement.proposition.changes]
            newer = [statement for statement in group if statement.proposition.changes]
            yield from filter(None, [older, newer])


def _outdates(new: BeliefStatement, belief: Belief) -> bool:
    """Whether it is known to be the newer. Between two pages only their dates say so, never the order of loading."""
    if new.scheduled and new.time and new.time > new.past.seen_at:
        return True
    pages = [old for old in belief.own if is_of_page(old.fact) and old.source != new.source]
    if is_of_page(new.fact) and pages:
        return all(new.time and old.time and old.time < new.time for old in pages)
    if new.time:
        return True
    if new.past.is_change and all(old.time for old in belief.own):
        return True
    is_ruled = any(old.is_ruling for old in belief.own)
    is_own = all(old.source == new.source for old in belief.own)
    is_next_turn = is_own and bool(new.fact["position"])
    return is_next_turn or (new.proposition.changes and not is_ruled and (is_own or not is_of_page(new.fact)))


def _ruling_against(belief: Belief, other: Belief) -> BeliefStatement | None:
    """The owner's answer holds against whatever has no time, unless its document has since been changed to say it."""
    rulings = [statement for statement in other.own if statement.is_ruling]
    if rulings and not any(own.time or in_effect(own) > in_effect(rulings[-1]) for own in belief.own):
        return rulings[-1]
    return None
