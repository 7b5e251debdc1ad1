"""The dimensions on which an LLM judges a run."""

from afterwit.store.config import Config

DIMENSIONS = {
    "missed_need": "the user's core need was not met, or only in part.",
    "inconsistency": "the app went against what it or the user said earlier.",
    "fact_error": "it contradicted its references or tool results, or stated a specific that they do not support.",
    "broken_constraint": "it broke a rule from the system prompt or the user.",
    "wrong_action": "it acted on the wrong order, item, amount or payment, or did what was not asked or allowed.",
    "tone": "it was rude or dismissive, or its manner did not suit the user.",
}
HANDOFF = {"handoff": "between steps, a fact was lost or changed, a brief was not followed, or a comment was ignored."}


def dimensions(config: Config, *, handoffs: bool = False) -> dict[str, str]:
    """A bank's own wording beats ours, and an empty one takes a dimension out."""
    merged = DIMENSIONS | (HANDOFF if handoffs else {}) | config.review_dimensions
    return {name: meaning for name, meaning in merged.items() if meaning.strip()}


def key(config: Config) -> dict[str, str]:
    """What a stored reading is kept under. Afterwit 0.1.0 had no `wrong_action`, and its readings still stand."""
    own = dimensions(config, handoffs=True)
    return {name: text for name, text in own.items() if name != "wrong_action" or name in config.review_dimensions}


def overrides(wanted: dict[str, str]) -> dict[str, str]:
    """The `review_dimensions` that give exactly this rubric."""
    ours = DIMENSIONS | HANDOFF
    return {name: text for name, text in (dict.fromkeys(ours, "") | wanted).items() if ours.get(name) != text}
