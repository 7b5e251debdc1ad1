"""Commands for the inbox."""

from typing import Annotated

import typer

from afterwit.cli import dialogue, show
from afterwit.cli.common import BankName, By, Db, Json, deliver, opened, print_json, say, warn
from afterwit.cli.dialogue import Interactive

app = typer.Typer()

QuestionId = Annotated[str, typer.Argument(metavar="ID", help="The question's id, from `afterwit inbox`.")]


@app.command()
def inbox(
    everything: Annotated[bool, typer.Option("--all", help="Show those that are held back too.")] = False,
    interactive: Interactive = None,
    announce: Annotated[bool, typer.Option("--announce", help="Send today's questions to the webhooks.")] = False,
    by: By = None,
    db: Db = None,
    bank: BankName = None,
    json: Json = False,
) -> None:
    """Go through the questions that wait for you. In a pipe, it lists them."""
    talks, options = dialogue.is_wanted(interactive, json) and not announce, show.flags(db, bank)
    with opened(db, bank, existing=True) as store:
        if announce:
            warn(f"Questions announced: {store.announce()}")
            deliver(store)
        found = store.inbox(everything=everything)
        if json:
            return print_json(found)
        if found.done:
            say(f"Settled without you. To take one back: afterwit undo ID{options}", bold=True)
            for question in found.done:
                show.settled(question)
            say()
        if talks:
            dialogue.talk(store, lambda: store.inbox(everything=everything).items, by)
            found = store.inbox(everything=everything)
        pending = store.stats().pending_operations
    for question in [] if talks else found:
        show.question(question)
    if found.items and talks:
        say(f"Questions left for later: {len(found)}.")
    elif found.items:
        say(f'Answer with: afterwit answer ID "your text"{options}')
        say(f"         or: afterwit answer ID --option KEY{options}")
    elif not found.waiting:
        say("No question waits for you.")
    if found.waiting:
        say(f"{found.waiting} more are held back for another day. --all shows them.")
    if pending:
        say(f"Background jobs to do: {pending}. `afterwit worker --drain{options}` does them.", dim=True)
    return None


@app.command()
def answer(
    question_id: QuestionId,
    text: Annotated[str | None, typer.Argument(help="Your own answer, or an approval's reason.")] = None,
    option: Annotated[str, typer.Option(metavar="KEY", help="An option, in place of your own answer.")] = "manual",
    topic: Annotated[str | None, typer.Option(help="What a bare answer is about. Any user may be shown it.")] = None,
    by: By = None,
    db: Db = None,
    bank: BankName = None,
    json: Json = False,
) -> None:
    """Answer a question. What it teaches takes effect at once."""
    with opened(db, bank, existing=True) as store:
        given = store.answer(question_id, text, option=option, by=by, topic=topic)
        question = store.question(question_id)
        deliver(store)
        store._drain(["reword"])
        following = [each for each in store.inbox() if each.kind == "topic"] if given.lesson else []
    if json:
        return print_json(given)
    say(show.answered(given, question))
    for each in following[-1:]:
        say()
        show.question(each)
    return say(f"To take it back: afterwit undo {question_id}{show.flags(db, bank)}", dim=True)


@app.command()
def undo(question_id: QuestionId, db: Db = None, bank: BankName = None, json: Json = False) -> None:
    """Take back an answer, and open its question again."""
    with opened(db, bank, existing=True) as store:
        store.undo(question_id)
    print_json({"id": question_id}) if json else say(f"Question {question_id} is open again.")
