"""A scripted chat model, for testing an app that uses Afterwit.

It is a real server on loopback, so a test takes the same path as production does.
"""

import json
import re
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from afterwit.text.templates import render
from afterwit.text.tokens import count_tokens

__all__ = [
    "Reply",
    "Request",
    "ScriptedModel",
    "accept",
    "answered",
    "breach",
    "clear",
    "extracted",
    "fact",
    "finding",
    "played",
    "proposed",
    "reject",
    "related",
    "review",
    "revise",
    "worded",
]

_PROMPTS = {
    "gate": "gate/reviewer.jinja",
    "revise": "gate/reviser.jinja",
    "preview": "gate/previewer.jinja",
    "review": "review/reviewer.jinja",
    "rewrite": "packs/rewriter.jinja",
    "propose": "lessons/proposer.jinja",
    "replay": "lessons/player.jinja",
    "reword": "inbox/topic_writer.jinja",
    "mend": "fixes/writer.jinja",
    "extract": "memory/retain/extractor.jinja",
    "reconcile": "memory/beliefs/reconciler.jinja",
    "reflect": "memory/reflect/thinker.jinja",
}


def accept() -> dict[str, Any]:
    """The gate's reviewer passes the draft."""
    return {"quote": "", "reason": "The draft agrees with its references.", "verdict": "accepted", "suggestion": ""}


def reject(
    quote: str, reason: str = "The draft is wrong.", *, verdict: str = "fact_error", evidence: str = ""
) -> dict[str, Any]:
    """The gate's reviewer rejects the draft for these words of it, which contradict a reference's `evidence`."""
    return {"quote": quote, "evidence": evidence, "reason": reason, "verdict": verdict, "suggestion": ""}


def clear(quote: str, evidence: str, *, working: str = "") -> dict[str, Any]:
    """The gate's reviewer passes the draft, and shows that this figure is in a reference, or follows from one."""
    point = {"quote": quote, "evidence": evidence, "working": working, "standing": "supported"}
    return accept() | {"claims": [point]}


def breach(quote: str, *, rule: int = 1) -> dict[str, Any]:
    """The gate's reviewer finds that these words break one of the bank's rules, counted from 1."""
    return accept() | {"breaches": [{"rule": rule, "quote": quote}], "reason": "", "verdict": "policy"}


def revise(answer: str) -> dict[str, Any]:
    """The gate's reviser gives this in place of the draft, or for `rewrite` in place of a case's passage."""
    return {"answer": answer}


def finding(
    quote: str,
    description: str,
    *,
    type: str = "fact_error",
    severity: str = "high",
    step: str = "output",
    cause: str = "",
    evidence: str = "",
    followed: str = "",
    suspect: int = 0,
) -> dict[str, Any]:
    """A fault for `review`, in these words of the run. Those with a like `cause` form a cluster.

    `evidence` is the rule or the fact that it goes against, and `followed` a reference that misled the app.
    `suspect` is the number of the local finding that it confirms.
    """
    fault = {"step": step, "quote": quote, "description": description, "type": type, "severity": severity}
    return {**fault, "cause": cause, "evidence": evidence, "followed": followed, "suspect": suspect}


def review(
    *findings: dict[str, Any],
    summary: str = "The run was read.",
    suggestions: Sequence[Any] = (),
    dropped: Sequence[int] = (),
) -> dict[str, Any]:
    """The reviewer of a whole run finds these faults, or none. `dropped` are local findings, counted from 1."""
    return {"findings": list(findings), "dropped": list(dropped), "suggestions": list(suggestions), "summary": summary}


def proposed(kind: str, text: str = "", *, cause: str = "", keywords: Sequence[str] = ()) -> dict[str, Any]:
    """For `propose`: a cluster's `knowledge`, `note`, `route` or `suggestion`, or that its fact is `missing`."""
    return {"cause": cause, "kind": kind, "text": text, "keywords": list(keywords)}


def worded(topic: str) -> dict[str, Any]:
    """For `reword`: the topic for an answer that cannot stand alone."""
    return {"topic": topic}


def played(answer: str = "", *, tool: str = "", arguments: Any = None) -> dict[str, Any]:
    """For `replay`: the model that plays the app gives this answer, or calls a tool."""
    return {"tool": tool, "arguments": json.dumps(arguments), "answer": answer}


def fact(quote: str, text: str, *, passage: int = 1, **more: Any) -> dict[str, Any]:
    """A statement for `extracted`, from these words of a passage. `more` may hold `entities` or `caused_by`."""
    return {"passage": passage, "quote": quote, "text": text, **more}


def extracted(*facts: dict[str, Any]) -> dict[str, Any]:
    """The extractor finds these facts, or none."""
    return {"facts": list(facts)}


def related(statement: str, neighbour: str, relation: str) -> Callable[["Request"], dict[str, Any]]:
    """For `reconcile`: the statements that hold these words are the `same`, or one `extends` or `conflicts`."""

    def reply(request: Request) -> dict[str, Any]:
        operations = [
            {"statement": int(one[1]), "neighbour": int(other[1]), "quote": first, "relation": relation}
            for group in request.text.split("<group>")
            for first, second in ((statement, neighbour), (neighbour, statement))
            if (one := re.search(rf'<statement number="(\d+)">.*{re.escape(first)}', group))
            and (other := re.search(rf'<neighbour number="(\d+)">.*{re.escape(second)}', group))
        ]
        return {"operations": operations}

    return reply


