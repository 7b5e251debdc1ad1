"""Through `bank.gate`: its latency, and its scores with your LLM."""

import statistics
from functools import partial

import numpy as np

from afterwit import Bank
from benchmarks.gate import training
from benchmarks.gate.cases import Case
from benchmarks.gate.data import PUBLIC
from benchmarks.measure import in_embeddings, query_embedding, show, timed


def latency(bank: Bank, cases: list[Case]) -> None:
    """The longer context is the case's own, among nine others."""
    cases = [each for each in cases if each.set == "ragtruth-qa"][::3]
    contexts = list(dict.fromkeys(each.context for each in cases))
    for count, target in ((1, "10 qe"), (10, "ten times that")):
        query_embedding.cache_clear()
        seconds = []
        for place, case in enumerate(cases):
            others = [each for each in (contexts * 2)[place % len(contexts) :] if each != case.context][: count - 1]
            gate = partial(bank.gate, case.question, case.draft, context=[case.context, *others], mode="local")
            seconds.append(timed(gate))
        show(f"a gate call on QA, {count} times the context", in_embeddings(statistics.median(seconds)), target)


def with_llm(bank: Bank, cases: list[Case], most: int) -> None:
    """The shipped weights were fitted on these sets, which flatters the cascade."""
    bank.configure(daily_tokens=10**12)
    for name in PUBLIC:
        own = [each for each in cases if each.set == name and each.unseen]
        own = own[:: max(1, len(own) // most)][:most]
        for mode in ("cascade", "always"):
            gate = partial(bank.gate, mode=mode, deadline_ms=600_000)
            results = [gate(each.question, each.draft, context=each.context) for each in own]
            flagged = np.array([each.verdict == "fact_error" for each in results])
            accuracy = training.balanced(flagged, np.array([each.faulty for each in own]))
            calls, unchecked = sum(each.llm_calls for each in results), sum(not each.verdict for each in results)
            show(
                f"{name}, {mode}: balanced accuracy",
                f"{accuracy:.3f} of {len(own)}; {calls} calls, {unchecked} unchecked",
            )
