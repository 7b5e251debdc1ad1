"""The whole loop with no LLM: a bot invents the pool's hours, and its owner sets it right."""

import asyncio
import json

import pytest
from helpers import B, drain, texts, until

from afterwit import Afterwit, AsyncAfterwit, Conflict, InvalidInput

ENGLISH = {
    "runs": [
        ("When does the pool close?", "The pool closes at 22:00."),
        ("How late is the swimming pool open?", "It is open until 22:00."),
        ("what time does the pool shut", "The pool shuts at 10 pm."),
    ],
    "query": "Until when can we use the pool?",
    "wrong": "The pool closes at 22:00.",
    "right": ["The pool closes at 19:30.", "It is open until 7:30 pm."],
    "other": ("When does the gym close?", "The gym closes at 22:00."),
}
CHINESE = {
    "runs": [
        ("游泳池几点关门？", "游泳池晚上十点关门。"),
        ("请问泳池开到几点？", "泳池开放到 22:00。"),
        ("游泳池什么时候关闭", "游泳池 22:00 关闭。"),
    ],
    "query": "游泳池最晚开到几点？",
    "wrong": "游泳池 22:00 关门。",
    "right": ["游泳池 19:30 关门。", "游泳池晚上七点半关门。"],
    "other": ("健身房几点关门？", "健身房 22:00 关门。"),
}


def dislike_all(bank, runs):
    for number, (asked, said) in enumerate(runs):
        with bank.trace(asked, user=f"u{number}") as run:
            run.output = said
        bank.feedback(run.id, "dislike")
    drain(bank)


@pytest.mark.parametrize("story", [ENGLISH, CHINESE], ids=["en", "zh"])
def test_python(bank, story):
    dislike_all(bank, story["runs"])
    [question] = bank.inbox()
    assert question.users == 3
    assert [option.manual for option in question.options].count(True) == 1 < len(question.options)

    bank.answer(question.id, "19:30")
    assert [each.kind for each in bank.inbox()] == ["topic"]
    guidance = bank.guidance(story["query"])
    assert "19:30" in guidance.text
    assert [(fact.text, fact.authority) for fact in guidance.facts] == [("19:30", "owner")]

    result = bank.gate(story["query"], story["wrong"])
    assert (result.status, result.verdict, result.answer) == ("flagged", "fact_error", story["wrong"])
    [span] = result.spans
    assert (story["wrong"][span.start : span.end], span.kind, span.evidence) == ("22:00", "contradicted", "19:30")
    assert span.fact_id == guidance.facts[0].id
    assert [bank.gate(story["query"], draft).status for draft in story["right"]] == ["passed", "passed"]

    assert bank.gate(*story["other"]).status == "unchecked"
    bank.answer(bank.inbox()[0].id, option="asked")
    drain(bank)
    assert not bank.inbox() and f"[{question.topic}] 19:30" in bank.guidance(story["query"]).text


def test_async(sqlite):
    async def story():
        async with AsyncAfterwit(sqlite) as wit:
            bank = wit.bank("test")
            for number, (asked, said) in enumerate(ENGLISH["runs"]):
                async with bank.trace(asked, user=f"u{number}") as run:
                    run.output = said
                await bank.feedback(run.id, "dislike")
            await wit.drain()
            [question] = await bank.inbox()
            await bank.answer(question.id, "19:30")
            assert "19:30" in (await bank.guidance(ENGLISH["query"])).text
            drafts = [ENGLISH["wrong"], ENGLISH["right"][0]]
            return await asyncio.gather(*(bank.gate(ENGLISH["query"], draft) for draft in drafts))

    assert [result.status for result in asyncio.run(story())] == ["flagged", "passed"]


