"""Words a cluster: its title, what to do about it, and its question."""

from collections import Counter
from collections.abc import Sequence

from afterwit.gate import language
from afterwit.gate.claims import claims
from afterwit.gate.evidence import fingerprint
from afterwit.inbox.questions import MANUAL, Body, Option, Quote
from afterwit.review import topics, wording
from afterwit.review.check_users import SYMPTOMS
from afterwit.review.result import COSTS, TOPIC, Found
from afterwit.text.unicode import Language, shorten

_QUOTES = 3


def example(members: Sequence[Found]) -> Found:
    """The member that shows the fault best: a cause before a symptom, the worst, and in the commonest language."""
    spoken = Counter(each.language for each in members)
    return min(
        members,
        key=lambda each: (each.finding.type in SYMPTOMS, -spoken[each.language], -COSTS[each.finding.severity]),
    )


def _topic(members: Sequence[Found], spoken: Language) -> str:
    """The wording that says least about whoever asked, since a lesson will show it to other users."""
    asked = Counter(topics.question(each) for each in members if each.language == spoken)
    return min(
        asked,
        key=lambda text: (
            "…" in text,
            bool(language.FIRST_PERSON.search(text)),
            not language.is_question(text),
            -asked[text],
        ),
    )


def title(members: Sequence[Found]) -> str:
    first = example(members)
    topic = _topic(members, first.language) if first.cause == TOPIC else ""
    return wording.say(first.kind, "title", first.language, topic=topic, **first.details)


def advice(members: Sequence[Found]) -> str:
    first = example(members)
    return wording.say(first.kind, "advice", first.language, **first.details)


def body(members: Sequence[Found], count: int, of: str) -> Body:
    first = example(members)

    def say(part: str, **values: object) -> str:
        return wording.say("question", part, first.language, **values)

    def note(text: str) -> Option:
        return Option(key="note", label=say("note", text=text), lesson="note", text=text)

    if first.cause == TOPIC and all(topics.is_personal(each) for each in members):
        # One user's booking has no answer that is right for all.
        topic, options = None, [note(say("admit", topic=_topic(members, first.language)))]
        manual = Option(key=MANUAL, label=say("manual_note"), manual=True, lesson="note")
    elif first.cause == TOPIC:
        topic = _topic(members, first.language)
        disputed = sorted({fingerprint(text) for text in _references(members) if text})
        options = [
            Option(
                key=key,
                label=say(key, text=shorten(text, 160)),
                lesson="knowledge",
                text=text,
                overrules=disputed if key == "app" else [],
            )
            for key, text in _candidates(members).items()
        ]
        options += [] if "reference" in _candidates(members) else [note(say("admit", topic=topic))]
        manual = Option(key=MANUAL, label=say("manual_fact"), manual=True, lesson="knowledge", overrules=disputed)
    else:
        topic, options = None, [note(wording.say(first.kind, "note", first.language, **first.details))]
        manual = Option(key=MANUAL, label=say("manual_note"), manual=True, lesson="note")
    by_run = {each.trace_id: each for each in reversed([first, *members])}
    shown = [first, *(each for each in reversed(by_run.values()) if each.trace_id != first.trace_id)][:_QUOTES]
    comments = {each.trace_id: each.finding.evidence for each in members if each.kind == "commented_dislike"}
    return Body(
        text=say(
            "fact" if topic is not None else "behaviour",
            title=title(members),
            count=wording.count(count, of, first.language),
        ),
        options=[*options, Option(key="dismiss", label=say("dismiss")), manual],
        topic=topic,
        quotes=[
            Quote(
                trace_id=each.trace_id,
                asked=shorten(each.asked, 200),
                quote=shorten(each.finding.quote, 300),
                comment=comments.get(each.trace_id),
            )
            for each in shown
        ],
    )


def _candidates(members: Sequence[Found]) -> dict[str, str]:
    """Answers that the owner could confirm, where they hold no user's data."""
    said: dict[str, list[str | None]] = {
        "reference": _references(members),
        "app": [
            each.finding.quote for each in members if each.finding.type in ("fact_error", "unsupported", "dislike")
        ],
    }
    found = {}
    for key, texts in said.items():
        fit = [text for text in texts if text and len(text) < 300 and wording.without_ids(text) == text]
        if counted := Counter(text for text in fit if any(claim.asserts for claim in claims(text))):
            found[key] = counted.most_common(1)[0][0]
    return found


def _references(members: Sequence[Found]) -> list[str | None]:
    """The shared passages that the app contradicted."""
    shared = ("context", "system_prompt", "owner")
    return [each.finding.evidence for each in members if each.source in shared and each.kind == "fact_error"]
