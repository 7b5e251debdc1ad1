"""One declaration gives an operation's route, its role, and its remote and async calls."""

import inspect
import re
import subprocess
import sys
from pathlib import Path
from typing import get_type_hints

from fastapi import FastAPI
from fastapi.testclient import TestClient

from afterwit import Afterwit, AsyncBank, Bank
from afterwit.bank import calls
from afterwit.bank.declaration import CALLBACKS, declaration_of, declared_in, operation
from afterwit.server import access
from afterwit.server.routes import api, declared


def test_every_public_method_is_declared():
    for facade, plain in ((Bank, {"trace", "gated"}), (Afterwit, {"bank"})):
        public = {name for name, _ in inspect.getmembers(facade, inspect.isfunction) if not name.startswith("_")}
        assert public - declared_in(facade).keys() == plain


def test_no_caller_from_outside_can_name_a_file_or_a_function():
    for name, method in (calls.methods(Bank) | calls.methods(Afterwit)).items():
        for argument, kind in get_type_hints(method).items():
            if argument not in (*CALLBACKS, declaration_of(method).upload):
                assert "Path" not in str(kind) and "Callable" not in str(kind), (name, argument)


def test_a_remote_caller_has_no_time_limit_for_slow_operations():
    assert {name for name, method in calls.methods(Bank).items() if declaration_of(method).slow} == {
        *("review", "review_again", "review_unread", "evaluate", "gate_trial", "preview_rule", "replay"),
        *("retain", "consolidate", "reflect", "refresh_mental_model", "find_fixes", "_keep_pages", "_open_case"),
        *(
            "tests",
            "test",
            "export_tests",
            "reword_tests",
            "start_tests",
            "score_answers",
            "_plan_tests",
            "_record_answer",
        ),
    }


def test_both_addresses_of_the_proxy_are_for_an_apps_key():
    for address in ("openai", "openai/v1"):
        assert access.role_for("POST", f"/v1/default/banks/a/{address}/chat/completions") == "app"


def test_a_route_comes_from_the_signature(lite, monkeypatch):
    class Notes:
        @operation("GET /notes/{note_id}", under="text")
        def note(self, note_id: str, *, times: int = 1) -> str:
            """A note, repeated."""
            return f"{self.name}:{note_id}" * times

        @operation("POST /notes?loud", status=201, under="words", creates_bank=True)
        def add_note(self, text: str, *, tags: list[str] | None = None, loud: bool = False) -> list[str]:
            return [text.upper() if loud else text, *(tags or [])]

        @operation("GET /notes", under="text")
        def find_note(self, prefix: str) -> str:
            return f"<{prefix}>"

        @operation("DELETE /notes/{note_id}")
        def delete_note(self, note_id: str, *, sure: bool) -> None:
            assert sure

    for name, method in declared_in(Notes).items():
        monkeypatch.setattr(Bank, name, method, raising=False)
    app = FastAPI()
    app.include_router(declared.router(Notes, "notes"))

    @app.middleware("http")
    async def as_owner(request, call_next):
        request.state.wit = lite._wit
        return await call_next(request)

    lite.stats()
    http, notes = TestClient(app), f"/v1/default/banks/{lite.name}/notes"
    assert http.get(f"{notes}/a?times=2").json() == {"text": f"{lite.name}:a" * 2}
    assert http.get(f"{notes}/a?times=many").status_code == http.post(notes, json={}).status_code == 422
    added = http.post(f"{notes}?loud=true", json={"text": "hi", "tags": ["t"]})
    assert (added.status_code, added.json()) == (201, {"words": ["HI", "t"]})
    assert http.post(notes, data={"text": "a form"}).json() == {"words": ["a form"]}
    assert http.delete(f"{notes}/a?sure=true").json() == {"id": "a"}
    assert http.get(f"{notes}?prefix=").json() == {"text": "<>"}
    described = app.openapi()["paths"]["/v1/default/banks/{bank}/notes/{note_id}"]["get"]
    assert described["description"] == "A note, repeated."


def test_no_route_hides_another():
    seen = []
    for route in api.routes:
        example = re.sub(r"{.*?}", "x", route.path)
        assert not [
            earlier.path for earlier in seen if earlier.methods & route.methods and earlier.path_regex.match(example)
        ]
        seen.append(route)


def test_async_methods_have_the_same_signatures():
    assert inspect.iscoroutinefunction(AsyncBank.recall)
    assert inspect.signature(AsyncBank.recall) == inspect.signature(Bank.recall)


def test_a_type_checker_sees_both_signatures():
    Path("app.py").write_text(
        """
from typing import assert_type
from afterwit import Afterwit, AsyncAfterwit, GateResult

assert_type(Afterwit().bank().gate("q", "d", user="u"), GateResult)
Afterwit().bank().gate("q", "d", usr="u")  # type: ignore[call-arg]

async def main() -> None:
    wit = AsyncAfterwit("a.db")
    assert_type(await wit.bank().gate("q", "d", user="u"), GateResult)
    assert_type(await wit.banks(), list[str])
    await wit.bank().gate("q", 5)  # type: ignore[arg-type]
"""
    )
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "app.py"]
    cache = ["--cache-dir", str(Path(__file__).parents[1] / ".mypy_cache/users")]
    done = subprocess.run([*command, *cache], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout
