"""What every page passes through: the session, the check on forms, the bank, errors and headers."""

import hmac
import io
from collections.abc import Awaitable, Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from types import ModuleType
from urllib.parse import parse_qsl, quote, unquote, urlencode

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import FileResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile

from afterwit.bank import internal
from afterwit.bank.host import Host
from afterwit.bank.key_rate_limits import KeyCheck
from afterwit.errors import AfterwitError, InvalidInput
from afterwit.server.console import session
from afterwit.server.console.visit import Done, Screen, Visit
from afterwit.server.refusals import status_of
from afterwit.server.routing import ADMIN, OPEN
from afterwit.text.unicode import clean

_ASSETS = Path(__file__).parent / "assets"
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_THEMES = ("auto", "light", "dark")
_paths: set[str] = set()


def is_console(path: str) -> bool:
    """These ask for the key themselves, with a form."""
    return path in _paths


def router(*modules: ModuleType) -> APIRouter:
    routes = APIRouter(include_in_schema=False)

    def add(path: str, methods: list[str], answer: Callable[[Request], Awaitable[Response]]) -> None:
        async def endpoint(request: Request) -> Response:
            return await answer(request)

        routes.add_api_route(path, endpoint, methods=methods)
        _paths.add(path)

    for module in modules:
        for screen in vars(module).values():
            if isinstance(screen, Screen):
                add(f"/{screen.path}", ["GET", "POST"], partial(_serve, screen))
    for file in _ASSETS.iterdir():
        if file.suffix in _TYPES:
            add(f"/assets/{file.name}", ["GET"], partial(_asset, file))
    return routes


def not_found(request: Request) -> Response:
    """For a browser at an address that is no page. It may be at any depth, so it is sent to one that is."""
    depth = request.scope["path"].count("/") - 1
    return RedirectResponse("./" + "../" * depth + "lost", 303)


async def _asset(file: Path, request: Request) -> Response:
    return FileResponse(file, media_type=_TYPES[file.suffix], headers={"Cache-Control": "max-age=3600"})


async def _serve(screen: Screen, request: Request) -> Response:
    query, cookies = clean(dict(request.query_params)), request.cookies
    spoken = query.get("lang") or cookies.get("afterwit_lang") or request.headers.get("accept-language", "")
    theme = query.get("theme") or cookies.get("afterwit_theme", "")
    visit = Visit(request, query, "zh" if spoken.startswith("zh") else "en", theme if theme in _THEMES else "auto")
    try:
        if request.method == "POST":
            await _read_form(visit)
        response = await run_in_threadpool(_answer, screen, visit)
    except (AfterwitError, HTTPException) as error:
        visit.status = error.status_code if isinstance(error, HTTPException) else status_of(error)
        message = error.detail if isinstance(error, HTTPException) else clean(str(error))
        response = visit.show("error", said=visit.problem(message))
    for name, value in (("lang", visit.language), ("theme", visit.theme)):
        if name in query:
            _remember(visit, response, f"afterwit_{name}", value)
    response.headers.update(_HEADERS)
    return response


async def _read_form(visit: Visit) -> None:
    async with visit.request.form(max_part_size=2**31) as form:  # the server's own limit has been applied
        for name, value in form.multi_items():
            if not isinstance(value, UploadFile):
                visit.form[name] = clean(value).replace("\r\n", "\n")
            elif value.filename:
                visit.file = io.BytesIO(await value.read())
                visit.file.name = clean(value.filename)
                visit.files.append(visit.file)


def _remember(visit: Visit, response: Response, name: str, value: str, seconds: float = 365 * 86_400) -> None:
    request = visit.request
    secure = "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))
    response.set_cookie(name, value, int(seconds) if value else 0, secure=secure, httponly=True, samesite="lax")


def _answer(screen: Screen, visit: Visit) -> Response:
    visit.bank_name = visit.get("bank")
    posted = visit.request.method == "POST"
    if posted and visit.request.headers.get("sec-fetch-site") not in (None, "same-origin", "none"):
        raise _forged(visit)
    if instead := _sign_in(screen, visit):
        return instead
    if posted and not hmac.compare_digest(visit["token"].encode(), visit.session.token.encode()):
        raise _forged(visit)
    if visit["do"] == "sign_out":
        if visit.session.token:
            visit.host.end_session(visit.session.token, session.LIFETIME)
        response: Response = RedirectResponse("./", 303)
        _remember(visit, response, session.COOKIE, "")
        return response
    if not _open_bank(visit):
        visit.status = 404
        return visit.show("no_bank")
    visit.note_way_back()
    response = (_act(screen, visit) if posted else None) or _view(screen, visit)
    _remember(visit, response, "afterwit_bank", quote(visit.bank_name, safe="")[:3000])
    return response


def _forged(visit: Visit) -> HTTPException:
    english = "This form came from another site, or from before you signed in. Go back, reload the page and try again."
    return HTTPException(403, visit.t(english, "此表单来自其他网站，或在您登录之前打开。请返回并刷新页面后重试。"))


