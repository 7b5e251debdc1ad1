"""Langfuse's traces and observations. Its API names fields in camel case, and its bulk export with underscores."""

from typing import Any

from afterwit.records import as_text
from afterwit.traces.readers import fields
from afterwit.traces.readers.exports.pieces import Piece, Score, assembled, filled, records, scored
from afterwit.traces.readers.messages import read_messages
from afterwit.traces.readers.otlp import OtlpSpan, versions_in
from afterwit.traces.readers.payloads import Names, first, loaded, object_in

_TRACE = "-"  # the id of the span that stands for a trace itself
_MARKS = {"observations", "htmlPath", "html_path", "bookmarked", "projectId", "project_id", "release"}
_PLAIN_TYPES = ("span", "event", "chain")
# Langfuse takes any span that names a model for a generation.
_NO_GENERATIONS = ("invoke_agent", "create_agent", "execute_tool", "embeddings", "embedding", "agent", "chain", "tool")
_TELEMETRY = ("attributes", "resourceAttributes", "scope")  # what a span from OpenTelemetry leaves in the metadata
_LISTS = {"tags", "traceTags", "comments", "scores", "corrections", "observations", "input", "output", "metadata"}
_LISTS |= {"toolCallNames", "tool_call_names", "toolCalls", "tool_calls", "trace_tags", "label", "labels"}


def trace(record: dict[str, Any]) -> dict[str, Any] | None:
    """A trace with its observations inside it, beside it, or left out."""
    own = object_in(record.get("trace")) if "observations" in record else {}
    own = (
        own | {name: record[name] for name in ("observations", "scores", "label") if record.get(name)}
        if own
        else record
    )
    is_trace = {"id", "timestamp"} <= own.keys() and (own is not record or own.keys() & _MARKS)
    if not is_trace:
        return None
    name = as_text(own["id"])
    root = _span(own | {"id": _TRACE, "type": "chain", "startTime": own["timestamp"]}, name, {})
    pieces = [Piece(root, _about(own) | {"metadata": _metadata(own), "label": own.get("label")})]
    children = records(own.get("observations"))
    ids = {as_text(child.get("id")) for child in children}
    for child in children:
        span = _span(child, name, _attributes(child))
        span.parent = span.parent if span.parent in ids else _TRACE
        pieces.append(Piece(span, _about(child)))
    return assembled(pieces)


def observations(record: dict[str, Any]) -> list[Piece]:
    """One observation, or a list of them with their scores and no trace."""
    if _is_observation(record):
        return [_piece(record)]
    if "observations" not in record or record.get("trace") or "timestamp" in record:
        return []
    pieces = [_piece(child) for child in records(record["observations"]) if _is_observation(child)]
    scores: dict[str, list[dict[str, Any]]] = {}
    for score in records(record.get("scores")):
        scores.setdefault(as_text(filled(score, "traceId", "trace_id")), []).append(score)
    for piece in sorted(pieces, key=lambda piece: bool(piece.span.parent)):
        if own := scores.pop(piece.span.trace, []) + scores.pop("", []):
            piece.about.update(_about({"scores": own}))
    return pieces


def _is_observation(record: dict[str, Any]) -> bool:
    has_ids = record.get("id") and "type" in record and filled(record, "traceId", "trace_id")
    return bool(has_ids and filled(record, "startTime", "start_time"))


def _piece(record: dict[str, Any]) -> Piece:
    span = _span(record, filled(record, "traceId", "trace_id"), _attributes(record))
    return Piece(span, _about(record) | {"metadata": _metadata(record)})


