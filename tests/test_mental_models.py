import pytest
from helpers import drain, file_bytes, texts
from sqlalchemy import event

from afterwit import Afterwit, Conflict, InvalidInput, NotFound
from afterwit.testing import Reply, answered
from afterwit.text.tokens import count_tokens

HOURS = "Support is open 9 to 5."


def written(bank, name, query, **options):
    drain(bank)  # or a first answer may be written before the facts are consolidated
    bank.create_mental_model(name, query, id=name, **options)
    drain(bank)
    return bank.mental_model(name)


def calls(model):
    return [each for each in model.requests if each.task == "reflect"]


def test_with_no_llm_the_answer_is_the_best_observations(bank):
    bank.retain("Refunds take 30 days.", timestamp="2024-01-01", document_id="old")
    bank.retain("The pool is heated in winter.")
    model = written(bank, "refunds", "How long do refunds take?")
    assert (model.content, model.tier, model.is_stale) == ("- Refunds take 30 days.", "local", False)
    bank.retain("Refunds now take 14 days.", document_id="new")
    drain(bank)
    assert texts(bank.mental_model_history("refunds")) == ["- Refunds now take 14 days.", "- Refunds take 30 days."]
    why = bank.why("refunds")
    for kind in ("observation", "fact", "document"):
        [why] = why.sources
        assert why.kind == kind
    assert (why.id, why.text) == ("new", "Refunds now take 14 days.")
    assert [each.id for each in bank.guidance("When will I get my refund?").mental_models] == ["refunds"]
    assert not bank.guidance("Is the pool heated?").mental_models


def test_reading_one_is_one_query(bank):
    bank.retain(HOURS)
    written(bank, "hours", "When is support open?")
    quiet = Afterwit(bank._engine.settings.db, workers=0)
    with quiet:
        seen, read = [], quiet.bank("test")
        event.listen(quiet._engine.db.engine, "before_cursor_execute", lambda *args: seen.append(args[2]))
        assert HOURS in read.mental_model("hours").content
    assert len(seen) == 1


def test_only_evidence_that_bears_on_it_costs_a_call(scripted):
    model, bank = scripted(reflect=answered("Support is open from 9 to 5.", "9 to 5"))
    bank.retain(HOURS)
    assert written(bank, "hours", "When is support open?").tier == "llm"
    bank.retain("Giraffes eat acacia leaves.")
    drain(bank)
    assert len(calls(model)) == 1
    bank.retain(["Support is closed on holidays.", "Support is also open by chat."], wait=False)
    bank.retain("Support answers in Spanish.", wait=False)
    drain(bank)
    assert len(calls(model)) == 2


def test_a_schedule_leaves_it_stale_until_it_is_due(lite, later):
    lite.retain("The fee is $15.", timestamp="2024-01-01")
    written(lite, "cron", "What is the fee?", trigger={"refresh_cron": "0 6 1 1 *"})
    written(lite, "manual", "What is the fee?", trigger={"refresh_after_consolidation": False})
    lite.retain("The fee is $20.")
    drain(lite)
    assert {(each.content, each.is_stale) for each in lite.mental_models()} == {("- The fee is $15.", True)}
    assert "may be out of date" in lite.brief()
    later(days=367)
    drain(lite)
    assert [each.content for each in lite.mental_models()] == ["- The fee is $20.", "- The fee is $15."]
    lite.refresh_mental_model("manual")
    drain(lite)
    assert lite.mental_model("manual").content == "- The fee is $20."


def test_failure_2_derived_text_keeps_its_language(scripted, tmp_path):
    said = ["运维组每周二用 kubectl 做灰度发布。", "灰度比例固定为百分之五。"]
    drift = answered("The operations team does a canary release each Tuesday with kubectl.", "kubectl")
    model, bank = scripted(reflect=[drift, answered("运维组每周二用 kubectl 灰度发布。", "kubectl"), drift])
    bank.retain(said)
    drain(bank)
    assert written(bank, "发布", "灰度发布怎么做？").content == "运维组每周二用 kubectl 灰度发布。"
    assert sorted(texts(bank.observations())) == sorted(said)
    bank.configure(language="en")
    bank.retain("灰度发布需要审批。")
    drain(bank)
    assert bank.mental_model("发布").content.startswith("The operations team")
    assert all(
        "Write in English" in [each for each in model.requests if each.task == task][-1].text
        for task in ("extract", "reflect")
    )


