"""Where a run's passages came from: on each way in, and matched to the bank's documents."""

import json
from types import SimpleNamespace

import pytest
from helpers import B, drain
from langchain_core.documents import Document
from langchain_core.load import dumpd
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from afterwit import Afterwit
from afterwit.traces.readers import logs
from afterwit.traces.record import Trace, words_of

TEXT = "Refunds reach your card within 14 days of our getting the parcel."
SHARED = "Our support team answers every weekday from nine to five."
RUN = {"input": "How long do refunds take?", "output": "14 days."}
ABOUT = {"source": "billing/refunds.md", "title": "Refunds"}
PAGES = {
    "help/billing/refunds.md": f"# Refunds\n\n{TEXT} See the **[returns policy](https://x.example/r)** & its\n"
    f"exceptions.\n\n1. Pack the item securely.\n2. Print the prepaid label.\n\n{SHARED}",
    "help/delivery.md": f"# Delivery\n\nParcels leave our warehouse within two working days.\n\n{SHARED}",
    "help/zh/发票.md": "# 发票\n\n电子发票会在订单完成后三个工作日内，发送到您的邮箱。",
}


def told(sources):
    return [source.model_dump(exclude_none=True) for source in sources]


def load(bank):
    for name, text in PAGES.items():
        about = {"source": name, "title": text.split("\n")[0].strip("# ")}
        bank.retain({"content": text, "document_id": name, "metadata": about, "prose": True})


@pytest.mark.parametrize(
    ("record", "source"),
    [
        (Document(TEXT, id="c7", metadata=ABOUT), {"id": "c7", **ABOUT}),
        (Document(TEXT, metadata=ABOUT).model_dump(), ABOUT),
        (dumpd(Document(TEXT, metadata=ABOUT)), ABOUT),
        (
            SimpleNamespace(node=SimpleNamespace(text=TEXT, ref_doc_id="d1", metadata={"file_path": "/kb/r.md"})),
            {"id": "d1", "source": "/kb/r.md"},
        ),
        (
            {"node": {"id_": "n1", "text": TEXT, "relationships": {"1": {"node_id": "d1"}}}, "score": 0.8},
            {"id": "d1"},
        ),
        (
            {"content": TEXT, "title": "r.md", "metadata": {"_source": "knowledge", "document_id": "d1"}},
            {"id": "d1", "title": "r.md"},
        ),
        ({"text": TEXT, "url": "https://x.example/refunds"}, {"source": "https://x.example/refunds"}),
    ],
)
def test_a_retrievers_record_gives_its_source(record, source):
    run = Trace.parse({"context": ["", "Bare.", record]})
    assert [words_of(passage) for passage in run.context] == ["Bare.", TEXT]
    assert told(run.sources) == [{}, source]
    assert Trace.parse(run.model_dump()) == run


def test_sources_are_never_put_beside_the_wrong_passages(lite):
    assert Trace.parse({"context": ["A.", "B."], "sources": ["a.md"]}).sources == []
    assert told(Trace.parse({"context": ["", "B."], "sources": ["a.md", 7]}).sources) == [{"id": "7"}]
    assert Trace.parse({"context": [{"id": 1042, "status": "sent"}]}).sources == []
    assert "one for each" in lite.gate("Why?", "So.", context=["A.", "B."], sources=["a.md"]).notice

    lite.gate(RUN["input"], RUN["output"], context=TEXT, sources=["a.md"], trace_id="r")
    lite.submit(RUN | {"id": "r", "context": TEXT})
    assert told(lite.get_trace("r").sources) == [{"source": "a.md"}]
    lite.submit(RUN | {"id": "r", "context": SHARED})
    assert told(lite.get_trace("r").sources) == [{}]


def test_sources_alone_are_still_the_passages(lite):
    run = lite.get_trace(lite.submit(RUN | {"sources": [TEXT]}))
    assert (run.context, told(run.sources)) == ([TEXT], [{}])


def test_each_call_keeps_them_here_and_on_a_server(serve, cli):
    http = serve()
    http.ok("POST", f"{B}/traces", RUN | {"id": "sent", "context": [TEXT], "sources": [ABOUT]}, status=202)
    http.ok("POST", f"{B}/gate", {"question": "?", "draft": TEXT, "context": TEXT, "sources": ABOUT, "trace_id": "g"})
    with Afterwit(http.url) as remote:
        bank = remote.bank("test")
        with bank.trace(RUN["input"], id="recorded") as run:
            run.output, run.context = TEXT, [Document(TEXT, metadata=ABOUT)]
        answer = bank.gated(
            lambda question: {"answer": TEXT, "context": [TEXT], "sources": [ABOUT]}, trace_id="wrapped"
        )
        answer(RUN["input"])
        for name in ("sent", "g", "recorded", "wrapped"):
            assert told(bank.get_trace(name).sources) == [ABOUT], name
    cli("gate", "-q", RUN["input"], "-d", TEXT, "-c", TEXT, "--source", "r.md", "--trace-id", "typed")
    assert "1. r.md" in cli("trace", "typed").stdout
    assert "one --source" in cli("gate", "-q", "?", "-d", TEXT, "--source", "r.md", code=2).stderr


