"""`traces` and `trace`, and what you can say of one run: `feedback`, `mark`, `unmark` and `miss`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from afterwit.cli.command import Call, Heading, command
from afterwit.cli.commands.review import COLOURS, score, show_cause
from afterwit.cli.options import Limit, Offset, User, YesOrNo
from afterwit.cli.terminal import heading, say, warn
from afterwit.text.unicode import shorten

if TYPE_CHECKING:
    from afterwit.bank.types import Listed, MatchedSource, Reviewed, Suggestion

RunId = Annotated[str, Argument(metavar="TRACE", help="The run's id, from `afterwit traces`.")]
FindingId = Annotated[str, Argument(metavar="FINDING", help="The finding's id, from `afterwit trace`.")]
Correction = Annotated[str | None, Option(help="What the app should have said.")]
Rating = Literal["like", "dislike"]
UsersRating = Annotated[Rating, Argument(help="What the user thought of the answer.")]
Comment = Annotated[str | None, Option(help="What the user said of it.")]
Holds = Annotated[YesOrNo, Option(help="Whether the fault is real.")]
OfVersion = Annotated[str | None, Option(metavar="NAME", help="Only this version's runs. See `afterwit versions`.")]
WrongWords = Annotated[str, Argument(help="The wrong words, from its answer.")]


@command(Heading.RUNS, "afterwit traces refund --faulty")
def traces(
    call: Call,
    text: Annotated[str | None, Argument(metavar="[TEXT]", help="Words that were said, or an id.")] = None,
    faulty: Annotated[bool | None, Option("--faulty/--sound", help="Only faulty runs, or sound ones.")] = None,
    finding: Annotated[
        str | None, Option(metavar="TYPE", help="Only those with such a finding, or `unchecked`.")
    ] = None,
    fault: Annotated[str | None, Option(metavar="ID", help="Only those of a fault from `afterwit faults`.")] = None,
    rating: Annotated[Rating | None, Option(help="Only those that their user rated so.")] = None,
    user: User = None,
    app_version: OfVersion = None,
    since: Annotated[str | None, Option(help="A date or a time, in ISO format.")] = None,
    until: Annotated[str | None, Option(help="The first moment to leave out.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> None:
    """List or search runs, the latest first."""
    filters: dict[str, Any] = {"faulty": faulty, "finding": finding, "rating": rating, "user": user}
    filters |= {"fault": fault, "app_version": app_version, "since": since, "until": until}
    call.print_page(call.bank.traces(text, limit=limit, offset=offset, **filters), _run_line)


def _run_line(run: "Listed") -> str:
    line = f"{run.id}  {run.time:%F %R}  {shorten(run.input, 100)}"
    faults = ", ".join(dict.fromkeys(finding.type for finding in run.findings))
    if not faults and run.overall_score is None:
        faults = "unchecked" if run.status else "not reviewed yet"
    return f"{line}  [{faults}]" if faults else line


@command(Heading.RUNS, "afterwit trace run-01")
def trace(call: Call, trace_id: RunId) -> None:
    """Show one run, and the faults that its review found."""
    if not call.bank.get_trace(trace_id).review:
        call.drain()
    call.drain(["causes"])
    call.print(call.bank.get_trace(trace_id), _show_trace)


@command(Heading.RUNS, 'afterwit feedback run-01 dislike --comment "The pool was shut."')
def feedback(call: Call, trace_id: RunId, rating: UsersRating, comment: Comment = None) -> None:
    """Record a user's like or dislike, and review the run again."""
    call.bank.feedback(trace_id, rating, comment)
    trace(call, trace_id)


@command(Heading.RUNS, "afterwit mark run-01 f51662ed --holds no")
def mark(call: Call, trace_id: RunId, finding_id: FindingId, holds: Holds, correction: Correction = None) -> None:
    """Say whether a fault that a review found is real. `afterwit eval` scores the reviewer on your marks."""
    call.bank.mark_finding(trace_id, finding_id, holds=holds == "yes", correction=correction)
    trace(call, trace_id)
    if not call.json:
        warn(f"Marked {finding_id} as {'upheld' if holds == 'yes' else 'overruled'}.")


@command(Heading.RUNS, "afterwit unmark run-01 f51662ed")
def unmark(call: Call, trace_id: RunId, finding_id: FindingId) -> None:
    """Take back a `mark` or a `miss`, with all that it taught."""
    call.bank.unmark_finding(trace_id, finding_id)
    trace(call, trace_id)


@command(Heading.RUNS, 'afterwit miss run-02 "from 6:30" --correction "It starts at 7:00."')
def miss(call: Call, trace_id: RunId, quote: WrongWords, correction: Correction = None) -> None:
    """Report a wrong claim that got through. The gate and review then catch it, reworded too."""
    call.bank.report_miss(trace_id, quote, correction=correction)
    trace(call, trace_id)


def _source_line(source: "MatchedSource") -> str:
    name = source.source or source.document or source.id
    document = f"document {source.document}" if source.document not in (None, name) else None
    return ", ".join(shorten(part, 200) for part in (source.title, name, document) if part) or "not known"


def _show_trace(trace: "Reviewed") -> None:
    say(f"User: {shorten(trace.input, 500)}", hang=6)
    say(f"App:  {shorten(trace.output, 500)}", hang=6)
    if trace.expected:
        say(f"Expected: {shorten(trace.expected, 500)}", hang=6)
    if trace.app_version:
        say(f"Version: {trace.app_version}")
    if any(source.id or source.source or source.title or source.document for source in trace.sources):
        say("Sources:")
        for number, source in enumerate(trace.sources, 1):
            say(f"{number}. {_source_line(source)}", indent=2, hang=3)
    review = trace.review
    if not review:
        say("It has no review yet.")
        return
    heading(f"{review.summary} ({review.status}, {score(review)})")
    for finding in review.findings:
        step = f"step {finding.step}" if finding.step else None
        place = ", ".join(filter(None, [step, finding.agent, f"id {finding.id}"]))
        say(f"[{finding.severity}] {finding.description} ({place})", indent=2, hang=2, fg=COLOURS[finding.severity])
        say(f"“{shorten(finding.quote, 300)}”", indent=4)
    for diagnosis in dict.fromkeys(finding.diagnosis for finding in review.findings if finding.diagnosis):
        show_cause(diagnosis, indent=2)
    for finding in review.overruled:
        say(f"[overruled] {finding.description} (id {finding.id})", indent=2, hang=2, dim=True)
    for suggestion in review.suggestions:
        say(f"→ {advice(suggestion)}", indent=2, hang=2)
    if review.status == "local" and review.overall_score is None:
        say("Send its context or expected answer, give the bank your facts, or run `afterwit review --deep`.", indent=2)
    if review.notice:
        say(review.notice, dim=True)


def advice(suggestion: "Suggestion") -> str:
    return suggestion.text if suggestion.feasible else f"{suggestion.text} [infeasible] {suggestion.reason}"
