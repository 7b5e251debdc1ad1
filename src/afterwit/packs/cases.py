"""Opens, answers, reads and erases cases. A case never reads memory or writes to it, so it serves only its person."""

import hashlib
import json
import re
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection, Row, func, select

from afterwit.context import Context
from afterwit.errors import Conflict, InvalidInput, NotFound, Unreadable
from afterwit.inbox import decisions, questions
from afterwit.inbox.records import Answer, Choice
from afterwit.inbox.wording import say
from afterwit.packs import case_state, presentation, registry, rounds, views
from afterwit.packs.models import Models
from afterwit.packs.pack import Scan
from afterwit.packs.presentation import CaseFile, Upload
from afterwit.packs.records import Case, CaseAnswers, CaseSummary, Correction, Opening
from afterwit.packs.rounds import Sitting
from afterwit.records import Page, Paged, digest, new_id
from afterwit.store import schema
from afterwit.store.schema import cases
from afterwit.text.markdown import escape
from afterwit.text.unicode import language


def _find(ctx: Context, conn: Connection, name: str) -> Row[Any] | None:
    return conn.execute(select(cases).where(cases.c.bank == ctx.bank, cases.c.name == name)).first()


def row_of(ctx: Context, conn: Connection, name: str) -> Row[Any]:
    if not (row := _find(ctx, conn, name)):
        raise NotFound(f"There is no case {name!r}.")
    return row


def before(ctx: Context, conn: Connection, name: str, prefix: str) -> str | None:
    """The latest case whose id starts with `prefix`, unless the case `name` is already there."""
    alike = select(cases.c.name).where(cases.c.bank == ctx.bank, cases.c.name.startswith(prefix, autoescape=True))
    return None if _find(ctx, conn, name) else conn.execute(alike.order_by(cases.c.id.desc()).limit(1)).scalar()


def get(ctx: Context, conn: Connection, name: str) -> Case:
    row = row_of(ctx, conn, name)
    unanswered = rounds.questions_of(row.id).where(schema.questions.c.status == "open")
    waiting = [questions.described(ctx, conn, question) for question in conn.execute(unanswered).all()]
    case = Case(id=row.name, pack=row.pack, created_at=row.created_at, questions=waiting, **row.view)
    for at, change in enumerate(case.done):
        if not change.passages:  # 0.1.0 stored none
            passages = views.of_fields(registry.find(row.pack), rounds.start(row.source, Models(ctx, {})), change.edits)
            case.done[at] = change.model_copy(update={"passages": passages})
    return case


def page(ctx: Context, conn: Connection, asked: Paged) -> Page[CaseSummary]:
    mine = cases.c.bank == ctx.bank
    listed = select(cases.c.name, cases.c.pack, cases.c.created_at, cases.c.view).where(mine)
    rows = conn.execute(listed.order_by(cases.c.id.desc()).limit(asked.limit).offset(asked.offset))
    items = [CaseSummary(id=row.name, pack=row.pack, created_at=row.created_at, **row.view) for row in rows]
    return asked.page(items, conn.execute(select(func.count()).where(mine)).scalar_one())


def begin(ctx: Context, given: Opening, upload: Upload | None = None) -> Case:
    """An `upload` takes the place of the opening's document."""
    pack = registry.find(given.pack)
    name = given.id or new_id()[:10]
    user = ctx.defense.name(given.user) if given.user else None
    same = {
        "given": hashlib.sha256(upload.content).hexdigest() if upload else digest(given.document),
        "goal": given.goal.strip(),
        "user": user,
    }
    with ctx.read() as conn:
        if known := _find(ctx, conn, name):
            return _opened_before(ctx, conn, known, given, same)
    registry.check_size(given.document)
    notices: list[str] = []
    opened = presentation.of(pack).open(ctx, upload or given.document, notices)
    if isinstance(opened, str):
        registry.check_size(opened)
    document = registry.read(pack, opened)
    prose = " ".join(
        text for text in case_state.strings(presentation.visible(document)) if not re.fullmatch(r"[!-~]+", text)
    )
    today = ctx.db.now().astimezone(ctx.config.zone).date().isoformat()
    source = same | {"document": document, "language": language(prose), "today": today, "notices": notices}
    models = Models(ctx, {}, may_ask=True)
    case_state.derive(pack, rounds.start(source, models), [])  # models do their work outside the transaction
    with ctx.write() as conn:
        if known := _find(ctx, conn, name):
            return _opened_before(ctx, conn, known, given, same)
        new = {"name": name, "pack": given.pack, "source": source, "decisions": [], "memo": models.memo, "view": {}}
        ctx.add(conn, cases, [("user", user)] if user else [], created_at=ctx.db.now(), **new)
        Sitting(ctx, conn, row_of(ctx, conn, name)).save()
        return get(ctx, conn, name)


