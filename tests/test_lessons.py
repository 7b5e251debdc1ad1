"""A lesson's life: proposed, approved or not, edited, and given when it fits."""

import pytest
from helpers import B, conversation, drain, file_bytes, misjudged, texts

from afterwit import Conflict, InvalidInput, NotFound
from afterwit.testing import proposed

FEE = {"input": "What is the late fee?", "output": "The late fee is $50.", "context": "The late fee is $15."}
TITLES = [("Which title goes on my invoice?", "a"), ("What title should my invoice have?", "b")]
ASK_FIRST = "Ask whether the invoice is for a person or a company."


def submit(bank, run, *users):
    for user in users:
        bank.submit(run | {"user": user})
    drain(bank)


def disliked(bank, **more):
    for asked, user in TITLES:
        submit(bank, {"input": asked, "output": "Use your company's name.", "rating": "dislike", **more}, user)


def test_knowledge_is_proposed_from_evidence_and_waits_for_a_person(bank):
    submit(bank, FEE, "a", "b")
    [lesson] = bank.lessons(status="proposed")
    assert (lesson.kind, lesson.text, bank.guidance(FEE["input"]).text) == ("knowledge", FEE["context"], "")
    approved = bank.approve_lesson(lesson.id, by="ana")
    assert (approved.id, approved.status, approved.approved_by) == (lesson.id, "approved", "ana")
    assert bank.approve_lesson(lesson.id) == approved
    assert (texts(bank.guidance(FEE["input"]).facts), len(bank.inbox())) == ([FEE["context"]], 0)
    assert len(bank.lesson(lesson.id).quotes) == 2
    with pytest.raises(Conflict):
        bank.reject_lesson(lesson.id)
    assert (bank.retire_lesson(lesson.id).status, bank.guidance(FEE["input"]).text) == ("retired", "")
    bank.approve_lesson(lesson.id)
    assert "$15" in bank.guidance(FEE["input"]).text


def test_a_missing_fact_is_asked_for_and_never_proposed(lite):
    disliked(lite)
    assert (len(lite.inbox()), lite.lessons()) == (1, [])


def test_versions(bank):
    submit(bank, FEE, "a")
    name = bank.lessons()[0].id
    assert bank.edit_lesson(name, "The late fee is $16.").status == "proposed"
    submit(bank, FEE, "b")
    assert bank.approve_lesson(name).text == "The late fee is $16."
    assert bank.edit_lesson(name, "The late fee is $17.", by="bo").version == 2
    assert texts(bank.guidance(FEE["input"]).facts) == ["The late fee is $17."]
    bank.edit_lesson(name, version=1)
    assert texts(bank.guidance(FEE["input"]).facts) == ["The late fee is $16."]
    assert [each.by for each in bank.lesson(name).versions] == ["owner", "bo", "owner"]
    for bad, error in (({}, InvalidInput), ({"version": 9}, NotFound), ({"text": " "}, InvalidInput)):
        with pytest.raises(error):
            bank.edit_lesson(name, **bad)


def test_a_rejected_lesson_returns_only_with_new_evidence(lite):
    submit(lite, FEE, "a", "b")
    assert lite.reject_lesson(lite.lessons()[0].id).status == "rejected"
    submit(lite, FEE, "a", "b", "a", "c")
    assert ([each.status for each in lite.lessons()], len(lite.inbox())) == (["rejected"], 0)
    submit(lite, FEE, "d", "e")
    assert ([each.status for each in lite.lessons()], len(lite.inbox())) == (["proposed"], 1)


def test_quoted_knowledge_may_let_itself_in_but_never_a_users_own(lite):
    lite.configure(auto_knowledge=True)
    own = {"input": "What is my balance?", "output": "Your balance is $90.", "context": "Your balance is $40."}
    submit(lite, own, "a", "a", None, None)
    submit(lite, FEE, "a", "b")
    [lesson] = lite.lessons(status="approved")
    assert (lesson.text, lesson.approved_by) == (FEE["context"], "afterwit")
    assert [each.authority for each in lite.guidance(FEE["input"]).facts] == ["app"]
    lite.undo(lesson.question_id)
    submit(lite, FEE, "c")
    assert lite.lessons(status="approved") == []


