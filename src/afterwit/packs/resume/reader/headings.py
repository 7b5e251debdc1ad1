"""A resume's lines under their headings."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from afterwit.packs.resume import months
from afterwit.packs.resume.reader import kinds, layout, names, tables
from afterwit.packs.resume.reader.columns import BULLET
from afterwit.packs.resume.reader.layout import Line
from afterwit.packs.resume.reader.words import Words, folded
from afterwit.text.lexicon import either
from afterwit.text.unicode import han_count, plain

# Each section's usual headings, in English and Chinese. Other words may stand before the English ones.
_HEADINGS = {
    "basics": (
        r"contact(?: (?:details|info\w*|me))?|(?:personal )?details|personal (?:info\w*|data)",
        "(?:基本|个人)(?:信息|资料|情况)|联系方式|求职意向",
    ),
    "summary": (
        r"summary|profile|about(?: me)?|objective|overview|personal statement|introduction",
        "(?:个人|自我|职业)?(?:简介|评价|总结|概述|优势|介绍|描述|摘要)|关于我",
    ),
    "volunteer": (r"volunteer(?:ing| work| experience)?", "(?:志愿者?|公益)(?:服务|经历|活动)"),
    "projects": (
        r"projects|projects? (?:experience|details|profile|work|undertaken|handled)",
        "(?:主要|代表|重点|个人|科研|所做|参与)?(?:项目|专案)(?:经历|经验|案例|业绩)?",
    ),
    "internships": (r"internships?(?: experience)?", "实习(?:经历|经验)"),
    "work": (
        r"experiences?|employment|(?:work|employment|career|professional) (?:history|background)|work|career|positions"
        r"|(?:work|employment|experience) details",
        "(?:工作|职业|任职|从业)(?:经历|经验|履历|背景)",
    ),
    "education": (
        r"education|academics|qualifications"
        r"|(?:academic|education(?:al)?) (?:background|history|qualifications?|details|profile|record)",
        "教育(?:经历|背景|情况)?|学历(?:背景|及.{2,4})?|学习经历",
    ),
    "skills": (
        r"skills?|competenc(?:ies|es)|expertise|technologies|tech stack|strengths|tools",
        r"\w{0,2}技能\w{0,3}|擅长\w{0,2}|技术栈|专长|专业能力",
    ),
    "certificates": (r"certificat(?:es|ions)|licen[sc]es", "(?:资格|职业)?证书|资格认证"),
    "awards": (r"awards|honou?rs", "获奖\\w{0,2}|荣誉\\w{0,2}|奖项"),
    "languages": (r"languages", "语言(?:能力)?"),
    "interests": (r"interests|hobbies", "(?:兴趣|业余|个人)?爱好"),
    "references": (r"references|referees", "证明人|推荐人"),
    "other": (
        r"publications|activities|additional information|trainings?|declaration",
        "其他\\w{0,2}|校园经历|培训经历|发表\\w{0,2}",
    ),
}
_USUAL = r"(?:(?:professional|work|relevant|technical|key|core|selected|personal|career|other|my) )?"
_EXACT = {name: re.compile(rf"{_USUAL}(?:{en})|{zh}") for name, (en, zh) in _HEADINGS.items()}
ENTRIES = ("work", "internships", "projects", "volunteer", "education")
# What heads a part of one job or project.
DETAIL = either(
    r"responsibilit\w+|duties|achievements?|accomplishments?|contributions?|highlights|description|roles?|results?"
    r"|environment|technolog\w+|stack|tools|clients?|team|projects?|course\w*|modules",
    "职责|业绩|内容|描述|成果|成就|技术|环境|工具|背景|课程|项目",
)
_NUMERAL = "[一二三四五六七八九十]+"
_NUMBERING = rf"(?:{_NUMERAL}[、.]|[IVX]+\.|(?i:section|part) \w[:.]|\d\d? |第{_NUMERAL}部分:?) *"
_DECORATED = re.compile(rf"(?P<lead>[^\w(]*)(?P<number>{_NUMBERING})?(?P<title>.*?)(?P<tail>[^\w)]*)")
_LONGEST = 50  # characters
_LIKELY, _SURE = 0.5, 0.97
_Look = tuple[str, str, bool, bool, bool]


@dataclass
class Section:
    kind: str
    heading: Words = field(default_factory=Words)
    lines: list[Line] = field(default_factory=list)
    is_known: bool = True  # whether its heading is one of the usual ones

    @property
    def title(self) -> str:
        return title(self.heading.text)


def title(text: str) -> str:
    """Without a heading's decoration, a remark in brackets, and the spaces that spread it out."""
    marks = _DECORATED.fullmatch(re.sub(r"(?<=\S) ?\([^()\d]+\)$", "", plain(text).replace("\t", " ")))
    bare = text[slice(*marks.span("title"))] if marks else text
    if han_count(bare) and not re.search("[A-Za-z]", bare):
        return re.sub(r"\s", "", bare)
    return re.sub(r"(?<=\S)\s(?=\S)", "", bare) if re.fullmatch(r"(?:[\w&]\s+)+\w", bare) else bare


def kind_of(heading: str) -> str | None:
    """Of one of the usual headings."""
    text = " ".join(folded(heading).casefold().split())
    halves = re.fullmatch(r"([^\x00-\x7f]+?) ?[/|(·]? ?[a-z &]+\)?", text)  # "工作经历 Work Experience"
    return next((name for name, pattern in _EXACT.items() if pattern.fullmatch(halves[1] if halves else text)), None)


