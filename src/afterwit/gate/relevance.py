"""Measures whether a draft answers its question, however well grounded it is."""

import math

from afterwit.gate import language
from afterwit.gate.claims import Claim
from afterwit.gate.evidence import Evidence, words
from afterwit.gate.support import distances, root
from afterwit.models.encoder import LocalEncoder
from afterwit.text import asks
from afterwit.text.figures import figures
from afterwit.text.tokens import terms
from afterwit.text.unicode import han_count
from afterwit.text.unicode import language as language_of

_ANSWERS = {
    "time": {"time", "date", "duration"},
    "price": {"money", "percent", "discount"},
    "size": {"length", "mass", "volume", "data"},
}
_ASKS = language.either(r"wh(?:at|o|en|ere|ich|y)|how", "什么|怎|如何|多[少久长大]|哪|几|谁|为何|吗|是否|能不能")
_WORDS_READ = 40


def _opening(text: str) -> str:
    """The start of a text, which is where an answer says what it is about."""
    return text[: _WORDS_READ * 2] if han_count(text[:90]) > 20 else " ".join(text.split()[:_WORDS_READ])


def signals(question: str, claims: list[Claim], evidence: Evidence, encoder: LocalEncoder | None) -> dict[str, float]:
    """Empty where there is nothing to evade: a task such as "Summarise this", or a greeting."""
    asked = words(question)
    if not asked or not claims or language.TASK.match(question):
        return {}
    if all(language.is_question(each.plain) for each in claims) or any(
        language.REFUSAL.search(each.plain) for each in claims[:3]
    ):
        return {}  # asking back, or owning up, is no evasion
    draft = " ".join(each.plain for each in claims)
    stated = [each for each in claims if each.asserts] or claims
    said = set(map(root, terms(draft)))
    missed = {term for term in asked if root(term) not in said}
    chinese, aspect = language_of(question) == "zh", asks.aspect(question)
    letters = [each in draft for each in asks.subject(question) if each != " "] if chinese else []
    kinds = {figure.kind for each in claims for figure in each.figures}
    own = {term for each in stated for term in each.terms}
    row = {
        "chinese": float(chinese),
        "foreign": float(language_of(draft) != language_of(question)),
        "asks": float(language.is_question(question) or bool(_ASKS.search(question))),
        "chats": float(bool(language.FIRST_PERSON.search(question))),
        "asked_words": math.log(len(asked)),
        "draft_words": math.log1p(len(own)),
        "missed": len(missed) / len(asked),
        "missed_words": math.log1p(len(missed)),
        "met_words": math.log1p(len(asked - missed)),
        "missed_characters": 1 - sum(letters) / len(letters) if letters else len(missed) / len(asked),
        "met_first": len(asked.intersection(terms(stated[0].plain))) / len(asked),
        "says_yes_or_no": float(any(language.yes_or_no(each.plain) is not None for each in claims[:2])),
        "only_talks": float(not any(each.asserts for each in claims)),
        "fitting_figure": float(bool(kinds & _ANSWERS.get(aspect or "", set()))),
        "lacks_figure": float(aspect in _ANSWERS and not kinds & _ANSWERS[aspect or ""]),
        "other_aspect": float(asks.differ(asks.exact_aspect(question), asks.exact_aspect(draft))),
        "same_figure": float(any(a.agrees(b) for a in figures(question) for each in claims for b in each.figures)),
        **_sources(asked, own, evidence),
    }
    # It repeats a reference that has none of the question's words, while another has them all.
    quoted = len(own) > 2 and any(own <= each.terms for each in evidence.prose)
    if quoted and row["missed"] == row.get("passed_over") == 1 and not row["says_yes_or_no"]:
        row["least"] = 0.9
    if encoder:
        [(far, in_all, _)] = distances(encoder, [asks.subject(question)], draft)
        row |= {"has_encoder": 1, "far": far, "far_in_all": in_all}
        if missed:
            body = language.FRAMING.sub(" ", " ".join(each.plain for each in stated))
            mine, theirs = encoder.encode([_opening(question), _opening(body) or draft])
            row |= {"encoded": 1, "cosine": float(mine @ theirs) - 0.5}
    return row


def _sources(asked: frozenset[str], own: set[str], evidence: Evidence) -> dict[str, float]:
    """Whether the references that the draft draws on are those that bear on the question."""
    statements = evidence.sayings
    if not statements:
        return {}
    fits = [len(asked & each.terms) / len(asked) for each in statements]
    drawn = [len(own & each.terms) for each in statements]
    least = 0.6 * max(drawn)
    used = max(fit for fit, count in zip(fits, drawn, strict=True) if count >= least)
    return {"passed_over": max(fits) - used, "source_fits": used}
