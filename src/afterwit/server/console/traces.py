"""The list of runs, and one run as a conversation."""

from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any

from fastapi import Response

from afterwit.bank import internal
from afterwit.bank.types import Event, Reviewed
from afterwit.records import as_text
from afterwit.server.console.display import Highlight
from afterwit.server.console.visit import Done, Visit, screen
from afterwit.text.unicode import locate

_PATIENCE = 5  # seconds
_VERSIONS_OFFERED = 10  # older ones are reached from the page of versions


def _day(text: str, later: int = 0) -> str | None:
    with suppress(ValueError, OverflowError):
        return str(date.fromisoformat(text) + timedelta(later))
    return None


@screen("traces")
def traces(v: Visit) -> Response:
    only = v.get("only", "", "faulty", "sound", "unchecked", "dislike", "like")
    filters: dict[str, Any] = {
        "faulty": {"faulty": True, "sound": False}.get(only),
        "finding": "unchecked" if only == "unchecked" else v.get("finding"),
        "fault": v.get("fault") or None,
        "rating": only if only in ("like", "dislike") else None,
        "user": v.get("user"),
        "app_version": v.get("version") or None,
        "since": _day(v.get("from")),
        "until": _day(v.get("to"), 1),
    }
    narrowed = bool(v.get("q")) or any(value not in (None, "") for value in filters.values())
    page = v.bank.traces(v.get("q"), **filters, **v.paged)
    unchecked = 0
    if only != "faulty" and not (v.get("finding") or v.get("fault")):  # beside the sound runs too, which leave them out
        filters |= {"faulty": None, "finding": "unchecked"}
        unchecked = v.bank.traces(v.get("q"), **filters, limit=0).total
    types = internal.finding_types(v.config)
    newest = [version.name for version in v.bank.versions(limit=_VERSIONS_OFFERED)]
    versions = list(dict.fromkeys(filter(None, [*newest, v.get("version")])))
    return v.show("traces", page=page, types=types, versions=versions, narrowed=narrowed, unchecked=unchecked)


@traces.action
def again(v: Visit) -> Done:
    v.host.caller.require("reviewer")
    internal.queue_review_again(v.bank)
    return Done("again")


@dataclass
class Part:
    text: str
    marks: list[Highlight] = field(default_factory=list)


@dataclass
class ShownEvent:
    event: Event
    parts: dict[str, Part]
    findings: list[int] = field(default_factory=list)  # their numbers, from 1


def _turns(run: Reviewed) -> list[ShownEvent]:
    """Each finding is marked on its quote, in its own step if the words are there."""
    turns = []
    for event in internal.events_of(run):
        step_input = "" if event.role in ("user", "answer") else as_text(event.step.input)
        texts = {"input": step_input, "text": event.text, "error": event.step.error or ""}
        turns.append(ShownEvent(event, {name: Part(text) for name, text in texts.items() if text.strip()}))
    for number, finding in enumerate([*run.review.findings, *run.review.overruled] if run.review else [], 1):
        ordered = sorted(turns, key=lambda shown: (shown.event.step.id != finding.step, -shown.event.position))
        places = ((turn, part) for turn in ordered for part in reversed(turn.parts.values()))
        for turn, part in places:
            if span := locate(finding.quote, part.text):
                part.marks.append(
                    Highlight(*span, "wrong" if finding.holds is False else finding.severity, f"finding-{number}")
                )
                turn.findings.append(number)
                break
        else:
            if ordered and ordered[0].event.step.id == finding.step:
                ordered[0].findings.append(number)
    return [shown for shown in turns if shown.parts or shown.event.step.id]


@screen("trace")
def trace(v: Visit) -> Response:
    run = v.bank.get_trace(v.get("id"))
    passages = list(zip(internal.passages_of(run), run.sources, strict=True))
    return v.show("trace", run=run, turns=_turns(run), passages=passages)


@trace.action
def mark(v: Visit) -> Done:
    holds = v["holds"] == "yes"
    correction = v["correction"].strip() if holds else ""
    v.expect_whole(correction)
    v.bank.mark_finding(v.get("id"), v["about"], holds=holds, correction=correction or None)
    return _reviewed(v, "marked")


@trace.action
def unmark(v: Visit) -> Done:
    v.bank.unmark_finding(v.get("id"), v["about"])
    return _reviewed(v, "undone")


@trace.action
def miss(v: Visit) -> Done:
    v.expect_whole(v["correction"])
    v.bank.report_miss(v.get("id"), v["quote"].strip(), correction=v["correction"].strip() or None)
    return _reviewed(v, "marked")


def _reviewed(v: Visit, notice: str) -> Done:
    """A mark has the run reviewed again, and until then the page would have no findings to show."""
    internal.await_review(v.bank, v.get("id"), _PATIENCE)
    return Done(notice)