def _sign_in(screen: Screen, visit: Visit) -> Response | None:
    """The form stands in the page's place, so that a shared address leads where it should."""
    host = Host(visit.request.app.state.wit)
    admin_key = host.settings.key
    if admin_key is None:
        visit.request.state.wit = host.seen_by(OPEN)
        return None
    if visit["do"] != "sign_in":
        if _resume_session(visit, host, admin_key, visit.request.cookies.get(session.COOKIE, "")):
            return None
    elif cookie := _begin_session(visit, host, admin_key):
        _resume_session(visit, host, admin_key, cookie)
        response = _give_back(screen, visit) if visit["kept"] else RedirectResponse(visit.here(), 303)
        _remember(visit, response, session.COOKIE, cookie, session.LIFETIME.total_seconds())
        return response
    visit.status = 401
    if visit["do"] not in ("", "sign_in", "sign_out"):
        visit.form = {"kept": urlencode({name: value for name, value in visit.form.items() if name != "token"})}
    page = visit.show("sign_in")
    page.headers.update({"WWW-Authenticate": "Bearer", "HX-Refresh": "true"})
    return page


def _begin_session(visit: Visit, host: Host, admin_key: bytes) -> str | None:
    """Returns its cookie."""
    secret = visit["key"].strip().encode()
    key_id = None
    if not hmac.compare_digest(secret, admin_key):
        key_id = KeyCheck.id_in(secret)
        caller = host.key_check().caller(key_id, secret) if key_id else None
        if not caller:
            visit.error = visit.t("That is not the key.", "密钥不正确。")
            return None
        if not caller.is_at_least("reviewer"):
            visit.error = visit.t("That is an app's key. Ask for a reviewer's.", "这是应用的密钥，请索取审核员的密钥。")
            return None
    return session.begin(admin_key, visit["name"].strip()[:100], key_id)


def _give_back(screen: Screen, visit: Visit) -> Response:
    """The form that was sent after its session had ended, as it was typed. It is shown, and never acted on."""
    if not _open_bank(visit):
        return RedirectResponse(visit.here(), 303)
    visit.form = dict(parse_qsl(visit["kept"], keep_blank_values=True))
    english = "Your sign-in had ended, so nothing was saved. What you typed is below: send it again."
    visit.error = visit.t(english, "登录已失效，因此没有保存。您输入的内容仍在下方，请重新提交。")
    return _view(screen, visit)


def _resume_session(visit: Visit, host: Host, admin_key: bytes, cookie: str) -> bool:
    earlier = session.read(admin_key, cookie)
    if not earlier or host.session_has_ended(earlier.token):
        return False
    caller = host.key_check().caller(earlier.key_id) if earlier.key_id else ADMIN
    if caller:
        visit.session = earlier
        visit.request.state.wit = host.seen_by(caller)
    return bool(caller)


def _open_bank(visit: Visit) -> bool:
    """With none named, it is the last one that this browser saw, the default one, or the first."""
    if visit.bank_name:
        return internal.exists(visit.bank) or visit["do"] == "create"
    names = visit.host.wit.banks()
    default, caller = visit.host.default_bank, visit.host.caller
    if names:
        last_seen = unquote(visit.request.cookies.get("afterwit_bank", ""))
        visit.bank_name = next((name for name in (last_seen, default) if name in names), names[0])
    elif caller.banks and not caller.sees(default):
        visit.bank_name = caller.banks[0].removesuffix("*")
    else:
        visit.bank_name = default
    return True


def _act(screen: Screen, visit: Visit) -> Response | None:
    """None if it was refused. The page then shows why, with all that was typed."""
    if not (work := screen.actions.get(visit["do"])):
        raise InvalidInput(visit.t("This page has no such action.", "此页面没有该操作。"))
    try:
        done: Done | Response = work(visit)
    except AfterwitError as error:
        visit.error = visit.problem(clean(str(error)))
        visit.status = status_of(error)
        if visit.file and "encoding" in str(error):
            visit.error = visit.t(
                "This file is not in that encoding. Choose it again, with another encoding. Chinese Excel saves GBK.",
                "文件不是这种编码。请重新选择文件并更换编码。中文版 Excel 保存的是 GBK。",
            )
        return None
    if isinstance(done, Response):
        return done
    response = RedirectResponse(done.to or visit.here(), 303)
    _remember(visit, response, "afterwit_done", quote(urlencode(asdict(replace(done, to="")))), 60)
    return response


def _view(screen: Screen, visit: Visit) -> Response:
    told = dict(parse_qsl(unquote(visit.request.cookies.get("afterwit_done", ""))))
    visit.done = (
        Done(told["notice"], "", told.get("undo", ""), told.get("answered_at", "")) if "notice" in told else None
    )
    response: Response = screen.view(visit)
    if told:
        _remember(visit, response, "afterwit_done", "")
    return response
