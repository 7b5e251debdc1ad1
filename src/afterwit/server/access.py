"""What each role may do. A route or a method that is not named here is for admins."""

import re
from functools import cache
from urllib.parse import unquote

from afterwit.store.keys import Caller, Role
from afterwit.text.unicode import clean

_BANK = re.compile(r"/v1/default/banks/([^/]+)(.*)|/mcp/([^/]+)/?", re.DOTALL)

# Below a bank's address, where * is any one part. Reading is for every role, but for the bank's whole archive.
_ROUTES: dict[Role, str] = {
    "app": """
        POST gate guidance traces traces/upload traces/*/feedback traces/*/resume traces/*/cancel review reflect
        POST inbox inbox/*/claim inbox/*/finish cases cases/upload memories memories/recall files/retain
        POST dify/extension otlp/v1/traces openai/chat/completions mental-models mental-models/*/refresh consolidate
    """,
    "reviewer": """
        POST inbox/*/answer inbox/announce cases/*/answers lessons lessons/*/* traces/*/findings/*/mark
        POST gate/rejections/*/mark gate/trial eval observations/*/restore documents/*/reprocess directives
        POST gate/rules/preview traces/*/findings review/unread
        POST review/again mental-models/*/clear knowledge-base/folders knowledge-base/pages
        PATCH lessons/* memories/* documents/* directives/* mental-models/* knowledge-base/nodes/*
        DELETE gate/rejections/*/mark traces/*/findings/*/mark
        DELETE inbox/*/answer cases/*/done/* directives/* mental-models/* knowledge-base/nodes/*
    """,
}
# Those of the Python client. `configure` asks for an admin itself when it is given a change.
_METHODS: dict[Role, str] = {
    "app": """
        _case_before _drain _exists _open_case _page_files _synced
        ask banks brief cancel_run case cases claim configure consolidate
        create_mental_model directives document documents drain entities export export_case fact facts feedback finish
        gate gate_prompt get_trace guidance inbox lesson lessons mental_model mental_model_history mental_models
        observation observations operation operations pages preview_erasure question recall reflect
        refresh_mental_model rejection rejections report resume_run retain review stats submit submit_log submit_spans
        gate_savings suggestions tags traces unread why
    """,
    "reviewer": """
        add_lesson announce answer answer_case approve_lesson create_directive delete_directive delete_mental_model
        edit_directive edit_fact edit_lesson edit_mental_model evaluate gate_trial mark_finding mark_rejection
        reject_lesson replay reprocess restore retag retire_lesson review_again undo undo_change
        preview_rule report_miss review_unread unmark_finding unmark_rejection
    """,
}
_FOR_ANY_KEY = re.compile(
    r"GET /(?:version|docs|openapi\.json|metrics|v1/default/(?:banks|chunks/[^/]+))|POST /dify//?retrieval"
)


@cache
def _pattern(role: Role) -> re.Pattern[str]:
    lines = (line.split() for line in _ROUTES[role].strip().splitlines())
    routes = [f"{method} /{path.replace('*', '[^/]+')}" for method, *paths in lines for path in paths]
    return re.compile("|".join([*routes, *(f"POST /python/{each}" for each in _METHODS[role].split())]))


def bank_of(path: str) -> tuple[str | None, str]:
    """The bank that a routable path names, and the rest of it."""
    if not (found := _BANK.fullmatch(path)):
        return None, path
    return clean(unquote(found[1] or found[3])), "/mcp" if found[3] else found[2]


def role_for(method: str, path: str) -> Role:
    bank, rest = bank_of(path)
    if bank is None:
        return "app" if _FOR_ANY_KEY.fullmatch(f"{method} {path}") else "admin"
    if path.startswith("/mcp/") or (method == "GET" and rest != "/archive"):
        return "app"
    return next((role for role in _ROUTES if _pattern(role).fullmatch(f"{method} {rest}")), "admin")


def check(caller: Caller, method: str, path: str) -> None:
    """A route that names no bank, or a method that is about them all, narrows itself to the caller's."""
    bank, rest = bank_of(path)
    caller.require(role_for(method, path), bank=None if rest in ("/python/banks", "/python/drain") else bank)