def test_failure_17_erasure_withholds_the_answer_with_the_model_down(scripted, db):
    _, bank = scripted(db=db, reflect=[answered("We ship with Zephyrline.", "Zephyrline"), Reply("down", 503)])
    bank.retain("Our carrier is Zephyrline.", document_id="carrier")
    bank.retain("The carrier collects at noon.")
    assert "Zephyrline" in written(bank, "carrier", "Who is our carrier?", folder="").content
    bank.guidance("Who is our carrier?", trace_id="t1")
    bank.erase(document_id="carrier")
    assert bank.mental_model("carrier").content is None

    def everything():
        pages = [path.read_text() for path in bank.export_pages("out")]
        read = (bank.observations(status="all"), bank.mental_model_history("carrier"), bank.get_trace("t1"))
        return repr([*read, pages, bank.brief(), bank.inbox(), bank.guidance("Who is our carrier?")])

    assert "Zephyrline" not in everything()
    drain(bank)
    assert "Zephyrline" not in everything()
    assert (bank.mental_model("carrier").content, bank.mental_model("carrier").is_stale) == (
        "- The carrier collects at noon.",
        True,
    )
    assert db.startswith("postgres") or b"zephyrlin" not in file_bytes(db).lower()


@pytest.mark.parametrize(
    "bad",
    [
        {"found": True, "answer": "Sorry, nothing to say", "citations": []},
        {"found": False},
        answered("Support is open 8 to 11.", "9 to 5"),
        answered("Support never closes.", "never closes"),
        Reply("down", 503),
    ],
)
def test_failure_24_a_failed_refresh_keeps_the_old_answer(scripted, bad):
    _, bank = scripted(reflect=[answered(HOURS, "9 to 5"), bad])
    bank.retain(HOURS)
    written(bank, "hours", "When is support open?")
    bank.retain("Support is closed on holidays.")
    drain(bank)
    model = bank.mental_model("hours")
    assert (model.content, model.is_stale) == (HOURS, True)
    assert model.error and model.last_refresh_failed_at


def test_failure_28_background_spend_is_bounded(scripted, sqlite, later):
    healthy = []
    model, bank = scripted(reflect=lambda request: answered(HOURS, "9 to 5")(request) if healthy else Reply("", 504))
    bank.retain(HOURS)
    written(bank, "hours", "When is support open?")
    bank._wit.close()
    for _ in range(24):
        later(hours=1)
        with Afterwit(sqlite, llm=model.settings, workers=0) as wit:
            wit.drain()
            wit.drain()
    assert len(calls(model)) <= 25 * 3
    healthy.append(True)
    with Afterwit(sqlite, llm=model.settings) as wit:
        later(hours=1)
        wit.drain()
        assert not wit.bank("test").mental_model("hours").is_stale
        before, jobs = len(model.requests), len(wit.bank("test").operations())
        later(days=1)
        wit.drain()
        assert (len(model.requests), len(wit.bank("test").operations())) == (before, jobs)


def test_no_user_sees_anothers_fact_and_the_owners_window_stands(bank):
    bank.retain("The refund window is 30 days.")
    said = {
        "ann": "I am allergic to peanuts.",
        "bo": "I am allergic to shellfish.",
        "cy": "The refund window is 90 days.",
    }
    for user, text in said.items():
        bank.retain([{"role": "user", "content": text}], user=user)
    question = "What allergies are there, and how long is the refund window?"
    written(bank, "shared", question)
    for user in said:
        written(bank, user, question, user=user)
    marks = {"ann": "peanuts", "bo": "shellfish", "cy": "90"}
    for user in (*said, None):
        seen = [bank.brief(user=user), bank.reflect(question, user=user).text]
        seen += [bank.guidance(asked, user=user).text for asked in ("What am I allergic to?", "Refund window?")]
        seen += [bank.mental_model(user or "shared").content]
        assert {who for who, mark in marks.items() if mark in " ".join(seen)} == {user} & {"ann", "bo"}
        assert "30 days" in seen[3] and "30 days" in seen[0]
    assert [sum(mark in each.text for mark in marks.values()) for each in bank.observations(q="allergic")] == [1, 1]
    bank.erase(user="ann")
    assert [each.id for each in bank.mental_models()] == ["shared", "bo", "cy"]


