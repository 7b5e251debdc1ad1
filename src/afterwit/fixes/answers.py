"""The owner's answers: lessons, corrections of a run or of a fact, newer words, and what a run's `expected` says."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from afterwit.context import Context
from afterwit.fixes import page_text, run_index
from afterwit.fixes.run_index import ANSWER, RunAnswer
from afterwit.fixes.shelf import IS_PAGE
from afterwit.judge.references import words
from afterwit.memory import facts
from afterwit.memory.beliefs import observations
from afterwit.memory.beliefs.current import marks
from afterwit.memory.beliefs.rulings import written
from afterwit.memory.beliefs.statements import BeliefStatement
from afterwit.memory.guidance import lessons
from afterwit.review.causes.result import Place
from afterwit.review.result import TOPIC
from afterwit.store import schema
from afterwit.store.provenance import Source, chunks
from afterwit.store.schema import clusters, documents, questions, traces
from afterwit.text import asks
from afterwit.text.figures import squash
from afterwit.text.unicode import locate

LESSON, CORRECTED, NEWER = "l", "e", "n"  # before a lesson's, a fact's or a belief's id, as an origin
_MOST_OF_RUNS = 5000  # the latest


@dataclass(frozen=True)
class Answer:
    """`asked` may be a user's words, which only local models read. `topic` is the owner's.

    `wrong` are places that the owner has ruled against, and `overrules` the fingerprints of such sentences in a log.
    `question` is the subject of the inbox question that it answers, and `question_id` that one's id.
    """

    origin: str
    right: str
    asked: str
    sources: list[Source]
    topic: str | None = None
    clusters: list[str] = field(default_factory=list)
    question: str = ""
    question_id: str | None = None
    wrong: list[Place] = field(default_factory=list)
    overrules: list[str] = field(default_factory=list)


def taught(ctx: Context, conn: Connection) -> list[Answer]:
    """The lessons that a person stands behind and that still hold, the latest first."""
    approved = lessons.approved(ctx, conn, "knowledge", "example")
    rows = [row for row in approved if row.versions[-1]["by"] != lessons.AFTERWIT]
    in_memory = _facts_of(ctx, conn, rows)
    superseded = {fact.metadata["lesson"] for fact in marks(ctx, conn, in_memory) if fact.superseded_by}
    of_bank = schema.lessons.c.bank == ctx.bank
    clustered = select(schema.lessons.c.id, clusters.c.name).join(clusters, clusters.c.id == schema.lessons.c.cluster)
    cluster_of = dict(conn.execute(clustered.where(of_bank)).all())
    asked = select(questions.c.name, questions.c.subject).join(
        schema.lessons, schema.lessons.c.question == questions.c.name
    )
    subjects = dict(conn.execute(asked.where(of_bank)).all())
    cues = {row.lesson: row for row in conn.execute(select(schema.cues).where(schema.cues.c.bank == ctx.bank))}

    answers = []
    for kin in sorted(lessons.families(rows), key=lambda kin: kin[0].changed_at, reverse=True):
        row = kin[0]
        if row.name in superseded:
            continue
        latest, cue = row.versions[-1], cues.get(row.id)
        answer = Answer(
            LESSON + row.name,
            latest["text"],
            latest["topic"] or (cue.text if cue else ""),
            [(schema.lessons, row.id)],
            latest["topic"],
            [cluster_of[member.id] for member in kin if member.id in cluster_of],
            subjects.get(row.question, ""),
            row.question,
            overrules=row.versions[0]["overrules"],
        )
        answers.append(answer)
    return answers


def by_cluster(ctx: Context, conn: Connection, taught: list[Answer]) -> dict[str, Answer]:
    """The lesson that answered each cluster's question, or else one that the owner wrote on that very subject."""
    answered = {cluster: lesson for lesson in reversed(taught) for cluster in lesson.clusters}
    with_word = defaultdict(list)
    for lesson in (lesson for lesson in taught if not lesson.question):
        for word in words(lesson.asked or lesson.right):
            with_word[word].append(lesson)
    described = select(clusters.c.name, clusters.c.terms).where(clusters.c.bank == ctx.bank, clusters.c.cause == TOPIC)
    for name, about in conn.execute(described) if with_word else ():
        for wording in filter(None, about["wordings"] if about else []):
            fitting = (lesson for lesson in with_word[wording[0]] if _answers(lesson, set(wording), about["aspect"]))
            if first := next(fitting, None):
                answered.setdefault(name, first)
    return answered


def _answers(lesson: Answer, subject: set[str], aspect: str | None) -> bool:
    own = asks.exact_aspect(lesson.asked or lesson.right)
    if asks.differ(own, aspect) or (aspect and not own):
        return False
    return subject == words(lesson.asked) if lesson.asked else subject <= words(lesson.right)


