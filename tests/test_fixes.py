"""The list of fixes: what is found, that it is found once, and that it closes."""

import json
import subprocess
from pathlib import Path

import pytest
from helpers import B, drain, file_bytes
from test_console import act
from test_console_suite import said

from afterwit import Afterwit
from afterwit.errors import Conflict, NotFound

POOL = "The pool closes at 22:00."
PARKING = "Parking in the garage costs $25 a night."
CANCEL = "A booking can be cancelled free of charge until 48 hours before arrival."
PAGES = {
    "pool.md": f"# Pool\n\nThe pool is on floor 9. {POOL}\n",
    "parking.md": f"# Parking\n\n{PARKING}\n",
    "booking.md": f"# Booking\n\n{CANCEL}\n",
}


def load(bank, pages=PAGES, **options):
    Path("help").mkdir(exist_ok=True)
    for name, text in pages.items():
        Path("help", name).write_text(text, encoding="utf-8")
    bank.retain_files("help", **options)


def found(bank, **wanted):
    drain(bank)
    listed = bank.fixes(**wanted)
    assert (listed.pending, listed.notice) == (False, None)
    return listed.items


def ask(bank, user, question, answer, *context, **more):
    return bank.submit({"input": question, "output": answer, "context": context, "user": user, **more})


def test_a_stale_fact_is_one_fix_on_every_page_and_closes_when_they_are_mended(bank):
    load(bank, PAGES | {"faq.md": "# FAQ\n\n- Towels are free.\n- The pool closes at 10 pm.\n"})
    used = [ask(bank, user, "When does the pool close?", POOL, PAGES["pool.md"]) for user in ("ann", "bob", "bob")]
    ask(bank, "cat", "What is parking?", PARKING, PARKING, PAGES["pool.md"])
    assert found(bank) == []

    bank.add_lesson("knowledge", "19:30", topic="When does the pool close?")
    assert bank.fixes().pending
    [fix] = found(bank)
    assert (fix.kind, fix.users, sorted(fix.runs)) == ("stale", 2, sorted(used))
    assert sorted(fix.documents) == ["help/faq.md", "help/pool.md"]
    assert sorted(edit.new for edit in fix.edits) == ["The pool closes at 19:30.", "The pool closes at 7:30 pm."]

    ask(bank, "dan", "What time does the pool close?", POOL, POOL, expected="The pool closes at 19:30.")
    load(bank, {"pool.md": PAGES["pool.md"].replace("22:00", "19:30")})
    assert [(left.id, left.documents) for left in found(bank)] == [(fix.id, ["help/faq.md"])]

    Path("help/faq.md").unlink()
    load(bank, {}, prune=True)
    assert found(bank) == []
    [closed] = found(bank, status="closed")
    assert (closed.id, closed.quotes, closed.answer) == (fix.id, [], "19:30")
    with pytest.raises(Conflict, match="closed by itself"):
        bank.dismiss_fix(fix.id)


def test_two_pages_that_disagree_are_one_question_and_then_an_edit(lite):
    load(lite, PAGES | {"prices.md": f"# Prices\n\n{PARKING.replace('25', '30')}\n"})
    [fix] = found(lite)
    [question] = lite.inbox()
    assert (fix.kind, fix.question_id, fix.proposal, fix.edits) == ("conflict", question.id, question.text, [])
    assert sorted(fix.quotes) == [PARKING, PARKING.replace("25", "30")]

    lite.answer(question.id, option="2")
    [edited] = found(lite)
    assert (edited.id, edited.kind, edited.question_id) == (fix.id, "conflict", None)
    assert [(edit.document, edit.new) for edit in edited.edits] == [("help/parking.md", PARKING.replace("25", "30"))]

    lite.undo(question.id)
    assert [(again.id, again.edits) for again in found(lite)] == [(fix.id, [])]
    lite.answer(question.id, option="both")
    assert lite.find_fixes().items == []


def test_a_log_alone_shows_its_passages_conflicts_until_the_mended_page_is_loaded(bank):
    dearer = PARKING.replace("25", "30")
    for user, source, text in [
        ("ann", "parking.md", PARKING),
        ("bob", "prices.md", dearer),
        ("cat", "parking.md", PARKING),
    ]:
        ask(bank, user, "How much is parking?", text, {"text": text, "source": source})
    for user, owed in (("dan", 40), ("eve", 90)):
        ask(bank, user, "What is my balance?", f"It is ${owed}.", f"Your balance is ${owed}.")
    [fix] = found(bank)
    [question] = [asked for asked in bank.inbox() if asked.kind == "conflict"]
    assert (fix.kind, fix.users, fix.question_id) == ("conflict", 3, question.id)
    assert sorted(fix.documents) == ["parking.md", "prices.md"]

    bank.answer(question.id, "$30")
    [edited] = found(bank)
    assert (edited.id, [(edit.page, edit.new) for edit in edited.edits]) == (fix.id, [("parking.md", dearer)])
    assert bank.patch_fixes().left_out[0].reason == "It was not loaded from a file here."
    load(bank, {"parking.md": f"# Parking\n\n{dearer}\n"})
    assert found(bank) == []


