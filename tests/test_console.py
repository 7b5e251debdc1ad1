"""The console with no browser: what it refuses, and what each form does."""

import re
from html import unescape
from urllib.parse import urlencode

from helpers import EXAMPLE, ROOT, drain

from afterwit import demo
from afterwit.records import digest
from afterwit.review import rubric, wording
from afterwit.server.console import display, routing
from afterwit.server.console.settings import SECTIONS
from afterwit.testing import reject, revise
from afterwit.text.templates import phrases

HOSTILE = '<script>alert(1)</script><img src=x onerror="alert(1)">{{ 7*7 }}'


def act(http, address, do, status=303, **fields):
    reply = http.post(address, data={"do": do, **fields})
    assert reply.status_code == status, reply.text
    return reply


def crawl(http, start):
    """Every page that links lead to, with one of each kind of record."""
    seen, waiting = {}, [start]
    while waiting:
        address = waiting.pop()
        if (kind := re.sub(r"(id|user|from|to|q|test|version|against)=[^&]*", r"\1", address)) in seen or re.search(
            "lang=|theme=", address
        ):
            continue
        seen[kind] = reply = http.get(address)
        assert reply.status_code == 200, address
        if "html" in reply.headers["content-type"]:
            waiting += [unescape(each)[1:] for each in re.findall(r'href="(\./[^"]*)"', reply.text)]
    return seen


def test_text_stays_text_on_every_page(serve, db):
    http = serve(db)
    bank = http.wit.bank(f"../{HOSTILE}")
    bank.configure(name=HOSTILE, gate_fallback=f"</textarea>{HOSTILE}")
    bank.retain(f"Refunds take 14 days {HOSTILE}.", document_id=HOSTILE, context=HOSTILE, tags=[HOSTILE])
    bank.gate(f"How long do refunds take? {HOSTILE}", f"Refunds take 30 days {HOSTILE}.", trace_id="..", user=HOSTILE)
    step = {"kind": "tool", "name": HOSTILE, "input": HOSTILE, "error": HOSTILE}
    bank.submit(
        {"id": "..", "input": HOSTILE, "output": "Done.", "steps": [step], "rating": "dislike", "comment": HOSTILE}
    )
    bank.add_lesson("note", HOSTILE, topic=HOSTILE, by=HOSTILE)
    bank.ask(HOSTILE, action={"send": HOSTILE}, evidence=HOSTILE)
    bank.create_mental_model(HOSTILE, "How long do refunds take?")
    bank.open_case("resume", {"basics": {"name": HOSTILE, "email": HOSTILE, "summary": "![x](http://127.0.0.1/x)"}})
    drain(bank)
    asked = {"input": HOSTILE, "history": [{"role": "user", "content": HOSTILE}], "context": [HOSTILE]}
    bank.add_test([asked], must_state=f"</textarea>{HOSTILE}", must_call=HOSTILE, route=HOSTILE, id="..")
    for version in (HOSTILE, f"{HOSTILE}2"):
        bank.submit({"input": "Hi", "output": "Hello.", "app_version": version})
        bank.run_tests(lambda request: {"output": HOSTILE, "steps": [step]}, app_version=version)
    pages = {kind: reply for kind, reply in crawl(http, "/").items() if "html" in reply.headers["content-type"]}
    reached = {kind.partition("?")[0] for kind in pages}
    assert {path for path in routing._paths if "assets" not in path} - reached == {
        "/lost",
        "/progress",
        "/download",
        "/dify-app",
        "/report",
        "/test-export",
        "/test-results",
    }
    for kind, reply in pages.items():
        assert "<script>" not in reply.text and "<img src=x" not in reply.text and 'src="http' not in reply.text, kind
        assert "default-src 'none'" in reply.headers["content-security-policy"]


def test_markdown_neither_runs_nor_fetches_nor_links():
    shown = display.markdown("# Hi\n[a](javascript:alert(1)) ![b](http://x/y.png) <http://x> <b onclick=x>c</b> **d**")
    assert re.findall(r"<(\w+)", shown) == ["h3", "p", "strong"]


def test_marks_that_overlap_lose_no_text():
    shown = display.marked("a<b>😀cd", [display.Highlight(1, 5, "high", "x"), display.Highlight(3, 99, "low", "y")])
    assert shown.striptags() == "a<b>😀cd" and shown.count("#y") == 1


