"""Runs a file of tests alone. It goes through a bank all the same, which lasts only as long as the call."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from afterwit.bank import Afterwit, Bank
from afterwit.bank.base import File
from afterwit.bank.suite import TestedApp
from afterwit.errors import InvalidInput
from afterwit.suite import runs
from afterwit.suite.records import Demands
from afterwit.suite.results import TestResult, TestRun

Earlier = TestRun | str | os.PathLike[str]


def run_tests(
    file: File, app: TestedApp, *, against: Earlier | None = None, encoding: str = "utf-8", **options: Any
) -> TestRun:
    """Run an exported file of tests, with no database. `options` are those of `Bank.run_tests`.

    `against` is an earlier run to compare with, or a file that holds one as JSON.
    """
    return with_file(file, encoding, against, lambda bank: bank.run_tests(app, **options))


def with_file(file: File, encoding: str, against: Earlier | None, run: Callable[[Bank], TestRun]) -> TestRun:
    earlier = _earlier(against) if against else None
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, Afterwit(Path(folder, "tests.db"), workers=0) as wit:
        bank = wit.bank("tests")
        bank.import_tests(file, encoding=encoding)
        result = run(bank)
    if not earlier:
        return result
    # A test that has been changed since is another test.
    demanded = {test.test_id: _demands(test) for test in result.results}
    unchanged = [test for test in earlier.results if demanded.get(test.test_id) in (None, _demands(test))]
    return runs.compared(result, earlier.model_copy(update={"results": unchanged}))


def _demands(result: TestResult) -> dict[str, Any]:
    return result.model_dump(include=set(Demands.model_fields))


def _earlier(given: Earlier) -> TestRun:
    if isinstance(given, TestRun):
        return given
    try:
        return TestRun.model_validate(json.loads(Path(given).read_bytes()))
    except OSError as error:
        raise InvalidInput(
            f"Cannot read {given}: {error.strerror}. With a file of tests, compare against an earlier run's JSON."
        ) from None
    except ValueError:
        raise InvalidInput(f"{given} does not hold a test run, as `afterwit test --json` prints one.") from None
