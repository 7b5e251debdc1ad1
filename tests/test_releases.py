"""What a release offered and stored holds in every later one. `scripts/keep-release` adds a release's files."""

import gzip
import inspect
import json
import re
import sqlite3
import sys
from contextlib import closing
from datetime import datetime
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import typer
from everything import filled, views
from helpers import drain
from pydantic import BaseModel

import afterwit
from afterwit import Afterwit, cli
from afterwit.integrations.mcp import tools
from afterwit.runtime import clock
from afterwit.server.app import create
from afterwit.settings import Settings
from afterwit.store import schema

HERE = Path(__file__).with_name("releases")
RELEASES = sorted(each.stem for each in HERE.glob("*.txt"))


def parameters(name, function):
    """A line for each, so that a new optional one takes no line away."""
    found = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    yield f"{name} needs {' '.join(each.name for each in found if each.default is each.empty)}".strip()
    yield from (
        f"{name} {'*' if each.kind is each.KEYWORD_ONLY else place} {each.name}" for place, each in enumerate(found)
    )


def python_names():
    for module in map(import_module, ("afterwit", "afterwit.packs", "afterwit.testing")):
        for name in module.__all__:
            thing, full = getattr(module, name), f"{module.__name__}.{name}"
            yield full
            if inspect.isclass(thing) and issubclass(thing, BaseModel):
                yield from (f"{full}.{each}" for each in thing.model_fields)
            elif not (inspect.isclass(thing) and issubclass(thing, Exception)):
                yield from parameters(full, thing) if not name.endswith(("Bank", "AsyncAfterwit")) else ()
                methods = inspect.getmembers(thing, inspect.isfunction) if inspect.isclass(thing) else []
                for each, method in (pair for pair in methods if not pair[0].startswith("_")):
                    yield from [f"{full}.{each}"] if name.startswith("Async") else parameters(f"{full}.{each}", method)


def commands(command, name):
    yield name
    for place, each in enumerate(command.params):
        yield from (
            f"{name} {flag}" if flag.startswith("-") else f"{name} argument {place}"
            for flag in (*each.opts, *each.secondary_opts)
        )
    for sub, each in getattr(command, "commands", {}).items():
        yield from commands(each, f"{name} {sub}")


def routes(api):
    def fields(shape, seen=()):
        if (name := shape.get("$ref", "").rpartition("/")[2]) and name not in seen and len(seen) < 2:
            yield from fields(api["components"]["schemas"][name], (*seen, name))
        for each in [*shape.get("anyOf", []), *([shape["items"]] if "items" in shape else [])]:
            yield from fields(each, seen)
        for key, each in shape.get("properties", {}).items():
            yield from (key, *(f"{key}.{below}" for below in fields(each, seen)))

    for path, methods in api["paths"].items():
        for method, about in methods.items():
            name = f"{method.upper()} {path.replace('/v1/default/banks/{bank}', 'B')}"
            status = min(about["responses"])
            yield f"{name} {status}"
            yield from (f"{name} ?{each['name']}" for each in about.get("parameters", []) if each["in"] == "query")
            for way, body in (("takes", about.get("requestBody", {})), ("gives", about["responses"][status])):
                yield from (
                    f"{name} {way} {each}"
                    for each in fields(body.get("content", {}).get("application/json", {}).get("schema", {}))
                )


def surface(wit):
    return {
        *python_names(),
        *commands(typer.main.get_command(cli.app), "$ afterwit"),
        *routes(create(wit).openapi()),
        *(f"mcp {name} {each}" for name in tools.TOOLS for each in tools.schema(name)["properties"]),
        *(f"setting {each}" for each in Settings.model_fields),
    }


# What a later release shows otherwise, because the earlier one was wrong to show it: where, and why.
CORRECTED = {
    "0.1.0": {
        r"facts.items.5.context|lessons.3(.versions.\d)?.topic": "A user's question is no topic. It is now `asked`.",
        r"(observations.items.1|why.1|why.16|why.16.sources.2|models.1.1.0).text|models.1.0.content": (
            "These quoted that question before the owner's answer."
        ),
        r"documents.items.4.digest": "It covered that question.",
        r"inbox.(items.[59].options.0|answered.1.options.1).(label|text)": "Our note quoted a user's question.",
        r"traces.4.review.overall_score": "Nothing had checked that run, so it has no score.",
        r"lessons.3.effect.(after|summary|change_high)": "These counted a run that nothing had checked.",
        r"stats.pending_operations": "One more job asks the owner for topics.",
    }
}


