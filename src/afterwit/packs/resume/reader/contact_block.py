"""The name and the contact details at the top of a resume."""

import re
from collections.abc import Iterator

from afterwit.packs.resume import months
from afterwit.packs.resume.reader import kinds, names
from afterwit.packs.resume.reader.layout import Line
from afterwit.packs.resume.reader.words import Words, folded
from afterwit.text.unicode import han_count

_LABELS = {
    "name": "(?:full)?name|姓名",
    "phone": "[mpt]|(?:daytime|home|contact|mobile|cell)?(?:(?:tele)?phone|tel"
    "|mobile|cell)(?:number|no)?\\.?|(?:联系|联络)?(?:电话|手机)(?:号码?)?",
    "email": "e|e-?mail(?:address|id)?|(?:电子)?(?:邮箱|邮件|信箱)|电邮",
    "location": "location|address|city|(?:现居|所在)(?:地|城市)?|地址|城市",
    "label": "title|(?:求职|职业)意向|(?:应聘|意向|目标)(?:岗位|职位)",
    "url": "website|web|url|portfolio|(?:个人)?(?:网站|主页)",
}
_CAPTION = re.compile(r"(?i)\b(?:r[eé]sum[eé]|curriculum ?vitae|cv)\b|(?:个人|個人)?(?:简历|簡歷|履歷)")
_PIECES = re.compile(
    r"\s*[|\t•◆]\s*|(?<=^[^\x00-\x7f]{3}),|\s·\s*|(?<=[!-~])·|\s{2,}|\s[/—]\s"
    r"|\s(?=[^\x00-\x7f]{2,5}:)|[\s,;。](?=(?i:e-?mail|phone|tel|mobile|电话|手机|邮箱) ?:)"
)
_PHONE = re.compile(r"(?<![\w@])\(?\+?\d[\d ().*-]{6,}\d(?![\w@])")
_ADDRESS = re.compile(
    r"(?<![!-+\--9<-~])(?:(?P<before>[A-Za-z][A-Za-z\d._-]*) )?"
    r"(?P<address>(?P<own>[!-+\--9<-?A-~]+)(?:@(?! [\w-]+\.\w)[!-~]*"
    r"| ?@ ?[\w-]+\.[!-~]+)(?: ?\.? ?(?:com|net|org|edu|cn)\b)?)"
)
_NO_AT = re.compile(
    r"(?i)(?!www\.)[\w.+-]{1,64}(?:(?:[#&*]| ?[(\[]at[)\]] ?| at )[\w-]+(?:\.[a-z]+)+"
    r"|(?:gmail|outlook|hotmail|yahoo|icloud|foxmail|qq|163|126)\.com|(?:[._][\w-]+){0,2}\.(?:com|net|org|edu))"
)


def label(name: str) -> str | None:
    caption = re.sub(r"\s", "", folded(name)).casefold()
    return next((field for field, pattern in _LABELS.items() if re.fullmatch(pattern, caption)), None)


def is_caption(text: str) -> bool:
    """Such as "Curriculum Vitae"."""
    return bool(_CAPTION.fullmatch(re.sub(r"\s", "", text)))


def _pieces(line: Line) -> Iterator[tuple[str | None, Words, Words]]:
    """Each with the field that its caption names, and that caption."""
    caption = Words()
    for piece in line.words.split(_PIECES):
        name, colon, _ = piece.plain.partition(":")
        if label(piece.plain.rstrip(": ")):
            caption = piece
        elif colon and label(name):
            yield label(name), piece[: len(name) + 1], piece[len(name) + 1 :].strip()
        else:
            yield label(caption.plain.rstrip(": ")), caption, piece
            caption = Words()


def _address(piece: str, person: str) -> tuple[int, int] | None:
    """Where an e-mail address stands, with the words that a stray space has cut from it."""
    if not (found := _ADDRESS.search(piece)) or (" @" in found[0] and names.is_title(found["own"])):
        return None
    word = found["before"] or ""
    may_be_part = word.islower() or word.casefold() in person.casefold().split()
    is_lead_in = label(word.rstrip(".")) or word in ("at", "me", "mail", "contact", "or", "and", "remote")
    is_site = re.search(r"\.(?:com|net|org|io|dev|me)$", word)
    is_cut = may_be_part and not (is_lead_in or is_site or word.casefold() in found["own"].casefold())
    return found.span(0 if is_cut else "address")


def _number(piece: str) -> tuple[int, int] | None:
    found = _PHONE.search(piece)
    is_other = re.search(r"(?i)身份证|证号|编号|邮编|QQ|licen[sc]e|\bID\b|\bno\b|born|birth|出生", piece)
    dates = months.find(piece)
    is_date = found and (months.SPAN.fullmatch(found[0]) or (dates and dates.end and found[0] in dates.match[0]))
    return found.span() if found and not (is_other or is_date) else None


