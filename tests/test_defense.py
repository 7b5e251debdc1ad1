"""Memory Defense. Keys are put together here, so that no scanner takes them for real ones."""

import pytest
from helpers import B, drain, file_bytes, texts

from afterwit import InvalidInput
from afterwit.text import secrets

MAIL, CARD = "ana@example.com", "4111 1111 1111 1111"
KEY = "ghp_" + "a1B2c3" * 6
BLOCK = "-----BEGIN RSA PRIVATE" + " KEY-----\nMIIEow\nabc+/=\n-----END RSA PRIVATE" + " KEY-----"


def test_there_are_45_kinds():
    assert len(secrets.KINDS) >= 45


@pytest.mark.parametrize(
    "secret",
    [
        *(
            MAIL,
            CARD,
            KEY,
            BLOCK,
            "AKIA" + "IOSFODNN7EXAMPLE",
            "sk-ant-api03-" + "x7Yz" * 12,
            "xoxb-" + "1234567890-abcdefghij",
        ),
        *(
            "GB82 WEST 1234 5698 7654 32",
            "11010519491231002X",
            "13800138000",
            "+44 20 7946 0958",
            "１３８００１３８０００",
        ),
        "eyJhbGciOiJIUzI1NiJ9" + ".eyJzdWIiOiIxMjM0NTY3ODkwIn0.dozjgNryP4J3jVmNHl0w5N_XgL0n3I9P",
    ],
)
@pytest.mark.parametrize("around", ["It is {}, I think.", "我的是{}请保存"])
def test_a_secret_is_found_whole(secret, around):
    text = around.format(secret)
    assert [text[each.start : each.end] for each in secrets.find(text)] == [secret]


@pytest.mark.parametrize(
    "text",
    [
        "Order 4111111111111112 shipped on 2024-03-01 at 10:30.",
        "Version 1.2.3 costs 1,250.00, and the password is required.",
        "订单号202403011030001，共1380元。",
        "Commit 9fceb02d0ae598e95dc970b74767f19372d61af8 fixes task-1234.",
        "Pin opencv-python to 4.8.0.76 because 4.8.1.78 segfaults",
        "Bump Foo.Bar from 1.2.3.4 to 2.0.0.1, with opencv-python==4.9.0.80",
        "升级 opencv 到 4.8.0.76",
        *("Version 4.8.0.76 is out", "The version is 24.18.0.7", "We are on 4.8.0.76 now", "numpy-1.26.4.1.whl"),
        *("Chrome/120.0.0.0 Safari", 'firmware "17.3.1.2"'),
        "Clone git@github.com:acme/x.git or ssh://git@example.com/x, after ssh -T git@example.com",
    ],
)
def test_ordinary_text_is_left(text):
    assert secrets.find(text) == []


@pytest.mark.parametrize(
    "text",
    [
        *("Pin DNS to <8.8.8.8>", "Pin the db to <10.0.0.5>", "Pin the api to <4.8.0.76>:443", "ip==<4.8.0.76>"),
        *("Upgrade <3.15.22.101> tonight", "Pin cv to 4.8.0.76 on <52.14.3.9>", "升级服务器到 <4.8.0.76>"),
        *("Connect to <4.8.0.76>", "It came from <1.2.3.4>", "We are on <52.14.3.9> now", "Blocked <4.8.0.76>"),
        *("Write to <git@example.com>: it is read", "<ana@example.com>:notes/a"),
    ],
)
def test_an_address_is_not_taken_for_a_version_or_a_remote(text):
    bare = text.replace("<", "").replace(">", "")
    assert [bare[start:end] for start, end, _ in secrets.find(bare)] == [text[text.index("<") + 1 : text.index(">")]]


def test_it_is_off_by_default(lite):
    lite.retain(f"Write to {MAIL}.")
    assert texts(lite.facts()) == [f"Write to {MAIL}."]


def test_no_stored_field_and_no_background_prompt_holds_a_secret(scripted, sqlite):
    model, bank = scripted()
    bank.configure(memory_defense="redact")
    about = {"context": MAIL, "tags": [MAIL], "metadata": {MAIL: MAIL}, "entities": [MAIL], "document_id": MAIL}
    bank.retain(f"请写信给{MAIL}谢谢, or use postgres://app:hunter2pw@db/x", user=MAIL, **about)
    step = {"kind": "tool", "name": "find", "input": {"mail": MAIL}, "output": {"password": "hunter2pw"}}
    run = {"input": f"I am {MAIL}", "output": f"Sent to {MAIL}", "steps": [step], "metadata": {"by": MAIL}}
    name = bank.submit({"id": MAIL, "user": MAIL, "conversation": MAIL, **run})
    bank.feedback(name, "dislike", f"Not {MAIL}")
    bank.guidance(f"Who is {MAIL}?", user=MAIL)
    bank.edit_fact(bank.facts()[0].id, context=f"From {MAIL}")
    drain(bank)
    assert bank.facts()[0].text.startswith("请写信给[REDACTED:email]谢谢")
    assert {request.task for request in model.requests} >= {"extract", "review"}
    assert not any(MAIL in request.text or "hunter2pw" in request.text for request in model.requests)
    assert MAIL.encode() not in file_bytes(sqlite) and b"hunter2pw" not in file_bytes(sqlite)


def test_a_live_answer_is_never_altered(lite, sqlite):
    lite.configure(memory_defense="block")
    draft = f"Write to {MAIL}."
    for _ in range(2):
        result = lite.gate("Whom do I write to?", draft, context=f"Our address is {MAIL}.")
        assert (result.answer, result.status) == (draft, "passed")
    assert MAIL.encode() not in file_bytes(sqlite)


def test_users_known_by_their_addresses_stay_two(bank):
    bank.configure(memory_defense="redact")
    users = {MAIL: "Ana prefers a window seat.", "bo@example.com": "Bo prefers an aisle seat."}
    for user, text in users.items():
        bank.retain(text, user=user)
        bank.submit({"input": "Hello", "output": "Hello", "user": user})
    assert [texts(bank.guidance("Which seat is preferred?", user=user).facts) for user in users] == [
        [t] for t in users.values()
    ]
    assert texts(bank.recall("seat", tags=[f"user:{MAIL}"])) == [users[MAIL]]
    bank.configure(memory_defense="off")
    assert bank.erase(user=MAIL)["traces"] == 2
    assert (texts(bank.facts()), bank.stats().total_traces) == (["Bo prefers an aisle seat."], 2)


def test_block_stores_nothing_and_echoes_nothing(serve):
    client = serve()
    client.wit.bank("test").configure(memory_defense="block")
    reply = client.ok("POST", f"{B}/memories", {"items": [{"content": "Fine."}, {"content": f"Use {KEY}"}]}, status=422)
    assert [each["index"] for each in reply["detail"]["violations"]] == [1] and KEY not in str(reply)
    assert client.wit.bank("test").documents().total == 0


def test_the_owners_patterns_and_exceptions(lite):
    lite.configure(memory_defense={"enabled": True, "allow": ["email"], "patterns": {"staff": r"工号\d{5}"}})
    lite.retain(f"请联系工号12345或{MAIL}")
    assert texts(lite.facts()) == [f"请联系[REDACTED:staff]或{MAIL}"]
    with pytest.raises(InvalidInput, match="RE2"):
        lite.configure(memory_defense={"patterns": {"twice": r"(a)\1"}})
