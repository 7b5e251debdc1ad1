"""Lessons, and the suggestions beside them."""

from typing import Any

from fastapi import Response

from afterwit.server.console.visit import PER_PAGE, Done, Visit, screen


@screen("lessons")
def lessons(v: Visit) -> Response:
    usual = ("proposed", "approved") if v.bank.lessons(status="proposed", limit=1) else ("approved", "proposed")
    status: Any = v.get("status", *usual, "retired", "rejected")
    found = v.bank.lessons(status=status, limit=PER_PAGE + 1, offset=v.paged["offset"])
    return v.show("lessons", status=status, lessons=found[:PER_PAGE], more=len(found) > PER_PAGE)


def _content(v: Visit) -> dict[str, Any]:
    v.expect_whole(v["text"], v["topic"], v["keywords"])
    return {"text": v["text"], "topic": v["topic"], "keywords": v["keywords"], "by": v.by}


@screen("new-lesson")
def new(v: Visit) -> Response:
    return v.show("new_lesson")


@new.action
def add(v: Visit) -> Done:
    kind: Any = v["kind"]
    added = v.bank.add_lesson(kind, approve=v["approve"] != "no", **_content(v))
    return Done("approved" if added.status == "approved" else "saved", v.url("lesson", id=added.id))


@screen("lesson")
def lesson(v: Visit) -> Response:
    found = v.bank.lesson(v.get("id"))
    return v.show("lesson", lesson=found, tests=v.bank.tests(lesson_id=found.id))


@lesson.action
def edit(v: Visit) -> Done:
    content = _content(v)
    now = v.bank.lesson(v.get("id"))
    if not content["topic"] and now.asked:  # whose field starts empty
        del content["topic"]
    if content["keywords"] == ", ".join(now.keywords):  # one of which may hold a comma
        del content["keywords"]
    v.bank.edit_lesson(v.get("id"), based_on=v["based_on"] or None, **content)
    return Done("saved")


@lesson.action
def restore(v: Visit) -> Done:
    version: Any = v["about"]
    v.bank.edit_lesson(v.get("id"), version=version, based_on=v["based_on"] or None, by=v.by)
    return Done("saved")


@lesson.action
def approve(v: Visit) -> Done:
    now = v.bank.lesson(v.get("id"))
    v.expect("about", [now.text, now.topic, now.keywords])
    return Done("saved" if v.bank.approve_lesson(v.get("id"), by=v.by).unused else "approved")


@lesson.action
def reject(v: Visit) -> Done:
    v.bank.reject_lesson(v.get("id"), by=v.by)
    return Done("rejected")


@lesson.action
def retire(v: Visit) -> Done:
    now = v.bank.lesson(v.get("id"))
    v.expect("about", [now.text, now.topic, now.keywords])
    v.bank.retire_lesson(v.get("id"))
    return Done("retired")


@lesson.action
def replay(v: Visit) -> Done:
    v.bank.replay(v.get("id"))
    return Done("replayed")


@screen("suggestions")
def suggestions(v: Visit) -> Response:
    page = v.bank.suggestions(**v.paged)
    return v.show("suggestions", page=page, asked=[v.bank.get_trace(suggestion.trace_id).input for suggestion in page])
