"""Asks the owner about beliefs that time and authority do not settle, and applies the answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from sqlalchemy import Connection, Row, delete, select, update

from afterwit.context import Context
from afterwit.inbox import questions
from afterwit.inbox.records import MANUAL, Body, Option, Quote
from afterwit.inbox.wording import say
from afterwit.judge.references import fingerprint
from afterwit.memory import facts
from afterwit.memory.beliefs import consolidation, observations, statements
from afterwit.memory.beliefs.rulings import written
from afterwit.memory.beliefs.statements import BLANK, BeliefStatement
from afterwit.memory.guidance import lessons
from afterwit.memory.mental_models import staleness
from afterwit.records import is_made_up
from afterwit.store import jobs, schema
from afterwit.store.jobs import Job
from afterwit.store.portions import Portion
from afterwit.store.provenance import Source, all_exist
from afterwit.text.figures import figures
from afterwit.text.unicode import Language, language, shorten

SUBJECT = "conflict:"
_PASSAGE = "passage:"
_BOTH = "both"
_MOST_NAMED = 3  # documents for one side
_MOST_SIDES = 5
_held = schema.observations.c


@dataclass(frozen=True)
class Side:
    """A sentence of a document. `start` and `end` are its place there."""

    document_id: str
    fact_id: str
    quote: str
    start: int
    end: int


@dataclass(frozen=True)
class PageConflict:
    """While it is open, `sides` has every sentence that takes part.

    Once it is answered, `ruling` has the winning words, `losing` the sentences that still say otherwise, and `sides`
    those with the ones that agree.
    """

    question_id: str
    sides: list[Side]
    ruling: str | None = None
    losing: tuple[Side, ...] = ()


def listed(ctx: Context, conn: Connection) -> list[PageConflict]:
    """The open conflicts, and the answered ones for as long as a losing sentence is in a document."""
    table = schema.questions.c
    asked = select(table.name, table.subject, table.status).where(table.bank == ctx.bank, table.kind == "conflict")
    rows = conn.execute(asked.order_by(table.id)).all()
    disputes = _disputes(ctx, conn)
    found = []
    for row in rows:
        if row.status == "open" and row.subject in disputes:
            beliefs = [side.observation for side in disputes[row.subject] if side.observation]
            found.append(PageConflict(row.name, _sides(ctx, conn, beliefs)))
        elif row.status == "answered" and (answered := _answered(ctx, conn, row.name)):
            found.append(answered)
    return found


def _answered(ctx: Context, conn: Connection, question: str) -> PageConflict | None:
    names = [lessons.document(lesson.name) for lesson in lessons.taught_by(ctx, conn, question)]
    taught = select(schema.facts.c.id).where(schema.facts.c.document.in_(facts.document_ids(ctx, *names)))
    rulings = statements.load(ctx, conn, "fact", conn.scalars(taught).all())
    held = select(schema.observations).where(_held.id.in_([ruling.observation for ruling in rulings]))
    winners = conn.execute(held.where(_held.successor.is_(None))).all()
    beaten = select(_held.id).where(_held.bank == ctx.bank, _held.line.in_([row.line for row in winners]))
    losers = conn.scalars(beaten.where(_held.successor.in_([row.name for row in winners]))).all()
    if not (losing := _sides(ctx, conn, list(losers))):
        return None
    agreeing = _sides(ctx, conn, [row.id for row in winners])
    words = " ".join(ruling.claim for ruling in sorted(rulings, key=lambda ruling: ruling.id))
    return PageConflict(question, agreeing + losing, words, tuple(losing))


def _sides(ctx: Context, conn: Connection, beliefs: list[int]) -> list[Side]:
    said = [member for group in observations.members(ctx, conn, beliefs).values() for member in group]
    sides = (Side(one.source, one.fact["name"], *written(conn, one)) for one in said if not one.is_ruling)
    return list({(side.document_id, side.start): side for side in sides}.values())


def _disputes(ctx: Context, conn: Connection) -> dict[str, list[BeliefStatement]]:
    """One statement for each side, by the dispute's subject. A user's own are not the owner's to settle."""
    disputed = select(schema.observations).where(_held.bank == ctx.bank, _held.dissent > 0, _held.text.is_not(None))
    rows = {row.name: row for row in conn.execute(disputed)}
    members = observations.members(ctx, conn, [row.id for row in rows.values()])
    disputes = {}
    while rows:
        group = [rows.popitem()[1]]
        for row in group:  # it grows as it is walked
            group += [rows.pop(name) for name in row.rivals if name in rows]
        sides = [next(member for member in members[row.id] if member.fact["id"] == row.fact) for row in group]
        if len(sides) > 1 and not sides[0].fact["owners"]:
            latest = max(min(member.id for member in members[row.id]) for row in group)
            disputes[f"{SUBJECT}{latest}"] = sorted(sides, key=lambda side: side.text)
    return disputes


