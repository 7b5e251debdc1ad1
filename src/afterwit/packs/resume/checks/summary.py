"""The summary: years that the history must bear out, and claims that want evidence."""

import re
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter

from afterwit.errors import Unreadable
from afterwit.packs.pack import Changes, Choice, Document, Fix, Problem, Scan
from afterwit.packs.resume import claims
from afterwit.packs.resume.checks.work_history import TIME_OFF, total_months
from afterwit.packs.resume.entries import basic, entries
from afterwit.packs.resume.reader import kinds
from afterwit.packs.resume.wording import say
from afterwit.text import numerals
from afterwit.text.lexicon import either
from afterwit.text.replies import means_drop
from afterwit.text.sentences import sentences
from afterwit.text.tokens import terms
from afterwit.text.unicode import language, plain, shorten

_PATH = "/basics/summary"
_CLICHE = either(
    r"hard[- ]?working|team player|passion\w*|(?:self-)?motivated|self-starter"
    r"|(?:results?|detail|goal|team)[- ](?:driven|oriented)|dynamic|dedicated|enthusiastic|(?:fast|quick) learner"
    r"|go-getter|proactive|reliable|responsible(?! for)|track record"
    r"|(?:excellent|strong|good|great|solid|outstanding|rich|extensive|lots of|a lot of)(?: \w+){0,2}"
    r" (?:skills?|abilit\w+|communicator|ethic|experience|background|leader\w*|attitude)|good (?:at|with)|experienced"
    r"|various|many (?:things|projects|areas)|new challenges?|opportunit\w+|outside the box"
    r"|under pressure|eager|skilled",
    "[认認]真|[负負][责責](?=[，。、,]|$)|[责責]任[心感]|吃苦|[积積][极極]|[开開]朗|踏[实實]|勤[奋奮]|上[进進]"
    "|抗[压壓]|[热熱][情爱愛]"
    "|能力(?:[较很]?[强強]|出色|突出)|[团團][队隊](?:合作|精神|意识|协作)|善[于於][沟溝]通"
    "|[丰豐]富|良好|较强|优秀|好学|乐观|各种|很多",
)
_GENERIC_WORDS = """
professional person individual people work worker working career experience skill ability team role position job
company organization environment success successful result highly very looking seeking grow growth learn learning
make impact deliver strong good great excellent proven communication leadership problem solver solving new thing
thrive fast paced well always value
工作 能力 经验 团队 学习 沟通 性格 本人 精神 具有 具备 拥有 合作 态度 表达 协调 适应 良好 发展 希望 公司 相关 项目
"""
_GENERIC = frozenset(terms(_GENERIC_WORDS))
_YEARS = re.compile(rf"(?i)(?:it'?s |about |around |大[概约]|约|是)?({claims.NUMBER}) ?(?:years?|年(?:左右)?)?[.。]?")
_CONCRETE = 4  # things that the rest of the resume names too
_DEED = either(
    r"\d+\w*|[a-z]{2,}[^e\W]ed|led|ran|built|wrote|won|grew|cut|sold|taught|oversaw|made|took|kept|set|drove|brought"
    r"|held|met|beat|found|gave|got|rebuilt|rewrote|spoke|became|began|saved?|(?:run|lead|manage|handle|teach|train"
    r"|build|write|sell|serve|answer|maintain|support|design|process)s?|twice|doubl\w+",
    r"\d|[两二三四五六七八九十百千万半][个年月名人次家倍成项份]|[^\W算好行以]了\w|过\w"
    "|曾|负责|完成|主导|参与|带领|组织|获|提[升高]|降低|减少|开发|建|管理|整理|处理|设计|实现|优化|解决|推动|编写|被评",
)
_REMARK = either(
    r"(?:the|my|this) (?:summary|resume|cv|question|wording)|rather|prefer|please|anything|my mind|you|not interested"
    r"|(?:do|did|have|ca|wo)(?:n't| ?not) (?:want|have|need|add|change|think|know|really)|(?:wrote|said|like|want) it"
    r"|^(?:keep|leave|skip|remove|delete|drop|make|no|nope|nothing|none|not)|as (?:it )?is"
    r"|already (?:said|told|answered)",
    r"\?$|简介|自我评价|这段|这份简历|原样|[你您]|吧\W*$|不[用想要必]|^我?(?:暂时|目前|还)?没|算了|以后再",
)


def claimed_years(scan: Scan) -> Iterator[Problem]:
    jobs = list(entries(scan, "work"))
    claim = claims.largest(basic(scan.document, "summary"))
    too_many = total_months(scan, at_most=True) / 12 + 1  # people round up
    # No total means much until each job's dates are clear.
    if not claim or not jobs or not all(job.sound for job in jobs) or claim.years < too_many:
        return
    total = total_months(scan) / 12

    def read(typed: str) -> Changes:
        number = _YEARS.fullmatch(plain(typed))
        if not number:
            raise Unreadable(say(scan, "summary", "unread", value=shorten(typed, 60)))
        typed_years = numerals.value(number[1].lower().replace("兩", "两"))
        if typed_years >= too_many:
            raise Unreadable(say(scan, "summary", "still_more", value=shorten(typed, 60), total=f"{total:.1f}"))
        return {_PATH: claim.saying(typed_years)}

    years = int(total) or round(total, 1)
    text = say(scan, "summary", "years", claim=claim.match[0], total=f"{total:.1f}")
    about = [_PATH, *(path for job in jobs for path in job.dates)]
    choices = [Choice(say(scan, "summary", "say", years=years), {_PATH: claim.saying(years)})]
    yield Problem("years", text, about, "block", choices, read, hint=say(scan, "summary", "type_years"))