def test_a_key_guards_every_page_and_a_token_every_form(serve, later):
    http = serve(api_key="open sesame")
    bank = http.wit.bank()
    for path in routing._paths:
        assert http.get(path).status_code == (200 if "assets" in path else 401)
    act(http, "/remember", "write", 401, content="Parking is free.")
    act(http, "/inbox", "sign_in", 401, key="密钥")
    reply = act(http, "/inbox?all=1", "sign_in", key="open sesame", name="小李")
    assert reply.headers["location"] == "./inbox?all=1"
    assert "HttpOnly" in reply.headers["set-cookie"] and "sesame" not in reply.headers["set-cookie"]
    assert http.get("/v1/default/banks").status_code == 401  # the cookie is for pages alone
    token = re.search(r'name="token" value="(.+?)"', http.get("/remember").text)[1]
    act(http, "/remember", "write", 403, content="Parking is free.")
    fields = {"do": "write", "content": "Parking is free.", "token": token}
    assert http.post("/remember", data=fields, headers={"sec-fetch-site": "same-site"}).status_code == 403
    assert not bank.facts()
    act(http, "/new-lesson", "add", token=token, kind="note", text="Be brief.")
    assert bank.lessons()[0].approved_by == "小李"
    cookie = http.cookies["afterwit_session"]
    assert serve(api_key="another").get("/", headers={"cookie": f"afterwit_session={cookie}"}).status_code == 401
    later(days=31)
    assert http.get("/").status_code == 401


def test_with_no_key_another_site_cannot_send_a_form(serve):
    http = serve()
    for headers in ({"origin": "http://evil.example"}, {"origin": "null"}, {"sec-fetch-site": "cross-site"}):
        assert (
            http.post("/remember", data={"do": "write", "content": "It is free."}, headers=headers).status_code == 403
        )
    assert not http.wit.bank().facts()


def test_odd_addresses_get_a_page_and_make_no_bank(serve):
    http = serve()
    http.wit.bank("shop").retain("Parking is free.")
    assert "There is no such bank" in http.get("/inbox?bank=shpo").text
    for path in (each for each in routing._paths if "assets" not in each):
        odd = dict.fromkeys(
            ("id", "q", "page", "days", "from", "to", "status", "at", "runs", "user", "section"), "\0²%"
        )
        assert http.get(path, params=odd).status_code in (200, 404)
        assert http.post(path, data={"do": "nothing"}).status_code in (404, 422)
    assert http.wit.banks() == ["shop"]
    act(http, "/?bank=new", "create")
    assert http.wit.banks() == ["shop", "new"]


def test_settings(serve):
    http = serve()
    bank = http.wit.bank()
    page = act(http, "/settings?section=general", "save", 422, name="My hotel", timezone="Beijing").text
    assert "is not a time zone" in page and 'value="My hotel"' in page
    act(
        http,
        "/settings",
        "save",
        gate_mode="local",
        gate_keywords="refund\r\n\r\n退款",
        gate_sample="12.5",
        gate_shadow="on",
        gate_patterns="card：\\d{4}:x",
    )
    config = bank.configure()
    assert (config.gate_keywords, config.gate_sample, config.gate_shadow) == (["refund", "退款"], 0.125, True)
    assert config.gate_patterns == {"card": r"\d{4}:x"}
    act(
        http,
        "/settings?section=review",
        "save",
        review_dimensions=f"tone: {rubric.DIMENSIONS['tone']}\nlegal: it gave advice.",
    )
    assert set(rubric.dimensions(bank.configure(), handoffs=True)) == {"tone", "legal"}
    assert "tone" not in bank.configure().review_dimensions
    act(
        http,
        "/settings?section=defense",
        "save",
        **{"memory_defense.action": "block", "memory_defense.allow-email": "on"},
    )
    bank.retain("Write to help@example.com.")
    assert "sk-" in act(http, "/remember", "write", 422, content="The key is sk-" + "a1" * 24).text


def test_every_setting_and_finding_has_words_in_both_languages():
    words = phrases("server/console/wording.toml")
    assert (
        {each.name for fields in SECTIONS.values() for each in fields}
        == set(words["settings"])
        == set(words["setting_hints"])
    )
    assert wording.types() - {"dimension"} | set(rubric.DIMENSIONS) <= set(words["findings"])
    assert all(len(both) == 2 and all(both) for table in words.values() for both in table.values())


