"""Whose word counts, among tests. What the owner has since said otherwise is no longer demanded."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, func, select

from afterwit.context import Context
from afterwit.judge import pairs
from afterwit.judge.claims import claims
from afterwit.judge.evidence import Evidence
from afterwit.judge.model import Judge
from afterwit.judge.outcomes import Outcome
from afterwit.judge.pipeline import assess
from afterwit.judge.references import Reference, words
from afterwit.memory import facts
from afterwit.memory.beliefs import current
from afterwit.memory.guidance import lessons
from afterwit.memory.recall.relevant_facts import relevant
from afterwit.records import digest
from afterwit.store import schema
from afterwit.store.portions import Portion
from afterwit.store.schema import tests
from afterwit.suite import storage
from afterwit.suite.drafts import name_of, same_words
from afterwit.suite.records import Asking
from afterwit.suite.storage import StoredTest
from afterwit.text.tokens import terms

_SURE = 0.8  # the judge's chance of a contradiction
_RECENT = 2000  # facts, whose words are looked through
_SENTENCES = 4  # that are compared, of a right answer and of a fact
_Later = dict[str, str]  # {"fact": its id} or {"test": its id}. Where no one fact says otherwise, the id is empty


@dataclass
class _Case:
    """A test, with the tests that ask the same and outrank it."""

    test: StoredTest
    rivals: list[StoredTest]

    @property
    def right(self) -> str:
        return " ".join(self.test.demands().must_state)

    @property
    def question(self) -> str:
        return str(self.test.live[0].body["input"])


@dataclass
class _News:
    """The owner's facts. `latest` has, for each term of the recent ones, the version that last wrote it."""

    count: int
    version: int
    changed_at: datetime | None
    latest: dict[str, int]
    known_from: int  # the version after which `latest` is whole

    @classmethod
    def read(cls, ctx: Context, conn: Connection, shown: list[StoredTest]) -> "_News":
        table = schema.facts.c
        is_owners = (table.bank == ctx.bank, table.authority == "owner", ~table.private)
        totals = select(
            func.count(), func.max(table.version), func.max(func.coalesce(table.edited_at, table.stored_at))
        )
        count, version, changed_at = conn.execute(totals.where(*is_owners)).one()
        since = min((test.row.body["read"] for test in shown if "read" in test.row.body), default=version or 0)
        recent = select(table.version, table.text, table.context).where(*is_owners, table.version > since)
        rows = conn.execute(recent.order_by(table.version.desc()).limit(_RECENT)).all()
        latest = {term: row.version for row in reversed(rows) for term in terms(f"{row.context or ''} {row.text}")}
        return cls(count, version or 0, changed_at, latest, rows[-1].version if len(rows) == _RECENT else since)

    def may_outrank(self, test: StoredTest) -> bool:
        return bool(self.changed_at and (not _is_owners_word(test) or self.changed_at > test.row.settled_at))

    def bear_on(self, case: _Case) -> bool:
        read = case.test.row.body.get("read", 0)
        subject = words(f"{case.question} {case.right}")
        return read < self.known_from or any(self.latest.get(term, 0) > read for term in subject)


def mark(ctx: Context) -> None:
    """A test is judged again only when it or a rival has changed, or the owner has written on its subject."""
    with ctx.read() as conn:
        shown = storage.shown(ctx, conn)
        news = _News.read(ctx, conn, shown)
        ended = {test.row.id: _end_of_fact(ctx, conn, test) for test in shown if _has_fact(test)}
    changes = []
    for case in _cases(shown):
        test, body, later = case.test, case.test.row.body, ended.get(case.test.row.id)
        rivals = [(rival.row.name, rival.demands().must_state) for rival in case.rivals]
        wrong = [row.body.get("wrong") for row in test.live]
        may_yield = news.may_outrank(test)
        # The fact that outdated it may have been erased.
        grounds = digest(case.right, wrong, rivals, later, may_yield, body.get("outdated") and news.count)
        needs_judge = bool(case.right and (rivals or may_yield or any(wrong)))
        is_unchanged = body.get("grounds") == grounds and not (may_yield and news.bear_on(case))
        if is_unchanged or not (needs_judge or later or body.get("grounds")):
            continue
        judge = ctx.judge.get() if needs_judge else None
        if judge and not later:
            later = _rival(judge, case) or (_later_fact(ctx, judge, case) if may_yield else None)
        judged = {"outdated": later, "grounds": grounds if judge or not needs_judge else None, "read": news.version}
        changes.append((test, judged, list(_cleared(judge, case)) if judge else []))
    _store(ctx, changes)


def _store(ctx: Context, changes: list[tuple[StoredTest, dict[str, Any], list[tuple[Any, list[int]]]]]) -> None:
    portion = Portion()
    for batch in portion.of(changes):
        with ctx.write() as conn, portion.timed():
            for test, judged, cleared in batch:
                if storage.load(ctx, conn, tests.c.id == test.row.id) == [test]:  # or it is judged again next time
                    storage.change(conn, test.row, body=test.row.body | judged)
                    for wording, places in cleared:
                        storage.change_wording(conn, wording, body=wording.body | {"cleared": places})


