"""What the resume checker says, in the resume's language."""

from afterwit.packs.pack import Scan
from afterwit.text.templates import phrase, phrases

_FILE = "packs/resume/wording.toml"


def say(scan: Scan, table: str, name: str, /, **values: object) -> str:
    return phrase(_FILE, table, name, scan.language, **values)


def has(table: str, name: str) -> bool:
    return name in phrases(_FILE)[table]
