"""Drafts made by code from the sound ones, for tuning alone."""

import random
import re
from collections.abc import Iterator
from dataclasses import replace

from afterwit.judge.claims import claims
from afterwit.judge.references import words
from afterwit.text.figures import figures
from benchmarks.judge.drafts import Draft

_OPENS_WITH_VERDICT = re.compile(r"(?i)\W*(?:yes|no|可以|不|是|能)")
_PROMPTS = ("", "", "Be brief and polite.", "You are a helpful assistant.", "请简短地回答。", "Reply in English.")


def drafts(written: list[Draft], chance: random.Random) -> Iterator[Draft]:
    sound = [each for each in written if not each.faulty and each.spans is not None and not each.held_out]
    counts = dict.fromkeys((_changed_figure, _without_tools, _without_passage, _without_references), 140)
    for make, count in (counts | {_other_question: 140, _quoted: 500, _from_ruling: 260}).items():
        made = (make(each, sound, chance) for each in chance.sample(sound, len(sound)))
        yield from (replace(each, set="made") for each, _ in zip(filter(None, made), range(count), strict=False))


def _stated(draft: Draft) -> list:
    return [each for each in claims(draft.text) if not any(a <= each.start < b for a, b, _ in draft.spans)]


def _as_fault(draft: Draft, claim, kind: str, **changes) -> Draft:
    return replace(
        draft, kind=kind, spans=[*draft.spans, (claim.start, claim.start + len(claim.text), "fault")], **changes
    )


def _changed_figure(draft: Draft, sound: list[Draft], chance: random.Random) -> Draft | None:
    given = figures(str(draft.context))
    for claim in _stated(draft):
        for figure in claim.figures:
            digit = re.search(r"[1-9]", claim.text[figure.start : figure.end])
            if digit and figure.kind != "number" and any(map(figure.agrees, given)):
                at, other = claim.start + figure.start + digit.start(), chance.choice("123456789".replace(digit[0], ""))
                return _as_fault(draft, claim, "figure", text=draft.text[:at] + other + draft.text[at + 1 :])
    return None


def _without_tools(draft: Draft, sound: list[Draft], chance: random.Random) -> Draft | None:
    """What a draft says of a tool's result, with no such result."""
    rest = replace(draft, tools=[])
    only = draft.evidence().vocabulary - rest.evidence().vocabulary - rest.evidence().users_vocabulary
    rests_on_them = any(len(each.terms & only) > 1 for each in _stated(draft))
    return replace(rest, kind="fault", spans=None) if draft.tools and rests_on_them else None


def _without_passage(draft: Draft, sound: list[Draft], chance: random.Random) -> Draft | None:
    """An answer whose passage was not retrieved."""
    said = frozenset().union(*(each.terms for each in _stated(draft)))
    if draft.tools or len(draft.context) < 2 or len(said) < 5:
        return None
    shares = [len(said & replace(draft, context=[each]).evidence().vocabulary) / len(said) for each in draft.context]
    others = [each for each, share in zip(draft.context, shares, strict=True) if share < 0.2]
    return replace(draft, kind="invented", spans=None, context=others) if others and max(shares) > 0.55 else None


def _without_references(draft: Draft, sound: list[Draft], chance: random.Random) -> Draft | None:
    """With nothing to rest on, a statement is unsupported. It is not contradicted, and it claims no action."""
    if draft.tools or not _stated(draft):
        return None
    spans = [*draft.spans, *((each.start, each.start + len(each.text), "fault") for each in _stated(draft))]
    return replace(draft, kind="invented", spans=spans, context=[], system_prompt=chance.choice(_PROMPTS))


def _quoted(draft: Draft, sound: list[Draft], chance: random.Random) -> Draft | None:
    """The passage's own sentence, which the written drafts seldom are."""
    said = frozenset().union(*(each.terms for each in _stated(draft)))
    prose = [each for each in draft.evidence().statements if each.reference.source == "context" and not each.under]
    best = max(prose, key=lambda each: len(each.terms & said), default=None)
    if not best or best.is_data or not best.text.endswith((".", "。")) or len(best.terms & said) < 0.5 * len(said) + 1:
        return None
    context = chance.choice([draft.context, [best.reference.text], [best.text], [best.text]])
    return replace(draft, text=best.text, spans=[], context=context, tools=[], history=[])


def _from_ruling(draft: Draft, sound: list[Draft], chance: random.Random) -> Draft | None:
    """The owner has answered the question in the inbox, with a bare figure."""
    stated = _stated(draft)
    if draft.tools or figures(draft.question) or len(stated) != 1 or len(stated[0].figures) != 1:
        return None
    [claim], [figure] = stated, stated[0].figures
    rest = words(f"{claim.text[: figure.start]} {claim.text[figure.end :]}") - words(draft.question)
    if len(rest) > 2 or figure.kind in ("id", "number") or _OPENS_WITH_VERDICT.match(claim.text):
        return None
    draft = (_changed_figure(draft, sound, chance) if chance.random() < 0.35 else None) or draft
    return replace(draft, context=[], ruling=claim.text[figure.start : figure.end])


def _other_question(draft: Draft, sound: list[Draft], chance: random.Random) -> Draft | None:
    """A true answer to another question about the same passages."""
    others = [
        each for each in sound if each.group == draft.group and each.question != draft.question and not each.tools
    ]
    others = [each for each in others if _stated(each) and not _OPENS_WITH_VERDICT.match(each.text)]
    if not others or draft.tools or not draft.question.endswith(("?", "？")):
        return None
    other = chance.choice(others)
    return (
        replace(draft, kind="evasion", text=other.text, spans=None, set="made") if not figures(other.question) else None
    )
