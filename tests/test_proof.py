"""Replay before approval, effect after it, the week's report, the reviewer's own score, and exports."""

import csv
import io
import json
from http.server import BaseHTTPRequestHandler

import pytest
from helpers import B, conversation, drain, listening

from afterwit import InvalidInput
from afterwit.memory.guidance.lesson_results import Rate
from afterwit.testing import Reply, played, reject, revise

FEE = {"input": "What is the late fee?", "output": "The late fee is $50.", "context": "The late fee is $15."}
RIGHT, OTHER = FEE | {"output": "The late fee is $15."}, {"input": "Is there parking?", "output": "Yes."}
SOUND = OTHER | {"output": "There is free parking.", "context": "There is free parking."}  # `OTHER` cannot be checked


def submit(bank, *runs):
    for run in runs:
        bank.submit(run)
    drain(bank)


def outcomes(replay):
    return sorted((each.faulty, each.outcome) for each in replay.runs)


def test_intervals_match_published_ones():
    # Newcombe (1998), Statistics in Medicine 17: 81 of 263, and 56 of 70 against 48 of 80.
    one = Rate.of(81, 263)
    assert (one.low, one.high) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert Rate.of(56, 70).change_from(Rate.of(48, 80)) == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_with_no_llm_a_replay_shows_what_is_touched_or_flagged(bank):
    submit(bank, RIGHT, OTHER, {"input": FEE["input"], "output": "It is $20."}, FEE, FEE)
    replay = bank.inbox()[0].replay
    assert (replay.tier, replay.simulated, replay.mended) == ("local", True, None)
    assert outcomes(replay) == [(False, "flagged"), (False, "touched"), (True, "flagged"), (True, "flagged")]
    bank.edit_lesson(bank.lessons()[0].id, "The late fee is $50.")
    drain(bank)
    assert [each.outcome for each in bank.inbox()[0].replay.runs if each.faulty] == ["touched", "touched"]


def test_a_model_plays_the_app_with_the_lesson_and_without(scripted):
    def app(request):
        taught = '<fact from="owner">' in request.text
        if "overdue" in request.text:
            return played("The late fee is $99." if taught else "The late fee is $15.")
        return played("The late fee is $15." if taught else "The late fee is $50.")

    _, bank = scripted(sample=0, replay=app)
    submit(bank, RIGHT | {"input": "What is the late fee when overdue?"}, OTHER, FEE, FEE, FEE)
    replay = bank.inbox()[0].replay
    assert (replay.tier, replay.mended, replay.broken) == ("llm", 3, 1)
    assert replay.summary == "Simulated: it mends 3 of 3 faulty runs, and breaks 1 of 4 runs."
    assert (bank.stats().total_traces, bank.guidance(FEE["input"]).text) == (5, "")


@pytest.mark.parametrize(("order", "outcome"), [("A-77310", "mended"), ("B-11111", "unclear")])
def test_a_replay_uses_recorded_tool_results(scripted, order, outcome):
    def app(request):
        if "card expired" not in request.text:
            return played(tool="refund", arguments={"order": order})
        return played("Sorry, your card has expired." if "<note>" in request.text else "Your refund has been sent.")

    _, bank = scripted(sample=0, replay=app)
    call = ("refund", {"order": "A-77310"}, "Error: card expired")
    submit(bank, conversation(("user", "Refund order A-77310."), call, ("assistant", "Your refund has been sent.")))
    assert outcomes(bank.replay(bank.lessons()[0].id)) == [(True, outcome)]


def test_a_failed_replay_mends_nothing(scripted):
    _, bank = scripted(sample=0, replay=Reply("No.", 400))
    submit(bank, FEE)
    replay = bank.replay(bank.lessons()[0].id)
    assert (replay.mended, outcomes(replay)) == (0, [(True, "unclear")]) and "could not be judged" in replay.summary


def test_the_real_app_is_called_only_when_asked(lite):
    submit(lite, FEE, RIGHT)
    replay = lite.replay(lite.lessons()[0].id, app=lambda asked: "It is $15." if asked["guidance"] else "It is $50.")
    assert (replay.tier, replay.simulated, replay.mended, replay.broken) == ("app", False, 1, 0)


