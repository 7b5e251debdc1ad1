"""What a caller gives to be retained."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from afterwit.memory.facts import CONVERSATION_TAG, USER_TAG, FactType
from afterwit.records import Authority, Input, LocalTime, Name, as_text
from afterwit.text.dialogue import ROLES, Turn
from afterwit.text.unicode import clean, shorten

Metadata = dict[str, Annotated[str, BeforeValidator(as_text)]]
_Entity = Annotated[str, BeforeValidator(lambda entity: entity.get("text") if isinstance(entity, dict) else entity)]
Entities = Annotated[list[_Entity], Field(max_length=100)]


class RetainedMessage(Input):
    role: Name
    content: str = ""
    name: Name | None = None
    timestamp: LocalTime | None = None

    @model_validator(mode="before")
    @classmethod
    def _as_text(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        content = data.get("content")
        blocks = content if isinstance(content, list) else [content]
        results = [block for block in blocks if isinstance(block, dict) and block.get("type") == "tool_result"]
        calls = data.get("tool_calls")
        lines = [_block(block) for block in [*blocks, *(calls if isinstance(calls, list) else [])]]
        # Anthropic's protocol sends a tool's result as the user's turn.
        role = "tool" if results and len(results) == len(blocks) else data.get("role")
        return data | {"role": role, "content": "\n".join(filter(None, lines)), "name": data.get("name") or None}


def _block(block: Any) -> str:
    if isinstance(block, list):
        return "\n".join(map(_block, block))
    if not isinstance(block, dict):
        return as_text(block)
    call = block.get("function") or block
    arguments = call.get("arguments", call.get("input")) if isinstance(call, dict) and "name" in call else None
    if arguments is not None:
        return f"{call['name']}({as_text(arguments)})"
    if "type" not in block:
        return as_text(block)
    return _block(block.get("text") or block.get("content") or f"[{block['type']}]")


def are_messages(value: Any) -> bool:
    listed = isinstance(value, list | tuple) and len(value) > 0
    return listed and all(isinstance(message, Mapping) and "role" in message for message in value)


class Item(Input):
    """A text or a list of chat messages. Items that share a `document_id` make one document.

    A time with no zone is in the bank's. With `prose`, a line such as "fix: a typo" is not taken for a speaker's.
    """

    content: str | list[RetainedMessage]
    context: str | None = None
    document_id: Name | None = None
    update_mode: Literal["replace", "append"] = "replace"
    timestamp: LocalTime | Literal["unset"] | None = None
    tags: list[Name] = Field([], max_length=200)
    metadata: Metadata = {}
    entities: Entities = []
    user: Name | None = None
    authority: Authority | None = None
    type: FactType = "world"
    prose: bool = False

    @model_validator(mode="before")
    @classmethod
    def _join_blocks(cls, data: Any) -> Any:
        content = data.get("content") if isinstance(data, dict) else None
        if not isinstance(content, list) or are_messages(content):
            return data
        if not all(isinstance(block, dict) and isinstance(block.get("text"), str) for block in content):
            raise ValueError("content is a text, messages or text blocks; send a file to files/retain, and no images")
        return data | {"content": "\n".join(block["text"] for block in content)}

    @model_validator(mode="after")
    def _check(self) -> Self:
        texts = [self.content] if isinstance(self.content, str) else [message.content for message in self.content]
        if not any(text.strip() for text in texts):
            raise ValueError("there is nothing to retain: the content is empty")
        if self.update_mode == "append" and not self.document_id:
            raise ValueError("append needs a document_id")
        self.tags = sorted({*self.tags, *([USER_TAG + self.user] if self.user else [])})
        if self.authority == "user" and not any(tag.startswith((USER_TAG, CONVERSATION_TAG)) for tag in self.tags):
            raise ValueError("a user's words need a user, or a conversation:<id> tag, to be private to")
        return self

    @property
    def whose(self) -> Authority:
        return self.authority or ("user" if any(tag.startswith(USER_TAG) for tag in self.tags) else "owner")

    @property
    def title(self) -> str | None:
        """That of the page which it was loaded from. It is empty for a page that has none."""
        return self.metadata.get("title", "") if self.prose and "format" in self.metadata else None

    @property
    def is_answer_row(self) -> bool:
        """Whether it is a row of questions and answers. Its first paragraph asks, and the rest answers."""
        return self.title is not None and "row" in self.metadata

    def text(self) -> tuple[str, list[Turn] | None]:
        """As its document holds it, with its turns if it is messages."""
        messages = self.messages()
        return _transcript(messages) if messages else (str(self.content), None)

    def messages(self) -> list[RetainedMessage] | None:
        """Those given, or those in a JSON text, which is how many clients send a conversation."""
        if not isinstance(self.content, str):
            return self.content
        if not self.prose and self.content.lstrip().startswith("["):
            with suppress(ValueError, RecursionError):
                parsed = clean(json.loads(self.content))
                parsed = [message for part in parsed for message in (part if isinstance(part, list) else [part])]
                return [RetainedMessage.model_validate(message) for message in parsed] if are_messages(parsed) else None
        return None


def _transcript(messages: list[RetainedMessage]) -> tuple[str, list[Turn]]:
    """The turns come from the list and not from the text, so no message can pose as another speaker's."""
    lines, turns, at = [], [], 0
    for message in messages:
        speaker = shorten(message.name or message.role, 60)
        line = f"{speaker}: {message.content}"
        lines.append(line)
        role = ROLES.get(message.role.strip().lower(), "user")
        turns.append(Turn(at, at + len(speaker) + 2, at + len(line), speaker, role, message.timestamp))
        at += len(line) + 1
    return "\n".join(lines), turns
