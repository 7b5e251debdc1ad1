import json

from helpers import EXAMPLE, Cli

from afterwit.testing import Reply, ScriptedModel


def test_review(sqlite, tmp_path):
    cli = Cli(sqlite, apart=True)
    done = cli("review", EXAMPLE, "--html", "out/report.html")
    assert "Reviewed 20 of 20" in done.stderr and "Reviewed" not in done.stdout
    for part in ("Recurring faults", "3 runs", "“The pool closes at 22:00.”", "Worst runs", "Questions in the inbox"):
        assert part in done.stdout
    assert "When does the pool close?" in (tmp_path / "out/report.html").read_text(encoding="utf-8")
    again = cli.json("review", EXAMPLE, "--fail-on", "high", code=1)
    assert (len(again["reviews"]), again["summary"]["reused"]) == (20, 20)


def test_a_bad_row_is_named_and_escape_codes_are_not_printed(cli):
    row = json.dumps({"input": "Open?", "output": "\x1b[2JNo.", "rating": "dislike"})
    done = cli("review", "-", input=f"{row}\n{{oops\n")
    assert "line 2 was skipped" in done.stderr
    assert "No." in done.stdout and "\x1b" not in done.stdout


def test_errors_are_one_line(cli):
    assert cli("review", "missing.csv", code=2).stderr.startswith("Error: Cannot read missing.csv")
    assert "AFTERWIT_DAILY_TOKENS" in cli("inbox", code=2, AFTERWIT_DAILY_TOKENS="many").stderr


def test_memory(cli, tmp_path):
    (tmp_path / "faq.txt").write_text("退款需要十四天。", encoding="utf-8-sig")
    cli("retain", "Parking is free.", "--file", "faq.txt", "--bank", "shop")
    assert cli("recall", "退款", "--bank", "shop").stdout.startswith("- 退款需要十四天。")
    assert "This database has: shop" in cli("recall", "退款", "--bank", "shpo", code=3).stderr
    assert cli.json("erase", "--document-id", "faq.txt", "--bank", "shop")["erased"]["facts"] == 1


def test_a_worker_runs_alone(cli):
    [name] = cli.json("submit", "-", input='{"input": "Hi", "output": "Hello."}')["ids"]
    assert cli.json("stats")["pending_operations"] == 1
    cli("worker", "--drain")
    assert cli.json("stats")["pending_operations"] == 0
    assert cli.json("trace", name)["review"]["overall_score"] == 100


def test_settings_come_from_a_file_too(cli, tmp_path):
    (tmp_path / "afterwit.toml").write_text('bank = "filed"\ndaily_tokens = 7')
    assert cli.json("stats")["bank_id"] == "filed"
    assert cli.json("config", "gate_share=0.5", AFTERWIT_DAILY_TOKENS="9")["daily_tokens"] == 9


def test_doctor(cli, tmp_path):
    with ScriptedModel(other=[{"ok": True}, Reply("Bad key", 401)]) as model:
        assert [each["status"] for each in cli.json("doctor", **model.env)["checks"]] == ["ok"] * 5
        said = cli("doctor", "--db", tmp_path, code=1, AFTERWIT_ENCODER="./nowhere", **model.env).stdout
    for setting in ("AFTERWIT_DB", "AFTERWIT_ENCODER", "AFTERWIT_LLM_API_KEY"):
        assert setting in said
