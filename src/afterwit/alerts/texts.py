"""Words an alert when it is read, so that it shows no lesson and no run that has since been erased."""

from urllib.parse import urlencode

from sqlalchemy import Connection, select

from afterwit.alerts import new_fault, storage, unchecked
from afterwit.alerts.records import Alert
from afterwit.alerts.storage import Raised, Usage
from afterwit.context import Context
from afterwit.memory.guidance import lessons
from afterwit.memory.guidance.lessons import Lesson
from afterwit.review import settled, wording
from afterwit.review.result import TOPIC, Found
from afterwit.store.schema import findings
from afterwit.text.templates import phrase
from afterwit.text.unicode import Language, shorten


def say(table: str, name: str, language: Language, /, **values: object) -> str:
    return phrase("alerts/wording.toml", table, name, language, **values)


def language_of(ctx: Context, alert: Raised) -> Language:
    return ctx.config.language or alert.trouble.language


def described(ctx: Context, conn: Connection, alert: Raised) -> Alert:
    rows = lessons.family(ctx, conn, alert.subject) if alert.kind == "returned" else []
    lesson = lessons.described(rows) if rows else None
    runs = [run.name for run in storage.runs_of(ctx, conn, alert.trouble)]
    return Alert(
        id=alert.name,
        kind=alert.kind,
        text=_text(ctx, conn, alert, lesson),
        open=not alert.ended_at,
        runs=runs,
        links=_links(ctx, runs),
        lesson_id=lesson.id if lesson else None,
        app_version=alert.trouble.app_version,
        opened_at=alert.opened_at,
        closed_at=alert.ended_at,
        ending=alert.ending,
    )


def _links(ctx: Context, runs: list[str]) -> list[str]:
    if not (address := ctx.settings.public_url):
        return []
    return [f"{address.rstrip('/')}/trace?{urlencode({'bank': ctx.name, 'id': run})}" for run in runs]


def _text(ctx: Context, conn: Connection, alert: Raised, lesson: Lesson | None) -> str:
    trouble, spoken = alert.trouble, language_of(ctx, alert)
    since = f"{trouble.since.astimezone(ctx.config.zone):%Y-%m-%d %H:%M %Z}"
    values = {"count": trouble.count, "total": trouble.total, "since": since}
    if alert.kind == "returned":
        source = "lesson" if lesson else "mark" if settled.is_mark(alert.subject) else "gone"
        sentences = [say("returned", source, spoken, text=shorten(lesson.text, 200) if lesson else "", **values)]
    elif alert.kind == "new_fault":
        runs = wording.say("counts", "run" if trouble.count == 1 else "runs", spoken, number=trouble.count)
        sentences = [say("new_fault", "text", spoken, runs=runs, **values), _what_is_new(ctx, conn, alert, spoken)]
    elif alert.kind == "rate":
        rates = {"usual": trouble.usual_count / trouble.usual_total, "rate": trouble.count / trouble.total}
        sentences = [say("rate", "text", spoken, **rates, **values)]
    else:
        sentences = [say(alert.kind, "text", spoken, **values)]
    if alert.kind == "unchecked" and (reason := unchecked.reason(ctx, conn, trouble)):
        sentences.append(say("unchecked", "reason", spoken, reason=shorten(reason, 300)))
    if trouble.app_version:
        sentences.append(say("version", "came", spoken, version=shorten(trouble.app_version, 80)))
    if trouble.usage:
        sentences += _not_used(trouble.usage, lesson, spoken)
    return ("" if spoken == "zh" else " ").join(filter(None, sentences))


def _what_is_new(ctx: Context, conn: Connection, alert: Raised, spoken: Language) -> str:
    """A topic is a user's question, so it is not named."""
    cluster = new_fault.cluster_of(ctx, conn, alert)
    members = select(findings.c.body).where(findings.c.cluster == cluster, new_fault.IS_SERIOUS)
    body = conn.scalar(members.order_by(findings.c.id).limit(1)) if cluster else None
    if not body:
        return ""
    found = Found.model_validate(body)
    if found.cause != TOPIC and found.finding.tier == "local":
        return say("new_fault", "title", spoken, title=wording.say(found.kind, "title", spoken, **found.details))
    name = "fact_error" if found.finding.type == "fact_error" else "other"
    return say("new_fault", name, spoken, type=found.finding.type)


def _not_used(usage: Usage, lesson: Lesson | None, spoken: Language) -> list[str]:
    counts = usage.model_dump()
    what = "lesson" if lesson and lesson.kind != "knowledge" else "fact"
    return [say("usage", what, spoken), say("usage", max(counts, key=counts.__getitem__), spoken)]