def still_holds(old, new, corrected, at=""):
    if any(re.fullmatch(place, at[1:]) for place in corrected):
        assert old != new, f"{at} is as it was"
    elif isinstance(old, dict):
        for name, value in old.items():
            still_holds(value, new[name], corrected, f"{at}.{name}")
    elif isinstance(old, list):
        for place, pair in enumerate(zip(old, new, strict=True)):
            still_holds(*pair, corrected, f"{at}.{place}")
    else:
        assert old == pytest.approx(new) if isinstance(old, float) else old == new, at


@pytest.mark.parametrize("release", RELEASES)
def test_its_names_flags_and_routes_are_all_there(release, lite):
    assert not set((HERE / f"{release}.txt").read_text(encoding="utf-8").splitlines()) - surface(lite._wit)


@pytest.mark.parametrize("release", RELEASES)
def test_its_database_opens_whole(release, db, monkeypatch):
    Path("old.db").write_bytes(gzip.decompress((HERE / f"{release}.db.gz").read_bytes()))
    kept = json.loads(gzip.decompress((HERE / f"{release}.json.gz").read_bytes()))
    monkeypatch.setattr(clock, "now", lambda: datetime.fromisoformat(kept["time"]))
    with Afterwit(db if "://" in db else "old.db", workers=0) as wit:
        if "://" in db:
            wit.import_bank("old.db")
        shown = views(bank := wit.bank("full"))
        shown["operations"] = [each for each in shown["operations"] if each["task_type"] != "topics"]
        order = [each["id"] for each in kept["views"]["inbox"]["items"]]  # the worst now come first
        shown["inbox"]["items"].sort(key=lambda each: order.index(each["id"]))
        still_holds(kept["views"], shown, CORRECTED.get(release, {}))
        assert bank.traces(finding="unchecked") and all(run.overall_score for run in bank.traces(faulty=False))
        assert wit.keys() and wit.audit() and "19:45" in bank.guidance("When does the pool close?").text
        drain(bank)
        assert bank.get_trace("waits").review and not wit.check().problems


def test_a_topic_that_0_1_0_took_from_a_user_still_matches_and_is_theirs_until_confirmed():
    Path("old.db").write_bytes(gzip.decompress((HERE / "0.1.0.db.gz").read_bytes()))
    with Afterwit("old.db", workers=0) as wit:
        drain(bank := wit.bank("full"))
        given = bank.guidance("How late is the pool open?"), bank.gate("How late is the pool open?", "Until 22:00.")
        assert "19:45" in given[0].text and given[1].status == "flagged" and "When does the pool" not in repr(given)
        [question] = (each for each in bank.inbox() if each.kind == "topic")
        assert bank.preview_erasure(user="guest-01").stays == {"lessons": [bank.lessons(status="approved")[0].id]}
        bank.answer(question.id, option="asked")
        assert "[When does the pool close?] 19:45" in bank.guidance("How late is the pool open?").text


def test_this_version_has_its_files():
    assert afterwit.__version__ in RELEASES, "run scripts/keep-release"


if __name__ == "__main__":
    base = HERE / afterwit.__version__
    if base.name in RELEASES:
        sys.exit(f"{base.name} has its files, and a release's never change. Raise the version first.")
    HERE.mkdir(exist_ok=True)
    with TemporaryDirectory() as folder, filled(f"{folder}/full.db") as made:
        with closing(sqlite3.connect(file := made.backup(f"{folder}/kept.db"))) as conn:
            empty = [name for name in schema.metadata.tables if not conn.execute(f"SELECT 1 FROM {name}").fetchone()]
        assert not empty, f"tests/everything.py makes no row of {empty}"
        Path(f"{base}.db.gz").write_bytes(gzip.compress(file.read_bytes()))
        Path(f"{base}.json.gz").write_bytes(
            gzip.compress(json.dumps({"time": clock.now().isoformat(), "views": views(made.bank("full"))}).encode())
        )
        Path(f"{base}.txt").write_text("\n".join(sorted(surface(made))) + "\n", encoding="utf-8")
