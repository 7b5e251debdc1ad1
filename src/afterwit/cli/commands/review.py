"""`review` and `submit`, which read a log."""

import shutil
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING, Annotated, Literal

from typer import Exit, Option

from afterwit.cli import dialogue
from afterwit.cli.command import Call, Heading, command
from afterwit.cli.options import LOG, STDIN, Dates, Encoding, Log, Map, Ratings, files_or_stdin
from afterwit.cli.terminal import counting, heading, say, warn, write_file
from afterwit.errors import InvalidInput
from afterwit.text.unicode import shorten

if TYPE_CHECKING:
    from afterwit.bank.types import BadRow, Diagnosis, LogPreview, RecurringFault, Report, Review, Run

COLOURS = {"high": "red", "medium": "yellow", "low": None}
_THIS_OR_WORSE = {"high": {"high"}, "medium": {"high", "medium"}, "low": {"high", "medium", "low"}}
# Each field's label, and what to say if a run has none.
_PREVIEWED = {
    "input": ("Question", "none"),
    "output": ("Answer", "none"),
    "context": ("References", "none in the first runs"),
    "expected": ("Right answer", ""),
    "rating": ("Rating", ""),
    "time": ("Time", "none, so the runs count as today's"),
}
_MOST_BAD_ROWS = 50
_MOST_RECURRING_FAULTS = 15
_MOST_SINGLE_FAULTS = 5

_FAIL_ON = Option(help="Exit with 1 on a finding this severe or worse, a skipped row, or runs that were not checked.")
_DEEP = Option(help="Have the LLM read every run: the file's, or with no file the bank's. A terminal offers it.")
_AGAIN = Option("--again", help="Judge reviewed runs afresh: the file's, or with no file all of the bank's.")


@command(Heading.START, "afterwit review chats.jsonl --html report.html")
def review(
    call: Call,
    files: Annotated[list[Path] | None, LOG] = None,
    html: Annotated[Path | None, Option(help="Also write the report as one page.")] = None,
    fail_on: Annotated[Literal["high", "medium", "low"] | None, _FAIL_ON] = None,
    deep: Annotated[bool | None, _DEEP] = None,
    again: Annotated[bool, _AGAIN] = False,
    judge: Annotated[bool, Option(help="Read for meaning. Without, a very large log takes far less time.")] = True,
    encoding: Encoding = "utf-8",
    map: Map = None,
    ratings: Ratings = None,
    dates: Dates = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would be taken for each field.")] = False,
) -> None:
    """Read your app's log, and say what goes wrong and what to do."""
    if not (files or ((again or deep) and not dry_run)):
        raise InvalidInput("Give a log to review, or --again or --deep to review the stored runs.")
    if html and html.exists() and any(file.exists() and html.samefile(file) for file in files or []):
        raise InvalidInput("--html names the log itself, which it would overwrite.")
    if not files:
        report = _review_stored(call, again=again, deep=bool(deep), judge=judge)
    else:
        bank = call.bank_or_new
        logs = _rereadable(call, files)
        preview = bank.preview_log(logs(), encoding=encoding, map=map, ratings=ratings, dates=dates)
        if dry_run:
            call.print(preview, _preview_text(preview))
            if preview.problem:
                raise InvalidInput(preview.problem)
            _warn_of_unread(preview.source, preview.problems, preview.ignored)
            return
        call.host.start_encoder()  # loads while the log is read
        warn(_preview_text(preview))
        review_log = partial(bank.review, encoding=encoding, map=map, ratings=ratings, dates=dates, judge=judge)
        with counting("Reviewed {} of {} runs") as progress:
            report = review_log(logs(), deep=bool(deep), again=again, progress=progress)
        if STDIN not in files and deep is None and dialogue.is_wanted(None, call.json) and _wants_rest_read(report):
            with counting("Read {} of {} runs") as progress:
                report = review_log(logs(), deep=True, progress=progress)
    _warn_of_unread(report.source, report.problems, report.ignored)
    call.print(report, lambda report: _show_report(report, call.flags))
    if html:
        write_file(html, report.html())
    if fail_on and _fails(report, fail_on):
        raise Exit(1)


