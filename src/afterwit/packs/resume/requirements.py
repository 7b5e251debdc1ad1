"""What a goal asks for, each beside the resume's evidence of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from afterwit.packs.case_state import strings
from afterwit.packs.pack import Scan
from afterwit.packs.presentation import Requirement
from afterwit.packs.resume.entries import basic, entries
from afterwit.packs.resume.reader import kinds
from afterwit.packs.resume.reader.words import Words
from afterwit.text.sentences import sentences
from afterwit.text.tokens import terms
from afterwit.text.unicode import han_count, language, plain, shorten

# Words of any advert, which say nothing of the job.
_ADVERT_WORDS = """
experience experienced year hire hiring seek looking need want require preferred essential plus candidate role
position job team work working lead leader senior junior manager manage management assistant specialist officer head
skill strong good knowledge ability join company new own run must responsible include support degree help full time
level ideal use build engineer developer analyst consultant coordinator associate director supervisor technician
招聘 诚聘 负责 要求 经验 以上 年以 熟悉 优先 者优 相关 工作 团队 管理 能力 具备 具有 岗位 高级 资深 经理 主管 专员
公司 企业 熟练 本科 学历 项目 使用 一名 工程师 开发 助理 总监 顾问 专家 负责人
"""
_ADVERT = frozenset(terms(_ADVERT_WORDS))
_CLAUSE = re.compile(
    r"\s*(?:[,;:、。!?\n•]|\.(?=\s|$)|\s[-–—]\s|以及|[和及与并](?=\w{2})|\b(?:and|with|plus|for|to)\b)\s*"
)
_LEAD = re.compile(
    r"(?i)(?:(?:we(?:'re| are)?|you(?:'ll| will)?|they|must|should"
    r"|will|be|is|are|have|has|need|needs|bring|hold|requires?"
    r"|required|requirements?|hiring|seeking|seeks|looking|wants?|an?|the|our|or|of|in|strong|solid|good|proven|deep|some"
    r"|hands-on|experienced?|knowledge|skilled|familiar(?:ity)?"
    r"|proficien\w+|able|ideally|at least|\d+\+? years?'?)\b[ ]*"
    r"|[-*] |\d[.)] ?|(?:任职|岗位)?要求|职责|需要?|必?须|诚?招聘?|诚聘"
    r"|应聘|求职|想找|熟悉|熟练(?:使用|掌握)?|精通|掌握|了解|具[备有]"
    r"|持有?|有|能够?|会(?!计|议|展)|懂|负责|擅长|[\d一二三四五六七八九十]+年以上| )+"
)
_TAIL = re.compile(
    r"(?i)(?: (?:experience|skills?|is|are|a|required|essential|preferred"
    r"|needed|wanted|must|plus|bonus)|的?经验|能力|者?优先|等|岗位|一名)+$"
)
_LONGEST = 60  # characters of a requirement
_MOST = 12
_TITLE = 0.2  # the least chance that a part is the job's title, and no requirement
_NOT_YET = re.compile(
    r"(?i)\b(?:never|not yet|no (?:\w+ )?(?:experience|knowledge)|ha(?:ve|s)(?: not|n't)"
    r"|(?:plan|want|hop|intend|willing|keen|eager|like)\w* to (?:learn|study|try))\b[^;.]*"
    r"|(?:从未|尚未|未曾|没有?(?:用|做|接触)过|不(?:会|熟悉|了解)|(?:计划|打算|希望|愿意|准备)学)[^;,，；。]*"
)
_SHARED = 0.6  # of a requirement's words, that its evidence has
_ALIKE = {"en": 0.62, "zh": 0.72}  # the cosine of evidence that shares none. Any two Chinese phrases are rather close


@dataclass(frozen=True)
class Goal:
    """`role` is the job's title, if the goal names one."""

    role: str
    asked: list[str]


def words(text: str) -> set[str]:
    return {term for term in terms(text) if not term[0].isdigit()} - _ADVERT


