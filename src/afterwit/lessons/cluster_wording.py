"""Words a cluster: its title, what to do about it, and its question."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from afterwit.gate import personal_data
from afterwit.inbox.records import APP_WAS_RIGHT, DISMISS, EARLIER, MANUAL, Body, Option, Quote
from afterwit.judge.claims import claims
from afterwit.judge.references import fingerprint, words
from afterwit.memory.guidance.lessons import Kind
from afterwit.records import Result
from afterwit.review import lasting, sharing, topics, wording
from afterwit.review.result import EXPECTED, FROM_APP, FROM_OWNER, TOPIC, Found
from afterwit.store.config import Config
from afterwit.text import asks, echoes, lexicon
from afterwit.text.entities import entities
from afterwit.text.tokens import terms
from afterwit.text.unicode import Language, shorten

_MOST_QUOTES = 3
_WHOLE_ANSWER = 4  # words of an answer that can be understood without its question
_ROUTE_KEYS = ("route", "route2", "route3")  # one for each branch that is offered
_KEYWORD_REACH = 0.8  # the share of a cluster's runs that must hold one of its keywords
_PERSON = "human"  # the branch that is offered to a bank that names none
QUOTING = ("developer_correction", "mended_command")  # kinds whose note is a person's own words
_VAGUE = frozenset({"get", "set", "find", "list", "tool", "api", "call", "run", "details", "info", "help", "user"})


class Proposal(Result):
    """What an LLM made of a cluster, after code has checked it. With no `kind` it only names the cause."""

    cause: str
    kind: Kind | None = None
    text: str = ""
    keywords: list[str] = []


def example(members: Sequence[Found]) -> Found:
    """The member that shows the fault best: a cause before a symptom, the worst, and in the commonest language."""
    spoken = Counter(found.language for found in members)
    return min(members, key=lambda found: (found.finding.is_symptom, -spoken[found.language], -found.finding.cost))


def _topic(members: Sequence[Found], spoken: Language) -> str:
    """The wording that says least about whoever asked, since the owner may be asked to confirm it as a topic."""
    asked = Counter(topics.question(found) for found in members if found.language == spoken)

    def rank(text: str) -> tuple[bool, bool, bool, int, int, str]:
        is_first_person = bool(lexicon.FIRST_PERSON.search(text))
        # The text itself breaks a tie, and not whichever review happened to end first.
        return "…" in text, is_first_person, not lexicon.is_question(text), -asked[text], len(text), text

    return min(asked, key=rank)


def title(members: Sequence[Found]) -> str:
    first = example(members)
    if first.gist:
        return Counter(found.gist for found in members if found.gist).most_common(1)[0][0].rstrip(".。")
    topic = _topic(members, first.language) if first.cause == TOPIC else ""
    return wording.say(first.kind, "title", first.language, topic=topic, **first.details)


def body(
    config: Config,
    members: Sequence[Found],
    count: int,
    named: bool,
    proposal: Proposal | None,
    *,
    is_awaited: bool,
    earlier: str | None = None,
) -> Body:
    """`count` is of users if they are `named`, and of runs if not.

    `proposal` is an LLM's, and takes the place of ours. While it is awaited, our general note is not offered.
    `earlier` is an answer of the owner's to another question, which may do for this one.
    """
    first = example(members)
    spoken = first.language
    topic = _topic(members, spoken) if first.cause == TOPIC else None
    # One user's booking has no answer that is right for all, and nor has a call for a person.
    wants_person = bool(topic and topics.WANTS_PERSON.search(topic))
    wants_fact = bool(topic) and not wants_person and not all(map(topics.is_personal, members))
    disputed = _disputed(members) if wants_fact else []

    facts = _candidate_facts(members, count, named) if wants_fact else {}
    if wants_fact and (right := _expected(members, topic)) and right not in facts.values():
        facts = {EXPECTED: right, **facts}
    if wants_fact and earlier and earlier not in facts.values():
        facts = {EARLIER: earlier, **facts}
    doubted = [found for found in members if found.kind == "doubted"]
    overruled = {APP_WAS_RIGHT: disputed, EXPECTED: _disputed(doubted)}
    options = [_option(spoken, key, "knowledge", text, overruled.get(key, ())) for key, text in facts.items()]
    waits_for_note = is_awaited and first.kind not in QUOTING
    if not (first.barred or waits_for_note or "reference" in facts):
        options.append(_option(spoken, "note", "note", wording.note(first.kind, spoken, **first.details)))
    if topic and (config.branches or not wants_fact):
        routes = zip(_ROUTE_KEYS, config.branches or [_PERSON], strict=False)
        options += [_option(spoken, key, "route", branch) for key, branch in routes]

    keywords = [] if topic else _tool_keywords(members)
    proposed = "note"
    if wants_fact:
        proposed = "" if _is_reference_in_doubt(members) else "reference"
    elif wants_person:
        proposed = "note" if config.branches else "route"
        keywords = wording.say("things", "person_words", spoken).split(", ")
    if proposal and proposal.kind and _is_offered(proposal, members, topic):
        proposed = "reference" if proposal.kind == "knowledge" else proposal.kind
        others = [option for option in options if option.key != proposed and option.text != proposal.text]
        options = [_option(spoken, proposed, proposal.kind, proposal.text), *others]
        if proposal.kind != "knowledge" and proposal.keywords:
            keywords = proposal.keywords

    cause = proposal.cause if proposal and proposal.cause else title(members)
    sentence = cause.rstrip(".。") if proposal else cause
    unit = "user" if named else "run"
    how_many = wording.say("counts", unit if count == 1 else f"{unit}s", spoken, number=count)
    text = wording.say("question", "fact" if wants_fact else "behaviour", spoken, title=sentence, count=how_many)
    options = [*_proposed_first(options, proposed), *_standing_options(spoken, wants_fact, disputed)]
    quotes = list(_quotes(first, members))
    return Body(title=cause, text=text, options=options, topic=topic, keywords=keywords, quotes=quotes)


def _option(spoken: Language, key: str, kind: Kind, text: str, overrules: Sequence[str] = ()) -> Option:
    shown = shorten(text, sharing.LONGEST_OFFER if key == EXPECTED else 300)
    label = wording.say("question", "route" if kind == "route" else key, spoken, text=shown)
    return Option(key=key, label=label, lesson=kind, text=text, overrules=list(overrules))


def _proposed_first(options: list[Option], key: str) -> list[Option]:
    marked = [option.model_copy(update={"proposed": option.key == key}) for option in options]
    return sorted(marked, key=lambda option: not option.proposed)


def _standing_options(spoken: Language, wants_fact: bool, disputed: list[str]) -> list[Option]:
    """The owner may always dismiss a question, or answer it in their own words."""
    label = wording.say("question", "manual_fact" if wants_fact else "manual_note", spoken)
    return [
        Option(key=DISMISS, label=wording.say("question", "dismiss", spoken)),
        Option(key=MANUAL, label=label, manual=True, lesson="knowledge" if wants_fact else "note", overrules=disputed),
    ]


def _is_offered(proposal: Proposal, members: Sequence[Found], topic: str | None) -> bool:
    """Only a note can do without a topic. Knowledge would only repeat a reference that is doubted, and must last."""
    if proposal.kind == "knowledge" and any(found.kind == "doubted" for found in members):
        return False
    if proposal.kind == "knowledge" and any(text in proposal.text for found in members for text in found.fleeting):
        return False
    return bool(topic) or proposal.kind == "note"


def _tool_keywords(members: Sequence[Found]) -> list[str]:
    """When a note about one tool is wanted: the words of its name, and those that most of its runs asked with.

    With no sign that users say any of them, there are none, and the note is always given.
    """
    tool = members[0].details.get("tool")
    if not tool or members[0].kind == "loop":
        return []
    name_words = re.findall("[a-z]{3,}", re.sub("(?<=[a-z])(?=[A-Z])", " ", tool).lower())
    telling = [word for word in name_words if terms(word) and word not in _VAGUE]
    openings = list({found.trace_id: found.opening for found in members}.values())
    counts = Counter(word for text in set(openings) for word in _askable(text))
    common = [word for word, times in counts.most_common(4) if times >= max(3, len(set(openings)) / 2)]
    keywords = list(dict.fromkeys(telling + common))
    stems = {stem for word in keywords for stem in terms(word)}
    reached = sum(not stems.isdisjoint(terms(text)) for text in openings)
    return keywords if reached >= _KEYWORD_REACH * len(openings) else []


def _askable(text: str) -> set[str]:
    """Its subject's words, but for names and identifiers."""
    for name in entities(text):
        text = text.replace(name, " ")
    subject = asks.subject(re.sub(r"(?<=[a-z,] )[A-Z]\w+", " ", text))
    english = {word for word in subject.split() if word.isascii()}
    chinese = {term for term in terms(subject) if not term.isascii()}
    return (english | chinese) - _VAGUE


