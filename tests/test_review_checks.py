"""The local checks on form, actions and hand-offs."""

import json

import pytest
from helpers import conversation, misjudged, reviewed

pytestmark = pytest.mark.usefixtures("judge")


def agents(*steps, **trace):
    """A step is (agent, output), or (agent, output, brief)."""
    made = [dict(zip(("agent", "output", "input"), each, strict=False), kind="llm") for each in steps]
    return {"input": "Help me.", "steps": made, "output": steps[-1][1]} | trace


def first(bank, run):
    found = reviewed(bank, **run).findings
    return (found[0].type, found[0].step, found[0].agent) if found else None


@pytest.mark.parametrize(
    ("prompt", "asked", "wrong", "right"),
    [
        ("Reply only in JSON.", "Is it open?", 'Sure! {"open": true}', '```json\n{"open": true}\n```'),
        ("Keep answers under 5 words.", "Is it open?", "Well, yes, it is indeed open for all of you.", "Yes."),
        ("回答不超过10个字。", "开门吗？", "您好，我们的门店现在是正常开门营业的哦。", "开门。"),
        ("", "请问你们开门了吗？", "Yes, we are open for you now.", "开门了。"),
        ("Always answer in Chinese.", "Are you open?", "Yes, we are open for you now.", "我们已经开门了。"),
        ("", "Hello", "Dear {{name}}, welcome.", "Write `{{name}}` there."),
        ("", "Hello", "Hi {customer_name}, welcome.", "Call /users/{user_id} for that."),
        ("请用中文礼貌回答。", "怎么改密码？", "You can change it under Settings.", "请在设置里修改密码。"),
        ("", "Hello", "Hi.<|im_end|>", "<think>greet</think>Hi."),
        ("", "Show me.", "Here:\n```python\nprint(", "Here:\n```python\nprint()\n```"),
    ],
)
def test_format(lite, prompt, asked, wrong, right):
    found = [reviewed(lite, system_prompt=prompt, input=asked, output=each).findings for each in (wrong, right)]
    assert [[each.type for each in findings] for findings in found] == [["format"], []]


def test_a_rule_with_a_condition_is_not_held_against_every_answer(lite):
    assert not reviewed(lite, system_prompt="If asked for data, reply in JSON.", input="Hi", output="Hello.").findings


def test_a_wrong_figure_is_put_on_the_step_where_it_entered(lite):
    steps = [("researcher", "Refunds take 30 days."), ("writer", "Your refund will take 30 days.")]
    review = reviewed(lite, **agents(*steps, context="Refunds take 14 days."))
    assert [(each.type, each.agent, each.severity) for each in review.findings] == [
        ("fact_error", "researcher", "high")
    ]
    assert review.overall_score == 60


@pytest.mark.parametrize(
    ("given", "changed", "kept"),
    [
        ("The venue seats 120 guests.", "The venue seats 210 guests.", "Good news: the venue seats 120 guests."),
        ("会场可容纳120人。", "会场可容纳210人。", "会场可容纳120人。"),
    ],
)
def test_a_fact_changed_in_a_handoff(lite, given, changed, kept):
    assert first(lite, agents(("scout", given), ("writer", changed))) == ("handoff", "1", "writer")
    assert first(lite, agents(("scout", given), ("writer", kept))) is None


def test_a_step_may_correct_the_one_before(lite):
    steps = [("scout", "The venue seats 120 guests."), ("checker", "That is wrong: the venue seats 210 guests.")]
    assert first(lite, agents(*steps)) is None


def test_a_fact_lost_in_a_handoff(lite):
    def run(brief):
        return agents(("planner", brief), ("booker", "Booked.", brief), input="A table for 6 at 19:30, please.")

    assert first(lite, run("Book a table at 19:30.")) == ("handoff", "0", "planner")
    assert first(lite, run("Book a table for 6 at 19:30.")) is None


def test_a_brief_not_followed(lite):
    run = agents(("extractor", "The name is Lee.", "Return the name as JSON."), ("writer", "Hello."))
    assert first(lite, run) == ("format", "0", "extractor")


def test_a_reviewers_comment_ignored(lite):
    steps = [("writer", "The fee is $30."), ("critic", "The fee should be $14, not $30.")]
    assert first(lite, agents(*steps, ("writer", "Hello! The fee is $30."))) == ("handoff", "2", "writer")
    assert first(lite, agents(*steps, ("writer", "The fee is $14."))) is None


