"""Makes statements of new facts, and derives again the observations that they touch.

Statements in the same words are found by key, so a fact costs the same in a bank of any size. A job of its own then
has the judge compare each new one with its nearest few.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import Any

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from afterwit.context import Context
from afterwit.memory.beliefs import comparison, key_upgrade, statements
from afterwit.memory.beliefs.statements import BeliefStatement
from afterwit.memory.beliefs.timeline import Belief, BeliefHistory, Keys, Links, independent
from afterwit.memory.facts import ENDS_ASKING, FactRow
from afterwit.memory.mental_models import staleness
from afterwit.memory.retain.pipeline import extracts
from afterwit.memory.retain.splitter import asking
from afterwit.records import digest, new_id
from afterwit.store import jobs, provenance, schema
from afterwit.store.jobs import Job
from afterwit.store.portions import Portion
from afterwit.store.provenance import chunks
from afterwit.store.schema import links, observations, subjects
from afterwit.text import dialogue

_LEAST = 10  # facts in a transaction
_MOST = 200
_COMPARED = 50  # statements in one of the judge's jobs
_LATEST = 200  # statements on one subject; older ones keep the observations that they have
_SHARING = select(subjects.c.statement).where(subjects.c.key == bindparam("key"))
_SHARING = _SHARING.order_by(subjects.c.time.desc(), subjects.c.statement.desc()).limit(_LATEST)
_facts = schema.facts.c
_statements = schema.statements.c

Link = tuple[tuple[int, int], str]  # two statements, and how they are related
_Values = dict[str, Any]  # of a row of `observations`


def run(ctx: Context, job: Job) -> None:
    unworded = select(observations.c.id).where(observations.c.bank == ctx.bank, observations.c.text.is_(None))
    unread = select(schema.facts).where(_facts.bank == ctx.bank, _facts.consolidated == False)  # noqa: E712
    portion = Portion(_LEAST, _MOST)
    while True:
        most = portion.size
        with ctx.read() as conn:
            blank = conn.scalars(unworded.limit(most)).all()
            # Someone is waiting for a large retain, which queues this again at its end.
            admits = ctx.config.enable_observations and not jobs.is_running(conn, ctx.bank, "intake")
            rows = [row._asdict() for row in conn.execute(unread.order_by(_facts.id).limit(most))] if admits else []
        by_fact = {row["id"]: statements.of(ctx, row) for row in rows}
        for statement in chain(*by_fact.values()):
            statement.keys(ctx.bank)  # read before the bank is locked
        counts: Counter[str] = Counter()
        with job.step(counts) as conn, portion.timed():
            # A fact may have been erased or changed since it was read.
            waiting = select(_facts.id, _facts.version).where(_facts.id.in_(by_fact), ~_facts.consolidated)
            versions = dict(conn.execute(waiting).all())
            rows = [row for row in rows if versions.get(row["id"]) == row["version"]]
            counts["facts"] = len(rows)
            key_upgrade.ensure(ctx, conn)
            new = _admit(ctx, conn, rows, by_fact)
            derive(ctx, conn, [*new, *_members(conn, blank)], blank)
            _drop_echoes(ctx, conn, [row for row in rows if row["role"] == "assistant"])
            staleness.notice(ctx, conn, [row["owners"] for row in rows] if rows and not blank else [[]])
        if max(len(by_fact), len(blank)) < most:
            return


def _members(conn: Connection, observation_ids: Collection[int]) -> Iterable[int]:
    return conn.scalars(select(_statements.id).where(_statements.observation.in_(observation_ids)))


def queue_comparing(ctx: Context, conn: Connection, new: Sequence[BeliefStatement]) -> None:
    for batch in chunks([statement.id for statement in new], _COMPARED):
        ctx.enqueue(conn, "compare", priority=1, statements=list(batch))


def queue_reconciling(ctx: Context, conn: Connection) -> None:
    if extracts(ctx):
        ctx.enqueue(conn, "reconcile", delay=2)


def compare(ctx: Context, job: Job) -> None:
    with ctx.read() as conn:
        new = statements.load(ctx, conn, "id", job.payload["statements"])
        # A page is weighed against all the others, so it waits for those that are coming in.
        is_early = any(statement.is_titled for statement in new) and jobs.is_running(conn, ctx.bank, "consolidate")
    if is_early:
        with job.commit() as conn:
            ctx.enqueue(conn, "compare", delay=2, priority=1, statements=job.payload["statements"])
        return
    portion = Portion(_LEAST)
    for batch in portion.of(comparison.links(ctx, new).items()):
        with job.step({}) as conn, portion.timed():
            link(ctx, conn, batch, "judge")
    with job.commit() as conn:
        queue_reconciling(ctx, conn)


def link(ctx: Context, conn: Connection, kinds: Sequence[Link], by: str) -> None:
    """Keep what a model has said of pairs of statements. Either of a pair may have been erased while it read them."""
    named = {number for pair, _ in kinds for number in pair}
    left = {statement.id: statement for statement in statements.load(ctx, conn, "id", named)}
    for pair, kind in kinds:
        if left.keys() >= set(pair):
            statements.link(ctx, conn, [pair], kind, by)
    if left:
        derive(ctx, conn, left)
        staleness.notice(ctx, conn, [statement.fact["owners"] for statement in left.values()])


def _admit(ctx: Context, conn: Connection, rows: list[FactRow], by_fact: dict[int, list[BeliefStatement]]) -> list[int]:
    """An extraction speaks for the sentences that it quotes, so that they do not make two observations."""
    conn.execute(update(schema.facts).where(_facts.id.in_([row["id"] for row in rows])).values(consolidated=True))
    passages = {row["passage"] or row["id"] for row in rows if row["extracted"]}
    quoted: dict[int, list[tuple[int, int]]] = {}
    if passages:
        extracted = (_facts.document.in_({row["document"] for row in rows}), _facts.passage.in_(passages))
        for passage, start, end in conn.execute(select(_facts.passage, _facts.start, _facts.end).where(*extracted)):
            quoted.setdefault(passage, []).append((start, end))

    def is_quoted(statement: BeliefStatement) -> bool:
        first, last = statement.place
        return any(start < last and first < end for start, end in quoted.get(statement.fact["id"], []))

    stored = statements.load(ctx, conn, "fact", quoted)
    ctx.remove(conn, schema.statements, [statement.id for statement in stored if is_quoted(statement)])
    # An unchanged sentence of a page that was saved again has brought its statement with it.
    carried = statements.load(ctx, conn, "fact", [row["id"] for row in rows if row["lineage"]])
    places = {(statement.fact["id"], statement.start) for statement in carried}
    offered = (one for row in rows for one in by_fact[row["id"]] if (row["id"], one.start) not in places)
    new = [statement for statement in offered if statement.is_ruling or not is_quoted(statement)]
    statements.add(ctx, conn, new, judged=not extracts(ctx))
    if new and ctx.judge.source != "off":
        queue_comparing(ctx, conn, new)
    elif new:
        queue_reconciling(ctx, conn)
    return [statement.id for statement in (*new, *carried)]


def _drop_echoes(ctx: Context, conn: Connection, turns: list[FactRow]) -> None:
    """An answer that only gives back what the bank already holds stays in its document, and is no fact."""
    shared_scope = digest([], [], None)

    def is_known(claim: BeliefStatement) -> bool:
        keys = claim.keys(ctx.bank, shared_scope) | claim.keys(ctx.bank)
        ids = conn.scalars(select(subjects.c.statement).where(subjects.c.key.in_(keys)).limit(20)).all()
        others = statements.load(ctx, conn, "id", ids)
        return any(claim.relate(other) == "same" and not other.fact["owners"] for other in others)

    def is_echo(turn: FactRow) -> bool:
        told = [one for one in statements.sentences_of(ctx, turn) if asking(one.text) != ENDS_ASKING]
        claims = [sentence for sentence in told if not dialogue.says_nothing(sentence.text)]
        return bool(claims) and all(map(is_known, claims))

    ctx.remove(conn, schema.facts, [turn["id"] for turn in turns if is_echo(turn)])


def derive(ctx: Context, conn: Connection, seeds: Iterable[int], blank: Sequence[int] = ()) -> None:
    """Work out afresh every observation that these statements could bear on. `blank` ones have lost a source."""
    key_upgrade.ensure(ctx, conn)
    known, keys, linked = _gather(ctx, conn, set(seeds))
    history = BeliefHistory(keys, linked)
    lines: dict[Belief, int] = {}  # a line is the beliefs on one subject, and is named for its first statement
    for part in _connected_parts(known, keys, linked):
        lines |= dict.fromkeys(history.beliefs(part), min(statement.id for statement in part))
    ids = list({*blank, *(statement.observation for statement in known.values() if statement.observation)})
    queries = (select(observations).where(observations.c.id.in_(batch)) for batch in chunks(ids))
    old = {row.id: row._asdict() for query in queries for row in conn.execute(query)}
    was_disputed = any(row["dissent"] for row in old.values())
    kept: dict[Belief, _Values] = {}
    for belief in lines:
        own = next((statement.observation for statement in belief.own if statement.observation in old), None)
        kept[belief] = old.pop(own) if own else {"name": new_id()}
    ctx.remove(conn, observations, old)
    _store(ctx, conn, {belief: _row(line, belief, kept) for belief, line in lines.items()}, kept)
    if was_disputed or any(belief.rivals for belief in kept):
        ctx.enqueue(conn, "dispute")


def _gather(ctx: Context, conn: Connection, wanted: set[int]) -> tuple[dict[int, BeliefStatement], Keys, Links]:
    """These statements and all that share a key, a link or an observation with them, however indirectly."""
    known: dict[int, BeliefStatement] = {}
    keys: Keys = {}
    linked: Links = {}
    seen_keys: set[int] = set()
    seen_observations: set[int] = set()
    while reached := statements.load(ctx, conn, "id", wanted - known.keys()):
        known |= {statement.id: statement for statement in reached}
        wanted = set()
        for batch in chunks(reached):
            ids = [statement.id for statement in batch]
            keyed = select(subjects.c.key, subjects.c.statement).where(subjects.c.statement.in_(ids))
            for key, number in conn.execute(keyed):
                keys.setdefault(number, set()).add(key)
            fresh = {key for number in ids for key in keys.get(number, ())} - seen_keys
            seen_keys |= fresh
            by_key = select(subjects.c.key).where(subjects.c.key.in_(fresh)).group_by(subjects.c.key)
            for key in conn.scalars(by_key.having(func.count() > 1)).all():
                wanted.update(conn.scalars(_SHARING, {"key": key}))
            for row in conn.execute(select(links).where(links.c.statement.in_(ids) | links.c.other.in_(ids))):
                linked.setdefault(row.statement, {})[row.other] = row.kind
                linked.setdefault(row.other, {})[row.statement] = row.kind
                wanted |= {row.statement, row.other}
            if unseen := {statement.observation for statement in batch if statement.observation} - seen_observations:
                seen_observations |= unseen
                wanted.update(_members(conn, unseen))
    return known, keys, linked


def _connected_parts(known: dict[int, BeliefStatement], keys: Keys, linked: Links) -> Iterable[list[BeliefStatement]]:
    holders: dict[int, list[int]] = {}
    for number, own in keys.items():
        for key in own:
            holders.setdefault(key, []).append(number)
    left = dict(known)
    while left:
        part = [left.popitem()[1]]
        for statement in part:  # it grows as it is walked
            sharing = [number for key in keys.get(statement.id, ()) for number in holders.pop(key, ())]
            part += [left.pop(number) for number in (*linked.get(statement.id, ()), *sharing) if number in left]
        yield part


def _row(line: int, belief: Belief, kept: dict[Belief, _Values]) -> _Values:
    spokesman = belief.spokesman
    rivals = [rival for rival in belief.rivals if not (rival.successor or belief.successor)]
    proof = len(independent(belief.own))
    return {
        "name": kept[belief]["name"],
        "line": line,
        "fact": spokesman.fact["id"],
        "text": belief.text,
        "tags": spokesman.tags,
        "authority": spokesman.fact["authority"],
        "proof": proof,
        "dissent": sum(len(independent(rival.own)) for rival in rivals),
        "ruled": any(statement.is_ruling for statement in belief.own),
        "notable": bool(belief.successor or rivals or belief.replaces or proof > 1 or belief.extended),
        "valid_from": belief.valid_from,
        "valid_until": belief.valid_until,
        "successor": kept[belief.successor]["name"] if belief.successor else None,
        "successor_fact": belief.ended_by.fact["name"] if belief.ended_by else None,
        "rivals": sorted(kept[rival]["name"] for rival in rivals),
    }


def _store(ctx: Context, conn: Connection, rows: dict[Belief, _Values], kept: dict[Belief, _Values]) -> None:
    """Write the `rows` that differ from those `kept`, or whose members do."""
    changed = {
        belief: row | {"bank": ctx.bank, "updated_at": ctx.db.now()}
        for belief, row in rows.items()
        if not row.items() <= kept[belief].items()
        or any(member.observation != kept[belief]["id"] for member in belief.members)
    }
    ids = {row["name"]: row["id"] for row in kept.values() if "id" in row}
    if again := [row | {"row": ids[row["name"]]} for row in changed.values() if row["name"] in ids]:
        conn.execute(update(observations).where(observations.c.id == bindparam("row")), again)
        uncite = delete(schema.provenance).where(schema.provenance.c.kind == observations.name)
        for batch in chunks([row["row"] for row in again]):
            conn.execute(uncite.where(schema.provenance.c.record.in_(batch)))
    if new := [row for row in changed.values() if row["name"] not in ids]:
        ids |= dict(conn.execute(insert(observations).returning(observations.c.name, observations.c.id), new).all())
    moved, edges = [], []
    for belief, row in changed.items():
        own = ids[row["name"]]
        moved += [{"row": member.id, "observation": own} for member in belief.members if member.observation != own]
        edges += [(own, (schema.statements, source.id)) for source in belief.sources]
    if moved:
        conn.execute(update(schema.statements).where(_statements.id == bindparam("row")), moved)
    provenance.note(ctx.db, conn, ctx.bank, observations, edges)
