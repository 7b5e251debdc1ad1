"""The published hindsight-client, unchanged, against our server."""

import asyncio
import inspect
import pkgutil
import re
from datetime import UTC, datetime
from importlib import import_module

import pytest
from helpers import ROOT, drain, pdf, texts
from hindsight_client import Hindsight
from hindsight_client_api import api, models
from hindsight_client_api.exceptions import ApiException

from afterwit import InvalidInput, NotFound, Unavailable, import_hindsight
from afterwit.server.routes import unsupported

BANK = "team::shop/eu 一"
TAGGED = {"none": [], "a": ["a"], "ab": ["a", "b"], "abc": ["a", "b", "c"], "c": ["c"]}


@pytest.fixture
def served(serve, db):
    return serve(db)


@pytest.fixture
def client(served):
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    with Hindsight(base_url=served.url) as opened:
        yield opened
    loop.close()


def run(call):
    return asyncio.get_event_loop().run_until_complete(call)


def status(call):
    with pytest.raises(ApiException) as caught:
        run(call)
    return caught.value.status


def test_banks_and_config(client):
    made = client.create_bank(BANK)
    assert (made.bank_id, made.name, made.mission, made.disposition.empathy) == (BANK, BANK, "", 3)
    assert client.create_bank(BANK, mission="Help.", disposition_empathy=5, retain_chunk_size=900).mission == "Help."
    changed = client.update_bank_config(BANK, retain_mission="Orders.", recall_budget_min=5)
    assert changed["overrides"] == {"reflect_mission": "Help.", "disposition_empathy": 5, "retain_mission": "Orders."}
    [listed] = run(client.banks.list_banks(q="SHOP")).banks
    assert (listed.bank_id, listed.disposition.empathy, listed.fact_count) == (BANK, 5, 0)
    assert client.reset_bank_config(BANK)["overrides"] == client.get_bank_config(BANK)["overrides"] == {}
    assert client.get_version().features.file_upload_api
    client.delete_bank(BANK)
    assert status(client.arecall(BANK, "anything")) == 404


def test_retain_recall_and_memories(client):
    said = datetime(2024, 3, 1, 10, tzinfo=UTC)
    about = {"context": "work", "document_id": "a/b", "metadata": {"n": "1"}, "entities": [{"text": "Payroll"}]}
    assert client.retain(BANK, "Ana Ruiz joined Acme yesterday.", timestamp=said, **about).items_count == 1
    found = client.recall(
        BANK, "Who joined Acme?", include_entities=True, include_chunks=True, trace=True, budget="high"
    )
    [fact] = found.results
    assert (fact.type, fact.context, fact.document_id, fact.metadata) == ("world", "work", "a/b", {"n": "1"})
    assert (fact.mentioned_at[:13], fact.occurred_start[:10]) == ("2024-03-01T10", "2024-02-29")
    assert found.chunks[fact.chunk_id].text == run(client.documents.get_chunk(fact.chunk_id)).chunk_text == fact.text
    assert list(found.entities) == fact.entities == ["Payroll", "Ana Ruiz", "Acme"] and found.trace["arms"]
    assert client.recall(BANK, "Acme", types=["experience"]).results == []
    [listed] = client.list_memories(BANK, search_query="acme").items
    assert (listed.fact_type, listed.entities, listed.state) == ("world", "Payroll, Ana Ruiz, Acme", "valid")
    assert (
        run(client.memory.list_memories(BANK, time_field="mentioned_at", start_date="2025-01-01T00:00:00Z")).total == 0
    )
    run(client.memory.update_memory(BANK, fact.id, models.UpdateMemoryRequest(fact_type="experience", context="")))
    assert run(client.memory.get_memory(BANK, fact.id))["type"] == "experience"
    assert run(client.banks.get_agent_stats(BANK)).nodes_by_fact_type == {"experience": 1}
    assert run(client.memory.clear_bank_memories(BANK)).deleted_count == 1
    assert [status(client.arecall(BANK, "??")), status(client.memory.get_memory(BANK, fact.id))] == [422, 404]


def test_every_tag_mode(client):
    client.retain_batch(BANK, [{"content": f"Crate {name}", "tags": tags} for name, tags in TAGGED.items()])

    def found(**options):
        return " ".join(sorted(each.text.split()[1] for each in client.recall(BANK, "crate", **options).results))

    assert {
        mode: found(tags=["b", "a"], tags_match=mode) for mode in ("any", "all", "any_strict", "all_strict", "exact")
    } == {
        "any": "a ab abc none",
        "all": "ab abc none",
        "any_strict": "a ab abc",
        "all_strict": "ab abc",
        "exact": "ab",
    }
    assert [found(tags=[], tags_match=mode) for mode in ("all_strict", "exact")] == ["a ab abc c none", "none"]
    assert (
        found(
            tag_groups=[
                {"or": [{"tags": ["b"]}, {"tags": ["c"]}]},
                {"not": {"tags": ["a", "c"], "match": "all_strict"}},
            ]
        )
        == "ab c"
    )
    assert run(client.memory.list_memories(BANK, tags=["a", "b"], tags_match="all_strict")).total == 2
    assert [(each.tag, each.count) for each in run(client.memory.list_tags(BANK)).items] == [
        ("a", 3),
        ("b", 2),
        ("c", 2),
    ]