def test_lessons_findings_and_memory_are_changed_by_their_forms(serve):
    http = serve()
    demo.fill(bank := http.wit.bank())
    first, second, *_ = (f"/lesson?id={each.id}" for each in bank.lessons(status="proposed"))
    act(http, first, "edit", text="Cancel 48 hours ahead.", topic="Can I cancel?", keywords="cancel，取消")
    for do in ("replay", "approve"):
        act(http, first, do)
    act(http, first, "edit", text="Cancel two days ahead.")
    act(http, first, "restore", about="1")
    lesson = bank.lesson(first.partition("=")[2])
    assert (lesson.text, lesson.keywords, lesson.version) == ("Cancel 48 hours ahead.", ["cancel", "取消"], 3)
    assert "Too early to say" in http.get(first).text and "Lessons approved: 2" in http.get("/").text
    act(http, first, "retire")
    act(http, second, "reject")
    assert [len(bank.lessons(status=each)) for each in ("retired", "rejected")] == [1, 1]

    [finding] = bank.get_trace("run-05").review.findings
    assert f"<mark>{finding.quote}</mark>" in unescape(http.get("/trace?id=run-05").text)
    act(http, "/trace?id=run-05", "mark", about=finding.id, holds="no")
    drain(bank)
    assert bank.get_trace("run-05").review.overruled

    [fact] = bank.facts("$25")
    act(http, f"/fact?id={fact.id}", "correct", text="Parking costs $30 a night.")
    act(http, f"/fact?id={fact.id}", "set_state", about="invalidated")
    assert "$30" in http.get("/memory?state=invalidated").text
    model = "/model?" + urlencode({"id": bank.mental_models()[0].id})
    act(http, model, "edit", name="Pool", source_query="Where is the pool?", max_tokens="200")
    drain(bank)
    assert "floor 9" in http.get(model).text
    act(http, model, "delete")
    assert not bank.mental_models()


def test_the_reason_is_marked_before_the_revision(scripted, serve):
    _, bank = scripted(gate=reject("30 days"), revise=revise("Refunds take 14 days."))
    result = bank.gate("How long do refunds take?", "Refunds take 30 days.", context="Refunds take 14 days.")
    http, address = serve(), f"/rejection?id={result.rejection_id}"
    assert result.revision and 'name="revision_better"' not in http.get(address).text
    act(http, address, "mark", reason_holds="yes")
    assert 'name="revision_better"' in http.get(address).text
    act(http, address, "mark", reason_holds="yes", revision_better="yes")
    assert bank.rejection(result.rejection_id).revision_better


def test_rules_misses_and_unapproved_lessons_by_their_forms(scripted, serve):
    model, bank = scripted(preview={"breaches": [{"answer": 1, "quote": "on Friday"}]}, sample=0)
    bank.submit({"id": "t", "input": "When will it come?", "output": "It comes on Friday."})
    drain(bank)
    http, rule = serve(llm=model.settings), f"Never promise a date {HOSTILE}"
    tried = act(http, "/rules", "preview", 200, rule=rule).text
    assert "caught 1 of the latest 1" in tried and "<script>alert" not in tried and not bank.configure().gate_rules
    act(http, "/rules", "save", about=rule)
    assert bank.configure().gate_rules == [rule]
    act(http, "/rules", "remove", about=digest(rule))
    assert "has not read 1 of" in http.get("/progress?runs=1").text
    act(http, "/unread", "read")
    drain(bank)
    assert bank.get_trace("t").review.status == "deep"
    assert "on Monday" in act(http, "/trace?id=t", "miss", 422, quote="on Monday").text
    act(http, "/trace?id=t", "miss", quote="on Friday")
    drain(bank)
    act(http, "/trace?id=t", "unmark", about=bank.get_trace("t").review.findings[0].id)
    act(http, "/new-lesson", "add", kind="note", text="Be brief.", approve="no")
    drain(bank)
    assert (bank.get_trace("t").review.findings, [each.status for each in bank.lessons()]) == ([], ["proposed"])


def test_a_log_with_a_bad_row_says_which(serve):
    http = serve()
    log = "问题,回答\n泳池几点关？,十点。\n".encode("gb18030")
    refused = http.post("/connect", data={"do": "upload"}, files={"file": ("日志.csv", log)})
    assert refused.status_code == 422 and "with another encoding" in refused.text
    http.post("/connect", data={"do": "upload", "encoding": "gb18030"}, files={"file": ("日志.csv", log)})
    assert http.wit.bank().traces()[0].input == "泳池几点关？"
    page = http.post("/connect", data={"do": "upload"}, files={"file": ("a.jsonl", EXAMPLE.read_bytes() + b"{oops\n")})
    assert "Line 21 was skipped" in page.text


