"""Sends the webhooks one message when an alert opens, and one when it ends."""

from typing import Literal

from sqlalchemy import Connection

from afterwit.alerts import storage, texts
from afterwit.alerts.records import Alert
from afterwit.alerts.texts import say
from afterwit.context import Context
from afterwit.inbox import webhooks
from afterwit.inbox.webhooks import Message
from afterwit.store.jobs import Job
from afterwit.text.unicode import Language, shorten

Event = Literal["opened", "ended"]
_RUNS_NAMED = 5


def queue(ctx: Context, conn: Connection, name: str, event: Event) -> None:
    """In the transaction that opens or ends it, and so only once. An alert's two share a key, to keep in order."""
    for hook in ctx.settings.webhooks_for(ctx.name):
        ctx.enqueue(conn, "notify", f"{hook.key}:{name}", alert=name, event=event)


def run(ctx: Context, job: Job) -> None:
    event: Event = job.payload["event"]
    with ctx.read() as conn:
        raised = storage.get(ctx, conn, job.payload["alert"])
        alert = texts.described(ctx, conn, raised)
    text = _text(ctx.name, alert, event, texts.language_of(ctx, raised))
    data = {"bank": ctx.name, "alert": alert.model_dump(mode="json")}
    webhooks.send(ctx, job, Message(f"msg_{alert.id}_{event}", f"alert.{event}", data, text))


def _text(bank: str, alert: Alert, event: Event, spoken: Language) -> str:
    heading = say("message", event, spoken, bank=shorten(bank, 60), id=alert.id)
    if event == "ended":
        why = say("message", alert.ending or "passed", spoken)
        return "\n".join([heading, why, say("message", "was", spoken, text=alert.text)])
    runs = alert.links or [shorten(run, 100) for run in alert.runs]
    lines = [say("message", "runs", spoken), *runs[:_RUNS_NAMED]] if runs else []
    shown = [heading, alert.text]
    while lines and webhooks.fits([*shown, lines[0]]):
        shown.append(lines.pop(0))
    return "\n".join([*shown, say("message", "how", spoken)])
