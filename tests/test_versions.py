"""App versions: how a run gets one, and how they are listed and compared."""

import json
from collections import Counter
from datetime import timedelta

import pytest
from app_prompts import START, App, grouped, outcome
from helpers import B
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from sqlalchemy import delete, select, update

from afterwit import InvalidInput, NotFound
from afterwit.store.schema import fingerprints, traces

POLICY = "Refunds take 14 days."
RUN = {"input": "How long do refunds take?", "output": POLICY, "context": [POLICY]}
WRONG = RUN | {"output": "Refunds take 30 days."}
UNCHECKED = {"input": "Where is the lift?", "output": "The lift is behind the desk."}


def drained(bank, *runs):
    ids = [bank.submit(run) for run in runs]
    bank._wit.drain()
    return ids


def test_two_versions_are_listed_and_compared_by_their_checked_runs(bank):
    step = {"kind": "llm", "model": "small", "start": "2026-03-01T10:00:00", "end": "2026-03-01T10:00:02"}
    step |= {"usage": {"prompt_tokens": 90, "completion_tokens": 10, "cost": 0.002}}
    drained(bank, *[RUN | {"app_version": "v1"}] * 6, *[UNCHECKED | {"app_version": "v1"}] * 2)
    ids = drained(bank, *[WRONG | {"app_version": "v2", "steps": [step]}] * 6)
    bank.feedback(ids[0], "dislike")
    drained(bank)

    new, old = bank.versions()
    assert (old.name, old.runs, old.checked, old.faulty.count, old.tokens) == ("v1", 8, 6, 0, None)
    assert (new.name, new.faulty.count, new.dislikes, new.model, new.fingerprinted) == ("v2", 6, 1, "small", False)
    assert (new.latency_ms, new.tokens, new.cost) == (2000, 100, pytest.approx(0.002))
    assert {run.id for run in bank.traces(app_version="v2")} == set(ids)

    compared = bank.compare_versions()
    assert (compared.verdict, compared.change, compared.against.name) == ("worse", 1, "v1")
    assert [(fault.change, fault.rate.count, fault.beyond_chance) for fault in compared.faults] == [("came", 6, True)]
    back = bank.compare_versions("v1", "v2")
    assert (back.verdict, back.faults[0].change) == ("better", "went")
    with pytest.raises(NotFound, match="v3"):
        bank.compare_versions("v3", "v1")
    with pytest.raises(InvalidInput, match="two different"):
        bank.compare_versions("v1", "v1")


def versions_of(bank, ids):
    bank.versions()
    return [bank.get_trace(name).app_version for name in ids]


def with_prompts(bank, prompts, **more):
    """One at a time, as live runs come."""
    ids = []
    for prompt in prompts:
        ids.append(bank.submit(UNCHECKED | {"system_prompt": prompt} | more))
        bank.versions(limit=0)
    return ids


def test_a_few_runs_or_unchecked_ones_prove_nothing(lite):
    drained(lite, *[RUN | {"app_version": "v1"}] * 2, *[WRONG | {"app_version": "v2"}] * 2)
    drained(lite, *[UNCHECKED | {"app_version": "v3"}] * 9)
    assert lite.compare_versions("v2").verdict == "unclear"
    compared = lite.compare_versions()
    assert (compared.verdict, compared.change, compared.faults) == ("unclear", None, [])


def test_each_call_takes_a_version(lite):
    with lite.trace("Hello?", app_version=" v1 ") as run:
        run.output = "Hello."
    gated = lite.gate("Hello?", "Hello.", app_version="v2")
    guided = lite.guidance("Hello?", app_version="v3")
    lite.submit(RUN | {"id": guided.trace_id, "model": "small"})
    more = [{"app_version": 4}, {"metadata": {"promptVersion": "v5", "release": "r1"}}, {"app_version": ""}]
    ids = [run.id, gated.trace_id, guided.trace_id, *(lite.submit(RUN | fields) for fields in more)]
    assert versions_of(lite, ids) == ["v1", "v2", "v3", "4", "v5", None]


