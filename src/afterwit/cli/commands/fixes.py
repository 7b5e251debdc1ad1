"""`fixes`."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from afterwit.cli.command import Call, Heading, command
from afterwit.cli.options import Limit, Offset
from afterwit.cli.terminal import counting, heading, print_json, say, warn
from afterwit.errors import InvalidInput

if TYPE_CHECKING:
    from afterwit.bank.fixes import Edit, Fix, FixList, Patch

Kind = Literal["conflict", "stale", "missing", "not_retrieved", "misread"]
Status = Literal["open", "closed", "dismissed", "all"]
_RUNS_SHOWN = 5
_FILE = Argument(metavar="[FILE]", help="With --patch, the file to write. With none, it goes to standard output.")
_PICKED = Option("--fix", metavar="ID", help="Only this fix. A patch has users' words only then. Repeatable.")


@command(Heading.LESSONS, "afterwit fixes --patch fixes.diff")
def fixes(
    call: Call,
    file: Annotated[Path | None, _FILE] = None,
    patch: Annotated[bool, Option("--patch", help="Write a diff for `git apply`. No page is changed.")] = False,
    picked: Annotated[list[str] | None, _PICKED] = None,
    kind: Annotated[Kind | None, Option(help="Only those of this kind.")] = None,
    document: Annotated[str | None, Option(metavar="ID", help="Only those of this document.")] = None,
    status: Annotated[Status, Option(help="Which to show.")] = "open",
    dismiss: Annotated[str | None, Option(metavar="ID", help="Take this fix off the list.")] = None,
    reopen: Annotated[str | None, Option(metavar="ID", help="Put this dismissed fix back.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> None:
    """Show what to change in your documents. It names the page that is wrong, stale or missing, and what to write."""
    if file and not patch:
        raise InvalidInput("A file goes with --patch. To show one fix, give --fix ID.")
    if dismiss is not None:
        call.print(call.bank.dismiss_fix(dismiss), f"Fix {dismiss} is dismissed.")
        return
    if reopen is not None:
        call.print(call.bank.reopen_fix(reopen), f"Fix {reopen} is open again.")
        return
    _catch_up(call)
    if patch:
        _write(call, call.bank.patch_fixes(picked or (), kind=kind, document=document), file)
    elif picked:
        call.print_items([call.bank.fix(name) for name in picked], lambda fix: _show_fix(call, fix))
    else:
        listed = call.bank.fixes(status=status, kind=kind, document=document, limit=limit, offset=offset)
        call.print(listed, lambda found: _show_list(call, found, is_whole=status == "open" and not (kind or document)))
        warn(listed.notice)


def _catch_up(call: Call) -> None:
    if not call.bank.fixes(limit=0).notice:
        return
    if call.host.is_remote:
        warn("Waiting for the server to work out the list.")
    with counting("Working out the fixes: {} of {}") as progress:
        call.bank.find_fixes(progress=progress)
    call.send_webhooks()


def _show_list(call: Call, listed: "FixList", *, is_whole: bool) -> None:
    by_page: dict[str, list[Fix]] = {}
    for fix in listed:
        by_page.setdefault(fix.page or "No page", []).append(fix)
    for page, of_page in by_page.items():
        heading(page)
        for fix in of_page:
            _show_fix(call, fix)
    shown = listed.offset + len(listed)
    if shown < listed.total:
        warn(f"{listed.total - shown} more follow: give --offset {shown}.")
    if any(fix.status == "open" and edit.document for fix in listed for edit in fix.edits):
        say(f"To get the edits as a diff: afterwit fixes --patch fixes.diff{call.flags}", dim=True)
    if not listed.total and not listed.notice:
        say("Nothing to fix was found." if is_whole else "There are none.")


def _show_fix(call: Call, fix: "Fix") -> None:
    users = f"{fix.users} user{'' if fix.users == 1 else 's'}" if fix.users else ""
    ended = f"{fix.status} {fix.closed_at:%F %R %Z}" if fix.closed_at else ""
    say("  ".join(filter(None, [fix.id, fix.kind, users, ended])), indent=2, bold=fix.status == "open")
    if fix.advice:
        say(fix.advice, indent=4)
    if fix.answer:
        say(f"Your answer: {fix.answer}", indent=4, hang=2)
    for wording in fix.asked if fix.kind != "not_retrieved" else []:
        say(f"Asked: {wording}", indent=4, hang=2)
    edited = {(edit.page, edit.old) for edit in fix.edits}
    for place in fix.places:
        if place.quote and (place.name, place.quote) not in edited:
            say(f"{place.name or 'In the log'}: “{' '.join(place.quote.split())}”", indent=4, hang=2)
    for edit in fix.edits:
        if edit.page != fix.page or (edit.heading and not edit.old):
            say(" > ".join(filter(None, [edit.page, None if edit.old else edit.heading])) or "In the log", indent=4)
        for line in _lines(edit):
            say(line, indent=4, hang=2, fg="red" if line.startswith("-") else "green")
    if fix.runs:
        more = fix.run_count - _RUNS_SHOWN
        say(f"Runs: {', '.join(fix.runs[:_RUNS_SHOWN])}{f' and {more} more' if more > 0 else ''}", indent=4, dim=True)
    if fix.question_id:
        how = "--option KEY" if fix.kind == "conflict" else "TEXT"
        options = call.bank.question(fix.question_id).options if fix.kind == "conflict" else []
        say(f"To answer: afterwit answer {fix.question_id} {how}{call.flags}", indent=4, dim=True)
        for option in (option for option in options if not option.manual):
            say(f"{option.key}  {option.label}", indent=6, hang=3, dim=True)
    say()


def _lines(edit: "Edit") -> list[str]:
    return [f"- {line}" for line in edit.old.splitlines()] + [f"+ {line}" for line in edit.new.splitlines()]


def _write(call: Call, made: "Patch", file: Path | None) -> None:
    is_piped = not file or file == Path("-")
    if file and not is_piped:
        _save(file, made.diff)
    if call.json:
        print_json(made.model_dump(exclude={"diff"}) | {"diff": made.diff.decode(errors="replace")})
    elif is_piped:
        sys.stdout.buffer.write(made.diff)
        sys.stdout.buffer.flush()
    for left in made.left_out:
        warn("\n  ".join([f"{left.edit.page or 'In the log'} ({left.fix_id}): {left.reason}", *_lines(left.edit)]))
    if not made.files:
        warn("The patch is empty, since no fix has an edit that it can make.")
        return
    name = shlex.quote(str(file.resolve())) if file and not is_piped else "FILE"
    count = f"{len(made.files)} file{'' if len(made.files) == 1 else 's'}"
    warn(f"The patch changes {count}. Read it, and then: git -C {shlex.quote(made.root)} apply {name}")


def _save(file: Path, diff: bytes) -> None:
    """Never over a page, which the command may have been given by mistake."""
    try:
        if file.is_file() and not b"diff --git ".startswith(file.read_bytes()[:11]):
            raise InvalidInput(f"{file} is there already, and is no patch. Give another name.")
        file.write_bytes(diff)
    except OSError as error:
        raise InvalidInput(f"Cannot write {file}: {error.strerror}.") from None
