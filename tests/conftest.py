import gc
import os
import shutil
import uuid
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

import psycopg
import pytest
from helpers import Cli, Served
from sqlalchemy import make_url

from afterwit import Afterwit
from afterwit.judge.comparer import shared_comparer
from afterwit.judge.model import shared_judge
from afterwit.runtime import clock
from afterwit.settings import Settings
from afterwit.store.database import Database
from afterwit.testing import ScriptedModel

POSTGRES = os.environ.get("AFTERWIT_TEST_POSTGRES")
NO_POSTGRES = "PostgreSQL was not tested: set AFTERWIT_TEST_POSTGRES, or run scripts/with-postgres scripts/test"


def pytest_collection_finish():
    """What the imports made stays, so the collector need not walk it again and again."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def loaded_judge():
    """The gate does not wait for a download, so on a new machine the tests do."""
    lazy = shared_judge(Settings())
    lazy.get()
    shared_comparer(Settings()).get()
    return lazy


@pytest.fixture
def judge(loaded_judge):
    return loaded_judge.get() or pytest.skip(loaded_judge.problem)


@pytest.fixture(autouse=True)
def own_settings(monkeypatch, tmp_path):
    """The developer's own database, key and LLM stay out of the tests."""
    for name in list(os.environ):
        if name.startswith("AFTERWIT_") and name not in ("AFTERWIT_CACHE", "AFTERWIT_ENCODER", "AFTERWIT_JUDGE"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("AFTERWIT_DB", str(tmp_path / "default.db"))
    for kind in ("STATE", "CONFIG"):
        monkeypatch.setenv(f"XDG_{kind}_HOME", str(tmp_path / kind.lower()))
    monkeypatch.setenv("LANGUAGE", "en")
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def patience(monkeypatch):
    """Where the product goes on without a slow disk, a stall of the machine would fail a test."""
    monkeypatch.setattr("afterwit.server.routes.proxy._GUIDANCE_SECONDS", 60)
    monkeypatch.setattr("afterwit.store.deferred._PATIENCE", 15)


@pytest.fixture
def sqlite(tmp_path):
    return str(tmp_path / "test.db")


@pytest.fixture(scope="session")
def migrated_file(tmp_path_factory):
    Database(path := str(tmp_path_factory.mktemp("migrated") / "empty.db")).close()
    return path


@pytest.fixture
def open_wit(sqlite, migrated_file):
    """Copying a database is quicker than making its tables."""

    def make(db=sqlite, **options):
        if db == sqlite and not Path(db).exists():
            shutil.copy(migrated_file, db)
        return Afterwit(db, **options)

    return make


@contextmanager
def new_database(template="template0"):
    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(POSTGRES, autocommit=True) as conn:
        conn.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        yield make_url(POSTGRES).set(database=name).render_as_string(hide_password=False)
        conn.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(scope="session")
def migrated():
    """Copying a database is quicker than making its tables."""
    if not POSTGRES:
        pytest.skip(NO_POSTGRES)
    with new_database() as url:
        Database(url).close()
        yield make_url(url).database


@pytest.fixture
def postgres(request, migrated):
    with new_database("template0" if request.module.__name__ == "test_store" else migrated) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"])
def db(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def closing():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def wit(db, open_wit):
    """On each database."""
    with open_wit(db) as opened:
        yield opened


@pytest.fixture
def bank(wit):
    return wit.bank("test")


@pytest.fixture
def lite(open_wit):
    """A bank on SQLite alone, for what does not depend on the database."""
    with open_wit() as opened:
        yield opened.bank("test")


@pytest.fixture
def scripted(sqlite, closing, open_wit):
    """Makes a scripted model, and a bank that uses it. Unless `sample` says otherwise, the model reads every run."""

    def make(llm=None, db=sqlite, sample=1, workers=None, **scripts):
        model = closing(ScriptedModel(**scripts))
        wit = closing(open_wit(db, llm=model.settings | (llm or {}), workers=workers))
        wit._engine.warm(None)
        wit.bank("test").configure(review_sample=sample)
        return model, wit.bank("test")

    return make


@pytest.fixture
def later(monkeypatch):
    """Moves the clock on."""

    def move(**delta):
        before = clock.now
        monkeypatch.setattr(clock, "now", lambda: before() + timedelta(**delta))

    return move


@pytest.fixture
def cli(sqlite):
    return Cli(sqlite)


@pytest.fixture
def serve(sqlite, closing, open_wit):
    """Starts a real server on loopback, and gives a client for it."""
    return lambda db=sqlite, **options: closing(Served(closing(open_wit(db, **options))))
