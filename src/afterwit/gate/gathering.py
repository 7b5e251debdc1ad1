"""What a draft is judged by."""

from collections.abc import Iterable

from afterwit.judge.evidence import Evidence
from afterwit.judge.references import Reference, Source, words
from afterwit.memory.search import Hit
from afterwit.text import asks
from afterwit.traces.record import Message

_ROLES: dict[str, Source] = {"user": "user", "system": "system_prompt"}


def gather(system_prompt: str, context: list[str], history: Iterable[Message], hits: list[Hit]) -> Evidence:
    """The app's own earlier answers are left out: they support nothing."""
    evidence = Evidence()
    evidence.add(Reference(system_prompt, "system_prompt"))
    for passage in context:
        evidence.add(Reference(passage, "context"))
    for message in history:
        if message.role == "tool":
            evidence.add(Reference.of_call(message.name, None, message.content))
        elif message.role in _ROLES:
            evidence.add(Reference(message.content, _ROLES[message.role]))
    for hit in hits:
        evidence.add(hit.reference())
    return evidence


def topic(question: str, history: list[Message]) -> str:
    """A follow-up such as "And on Sundays?" means little without the message before it."""
    before = [message.content for message in history if message.role == "user"][-1:]
    stands_alone = len(words(question)) > 1 or (asks.aspect(question) and words(question))
    return question if stands_alone else " ".join([*before, question])
