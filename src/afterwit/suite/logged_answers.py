"""Marks answers that already exist, in a log. The log is not stored."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from afterwit.context import Context
from afterwit.errors import InvalidInput
from afterwit.review.timeline import Event, Timeline
from afterwit.store import provenance
from afterwit.suite import calls, runs
from afterwit.suite.drafts import Asked, name_of, same_words
from afterwit.suite.records import Asking
from afterwit.suite.results import Reply
from afterwit.suite.runs import RunOptions
from afterwit.suite.storage import StoredTest
from afterwit.text import asks
from afterwit.text.figures import figures
from afterwit.text.tokens import terms
from afterwit.traces.readers.logs import Log
from afterwit.traces.storage import Stored

_Match = tuple[StoredTest, str]  # with a wording's id


@dataclass
class _Answer:
    test: StoredTest
    wording_id: str
    asking: Asking
    reply: Reply
    users: list[str]


def score(ctx: Context, log: Log, options: RunOptions, progress: Callable[[int, int], None]) -> str:
    """Returns the run's id."""
    tests, left_out = calls.due(ctx, options.only)
    answers = list(_matched(tests, log))
    if not answers:
        raise InvalidInput(f"No run in {log.name} asks a test's question. `afterwit tests` lists their wordings.")
    unanswered = len(tests) - len({answer.test.row.id for answer in answers})
    counts = {"total": len(answers), "unanswered": unanswered, "is_partial": bool(unanswered), **left_out}
    with ctx.write() as conn:
        name = runs.begin(ctx, conn, "a log's answers", options.model_copy(update={"repeat": 1}), **counts)

    def mark(answer: _Answer) -> None:
        users = [(provenance.USER, ctx.defense.name(user)) for user in answer.users]
        calls.mark(ctx, name, answer.test, answer.wording_id, answer.asking, answer.reply, sources=users)

    with runs.ending(lambda error: runs.finish(ctx, name, error)), ThreadPoolExecutor(options.concurrency) as pool:
        for done, _ in enumerate(pool.map(mark, answers), 1):
            progress(done, len(answers))
    return name


def _keys(asking: Asking) -> Iterator[object]:
    """From the strictest. A log may leave the history out, and may put a question's words in another order."""
    yield name_of(asking)
    yield same_words(asking.input)
    subject = frozenset(terms(asks.subject(asking.input)))
    if (aspect := asks.exact_aspect(asking.input)) and subject and not asking.history:
        yield aspect, subject, frozenset(str(figure.value) for figure in figures(asking.input))


def _matched(tests: list[StoredTest], log: Log) -> Iterator[_Answer]:
    by_key: dict[object, dict[int, _Match]] = defaultdict(dict)
    for test in tests:
        for row in test.distinct:
            for key in _keys(Asking.model_validate(row.body)):
                by_key[key].setdefault(test.row.id, (test, row.name))
    seen = set()  # an answer that is given again needs no new mark
    for logged in log.runs:
        run = Timeline(Stored.unsaved(logged.trace))
        last_of_turn = {id(run.message_before(answer)): answer for answer in run.answers}
        for answer in last_of_turn.values() or run.events[:1]:
            if not (asked := Asked.at(run, answer)):
                continue
            matches = next((by_key[key] for key in _keys(asked.asking) if key in by_key), {})
            for test, wording_id in matches.values():
                reply = _reply(run, answer)
                key = (test.row.id, wording_id, reply.output, *(step.name for step in reply.steps or []))
                if key not in seen:
                    seen.add(key)
                    yield _Answer(test, wording_id, asked.asking, reply, logged.trace._users())


def _reply(run: Timeline, answer: Event) -> Reply:
    """A log with no steps says nothing of tools."""
    steps = [event.step for event in run.turn(answer)] if run.trace.steps else None
    output = answer.text if answer.role == "answer" else ""
    return Reply(output=output, steps=steps, app_version=run.trace.app_version)
