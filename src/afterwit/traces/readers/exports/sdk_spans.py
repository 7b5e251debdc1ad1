"""Spans as OpenTelemetry's Python SDK prints them, one object for each."""

from typing import Any

from afterwit.traces.readers import times
from afterwit.traces.readers.exports.pieces import Piece
from afterwit.traces.readers.otlp import OtlpSpan, versions_in
from afterwit.traces.readers.payloads import object_in, objects_in


def spans(record: dict[str, Any]) -> list[Piece]:
    ids = record.get("context")
    if not isinstance(ids, dict) or not {"trace_id", "span_id"} <= ids.keys() or "attributes" not in record:
        return []
    resource = object_in(record.get("resource"))
    status = object_in(record.get("status"))
    has_failed = status.get("status_code") == "ERROR"
    events = [
        {**object_in(event.get("attributes")), "name": event.get("name")} for event in objects_in(record.get("events"))
    ]
    fields = {
        "trace": _bare(ids["trace_id"]),
        "id": _bare(ids["span_id"]),
        "parent": _bare(record.get("parent_id")),
        "name": record.get("name"),
        "start": times.time(record.get("start_time")),
        "end": times.time(record.get("end_time")),
        "error": (status.get("description") or "It failed.") if has_failed else None,
        "attributes": versions_in(object_in(resource.get("attributes")) or resource) | object_in(record["attributes"]),
        "events": [event for event in events if isinstance(event["name"], str)],
    }
    return [Piece(OtlpSpan.parse(fields), {})]


def _bare(name: Any) -> Any:
    """As OTLP has it, so that the same run merges whichever way it came."""
    return name.removeprefix("0x") if isinstance(name, str) else name