def run(ctx: Context, job: Job) -> None:
    table = schema.questions.c
    is_open = (table.bank == ctx.bank, table.status == "open", table.subject.startswith(SUBJECT))
    with ctx.read() as conn:
        is_early = jobs.is_running(conn, ctx.bank, "consolidate")  # or each of its steps would have all read again
        disputes = {} if is_early else _disputes(ctx, conn)
        asked = [] if is_early else conn.scalars(select(table.subject).where(*is_open)).all()
    portion = Portion()
    for subjects in portion.of(list(dict.fromkeys([*disputes, *asked]))):
        with job.step({}) as conn, portion.timed():
            for subject in subjects:
                _ask(ctx, conn, subject, disputes.get(subject, [])[:_MOST_SIDES])
    if is_early:
        with job.commit() as conn:
            ctx.enqueue(conn, "dispute", delay=2)


def _ask(ctx: Context, conn: Connection, subject: str, sides: list[BeliefStatement]) -> None:
    """A side that has been erased or changed since it was read has queued this job again."""
    if not sides:
        questions.withdraw(ctx, conn, subject)
    elif all_exist(conn, schema.statements, (side.id for side in sides)):
        sources = [(schema.statements, side.id) for side in sides]
        questions.pose(ctx, conn, subject, _body(ctx, conn, sides), 1, *sources, kind="conflict")


def _body(ctx: Context, conn: Connection, sides: list[BeliefStatement]) -> Body:
    spoken = language(sides[0].text)
    members = observations.members(ctx, conn, [side.observation for side in sides if side.observation])
    labels = [_label(side.wording, _documents(members.get(side.observation or 0, [side])), spoken) for side in sides]
    numbered = enumerate(zip(sides, labels, strict=True), 1)
    options = [Option(key=str(key), label=label, lesson="knowledge", text=side.text) for key, (side, label) in numbered]
    quotes = [_quote(conn, side) for side in sides]
    topic = _blanked(sides[0].wording, sides[1].wording) or sides[0].fact["section"] or sides[0].fact["context"]
    text = say("conflict", "ask", spoken) + " / ".join(labels)
    return Body(text=text, options=options + _other_options(spoken), topic=topic, quotes=quotes, tags=sides[0].tags)


def _quote(conn: Connection, side: BeliefStatement) -> Quote:
    """In the page's own words, and not in those that an LLM drew from it."""
    is_extracted = side.fact["passage"] and not side.fact["edited_at"]
    words = written(conn, side)[0] if is_extracted else side.text
    return Quote(quote=words, document_id=side.source, fact_id=side.fact["name"])


def _documents(said: list[BeliefStatement]) -> str:
    """As the owner knows them. A text that was given no id has a name that would tell them nothing."""
    names = (
        one.fact["metadata"]["source"] if facts.is_of_page(one.fact) else one.source
        for one in said
        if not one.is_ruling
    )
    named = sorted({name for name in names if not is_made_up(name)})
    return ", ".join([*named[:_MOST_NAMED], "…"] if len(named) > _MOST_NAMED else named)


def _label(text: str, source: str, spoken: Language) -> str:
    quoted = shorten(text, 300)
    return say("conflict", "side", spoken, text=quoted, source=source) if source else f"“{quoted}”"