def test_documents_and_entities(client):
    items = [{"content": "Ana Ruiz works at Acme."}, {"content": "Bo Chen works at Acme."}]
    client.retain_batch(BANK, items, document_id="a/b", document_tags=["staff"])
    client.retain(BANK, "The lift is slow.", document_id="a/b", update_mode="append")
    document = run(client.documents.get_document(BANK, "a/b"))
    assert (document.original_text.count("\n"), document.memory_unit_count, document.tags) == (2, 3, ["staff"])
    assert [each.chunk_index for each in run(client.documents.list_document_chunks(BANK, "a/b")).items] == [0, 1, 2]
    run(client.documents.update_document(BANK, "a/b", models.UpdateDocumentRequest(tags=["old"])))
    assert [run(client.documents.list_documents(BANK, tags=[tag])).total for tag in ("staff", "old")] == [0, 1]
    assert run(client.documents.reprocess_document(BANK, "a/b")).success
    acme = run(client.entities.list_entities(BANK)).items[0]
    assert (run(client.entities.get_entity(BANK, acme.id)).canonical_name, acme.mention_count) == ("Acme", 2)
    assert run(client.entities.get_entity_graph(BANK)).total_edges == 2
    assert run(client.memory.list_memories(BANK, entity_id=acme.id)).total == 2
    assert run(client.documents.delete_document(BANK, "a/b")).memory_units_deleted == 3
    assert status(client.documents.get_document(BANK, "a/b")) == 404


def test_files_and_operations(client, served, tmp_path):
    (tmp_path / "a.pdf").write_bytes(pdf("Parcels take 3 days."))
    (tmp_path / "b.md").write_text("退货免费。", encoding="utf-8")
    names = client.retain_files(
        BANK, ["a.pdf", "b.md"], files_metadata=[{"document_id": "a"}, {"tags": ["zh"]}]
    ).operation_ids
    own = "0b5c7f0e-7d0a-4c55-9d0c-0d6a5f3c2b11"
    for text in ("Dogs are welcome.", "Cats are welcome."):
        assert client.retain_batch(BANK, [{"content": text}], retain_async=True, operation_id=own).operation_id == own
    drain(bank := served.wit.bank(BANK))
    assert texts(bank.facts()) == ["Dogs are welcome.", "退货免费。", "Parcels take 3 days."]
    statuses = [run(client.operations.get_operation_status(BANK, name)).status for name in (*names, own, "other")]
    assert statuses == ["completed"] * 3 + ["not_found"]
    assert run(client.operations.list_operations(BANK, type="retain", status="completed")).total == 3
    assert status(client.operations.cancel_operation(BANK, own)) == 409
    assert run(client.operations.delete_operation(BANK, own)).success


def test_observations_reflect_and_directives(client, served):
    for text, month in (("Refunds take 30 days.", 1), ("Refunds now take 14 days.", 4), ("A refund takes 14 days.", 5)):
        client.retain(BANK, text, timestamp=datetime(2024, month, 1, tzinfo=UTC), tags=["policy"])
    assert run(client.banks.trigger_consolidation(BANK)).operation_id
    drain(bank := served.wit.bank(BANK))
    found = client.recall(BANK, "refunds", types=["observation"], include_source_facts=True)
    [belief] = found.results
    assert [found.source_facts[each].text[-8:] for each in belief.source_fact_ids] == ["14 days."] * 2
    assert [each.id for each in client.list_memories(BANK, type="observation").items] == [belief.id]
    assert run(client.memory.get_memory(BANK, belief.id))["text"] == belief.text
    history = run(client.memory.get_observation_history(BANK, belief.id))
    assert [event["kind"] for event in history] == ["replaced", "formed", "strengthened"]
    assert run(client.memory.list_observation_scopes(BANK)).scopes[0].tags == ["policy"]
    assert run(client.memory.clear_memory_observations(BANK, belief.source_fact_ids[0])).deleted_count == 1
    assert run(client.banks.clear_observations(BANK)).success
    assert run(client.banks.recover_consolidation(BANK)).retried_count == 0
    drain(bank)
    answer = client.reflect(BANK, "How long do refunds take?", include_facts=True, include_tool_calls=True)
    assert answer.text == f"- {belief.text}" == f"- {answer.based_on.memories[0].text}"
    rule = client.create_directive(BANK, "Tone", "Be brief.")
    assert client.update_directive(BANK, rule.id, priority=2).content == client.get_directive(BANK, rule.id).content
    assert [each.priority for each in client.list_directives(BANK).items] == [2]
    client.delete_directive(BANK, rule.id)
    assert client.list_directives(BANK).items == []