def test_a_log_keeps_them_and_its_runs_keep_their_ids(lite, tmp_path):
    def read(name, text):
        (tmp_path / name).write_text(text)
        [run] = logs.load(tmp_path / name).runs
        return run.trace

    bare = read("a.jsonl", json.dumps(RUN | {"context": [TEXT]}))
    sourced = read("b.jsonl", json.dumps(RUN | {"context": [TEXT], "sources": [ABOUT]}))
    assert (sourced.id, told(sourced.sources)) == (bare.id, [ABOUT])
    table = read("c.csv", "question,answer,contexts,doc_ids\nWhy?,So.,\"['A.', 'B.']\",\"['a.md', 'b.md']\"\n")
    assert [source.source for source in table.sources] == ["a.md", "b.md"]
    resources = [{"content": ""}, {"content": TEXT, "document_id": "d1", "document_name": "r.md", "segment_id": "s"}]
    message = {"id": "m", "query": "Why?", "answer": "So.", "conversation_id": "c", "retriever_resources": resources}
    dify = read("d.jsonl", json.dumps(message))
    assert (dify.context, told(dify.sources)) == ([TEXT], [{"id": "d1", "title": "r.md"}])
    block = {"type": "search_result", "content": [{"type": "text", "text": TEXT}], **ABOUT}
    turns = [
        {"role": "user", "content": [block, {"type": "text", "text": "Why?"}]},
        {"role": "assistant", "content": "So."},
    ]
    assert told(read("e.jsonl", json.dumps({"messages": turns})).sources) == [ABOUT]


def test_spans_keep_them(lite):
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    start = provider.get_tracer("app").start_as_current_span
    chain = {"openinference.span.kind": "CHAIN", "input.value": RUN["input"], "output.value": RUN["output"]}
    document = {"content": TEXT, "id": "d1", "metadata": json.dumps(ABOUT)}
    found = {f"retrieval.documents.0.document.{name}": value for name, value in document.items()}
    with start("chain", attributes=chain), start("search", attributes={"openinference.span.kind": "RETRIEVER"} | found):
        pass
    [name] = lite.submit_spans(encode_spans(exporter.get_finished_spans()).SerializeToString()).trace_ids
    drain(lite)
    run = lite.get_trace(name)
    assert (run.steps[0].output, told(run.sources)) == ([TEXT], [{"id": "d1", **ABOUT}])


def test_a_passage_is_matched_to_its_document(bank):
    load(bank)
    own = "Your own discount code for this winter is kept under your profile."
    bank.retain(own, document_id="ana-notes", user="ana")
    bank.add_lesson("knowledge", "Gift wrapping is free for orders above fifty pounds.")
    refunds, delivery, invoices = PAGES
    markup = (
        '<p>See the <b><a href="/r">returns policy</a></b> &amp; its exceptions.</p><ol><li>Pack the item securely.'
    )
    cases = [
        (TEXT.upper().replace(" ", "\n "), None, refunds),
        ("your card within 14 days of our getting the parc", None, refunds),
        (markup, None, refunds),
        ("订单完成后三个工作日内, 发送到您的邮箱", None, invoices),
        (SHARED, None, None),
        (f"within two working days. {SHARED}", None, delivery),
        (SHARED, "C:\\kb\\help\\delivery.md", delivery),
        (SHARED, "billing/refunds.md", refunds),
        (SHARED, {"title": "delivery.md"}, delivery),
        ("Words that have since been rewritten.", {"id": refunds}, refunds),
        ("Refunds are quick, and parcels leave soon after that.", None, None),
        ("Gift wrapping is free for orders above fifty pounds.", None, None),
        (own, None, None),
        (own, {"id": "ana-notes"}, None),
    ]
    context, sources, documents = zip(*cases, strict=True)
    run = bank.get_trace(bank.submit(RUN | {"context": context, "sources": sources, "user": "bo"}))
    assert [source.document for source in run.sources] == list(documents)
    assert (run.sources[0].source, run.sources[0].title) == (refunds, "Refunds")
    assert bank.get_trace(bank.submit(RUN | {"context": own, "user": "ana"})).sources[0].document == "ana-notes"