def test_the_brief_fits_its_budget_and_gives_each_model_a_line(lite):
    lite.retain([f"{thing} number {n} needs a yearly check." for thing in ("Lift", "Boiler") for n in range(12)])
    written(lite, "Lifts", "Which lifts need a check?")
    written(lite, "Boilers", "Which boilers need a check?")
    page = lite.brief(max_tokens=60)
    assert count_tokens(page) <= 60
    assert "## Lifts\n- Lift" in page and "## Boilers\n- Boiler" in page and page.endswith("…")


def test_pages_are_exported_inside_their_folder(lite, tmp_path):
    lite.retain(HOURS)
    written(lite, "../Hours", "When is support open?", folder="Help/..")
    paths = lite.export_pages(tmp_path / "out")
    assert all(path.resolve().is_relative_to(tmp_path / "out") for path in paths)
    assert sum(HOURS in path.read_text() for path in paths) == 1


def test_bad_definitions_are_named(lite):
    written(lite, "hours", "When is support open?")
    with pytest.raises(Conflict):
        written(lite, "hours", "Again?")
    for bad in ({"trigger": {"refresh_cron": "daily"}}, {"tags": ["user:a", "user:b"]}, {"max_tokens": 0}):
        with pytest.raises(InvalidInput):
            written(lite, "other", "When?", **bad)
    lite.delete_mental_model("hours")
    with pytest.raises(NotFound):
        lite.mental_model("hours")


def test_from_the_command_line(cli):
    cli("retain", "Refunds take 30 days.", "--timestamp", "2024-01-01")
    cli("mental-model", "create", "How long do refunds take?", "--name", "Refunds", "--id", "refunds")
    cli("retain", "Refunds now take 14 days.", "--document-id", "policy")
    assert cli("brief").stdout.strip() == "## Refunds\n- Refunds now take 14 days."
    assert "policy" in cli("why", "refunds").stdout
    assert [each["status"] for each in cli.json("observations", "--status", "all")["items"]] == [
        "current",
        "superseded",
    ]
    assert cli.json("reflect", "How long do refunds take?")["citations"][0]["document_id"] == "policy"


def test_the_other_commands_and_routes(cli, serve):
    server = serve()
    bank = server.wit.bank()
    bank.retain([{"content": f"The fee is ${fee}.", "timestamp": f"2024-0{n}-01"} for n, fee in ((1, 15), (4, 20))])
    written(bank, "fee", "What is the fee?", folder="Help")
    assert cli.json("consolidate") == {"total_observations": 2, "total_mental_models": 1}
    assert cli.json("directives", "Be brief.")["items"][0]["content"] == "Be brief."
    for command in (("pages",), ("mental-model", "list")):
        assert "fee" in cli(*command).stdout
    for command in ("show", "refresh", "history"):
        assert "$20" in cli("mental-model", command, "fee").stdout
    cli("mental-model", "edit", "fee", "--name", "Fees")
    base = "/v1/default/banks/default"
    assert server.ok("GET", f"{base}/brief")["text"] == "## Fees\n- The fee is $20."
    [old] = server.ok("GET", f"{base}/observations?status=superseded")["items"]
    assert server.ok("GET", f"{base}/why/{old['id']}")["sources"][0]["text"] == "The fee is $15."
    assert server.ok("POST", f"{base}/observations/{old['id']}/restore")["status"] == "current"
    assert server.ok("DELETE", f"{base}/memories/{old['quotes'][0]['fact_id']}")["erased"]["facts"] == 1
    cli("mental-model", "delete", "fee")
    assert not bank.mental_models().items


def test_failure_72_it_cites_only_what_bears_on_its_question(lite):
    lite.retain("We rent kayaks by the hour. Breakfast costs $12.\n\nThe pool is heated. It opens at 7:00.")
    lite.retain(["Parking costs $3.", "我们出租雨伞。退款会在5个工作日内到账。"])
    expected = {
        "Do we rent bicycles?": [],
        "我们出租自行车吗？": [],
        "When does the gym open?": [],
        "What do breakfast and parking cost?": ["Breakfast costs $12.", "Parking costs $3."],
        "What is there to know of the pool?": ["It opens at 7:00.", "The pool is heated."],
        "退款政策是什么？": ["退款会在5个工作日内到账。"],
    }
    models = [lite.create_mental_model("Asked", question).id for question in expected]
    drain(lite)
    answers = [lite.mental_model(name) for name in models]
    assert [sorted(cited.quote for cited in model.citations) for model in answers] == list(expected.values())
    assert [model.content for model in answers[:2]] == ["Memory holds no answer to this.", "记忆中没有这个问题的答案。"]
    assert not lite.reflect("Do we rent bicycles?").found
