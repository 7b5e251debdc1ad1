"""Facts, beliefs, mental models and documents, and erasing them."""

from contextlib import suppress
from typing import Any

from fastapi import Response

from afterwit.bank import internal
from afterwit.errors import NotFound
from afterwit.records import digest
from afterwit.server.console.display import Highlight
from afterwit.server.console.visit import PER_PAGE, Done, Visit, screen

_AROUND = 300  # characters of a document, on each side of a fact
_SHEET = 20_000  # characters of a document, on one page


@screen("memory")
def memory(v: Visit) -> Response:
    if any(map(str.isalnum, v.get("q"))):
        found = v.bank.recall(v.get("q"), limit=PER_PAGE, types=["world", "experience"], trace=True)
        return v.show("memory", found=found, page=None)
    state: Any = v.get("state", "valid", "invalidated")
    return v.show("memory", found=None, page=v.bank.facts(state=state, **v.paged))


@screen("remember")
def remember(v: Visit) -> Response:
    return v.show("remember", loaded=None)


@remember.action
def write(v: Visit) -> Done:
    v.expect_whole(v["content"])
    return _kept(v, v.bank.retain(v["content"], context=v["context"].strip() or None, wait=False))


@remember.action
def upload(v: Visit) -> Done | Response:
    last = v.upload()
    named: dict[str, Any] = {"document_id": last.name} if len(v.files) == 1 else {}
    loaded = v.bank.retain_files(v.files, encoding=v["encoding"] or "utf-8", wait=False, **named)
    return _kept(v, loaded) if named and not loaded.warnings else v.show("remember", loaded=loaded)


def _kept(v: Visit, kept: Any) -> Done:
    return Done("kept", v.url("document", id=kept.document_ids[0]) if kept.document_ids else "")


@screen("fact")
def fact(v: Visit) -> Response:
    found = v.bank.fact(v.get("id"))
    text, start = v.bank.document(found.document_id).text, max(0, found.start - _AROUND)
    mark = Highlight(found.start - start, found.end - start, "quote", "fact")
    return v.show("fact", fact=found, excerpt=text[start : found.end + _AROUND], mark=mark)


@fact.action
def correct(v: Visit) -> Done:
    now = v.bank.fact(v.get("id"))
    v.expect("seen", [now.text, now.context])
    v.expect_whole(v["text"], v["context"])
    v.bank.edit_fact(v.get("id"), text=v["text"], context=v["context"])
    return Done("saved")


@fact.action
def set_state(v: Visit) -> Done:
    state: Any = v["about"]
    v.bank.edit_fact(v.get("id"), state=state)
    return Done("saved")


@screen("beliefs")
def beliefs(v: Visit) -> Response:
    status: Any = v.get("status", "held", "disputed", "tentative", "scheduled", "superseded", "all")
    return v.show("beliefs", page=v.bank.observations(v.get("q"), status=status, **v.paged), status=status)


@screen("belief")
def belief(v: Visit) -> Response:
    found, others = v.bank.observation(v.get("id")), {}
    for name in filter(None, [found.superseded_by, *found.disputed_by[:10]]):
        with suppress(NotFound):  # it may have just been erased
            others[name] = v.bank.observation(name)
    return v.show("belief", belief=found, others=others)


@belief.action
def restore(v: Visit) -> Done:
    v.bank.restore(v.get("id"))
    return Done("saved")


@screen("models")
def models(v: Visit) -> Response:
    return v.show("models", page=v.bank.mental_models(**v.paged))


@models.action
def create(v: Visit) -> Done:
    return Done("refreshing", v.url("model", id=v.bank.create_mental_model(v["name"], v["source_query"]).id))


@screen("model")
def model(v: Visit) -> Response:
    found = v.bank.mental_model(v.get("id"))
    is_surveyed = not internal.is_surveying(v.bank)
    state = digest(found.content, found.is_stale, found.error, is_surveyed)[:12]
    if v.query.pop("showing", None) == state:  # an open page asks again and again whether it is still true
        return Response(status_code=204)
    return v.show(
        "model", model=found, history=v.bank.mental_model_history(found.id), state=state, is_surveyed=is_surveyed
    )


@model.action
def edit(v: Visit) -> Done:
    now = v.bank.mental_model(v.get("id"))
    v.expect("seen", [now.name, now.source_query, now.max_tokens])
    given: dict[str, Any] = {name: v[name] for name in ("name", "source_query", "max_tokens")}
    v.bank.edit_mental_model(v.get("id"), **given)
    return Done("saved")


@model.action
def refresh(v: Visit) -> Done:
    v.bank.refresh_mental_model(v.get("id"))
    return Done("refreshing")


@model.action
def delete(v: Visit) -> Done:
    v.bank.delete_mental_model(v.get("id"))
    return Done("erased", v.url("models"))


@screen("documents")
def documents(v: Visit) -> Response:
    return v.show("documents", page=v.bank.documents(v.get("q"), **v.paged))


@screen("document")
def document(v: Visit) -> Response:
    found, start = v.bank.document(v.get("id")), v.number("at")
    facts = v.bank.facts(document_id=found.id, **v.paged)
    return v.show("document", document=found, start=start, sheet=_SHEET, page=facts)


def _target(v: Visit) -> dict[str, Any]:
    return {name: v.get(name) for name in ("user", "document_id", "fact_id", "case_id", "trace_id") if v.get(name)}


@screen("erase")
def erasure(v: Visit) -> Response:
    target = _target(v)
    lost = v.bank.preview_erasure(**target) if target else None
    words = v.bank.fact(target["fact_id"]).text if "fact_id" in target else next(iter(target.values()), "")
    if "document_id" in target:
        words = v.source(words, v.bank.document(words).text)
    return v.show("erase", kind=next(iter(target), "user"), words=words, lost=lost)


@erasure.admin_action
def erase(v: Visit) -> Done:
    if case := v.get("case_id"):
        v.bank.erase_case(case)
        return Done("erased", v.url("cases"))
    v.bank.erase(**_target(v))
    return Done("erased", v.url("traces" if v.get("trace_id") else "memory"))
