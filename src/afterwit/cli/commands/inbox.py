"""`inbox`, `answer` and `undo`."""

from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from afterwit.cli import dialogue
from afterwit.cli.command import Call, Heading, command
from afterwit.cli.options import By, Interactive, QuestionId
from afterwit.cli.terminal import print_json, say, warn

if TYPE_CHECKING:
    from afterwit.bank.types import Answer, Question

OnConflict = Literal["keep", "refuse", "replace"]
_ON_CONFLICT = "What to do if it contradicts an earlier answer. At a terminal you are asked, and otherwise both stay."


@command(Heading.START, "afterwit inbox --by Ana")
def inbox(
    call: Call,
    everything: Annotated[bool, Option("--all", help="Show those that are held back too.")] = False,
    interactive: Interactive = None,
    announce: Annotated[bool, Option("--announce", help="Send today's questions to the webhooks.")] = False,
    by: By = None,
) -> None:
    """Answer the questions that wait for you, so the app learns. In a pipe, it lists them."""
    talks = dialogue.is_wanted(interactive, call.json) and not announce
    if announce:
        warn(f"Questions announced: {call.bank.announce()}")
        call.send_webhooks()

    def open_questions() -> list["Question"]:
        call.drain(["group", "clear"])
        return call.bank.inbox(everything=everything).items

    inbox = call.bank.inbox(everything=everything)
    if call.json:
        print_json(inbox)
        return
    if inbox.done:
        _show_settled(inbox.done, call.flags)
    if talks:
        dialogue.talk(call.bank, open_questions, by)
        inbox = call.bank.inbox(everything=everything)
    if inbox.items and talks:
        say(f"Questions left for later: {len(inbox)}.")
    elif inbox.items:
        for question in inbox:
            dialogue.show_question(question)
        say(f'Answer with: afterwit answer ID "your text"{call.flags}')
        say(f"         or: afterwit answer ID --option KEY{call.flags}")
    elif not inbox.waiting:
        say("No question waits for you.")
    if inbox.waiting:
        say(f"{inbox.waiting} more are held back for another day. --all shows them.")
    if pending := call.bank.stats().pending_operations:
        say(f"Background jobs to do: {pending}. `afterwit worker --drain{call.flags}` does them.", dim=True)


def _show_settled(questions: list["Question"], flags: str) -> None:
    say(f"Settled without you. To take one back: afterwit undo ID{flags}", bold=True)
    for question in questions:
        say(f"{question.id}  {question.text}", indent=2, hang=12)
        if question.answer and question.answer.text:
            say(f"Answered from evidence: {question.answer.text}", indent=14, dim=True)
        else:
            reference = next((option.text for option in question.options if option.key == "reference"), "")
            say(f"Memory already says: {reference}", indent=14, dim=True)
    say()


@command(Heading.LESSONS, 'afterwit answer de56ae42a3 "The pool closes at 21:00."')
def answer(
    call: Call,
    question_id: QuestionId,
    text: Annotated[str | None, Argument(help="Your own answer, or an approval's reason.")] = None,
    option: Annotated[str, Option(metavar="KEY", help="An option, in place of your own answer.")] = "manual",
    topic: Annotated[str | None, Option(help="What a bare answer is about. Any user may be shown it.")] = None,
    on_conflict: Annotated[OnConflict | None, Option(help=_ON_CONFLICT)] = None,
    by: By = None,
) -> None:
    """Answer one question from the inbox. It takes effect at once."""
    given: dict[str, Any] = {"option": option, "by": by, "topic": topic}
    if on_conflict or not dialogue.is_wanted(None, call.json):
        answer: Answer | None = call.bank.answer(question_id, text, on_conflict=on_conflict or "keep", **given)
    else:
        answer = dialogue.give(call.bank, question_id, text, **given)
    if not answer:
        warn("Nothing was kept.")
        return
    dialogue.warn_of_redaction(text, answer.text)
    for earlier in map(call.bank.lesson, answer.contradicts):
        warn(f"This contradicts the lesson {earlier.id}, “{earlier.text}”. Retire that one if it no longer holds.")
    question = call.bank.question(question_id)
    call.send_webhooks()
    call.drain(["reword", *_settling(answer.option)])
    follow_ups = [waiting for waiting in call.bank.inbox() if waiting.kind == "topic"] if answer.lesson else []
    call.print(answer, dialogue.effect_of(answer, question))
    if not call.json:
        if follow_ups:
            say()
            dialogue.show_question(follow_ups[-1])
        say(f"To take it back: afterwit undo {question_id}{call.flags}", dim=True)


def _settling(option: str) -> list[str]:
    """The jobs by which an answer reaches other questions and past runs."""
    return ["group", "clear", "review", "cluster"] if option == "app" else ["group"]


@command(Heading.LESSONS, "afterwit undo de56ae42a3")
def undo(call: Call, question_id: QuestionId) -> None:
    """Take back an answer, and open its question again."""
    earlier = call.bank.question(question_id).answer
    call.bank.undo(question_id)
    call.drain(_settling(earlier.option if earlier else ""))
    call.print({"id": question_id}, f"Question {question_id} is open again.")
