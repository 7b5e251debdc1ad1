"""What a fix says to the owner, in the language of its page."""

from afterwit.text.templates import phrase
from afterwit.text.unicode import Language


def say(table: str, name: str, language: Language, /, **values: object) -> str:
    return phrase("fixes/wording.toml", table, name, language, **values)
