"""The captions of an entry's fields, the telltale words of titles and employers, and when two employers are one."""

import re

from afterwit.packs.resume.reader.words import folded
from afterwit.text.figures import squash
from afterwit.text.lexicon import either
from afterwit.text.unicode import han_count, plain

_LABELS = {
    "dates": "dates?|period|years?|duration|when|time|tenure|from ?[-–/]? ?to"
    "|(?:起止|在职|任职|项目|就读|在校|工作|学习)?(?:时间段?|日期|年月|周期|期间)",
    "start": "(?:date (?:of )?)?(?:start(?:ed)?(?: ?date)?|from|join(?:ed"
    "|ing)|commenced)|(?:开始|入职|起始)(?:时间|日期|年月)",
    "end": "(?:date (?:of )?)?(?:end(?:ed)?(?: ?date)?|to|until|left"
    "|leaving|finished)|(?:结束|离职|终止|毕业)(?:时间|日期|年月)",
    "employer": "company|employer|organi[sz]ation|client|firm|workplace"
    "|(?:所属|所在|工作|任职|就职|服务|依托|实施)?(?:公司|单位|企业|机构)|雇主",
    "position": "position|post|title|job|designation|role|occupation|(?:担任"
    "|项目|所任|任职|工作)?(?:职位|职务|职衔|岗位|角色|工种)",
    "name": r"project(?: ?#? ?\d+)?|(?:项目|课题)[\d一二三四五六七八九]?",
    "institution": "institution|school|university|college|(?:毕业|就读)?(?:院校|学校)",
    "area": "major|subject|field(?: of study)?|(?:所学)?专业",
    "studyType": "degree|qualification|学历|学位",
    "location": "location|place(?: of \\w+)?|city|town|(?:工作|所在)?(?:地点|城市)",
    "other": "supervisor|manager|report(?:s|ed|ing) to|referee|reason for leaving|salary|hours(?: per week)?|team size"
    "|industry|department|证明人|汇报(?:对象|上级)|下属(?:人数)?|离职原因|(?:所[在属])?(?:部门|行业)|规模|[月年]薪|薪[资酬]",
    "body": "responsibilities|highlights|achievements|duties|description|details|summary"
    "|(?:工作|项目|主要|个人|岗位){0,2}(?:内容|描述|职责|业绩|成果|简介)",
}
# Words of a caption that do not change which field it names.
_AROUND_LABEL = re.compile(
    r"\b(?:name of|name|your|the|main|key|current|previous|held"
    r"|employed|of employment|employment|job(?= \w)|work(?= \w)"
    r"|title(?<=project title))\b|名称$|全称$"
)
KINDS = {
    "employer": either(
        r"inc|llc|llp|ltd|limited|corp\w*|co|plc|gmbh|group|company|labs?|bank|hospital|cent(?:er|re)|university|college|school"
        r"|academy|institute|agency|studios?|partners|associates|technologies|solutions|council|ministry|foundation|clinic",
        "(?:公司|集团|银行|医院|大学|学院|学校|中学|小学|事务所|研究[院所]|工作室|中心|科技|网络|[局厂店社])\\)?$",
    ),
    "position": either(
        r"\w*(?:engineer|developer|manager|director|analyst|designer|consultant|specialist|assistant|associate|officer|intern"
        r"|lead|architect|scientist|accountant|nurse|teacher|coordinator|administrator|supervisor|representative|technician"
        r"|executive|president|founder|chef|editor|writer|programmer|researcher|professor|lecturer|clerk|driver|advis[eo]r"
        r"|attorney|therapist|operator|owner|generalist|recruiter|captain|lieutenant|sergeant)"
        r"|head of|c[etfo]o|vp|sre|senior|junior",
        "(?:[师員员长監监生理问問]|主管|主任|负责人|专家|运营|开发|销售|会计|编辑|护士|设计|测试|前端|后端|实习)(?:\\(.*\\))?$",
    ),
    "institution": either(
        r"universit\w+|college|school|institute|academy|polytechnic|(?-i:[A-Z]IT)", "大[学學]|[学學][院校]|中学"
    ),
    "studyType": either(
        r"bachelor\S*|master\S*|doctor\w*|associate|diploma|certificate|ph\.?d\.?|mba"
        r"|(?-i:[BM]\.? ?(?:Sc|Eng|Ed|Tech|FA|BA|SN|[AS])\.?)",
        "本科|[硕碩]士(?:研究生)?|博士(?:研究生)?|[学學]士|大专|专科|研究生|高中",
    ),
}
_CITY = r"\w{2,3}市|北京|上海|广州|深圳|杭州|成都|南京|武汉|天津|西安|重庆|苏州"
PLACE = re.compile(rf"(?i:remote|hybrid)|[A-Z][A-Za-z. ]{{2,20}}, [A-Z]{{2,3}}|{_CITY}")
_COMPANY_WORDS = "inc|llc|llp|ltd|limited|corp|corporation|co|plc|gmbh|pty|pvt|the"
LEGAL_FORM = re.compile(rf"(?i)\b(?:{_COMPANY_WORDS})\b|股份|有限|责任|公司")


def label(name: str) -> str | None:
    """The field that a word before a colon, or at the top of a column, stands for."""
    caption = " ".join(folded(name).casefold().replace("_", " ").strip(" :").split())
    caption = caption.replace(" ", "") if han_count(caption) else caption
    if field := _field(caption):
        return field
    fields = {_field(part) for part in re.split(r" ?/ ?| (?:and|&|or) |[及与和、]", caption)}
    return fields.pop() if len(fields) == 1 else "mixed" if None not in fields else None


def _field(caption: str) -> str | None:
    bare = " ".join(_AROUND_LABEL.sub("", caption).split())
    return next((field for field, pattern in _LABELS.items() if re.fullmatch(pattern, bare)), None)


def is_a(text: str, *kinds: str) -> bool:
    return any(KINDS[kind].search(folded(text)) for kind in kinds or KINDS)


def is_title(text: str) -> bool:
    return is_a(text, "position") and len(text) < 60


def employer(name: str) -> str:
    """As employers are compared."""
    return squash(LEGAL_FORM.sub("", name))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", LEGAL_FORM.sub("", plain(name)))


def same_employer(one: str, other: str) -> bool:
    """One may be short for the other, by whole words."""
    short, long = sorted((one, other), key=lambda name: len(employer(name)))
    if not (key := employer(short)) or key == employer(long):
        return bool(key)
    if han_count(key):
        return len(key) >= 2 and key in employer(long)
    return len(key) >= 4 and f" {' '.join(_words(short))} ".casefold() in f" {' '.join(_words(long))} ".casefold()


def mentions(text: str, name: str) -> bool:
    """Whether a text names an employer, and not a word or a product that begins like it."""
    text, key = plain(text), employer(name)
    if any(same_employer(aside, name) and employer(aside) in key for aside in re.findall(r"\(([^()]+)\)", text)):
        return True
    if han_count(key):
        return any(len(form) >= 4 and form in employer(text) for form in (key, re.sub(rf"^(?:{_CITY})", "", key)))
    whole = r"\W{1,3}".join(map(re.escape, _words(name)))
    return len(key) >= 4 and any(
        match[0][0] in (name[0], match[0][0].upper())
        and not re.search(r"(?i)\b(?:on|using|via|from|through) $", text[max(0, match.start() - 9) : match.start()])
        and not (len(_words(name)) == 1 and re.match(r" [A-Z]", LEGAL_FORM.sub("", text[match.end() :][:20])))
        for match in re.finditer(rf"(?i)(?<![a-z\d]){whole}(?![a-z\d])", text)
    )
