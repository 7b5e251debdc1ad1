"""Takes a case through its rounds. One `Sitting` is one transaction."""

import json
from contextlib import suppress
from datetime import date
from typing import Any

from sqlalchemy import Connection, Row, Select, select, update

from afterwit.context import Context
from afterwit.errors import Unreadable
from afterwit.inbox import decisions, questions
from afterwit.inbox.records import MANUAL, Answer, Body, Choice, Option
from afterwit.inbox.wording import say
from afterwit.packs import case_state, presentation, registry, views
from afterwit.packs.case_state import CaseDecision, State
from afterwit.packs.models import Models
from afterwit.packs.pack import Changes, Problem, Scan
from afterwit.records import digest, new_id
from afterwit.store import schema
from afterwit.text.figures import squash
from afterwit.text.replies import is_no_answer, means_keep
from afterwit.text.schemas import violation
from afterwit.text.unicode import plain, shorten

ROUNDS = 3
KEEP = "keep"


def start(source: dict[str, Any], models: Models) -> Scan:
    """It is judged as of the day that it was opened, so that it reads the same when the person comes back."""
    today = date.fromisoformat(source["today"])
    return Scan(source["document"], source["goal"], source["language"], today, models.likeness, models.rewrite)


def _without_blanks(document: dict[str, Any]) -> dict[str, Any]:
    """An entry that the person has said is none."""
    return {name: list(filter(None, value)) if isinstance(value, list) else value for name, value in document.items()}


def questions_of(case: int) -> Select[Any]:
    table = schema.questions
    return select(table).where(table.c.in_case == case).order_by(table.c.rank, table.c.id)


