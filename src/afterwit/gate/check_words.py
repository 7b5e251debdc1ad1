"""Holds a draft's names and negations against its references."""

import re
from collections.abc import Iterator

from afterwit.gate import language
from afterwit.gate.claims import Claim, Fault, clause_fault
from afterwit.gate.evidence import CAPITALISED, RANKS, Evidence, Statement, clauses, words
from afterwit.text.figures import figures
from afterwit.text.tokens import STOP_WORDS, terms
from afterwit.text.unicode import HAN
from afterwit.text.unicode import language as language_of

_CHINESE_NAME = re.compile(
    rf"《([^》]{{1,30}})》|(?:由|在|到|从|找|联系|通过|使用|位于|是|用|走|发)"
    rf"((?:(?![由在到从找是的和或])[{HAN}]){{2,5}}?(?:公司|集团|银行|医院|大学|快递|物流|大厦|机场|[省市]|经理|先生|女士|医生))"
    rf"|(?:店长|经理|负责人|联系人|医生|老师|司机|顾问)[是为叫]([{HAN}]{{2,3}})(?=[。，.,]|$)"
    rf"|由([{HAN}]{{2,4}}?)(?=发出|寄出|配送|承运|派送)"
)
_DENIALS = [
    (re.compile(r"(?i)\b(?:out of stock|sold out)"), "not in stock"),
    (re.compile("(?:暂时)?(?:缺货|没货|无货|售罄)"), "没有货"),
    (re.compile(r"(?i)\bwithout\b"), "not"),
]
_AFTER_WORD = re.compile(rf"(?:[a-z\d]|[a-z],) ?$|[{HAN}] ?$")
_CALENDAR = re.compile(r"(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)days?|AM|PM|ID|IDs|OK|USD)$")


def names(claim: Claim, evidence: Evidence) -> Iterator[Fault]:
    """Names that no reference has. A heading or a label is capitalised without being one."""
    if language.is_question(claim.plain) or language.EXAMPLE.search(claim.plain):
        return
    written = {language_of(reference.text) for reference in evidence.references if reference.source != "user"}
    if language_of(claim.text) not in written:
        return  # a name in another script cannot be matched
    spans = [
        match.span()
        for match in CAPITALISED.finditer(claim.plain)
        if _AFTER_WORD.search(claim.plain[max(0, match.start() - 3) : match.start()])
        if not _CALENDAR.match(match[0]) and not claim.plain[match.end() :].lstrip("* ").startswith(":")
    ]
    spans += [match.span(match.lastindex or 0) for match in _CHINESE_NAME.finditer(claim.plain)]
    for start, end in spans:
        name = claim.plain[start:end]
        if any(figure.start <= start < figure.end for figure in claim.figures) or name.lower() in STOP_WORDS:
            continue
        # The first term tells 顺丰快递 from 圆通快递; in English any shared word is taken as the same name.
        parts = terms(name)[:1] if language_of(name) == "zh" else terms(name)
        known = any(_abbreviates(name, other) or _abbreviates(other, name) for other in evidence.capitals)
        if parts and evidence.vocabulary.isdisjoint(parts) and not known:
            closest = _closest(claim.words - words(name), evidence)
            yield Fault(claim, start, end, "unsupported", "name", closest)


def _abbreviates(short: str, long: str) -> bool:
    """As TX does Texas, and UK the United Kingdom."""
    short, letters = short.removesuffix("s"), iter(long.upper())
    return len(short) <= 5 and short.isupper() and short[0] == long[0] and all(each in letters for each in short)


def _closest(wanted: frozenset[str], evidence: Evidence) -> Statement | None:
    best = max(evidence.prose, key=lambda statement: len(wanted & statement.words), default=None)
    return best if best and wanted and len(wanted & best.words) * 2 >= len(wanted) else None


def negation(claim: Claim, evidence: Evidence) -> Iterator[Fault]:
    """A clause that says what a reference says, but with the "not" added or dropped."""
    if not claim.asserts:
        return
    for start, end in clauses(claim.plain):
        clause = claim.plain[start:end]
        said, denied = _polarity(clause)
        if len(said) < 2 or language.CONDITION.search(clause) or language.THRESHOLD.search(clause):
            continue
        about = words(clause)
        matches: list[tuple[int, bool, Statement]] = []
        for statement in evidence.prose:
            if (about and about.isdisjoint(statement.words)) or language.is_question(statement.text):
                continue
            for first, last in statement.clauses:
                given, negative = _polarity(statement.text[first:last])
                shared = len(said & given)
                if negative == denied and shared >= 0.6 * len(said):
                    matches.append((RANKS[statement.reference.source], True, statement))
                elif shared >= max(0.75 * len(said), 0.6 * len(given)) and not language.CONDITION.search(
                    statement.text
                ):
                    matches.append((RANKS[statement.reference.source], False, statement))
        if matches and not (best := max(matches, key=lambda match: match[:2]))[1]:
            yield clause_fault(claim, start, end, "negation", best[2])


def yes_or_no(claims: list[Claim], question: str, evidence: Evidence) -> Iterator[Fault]:
    """The draft says yes where a reference says no, or the owner answered its question so. Or the reverse."""
    claim = next((each for each in claims if each.asserts or language.yes_or_no(each.plain) is not None), None)
    if not claim or language.REFUSAL.search(claim.plain):
        return
    for statement in evidence.statements:
        topic, ruling = statement.reference.topic, language.yes_or_no(statement.text)
        same = words(topic) and (words(topic) <= words(question) | claim.words) and words(question) <= words(topic)
        if statement.reference.source == "answer" and ruling is not None and same:
            said = language.yes_or_no(claim.plain)
            if said is None and len(claim.words & words(topic)) * 2 >= len(words(topic)):
                said = not language.NEGATION.search(claim.plain)
            if said is not None and said != ruling:
                yield Fault(claim, 0, len(claim.text), "contradicted", "negation", statement)
            return
    said, rulings = language.yes_or_no(claim.plain), _rulings(question, evidence)
    if said is not None and rulings and said not in rulings:
        yield Fault(claim, 0, len(claim.text), "contradicted", "negation", rulings[not said])


def _rulings(question: str, evidence: Evidence) -> dict[bool, Statement]:
    """The yes or no of each sentence that has all of a plain question's words, and sets no condition."""
    if not language.is_yes_no_question(question) or figures(question) or language.NEGATION.search(question):
        return {}
    asked = (
        frozenset(terms(question)) if question.isascii() else words(question) | set(re.findall("免费|收费", question))
    )
    given = [each for each in evidence.prose if asked and asked <= each.terms]
    if any(
        language.CONDITION.search(each.text)
        or language.THRESHOLD.search(each.text)
        or len(each.clauses) > 1
        or language.is_question(each.text)
        for each in given
    ):
        return {}
    return {not _polarity(each.text)[1]: each for each in given}


def _polarity(clause: str) -> tuple[frozenset[str], bool]:
    for pattern, plainer in _DENIALS:
        clause = pattern.sub(plainer, clause)
    affirmed, count = language.NEGATION.subn("", clause.replace("’", "'"))
    return frozenset(terms(affirmed)), count > 0