def test_a_note_is_given_when_it_fits_and_within_the_budget(lite):
    lite.add_lesson("note", ASK_FIRST, topic="Which title goes on my invoice?")
    lite.add_lesson("note", "Check the stock first.", keywords=["exchange", "换货"])
    lite.add_lesson("note", "Be brief.")

    def notes(query, **more):
        return texts(lite.guidance(query, **more).notes)

    assert notes("whose name is put on an invoice") == [ASK_FIRST, "Be brief."]
    assert notes("Is there parking?") == ["Be brief."]
    assert (
        notes("我想换货") == notes("Yes.", history="I am exchanging a hat.") == ["Check the stock first.", "Be brief."]
    )
    lite.configure(lesson_tokens=50)
    for number in range(10):
        lite.add_lesson("note", f"Keep to house rule number {number}.")
    assert notes("Any exchanges?")[0] == "Check the stock first." and len(notes("Any exchanges?")) < 6
    with pytest.raises(InvalidInput, match="lesson_tokens"):
        lite.add_lesson("note", "Very long. " * 50)


def test_a_note_on_one_tool_stays_out_of_other_queries(lite):
    run = conversation(
        ("user", "Refund me."), ("refund", {}, "Error: card expired"), ("assistant", "It has been sent.")
    )
    submit(lite, run, "a")
    lite.approve_lesson(lite.lessons()[0].id)
    assert [len(lite.guidance(each).notes) for each in ("Can I be refunded?", "Is there parking?")] == [1, 0]


def test_duplicates_merge(lite):
    first = lite.add_lesson("note", "Check the stock first.", keywords=["exchange"])
    both = lite.add_lesson("note", "check the stock first", keywords=["swap"])
    assert (both.id, len(both.merged), len(lite.lessons())) == (first.id, 1, 1)
    assert texts(lite.guidance("swap or exchange?").notes) == texts(lite.guidance("swap?").notes) == [first.text]
    assert lite.add_lesson("note", "Do not check the stock first.").merged == []
    lite.retire_lesson(first.id)
    assert texts(lite.guidance("swap?").notes) == ["Do not check the stock first."]
    for topic in ("When does the pool close?", "When does the bar close?"):
        assert lite.add_lesson("knowledge", "19:30", topic=topic).merged == []


def test_a_route(lite):
    submit(lite, {"input": "Can I talk to a real person?", "output": "No.", "rating": "dislike"}, "a")
    [lesson] = lite.lessons()
    assert (lesson.kind, lesson.text) == ("route", "human")
    lite.approve_lesson(lesson.id)
    lite.add_lesson("route", "billing", keywords=["invoice"])
    queries = ("Could I speak to a real person?", "My invoices are late", "Is there parking?")
    assert [lite.guidance(each).route for each in queries] == ["human", "billing", None]
    with pytest.raises(InvalidInput, match="topic or keywords"):
        lite.add_lesson("route", "billing")


def test_a_correction_is_an_example_unless_it_holds_a_users_data(lite):
    for name, asked in (("t", TITLES[0][0]), ("own", "Where is order A-77310?")):
        submit(lite, {"id": name, "input": asked, "output": "Dunno.", "rating": "dislike"}, "a")
        lite.mark_finding(
            name, lite.get_trace(name).review.findings[0].id, holds=True, correction="Is it for a company?"
        )
    [example] = lite.lessons(kind="example")
    lite.approve_lesson(example.id)
    assert [len(lite.guidance(each).examples) for each in (TITLES[1][0], "Is there parking?")] == [1, 0]


def test_a_question_waits_when_a_newer_lesson_may_have_answered_it(lite):
    asked = ["How many days do I have to return an item?"] * 2 + ["Can I send back a saddle that I bought?"]

    def ask(question):
        submit(lite, {"id": lite.guidance(question).trace_id, "input": question, "output": "I don't know."}, None)

    for question in [*asked, "Is there parking?"]:
        ask(question)
    assert len(lite.inbox()) == 3
    lite.answer(lite.inbox()[0].id, "You can send back anything you bought within 45 days.")
    assert "45 days" in lite.guidance(asked[2]).text
    assert ([each.topic for each in lite.inbox()], lite.inbox().waiting) == (["Is there parking?"], 1)
    ask(asked[2])
    assert len(lite.inbox()) == 2


def test_an_answer_from_guidance_is_supported_by_it(lite):
    fact, asked = "Students get 12% off with a valid student card.", "My daughter is at college. Is there a reduction?"
    lite.add_lesson("knowledge", fact, topic="Do you have a student discount?")
    guidance, context = lite.guidance(asked), "Helmets cost $30."
    assert texts(guidance.facts) == [fact]
    assert lite.gate(asked, fact, context=context, trace_id=guidance.trace_id).status == "passed"
    submit(lite, {"id": guidance.trace_id, "output": fact, "context": context}, None)
    assert lite.get_trace(guidance.trace_id).review.findings == []