def _guess(text: str) -> tuple[str, float]:
    """Its likeliest kind, and the chance that it is a heading at all."""
    bare = title(text)
    if known := kind_of(bare):
        return known, 1
    if len(bare) > _LONGEST or re.search(r"\d\d|[@。]|[:：].", bare):
        return "other", 0
    chances = {name: kinds.of(bare)[f"heading:{name}"] for name in kinds.HEADINGS}
    return max(chances, key=chances.__getitem__), min(0.99, sum(chances.values()))


def is_heading(text: str) -> bool:
    return _guess(text.strip("#* "))[1] > 0.6 and names.label(title(text)) in (None, "body")


def _look(line: Line) -> _Look:
    text = line.cells[0].plain
    marks = _DECORATED.fullmatch(text)
    lead, number, tail = (marks["lead"].strip(), marks["number"], marks["tail"]) if marks else ("", "", "")
    is_capitals = text.isupper() and not han_count(text)
    return line.style, lead, bool(number) or line.bullet, is_capitals, ":" in tail


def _head(line: Line) -> Words:
    """What may be a heading: the whole line, or the first of its cells if that stands beside its section."""
    return line.words if len(line.cells) == 1 or kind_of(title(line.text)) else line.cells[0]


class _Looks:
    """How this resume sets its headings off."""

    def __init__(self, lines: list[Line]) -> None:
        self._all = Counter(map(_look, lines))
        self._likely = Counter(_look(line) for line in lines if _guess(_head(line).text)[1] > _LIKELY)
        # What heads a part of each job comes again and again, and a section's heading does not.
        self._times = Counter(title(_head(line).text) for line in lines)
        distinct = {(_look(line), title(_head(line).text)): _guess(_head(line).text)[1] for line in lines}
        worth: Counter[_Look] = Counter()
        for (look, bare), chance in distinct.items():
            if chance > _LIKELY and self._times[bare] == 1:
                worth[look] += chance * (1 + any(look))  # type: ignore[assignment]
        self._usual = {look for look, total in worth.items() if total >= max(worth.values()) / 2}

    def kind(self, line: Line, now: Section) -> str | None:
        """Of the section that it heads, if it heads one."""
        bare, look = title(_head(line).text), _look(line)
        kind, chance = _guess(_head(line).text)
        is_usual, is_alone, has_colon = look in self._usual, not line.cells[1:], look[-1]
        is_detail = DETAIL.search(bare) and not is_usual and (has_colon or kind != "projects" or chance < _SURE)
        is_within = now.kind in ENTRIES and (self._times[bare] > 1 or is_detail)
        if chance == 1:
            is_set_off = is_usual or (is_alone and not line.bullet and not has_colon) or now.kind == "basics"
            is_caption = not is_alone and now.kind == "skills" and kind != "work" and not any(look)
            return kind if is_set_off and (is_usual or not is_within) and not is_caption else None
        if is_within or months.find(line.cells[0].text) or (names.label(bare) and not line.bullet):
            return None
        if chance > _SURE and kind != now.kind and not (line.bullet or has_colon):
            return kind if is_usual or is_alone or now.kind not in ENTRIES else None
        if not is_usual:
            return None
        if not any(look):
            return kind if chance > (0.8 if line.after_gap else 0.93) else None
        if chance > _LIKELY or (is_alone and self._looks_like_one(line, now)):
            return kind if chance > 0.1 else "other"
        return None

    def _looks_like_one(self, line: Line, now: Section) -> bool:
        """By its look alone, which few other lines have."""
        bare, look = title(line.text), _look(line)
        if now.kind == "work" and now.lines and months.SPAN.fullmatch(now.lines[-1].words.plain):
            return False
        if now.kind in ENTRIES and kinds.chance(bare, "employer", "title", "school") > _LIKELY:
            return False
        least = 0.5 if line.style.startswith("#") else 0.6
        return self._likely[look] >= least * self._all[look] and bool(now.heading) and len(bare) < _LONGEST


def sections(text: str, *, is_laid_out: bool) -> list[Section]:
    """The first holds what stands above every heading."""
    lines = list(tables.unfolded(layout.lines(text, is_heading, is_laid_out=is_laid_out), is_heading))
    looks = _Looks(lines)
    found = [Section("basics")]
    for line in lines:
        if line.is_top and found[-1].kind not in ("work", "projects"):  # which may run on from a page before
            found.append(Section("basics"))
        if kind := None if line.label else looks.kind(line, found[-1]):
            heading = _head(line)
            found.append(Section(kind, heading, is_known=bool(kind_of(title(heading.text)))))
            found[-1].lines += _beside(line, heading)
        elif inline := _inline(line, found[-1]):
            found.append(inline)
        else:
            found[-1].lines.append(line)
    return found


def _beside(line: Line, heading: Words) -> Iterator[Line]:
    if heading != line.words:
        first = line.cells[1]
        bullet = BULLET.match(first.text)
        yield replace(
            line, cells=[first[bullet.end() if bullet else 0 :], *line.cells[2:]], style="", bullet=bool(bullet)
        )


def _inline(line: Line, now: Section) -> Section | None:
    """A section on its heading's own line, as in "Skills: Python, SQL"."""
    words = line.words
    name, colon, rest = words.plain.partition(":")
    kind, chance = _guess(name) if colon and rest.strip() else ("", 0)
    may_open = not line.bullet and (now.kind in ("basics", "summary", "education") or line.after_gap)
    if now.kind in ("work", "projects") and DETAIL.search(name):
        return None
    if kind in ("summary", "skills") and chance > 0.8 and may_open and now.kind != kind and not names.label(name):
        return Section(kind, words[: len(name) + 1], [Line([words[len(name) + 1 :].strip()])])
    return None