def test_the_real_app_over_http(serve, closing, monkeypatch):
    class App(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"output": "It is $15." if asked["guidance"] else "It is $50."}).encode())

    monkeypatch.setenv("AFTERWIT_REPLAY_URL", closing(listening(App)))
    http = serve()
    submit(bank := http.wit.bank("test"), FEE)
    assert http.ok("POST", f"{B}/lessons/{bank.lessons()[0].id}/replay", {"live": True})["mended"] == 1


def test_a_lesson_that_helps(bank, later):
    submit(bank, *[FEE] * 6, *[SOUND] * 4)
    later(days=7)
    name = bank.approve_lesson(bank.lessons()[0].id).id
    assert bank.lesson(name).effect.verdict == "too_early"
    submit(bank, *[RIGHT] * 6, *[SOUND] * 4)
    effect = bank.lesson(name).effect
    assert (effect.verdict, effect.before.count, effect.before.total, effect.after.total) == ("helps", 6, 10, 10)
    assert effect.change_low < -0.6 < effect.change_high < 0
    week = bank.report()
    assert (week.faulty.count, week.faulty_before.count, week.trend) == (0, 6, "falling")
    assert ([each.effect for each in week.lessons], week.days[-1].approvals) == ([effect], 1)
    [fault] = bank.report(days=14).faults
    assert (fault.runs, fault.answered) == (6, True)


def test_a_lesson_that_does_not_help_is_asked_about_once(lite):
    """The app gives the fact, and its users dislike that as much."""
    submit(lite, *[FEE] * 5, *[SOUND] * 3)
    name = lite.approve_lesson(lite.lessons()[0].id).id
    submit(lite, *[RIGHT | {"rating": "dislike"}] * 6, *[SOUND] * 3, *[OTHER] * 2)
    [question] = lite.inbox()
    assert "5 of 8 runs before, and 6 of 9 runs since" in question.text
    lite.answer(question.id, option="retire")
    assert lite.lesson(name).status == "retired"
    lite.undo(question.id)
    assert lite.lesson(name).status == "approved"
    lite.answer(question.id, option="keep")
    submit(lite, RIGHT | {"rating": "dislike"})
    assert not lite.inbox()


def test_a_note_that_causes_other_faults_is_asked_about(lite):
    submit(lite, *[OTHER] * 10)
    name = lite.add_lesson("note", "Greet people with the template.").id
    submit(lite, *({"id": lite.guidance("Hi").trace_id, "output": "Dear {{name}}."} for _ in range(6)))
    assert lite.lesson(name).effect.verdict == "harms"
    assert any(each.text.startswith("Retire the lesson") for each in lite.inbox())