@pytest.mark.parametrize(
    ("reply", "lessons", "advised"),
    [
        (proposed("note", ASK_FIRST, keywords=["invoice"]), [("note", ASK_FIRST)], False),
        (
            proposed("knowledge", "a person may put their own name"),
            [("knowledge", "a person may put their own name")],
            False,
        ),
        (proposed("knowledge", "Titles cost $5."), [], False),
        (proposed("note", "Tell them that order A-77310 is late."), [], False),
        (proposed("route", "billing"), [("route", "billing")], False),
        (proposed("route", "nowhere"), [], False),
        (proposed("note", "Add more examples to the prompt."), [], True),
        (proposed("suggestion", "Add more examples to the prompt."), [], True),
    ],
)
def test_an_llm_names_the_cause_and_code_checks_its_proposal(scripted, reply, lessons, advised):
    _, bank = scripted(propose=reply | {"cause": "Each answer mixed up personal and company."})
    bank.configure(branches=["billing"])
    disliked(bank, context="On an invoice, a person may put their own name or use a company's name.")
    assert bank.inbox()[0].text.startswith("Each answer mixed up personal and company (2 users)")
    assert [(each.kind, each.text) for each in bank.lessons()] == lessons
    assert [each for each in texts(bank.suggestions()) if "examples" in each or "A-77310" in each] == [
        reply["text"]
    ] * advised


def test_erasing_a_user_reaches_proposals_and_replays(scripted, sqlite):
    said = "Plumtree says the late fee is $50."
    _, bank = scripted(propose=proposed("missing", cause="They asked about Plumtree."))
    submit(bank, FEE | {"output": said}, "gone")
    submit(bank, FEE, "stays")
    bank.mark_finding(
        *next(
            (each.trace_id, bank.get_trace(each.trace_id).review.findings[0].id)
            for each in bank.inbox()[0].quotes
            if "Plum" in each.quote
        ),
        holds=True,
        correction="Plumtree says $15.",
    )
    drain(bank)
    assert b"Plumtree" in file_bytes(sqlite)
    bank.erase(user="gone")
    assert "Plumtree" not in str([bank.inbox(), bank.lessons(), bank.suggestions(), bank.export()])
    drain(bank)
    assert b"lumtree" not in file_bytes(sqlite)
    assert [each.users for each in bank.inbox()] == [1]


def test_cli_and_http(cli, serve):
    http = serve()
    submit(http.wit.bank("test"), FEE, "a")
    [lesson] = http.ok("GET", f"{B}/lessons?status=proposed")["items"]
    url, flags = f"{B}/lessons/{lesson['id']}", (lesson["id"], "--bank", "test")
    assert "Simulated with no LLM" in cli("lesson", "show", *flags).stdout
    assert http.ok("POST", f"{url}/replay")["flagged"] == 1
    http.ok("POST", f"{url}/replay", {"live": True}, 422)
    assert http.ok("POST", f"{url}/reject")["status"] == "rejected"
    assert http.ok("POST", f"{url}/approve", {"by": "ana"})["approved_by"] == "ana"
    assert http.ok("PATCH", url, {"text": "The late fee is $16."})["version"] == 2
    assert cli.json("lesson", "edit", *flags, "--version", 1)["text"] == FEE["context"]
    assert http.ok("GET", url)["effect"]["verdict"] == "too_early"
    assert http.ok("POST", f"{url}/retire")["status"] == "retired"
    assert http.ok("POST", f"{B}/lessons", {"kind": "route", "text": "billing", "keywords": "invoice"})["keywords"] == [
        "invoice"
    ]
    assert http.ok("POST", f"{B}/guidance", {"query": "An invoice?"})["route"] == "billing"
    assert http.ok("GET", f"{B}/suggestions")["total"] == 1
    http.ok("GET", f"{B}/lessons?kind=nonsense", status=422)


def test_one_users_record_is_not_offered_as_knowledge(lite):
    submit(
        lite,
        {"input": "What is my balance?", "output": "It is $900.", "context": "Marta has a balance of $400."},
        "a",
        "a",
    )
    assert not any(each.lesson == "knowledge" and each.text for each in lite.inbox()[0].options)


def test_signs_keep_lessons_and_keywords_apart(lite):
    for text in ("Escalate orders > $500.", "Escalate orders < $500.", "Escalate orders < €500."):
        assert lite.add_lesson("note", text).merged == []
    lite.add_lesson("route", "tech", keywords=["C++", "IT"])
    queries = ("Is it vitamin C?", "Ask IT.", "My c++ crashes")
    assert [lite.guidance(each).route for each in queries] == [None, "tech", "tech"]


