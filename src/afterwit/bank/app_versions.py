"""A bank's app versions."""

from afterwit.bank.base import Base
from afterwit.bank.declaration import operation
from afterwit.records import Page, Paged
from afterwit.reports import app_versions
from afterwit.reports.app_versions import AppVersion as AppVersion
from afterwit.reports.app_versions import FaultChange as FaultChange
from afterwit.reports.app_versions import VersionComparison as VersionComparison
from afterwit.reports.app_versions import VersionPair
from afterwit.traces.versions import fingerprints


class AppVersions(Base):
    """The versions of the app, and how each has done."""

    @operation("GET /versions", role="app", takes=Paged)
    def versions(self, *, limit: int = 100, offset: int = 0) -> Page[AppVersion]:
        """The app's versions, the newest first, each with how its live runs went."""
        ctx = self._settled()
        fingerprints.catch_up(ctx)
        with ctx.read() as conn:
            return app_versions.page(ctx, conn, Paged.parse(locals()))

    @operation("GET /versions/compare", role="app", takes=VersionPair)
    def compare_versions(self, app_version: str | None = None, against: str | None = None) -> VersionComparison:
        """Whether one version's live runs have more faults than another's, and which faults came or went.

        By default it is the newest version, against the one that came before it.
        """
        ctx = self._runs()
        fingerprints.catch_up(ctx)
        with ctx.read() as conn:
            return app_versions.compare(ctx, conn, VersionPair.parse(locals()))
