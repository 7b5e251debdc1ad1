"""The encoder and the LLM, as a check may use them. What they say is kept with the case, so it never changes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import BaseModel

from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.gate.cascade import Plan
from afterwit.gate.draft_evidence import gather
from afterwit.gate.local_checks import LocalChecks
from afterwit.gate.outcome import Decision
from afterwit.gate.result import Draft, GateResult
from afterwit.models.chat import LLMFailed
from afterwit.records import digest
from afterwit.store.config import Config
from afterwit.text.templates import render
from afterwit.text.unicode import language


class Rewritten(BaseModel):
    answer: str


@dataclass
class Models:
    """Without `may_ask`, as inside a transaction, no LLM is called."""

    ctx: Context
    memo: dict[str, Any]
    may_ask: bool = False
    _vectors: dict[str, Any] = field(default_factory=dict)

    def likeness(self, text: str, others: Sequence[str]) -> list[float] | None:
        key = digest("likeness", text, others)[:16]
        if key not in self.memo and others:
            encoder = self.ctx.encoder.get()
            self.memo[key] = None
            if encoder:
                with suppress(Unavailable):
                    new = [one for one in dict.fromkeys([text, *others]) if one not in self._vectors]
                    self._vectors |= zip(new, encoder.encode(new) if new else (), strict=True)
                    vectors = np.array([self._vectors[one] for one in (text, *others)])
                    self.memo[key] = [round(float(cosine), 3) for cosine in vectors[1:] @ vectors[0]]
        cosines: list[float] | None = self.memo.get(key, [])
        return cosines

    def rewrite(self, instruction: str, text: str, evidence: Sequence[str]) -> str | None:
        key = digest("rewrite", instruction, text, evidence)[:16]
        if key not in self.memo and self.may_ask and self.ctx.settings.llm_for("reviser"):
            try:
                self.memo[key] = self._rewritten(instruction, text, evidence)
            except LLMFailed as error:
                self.memo[key], self.memo["notice"] = None, f"The LLM's rewriting was not used. {error}"
        return self.memo.get(key)

    def _rewritten(self, instruction: str, text: str, evidence: Sequence[str]) -> str:
        ctx = self.ctx
        chat = ctx.chat()
        passage = render("packs/passage.jinja", instruction=instruction, text=text, evidence=evidence)
        new = chat.ask("reviser", Rewritten, render("packs/rewriter.jinja"), passage, max_tokens=600).answer.strip()
        if not new or language(new) != language(text) or "[REDACTED" in new:
            raise LLMFailed("It was empty, redacted or in another language.")
        # The bank's memory is left out: nothing that is known of others may support a claim about this person.
        draft = Draft(question=instruction, draft=new, context=[text, *evidence], mode="always")
        config = Config(daily_tokens=ctx.config.daily_tokens)  # the bank's policy is for its app's answers
        local = LocalChecks(draft, instruction, config, gather("", draft.context, [], []), ctx.judge.get())
        if local.assessed.ruling != "sound":  # a doubt is enough, since the person's own words will do
            raise LLMFailed(f"The gate found “{local.suspects[0].text}” {local.suspects[0].kind}.")
        start = GateResult(answer=new, status="unchecked", reason="", trace_id="")
        result = Decision(local, Plan(), chat, start).reviewed()
        if result.status != "passed":
            raise LLMFailed(f"The gate did not pass it: {result.reason}")
        return new
