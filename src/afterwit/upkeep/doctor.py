"""Tries the database, the models and the LLM, and names the setting to change."""

import time
from contextlib import closing
from typing import Any, Literal, get_args

from pydantic import BaseModel

from afterwit.errors import AfterwitError
from afterwit.judge.comparer import shared_comparer
from afterwit.judge.model import shared_judge
from afterwit.models import chat
from afterwit.models.encoder import shared_encoder
from afterwit.models.lazy import Lazy
from afterwit.models.reranker import shared_reranker
from afterwit.records import Result
from afterwit.settings import Role, Settings
from afterwit.store.database import Database


class Check(Result):
    """`off` is a part that was left out on purpose, and `warn` is a fault that may be over."""

    name: str
    status: Literal["ok", "off", "warn", "failed"]
    detail: str


class _Pong(BaseModel):
    ok: bool


def examine(settings: Settings) -> list[Check]:
    return [_database(settings), *examine_models(settings)]


def examine_models(settings: Settings) -> list[Check]:
    return [_encoder(settings), _judge(settings), _reranker(settings), *_llms(settings)]


def _database(settings: Settings) -> Check:
    try:
        with closing(Database(settings.db)) as db:
            db.check_writable()
            return Check(name="database", status="ok", detail=f"{db.name}; banks: {len(db.bank_names())}")
    except AfterwitError as error:
        return Check(name="database", status="failed", detail=f"{str(error).rstrip('.')}. Check AFTERWIT_DB, or --db.")


def _not_loaded(name: str, lazy: Lazy[Any]) -> Check:
    return Check(name=name, status="off" if lazy.source == "off" else "failed", detail=lazy.problem or "")


def _encoder(settings: Settings) -> Check:
    lazy = shared_encoder(settings)
    if not (encoder := lazy.get()):
        return _not_loaded("encoder", lazy)
    return Check(name="encoder", status="ok", detail=f"{lazy.source}; {encoder.encode(['test']).shape[1]} dimensions")


def _judge(settings: Settings) -> Check:
    lazy = shared_judge(settings)
    if not (judge := lazy.get()):
        return _not_loaded("judge", lazy)
    if not shared_comparer(settings).get():
        return _not_loaded("judge", shared_comparer(settings))
    if judge.tuned:
        return Check(name="judge", status="ok", detail=f"{lazy.source}; with Afterwit's adapter")
    detail = f"{lazy.source}; the adapter is for other weights, so it finds only contradictions"
    return Check(name="judge", status="warn", detail=detail)


def _reranker(settings: Settings) -> Check:
    lazy = shared_reranker(settings)
    try:
        if not (reranker := lazy.get()):
            return _not_loaded("reranker", lazy)
        reranker.score("test", ["test"])
    except AfterwitError as error:
        return Check(name="reranker", status="failed", detail=str(error))
    return Check(name="reranker", status="ok", detail=lazy.source + ("" if reranker.multilingual else "; English only"))


def _llms(settings: Settings) -> list[Check]:
    roles = [role for role in get_args(Role) if settings.llm_for(role)]
    if not roles:
        half_set = settings.llm.base_url or settings.llm.api_key
        detail = "Set AFTERWIT_LLM_MODEL to add one, with AFTERWIT_LLM_BASE_URL and AFTERWIT_LLM_API_KEY."
        return [Check(name="llm", status="failed" if half_set else "off", detail=f"Local checks only. {detail}")]
    if all(settings.llm_for(role) == settings.llm_for("reviewer") for role in get_args(Role)):
        return [_llm(settings, "reviewer", "llm")]
    return [_llm(settings, role, role) for role in roles]


def _llm(settings: Settings, role: Role, name: str) -> Check:
    chat.warm(settings)
    llm = settings.llm_for(role)
    started = time.monotonic()
    try:
        chat.probe(settings, role, _Pong, 'Reply with only this JSON object: {"ok": true}')
    except chat.LLMFailed as failure:
        return Check(name=name, status="failed", detail=str(failure))
    return Check(name=name, status="ok", detail=f"{llm and llm.model} answered in {time.monotonic() - started:.1f} s")
