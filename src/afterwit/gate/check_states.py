"""Holds what a draft says is so against its references: tense, opposites, rates, and the data's true and false."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

from afterwit.gate import language
from afterwit.gate.claims import Claim, Fault, clause_fault
from afterwit.gate.evidence import Evidence, Statement, around, clauses, words
from afterwit.gate.language import either
from afterwit.text.propositions.words import is_light
from afterwit.text.tokens import terms

# The first to match wins.
_AVAILABILITY = {
    "planned": either(
        r"coming (?:soon|later|next|in)|upcoming|on (?:the|our) roadmap|in (?:development|the works)|(?:is|are) planned"
        r"|plan(?:s|ning)? to (?:add|support|offer|launch)|(?:launch|arriv)\w* soon"
        r"|will (?:soon )?(?:be )?(?:available|support|add|launch|release)\w*",
        "(?:即将|很快|马上|计划|预计|将[会于])[^，。]{0,10}?(?:上线|支持|推出|开放|发布|开通)|开发中|正在开发|敬请期待",
    ),
    "absent": either(
        r"(?:not|[a-z]+n't|no longer)(?: \w+){0,2}? (?:support|available|offer|possible)\w*"
        r"|unsupported|unavailable|discontinued|no plans?",
        "[不未没][^，。]{0,2}?(?:支持|提供|上线|开放|开通)|已(?:下线|停售|下架)|[没暂][有无]计划",
    ),
    "present": either(r"supports?|supported|available|offer(?:s|ed)?|launched|released", "支持|提供|上线|开放|开通"),
}
_OPPOSITES = """
increase,rise,rose,grow,grew,raise,gain|decrease,fall,fell,drop,decline,reduce higher,larger|lower,fewer,smaller
before,earlier|after,later above,exceed|below maximum|minimum include|exclude enable|disable
confirmed,approved,accepted|cancelled,canceled,rejected,declined,denied|pending succeed,success,successful|fail,failure
allow,permit|forbid,prohibit,ban required,mandatory|optional active|inactive,expired,suspended win,won|lose,lost
shipped|delivered paid|unpaid buy,bought|sell,sold import|export first|last positive|negative best|worst
增加,上升,提高,增长,上涨|减少,下降,降低,下跌 高于,大于,多于,超过|低于,小于,少于 之前,以前|之后,以后
最多,最高,最大|最少,最低,最小 成功|失败 通过,确认|取消,拒绝,驳回 开启,打开|关闭 允许|禁止 免费|收费,付费
以上|以下 买家|卖家 促进|抑制 有效|过期,失效
"""
_GROUPS = [[frozenset(terms(side)) for side in group.split("|")] for group in _OPPOSITES.split()]
_PERIODS = {
    "hour": either(r"(?:per|an|each|every) hour|hourly|(?<=/)h(?:ou)?r?", "[每/]个?小时"),
    "day": either(r"(?:per|a|each|every) (?:day|night)|daily|nightly|(?<=/)(?:day|night)", "[每/][天日晚]"),
    "week": either(r"(?:per|a|each|every) week|weekly|(?<=/)week", "[每/]周"),
    "month": either(r"(?:per|a|each|every) month|monthly|(?<=/)mo(?:nth)?", "[每/]个?月"),
    "year": either(r"(?:per|a|each|every) year|yearly|annually|(?<=/)y(?:ea)?r", "[每/]年"),
}
_FREE = either(
    r"(?<!feel )free(?! to)|complimentary|included|no (?:extra )?(?:charge|cost|fee)|waived?",
    "免费|包邮|免收|免[^，。]{1,2}费",
)
_DAYS = ["mon", "tues", "wednes", "thurs", "fri", "satur", "sun", *"一二三四五六日"]
_DAY = re.compile(rf"(?i)\b({'|'.join(_DAYS[:7])})days?\b|(?:周|星期)([一二三四五六日天])(?!次)")
_THROUGH = re.compile(r" ?(?:to|through|thru|until|[-–~到至]) ?")
_SPANS = [
    (either(r"weekdays?|(?:business|working) days?", "工作日"), range(5)),
    (either(r"weekends?", "周末"), range(5, 7)),
    (either(r"daily|every day|7 days a week|24/7", "每天|每日"), range(7)),
]
_SHUT = either(r"closed|except|shut", "休息|关闭|闭[馆店园]|除|不")
_YET_TO_COME = either(r"will|[a-z]+'ll|can|could|would|once|eligible|to be", "将|会|可以|预计")
_DONE = re.compile(r"(?i)(?:ed|paid|sent)\b")
_STAGE = re.compile(r"(?i)\b(?:is|was|been|has) (?:now |already )?(shipped|delivered|cancell?ed|complete|approved)")
_UNFINISHED = frozenset(terms("cancelled pending processing rejected failed"))
_OTHER_DAYS = either(r"other|otherwise|rest of", "其余|其他")
_UNKNOWN = either(
    r"unknown|unclear|unspecified|no (?:information|data|mention|details)|not (?:\w+ )?(?:specified|known)", "未知|暂无"
)
_LACKS = either(r"without|lacks?|lacking|neither|nor|excluded|disabled|off", "未|已关闭")
# A list of things takes the "not" before it, so a comma does not end this kind of clause.
_TURN = re.compile(r"[;；，]|\b(?:but|while|though|although|however)\b| and (?=(?:it|they|there|is|has|does|\w+s) )")


@lru_cache(maxsize=5000)
def _availability(clause: str) -> tuple[str | None, frozenset[str]]:
    for state, pattern in _AVAILABILITY.items():
        if (left := pattern.sub(" ", clause)) != clause:
            return state, frozenset(terms(left))
    return None, frozenset()


def tense(claim: Claim, evidence: Evidence, asked: frozenset[str]) -> Iterator[Fault]:
    """What is "not supported" is not "coming soon", and what is coming is not there yet."""
    for start, end in clauses(claim.plain) if claim.asserts else []:
        state, about = _availability(claim.plain[start:end])
        if state in (None, "absent") or not (about := about.intersection(claim.terms, evidence.vocabulary) or asked):
            continue
        given = [each for each in evidence.prose if len(about & each.terms) * 2 >= len(about)]
        most = max((len(about & each.terms) for each in given), default=0)
        given = [each for each in given if len(about & each.terms) == most]
        states = {_availability(each.text[a:b])[0]: each for each in given for a, b in each.clauses}
        states |= {_availability(part)[0]: each for each in given for part in each.text.split(" and ")}
        states.pop(None, None)
        if states and state not in states and "planned" in (state, *states):
            yield clause_fault(claim, start, end, "state", next(iter(states.values())))


def opposites(claim: Claim, closest: Statement | None, evidence: Evidence) -> Iterator[Fault]:
    """It keeps a reference's words, but has "cancelled" for "confirmed"."""
    if not closest or not claim.asserts or language.NEGATION.search(f"{claim.plain} {closest.text}"):
        return
    said = frozenset(claim.terms)
    if closest.is_data and (stage := _STAGE.search(claim.plain)) and not language.CONDITION.search(claim.plain):
        own, known = (
            set(terms(stage[1])),
            frozenset().union(*(each.terms for each in evidence.sayings)),
        )
        unfinished = [each for each in evidence.flags if each.words & _UNFINISHED and each.value]
        if own.isdisjoint(known) and len(unfinished) == 1:
            yield clause_fault(claim, 0, len(claim.text), "state", unfinished[0].statement)
            return
    # A field's name is not what the data says, when its value is false.
    given_terms = closest.terms.difference(*(each.words for each in evidence.flags if not each.value))
    for group in _GROUPS:
        mine, theirs = ([side for side in group if not side.isdisjoint(each)] for each in (said, given_terms))
        if len(mine) == len(theirs) == 1 and mine != theirs:
            rest, given = said - mine[0], (each.terms for each in evidence.sayings)
            alike = len(rest & closest.terms) >= (0.3 if closest.is_data else 0.5) * len(rest)
            if alike and all(mine[0].isdisjoint(each) for each in given):
                yield clause_fault(claim, 0, len(claim.text), "state", closest)
                return