def _quotes(first: Found, members: Sequence[Found]) -> Iterator[Quote]:
    """One from each of a few runs."""
    earliest = {found.trace_id: found for found in reversed(members)}
    others = [found for found in reversed(earliest.values()) if found.trace_id != first.trace_id]
    comments = {found.trace_id: found.finding.evidence for found in members if found.kind == "commented_dislike"}
    for found in [first, *others][:_MOST_QUOTES]:
        quote = shorten(found.finding.quote, 300)
        comment = comments.get(found.trace_id)
        yield Quote(trace_id=found.trace_id, asked=shorten(found.asked, 200), quote=quote, comment=comment)


def _candidate_facts(members: Sequence[Found], people: int, named: bool) -> dict[str, str]:
    """Answers that the owner could confirm, by their options' keys, where they hold no user's data."""
    faulty = (found for found in members if found.finding.type in lasting.OFFERED)
    exchanges = ((f"{found.opening}\n{found.asked}", lasting.part_of(found, found.finding.quote)) for found in faulty)
    app_answers = [answer for asked, answer in exchanges if not echoes.has_names(answer, asked)]
    all_ask_own = all(wording.MINE.search(found.asked) for found in members)

    def is_shared(text: str, times: int) -> bool:
        """What only one person was told about "my balance" is theirs, and runs with no user may be one person's."""
        is_repeated = min(times, people) > 1
        if is_repeated and named:
            return True
        is_theirs = any(personal_data.is_own_passage(found.asked, text) for found in members)
        return not is_theirs and (is_repeated or not all_ask_own)

    facts = {}
    for key, texts in {"reference": _references(members), APP_WAS_RIGHT: app_answers}.items():
        for text, times in Counter(texts).most_common():
            if (
                0 < len(text) < lasting.LONGEST_OFFER
                and is_shared(text, times)
                and wording.shareable(text)
                and _asserts(text)
            ):
                facts[key] = text
                break
    return facts


