import io
import json
import logging
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from http.server import ThreadingHTTPServer
from pathlib import Path
from unittest.mock import patch

import httpx2
import pypdf
import pytest
import uvicorn
from pypdf.generic import ContentStream, DictionaryObject, NameObject, StreamObject

from afterwit.cli import main
from afterwit.server.app import create

ROOT = Path(__file__).parent.parent
EXAMPLE = ROOT / "examples" / "made-up-hotel.jsonl"
B = "/v1/default/banks/test"


def until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)
    return value


def misjudged(*case):
    """The right value, for a case that the judge's model is known to get wrong."""
    return pytest.param(*case, marks=pytest.mark.xfail(reason="see the limits in docs/judge.md", strict=False))


def drain(bank):
    assert bank._wit.drain(60)


def pool_question(bank):
    return next(each for each in bank.inbox() if "pool" in (each.topic or ""))


def texts(facts):
    return [fact.text for fact in facts]


def reviewed(bank, **trace):
    name = bank.submit(trace)
    drain(bank)
    return bank.get_trace(name).review


def file_bytes(db):
    return b"".join(file.read_bytes() for file in Path(db).parent.glob(Path(db).name + "*"))


def pdf(*pages, glyphs=None):
    """A PDF with one line on each page. Its font says that each letter among `glyphs` is another character."""
    writer, saved = pypdf.PdfWriter(), io.BytesIO()
    font = {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}

    def named(value):
        if isinstance(value, str):
            return NameObject(value)
        return DictionaryObject({NameObject(key): named(each) for key, each in value.items()})

    for line in pages:
        page, content = writer.add_blank_page(600, 800), ContentStream(None, writer)
        page[NameObject("/Resources")] = named({"/Font": {"/F1": font}})
        if glyphs:
            pairs = " ".join(f"<{ord(letter):02X}> <{ord(other):04X}>" for letter, other in glyphs.items())
            meanings = StreamObject()
            meanings.set_data(f"begincmap\n{len(glyphs)} beginbfchar\n{pairs}\nendbfchar\nendcmap".encode())
            page["/Resources"]["/Font"]["/F1"][NameObject("/ToUnicode")] = writer._add_object(meanings)
        content.set_data(f"BT /F1 12 Tf 50 700 Td ({line}) Tj ET".encode())
        page.replace_contents(content)
    writer.write(saved)
    return saved.getvalue()


@contextmanager
def listening(handler):
    """A server on loopback, and its address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


class Cli:
    """Runs the real command. A process of its own costs seconds of imports, so it has one only if `apart`."""

    def __init__(self, db, apart=False):
        self.env, self._apart = {"AFTERWIT_DB": db}, apart

    def __call__(self, *args, code=0, input=None, **env):
        done = (self._spawn if self._apart else self._call)(list(map(str, args)), input, self.env | env)
        assert done.returncode == code, done.stderr
        assert "Traceback" not in done.stderr
        return done

    def _spawn(self, args, input, env):
        command = [sys.executable, "-m", "afterwit", *args]
        return subprocess.run(
            command, capture_output=True, encoding="utf-8", input=input, env=os.environ | env, timeout=300
        )

    def _call(self, args, input, env):
        given = {"stdin": (input or "").encode(), "stdout": b"", "stderr": b""}
        streams = {name: io.TextIOWrapper(io.BytesIO(data), "utf-8") for name, data in given.items()}
        with (
            patch.dict(os.environ, env),
            patch.multiple(sys, argv=["afterwit", *args], **streams),
            patch.object(logging.getLogger("afterwit"), "handlers", []),
            patch.object(logging.getLogger(), "handlers", []),
            patch("signal.signal"),
            pytest.raises(SystemExit) as ended,
        ):
            main()
        printed = [streams[name].detach().getvalue().decode() for name in ("stdout", "stderr")]
        return subprocess.CompletedProcess(args, ended.value.code or 0, *printed)

    def json(self, *args, **options):
        return json.loads(self(*args, "--json", **options).stdout)

    def start(self, *args, **env):
        command = [sys.executable, "-m", "afterwit", *args]
        return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | self.env | env)


class Served(httpx2.Client):
    def __init__(self, wit):
        self.wit = wit
        listener = socket.create_server(("127.0.0.1", 0))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        super().__init__(base_url=self.url, timeout=120, trust_env=False)
        self._server = uvicorn.Server(uvicorn.Config(create(wit), log_level="warning", ws="none"))
        self._thread = threading.Thread(target=self._server.run, args=[[listener]], daemon=True)
        self._thread.start()

    def ok(self, method, path, body=None, status=200, **options):
        # As ASCII, which is the only way to send a lone surrogate.
        reply = self.request(method, path, **({} if body is None else {"content": json.dumps(body)}), **options)
        assert reply.status_code == status, reply.text
        return reply.json()

    def __exit__(self, *error):
        super().__exit__(*error)
        self._server.should_exit = True
        self._thread.join()


def conversation(*turns, system="Help the customer."):
    """A turn is (role, text), or (tool, arguments, result)."""
    messages = [{"role": "system", "content": system}]
    for turn in turns:
        if len(turn) == 2:
            messages.append({"role": turn[0], "content": turn[1]})
        else:
            call = {"id": f"c{len(messages)}", "function": {"name": turn[0], "arguments": json.dumps(turn[1])}}
            messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": turn[2]})
    return {"messages": messages}


class Repo:
    """A real git repository, whose commits are a day apart."""

    def __init__(self, path, new=True):
        self.path, self._days = path, 0
        if new:
            path.mkdir()
            self("init", "-q", "-b", "main")

    def __call__(self, *args):
        date = f"{1_710_000_000 + self._days * 86_400} +0000"
        env = os.environ | {"GIT_AUTHOR_DATE": date, "GIT_COMMITTER_DATE": date, "GIT_CONFIG_GLOBAL": os.devnull}
        command = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com", *args]
        return subprocess.run(
            command, cwd=self.path, env=env, check=True, capture_output=True, text=True
        ).stdout.strip()

    def commit(self, message, file, text=None):
        self._days += 1
        (self.path / file).parent.mkdir(exist_ok=True)
        (self.path / file).write_text(text or str(self._days), encoding="utf-8")
        self("add", ".")
        self("commit", "-qm", message)
        return self("rev-parse", "HEAD")

    def clone(self, path, *options):
        self("clone", "-q", *options, self.path.as_uri(), path)
        return Repo(path, new=False)
