"""The gate, on RAGTruth, CiteCheck, SummEdits, BEGIN and our own model-labelled support cases."""

from pathlib import Path


def run(folder: Path, llm_drafts: int = 0) -> None:
    from benchmarks import memory
    from benchmarks.gate import data, fitting, live, quality

    cases = data.grounding(folder)
    with memory.temporary() as wit:
        if llm_drafts:
            return live.with_llm(wit.bank(), cases, llm_drafts)
        live.latency(wit.bank(), cases)
    encoder = fitting.default_encoder()
    paired = data.evasion(folder, encoder)
    support = fitting.support([data.with_support(each, encoder) for each in cases])
    relevance = fitting.relevance([data.with_relevance(each, encoder) for each in paired])
    asked = [data.with_relevance(each, encoder) for each in cases]
    return quality.report(support, relevance, asked, [data.with_support(each, encoder) for each in paired])