@pytest.mark.parametrize(
    ("resource", "attributes", "version"),
    [
        ({"service.version": "1.4"}, {}, "1.4"),
        ({"service.version": "1.4"}, {"afterwit.app_version": "v2"}, "v2"),
        ({"service.version": "dify-1.9"}, {"metadata": '{"version": "2026-03-01 10:00"}'}, "2026-03-01 10:00"),
        ({"service.version": "dify-1.9"}, {}, None),
    ],
)
def test_spans_name_a_version(lite, tmp_path, resource, attributes, version):
    provider = TracerProvider(resource=Resource(resource), shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter := InMemorySpanExporter()))
    said = {"openinference.span.kind": "CHAIN", "input.value": "Hello?", "output.value": "Hello."}
    provider.get_tracer("app").start_span("run", attributes=said | attributes).end()
    spans = exporter.get_finished_spans()
    ids = lite.submit_spans(encode_spans(spans).SerializeToString()).trace_ids
    lite._wit.drain()
    assert versions_of(lite, ids) == [version]
    (log := tmp_path / "spans.json").write_text(spans[0].to_json())
    printed = lite._wit.bank("printed")
    assert versions_of(printed, printed.submit_log(log).ids) == [version]


SAID = {"input": "Hello?", "output": "Hello."}
LANGFUSE = SAID | {"id": "t1", "timestamp": "2026-03-01T10:00:00Z", "release": "r1", "observations": []}
BOXED = {"id": "r1", "inputs": {"question": "Hello?"}, "outputs": {"answer": "Hello."}}
LANGSMITH = BOXED | {"run_type": "chain"}


@pytest.mark.parametrize(
    ("row", "map", "version"),
    [
        (SAID | {"版本": 2}, None, "2"),
        (SAID | {"build": {"tag": "b7"}}, "app_version=build.tag", "b7"),
        (SAID | {"version": {"major": 1}, "model": "It said hello, and no more."}, None, None),
        (LANGFUSE, None, "r1"),
        (LANGFUSE | {"version": "p2"}, None, "p2"),
        (LANGSMITH | {"extra": {"metadata": {"revision_id": "4f2a"}}}, None, "4f2a"),
        (LANGSMITH | {"extra": {"metadata": {"revision_id": "4f2a", "app_version": "v1"}}}, None, "v1"),
        (BOXED | {"workflow_id": "w1"}, None, "w1"),
    ],
)
def test_logs_name_a_version(lite, tmp_path, row, map, version):
    (log := tmp_path / "log.jsonl").write_text(json.dumps(row))
    assert versions_of(lite, lite.submit_log(log, map=map).ids) == [version]


def test_a_logs_runs_keep_their_ids_now_that_its_version_and_model_are_read(lite, tmp_path):
    (log := tmp_path / "log.csv").write_text("input,output,app_version,model\nHello?,Hi.,v1,small\nHello?,Hi.,v2,small")
    unread = lite.submit_log(log, map="app_version=,model=").ids
    assert lite.submit_log(log, map="auto").ids == unread
    assert (versions_of(lite, unread), lite.traces().total) == (["v1", "v2"], 2)


def test_made_up_apps_are_seldom_split_or_merged():
    outcomes = Counter(grouped(App(seed), 40) for seed in range(60))
    assert outcomes["right"] >= 55, outcomes


@pytest.mark.parametrize("seed", range(2))
def test_early_runs_end_up_under_the_right_version(bank, seed):
    runs, versions = zip(*App(seed).runs(30), strict=True)
    ids = []
    for run in runs:
        ids.append(bank.submit(run))
        bank.versions(limit=0)
    assert outcome(versions, versions_of(bank, ids)) == "right"


def test_names_last_through_edits_a_third_version_and_a_return(lite):
    def prompts(*days):
        return [f"Help order {1000 + 7 * number}. Refunds take {day} days." for number, day in enumerate(days)]

    [first] = versions_of(lite, with_prompts(lite, prompts(14)))
    days = [14] * 24 + [14, 30] * 20 + [14, 30, 45] * 6 + [7] * 4 + [14] * 2
    found = versions_of(lite, with_prompts(lite, prompts(*days)))
    assert (outcome(days, found), found[-1]) == ("right", first)


