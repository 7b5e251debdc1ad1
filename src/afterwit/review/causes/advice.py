"""What is said of a cause, and what the owner should do about it."""

from afterwit.records import is_made_up
from afterwit.review.causes.result import Diagnosis, Place
from afterwit.text.templates import phrase, phrases
from afterwit.text.unicode import Language, shorten

_FILE = "review/causes/wording.toml"
_LONGEST_NAME = 200


def described(diagnosis: Diagnosis, language: Language) -> Diagnosis:
    return diagnosis.model_copy(update={"description": _say(diagnosis, "description", language)})


def advice(diagnosis: Diagnosis | None, language: Language) -> str:
    """Empty where the cause adds nothing to the advice for its finding."""
    is_placed = diagnosis and (not diagnosis.page or _own_name(diagnosis.page) or diagnosis.kind == "misread")
    return _say(diagnosis, "advice", language) if diagnosis and is_placed else ""


def _say(diagnosis: Diagnosis, part: str, language: Language) -> str:
    entry = _entry(diagnosis)
    if part not in phrases(_FILE).get(entry, ()):
        return ""
    page = _name(diagnosis.page, language, with_heading=diagnosis.kind == "missing")
    return phrase(_FILE, entry, part, language, page=page, rival=_name(diagnosis.rival, language))


def _entry(diagnosis: Diagnosis) -> str:
    cause, kind, page = diagnosis.cause, diagnosis.kind, diagnosis.page
    if not cause:
        return "unseen" if kind else "unlogged" if page else ""
    if not page or (kind == "missing" and not _own_name(page)):
        return "of_data" if cause == "model" else "missing_anywhere"
    if kind == "stale" and page.document and page.start is None:
        return "changed"
    return kind or "followed"


def _own_name(page: Place) -> str | None:
    return page.name if page.name and not is_made_up(page.name) else None


def _name(page: Place | None, language: Language, *, with_heading: bool = False) -> str:
    if not page or not (name := _own_name(page)):
        return phrase(_FILE, "pages", "unnamed", language)
    form = "headed" if with_heading and page.heading else "named"
    return phrase(_FILE, "pages", form, language, name=shorten(name, _LONGEST_NAME), heading=page.heading)
