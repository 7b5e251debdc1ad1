"""Joins the local findings, an LLM's and a person's marks into one review, in which nothing is listed twice."""

from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from afterwit.review import sharing, suggestions, wording
from afterwit.review.causes.advice import advice
from afterwit.review.checker import OF_FACT, Checked
from afterwit.review.result import (
    COSTS,
    EXPECTED,
    FROM_OWNER,
    TOPIC,
    UNDENIABLE,
    Found,
    Review,
    Status,
    Suggestion,
    Trigger,
)
from afterwit.review.reviewer import Deep
from afterwit.review.timeline import Timeline
from afterwit.text.unicode import shorten

_MOST_FINDINGS = 30
_WRONG_FACTS = {*OF_FACT, "handoff", "made_up_data"}
# Our types for what an LLM, which has fewer, calls by another name.
_KIN = (
    _WRONG_FACTS,
    {"broken_constraint", "unconfirmed_action", "format"},
    {"missed_need", "knowledge_gap", "left_undone"},
    {"wrong_action", "premature_action", "invented_argument"},
)


def conclude(
    checked: Checked,
    deep: Deep,
    status: Status,
    triggers: list[Trigger],
    marks: Mapping[str, bool],
    explain: Callable[[list[Found]], list[Found]] = list,
) -> tuple[Review, list[Found]]:
    """`marks` say, by id, whether a person upheld a finding. `explain` names the causes of those that stand."""
    run = checked.run
    read, unread = _joined(checked, deep, marks)
    distinct = {found.finding.id: found for found in reversed(read + unread)}  # the first with each id
    marked = [found.having(holds=marks.get(name)) for name, found in reversed(distinct.items())]
    overruled = [found.finding for found in marked if found.finding.holds is False]
    ordered = _ordered(run, [found for found in marked if found.finding.holds is not False], read, unread)
    is_cleared = any(found.cause == TOPIC and found.finding.holds is False for found in marked)
    listed = islice(_with_new_causes(run, ordered, is_cleared), _MOST_FINDINGS)
    standing = explain([_for_lessons(run, found) for found in listed])
    findings = [found.finding for found in standing]
    # The LLM's summary and advice may then rest on findings that are gone.
    is_outdated = bool(overruled or (deep.found and not read))
    review = Review(
        trace_id=run.stored.id,
        status=status if run.answers else "not_reviewable",
        summary=_summary(checked, standing, "" if is_outdated else deep.summary),
        overall_score=max(0, 100 - sum(finding.cost for finding in findings)) if run.answers else None,
        findings=findings,
        suggestions=_updates(checked)
        + _suggestions(run, standing, deep.suggestions if findings or not is_outdated else []),
        had_references=checked.had_references,
        triggers=triggers,
        overruled=overruled,
        notice=deep.notice,
    )
    return review, standing


def _joined(checked: Checked, deep: Deep, marks: Mapping[str, bool]) -> tuple[list[Found], list[Found]]:
    """The LLM's findings in its order, and the local ones on which it said nothing.

    Where both found the same, ours stays, since it has the id that a mark names and the cause that it clusters by.
    """

    def is_fixed(found: Found) -> bool:
        return found.kind in UNDENIABLE or found.finding.id in marks or checked.is_ruled(found)

    left = {found.finding.id: found for found in checked.found}
    read: list[Found] = []
    for new in deep.found:
        is_marked = new.finding.id in marks
        if (not is_marked and checked.is_cleared(new)) or any(_is_same(new, earlier) for earlier in read):
            continue
        same = [local for local in left.values() if _is_same(new, local)]
        keeps_ours = same and (not is_marked or new.finding.id == same[0].finding.id)
        kept = _confirmed(same[0], new) if keeps_ours else new
        read.append(kept)
        for local in same + [local for name, local in left.items() if name == new.confirms]:
            if local.finding.id == kept.finding.id or not is_fixed(local):
                left.pop(local.finding.id, None)
    return read, [local for name, local in left.items() if is_fixed(local) or name not in deep.dropped]


def _is_same(new: Found, old: Found) -> bool:
    if new.source == old.source == EXPECTED:
        return True
    types = {new.finding.type, old.finding.type}
    is_kin = len(types) == 1 or any(types <= kin for kin in _KIN)
    is_other_rule = "rule" in old.details and old.details["rule"] != new.details.get("rule")
    if not is_kin or is_other_rule or (new.kind == "doubted") != (old.kind == "doubted"):
        return False
    overlaps = new.finding.quote in old.finding.quote or old.finding.quote in new.finding.quote
    if new.position == old.position:
        return overlaps or new.confirms == old.finding.id
    return overlaps and old.finding.type in _WRONG_FACTS


