"""The job that brings a bank's list of fixes up to date. It reads again only what has changed."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from functools import partial

from sqlalchemy import Connection, select

from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.fixes import answers, faults, log_pages, log_questions, matters, run_index, stale, standing, writer
from afterwit.fixes.answers import Answer
from afterwit.fixes.faults import Case, Cluster
from afterwit.fixes.leads import Fresh, Lead, Reading, Readings
from afterwit.fixes.ledger import Ledger
from afterwit.fixes.matters import Clue
from afterwit.fixes.proposals import Draft, Drafter
from afterwit.fixes.shelf import Shelf
from afterwit.inbox import conflicts, questions
from afterwit.inbox.conflicts import PageConflict, Side
from afterwit.records import digest
from afterwit.review.causes.result import Place
from afterwit.review.pipeline import KeepFindings
from afterwit.review.topics import WithTopics
from afterwit.store import provenance, schema
from afterwit.store.jobs import Job
from afterwit.store.portions import Portion
from afterwit.store.provenance import Source, chunks
from afterwit.traces.storage import Stored

_COMPARED_AT_ONCE = 300  # passages
_KEEP_SECONDS = 1  # between writes of what has been read
_CONFLICT = "q"  # before a question's id, as the origin of its sides

Work = Callable[[Context, Job], None]
Task = Callable[[], Iterable[Fresh | None]]


def with_findings(
    keep: KeepFindings, ctx: Context, conn: Connection, review: int, stored: Stored, when: datetime, new: WithTopics
) -> None:
    """In a review's transaction."""
    keep(ctx, conn, review, stored, when, new)
    run_index.mark_unread(ctx, conn, stored.row)
    standing.queue(ctx, conn, stored.row)


def note_moved(ctx: Context, conn: Connection, traces: Sequence[int]) -> None:
    """In the transaction in which these runs' faults join another cluster."""
    for trace in traces:
        run_index.mark_unread(ctx, conn, trace)
    standing.queue(ctx, conn, max(traces, default=0))


def after(work: Work, ctx: Context, job: Job) -> None:
    """For a job of memory's or the inbox's. It looks before too, so that the bank never seems idle in between."""
    standing.queue_if_behind(ctx)
    work(ctx, job)
    standing.queue_if_behind(ctx)


def run(ctx: Context, job: Job) -> None:
    with ctx.read() as conn:
        state = standing.state(ctx, conn)
        unread = run_index.unread(ctx, conn)
    _index(ctx, job, list(unread))
    with ctx.read() as conn:
        sweep = _Sweep(ctx, job, conn)
    sweep.read_log()
    sweep.read_answers_and_faults()
    sweep.store(sweep.drafts())
    with job.commit() as conn:
        if sweep.is_overtaken:
            standing.queue(ctx, conn)
            return
        standing.note(ctx, conn, state, sweep.problem)
        writer.queue(ctx, conn)
        if standing.state(ctx, conn) != state:  # by a question that this pass asked, or by a write meanwhile
            standing.queue(ctx, conn)


def _index(ctx: Context, job: Job, unread: list[int]) -> None:
    indexer, portion = run_index.Indexer(ctx), Portion()
    due = len(unread)
    for traces in portion.of(unread):
        with job.step({"due": due, "done": len(traces)}) as conn, portion.timed():
            indexer.index(conn, traces)
        due = 0


