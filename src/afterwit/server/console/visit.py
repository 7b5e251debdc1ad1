"""One request for a page: what was asked, what was typed, and how to answer."""

import io
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal
from urllib.parse import quote, urlencode, urlsplit

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from afterwit import __version__
from afterwit.bank import Bank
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

PER_PAGE = 25


@dataclass(frozen=True)
class Done:
    """An action's end: a `notice` from wording.toml, the address to go `to`, and a question that can be undone."""

    notice: str
    to: str = ""
    undo: str = ""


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

    def back(self, path: str) -> str:
        """To a list as it was left, if that is where the visitor came from."""
        came = urlsplit(self.request.headers.get("referer", "").replace("[", "%5B").replace("]", "%5D"))
        return f"./{path}?{came.query}" if came.path.endswith(f"/{path}") and came.query else self.url(path)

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


def download(name: str, text: str) -> Response:
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}
    return Response(text, media_type="application/octet-stream", headers=headers)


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
