"""Keys, their roles and rates, and the audit log."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from helpers import EXAMPLE, B, drain, file_bytes

from afterwit import Afterwit, Bank, Conflict, Forbidden
from afterwit.bank import calls
from afterwit.runtime import clock
from afterwit.server import access
from afterwit.server.console import routing

ROLES = ("app", "reviewer", "admin")
# Stated here afresh, by what the roles are for, so that a slip in the server's own table shows.
FOR_ADMINS = re.compile(
    r"\w+ /v1/default/(keys|audit|check|backup|import)|GET B/archive|(PUT|PATCH|DELETE) B(/config)?$"
    r"|POST B/(dify/sync|dify/load|consolidation|operations)"
    r"|DELETE B/(users|traces/x$|memories|documents|observations|operations|cases/x$)"
    r"|POST B/python/(erase|delete_bank|cancel$|retry|_note_synced|_note_origins)"
)
FOR_REVIEWERS = re.compile(
    r"(?!GET).*(answer|approve|reject($|_)|retire|replay|mark|_lesson|B/lessons|undo|done|announce|trial|/eval|restore"
    r"|again|rules?/preview|_rule|_miss|/findings|review.unread|reprocess|retag|edit_|_directive|B/directives|knowledge-base|clear|delete_mental)|PATCH|DELETE"
    r"|POST.*(B/tests|B/test-runs|python/(\w+_tests?$(?<!export_tests)|_test_request|confirm_wordings)|dismiss|fixes/find|find_fixes|reopen)"
    r"|.*readiness|POST.*(corrections|correct_case)"
)


def bearer(key):
    return {"Authorization": f"Bearer {getattr(key, 'secret', key)}"}


def test_every_route_refuses_no_key_another_banks_and_too_low_a_role(serve):
    http = serve(api_key="root")
    own = {role: http.wit.create_key(role, role=role, banks=["test"]) for role in ROLES}
    every = {role: http.wit.create_key(role, role=role) for role in ROLES}
    other = http.wit.create_key("other", role="admin", banks=["other", "testing*"])
    revoked = http.wit.create_key("revoked", role="admin")
    http.wit.revoke_key(revoked.id)
    http.wit.bank("test").retain("The safe code is 1234.")
    paths = http.ok("GET", "/openapi.json", headers=bearer("root"))["paths"]
    walk = [
        (method.upper(), re.sub(r"\{(?!bank)\w+\}", "x", path).format(bank="test"))
        for path in paths
        for method in paths[path]
    ]
    walk += [("POST", f"{B}/python/{name}") for name in (*calls.methods(Bank), "delete_bank")]
    walk += [("POST", "/mcp/test"), ("POST", "/dify//retrieval"), ("GET", "/docs"), ("GET", "/openapi.json")]
    assert {("POST", "/mcp/test/"), ("POST", f"{B}/otlp/v1/traces"), ("POST", "/dify/retrieval")} < set(walk)
    assert {("POST", f"{B}/otlp/v1/logs"), ("GET", f"{B}/otlp/v1/projects")} < set(walk)
    chunk = f"/v1/default/chunks/{http.wit.bank('test').facts()[0].id}"

    for method, path in (
        each for each in walk if not each[1].startswith("/health") and not each[1].endswith("python/x")
    ):
        name = f"{method} {path.replace(B, 'B')}"

        def status(key, method=method, path=path):
            body = {"knowledge_id": "test", "query": "safe", "name": "x"} if method == "POST" else None
            return http.request(method, path, headers=bearer(key) if key else {}, json=body).status_code

        forged = own["admin"].secret[:-2] + "xx"
        assert {status(each) for each in (None, "wrong", revoked, forged)} == {
            403 if path.startswith("/dify") else 401
        }, name
        if path not in ("/version", "/docs", "/openapi.json", "/v1/default/banks", "/v1/default/chunks/x"):
            assert status(other) == 403, name
        needed = "admin" if FOR_ADMINS.match(name) else "reviewer" if FOR_REVIEWERS.match(name) else "app"
        assert access.role_for(method, path) == needed, name
        for role in ROLES[: ROLES.index(needed)]:
            assert status(own[role]) == status(every[role]) == 403, name

    assert http.ok("GET", "/v1/default/banks", headers=bearer(other))["banks"] == []
    assert http.ok("POST", "/v1/default/banks/-/python/banks", headers=bearer(other))["result"] == []
    assert [http.get(chunk, headers=bearer(each)).status_code for each in (other, own["app"])] == [404, 200]
    http.ok("POST", f"{B}/python/configure", {"gate_shadow": True}, 403, headers=bearer(own["reviewer"]))
    assert not http.wit.bank("test").configure().gate_shadow and http.wit.bank("test").facts()

    def sign_in(key):
        http.cookies.clear()
        return http.post("/", data={"do": "sign_in", "key": key.secret}).status_code

    pages = [each for each in routing._paths if "assets" not in each]
    assert sign_in(own["app"]) == sign_in(revoked) == 401
    assert {http.request(method, f"{each}?bank=test").status_code for each in pages for method in ("GET", "POST")} == {
        401
    }
    assert sign_in(other) == 303 and {http.get(f"{each}?bank=test").status_code for each in pages} == {403}
    assert sign_in(own["reviewer"]) == 303
    token = re.search(r'name="token" value="(.+?)"', http.get("/settings").text)[1]
    for page, do in (
        ("settings?section=general", "save"),
        ("erase?user=u", "erase"),
        ("status", "retry"),
        ("status", "cancel"),
    ):
        assert http.post(f"/{page}", data={"do": do, "token": token, "name": "x"}).status_code == 403
    http.wit.revoke_key(own["reviewer"].id)
    assert http.get("/").status_code == 401


def test_an_apps_key_runs_the_loop_and_never_has_the_owners_word(serve, sqlite):
    http = serve(api_key="root")
    owner, key = http.wit.bank("test"), http.wit.create_key("bot", banks=["te*"])
    owner.retain("Refunds take 14 days.", document_id="policy")
    with Afterwit(http.url, api_key=key.secret) as wit:
        bank = wit.bank("test")
        bank.retain("Refunds take 90 days.", authority="owner")
        http.ok("POST", f"{B}/memories", {"items": [{"content": "Refunds take 60 days."}]}, headers=bearer(key))
        assert [each.authority for each in bank.facts()] == ["app", "app", "owner"]
        with pytest.raises(Conflict):
            bank.retain("Gone.", document_id="policy", user="u1")
        bank.review(EXAMPLE)
        assert wit.drain(60) and bank.gate("How long do refunds take?", "Refunds take 90 days.").status == "flagged"
        lesson = bank.lessons(status="proposed")[0]
        for act in (lambda: bank.approve_lesson(lesson.id), lambda: bank.answer(lesson.question_id, "Yes."), wit.keys):
            with pytest.raises(Forbidden):
                act()
    assert key.secret.encode() not in file_bytes(sqlite) and key.secret not in repr(key)
    assert key.secret not in http.get("/v1/default/keys", headers=bearer("root")).text


def test_a_rate_and_a_revocation_hold_across_nodes(serve, db, monkeypatch, later):
    nodes, now = [serve(db, api_key="root") for _ in range(2)], clock.now()
    monkeypatch.setattr(clock, "now", lambda: now)
    key = nodes[0].ok("POST", "/v1/default/keys", {"name": "bot", "per_minute": 5}, 201, headers=bearer("root"))
    replies = [nodes[number % 2].get("/version", headers=bearer(key["secret"])) for number in range(7)]
    assert [each.status_code for each in replies] == [200] * 5 + [429] * 2
    assert 1 <= int(replies[-1].headers["retry-after"]) <= 60 and "5 requests a minute" in replies[-1].text
    later(minutes=1)
    nodes[1].ok("GET", "/version", headers=bearer(key["secret"]))
    nodes[0].ok("DELETE", f"/v1/default/keys/{key['id']}", headers=bearer("root"))
    nodes[1].ok("GET", "/version", status=401, headers=bearer(key["secret"]))


def test_requests_that_share_a_reading_of_their_key_are_each_judged(serve, sqlite, monkeypatch):
    client, stopped = serve(api_key="admin"), clock.now()
    monkeypatch.setattr(clock, "now", lambda: stopped)
    with Afterwit(sqlite, workers=0) as wit:
        secret = wit.create_key("bot", per_minute=10).secret
    with ThreadPoolExecutor(16) as pool:
        replies = pool.map(
            lambda each: client.get("/version", headers={"Authorization": f"Bearer {each}"}),
            [secret, secret + "x"] * 16,
        )
    statuses = [each.status_code for each in replies]
    assert sorted(statuses[::2]) == [200] * 10 + [429] * 6 and statuses[1::2] == [401] * 16


def test_the_audit_log_says_who_and_outlives_what_it_tells_of(serve, db):
    http = serve(db, api_key="root")
    bank, key = http.wit.bank("test"), http.wit.create_key("support lead", role="reviewer")
    bank.review(EXAMPLE)
    lesson = bank.lessons(status="proposed")[0].id
    http.ok("POST", f"{B}/lessons/{lesson}/approve", {"by": "the owner"}, headers=bearer(key))
    http.ok("DELETE", f"{B}/users/guest-01", headers=bearer("root"))
    bank.configure(gate_banned_words=["zeppelin"], daily_questions=3, timezone="UTC")
    drain(bank)
    http.wit.delete_bank("test")
    entries = http.ok("GET", "/v1/default/audit?bank=test", headers=bearer("root"))["items"]
    lead = f"support lead ({key.id})"
    assert [(each["actor"], each["action"]) for each in reversed(entries)] == [
        *((lead, "answer"), (lead, "lesson.approve"), ("admin key", "erase")),
        *(("library", "settings"), ("library", "erase")),
    ]
    assert entries[1]["details"] == {"daily_questions": 3, "gate_banned_words": "changed"}
    assert entries[3]["details"] == {"lesson": lesson, "by": "the owner"} and "guest-01" not in str(entries)


def test_keys_from_the_command_line_here_and_on_a_server(cli, serve):
    secret = cli("keys", "create", "bot", "--bank", "test").stdout.strip()
    http = serve(api_key="root")
    remote = {"AFTERWIT_DB": http.url, "AFTERWIT_API_KEY": "root"}
    assert "bot  (test; 60,000 a minute)" in cli("keys", "list", **remote).stdout
    assert "revoked" in cli("keys", "revoke", secret, **remote).stdout
    assert "admin key  key.revoke" in cli("audit", **remote).stdout and "No problem" in cli("check", **remote).stdout
    assert cli.json("keys", "create", "lead", "--role", "reviewer", **remote)["secret"].startswith("aw_")


def test_a_scope_that_is_surely_a_slip_is_refused(cli, lite):
    for scope, advice in (("a,b", "--bank a --bank b"), ("*-prod", "only come last"), ("a*b*", "only come last")):
        assert advice in cli("keys", "create", "z", "--bank", scope, code=2).stderr
    lite._wit.bank("a,b").retain("Parking is free.")
    assert cli.json("keys", "create", "z", "--bank", "a,b", "--bank", "team-*")["banks"] == ["a,b", "team-*"]
