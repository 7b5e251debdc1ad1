"""The async interface. It runs the synchronous core in threads."""

import asyncio
import functools
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

from afterwit.bank import Afterwit, Bank

P = ParamSpec("P")
R = TypeVar("R")

# The loop's own pool has a handful of threads, and a gate call that queued there would miss its deadline.
_threads = ThreadPoolExecutor(128, "afterwit-async")


def soon(work: Callable[..., R], *args: Any) -> Future[R]:
    return _threads.submit(copy_context().run, work, *args)  # which holds the id of a request, for its logs


async def in_thread(work: Callable[..., R], *args: Any) -> R:
    return await asyncio.wrap_future(soon(work, *args))


def _in_thread(method: Callable[Concatenate[Any, P], R]) -> Callable[Concatenate[Any, P], Coroutine[Any, Any, R]]:
    @functools.wraps(method)
    async def call(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
        # By name, since a remote bank has methods of its own.
        found: R = await in_thread(functools.partial(getattr(self._sync, method.__name__), *args, **kwargs))
        return found

    return call


def _opens(make: Callable[P, Afterwit]) -> Callable[Concatenate[Any, P], None]:
    def __init__(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> None:
        self._sync = make(*args, **kwargs)

    return __init__


class AsyncBank:
    """`Bank`, with each method awaited. Get it from `AsyncAfterwit.bank`."""

    def __init__(self, bank: Bank) -> None:
        self._sync = bank
        self.name = bank.name
        self.trace = bank.trace  # for `async with`
        self.gated = bank.gated

    retain = _in_thread(Bank.retain)
    recall = _in_thread(Bank.recall)
    retain_file = _in_thread(Bank.retain_file)
    facts = _in_thread(Bank.facts)
    fact = _in_thread(Bank.fact)
    edit_fact = _in_thread(Bank.edit_fact)
    entities = _in_thread(Bank.entities)
    tags = _in_thread(Bank.tags)
    documents = _in_thread(Bank.documents)
    retag = _in_thread(Bank.retag)
    reprocess = _in_thread(Bank.reprocess)
    observations = _in_thread(Bank.observations)
    observation = _in_thread(Bank.observation)
    restore = _in_thread(Bank.restore)
    consolidate = _in_thread(Bank.consolidate)
    why = _in_thread(Bank.why)
    reflect = _in_thread(Bank.reflect)
    create_mental_model = _in_thread(Bank.create_mental_model)
    mental_model = _in_thread(Bank.mental_model)
    mental_models = _in_thread(Bank.mental_models)
    edit_mental_model = _in_thread(Bank.edit_mental_model)
    refresh_mental_model = _in_thread(Bank.refresh_mental_model)
    mental_model_history = _in_thread(Bank.mental_model_history)
    delete_mental_model = _in_thread(Bank.delete_mental_model)
    brief = _in_thread(Bank.brief)
    pages = _in_thread(Bank.pages)
    export_pages = _in_thread(Bank.export_pages)
    directives = _in_thread(Bank.directives)
    create_directive = _in_thread(Bank.create_directive)
    edit_directive = _in_thread(Bank.edit_directive)
    delete_directive = _in_thread(Bank.delete_directive)
    guidance = _in_thread(Bank.guidance)
    document = _in_thread(Bank.document)
    erase = _in_thread(Bank.erase)
    preview_erasure = _in_thread(Bank.preview_erasure)
    gate = _in_thread(Bank.gate)
    gate_prompt = _in_thread(Bank.gate_prompt)
    gate_trial = _in_thread(Bank.gate_trial)
    rejections = _in_thread(Bank.rejections)
    rejection = _in_thread(Bank.rejection)
    mark_rejection = _in_thread(Bank.mark_rejection)
    unmark_rejection = _in_thread(Bank.unmark_rejection)
    gate_savings = _in_thread(Bank.gate_savings)
    preview_rule = _in_thread(Bank.preview_rule)
    submit = _in_thread(Bank.submit)
    submit_log = _in_thread(Bank.submit_log)
    traces = _in_thread(Bank.traces)
    submit_spans = _in_thread(Bank.submit_spans)
    feedback = _in_thread(Bank.feedback)
    get_trace = _in_thread(Bank.get_trace)
    review = _in_thread(Bank.review)
    review_again = _in_thread(Bank.review_again)
    unread = _in_thread(Bank.unread)
    review_unread = _in_thread(Bank.review_unread)
    inbox = _in_thread(Bank.inbox)
    answer = _in_thread(Bank.answer)
    undo = _in_thread(Bank.undo)
    lessons = _in_thread(Bank.lessons)
    lesson = _in_thread(Bank.lesson)
    add_lesson = _in_thread(Bank.add_lesson)
    edit_lesson = _in_thread(Bank.edit_lesson)
    approve_lesson = _in_thread(Bank.approve_lesson)
    reject_lesson = _in_thread(Bank.reject_lesson)
    retire_lesson = _in_thread(Bank.retire_lesson)
    replay = _in_thread(Bank.replay)
    mark_finding = _in_thread(Bank.mark_finding)
    unmark_finding = _in_thread(Bank.unmark_finding)
    report_miss = _in_thread(Bank.report_miss)
    suggestions = _in_thread(Bank.suggestions)
    report = _in_thread(Bank.report)
    evaluate = _in_thread(Bank.evaluate)
    export = _in_thread(Bank.export)
    announce = _in_thread(Bank.announce)
    ask = _in_thread(Bank.ask)
    question = _in_thread(Bank.question)
    claim = _in_thread(Bank.claim)
    finish = _in_thread(Bank.finish)
    resume_run = _in_thread(Bank.resume_run)
    cancel_run = _in_thread(Bank.cancel_run)
    open_case = _in_thread(Bank.open_case)
    case = _in_thread(Bank.case)
    cases = _in_thread(Bank.cases)
    answer_case = _in_thread(Bank.answer_case)
    undo_change = _in_thread(Bank.undo_change)
    export_case = _in_thread(Bank.export_case)
    erase_case = _in_thread(Bank.erase_case)
    stats = _in_thread(Bank.stats)
    configure = _in_thread(Bank.configure)
    operations = _in_thread(Bank.operations)
    operation = _in_thread(Bank.operation)
    cancel = _in_thread(Bank.cancel)
    retry = _in_thread(Bank.retry)


class AsyncAfterwit:
    """`Afterwit` for asyncio, with the same arguments. Making one opens the database, so do that at start-up."""

    _sync: Afterwit

    __init__ = _opens(Afterwit)
    banks = _in_thread(Afterwit.banks)
    delete_bank = _in_thread(Afterwit.delete_bank)
    create_key = _in_thread(Afterwit.create_key)
    keys = _in_thread(Afterwit.keys)
    revoke_key = _in_thread(Afterwit.revoke_key)
    audit = _in_thread(Afterwit.audit)
    check = _in_thread(Afterwit.check)
    backup = _in_thread(Afterwit.backup)
    export_bank = _in_thread(Afterwit.export_bank)
    import_bank = _in_thread(Afterwit.import_bank)
    drain = _in_thread(Afterwit.drain)
    close = _in_thread(Afterwit.close)

    def bank(self, name: str | None = None) -> AsyncBank:
        """The bank of this name, or the default one."""
        return AsyncBank(self._sync.bank(name))

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
