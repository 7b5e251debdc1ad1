"""`doctor` and `readiness`, which check the setup, and `check`, which checks the data."""

from datetime import UTC, datetime, timedelta

from typer import Exit

from afterwit.cli.command import IGNORED, Call, Heading, command
from afterwit.cli.terminal import say


@command(Heading.UPKEEP, "afterwit doctor", bank=IGNORED)
def doctor(call: Call) -> None:
    """Test the setup: the database, the local models and the LLM. It exits with 1 if one fails."""
    from afterwit import settings
    from afterwit.bank.internal import Check, examine

    checks = examine(settings.load(db=call.db))
    checks += [Check(name="hooks", status="warn", detail=fault) for fault in _hook_faults()]

    def show(_: object) -> None:
        for check in checks:
            colour = "red" if check.status == "failed" else None
            say(f"{check.status:<7}{check.name:<10}{check.detail}", hang=17, fg=colour)

    call.print({"checks": checks}, show)
    if any(check.status == "failed" for check in checks):
        raise Exit(1)


def _hook_faults() -> list[str]:
    """A hook must not disturb its agent, so this is where its faults show."""
    from afterwit.integrations.coding import tasks

    since = f"{datetime.now(UTC) - timedelta(days=7):%Y-%m-%d}"
    latest = [line for line in tasks.faults() if line >= since][-5:]
    return [*latest, f"These are the week's last faults. The rest are in {tasks.log()}."] if latest else []


@command(Heading.UPKEEP, "afterwit readiness")
def readiness(call: Call) -> None:
    """Show how each model did when it was last used. `doctor` tries them now."""
    found = call.bank.readiness()
    lines = [
        " ".join([f"{state.status:<8}{state.part:<10}", state.problem or state.model or ""]) for state in found.models
    ]
    seen = "No worker has been seen lately." if found.worker == "unseen" else "A worker is running."
    call.print(found, "\n".join([*lines, seen]))


@command(Heading.UPKEEP, "afterwit check --db hotel.db", bank="Only this bank.")
def check(call: Call) -> None:
    """Look for damaged data, dangling citations and lost work. It exits with 1 if there is any."""
    result = call.wit.check(call.bank_name)
    lines = [f"{problem.bank or 'The database'}: {problem.text} ({problem.count:,})." for problem in result.problems]
    call.print(result, "\n".join(lines) or f"No problem was found. Banks: {result.banks}.")
    if result.problems:
        raise Exit(1)
