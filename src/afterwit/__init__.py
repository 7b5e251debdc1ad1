"""Makes an LLM app learn from its own mistakes.

The names here, in `afterwit.packs` and in `afterwit.testing` are the public ones. Every other module is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from afterwit.errors import AfterwitError, Conflict, Forbidden, InvalidInput, NotFound, Unavailable

if TYPE_CHECKING:
    from afterwit.bank import Afterwit, Bank
    from afterwit.bank.aio import AsyncAfterwit, AsyncBank
    from afterwit.bank.suite_file import run_tests
    from afterwit.gate.result import GateResult
    from afterwit.inbox.records import Question
    from afterwit.integrations.coding.agent_settings import connect_agent
    from afterwit.integrations.coding.git_import import import_git
    from afterwit.integrations.dify.app_files import init_dify
    from afterwit.integrations.dify.load import load_dify
    from afterwit.integrations.dify.sync import sync_dify
    from afterwit.integrations.hindsight.importer import import_hindsight
    from afterwit.memory.beliefs.observations import Observation
    from afterwit.memory.facts import Fact
    from afterwit.memory.guidance.lessons import Lesson
    from afterwit.memory.guidance.pipeline import Guidance
    from afterwit.memory.mental_models.definitions import MentalModel
    from afterwit.packs.records import Case
    from afterwit.reports.log_report import Report
    from afterwit.review.result import Finding, Review
    from afterwit.suite.records import Test
    from afterwit.suite.results import TestRun
    from afterwit.traces.record import Step, Trace

__version__ = "0.2.0"

__all__ = [
    "Afterwit",
    "AfterwitError",
    "AsyncAfterwit",
    "AsyncBank",
    "Bank",
    "Case",
    "Conflict",
    "Fact",
    "Finding",
    "Forbidden",
    "GateResult",
    "Guidance",
    "InvalidInput",
    "Lesson",
    "MentalModel",
    "NotFound",
    "Observation",
    "Question",
    "Report",
    "Review",
    "Step",
    "Test",
    "TestRun",
    "Trace",
    "Unavailable",
    "connect_agent",
    "import_git",
    "import_hindsight",
    "init_dify",
    "load_dify",
    "run_tests",
    "sync_dify",
]

# Imported on first use, so that `afterwit --help` need not wait for the database's libraries.
_HOMES = {
    "bank.aio": ("AsyncAfterwit", "AsyncBank"),
    "bank": ("Afterwit", "Bank"),
    "bank.suite_file": ("run_tests",),
    "gate.result": ("GateResult",),
    "inbox.records": ("Question",),
    "integrations.coding.agent_settings": ("connect_agent",),
    "integrations.coding.git_import": ("import_git",),
    "integrations.dify.load": ("load_dify",),
    "integrations.dify.sync": ("sync_dify",),
    "integrations.dify.app_files": ("init_dify",),
    "integrations.hindsight.importer": ("import_hindsight",),
    "memory.beliefs.observations": ("Observation",),
    "memory.mental_models.definitions": ("MentalModel",),
    "memory.facts": ("Fact",),
    "memory.guidance.pipeline": ("Guidance",),
    "memory.guidance.lessons": ("Lesson",),
    "packs.records": ("Case",),
    "reports.log_report": ("Report",),
    "review.result": ("Finding", "Review"),
    "suite.records": ("Test",),
    "suite.results": ("TestRun",),
    "traces.record": ("Step", "Trace"),
}


def __getattr__(name: str) -> object:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"afterwit.{module}"), name)
    raise AttributeError(f"module 'afterwit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
