"""`resume`, `cases` and `case`. A case is one document on its way through checks and questions."""

import re
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from afterwit.cli import dialogue
from afterwit.cli.command import Call, Heading, command, group
from afterwit.cli.commands.erase import show_preview
from afterwit.cli.options import STDIN, By, DryRun, Encoding, Interactive, Limit, Offset, User, from_json, read_text
from afterwit.cli.terminal import say, warn, write_file
from afterwit.errors import InvalidInput
from afterwit.text.unicode import shorten

if TYPE_CHECKING:
    from afterwit.bank import Bank
    from afterwit.bank.types import Case, Change, ReadField

CASE = group(
    Heading.DOCUMENTS,
    "case",
    "Check a document with a pack, or show or answer its case.",
    "afterwit case show 3b8f1c9a04de",
)

_JOB_HEAD = re.compile(r"/work/\d+/(?:name|position|startDate|endDate)")
CaseId = Annotated[str, Argument(metavar="ID", help="The case's id, from `afterwit cases`.")]
Document = Annotated[Path, Argument(help="JSON (such as JSON Resume), YAML, Markdown, text, DOCX or PDF.")]
Goal = Annotated[str, Option(help="What the document is for, such as the job's description.")]
Answers = Annotated[Path | None, Option(help="A JSON list of {question, option, text}; - for standard input.")]
Out = Annotated[Path | None, Option(help="The folder to write to. The default is the current one.")]
Format = Annotated[str, Option(help="json or changes. A resume also has md and html.")]


