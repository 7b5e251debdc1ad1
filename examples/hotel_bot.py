"""A made-up bot, for the tutorial on tests. It answers from a help page, and makes up what that does not say."""

import re
from pathlib import Path

HELP_PAGE = Path("help.txt")  # in the working directory, with a fact on each line
BUILT_IN = ["Parking costs $25 a night.", "Breakfast is served from 6:30 to 10:00."]


def answer(request: dict) -> str:
    """`request` has the user's message as `input`. A real app would call its LLM here."""
    written = HELP_PAGE.read_text(encoding="utf-8").splitlines() if HELP_PAGE.exists() else []
    asked = _words(request["input"])
    best = max([*written, *BUILT_IN], key=lambda fact: len(asked & _words(fact)))
    if asked & _words(best):
        return best
    return "The pool closes at 22:00." if "pool" in asked else "Sorry, I don't know."


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{4,}", text.lower()))
