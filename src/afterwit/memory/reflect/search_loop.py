"""An LLM's bounded search for an answer, and with no LLM the best observations, quoted."""

import json
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator

from afterwit.context import Context
from afterwit.memory.mental_models.definitions import MentalModel
from afterwit.memory.reflect import sums
from afterwit.memory.reflect.directives import Directive
from afterwit.memory.reflect.evidence import Library, Sources
from afterwit.memory.reflect.result import Citation, CitedAnswer, Tier
from afterwit.memory.retain import grounding
from afterwit.models.chat import Chat, LLMFailed
from afterwit.records import Result, as_text
from afterwit.store.schema import facts
from afterwit.text.schemas import violation
from afterwit.text.templates import from_data, render
from afterwit.text.tokens import count_tokens
from afterwit.text.unicode import clean, language, locate

Tool = Literal["observations", "facts", "document", "mental_models"]

_MOST_EVIDENCE = 6000  # tokens
_LABEL_TOKENS = 20  # around each piece of it
_MOST_QUOTED = 12
_NOTHING = {"en": "Memory holds no answer to this.", "zh": "记忆中没有这个问题的答案。"}
_DISPUTED = {"en": " (disputed)", "zh": "（有争议）"}
TRAITS = {
    "skepticism": ("Take what is stated at face value.", "Doubt what has only one source, and say so."),
    "literalism": (
        "Read between the lines, and draw reasonable inferences.",
        "Keep to the letter of the evidence, and infer nothing.",
    ),
    "empathy": (
        "Keep to the facts, and leave feelings out.",
        "Attend to how the people involved feel, and answer with warmth.",
    ),
}
_LIST_NUMBER = re.compile(r"(?m)^[\s#*]*\d+[.)、]")


class Search(BaseModel):
    tool: Tool
    query: str


class Cited(BaseModel):
    id: str
    quote: str


def _as_json(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)


class Move(BaseModel):
    searches: list[Search] = []
    citations: list[Cited] = []
    found: bool
    answer: str = ""
    # JSON text, since strict decoding takes few of the schemas that a caller may give. A looser model gives the value.
    structured: Annotated[str, BeforeValidator(_as_json)] = ""


class Step(Result):
    """A search, with the ids of what it found."""

    tool: Tool
    query: str
    found: list[str]
    duration_ms: int


def _no_answer(ctx: Context, question: str, tier: Tier = "local") -> CitedAnswer:
    return CitedAnswer(text=_NOTHING[ctx.config.language or language(question)], found=False, citations=[], tier=tier)


def quoted(ctx: Context, question: str, evidence: list[Sources], max_tokens: int) -> tuple[CitedAnswer, list[Sources]]:
    """The answer that needs no LLM, and the evidence in it. The best is kept whatever its size."""
    lines: dict[str, Sources] = {}
    for piece in evidence:
        mark = _DISPUTED[language(piece.text)] if piece.note == "disputed" else ""
        line = f"- {' '.join(piece.text.split())}{mark}"
        if len(lines) < _MOST_QUOTED and line not in lines and (count_tokens(line) < max_tokens or not lines):
            lines[line] = piece
            max_tokens -= count_tokens(line) + 1
    citations = [source for piece in lines.values() for source in piece.sources.values()]
    answer = CitedAnswer(text="\n".join(lines), found=True, citations=citations, tier="local")
    return answer if lines else _no_answer(ctx, question), list(lines.values())