def _likely_field(text: str) -> str | None:
    """What a piece with no label is."""
    if re.fullmatch(r"https?://\S+", text):
        return "url"
    is_sentence = text.endswith((".", "。")) and kinds.chance(text, "place", "employer", "school", "degree") < 0.5
    if len(text) + 2 * han_count(text) > (30 if is_sentence else 80):
        return "summary"
    if re.match(r"\d+\w? [A-Z]\w+ \w", text):  # a street
        return "location"
    if re.search(r"[\d:]", text):
        return None
    chances = {
        "name": kinds.chance(text, "person"),
        "label": kinds.chance(text, "title"),
        "location": kinds.chance(text, "place"),
    }
    best = max(chances, key=chances.__getitem__)
    return best if chances[best] > 0.5 and not text.startswith("(") else None


class Contact:
    """`fields` are by their names in `basics`. `captions` are words that only say what those are."""

    def __init__(self) -> None:
        self.fields: dict[str, Words] = {}
        self.labels: dict[str, Words] = {}
        self.captions: list[Words] = []
        self.links: list[Words] = []
        self._left: list[Words] = []

    def _put(self, name: str, value: Words, caption: Words | None = None) -> bool:
        if name == "summary" and name in self.fields:
            value = Words.joined([self.fields.pop(name), value], "\n")
        if name in self.fields or not value:
            return False
        self.fields[name] = value
        if caption:
            self.labels[name] = caption
        return True

    def read(self, lines: list[Line]) -> None:
        self._read_name(lines)
        pieces = (piece for line in lines for piece in _pieces(line))
        for field, caption, piece in sorted(pieces, key=lambda piece: not piece[0]):  # those with a caption first
            if is_caption(piece.text):
                self.captions.append(piece)
                continue
            for other in self._without_labelled(field, piece, caption) if field else [piece]:
                for rest in self._without_ways_to_reach(other):
                    self._read_bare(rest)

    def _without_labelled(self, field: str, piece: Words, caption: Words) -> list[Words]:
        """Its value is all of it, unless it holds a number or an address among other words."""
        piece = piece.strip(":;,。")
        found = _number(piece.plain) if field == "phone" else _address(piece.plain, "") if field == "email" else None
        is_apart = found and not re.search(r"^[a-z\d]", piece.plain[found[1] :].lstrip())
        span = found if found and is_apart and not (field == "email" and found[0]) else (0, len(piece))
        is_kept = self._put(field, piece[slice(*span)].strip(";,"), caption)
        return [part for part in piece.cut_at([span] if is_kept else []) if part.has_word]

    def _read_name(self, lines: list[Line]) -> None:
        """It is what its caption says, or else the likeliest, which is often large or stands first."""
        scores = []
        for at, line in enumerate(lines):
            for number, (field, caption, piece) in enumerate(_pieces(line)):
                bare = piece.without(match.span() for match in _CAPTION.finditer(piece.text)).strip("-–—的")
                is_first = not number and (not at or line.is_top)
                if field == "name":
                    scores.append((9.0, piece, caption))
                elif not field and bare and len(bare) < 40 and not re.search(r"[\d:@(,]", bare.plain):
                    score = kinds.chance(bare.text, "person") + 0.3 * kinds.chance(bare.text, "employer")
                    scores.append((score * (1 + is_first + (line.style == "#")) + 0.1 * is_first, bare, caption))
        score, name, caption = max(scores, key=lambda one: one[0], default=(0, Words(), Words()))
        if score > 0.2:
            self._put("name", name, caption)

    def read_elsewhere(self, lines: list[Line]) -> None:
        """A phone number or an address may also stand at the foot, or under any heading."""
        for field, caption, piece in (piece for line in lines if len(line.text) < 200 for piece in _pieces(line)):
            if field in ("phone", "email"):
                self._without_labelled(field, piece, caption)
            elif len(piece) < 60 or "@" in piece.plain:
                self._without_ways_to_reach(piece)

    def _without_ways_to_reach(self, piece: Words) -> list[Words]:
        taken = []
        person = self.fields["name"].text if "name" in self.fields else ""
        if (address := _address(piece.plain, person)) and self._put("email", piece[slice(*address)].strip("<>,;()")):
            taken.append(address)
        if (number := _number(piece.plain)) and not (address and address[0] <= number[0] < address[1]):
            taken += [number] if self._put("phone", piece[slice(*number)]) else []
        rest = [part.strip(",;") for part in piece.cut_at(sorted(taken)) if part.has_word]
        self._left += [part[part.plain.find(":") + 1 :].strip() for part in rest]
        return rest

    def _read_bare(self, piece: Words) -> None:
        text = piece.plain
        if label(text.rstrip(": ")):
            self.captions.append(piece)
        elif re.fullmatch(r"(?:[\w ]{2,15}: ?)?(?:https?://)?(?:www\.)?[a-z-]+\.[a-z]{2,4}/\S+", text):
            self.links.append(piece)
        elif piece != self.fields.get("name") and not self._lacks_at(text) and (field := _likely_field(text)):
            self._put(field, piece)

    @staticmethod
    def _lacks_at(text: str) -> bool:
        return bool(_NO_AT.fullmatch(text)) and not (" at " in text and names.is_title(text))

    def finish(self) -> None:
        """What is an address but for its @ is taken for one, and so asked about, if there is no other."""
        for piece in self._left:
            if self._lacks_at(piece.plain):
                self._put("email", piece)
