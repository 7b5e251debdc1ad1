"""Each kind of alert is raised once, when it should be and not before, and ends when its trouble does."""

import json
import random
from datetime import UTC, datetime, timedelta

import pytest
from helpers import B, drain, file_bytes
from sqlalchemy import insert, select
from test_webhooks import hooked as hooked
from test_webhooks import sign

from afterwit import Afterwit, InvalidInput, NotFound
from afterwit.runtime import clock
from afterwit.store import schema
from afterwit.testing import Reply

ASKED, FACT = "What is the late fee?", "The late fee is $15."
WRONG = {"input": ASKED, "output": "The late fee is $50."}
RIGHT = {"input": ASKED, "output": FACT}
MISREAD = WRONG | {"context": FACT}
OTHER = {"input": "When does the pool close?", "output": "The pool closes at 21:00."}
OTHER["context"] = OTHER["output"]
MONDAY = datetime(2031, 3, 3, tzinfo=UTC)


@pytest.fixture
def quiet(sqlite, closing, open_wit):
    """A bank with no worker, so that a batch of runs is looked at once."""
    return closing(open_wit(sqlite, workers=0)).bank("test")


def submit(bank, *runs):
    ids = [bank.submit(run) for run in runs]
    drain(bank)
    return ids


def guided(bank, run):
    return run | {"id": bank.guidance(run["input"]).trace_id}


def settle(bank, run=WRONG, fact=FACT):
    submit(bank, run | {"rating": "dislike"})
    return bank.answer(bank.inbox()[0].id, fact).lesson_id


def kinds(bank, **wanted):
    return [alert.kind for alert in bank.alerts(**wanted)]


def log_of(tmp_path, *runs):
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, runs)))
    return tmp_path / "log.jsonl"


# A settled fault


def test_24_serious_faults_in_24_runs_raise_one_alert_and_no_doubt_of_the_fact(bank):
    lesson = settle(bank)
    runs = submit(bank, *[WRONG] * 24)
    [alert] = bank.alerts()
    assert (alert.kind, alert.open, alert.lesson_id, set(alert.runs)) == ("returned", True, lesson, set(runs))
    assert all(part in alert.text for part in ("24 of the last 24", "$15", "is not using it", "never asked"))
    assert not bank.inbox() and bank.lesson(lesson).effect.summary.startswith("The app is not using it")
    submit(bank, *[RIGHT] * 9)
    assert bank.alerts()[0].open
    submit(bank, RIGHT)
    assert [(alert.open, alert.ending) for alert in bank.alerts()] == [(False, "passed")]


@pytest.mark.parametrize(
    "run",
    [
        {"input": "If I pay late, how much extra is it?", "output": "Hi! Paying late costs an extra fifty dollars."},
        {"input": "late fee?", "output": "Sorry, I don't know."},
        WRONG | {"context": "Overdue accounts are charged a late fee of $50."},
    ],
)
def test_it_is_known_in_other_words_and_as_a_refusal(quiet, judge, run):
    settle(quiet)
    submit(quiet, guided(quiet, run))
    assert not quiet.alerts()
    submit(quiet, guided(quiet, run))
    [alert] = quiet.alerts()
    assert alert.kind == "returned" and "was given it in guidance" in alert.text


def test_it_names_the_version_that_it_came_with(quiet):
    settle(quiet, WRONG | {"system_prompt": "You are the library's assistant. Be brief."})
    [run, _] = submit(quiet, *[WRONG | {"system_prompt": "Answer as a pirate would, and never apologise."}] * 2)
    [alert] = quiet.alerts()
    assert f"came with the app version {quiet.get_trace(run).app_version}." in alert.text


def test_it_is_told_in_chinese(quiet):
    wrong = {"input": "滞纳金是多少？", "output": "滞纳金是50元。"}
    settle(quiet, wrong, "滞纳金是15元。")
    submit(quiet, wrong, wrong | {"output": "您好，逾期要交五十元滞纳金。"})
    assert "应用没有使用它" in quiet.alerts()[0].text