def _span(record: dict[str, Any], trace_id: str, original: dict[str, Any]) -> OtlpSpan:
    given, returned = (_payload(record.get(name)) for name in ("input", "output"))
    # Langfuse has the messages whole, where flattened attributes are often cut short.
    superseded: Names = ("llm.input_messages", "gen_ai.prompt") if read_messages(given) else ()
    superseded += ("llm.output_messages", "gen_ai.completion") if read_messages(returned) else ()
    superseded += ("gen_ai.conversation.id",)  # which frameworks also give to a single reply
    attributes = {name: value for name, value in original.items() if not name.startswith(superseded)}
    own = {
        "openinference.span.kind": _kind(record, original),
        "input.value": given,
        "output.value": returned,
        "llm.model_name": filled(record, "model", "providedModelName", "provided_model_name"),
        "user.id": filled(record, "userId", "user_id"),
        "session.id": filled(record, "sessionId", "session_id"),
        "langfuse.version": None if _is_step(record) else filled(record, "version"),
        "langfuse.release": filled(record, "release"),
        **_usage(record),
    }
    error = filled(record, "statusMessage", "status_message") or "It failed."
    span = {
        "trace": trace_id,
        "id": record.get("id"),
        "parent": filled(record, "parentObservationId", "parent_observation_id"),
        "name": record.get("name"),
        "start": fields.time(loaded(filled(record, "startTime", "start_time"))),
        "end": fields.time(loaded(filled(record, "endTime", "end_time"))),
        "error": error if record.get("level") == "ERROR" else None,
        "attributes": attributes | {name: value for name, value in own.items() if value is not None},
    }
    return OtlpSpan.parse(span)


def _is_step(record: dict[str, Any]) -> bool:
    """A step's version is its own, and not the app's."""
    return bool(filled(record, "parentObservationId", "parent_observation_id"))


def _usage(record: dict[str, Any]) -> dict[str, Any]:
    if as_text(record.get("type")).lower() != "generation":
        return {}
    counts = object_in(filled(record, "usageDetails", "usage_details")) or object_in(record.get("usage"))
    costs = object_in(filled(record, "costDetails", "cost_details"))
    return {
        "llm.token_count.prompt": counts.get("input") or None,
        "llm.token_count.completion": counts.get("output") or None,
        "llm.cost.total": costs.get("total") or filled(record, "calculatedTotalCost", "totalCost") or None,
    }


def _payload(value: Any) -> Any:
    """Some SDKs log an absent value as its name."""
    return None if value in ("", "null", "None", "undefined") else value


def _kind(record: dict[str, Any], original: dict[str, Any]) -> str:
    kind = as_text(record.get("type")).lower() or "span"
    declared = as_text(first(original, "openinference.span.kind", "gen_ai.operation.name")).lower()
    if kind in _PLAIN_TYPES:
        return declared or ("tool" if first(original, "gen_ai.tool.name", "ai.toolCall.name") else kind)
    return declared if kind == "generation" and declared in _NO_GENERATIONS else kind


def _attributes(record: dict[str, Any]) -> dict[str, Any]:
    """Those of the span that the observation was made from."""
    metadata = object_in(record.get("metadata"))
    flat = {name.partition(".")[2]: value for name, value in metadata.items() if name.startswith("attributes.")}
    attributes = (
        versions_in(object_in(metadata.get("resourceAttributes"))) | object_in(metadata.get("attributes")) | flat
    )
    return {name: value for name, value in attributes.items() if name != "metadata"}


def _metadata(record: dict[str, Any]) -> dict[str, Any]:
    metadata = object_in(record.get("metadata"))
    return {name: value for name, value in metadata.items() if name.partition(".")[0] not in _TELEMETRY}


def _about(record: dict[str, Any]) -> dict[str, Any]:
    """Its scores. A correction is one whose text is what the answer should have been."""
    scores = _score_columns(record)
    corrected = None
    for score in [*records(record.get("scores")), *records(record.get("corrections"))]:
        kind = filled(score, "dataType", "data_type")
        text = first(score, "longStringValue", "long_string_value", "stringValue", "string_value")
        if kind == "CORRECTION":
            corrected = corrected if filled(score, "observationId", "observation_id") else text
        elif score.get("name"):
            value = text if text and kind not in ("NUMERIC", "BOOLEAN") else score.get("value")
            scores.append(Score(as_text(score["name"]), value, score.get("comment"), score.get("source") == "EVAL"))
    return scored(scores) | ({"expected": corrected} if corrected else {})


def _score_columns(record: dict[str, Any]) -> list[Score]:
    """An exported table has a column for each score's name, and a list of its values in each cell."""
    cells = {name: loaded(value) for name, value in record.items() if name not in _LISTS}
    lists = {name: values for name, values in cells.items() if isinstance(values, list) and values}
    return [Score(name, values[-1]) for name, values in lists.items() if isinstance(values[-1], str | int | float)]
