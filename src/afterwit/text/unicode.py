"""Characters: which can be stored, and which language they suggest."""

import re
from typing import Any, Literal

Language = Literal["en", "zh"]

HAN = "\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff"
_HAN = re.compile(f"[{HAN}]")
_LATIN_WORD = re.compile(r"[A-Za-z]{2,}")
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_HALF_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F) if chr(code) not in "，；！？"}
_PLAIN = _HALF_WIDTH | str.maketrans("\u00a0\u202f\u3000’‘−‑￥", "   ''--¥")


def clean(value: Any) -> Any:
    """Replace NUL and lone surrogates, at any depth, one for one so that offsets hold.

    PostgreSQL stores neither, and UTF-8 cannot encode the second.
    """
    if isinstance(value, str):
        return _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, dict):
        return {clean(key): clean(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [clean(item) for item in value]
    return value


def plain(text: str) -> str:
    """Full-width and typographic characters as ASCII, one for one so that offsets hold."""
    return text.translate(_PLAIN)


def han_count(text: str) -> int:
    return len(_HAN.findall(text))


def language(text: str) -> Language:
    return "zh" if han_count(text) > len(_LATIN_WORD.findall(text)) else "en"


def shorten(text: str, limit: int) -> str:
    """One line of at most `limit` characters."""
    line = " ".join(text.split())
    return line if len(line) <= limit else line[: limit - 1].rstrip() + "…"


def locate(quote: str, text: str) -> tuple[int, int] | None:
    """Where `quote` stands in `text`, give or take spacing and the width of punctuation."""
    words = plain(quote).split()
    match = re.search(r"\s+".join(map(re.escape, words)), plain(text)) if words else None
    return match.span() if match else None