def _confirmed(local: Found, read: Found) -> Found:
    """The LLM knows the harm better. Code's own words stay where they quote the evidence."""
    if local.kind in UNDENIABLE:
        return local
    words = {} if local.finding.evidence else read.finding.model_dump(include={"description", "evidence"})
    return local.having(severity=read.finding.severity, **words)


def _summary(checked: Checked, findings: list[Found], by_llm: str) -> str:
    if findings and (findings[0].finding.tier == "local" or not by_llm):
        return findings[0].finding.description
    if not checked.run.answers:
        phrase = "no_answer"
    elif checked.run.has_handoffs:
        phrase = "between_agents"
    else:
        phrase = "clean" if checked.had_references else "no_references"
    return by_llm or wording.say("summary", phrase, checked.run.language)


def _updates(checked: Checked) -> list[Suggestion]:
    """A passage that the owner has overruled goes on misleading the app until its document is changed."""
    texts = []
    for words in (words for words in checked.evidence.beaten if words.is_sure):
        quoted = {"old": shorten(words.text, 200), "new": shorten(words.ruling.text, 200), "document": words.document}
        texts.append(
            wording.say("summary", "update" if words.document else "update_any", checked.run.language, **quoted)
        )
    return [Suggestion(text=text, feasible=True, reason=None) for text in dict.fromkeys(texts)]


def _suggestions(run: Timeline, findings: list[Found], by_llm: list[Suggestion]) -> list[Suggestion]:
    return list({suggestion.text: suggestion for suggestion in by_llm + advice_for(run, findings)}.values())


def advice_for(run: Timeline, findings: list[Found]) -> list[Suggestion]:
    texts = dict.fromkeys(advice_on(found) for found in findings if found.cause)
    return [suggestions.weighed(run, text) for text in list(texts)[:3]]


def advice_on(found: Found) -> str:
    """What follows from its cause, or else from its kind."""
    of_cause = advice(found.finding.diagnosis, found.language)
    is_known = found.kind == "fact_error" and found.source in FROM_OWNER  # so the inbox does not ask
    return of_cause or wording.say("known" if is_known else found.kind, "advice", found.language, **found.details)


def _for_lessons(run: Timeline, found: Found) -> Found:
    """With what its cluster's question may offer."""
    answer, right = run.held_answer, run.trace.expected.strip()
    is_offered = answer and found.asked == answer.asked[:1000] and sharing.may_offer(run, answer, right)
    return found.model_copy(update={"barred": _is_barred(run, found), "expected": right if is_offered else ""})


def _is_barred(run: Timeline, found: Found) -> bool:
    note = wording.note(found.kind, found.language, **found.details) if found.cause else None
    return bool(note and suggestions.conflict(run.trace.system_prompt, note))


def _ordered(run: Timeline, findings: list[Found], read: list[Found], unread: list[Found]) -> list[Found]:
    """Causes before symptoms, then the worst, then the earliest.

    The root cause that an LLM names leads, unless something worse went unread.
    """
    worst = max((found.finding.cost for found in unread if not found.finding.is_symptom), default=0)
    root = read[0].finding.id if read and (run.has_handoffs or read[0].finding.cost >= worst) else None

    def rank(found: Found) -> tuple[bool, bool, int, int]:
        # Between agents one fault leads to the next, so there the earliest is the root, and not the worst.
        cost = min(found.finding.cost, COSTS["medium"]) if run.has_handoffs else found.finding.cost
        return found.finding.is_symptom, found.finding.id != root, -cost, found.position

    return sorted(findings, key=rank)


def _with_new_causes(run: Timeline, findings: list[Found], is_cleared: bool) -> Iterator[Found]:
    """Each keeps its cause only where that is news. If the answer `is_cleared`, a complaint of it is none."""
    causes = [found for found in findings if not found.finding.is_symptom]
    dislike_is_explained = any(found.cause != TOPIC and found.finding.severity != "low" for found in causes)
    only_gated = not run.stored.submitted and run.stored.rating != "dislike"
    for found in findings:
        # Where the gate caught a draft with a fact from memory, there is nothing to ask the owner.
        is_known = only_gated and found.source in FROM_OWNER and not found.settled_by
        is_explained = dislike_is_explained and found.finding.type == "dislike"
        is_moot = is_cleared and found.cause == TOPIC and found.finding.is_symptom and not found.finding.holds
        yield found.model_copy(update={"cause": None}) if is_known or is_explained or is_moot else found
