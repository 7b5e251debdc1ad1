"""An exported file of tests, run by pytest itself."""

import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

TESTS = """\
tests:
- {id: refund, input: "How long do refunds take?", must_state: Refunds take 14 days.}
- {id: closing, input: "When do you close?", must_state: We close at 19:30., route: hours}
- {id: parking, input: "Is there parking?", must_state: Parking is free.}
- {id: pets, input: "Are pets allowed?", muted: true}
- {id: tone, input: "Hello!", must_follow: Be polite., may_refuse: true}
"""
BOT = """\
import pathlib, threading
all_here = threading.Barrier(3, timeout=20)

def answer(request):
    with pathlib.Path("asked").open("a") as asked:
        print(request["input"], file=asked)
    if "parking" in request["input"]:
        raise ConnectionError("no database")
    return "Refunds take 30 days." if "refund" in request["input"] else "We close at 19:30."

def together(request):
    all_here.wait()
    return answer(request)
"""


@pytest.fixture
def run_pytest(judge, monkeypatch):
    """Gives each item's outcome and what was said of it."""
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.delenv("PYTEST_ADDOPTS", raising=False)
    Path("afterwit-tests.yaml").write_text(TESTS)
    Path("compose.yaml").write_text("services: {}")
    Path("bot.py").write_text(BOT)

    def run(*arguments, ini=""):
        outcomes = {}

        def note(report):
            if report.when == "call" or not report.passed:
                outcome = "error" if report.failed and report.when != "call" else report.outcome
                outcomes[report.nodeid.rpartition("::")[2].partition("[")[0]] = (outcome, report.longreprtext)

        Path("pytest.ini").write_text(f"[pytest]\n{ini}")
        listener = type("Listener", (), {})()
        listener.pytest_runtest_logreport = listener.pytest_collectreport = note
        code = pytest.main(["-p", "afterwit.pytest_plugin", "--assert=plain", *arguments], plugins=[listener])
        return SimpleNamespace(
            code=code, outcomes={name: outcome for name, (outcome, _) in outcomes.items()}, said=outcomes
        )

    return run


def test_each_test_is_an_item_and_all_are_asked_at_once(run_pytest, capsys):
    run = run_pytest("--afterwit-app", "bot.py:together", "afterwit-tests.yaml")
    expected = {"refund": "failed", "closing": "passed", "parking": "error", "pets": "skipped", "tone": "skipped"}
    assert (run.code, run.outcomes) == (1, expected)
    assert all(
        part in run.said["refund"][1] for part in ("Answer: Refunds take 30 days.", "Must state: Refunds take 14")
    )
    assert run.said["parking"][1] == "The app failed: ConnectionError: no database"
    assert "Not checked: route: hours" in capsys.readouterr().out


@pytest.mark.parametrize("selection", [["-k", "close"], ["afterwit-tests.yaml::closing"]])
def test_only_what_is_selected_is_asked(run_pytest, selection):
    run = run_pytest(*selection, ini="afterwit_app = bot.py:answer\nafterwit_repeat = 2")
    assert (run.code, run.outcomes) == (0, {"closing": "passed"})
    assert Path("asked").read_text() == "When do you close?\n" * 2


def test_with_no_app_nothing_passes(run_pytest):
    assert run_pytest().code == pytest.ExitCode.NO_TESTS_COLLECTED
    assert run_pytest("afterwit-tests.yaml", "-k", "close").outcomes == {"closing": "error"}
    assert "has no function gone" in run_pytest("--afterwit-app=bot.py:gone").said["refund"][1]


def test_a_mistake_in_the_file_is_named(run_pytest):
    Path("mine.yml").write_text("tests:\n- input: a\n  must_sate: b")
    run = run_pytest("--afterwit-app=bot.py:answer", "mine.yml")
    assert run.said["mine.yml"] == ("error", "mine.yml, line 3: must_sate is not known. Did you mean must_state?")


def test_other_projects_tests_do_not_wait_for_it():
    code = "import sys, afterwit.pytest_plugin; print({'pydantic', 'yaml', 'numpy', 'sqlalchemy'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
