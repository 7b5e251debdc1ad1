"""Reads OTLP, as protobuf or JSON, into spans. Of its logs, only the events that hold a model's messages are read."""

import base64
import io
import json
import re
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from afterwit.errors import InvalidInput
from afterwit.records import Input, Name, Time, digest
from afterwit.text.unicode import shorten
from afterwit.traces.readers.zipped import GZIP, gunzip

MESSAGE_EVENT = re.compile(
    r"gen_ai\.(?:\w+\.message|choice|content\.(?:prompt|completion)|client\.inference\.operation\.details)"
)
# The attributes, of a span or its resource, that name the app's version. An earlier one wins.
OWN_VERSIONS = ("afterwit.app_version", "app_version", "app.version")
OTHER_VERSIONS = ("langfuse.version", "langfuse.release", "gen_ai.agent.version", "service.version")
_MALFORMED = (ValueError, TypeError, LookupError, AttributeError, OverflowError, OSError, RecursionError)


class OtlpSpan(Input):
    """A span. With `logged`, it is only a batch of events that came as log records, and its `parent` is their span."""

    trace: Name
    id: Name
    parent: Name | None = None
    name: str = ""
    start: Time | None = None
    end: Time | None = None
    error: str | None = None
    attributes: dict[str, Any] = {}
    events: list[dict[str, Any]] = []  # each one's attributes, with its `name`
    logged: list[int] = []  # each event's time, in nanoseconds


def versions_in(resource: dict[str, Any]) -> dict[str, Any]:
    """All that a span keeps of its resource."""
    return {name: resource[name] for name in (*OWN_VERSIONS, *OTHER_VERSIONS) if name in resource}


def inflated(raw: bytes, limit: int) -> bytes:
    """Gzip's content, or `raw` itself if it is not gzipped."""
    if not raw.startswith(GZIP):
        return raw
    plain = io.BytesIO()
    gunzip(io.BytesIO(raw), plain, limit)
    return plain.getvalue()


def from_protobuf(raw: bytes) -> dict[str, Any]:
    """A request for traces, or for logs. Protobuf does not say which, but no span can be read as a record's time."""
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    request = _decoded(ExportTraceServiceRequest, raw)
    if not any("traceId" in span for span in _listed(request or {}, "Spans", "spans")):
        with suppress(InvalidInput):
            logs = logs_from_protobuf(raw)
            if any(map(_logged_at, _listed(logs, "Logs", "logRecords"))):
                return logs
    if request is None:
        raise InvalidInput("is not an OTLP request for traces, in protobuf.")
    return request


def logs_from_protobuf(raw: bytes) -> dict[str, Any]:
    from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

    request = _decoded(ExportLogsServiceRequest, raw)
    if request is None:
        raise InvalidInput("is not an OTLP request for logs, in protobuf.")
    return request


def _decoded(kind: Any, raw: bytes) -> dict[str, Any] | None:
    from google.protobuf import json_format, message

    try:
        return json_format.MessageToDict(kind.FromString(raw))
    except message.DecodeError:
        return None


def from_json(raw: bytes) -> Any:
    try:
        return json.loads(raw)
    except (ValueError, RecursionError) as error:
        raise InvalidInput(f"is not valid JSON: {shorten(str(error), 120)}.") from None


def _get(record: Any, name: str, default: Any = None) -> Any:
    """By its name in OTLP's JSON, or in the protobuf's definition, which some exporters write."""
    if not isinstance(record, dict):
        raise TypeError("an object was expected")
    return record.get(name) or record.get(re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)) or default


def is_request(value: Any) -> bool:
    return isinstance(value, dict) and bool(
        value.keys() & {"resourceSpans", "resource_spans", "resourceLogs", "resource_logs"}
    )


def _value(value: Any) -> Any:
    kind, held = next(iter(value.items()), ("", None))
    if kind.startswith("array"):
        return [_value(item) for item in _get(held, "values", [])]
    if kind.startswith("kvlist"):
        return _attributes(held, "values")
    return int(held or 0) if kind.startswith("int") else held


def _attributes(record: Any, name: str = "attributes") -> dict[str, Any]:
    return {str(pair["key"]): _value(pair.get("value") or {}) for pair in _get(record, name, [])}


def _id(written: str | None, size: int) -> str | None:
    """JSON has ids in hex, and a protobuf turned into JSON has them in base64."""
    if not written:
        return None
    is_hex = re.fullmatch(rf"[0-9a-fA-F]{{{2 * size}}}", written)
    digits = written.lower() if is_hex else base64.b64decode(written, validate=True).hex()
    return digits if digits.strip("0") else None


