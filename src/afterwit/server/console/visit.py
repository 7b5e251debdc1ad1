"""One request for a page: what was asked, what was typed, and how to answer."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, NamedTuple
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from afterwit import __version__
from afterwit.bank import Bank, internal
from afterwit.bank.host import Host
from afterwit.bank.types import Config
from afterwit.errors import Conflict, InvalidInput
from afterwit.records import digest
from afterwit.runtime import clock
from afterwit.runtime.cached import cached_property
from afterwit.server.console import display
from afterwit.server.console.session import Session
from afterwit.server.routing import host_of
from afterwit.text.templates import phrases, render
from afterwit.text.translation import translated
from afterwit.text.unicode import shorten

PER_PAGE = 25
# The pages that a record's page may lead back to, each with its name in wording.toml.
_LISTS = {name: name for name in ("traces", "faults", "fault", "gate", "lessons", "fixes", "tests", "cases")}
_LISTS |= {name: name for name in ("memory", "beliefs", "models", "documents")} | {"test-runs": "test_runs"}
_MADE_UP_ID = re.compile(r"(?:(?P<kind>[a-z]+)[-:])?[0-9a-f]{10,}(?:-\d+)?|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


@dataclass(frozen=True)
class Done:
    """An action's end: a `notice` from wording.toml, the address to go `to`, and an answer that can be undone."""

    notice: str
    to: str = ""
    undo: str = ""  # its question's id
    answered_at: str = ""


class Way(NamedTuple):
    """A button by which a refused form may be sent all the same."""

    name: str
    value: str
    label: str


