"""Makes each test in an exported file one pytest item. pytest always loads this, so the rest is imported on use."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from afterwit.errors import AfterwitError

if TYPE_CHECKING:
    from afterwit.suite.results import TestResult, TestRun

_OPTIONS: dict[str, tuple[type, str]] = {
    "app": (str, "The app: module:function, file.py:function, an address, or dify:ADDRESS. It really runs."),
    "model": (str, "With this, the address is an OpenAI-compatible endpoint."),
    "prompt": (Path, "The file with that model's system prompt."),
    "repeat": (int, "Ask each wording this many times, to see which tests are flaky."),
    "concurrency": (int, "How many calls to make at once."),
    "timeout": (float, "Seconds to wait for one answer."),
    "wordings": (int, "The most wordings in which to ask each test."),
}
_LONGEST_NAME = 80


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("afterwit", "Afterwit's tests of an LLM app")
    for name, (kind, meaning) in _OPTIONS.items():
        group.addoption(f"--afterwit-{name}", type=kind, metavar=name.upper(), help=meaning)
        parser.addini(f"afterwit_{name}", meaning)
    parser.addini(
        "afterwit_files", "The names of files of tests.", "args", ["afterwit-tests*.yaml", "afterwit-tests*.yml"]
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "afterwit: a test from one of Afterwit's files, which calls the app")


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> "SuiteFile | None":
    """It takes two of these, so that no other plugin's YAML is taken, and no app is called unasked."""
    if file_path.suffix not in (".yaml", ".yml"):
        return None
    has_app = bool(_option(parent.config, "app"))
    is_given = parent.session.isinitpath(file_path)
    has_our_name = any(map(file_path.match, parent.config.getini("afterwit_files")))
    return SuiteFile.from_parent(parent, path=file_path) if has_app + is_given + has_our_name >= 2 else None


def _option(config: pytest.Config, name: str) -> Any:
    """From the command line, or else from pytest's settings, where a path starts at their file."""
    if (given := config.getoption(f"afterwit_{name}")) is not None:
        return given
    if not (setting := config.getini(f"afterwit_{name}")):
        return None
    kind, _ = _OPTIONS[name]
    try:
        return config.rootpath / setting if kind is Path else kind(setting)
    except ValueError:
        raise pytest.UsageError(f"afterwit_{name} must be a number.") from None


class SuiteFile(pytest.File):
    """Its selected tests are run together, when the first of them is set up."""

    _outcome: "TestRun | str | None" = None  # a run, or why there is none

    def collect(self) -> Iterator["SuiteItem"]:
        from afterwit.bank.base import text_of
        from afterwit.suite import file
        from afterwit.text.unicode import shorten

        try:
            tests = file.load(text_of(self.path, "utf-8"), self.path.name)
        except AfterwitError as error:
            raise self.CollectError(str(error)) from None
        for test in tests:
            # As a parameter is written, so that FILE::ID selects it, and -k finds its words.
            question = shorten(test.wordings[0].input, _LONGEST_NAME).replace("::", ": :")
            item = SuiteItem.from_parent(self, name=f"{test.id}[{question}]", test_id=test.id)
            item.add_marker("afterwit")
            if test.muted:
                item.add_marker(pytest.mark.skip(reason="It is muted."))
            yield item

    def run_with(self, item: "SuiteItem") -> "TestRun | str":
        if hasattr(self.config, "workerinput"):  # a worker of pytest-xdist does not know which others it will get
            return self._run([item])
        if self._outcome is None:
            own = [other for other in self.session.items if isinstance(other, SuiteItem) and other.parent is self]
            self._outcome = self._run([other for other in own if not other.get_closest_marker("skip")])
        return self._outcome

    def _run(self, items: list["SuiteItem"]) -> "TestRun | str":
        from afterwit import run_tests, settings

        options = {name: value for name in _OPTIONS if (value := _option(self.config, name)) is not None}
        app, model, prompt = (options.pop(name, None) for name in ("app", "model", "prompt"))
        try:
            options |= settings.load().tested_app(app, model=model, prompt=prompt)
            return run_tests(self.path, only=[item.test_id for item in items], **options)
        except AfterwitError as error:
            return str(error)


class SuiteItem(pytest.Item):
    _result: "TestResult"

    def __init__(self, *, test_id: str, **options: Any) -> None:
        super().__init__(**options)
        self.test_id = test_id

    def setup(self) -> None:
        """What fails here is an error to pytest, as an app that is down must be."""
        from afterwit.suite import outputs

        assert isinstance(self.parent, SuiteFile)
        run = self.parent.run_with(self)
        if isinstance(run, str):
            pytest.fail(run, pytrace=False)
        result = next((result for result in run.results if result.test_id == self.test_id), None)
        if not result and run.skipped and not run.error:
            pytest.skip("It holds the app to an instruction, which needs an LLM. Set AFTERWIT_LLM_MODEL.")
        if not result:
            pytest.fail(run.error or "It was not run.", pytrace=False)
        if result.outcome == "error":
            pytest.fail(outputs.headline(result), pytrace=False)
        self._result = result

    def runtest(self) -> None:
        from afterwit.suite import outputs

        if self._result.outcome == "failed":
            pytest.fail(f"{outputs.headline(self._result)}\n\n{outputs.text(self._result)}", pytrace=False)
        if any(attempt.unchecked for attempt in self._result.attempts):
            self.warn(UserWarning(outputs.text(self._result)))

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name