@command(Heading.RUNS, "afterwit submit chats.jsonl")
def submit(
    call: Call, files: Log, encoding: Encoding = "utf-8", map: Map = None, ratings: Ratings = None, dates: Dates = None
) -> None:
    """Store a log's runs for review later, and print their ids. `serve`, `worker` or `trace` reviews them."""
    logs = files_or_stdin(files)
    submitted = call.bank_or_new.submit_log(logs, encoding=encoding, map=map, ratings=ratings, dates=dates)
    warn_of_bad_rows(submitted.source, submitted.problems)
    call.print(submitted, "\n".join(submitted.ids))


def _review_stored(call: Call, *, again: bool, deep: bool, judge: bool) -> "Report":
    bank = call.bank
    with counting("Reviewed {} of {} runs") as progress:
        if again:
            report = bank.review_again(judge=judge, progress=progress)
        if deep:
            report = bank.review_unread(progress=progress)
    return report


def _rereadable(call: Call, paths: list[Path]) -> Callable[[], list[Path | IO[bytes]]]:
    """The logs are read for a preview and again for the review, and a pipe can be read only once."""
    copies: dict[Path, IO[bytes]] = {}
    for path in paths:
        if path == STDIN or path.is_fifo() or path.is_char_device():
            copies[path] = call.enter_context(_Piped())
            shutil.copyfileobj(sys.stdin.buffer if path == STDIN else call.enter_context(path.open("rb")), copies[path])

    def from_the_start() -> list[Path | IO[bytes]]:
        for copy in copies.values():
            copy.seek(0)
        return [copies.get(path, path) for path in paths]

    return from_the_start


class _Piped(SpooledTemporaryFile[bytes]):
    name = "<stdin>"

    def __init__(self) -> None:
        super().__init__(max_size=2**20)


def _preview_text(preview: "LogPreview") -> str:
    """What was taken for each field, in one of the first runs."""
    if preview.problem:
        return ""
    others = f", one of {preview.files} files" if preview.files > 1 else ""
    lines = [f"Reading {preview.source}{others}. If this is wrong, give --map."]
    run = max(preview.runs, key=lambda run: (bool(run.output), bool(run.context)))
    in_messages = preview.map.get("messages") or preview.map.get("text")
    for field, (label, if_none) in _PREVIEWED.items():
        value = getattr(run, field)
        column = preview.map.get(field) or (in_messages if if_none and field != "time" else None)
        if value:
            example = f"{value:%F %R %Z}" if field == "time" else f"“{shorten(value, 60)}”"
            lines.append(f"  {label:<14}{example}" + (f" ({shorten(column, 40)})" if column else ""))
        elif if_none:
            lines.append(f"  {label:<14}{if_none}")
    return "\n".join(lines)


def _warn_of_unread(source: str, problems: Sequence["BadRow"], ignored: list[str]) -> None:
    warn_of_bad_rows(source, problems)
    if ignored:
        warn(f"Not read, and not shown to any reviewer: {', '.join(ignored[:20])}")


def _fails(report: "Report", fail_on: str) -> bool:
    """A run with nothing to check it against counts as a low finding, and a log of only those fails at any level."""
    summary = report.summary
    is_incomplete = summary.skipped_rows or "unchecked" in summary.by_status or summary.unchecked == summary.runs > 0
    severities = {*summary.by_severity, *(["low"] if summary.unchecked else [])}
    return bool(is_incomplete or severities & _THIS_OR_WORSE[fail_on])


def _wants_rest_read(report: "Report") -> bool:
    if not (report.unread and report.unread.runs):
        return False
    say(f"The LLM did not read {report.unread.runs:,} of {report.summary.runs:,} runs, and would find more in them.")
    return dialogue.agrees(f"Read them too, for {report.unread}?")


def warn_of_bad_rows(source: str, rows: Sequence["BadRow"]) -> None:
    for row in rows[:_MOST_BAD_ROWS]:
        place = f"{row.file or source}, line {row.line}{' was skipped' if row.skipped else ''}"
        warn(f"{place if row.line else 'Not read'}: {row.message}")
    if len(rows) > _MOST_BAD_ROWS:
        warn(f"... and {len(rows) - _MOST_BAD_ROWS} more, which --json lists.")


