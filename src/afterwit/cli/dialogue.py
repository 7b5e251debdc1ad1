"""Shows questions, and goes through them with a person, at a terminal or from a script's standard input."""

import re
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from afterwit.cli.terminal import say, warn
from afterwit.errors import Conflict, InvalidInput
from afterwit.text.unicode import plain, shorten

if TYPE_CHECKING:
    from afterwit.bank import Bank
    from afterwit.bank.types import Answer, Lesson, OnConflict, Question, Quote

_INSTRUCTIONS = "Type an option's number, or your own answer. Enter skips, u takes the last one back, and q stops."
_ON_CONFLICT: dict[str, "OnConflict"] = {"r": "replace", "b": "keep"}
_KEPT_AS = {
    "knowledge": "Kept as a fact",
    "note": "Added to guidance",
    "example": "Kept as an example",
    "route": "Routed to",
}


def show_question(question: "Question", *, numbered: bool = False) -> None:
    say(f"{question.id}  {question.text}", hang=12, bold=True)
    if question.severity:
        of_fault = f" Its runs: afterwit traces --fault {question.fault_id}" if question.fault_id else ""
        say(f"Severity: {question.severity}.{of_fault}", indent=4, fg="red" if question.severity == "high" else None)
    show_quotes(question.quotes)
    if question.replay:
        say(question.replay.summary, indent=4, dim=True)
    if question.held_by:
        say(f"Lesson {question.held_by} may have answered this.", indent=4, dim=True)
    if question.unread:
        say(question.unread, indent=4, fg="yellow")
    width = 3 if numbered else 10
    for number, option in enumerate(question.options, 1):
        say(f"{number if numbered else option.key:<{width}}{option.label}", indent=2, hang=width)
        say(option.effect, indent=2 + width, dim=True)
    say()


def show_quotes(quotes: Sequence["Quote"]) -> None:
    for quote in quotes:
        line = f"“{shorten(quote.quote, 160)}”"
        if quote.asked and quote.asked not in quote.quote:
            line = f"“{shorten(quote.asked, 100)}” → {line}"
        if source := quote.trace_id or quote.document_id:
            line += f" ({shorten(source, 60)})"
        say(line, indent=4, hang=2, dim=True)
        if quote.comment:
            say(f"The user said: “{shorten(quote.comment, 200)}”", indent=6, dim=True)


def effect_of(answer: "Answer", question: "Question") -> str:
    if answer.lesson:
        retired = f" It replaces the lesson {', '.join(answer.replaced)}." if answer.replaced else ""
        return f"{_KEPT_AS[answer.lesson]}: {answer.text}{retired}"
    chosen = next(option for option in question.options if option.key == answer.option)
    return f"Answered: {answer.text}" if chosen.manual else chosen.effect


def standing(lesson: "Lesson") -> str:
    return (lesson.unused or lesson.status).replace("_", " ")


def warn_of_redaction(typed: str | None, kept: str | None) -> None:
    if typed and kept and kept.count("[REDACTED:") > typed.count("[REDACTED:"):
        warn("Memory Defense has changed your words. To keep them, allow that kind in the bank's memory_defense.")


def give(bank: "Bank", question_id: str, text: str | None, **given: Any) -> "Answer | None":
    """An answer that contradicts an earlier one is kept only if the person says so."""
    try:
        return bank.answer(question_id, text, on_conflict="refuse", **given)
    except Conflict as error:
        if bank.question(question_id).status != "open":
            raise
        say(str(error), fg="yellow")
    meant = _ON_CONFLICT.get(_read("Replace it (r), keep both (b), or go back (Enter)? ") or "")
    return bank.answer(question_id, text, on_conflict=meant, **given) if meant else None


def is_wanted(interactive: bool | None, json: bool) -> bool:
    if interactive and json:
        raise InvalidInput("A dialogue cannot be printed as JSON. Leave out --interactive or --json.")
    if interactive is not None:
        return interactive
    return sys.stdin.isatty() and sys.stdout.isatty() and not json


def _read(prompt: str) -> str | None:
    try:
        return input(prompt).strip()
    except (EOFError, KeyboardInterrupt):
        say()
        return None


def agrees(question: str) -> bool:
    return (_read(f"{question} [y/N] ") or "").casefold() in ("y", "yes")


def talk(bank: "Bank", open_questions: Callable[[], list["Question"]], by: str | None) -> None:
    """The questions are read again after each answer, which may settle others or raise new ones."""
    skipped: set[str] = set()
    answered: list[Answer] = []
    if open_questions():
        say(_INSTRUCTIONS, dim=True)
    while left := [question for question in open_questions() if question.id not in skipped]:
        question = left[0]
        say()
        show_question(question, numbered=True)
        typed = _read("> ")
        if typed in (None, "q"):
            return
        try:
            if not typed:
                skipped.add(question.id)
            elif typed == "u":
                _take_back(bank, answered)
            elif answer := _answer(bank, question, typed, by):
                answered.append(answer)
        except (InvalidInput, Conflict) as error:
            say(str(error), fg="red")


def _take_back(bank: "Bank", answered: list["Answer"]) -> None:
    if not answered:
        say("There is nothing to take back.")
        return
    last = answered.pop()
    bank.undo(last.question_id, answered_at=last.answered_at)
    say("That is taken back.")


def _answer(bank: "Bank", question: "Question", typed: str, by: str | None) -> "Answer | None":
    """None if the person backs out at a second prompt."""
    by_key = {option.key: option for option in question.options}
    by_number = {str(number): option for number, option in enumerate(question.options, 1)}
    option = (by_key | by_number).get(plain(typed).rstrip(".)"))
    # "2" may be the second option, or two years.
    if option and not option.manual and typed.isdigit() and re.search("number of|年数", question.options[-1].label):
        meant = _read(f"Option {typed} (o), or the number {typed} (n)? ")
        if meant == "n":
            option = None
        elif meant != "o":
            return None
    if not option and question.kind == "approval":
        raise InvalidInput("Choose an option by its number. No words of your own count as a yes or a no.")
    text = None if option else typed
    if option and (option.manual or option.key == "reject"):
        text = _read("Your answer: " if option.manual else "Your reason, if any: ")
        if text is None or (option.manual and not text):
            return None
    if answer := give(bank, question.id, text or None, option=option.key if option else "manual", by=by):
        say(effect_of(answer, question), fg="green")
        warn_of_redaction(text, answer.text)
    return answer
