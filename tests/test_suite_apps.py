"""The four kinds of app, on real loopback servers."""

import asyncio
import json
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler
from types import SimpleNamespace

import pytest
from helpers import listening

from afterwit import InvalidInput
from afterwit.suite import apps
from afterwit.suite.apps import AppFailed

KEY = "app-Zq81secretKEY"
ASKED = {"input": "How long do refunds take?"}
HISTORY = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


@pytest.fixture
def served(closing):
    """`reply` gives a body, or a status, a body and headers. A list is a stream of events."""

    def start(reply):
        calls = []

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                sent = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
                calls.append(SimpleNamespace(path=self.path, body=sent, headers=self.headers, peer=self.client_address))
                given = reply(calls[-1])
                status, body, headers = given if isinstance(given, tuple) else (200, given, {})
                if isinstance(body, list):
                    body = "".join(f"event: ping\n\ndata: {json.dumps(event)}\n\n" for event in body).encode()
                    headers = {"Content-Type": "text/event-stream; charset=utf-8"}
                content = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(status)
                for name, value in (headers | {"Content-Length": len(content)}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST

            def log_message(self, *_):
                pass

        return closing(listening(Handler)), calls

    return start


@pytest.fixture
def opened():
    made = []

    def open_app(*arguments, **options):
        made.append(apps.of(*arguments, **options))
        return made[-1]

    yield open_app
    for app in made:
        app.close()


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    for name in ("shop_bot", "shop_facts"):
        sys.modules.pop(name, None)


def failure(app, request=ASKED):
    with pytest.raises(AppFailed) as caught:
        app.ask(request)
    return str(caught.value)


def tools(reply):
    return [(step.name, step.input, step.output) for step in reply.steps if step.kind == "tool"]


def test_a_function_gets_the_whole_contract_and_cannot_change_the_test():
    def bot(request):
        request["history"].append("mine")
        return f"<think>Hm.</think>{' '.join(sorted(request))}"

    request = ASKED | {"history": []}
    app = apps.of(bot)
    reply = app.ask(request)
    assert reply.output == "context guidance history input route system_prompt user"
    assert (app.name, reply.steps, reply.tokens, request["history"]) == ("bot()", None, None, [])


@pytest.mark.parametrize(
    ("told", "tokens", "cost"),
    [
        ({"tokens": 7, "cost": 0, "usage": {"total_tokens": 9, "cost": 1}}, 7, 0),
        ({"usage": {"prompt_tokens": 3, "completion_tokens": 2, "cost": 0.5}}, 5, 0.5),
        ({"steps": [{"usage": {"input_tokens": 3, "output_tokens": 1}}, {"usage": {"total": 6}}]}, 10, None),
        ({"steps": [{"id": "a", "usage": {"total": 6}}, {"parent": "a", "usage": {"total": 6}}]}, 6, None),
    ],
)
def test_usage_is_counted_once(told, tokens, cost):
    reply = apps.of(lambda _: {"output": "", "route": "billing", "app_version": 2, **told}).ask(ASKED)
    assert (reply.output, reply.route, reply.app_version, reply.tokens, reply.cost) == (
        "",
        "billing",
        "2",
        tokens,
        cost,
    )


@pytest.mark.parametrize(
    ("returned", "said"),
    [
        (None, "It gave NoneType."),
        (["a"], "It gave list."),
        ({"answer": "14 days", "steps": []}, "It gave answer, steps."),
        ({"output": "", "error": "no database"}, "The app failed: no database"),
        ({"output": "a", "steps": "none"}, "wrong shape: steps must be a list."),
        ({"output": "a", "tokens": "many"}, "wrong shape: tokens must be a whole number."),
    ],
)
def test_a_reply_of_the_wrong_shape_is_no_answer(returned, said):
    assert failure(apps.of(lambda _: returned)).endswith(said)


@pytest.mark.parametrize(
    "error", [SystemExit(3), TimeoutError("pool"), OSError("no https://u:pw@db.test/x?key=1 here")]
)
@pytest.mark.parametrize("is_async", [False, True])
def test_an_app_that_raises(error, is_async):
    def bot(_):
        raise error

    async def async_bot(request):
        bot(request)

    message = failure(apps.of(async_bot if is_async else bot))
    assert message.startswith("The app failed: ") and type(error).__name__ in message and "db.test" not in message


def test_an_app_that_hangs():
    released = threading.Event()
    for bot in (lambda _: released.wait(5), lambda _: asyncio.sleep(5)):
        assert failure(apps.of(bot, timeout=0.05)) == "The app gave no answer within 0.05 s."
    released.set()


def test_async_calls_run_at_once_on_one_loop():
    all_here = asyncio.Barrier(4)

    async def bot(request):
        await all_here.wait()
        return request["input"]

    with ThreadPoolExecutor(4) as threads:
        replies = threads.map(apps.of(bot, timeout=10).ask, [{"input": letter} for letter in "abcd"])
    assert [reply.output for reply in replies] == list("abcd")


def test_a_function_by_its_name(project):
    (project / "shop_bot.py").write_text("class Bot:\n    answer = staticmethod(lambda request: 'here')\n")
    (project / "v2").mkdir()
    (project / "v2/shop_facts.py").write_text("DAYS = '14 days'")
    (project / "v2/shop_bot.py").write_text("from shop_facts import DAYS\ndef answer(request): return DAYS")
    by_module, by_path = apps.of("shop_bot:Bot.answer"), apps.of(f"{project}/v2/shop_bot.py:answer")
    assert (by_module.name, by_module.ask(ASKED).output) == ("shop_bot:Bot.answer", "here")
    assert (by_path.name, by_path.ask(ASKED).output) == ("shop_bot.py:answer", "14 days")


@pytest.mark.parametrize(
    ("source", "app", "options", "said"),
    [
        ("import no_such_thing", "shop_bot:answer", {}, "Cannot import shop_bot: ModuleNotFoundError: .*no_such_thing"),
        ("def answer(:", "shop_bot.py:answer", {}, "Cannot import shop_bot.py: SyntaxError.*line 1"),
        ("answer = 1", "shop_bot:answer", {}, "shop_bot has no function answer"),
        ("def answer(a, b): pass", "shop_bot:answer", {}, "must take one argument"),
        ("", "other.py:answer", {}, "There is no file other.py"),
        ("", "localhost:8000", {}, "must be module:function"),
        ("", "ftp://example.test", {}, "must be http:// or https://"),
        ("", "shop_bot:answer", {"model": "m"}, "needs its address and a model"),
        ("", "http://example.test", {"prompt": "shop_bot.py"}, "needs its address and a model"),
        ("", "http://example.test", {"model": "m", "prompt": "a/gone.txt"}, "Cannot read the prompt in gone.txt"),
        ("", "http://example.test", {"api_key": "a\nb"}, "no header can hold"),
        ("", "dify:http://example.test", {}, "needs its API key"),
    ],
)
def test_an_app_that_cannot_be_set_up(project, source, app, options, said):
    (project / "shop_bot.py").write_text(source)
    with pytest.raises(InvalidInput, match=said):
        apps.of(app, **options)


def test_an_address_keeps_its_connection_and_waits_out_a_429(served, opened):
    replies = iter([(429, {}, {"Retry-After": "0"}), {"output": "14 天"}, ""])
    address, calls = served(lambda _: next(replies))
    app = opened(f"{address}/ask?team=a", api_key=KEY)
    assert (app.name, app.ask(ASKED).output, app.ask(ASKED).output) == ("HTTP app", "14 天", "")
    assert {(call.path, call.headers["Authorization"], call.peer) for call in calls} == {
        ("/ask?team=a", f"Bearer {KEY}", calls[0].peer)
    }


@pytest.mark.parametrize(
    ("reply", "said", "tries"),
    [
        ((500, {"detail": f"{KEY} on 127.0.0.1"}, {}), "The app answered 500: [hidden] on [hidden]", 1),
        ((401, {"error": {"message": "Bad key app-Z***KEY"}}, {}), "The app answered 401. Check its key.", 1),
        ((429, b"", {"Retry-After": "0"}), "The app answered 429.", 4),
        ((307, b"", {"Location": "/other"}), "The app answered 307.", 1),
        (b"<html>", "The app's reply is not JSON.", 1),
    ],
)
def test_an_address_that_fails(served, opened, reply, said, tries):
    address, calls = served(lambda _: reply)
    assert (failure(opened(address, api_key=KEY)), len(calls)) == (said, tries)


def test_an_address_that_is_down_or_slow(served, opened):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        message = failure(opened(f"http://127.0.0.1:{unused.getsockname()[1]}"))
    assert message.startswith("The connection to the app failed: ") and "127.0.0.1" not in message
    address, _ = served(lambda _: time.sleep(0.3) or "late")
    assert failure(opened(address, timeout=0.05)) == "The app gave no answer within 0.05 s."


def completion(content=None, **message):
    usage = {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100}
    return {"choices": [{"message": {"role": "assistant", "content": content, **message}}], "usage": usage}


@pytest.mark.parametrize(
    ("given", "path"),
    [
        ("", "/v1/chat/completions"),
        ("/v1/", "/v1/chat/completions"),
        ("/api/paas/v4", "/api/paas/v4/chat/completions"),
        ("/gpt/chat/completions?api-version=1", "/gpt/chat/completions?api-version=1"),
    ],
)
def test_an_endpoint_by_any_of_its_addresses(served, opened, given, path):
    address, calls = served(lambda _: completion("14 days"))
    reply = opened(address + given, model="gpt-4o-mini").ask(ASKED | {"user": "u1"})
    assert (reply.output, reply.steps, reply.tokens, reply.cost) == ("14 days", None, 1100, pytest.approx(0.00021))
    sent = {"model": "gpt-4o-mini", "messages": [{"role": "user", "content": ASKED["input"]}], "user": "u1"}
    assert (calls[0].path, calls[0].body) == (path, sent)


@pytest.mark.parametrize(
    ("prompt", "system"),
    [
        ("{{context}}|{{ guidance }}|{{other}} {a} {% b %}", r"{{guidance}} \1|{{context}}|{{other}} {a} {% b %}"),
        ("\ufeffBe kind.\r\n", "Be kind.\n\n{{guidance}} \\1"),
    ],
)
def test_a_prompt_is_filled_in_once(served, opened, tmp_path, prompt, system):
    (tmp_path / "prompt.txt").write_bytes(prompt.encode())
    address, calls = served(lambda _: completion("ok"))
    app = opened(address, model="local", prompt=tmp_path / "prompt.txt")
    history = [*HISTORY, {"role": "tool", "name": "lookup", "content": "paid"}]
    reply = app.ask(ASKED | {"context": [r"{{guidance}} \1"], "guidance": "{{context}}", "history": history})
    first, *_, call, result, _ = messages = calls[0].body["messages"]
    assert (app.name, reply.cost, first["content"], messages[1:3]) == ("local + prompt.txt", None, system, HISTORY)
    assert result == {"role": "tool", "tool_call_id": call["tool_calls"][0]["id"], "content": "paid"}


def test_an_endpoints_tool_calls_are_steps(served, opened, tmp_path):
    def model(call):
        last = call.body["messages"][-1]
        if last["role"] == "tool":
            return completion(f"It is {last['content']}.")
        return completion(tool_calls=[{"id": "c", "function": {"name": last["content"], "arguments": '{"order": 1}'}}])

    prompt = "system: Help.\ntools: [{name: lookup}, {name: refund}]\nresults: {lookup: paid}\nparameters: {seed: 1}"
    (tmp_path / "bot.yaml").write_text(prompt)
    address, calls = served(model)
    app = opened(address, model="local", prompt=tmp_path / "bot.yaml")
    looked, refunded = app.ask({"input": "lookup"}), app.ask({"input": "refund"})
    assert (looked.output, tools(looked), looked.tokens) == ("It is paid.", [("lookup", {"order": 1}, "paid")], 2200)
    assert (refunded.output, tools(refunded)) == ("", [("refund", {"order": 1}, None)])
    assert (calls[0].body["tools"][0], calls[0].body["seed"]) == (
        {"type": "function", "function": {"name": "lookup"}},
        1,
    )


@pytest.mark.parametrize(("reply", "said"), [({"choices": []}, "choices must not be"), ({"error": "busy"}, "busy")])
def test_an_endpoint_that_gives_no_completion(served, opened, reply, said):
    assert said in failure(opened(served(lambda _: reply)[0], model="local"))


@pytest.fixture
def dify(served, opened):
    def start(mode, events, *variables, query=""):
        def service(call):
            form = [{"paragraph": {"variable": name.rstrip("*"), "required": "*" in name}} for name in variables]
            return {"/v1/info": {"mode": mode}, "/v1/parameters": {"user_input_form": form}}.get(call.path, events)

        address, calls = served(service)
        return opened(f"dify:{address}{query}", api_key=KEY), calls

    return start


def said(text, event="message"):
    return {"event": event, "answer": text, "conversation_id": "c1"}


def node(node_type, title, **more):
    return {"event": "node_finished", "data": {"id": title, "node_type": node_type, "title": title, **more}}


END = {"event": "message_end", "metadata": {"usage": {"total_tokens": 9, "total_price": "0.002", "currency": "USD"}}}


def test_a_dify_chat_plays_the_history_in_one_conversation(dify):
    app, calls = dify("chat", [said("14 "), said("days"), END], "lang*", "guidance", query="?lang=en")
    reply = app.ask(ASKED | {"history": HISTORY, "user": "u1", "guidance": "Be brief."})
    assert (app.name, reply.output, reply.steps, reply.tokens, reply.cost) == ("Dify app", "14 days", [], 9, 0.002)
    turns = [(call.path, call.body["query"], call.body["conversation_id"], call.body["user"]) for call in calls[2:]]
    assert turns == [("/v1/chat-messages", "Hi", "", "u1"), ("/v1/chat-messages", ASKED["input"], "c1", "u1")]
    assert calls[-1].body["inputs"] == {"lang": "en", "guidance": "Be brief."}
    assert len({call.peer for call in calls}) == 1


def test_a_dify_agent(dify):
    thought = {
        "event": "agent_thought",
        "id": "t",
        "tool": "lookup;refund",
        "tool_input": '{"lookup": {"order": 1}, "refund": {}}',
    }
    done = thought | {"observation": '{"lookup": "paid", "refund": "sent"}'}
    app, calls = dify("agent-chat", [thought, done, said("Sent.", "agent_message"), said("Sent."), END])
    reply = app.ask(ASKED)
    assert (reply.output, tools(reply)) == ("Sent.", [("lookup", {"order": 1}, "paid"), ("refund", None, "sent")])
    assert (calls[-1].body["response_mode"], calls[-1].body["user"]) == ("streaming", "afterwit-test")


def test_a_dify_chatflow(dify):
    log = {"id": "l", "label": "CALL refund", "data": {"output": {"tool_call_input": {"a": 1}, "tool_response": "ok"}}}
    events = [
        node("question-classifier", "Sort", outputs={"class_name": "billing"}),
        node("tool", "lookup", inputs={"order": 1}, outputs={"text": "paid"}),
        {"event": "agent_log", "data": log | {"data": {}}},
        {"event": "agent_log", "data": log},
        *(said("30 days"), said("14 days", "message_replace"), END),
        {"event": "workflow_finished", "data": {"status": "succeeded"}},
    ]
    reply = dify("advanced-chat", events)[0].ask(ASKED)
    assert (reply.output, reply.route) == ("14 days", "billing")
    assert tools(reply) == [("lookup", {"order": 1}, {"text": "paid"}), ("refund", {"a": 1}, "ok")]


@pytest.mark.parametrize(
    ("mode", "path"), [("workflow", "/v1/workflows/run"), ("completion", "/v1/completion-messages")]
)
def test_a_dify_app_with_no_conversation(dify, mode, path):
    finished = {"event": "workflow_finished", "data": {"outputs": {"reply_zh": "14 days"}, "total_tokens": 9}}
    events = [finished] if mode == "workflow" else [said("14 days"), END]
    app, calls = dify(mode, events, "ticket*", "context")
    reply = app.ask(ASKED | {"context": ["a", "b"]})
    assert (reply.output, reply.tokens, calls[-1].path) == ("14 days", 9, path)
    assert calls[-1].body["inputs"] == {"ticket": ASKED["input"], "context": "a\n\nb"}
    assert "history cannot be played" in failure(app, ASKED | {"history": HISTORY})
    app, calls = dify(mode, events, "query", "note", "history")
    app.ask(ASKED | {"history": HISTORY})
    assert json.loads(calls[-1].body["inputs"]["history"]) == HISTORY


@pytest.mark.parametrize(
    ("mode", "events", "variables", "message"),
    [
        ("chat", [said("14")], [], "broke off"),
        ("chat", [said("14"), {"event": "error", "message": "Quota used up"}], [], "Quota used up"),
        ("advanced-chat", [END, {"event": "workflow_finished", "data": {"status": "failed"}}], [], "failed: failed"),
        ("advanced-chat", [{"event": "workflow_paused"}], [], "wait for a person"),
        ("chat", [END], ["lang*"], "?lang=VALUE"),
        ("workflow", [], ["a", "b"], "which input"),
        (None, [], [], "what kind of app"),
    ],
)
def test_a_dify_run_that_gives_no_answer(dify, mode, events, variables, message):
    assert message in failure(dify(mode, events, *variables)[0])
