"""The tables as they are today. A change here needs a migration, and a test holds the two together.

A table's `info` tells erasure what to do with a row that loses a source (see `provenance`).
"""

from typing import Any

from sqlalchemy import text, true
from sqlalchemy.schema import Column, ForeignKey, Index, MetaData, PrimaryKeyConstraint, Table, UniqueConstraint
from sqlalchemy.types import JSON, BigInteger, Boolean, Date, Double, Integer, Text

from afterwit.store.types import Serial, UtcTime, Vector

metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)


def _required(name: str, kind: Any, **options: Any) -> Column[Any]:
    return Column(name, kind, nullable=False, **options)


def _parent(name: str, table: str, **options: Any) -> Column[int]:
    return Column(name, Serial, ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False, **options)


def _partial_index(name: str, where: str, *columns: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


def _table(name: str, *items: Any, **options: Any) -> Table:
    return Table(name, metadata, *items, **options)


def _records(name: str, *items: Any, **info: Any) -> Table:
    """Rows of one bank. Their numbers are never reused, so a stale reference finds nothing."""
    key = Column("id", Serial, primary_key=True)
    return _table(name, key, _parent("bank", "banks"), *items, sqlite_autoincrement=True, info=info)


banks = _table(
    "banks",
    Column("id", Serial, primary_key=True),
    _required("name", Text, unique=True),
    _required("config", JSON),
    Column("encoder", Text),  # the model for which every fact has a vector, or a job to make one
    _required("salt", Text),  # for the pseudonyms of redacted ids
    # So that a process can tell that its copy of the index is stale, and whether adding to it will do.
    _required("version", BigInteger),
    _required("removals", BigInteger),
    _required("created_at", UtcTime),
    sqlite_autoincrement=True,
)

provenance = _table(
    "provenance",
    _parent("bank", "banks", primary_key=True),
    Column("source_kind", Text, primary_key=True),
    Column("source", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("record", Serial, primary_key=True),
    Index(None, "kind", "record"),
    sqlite_with_rowid=False,
)

jobs = _records(
    "jobs",
    _required("name", Text),
    _required("kind", Text),
    _required("key", Text),
    _required("payload", JSON),
    _required("status", Text),
    _required("priority", Integer),  # of those that are due, the lowest goes first
    _required("attempts", Integer),
    _required("faults", Integer),  # attempts that it ended itself, by a bug or a crash
    _required("run_at", UtcTime),  # when a pending job is due, or a running one's lease lapses
    Column("error", Text),
    _required("created_at", UtcTime),
    Column("finished_at", UtcTime),
    Column("counts", JSON(none_as_null=True)),  # of what it did
    _required("lapses", Integer, server_default="0"),  # attempts whose worker died, for whatever reason
    UniqueConstraint("bank", "name"),
    Index(None, "status", "bank", "priority", "id"),
    Index(None, "bank", "key", "status"),
)

keys = _table(
    "keys",
    Column("name", Text, primary_key=True),
    _required("label", Text),
    _required("digest", Text),
    _required("role", Text),
    Column("banks", JSON(none_as_null=True)),  # their names, or null for all
    _required("per_minute", Integer),
    _required("minute", BigInteger),  # the one in which `used` requests have been handed out to nodes
    _required("used", Integer),
    _required("created_at", UtcTime),
    Column("revoked_at", UtcTime),
    Column("read_runs", Boolean, nullable=False, server_default=true()),
)

# What has ended, for as long as something could bring it back: a session, or an erased user. A key is a digest.
tombstones = _table(
    "tombstones",
    Column("key", Text, primary_key=True),
    _required("time", UtcTime),
    _required("until", UtcTime),
)

# It outlives its bank, so it holds nothing of a user's.
audit = _table(
    "audit",
    Column("id", Serial, primary_key=True),
    Column("bank_name", Text),
    _required("time", UtcTime),
    _required("actor", Text),
    _required("action", Text),
    _required("details", JSON),
    Index(None, "bank_name", "id"),
    sqlite_autoincrement=True,
)

# Models

llm_calls = _records(
    "llm_calls",
    _required("role", Text),
    _required("model", Text),
    _required("input_tokens", Integer),
    _required("output_tokens", Integer),
    Column("cost", Double),
    _required("seconds", Double),
    _required("failed", Boolean),
    _required("time", UtcTime),
    Index(None, "bank", "time"),
)

spend = _table(
    "spend",
    _parent("bank", "banks", primary_key=True),
    Column("day", Date, primary_key=True),
    _required("tokens", BigInteger),
    _required("background_tokens", BigInteger),
)

quirks = _table("quirks", Column("endpoint", Text, primary_key=True), _required("quirks", JSON))

# Memory

documents = _records(
    "documents",
    _required("name", Text),
    _required("text", Text),
    Column("original", Text),  # as it was sent, if that was messages in a JSON text
    _required("digest", Text),  # of its latest write
    _required("tags", JSON),
    _required("metadata", JSON),
    _required("created_at", UtcTime),
    _required("updated_at", UtcTime),
    Column("parts", JSON(none_as_null=True)),  # the start, end and tags of each stretch of its text
    UniqueConstraint("bank", "name"),
)

# Some documents of a retain that is too large for one transaction, until its job has written them.
intakes = _records(
    "intakes",
    _required("job", Text),
    _required("time", UtcTime),
    _required("documents", JSON),  # their names
    Column("contents", JSON(none_as_null=True)),  # each one's items, until they are written
    Index(None, "bank", "job", "id"),
)

facts = _records(
    "facts",
    _required("name", Text, unique=True),
    _required("version", BigInteger),  # the bank's, when this row last changed
    _parent("document", "documents", index=True),
    _required("start", Integer),
    _required("end", Integer),
    _required("text", Text),
    _required("digest", Text),  # tells a passage that is sent again
    Column("context", Text),
    Column("section", Text),  # the headings over it
    Column("speaker", Text),
    Column("role", Text),
    _required("type", Text),
    _required("authority", Text),
    _required("owners", JSON),  # the users or conversations that it is private to
    _required("private", Boolean),
    _required("tags", JSON),
    _required("metadata", JSON),
    _required("entities", JSON),
    _required("links", JSON),  # a cause and its effect share one
    Column("said_at", UtcTime),
    Column("occurred_start", UtcTime),
    Column("occurred_end", UtcTime),
    _required("stored_at", UtcTime),
    Column("edited_at", UtcTime),
    Column("invalid", Text),  # why the owner set it aside
    Column("passage", Serial),  # the one that an LLM extracted it from
    _required("extracted", Boolean),  # whether the extractor has read it
    _required("consolidated", Boolean),  # whether its statements have been made
    # For ranking
    Column("previous", Serial),  # the turn before
    _required("position", Integer),  # in its dialogue, from 1; 0 if it is no turn
    _required("asks", Integer),  # 1 if it holds a question, and 2 if it ends on one
    _required("term_count", Integer),
    _required("token_count", Integer),
    _required("tag_count", Integer),
    Column("cue", Text),  # its lesson's, by which it is found. Never shown
    Column("lineage", JSON(none_as_null=True)),  # what its sentences said before, and since when they stand
    Index(None, "bank", "id"),
    Index(None, "bank", "version"),
    Index(None, "bank", "consolidated", "id"),
)

# The inverted index. A term is a word, or a tag, an owner, an entity or a cause behind its mark (see `postings`).
postings = _table(
    "postings",
    _required("bank", Serial),
    _required("term", Text().with_variant(Text(collation="C"), "postgresql")),
    _parent("fact", "facts", index=True),
    _required("count", Integer),
    # With the count, so that a word's list is read from the index alone.
    PrimaryKeyConstraint("bank", "term", "fact", postgresql_include=["count"]),
    sqlite_with_rowid=False,
)

vectors = _records(
    "vectors",
    _parent("fact", "facts", unique=True),
    _required("model", Text),
    _required("vector", Vector),
    Index(None, "bank", "model", "id"),
)

# One row for each approval. What is only proposed lives in its question.
lessons = _records(
    "lessons",
    _required("name", Text, unique=True),
    _required("family", Text, index=True),  # the name of the first of its duplicates
    _required("kind", Text),
    _required("status", Text),
    _required("versions", JSON),  # what it has said, the current one last
    Column("question", Text, index=True),
    Column("cluster", Serial, index=True),
    _required("by", Text),
    _required("created_at", UtcTime),
    _required("approved_at", UtcTime),
    Column("retired_at", UtcTime),
    _required("changed_at", UtcTime),
    Index(None, "bank", "status"),
)

# A user's question, by which a lesson is matched until it has a topic. It stays that user's.
cues = _records("cues", _required("lesson", Serial, unique=True), _required("text", Text))

# A lesson's evidence, from a run that has passed the retention period.
kept_quotes = _records(
    "kept_quotes", _required("question", Text), _required("body", JSON), Index(None, "bank", "question")
)

# Beliefs

# A sentence of a fact. It holds no text of its own.
statements = _records(
    "statements",
    _parent("fact", "facts", index=True),
    _required("passage", Serial, index=True),  # its fact, or the passage that that was extracted from
    _required("start", Integer),
    _required("end", Integer),
    Column("time", UtcTime),  # from when it holds
    _required("scheduled", Boolean),  # whether it names that time itself
    _required("judged", Boolean),  # false while an LLM has yet to compare it
    Column("observation", Serial, index=True),
    Index(None, "bank", "judged", "id"),
)

# Statements can bear on each other only if they share a key, which is a hash of their subject and audience.
subjects = _table(
    "subjects",
    Column("key", BigInteger, primary_key=True, autoincrement=False),
    Column("time", BigInteger, primary_key=True),
    _parent("statement", "statements", primary_key=True, index=True),
    sqlite_with_rowid=False,
)

# What an LLM or the owner has said of two statements. What rules can tell is not stored.
links = _table(
    "links",
    _parent("statement", "statements", primary_key=True),
    _parent("other", "statements", primary_key=True, index=True),
    _required("kind", Text),
    _required("by", Text),
)

observations = _records(
    "observations",
    _required("name", Text, unique=True),
    _required("line", Serial, index=True),  # shared by those on one subject
    _required("fact", Serial),  # whose wording it has
    Column("text", Text),
    Column("tags", JSON(none_as_null=True)),
    _required("authority", Text),
    _required("proof", Integer),
    _required("dissent", Integer),  # the proof of those that dispute it
    _required("ruled", Boolean),  # whether it is an answer of the owner's
    _required("notable", Boolean),  # whether it says more than its one fact does
    _required("valid_from", UtcTime),
    Column("valid_until", UtcTime),
    Column("successor", Text),
    Column("successor_fact", Text),
    _required("rivals", JSON),
    _required("updated_at", UtcTime),
    Index(None, "bank", "id"),
    Index(None, "bank", "dissent"),
    _partial_index("ix_observations_blank", "text IS NULL", "bank"),
    Index(None, "bank", "ruled", "line"),
    again=("consolidate", "bank"),
    quotes=("text", "tags"),
)

mental_models = _records(
    "mental_models",
    _required("name", Text),
    _required("title", Text),
    _required("query", Text),
    _required("tags", JSON),
    _required("audience", Text),  # a hash of the user or conversation that it is about, or empty
    _required("max_tokens", Integer),
    _required("trigger", JSON),
    _required("page", Boolean),
    Column("folder", Text),
    Column("answer", Serial),  # its current one, which erasure may have taken
    Column("evidence", Text),  # a digest of what that was written from
    _required("stale", Boolean),
    Column("error", Text),
    Column("failed_at", UtcTime),
    _required("created_at", UtcTime),
    UniqueConstraint("bank", "name"),
    Index(None, "bank", "audience"),
)

answers = _records(
    "answers",
    _required("model", Serial, index=True),
    _required("body", JSON),
    _required("created_at", UtcTime),
    again=("refresh", "model"),
)

folders = _records(
    "folders",
    _required("name", Text, unique=True),
    _required("title", Text),
    Column("parent", Text),
    Index(None, "bank"),
)

directives = _records(
    "directives",
    _required("name", Text, unique=True),
    _required("body", JSON),
    _required("created_at", UtcTime),
    _required("updated_at", UtcTime),
    Index(None, "bank"),
)

# Traces, and what is made of them

traces = _records(
    "traces",
    _required("name", Text),
    _required("time", UtcTime),  # of the run
    Column("user", Text),
    _required("body", JSON),
    _required("given", JSON),
    Column("conversation", Text),
    _required("guided", Boolean),  # whether the app asked for guidance
    _required("submitted", Boolean),  # false while only guidance or the gate has seen the run
    _required("version", Integer),
    Column("rating", Text),
    Column("comment", Text),
    _required("created_at", UtcTime),
    Column("writers", JSON(none_as_null=True)),  # who gave each field of its body
    Column("app_version", Text),  # as given, or else worked out
    Index(None, "bank", "app_version", "time"),
    Index(None, "bank", "id"),
    Index(None, "bank", "conversation"),
    Index(None, "bank", "time", "id"),
    Index(None, "bank", "user"),
    Index(None, "bank", "rating"),
)

# A version of the app that no caller named, and what its runs are known by. It holds no text of a prompt.
fingerprints = _records(
    "fingerprints", _required("name", Text), _required("body", JSON), UniqueConstraint("bank", "name")
)

# What a reviewed run can be found by: its words, and what its review found behind a mark (see `review.listing`).
trace_terms = _table(
    "trace_terms",
    Column("bank", Serial, primary_key=True),
    Column("term", Text().with_variant(Text(collation="C"), "postgresql"), primary_key=True),
    _parent("trace", "traces", primary_key=True, index=True),
    sqlite_with_rowid=False,
)

# When each way in was last used.
contacts = _table(
    "contacts",
    _parent("bank", "banks", primary_key=True),
    Column("way", Text, primary_key=True),
    _required("time", UtcTime),
)

# OpenTelemetry's, from which a trace is put together again whenever one more arrives.
spans = _records(
    "spans",
    _required("trace", Text),
    _required("name", Text),
    _required("body", JSON),
    UniqueConstraint("bank", "trace", "name"),
)

# What has passed between a bank and another program. It holds no text.
synced = _records(
    "synced",
    _required("kind", Text),  # with a digest of where
    _required("theirs", Text),
    _required("ours", Text),
    _required("digest", Text),
    UniqueConstraint("bank", "kind", "theirs"),
)

aliases = _table(
    "aliases",
    _parent("bank", "banks", primary_key=True),
    Column("alias", Text, primary_key=True),
    _parent("trace", "traces", index=True),
)

verdicts = _records(
    "verdicts",
    _required("trace", Text),  # its public id, which outlives a merge as an alias
    _required("digest", Text),  # of all that it depends on, or empty if it may not be given again
    _required("question", Text),
    _required("draft", Text),
    _required("status", Text),
    _required("result", JSON),
    Column("rejection", Text),  # its public id, if a fault was found
    _required("private", Boolean),  # whether it drew on a user's own data
    Column("reason_holds", Boolean),
    Column("revision_better", Boolean),
    Column("marked_at", UtcTime),
    _required("created_at", UtcTime),
    Column("grounds", Text),  # a digest of the evidence on which the reviewer accepted it, if it did
    Index(None, "bank", "digest"),
    Index(None, "bank", "grounds"),
    Index(None, "bank", "trace"),
    Index(None, "bank", "rejection", "marked_at"),
    Index(None, "bank", "marked_at"),
    Index(None, "bank", "status", "created_at"),
)

# A draft's local risk, beside the reviewer's verdict or why there is none.
gradings = _records(
    "gradings",
    _required("models", Text),  # a digest of the judge, the reviewer and the rules
    Column("risk", Double),  # none if the judge did not read all of it
    Column("spared", Text),
    Column("faulty", Boolean),
    _required("tokens", Integer),
    Column("audit", JSON(none_as_null=True)),  # the call, while it waits to be reviewed in the background
    Column("verdict", Serial),  # that call's
    _required("created_at", UtcTime),
    Index(None, "bank", "models", "id"),
    Index(None, "bank", "created_at"),
    quotes=("audit",),
)

# What those have earned.
cascades = _records(
    "cascades",
    _required("models", Text),
    Column("since", Serial),  # the first grading that counts
    Column("cause", Text),  # why it last started again
    Column("threshold", Double),
    _required("recall", Double),  # that the threshold was worked out for
    _required("faults", Integer),
    _required("unlearned", Integer),  # gradings since then
    UniqueConstraint("bank", "models"),
)

# What a mark says of one claim.
precedents = _records(
    "precedents",
    _required("origin", Text),  # a rejection's id, or a finding's with its trace's
    _required("body", JSON),
    Index(None, "bank", "origin"),
)

reviews = _records(
    "reviews",
    _required("trace", Serial, unique=True),
    _required("version", Integer),
    _required("status", Text),
    _required("result", JSON),
    Column("reading", JSON(none_as_null=True)),  # the LLM's, so that a review can be made again without it
    Column("score", Integer),
    _required("time", UtcTime),  # of the run
    _required("created_at", UtcTime),
    Column("weight", Double),  # how many runs it stands for as a random one: 0 if it was not drawn
    Index(None, "bank", "time", "score"),
    _partial_index("ix_reviews_drawn", "weight > 0", "bank", "time"),
    Index(None, "bank", "status", "time"),
    again=("review", "trace"),
)

# A person's word on a finding.
marks = _records(
    "marks",
    _required("trace", Serial, index=True),
    _required("finding", Text),
    _required("type", Text),
    Column("step", Text),
    _required("holds", Boolean),
    Column("correction", Text),
    _required("marked_at", UtcTime),
    Column("quote", Text),  # of a fault that a person reported, and no check had found
    Column("question", Text, index=True),  # whose answer was that the app was right
    Index(None, "bank", "id"),
)

suggestions = _records(
    "suggestions",
    _required("review", Serial, index=True),
    _required("key", Text),
    _required("text", Text),
    Column("conflict", Text),
    _required("trace", Text),
    _required("time", UtcTime),
    Index(None, "bank", "key", "trace", "time"),
    Index(None, "bank", "time"),
)

# Which lessons bore on which runs.
uses = _table(
    "uses",
    _parent("lesson", "lessons", primary_key=True),
    _parent("review", "reviews", primary_key=True, index=True),
)

clusters = _records(
    "clusters",
    _required("name", Text, unique=True),
    _required("cause", Text),
    Column("model", Text),
    Column("centre", Vector),
    Column("terms", JSON),
    _required("size", Integer),  # in runs
    _required("users", Integer),  # those that have an id
    _required("anonymous", Integer),  # the runs that name no user
    _required("guided", Boolean),  # whether the app asked for guidance in any of its runs
    _required("changed", BigInteger),  # grows with each change to a centre in the bank
    Index(None, "bank", "cause"),
    Index(None, "bank", "changed"),
    again=("cluster", "id"),
    quotes=("centre", "terms"),
)

findings = _records(
    "findings",
    _required("review", Serial, index=True),
    _required("trace", Serial, index=True),
    Column("cluster", Serial),
    Column("user", Text),
    _required("time", UtcTime),  # of the run
    _required("body", JSON),
    Column("model", Text),
    Column("vector", Vector),  # of its topic, so that a cluster can be derived again with no encoder
    Index(None, "cluster", "id"),
    Index(None, "cluster", "user"),
    Index(None, "cluster", "time", "review"),
    Index(None, "bank", "time", "cluster", "trace"),
)

# What an LLM made of a cluster.
proposals = _records(
    "proposals",
    _required("cluster", Serial, index=True),
    _required("size", Integer),  # the cluster's, at the time
    _required("body", JSON),
    again=("cluster", "cluster"),
)

replays = _records(
    "replays",
    _required("question", Text),
    _required("digest", Text),  # of the lesson that was tried
    _required("result", JSON),
    Column("users", Integer),  # its question's, at the time
    Index(None, "bank", "question"),
)

evaluations = _records(
    "evaluations",
    _required("source", Text),
    _required("result", JSON),
    Index(None, "bank", "source"),
)

alerts = _records(
    "alerts",
    _required("name", Text, unique=True),
    _required("kind", Text),
    _required("subject", Text),  # what it is about. Only one alert on a subject is open
    _required("body", JSON),  # holds nothing of a user's
    _required("opened_at", UtcTime),
    Column("closed_at", UtcTime),
    Index(None, "bank", "kind", "subject"),
    Index(None, "bank", "closed_at"),
)

# Fixes

# What a run was given and what it drew on, as digests (see `fixes.run_index`).
trace_keys = _table(
    "trace_keys",
    Column("bank", Serial, primary_key=True),
    Column("key", Text, primary_key=True),
    _parent("trace", "traces", primary_key=True, index=True),
    _required("asker", Text),  # a digest of its user, or else of its conversation or its id
    sqlite_with_rowid=False,
)

# What the models made of one answer of the owner's, one wrong answer or one logged passage.
leads = _records(
    "leads",
    _required("origin", Text),
    _required("body", JSON),
    UniqueConstraint("bank", "origin"),
    again=("fixes", "bank"),
)

fixes = _records(
    "fixes",
    _required("name", Text),
    _required("kind", Text),
    _required("status", Text),
    _required("users", Integer),
    _required("documents", JSON),  # their names
    _required("trail", JSON),  # digests, by which it is known again
    Column("body", JSON(none_as_null=True)),
    _required("opened_at", UtcTime),
    Column("closed_at", UtcTime),
    UniqueConstraint("bank", "name"),
    again=("fixes", "bank"),
    quotes=("body",),
)

# The suite

tests = _records(
    "tests",
    _required("name", Text),
    _required("source", Text),
    _required("origin", Text),  # names what it was made from, so that it is made once
    _required("body", JSON),  # what it demands, as its source has it
    _required("edit", JSON),  # the owner's changes to that
    _required("status", Text),
    _required("settled_at", UtcTime),  # when its right answer was given
    _required("created_at", UtcTime),
    UniqueConstraint("bank", "name"),
    UniqueConstraint("bank", "origin"),
)

# One way in which a test's question was put. It stays its user's.
wordings = _records(
    "wordings",
    _required("test", Serial, index=True),
    _required("name", Text),
    _required("body", JSON),
    _required("status", Text),
)

test_runs = _records(
    "test_runs",
    _required("name", Text, unique=True),
    Column("app_version", Text),
    _required("status", Text),
    _required("body", JSON),  # holds nothing of a user's
    _required("created_at", UtcTime),
    _required("active_at", UtcTime),  # of its last answer
    Index(None, "bank", "active_at"),
)

# One answer of the app's in a test run, with its mark.
attempts = _records(
    "attempts",
    _required("run", Serial, index=True),
    _required("test", Serial, index=True),
    _required("body", JSON),
    Column("exchange", Text, index=True),  # a digest of the question and the answer
)

# What an agent has asked. Its question goes with it.
asks = _records(
    "asks",
    Column("trace", Text),  # the id that its agent gave, whether or not that run is stored
    Column("user", Text),
    Column("action", JSON(none_as_null=True)),  # as it is to be shown
    Column("digest", Text),  # of the action that may be taken
    Column("outcome", Text),
    _required("resumed", Boolean),
    Index(None, "bank", "trace"),
)

cases = _records(
    "cases",
    _required("name", Text),
    _required("pack", Text),
    _required("source", JSON),  # the document and the goal as they came
    _required("decisions", JSON),
    _required("memo", JSON),  # what models have said of it
    _required("view", JSON),  # what follows from those
    _required("created_at", UtcTime),
    UniqueConstraint("bank", "name"),
)

# All that the inbox's order and budget read, so that counting it need not touch a question's body.
_INBOX_COLUMNS = ("bank", "status", "kind", "harm", "rank", "users", "pace", "expires_at", "minor", "held_at")
questions = _records(
    "questions",
    _required("name", Text, unique=True),
    _required("subject", Text),
    _required("kind", Text),
    _required("rank", Integer),  # of its level
    _required("harm", Integer, server_default="1"),  # the place of its fault's severity, the highest first
    _required("pace", Double, server_default="0"),  # the higher, the more of its fault's runs are recent
    Column("ask", Serial, ForeignKey("asks.id", ondelete="CASCADE"), index=True),
    Column("in_case", Serial, ForeignKey("cases.id", ondelete="CASCADE"), index=True),
    Column("expires_at", UtcTime),
    Column("unread", Text),  # why its last answer could not be read
    _required("announced", Boolean),
    _required("status", Text),
    _required("users", Integer),
    Column("body", JSON(none_as_null=True)),
    _required("proposes", Boolean),  # whether one of its options is a proposed lesson
    Column("edit", JSON(none_as_null=True)),  # the owner's changes to that lesson
    _required("minor", Boolean),  # whether a busy inbox leaves it waiting
    Column("held_by", Text, index=True),  # a newer lesson that may have answered it
    Column("held_at", UtcTime),
    Column("answer", JSON(none_as_null=True)),
    _required("created_at", UtcTime),
    Column("answered_at", UtcTime),
    UniqueConstraint("bank", "subject"),
    Index(None, "bank", "status", "users"),
    _partial_index("ix_questions_shown", "body IS NOT NULL", *_INBOX_COLUMNS),
    Index(None, "bank", "answered_at"),
    quotes=("body",),
)