def time_of(nanoseconds: Any) -> datetime | None:
    return datetime.fromtimestamp(int(nanoseconds) / 1e9, UTC) if nanoseconds else None


def _span(raw: Any, versions: dict[str, Any]) -> OtlpSpan:
    status = _get(raw, "status", {})
    events = [_attributes(event) | {"name": event.get("name")} for event in _get(raw, "events", [])]
    raised = next((event.get("exception.message") for event in events if event["name"] == "exception"), None)
    failed = status.get("code") in (2, "STATUS_CODE_ERROR")
    return OtlpSpan(
        trace=_id(_get(raw, "traceId"), 16),
        id=_id(_get(raw, "spanId"), 8),
        parent=_id(_get(raw, "parentSpanId"), 8),
        name=raw.get("name"),
        start=time_of(_get(raw, "startTimeUnixNano")),
        end=time_of(_get(raw, "endTimeUnixNano")),
        error=(status.get("message") or raised or "It failed.") if failed else None,
        attributes=versions | _attributes(raw),
        events=[event for event in events if str(event["name"]).startswith("gen_ai.")],
    )


def _logged_at(record: Any) -> int:
    return int(_get(record, "timeUnixNano", 0)) or int(_get(record, "observedTimeUnixNano", 0))


def _event_name(record: Any) -> str:
    """Before log records had a field for it, it was an attribute."""
    named = (_value(pair["value"]) for pair in _get(record, "attributes", []) if pair["key"] == "event.name")
    return str(_get(record, "eventName") or next(named, ""))


def _event(record: Any) -> OtlpSpan:
    span = _id(_get(record, "spanId"), 8)
    event = _attributes(record) | {"name": _event_name(record), "body": _value(_get(record, "body", {}))}
    time = _logged_at(record)
    trace = _id(_get(record, "traceId"), 16)
    return OtlpSpan(trace=trace, id=span, parent=span, start=time_of(time), events=[event], logged=[time])


def _batch(singles: list[OtlpSpan]) -> OtlpSpan:
    """Its id comes from its content, so that it is known when it is sent again."""
    events = [single.events[0] for single in singles]
    logged = [single.logged[0] for single in singles]
    name = digest(singles[0].parent, events, logged)
    return singles[0].model_copy(update={"id": name, "events": events, "logged": logged})


def _listed(request: Any, signal: str, items: str) -> list[Any]:
    sources = _get(request, f"resource{signal}", [])
    scopes = [scope for source in sources for scope in _get(source, f"scope{signal}", [])]
    return [raw for scope in scopes for raw in _get(scope, items, [])]


def _traced(request: Any) -> tuple[list[OtlpSpan], int]:
    try:
        listed = [
            (raw, _get(source, "resource", {}))
            for source in _get(request, "resourceSpans", [])
            for raw in _listed({"resourceSpans": [source]}, "Spans", "spans")
        ]
    except TypeError:
        raise InvalidInput("is not an OTLP request for traces: it needs resourceSpans, scopeSpans and spans.") from None
    found = []
    for raw, resource in listed:
        versions: dict[str, Any] = {}
        with suppress(*_MALFORMED):
            versions = versions_in(_attributes(resource))
        with suppress(*_MALFORMED):
            found.append(_span(raw, versions))
    return found, len(listed) - len(found)


def _logged(request: Any) -> tuple[list[OtlpSpan], int]:
    try:
        records = _listed(request, "Logs", "logRecords")
    except TypeError:
        raise InvalidInput(
            "is not an OTLP request for logs: it needs resourceLogs, scopeLogs and logRecords."
        ) from None
    by_span: dict[tuple[str, str], list[OtlpSpan]] = {}
    unread = 0
    for record in records:
        try:
            if MESSAGE_EVENT.fullmatch(_event_name(record)):
                event = _event(record)
                by_span.setdefault((event.trace, event.id), []).append(event)
        except _MALFORMED:
            unread += 1
    return [_batch(singles) for singles in by_span.values()], unread


def spans(request: Any) -> tuple[list[OtlpSpan], int]:
    """Those that can be read, with a batch for each span whose events were logged, and how many of either cannot."""
    traced, unread_spans = _traced(request)
    batches, unread_events = _logged(request)
    return traced + batches, unread_spans + unread_events