def parsed(goal: str) -> Goal:
    parts = list(filter(None, map(_bare, Words.of(goal[:3000]).split(_CLAUSE))))
    titles = {text: kinds.chance(text, "title") - 0.1 * at for at, text in enumerate(parts[:4])}
    role = max((text for text in titles if titles[text] >= _TITLE), key=titles.__getitem__, default="")
    asked = (text for text in parts if text != role and (words(text) or (len(text) < 3 and text.isascii())))
    return Goal(
        role, list(dict.fromkeys(text for text in asked if len(text) + 2 * han_count(text) <= _LONGEST))[:_MOST]
    )


def _bare(part: Words) -> str:
    lead = _LEAD.match(part.plain)
    rest = part[lead.end() if lead else 0 :]
    tail = _TAIL.search(rest.plain)
    return rest[: tail.start() if tail else None].text.strip()


def evidence(scan: Scan) -> list[str]:
    """The resume's skills, titles and sentences."""
    found = [basic(scan.document, "label"), *_sentences(basic(scan.document, "summary"))]
    for entry in entries(scan, "skills", "certificates", "languages", "work", "projects", "education", "volunteer"):
        unsaid = ("startDate", "endDate", "location", "entity", *(["name"] if entry.section == "work" else []))
        texts = strings([value for name, value in entry.fields.items() if name not in unsaid])
        found += [sentence for text in texts for sentence in _sentences(text)]
    found += [sentence for text in strings(scan.document.get("unplaced")) for sentence in _sentences(text)]
    return sorted(set(filter(None, found)), key=lambda text: (len(text), text))[:200]


def _sentences(text: str) -> Iterator[str]:
    return (text[start:end][:300] for start, end in sentences(text))


def is_named(name: str, text: str) -> bool:
    """A short name such as Go or R counts only as it is written."""
    name, text = (plain(name), plain(text)) if len(name) <= 2 else (plain(name).casefold(), plain(text).casefold())
    return bool(name.strip() and re.search(rf"(?<![A-Za-z]){re.escape(name)}(?![A-Za-z+#])", text))


def _is_a_name(asked: str, goal: str) -> bool:
    """Such as React. Nothing that is merely like it will do."""
    return asked.isascii() and (language(goal) == "zh" or bool(re.search(r"^\S*[A-Z+#]\S*$|\b[A-Z]\w*[A-Z]", asked)))


def of(scan: Scan) -> list[Requirement]:
    wanted = parsed(scan.goal).asked
    every = evidence(scan) if wanted else []
    said = [text for text in every if not _NOT_YET.search(text)]
    said += [rest for text in every if text not in said and (rest := _NOT_YET.sub("", text).strip(" ;,.，；。"))]
    found = []
    for asked in wanted if said else ():
        shown = _shown_by(scan, asked, said)
        found.append(Requirement(text=asked, met=bool(shown), evidence=shown and shorten(shown, 200)))
    return found


def _shown_by(scan: Scan, asked: str, said: list[str]) -> str | None:
    options = re.split(r" or |或|/", asked)
    if named := next((text for text in said if any(is_named(option.strip(), text) for option in options)), None):
        return named
    skills = (name for skill in entries(scan, "skills") for name in strings(skill.fields))
    if not _is_a_name(asked, scan.goal) and (skill := next((name for name in skills if is_named(name, asked)), None)):
        return skill
    wanted = words(asked) if len(asked) > 2 or not asked.isascii() else set()  # Go is not "go"
    closest = max(said, key=lambda text: len(wanted & words(text)))
    if wanted and len(wanted & words(closest)) >= (1 if _is_a_name(asked, scan.goal) else _SHARED) * len(wanted):
        return closest
    if _is_a_name(asked, scan.goal) or not (cosines := scan.likeness(asked, said)):
        return None
    least = _ALIKE["zh" if language(asked) == scan.language == "zh" else "en"]
    return said[cosines.index(max(cosines))] if max(cosines) >= least else None
