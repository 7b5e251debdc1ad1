"""What Dify calls on us, and what sync calls on Dify."""

import json
import re
import time
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

import pytest
from helpers import B, drain, listening, texts

from afterwit import load_dify, sync_dify

KEY = {"Authorization": "Bearer s3cret"}


def retrieve(http, query, **more):
    asked = {
        "knowledge_id": "test",
        "query": query,
        "retrieval_setting": {"top_k": 4, "score_threshold": 0.0},
        "metadata_condition": None,
    }
    return http.ok("POST", "/dify/retrieval", asked | more)["records"]


def test_probes_and_error_codes(serve):
    http = serve(api_key="s3cret")
    for path, body in (
        ("/dify/retrieval", None),
        ("/dify//retrieval", {"knowledge_id": "", "query": "", "retrieval_setting": {"top_k": 1}}),
    ):
        assert http.ok("POST", path, body, headers=KEY) == {"records": []}
    assert http.ok("POST", "/dify/retrieval", status=403)["error_code"] == 1001
    assert http.ok("POST", "/dify/retrieval", status=403, headers={"Authorization": "Bearer no"})["error_code"] == 1002
    assert (
        http.ok("POST", "/dify/retrieval", {"knowledge_id": "none", "query": "a"}, 404, headers=KEY)["error_code"]
        == 2001
    )


def test_retrieval_gives_shared_facts_that_still_hold(serve, db):
    http = serve(db)
    bank = http.wit.bank("test")
    bank.retain("Refunds take 30 days.", timestamp="2026-01-01")
    bank.retain(["Refunds now take 14 days.", "Parking is free."], timestamp="2026-04-01")
    bank.retain("My refund takes 90 days.", user="ann")
    bank.add_lesson("knowledge", "19:30", topic="When does the pool close?")
    drain(bank)
    strict = {"retrieval_setting": {"top_k": 4, "score_threshold": 0.5}}
    [record] = retrieve(http, "How long do refunds take?", **strict)
    assert (record["content"], 0.5 < record["score"] <= 1, record["metadata"]["authority"]) == (
        "Refunds now take 14 days.",
        True,
        "owner",
    )
    assert [each["content"] for each in retrieve(http, "How late is the pool open?", **strict)] == [
        "[When does the pool close?] 19:30"
    ]
    assert len(retrieve(http, "refunds", retrieval_setting={"top_k": 1})) == 1


def test_metadata_conditions(serve):
    http = serve()
    http.wit.bank("test").retain("Refunds are by card.", metadata={"lang": "en-GB", "tier": "10", "day": "2026-03-01"})
    holds = [
        ("lang", "contains", "-"),
        ("lang", "start with", "en"),
        ("lang", "end with", "GB"),
        ("lang", "is", "en-GB"),
        ("lang", "in", ["en-GB"]),
    ]
    holds += [
        ("lang", "not empty", None),
        ("x", "empty", None),
        ("tier", "=", 10.0),
        ("tier", ">", 9),
        ("tier", "≤", 10),
        ("day", "after", "2026-01-01"),
    ]
    fails = [
        ("lang", "not contains", "-"),
        ("lang", "is not", "en-GB"),
        ("lang", "not in", ["en-GB"]),
        ("tier", "≠", 10),
        ("tier", "<", 9),
        ("tier", "≥", 11),
        ("day", "before", 1767225600),
    ]

    def count(joined, *tests):
        conditions = [dict(zip(("name", "comparison_operator", "value"), each, strict=True)) for each in tests]
        return len(retrieve(http, "refunds", metadata_condition={"logical_operator": joined, "conditions": conditions}))

    assert [
        count("and", *holds),
        count("or", *fails),
        count("and", holds[0], fails[0]),
        count("or", holds[0], fails[0]),
    ] == [1, 0, 0, 1]


def test_the_extension(serve):
    http = serve()
    http.wit.bank("test").retain("Delivery takes 14 days.")

    def call(point, **params):
        return http.ok("POST", f"{B}/dify/extension", {"point": point, "params": params})

    assert call("ping") == {"result": "pong"}
    assert "14 days" in call("app.external_data_tool.query", query="How long does delivery take?", inputs={})["result"]
    unfinished = (
        "Thank you for asking, and I am glad to help you with that question of yours today. Delivery takes 1 day"
    )
    for text in ("Delivery takes 14 days.", "Hello!", unfinished):
        assert call("app.moderation.output", app_id="a", text=text) == {"flagged": False, "action": "direct_output"}
    flagged = call("app.moderation.output", app_id="a", text="Delivery takes 2 days.")
    assert flagged["flagged"] and flagged["preset_response"].startswith("Sorry")


