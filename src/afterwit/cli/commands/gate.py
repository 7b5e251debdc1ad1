"""`gate` and its sub-commands."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Context, Exit, Option

from afterwit.cli.command import Call, Heading, command, group, with_call
from afterwit.cli.commands.review import warn_of_bad_rows
from afterwit.cli.options import (
    Dates,
    Days,
    Encoding,
    Limit,
    Log,
    Map,
    Offset,
    TraceId,
    User,
    YesOrNo,
    files_or_stdin,
    read_text,
)
from afterwit.cli.terminal import counting, heading, say, warn
from afterwit.errors import InvalidInput
from afterwit.text.unicode import shorten

if TYPE_CHECKING:
    from afterwit.bank.types import GateResult, Rejection, Savings, Trial

_ABOUT = "Check a draft answer before it goes to the user. The evidence is --context and the bank's facts."
GATE = group(Heading.START, "gate", _ABOUT, 'afterwit gate -q "Pool hours?" -d "Until 22:00." -c "It closes at 21:00."')

Mode = Literal["local", "cascade", "always", "inline"]
RejectionId = Annotated[str, Argument(metavar="ID", help="The rejection's id, from `afterwit gate rejections`.")]
ReasonHolds = Annotated[YesOrNo, Option(help="Whether the fault was real.")]
RevisionBetter = Annotated[YesOrNo | None, Option(help="Whether the revision beats the draft.")]
_CONTEXT = Option("--context", "-c", metavar="TEXT", help="Evidence. Repeatable.")
_FAIL_ON = Option(help="Exit with 1 if a fault stands; with unchecked, also if it could not be checked.")


@GATE.callback(invoke_without_command=True, no_args_is_help=False)
@with_call
def gate(
    call: Call,
    command_line: Context,
    question: Annotated[str | None, Option("--question", "-q", help="What the user asked.")] = None,
    draft: Annotated[str | None, Option("--draft", "-d", help="The app's draft; - for standard input.")] = None,
    context: Annotated[list[str] | None, _CONTEXT] = None,
    context_file: Annotated[list[Path] | None, Option(metavar="FILE", help="Evidence in a file. Repeatable.")] = None,
    source: Annotated[list[str] | None, Option(help="A --context's path or address. One for each.")] = None,
    history: Annotated[str | None, Option(help="Earlier messages, as a JSON list.")] = None,
    system_prompt: Annotated[str | None, Option(help="The app's system prompt.")] = None,
    user: User = None,
    conversation: Annotated[str | None, Option(help="The conversation's id.")] = None,
    trace_id: TraceId = None,
    app_version: Annotated[str | None, Option(help="The version of the app that wrote the draft.")] = None,
    route: Annotated[str | None, Option(help="Your name for this path through the app.")] = None,
    mode: Annotated[Mode | None, Option(help="In place of the bank's gate_mode.")] = None,
    deadline_ms: Annotated[float | None, Option(help="Let the draft go after this long. [15000]")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Leave no trace and no rejection behind.")] = False,
    fail_on: Annotated[Literal["flagged", "unchecked"] | None, _FAIL_ON] = None,
    encoding: Encoding = "utf-8",
) -> None:
    if command_line.invoked_subcommand:
        if any((question, draft, call.db, call.bank_name, call.json)):
            raise InvalidInput(f"Give the options after {command_line.invoked_subcommand!r}.")
        return
    if question is None or draft is None:
        raise InvalidInput("Give --question and --draft. `afterwit gate --help` has the rest.")
    references = [*(context or []), *(read_text(path, encoding) for path in context_file or [])]
    if source and len(source) != len(context or []):
        raise InvalidInput("Give one --source for each --context, or none.")
    sources = [*(source or [""] * len(context or [])), *(path.as_posix() for path in context_file or [])]
    if draft == "-":
        draft = read_text(Path(draft), encoding).rstrip("\r\n")
    call.host.warm()
    result = call.bank_or_new.gate(
        question,
        draft,
        context=references,
        sources=sources,
        history=history,  # type: ignore[arg-type]
        system_prompt=system_prompt,
        user=user,
        conversation=conversation,
        trace_id=trace_id,
        app_version=app_version,
        route=route,
        mode=mode,
        deadline_ms=deadline_ms,
        dry_run=dry_run,
    )
    call.print(result, _show_result)
    call.host.await_judge()  # a first run's download, which would end with this process
    if fail_on and result.status in ("flagged", "blocked", fail_on):
        raise Exit(1)


def _show_result(result: "GateResult") -> None:
    verdict = f" ({result.verdict})" if result.verdict else ""
    say(f"{result.status}{verdict}: {result.reason}", bold=True)
    if result.status in ("revised", "blocked"):
        say(result.answer)
    elif result.suggestion:
        say(f"→ {result.suggestion}")
    warn(result.notice)


@command(GATE, "afterwit gate trial chats.jsonl")
def trial(call: Call, files: Log, encoding: Encoding = "utf-8", map: Map = None, dates: Dates = None) -> None:
    """Try the gate on a log, and say whether it is worth having. Give it 50 or more past conversations."""
    logs = files_or_stdin(files)
    with counting("Gated {} of {} drafts") as progress:
        trial = call.bank_or_new.gate_trial(logs, encoding=encoding, map=map, dates=dates, progress=progress)
    warn_of_bad_rows(trial.source, trial.problems)
    warn(trial.notice)
    call.print(trial, lambda trial: _show_trial(trial, call.flags))


def _show_trial(trial: "Trial", flags: str) -> None:
    say(f"{trial.source}: {trial.checked} of {trial.drafts} drafts checked.", bold=True)
    cost = "" if trial.added_cost is None else f", ${trial.added_cost:.4f}"
    _row("Flagged", f"{trial.flagged_share:.0%}")
    _row("Revisions adopted", "no LLM" if trial.adopted_share is None else f"{trial.adopted_share:.0%} of the flagged")
    _row("Added cost", f"{trial.added_tokens:,} tokens{cost}, about {trial.added_tokens_share:.0%} of the app's own")
    _row("Added latency", f"{trial.median_ms:,.0f} ms at the median, and {trial.p95_ms:,.0f} ms at p95")
    _row("In doubt locally", f"{trial.doubted_share:.0%}")
    if trial.cascade:
        heading("With the cascade")
        _show_savings(trial.cascade)
    for draft in trial.flagged[:3]:
        say(f"line {draft.line}: {shorten(draft.result.reason, 200)}", indent=2, hang=2, dim=True)
    say(f"\n{trial.summary}")
    if trial.proposed:
        values = {name: ",".join(value) if isinstance(value, list) else value for name, value in trial.proposed.items()}
        say(f"afterwit config {shlex.join(f'{name}={value}' for name, value in values.items())}{flags}", indent=2)


def _row(name: str, value: str) -> None:
    say(f"{name:<26}{value}", indent=2)


@command(GATE, "afterwit gate savings --days 30")
def savings(call: Call, days: Days = 7) -> None:
    """Show what skipping the LLM saved, and what it may have missed."""
    call.print(call.bank.gate_savings(days=days), _show_savings)


def _show_savings(savings: "Savings") -> None:
    interval = f"95% interval {savings.misses_low:g} to {savings.misses_high:g}"
    _row("Skipped", f"{savings.skipped:,} of {savings.drafts:,} drafts ({savings.skipped_share:.0%})")
    _row("Tokens saved", f"{savings.tokens_saved:,}")
    _row("Faults caught", f"{savings.caught:,}")
    _row("Estimated misses", f"{savings.misses:g} ({interval}), from {savings.audited:,} audits")
    say(savings.summary, indent=2)


@command(GATE, 'afterwit gate rule "Never promise a delivery date" --save')
def rule(
    call: Call,
    text: Annotated[str, Argument(help="What every answer must or must not do, in plain words.")],
    save: Annotated[bool, Option("--save", help="Also add it to the bank's gate_rules.")] = False,
    limit: Annotated[int, Option(help="How many of the latest answers to try it on.")] = 50,
) -> None:
    """Show which recent answers a rule would catch, and save it."""
    bank = call.bank_or_new
    preview = bank.preview_rule(text, limit=limit)
    if save:
        bank.configure(gate_rules=list(dict.fromkeys([*bank.configure().gate_rules, preview.rule])))
    warn(preview.notice)

    def show(_: object) -> None:
        say(f"It would have caught {len(preview.caught)} of the latest {preview.answers} answers.", bold=True)
        for run in preview.caught:
            say(f"{shorten(run.trace_id, 60)}  “{shorten(run.quote or run.answer, 200)}”", indent=2, hang=2)
        say("It is saved." if save else "It is not saved. Add --save to save it.")

    call.print(preview, show)


@command(GATE, "afterwit gate prompt --language zh", db=None, bank=None)
def prompt(call: Call, language: Annotated[Literal["en", "zh"], Option(help="The prompt's language.")] = "en") -> None:
    """Print a prompt with which your app's model checks itself."""
    from afterwit.bank.internal import gate_prompt

    text = gate_prompt(language)
    call.print({"text": text}, text)


