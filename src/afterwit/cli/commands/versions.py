"""`versions`, which lists the app's versions and compares two on their live runs."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from afterwit.cli.command import Call, Heading, command
from afterwit.cli.options import Limit, Offset
from afterwit.cli.terminal import heading, say, warn

if TYPE_CHECKING:
    from afterwit.bank.app_versions import AppVersion, VersionComparison

_VERDICTS = {
    "worse": "{new} has more faults than {old}, beyond chance.",
    "better": "{new} has fewer faults than {old}, beyond chance.",
    "unclear": "Chance could explain the difference between {new} and {old}.",
}


@command(Heading.RUNS, "afterwit versions v2 --against v1")
def versions(
    call: Call,
    version: Annotated[str | None, Argument(metavar="[VERSION]", help="One to compare with the one before it.")] = None,
    against: Annotated[
        str | None, Option(metavar="VERSION", help="The one to compare it, or the newest, with.")
    ] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> None:
    """List the app's versions, or compare two on their live runs."""
    if version or against:
        call.print(call.bank.compare_versions(version, against), _show_comparison)
        return
    page = call.bank.versions(limit=limit, offset=offset)
    call.print_page(page, _lines)
    if not (page.total or call.json):
        warn("A run has a version if it is sent with an app_version, a model or a system prompt.")


def _lines(version: "AppVersion") -> str:
    seen = f"{version.first_seen:%F %R} to {version.last_seen:%F %R}"
    faults = f"Faulty: {version.faulty}." if version.checked else "None was checked."
    counts = f"Runs: {version.runs:,}. Checked: {version.checked:,}. {faults} Dislikes: {version.dislikes:,}."
    measures = {"{:,.0f} ms": version.latency_ms, "{:,.0f} tokens": version.tokens, "${:.4f}": version.cost}
    usual = ", ".join(form.format(value) for form, value in measures.items() if value is not None)
    title = "  ".join(filter(None, [version.name, version.model, seen]))
    return "\n  ".join(filter(None, [title, counts, usual and f"A run takes {usual}."]))


def _show_comparison(compared: "VersionComparison") -> None:
    new, old = compared.app_version, compared.against
    say(_lines(new), hang=2)
    say(_lines(old), hang=2)
    if compared.change is None:
        heading("They cannot be compared until both have checked runs.")
        return
    heading(_VERDICTS[compared.verdict].format(new=new.name, old=old.name))
    change, low, high = (100 * (rate or 0) for rate in (compared.change, compared.change_low, compared.change_high))
    say(f"The fault rate differs by {change:+.0f} points ({low:+.0f} to {high:+.0f}).")
    for kind, title in (("came", f"Only in {new.name}"), ("went", f"Only in {old.name}"), ("stayed", "In both")):
        faults = [fault for fault in compared.faults if fault.change == kind]
        if faults:
            heading(title)
        for fault in faults:
            counts = (f"{rate.count} of {rate.total}" for rate in (fault.rate, fault.rate_against))
            chance = "beyond chance" if fault.beyond_chance else "may be chance"
            say(f"{fault.title} ({', against '.join(counts)}; {chance})", indent=2, hang=2)
