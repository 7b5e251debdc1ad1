"""`test`, which runs the suite, and `tests runs`, which shows earlier runs."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option

from afterwit.cli.command import Call, Heading, command
from afterwit.cli.commands.suite import TESTS
from afterwit.cli.options import Dates, Encoding, Limit, Map, Offset, Ratings, files_or_stdin
from afterwit.cli.terminal import counting, heading, say, warn, write_file
from afterwit.errors import InvalidInput
from afterwit.text.unicode import shorten

if TYPE_CHECKING:
    from afterwit.bank import Bank
    from afterwit.bank.types import Attempt, Comparison, TestResult, TestRun, Usage

_APP = "Your app: an HTTP address, module:function or dify:ADDRESS. [AFTERWIT_APP_ADDRESS]"
_AGAINST = "Compare with this version, or this run. With a file of tests, it is an earlier run's --json."
Against = Annotated[str | None, Option(metavar="VERSION", help=_AGAINST)]
Junit = Annotated[Path | None, Option(help="Write the results as JUnit XML.")]
Html = Annotated[Path | None, Option(help="Write the results as one page.")]
_MOST_ERRORS = 5


@command(Heading.LESSONS, "afterwit test --app bot:answer --app-version v2 --against v1")
def test(
    call: Call,
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="Exported tests, to run with no database.")] = None,
    app: Annotated[str | None, Option(help=_APP)] = None,
    model: Annotated[str | None, Option(help="With this, the address is an OpenAI-compatible endpoint.")] = None,
    prompt: Annotated[Path | None, Option(help="The file with that model's system prompt.")] = None,
    app_key: Annotated[str | None, Option(help="The app's key. [AFTERWIT_APP_API_KEY]")] = None,
    answers: Annotated[
        list[Path] | None, Option(metavar="LOG", help="Mark this log's answers, and call no app.")
    ] = None,
    app_version: Annotated[str | None, Option(metavar="VERSION", help="The version that is being tested.")] = None,
    against: Against = None,
    repeat: Annotated[int, Option(help="Ask each wording this many times, to see which tests are flaky.")] = 1,
    concurrency: Annotated[int, Option(help="How many calls to make at once.")] = 8,
    timeout: Annotated[float, Option(min=0.001, help="Seconds to wait for one answer.")] = 120,
    only: Annotated[list[str] | None, Option(metavar="ID", help="Run only this test. Repeatable.")] = None,
    wordings: Annotated[int | None, Option(help="The most wordings in which to ask each test.")] = None,
    junit: Junit = None,
    html: Html = None,
    encoding: Encoding = "utf-8",
    map: Map = None,
    ratings: Ratings = None,
    dates: Dates = None,
) -> None:
    """Run the tests on your app. It really runs, so give a copy that can harm nobody.

    It exits with 1 if a test fails, and otherwise with 3 if one could not be run or marked.
    """
    from afterwit import settings
    from afterwit.bank.suite_file import with_file

    if answers and (app or only or wordings or repeat != 1):
        raise InvalidInput("With --answers no app is called, so leave out --app, --only, --wordings and --repeat.")
    _check_outputs([junit, html], [file, prompt, *(answers or [])])
    options: dict[str, Any] = {"app_version": app_version, "against": None if file else against}
    if answers:
        options |= {"encoding": encoding, "map": map, "ratings": ratings, "dates": dates}
    else:
        loaded = settings.load()
        options |= loaded.tested_app(app, model=model, prompt=prompt, api_key=app_key)
        options["app_version"] = app_version or loaded.app.version
        options |= {
            "repeat": repeat,
            "concurrency": concurrency,
            "timeout": timeout,
            "only": only,
            "wordings": wordings,
        }

    def run_on(bank: "Bank") -> "TestRun":
        with counting("Marked {} of {} answers") as progress:
            if answers:
                return bank.score_answers(files_or_stdin(answers), progress=progress, **options)
            return bank.run_tests(progress=progress, **options)

    run = with_file(file, "utf-8" if answers else encoding, against, run_on) if file else run_on(call.bank)
    _report(call, run, junit, html)
    if run.failed or run.errors:
        raise Exit(1 if run.failed else 3)


def _check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    read = {path.resolve() for path in inputs if path}
    for path in filter(None, outputs):
        if path.resolve() in read:
            raise InvalidInput(f"{path} is read by this command, which would overwrite it.")


@command(TESTS, "afterwit tests runs v2 --against v1")
def runs(
    call: Call,
    run_id: Annotated[str | None, Argument(metavar="[RUN]", help="A run's id, or a version, to show.")] = None,
    against: Annotated[str | None, Option(metavar="VERSION", help="Compare it with this version, or run.")] = None,
    junit: Junit = None,
    html: Html = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> None:
    """List earlier runs of the tests, or show one."""
    if run_id:
        _report(call, call.bank.test_run(run_id, against=against), junit, html)
    elif against or junit or html:
        raise InvalidInput("Give the run's id, or its version.")
    else:
        call.print_page(call.bank.test_runs(limit=limit, offset=offset), _line)


def _line(run: "TestRun") -> str:
    return f"{run.id}  {run.created_at:%Y-%m-%d %H:%M}  {run.status:<8}  {run.app_version or '-'}  {_counts(run)}"


def _counts(run: "TestRun") -> str:
    others = {"flaky": run.flaky, "in error": run.errors, "unanswered": run.unanswered, "skipped": run.skipped}
    others["outdated"] = run.outdated
    counts = [f"{run.passed} passed", f"{run.failed} failed"]
    return ", ".join(counts + [f"{count} {name}" for name, count in others.items() if count])


def _report(call: Call, run: "TestRun", junit: Path | None, html: Path | None) -> None:
    call.print(run, _show)
    if junit:
        write_file(junit, run.junit())
    if html:
        write_file(html, run.html())
    if run.skipped:
        warn("The skipped tests hold the app to an instruction, which needs an LLM. Set AFTERWIT_LLM_MODEL.")
    if unchecked := sum(any(attempt.unchecked for attempt in result.attempts) for result in run.results):
        warn(f"Tests with a demand that could not be checked: {unchecked}. --html and --json say which.")


def _show(run: "TestRun") -> None:
    for result in run.results:
        if result.outcome == "failed":
            _show_failure(result)
    errors = [attempt.error for result in run.results for attempt in result.attempts if attempt.error]
    for error in list(dict.fromkeys(errors))[:_MOST_ERRORS]:
        say(f"ERROR  {error} (calls: {errors.count(error)})", hang=7, fg="yellow")
    if run.against:
        _show_comparison(run, run.against)
    if run.failed or errors or run.against:
        say()
    say(_counts(run) + ".", bold=True, fg="red" if run.failed or run.errors else "green")
    warn(run.error)


def _show_failure(result: "TestResult") -> None:
    failed = [attempt for attempt in result.attempts if attempt.outcome == "failed"]
    label = "FLAKY " if result.flaky else "FAILED"
    share = f" ({len(failed)} of {len(result.attempts)} answers)" if len(result.attempts) > 1 else ""
    say(f"{label} {result.test_id}  {shorten(failed[0].input, 200)}{share}", hang=7, fg="red")
    say(f"Answer: {_said(failed[0])}", indent=7, hang=2)
    for reason in failed[0].reasons:
        say(reason.text, indent=7, hang=2, dim=True)


def _said(attempt: "Attempt") -> str:
    tools = f" [{', '.join(attempt.tools)}]" if attempt.tools else ""
    return shorten(attempt.answer or "", 300) + tools


def _show_comparison(run: "TestRun", compared: "Comparison") -> None:
    before, after = compared.app_version or compared.run_id, run.app_version or "now"
    width = max(len(before), len(after)) + 1
    for title, changes in {
        "Broke": compared.broke,
        "Mended": compared.mended,
        "Still fails": compared.still_failing,
    }.items():
        if changes:
            heading(f"{title}: {len(changes)}")
        for change in changes:
            say(f"{change.test_id}  {shorten(change.input, 200)}", indent=2, hang=12)
            for name, attempt in ((before, change.before), (after, change.after)):
                say(f"{name + ':':<{width}} {_said(attempt)}", indent=4, hang=width + 1)
    heading(compared.summary)
    for name, usage in ((before, compared.before), (after, compared.after)):
        if spent := _spent(usage):
            say(f"{name + ':':<{width}} {spent}", indent=2)


def _spent(usage: "Usage") -> str:
    parts = []
    if usage.median_seconds is not None:
        parts.append(f"{usage.median_seconds:.2f} s at the median, {usage.p95_seconds:.2f} s at the 95th percentile")
    if usage.tokens is not None:
        parts.append(f"{usage.tokens:,.0f} tokens a call")
    if usage.cost is not None:
        parts.append(f"${usage.cost:.5f} a call")
    return ", ".join(parts)
