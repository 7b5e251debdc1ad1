"""The facades, `Afterwit` and `Bank`. Each module here declares one subject's operations, and calls the parts below.

A method hands its arguments to a model as `Model.parse(locals())`, which takes the fields that it knows.
"""

import copy
from typing import Any, Self

from afterwit.bank.admin import Admin
from afterwit.bank.alerts import Alerts
from afterwit.bank.app_versions import AppVersions
from afterwit.bank.beliefs import Beliefs
from afterwit.bank.cases import Cases
from afterwit.bank.faults import Faults
from afterwit.bank.fixes import Fixes
from afterwit.bank.gate import Gate
from afterwit.bank.guidance import Guide
from afterwit.bank.inbox import Questions
from afterwit.bank.lessons import Lessons
from afterwit.bank.memory import Memory
from afterwit.bank.mental_models import MentalModels
from afterwit.bank.review import Reviews
from afterwit.bank.suite import Suite
from afterwit.bank.traces import Traces
from afterwit.bank.upkeep import Upkeep
from afterwit.engine import bank_name
from afterwit.store.keys import Caller


class Afterwit(Admin):
    """A database of banks, and the worker that does their background work. Thread-safe.

    `db` is a path or a postgresql:// URL. It may also be the http(s):// address of an Afterwit server, whose key is
    `api_key`; then the server does all the work, with its own models.

    What is not given here comes from `AFTERWIT_*`, then `afterwit.toml`.
    """

    def _as(self, caller: Caller) -> Self:
        """The same database, for one who may see only some of it."""
        view = copy.copy(self)
        view._caller = caller
        return view

    def bank(self, name: str | None = None) -> "Bank":
        """The bank of this name, or the default one. It is made when first used."""
        kind: Any = Bank
        if self._server:
            from afterwit.bank.remote import forwarding

            kind = forwarding(Bank)
        bank: Bank = kind(self, bank_name(self._default if name is None else name))
        self._caller.require(bank=bank.name)
        return bank

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class Operations(
    Gate,
    Guide,
    Traces,
    Reviews,
    Lessons,
    Fixes,
    Faults,
    Suite,
    AppVersions,
    Alerts,
    Questions,
    Memory,
    Beliefs,
    MentalModels,
    Cases,
    Upkeep,
):
    """All that a bank can do."""


class Bank(Operations):
    """One isolated store. Get it from `Afterwit.bank`."""

    def __init__(self, wit: Afterwit, name: str) -> None:
        self.name = name
        self._wit = wit  # held, so that it stays open for as long as its bank is in use
