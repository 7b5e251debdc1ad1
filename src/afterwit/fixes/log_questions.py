"""Asks the owner about a log's passages that conflict. Memory asks about the pages that it has."""

from typing import Any

from sqlalchemy import Connection, Row, select

from afterwit.context import Context
from afterwit.fixes import matters
from afterwit.fixes.matters import Clue
from afterwit.inbox import questions
from afterwit.inbox.records import MANUAL, Body, Option, Quote
from afterwit.inbox.wording import say
from afterwit.judge.references import fingerprint
from afterwit.memory.beliefs.statements import BLANK
from afterwit.store import schema
from afterwit.store.provenance import Source
from afterwit.text.figures import figures
from afterwit.text.unicode import language, shorten

SUBJECT = "passages:p"  # with a digest, which must not be taken for a row's number
_MOST_SIDES = 5


def asked(ctx: Context, conn: Connection) -> dict[str, Row[Any]]:
    """By subject."""
    table = schema.questions.c
    own = select(table.name, table.subject, table.status, table.answer).where(table.bank == ctx.bank)
    rows = conn.execute(own.where(table.subject.startswith(SUBJECT)))
    return {row.subject: row for row in rows}


def subject_of(clue: Clue) -> str:
    return SUBJECT + matters.pair_of(clue.lead)


def pose(
    ctx: Context, conn: Connection, subject: str, clues: list[Clue], users: int, sources: list[Source]
) -> Row[Any]:
    body = _body(clues)
    known = questions.about(ctx, conn, subject)
    if not known or (known.body, known.users) != (body.model_dump(mode="json"), users):
        questions.pose(ctx, conn, subject, body, users, *sources, kind="conflict")
    row: Row[Any] = questions.about(ctx, conn, subject)
    return row


def _body(clues: list[Clue]) -> Body:
    """Choosing a side overrules those that it conflicts with."""
    pairs = [(clue.lead.place, clue.lead.rival) for clue in clues if clue.lead.place and clue.lead.rival]
    rivals: dict[str, set[str]] = {}
    for place, rival in sorted(pairs, key=lambda pair: pair[0].quote):
        rivals.setdefault(" ".join(place.quote.split()), set()).add(fingerprint(rival.quote))
    sides = list(rivals)[:_MOST_SIDES]
    spoken = language(sides[0])
    labels = [f"“{shorten(side, 300)}”" for side in sides]
    options = [
        Option(key=str(number), label=label, lesson="knowledge", text=side, overrules=sorted(rivals[side]))
        for number, (side, label) in enumerate(zip(sides, labels, strict=True), 1)
    ]
    options.append(Option(key="both", label=say("conflict", "both", spoken), effect=say("effects", "nothing", spoken)))
    everything = sorted(set().union(*rivals.values()))
    manual = say("conflict", MANUAL, spoken)
    options.append(Option(key=MANUAL, label=manual, manual=True, lesson="knowledge", overrules=everything))
    text = say("conflict", "ask", spoken) + " / ".join(labels)
    return Body(
        text=text, options=options, topic=_topic(sides, pairs[0][0].title), quotes=[Quote(quote=side) for side in sides]
    )


def _topic(sides: list[str], title: str | None) -> str | None:
    """What is disputed, with its value left out, since an answer may be only "21 days"."""
    others = figures(sides[-1])
    differing = [figure for figure in figures(sides[0]) if not any(map(figure.agrees, others))]
    return sides[0][: differing[0].start] + BLANK + sides[0][differing[0].end :] if len(differing) == 1 else title
