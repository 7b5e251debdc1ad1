"""What our own command line and server need of a bank, beyond its public operations. None of it is promised."""

from contextlib import closing

from afterwit.bank import Bank
from afterwit.context import Context
from afterwit.errors import AfterwitError, InvalidInput
from afterwit.gate.pipeline import inline_prompt as gate_prompt
from afterwit.lessons import replay
from afterwit.loading.pipeline import pruned
from afterwit.memory.retain.files import load as file_text
from afterwit.packs import registry
from afterwit.review import batch, rubric, wording
from afterwit.review.timeline import Event, Timeline
from afterwit.runtime import limits
from afterwit.settings import Settings
from afterwit.store import jobs
from afterwit.store.config import Config
from afterwit.store.last_heard import Way
from afterwit.traces import storage
from afterwit.traces.readers import otlp
from afterwit.traces.readers.logs import LoggedRun
from afterwit.traces.readers.runs import one as read_run
from afterwit.traces.record import Trace
from afterwit.traces.storage import Stored
from afterwit.upkeep import doctor
from afterwit.upkeep.doctor import Check, examine_models
from afterwit.upkeep.process_log import request_id


def exists(bank: Bank) -> bool:
    return bank._exists()


def drain(
    bank: Bank, kinds: list[str] | None = None, keys: list[str] | None = None, timeout: float | None = None
) -> None:
    """Do this bank's waiting jobs, or only some."""
    bank._drain(kinds, keys, timeout)


def catch_up(bank: Bank, *kinds: str) -> None:
    """In a process with no worker, do the waiting jobs that need no LLM, and those of these `kinds`."""
    bank._catch_up(*kinds)


def context_of(bank: Bank) -> Context:
    return bank._context()


def heard(bank: Bank, way: Way) -> None:
    """Note that this way in to the bank has just been used."""
    bank._context().heard(way)


def store_runs(sent: list[tuple[Bank, LoggedRun]]) -> list[str]:
    """Runs that were all sent to the same bank, in one transaction. Returns their ids."""
    bank, _ = sent[0]
    return bank._submit([run for _, run in sent])


def await_review(bank: Bank, trace_id: str, seconds: float) -> None:
    """For a run whose review is being made again."""
    ctx = bank._context()
    with ctx.read() as conn:
        row = storage.get(ctx, conn, trace_id).row
    bank._engine.drain(seconds, bank=ctx.bank, keys=[f"review:{row}"], with_alerts=False)


def is_surveying(bank: Bank) -> bool:
    """Whether memory has changed in ways that its mental models have yet to be held against."""
    ctx = bank._context()
    with ctx.read() as conn:
        return any(jobs.is_open(conn, ctx.bank, kind) for kind in ("consolidate", "survey"))


def can_do(bank: Bank, kind: str) -> bool:
    """Whether this process has the LLM or the webhook that such a job needs."""
    return bank._engine.can_do(kind)


def redacted(bank: Bank, text: str) -> str:
    """As it would be stored. What Memory Defense blocks is refused with its own message."""
    defense = bank._context().defense
    return defense.text(text) if defense.action == "redact" else text


def queue_review_again(bank: Bank) -> None:
    batch.stored(bank._context())


def queue_unread(bank: Bank) -> int:
    """Have the LLM read the runs that it has not, in the background. Returns how many they are."""
    return len(batch.read_unread(bank._context()).lines)


def events_of(run: Trace) -> list[Event]:
    """What happened in a run, in order."""
    return Timeline(Stored.unsaved(run)).events


def passages_of(run: Trace) -> list[str]:
    """One for each of its `sources`."""
    return [text for text, _ in run._passages()]


def finding_types(config: Config) -> list[str]:
    return sorted(wording.types() | set(rubric.dimensions(config, handoffs=True)))


def store_otlp(bank: Bank, raw: bytes, *, is_json: bool, is_logs: bool) -> int:
    """From an OTLP request's body, which may be gzipped. Returns how many spans or log records were rejected."""
    from_protobuf = otlp.logs_from_protobuf if is_logs else otlp.from_protobuf
    try:
        plain = otlp.inflated(raw, limits.unzipped(bank._engine.settings.max_request_mb))
        request = otlp.from_json(plain) if is_json else from_protobuf(plain)
    except InvalidInput as error:
        raise type(error)(f"The request {error}") from None
    return bank.submit_spans(request).rejected


def case_before(bank: Bank, case_id: str, prefix: str) -> str | None:
    return bank._case_before(case_id, prefix)


def case_formats(pack: str) -> list[str]:
    """Those that a pack writes, beside `json` and `changes`."""
    return list(registry.find(pack).writers)


def replay_without_llm(bank: Bank, lesson_id: str) -> None:
    replay.replay(bank._context(), lesson_id, llm=False)


def examine(settings: Settings) -> list[Check]:
    """Doctor's checks of the database and the models, or of the server that has them."""
    if not settings.db_is_server:
        return doctor.examine(settings)
    from afterwit.bank.remote import Server

    try:
        with closing(Server(settings)) as server:
            detail = f"banks: {len(server.banks())}. To check its models, run doctor where it is."
            return [Check(name="server", status="ok", detail=detail)]
    except AfterwitError as error:
        return [Check(name="server", status="failed", detail=str(error))]
