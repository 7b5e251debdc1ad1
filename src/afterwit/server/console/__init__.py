"""The console: pages rendered on the server, over the same `Bank` methods as the API."""

from afterwit.server.console import (
    alerts,
    app_versions,
    cases,
    faults,
    fixes,
    gate,
    inbox,
    lessons,
    memory,
    overview,
    settings,
    status,
    suite,
    suite_runs,
    traces,
)
from afterwit.server.console.routing import is_console, not_found, router

routes = router(
    overview,
    alerts,
    inbox,
    faults,
    traces,
    gate,
    lessons,
    fixes,
    suite,
    suite_runs,
    app_versions,
    memory,
    cases,
    settings,
    status,
)

__all__ = ["is_console", "not_found", "routes"]