@command(GATE, "afterwit gate rejections --unmarked")
def rejections(
    call: Call,
    rejection_id: Annotated[str | None, Argument(metavar="[ID]", help="Only this one.")] = None,
    marked: Annotated[bool | None, Option("--marked/--unmarked", help="Only those you marked, or the rest.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> None:
    """List the drafts in which the gate found a fault."""
    if rejection_id:
        rejection = call.bank.rejection(rejection_id)
        call.print(rejection, _rejection_text(rejection))
    else:
        call.print_page(call.bank.rejections(marked=marked, limit=limit, offset=offset), _rejection_text)


@command(GATE, "afterwit gate mark 7c41d09be2 --reason-holds yes --revision-better no")
def mark(
    call: Call, rejection_id: RejectionId, reason_holds: ReasonHolds, revision_better: RevisionBetter = None
) -> None:
    """Say whether the gate was right to reject a draft."""
    better = None if revision_better is None else revision_better == "yes"
    rejection = call.bank.mark_rejection(rejection_id, reason_holds=reason_holds == "yes", revision_better=better)
    call.print(rejection, _rejection_text(rejection))


@command(GATE, "afterwit gate unmark 7c41d09be2")
def unmark(call: Call, rejection_id: RejectionId) -> None:
    """Take a rejection's mark back, with all that it taught."""
    rejection = call.bank.unmark_rejection(rejection_id)
    call.print(rejection, _rejection_text(rejection))


def _rejection_text(rejection: "Rejection") -> str:
    marks = {True: " [yes]", False: " [no]", None: ""}
    parts = {"Question": rejection.question, "Draft": rejection.draft}
    parts[f"Reason{marks[rejection.reason_holds]}"] = rejection.reason
    if rejection.revision:
        parts[f"Revision{marks[rejection.revision_better]}"] = rejection.revision
    lines = [f"  {name}: {shorten(text, 400)}" for name, text in parts.items()]
    return "\n".join([f"{rejection.id}  {rejection.status} ({rejection.verdict})", *lines])