def follow_years(scan: Scan, before: Document) -> Iterator[Fix]:
    """A summary that gave the old total gives the new one. Any other claim is left for a question."""
    was = replace(scan, document=before)
    claim = claims.largest(basic(scan.document, "summary"))
    if not (claim and claim.is_total) or not all(job.sound for job in [*entries(was, "work"), *entries(scan, "work")]):
        return
    old, new = total_months(was) / 12, total_months(scan) / 12
    gave_old_total = abs(claim.years - old) < 1
    still_holds = int(new) in (int(old), claim.years) or abs(claim.years - new) < 0.25
    if gave_old_total and not still_holds and new >= 1:
        text = say(scan, "summary", "followed", total=f"{new:.1f}", years=int(new))
        yield Fix("years", text, {_PATH: claim.saying(int(new))})


def _is_vague(scan: Scan, summary: str) -> bool:
    rest = claims.YEARS.sub(" ", plain(summary))
    cliches = len(_CLICHE.findall(rest))
    if not cliches or re.search(r"\d", rest):
        return False
    fields = ("name", "description", "summary", "highlights", "keywords")
    history = [entry.fields.get(name) for entry in entries(scan, "work", "projects", "skills") for name in fields]
    titles = " ".join(str(entry.fields.get("position", "")) for entry in entries(scan, "work"))
    specific = set(terms(_CLICHE.sub(" ", rest))) - _GENERIC - set(terms(titles))
    weight = 0.5 if language(summary) == "zh" else 1  # a Chinese word makes several terms
    backed = len(specific & set(terms(" ".join(str(value) for value in history if value)))) * weight
    says_little = len(specific) * weight < 4 * cliches + 2
    if not says_little or backed >= min(cliches + 1, _CONCRETE):
        return False
    return not any(text in summary or (len(name) > 3 and name in summary) for name, text in _evidence(scan))


def _evidence(scan: Scan) -> list[tuple[str, str]]:
    """The person's own sentences, each with its project or job: results in figures first, and those for the goal."""
    wanted = set(terms(f"{scan.goal} {basic(scan.document, 'summary')}"))
    ranked = []
    for entry in entries(scan, "projects", "work"):
        is_project = entry.section == "projects"
        prose = entry.fields.get("description" if is_project else "summary") or ""
        texts = [*(entry.fields.get("highlights") or []), prose]
        for text in (whole[start:end] for whole in texts for start, end in sentences(whole)):
            has_figure = bool(re.search(r"\d", re.sub(r"\b(?:19|20)\d\d\b", "", text))) and not TIME_OFF.search(text)
            # A figure alone, as in "Payments team, 12 people", tells of no deed.
            is_deed = _DEED.search(re.sub(r"\d+\w{0,2}", " ", text)) or kinds.chance(text, "achievement") > 0.6
            is_concrete = is_deed and (has_figure or (is_project and not _CLICHE.search(text)))
            if is_concrete and len(terms(text)) >= 3 and len(text) < 300:
                has_result = has_figure and kinds.chance(text, "achievement") > 0.5
                rank = (has_result, is_project, has_figure, len(wanted.intersection(terms(text))))
                ranked.append((rank, entry.title, text))
    return [(name, text) for _, name, text in sorted(ranked, key=itemgetter(0), reverse=True)]


def _joined(summary: str, addition: str) -> str:
    stop, gap = ("。", "") if language(summary) == "zh" else (".", " ")
    texts = (summary.strip(), addition.strip())
    return gap.join(text if text[-1] in ".!?。！？" else text.rstrip(";；,，") + stop for text in texts)


def _years_in(text: str) -> float | None:
    claim = claims.largest(text)
    return claim.years if claim else None


def _tells_a_deed(typed: str) -> bool:
    """What is added goes out under the person's name, so a remark to the checker must not pass for it."""
    text = plain(typed).strip()
    return len(terms(text)) >= 3 and bool(_DEED.search(text)) and not _REMARK.search(text)


def vague(scan: Scan) -> Iterator[Fix | Problem]:
    summary = basic(scan.document, "summary")
    if not _is_vague(scan, summary):
        return
    if evidence := _evidence(scan):
        quoted = [say(scan, "summary", "evidence", name=name, text=text) for name, text in evidence[:2]]
        new = scan.rewrite(say(scan, "summary", "instruction"), summary, quoted)
        # A rewriting must keep the years, and must itself be concrete.
        if not new or _years_in(new) != _years_in(summary) or _is_vague(scan, new):
            new = _joined(summary, quoted[0])
        yield Fix("summary", say(scan, "summary", "backed", name=f"“{shorten(evidence[0][0], 80)}”"), {_PATH: new})
        return

    def read(typed: str) -> Changes:
        if means_drop(typed):
            return {_PATH: None}
        if not _tells_a_deed(typed):
            raise Unreadable(say(scan, "summary", "too_short", value=shorten(typed, 60)))
        return {_PATH: _joined(summary, typed)}

    text = say(scan, "summary", "vague", text=shorten(summary, 120))
    choices = [Choice(say(scan, "summary", "drop"), {_PATH: None})]
    yield Problem("vague", text, [_PATH], "block", choices, read, hint=say(scan, "summary", "type_evidence"))