class Dify:
    """Its Service API as documented, with pages of two, and a limit that refuses every seventh request."""

    def __init__(self):
        self.feedbacks, self.messages, self.annotations, self.documents, self.requests = [], [], [], [], []
        self.base = {"doc_form": None, "indexing_technique": None}

    def handle(self, method, path, query, body):
        self.requests.append((method, path))
        if len(self.requests) % 7 == 0:
            return 429, {}
        if path == "/datasets/d":
            return 200, self.base
        if path.endswith("/segments"):
            own = next((each for each in self.documents if each["id"] == path.split("/")[-2]), None)
            page = int(query["page"])
            return (200, {"data": own["segments"][2 * page - 2 : 2 * page], "limit": 2}) if own else (404, {})
        if path.endswith("-by-text") and self.base["doc_form"] not in (None, body.get("doc_form", "text_model")):
            return 400, {"code": "invalid_param", "message": "doc_form is different from the dataset doc_form."}
        path = re.sub("document/create-by-text", "documents", path).removesuffix("/update-by-text")
        listed = self.annotations if "annotations" in path else self.documents
        if path == "/info" or path.startswith("/end-users/"):
            return 200, {"name": "Shop", "mode": "advanced-chat", "external_user_id": "ann"}
        if path == "/conversations":
            return 200, {
                "data": [{"id": each, "updated_at": 1} for each in {m["conversation_id"] for m in self.messages}],
                "has_more": False,
            }
        if path == "/messages":
            own = [each for each in self.messages if each["conversation_id"] == query["conversation_id"]]
            own = own[: next((at for at, each in enumerate(own) if each["id"] == query.get("first_id")), len(own))]
            return (200, {"data": own[-2:], "has_more": len(own) > 2}) if own else (404, {})
        if method == "GET":
            listed, page = self.feedbacks[::-1] if path == "/app/feedbacks" else listed, int(query["page"])
            return 200, {"data": listed[2 * page - 2 : 2 * page], "limit": 2}
        if old := next((each for each in listed if path.endswith(f"/{each['id']}")), None):
            listed.remove(old) if method == "DELETE" else old.update(body)
            return 200, {}
        listed.append(new := body | {"id": f"x{len(self.requests)}"})
        return 200, new | {"document": new}


@pytest.fixture
def dify(closing, monkeypatch):
    fake = Dify()

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            url, body = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, said = fake.handle(
                self.command, url.path.removeprefix("/v1"), dict(parse_qsl(url.query)), json.loads(body or "{}")
            )
            self.send_response(status)
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(json.dumps(said).encode())

        do_GET = do_POST = do_PUT = do_DELETE = respond

    fake.settings = {
        "base_url": closing(listening(Handler)) + "/v1",
        "app_key": "a",
        "dataset_key": "k",
        "dataset_id": "d",
    }
    for name, value in fake.settings.items():
        monkeypatch.setenv(f"AFTERWIT_DIFY_{name.upper()}", value)
    return fake


def sync(bank, dify, **options):
    return sync_dify(bank, dify=dify.settings, **options).model_dump(exclude_defaults=True)


def test_sync_pulls_joins_repeats_nothing_and_takes_back(dify, bank):
    now = int(time.time())
    dify.messages = [
        {"id": f"m{n}", "conversation_id": "c1", "query": f"Question {n}?", "answer": "No.", "created_at": now - 9 + n}
        for n in range(5)
    ]
    bank.submit({"id": "run-1", "input": "Question 1?", "output": "No.", "conversation": "c1"})
    bank.submit({"id": "aliased", "aliases": ["m9"], "input": "When does the pool close?", "output": "22:00."})
    for name, ago in (("early", 90), ("web", 60), ("late", 0)):
        bank.submit({"id": name, "input": "Hi", "output": "Hello.", "conversation": "c2", "time": now - ago})
    marks = [("m1", "c1"), ("m3", "c1"), ("m9", "c9"), ("m7", "c2"), ("m8", "c3")]
    about = {"rating": "dislike", "content": "Wrong.", "from_end_user_id": "e", "created_at": now - 30}
    dify.feedbacks = [
        {"id": f"f{message}", "message_id": message, "conversation_id": name, **about} for message, name in marks
    ]
    assert sync(bank, dify) == {"feedback": 4, "unmatched": 1, "messages": 4}
    assert [bank.get_trace(each).rating for each in ("run-1", "m3", "aliased", "web", "late")] == ["dislike"] * 4 + [
        None
    ]
    assert (bank.get_trace("m1").id, len(bank.get_trace("m3").history)) == ("run-1", 6)

    drain(bank)
    dify.annotations.append(
        {"id": "a1", "question": "When does the pool close?", "answer": "The pool closes at 19:30."}
    )
    assert sync(bank, dify) == {"unmatched": 1, "annotations": 1, "pushed_knowledge": 1}
    assert bank.lessons(status="approved")[0].question_id and sync(bank, dify) == {"unmatched": 1}

    bank.erase(user="ann")
    dify.annotations.clear(), dify.feedbacks.pop(2)
    assert sync(bank, dify, users=["ann"]) == {"unmatched": 1, "taken_back": 3}
    assert (bank.get_trace("aliased").rating, bank.guidance("When does the pool close?").text, dify.documents) == (
        None,
        "",
        [],
    )


