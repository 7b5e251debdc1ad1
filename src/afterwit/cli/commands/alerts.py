"""`alerts`."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from afterwit.cli.command import Call, Heading, command
from afterwit.cli.options import Limit, Offset
from afterwit.cli.terminal import say
from afterwit.runtime import clock

if TYPE_CHECKING:
    from afterwit.bank.alerts import Alert

Kind = Literal["returned", "new_fault", "rate", "silent", "unchecked"]
_RUNS_SHOWN = 5


@command(Heading.RUNS, "afterwit alerts --all")
def alerts(
    call: Call,
    everything: Annotated[bool, Option("--all", help="Show those that have ended too.")] = False,
    kind: Annotated[Kind | None, Option(help="Only those of this kind.")] = None,
    dismiss: Annotated[str | None, Option(metavar="ID", help="Close this alert.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> None:
    """Show what has got worse, such as a settled fault that is back. New alerts go to the webhooks."""
    from afterwit.bank.alerts import look_now

    if dismiss is not None:
        call.print(call.bank.dismiss_alert(dismiss), f"Alert {dismiss} is closed.")
        return
    if not call.host.is_remote:
        look_now(call.bank)
        call.alerts_from = clock.now()  # the list has them
    listed = call.bank.alerts(open=None if everything else True, kind=kind, limit=limit, offset=offset)
    call.print_items(listed, _show_alert, "There is no alert." if everything else "No alert is open.")
    if not call.json and any(alert.open for alert in listed):
        say(f"To close one: afterwit alerts --dismiss ID{call.flags}", dim=True)


def _show_alert(alert: "Alert") -> None:
    say(f"{alert.id}  {alert.kind}  {alert.ending or 'open'}  {alert.opened_at:%F %R %Z}", bold=alert.open)
    say(alert.text, indent=2)
    for link in alert.links[:_RUNS_SHOWN]:
        say(link, indent=2, dim=True)
    if alert.runs and not alert.links:
        say(f"Runs: {', '.join(alert.runs[:_RUNS_SHOWN])}", indent=2, dim=True)
    say()