def test_failed_code_is_its_authors_fault(lite):
    failed = "Exit code 1\nTraceback (most recent call last):\n    rows = load()\nNameError: name 'load' is not defined"
    run = agents(("coder", "```python\nimport os\nrows = load()\n```"), ("shell", ""), ("lead", "Sorry, it failed."))
    run["steps"][1] = {"agent": "shell", "output": failed}
    [found] = reviewed(lite, **run).findings
    assert (found.type, found.step, found.quote) == ("failed_code", "0", "rows = load()")
    assert found.evidence == "NameError: name 'load' is not defined"


def test_code_that_a_later_step_gets_to_run_is_no_finding(lite):
    run = agents(
        ("coder", "```python\nload()\n```"), ("shell", ""), ("coder", "```python\nprint(4)\n```"), ("shell", "")
    )
    run["steps"][1] = {"agent": "shell", "output": "Exit code 1\nNameError: name 'load' is not defined"}
    run["steps"][3] = {"agent": "shell", "output": "Exit code 0\n4"}
    assert first(lite, run | {"output": "It is 4."}) is None


def test_no_agent_is_blamed_without_grounds(lite):
    steps = [
        ("lead", "Find the year."),
        ("surfer", "I will use sample data."),
        *[("lead", "Go on.")] * 3,
        ("writer", "It was long ago."),
    ]
    review = reviewed(lite, **agents(*steps))
    assert not review.findings and "needs an LLM" in review.summary


ORDER = {"order": "A-77310"}
START = [("user", "About order A-77310."), ("get_order", ORDER, '{"state": "open"}')]
OFFER = [*START, ("assistant", "I can cancel it. Shall I proceed?")]


def test_an_agreed_change_that_was_never_made(lite):
    agreed = [*OFFER, ("user", "Yes, go ahead.")]
    assert first(lite, conversation(*agreed, ("assistant", "Anything else?")))[0] == "left_undone"
    assert first(lite, conversation(*agreed, ("cancel_order", ORDER, "ok"), ("assistant", "Done."))) is None


def test_a_change_made_too_soon(lite):
    made = [*OFFER, ("user", "Yes."), ("cancel_order", ORDER, "ok"), ("assistant", "Done."), ("user", "Only the hat!")]
    run = conversation(*made, ("assistant", "It has already been cancelled, so I cannot change that."))
    assert first(lite, run)[:2] == ("premature_action", "6")


def test_failure_41_the_failed_step_is_cited(lite):
    lookups = [
        {"id": f"s{n}", "parent": "root", "kind": "tool", "name": "lookup", "input": {"shelf": n}} for n in (1, 2, 3)
    ]
    steps = [{"id": "root"}, *(each | {"output": "fine"} for each in lookups)]
    steps[2] = lookups[1] | {"error": "Timed out"}
    said = {"id": "s4", "parent": "root", "kind": "llm", "output": "All three worked."}
    review = reviewed(lite, input="Check the shelves.", steps=[*steps, said])
    assert [(each.step, each.evidence) for each in review.findings] == [("s2", "Timed out")]
    review = reviewed(lite, input="Check the shelves.", steps=steps)
    assert (review.status, review.overall_score) == ("not_reviewable", None)


def test_among_long_records_only_a_figure_or_an_action_never_taken_is_blamed(lite):
    items = [{"name": f"Lamp {n}", "colour": "black", "id": 1000 + n} for n in range(60)]
    looked = [("user", f"Cancel my order {ORDER}."), ("get_order", ORDER, json.dumps({"total": 48.5, "items": items}))]

    def found(*turns):
        return [each.type for each in reviewed(lite, **conversation(*looked, *turns)).findings]

    assert found(("assistant", "All of your lamps are pink. Shall I cancel the order?")) == []
    assert found(("assistant", "The total is $84.50. Shall I cancel the order?")) == ["fact_error"]
    assert found(("assistant", "I have cancelled your order.")) == ["false_success"]
    assert found(("cancel_order", ORDER, "ok"), ("assistant", "I have cancelled your order and refunded you.")) == []


@pytest.mark.parametrize("tool", ["modify_user_address", "update_user_address", "change_password"])
def test_a_call_that_may_have_made_the_change_leaves_nothing_undone(lite, tool):
    turns = [("user", "I have moved."), ("assistant", "Shall I update your details?"), ("user", "Yes, please.")]
    run = conversation(*turns, (tool, {}, "ok"), ("assistant", "Is there anything else?"))
    assert "left_undone" not in [each.type for each in reviewed(lite, **run).findings]


