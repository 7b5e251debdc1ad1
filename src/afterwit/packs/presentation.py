"""How a case is shown to its person: in words, and where a pack can do so, in the person's own document."""

import re
from dataclasses import dataclass, field

from afterwit.context import Context
from afterwit.errors import InvalidInput
from afterwit.memory.retain import files
from afterwit.packs.pack import Changes, Document, Pack, Scan
from afterwit.records import Result
from afterwit.text.unicode import shorten

SOURCE = "$source"  # where a document keeps the text that it was read from. No caller sees it


class Passage(Result):
    """One change in its context: `old` becomes `new`, between `before` and `after`. `where` names the field."""

    where: str = ""
    before: str = ""
    old: str
    new: str
    after: str = ""

    def whole(self, longest: int = 20_000) -> str:
        old, new = (
            f"{self.before}{shorten(text, longest) if len(text) > longest else text}{self.after}"
            for text in (self.old, self.new)
        )
        both = " → ".join(" ".join(text.split()) or "∅" for text in (old, new))
        return f"{self.where}: {both}" if self.where else both


class ReadField(Result):
    """How a part of the document was read. `spans` are its words' offsets in the case's `text`."""

    path: str
    entry: str
    label: str
    value: str
    spans: list[tuple[int, int]] = []


class Requirement(Result):
    """Something that the goal asks for. It is met if the document has `evidence` of it."""

    text: str
    met: bool
    evidence: str | None = None


class CaseFile(Result):
    """`suffix` is its name's ending, such as `.docx`."""

    suffix: str
    content: bytes


@dataclass(frozen=True)
class Upload:
    name: str
    content: bytes
    encoding: str


def visible(document: Document) -> Document:
    return {name: value for name, value in document.items() if name != SOURCE}


def in_words(value: object) -> str:
    if isinstance(value, dict):
        return ": ".join(filter(None, map(in_words, value.values())))
    if isinstance(value, list):
        return ("; " if any(isinstance(item, dict) and len(item) > 1 for item in value) else ", ").join(
            map(in_words, value)
        )
    return "" if value is None else str(value)


class Presentation:
    """For a pack that knows nothing of files. The resume's has more to say."""

    def open(self, ctx: Context, given: str | Document | Upload, notices: list[str]) -> str | Document:
        """What the pack's `read` is given. A document that has its `SOURCE` already is taken as it is."""
        return files.read(given.name, given.content, given.encoding) if isinstance(given, Upload) else given

    def label(self, scan: Scan, path: str) -> str:
        """Such as "items 2 amount" for /items/1/amount."""
        keys = (str(int(key) + 1) if key.isdecimal() else key for key in path.strip("/").split("/"))
        return " ".join(re.sub(r"(?<=[a-z])(?=[A-Z])|_", " ", key).lower() for key in keys)

    def passages(self, old: Scan, new: Scan) -> list[Passage] | None:
        """How the person's own text differs. None if there is no such text, so that the fields' values are shown."""
        return None

    def text(self, scan: Scan) -> str | None:
        """As it came, before any change."""
        return None

    def fields(self, scan: Scan) -> list[ReadField]:
        return []

    def requirements(self, scan: Scan) -> list[Requirement]:
        return []

    def correction(self, scan: Scan, path: str, value: str) -> Changes:
        raise InvalidInput("This kind of document is not read from a layout, so it has no field to correct.")

    def file(self, scan: Scan) -> CaseFile | None:
        """The person's own file, with the changes."""
        return None


@dataclass(frozen=True)
class PresentedPack(Pack):
    presentation: Presentation = field(default_factory=Presentation)


def of(pack: Pack) -> Presentation:
    return pack.presentation if isinstance(pack, PresentedPack) else Presentation()