def test_mental_models_and_knowledge_pages(client, served):
    client.retain(BANK, "Refunds take 14 days.")
    made = client.create_mental_model(BANK, "Refunds", "How long do refunds take?", id="a/b")
    folder = client.create_knowledge_folder(BANK, "Help")
    page = client.create_knowledge_page(BANK, "Money back", "How long do refunds take?", parent_id=folder.id).page_id
    drain(served.wit.bank(BANK))
    assert run(client.operations.get_operation_status(BANK, made.operation_id)).status == "completed"
    assert client.get_mental_model(BANK, "a/b").content == "- Refunds take 14 days."
    assert client.update_mental_model(BANK, "a/b", name="Returns").name == "Returns"
    assert [each.name for each in client.list_mental_models(BANK, exclude_knowledge_pages=True).items] == ["Returns"]
    assert len(client.get_mental_model_history(BANK, "a/b")) == 1
    assert not client.clear_mental_model(BANK, "a/b").content
    assert client.refresh_mental_model(BANK, "a/b").operation_id
    assert [each.id for each in client.get_knowledge_base_tree(BANK).roots[0].children] == [page]
    assert "14 days" in client.get_knowledge_page(BANK, page).markdown
    assert [each.id for each in client.search_knowledge_base(BANK, "refund").results] == [page]
    assert sum("14 days" in each.content for each in client.export_knowledge_base(BANK).files) == 1
    client.update_knowledge_node(BANK, folder.id, name="FAQ")
    client.delete_knowledge_node(BANK, folder.id)
    client.delete_mental_model(BANK, "a/b")
    assert client.list_mental_models(BANK).items == []


def test_memory_defense(client):
    defense = {"enabled": True, "rules": [{"on": "sensitive_data", "action": "block"}]}
    client.update_bank_config(BANK, memory_defense=defense)
    assert status(client.aretain(BANK, "Write to ana@example.com")) == 422


def test_each_of_the_clients_routes_is_served_or_names_itself(serve):
    server = serve()
    sources = [
        inspect.getsource(import_module(f"{api.__name__}.{each.name}")) for each in pkgutil.iter_modules(api.__path__)
    ]
    routes = re.findall(r"method='(\w+)',\s+resource_path='(.*)'", "".join(sources))
    assert len(routes) > 90
    for method, path in routes:
        server.wit.bank("x").stats()
        reply = server.request(
            method, path := re.sub(r"\{\w+\}", "x", path), **({} if method == "GET" else {"json": {}})
        )
        assert reply.status_code not in (405, 500) and reply.text != '{"detail":"Not Found"}', (method, path)
        assert reply.status_code != 501 or f"{method} {path}" in reply.text
    manual = (ROOT / "docs/hindsight.md").read_text(encoding="utf-8")
    assert [path for path in unsupported.PATHS if f"`{path}`" not in manual] == []


def test_a_bank_is_imported_with_its_times_tags_and_corrections(serve, tmp_path, monkeypatch, lite, cli):
    monkeypatch.setenv("AFTERWIT_API_KEY", "secret")
    there = serve(str(tmp_path / "there.db"))
    source = there.wit.bank(BANK)
    source.configure(reflect_mission="Help.")
    source.create_directive("Tone", "Be brief.")
    source.create_mental_model("Nails", "Where are the nails?")
    days = [
        {"content": f"Crate {n} came yesterday.", "timestamp": f"2024-03-0{n}", "metadata": {"n": n}} for n in (2, 5)
    ]
    source.retain(days, document_id="a/b", tags=["user:ana"], context="depot")
    source.retain([f"Shelf {n} holds nails." for n in range(120)])
    source.edit_fact(source.facts("Shelf 7 ")[0].id, state="invalidated")

    def held(bank):
        kept = {"text", "context", "document_id", "tags", "metadata", "mentioned_at", "occurred_start", "authority"}
        return [fact.model_dump(include=kept) for fact in bank.facts(limit=200)]

    done = [import_hindsight(lite, there.url, source=BANK, api_key="secret") for _ in range(2)]
    assert [(each.documents, each.facts, each.warnings) for each in done] == [(121, 122, []), (121, 0, [])]
    assert held(lite) == held(source) and lite.configure().reflect_mission == "Help."
    assert [each.name for each in (*lite.directives(), *lite.mental_models())] == ["Tone", "Nails"]
    assert cli.json("import", "hindsight", there.url, "--bank", BANK, HINDSIGHT_API_KEY="secret")["facts"] == 122
    with pytest.raises(InvalidInput, match="key"):
        import_hindsight(lite, there.url)
    with pytest.raises(NotFound, match="bank's name"):
        import_hindsight(lite, there.url, api_key="secret")
    there.__exit__(None, None, None)
    with pytest.raises(Unavailable):
        import_hindsight(lite, there.url)