def _other_options(spoken: Language, overrules: Sequence[str] = ()) -> list[Option]:
    both = Option(key=_BOTH, label=say("conflict", _BOTH, spoken), effect=say("effects", "both", spoken))
    label = say("conflict", MANUAL, spoken)
    return [both, Option(key=MANUAL, label=label, manual=True, lesson="knowledge", overrules=list(overrules))]


def _blanked(text: str, other: str) -> str | None:
    """What is disputed, with its value left out, since an answer may be only "21 days"."""
    others = figures(other)
    differing = [figure for figure in figures(text) if not any(map(figure.agrees, others))]
    return text[: differing[0].start] + BLANK + text[differing[0].end :] if len(differing) == 1 else None


def ask_about_passage(ctx: Context, conn: Connection, fact: Quote, passage: Quote, *sources: Source) -> None:
    """One that the app was given, and that contradicts an owner's fact. Its first run stays its evidence."""
    mark = fingerprint(passage.quote)
    subject = f"{_PASSAGE}{mark}"
    if (asked := questions.about(ctx, conn, subject)) and asked.body:
        return
    spoken = language(fact.quote)
    ours = _label(fact.quote, say("conflict", "in_memory", spoken), spoken)
    theirs = _label(passage.quote, say("conflict", "in_passage", spoken), spoken)
    options = [
        Option(key="fact", label=ours, lesson="knowledge", text=fact.quote, overrules=[mark]),
        Option(key="passage", label=theirs, lesson="knowledge", text=passage.quote),
        *_other_options(spoken, [mark]),
    ]
    text = say("conflict", "passage", spoken) + f"{ours} / {theirs}"
    body = Body(text=text, options=options, topic=_blanked(fact.quote, passage.quote), quotes=[fact, passage])
    questions.pose(ctx, conn, subject, body, 1, *sources, kind="conflict")


def settle(ctx: Context, conn: Connection, subject: str, option: Option, new: list[int]) -> None:
    sides = _disputes(ctx, conn).get(subject, [])
    if not sides:
        return
    if option.key == _BOTH:
        statements.link(ctx, conn, [(a.id, b.id) for a in sides for b in sides if a is not b], "apart", "owner")
    rulings = [ruling for row in facts.rows(conn, schema.facts.c.id.in_(new)) for ruling in statements.of(ctx, row)]
    for ruling in rulings:
        ruling.time = max([ctx.db.now(), *(side.time + timedelta(seconds=1) for side in sides if side.time)])
    statements.add(ctx, conn, rulings, judged=True)
    conn.execute(update(schema.facts).where(schema.facts.c.id.in_(new)).values(consolidated=True))
    for ruling in rulings[:1]:
        for side in _concerned(conn, sides, option):
            agrees = side.text == ruling.text or ruling.relate(side) == "same"
            statements.link(ctx, conn, [(ruling.id, side.id)], "same" if agrees else "changed", "owner")
    consolidation.derive(ctx, conn, [statement.id for statement in (*sides, *rulings)])
    consolidation.queue_comparing(ctx, conn, rulings)
    staleness.notice(ctx, conn, [[]])


def _concerned(conn: Connection, sides: list[BeliefStatement], option: Option) -> list[BeliefStatement]:
    """The chosen side and its own rivals. Another may disagree only with one of those."""
    chosen = next((side for side in sides if side.text == option.text), None)
    if not chosen:
        return sides
    names = conn.execute(select(_held.rivals).where(_held.id == chosen.observation)).scalar_one()
    rivals = set(conn.scalars(select(_held.id).where(_held.name.in_(names))))
    return [side for side in sides if side is chosen or side.observation in rivals]


def reopen(ctx: Context, conn: Connection, row: Row[Any]) -> None:
    edges, links = schema.provenance.c, schema.links.c
    sources = select(edges.source).where(edges.kind == "questions", edges.record == row.id)
    sides = [int(source) for source in conn.scalars(sources)]
    conn.execute(delete(schema.links).where(links.statement.in_(sides), links.other.in_(sides), links.kind == "apart"))
    consolidation.derive(ctx, conn, sides)
    staleness.notice(ctx, conn, [[]])
    ctx.enqueue(conn, "dispute")