def test_the_demo_has_the_example_log_and_keeps_out_of_a_real_bank(cli, lite):
    assert (ROOT / "src/afterwit/demo" / EXAMPLE.name).read_bytes() == EXAMPLE.read_bytes()
    lite.retain("Parking is free.")
    assert "is in use" in cli("demo", "--db", cli.env["AFTERWIT_DB"], "--bank", "test", code=2).stderr


def fields(http, address, do):
    """A form's hidden fields, as its page has them now."""
    form = next(each for each in http.get(address).text.split("<form") if f'name="do" value="{do}"' in each)
    return {
        name: unescape(value)
        for name, value in re.findall(r'hidden" name="([^"]+)" value="([^"]*)"', form)
        if name != "do"
    }


def test_a_stale_page_neither_undoes_nor_approves_what_it_never_showed(serve):
    http = serve()
    demo.fill(bank := http.wit.bank())
    stale = fields(http, "/settings", "save")
    stale |= {name.removeprefix("was-"): value for name, value in stale.items()}
    bank.configure(gate_banned_words=["cheap"])
    act(http, "/settings", "save", **stale | {"gate_keywords": "refund"})
    assert (bank.configure().gate_banned_words, bank.configure().gate_keywords) == (["cheap"], ["refund"])
    name = bank.lessons(status="proposed", kind="knowledge")[0].id
    approval, answer = fields(http, f"/lesson?id={name}", "approve"), fields(http, f"/inbox?id={name}", "answer")
    bank.edit_lesson(name, "Cancel 2 hours ahead.")
    act(http, f"/lesson?id={name}", "approve", 409, **approval)
    act(http, "/inbox", "answer", 409, **answer, **{f"option-{name}": "reference"})
    act(http, "/inbox", "answer", **fields(http, f"/inbox?id={name}", "answer"), **{f"option-{name}": "reference"})
    assert bank.lesson(name).status == "approved"


def test_what_was_typed_is_used_or_handed_back(serve):
    http = serve()
    demo.fill(bank := http.wit.bank())
    name = bank.ask("Order chairs?", action={"chairs": 40}).id
    typed = {"about": name, f"text-{name}": "chairs=12"}
    assert "chairs=12</textarea>" in act(http, "/inbox", "answer", 422, **typed, **{f"option-{name}": "approve"}).text
    act(http, "/inbox", "answer", **typed, **{f"option-{name}": "reject"})
    assert "Reject: chairs=12" in http.get(f"/inbox?id={name}").text
    assert "Not saved: chairs=12" in act(http, "/inbox", "answer", 409, **typed).text
    act(
        http,
        "/trace?id=run-03",
        "mark",
        about=bank.get_trace("run-03").review.findings[0].id,
        holds="yes",
        correction="48 hours.",
    )
    drain(bank)
    assert "48 hours.</textarea>" in http.get("/trace?id=run-03").text


def test_no_way_is_a_dead_end(serve):
    http = serve()
    demo.fill(bank := http.wit.bank())
    address, seen = f"/rejection?id={bank.rejections()[0].id}", set()
    for _ in bank.rejections():
        seen.add(address := unescape(re.search(r'data-key="j" href="\.([^"]+)', http.get(address).text)[1]))
    assert len(seen) == bank.rejections().total > 2
    assert http.get("/inbox?page=9").headers["location"].endswith("page=1")
    lost = http.get("/inbox/", headers={"accept": "text/html"}, follow_redirects=True)
    assert lost.status_code == 404 and "no page at that address" in lost.text


def test_signing_out_ends_the_session_on_every_node_and_nothing_is_cached(serve):
    http, other = serve(api_key="root"), serve(api_key="root")
    act(http, "/", "sign_in", key="root")
    copied = {"cookie": f"afterwit_session={http.cookies['afterwit_session']}"}
    token = re.search(r'name="token" value="(.+?)"', http.get("/remember").text)[1]
    replies = [other.get("/", headers=copied), http.post("/remember", data={"do": "write", "token": token})]
    replies.append(http.get("/v1/default/banks", headers={"Authorization": "Bearer root"}))
    assert replies[0].status_code == 200 and {each.headers["cache-control"] for each in replies} == {"no-store"}
    act(http, "/", "sign_out", token=token)
    assert other.get("/", headers=copied).status_code == 401
