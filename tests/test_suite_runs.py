"""Running the suite on an app, or on a log's answers."""

import itertools
import json
import sys
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from xml.etree import ElementTree

import pytest
from helpers import B, drain, listening, until
from test_suite import POOL, RIGHT, WRONG, log, settle_pool

import afterwit
from afterwit import Afterwit, InvalidInput, NotFound
from afterwit.suite import served

PARKING = "Parking costs $25 a night."


def with_tests(bank):
    settle_pool(bank)
    bank.add_test("How much is parking?", must_state=PARKING, id="parking")
    return bank


def bot(pool="We close the pool at 7:30 in the evening.", parking="It is $25 per night to park."):
    return lambda request: parking if "parking" in request["input"] else pool


def outcomes(run):
    return sorted(result.outcome for result in run.results)


@pytest.mark.parametrize("answer", [WRONG, "Sorry, I don't know.", "Our pool is a favourite with families!"])
def test_the_old_answer_a_refusal_and_an_evasion_fail(lite, answer):
    run = with_tests(lite).run_tests(bot(pool=answer))
    assert (run.passed, run.failed, run.errors, run.done, run.total, run.status) == (1, 1, 0, 4, 4, "finished")


def test_the_app_gets_replays_contract_but_no_real_user_and_no_old_prompt(lite):
    lite.submit({"input": POOL[0], "output": WRONG, "user": "ana", "system_prompt": "Old.", "rating": "dislike"})
    drain(lite)
    lite.answer(lite.inbox()[0].id, RIGHT)
    requests = []
    lite.run_tests(lambda request: requests.append(request) or RIGHT)
    [request] = requests
    assert RIGHT in request.pop("guidance")
    blank = {"history": [], "context": [], "system_prompt": "", "route": None}
    assert request == {"input": POOL[0], "user": "afterwit-test", **blank}


def test_calls_are_made_at_once_and_repeats_show_what_is_flaky(lite):
    together, answers = threading.Barrier(4, timeout=30), itertools.cycle([PARKING, "Parking costs $20 a night."])

    def app(request):
        together.wait()
        return next(answers) if "parking" in request["input"] else RIGHT

    counted = []
    run = with_tests(lite).run_tests(app, repeat=2, concurrency=4, progress=lambda *counts: counted.append(counts))
    assert {result.test_id == "parking": result.flaky for result in run.results} == {True: True, False: False}
    assert (run.failed, run.flaky, counted[-1]) == (1, 1, (8, 8))


def test_an_app_that_is_down_or_a_missing_judge_is_an_error(open_wit):
    calls = []

    def down(request):
        calls.append(request)
        raise ConnectionError("refused")

    with open_wit(judge="off") as wit:
        bank = wit.bank("test")
        bank.add_test("How much is parking?", must_state=PARKING)
        run = bank.run_tests(down, repeat=50, concurrency=2)
        assert (run.passed, run.failed, run.errors, run.done) == (0, 0, 1, 50) and len(calls) < 20
        assert outcomes(bank.run_tests(bot())) == outcomes(bank.run_tests(bot(parking="$9"))) == ["error"]


def test_an_empty_suite_is_no_pass_and_what_needs_an_llm_is_counted(lite):
    with pytest.raises(NotFound, match="no test"):
        lite.run_tests(bot())
    lite.add_lesson("note", "Give the booking number.", keywords=["refund"])
    assert outcomes(lite.run_tests(bot())) == ["error"]
    lite.add_test("How much is parking?", must_state=PARKING)
    lite.add_test("Is there a sauna?", must_state="No.", muted=True)
    run = lite.run_tests(bot())
    assert (outcomes(run), run.skipped) == (["passed"], 1)


def test_versions_are_compared_on_the_tests_that_have_not_changed(bank):
    with_tests(bank).add_test("Is there a sauna?", must_state="There is no sauna.", id="sauna")
    with pytest.raises(NotFound, match="v1"):
        bank.run_tests(lambda _: pytest.fail("It was called for nothing."), against="v1")
    first = bank.run_tests(bot(pool=WRONG), app_version="v1")
    bank.run_tests(bot(), app_version="v1", only=["parking"])
    compared = bank.run_tests(bot(parking="Parking is $20 a night."), app_version="v2", against="v1").against
    assert compared.run_id == first.id and compared.verdict == "within_chance"
    assert [(change.before.answer, "7:30" in change.after.answer) for change in compared.mended] == [(WRONG, True)]
    assert [[change.test_id for change in changes] for changes in (compared.broke, compared.still_failing)] == [
        ["parking"],
        ["sauna"],
    ]
    bank.edit_test("parking", must_state="Parking costs $22 a night.")
    assert not bank.run_tests(bot(), against="v1").against.broke
    assert [run.app_version for run in bank.test_runs()] == [None, "v2", "v1", "v1"]
    assert bank.test_run("v2").against == compared