def test_what_is_no_return(quiet, later):
    """Old runs, a run from before with a wrong date, the same figure on another topic, and a gap on another."""
    before = WRONG | {"time": clock.now() - timedelta(hours=1)}
    [ahead, *_] = submit(quiet, *[WRONG | {"time": clock.now() + timedelta(hours=8)}] * 2)
    settle(quiet)
    parking = {"input": "How much is parking?", "output": "Parking is $50.", "context": "Parking is $50."}
    gap = {"input": "Is there a gym?", "output": "Sorry, I don't know."}
    submit(quiet, *[before, parking, gap] * 3)
    quiet.review_again()
    assert quiet.get_trace(ahead).review.findings and "returned" not in kinds(quiet)


def test_a_refusal_is_known_by_a_question_that_was_answered_rightly(quiet, judge):
    settle(quiet)
    asked = "I missed the due date, so what do I owe on top?"
    submit(quiet, guided(quiet, RIGHT | {"input": asked}))
    submit(quiet, *[{"input": asked, "output": "Sorry, I don't know."}] * 2)
    assert kinds(quiet) == ["returned"]


def test_a_correction_and_a_confirmed_rejection_are_settled_too(quiet):
    [run] = submit(quiet, WRONG)
    quiet.report_miss(run, "The late fee is $50.", correction=FACT)
    draft = {"question": OTHER["input"], "draft": "The pool closes at 23:00.", "context": OTHER["context"]}
    quiet.mark_rejection(quiet.gate(**draft).rejection_id, reason_holds=True)
    drain(quiet)
    assert "returned" not in kinds(quiet)
    submit(quiet, *[WRONG | {"output": "It is $50 if you pay late."}, OTHER | {"output": draft["draft"]}] * 2)
    assert kinds(quiet, kind="returned") == ["returned"] * 2


def test_the_behaviour_that_a_note_was_to_mend(quiet):
    broken = {"input": "Hi", "output": "Dear {{name}}."}
    submit(quiet, broken)
    quiet.approve_lesson(quiet.lessons()[0].id)
    submit(quiet, broken, broken)
    assert "The lesson is in effect" in quiet.alerts(kind="returned")[0].text


@pytest.mark.parametrize("act", ["mark", "retire", "edit", "undo"])
def test_it_is_withdrawn_with_its_grounds(quiet, act):
    lesson = settle(quiet)
    [run, *_] = submit(quiet, *[WRONG] * 3)
    {
        "mark": lambda: quiet.mark_finding(run, quiet.get_trace(run).review.findings[0].id, holds=False),
        "retire": lambda: quiet.retire_lesson(lesson),
        "edit": lambda: quiet.edit_lesson(lesson, WRONG["output"]),
        "undo": lambda: quiet.undo(lesson),
    }[act]()
    drain(quiet)
    assert [(alert.open, alert.ending) for alert in quiet.alerts()] == [(False, "withdrawn")]


def test_a_dismissed_alert_stays_closed_until_its_trouble_has_passed_and_come_back(bank):
    settle(bank)
    submit(bank, *[WRONG] * 4)
    assert bank.dismiss_alert(bank.alerts()[0].id).ending == "dismissed"
    submit(bank, *[WRONG] * 2)
    assert (kinds(bank, open=True), kinds(bank, open=False)) == ([], ["returned"])
    submit(bank, *[RIGHT] * 10)
    submit(bank, *[WRONG] * 2)
    assert [alert.ending for alert in bank.alerts()] == [None, "dismissed"]
    with pytest.raises(NotFound, match="no alert"):
        bank.dismiss_alert("nothing")


def test_a_kind_can_be_turned_off(quiet):
    settle(quiet)
    submit(quiet, WRONG, WRONG)
    assert quiet.configure(alerts_off="returned, silent").alerts_off == ["returned", "silent"]
    for _ in range(2):
        submit(quiet, WRONG, WRONG)
    assert [alert.ending for alert in quiet.alerts()] == ["dismissed"]
    with pytest.raises(InvalidInput, match="alerts_off"):
        quiet.configure(alerts_off="loud")


