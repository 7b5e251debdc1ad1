"""Backups, export and import, retention and the check."""

import re
import shutil
import sqlite3
import threading
from pathlib import Path

import pytest
from everything import filled, views
from helpers import EXAMPLE, B, drain, file_bytes, pool_question
from sqlalchemy import func, select, text

from afterwit import Afterwit, Conflict, InvalidInput
from afterwit.store import row_references, schema
from afterwit.store.types import Serial


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("original") / "full.db"
    with filled(path):
        return path


@pytest.fixture
def full(original, closing):
    return closing(Afterwit(shutil.copy(original, "full.db"), workers=0))


def counts(bank):
    ctx = bank._context()
    owned = {table: row_references.of_bank(table, ctx.bank) for table in schema.metadata.sorted_tables}
    with ctx.read() as conn:
        return {
            table.name: conn.scalar(select(func.count()).select_from(table).where(where))
            for table, where in owned.items()
            if where is not None
        }


def test_every_number_that_points_at_a_row_is_declared():
    for table in schema.metadata.sorted_tables:
        numbers = {each.name for each in table.c if each.type is Serial}
        assert numbers - set(row_references.columns(table)) == ({"record"} if table is schema.provenance else set())


def test_a_bank_goes_to_another_database_and_back_whole(full, db, closing):
    there, before = closing(Afterwit(db, workers=0)), views(full.bank("full"))
    assert all(counts(full.bank("full")).values())
    there.bank("other").review(EXAMPLE)  # so that no row keeps its number
    there.bank("other").retain("The spa costs $60.")
    drain(there.bank("other"))
    assert there.import_bank(full.export_bank("full", "out.db"), name="moved") == ["moved"]
    moved, back = there.bank("moved"), closing(Afterwit("back.db", workers=0))
    assert back.import_bank(there.backup("all.db")) == ["other", "moved"]
    for bank in (moved, back.bank("moved")):
        assert (views(bank), counts(bank)) == (before, counts(full.bank("full")))
        assert bank.recall("泳池几点关门").results[0].id == full.bank("full").recall("泳池几点关门").results[0].id
    assert [each.action for each in there.audit(bank="moved")][1:] == [each.action for each in full.audit(bank="full")][
        1:
    ]

    # It goes on as it would have: waiting work, beliefs, clusters, conflicts, cases and erasure.
    for bank in (moved, full.bank("full")):
        bank.retain("Parking in the hotel garage costs $30 a night.")
        bank.submit({"input": "Can I bring my dog?", "output": "Sorry, I don't know.", "user": "u9"})
        for kind in ("conflict", "case"):
            bank.answer(*next((each.id,) for each in bank.inbox() if each.kind == kind), option="1")
        bank.erase(user="guest-03")
        drain(bank)
        assert bank.get_trace("waits").review and not bank._wit.check().problems
    assert [(each.text, each.users) for each in moved.inbox()] == [
        (each.text, each.users) for each in full.bank("full").inbox()
    ]
    assert [each.text for each in moved.observations()] == [each.text for each in full.bank("full").observations()]
    assert there.bank("other").observations()[0].status == "current"


def test_a_copy_beside_its_original_has_ids_of_its_own(full):
    file, before = full.export_bank("full", "out.db"), views(full.bank("full"))
    with pytest.raises(Conflict, match="already"):
        full.import_bank(file)
    full.import_bank(file, name="copy")
    same = [re.sub(r"\b[0-9a-f]{10}([0-9a-f]{6})?\b", "", str(each)) for each in (views(full.bank("copy")), before)]
    assert same[0] == same[1] and not full.check().problems
    full.delete_bank("copy")
    assert views(full.bank("full")) == before