def score(review: "Review | Run") -> str:
    if review.overall_score is None:
        return "no score"
    return f"{'score' if review.status == 'deep' else 'local score'} {review.overall_score}"


def _runs(count: int) -> str:
    return "1 run" if count == 1 else f"{count} runs"


def _show_report(report: "Report", flags: str) -> None:
    summary = report.summary
    serious = f", {summary.by_severity['high']} of them serious" if "high" in summary.by_severity else ""
    reused = f" {summary.reused} had been reviewed before." if summary.reused else ""
    files = sum(problem.skipped and not problem.line for problem in report.problems)
    skipped = f" Rows skipped: {summary.skipped_rows - files}." if summary.skipped_rows > files else ""
    skipped += f" Files not read: {files}." if files else ""
    totals = f"{_runs(summary.runs)}, {summary.with_findings} with faults{serious}."
    if summary.runs and summary.unchecked == summary.runs:
        totals = f"{_runs(summary.runs)}, and nothing in them could be checked."
    elif summary.unchecked:
        totals += f" {summary.unchecked} could not be checked."
    say(f"{report.source}: {totals}{reused}{skipped}", bold=True)
    if summary.by_cause:
        counts = ", ".join(f"{cause} {count}" for cause, count in sorted(summary.by_cause.items()))
        say(f"Wrong answers by cause: {counts}.")
    _show_faults("Recurring faults", [fault for fault in summary.faults if fault.count > 1], _MOST_RECURRING_FAULTS)
    _show_faults("Seen once", [fault for fault in summary.faults if fault.count == 1], _MOST_SINGLE_FAULTS)
    if summary.worst:
        heading("Worst runs")
        reviews = {review.trace_id: review for review in report.reviews}
        for trace_id in summary.worst:
            review = reviews[trace_id]
            run = f"{shorten(trace_id, 60)} (line {review.line}, {score(review)})"
            say(f"{run}: {shorten(review.summary, 200)}", indent=2, hang=2)
        say(f"See one with: afterwit trace ID{flags}", indent=2, dim=True)
    if report.questions or report.waiting:
        heading("Questions in the inbox")
        for question in report.questions:
            say(f"{question.id}  {question.text}", indent=2, hang=12)
        behind = f"{report.waiting} more wait behind these. " if report.waiting else ""
        say(f"{behind}See the options with: afterwit inbox{flags}", indent=2, dim=True)
    if report.notices:
        heading("Limits of this review")
        say("\n".join(report.notices), indent=2)


def show_cause(diagnosis: "Diagnosis", indent: int) -> None:
    label = f"Cause, {diagnosis.cause}" if diagnosis.cause else "Cause"
    say(f"{label}: {diagnosis.description}", indent=indent, hang=2)
    for page in (diagnosis.page, diagnosis.rival):
        if page and page.quote:
            say(f"“{shorten(page.quote, 300)}”", indent=indent + 2, dim=True)


def _show_faults(title: str, faults: Sequence["RecurringFault"], most: int) -> None:
    if faults:
        heading(title)
    for fault in faults[:most]:
        example = fault.example
        say(f"{_runs(fault.count):>9}  {fault.title} [{fault.severity}]", hang=11, fg=COLOURS[fault.severity])
        say(f"“{shorten(example.quote, 200)}” (run {shorten(fault.trace_ids[0], 60)})", indent=11)
        has_other_evidence = example.evidence not in (None, example.quote)
        if has_other_evidence or example.type == "unsupported" or example.tier == "llm":
            say(shorten(example.description, 400), indent=11, dim=True)
        if fault.diagnosis:
            show_cause(fault.diagnosis, indent=11)
        is_done = fault.answered and not fault.cause  # an answer mends no page
        say(f"→ {'You have answered the question about this.' if is_done else fault.advice}", indent=11, hang=2)
    if len(faults) > most:
        say(f"... and {len(faults) - most} more, which --html and --json list.", indent=2, dim=True)
