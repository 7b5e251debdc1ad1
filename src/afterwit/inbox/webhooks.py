"""Sends a message, such as a batch of questions: to a program, or in Slack, Feishu, DingTalk or WeCom."""

import base64
import hmac
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, select, update

from afterwit.context import Context
from afterwit.errors import InvalidInput
from afterwit.inbox import asks_and_approvals, questions
from afterwit.inbox.records import Question
from afterwit.inbox.wording import say
from afterwit.records import new_id
from afterwit.settings import Webhook
from afterwit.store import schema
from afterwit.store.jobs import Failed, Job, Later
from afterwit.text.unicode import language, shorten

_ATTEMPTS = 100  # about a day, with the queue's back-off
_BYTES = 1700  # WeCom takes 2,048 for the whole text, and the others more
_BUSY = {11232, 45009, 130101, 410100, -1}  # how those that answer 200 to everything say "later"


@dataclass
class Message:
    """A program is sent its `event` and `data`, and a chat group its `text`. Each try has the same `name`."""

    name: str
    event: str
    data: dict[str, Any]
    text: str


def announce(ctx: Context, conn: Connection, *, again: bool = False) -> int:
    """Queue what today's inbox shows and has not been announced, or `again` all of it. Returns how many."""
    if not (hooks := ctx.settings.webhooks_for(ctx.name)):
        raise InvalidInput("This bank has no webhook. Set AFTERWIT_WEBHOOK_URL.")
    table = schema.questions.c
    shown = table.name.in_([question.id for question in questions.inbox(ctx, conn).items[:5000]])
    marked = update(schema.questions).where(shown if again else shown & ~table.announced).values(announced=True)
    if batch := sorted(conn.scalars(marked.returning(table.id))):
        for hook in hooks:
            nonce = new_id()
            ctx.enqueue(conn, "deliver", f"{hook.key}:{nonce}", event="inbox.questions", questions=batch, nonce=nonce)
    return len(batch)


def run_announce(ctx: Context, job: Job) -> None:
    with job.commit() as conn:
        if ctx.settings.webhooks_for(ctx.name):
            announce(ctx, conn)


def deliver(ctx: Context, job: Job) -> None:
    """The questions are read now, so that a retry tells of none that has been answered or erased."""
    table = schema.questions.c
    event = job.payload["event"]
    wanted = select(schema.questions).where(table.id.in_(job.payload["questions"]), table.body.is_not(None))
    if event == "inbox.questions":
        wanted = wanted.where(questions.is_open(ctx))
    with ctx.read() as conn:
        rows = conn.execute(wanted.order_by(table.rank, table.users.desc(), table.id)).all()
        batch = [asks_and_approvals.described(ctx, conn, row) for row in rows]
    if batch:
        data = {"bank": ctx.name, "questions": [question.model_dump(mode="json") for question in batch]}
        send(ctx, job, Message(f"msg_{job.payload['nonce']}", event, data, _text(ctx.name, batch)))


def send(ctx: Context, job: Job, message: Message) -> None:
    """To the webhook whose key starts the job's subject."""
    import httpx2

    hook = next((hook for hook in ctx.settings.webhooks_for(ctx.name) if job.subject.startswith(hook.key)), None)
    if not hook or not hook.url:
        raise Failed("Its webhook is not in this process's settings.")
    sent = request(hook, message, ctx.db.now())
    url = httpx2.URL(hook.url.get_secret_value()).copy_merge_params(sent.query)
    headers = {"Content-Type": "application/json", **sent.headers}
    try:
        reply = httpx2.post(url, content=sent.body, headers=headers, timeout=15)
        problem, passing = _refusal(hook, reply)
    except httpx2.HTTPError as error:  # whose message may hold the address
        problem, passing = f"could not be reached ({type(error).__name__})", True
    if problem:
        reason = f"The {hook.format} webhook {problem}."
        raise Later(reason) if passing and job.attempts < _ATTEMPTS else Failed(reason)


def _refusal(hook: Webhook, reply: Any) -> tuple[str | None, bool]:
    """What went wrong, if anything, and whether it may pass."""
    if not reply.is_success:
        return f"answered {reply.status_code}", reply.status_code in (408, 429) or reply.status_code >= 500
    if hook.format not in ("plain", "slack"):
        with suppress(ValueError, AttributeError):
            body = reply.json()
            if code := body.get("errcode") or body.get("code"):
                return f"refused it with code {shorten(str(code), 20)}", code in _BUSY
    return None, False


@dataclass
class Delivery:
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)
    query: dict[str, str] = field(default_factory=dict)


def _sign(key: bytes, message: bytes) -> str:
    return base64.b64encode(hmac.digest(key, message, "sha256")).decode()


def signed(secret: str, name: str, seconds: int, body: bytes) -> dict[str, str]:
    """Headers, as Standard Webhooks has them."""
    key = base64.b64decode(secret[6:] + "==") if secret.startswith("whsec_") else secret.encode()
    signature = _sign(key, f"{name}.{seconds}.".encode() + body)
    return {"webhook-id": name, "webhook-timestamp": str(seconds), "webhook-signature": f"v1,{signature}"}


def request(hook: Webhook, message: Message, now: datetime) -> Delivery:
    def encoded(body: dict[str, Any]) -> bytes:
        return json.dumps(body, ensure_ascii=False).encode()

    secret = hook.secret.get_secret_value() if hook.secret else ""
    seconds = int(now.timestamp())
    if hook.format == "plain":
        body = encoded({"type": message.event, "timestamp": now.isoformat(), "data": message.data})
        return Delivery(body, signed(secret, message.name, seconds, body))
    text = message.text
    if hook.format == "slack":
        escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        return Delivery(encoded({"text": escaped, "mrkdwn": False, "unfurl_links": False, "unfurl_media": False}))
    text = text.replace("<", "‹").replace("@", "＠")  # or a user's words could call everyone in the group
    if hook.format == "feishu":
        proof = {"timestamp": str(seconds), "sign": _sign(f"{seconds}\n{secret}".encode(), b"")} if secret else {}
        return Delivery(encoded({"msg_type": "text", "content": {"text": text}, **proof}))
    stamp = str(int(now.timestamp() * 1000))
    signs = hook.format == "dingtalk" and secret
    query = {"timestamp": stamp, "sign": _sign(secret.encode(), f"{stamp}\n{secret}".encode())} if signs else {}
    return Delivery(encoded({"msgtype": "text", "text": {"content": text}}), query=query)


def fits(lines: Sequence[str]) -> bool:
    """Whether every service takes these, and a short line more."""
    return len("\n".join(lines).encode()) < _BYTES


def _text(bank: str, batch: Sequence[Question]) -> str:
    """A case is someone's own document, so a chat group is told only that it has questions."""
    spoken = language(" ".join(question.text for question in batch))
    lines = [f"• {shorten(question.text, 160)} ({question.id})" for question in batch if not question.case_id]
    cases = Counter(question.case_id for question in batch if question.case_id)
    for name, count in cases.items():
        lines.append("• " + say("announce", "case", spoken, id=shorten(name, 40), count=count))
    shown = [say("announce", "questions", spoken, bank=shorten(bank, 60), count=len(batch))]
    while lines and fits([*shown, lines[0]]):
        shown.append(lines.pop(0))
    if lines:
        shown.append(say("announce", "more", spoken, count=len(lines)))
    return "\n".join([*shown, say("announce", "how", spoken)])
