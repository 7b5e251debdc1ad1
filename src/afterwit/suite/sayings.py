"""What the suite's files and pages say, in the language of its tests."""

from collections import Counter
from collections.abc import Iterable

from afterwit.text import unicode
from afterwit.text.templates import phrase


def say(table: str, name: str, language: str, /, **values: object) -> str:
    return phrase("suite/sayings.toml", table, name, language, **values)


def language_of(questions: Iterable[str]) -> str:
    """That of most of them."""
    spoken = Counter(map(unicode.language, questions))
    return "zh" if spoken["zh"] > spoken["en"] else "en"


def comment(text: str) -> str:
    return "".join(f"# {line}\n" for line in text.splitlines())