def test_what_no_page_answers_has_no_text_until_the_owner_gives_it(lite):
    load(lite)
    for user, question in (("ann", "Are dogs allowed?"), ("bob", "Are dogs allowed in the hotel?")):
        ask(lite, user, question, "I'm sorry, I don't have information about that.", CANCEL)
    [fix] = found(lite)
    assert (fix.kind, fix.users, fix.proposal, fix.edits) == ("missing", 2, None, [])

    lite.answer(fix.question_id, "Dogs are welcome for $20 a stay.", topic="Are pets allowed?")
    [entry] = found(lite)
    assert (entry.id, entry.proposal) == (fix.id, "## Are pets allowed?\n\nDogs are welcome for $20 a stay.")
    subprocess.run(["git", "apply"], input=lite.patch_fixes().diff, check=True)
    assert Path(entry.documents[0]).read_text().endswith(f".\n\n{entry.proposal}\n")
    load(lite, {})
    assert found(lite) == []


def test_users_wordings_hold_nothing_of_theirs_and_go_into_a_patch_only_if_picked(lite, sqlite):
    load(lite)
    askings = {"ann": "What does the zebrine garage cost?", "bob": "What does the garage cost for Robert Quill?"}
    for user, question in askings.items():
        ask(lite, user, question, "Sorry, I don't know.", POOL, expected="$25 a night")
    [fix] = found(lite)
    assert (fix.kind, fix.documents, fix.users) == ("not_retrieved", ["help/parking.md"], 2)
    assert fix.proposal == askings["ann"]
    assert (lite.patch_fixes().diff, lite.patch_fixes(fix.id).files) == (b"", ["help/parking.md"])

    load(lite, {"parking.md": PAGES["parking.md"] + "\nIt is on level 2.\n"})
    assert [kept.id for kept in found(lite)] == [fix.id]
    ask(
        lite,
        "cat",
        "What does the garage cost for an automobile?",
        "Sorry, I don't know.",
        POOL,
        expected="$25 a night",
    )
    drain(lite)
    lite.erase(user="ann")
    assert "zebrine" not in lite.fixes(status="all").model_dump_json()
    assert [(left.id, left.users) for left in found(lite)] == [(fix.id, 2)]
    assert b"zebrine" not in file_bytes(sqlite)

    subprocess.run(["git", "apply"], input=lite.patch_fixes(fix.id).diff, check=True)
    load(lite, {})
    assert found(lite) == []
    ask(lite, "dan", "What does the garage cost overnight?", "Sorry, I don't know.", POOL, expected="$25 a night")
    assert [back.id for back in found(lite)] == [fix.id]


def misread(bank, *users):
    for user in users:
        ask(
            bank,
            user,
            "Until when can I cancel for free?",
            CANCEL.replace("48", "24"),
            CANCEL,
            expected="48 hours before",
        )


def test_a_misreading_must_recur_and_has_no_wording_without_an_llm(lite):
    load(lite)
    misread(lite, "ann")
    assert found(lite) == []
    misread(lite, "bob")
    [fix] = found(lite)
    assert (fix.kind, fix.quotes, fix.proposal) == ("misread", [CANCEL], None)
    assert "AFTERWIT_LLM_MODEL" in fix.advice
    load(lite, {"booking.md": "# Booking\n\nCancel 48 hours or more before you arrive, and you pay nothing.\n"})
    assert found(lite) == []


@pytest.mark.parametrize(
    ("worded", "is_taken"),
    [
        ("Cancelling a booking is free of charge until 48 hours before arrival.", True),
        ("Cancelling is free until 48 hours before arrival, and then costs $50.", False),
        ("Cancelling is free until 48 hours before arrival, and breakfast is always included.", False),
    ],
)
def test_an_llm_may_word_a_sentence_but_add_nothing_to_it(scripted, worded, is_taken):
    model, bank = scripted(sample=0, mend={"sentence": worded})
    load(bank)
    misread(bank, "ann", "bob")
    [fix] = found(bank)
    assert fix.proposal == (worded if is_taken else None)
    calls = len(model.requests)
    assert bank.find_fixes().items == [fix] and len(model.requests) == calls


def test_corrections_count_but_not_an_apps_word_nor_a_users_own_page(serve):
    http = serve(api_key="admin-key-for-this-test")
    bank = http.wit.bank("test")
    load(bank)
    bank.retain("The pool closes at 21:00.", user="ann")
    key = http.wit.create_key("bot", role="app")
    run = {"input": "When does the pool close?", "output": POOL, "context": [POOL], "expected": "It closes at 18:00."}
    name = http.ok("POST", f"{B}/traces", run, 202, headers={"Authorization": f"Bearer {key.secret}"})["id"]
    assert found(bank, kind="stale") == []

    bank.report_miss(name, POOL, correction="The pool closes at 19:30.")
    [parking] = bank.facts("garage")
    bank.edit_fact(parking.id, text=parking.text.replace("25", "28"))
    edits = {fix.documents[0]: fix.proposal for fix in found(bank, kind="stale")}
    assert edits == {"help/pool.md": "The pool closes at 19:30.", "help/parking.md": PARKING.replace("25", "28")}