@command(Heading.DOCUMENTS, 'afterwit resume cv.pdf --goal "Data engineer, Python and Airflow"')
def resume(
    call: Call,
    file: Document,
    goal: Goal = "",
    answers: Answers = None,
    out: Out = None,
    interactive: Interactive = None,
    user: User = None,
    by: By = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Check a resume, mend what it can, and ask you the rest. Run it again to go on where you stopped."""
    check(call, "resume", file, goal, answers, out, interactive, user, by, encoding)


@command(CASE, "afterwit case check resume cv.md")
def check(
    call: Call,
    pack: Annotated[str, Argument(help="The set of checks: resume, or one that you have installed.")],
    file: Document,
    goal: Goal = "",
    answers: Answers = None,
    out: Out = None,
    interactive: Interactive = None,
    user: User = None,
    by: By = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Check a file. Run it again to go on where you stopped."""
    talks = dialogue.is_wanted(interactive, call.json)
    case = _open_case(call, pack, file, goal, user, encoding)
    bank = call.bank_or_new
    if answers:
        loaded = from_json(read_text(answers), str(answers))
        case = bank.answer_case(case.id, loaded.get("answers", loaded) if isinstance(loaded, dict) else loaded, by=by)
    _print_case(call, case)
    if talks and case.questions:
        shown = case.done
        dialogue.talk(bank, lambda: bank.case(case.id).questions, by)
        say()
        case = bank.case(case.id)
        _show_progress(case, [change for change in case.done if change not in shown], call.flags)
    else:
        _show_questions(call, case)
    call.send_webhooks()
    _write_files(bank, case, file, out or Path())
    if case.questions and not call.json:
        say("Run the same command again to go on.", dim=True)


def _open_case(call: Call, pack: str, file: Path, goal: str, user: str | None, encoding: str) -> "Case":
    """The same file, text and goal give the same case."""
    from afterwit.bank.internal import case_before, file_text
    from afterwit.records import digest

    text = read_text(file, encoding) if file == STDIN else file_text(file, encoding)
    # The cases of one person's file share the start of their ids.
    family = digest(pack, str(file.resolve()), user)[:6]
    case_id = family + digest(family, text, goal.strip())[:6]
    earlier = None if file == STDIN else case_before(call.bank_or_new, case_id, family)
    case = call.bank_or_new.open_case(
        pack, text if file == STDIN else file, goal=goal, id=case_id, user=user, encoding=encoding
    )
    if earlier:
        warn(
            f"{file} or the goal has changed since case {earlier}, so a new case began. Earlier answers do not "
            "carry over, and the files written now replace that case's. "
            f"To see its changes: afterwit case export {earlier} --format changes{call.flags}"
        )
    return case


def _write_files(bank: "Bank", case: "Case", source: Path, folder: Path) -> None:
    from afterwit.bank.internal import case_formats

    stem = case.pack if source == STDIN else source.stem
    contents: dict[str, str | bytes] = {
        f"checked.{format}": bank.export_case(case.id, format) for format in ("json", *case_formats(case.pack))
    }
    own = bank.case_file(case.id)
    contents |= {f"checked{own.suffix}": own.content, "changes.md": bank.export_case(case.id, "changes")}
    for ending, content in contents.items():
        target = folder / f"{stem}.{ending}"
        if target.exists() and source.exists() and target.samefile(source):
            raise InvalidInput(f"{target} is the input itself, which is never overwritten. Choose another --out.")
        write_file(target, content)


@command(Heading.DOCUMENTS, "afterwit cases --limit 10")
def cases(call: Call, limit: Limit = 100, offset: Offset = 0) -> None:
    """List the documents that were checked, the latest first."""
    call.print_page(call.bank.cases(limit=limit, offset=offset), lambda case: f"{case.id}  {case.pack}  {case.summary}")


@command(CASE, "afterwit case show 3b8f1c9a04de")
def show(call: Call, case_id: CaseId) -> None:
    """Show what was done, and what is needed."""
    case = call.bank.case(case_id)
    _print_case(call, case)
    _show_questions(call, case)


@command(CASE, "afterwit case fields 3b8f1c9a04de")
def fields(call: Call, case_id: CaseId) -> None:
    """List how the document was read, with each field's path."""

    def show(field: "ReadField") -> None:
        say(f"{field.entry}, {field.label}: {shorten(field.value, 100) or '–'}  ({field.path})", hang=2)

    call.print_items(call.bank.case(case_id).fields, show, "This kind of document has no fields to correct.")


@command(CASE, 'afterwit case correct 3b8f1c9a04de /work/0/position "Analyst"')
def correct(
    call: Call,
    case_id: CaseId,
    path: Annotated[str, Argument(help="From `afterwit case fields`.")],
    value: Annotated[str, Argument(help="What it should be. Empty if there is no such field.")],
    by: By = None,
) -> None:
    """Correct a field that was misread."""
    case = call.bank.correct_case(case_id, path, value, by=by)
    _print_case(call, case)
    _show_questions(call, case)


@command(CASE, "afterwit case undo 3b8f1c9a04de 9e27a1")
def undo(call: Call, case_id: CaseId, change_id: Annotated[str, Argument(help="From `afterwit case show`.")]) -> None:
    """Take back a change."""
    _print_case(call, call.bank.undo_change(case_id, change_id))


@command(CASE, "afterwit case export 3b8f1c9a04de --format changes", json=False)
def export(call: Call, case_id: CaseId, format: Format = "json") -> None:
    """Print the document as it now stands, or its changes."""
    print(call.bank.export_case(case_id, format), end="")


@command(CASE, "afterwit case erase 3b8f1c9a04de --dry-run")
def erase(call: Call, case_id: CaseId, dry_run: DryRun = False) -> None:
    """Erase a case, with its questions and answers."""
    if dry_run:
        call.print(call.bank.preview_erasure(case_id=case_id), show_preview)
        return
    erased = call.bank.erase_case(case_id)
    call.drain(["purge"])
    call.print({"erased": erased}, f"Case {case_id} is erased.")


def _print_case(call: Call, case: "Case") -> None:
    call.print(case, lambda case: _show_progress(case, case.done, call.flags))
    if not call.json:
        _show_reading(case, call.flags)
    if case.notices and not call.json:
        say("\n".join(case.notices), indent=2, hang=2)


def _show_reading(case: "Case", flags: str) -> None:
    if case.goal:
        say(f"Goal: {shorten(case.goal, 300)}", hang=6)
    for requirement in case.requirements:
        shown = f"met: “{requirement.evidence}”" if requirement.met else "not shown"
        say(f"{requirement.text}: {shown}", indent=2, hang=2, dim=requirement.met)
    if case.text:
        jobs = groupby((field for field in case.fields if _JOB_HEAD.fullmatch(field.path)), lambda field: field.entry)
        for entry, fields in jobs:
            say(f"{entry}: {' | '.join(field.value or '?' for field in fields)}", indent=2, hang=2, dim=True)
        say(f"To see or correct how it was read: afterwit case fields {case.id}{flags}", indent=2, dim=True)


def _show_progress(case: "Case", changes: list["Change"], flags: str) -> None:
    say(f"Case {case.id}. {case.summary}", bold=True)
    for change in changes:
        say(f"{change.id}  {change.text}", indent=2, hang=2)
        say("\n".join(passage.whole() for passage in change.passages), indent=6, hang=2, dim=True)
    if changes:
        say(f"To take one back: afterwit case undo {case.id} ID{flags}", indent=2, dim=True)
    for line in case.left:
        say(line, indent=2, hang=2, fg="yellow")


def _show_questions(call: Call, case: "Case") -> None:
    if case.questions and not call.json:
        say()
        for question in case.questions:
            dialogue.show_question(question)
        say(f'Answer with: afterwit answer ID "your text"{call.flags}, or --option KEY')
