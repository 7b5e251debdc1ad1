import json
import shlex

import pytest
import typer
from helpers import EXAMPLE, Cli

from afterwit.cli import app
from afterwit.cli.usage import Heading
from afterwit.testing import Reply, ScriptedModel


def contexts(command, name, parent=None):
    context = command.context_class(command, info_name=name, parent=parent, terminal_width=78)  # as in 80 columns
    yield context
    for sub_name, sub_command in getattr(command, "commands", {}).items():
        yield from contexts(sub_command, sub_name, context)


TOP, *COMMANDS = contexts(typer.main.get_command(app), "afterwit")


def parse(words):
    """The path of the command that these words would run."""
    context = TOP.command.make_context(words[0], words[1:])
    words = words[1:]
    while words and words[0] in getattr(context.command, "commands", {}):
        name, *words = words
        context = context.command.commands[name].make_context(name, list(words), parent=context)
    return context.command_path


def test_help_lists_each_command_once_under_a_heading_and_the_first_steps_first(cli):
    sections = [section.splitlines() for section in cli("--help", COLUMNS="80").stdout.split("\n\n")[-len(Heading) :]]
    listed = {heading: [row.split()[0] for row in rows] for heading, *rows in sections}
    assert list(listed) == [f"{heading}:" for heading in Heading]
    assert next(iter(listed.items())) == ("Start here:", ["demo", "review", "gate", "inbox", "serve"])
    assert sorted(name for names in listed.values() for name in names) == sorted(TOP.command.commands)


def test_each_summary_is_a_whole_sentence_on_one_line():
    for context in COMMANDS:
        summary = context.command.short_help
        rows = [line.split(maxsplit=1) for line in context.parent.get_help().splitlines()]
        assert summary.endswith(".") and [context.info_name, summary] in rows, context.command_path


def test_each_command_shows_an_example_that_it_accepts():
    for context in COMMANDS:
        example = context.get_help().partition("\n  Example:\n")[2].partition("\n")[0]
        assert 0 < len(example) < 80, context.command_path
        assert not set(example) & set("$`!"), "A shell would expand this."
        words = shlex.split(example.partition(" < ")[0])
        assert f"{parse(words)} ".startswith(f"{context.command_path} ")


def test_each_argument_and_option_is_explained():
    bare = [
        f"{context.command_path} {parameter.name}"
        for context in (TOP, *COMMANDS)
        for parameter in context.command.params
        if not (parameter.help or parameter.hidden)
    ]
    assert not bare


def test_a_group_alone_shows_its_help(cli):
    assert "Start here:" in cli(code=2).stderr
    assert "Turn a proposed lesson down." in cli("lesson", code=2).stderr


@pytest.mark.parametrize(
    ("typed", "cause", "command"),
    [
        ("recal", "No such command 'recal'. Did you mean 'recall'", "afterwit"),
        ("--verbose", "No such option: --verbose", "afterwit"),
        ("recall", "Missing argument 'query'.", "afterwit recall"),
        ("recall pool --limit", "'--limit' requires an argument.", "afterwit recall"),
        ("recall pool --limit ten", "'--limit': It must be a whole number.", "afterwit recall"),
        ("recall pool --limit 0", "'--limit': It must be at least 1.", "afterwit recall"),
        ("worker --threads 99", "'--threads': It must be at most 64.", "afterwit worker"),
        ("gate --deadline-ms soon", "'--deadline-ms': It must be a number.", "afterwit gate"),
        ("gate mark 1", "Missing option '--reason-holds'. Choose from: yes, no.", "afterwit gate mark"),
        ("lesson add tip Smile", "'kind': 'tip' is not one of 'knowledge', 'note'", "afterwit lesson add"),
    ],
)
def test_a_usage_error_names_its_cause_and_the_help_to_read(cli, typed, cause, command):
    [line] = cli(*typed.split(), code=2).stderr.splitlines()
    assert line.startswith("Error: ") and cause in line and line.endswith(f" See `{command} --help`.")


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
    assert cli("recall", "退款", "--bank", "shop").stdout.startswith("- [faq] 退款需要十四天。")
    assert "This database has: shop" in cli("recall", "退款", "--bank", "shpo", code=3).stderr
    assert cli.json("erase", "--document-id", "faq.txt", "--bank", "shop")["erased"]["facts"] == 1


def test_a_worker_runs_alone(cli):
    [name] = cli.json("submit", "-", input='{"input": "Hi", "output": "Hello."}')["ids"]
    assert cli.json("stats")["pending_operations"] == 2  # its review, and a look at earlier faults' causes
    cli("worker", "--drain")
    assert cli.json("stats")["pending_operations"] == 0
    assert cli.json("trace", name)["review"]["status"] == "local"


def test_settings_come_from_a_file_too(cli, tmp_path):
    (tmp_path / "afterwit.toml").write_text('bank = "filed"\ndaily_tokens = 7')
    assert cli.json("stats")["bank_id"] == "filed"
    assert cli.json("config", "gate_share=0.5", AFTERWIT_DAILY_TOKENS="9")["daily_tokens"] == 9


def test_doctor(cli, tmp_path):
    with ScriptedModel(other=[{"ok": True}, Reply("Bad key", 401)]) as model:
        assert [check["status"] for check in cli.json("doctor", **model.env)["checks"]] == ["ok"] * 5
        said = cli("doctor", "--db", tmp_path, code=1, AFTERWIT_ENCODER="./nowhere", **model.env).stdout
    for setting in ("AFTERWIT_DB", "AFTERWIT_ENCODER", "AFTERWIT_LLM_API_KEY"):
        assert setting in said
