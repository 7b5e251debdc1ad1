"""Resumes and other cases: upload, answer, see the changes, download."""

import re
from itertools import groupby

from fastapi import Response

from afterwit.errors import InvalidInput
from afterwit.server.console.inbox import choice
from afterwit.server.console.visit import Done, Visit, download, screen

# The fields that a page offers to correct.
_HEAD = re.compile(
    r"/basics/(?:name|email|phone)|/(?:work|education|projects)/\d+/(?:name|position|institution|studyType|area|entity|\w+Date)"
)


@screen("cases")
def cases(v: Visit) -> Response:
    return v.show("cases", page=v.bank.cases(**v.paged))


@cases.action
def upload(v: Visit) -> Done:
    opened = v.bank.open_case("resume", v.upload(), goal=v["goal"], encoding=v["encoding"] or "utf-8")
    return Done("checked", v.url("case", id=opened.id))


@screen("case")
def case(v: Visit) -> Response:
    found = v.bank.case(v.get("id"))
    heads = [field for field in found.fields if _HEAD.fullmatch(field.path)]
    entries = {entry: list(own) for entry, own in groupby(heads, lambda field: field.entry)}
    preview = v.bank.export_case(found.id, "md") if found.pack == "resume" else None
    return v.show(
        "case",
        case=found,
        entries=entries,
        preview=preview,
        suffix=v.bank.case_file(found.id).suffix if found.text else None,
    )


@case.action
def correct(v: Visit) -> Done:
    """Each of an entry's fields that was changed on the page."""
    typed = {name.removeprefix("field-"): value for name, value in v.form.items() if name.startswith("field-")}
    changed = {path: value for path, value in typed.items() if value.strip() != v[f"was-{path}"].strip()}
    for path, value in changed.items():
        v.bank.correct_case(v.get("id"), path, value, by=v.by)
    return Done("saved" if changed else "unchanged")


@case.action
def answer(v: Visit) -> Done:
    questions = v.bank.case(v.get("id")).questions
    touched = [question for question in questions if v[f"option-{question.id}"] or v[f"text-{question.id}"].strip()]
    if not touched:
        raise InvalidInput(v.t("Answer at least one question.", "请至少回答一个问题。"))
    answers = [{"question": question.id, **choice(v, question)} for question in touched]
    left = v.bank.answer_case(v.get("id"), answers, by=v.by).questions
    return Done("unread" if any(question.unread for question in left) else "saved")


@case.action
def undo(v: Visit) -> Done:
    v.bank.undo_change(v.get("id"), v["about"])
    return Done("undone")


@screen("download")
def result(v: Visit) -> Response:
    found, format = v.bank.case(v.get("id")), v.get("format", "json", "md", "html", "changes", "own")
    if format == "own":
        file = v.bank.case_file(found.id)
        return download(found.pack + file.suffix, file.content)
    name = f"{found.pack}-changes.md" if format == "changes" else f"{found.pack}.{format}"
    return download(name, v.bank.export_case(found.id, format))
