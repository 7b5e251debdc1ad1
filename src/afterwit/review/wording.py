"""What review says, in the language of the run."""

import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from afterwit.text.figures import figures
from afterwit.text.unicode import Language


@cache
def _entries() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("wording.toml").read_text(encoding="utf-8"))


def type_of(kind: str) -> str:
    return str(_entries()[kind].get("type", kind))


def say(kind: str, part: str, language: Language, /, **values: object) -> str:
    english, chinese = _entries()[kind][part]
    return str(chinese if language == "zh" else english).format(**values)


def count(number: int, thing: str, language: Language) -> str:
    return say("counts", thing if number == 1 else f"{thing}s", language, number=number)


def without_ids(text: str) -> str:
    """A text with its order numbers, addresses and the like taken out, fit to be shared between users."""
    for figure in reversed(figures(text)):
        personal = figure.kind == "id" and len(figure.value) >= 6
        if personal or (figure.kind == "number" and figure.value >= 10_000):
            text = f"{text[: figure.start]}…{text[figure.end :]}"
    return text