def test_an_older_answer_does_not_undo_a_newer_one(lite):
    load(lite)
    ask(lite, "ann", "When does the pool close?", "At 22:00.", POOL, expected="The pool closes at 21:00.")
    lite.add_lesson("knowledge", "The pool closes at 19:30.")
    assert [fix.proposal for fix in found(lite)] == ["The pool closes at 19:30."]
    load(lite, {"pool.md": PAGES["pool.md"].replace("22:00", "19:30")})
    assert found(lite) == []


def test_with_no_judge_the_list_says_that_it_is_not_whole(open_wit):
    with open_wit(judge="off") as wit:
        load(bank := wit.bank())
        bank.add_lesson("knowledge", "The pool closes at 19:30.")
        assert "could not be checked. The judge is off" in bank.find_fixes().notice


def test_the_command_catches_up_and_writes_a_patch(cli):
    subprocess.run(["git", "init", "-q"], check=True)
    with Afterwit(cli.env["AFTERWIT_DB"], workers=0) as wit:
        load(wit.bank(), {"泳池.md": "# 泳池\n\n泳池每天22:00关闭。\n"})
        wit.bank().add_lesson("knowledge", "19:30", topic="泳池几点关闭？")
    shown = cli("fixes")
    assert (
        "Working out" in shown.stderr
        and "这里与您的回答不符" in shown.stdout
        and "+ 泳池每天19:30关闭。" in shown.stdout
    )
    [fix] = cli.json("fixes")["items"]
    assert "is no patch" in cli("fixes", "--patch", "help/泳池.md", code=2).stderr

    cli("fixes", "--dismiss", fix["id"])
    assert "Nothing to fix" in cli("fixes").stdout and cli("fixes", "--patch").stdout == ""
    cli("fixes", "--reopen", fix["id"])
    cli("fixes", "--patch", "fixes.diff")
    assert cli("fixes", "--patch").stdout == Path("fixes.diff").read_text(encoding="utf-8")
    subprocess.run(["git", "apply", "fixes.diff"], check=True)
    assert "泳池.md" in (refused := cli("fixes", "--patch")).stderr and "changed since" in refused.stderr
    cli("retain", "--file", "help")
    assert [(listed["id"], listed["status"]) for listed in cli.json("fixes", "--status", "all")["items"]] == [
        (fix["id"], "closed")
    ]


def test_over_http_and_in_the_console_no_file_is_read(serve, monkeypatch):
    http = serve()
    with Afterwit(http.url) as remote:
        load(bank := remote.bank("test"), PAGES | {"pool.md": f"# Pool\n\n<b>Note</b>: {POOL}\n"})
        bank.add_lesson("knowledge", "The pool closes at 19:30.")
        assert bank.patch_fixes().files == ["help/pool.md"]
        with pytest.raises(NotFound):
            bank.fix("none")
    monkeypatch.setattr("afterwit.memory.retain.files.bytes_of", None)
    [item] = http.ok("GET", f"{B}/fixes")["items"]
    assert {"id", "kind", "documents", "quotes", "users", "proposal"} <= item.keys()
    assert str(Path.cwd()) not in json.dumps(item)
    assert http.post(f"{B}/python/patch_fixes", json={}).status_code == 404

    assert "Write <b>Note</b>: The pool closes at 19:30" in said(http.get("/fixes?bank=test"))
    act(http, "/fixes?bank=test", "dismiss", about=item["id"])
    assert "Nothing to fix" in said(http.get("/fixes?bank=test"))
    act(http, "/fixes?bank=test&status=dismissed", "reopen", about=item["id"])
    assert http.ok("GET", f"{B}/fixes/{item['id']}")["status"] == "open"


def test_a_list_that_is_not_worked_out_is_not_an_empty_one(serve):
    http = serve(workers=0)
    load(http.wit.bank("test"))
    listed = http.ok("GET", f"{B}/fixes")
    assert listed["pending"] and "still being worked out" in listed["notice"]
    shown = said(http.get("/fixes?bank=test"))
    assert "still being worked out" in shown and "Nothing to fix" not in shown


def test_an_apps_documents_and_a_conversation_are_no_pages(lite):
    lite.retain(POOL, document_id="by-the-app", authority="app")
    lite.retain(
        [{"content": PARKING, "document_id": "both"}, {"content": POOL, "document_id": "both", "tags": ["user:a"]}]
    )
    lite.add_lesson("knowledge", "The pool closes at 19:30.")
    lite.add_lesson("knowledge", PARKING.replace("25", "30"))
    assert found(lite) == []


def test_a_lesson_written_by_hand_answers_what_is_missing(lite):
    load(lite)
    ask(lite, "ann", "When does the sauna close?", "I'm sorry, I don't have information about that.", CANCEL)
    lite.add_lesson("knowledge", "The sauna is heated with wood.")
    assert [fix.proposal for fix in found(lite, kind="missing")] == [None]
    lite.add_lesson("knowledge", "The sauna closes at 20:00.")
    assert [fix.proposal for fix in found(lite, kind="missing")] == ["The sauna closes at 20:00."]
