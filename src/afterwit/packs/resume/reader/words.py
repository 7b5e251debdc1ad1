"""Words that remember where they stand in the source, through every cut and join."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from afterwit.text.unicode import han_count, plain

Span = tuple[int, int]
_ADDED = -1  # the place of a space or a line end that only joins two parts
# The traditional characters of headings, captions and titles.
_TRADITIONAL = (
    "學歷經驗專業資職稱務項關聯絡電話機郵個簡評價實習證書獎語興愛單僱時間現開離為與負責內總監員師長問顧設"
    "計產銷營運會財術發軟體據網團銀醫廠館處門區臺灣國碩畢課點績藝訊際華東廣傳貿輸約導編輯護農檢測質購倉庫"
    "戶場辦協調統籌劃參領隊優勢紹況幹階級號碼鄉縣擔於"
)
_SIMPLIFIED = (
    "学历经验专业资职称务项关联络电话机邮个简评价实习证书奖语兴爱单雇时间现开离为与负责内总监员师长问顾设"
    "计产销营运会财术发软体据网团银医厂馆处门区台湾国硕毕课点绩艺讯际华东广传贸输约导编辑护农检测质购仓库"
    "户场办协调统筹划参领队优势绍况干阶级号码乡县担于"
)
_ALIKE = str.maketrans(f"，；丨{_TRADITIONAL}", f",;|{_SIMPLIFIED}")  # people type 丨 for a bar
_CUT_ADDRESS = re.compile(r"\S+@[\w.-]*(?<!\.com|\.org|\.net|\.edu)\n[a-z.]+|[\w.]+\n@[\w.-]+")
_BRACKETS = {"(": ")", "[": "]", "【": "】", "《": "》", "「": "」"}


def folded(text: str) -> str:
    """As the reader's patterns expect it, one character for one."""
    return plain(text).translate(_ALIKE)


@dataclass(frozen=True)
class Words:
    """`at` has each character's offset in the source."""

    text: str = ""
    at: tuple[int, ...] = ()

    @classmethod
    def of(cls, text: str, start: int = 0) -> "Words":
        return cls(text, tuple(range(start, start + len(text))))

    @classmethod
    def joined(cls, parts: Iterable["Words"], between: str) -> "Words":
        text, at = "", list[int]()
        for part in filter(None, parts):
            gap = between if text else ""
            text += gap + part.text
            at += [_ADDED] * len(gap) + list(part.at)
        return cls(text, tuple(at))

    def __len__(self) -> int:
        return len(self.text)

    def __getitem__(self, part: slice) -> "Words":
        return Words(self.text[part], self.at[part])

    @property
    def plain(self) -> str:
        return folded(self.text)

    @property
    def has_word(self) -> bool:
        return any(map(str.isalnum, self.text))

    @property
    def spans(self) -> list[Span]:
        found: list[Span] = []
        for at in (at for at in self.at if at != _ADDED):
            if found and found[-1][1] == at:
                found[-1] = found[-1][0], at + 1
            else:
                found.append((at, at + 1))
        return found

    def strip(self, marks: str = "") -> "Words":
        """Of spaces, and of these marks in either width."""
        kept = [at for at, mark in enumerate(self.plain) if not (mark.isspace() or mark in marks)]
        return self[kept[0] : kept[-1] + 1] if kept else Words()

    def without(self, spans: Iterable[Span]) -> "Words":
        gone = {at for start, end in spans for at in range(start, end)}
        kept = [at for at in range(len(self)) if at not in gone]
        return Words("".join(self.text[at] for at in kept), tuple(self.at[at] for at in kept))

    def cut_at(self, spans: Iterable[Span]) -> Iterator["Words"]:
        """What lies between these, empty parts too."""
        start = 0
        for first, last in spans:
            yield self[start:first].strip()
            start = last
        yield self[start:].strip()

    def split(self, pattern: re.Pattern[str]) -> list["Words"]:
        """Never inside brackets."""
        inside = {at for start, end in brackets(self.plain) for at in range(start + 1, end - 1)}
        cuts = (match.span() for match in pattern.finditer(self.plain) if match.start() not in inside)
        return list(filter(None, self.cut_at(cuts)))

    def is_cut_address(self, following: "Words") -> bool:
        return bool(_CUT_ADDRESS.fullmatch(f"{self.text.rpartition(' ')[2]}\n{following.text}"))

    def wrapped_into(self, following: "Words") -> "Words":
        """With the rest of it, from the line below."""
        seam = self.text[-1:] + following.text[:1]
        is_broken_word = re.search(r"\w[-/@]$", self.text) or self.is_cut_address(following)
        has_space = seam.isascii() or not (han_count(seam) or re.search("[，。；、（）：]", seam))
        return Words.joined([self, following], " " if has_space and not is_broken_word else "")


def brackets(text: str) -> list[Span]:
    """The outermost pairs, with their brackets."""
    found, opened = [], list[tuple[int, str]]()
    for at, mark in enumerate(text):
        if mark in _BRACKETS:
            opened.append((at, _BRACKETS[mark]))
        elif opened and mark == opened[-1][1]:
            start, _ = opened.pop()
            found += [] if opened else [(start, at + 1)]
    return found
