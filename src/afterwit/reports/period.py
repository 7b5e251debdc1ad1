"""The days and the runs that a report is about."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, select

from afterwit.context import Context
from afterwit.errors import InvalidInput
from afterwit.records import Input
from afterwit.reports import app_versions
from afterwit.store.schema import aliases, traces
from afterwit.traces.record import AppVersion

_MOST_DAYS = 366
_YEARS = range(1971, 9000)  # outside which the days around a date cannot all be counted

Where = tuple[ColumnElement[bool], ...]


class Period(Input):
    """So many `days` up to today, or up to `until`, which is the first day left out. `since` replaces `days`."""

    days: int = Field(7, ge=1, le=_MOST_DAYS)
    since: date | None = None
    until: date | None = None
    app_version: AppVersion = None


@dataclass(frozen=True)
class Scope:
    """`edges` are the start of each day in the bank's zone, and the end of the last."""

    bank: int
    edges: list[datetime]
    app_version: str | None

    @property
    def start(self) -> datetime:
        return self.edges[0]

    @property
    def end(self) -> datetime:
        return self.edges[-1]

    def during(self, column: ColumnElement[datetime]) -> Where:
        return within(self.bank, column, self.start, self.end)

    def of_version(self, trace_row: ColumnElement[int]) -> Where:
        if not self.app_version:
            return ()
        its_runs = select(traces.c.id).where(traces.c.bank == self.bank, traces.c.app_version == self.app_version)
        return (trace_row.in_(its_runs.correlate(None)),)

    def named_of_version(self, trace_id: ColumnElement[str]) -> Where:
        its_names = select(aliases.c.alias).where(aliases.c.bank == self.bank, *self.of_version(aliases.c.trace))
        return (trace_id.in_(its_names.correlate(None)),) if self.app_version else ()


def within(bank: object, column: ColumnElement[datetime], start: object, end: object) -> Where:
    """The bank and the times are values, or parameters that stand for them."""
    return column.table.c.bank == bank, column >= start, column < end


def scope_of(ctx: Context, conn: Connection, period: Period) -> Scope:
    zone = ctx.config.zone
    until = period.until or ctx.db.now().astimezone(zone).date() + timedelta(days=1)
    days = (until - period.since).days if period.since else period.days
    if not 0 < days <= _MOST_DAYS or until.year not in _YEARS:
        raise InvalidInput("A report covers 1 to 366 days. `since` is its first day, and `until` the first left out.")
    if period.app_version:
        app_versions.need(ctx, conn, period.app_version)
    dates = [until - timedelta(days=back) for back in reversed(range(days + 1))]
    return Scope(ctx.bank, [datetime.combine(day, time(), zone) for day in dates], period.app_version)
