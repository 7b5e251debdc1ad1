"""A bank's alerts."""

from afterwit.alerts import storage
from afterwit.alerts.records import Alert as Alert
from afterwit.alerts.records import AlertFilter
from afterwit.bank.base import Base
from afterwit.bank.declaration import operation
from afterwit.store.config import AlertKind as AlertKind
from afterwit.text.unicode import clean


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
            return storage.listed(ctx, conn, wanted)

    @operation("POST /alerts/{alert_id}/dismiss", role="reviewer")
    def dismiss_alert(self, alert_id: str) -> Alert:
        """Close an alert. It is not raised again until its trouble has passed and come back."""
        return storage.dismiss(self._context(), clean(alert_id))