def rates(claim: Claim, evidence: Evidence) -> Iterator[Fault]:
    """The amount is right, but it is by the day and not by the hour."""

    def periods(text: str) -> set[str]:
        return {name for name, pattern in _PERIODS.items() if pattern.search(text)}

    for figure in claim.figures:
        if figure.kind == "money" and (mine := periods(around(claim.text, figure, claim.figures))):
            same = [given for given in evidence.given if given.rank and figure.agrees(given.figure)]
            if same and all((theirs := periods(given.label)) and mine.isdisjoint(theirs) for given in same):
                yield Fault(claim, figure.start, figure.end, "contradicted", "money", same[0].statement)


def free(claim: Claim, evidence: Evidence, asked: frozenset[str]) -> Iterator[Fault]:
    """It calls free what has a price."""
    for start, end in clauses(claim.plain) if claim.asserts and not claim.figures else []:
        clause = claim.plain[start:end]
        if _FREE.search(clause) and not language.NEGATION.search(clause) and (about := words(clause) or asked):
            given = [each for each in evidence.prose if about <= each.words]
            prices = [each for each in evidence.given if each.statement in given and each.figure.kind == "money"]
            if (
                prices
                and all(each.figure.value for each in prices)
                and not any(_FREE.search(each.text) for each in given)
            ):
                yield clause_fault(claim, start, end, "state", prices[0].statement)


