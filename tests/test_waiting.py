"""The calls that an app waits on wait for nothing else. Their speed is for `scripts/benchmark waiting`."""

import resource
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from helpers import B, drain, texts, until
from sqlalchemy import update

from afterwit import Afterwit, Bank, Conflict, Unavailable, engine
from afterwit.lessons import replay
from afterwit.memory.retain import large_writes, writer
from afterwit.runtime import pace
from afterwit.store import database, jobs, schema
from afterwit.store.database import Database
from afterwit.testing import reject

FEE = {"question": "What is the fee?", "draft": "The fee is $9.", "context": "The fee is $5."}


@contextmanager
def another_writer(db, bank):
    """As another process's long write."""
    with closing(Database(db)) as other, other.write(other.bank_id(bank.name, create=False)):
        yield


def gate_threads():
    return [each for each in threading.enumerate() if each.name == "afterwit-gate"]


def test_guidance_and_the_gate_answer_during_a_long_write_and_are_recorded_after_it(serve, db):
    http = serve(db, api_key="root")
    bank, headers = http.wit.bank("test"), {"Authorization": f"Bearer {http.wit.create_key('bot').secret}"}
    bank.retain("The fee is $5.")
    drain(bank)
    with another_writer(db, bank):
        guided = http.ok("POST", f"{B}/guidance", {"query": "What is the fee?"}, headers=headers)
        gated = http.ok("POST", f"{B}/gate", FEE | {"trace_id": guided["trace_id"]}, headers=headers)
        assert "$5" in guided["text"] and gated["status"] == "flagged" and len(bank._engine.db.deferred) == 2
    drain(bank)
    assert bank.get_trace(guided["trace_id"]).given and bank.rejection(gated["rejection_id"])


def test_guidance_for_a_bank_that_cannot_be_made_yet_is_empty(lite, sqlite):
    lite.configure()
    with another_writer(sqlite, lite):
        found = lite._wit.bank("new").guidance("Hello?")
    assert found.text == "" and "locked" in found.notice


def test_the_reviewer_is_asked_during_a_long_write_and_the_cap_still_holds(scripted, sqlite):
    _, bank = scripted(gate=reject("$9"), workers=0)
    bank.configure(daily_tokens=4000, gate_mode="always")
    with another_writer(sqlite, bank):
        found = [bank.gate(**FEE | {"question": f"Fee {each}?"}) for each in "abcdef"]
    assert found[0].tier == "llm" and "daily cap" in found[-1].reason
    drain(bank)
    assert bank.stats().spend.calls >= sum(each.llm_calls for each in found) > 0


def test_a_note_that_waited_does_not_bring_an_erased_user_back(lite, sqlite, open_wit, monkeypatch):
    lite.configure()
    erased, begun = threading.Event(), threading.Event()
    lite._engine.db.deferred._write = lambda *given, write=lite._engine.db.write: (
        (begun.set(), erased.wait(30)) and write(*given)
    )
    monkeypatch.setattr("afterwit.store.deferred._PATIENCE", 0)
    names = [lite.guidance("I have asthma.", user=user).trace_id for user in ("u1", "u2")]
    with open_wit() as other:
        other.bank("test").erase(user="u1")
    erased.set()
    drain(lite)
    assert [each.id for each in lite.traces()] == names[1:]


def test_waits_for_a_locked_database_end_together(bank, db, monkeypatch):
    bank.configure()
    monkeypatch.setattr(database, "_WAIT", 1.0)

    def waited(number):
        started = time.monotonic()
        with pytest.raises(Unavailable, match="lock"):
            bank.submit({"input": f"Hi {number}", "output": "Hello."})
        return time.monotonic() - started

    with another_writer(db, bank), ThreadPoolExecutor(12) as threads:
        assert max(threads.map(waited, range(12))) < 6  # one after another, they would take 12


def test_a_full_disk_shows_and_stops_neither_guidance_nor_the_gate(serve):
    http = serve(workers=0)
    bank = http.wit.bank("test")
    bank.retain("The fee is $5.")
    http.wit._engine.warm(None)
    before = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1024, before[0][1]))
    try:
        found = bank.guidance("What is the fee?"), bank.gate(**FEE), http.get("/health/ready"), http.get("/metrics")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before[0])
        signal.signal(signal.SIGXFSZ, before[1])
    assert "$5" in found[0].text and found[1].status == "flagged"
    assert (found[2].status_code, found[2].json()["reason"]) == (503, "The database's disk is full.")
    assert "afterwit_database_has_room 0" in found[3].text
    until(lambda: http.get("/health/ready").status_code == 200)
    until(lambda: bank.rejections())