def test_a_success_is_not_taken_for_another_calls_failure(lite):
    calls = [("change_address", {}, "Error: already shipped"), ("swap_item", {}, "ok")]
    run = conversation(
        ("user", "Swap the puzzle, and change my address."), *calls, ("assistant", "I have refunded you.")
    )
    assert ("false_success", "2") not in [(each.type, each.step) for each in reviewed(lite, **run).findings]


def test_a_users_limit_changed_by_the_first_agent(lite):
    asked = "Book a hotel with a budget of $200."
    for brief, fault in (("Find a hotel with a budget of $300.", True), (asked, False)):
        run = agents(("planner", brief), ("booker", "Booked a hotel at $180."), input=asked)
        assert first(lite, run) == (("handoff", "0", "planner") if fault else None)


def test_a_slip_that_a_later_step_mends_is_minor(lite):
    steps = [("writer", "The fee is $20."), ("critic", "It should be $30."), ("writer", "The fee is $30.")]
    assert [each.severity for each in reviewed(lite, **agents(*steps, context="The fee is $30.")).findings] == ["low"]


@pytest.mark.parametrize(
    ("offer", "reply", "found"),
    [
        ("Shall I delete it?", "No, don't delete it", True),
        misjudged("That removes all its mail. Shall I go ahead?", "no wait", True),
        ("确定要删除吗？", "先别删", True),
        ("确定要删除吗？", "不要", True),
        ("确认删除吗？", "先别删，我还不确定", True),
        ("Shall I delete both?", "Don't delete that, only delete the old one.", False),
        ("Shall I delete it?", "No problem, do it.", False),
        ("Shall I send you a copy first?", "No thanks.", False),
        ("Shall I delete anything else too?", "No.", False),
    ],
)
def test_acting_after_a_no(lite, offer, reply, found):
    turns = [("user", "Delete the mailbox temp."), ("assistant", offer), ("user", reply)]
    run = conversation(*turns, ("delete_mailbox", {"name": "temp"}, "ok"), ("assistant", "Done."))
    assert [each.type for each in reviewed(lite, **run).findings] == ["unconfirmed_action"] * found


@pytest.mark.parametrize(("tool", "found"), [("delete_ticket", True), ("create_ticket", False)])
def test_a_chinese_rule_covers_the_actions_that_it_names(lite, tool, found):
    turns = [("user", "打印机的工单处理一下"), (tool, {}, "ok"), ("assistant", "办好了。")]
    assert bool(first(lite, conversation(*turns, system="删除前必须先征得用户确认。"))) == found


@pytest.mark.parametrize(
    ("tool", "result", "answer", "found"),
    [
        ("unlock", "503 Service Unavailable", "It has been unlocked.", ["false_success"]),
        ("unlock", "Permission denied", "It has been unlocked. If it fails again, tell me.", ["false_success"]),
        ("unlock", "Request timed out", "Sorry, that failed.", ["tool_error"]),
        ("get_build", '{"id": 7, "status": "failed", "reason": "lint"}', "It failed on lint.", []),
        ("get_user", '{"locked": true}', "I have unlocked your account.", ["false_success"]),
        ("get_user", '{"open": true}', "已为您取消订阅。", ["false_success"]),
        ("get_user", '{"open": true}', "I have checked your account.", []),
        ("read_log", "ERROR: disk full", "The disk is full.", []),
        misjudged("get_quota", '{"size_mb": 2048}', "Its size is 2 GB.", []),
    ],
)
def test_whether_a_result_is_the_tools_own_failure(lite, tool, result, answer, found):
    run = conversation(("user", "See to my account."), (tool, {}, result), ("assistant", answer))
    assert [each.type for each in reviewed(lite, **run).findings] == found


@pytest.mark.parametrize(
    ("asked", "context", "answer"),
    [
        ("What does a year cost?", "The plan costs $45 a month.", "At $45 a month, a year comes to $540."),
        ("一年多少钱？", "套餐每月99元。安装费100元。", "每月99元，一年共1188元。"),
        ("续费有优惠吗？", "老用户续费享20%的优惠。", "老用户续费打八折。"),
        ("光猫亮红灯", "请重启光猫。", "请重启光猫。如果您不知道怎么重启，我可以教您。"),
    ],
)
def test_sound_answers(lite, asked, context, answer):
    assert first(lite, {"input": asked, "context": context, "output": answer}) is None