def test_cli(cli):
    rows = [{"input": asked, "output": said, "user": asked} for asked, said in ENGLISH["runs"]]
    for name in cli("submit", "-", input="\n".join(map(json.dumps, rows))).stdout.split():
        assert "disliked" in cli("feedback", name, "dislike").stdout
    [question] = cli.json("inbox")["items"]
    assert "Kept as a fact: 19:30" in cli("answer", question["id"], "19:30").stdout
    assert "19:30" in cli("guidance", ENGLISH["query"]).stdout
    flagged = cli("gate", "-q", ENGLISH["query"], "-d", ENGLISH["wrong"]).stdout
    assert flagged.startswith("flagged (fact_error): “22:00” conflicts with “19:30”")
    assert cli.json("gate", "-q", ENGLISH["query"], "-d", ENGLISH["right"][0])["status"] == "passed"


def test_http(serve, db):
    http = serve(db)
    for asked, said in ENGLISH["runs"]:
        name = http.ok("POST", f"{B}/traces", {"input": asked, "output": said, "user": asked}, 202)["id"]
        http.ok("POST", f"{B}/traces/{name}/feedback", {"rating": "dislike"}, 202)
    until(lambda: http.ok("GET", f"{B}/stats")["pending_operations"] == 0)
    assert http.ok("GET", f"{B}/traces/{name}")["review"]["findings"][0]["type"] == "dislike"
    [question] = http.ok("GET", f"{B}/inbox")["items"]
    manual = next(option["key"] for option in question["options"] if option["manual"])
    for text, status in (("19:30", 200), ("19:30", 200), ("20:00", 409)):
        http.ok("POST", f"{B}/inbox/{question['id']}/answer", {"option": manual, "text": text}, status)
    assert [each["text"] for each in http.ok("GET", f"{B}/lessons?kind=knowledge")["items"]] == ["19:30"]
    assert "19:30" in http.ok("POST", f"{B}/guidance", {"query": ENGLISH["query"]})["text"]
    flagged = http.ok("POST", f"{B}/gate", {"question": ENGLISH["query"], "draft": ENGLISH["wrong"]})
    assert (flagged["status"], flagged["spans"][0]["evidence"]) == ("flagged", "19:30")
    right = {"question": ENGLISH["query"], "draft": ENGLISH["right"][0]}
    assert http.ok("POST", f"{B}/gate", data=right)["status"] == "passed"


def test_with_keywords_alone(sqlite):
    with Afterwit(sqlite, encoder="off") as wit:
        bank = wit.bank()
        dislike_all(bank, ENGLISH["runs"])
        [question] = bank.inbox()
        bank.answer(question.id, "19:30")
        result = bank.gate(ENGLISH["query"], ENGLISH["wrong"])
    assert (result.status, result.tier) == ("flagged", "keywords")


def test_different_gaps_are_different_questions(lite):
    price = ("How much does the pool cost?", "The pool costs $5.")
    dislike_all(lite, [*ENGLISH["runs"], ENGLISH["other"], price])
    assert [question.users for question in lite.inbox()] == [3, 1, 1]


def test_an_answer_can_be_undone(bank):
    dislike_all(bank, ENGLISH["runs"])
    [question] = bank.inbox()
    bank.answer(question.id, "19:30")
    with pytest.raises(Conflict):
        bank.answer(question.id, "20:00")
    bank.undo(question.id)
    assert bank.guidance(ENGLISH["query"]).text == ""
    bank.answer(question.id, "20:00")
    assert texts(bank.guidance(ENGLISH["query"]).facts) == ["20:00"]
    assert [(each.text, each.status) for each in bank.lessons()] == [("19:30", "retired"), ("20:00", "approved")]


def test_an_answered_question_is_not_asked_again(lite):
    dislike_all(lite, ENGLISH["runs"][:2])
    lite.answer(lite.inbox()[0].id, "19:30", topic="When does the pool close?")
    dislike_all(lite, ENGLISH["runs"][2:])
    assert not lite.inbox(everything=True)


def test_an_answer_that_would_be_lost_is_refused(lite):
    dislike_all(lite, ENGLISH["runs"][:1])
    [question] = lite.inbox()
    for text, option in ((" ", "manual"), ("19:30", "dismiss"), (None, "nonsense"), ("dismiss", "manual")):
        with pytest.raises(InvalidInput):
            lite.answer(question.id, text, option=option)
    assert len(lite.inbox()) == 1