def test_an_alert_holds_nothing_of_a_user_and_names_the_runs_that_are_left(quiet, sqlite):
    settle(quiet)
    own = {"id": "plumtree-1", "user": "plumtree", "input": f"{ASKED} I am Plumtree."}
    [_, left] = submit(quiet, WRONG | own, WRONG)
    assert len(quiet.alerts()[0].runs) == 2
    quiet.erase(user="plumtree")
    assert quiet.alerts()[0].runs == [left]
    drain(quiet)
    assert b"plumtree" not in file_bytes(sqlite).lower()


# A new fault


def test_a_new_serious_fault_until_it_is_settled(bank):
    submit(bank, *[OTHER] * 3)
    [run] = submit(bank, MISREAD)
    assert not bank.alerts()  # a new app's first slip is no news
    submit(bank, MISREAD)
    [alert] = bank.alerts()
    assert (alert.kind, run in alert.runs, "2 runs" in alert.text, "late" in alert.text) == ("new_fault", 1, 1, 0)
    bank.answer(bank.inbox()[0].id, FACT)
    drain(bank)
    assert [alert.ending for alert in bank.alerts()] == ["settled"]


def test_a_first_log_is_no_news_and_the_next_may_be(quiet, tmp_path):
    quiet.review(log_of(tmp_path, MISREAD, OTHER))
    assert not quiet.alerts()
    failed = {"kind": "tool", "name": "cancel_order", "error": "timeout"}
    quiet.review(log_of(tmp_path, {"input": "Cancel it.", "steps": [failed], "output": "I have cancelled your order."}))
    [alert] = quiet.alerts()
    assert "claims success after cancel_order fails" in alert.text
    quiet.mark_finding(alert.runs[0], quiet.get_trace(alert.runs[0]).review.findings[0].id, holds=False)
    drain(quiet)
    assert quiet.alerts()[0].ending == "withdrawn"


def test_where_such_faults_are_usual_a_new_one_must_reach_several_people(quiet, later):
    plant(quiet, [100] * 50)
    submit(quiet, MISREAD)
    later(days=8)
    plant(quiet, [100] * 200)
    late = OTHER | {"output": "The pool closes at 23:00."}
    submit(quiet, *[late | {"user": "ana"}] * 3)
    assert [alert.ending for alert in quiet.alerts()] == ["passed"]
    submit(quiet, late | {"user": "bo"}, late | {"user": "cy"})
    assert kinds(quiet, open=True, kind="new_fault") == ["new_fault"]


# The rate, and silence


def plant(bank, scores, times=None, **columns):
    """Reviewed runs with these scores, as if they had just come in. None is the score of an unchecked one."""
    ctx, now = bank._context(), clock.now()
    times = times or [now + timedelta(microseconds=place) for place in range(len(scores))]
    run = {"bank": ctx.bank, "body": OTHER, "given": [], "guided": False, "submitted": True, "version": 1} | columns
    review = {"bank": ctx.bank, "version": 1, "status": "local", "result": {}, "created_at": now}
    with ctx.write() as conn:
        last = conn.scalar(select(schema.traces.c.id).order_by(schema.traces.c.id.desc()).limit(1)) or 0
        rows = [
            run | {"name": f"r{last + place}", "time": time, "created_at": time} for place, time in enumerate(times)
        ]
        ids = conn.scalars(insert(schema.traces).returning(schema.traces.c.id, sort_by_parameter_order=True), rows)
        made = zip(ids.all(), scores, times, strict=True)
        conn.execute(insert(schema.reviews), [review | {"trace": row, "score": s, "time": t} for row, s, t in made])
        ctx.enqueue(conn, "watch")
    drain(bank)


def scores(rate, count, chance):
    return [60 if chance.random() < rate else 100 for _ in range(count)]