def _facts_of(ctx: Context, conn: Connection, rows: list[Row[Any]]) -> dict[int, facts.Fact]:
    names = [lessons.document(row.name) for row in rows]
    within = (schema.facts.c.document.in_(facts.document_ids(ctx, *batch)) for batch in chunks(names))
    return facts.load(conn, [fact for some in within for fact in conn.scalars(select(schema.facts.c.id).where(some))])


def corrected(ctx: Context, conn: Connection) -> Iterator[Answer]:
    """A fact that the owner has corrected leaves its document as it was."""
    table = schema.facts.c
    edited = select(schema.facts, documents.c.name.label("page")).join(documents)
    edited = edited.where(table.bank == ctx.bank, table.edited_at.is_not(None), table.invalid.is_(None), *IS_PAGE)
    for row in conn.execute(edited.where(table.speaker.is_(None)).order_by(table.edited_at.desc())).all():
        page = conn.execute(select(documents.c.text).where(documents.c.id == row.document)).scalar_one()
        passage = page[row.start : row.end]
        news = [sentence for sentence in _sentences(row.text) if squash(sentence) not in squash(passage)]
        gone = [sentence for sentence in _sentences(passage) if squash(sentence) not in squash(row.text)]
        # An extracted fact has words of its own, so only the judge can say which sentence it corrects.
        is_paired = not row.passage and len(news) == len(gone)
        for number, right in enumerate(news):
            span = locate(gone[number], passage) if is_paired else None
            at = {"start": row.start + span[0], "end": row.start + span[1]} if span else {}
            wrong = [Place(document=row.page, heading=row.section, quote=gone[number], **at)] if span else []
            sources: list[Source] = [(schema.facts, row.id)]
            yield Answer(f"{CORRECTED}{row.name}:{number}", right, row.section or "", sources, wrong=wrong)


def newer(ctx: Context, conn: Connection) -> Iterator[Answer]:
    """What the owner has retained since, by typing or on a later page, where a loaded page still says otherwise."""
    held = schema.observations.c
    ended = conn.execute(select(held.id, held.successor).where(ended_on_pages(ctx))).all()
    current = (held.bank == ctx.bank, held.successor.is_(None), ~held.ruled, held.valid_from <= ctx.db.now())
    successors = (
        select(held.id, held.name).where(*current, held.name.in_(names))
        for names in chunks(sorted({row.successor for row in ended}))
    )
    winners = [row for query in successors for row in conn.execute(query)]
    said = observations.members(ctx, conn, [row.id for row in (*ended, *winners)])
    for winner in winners:
        words_now = [one for one in said[winner.id] if one.fact["authority"] == "owner" and not one.fact["owners"]]
        beaten = (one for row in ended if row.successor == winner.name for one in said[row.id])
        wrong = [_place(conn, one) for one in beaten if facts.is_of_page(one.fact) and not one.fact["edited_at"]]
        if words_now and wrong:
            right = words_now[-1]
            sources: list[Source] = [(schema.facts, right.fact["id"])]
            yield Answer(NEWER + winner.name, right.text, right.fact["section"] or "", sources, wrong=wrong)


def ended_on_pages(ctx: Context) -> ColumnElement[bool]:
    """Of the beliefs that have been superseded, and that a loaded page still states."""
    held, said = schema.observations.c, schema.statements.c
    is_loaded = schema.facts.c.metadata["format"].as_string().is_not(None)
    on_page = select(said.id).join(schema.facts).where(said.observation == held.id, is_loaded, *IS_PAGE).exists()
    return (held.bank == ctx.bank) & held.notable & held.successor.is_not(None) & on_page


def _place(conn: Connection, statement: BeliefStatement) -> Place:
    quote, start, end = written(conn, statement)
    return Place(document=statement.source, heading=statement.fact["section"], quote=quote, start=start, end=end)


def _sentences(text: str) -> list[str]:
    return [text[start:end] for start, end in page_text.whole_sentences(text)]


def of_runs(ctx: Context, conn: Connection) -> dict[str, int]:
    """Their origins, each with a run that has it, the latest first. On one question, the last correction stands."""
    standing = {}
    for row in sorted(run_index.summary(ctx, conn, ANSWER), key=lambda row: (row.key.split(":")[1], row.last)):
        standing[row.key.split(":")[0]] = row
    latest = sorted(standing.values(), key=lambda row: (row.key.split(":")[1], row.last), reverse=True)
    return {row.key: row.last for row in latest[:_MOST_OF_RUNS]}


def of_run(conn: Connection, origin: str, trace: int) -> Answer | None:
    run = run_index.load(conn, trace)
    given: RunAnswer | None = next((answer for answer in run.answers if answer.key == origin), None) if run else None
    return Answer(origin, given.right, given.event.asked, [(traces, trace)]) if given else None