@pytest.mark.parametrize("passes_user_on", [True, False])
def test_an_app_that_reports_to_the_bank_feeds_no_rates_lessons_or_alerts(bank, passes_user_on):
    with_tests(bank)
    drain(bank)
    before = {run.id for run in bank.traces()}, bank.lessons(), list(bank.alerts())

    def app(request):
        user = request["user"] if passes_user_on else None
        guidance = bank.guidance(request["input"], user=user)
        answer = bank.gate(request["input"], WRONG, user=user, trace_id=guidance.trace_id).answer
        bank.submit({"id": guidance.trace_id, "input": request["input"], "output": answer, "user": user})
        if "parking" in request["input"]:
            bank.submit({"id": "real", "input": request["input"], "output": PARKING, "context": PARKING})
        drain(bank)
        return answer

    assert bank.run_tests(app, concurrency=1).failed == 2
    drain(bank)
    assert ({run.id for run in bank.traces()} - {"real"}, bank.lessons(), list(bank.alerts())) == before
    assert not bank.rejections() and bank.get_trace("real").review.overall_score == 100
    bank.submit({"id": "after", "input": POOL[0], "output": WRONG})
    drain(bank)
    assert bank.get_trace("after").review.findings


def test_an_interrupted_run_is_closed_and_is_no_baseline(lite):
    def interrupt(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        with_tests(lite).run_tests(bot(), app_version="v1", progress=interrupt)
    assert lite.test_runs()[0].status == "stopped"
    with pytest.raises(NotFound):
        lite.test_run("v1")


def test_a_logs_answers_are_marked_and_not_stored(lite):
    with_tests(lite).add_test("Is there a sauna?", must_state="No.")
    rows = [
        {"question": "when does the POOL close", "answer": WRONG, "user": "ana"},
        {"question": "Parking is how much?", "answer": "It is $25 a night."},
        {"question": "When does the gym close?", "answer": "At 21:00."},
    ]
    run = lite.score_answers(log(*rows), app_version="v1")
    assert (run.passed, run.failed, run.unanswered, len(lite.traces())) == (1, 1, 1, 3)
    lite.erase(user="ana")
    assert outcomes(lite.test_run(run.id)) == ["passed"]
    with pytest.raises(InvalidInput, match="asks a test's question"):
        lite.score_answers(log(rows[2]))


class Parks(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps({"output": bot(pool=WRONG)(request)}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def test_over_http_only_the_servers_own_app_is_called(serve, monkeypatch):
    with listening(Parks) as address:
        unset = serve()
        with_tests(unset.wit.bank("test"))
        assert "AFTERWIT_APP_ADDRESS" in str(unset.ok("POST", f"{B}/test-runs", {"app": address}, 422))
        unset.wit.close()
        monkeypatch.setenv("AFTERWIT_APP_ADDRESS", address)
        server = serve()
        started = server.ok("POST", f"{B}/test-runs", {"app": "os:getcwd", "app_version": "v1"}, 202)
        until(lambda: server.ok("GET", f"{B}/test-runs/{started['id']}")["status"] == "finished")
    run = server.ok("GET", f"{B}/test-runs/v1")
    assert (run["passed"], run["failed"], run["app"]) == (1, 1, "HTTP app")
    added = server.ok("POST", f"{B}/tests", {"input": "Is there a sauna?", "must_state": "No."})
    assert server.ok("PATCH", f"{B}/tests/{added['id']}", {"muted": True})["status"] == "muted"
    assert "sauna" in server.ok("GET", f"{B}/tests/export")["text"]


def test_a_remote_bank_calls_the_function_where_it_is(serve):
    server = serve()
    with_tests(server.wit.bank("test"))
    with Afterwit(server.url) as wit:
        bank = wit.bank("test")
        assert outcomes(bank.run_tests(bot(pool=WRONG))) == ["failed", "passed"]
        assert bank.score_answers(log({"question": POOL[0], "answer": RIGHT})).passed == 1
        assert bank.add_test("Is there a sauna?", must_state="No.").must_state == ["No."]


def test_the_command_runs_a_file_with_no_database(cli, open_wit, monkeypatch):
    with open_wit() as wit:
        with_tests(wit.bank())
    Path("hotel_bot.py").write_text(
        f"def old(request): return {PARKING!r} if 'parking' in request['input'] else {WRONG!r}\n"
        f"def new(request): return {PARKING!r} if 'parking' in request['input'] else {RIGHT!r}\n"
        "def down(request): raise OSError('no')\n"
    )
    monkeypatch.setattr(sys, "path", sys.path[:])
    [made] = [test for test in cli.json("tests")["items"] if test["source"] == "lesson"]
    assert WRONG in cli("tests", "show", made["id"]).stdout
    assert "wordings 3" in cli("tests", "export", "suite.yaml").stderr
    cli("tests", "confirm", made["id"])
    cli("tests", "export", "suite.yaml")

    alone = {"AFTERWIT_DB": "no-such-folder/none.db"}
    outputs = ("--junit", "out/junit.xml", "--html", "out/page.html", "--json")
    first = cli("test", "suite.yaml", "--app", "hotel_bot:old", *outputs, code=1, **alone)
    Path("v1.json").write_text(first.stdout, encoding="utf-8")
    assert len(ElementTree.parse("out/junit.xml").findall(".//failure")) == 1
    assert "22:00" in Path("out/page.html").read_text(encoding="utf-8")
    assert "Mended: 1" in cli("test", "suite.yaml", "--app", "hotel_bot:new", "--against", "v1.json", **alone).stdout
    assert "ERROR" in cli("test", "suite.yaml", "--app", "hotel_bot:down", code=3, **alone).stdout
    assert "overwrite" in cli("test", "suite.yaml", "--app", "hotel_bot:new", "--html", "suite.yaml", code=2).stderr
    assert afterwit.run_tests("suite.yaml", bot()).passed == 2
    assert not cli.json("tests", "runs")["items"] and not Path("no-such-folder").exists()


def test_a_real_users_same_exchange_is_kept_and_a_tests_late_span_is_not(lite):
    lite.add_test("How much is parking?", must_state=PARKING)
    made = []

    def app(request):
        made.append({"input": request["input"], "output": WRONG, "time": datetime.now(UTC).isoformat()})
        lite.submit(made[0] | {"id": "real", "user": "guest"})
        lite.submit(made[0] | {"id": "disliked", "rating": "dislike"})
        lite.submit(made[0] | {"id": "the test's"})
        return WRONG

    lite.run_tests(app)
    lite.submit(made[0] | {"id": "late"})
    drain(lite)
    assert {run.id for run in lite.traces()} == {"real", "disliked"}
    assert lite.get_trace("real").review


def test_every_different_answer_in_a_log_is_marked(lite):
    lite.add_test("停车多少钱？", must_state="停车费每晚 25 元。")
    rows = [{"question": "停车多少钱", "answer": f"停车费每晚 {price} 元。"} for price in [25] * 30 + [20]]
    run = lite.score_answers(log(*rows))
    assert (run.failed, run.done) == (1, 2)


def test_the_commands_change_the_suite_and_mark_a_log(cli):
    name = cli.json("tests", "add", "How much is parking?", "--state", "Parking is free.")["id"]
    assert cli.json("tests", "edit", name, "--state", PARKING)["must_state"] == [PARKING]
    assert [cli.json("tests", verb, name)["status"] for verb in ("mute", "unmute")] == ["muted", "active"]
    Path("v1.csv").write_text("question,answer\nHow much is parking?,Parking costs $20 a night.\n")
    assert cli.json("test", "--answers", "v1.csv", "--app-version", "v1", code=1)["failed"] == 1
    assert cli.json("tests", "runs", "v1")["failed"] == 1
    cli("tests", "export", "suite.yaml")
    cli("tests", "delete", name)
    assert not cli.json("tests")["items"]
    assert cli.json("tests", "import", "suite.yaml")["ids"] == [name]


def test_a_run_whose_process_died_is_ended(lite, later):
    lite.add_test("How much is parking?", must_state=PARKING)
    plan = lite._plan_tests("an app", {})
    later(hours=1)
    served.queue_ending(lite._context().db)
    drain(lite)
    assert lite.test_run(plan.run_id).status == "stopped"
