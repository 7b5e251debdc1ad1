"""`tests`, which shows and changes the suite."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Context, Option

from afterwit.cli.command import Call, Heading, command, group, with_call
from afterwit.cli.options import Encoding, Limit, Offset
from afterwit.cli.terminal import counting, say, warn, write_file
from afterwit.errors import InvalidInput
from afterwit.text.unicode import shorten

if TYPE_CHECKING:
    from afterwit.bank.types import Test

TESTS = group(Heading.LESSONS, "tests", "List, change or export the tests made from settled faults.", "afterwit tests")

TestId = Annotated[str, Argument(metavar="ID", help="The test's id, from `afterwit tests`.")]
Status = Literal["active", "muted", "outdated"]
Source = Literal["lesson", "correction", "rejection", "expected", "good_run", "owner"]
States = Annotated[list[str] | None, Option("--state", metavar="TEXT", help="What it must say. Repeatable.")]
NotStates = Annotated[list[str] | None, Option("--not-state", metavar="TEXT", help="What it must not say. Repeatable.")]
Calls = Annotated[list[str] | None, Option("--call", metavar="TOOL", help="A tool that it must call. Repeatable.")]
NotCalls = Annotated[list[str] | None, Option("--not-call", metavar="TOOL", help="One that it must not. Repeatable.")]
Follows = Annotated[list[str] | None, Option("--follow", metavar="TEXT", help="An instruction, for an LLM to check.")]
Avoids = Annotated[list[str] | None, Option("--avoid", metavar="TYPE", help="A type of finding that it must not have.")]
Route = Annotated[str | None, Option(help="The branch that the app must take.")]
MayRefuse = Annotated[bool | None, Option(help="Whether an honest refusal passes.")]
_DEMANDS = {
    "must_state": "Must state",
    "must_not_state": "Must not state",
    "must_call": "Must call",
    "must_not_call": "Must not call",
    "must_follow": "Must follow",
    "must_avoid": "Must avoid",
}


@TESTS.callback(invoke_without_command=True, no_args_is_help=False)
@with_call
def tests(call: Call, command_line: Context) -> None:
    if not command_line.invoked_subcommand:
        list_(call)
    elif any((call.db, call.bank_name, call.json)):
        raise InvalidInput(f"Give the options after {command_line.invoked_subcommand!r}.")


@command(TESTS, "afterwit tests list refund")
def list_(
    call: Call,
    text: Annotated[str | None, Argument(metavar="[TEXT]", help="Only those that hold this text.")] = None,
    status: Annotated[Status | None, Option(help="Only those in this state.")] = None,
    source: Annotated[Source | None, Option(help="Only those that came from this.")] = None,
    limit: Limit = 100,
    offset: Offset = 0,
) -> None:
    """List the tests. `afterwit tests` alone does the same."""
    call.print_page(call.bank.tests(text, status=status, source=source, limit=limit, offset=offset), _line)


@command(TESTS, "afterwit tests show 5d60cd2263")
def show(call: Call, test_id: TestId) -> None:
    """Show a test's demands and wordings. It shows all that an export of a wording would hold."""
    call.print(call.bank.test(test_id), _show)


@command(TESTS, 'afterwit tests add "When do you close?" --state "We close at 19:30."')
def add(
    call: Call,
    wordings: Annotated[list[str], Argument(metavar="QUESTION...", help="The question, in one wording or several.")],
    must_state: States = None,
    must_not_state: NotStates = None,
    must_call: Calls = None,
    must_not_call: NotCalls = None,
    must_follow: Follows = None,
    must_avoid: Avoids = None,
    route: Route = None,
    may_refuse: MayRefuse = None,
) -> None:
    """Add a test of your own."""
    call.print(call.bank_or_new.add_test(wordings, **_demands(locals())), _show)


@command(TESTS, 'afterwit tests edit 5d60cd2263 --state "We close at 20:00."')
def edit(
    call: Call,
    test_id: TestId,
    must_state: States = None,
    must_not_state: NotStates = None,
    must_call: Calls = None,
    must_not_call: NotCalls = None,
    must_follow: Follows = None,
    must_avoid: Avoids = None,
    route: Route = None,
    may_refuse: MayRefuse = None,
    add_wording: Annotated[list[str] | None, Option(metavar="QUESTION", help="Ask it so too. Repeatable.")] = None,
    remove_wording: Annotated[list[str] | None, Option(metavar="ID", help="Stop asking it so. Repeatable.")] = None,
) -> None:
    """Change a test. A flag replaces that demand, and an empty one takes it away."""
    wordings: dict[str, Any] = {"add_wordings": add_wording or [], "remove_wordings": remove_wording or []}
    call.print(call.bank.edit_test(test_id, **wordings, **_demands(locals())), _show)


def _demands(flags: dict[str, Any]) -> dict[str, Any]:
    lists = {name: [text for text in flags[name] if text.strip()] for name in _DEMANDS if flags[name] is not None}
    return lists | {name: flags[name] for name in ("route", "may_refuse") if flags[name] is not None}


