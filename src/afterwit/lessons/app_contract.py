"""How the owner's real app is called, for a replay or a test, and what it may reply."""

import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from afterwit.errors import InvalidInput, Unavailable
from afterwit.models.http_errors import asked_wait
from afterwit.records import as_text
from afterwit.text import secrets
from afterwit.text.unicode import clean, shorten
from afterwit.traces.readers.payloads import object_in
from afterwit.traces.record import Trace

if TYPE_CHECKING:
    import httpx2

Request = dict[str, Any]  # input, history, system_prompt, context, user, guidance and route
Function = Callable[[Request], Any]

TIMEOUT = 120
_BUSY_WAITS = (0.5, 1, 2)  # seconds before each new try, where the app names none
_LONGEST_WAIT = 10
_LONGEST_CAUSE = 300
_ADDRESS = re.compile(r"\b[a-z][a-z0-9+]{1,20}://[^\s'\"<>]+", re.IGNORECASE)


class AppFailed(Unavailable):
    """The app gave nothing that can be judged."""


def called(app: Function, request: Request) -> Any:
    try:
        return app(request)
    except AppFailed:
        raise
    except (Exception, SystemExit) as error:
        raise AppFailed(f"The app failed: {cause(error)}") from error


def fields(reply: Any) -> dict[str, Any]:
    """A reply is the answer, or a mapping that has it as `output`."""
    try:
        named = {"output": reply} if isinstance(reply, str) else dict(reply)
    except (TypeError, ValueError):
        kind = type(reply).__name__
        raise AppFailed(f"The app must reply with text, or an object that has output. It gave {kind}.") from None
    if "output" not in named:
        names = discreet(", ".join(map(str, named))) or "{}"
        raise AppFailed(f"The app must reply with text, or an object that has output. It gave {names}.")
    if named.get("error") and not named["output"]:
        raise AppFailed(f"The app failed: {discreet(as_text(named['error']))}")
    return named


def played(reply: Mapping[str, Any]) -> Trace:
    """Its answer, without a model's thoughts, and its steps."""
    with shaped():
        return Trace.parse({"output": reply["output"], "steps": reply.get("steps")})


@contextmanager
def shaped() -> Iterator[None]:
    """Around the reading of a reply, whose faults are the app's and not our caller's."""
    try:
        yield
    except InvalidInput as error:
        raise AppFailed(f"The app's reply has the wrong shape: {error}") from None


def cause(error: BaseException) -> str:
    return discreet(f"{type(error).__name__}: {error}").removesuffix(":")


def discreet(text: str) -> str:
    """Someone else's words, fit for a message that is stored and shown in CI."""
    text = _ADDRESS.sub("[address]", shorten(clean(text), 10 * _LONGEST_CAUSE))
    for secret in reversed(secrets.find(text)):
        text = f"{text[: secret.start]}[hidden]{text[secret.end :]}"
    return shorten(text, _LONGEST_CAUSE)


class Service:
    """An app at an address, which is the owner's and never an HTTP caller's. Threads share its connections."""

    def __init__(self, address: str, api_key: str | None = None, timeout: float = TIMEOUT) -> None:
        import httpx2

        try:
            self.url = httpx2.URL(address)
        except httpx2.InvalidURL:
            self.url = httpx2.URL()
        if self.url.scheme not in ("http", "https") or not self.url.host:
            raise InvalidInput("The app's address must be http:// or https://, and then a host.")
        self._key = (api_key or "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InvalidInput("The app's key has a character that no header can hold.")
        self.timeout = timeout
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        unlimited = httpx2.Limits(max_connections=None, max_keepalive_connections=None)  # the caller's threads limit it
        self._client = httpx2.Client(headers=headers, timeout=timeout, limits=unlimited)

    def __call__(self, request: Request) -> Any:
        return self.json("POST", self.url, request)

    def close(self) -> None:
        self._client.close()

    def json(self, method: str, url: "httpx2.URL", body: Any = None) -> Any:
        with self.stream(method, url, body) as response:
            response.read()
        try:
            return response.json()
        except (ValueError, RecursionError):
            raise AppFailed("The app's reply is not JSON.") from None

    @contextmanager
    def stream(self, method: str, url: "httpx2.URL", body: Any = None) -> Iterator["httpx2.Response"]:
        """A successful response, still unread. Only a 429 is tried again, since only then has nothing been done."""
        import httpx2

        try:
            for usual_wait in (*_BUSY_WAITS, None):
                with self._client.stream(method, url, json=clean(body)) as response:
                    if response.is_success:
                        yield response
                        return
                    response.read()
                if response.status_code != 429 or usual_wait is None:
                    raise self._refusal(response)
                asked = asked_wait(response.headers)
                time.sleep(usual_wait if asked is None else min(asked.total_seconds(), _LONGEST_WAIT))
        except httpx2.TimeoutException:
            raise too_slow(self.timeout) from None
        except httpx2.HTTPError as error:
            raise AppFailed(f"The connection to the app failed: {self.quoted(str(error))}") from None

    def quoted(self, text: str) -> str:
        """What the service said, which may repeat how it was called."""
        text = _ADDRESS.sub("[address]", text[: 10 * _LONGEST_CAUSE])
        for private in filter(None, (self._key, self.url.password, self.url.query.decode(), self.url.host)):
            text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(private)}(?![A-Za-z0-9])", "[hidden]", text)
        return discreet(text)

    def _refusal(self, response: "httpx2.Response") -> AppFailed:
        status = response.status_code
        if status in (401, 403):  # such a reply often shows part of the key
            return AppFailed(f"The app answered {status}. Check its key.")
        body = object_in(response.text)
        said = object_in(body.get("error")).get("message") or body.get("message")
        said = said or body.get("error") or body.get("detail")
        if said:
            return AppFailed(f"The app answered {status}: {self.quoted(as_text(said))}")
        return AppFailed(f"The app answered {status}.")


def too_slow(timeout: float) -> AppFailed:
    return AppFailed(f"The app gave no answer within {timeout:g} s.")