class _Sweep:
    """One pass. It `is_overtaken` if something that it read has gone meanwhile, and a `problem` is a model's."""

    def __init__(self, ctx: Context, job: Job, conn: Connection) -> None:
        self._ctx, self._job = ctx, job
        self._shelf = Shelf(ctx, conn)
        self._readings = Readings(ctx, conn)
        self._logged = log_pages.listed(self._shelf, conn)
        self._conflicts = conflicts.listed(ctx, conn)
        self._lessons = [self._with_losers(lesson) for lesson in answers.taught(ctx, conn)]
        self._taught = answers.by_cluster(ctx, conn, self._lessons)
        self._corrected = [*answers.corrected(ctx, conn), *answers.newer(ctx, conn)]
        self._of_runs = answers.of_runs(ctx, conn)
        self._clusters = faults.clustered(ctx, conn)
        self._asked = log_questions.asked(ctx, conn)
        self.is_overtaken = False
        self.problem: str | None = None

    def _with_losers(self, lesson: Answer) -> Answer:
        """The sentences that it rules against: as a conflict's answer, or by being one side of an open one."""
        ruled = (conflict for conflict in self._conflicts if conflict.question_id == lesson.question_id)
        wrong = [_place(side) for conflict in ruled for side in conflict.losing]
        for conflict in (conflict for conflict in self._conflicts if not conflict.ruling):
            wrong += stale.losers([_place(side) for side in conflict.sides], lesson)
        return replace(lesson, wrong=wrong, overrules=lesson.overrules if _is_of_log(lesson) else [])

    def _do(self, tasks: list[Task]) -> None:
        """What has been read is kept as it goes, so a pass that is cut short need not start again."""
        waiting: list[Fresh] = []
        counts = {"due": len(tasks), "done": 0}
        kept_at = 0.0
        for number, task in enumerate(tasks, 1):
            with self._noting_problems():
                waiting += filter(None, task())
            counts["done"] += 1
            if number == len(tasks) or time.monotonic() - kept_at > _KEEP_SECONDS:
                with self._job.step(counts) as conn:
                    kept = [self._readings.keep(conn, fresh) for fresh in waiting]
                self.is_overtaken |= not all(kept)
                waiting, counts, kept_at = [], {"due": 0, "done": 0}, time.monotonic()

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except Unavailable as error:
            if self._ctx.encoder.get() and self._ctx.judge.get():
                raise
            self.problem = str(error)

    def read_log(self) -> None:
        shelf, readings = self._shelf, self._readings
        unread = [
            logged for logged in self._logged if not log_pages.is_read(shelf, logged, readings.of.get(logged.key))
        ]
        self._do([partial(self._read_passage, logged) for logged in unread])
        log_pages.shelve(shelf, self._logged, readings)
        batches = chunks(log_pages.uncompared(shelf, readings), _COMPARED_AT_ONCE)
        self._do([partial(log_pages.compare, shelf, readings, list(keys)) for keys in batches])

    def _read_passage(self, logged: log_pages.Logged) -> list[Fresh | None]:
        return [log_pages.read(self._shelf, logged)]

    def read_answers_and_faults(self) -> None:
        pages = digest(self._shelf.state, sorted(self._shelf.logged))[:12]
        tasks: list[Task] = []
        for answer in [*self._lessons, *self._corrected]:
            inputs = digest(answer.right, answer.asked, answer.wrong)[:12]
            if not self._holds(answer.origin, inputs, pages):
                tasks.append(partial(self._read_answer, answer, inputs, pages))
        for origin, trace in self._of_runs.items():
            if not self._holds(origin, "", pages):
                tasks.append(partial(self._read_answer_of_run, origin, trace, pages))
        for cluster in self._clusters:
            tasks += self._faults_to_read(cluster, self._taught.get(cluster.name))
        tasks += [partial(self._read_conflict, conflict) for conflict in self._conflicts if self._is_new(conflict)]
        self._do(tasks)

    def _holds(self, origin: str, inputs: str, pages: str) -> bool:
        known = self._readings.of.get(origin)
        return bool(known and (known.inputs, known.pages) == (inputs, pages))

    def _read_answer_of_run(self, origin: str, trace: int, pages: str) -> list[Fresh | None]:
        with self._ctx.read() as conn:
            answer = answers.of_run(conn, origin, trace)
        return self._read_answer(answer, "", pages) if answer else []

    def _read_answer(self, answer: Answer, inputs: str, pages: str) -> list[Fresh | None]:
        hits, logged = stale.search(self._shelf, answer)
        stamp = {"inputs": inputs, "pages": pages, "near": digest(self._shelf.digest_of(hits), sorted(logged))[:12]}
        known = self._readings.of.get(answer.origin)
        # A stale fact may have turned up on any page, so its search is always made again.
        if known and not known.leads and (known.inputs, known.near) == (inputs, stamp["near"]):
            return [_stamped(Fresh(answer.origin, known, answer.sources), stamp)]
        return [_stamped(stale.read(self._shelf, self._readings, answer, hits, logged), stamp)]

    def _faults_to_read(self, cluster: Cluster, lesson: Answer | None) -> Iterator[Task]:
        inputs = digest(lesson.origin, lesson.right)[:12] if lesson else ""
        for origin, trace in cluster.read.items():
            if not self._holds(origin, inputs, self._shelf.state):
                yield partial(self._read_fault, origin, trace, lesson, inputs)

    def _read_fault(self, origin: str, trace: int, lesson: Answer | None, inputs: str) -> list[Fresh | None]:
        if not (self._ctx.encoder.get() and self._ctx.judge.get()):
            raise Unavailable(self._ctx.encoder.problem or self._ctx.judge.problem)
        if not (case := Case.load(self._shelf, origin, trace, lesson)):
            return []
        known = self._readings.of.get(origin)
        stamp = {"inputs": inputs, "pages": self._shelf.state, "near": case.near()}
        is_as_it_was = known and (known.inputs, known.near) == (inputs, stamp["near"]) and self._is_in_place(known)
        return [
            _stamped(Fresh(origin, known, case.sources) if known and is_as_it_was else case.read(self._readings), stamp)
        ]

    def _is_in_place(self, reading: Reading) -> bool:
        quoted = [lead.place for lead in reading.leads if lead.place and lead.place.quote]
        return all(self._shelf.whole(place) == place for place in quoted)

    def _is_new(self, conflict: PageConflict) -> bool:
        return not self._holds(_CONFLICT + conflict.question_id, digest(conflict.sides)[:12], "")

    def _read_conflict(self, conflict: PageConflict) -> list[Fresh | None]:
        places = filter(None, (self._shelf.whole(_place(side)) for side in conflict.sides))
        reading = Reading(inputs=digest(conflict.sides)[:12], leads=[Lead(kind="conflict", place=at) for at in places])
        return [Fresh(_CONFLICT + conflict.question_id, reading)]

    def drafts(self) -> list[Draft]:
        shelf, readings = self._shelf, self._readings
        origins = [answer.origin for answer in (*self._lessons, *self._corrected)] + list(self._of_runs)
        clues = list(matters.of_answers(shelf, readings, origins, self._lessons))
        clues += matters.of_faults(shelf, readings, self._clusters, set(origins), self._lessons)
        clues += self._of_conflicts()
        rulings = {lesson.origin for lesson in self._lessons if _is_ruling(lesson)}
        with self._ctx.read() as conn:
            drafter = Drafter(shelf, conn, readings, {lesson.origin: lesson for lesson in self._lessons}, rulings)
            found = (matter for matter in matters.joined(clues) if not _is_settled(matter.clues))
            return list(filter(None, map(drafter.draft, found)))

    def _of_conflicts(self) -> Iterator[Clue]:
        """An answered one has no `question_id`, and is a fix only while its answer makes some page wrong."""
        for conflict in self._conflicts:
            origin = _CONFLICT + conflict.question_id
            waiting = None if conflict.ruling else conflict.question_id
            for lead in self._readings.of[origin].leads if origin in self._readings.of else []:
                yield Clue(
                    lead, origin, [f"question {conflict.question_id}"], question_id=waiting, is_settled=not waiting
                )
        for clue in matters.of_log(self._shelf, self._readings):
            if asked := self._asked.get(log_questions.subject_of(clue)):
                clue.ties.append(f"question {asked.name}")
                clue.is_settled = bool(asked.answer)
            yield clue

    def store(self, drafts: list[Draft]) -> None:
        ctx = self._ctx
        with ctx.read() as conn:
            ledger = Ledger(ctx, conn)
        named = ledger.named(drafts)
        posed: set[str] = set()
        portion = Portion()
        for names in portion.of(named):
            with self._job.step({}) as conn, portion.timed():
                for name in names:
                    self._store(conn, ledger, name, named[name], posed)
        if self.is_overtaken or self.problem:  # what was not found may only not have been looked for
            return
        with self._job.step({}) as conn:
            ledger.close_others(conn, set(named))
            for subject in self._asked.keys() - posed:
                questions.withdraw(ctx, conn, subject)

    def _store(self, conn: Connection, ledger: Ledger, name: str, draft: Draft, posed: set[str]) -> None:
        rows = [self._readings.rows[origin] for origin in draft.origins]
        if not provenance.all_exist(conn, schema.leads, rows):
            self.is_overtaken = True
            return
        sources: list[Source] = [(schema.leads, row) for row in rows]
        if draft.kind == "conflict" and not draft.matter.of("stale"):
            draft.body = draft.body.model_copy(update=self._question(conn, draft, sources, posed))
        is_taught = any((clue.answer or "").startswith(answers.LESSON) for clue in draft.matter.clues)
        values = ledger.values(name, draft, firm=self._shelf.has_documents or is_taught)
        if not ledger.is_current(name, values):
            ledger.keep(conn, name, values, sources)

    def _question(self, conn: Connection, draft: Draft, sources: list[Source], posed: set[str]) -> dict[str, str]:
        """An open conflict's proposal is its question, which for a log's passages is asked here."""
        if draft.body.question_id:
            table = schema.questions.c
            row = conn.execute(select(schema.questions).where(table.name == draft.body.question_id)).first()
        else:
            subjects = sorted(map(log_questions.subject_of, draft.matter.clues))
            subject = next(filter(self._asked.__contains__, subjects), subjects[0])
            posed.add(subject)
            row = log_questions.pose(self._ctx, conn, subject, draft.matter.clues, max(1, draft.users), sources)
        return {"question_id": row.name, "proposal": row.body["text"]} if row and row.body else {}


def _stamped(fresh: Fresh, stamp: dict[str, str]) -> Fresh:
    return replace(fresh, reading=fresh.reading.model_copy(update=stamp))


def _place(side: Side) -> Place:
    return Place(document=side.document_id, quote=side.quote, start=side.start, end=side.end)


def _is_of_log(lesson: Answer) -> bool:
    return lesson.question.startswith(log_questions.SUBJECT)


def _is_ruling(lesson: Answer) -> bool:
    return _is_of_log(lesson) or lesson.question.startswith(conflicts.SUBJECT)


def _is_settled(clues: list[Clue]) -> bool:
    """Whether it is a conflict that has been answered, and leaves no page wrong."""
    if any(clue.lead.kind == "stale" or clue.question_id for clue in clues):
        return False
    return any(clue.is_settled for clue in clues)