@command(TESTS, "afterwit tests mute 5d60cd2263")
def mute(call: Call, test_id: TestId) -> None:
    """Stop running a test, and keep it."""
    test = call.bank.edit_test(test_id, muted=True)
    call.print(test, _line(test))


@command(TESTS, "afterwit tests unmute 5d60cd2263")
def unmute(call: Call, test_id: TestId) -> None:
    """Run a muted test again."""
    test = call.bank.edit_test(test_id, muted=False)
    call.print(test, _line(test))


@command(TESTS, "afterwit tests delete 5d60cd2263")
def delete(call: Call, test_id: TestId) -> None:
    """Delete a test. Its source does not make it again."""
    call.bank.delete_test(test_id)
    call.print({"id": test_id}, f"Deleted test {test_id}.")


@command(TESTS, "afterwit tests confirm 5d60cd2263")
def confirm(
    call: Call,
    test_ids: Annotated[list[str] | None, Argument(metavar="[ID...]", help="The tests' ids.")] = None,
    wording: Annotated[list[str] | None, Option(metavar="ID", help="Only this wording. Repeatable.")] = None,
    every: Annotated[bool, Option("--all", help="Every test.")] = False,
    undo: Annotated[bool, Option("--undo", help="Keep them in the bank again.")] = False,
) -> None:
    """Let real wordings be exported. Read them first with `show`, to see that they hold nothing of a user's."""
    if not (test_ids or wording or every):
        raise InvalidInput("Give the tests' ids, or --all.")
    count = call.bank.confirm_wordings(test_ids or None, wording_ids=wording or None, undo=undo)
    call.print({"wordings": count}, f"Wordings {'kept in the bank again' if undo else 'confirmed'}: {count}")


@command(TESTS, "afterwit tests reword")
def reword(call: Call) -> None:
    """Have the LLM reword users' questions. Then tests that had only real wordings can be exported."""
    with counting("Reworded {} of {} tests") as progress:
        count = call.bank.reword_tests(progress=progress)
    call.print({"tests": count}, f"Tests reworded: {count}")


@command(TESTS, "afterwit tests export afterwit-tests.yaml")
def export(
    call: Call,
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="Where to write it. Otherwise it is printed.")] = None,
    format: Annotated[Literal["afterwit", "promptfoo"], Option(help="For `afterwit test`, or promptfoo.")] = "afterwit",
) -> None:
    """Write the tests to one YAML file. Real wordings stay in the bank unless confirmed."""
    exported = call.bank.export_tests(format)
    if file:
        write_file(file, exported.text)
    if call.json:
        call.print(exported, "")
    elif not file:
        print(exported.text, end="")
    warn(f"Tests exported: {exported.tests}.")
    if exported.withheld_tests or exported.withheld_wordings:
        warn(
            f"Kept in the bank as users' words: tests {exported.withheld_tests}, wordings {exported.withheld_wordings}."
            f" See `afterwit tests confirm --help` and `afterwit tests reword --help`."
        )


@command(TESTS, "afterwit tests import afterwit-tests.yaml")
def import_(call: Call, file: Annotated[Path, Argument(help="A file of tests.")], encoding: Encoding = "utf-8") -> None:
    """Add a file's tests as your own. Those that the bank made itself are left as they are."""
    ids = call.bank_or_new.import_tests(file, encoding=encoding)
    call.print({"ids": ids}, f"Tests imported: {len(ids)}")


def _line(test: "Test") -> str:
    demanded = [*test.must_state, *test.must_call, *test.must_follow, *filter(None, [test.route])]
    right = f" → {shorten(demanded[0], 100)}" if demanded else ""
    return f"{test.id}  {test.status:<8}  {test.source:<10}  {shorten(test.input, 100)}{right}"


def _show(test: "Test") -> None:
    lesson = f" {test.lesson_id}" if test.lesson_id else ""
    say(f"{test.id}  {test.status}  from {test.source.replace('_', ' ')}{lesson}", bold=True)
    if test.outdated_by:
        say(f"You have since said: {test.outdated_by}", indent=2, hang=2)
    for name, label in _DEMANDS.items():
        for text in getattr(test, name):
            say(f"{label}: {text}", indent=2, hang=2)
    if test.route:
        say(f"Must take the branch: {test.route}", indent=2)
    say("May refuse." if test.may_refuse else "Must not refuse or evade.", indent=2)
    for wording in test.wordings:
        say(f"{wording.id}  {wording.origin:<9}  {wording.input}", indent=2, hang=23)
        before = [f"Earlier, {message.role}: {message.content}" for message in wording.history]
        wrong = [f"Wrong answer: {wording.wrong_answer}"] if wording.wrong_answer else []
        for line in [*before, *(f"Passage: {passage}" for passage in wording.context), *wrong]:
            say(line, indent=25, hang=2, dim=True)