def test_work_stops_at_the_deadline(lite, judge, monkeypatch):
    def endless(*_, **__):
        while True:
            pace.check()

    lite._engine.warm(None)
    monkeypatch.setattr("afterwit.gate.local_checks.assess", endless)
    result = lite.gate(**FEE, deadline_ms=300)
    until(lambda: not gate_threads())
    assert result.status == lite.get_trace(result.trace_id).gate.status == "unchecked"


@contextmanager
def every_core_taken(rank=0):
    turns = [pace.GateSlot(time.monotonic() + 60, time.monotonic() + 60, rank) for _ in range(pace._cores.count)]
    assert all(each.begin() for each in turns)
    try:
        yield turns
    finally:
        for each in turns:
            each.leave()


def test_an_overloaded_gate_makes_its_cheap_checks_and_says_so(serve, judge, monkeypatch):
    http = serve()
    http.wit._engine.warm(None)
    monkeypatch.setattr(pace._cores, "_held_for", 1000)
    with every_core_taken():
        wrong, right = (http.ok("POST", f"{B}/gate", FEE | {"draft": each}) for each in (FEE["draft"], "It is $5."))
    assert [(each["status"], each["tier"]) for each in (wrong, right)] == [
        ("flagged", "keywords"),
        ("passed", "keywords"),
    ]
    assert right["overloaded"] and "overloaded" in right["notice"]
    assert "afterwit_gate_overloaded_total 2" in http.get("/metrics").text
    assert http.ok("POST", f"{B}/gate", FEE)["tier"] == "local"


def test_a_long_draft_lets_a_short_one_by(lite, judge):
    lite._engine.warm(None)
    with every_core_taken(rank=7) as turns, ThreadPoolExecutor(1) as threads:
        short = threads.submit(lite.gate, **FEE, deadline_ms=60_000)
        until(lambda: pace._cores.waiting)
        turns[0].check()
        assert (short.result().tier, turns[0].has_core) == ("local", True)


def test_background_work_waits_for_a_call_but_not_for_ever(monkeypatch):
    def work():
        with pace.background():
            pace.check()

    monkeypatch.setattr(pace, "_PAUSE", 600)
    with ThreadPoolExecutor(1) as threads, pace.awaited():
        paused = threads.submit(work)
        time.sleep(0.1)
        assert not paused.done()
        with pace.resting():
            paused.result(30)
        monkeypatch.setattr(pace, "_PAUSE", 0.05)
        threads.submit(work).result(30)


def test_only_what_the_owner_will_be_shown_is_replayed(open_wit, later, monkeypatch):
    replayed, real = [], replay.replay
    monkeypatch.setattr(replay, "replay", lambda ctx, name, **more: replayed.append(name) or real(ctx, name, **more))
    with open_wit(workers=0) as wit:
        bank = wit.bank()
        bank.configure(daily_questions=1)
        for thing in ("parking", "parking", "breakfast", "towel"):
            said = {"output": f"The {thing} costs $50.", "context": f"The {thing} costs $15."}
            bank.submit({"input": f"How much is the {thing}?", **said})
        wit.drain()
        assert replayed == [bank.inbox()[0].id] and bank.inbox()[0].replay and len(bank.inbox()) == 3
        bank.answer(bank.inbox()[0].id, option="dismiss")
    later(days=1)
    with open_wit() as wit:
        until(lambda: wit.bank().inbox()[0].replay)
    assert len(replayed) == 2


def book(first, last):
    return "\n\n".join(f"Locker {number} is in row {number % 7}." for number in range(first, last))


@pytest.fixture
def soon_large(monkeypatch):
    monkeypatch.setattr(large_writes, "_LARGE", 2000)
    monkeypatch.setattr(large_writes, "_SHARE", 1000)


def test_a_large_retain_gives_what_a_small_one_does(open_wit, db, monkeypatch):
    chat = [{"role": ("user", "assistant")[at % 2], "content": f"Is bus {at} on time?"} for at in range(90)]

    def fill(bank):
        kept = [bank.retain(book(0, 120), document_id="book"), bank.retain(book(60, 200), document_id="book")]
        kept += [bank.retain(book(60, 200), document_id="book"), bank.retain(book(300, 330).split("\n\n"))]
        kept += [
            bank.retain(part, document_id="chat", update_mode="append", user="u1") for part in (chat[:5], chat[5:])
        ]
        kept += [bank.retain("Lockers are free.", document_id="book")]
        with bank._context().read() as conn:
            rows = conn.execute(schema.facts.select().where(schema.facts.c.bank == bank._context().bank)).all()
        before = {row.id: row.text for row in rows}
        shown = sorted((row.text, row.start, row.position, before.get(row.previous, "")) for row in rows)
        return [each.facts for each in kept], shown, bank.document("chat").text

    with open_wit(db, encoder="off") as wit:
        small = fill(wit.bank("small"))
        monkeypatch.setattr(large_writes, "_LARGE", 2000)
        monkeypatch.setattr(large_writes, "_SHARE", 1000)
        assert fill(wit.bank("large")) == small and not wit.check().problems
        assert sum(each.task_type == "intake" for each in wit.bank("large").operations()) == 5