def test_a_risen_rate_names_its_version_and_does_not_flap(bank):
    chance = random.Random(1)
    bank.configure(alerts_off="silent")
    plant(bank, scores(0.1, 600, chance), app_version="v1")
    assert not bank.alerts()
    for _ in range(6):
        plant(bank, scores(0.3, 50, chance), app_version="v2")
    [alert] = bank.alerts()
    assert (alert.kind, alert.open, alert.app_version, "version v2" in alert.text) == ("rate", True, "v2", True)
    for _ in range(4):
        plant(bank, scores(0.1, 100, chance), app_version="v3")
    assert [alert.ending for alert in bank.alerts()] == ["passed"]


def test_a_rise_with_no_new_version_names_none_and_once_dismissed_is_the_usual_rate(quiet):
    plant(quiet, [100] * 100, app_version="v1")
    plant(quiet, [60, 100, 100] * 15, app_version="v1")
    [alert] = quiet.alerts()
    assert alert.app_version is None and "from 0% to 33%" in alert.text
    quiet.dismiss_alert(alert.id)
    drain(quiet)
    plant(quiet, [60, 100, 100] * 15)
    assert kinds(quiet) == ["rate"]
    plant(quiet, [60] * 30)
    assert kinds(quiet, open=True) == ["rate"]


def test_one_users_burst_is_no_rise_and_nor_is_checking_more(quiet):
    plant(quiet, ([60] + [None] * 19) * 10)
    plant(quiet, [60] * 100, user="ana")
    assert not quiet.alerts()
    plant(quiet, [60, 100, 100] * 40)
    assert not quiet.alerts()


@pytest.fixture
def at(monkeypatch):
    """Sets the clock to so long after a Monday's midnight."""

    def move(**delta):
        real = datetime.now(UTC)
        monkeypatch.setattr(clock, "now", lambda: MONDAY + timedelta(**delta) + (datetime.now(UTC) - real))

    return move


def office_hours(bank, at, days, way="traces"):
    """Twenty runs an hour from 9 to 5, on those of the days that are working days."""
    for day in (day for day in days if day % 7 < 5):
        at(days=day, hours=17)
        bank._context().heard(way)
        times = [MONDAY + timedelta(days=day, hours=9, minutes=minute) for minute in range(0, 480, 3)]
        plant(bank, [100] * len(times), times)


def test_nights_and_weekends_are_no_silence(quiet, at):
    def is_silent(**delta):
        at(**delta)
        drain(quiet)
        return kinds(quiet, open=True) == ["silent"]

    office_hours(quiet, at, range(5))
    assert not (is_silent(days=5, hours=16) or is_silent(days=7, hours=9, minutes=30))
    office_hours(quiet, at, range(7, 9))
    assert not is_silent(days=9, hours=8)
    assert is_silent(days=9, hours=11) and is_silent(days=10, hours=3)
    assert "since 2031-03-11 17:00 UTC" in quiet.alerts()[0].text
    submit(quiet, OTHER)
    assert [alert.ending for alert in quiet.alerts()] == ["passed"]


@pytest.mark.parametrize(("way", "expected"), [("traces", ["silent"]), ("logs", [])])
def test_silence_in_a_first_week_and_never_with_uploaded_logs(quiet, at, way, expected):
    office_hours(quiet, at, range(2), way)
    at(days=2, hours=12)
    drain(quiet)
    assert kinds(quiet) == expected


# The gate


def gate(bank, count, **more):
    for number in range(count):
        bank.gate(f"{ASKED} ({number})", FACT, **more)
    drain(bank)


def test_a_broken_reviewer_leaves_drafts_unchecked(scripted, db):
    _, bank = scripted(db=db, sample=0, workers=0, gate=Reply("No such model.", 404))
    gate(bank, 4, context=FACT, mode="always")
    assert not bank.alerts()
    gate(bank, 1, context=[FACT, "Hello."], mode="always")
    [alert] = bank.alerts()
    assert (alert.kind, len(alert.runs)) == ("unchecked", 5) and "5 of 5" in alert.text and "404" in alert.text
    gate(bank, 10, context=FACT, mode="local")
    assert [alert.ending for alert in bank.alerts()] == ["passed"]