@pytest.mark.parametrize(
    ("asked", "wrong", "passage"),
    [
        ("How much do I owe?", "You owe $80.", "John Carter owes $310."),
        ("我欠费多少？", "您欠费58元。", "张伟的账户欠费230元。"),
    ],
)
@pytest.mark.parametrize("user", ["john", None])
def test_one_users_record_is_never_offered_as_knowledge(lite, asked, wrong, passage, user):
    lite.configure(auto_knowledge=True)
    submit(lite, {"input": asked, "output": wrong, "context": passage}, user, user)
    [question] = lite.inbox()
    assert not lite.lessons() and passage not in [each.text for each in question.options]


@pytest.mark.parametrize(
    ("asked", "correction", "shared"),
    [
        ("When is my engineer coming?", "Your engineer comes on March 9.", False),
        ("When is the visit?", "Hi Priya, it is on March 9.", False),
        ("安装地址是哪里？", "张先生，地址是知春路17号。", False),
        ("How do I return my router?", "Post your router back within 30 days.", True),
    ],
)
def test_a_correction_about_one_user_is_no_example(lite, asked, correction, shared):
    submit(lite, {"id": "run", "input": asked, "output": "Soon.", "rating": "dislike"}, "p0")
    lite.mark_finding("run", lite.get_trace("run").review.findings[0].id, holds=True, correction=correction)
    assert bool(lite.lessons(kind="example")) == shared


@pytest.mark.parametrize("typed", ["idk", "?", "not sure, ask Tom", "yes", "1", "不知道", "跳过"])
def test_what_answers_nothing_is_no_lesson(lite, typed):
    submit(lite, FEE, "a")
    [question] = lite.inbox()
    with pytest.raises(InvalidInput, match=r"[Cc]hoose"):
        lite.answer(question.id, typed)
    assert lite.question(question.id).unread and not lite.lessons(status="approved")
    assert lite.answer(question.id, "the reference is right").text == FEE["context"]
    assert len(lite.export().splitlines()) == 1


def test_yes_answers_a_users_yes_or_no_question(lite):
    submit(lite, {"input": "Is parking free?", "output": "I don't know.", "rating": "dislike"}, "a")
    assert lite.answer(lite.inbox()[0].id, "Yes").lesson == "knowledge"


@pytest.mark.parametrize("typed", ["It's $15, not $50", "$15 (was $50 until last year)", misjudged("$15，原来是$50")])
def test_a_correction_does_not_support_the_figure_that_it_denies(lite, typed):
    submit(lite, FEE, "a")
    lite.answer(lite.inbox()[0].id, typed)
    drafts = ("The late fee is $50.", "The late fee is $15.", "The late fee is $15. It used to be $50.")
    assert [lite.gate(FEE["input"], each).status for each in drafts] == ["flagged", "passed", "passed"]


def test_one_wrong_figure_against_one_passage_is_one_question(bank):
    run = {"output": "The early termination fee is $200.", "context": "The early termination fee is $120."}
    for user, asked in enumerate(["What's the termination fee?", "how much to cancel early", "Can I just leave?"]):
        submit(bank, run | {"input": asked}, f"u{user}")
    assert [each.users for each in bank.inbox()] == [3]


def test_a_lessons_quotes_outlive_an_overwritten_run_and_not_an_erased_one(bank):
    submit(bank, FEE | {"id": "run", "metadata": {"key": "plumtree"}}, "a")
    lesson = bank.approve_lesson(bank.lessons()[0].id)
    submit(bank, {"id": "run", "input": "Hi", "output": "Hello."}, "a")
    assert [each.quote for each in bank.lesson(lesson.id).quotes] == [FEE["output"]]
    assert bank.preview_erasure(trace_id="run").erased["traces"] == bank.erase(trace_id="run")["traces"] == 1
    drain(bank)
    assert not bank.lesson(lesson.id).quotes and not bank.traces() and not bank._wit.check().problems


def test_a_run_is_erased_by_command_and_by_route(serve, cli, sqlite):
    http = serve()
    bank = http.wit.bank("test")
    for name in ("one", "a/b"):
        submit(bank, FEE | {"id": name, "output": "The plumtree fee is $50."}, None)
    assert cli.json("erase", "--trace-id", "one", "--bank", "test")["erased"]["traces"] == 1
    assert http.ok("DELETE", f"{B}/traces/a%2Fb")["erased"]["traces"] == 1
    http.ok("DELETE", f"{B}/traces/one", status=404)
    drain(bank)
    assert b"plumtree" not in file_bytes(sqlite)
