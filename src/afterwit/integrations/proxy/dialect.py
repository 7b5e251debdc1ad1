"""What the proxy needs to know of an API: how to read and guide a request, and how to read and reword its reply."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from afterwit.integrations.proxy.content import Json
from afterwit.integrations.proxy.events import StreamEvent
from afterwit.integrations.proxy.kept_guidance import ConversationGuidance
from afterwit.integrations.proxy.tags import Stripper

Answers = dict[str, str]  # by the index of their choice
ONLY = "0"  # the choice, in an API that has no others


@dataclass
class UpstreamReply:
    """One choice, whole."""

    content: str = ""
    calls: list[Json] = field(default_factory=list)  # which the app is to make
    finish: str | None = None
    before: list[Json] = field(default_factory=list)  # messages: what was said and done upstream, before `content`
    rests_on_unseen: bool = False
    is_paused: bool = False  # the app is to send it back, so that the model goes on

    @property
    def is_final(self) -> bool:
        return not (self.calls or self.is_paused)


class Reading(ABC):
    """What a reply adds up to so far. It takes guidance's tags out of whatever it reads."""

    def __init__(self, new_stripper: Callable[[], Stripper]) -> None:
        self.about: Json = {}  # for the run's metadata
        self.error: str | None = None
        self._new_stripper = new_stripper
        self._strippers: dict[object, Stripper] = {}

    @abstractmethod
    def replies(self) -> dict[str, UpstreamReply]: ...

    @abstractmethod
    def read_whole(self, data: Json) -> None: ...

    @abstractmethod
    def reword_whole(self, data: Json, answers: Answers) -> None: ...

    @abstractmethod
    def read(self, event: StreamEvent) -> list[StreamEvent]:
        """What takes its place."""

    @abstractmethod
    def ends(self, event: StreamEvent) -> bool:
        """Whether it says that the model has finished."""

    @abstractmethod
    def release(self, held: list[StreamEvent], event: StreamEvent) -> list[StreamEvent]:
        """What a live stream sends now. What a correction would have to precede waits in `held`."""

    @abstractmethod
    def reworded(self, held: list[StreamEvent], answers: Answers) -> list[StreamEvent]:
        """A whole stream, in which nothing is left of the drafts that `answers` replace."""

    @abstractmethod
    def corrected(self, held: list[StreamEvent], corrections: Answers) -> list[StreamEvent]:
        """The end of a live stream, with more words after those that have gone."""

    @abstractmethod
    def with_verdict(self, event: StreamEvent, verdict: Json) -> StreamEvent:
        """Changed only if the API's clients would look there."""

    @abstractmethod
    def failure(self, message: str) -> StreamEvent:
        """One at which the API's client raises."""

    def sent(self, event: StreamEvent) -> bytes:
        return event.raw

    def first(self) -> UpstreamReply:
        replies = self.replies()
        return replies.get(ONLY) or next(iter(replies.values()), UpstreamReply())

    def _hold_after_text(
        self, held: list[StreamEvent], event: StreamEvent, *, ends_text: bool, goes_on: bool
    ) -> list[StreamEvent]:
        """`release` for an API of blocks: from the end of a text, events wait until another block begins."""
        was_waiting = bool(held)
        held.append(event)
        if not goes_on and (was_waiting or ends_text or self.ends(event)):
            return []
        released = held.copy()
        held.clear()
        return released

    def _untagged(self, part: object, piece: str, *, last: bool) -> str:
        """The next piece of one part of the reply."""
        if part not in self._strippers:
            self._strippers[part] = self._new_stripper()
        return self._strippers[part](piece, last=last)

    def _note_error(self, error: Any) -> None:
        if error:
            self.error = json.dumps(error, ensure_ascii=False)


class Dialect(ABC):
    """One request. Whatever is malformed in it goes on as it is, and the upstream says what is wrong."""

    path: ClassVar[str]
    reading: ClassVar[type[Reading]]

    def __init__(self, request: Json) -> None:
        self.request = request
        self.messages: list[Json] = []  # in OpenAI's chat shape
        self.documents: list[tuple[str, Json]] = []  # what the app gave the model beside them, each with its block
        self.user = request.get("user")
        self.is_structured = False
        self.rests_on_unseen = False
        # Where the upstream keeps the conversation.
        self.is_stored = False
        self.is_background = False
        self.conversation: str | None = None
        self.follows: list[str] = []  # names that the run before this request may have
        self.may_omit_question = False
        self.instructions = ""  # a system prompt for this request alone

    @abstractmethod
    def disarmed(self) -> Json:
        """The request, with no tag in a user's or a tool's words that could pass for guidance."""

    @abstractmethod
    def guided(self, text: str, earlier: ConversationGuidance) -> Json:
        """The disarmed request, with guidance's `text`, which may be empty."""

    def second_try(self, sent: Json, refusal: bytes) -> Json | None:
        """What to send instead, if guidance may be why the upstream refused."""
        return None

    def names(self, reply: UpstreamReply, about: Json) -> list[str]:
        """Those by which a later request `follows` this one."""
        return []