def test_a_backup_under_load_is_one_moment_and_opens_as_a_database(db, serve):
    http, stop = serve(db), threading.Event()
    bank, key = http.wit.bank("test"), http.wit.create_key("bot")

    def write():
        while not stop.is_set():
            bank.submit({"input": "Can I smoke?", "output": "I don't know."})

    bank.submit({"id": "first", "input": "Hi", "output": "Hello"})
    (writer := threading.Thread(target=write)).start()
    reply = http.get("/v1/default/backup")
    stop.set()
    writer.join()
    Path("copy.db").write_bytes(reply.content)
    with Afterwit("copy.db", workers=0) as copy:
        assert not copy.check().problems and copy.bank("test").get_trace("first") and copy.keys()[0].id == key.id
    assert http.ok("POST", "/v1/default/import?name=twin", content=http.get(f"{B}/archive").content) == {
        "banks": ["twin"]
    }


def test_files_that_are_wrong_are_refused_and_left_alone(full, cli):
    newer = full.export_bank("full", "newer.db")
    with sqlite3.connect(newer) as conn:
        conn.execute("UPDATE afterwit_version SET version_num = '9999'")
    Path("cut.db").write_bytes((held := newer.read_bytes())[:50_000])
    for file, cause in (
        (newer, "A newer Afterwit"),
        ("cut.db", "malformed"),
        (EXAMPLE, "not a database"),
        ("none.db", "unable to open"),
    ):
        with pytest.raises(InvalidInput, match=cause):
            full.import_bank(file, name="new")
    assert "A newer Afterwit" in cli("check", "--db", newer, code=3).stderr
    assert "would be lost" in cli("backup", newer, "--db", "full.db", code=2).stderr
    assert "There is no database" in cli("backup", "x.db", "--db", "typo.db", code=2).stderr
    assert newer.read_bytes() == held and full.banks() == ["full"]
    cli("export-bank", "out.db", "--db", "full.db", "--bank", "full")
    assert cli.json("import-bank", "out.db") == {"banks": ["full"]} and "No problem" in cli("check").stdout


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        ("UPDATE documents SET text = 'x' || text", "not at their place"),
        ("UPDATE facts SET text = 'Nothing.', edited_at = stored_at", "Mental models quote"),
        ("DELETE FROM traces WHERE name = 'run-04'", "Rows of reviews cite a row of traces"),
        ("DELETE FROM aliases", "Questions quote"),
        ("DELETE FROM jobs", "no job to make one"),
        ("DELETE FROM postings", "keyword index"),
    ],
)
def test_the_check_finds(full, cli, damage, said):
    assert not full.check().problems
    with full._engine.db.write() as conn:
        conn.execute(text(damage))
    assert said in cli("check", "--db", "full.db", code=1).stdout


def test_old_traces_go_and_the_quotes_of_lessons_stay(bank, db, later):
    bank.review(EXAMPLE)
    lesson = bank.answer(pool_question(bank).id, "19:30", topic="When does the pool close?").lesson_id
    quoted = [each.quote for each in bank.lesson(lesson).quotes]
    bank.ask("Refund it?", trace_id="run-02")
    later(days=31)
    bank.submit({"id": "new", "input": "Hi", "output": "Hello"})
    bank.configure(trace_days=30)
    drain(bank)
    assert [each.id for each in bank.traces()] == ["new"] and not bank._wit.check().problems
    assert all(any(option.proposed for option in each.options) for each in bank.inbox())  # these wait for the owner
    assert [(each.quote, each.trace_id) for each in bank.lesson(lesson).quotes] == [(each, None) for each in quoted]
    assert [each.text for each in bank.why(lesson).sources[-1].sources] == quoted
    assert "19:30" in bank.guidance("When does the pool close?").text
    bank.erase(user="guest-01")
    drain(bank)
    assert len(bank.lesson(lesson).quotes) == 2
    assert "://" in db or not re.search(b"LK-20417|was locked", file_bytes(db))
    assert bank._wit.audit(action="expire")[0].details == {"traces": 20}


def test_a_mark_follows_its_run_into_a_merge(bank):
    for name in "ab":
        bank.submit({"id": name, "input": "Can I smoke?", "output": "I don't know."})
    drain(bank)
    bank.mark_finding("b", bank.get_trace("b").review.findings[0].id, holds=False)
    bank.submit({"id": "a", "aliases": ["b"], "input": "Can I smoke?"})
    drain(bank)
    assert bank.get_trace("a").review.overruled and not bank._wit.check().problems
