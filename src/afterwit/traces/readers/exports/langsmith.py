"""LangSmith's runs: one a row, or each with its `child_runs`."""

from typing import Any

from afterwit.records import as_text
from afterwit.runtime import limits
from afterwit.traces.readers import fields
from afterwit.traces.readers.exports.pieces import Piece, Score, filled, records, scored
from afterwit.traces.readers.otlp import OtlpSpan
from afterwit.traces.readers.payloads import first, object_in
from afterwit.traces.versions import stated

_OWN_METADATA = ("ls_", "langgraph_", "checkpoint_", "revision_id", "LANGSMITH_", "LANGCHAIN_", "usage_metadata")


def runs(record: dict[str, Any]) -> list[Piece]:
    if not (record.get("id") and record.get("run_type") and record.keys() & {"inputs", "outputs", "dotted_order"}):
        return []
    limits.nesting(record)
    return _pieces(record, _trace_id(record), filled(record, "parent_run_id"))


def _trace_id(run: dict[str, Any]) -> Any:
    """`dotted_order` is the path from the root, each run as its time, a Z and its id."""
    root = as_text(run.get("dotted_order")).partition(".")[0].partition("Z")[2]
    return filled(run, "trace_id") or root or filled(run, "parent_run_id") or run["id"]


def _pieces(run: dict[str, Any], trace_id: Any, parent: Any) -> list[Piece]:
    metadata = object_in(object_in(run.get("extra")).get("metadata")) or object_in(run.get("metadata"))
    is_tool = run.get("run_type") == "tool"
    given, returned = object_in(run.get("inputs")), object_in(run.get("outputs"))
    attributes = {
        "openinference.span.kind": run.get("run_type"),
        "input.value": _unboxed(given, "input") if is_tool else given or None,
        "output.value": _unboxed(returned, "output"),
        "llm.model_name": metadata.get("ls_model_name") if run.get("run_type") == "llm" else None,
        "llm.token_count.prompt": filled(run, "prompt_tokens") or None,
        "llm.token_count.completion": filled(run, "completion_tokens") or None,
        "llm.cost.total": filled(run, "total_cost") if run.get("run_type") == "llm" else None,
        "app_version": None if parent else stated.in_metadata(metadata),
        "service.version": metadata.get("revision_id"),
        "user.id": first(metadata, "user_id", "userId"),
        # A run's own `session_id` is its project.
        "session.id": first(metadata, "session_id", "thread_id", "conversation_id"),
    }
    span = {
        "trace": trace_id,
        "id": run.get("id"),
        "parent": parent,
        "name": run.get("name"),
        "start": fields.time(run.get("start_time")),
        "end": fields.time(run.get("end_time")),
        "error": as_text(filled(run, "error")) or None,
        "attributes": attributes,
    }
    about = scored(_scores(run))
    about["metadata"] = {name: value for name, value in metadata.items() if not name.startswith(_OWN_METADATA)}
    children = (_pieces(child, trace_id, run.get("id")) for child in records(run.get("child_runs")))
    return [Piece(OtlpSpan.parse(span), about), *(piece for pieces in children for piece in pieces)]


def _unboxed(values: dict[str, Any], name: str) -> Any:
    """Inputs and outputs must be objects, so any other value is put in one."""
    return values[name] if values.keys() == {name} else values or None


def _scores(run: dict[str, Any]) -> list[Score]:
    """Each key's feedback is summed up: numbers as their mean, and words as a count of each."""
    scores = []
    for name, summary in object_in(run.get("feedback_stats")).items():
        summary = object_in(summary)
        counts = {value: count for value, count in object_in(summary.get("values")).items() if isinstance(count, int)}
        commonest = max(counts, key=lambda value: counts[value], default=None)
        value = commonest if summary.get("avg") is None else summary["avg"]
        comments = summary.get("comments")
        comment = as_text(comments[-1]) if isinstance(comments, list) and comments else None
        if value is not None:
            scores.append(Score(name, value, comment))
    return scores