def _opened_before(ctx: Context, conn: Connection, known: Row[Any], given: Opening, same: dict[str, Any]) -> Case:
    """A case of 0.1.0 did not keep what it was given, and its text would now be read otherwise."""
    if known.pack != given.pack or any(known.source.get(key, value) != value for key, value in same.items()):
        raise Conflict(f"Case {known.name!r} was opened with another document, goal or user.")
    return get(ctx, conn, known.name)


def correct(ctx: Context, name: str, given: Correction) -> Case:
    with ctx.write() as conn:
        Sitting(ctx, conn, row_of(ctx, conn, name)).correct(given.path, given.value, given.by)
        return get(ctx, conn, name)


def answer_all(ctx: Context, name: str, given: CaseAnswers) -> Case:
    """The widest first. One that cannot be read is asked again in the next round, and spoils no other."""
    with ctx.write() as conn:
        sitting = Sitting(ctx, conn, row_of(ctx, conn, name))
        order = {row.name: place for place, row in enumerate(sitting.rows())}
        for reply in given.answers:
            if reply.question not in order:
                raise NotFound(f"Case {name!r} has no question {reply.question!r}.")
        for reply in sorted(given.answers, key=lambda reply: order[reply.question]):
            row = questions.row_of(ctx, conn, reply.question)
            if row.status == "cancelled":
                sitting.note_moot(row)
                continue
            try:
                sitting.answer(row, Choice(option=reply.option, text=reply.text, by=given.by))
            except Unreadable as error:
                questions.change(conn, row, unread=str(error))
                sitting.tried.add(row.name)
        sitting.save()
        return get(ctx, conn, name)


def _sitting_of(ctx: Context, conn: Connection, question: Row[Any]) -> Sitting:
    return Sitting(ctx, conn, conn.execute(select(cases).where(cases.c.id == question.in_case)).one())


def answer_one(ctx: Context, name: str, choice: Choice) -> Answer:
    """A slip here costs no round."""
    with decisions.asked_again(ctx, name), ctx.write() as conn:
        row = questions.row_of(ctx, conn, name)
        sitting = _sitting_of(ctx, conn, row)
        answer = sitting.answer(row, choice)
        if not row.answer:
            sitting.save()
    if not answer:
        raise Conflict(f"Question {name} is moot now. Read its case again.")
    return answer


def undo_answer(ctx: Context, name: str) -> None:
    with ctx.write() as conn:
        row = questions.row_of(ctx, conn, name)
        if row.answer:
            _sitting_of(ctx, conn, row).undo(name)


def undo(ctx: Context, name: str, change: str) -> Case:
    with ctx.write() as conn:
        sitting = Sitting(ctx, conn, row_of(ctx, conn, name))
        answered = [decision.question_id for decision in sitting.decisions]
        if change not in answered and change not in [done.id for done in sitting.state.done]:
            raise NotFound(f"Case {name!r} has no change {change!r}.")
        sitting.undo(change)
        return get(ctx, conn, name)


def export(ctx: Context, conn: Connection, name: str, format: str) -> str:
    case = get(ctx, conn, name)
    if format == "json":
        return json.dumps(case.document, ensure_ascii=False, indent=2) + "\n"
    if format == "changes":
        return _changes(case)
    writers = registry.find(case.pack).writers
    if format not in writers:
        formats = ", ".join(["json", *writers])
        raise InvalidInput(f"The pack {case.pack!r} writes {formats} and changes, and not {format!r}.")
    return writers[format](_as_it_stands(ctx, row_of(ctx, conn, name)))


def _as_it_stands(ctx: Context, row: Row[Any]) -> Scan:
    """As it was last shown, and not as newer checks would now have it."""
    scan = rounds.start(row.source, Models(ctx, {}))
    if "made" not in row.view:  # by 0.1.0
        return replace(scan, document=row.view["document"], goal=row.view["goal"])
    for changes in row.view["made"]:
        scan = case_state.changed(scan, changes)
    return scan


def file(ctx: Context, conn: Connection, name: str) -> CaseFile:
    row = row_of(ctx, conn, name)
    own = presentation.of(registry.find(row.pack)).file(_as_it_stands(ctx, row))
    return own or CaseFile(suffix=".json", content=export(ctx, conn, name, "json").encode())


def _changes(case: Case) -> str:
    lines = [f"# {say('case', 'changes', case.language)}", "", escape(case.summary), ""]
    for change in case.done:
        lines.append(f"- {escape(change.text)} ({escape(change.by)})")
        lines += [f"  - {escape(passage.whole())}" for passage in change.passages]
    if left := [*case.left, *(question.text for question in case.questions)]:
        lines += ["", f"## {say('case', 'left', case.language)}", "", *(f"- {escape(text)}" for text in left)]
    return "\n".join([*lines, *(f"\n{escape(notice)}" for notice in case.notices)]) + "\n"


def erase(ctx: Context, name: str) -> dict[str, int]:
    with ctx.write() as conn:
        return ctx.erase(conn, cases, [row_of(ctx, conn, name).id])