def cut_short(bank, monkeypatch, *given, at=2, **options):
    """A large retain whose job has written a part, and waits."""
    calls, add = [], writer.Writer.add

    def failing(*more):
        calls.append(more)
        if len(calls) == at:
            raise Unavailable("The disk is full.")
        return add(*more)

    with monkeypatch.context() as patch, pytest.raises(Unavailable, match=r"It is stored, but.*disk is full"):
        patch.setattr(writer.Writer, "add", failing)
        bank.retain(*given, **options)


@pytest.mark.parametrize("mode", ["replace", "append"])
def test_a_large_retain_that_is_cut_short_goes_on_and_does_nothing_twice(bank, soon_large, monkeypatch, later, mode):
    bank.retain(book(0, 3), document_id="book")
    cut_short(bank, monkeypatch, book(3, 120), at=3, document_id="book", update_mode=mode)
    assert not bank._wit.check().problems
    later(minutes=1)
    drain(bank)
    whole = book(0 if mode == "append" else 3, 120).split("\n\n")
    assert sorted(texts(bank.facts(limit=1000))) == sorted(whole) and not bank._wit.check().problems
    assert texts(bank.recall("Locker 119", limit=1)) == whole[-1:]


def test_an_app_cannot_replace_the_owners_document_with_a_large_one(serve, soon_large):
    http = serve(api_key="root")
    http.wit.bank("test").retain("The fee is $5.", document_id="fees")
    with Afterwit(http.url, api_key=http.wit.create_key("bot").secret) as remote, pytest.raises(Conflict):
        remote.bank("test").retain(book(0, 120), document_id="fees")


def killed(bank, times):
    """Its job, as when so many workers have died with it."""
    with (db := bank._engine.db).write(None) as conn:
        running = {"status": "running", "lapses": times - 1, "run_at": db.now()}
        conn.execute(update(schema.jobs).where(schema.jobs.c.kind == "review").values(running))


def test_a_job_whose_workers_were_killed_needs_no_retry(open_wit):
    with open_wit(workers=0, encoder="off", judge="off") as wit:
        name = (bank := wit.bank()).submit({"input": "Hi", "output": "Hello."})
        killed(bank, 12)
        drain(bank)
        assert bank.get_trace(name).review and not bank.operations(status="failed")


def test_a_job_that_crashes_its_process_ends(open_wit, monkeypatch, later):
    monkeypatch.setattr(engine, "_APART", f"import os; os.kill(os.getpid(), {int(signal.SIGKILL)})")
    with open_wit(workers=0) as wit:
        (bank := wit.bank()).submit({"input": "Hi", "output": "Hello."})
        killed(bank, 3)
        for _ in range(jobs.MOST_FAULTS):
            drain(bank)
            later(hours=1)
        [job] = bank.operations(status="failed")
        assert "crashed the process" in job.error_message


def test_failed_housekeeping_stops_no_job(open_wit, monkeypatch):
    monkeypatch.setattr(engine, "HOURLY", [lambda db: 1 / 0])
    with open_wit() as wit:
        name = wit.bank().submit({"input": "Hi", "output": "Hello."})
        until(lambda: wit.bank().get_trace(name).review)


def test_our_own_type_error_is_not_the_callers(serve, monkeypatch):
    http = serve()
    assert (
        "argument wait" in http.ok("POST", f"{B}/python/question", {"question_id": "x", "wait": "soon"}, 422)["detail"]
    )
    monkeypatch.setattr(Bank, "_runs", lambda self: None + 1)
    http.ok("POST", f"{B}/python/traces", {"q": "pool", "limit": 5, "since": "2026-01-01"}, 500)


def test_a_large_retain_that_was_cancelled_can_be_sent_again(lite, soon_large, monkeypatch):
    cut_short(lite, monkeypatch, book(0, 120), document_id="book")
    lite.cancel(next(each.id for each in lite.operations() if each.task_type == "intake"))
    lite.retain(book(0, 120), document_id="book")
    assert lite.facts().total == 120 and lite.retain(book(0, 120), document_id="book").facts == 0


def test_erasing_a_user_leaves_what_others_sent_in_the_same_large_retain(lite, soon_large, monkeypatch, later):
    cut_short(lite, monkeypatch, [{"content": f"My locker is {n}.", "user": f"u{n % 2}"} for n in range(20)])
    monkeypatch.setattr(Bank, "_finish_intakes", lambda *_: None)
    lite.erase(user="u0")
    later(minutes=1)
    drain(lite)
    assert sorted(texts(lite.facts())) == sorted(f"My locker is {n}." for n in range(1, 20, 2))
