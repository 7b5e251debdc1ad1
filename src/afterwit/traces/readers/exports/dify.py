"""Dify's messages and workflow runs."""

from typing import Any

from afterwit.traces.readers.exports.pieces import filled, records
from afterwit.traces.readers.messages import words
from afterwit.traces.readers.payloads import loaded
from afterwit.traces.versions import stated


def message(record: dict[str, Any]) -> dict[str, Any] | None:
    """From `export-app-messages`, or from the Service API's messages."""
    is_turn = {"query", "answer", "conversation_id"} <= record.keys()
    if not (is_turn and record.keys() & {"retriever_resources", "inputs", "agent_thoughts"}):
        return None
    marks = records(record.get("feedback")) or records(record.get("feedbacks"))
    sources = [source for source in records(record.get("retriever_resources")) if source.get("content")]
    rated = next((mark for mark in marks if mark.get("from_source") != "admin"), next(iter(marks), {}))
    steps = []
    for thought in records(record.get("agent_thoughts")):
        if thought.get("tool"):
            call = {"input": loaded(thought.get("tool_input")), "output": loaded(thought.get("observation"))}
            steps.append({"kind": "tool", "name": thought["tool"], **call})
    return {
        "id": filled(record, "message_id", "id"),
        "aliases": [run] if (run := record.get("workflow_run_id")) else [],
        "input": record["query"],
        "output": record["answer"],
        "context": [source["content"] for source in sources],
        "sources": sources,
        "steps": steps + ([{"name": "app", "error": record["error"]}] if record.get("error") else []),
        "user": filled(record, "user", "from_end_user_id"),
        "conversation": record["conversation_id"],
        "time": record.get("created_at"),
        "rating": rated.get("rating"),
        "comment": rated.get("content"),
        "metadata": next(iter(records(record.get("inputs"))), {}),
        "label": record.get("label"),
    }


def workflow_run(record: dict[str, Any]) -> dict[str, Any] | None:
    """A workflow's run, which says nothing of its nodes."""
    if not {"workflow_id", "inputs", "outputs"} <= record.keys():
        return None
    inputs = next(iter(records(record["inputs"])), {})
    own = {name: value for name, value in inputs.items() if not name.startswith("sys.") or name == "sys.query"}
    return {
        "id": record.get("id"),
        "input": words(own, "user"),
        "output": words(record["outputs"], "assistant"),
        "steps": [{"name": "workflow", "error": record["error"]}] if record.get("error") else [],
        "user": inputs.get("sys.user_id"),
        "app_version": stated.name_of(filled(record, "version", "workflow_id")),  # each published one has its own id
        "time": record.get("created_at"),
    }
