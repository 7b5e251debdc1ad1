"""A bank's alerts."""

from datetime import datetime

from afterwit.alerts import storage, texts, watch
from afterwit.alerts.records import Alert as Alert
from afterwit.alerts.records import AlertFilter
from afterwit.bank.base import Base
from afterwit.bank.declaration import operation
from afterwit.store import jobs
from afterwit.store.config import AlertKind as AlertKind
from afterwit.text.unicode import clean

_PATIENCE = 30  # seconds


class Alerts(Base):
    """What the owner should hear of at once."""

    @operation("GET /alerts", role="app", takes=AlertFilter, under="items")
    def alerts(
        self, *, open: bool | None = None, kind: AlertKind | None = None, limit: int = 100, offset: int = 0
    ) -> list[Alert]:
        """Alerts: the open ones and then those that have ended, each with the latest first."""
        wanted = AlertFilter.parse(locals())
        ctx = self._runs()
        with ctx.read() as conn:
            return [texts.described(ctx, conn, alert) for alert in storage.listed(ctx, conn, wanted)]

    @operation("POST /alerts/{alert_id}/dismiss", role="reviewer")
    def dismiss_alert(self, alert_id: str) -> Alert:
        """Close an alert. It is not raised again until its trouble has passed and come back."""
        ctx = self._runs()
        with ctx.write() as conn:
            return texts.described(ctx, conn, watch.dismiss(ctx, conn, clean(alert_id)))


def look_now(bank: Alerts) -> None:
    """In a process with no worker: review the runs that wait, and look at the clock too."""
    ctx = bank._settled()
    watch.queue(ctx.db, ctx.bank)
    bank._engine.drain(_PATIENCE, bank=ctx.bank, kinds=["review", "watch"])


def raised_since(bank: Alerts, time: datetime) -> list[Alert]:
    """In a process with no worker: the open alerts from that time on, once the looks that it has queued are done."""
    ctx = bank._context()
    with ctx.read() as conn:
        is_due = jobs.is_open(conn, ctx.bank, "watch")
    if is_due:
        bank._engine.drain(_PATIENCE, bank=ctx.bank, kinds=["watch"])
    with ctx.read() as conn:
        return [
            texts.described(ctx, conn, alert) for alert in storage.opened_since(ctx, conn, time) if not alert.ended_at
        ]


def has_messages(bank: Alerts) -> bool:
    """Whether any wait to be sent to the webhooks."""
    ctx = bank._context()
    with ctx.read() as conn:
        return jobs.is_open(conn, ctx.bank, "notify")