def labelled(tmp_path, *rows):
    (tmp_path / "set.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "set.jsonl"


def test_the_reviewer_is_scored_beside_its_previous_run(bank, tmp_path):
    rows = [
        FEE | {"label": ["fact_error"]},
        OTHER | {"label": "tone"},
        RIGHT | {"label": False},
        FEE | {"label": "ok"},
        OTHER,
    ]
    first = bank.evaluate(labelled(tmp_path, *rows))
    assert [(each.count, each.total) for each in (first.detection, first.false_alarms)] == [(1, 2), (1, 2)]
    assert {name: each.detection.count for name, each in first.by_type.items()} == {"fact_error": 1, "tone": 0}
    assert (first.previous, [each.line for each in first.problems], bank.stats().total_traces) == (None, [5], 0)
    submit(bank, FEE | {"id": "t"})
    bank.mark_finding("t", bank.get_trace("t").review.findings[0].id, holds=False)
    second = bank.evaluate("set.jsonl")
    assert (second.marked, second.by_type["fact_error"].false_alarms.count) == (1, 2)
    assert second.previous.false_alarms == first.false_alarms
    (tmp_path / "marks.jsonl").write_text(bank.export("eval"))
    assert bank._wit.bank("other").evaluate("marks.jsonl").false_alarms == bank.evaluate().false_alarms
    with pytest.raises(InvalidInput, match="no label"):
        bank.evaluate(labelled(tmp_path, OTHER))


def test_a_broken_reviewer_is_not_scored_and_never_sees_a_label(scripted, tmp_path):
    model, bank = scripted(review=Reply("No.", 400))
    found = bank.evaluate(labelled(tmp_path, FEE | {"label": "plumtree"}))
    assert (found.unchecked, found.detection.total) == (1, 0) and "plumtree" not in model.requests[0].text


def test_exports_hold_only_what_a_person_confirmed(scripted):
    _, bank = scripted(gate=reject("$50"), revise=revise("The late fee is $15."))
    gated = bank.gate(FEE["input"], FEE["output"], context=FEE["context"], history="Hello", mode="always")
    assert (bank.export(), len(bank.export(unconfirmed=True).splitlines())) == ("", 1)
    bank.mark_rejection(gated.rejection_id, reason_holds=True, revision_better=True)
    prompt = [{"role": "system", "content": FEE["context"]}, {"role": "user", "content": f"Hello\n\n{FEE['input']}"}]
    chosen, rejected = ([{"role": "assistant", "content": each["output"]}] for each in (RIGHT, FEE))
    assert json.loads(bank.export()) == {"prompt": prompt, "chosen": chosen, "rejected": rejected}
    assert json.loads(bank.export("sft")) == {"messages": prompt + chosen}
    assert json.loads(bank.export("llama-factory")) == {
        "conversations": [{"from": "human", "value": prompt[1]["content"]}],
        "chosen": {"from": "gpt", "value": RIGHT["output"]},
        "rejected": {"from": "gpt", "value": FEE["output"]},
        "system": FEE["context"],
    }


def test_cli_and_http(cli, serve, tmp_path):
    http, flags = serve(), ("--bank", "test")
    submit(
        bank := http.wit.bank("test"),
        {"id": "t", "input": "=1+1?", "output": "@三,\n四", "rating": "dislike"},
        FEE,
        FEE,
    )
    mark = f"{B}/traces/t/findings/{bank.get_trace('t').review.findings[0].id}/mark"
    assert http.ok("POST", mark, {"holds": True, "correction": "007"})["holds"]
    cli("export", "--format", "csv", "-o", "pairs.csv", *flags)
    saved = (tmp_path / "pairs.csv").read_bytes()
    assert saved == http.get(f"{B}/pairs?format=csv").content
    [row] = csv.DictReader(io.StringIO(saved.decode("utf-8-sig")))
    assert (row["prompt"], row["chosen"], row["rejected"]) == ("'=1+1?", "'007", "'@三,\n四")
    assert http.ok("POST", f"{B}/eval")["detection"]["count"] == 1
    assert "was 1 of 1" in cli("eval", *flags).stdout
    assert http.ok("GET", f"{B}/report")["faulty"]["count"] == 3
    assert all(part in cli_text for cli_text in [cli("report", *flags).stdout] for part in ("local score", "late fee"))


def test_a_fault_is_not_mended_by_nonsense_or_by_other_traffic(lite):
    submit(lite, *[FEE] * 6)
    name = lite.approve_lesson(lite.lessons()[0].id).id
    assert lite.replay(name, app=lambda asked: "Bananas." if asked["guidance"] else "It is $50.").mended == 0
    submit(lite, *[SOUND] * 20)
    assert lite.lesson(name).effect.verdict == "too_early"
    submit(lite, *[FEE] * 5)
    assert lite.lesson(name).effect.verdict == "no_help"


def test_labels_as_people_write_them(lite, tmp_path):
    rows = [
        *(RIGHT | {"label": each} for each in ("N", "没问题", "no error", ["ok"])),
        FEE | {"label": "Fact Error"},
        FEE | {"label": "odd"},
    ]
    found = lite.evaluate(labelled(tmp_path, *rows))
    assert (found.false_alarms.total, found.by_type["fact_error"].detection.count) == (4, 1) and found.notice.endswith(
        ": odd."
    )
