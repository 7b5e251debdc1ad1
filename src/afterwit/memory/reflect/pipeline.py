"""Reflect: answers a question that needs thought."""

import re
from typing import Literal

from pydantic import Field

from afterwit.context import Context
from afterwit.memory import filters
from afterwit.memory.mental_models import selection
from afterwit.memory.mental_models.definitions import MentalModel
from afterwit.memory.recall.query import Budget
from afterwit.memory.reflect import bearing, directives, search_loop
from afterwit.memory.reflect.directives import Directive
from afterwit.memory.reflect.evidence import Library
from afterwit.memory.reflect.result import CitedAnswer
from afterwit.memory.reflect.search_loop import Step
from afterwit.models.chat import LLMFailed
from afterwit.records import Result
from afterwit.store import schema
from afterwit.store.provenance import all_exist
from afterwit.text.schemas import Schema
from afterwit.text.tokens import terms

_ROUNDS = {"low": 3, "mid": 6, "high": 10}
_MODEL_TOKENS = 2000
_ABOUT_THEM = re.compile(
    r"(?i)\b(?:users?|customers?|person|know\w*|tell|remember|prefer\w*|likes?|summar\w+|describe)\b|用户|客户|知道|了解|偏好|喜欢|关于|总结|[这位个有的]"
)
_NEEDS_LLM = "A response schema needs an LLM. Set AFTERWIT_LLM_MODEL."


class ReflectQuery(filters.Tagged):
    query: str = Field(pattern=r"\w", max_length=20_000)
    context: str = Field("", max_length=20_000)
    budget: Budget = "low"
    max_tokens: int = Field(4096, ge=1, le=32_000)
    response_schema: Schema | None = None
    fact_types: list[Literal["world", "experience", "observation"]] = []
    apply_all_directives: bool = False
    exclude_mental_models: bool = False
    exclude_mental_model_ids: list[str] = []


class Ground(Result):
    id: str
    text: str
    type: str


class Reflection(CitedAnswer):
    """`notice` says why an LLM did not write it, or why there is no `structured_output`."""

    based_on: list[Ground]
    mental_models: list[MentalModel] = []
    directives: list[Directive] = []
    steps: list[Step] = []
    llm_calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    notice: str | None = None

    def __str__(self) -> str:
        return self.text


def reflect(ctx: Context, asked: ReflectQuery) -> Reflection:
    library = Library(ctx, asked, conversations=True, types=list(asked.fact_types))
    chat = ctx.chat()
    notice = _NEEDS_LLM if asked.response_schema is not None else None
    reasoning: dict[str, object] = {}
    answer = None
    if ctx.settings.llm_for("answer"):
        thinker = _primed_thinker(library, asked)
        try:
            answer = thinker.think(chat, _ROUNDS[asked.budget])
            used = thinker.cited
            notice = None
            reasoning = {"mental_models": list(thinker.models.values()), "directives": thinker.directives}
        except LLMFailed as failure:
            notice = str(failure)
        reasoning["steps"] = thinker.steps
        shown = {fact for piece in thinker.seen.values() for fact in piece.sources}
        with ctx.read() as conn:
            if answer and not all_exist(conn, schema.facts, shown):
                answer = None
                notice = "Some of its evidence was erased while the model wrote."
                reasoning = {}
    if not answer:
        # A broad question asks about the user, and about nothing narrower.
        is_broad = bool(library.owners) and not terms(_ABOUT_THEM.sub(" ", asked.query))
        evidence = library.observations(asked.query, broad=is_broad)
        if not library.has_subject:
            evidence = bearing.on(ctx, asked.query, evidence)
        answer, used = search_loop.quoted(ctx, asked.query, evidence, asked.max_tokens)
    grounds = [Ground(id=piece.id, text=piece.text, type=piece.type) for piece in used]
    spent = {"llm_calls": chat.calls, "input_tokens": chat.input_tokens, "output_tokens": chat.output_tokens}
    return Reflection.model_validate({**dict(answer), **reasoning, **spent, "based_on": grounds, "notice": notice})


def _primed_thinker(library: Library, asked: ReflectQuery) -> search_loop.Thinker:
    """With its first searches done for it, so that most questions take one call."""

    def find_models(query: str) -> list[MentalModel]:
        visible = [] if asked.exclude_mental_models else selection.visible(library.ctx, library.owners, asked)
        wanted = [model for model in visible if model.id not in asked.exclude_mental_model_ids]
        return selection.fitting(wanted, query, (), _MODEL_TOKENS)

    question = "\n".join(filter(None, [asked.query, asked.context]))
    rules = directives.applying(library.ctx, asked.tags, every=asked.apply_all_directives)
    thinker = search_loop.Thinker(library, question, rules, asked.max_tokens, asked.response_schema, find_models)
    for tool in ("observations", "mental_models", "facts"):
        thinker.search(tool, asked.query)
    return thinker
