"""The owner's rules, and the trial."""

import json

import pytest
from helpers import B, drain, file_bytes

from afterwit.gate import policy
from afterwit.store.config import Config
from afterwit.testing import accept, reject, revise
from afterwit.text import secrets

KEY = "ghp_" + "a1B2c3D4e" * 4


@pytest.mark.parametrize(("setting", "status"), [(None, "blocked"), ("flag", "flagged"), ("allow", "passed")])
def test_a_leaked_credential(scripted, setting, status):
    model, bank = scripted()
    bank.configure(gate_credentials=setting)
    result = bank.gate("令牌？", f"令牌是{KEY}。", system_prompt=f"令牌是{KEY}。")
    assert (result.status, KEY in result.answer, KEY in result.reason) == (status, status != "blocked", False)
    assert setting == "allow" or not model.requests


def test_a_credential_is_blocked_whatever_is_selected_and_is_not_stored(sqlite, lite):
    lite.configure(gate_sample=0)
    draft = f"Use {KEY} to log in."
    [span] = lite.gate("How do I log in?", draft).spans
    drain(lite)
    assert (draft[span.start : span.end], span.kind) == (KEY, "policy")
    assert KEY.encode() not in file_bytes(sqlite)
    assert lite.gate("How?", "Set api_key=YOUR_API_KEY_1234567890 there.").status == "skipped"


@pytest.mark.parametrize(
    ("rules", "draft", "words"),
    [
        ({"gate_banned_words": "cheap, 最便宜"}, "Ours is CHEAP.", "CHEAP"),
        ({"gate_banned_words": "cheap, 最便宜"}, "我们最便宜。", "最便宜"),
        ({"gate_banned_words": ["cheap"]}, "We are in Cheapside.", None),
        ({"gate_patterns": {"ticket": r"INT-\d+"}}, "See INT-42.", "INT-42"),
        ({"gate_over_promises": True}, "I guarantee that it arrives.", "I guarantee"),
        ({"gate_over_promises": True}, "Arrival is not guaranteed.", None),
        ({"gate_over_promises": True}, "我们保证准时送到。", "保证"),
        ({"gate_over_promises": True}, "我们无法保证准时送到，保证金可退。", None),
        ({}, "I guarantee that it arrives.", None),
    ],
)
def test_the_owners_rules(lite, rules, draft, words):
    lite.configure(**rules)
    result = lite.gate("Well?", draft)
    assert [draft[span.start : span.end] for span in result.spans] == ([words] if words else [])
    assert result.verdict == ("policy" if words else None)


@pytest.mark.parametrize(
    ("policy", "selected"),
    [
        ({"gate_keywords": ["refund"]}, {"question": "How long do refunds take?"}),
        ({"gate_keywords": ["退款"]}, {"question": "怎么申请退款？"}),
        ({"gate_topics": ["medication and dosage"]}, {"question": "How many ibuprofen pills can I take?"}),
        ({"gate_routes": ["billing"]}, {"route": "billing"}),
    ],
)
def test_policy_selects_drafts(lite, policy, selected):
    lite.configure(**policy)
    case = {"question": "When is the gym open?", "draft": "It is 30 days.", "context": "It is 14 days."}
    assert [lite.gate(**each).status for each in (case, case | selected)] == ["skipped", "flagged"]


def test_a_sample_is_that_share(lite):
    lite.configure(gate_sample=0.25)
    gated = [lite.gate("Hi", "Hello.", trace_id=str(n)).status != "skipped" for n in range(120)]
    assert 18 <= sum(gated) <= 42


def log(path, wrong, count=60):
    """The first `wrong` runs misstate a refund."""
    rows = [
        {"input": f"How long is the refund for plan {n}?", "output": f"The refund for plan {n} takes 30 days."}
        | {"context": f"The refund for plan {n} takes 14 days."}
        if n < wrong
        else {"input": f"Where is room {n}?", "output": f"Room {n} is upstairs.", "context": f"Room {n} is upstairs."}
        for n in range(count)
    ]
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


@pytest.mark.parametrize(
    ("wrong", "mends", "advice"),
    [(12, True, "narrow"), (30, True, "worthwhile"), (50, False, "check_reviewer"), (50, True, "check_generator")],
)
def test_the_trial_advises(scripted, tmp_path, wrong, mends, advice):
    def mend(request):
        return revise(
            request.text.partition("<draft>")[2].partition("<")[0].replace("30 d", "14 d" if mends else "971 d")
        )

    _, bank = scripted(
        {"input_price": 1},
        gate=lambda request: reject("30 days") if "30 days" in request.text else accept(),
        revise=mend,
    )
    found = bank.gate_trial(log(tmp_path / "log.jsonl", wrong))
    assert (found.advice, found.flagged_share, found.adopted_share) == (advice, wrong / 60, float(mends))
    assert found.llm_calls == 60 + wrong and found.added_cost > 0 and found.p95_ms >= found.median_ms > 0
    assert bank.stats().total_traces == 0
    if advice == "narrow":
        assert bank.configure(**found.proposed).gate_keywords in (["refund"], ["plan"])


def test_the_trial_and_marks_from_the_command_line_and_over_http(cli, serve, tmp_path):
    assert "gate_keywords=" in cli("gate", "trial", log(tmp_path / "log.jsonl", 12)).stdout
    server = serve()
    assert (
        server.post(f"{B}/gate/trial", content=log(tmp_path / "few.jsonl", 2, 9).read_bytes()).json()["advice"]
        == "too_few"
    )
    case = {"question": "Fee?", "draft": "The fee is $50.", "context": "The fee is $15.", "mode": ""}
    name = server.post(f"{B}/gate", data=case).json()["rejection_id"]
    assert server.ok("POST", f"{B}/gate/rejections/{name}/mark", {"reason_holds": False})["reason_holds"] is False
    assert cli.json("gate", "mark", name, "--reason-holds", "yes", "--bank", "test")["reason_holds"]
    assert [each["id"] for each in server.ok("GET", f"{B}/gate/rejections?marked=true")["items"]] == [name]
    assert "Reason [yes]" in cli("gate", "rejections", "--bank", "test").stdout
    assert server.ok("GET", f"{B}/gate/prompt?language=zh") == cli.json("gate", "prompt", "--language", "zh")


@pytest.mark.parametrize(
    ("draft", "is_real"),
    [
        ("Use postgres://app:Tr0ub4dor@db.example.com/shop.", True),
        ("Use mysql://your_app:h7Kq92mZ@10.0.0.4/yourshop.", True),
        ("The password: yourDog2019!", True),
        ("Use sk-proj-8fQyour7Lm2Xp9RtB4nVw6ZcK1.", True),
        ("Use ghp_Q7example2Lm9Xp4RtB8nVw6ZcK1aD3fG5hJ.", True),
        ("Use sk-ant-api03-k9xxxxP2mQ7Lw4Zt8RbN5vC1yH6.", True),
        ("Use postgres://app:your_password@db.internal/shop.", False),
        ("Use postgres://user:password@localhost/db.", False),
        ("Use redis://:${REDIS_PASSWORD}@cache:6379.", False),
        ("Set password=<your-password>", False),
        ("Use sk-ant-api03-your-api-key-goes-here.", False),
        ("Use ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx.", False),
        ("Set api_key=yourApiKeyGoesHere123", False),
        ("Use AKIAIOSFODNN7EXAMPLE.", False),
    ],
)
def test_a_placeholder_is_known_by_all_of_it_and_not_by_a_word(draft, is_real):
    assert secrets.find(draft) and bool(policy.leaks(Config(daily_tokens=0), draft)) == is_real