def test_a_note_reaches_guidance_only_once_approved(lite):
    failed = {"kind": "tool", "name": "refund", "error": "card expired"}
    lite.submit({"input": "Refund me.", "steps": [failed], "output": "Your refund has been sent."})
    drain(lite)
    assert lite.guidance("Refund me.").notes == []
    lite.answer(lite.inbox()[0].id, option="note")
    assert "If refund fails, say so." in lite.guidance("Refund me.").text


def test_the_inbox_keeps_a_daily_budget(lite, later):
    lite.configure(daily_questions=1)
    dislike_all(lite, [*ENGLISH["runs"], ENGLISH["other"]])
    assert ([each.users for each in lite.inbox()], lite.inbox().waiting) == ([3], 1)
    lite.answer(lite.inbox()[0].id, "19:30")
    lite.answer(lite.inbox()[0].id, option="asked")  # which the budget does not hold back
    assert (len(lite.inbox()), len(lite.inbox(everything=True))) == (0, 1)
    later(days=1)
    assert len(lite.inbox()) == 1


@pytest.mark.parametrize(
    "pair",
    [
        ("When does the shop open?", "When does the shop close?"),
        ("门店几点开门？", "门店几点关门？"),
        ("How much is an adult ticket?", "How much is a child ticket?"),
    ],
)
def test_look_alike_questions_stay_apart(lite, pair):
    dislike_all(lite, [(asked, "8.") for asked in pair])
    assert len(lite.inbox()) == 2


def test_an_answer_is_not_held_against_its_opposite(lite):
    dislike_all(lite, [("When does the shop close?", "At 8pm.")])
    lite.answer(lite.inbox()[0].id, "19:30")
    assert lite.gate("When does the shop open?", "At 9am.").status == "unchecked"


@pytest.mark.parametrize(
    ("asked", "wrong", "ruling", "right"),
    [
        ("Are bikes allowed on trains?", "Yes, bikes are allowed on trains.", "No", "No, they are not allowed."),
        ("可以带上地铁吗？", "可以带上地铁。", "不可以", "不可以带上地铁。"),
    ],
)
def test_a_bare_no_holds(lite, asked, wrong, ruling, right):
    dislike_all(lite, [(asked, wrong)])
    lite.answer(lite.inbox()[0].id, ruling)
    assert [lite.gate(asked, draft).status for draft in (wrong, right)] == ["flagged", "passed"]


def test_a_ruling_beats_the_passage_that_it_corrected(lite):
    def gate(amount, passage=199):
        return lite.gate(
            "How much is the deposit?", f"The deposit is ${amount}.", context=f"The deposit is ${passage}."
        )

    gate(299)
    drain(lite)
    lite.answer(lite.inbox()[0].id, option="app")
    assert [gate(299).status, gate(199).status, gate(350, 350).status] == ["passed", "flagged", "passed"]


def test_a_users_own_details_stay_out_of_shared_facts(lite):
    dislike_all(lite, [("I'm Jane Roe, phone 555-201-3344, when do you close?", "At 8pm.")])
    assert lite.inbox()[0].topic == "when do you close?"
    lite.answer(lite.inbox()[0].id, "19:00", topic="When do you close?")
    dislike_all(lite, [("What is the price of my booking BK-100045?", "It is $5.")])
    assert {option.lesson for option in lite.inbox()[0].options} == {"note", "route", None}


def test_a_submitted_dislike_counts_with_its_comment(serve):
    http = serve()
    run = {"question": "When do you close?", "answer": "8pm.", "rating": "dislike", "comment": "Locked out."}
    http.ok("POST", f"{B}/traces", run, 202)
    http.ok("POST", f"{B}/traces", run | {"rating": 3}, 422)
    http.wit.drain()
    assert http.ok("GET", f"{B}/inbox")["items"][0]["quotes"][0]["comment"] == "Locked out."
