"""One pass between a bank and Dify."""

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any

from pydantic import ValidationError

from afterwit.bank import Bank, internal
from afterwit.bank.host import Host
from afterwit.errors import Conflict, InvalidInput, Unavailable
from afterwit.integrations.dify import push
from afterwit.integrations.dify.ledger import Link
from afterwit.integrations.dify.pull import Puller
from afterwit.integrations.dify.service import Service
from afterwit.records import Result, explain
from afterwit.settings import Dify
from afterwit.store.database import Memo


class Synced(Result):
    """What this pass changed. `unmatched` likes and dislikes have no run here yet, and are tried again."""

    feedback: int = 0
    unmatched: int = 0
    messages: int = 0
    annotations: int = 0
    pushed_knowledge: int = 0
    pushed_answers: int = 0
    taken_back: int = 0
    notices: list[str] = []


_SYNCING = Memo[str, threading.Lock]()  # by bank


def sync_dify(bank: Bank, *, users: Sequence[str] = (), dify: Mapping[str, Any] | None = None) -> Synced:
    """Pull a Dify app's feedback, annotations and conversations, and push approved lessons to it.

    `users` are those whose past conversations to fetch, beside any who gave feedback. `dify` may hold `base_url`,
    `app_key`, `dataset_key` and `dataset_id`, in place of `AFTERWIT_DIFY_*`.
    """
    settings = dify_settings(bank, dify)
    if bool(settings.dataset_key) != bool(settings.dataset_id) or not (settings.app_key or settings.dataset_key):
        raise InvalidInput("Set AFTERWIT_DIFY_APP_KEY, or both AFTERWIT_DIFY_DATASET_KEY and AFTERWIT_DIFY_DATASET_ID.")
    lock = _SYNCING.of(bank._engine.db).setdefault(bank.name, threading.Lock())
    if not lock.acquire(blocking=False):
        raise Conflict("This bank is being synced now.")
    try:
        return _sync(bank, settings, users)
    except (KeyError, TypeError) as error:
        raise Unavailable(f"Dify's reply is not of the shape that its API documents ({error!r}).") from error
    finally:
        lock.release()


def dify_settings(bank: Bank, given: Mapping[str, Any] | None) -> Dify:
    try:
        return Dify.model_validate(dict(Host.of(bank).settings.dify) | dict(given or {}))
    except ValidationError as error:
        raise InvalidInput(f"dify: {explain(error, Dify)}") from None


def _sync(bank: Bank, settings: Dify, users: Sequence[str]) -> Synced:
    counts: Counter[str] = Counter()
    notices: list[str] = []
    if settings.app_key:
        with closing(Service(settings.base_url, settings.app_key, "AFTERWIT_DIFY_APP_KEY")) as service:
            about = service.call("GET", "/info")
            # By the app's name and not its key, which may be replaced.
            link = Link(bank, service, f"{settings.base_url} {about['name']}", counts, notices)
            if about.get("mode") == "workflow":
                notices.append("A Workflow app has no feedback, annotations or conversations to sync.")
            else:
                _sync_app(link, users, chat=about.get("mode") != "completion")
    if settings.dataset_key and settings.dataset_id:
        with closing(Service(settings.base_url, settings.dataset_key, "AFTERWIT_DIFY_DATASET_KEY")) as service:
            push.knowledge(Link(bank, service, settings.dataset_id, counts, notices), settings.dataset_id)
    internal.heard(bank, "dify_sync")
    return Synced(notices=notices, **counts)


def _sync_app(link: Link, users: Sequence[str], *, chat: bool) -> None:
    puller = Puller(link)
    if chat:
        puller.feedback()
        puller.backfill(users)
    listed = list(link.service.numbered("/apps/annotations"))
    pushed_before = set(link.known("answers"))
    push.answers(link, listed)
    puller.annotations(listed, pushed_before | link.known("answers").keys())
