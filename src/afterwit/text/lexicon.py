"""The patterns of `lexicon.toml`, each as a name in capitals: `lexicon.NEGATION`."""

import re
import tomllib
from functools import cache
from pathlib import Path

_ENTRIES = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


def either(english: str, chinese: str, letters: str = "a-z") -> re.Pattern[str]:
    return re.compile(rf"(?<![{letters}])(?:{english})(?![{letters}])|{chinese}", re.IGNORECASE)


def is_question(sentence: str) -> bool:
    return bool(_pattern("question").search(sentence))


def __getattr__(name: str) -> re.Pattern[str]:
    if not name.isupper() or name.lower() not in _ENTRIES:
        raise AttributeError(name)
    return _pattern(name.lower())


@cache
def _pattern(name: str) -> re.Pattern[str]:
    entry = _ENTRIES[name]
    english, chinese, whole = (entry.get(key, "(?!)").replace("\n", "") for key in ("en", "zh", "pattern"))
    if "pattern" in entry:
        return re.compile(whole)
    return either(english, chinese, "a-z" if entry.get("joined", True) else "a-z-")
