"""`faults` and `fault`."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from afterwit.cli import dialogue
from afterwit.cli.command import Call, Heading, command
from afterwit.cli.commands.review import show_cause
from afterwit.cli.options import Limit, Offset
from afterwit.cli.terminal import heading, say

if TYPE_CHECKING:
    from afterwit.bank.types import Fault, FaultDetails

Status = Literal["unsettled", "open", "known", "returned", "settled", "dismissed", "all"]


@command(Heading.RUNS, "afterwit faults --status all")
def faults(
    call: Call,
    status: Annotated[Status, Option(help="Only those in this state.")] = "unsettled",
    since: Annotated[str | None, Option(metavar="DATE", help="Only those with a run from this day on.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> None:
    """List recurring faults, the most harmful first."""
    call.print_page(call.bank.faults(status=status, since=since, limit=limit, offset=offset), _line)


@command(Heading.RUNS, "afterwit fault 3f9a1c07be")
def fault(call: Call, fault_id: Annotated[str, Argument(metavar="ID", help="From `afterwit faults`.")]) -> None:
    """Show a fault's course, cause, question, lesson, test and fix."""

    def show(found: "FaultDetails") -> None:
        say(_line(found), hang=12, bold=True)
        say(", ".join(f"{day.day}: {day.runs}" for day in found.days if day.runs), indent=2, dim=True)
        say(f"All of its runs: afterwit traces --fault {found.id}{call.flags}", indent=2, dim=True)
        if found.diagnosis:
            show_cause(found.diagnosis, indent=2)
        say(f"→ {found.advice}", indent=2, hang=2)
        for lesson in found.lessons:
            say(f"Lesson {lesson.id} ({dialogue.standing(lesson)}): {lesson.text}", indent=2, hang=2)
        for label, ids in (("Tests", found.test_ids), ("Fixes", found.fix_ids)):
            if ids:
                say(f"{label}: {', '.join(ids)}", indent=2)
        if found.question.status == "open":
            heading("Its question")
            dialogue.show_question(found.question)

    call.print(call.bank.fault(fault_id), show)


def _line(found: "Fault") -> str:
    counts = f"runs: {found.runs}, users: {found.users}, {found.trend}, {found.status}"
    return f"{found.id}  {found.severity:<6}  {found.title} ({counts})"