@dataclass
class Thinker:
    """One question's search. `seen` is all that the model was shown, by the labels that it cites."""

    library: Library
    question: str
    directives: Sequence[Directive]
    max_tokens: int
    schema: dict[str, Any] | None = None
    find_models: Callable[[str], Sequence[MentalModel]] = lambda query: []
    seen: dict[str, Sources] = field(default_factory=dict)
    cited: list[Sources] = field(default_factory=list)
    models: dict[str, MentalModel] = field(default_factory=dict)
    steps: list[Step] = field(default_factory=list)

    def search(self, tool: Tool, query: str) -> None:
        started = time.monotonic()
        found = []
        if tool == "mental_models":
            for model in self.find_models(query):
                self.models[model.id] = model
                found += self.library.among(facts.c.name.in_([citation.fact_id for citation in model.citations]))
        elif tool == "document":
            known = self.seen.get(query.strip())
            found = self.library.document(next(iter(known.sources.values()))) if known else []
        else:
            found = self.library.facts(query) if tool == "facts" else self.library.observations(query)
        self.show(found)
        took = round((time.monotonic() - started) * 1000)
        self.steps.append(Step(tool=tool, query=query, found=[piece.id for piece in found], duration_ms=took))

    def show(self, found: Sequence[Sources]) -> None:
        """One search may fill half of the room that is left, so that later ones have some."""
        llm = self.library.ctx.settings.llm_for("answer")
        room = min(_MOST_EVIDENCE, llm.context_tokens // 2 if llm else 0)
        room = (room - sum(count_tokens(old.text) + _LABEL_TOKENS for old in self.seen.values())) // 2
        for piece in found:
            if any(piece.id == old.id for old in self.seen.values()):
                continue
            room -= count_tokens(piece.text) + _LABEL_TOKENS
            if room >= 0 or not self.seen:
                self.seen[f"e{len(self.seen) + 1}"] = piece

    def think(self, chat: Chat, rounds: int) -> CitedAnswer:
        """At most `rounds` calls, and one more to mend an answer that code refused."""
        for turn in range(1, rounds + 1):
            move = self._ask(chat, last=turn == rounds)
            if turn == rounds or move.citations or not move.searches:
                break
            for wanted in move.searches[:3]:
                self.search(wanted.tool, clean(wanted.query)[:500])
        checked = self._checked(move)
        if isinstance(checked, str):
            checked = self._checked(self._ask(chat, last=True, problem=checked))
        if isinstance(checked, str):
            raise LLMFailed(f"The model's answer was refused: {checked}")
        return checked

    def _ask(self, chat: Chat, *, last: bool, problem: str | None = None) -> Move:
        ctx = self.library.ctx
        manner = []
        for trait, (low, high) in TRAITS.items():
            level = getattr(ctx.config, f"disposition_{trait}")
            if level != 3:
                manner.append(f"{trait.title()} {level} of 5. {high if level > 3 else low}")
        manner.append(ctx.config.language_rule)
        today = f"{ctx.db.now().astimezone(ctx.config.zone):%A %F}"
        setting = {"config": ctx.config, "manner": manner, "today": today, "schema": as_text(self.schema)}
        case = render("memory/reflect/findings.jinja", thinker=self, problem=problem, last=last, **setting)
        return chat.ask("answer", Move, render("memory/reflect/thinker.jinja"), case, max_tokens=self.max_tokens + 1000)

    def _checked(self, move: Move) -> CitedAnswer | str:
        """The answer, or why it cannot be used."""
        ctx = self.library.ctx
        if not move.found and not move.searches:
            return _no_answer(ctx, self.question, "llm")
        text = ctx.defense.text(from_data(clean(move.answer)).strip())
        quotes = [(self.seen[cited.id], from_data(cited.quote)) for cited in move.citations if self._is_quoted(cited)]
        if not text or not quotes:
            return "it needs an answer, and a citation whose quote is copied exactly from the evidence of that id."
        if fault := self._fault_of(text, [piece for piece, _ in quotes]):
            return fault
        structured = None
        if self.schema is not None:
            try:
                structured = json.loads(move.structured)
            except (ValueError, RecursionError):
                return "its `structured` is not JSON."
            structured = ctx.defense.value(clean(structured))
            if wrong := violation(structured, self.schema):
                return f"its `structured` does not follow the schema. {wrong}"
        self.cited = list({piece.id: piece for piece, _ in quotes}.values())
        narrowed = (_narrowed(source, quote) for piece, quote in quotes for source in piece.sources.values())
        citations = list(dict.fromkeys(narrowed))
        return CitedAnswer(text=text, found=True, citations=citations, structured_output=structured, tier="llm")

    def _is_quoted(self, cited: Cited) -> bool:
        piece = self.seen.get(cited.id)
        return bool(piece and re.search(r"\w", cited.quote) and locate(from_data(cited.quote), piece.text))

    def _fault_of(self, text: str, cited: list[Sources]) -> str | None:
        ctx = self.library.ctx
        if grounding.loops(text):
            return "it repeats itself."
        given = [self.question, ctx.config.reflect_mission, *(directive.content for directive in self.directives)]
        given += [piece.text for piece in self.seen.values()]
        times = [ctx.db.now(), *(piece.said for piece in self.seen.values() if piece.said)]
        days = {when.astimezone(ctx.config.zone).date() for when in times}
        pieces = {piece.id: piece for piece in cited}.values()
        cited_days = {
            when.astimezone(ctx.config.zone).date() for when in (times[0], *(one.said for one in pieces)) if when
        }
        worked_out = sums.called_for(self.question, [piece.text for piece in pieces], cited_days)
        if invented := grounding.ungrounded(_LIST_NUMBER.sub("", text), "\n".join(given), days, sums=worked_out):
            return (
                f"no evidence holds {', '.join(invented[:5])}. Work out only what is asked, and cite each figure in it."
            )
        wanted = ctx.config.language or language(self.question)
        if language(text) != wanted and not self.directives and len(text) > 40:
            return f"it must be in {'Chinese' if wanted == 'zh' else 'English'}."
        return None


def _narrowed(source: Citation, quote: str) -> Citation:
    place = locate(quote, source.quote)
    return source.model_copy(update={"quote": source.quote[place[0] : place[1]]}) if place else source
