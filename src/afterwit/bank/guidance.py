"""A bank's guidance."""

from typing import Any

from sqlalchemy import Connection

from afterwit.bank.base import Base, Messages
from afterwit.bank.declaration import operation
from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.gate.draft_evidence import topic
from afterwit.gate.pipeline import inline_prompt
from afterwit.memory.guidance.pipeline import Guidance, gather
from afterwit.records import new_id
from afterwit.runtime import pace
from afterwit.store.last_heard import Way
from afterwit.text.unicode import language
from afterwit.traces import storage
from afterwit.traces.record import GuidanceQuery

_NEW_BANK_SECONDS = 0.5  # after which it is not made yet, and has nothing to say anyway


@pace.awaited()
def guide(ctx: Context, query: GuidanceQuery) -> tuple[dict[str, Any], list[str]]:
    """Guidance's fields and the ids of what it gives, with nothing stored."""
    from_user = " ".join(message.content for message in query.history if message.role == "user")
    subject = topic(query.query, query.history)
    fields, ids = gather(ctx, subject, query.user, query.conversation, from_user[-4000:], latest=query.query)
    if ctx.config.gate_mode == "inline":
        fields["text"] = "\n".join(filter(None, [fields["text"], inline_prompt(language(query.query))]))
    return fields, ids


def note_guidance(ctx: Context, query: GuidanceQuery, given: list[str], way: Way) -> None:
    """Note on the run what it was `given`, without making the app wait for the write."""

    def save(conn: Connection) -> None:
        storage.save(ctx, conn, query.trace(), submitted=False, given=given)
        ctx.heard(way, conn)

    size = len(query.query) + sum(len(message.content) for message in query.history)
    ctx.defer(save, query.user, size)


class Guide(Base):
    """What the app reads before it answers."""

    @operation("POST /guidance", role="app", takes=GuidanceQuery, creates_bank=True)
    def guidance(
        self,
        query: str,
        *,
        history: Messages | None = None,
        user: str | None = None,
        conversation: str | None = None,
        trace_id: str | None = None,
        app_version: str | None = None,
    ) -> Guidance:
        """What the app should read before it answers `query`. Pass its `trace_id` on to `gate` and `submit`."""
        parsed = GuidanceQuery.parse(locals())
        trace_id = parsed.trace_id = parsed.trace_id or new_id()
        with pace.awaited():
            try:
                ctx = self._engine.context(self.name, self._caller, wait=_NEW_BANK_SECONDS)
            except Unavailable as error:
                if self._exists():
                    raise
                return Guidance(text="", facts=[], notes=[], trace_id=trace_id, tier="keywords", notice=str(error))
            fields, ids = guide(ctx, parsed)
            note_guidance(ctx, parsed, ids, "guidance")
        return Guidance(trace_id=trace_id, **fields)
