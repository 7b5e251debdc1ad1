"""An alert, as callers see it."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from afterwit.records import Input, Result
from afterwit.store.config import AlertKind

Ending = Literal["passed", "settled", "withdrawn", "dismissed"]


class Alert(Result):
    """Something that the owner should hear of at once. Its `text` holds no user's words.

    `runs` are the ids of some runs that show it, the latest first. `links` are their pages in the console, if
    `AFTERWIT_PUBLIC_URL` is set. `lesson_id` names the lesson whose fault has come back, and `app_version` the version
    that the trouble came with.

    Once it is no longer `open`, `ending` says why. It has `passed`; or a new fault was `settled` by a lesson; or it was
    `withdrawn`, since a finding was marked wrong or its lesson retired; or it was `dismissed`, or its kind turned off.
    """

    id: str
    kind: AlertKind
    text: str
    open: bool
    runs: list[str] = []
    links: list[str] = []
    lesson_id: str | None = None
    app_version: str | None = None
    opened_at: datetime
    closed_at: datetime | None = None
    ending: Ending | None = None


class AlertFilter(Input):
    open: bool | None = None
    kind: AlertKind | None = None
    limit: int = Field(100, ge=0, le=1000)
    offset: int = Field(0, ge=0, le=2**31)