class Sitting:
    def __init__(self, ctx: Context, conn: Connection, row: Row[Any]) -> None:
        self.ctx, self.conn, self.row = ctx, conn, row
        self.pack = registry.find(row.pack)
        self.models = Models(ctx, dict(row.memo))
        self.decisions = [CaseDecision.model_validate(decision) for decision in row.decisions]
        self.round: int = row.view.get("round", 0)
        self.tried: set[str] = set(row.view.get("tried", ()))  # questions whose answer in this round was unreadable
        self.notices: list[str] = []
        self.state = self._derived()
        self._as_asked = dict(self.state.problems)

    def _derived(self) -> State:
        return case_state.derive(self.pack, start(self.row.source, self.models), self.decisions)

    def _say(self, name: str, **values: object) -> str:
        return say("case", name, self.state.scan.language, **values)

    def _subject(self, identity: str) -> str:
        return f"case:{self.row.id}:{digest(identity)[:16]}"

    def rows(self) -> list[Row[Any]]:
        return list(self.conn.execute(questions_of(self.row.id)))

    def note_moot(self, row: Row[Any]) -> None:
        self.notices.append(self._say("moot", question=row.body["text"]))

    def answer(self, row: Row[Any], choice: Choice) -> Answer | None:
        """None if an earlier answer in this batch has made it moot. What a person types is never dropped."""
        option = decisions.chosen(self.ctx, row, choice)
        if isinstance(option, Answer):
            return option
        if option.manual:
            option = self._typed_option(row, choice.text or "") or option
        known = self._as_asked | self.state.problems
        identity = next((name for name in known if self._subject(name) == row.subject), None)
        if identity and identity not in self.state.problems:
            identity = self._successor(known[identity], option) or identity
        if identity is None or (identity not in self.state.problems and not option.manual):
            if option.key != KEEP:
                self.note_moot(row)
            return None
        problem = known[identity]
        typed = (choice.text or "").strip()
        picked = next((one for one in problem.choices if option.key.isdigit() and one.label == option.label), None)
        changes = picked.changes if picked else {}
        if option.manual:
            changes = self._read(problem, typed)
        decision = CaseDecision(
            settles=identity,
            question_id=row.name,
            text=self._say("answered", question=problem.text, answer=typed or option.label),
            by=choice.by,
            asked=case_state.wording(problem),
            **self._kept(changes),
            about=list(problem.about),
            ends=bool(picked and picked.ends),
        )
        self.decisions.append(decision)
        self.state.decide(decision)
        return decisions.record(self.ctx, self.conn, row, {"option": option.key, "text": choice.text, "by": choice.by})

    def _successor(self, asked: Problem, option: Option) -> str | None:
        """Another answer has changed its evidence. It still holds if the same is asked, or its choice is offered."""
        for identity, problem in self.state.problems.items():
            is_offered = option.key.isdigit() and any(choice.label == option.label for choice in problem.choices)
            if problem.key == asked.key and (is_offered or case_state.wording(problem) == case_state.wording(asked)):
                return identity
        return None

    def _kept(self, changes: Changes) -> dict[str, Any]:
        now = {path: case_state.value_at(self.state.scan, path) for path in changes}
        replaced = {path: value for path, value in now.items() if isinstance(value, str)}
        return {"changes": json.loads(json.dumps(dict(changes), default=str)), "replaced": replaced}

    def correct(self, path: str, value: str, by: str) -> None:
        """It costs no round, and settles whatever was asked about how that entry was read."""
        scan, shown = self.state.scan, presentation.of(self.pack)
        changes = shown.correction(scan, path, value)
        if not case_state.edits(scan, changes):
            return
        text = self._say("corrected", field=shown.label(case_state.changed(scan, changes), path))
        settles = case_state.identity(scan, "reading." + ".".join(path.split("/")[1:3]), [])
        self.decisions.append(
            CaseDecision(settles=settles, question_id=new_id()[:10], text=text, by=by, **self._kept(changes))
        )
        self.state.decide(self.decisions[-1])
        self.round = min(self.round, ROUNDS - 1)
        self.save(reopened=True)

    def _typed_option(self, row: Row[Any], typed: str) -> Option | None:
        """People also type an option in their own words."""
        if is_no_answer(typed):
            raise Unreadable(self._say("no_answer"))
        for option in map(Option.model_validate, row.body["options"]):
            if squash(option.label) == squash(typed) or (option.key == KEEP and means_keep(typed)):
                return option
        return None

    def _read(self, problem: Problem, typed: str) -> Changes:
        scan = self.state.scan
        value = typed
        if not problem.read and isinstance(case_state.value_at(scan, problem.about[0]), int | float):
            with suppress(ValueError, RecursionError):  # the schema will refuse the text, with its reason
                value = json.loads(plain(typed), parse_constant=str)
        changes = problem.read(typed) if problem.read else {problem.about[0]: value}
        if wrong := violation(case_state.changed(scan, changes).document, self.pack.schema):
            raise Unreadable(wrong)
        return changes

    def undo(self, change: str) -> None:
        """Take back an answer, by its question's id, or a fix."""
        if any(decision.question_id == change for decision in self.decisions):
            self.decisions = [decision for decision in self.decisions if decision.question_id != change]
            for asked in (row for row in self.rows() if row.name == change):  # a correction has none
                questions.change(self.conn, asked, status="open", answer=None, answered_at=None)
        else:
            self.decisions.append(CaseDecision(settles=change))
        self.state = self._derived()
        self.save(reopened=True)

    def save(self, *, reopened: bool = False) -> None:
        """Drop what is moot. When the round's last question is answered, ask what is new, or stop."""
        problems = {self._subject(identity): problem for identity, problem in self.state.problems.items()}
        waiting = False
        self._carry_over(problems)
        for row in self.rows():
            if row.status == "open" and row.subject not in problems:
                questions.change(self.conn, row, status="cancelled")
            elif row.status == "cancelled" and row.subject in problems and reopened:
                questions.change(self.conn, row, status="open")
                waiting = True
            else:
                waiting |= row.status == "open" and row.name not in self.tried
        if waiting or self._next_round(problems):
            self._store("needs_input")
        else:
            self._store("max_rounds_reached" if problems else "complete")

    def _carry_over(self, problems: dict[str, Problem]) -> None:
        """An open question whose evidence has changed, and whose words have not, stays in its round."""
        rows = {row.subject: row for row in self.rows()}
        new = {case_state.wording(problem): subject for subject, problem in problems.items() if subject not in rows}
        for identity, problem in self._as_asked.items():
            row, subject = rows.get(self._subject(identity)), new.pop(case_state.wording(problem), None)
            if row and row.status == "open" and subject:
                questions.change(
                    self.conn, row, subject=subject, body=self._body(problems[subject]).model_dump(mode="json")
                )

    def _next_round(self, problems: dict[str, Problem]) -> bool:
        """Ask about them, and say so. With no round left, their questions are cancelled."""
        self.tried = set()
        goes_on = bool(problems) and self.round < ROUNDS
        if goes_on:
            self.round += 1
        for subject, problem in problems.items():
            if goes_on:
                questions.pose(self.ctx, self.conn, subject, self._body(problem), 1, kind="case", in_case=self.row.id)
            row = questions.about(self.ctx, self.conn, subject)
            if row and row.status != "answered":
                questions.change(self.conn, row, status="open" if goes_on else "cancelled")
        return goes_on

    def _body(self, problem: Problem) -> Body:
        scan = self.state.scan
        nothing = say("effects", "nothing", scan.language)
        options = []
        for number, choice in enumerate(problem.choices, 1):
            effect = self._say("ends") if choice.ends else views.effect(self.pack, scan, choice.changes)
            options.append(Option(key=str(number), label=choice.label, effect=effect or nothing))
        options.append(Option(key=KEEP, label=self._say("keep"), effect=nothing))
        hint = problem.hint or self._say("manual")
        options.append(Option(key=MANUAL, label=hint, effect=self._say("manual_effect"), manual=True))
        return Body(level=problem.level, text=problem.text, options=options)

    def _store(self, status: str) -> None:
        scan, done, shown = self.state.scan, views.done(self.state), presentation.of(self.pack)
        left = [problem.text for problem in self.state.problems.values()] if status == "max_rounds_reached" else []
        count = len(left) or sum(row.status == "open" for row in self.rows())
        failed = [self.models.memo["notice"]] if "notice" in self.models.memo else []
        view = {
            "status": status,
            "round": max(1, self.round) if status == "complete" else self.round,
            "summary": self._say(status, round=self.round, rounds=ROUNDS, changes=len(done), count=count),
            "title": shorten(self.pack.title(scan), 100),
            "document": _without_blanks(presentation.visible(scan.document)) if shown.text(scan) else scan.document,
            "text": shown.text(scan),
            "fields": [field.model_dump() for field in shown.fields(scan)],
            "requirements": [requirement.model_dump() for requirement in shown.requirements(scan)],
            "goal": scan.goal,
            "language": scan.language,
            "done": [change.model_dump(mode="json") for change in done],
            "made": [{edit.path: edit.after for edit in change.edits} for change in self.state.done],
            "left": left,
            "derived": dict(self.pack.derive(scan)),
            "notices": [*self.pack.notices(scan), *self.row.source.get("notices", []), *failed, *self.notices],
            "tried": sorted(self.tried),
        }
        decided = [decision.model_dump() for decision in self.decisions]
        values = {"view": view, "memo": self.models.memo, "decisions": decided}
        self.conn.execute(update(schema.cases).where(schema.cases.c.id == self.row.id).values(values))