def _is_owners_word(test: StoredTest) -> bool:
    is_apps = test.row.source == "good_run" or test.row.body.get("is_apps_word")
    return not is_apps or "must_state" in test.row.edit.get("demands", {})


def _standing(test: StoredTest) -> tuple[bool, datetime, int]:
    return _is_owners_word(test), test.row.settled_at, test.row.id


def _cases(shown: list[StoredTest]) -> Iterator[_Case]:
    """The owner's own tests stay as they were written, but may outrank others."""
    asking = defaultdict(list)
    names = {test.row.id: {name_of(Asking.model_validate(row.body)) for row in test.live} for test in shown}
    for test in shown:
        if test.row.status == storage.ACTIVE and test.demands().must_state:
            for name in names[test.row.id]:
                asking[name].append(test)
    for test in shown:
        if test.row.source != "owner":
            same = {other.row.id: other for name in sorted(names[test.row.id]) for other in asking[name]}
            yield _Case(test, [other for other in same.values() if _standing(other) > _standing(test)])


def _has_fact(test: StoredTest) -> bool:
    return test.row.body.get("kind") == "knowledge" and "must_state" not in test.row.edit.get("demands", {})


def _end_of_fact(ctx: Context, conn: Connection, test: StoredTest) -> _Later | None:
    """Whether memory has stopped believing its lesson, so that guidance no longer gives it."""
    own = schema.facts.c.document.in_(facts.document_ids(ctx, lessons.document(test.row.body["lesson"])))
    valid = conn.scalars(select(schema.facts.c.id).where(own, schema.facts.c.invalid.is_(None))).all()
    was_set_aside = conn.scalar(select(schema.facts.c.id).where(own, schema.facts.c.invalid.is_not(None)).limit(1))
    if was_set_aside and not valid:
        return {"fact": ""}
    ended = [fact for fact in current.marks(ctx, conn, facts.load(conn, valid)) if fact.superseded_by or fact.outdated]
    return {"fact": ended[0].superseded_by or ""} if ended else None


def _rival(judge: Judge, case: _Case) -> _Later | None:
    for rival in case.rivals:
        if _contradicts(judge, case, " ".join(rival.demands().must_state), case.question):
            return {"test": rival.row.name}
    return None


def _contradicts(judge: Judge, case: _Case, later: str, topic: str) -> bool:
    evidence = Evidence()
    evidence.add(Reference(later, "context", topic=topic[:300]))
    assessment = assess(case.right, case.question, evidence, judge)
    is_sure = any(reading.chance >= _SURE and reading.fault == Outcome.CONTRADICTED for reading in assessment.readings)
    return is_sure or bool(assessment.mismatches)


def _later_fact(ctx: Context, judge: Judge, case: _Case) -> _Later | None:
    """A fact may only look alike, as another plan's price does. The owner's word yields to a plain change alone."""
    test = case.test
    for hit in relevant(ctx, ctx.encoder.get(), case.question, None):
        fact = hit.fact
        is_own = "lesson" in test.row.body and fact.metadata.get("lesson") == test.row.body["lesson"]
        is_later = (fact.edited_at or fact.mentioned_at or fact.stored_at) > test.row.settled_at
        if fact.authority != "owner" or is_own or (_is_owners_word(test) and not is_later):
            continue
        if _is_owners_word(test):
            is_outdated = _has_changed(judge, case, fact.text, fact.context or hit.cue)
        else:
            is_outdated = _contradicts(judge, case, fact.text, fact.context or hit.cue)
        if is_outdated:
            return {"fact": fact.id}
    return None


def _has_changed(judge: Judge, case: _Case, later: str, topic: str) -> bool:
    old, new = _statements(case.right, case.question), _statements(later, topic)
    return "changed" in pairs.relations(judge, [(one, other) for one in old for other in new])


def _statements(text: str, question: str) -> list[str]:
    lead = "" if lessons.stands_alone(text, question) else f"{question[:300]} "
    return [lead + claim.text for claim in claims(text)[:_SENTENCES]]


def _cleared(judge: Judge, case: _Case) -> Iterator[tuple[Any, list[int]]]:
    """For each wording, the places of the wrong claims that the right answer now says too: "the app was right"."""
    right = [case.right, *(claim.text for claim in claims(case.right)[:_SENTENCES])]
    for wording in case.test.live:
        places = []
        for place, claim in enumerate(wording.body.get("wrong", [])):
            is_repeated = same_words(claim) in map(same_words, right)
            if is_repeated or "same" in pairs.relations(judge, [(claim, text) for text in dict.fromkeys(right)]):
                places.append(place)
        if places != wording.body.get("cleared", []):
            yield wording, places
