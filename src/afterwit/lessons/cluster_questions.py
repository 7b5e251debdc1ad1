"""Keeps a cluster's question up to date: asks it, opens it again, or answers it where no person is needed."""

from datetime import timedelta
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, select

from afterwit.context import Context
from afterwit.gate import personal_data
from afterwit.inbox import decisions, questions
from afterwit.inbox.records import APP_WAS_RIGHT, DISMISS, Body, Choice
from afterwit.lessons import cluster_wording
from afterwit.lessons.cluster_wording import QUOTING, Proposal
from afterwit.memory.guidance.lessons import AFTERWIT, content_of, family, watch_effect
from afterwit.review.result import FROM_APP, FROM_OWNER, SYMPTOMS, TOPIC, Found, Severity
from afterwit.store import jobs
from afterwit.store.schema import clusters, findings, proposals

_SEVERAL = 3  # runs or people: enough to show a pattern
_LATEST = 30  # findings that show its trend
_FADING = timedelta(days=3)


def ask(
    ctx: Context,
    conn: Connection,
    cluster: Row[Any],
    members: list[Found],
    users: list[str | None],
    llm_failed: bool,
    has_grown: bool,
) -> None:
    """`users` has each member's user, if its run names one."""
    subject = questions.cluster_subject(cluster.id)
    people = cluster.users + cluster.anonymous
    question = questions.about(ctx, conn, subject)
    is_settled = _is_settled_by_memory(members)
    answer = question.answer if question else None
    if answer and _is_outgrown(answer, people, is_settled):
        if answer["by"] == AFTERWIT:
            questions.change(conn, question, status="open", answer=None, answered_at=None)
        else:
            decisions.reopen(ctx, conn, question)
        answer = None

    # An LLM is asked once for each doubling, so that the cost does not grow with the cluster.
    has_doubled = cluster.size.bit_count() == 1
    is_due = has_doubled or has_grown or cluster.size == _SEVERAL
    proposed = conn.scalar(select(proposals.c.body).where(proposals.c.cluster == cluster.id))
    proposal = Proposal.model_validate(proposed) if proposed else None
    may_propose = ctx.settings.llm_for("reviewer") and not llm_failed and _is_worth_proposing(members, cluster.size)
    is_awaited = False
    if may_propose and not (proposal or answer or (question and question.edit)):
        is_awaited = is_due or jobs.is_open(conn, ctx.bank, "propose", cluster.id)

    count = people if cluster.users else cluster.size
    related = family(ctx, conn, question.held_by) if question and question.held_by else []
    earlier = content_of(related[0]).text if related else None
    named = bool(cluster.users)
    body = cluster_wording.body(ctx.config, members, count, named, proposal, is_awaited=is_awaited, earlier=earlier)
    ranking = _ranking(conn, cluster.id, members)
    # In live traffic what matters comes again, and what does not may be a stray wording of a gap that is filled.
    minor = cluster.guided and cluster.size == 1 and cluster.cause == TOPIC
    if answer and answer["option"] == APP_WAS_RIGHT and question.body:  # it stays as it was, while its runs are cleared
        questions.change(conn, question, **ranking)
    else:
        questions.pose(ctx, conn, subject, body, people, (clusters, cluster.id), minor=minor, **ranking)

    if answer:
        if answer.get("lesson_id") and people > answer["users"]:
            watch_effect(ctx, conn, answer["lesson_id"])
        return
    question = questions.about(ctx, conn, subject)
    is_unedited = question.edit is None
    if is_unedited and is_settled:
        decisions.record(ctx, conn, question, {"option": DISMISS, "text": None, "lesson": None, "by": AFTERWIT})
    elif is_unedited and ctx.config.auto_knowledge and (key := _needs_no_approval(body, members, users)):
        decisions.apply(ctx, conn, question, Choice(option=key, by=AFTERWIT))
    else:
        if is_due and may_propose and (not proposal or cluster.size > _SEVERAL):
            ctx.enqueue(conn, "propose", cluster.id, delay=2, priority=60)
        if is_due or llm_failed:
            questions.queue_replays(ctx, conn)


def _ranking(conn: Connection, cluster: int, first: list[Found]) -> dict[str, Any]:
    """Its `pace` is the log of a count in which each run fades with time. All fade alike, so no order goes stale."""
    named = (findings.c.body[("finding", name)].as_string().label(name) for name in ("type", "severity"))
    in_cluster = select(findings.c.time, findings.c.review, *named).where(findings.c.cluster == cluster)
    latest = conn.execute(in_cluster.order_by(findings.c.time.desc()).limit(_LATEST)).all()
    severities = _harms([(found.trace_id, found.finding.type, found.finding.severity) for found in first])
    severities |= _harms([(row.review, row.type, row.severity) for row in latest])
    ages = [time.timestamp() / _FADING.total_seconds() for time in {row.review: row.time for row in latest}.values()]
    return {"harm": min(map(questions.SEVERITIES.index, severities)), "pace": float(np.logaddexp.reduce(ages))}


def _harms(of_runs: list[tuple[object, str, Severity]]) -> set[Severity]:
    """An honest "I don't know" misleads nobody, however much it is disliked."""
    refusing = {run for run, type, _ in of_runs if type == "knowledge_gap"}
    return {"low" if run in refusing and type in SYMPTOMS else severity for run, type, severity in of_runs}


def _is_outgrown(answer: dict[str, Any], people: int, is_settled: bool) -> bool:
    """Whether it is a dismissal that no longer holds for the cluster."""
    if answer["lesson"]:
        return False
    if answer["by"] == AFTERWIT:
        return not is_settled
    # A no is asked about again only once there is as much evidence again, and three people's at least.
    return bool(people - answer["users"] >= max(answer["users"], _SEVERAL))


def _is_worth_proposing(members: list[Found], size: int) -> bool:
    """Our own note will do where it is a person's words. One run on a topic wants a fact, which is the owner's."""
    first = cluster_wording.example(members)
    return first.kind != "broken_rule" and (size > 1 or (first.cause != TOPIC and first.kind not in QUOTING))


def _is_settled_by_memory(members: list[Found]) -> bool:
    """Each run went against a fact that the owner has already given, so there is nothing to ask them."""
    causes = [found for found in members if not found.finding.is_symptom]
    covers_all = {found.trace_id for found in causes} == {found.trace_id for found in members}
    return covers_all and all(found.source in FROM_OWNER and found.kind == "fact_error" for found in causes)


def _needs_no_approval(body: Body, members: list[Found], users: list[str | None]) -> str | None:
    """The key of the option whose knowledge lets itself in. A passage that only one user was given may be their own."""
    option = next((option for option in body.options if option.proposed and option.lesson == "knowledge"), None)
    if not option or not option.text or any(found.source in FROM_OWNER for found in members):
        return None
    return option.key if len(_recipients(option.text, members, users)) > 1 else None


def _recipients(passage: str, members: list[Found], users: list[str | None]) -> set[str]:
    """Who was given it. A run with no user counts as somebody, unless the passage may be one person's."""
    all_ask_own = all(personal_data.asks_own(found.asked) for found in members)
    is_personal = all_ask_own or personal_data.speaks_of_someone(passage)
    runs = zip(members, users, strict=True)
    given = ((found, user) for found, user in runs if found.source in FROM_APP and found.finding.evidence == passage)
    return {user or found.trace_id for found, user in given if user or not is_personal}