@dataclass
class Visit:
    request: Request
    query: dict[str, str]
    language: Literal["en", "zh"]
    theme: str
    session: Session = field(default_factory=Session)
    bank_name: str = ""
    form: dict[str, str] = field(default_factory=dict)
    file: io.BytesIO | None = None
    files: list[io.BytesIO] = field(default_factory=list)  # all that were sent, of which `file` is the last
    error: str = ""
    status: int = 200
    done: Done | None = None
    ways: list[Way] = field(default_factory=list)

    @property
    def host(self) -> Host:
        return host_of(self.request)

    @cached_property
    def bank(self) -> Bank:
        return self.host.wit.bank(self.bank_name)

    @cached_property
    def config(self) -> Config:
        return self.bank.configure()

    @property
    def path(self) -> str:
        return str(self.request.scope["path"]).removeprefix("/")

    @property
    def by(self) -> str | None:
        return self.session.name or None

    def __getitem__(self, name: str) -> str:
        """A field of the form that was sent."""
        return self.form.get(name, "")

    def typed(self, action: str, name: str, default: Any = "", about: str = "") -> Any:
        """What a field should show: after a refusal, what the person had typed."""
        return self[name] if (self["do"], self["about"]) == (action, about) else default

    def get(self, name: str, *allowed: str) -> str:
        """A part of the address. One that is not among `allowed` is the first of them."""
        value = self.query.get(name, "")
        return allowed[0] if allowed and value not in allowed else value

    def number(self, name: str, default: int = 0) -> int:
        value = self.get(name)
        return int(value) if value.isdecimal() and len(value) < 8 else default

    @property
    def paged(self) -> dict[str, Any]:
        return {"limit": PER_PAGE, "offset": (max(1, self.number("page")) - 1) * PER_PAGE}

    def expect(self, name: str, now: Any, *, unless: bool = False) -> None:
        """Nobody should approve words that they have not seen. A form repeats the digest of what its page showed."""
        if self[name] not in ("", digest(now)) and not unless:
            english = "This has changed since you opened it. Read it again, and then decide."
            raise Conflict(self.t(english, "打开页面后内容已有变化，请重新阅读后再决定。"))

    def expect_whole(self, *texts: str | None) -> None:
        """The owner's words are redacted only once the owner has seen what that leaves of them."""
        stored = ((text, internal.redacted(self.bank, text)) for text in filter(None, texts))
        if (changed := next((kept for text, kept in stored if kept != text), None)) and not self["redact"]:
            self.ways = [Way("redact", "yes", self.t("Save it redacted", "仍然保存（遮盖后）"))]
            english = "Not saved. Memory Defense would make it “{text}”. To keep it, allow that kind under Settings."
            chinese = "尚未保存。记忆防护会把它变成“{text}”。如需保留原文，请在设置中放行该类型。"
            raise InvalidInput(self.t(english, chinese, text=shorten(changed, 300)))

    def note_way_back(self) -> None:
        """A record's address keeps the list that it was opened from, so that this outlasts its forms."""
        came = urlsplit(self.request.headers.get("referer", "").replace("[", "%5B").replace("]", "%5D"))
        page = came.path.rpartition("/")[2]
        if self.get("id") and page in _LISTS and page != self.path and not self.get("back"):
            kept = [(name, value) for name, value in parse_qsl(came.query) if name != "back"]
            self.query["back"] = f"{page}?{urlencode(kept)}"

    def back(self, path: str, name: str) -> tuple[str, str]:
        """The address and the name of the list that the visitor came from, or else of this one."""
        page, _, query = self.get("back").partition("?")
        return (f"./{page}?{query}", _LISTS[page]) if page in _LISTS else (self.url(path), name)

    def upload(self) -> io.BytesIO:
        if not self.file:
            raise InvalidInput(self.t("Choose a file first.", "请先选择文件。"))
        return self.file

    def url(self, path: str, /, **values: Any) -> str:
        """Names go in the query, where any text is safe. Pages are all on one level, so a proxy may add a prefix."""
        given = {name: value for name, value in {"bank": self.bank_name, **values}.items() if value not in (None, "")}
        return f"./{path}{'?' if given else ''}{urlencode(given)}"

    def here(self, **changes: Any) -> str:
        return self.url(self.path, **{**self.query, "lang": None, "theme": None, **changes})

    def t(self, english: str, chinese: str, /, **values: Any) -> str:
        return (chinese if self.language == "zh" else english).format(**values)

    def problem(self, message: str) -> str:
        """An error that was stored, in the visitor's language."""
        return translated(message, self.language)

    def word(self, table: str, name: str) -> str:
        """A name that wording.toml lacks, such as that of a bank's own dimension, stands for itself."""
        both = phrases("server/console/wording.toml")[table].get(name)
        return str(both[self.language == "zh"]) if both else name.replace("_", " ")

    def source(self, document_id: str, own: str = "") -> str:
        """A document's name. An id that we made up says nothing, so its `own` words or its kind stand for it."""
        if not (made_up := _MADE_UP_ID.fullmatch(document_id)):
            return document_id
        return shorten(own, 90) or (
            self.t("Your answer", "您的回答") if made_up["kind"] else self.t("Added text", "添加的文本")
        )

    def version(self, name: str) -> str:
        """One that the app did not name is known by when it came."""
        if not (first_seen := self._unnamed_versions.get(name)):
            return name
        return self.t("Version of {time}", "{time} 起的版本", time=self.time(first_seen))

    @cached_property
    def _unnamed_versions(self) -> dict[str, datetime]:
        return {version.name: version.first_seen for version in self.bank.versions() if version.fingerprinted}

    def time(self, time: datetime) -> str:
        return f"{time.astimezone(self.config.zone):%Y-%m-%d %H:%M}"

    def ago(self, time: datetime) -> str:
        minutes = int((clock.now() - time).total_seconds() // 60)
        if not 0 <= minutes < 24 * 60:
            return self.time(time)
        if minutes < 60:
            return self.t("{n} min ago", "{n} 分钟前", n=minutes) if minutes else self.t("just now", "刚刚")
        return self.t("{n} h ago", "{n} 小时前", n=minutes // 60)

    def show(self, template: str, /, **values: Any) -> Response:
        listed = values.get("page", values.get("inbox"))
        if listed is not None and self.paged["offset"] and not listed.items:  # it has shrunk since the link was made
            return RedirectResponse(self.here(page=max(1, -(-listed.total // PER_PAGE))), 303)
        shared = {"v": self, "t": self.t, "w": self.word, "url": self.url, "version": __version__, **display.HELPERS}
        return HTMLResponse(render(f"server/console/pages/{template}.html", **shared, **values), self.status)


def download(name: str, content: str | bytes) -> Response:
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(content, media_type="application/octet-stream", headers=headers)


@dataclass
class Screen:
    """An address: what it shows, and what its forms do. A form names its action in `do`."""

    path: str
    view: Callable[[Visit], Any]
    actions: dict[str, Callable[[Visit], Any]] = field(default_factory=dict)

    def action(self, work: Callable[[Visit], Any]) -> None:
        self.actions[work.__name__] = work

    def admin_action(self, work: Callable[[Visit], Any]) -> None:
        def checked(visit: Visit) -> Any:
            visit.host.caller.require("admin")
            return work(visit)

        self.actions[work.__name__] = checked


def screen(path: str) -> Callable[[Callable[[Visit], Any]], Screen]:
    return lambda view: Screen(path, view)
