"""Goes through questions with a person, at a terminal or from a script's standard input."""

import re
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from afterwit.cli import show
from afterwit.cli.common import say
from afterwit.errors import Conflict, InvalidInput
from afterwit.text.unicode import plain

if TYPE_CHECKING:
    from afterwit.bank import Bank
    from afterwit.inbox.records import Question

Interactive = Annotated[
    bool | None,
    typer.Option("--interactive/--no-interactive", "-i", help="Ask in turn. The default is to, at a terminal."),
]


def is_wanted(interactive: bool | None, json: bool) -> bool:
    if interactive and json:
        raise InvalidInput("A dialogue cannot be printed as JSON. Leave out --interactive or --json.")
    return sys.stdin.isatty() and sys.stdout.isatty() and not json if interactive is None else interactive


def _read(prompt: str) -> str | None:
    try:
        return input(prompt).strip()
    except (EOFError, KeyboardInterrupt):
        say()
        return None


def agrees(question: str) -> bool:
    return (_read(f"{question} [y/N] ") or "").casefold() in ("y", "yes")


def talk(store: "Bank", current: Callable[[], list["Question"]], by: str | None) -> None:
    """The questions are read again after each answer, which may settle others or raise new ones."""
    skipped: set[str] = set()
    answered: list[str] = []
    if current():
        say(
            "Type an option's number, or your own answer. Enter skips, u takes the last one back, and q stops.",
            dim=True,
        )
    while question := next((each for each in current() if each.id not in skipped), None):
        say()
        show.question(question, numbered=True)
        typed = _read("> ")
        if typed in (None, "q"):
            return
        try:
            if not typed:
                skipped.add(question.id)
            elif typed == "u":
                say("That is taken back." if answered else "There is nothing to take back.")
                if answered:
                    store.undo(answered.pop())
            elif _answer(store, question, typed, by):
                answered.append(question.id)
        except (InvalidInput, Conflict) as error:
            say(str(error), fg="red")


def _answer(store: "Bank", question: "Question", typed: str, by: str | None) -> bool:
    options = {str(number): each for number, each in enumerate(question.options, 1)}
    option = ({each.key: each for each in question.options} | options).get(plain(typed).rstrip(".)"))
    # "2" may be the second option, or two years.
    if option and not option.manual and typed.isdigit() and re.search("number of|年数", question.options[-1].label):
        meant = _read(f"Option {typed} (o), or the number {typed} (n)? ")
        if meant not in ("o", "n"):
            return False
        option = option if meant == "o" else None
    if not option and question.kind == "approval":
        raise InvalidInput("Choose an option by its number. No words of your own count as a yes or a no.")
    text = None if option else typed
    if option and (option.manual or option.key == "reject"):
        text = _read("Your answer: " if option.manual else "Your reason, if any: ")
        if text is None or (option.manual and not text):
            return False
    given = store.answer(question.id, text or None, option=option.key if option else "manual", by=by)
    say(show.answered(given, question), fg="green")
    return True
