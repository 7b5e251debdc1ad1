"""The inbox's page."""

from typing import Any

from fastapi import Response

from afterwit.bank.types import MANUAL, Question
from afterwit.errors import Conflict, InvalidInput, NotFound
from afterwit.server.console.visit import Done, Visit, Way, screen


@screen("inbox")
def inbox(v: Visit) -> Response:
    found = v.bank.inbox(everything=bool(v.get("all")), **v.paged)
    chosen = v["about"] or v.get("id")
    try:
        question = v.bank.question(chosen) if chosen else next(iter(found), None)
    except NotFound:
        english = "That question is gone. It may have joined another on the same matter, or lost its runs."
        v.error, v.status = v.t(english, "该问题已不存在，可能已并入同一事项的另一个问题，或其运行已被清除。"), 404
        question = next(iter(found), None)
    ids = [listed.id for listed in found]
    place = ids.index(question.id) if question and question.id in ids else None
    return v.show("inbox", inbox=found, question=question, place=place)


def choice(v: Visit, question: Question) -> dict[str, str | None]:
    """A question's two fields. Words alone are the manual option, and a refusal takes them as its reason."""
    option, text = v[f"option-{question.id}"] or MANUAL, v[f"text-{question.id}"].strip()
    v.expect(f"seen-{question.id}", [(choice.key, choice.text) for choice in question.options], unless=option == MANUAL)
    if option == MANUAL and not text:
        raise InvalidInput(v.t("Choose an option, or type your own answer.", "请选择一个选项，或输入您自己的答案。"))
    if text and option != MANUAL and (question.kind, option) != ("approval", "reject"):
        english = "The option that you chose would not use what you typed. Choose the last option, or clear your text."
        raise InvalidInput(v.t(english, "所选的选项不会用到您输入的内容。请改选最后一个选项，或清空输入框。"))
    return {"option": option, "text": text or None}


@inbox.action
def answer(v: Visit) -> Done:
    question = v.bank.question(v["about"])
    given = choice(v, question)
    if question.kind != "approval":
        v.expect_whole(given["text"])
    on_conflict: Any = v["on_conflict"] or "refuse"
    try:
        kept = v.bank.answer(
            question.id, given["text"], option=given["option"] or MANUAL, by=v.by, on_conflict=on_conflict
        )
    except Conflict:
        if v.bank.question(question.id).status == "open":
            replace = Way("on_conflict", "replace", v.t("Replace the earlier answer", "取代之前的回答"))
            v.ways = [replace, Way("on_conflict", "keep", v.t("Both hold", "两者都成立"))]
        raise
    left = v.bank.inbox(everything=bool(v.get("all")), **v.paged)
    # An answer that cannot stand alone is followed by the question of its topic.
    following = next((waiting.id for waiting in left if waiting.kind == "topic" or waiting.id == v["next"]), None)
    return Done("answered", v.here(id=following), question.id, kept.answered_at.isoformat())


@inbox.action
def undo(v: Visit) -> Done:
    v.bank.undo(v["about"], answered_at=v["answered_at"] or None)
    return Done("reopened", v.here(id=v["about"]))