def answered(answer: str, *quotes: str, structured: Any = None) -> Callable[["Request"], dict[str, Any]]:
    """For `reflect`, which also writes mental models: this answer, citing the evidence that holds these words."""

    def reply(request: Request) -> dict[str, Any]:
        found = {quote: re.search(rf' id="(e\d+)".*{re.escape(quote)}', request.text) for quote in quotes}
        citations = [{"id": match[1] if match else "e1", "quote": quote} for quote, match in found.items()]
        return {"citations": citations, "found": True, "answer": answer, "structured": json.dumps(structured)}

    return reply


@dataclass
class Reply:
    """A reply with more to it than its content. With a `status` other than 200, `content` is the error's message."""

    content: Any = None
    status: int = 200
    delay: float = 0
    finish_reason: str = "stop"
    input_tokens: int | None = None
    extra: dict[str, Any] = field(default_factory=dict)  # more fields of the message, such as `reasoning_content`
    headers: dict[str, str] = field(default_factory=dict)  # such as `Retry-After`


@dataclass
class Request:
    """What the model was sent. `task` is the name of its script, or None for any other caller."""

    body: dict[str, Any]
    text: str
    task: str | None


_UNSCRIPTED: dict[str | None, dict[str, Any]] = {
    "gate": accept(),
    "preview": {"breaches": []},
    "review": review(),
    "propose": proposed("missing"),
    "extract": extracted(),
    "reconcile": {"operations": []},
    "mend": {"sentence": ""},
}


class ScriptedModel:
    """Answers each task from its own script: a reply, a list of them, or a function of the `Request`.

    A reply is a `Reply`, text, or anything else as JSON. The last of a list is repeated. Unscripted,
    it accepts every draft, finds no fault, proposes nothing, extracts no fact and relates no statements.
    Pass `settings` as `Afterwit(llm=...)`, or `env` to a process.
    """

    def __init__(
        self,
        *,
        gate: Any = None,
        revise: Any = None,
        review: Any = None,
        rewrite: Any = None,
        propose: Any = None,
        replay: Any = None,
        extract: Any = None,
        reconcile: Any = None,
        reflect: Any = None,
        preview: Any = None,
        reword: Any = None,
        mend: Any = None,
        other: Any = None,
    ) -> None:
        arguments = locals()  # each task has one of its name
        self._scripts = {task: arguments[task] for task in _PROMPTS} | {None: other}
        self.requests: list[Request] = []
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self._respond))
        self._server.socket.listen(256)
        self.settings = {"model": "scripted", "base_url": f"http://127.0.0.1:{self._server.server_port}/v1"}
        self.env = {f"AFTERWIT_LLM_{name.upper()}": value for name, value in self.settings.items()}
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def close(self) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _respond(self, path: str, body: dict[str, Any]) -> tuple[Reply, dict[str, Any]]:
        contents = [body.get("system", ""), *(message["content"] for message in body["messages"])]
        texts = [parts if isinstance(parts, str) else "".join(part["text"] for part in parts) for parts in contents]
        text = "\n".join(filter(None, texts))
        task = next((task for task, file in _PROMPTS.items() if text.startswith(render(file))), None)
        request = Request(body, text, task)
        with self._lock:
            turn = sum(earlier.task == task for earlier in self.requests)
            self.requests.append(request)
        script = self._scripts[task]
        if script is None:
            script = _UNSCRIPTED.get(task, Reply("Nothing is scripted.", 400))
        reply = script[min(turn, len(script) - 1)] if isinstance(script, list) else script
        reply = reply(request) if callable(reply) else reply
        reply = reply if isinstance(reply, Reply) else Reply(reply)
        self._closed.wait(reply.delay)
        return reply, _body(reply, request, anthropic="/messages" in path)


def _body(reply: Reply, request: Request, anthropic: bool) -> dict[str, Any]:
    content = reply.content if reply.content is None or isinstance(reply.content, str) else json.dumps(reply.content)
    if reply.status != 200:
        return {"error": {"message": content, "type": "scripted"}}
    read = reply.input_tokens or count_tokens(request.text)
    written = count_tokens(content or "")
    common = {"id": "scripted", "model": request.body["model"]}
    if anthropic:
        stop = "max_tokens" if reply.finish_reason == "length" else "end_turn"
        blocks = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": content or ""}]}
        return {**common, **blocks, "stop_reason": stop, "usage": {"input_tokens": read, "output_tokens": written}}
    message = {"role": "assistant", "content": content, **reply.extra}
    usage = {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
    choice = {"index": 0, "message": message, "finish_reason": reply.finish_reason}
    return {**common, "object": "chat.completion", "created": 1, "choices": [choice], "usage": usage}


def _handler(respond: Callable[[str, dict[str, Any]], tuple[Reply, dict[str, Any]]]) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            reply, body = respond(self.path, json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            sent = json.dumps(body).encode()
            with suppress(ConnectionError):  # the caller's deadline has passed
                self.send_response(reply.status)
                for name, value in reply.headers.items():
                    self.send_header(name, value)
                self.send_header("Content-Type", "application/json")
                self.send_header("Content-Length", str(len(sent)))
                self.end_headers()
                self.wfile.write(sent)

        def log_message(self, format: str, *args: Any) -> None:
            pass

    return Handler