def _expected(members: Sequence[Found], topic: str | None) -> str | None:
    """The right answer that most of its runs give. It is never the proposed lesson, which a replay would show the app.

    A lesson is indexed with the topic, so a bare "19:30" must come from a run that asked just that.
    """
    giving = [found for found in members if found.expected]
    on_topic = [found.expected for found in giving if topics.question(found) == topic]
    whole = [found.expected for found in giving if len(words(found.expected)) >= _WHOLE_ANSWER]
    answers = Counter(text for text in on_topic or whole if not lexicon.REFUSAL.search(text))
    return max(answers, key=answers.__getitem__, default=None)


def _asserts(text: str) -> bool:
    stated = (claim for claim in claims(text) if (claim.words or claim.figures) and not claim.asks)
    return any(not lexicon.REFUSAL.search(claim.plain) for claim in stated)


def _references(members: Sequence[Found]) -> list[str]:
    """The shared passages that the app contradicted, or that misled it."""
    disputes = (found for found in members if found.kind in ("fact_error", "doubted"))
    shared = (found for found in disputes if found.source in FROM_APP + FROM_OWNER)
    return list(filter(None, (lasting.part_of(found, found.finding.evidence or "") for found in shared)))


def _disputed(members: Sequence[Found]) -> list[str]:
    """The fingerprints of those passages, and of their sentences."""
    passages = _references(members)
    sentences = [claim.text for passage in passages for claim in claims(passage)]
    return sorted(set(map(fingerprint, passages + sentences)))


def _is_reference_in_doubt(members: Sequence[Found]) -> bool:
    """Whether it may be what users complain of. It is not, if our own checks saw the app contradict it."""
    if any(found.kind == "fact_error" and found.finding.tier == "local" for found in members):
        return False
    return any(found.kind == "doubted" or found.finding.is_symptom for found in members)
