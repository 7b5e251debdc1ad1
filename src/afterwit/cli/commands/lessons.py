"""`lessons`, `lesson` and `suggestions`."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from afterwit.cli.command import Call, Heading, command, group
from afterwit.cli.commands.traces import advice
from afterwit.cli.dialogue import show_quotes, standing, warn_of_redaction
from afterwit.cli.options import By, Limit, Offset
from afterwit.cli.terminal import heading, say
from afterwit.text.unicode import shorten

if TYPE_CHECKING:
    from afterwit.bank.types import Dossier, Lesson, Replay

LESSON = group(Heading.LESSONS, "lesson", "Show, add, edit or approve one lesson.", "afterwit lesson show 5d60cd2263")

Kind = Literal["knowledge", "note", "example", "route"]
Status = Literal["proposed", "approved", "rejected", "retired"]
LessonId = Annotated[str, Argument(metavar="ID", help="The lesson's id, from `afterwit lessons`.")]
Topic = Annotated[str | None, Option(help="A query like those that it is for.")]
Live = Annotated[bool, Option("--live", help="Call your real app, at AFTERWIT_REPLAY_URL.")]
_KEYWORDS = Option("--keyword", metavar="WORD", help="It fits any query that holds this. Repeatable.")
Keywords = Annotated[list[str] | None, _KEYWORDS]


@command(Heading.LESSONS, "afterwit lessons --status proposed")
def lessons(
    call: Call,
    status: Annotated[Status | None, Option(help="Only those in this state.")] = None,
    kind: Annotated[Kind | None, Option(help="Only those of this kind.")] = None,
) -> None:
    """List the changes learned from faults, proposed ones too."""
    if_none = "There is no such lesson." if status or kind else "There is no lesson yet."
    call.print_items(call.bank.lessons(status=status, kind=kind), _show_lesson, if_none)


@command(Heading.LESSONS, "afterwit suggestions --limit 10")
def suggestions(call: Call, limit: Limit = 100, offset: Offset = 0) -> None:
    """List the reviews' advice to you, and how often each came up."""
    page = call.bank.suggestions(limit=limit, offset=offset)
    call.print_page(page, lambda suggestion: f"{suggestion.count:>5}  {advice(suggestion)}")


@command(LESSON, "afterwit lesson show 5d60cd2263")
def show(call: Call, lesson_id: LessonId) -> None:
    """Show a lesson's evidence, versions, replay and effect."""
    from afterwit.bank.internal import replay_without_llm

    lesson = call.bank.lesson(lesson_id)
    if not lesson.replay and lesson.status == "proposed" and not call.host.is_remote:
        replay_without_llm(call.bank, lesson_id)
        lesson = call.bank.lesson(lesson_id)
    call.print(lesson, _show_details)


@command(LESSON, 'afterwit lesson add note "Give the booking number." --keyword refund')
def add(
    call: Call,
    kind: Annotated[Kind, Argument(help="A fact, a note for the prompt, a good answer, or a branch to take.")],
    text: Annotated[str, Argument(help="The fact, the note, the good answer, or the branch's name.")],
    topic: Topic = None,
    keywords: Keywords = None,
    approve: Annotated[bool, Option(help="Without, it is only proposed, so that you can replay it first.")] = True,
    by: By = None,
) -> None:
    """Put a lesson of your own into effect."""
    lesson = call.bank_or_new.add_lesson(kind, text, topic=topic, keywords=keywords, by=by, approve=approve)
    warn_of_redaction(text, lesson.text)
    call.print(lesson, _show_lesson)


@command(LESSON, 'afterwit lesson edit 5d60cd2263 "Cancelling is free for 48 hours."')
def edit(
    call: Call,
    lesson_id: LessonId,
    text: Annotated[str | None, Argument(help="Its new text.")] = None,
    topic: Topic = None,
    keywords: Keywords = None,
    version: Annotated[int | None, Option(help="Bring this earlier version back.")] = None,
    based_on: Annotated[str | None, Option(metavar="REVISION", help="Refuse if it has changed since this.")] = None,
    by: By = None,
) -> None:
    """Change a lesson. An empty --topic or --keyword takes that away."""
    if keywords is not None:
        keywords = [keyword for keyword in keywords if keyword.strip()]
    lesson = call.bank.edit_lesson(
        lesson_id, text, topic=topic, keywords=keywords, version=version, based_on=based_on, by=by
    )
    warn_of_redaction(text, lesson.text)
    call.print(lesson, _show_lesson)


@command(LESSON, "afterwit lesson approve 5d60cd2263 --by Ana")
def approve(call: Call, lesson_id: LessonId, by: By = None) -> None:
    """Put a proposed, rejected or retired lesson into effect."""
    call.print(call.bank.approve_lesson(lesson_id, by=by), _show_lesson)


@command(LESSON, "afterwit lesson reject 5d60cd2263")
def reject(call: Call, lesson_id: LessonId, by: By = None) -> None:
    """Turn a proposed lesson down."""
    call.print(call.bank.reject_lesson(lesson_id, by=by), _show_lesson)


@command(LESSON, "afterwit lesson retire 5d60cd2263")
def retire(call: Call, lesson_id: LessonId) -> None:
    """Take a lesson out of effect."""
    call.print(call.bank.retire_lesson(lesson_id), _show_lesson)


@command(LESSON, "afterwit lesson replay 5d60cd2263")
def replay(call: Call, lesson_id: LessonId, live: Live = False) -> None:
    """Try a lesson on past runs, with it and without."""
    call.print(call.bank.replay(lesson_id, live=live), _show_replay)


def _show_lesson(lesson: "Lesson") -> None:
    topic = f"asked: {lesson.asked}" if lesson.asked else lesson.topic
    fits = " | ".join(filter(None, [topic, ", ".join(lesson.keywords)]))
    text = f"[{fits}] {lesson.text}" if fits else lesson.text
    say(f"{lesson.id}  {lesson.status:<8}  {lesson.kind:<9}  {text}", hang=33)
    if lesson.unused:
        say(f"Not given to the app: {standing(lesson)}.", indent=33, fg="yellow")


def _show_details(lesson: "Dossier") -> None:
    _show_lesson(lesson)
    show_quotes(lesson.quotes)
    for version in lesson.versions:
        say(f"Version {version.version}, {version.at:%Y-%m-%d} by {version.by}: {version.text}", indent=2, hang=2)
    if lesson.effect:
        heading(lesson.effect.summary)
        say(f"Before: {lesson.effect.before}. Since: {lesson.effect.after}.", indent=2)
    if lesson.replay:
        say()
        _show_replay(lesson.replay)


def _show_replay(replay: "Replay") -> None:
    say(replay.summary, bold=True)
    for run in replay.runs:
        outcome = run.outcome.replace("_", " ")
        say(f"{outcome:<13}{shorten(run.trace_id, 60)} ({'faulty' if run.faulty else 'no finding'})", indent=2)
        for name, text in {"Without": run.without_lesson, "With": run.with_lesson, "Why": run.reason}.items():
            if text:
                say(f"{name}: {shorten(text, 200)}", indent=15, hang=2, dim=True)