def test_a_date_is_a_slot_only_if_it_moves_with_the_runs(lite):
    times = [START + timedelta(days=day) for day in (0, 0, 1, 1)]
    moving = [UNCHECKED | {"system_prompt": f"Rooms are as of {time:%d %B}.", "time": time} for time in times]
    assert len(set(versions_of(lite, drained(lite, *moving)))) == 1
    sale = lite._wit.bank("sale")
    ids = with_prompts(sale, [f"The sale ends on {day} May." for day in (10, 10, 20, 20)], time=START)
    assert outcome([0, 0, 1, 1], versions_of(sale, ids)) == "right"


def test_guidance_is_no_part_of_a_version_and_the_apps_own_notes_are(lite):
    lite.configure(gate_mode="inline")
    lite.retain([POLICY, "泳池每天九点关门。"])
    lite.add_lesson("note", "Be brief.")
    lite.add_lesson("example", "Refunds take two weeks.", keywords=["refunds"])
    given = ["", *(lite.guidance(query).text for query in ("How long do refunds take?", "泳池几点关门？"))]
    prompts = [f"Help. <note>{note}</note>\n{text}" for note in ("Be kind.", "Be firm.") for text in given]
    assert outcome([0, 0, 0, 1, 1, 1], versions_of(lite, with_prompts(lite, prompts))) == "right"


def test_the_job_gives_earlier_runs_a_version_and_keeps_no_prompt(bank):
    secret = "You are Zanzibar, the hotel's assistant."
    ids = drained(bank, RUN | {"system_prompt": secret}, RUN | {"metadata": {"version": "v1"}}, RUN)
    expected = [bank.get_trace(name).app_version for name in ids]
    assert expected[0].startswith("auto-") and expected[1:] == ["v1", None]
    with bank._context().write() as conn:
        assert "Zanzibar" not in str(conn.execute(select(fingerprints)).all())
        conn.execute(update(traces).values(app_version=None))
        conn.execute(delete(fingerprints))
    assert versions_of(bank, ids) == expected


def test_the_command_and_the_routes(serve, cli):
    http = serve()
    for run in [RUN | {"app_version": "v1"}] * 5 + [WRONG | {"app_version": "v2"}] * 5:
        http.ok("POST", f"{B}/traces", run, status=202)
    http.wit.drain()
    assert [version["name"] for version in http.ok("GET", f"{B}/versions")["items"]] == ["v2", "v1"]
    assert http.ok("GET", f"{B}/versions/compare?app_version=v1&against=v2")["verdict"] == "better"
    assert http.ok("GET", f"{B}/traces?app_version=v1")["total"] == 5
    assert http.ok("GET", f"{B}/report?app_version=v2")["faulty"]["rate"] == 1
    assert http.get(f"{B}/pairs?app_version=v9").status_code == 404
    assert "Faulty: 5 of 5" in cli("versions", "--bank", "test").stdout
    assert "v2 has more faults than v1, beyond chance." in cli("versions", "v2", "--bank", "test").stdout
    assert cli.json("traces", "--app-version", "v2", "--bank", "test")["total"] == 5


def test_an_export_of_one_version(lite):
    drained(lite, *(WRONG | {"id": name, "app_version": name, "expected": POLICY} for name in ("v1", "v2")))
    rows = lite.export("csv", app_version="v2").splitlines()[1:]
    assert [row.partition(",")[0] for row in rows] == ['"v2"']


def test_a_passage_is_a_slot_though_some_runs_do_not_send_it(lite):
    passages = [POLICY, "The pool closes at 21:00.", "Parking costs $15 a night."]
    ids = []
    for number in range(30):
        passage = passages[number % 3]
        prompt = f"Help the guest. Talk to {['Ann', 'Bo', 'Cy', 'Di', 'Ed'][number % 5]}.\n{passage}"
        ids += with_prompts(lite, [prompt], context=[passage] if number % 9 else [])
    assert len(set(versions_of(lite, ids))) == 1


@pytest.mark.parametrize(("whose", "versions"), [("The user's", 1), ("Your", 2)])
def test_a_users_name_is_a_slot_and_the_apps_is_not(lite, whose, versions):
    ids = with_prompts(lite, [f"Be kind. {whose} name is {name}." for name in ("Ann", "Bo") * 3])
    assert len(set(versions_of(lite, ids))) == versions