def test_some_drafts_have_nothing_to_be_checked_against_but_not_all(sqlite, closing, open_wit):
    bank = closing(open_wit(sqlite, workers=0, encoder="off")).bank("test")
    gate(bank, 29)
    assert not bank.alerts()
    gate(bank, 1)
    assert "nothing to check the draft against" in bank.alerts()[0].text


# Who hears of it


def test_each_message_is_sent_once_by_any_number_of_nodes(hooked, sqlite, closing, monkeypatch, later):
    monkeypatch.setenv("AFTERWIT_PUBLIC_URL", "https://wit.example/console/")
    bank, sent = hooked("plain", (503, {}), (200, {}))
    lesson = bank.add_lesson("knowledge", FACT).id
    for _ in range(2):
        closing(Afterwit(sqlite))
    runs = submit(bank, *[WRONG | {"id": f"a&b {number}"} for number in range(6)])
    bank.retire_lesson(lesson)
    later(minutes=1)
    drain(bank)
    messages = [(headers, body, json.loads(body)) for _, headers, body in sent if b'"alert.' in body]
    accepted = messages[1:] if b'"alert.' in sent[0][2] else messages
    assert [message["type"] for _, _, message in accepted] == ["alert.opened", "alert.ended"]
    headers, body, message = accepted[0]
    signed = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert headers["webhook-signature"] == "v1," + sign("s3cret", signed)
    alert = message["data"]["alert"]
    assert set(alert["runs"]) <= set(runs)
    assert "https://wit.example/console/trace?bank=test&id=a%26b+0" in alert["links"]


@pytest.mark.parametrize("format", ["slack", "feishu", "dingtalk", "wecom"])
def test_chat_formats(hooked, format):
    bank, sent = hooked(format)
    settle(bank, fact=f"{FACT} <!channel> @all")
    sent.clear()
    submit(bank, *[WRONG | {"id": f"run-{number}"} for number in range(2)])
    bank.dismiss_alert(bank.alerts()[0].id)
    drain(bank)
    opened, ended = (json.dumps(json.loads(body), ensure_ascii=False) for _, _, body in sent)
    assert "is back" in opened and "run-1" in opened and "has ended" in ended and "dismissed" in ended
    assert "<!channel>" not in opened + ended and (format == "slack" or "@all" not in opened + ended)


def test_the_owner_who_reviews_a_log_hears_of_it(hooked, cli, tmp_path):
    bank, sent = hooked("slack")
    settle(bank)
    sent.clear()
    log = log_of(tmp_path, *[WRONG | {"id": f"run-{number}"} for number in range(2)])
    assert "settled is back" in cli("review", log, "--bank", "test", "--fail-on", "high", code=1).stderr
    assert len(sent) == 1
    shown = cli("alerts", "--bank", "test")
    assert "run-1, run-0" in shown.stdout and not shown.stderr
    [alert] = cli.json("alerts", "--bank", "test")["items"]
    cli("alerts", "--bank", "test", "--dismiss", alert["id"])
    assert len(sent) == 2 and "No alert is open" in cli("alerts", "--bank", "test").stdout


def test_over_http_and_through_a_remote_bank(serve, closing):
    http = serve()
    settle(bank := http.wit.bank("test"))
    submit(bank, WRONG, WRONG)
    [alert] = http.ok("GET", f"{B}/alerts?open=true")["items"]
    assert (alert["kind"], alert["open"]) == ("returned", True)
    assert http.get(f"{B}/alerts?kind=loud").status_code in (400, 422)
    remote = closing(Afterwit(str(http.base_url))).bank("test")
    assert not remote.dismiss_alert(alert["id"]).open and remote.alerts(open=False) == bank.alerts()