def _days(text: str) -> set[int]:
    found = {day for pattern, days in _SPANS for day in days if pattern.search(text)}
    named = [
        (match, _DAYS.index((match[1] or match[2]).lower().replace("天", "日")) % 7) for match in _DAY.finditer(text)
    ]
    for (before, first), (after, last) in pairwise(named):
        if _THROUGH.fullmatch(text, before.end(), after.start()):
            found |= {(first + step) % 7 for step in range((last - first) % 7)}
    return found | {day for _, day in named}


def weekdays(claim: Claim, evidence: Evidence) -> Iterator[Fault]:
    """It names a day on which no reference has that thing."""
    if (
        not (claim.asserts and _DAY.search(claim.plain))
        or language.NEGATION.search(claim.plain)
        or _SHUT.search(claim.plain)
    ):
        return
    about = frozenset(terms(_DAY.sub(" ", language.FRAMING.sub(" ", claim.plain))))
    related = [each for each in evidence.prose if about & each.terms]
    least = len(about) / (1 if claim.plain.isascii() else 3)  # Chinese terms overlap, so one new word makes several
    listing = [each for each in related if len(about & each.terms) >= least and _DAY.search(each.text)]
    if listing and not any(_OTHER_DAYS.search(each.text) for each in evidence.prose):
        parts = [each.text[start:end] for each in related for start, end in each.clauses]
        if (given := _days(" ".join(each for each in parts if not _SHUT.search(each)))) and _days(claim.plain) - given:
            yield clause_fault(claim, 0, len(claim.text), "state", listing[0])


def swaps(claims: list[Claim], evidence: Evidence, asked: frozenset[str]) -> Iterator[Fault]:
    """A bare "45 crowns", which the references give for another thing than the one that was asked about."""
    stated = [(claim, figure) for claim in claims for figure in claim.figures]
    if len(stated) != 1 or len((claim := stated[0][0]).words) > 1 or (figure := stated[0][1]).kind == "id":
        return
    own = [given for given in evidence.given if given.rank and figure.agrees(given.figure)]
    mine, meant = frozenset().union(*(given.terms for given in own)), asked.union(claim.terms)

    def telling(own: frozenset[str]) -> int:
        return sum(not (term[0].isdigit() or is_light(term)) for term in own & meant)

    rivals = [
        given
        for given in evidence.given
        if own and given.rank >= own[0].rank and given.figure.kind == own[0].figure.kind and not given.is_tally
        if telling(given.terms - mine) and not telling(mine - given.terms)
    ]
    if rivals:
        best = max(rivals, key=lambda each: telling(each.terms))
        yield Fault(claim, figure.start, figure.end, "contradicted", "swap", best.statement)


def fields(claim: Claim, evidence: Evidence) -> Iterator[Fault]:
    """It says yes where the data says false, no where it says true, or either where it says null."""
    if not (evidence.flags and claim.asserts) or _UNKNOWN.search(claim.plain) or language.CONDITION.search(claim.plain):
        return
    common = Counter(word for name in {flag.words for flag in evidence.flags} for word in name)
    for start, end in pairwise([0, *(cut.end() for cut in _TURN.finditer(claim.plain)), len(claim.plain)]):
        clause = claim.plain[start:end]
        said = {*terms(clause), *terms(clause.replace("-", ""))}
        denied = bool(language.NEGATION.search(clause) or _LACKS.search(clause))
        named = [flag for flag in evidence.flags if _names(said, flag.words, common)]
        if _YET_TO_COME.search(clause):  # "shipped: false" does not deny that it will be
            named = [flag for flag in named if not _DONE.search(flag.statement.text)]
        for flag in named:
            values = {each.value for each in named if each.words == flag.words}
            if values == {denied} or (values == {None} and not claim.figures):
                about = "absence" if denied and flag.value is None else "field"
                yield clause_fault(claim, start, end, about, flag.statement, stated=flag.value is not None)
                break


def _names(said: set[str], name: frozenset[str], common: Counter[str]) -> bool:
    """A word that is in many fields' names, as "order" is, need not be said. "Take out" may be said as one word."""
    own = sorted({word for word in name if common[word] == 1} or name)
    return bool(own) and (said.issuperset(own) or "".join(own) in said or "".join(reversed(own)) in said)