def test_sync_pushes_and_takes_back(dify, serve, cli):
    http = serve()
    bank = http.wit.bank("test")
    fact = bank.add_lesson("knowledge", "19:30", topic="When does the pool close?")
    example = bank.add_lesson("example", "Is it for a company?", topic="Which title goes on my invoice?")
    assert cli.json("dify", "sync", "--bank", "test")["pushed_answers"] == 1
    bank.edit_lesson(fact.id, "20:00")
    assert http.ok("POST", f"{B}/dify/sync")["pushed_knowledge"] == 1
    assert ([each["text"] for each in dify.documents], [each["answer"] for each in dify.annotations]) == (
        ["When does the pool close? 20:00"],
        [example.text],
    )
    assert texts(bank.lessons()) == ["20:00", example.text]
    bank.retire_lesson(example.id), bank.erase(document_id=f"lesson-{fact.id}")
    assert (sync(bank, dify), dify.documents, dify.annotations) == ({"taken_back": 2}, [], [])


@pytest.mark.parametrize(
    ("form", "technique", "expected"),
    [
        (None, None, ("text_model", "economy", "automatic")),
        ("text_model", "high_quality", ("text_model", "high_quality", "automatic")),
        ("qa_model", "high_quality", ("qa_model", "high_quality", "automatic")),
        ("hierarchical_model", None, ("hierarchical_model", "high_quality", "hierarchical")),
    ],
)
def test_knowledge_is_pushed_in_the_form_of_its_base(dify, bank, form, technique, expected):
    dify.base = {"doc_form": form, "indexing_technique": technique}
    pool = bank.add_lesson("knowledge", "19:30", topic="When does the pool close?")
    bank.add_lesson("knowledge", "每晚五十元", topic="停车怎么收费？")
    assert sync(bank, dify) == {"pushed_knowledge": 2}
    bank.edit_lesson(pool.id, "20:00")
    assert sync(bank, dify) == {"pushed_knowledge": 1}
    assert {document["text"]: document["doc_language"] for document in dify.documents} == {
        "When does the pool close? 20:00": "English",
        "停车怎么收费？ 每晚五十元": "Chinese",
    }
    for document in dify.documents:
        rule = document["process_rule"]
        assert (document["doc_form"], document["indexing_technique"], rule["mode"]) == expected
        if form == "hierarchical_model":
            assert rule["rules"].keys() == {
                "parent_mode",
                "pre_processing_rules",
                "segmentation",
                "subchunk_segmentation",
            }


def test_a_knowledge_base_is_loaded_again_and_pruned(dify, cli, serve):
    def document(name, *chunks, **more):
        segments = [chunk if isinstance(chunk, dict) else {"content": chunk} for chunk in chunks]
        segments = [segment | {"id": f"s{place}"} for place, segment in enumerate(segments)]
        dify.documents.append({"id": f"d{len(dify.documents)}", "name": name, "segments": segments, **more})

    dify.base["name"] = "Shop"
    off = {"content": "Cash is refused.", "enabled": False}
    document("refunds.md", "Refunds take 14 days. They go to your card,", "They go to your card, at no cost.", off)
    document("faq", {"content": "Pets?", "answer": "No."}, data_source_info={"url": "https://example.com/faq"})
    document("faq", "Parking is free.")
    document("afterwit-0123456789abcdef", "Our own lesson.")
    document("old", "Shipping is by horse.", enabled=False)
    http = serve()
    bank = http.wit.bank("test")
    assert load_dify(bank).document_ids == ["dify/Shop/refunds.md", "dify/Shop/faq", "dify/Shop/faq (d2)"]
    assert sorted(texts(bank.facts())) == [
        "No.",
        "Parking is free.",
        "Refunds take 14 days. They go to your card, at no cost.",
    ]
    assert {fact.mentioned_at for fact in bank.facts()} == {None}
    assert bank.document("dify/Shop/faq").metadata["address"] == "https://example.com/faq"

    dify.documents[0]["indexing_status"] = "indexing"
    dify.documents[2]["segments"] = [{"id": "s0", "content": "Parking costs $2."}]
    del dify.documents[1]
    again = http.ok("POST", f"{B}/dify/load")
    assert (again["changed"], again["gone"], again["pruned"]) == (1, ["dify/Shop/faq"], [])
    assert again["unreadable"][0]["file"] == "refunds.md"
    last = cli.json("dify", "load", "--bank", "test", "--prune", "--yes")
    assert (last["unchanged"], last["pruned"], bank.documents().total) == (1, ["dify/Shop/faq"], 2)
