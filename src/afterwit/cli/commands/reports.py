"""`report` and `eval`, which say whether the app and its reviewer are getting better, and `export`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from afterwit.cli.command import Call, Heading, command
from afterwit.cli.commands.review import score, warn_of_bad_rows
from afterwit.cli.commands.traces import OfVersion, advice
from afterwit.cli.options import Dates, Encoding, Map, files_or_stdin
from afterwit.cli.terminal import counting, heading, say, warn, write_file
from afterwit.errors import InvalidInput
from afterwit.text.unicode import shorten

if TYPE_CHECKING:
    from afterwit.bank.review import Tracked
    from afterwit.bank.types import Evaluation, Rate, Week

Format = Literal["trl", "llama-factory", "sft", "csv", "eval"]
Full = Annotated[bool, Option(help="With the worst runs, lessons' effects and suggestions.")]
_BAR_WIDTH = 20


@command(Heading.LESSONS, "afterwit report --html march.html --since 2026-03-01 --until 2026-04-01")
def report(
    call: Call,
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="With --html, in place of standard output.")] = None,
    days: Annotated[int | None, Option(help="How many days, up to today or --until. [7; with --html, 30]")] = None,
    since: Annotated[str | None, Option(metavar="DATE", help="The first day, in place of --days.")] = None,
    until: Annotated[str | None, Option(metavar="DATE", help="The first day to leave out.")] = None,
    app_version: OfVersion = None,
    full: Full = True,
    html: Annotated[bool, Option("--html", help="Write one page for your manager, which quotes no user.")] = False,
    language: Annotated[Literal["en", "zh"] | None, Option(help="The page's, in place of the bank's.")] = None,
) -> None:
    """Show the week's faults, trends, lessons' effects and spend."""
    period: dict[str, Any] = {"since": since, "until": until, "app_version": app_version}
    if days is not None:
        period["days"] = days
    if not html and (file or language):
        raise InvalidInput("A file and --language are for the page. Add --html.")
    if html and call.json and not file:
        raise InvalidInput("With both --html and --json, name a file for the page.")
    if html:
        _write(file, call.bank.report_html(language=language, **period) + "\n")
    if html and file:
        warn(f"Wrote {file}.")
    if call.json or not html:
        call.print(call.bank.report(full=full, **period), _show_week)


def _write(file: Path | None, text: str) -> None:
    if file:
        write_file(file, text)
    else:
        sys.stdout.buffer.write(text.encode())


def _credit(lesson: "Tracked") -> str:
    reached, faulty = lesson.credit.reached, lesson.credit.faulty
    said = f"Runs that were given it: {reached:,}." if reached else "No run in these days was given it in guidance."
    if faulty.total:
        said += f" Of those that were checked, still faulty: {faulty}."
    return f"{said} {lesson.effect.summary}" if lesson.effect.verdict in ("no_help", "harms") else said


def _show_week(week: "Week") -> None:
    version = f" {week.app_version}" if week.app_version else ""
    say(f"{week.bank}{version}, {week.days[0].day} to {week.days[-1].day}", bold=True)
    if week.faulty.total or week.unchecked:
        _show_totals(week)
        heading("By day")
    else:
        say("No run from these days has been reviewed. A log's runs count at their own time, so try more --days.")
    for day in week.days:
        if day.runs or day.unchecked or day.approvals:
            approved = f"  {day.approvals} approved" if day.approvals else ""
            bar = "█" * round(_BAR_WIDTH * day.faulty / max(1, day.runs))
            unchecked = f"  {day.unchecked} unchecked" if day.unchecked else ""
            say(f"{day.day}  {day.faulty:>5} of {day.runs:<6}{bar}{unchecked}{approved}".rstrip(), indent=2)
    faults = []
    for fault in week.faults:
        answered = ", answered" if fault.answered else ""
        faults.append(
            f"{fault.runs:>5}  {fault.title} ({fault.severity}, {fault.trend}, {fault.runs_before} before{answered})"
        )
    worst = [f"{shorten(run.trace_id, 60)} ({score(run)}): {shorten(run.summary, 200)}" for run in week.worst]
    lessons = [f"{lesson.id}  {shorten(lesson.text, 100)}\n  {_credit(lesson)}" for lesson in week.lessons]
    _show_section("Recurring faults", faults)
    _show_section("Worst runs", worst)
    _show_section("Lessons", lessons)
    _show_section("Suggestions", [f"{suggestion.count:>5}  {advice(suggestion)}" for suggestion in week.suggestions])
    spend = week.spend
    cost = "" if spend.cost is None else f", ${spend.cost:.2f}"
    heading("Spend")
    say(f"{spend.calls:,} LLM calls, {spend.tokens:,} tokens{cost}. Open questions: {week.open_questions}.", indent=2)


def _show_totals(week: "Week") -> None:
    trend = "steady" if week.trend == "new" else week.trend
    before = f" Before: {week.faulty_before}, so it is {trend}." if week.faulty_before.total else ""
    if week.faulty.total:
        say(f"Runs with a fault: {week.faulty}.{before}")
    if week.unchecked:
        say(
            f"{week.unchecked:,} of {week.unchecked + week.faulty.total:,} runs could not be checked, and are in no "
            "rate. Send each run's context or expected answer, give the bank your facts with `afterwit retain`, or "
            "have an LLM read them with `afterwit review --deep`. `afterwit traces --finding unchecked` lists them."
        )
    if week.estimated:
        say(f"Among runs that the LLM read at random: {week.estimated}.")
    gate = f" Gate: {_largest_first(week.gate)}." if week.gate else ""
    say(f"Reviews: {_largest_first(week.by_status)}.{gate}")


def _largest_first(counts: dict[str, int]) -> str:
    return ", ".join(f"{counts[name]:,} {name}" for name in sorted(counts, key=lambda name: -counts[name]))


def _show_section(title: str, lines: list[str]) -> None:
    if lines:
        heading(title)
        say("\n".join(lines), indent=2, hang=4)


@command(Heading.RUNS, "afterwit eval labelled.csv")
def eval_(
    call: Call,
    files: Annotated[
        list[Path] | None, Argument(help="Logs with a label column. Without one, only your marks.")
    ] = None,
    local: Annotated[bool, Option("--local", help="Leave the LLM out.")] = False,
    encoding: Encoding = "utf-8",
    map: Map = None,
    dates: Dates = None,
) -> None:
    """Measure how well reviews match your own labels and marks. The previous measurement is shown beside it."""
    log = files_or_stdin(files) if files else None
    with counting("Reviewed {} of {} runs") as progress:
        evaluation = call.bank_or_new.evaluate(
            log, encoding=encoding, map=map, dates=dates, local=local, progress=progress
        )
    warn_of_bad_rows(evaluation.source, evaluation.problems)
    call.print(evaluation, _show_evaluation)


def _show_evaluation(now: "Evaluation") -> None:
    old = now.previous
    judge = "the LLM and local checks" if now.tier == "llm" else "local checks only"
    say(f"{now.source}: {now.runs} runs, {now.marked} of them marked, with {judge}. Intervals are 95%.", bold=True)
    _show_rates("Detection", "detection", now)
    _show_rates("False alarms", "false_alarms", now)
    if now.right_step.total:
        heading("Root cause")
        _show_rate("first finding at the right step", now.right_step, old.right_step if old else None)
    say()
    if old:
        other = "" if old.fingerprint == now.fingerprint else ", on a different set"
        say(f"The previous run was on {old.created_at:%Y-%m-%d %H:%M} UTC, at the {old.tier} tier{other}.", dim=True)
    if now.unchecked:
        say(f"{now.unchecked} runs are unchecked, and none of them counts as sound.")
    if now.notice:
        say(now.notice)
    if now.missed or now.false:
        say("--json lists the runs that were missed, and the false alarms.", dim=True)


def _show_rates(title: str, field: Literal["detection", "false_alarms"], now: "Evaluation") -> None:
    """One kind of rate, for any fault and then for each type."""
    old_by_type = now.previous.by_type if now.previous else {}
    if any(getattr(rates, field).total for rates in (now, *now.by_type.values())):
        heading(title)
    _show_rate("any fault", getattr(now, field), getattr(now.previous, field, None))
    for name, rates in now.by_type.items():
        _show_rate(shorten(name, 32), getattr(rates, field), getattr(old_by_type.get(name), field, None))


def _show_rate(name: str, now: "Rate", before: "Rate | None") -> None:
    if now.total:
        was = f"was {before}" if before and before.total else ""
        say(f"{name:<34}{now!s:<32}{was}".rstrip(), indent=2)


@command(Heading.LESSONS, "afterwit export --format csv --output pairs.csv", json=False)
def export(
    call: Call,
    format: Annotated[Format, Option(help="`eval` is the runs that you marked.")] = "trl",
    unconfirmed: Annotated[bool, Option("--unconfirmed", help="Also the pairs that no person confirmed.")] = False,
    output: Annotated[Path | None, Option("--output", "-o", help="A file, in place of standard output.")] = None,
    app_version: OfVersion = None,
) -> None:
    """Write wrong answers beside right ones, to train a model on."""
    text = call.bank.export(format, unconfirmed=unconfirmed, app_version=app_version)
    _write(output, text)
    header_lines = 1 if format == "csv" else 0
    if text.count("\n") <= header_lines:
        warn(
            "There is nothing to export. A pair comes from a run's expected answer, an answer in the inbox, "
            "`mark --correction` or `gate mark`."
        )
