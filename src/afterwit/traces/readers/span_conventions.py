"""What a span says, in the OpenInference, GenAI and OpenLLMetry conventions, and in Dify's use of them."""

from typing import Any

from afterwit.records import as_text
from afterwit.runtime.cached import cached_property
from afterwit.traces.readers import parts, span_events
from afterwit.traces.readers.messages import Chat, read_messages, words
from afterwit.traces.readers.otlp import OtlpSpan
from afterwit.traces.readers.payloads import first, loaded, object_in, objects_in
from afterwit.traces.record import Kind

_KINDS: dict[str, Kind] = {"tool": "tool", "execute_tool": "tool", "http-request": "tool"}
_KINDS |= dict.fromkeys(("llm", "chat", "completion", "text_completion", "generate_content", "generation"), "llm")
_KINDS |= dict.fromkeys(("retriever", "retrieval", "knowledge-retrieval"), "retrieval")
_ASSOCIATED = "traceloop.association.properties."
_ENTITY_NAMES = {"tool": "gen_ai.tool.name", "agent": "gen_ai.agent.name"}
_DEPTH = 12  # parts of a flattened attribute's name


class SpanFields:
    def __init__(self, span: OtlpSpan) -> None:
        self.span = span
        self._attributes = span_events.attributes(span) | span.attributes
        if entity := _ENTITY_NAMES.get(as_text(self.get("traceloop.span.kind"))):
            self._attributes.setdefault(entity, self.get("traceloop.entity.name"))
        self.metadata = self._under(_ASSOCIATED) | object_in(self.get("metadata"))

    def get(self, *names: str) -> Any:
        return next((self._attributes[name] for name in names if self._attributes.get(name) not in (None, "")), None)

    @cached_property
    def operation(self) -> str:
        named = self.get("openinference.span.kind", "gen_ai.operation.name", "gen_ai.span.kind", "llm.request.type")
        named = named or self.get("traceloop.span.kind")
        node = self.metadata.get("node_type") or self.get("node.type")
        if as_text(node) in _KINDS:
            return as_text(node)
        if named:
            return as_text(named).lower()
        if self.get("gen_ai.tool.name"):
            return "tool"
        return "llm" if self.get("gen_ai.request.model") or span_events.about_messages(self.span) else ""

    @property
    def kind(self) -> Kind:
        return _KINDS.get(self.operation, "other")

    @property
    def is_whole_run(self) -> bool:
        """Dify sends this span last, under a root that says little."""
        return self.metadata.get("trace_entity_type") in ("workflow", "message")

    @property
    def agent(self) -> str | None:
        named = self.get("gen_ai.agent.name", "agent.name", "agent_name")
        return as_text(named) or (self.span.name if self.operation == "agent" else None)

    @cached_property
    def input(self) -> Any:
        names = ("gen_ai.tool.call.arguments", "tool_arguments", "input.value", "gen_ai.retrieval.query.text")
        return self._value(names, "traceloop.entity.input", "gen_ai.input.messages")

    @cached_property
    def output(self) -> Any:
        names = ("gen_ai.tool.call.result", "tool_response", "output.value", "final_result")
        return self._value(names, "traceloop.entity.output", "gen_ai.output.messages")

    def _value(self, names: tuple[str, ...], entity: str, messages: str) -> Any:
        if (value := self.get(*names)) is not None:
            return loaded(value)
        if (value := self.get(entity)) is not None:
            return _without_call(loaded(value))
        return loaded(self.get(messages)) if self.kind == "other" else None  # an agent's or a workflow's

    @cached_property
    def sent(self) -> Chat:
        """The messages that a model was given."""
        flattened = self._listed("llm.input_messages", "message") or self._listed("gen_ai.prompt")
        accounts = [
            read_messages(flattened),
            read_messages(self.get("gen_ai.input.messages")),
            span_events.sent(self.span),
            read_messages(self.input),
        ]
        # An SDK keeps only so many attributes of a span, and cuts long ones, so one account may be incomplete.
        chat = max(accounts, key=len) or span_events.as_chat(self.get("gen_ai.prompt"), "user")
        instructions = parts.text(loaded(self.get("gen_ai.system_instructions")))
        system = {"role": "system", "content": instructions}
        return [system, *chat] if instructions and system not in chat else chat

    @cached_property
    def replied(self) -> Chat:
        """The messages that it gave back."""
        flattened = self._listed("llm.output_messages", "message") or self._listed("gen_ai.completion")
        return (
            read_messages([{"role": "assistant"} | message for message in flattened])
            or read_messages(self.get("gen_ai.output.messages"))
            or span_events.replied(self.span)
            or read_messages(self.output)
            or span_events.as_chat(self.get("gen_ai.completion"), "assistant")
        )

    @cached_property
    def completion(self) -> str:
        if not self.replied:
            return words(self.output, "assistant")
        said = (message["content"] for message in reversed(self.replied) if message["role"] == "assistant")
        return next((text for text in said if text.strip()), "")

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The definitions of those that a model was offered."""
        schemas = [loaded(tool.get("json_schema")) for tool in self._listed("llm.tools", "tool")]
        functions = self._listed("llm.request.functions")
        offered = (
            objects_in(schemas)
            or objects_in(loaded(self.get("gen_ai.tool.definitions")))
            or [function | {"parameters": loaded(function.get("parameters"))} for function in functions]
        )
        request = object_in(self.input) if self.kind == "llm" else {}
        return offered or objects_in(request.get("tools"))

    @property
    def listed_documents(self) -> list[dict[str, Any]]:
        """OpenInference's, each with its `id` and `metadata`."""
        return [document for document in self._listed("retrieval.documents", "document") if "content" in document]

    @property
    def documents(self) -> Any:
        listed = [document["content"] for document in self.listed_documents]
        output = loaded(self.get("gen_ai.retrieval.documents")) or self.output
        return listed or (output.get("result", output.get("documents", output)) if isinstance(output, dict) else output)

    @property
    def usage(self) -> dict[str, Any] | None:
        read = self.get("llm.token_count.prompt", "gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens")
        written = self.get("llm.token_count.completion", "gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens")
        counts = {"input_tokens": read, "output_tokens": written, "cost": self.get("llm.cost.total")}
        return {name: count for name, count in counts.items() if count is not None} or None

    @property
    def names(self) -> dict[str, Any]:
        """Whose run it is, and what else it is known as."""
        user = self.get("user.id", "enduser.id", "gen_ai.user.id", "langfuse.user.id")
        conversation = self.metadata.get("conversation_id") or self.get("session.id", "gen_ai.conversation.id")
        found = {
            "user": user or self.metadata.get("user_id") or self.metadata.get("end_user_id"),
            "end_user": self.metadata.get("end_user_id"),
            "conversation": conversation or self.get(f"{_ASSOCIATED}session_id", f"{_ASSOCIATED}chat_id"),
            "run": self.metadata.get("workflow_run_id"),
            "message": self.metadata.get("message_id"),
            "own": self.get("afterwit.trace_id"),
        }
        return {name: as_text(value)[:500] for name, value in found.items() if as_text(value).strip()}

    def _under(self, prefix: str) -> dict[str, Any]:
        return {name.removeprefix(prefix): value for name, value in self._attributes.items() if name.startswith(prefix)}

    def _listed(self, prefix: str, wrapper: str = "") -> list[dict[str, Any]]:
        """The records that were flattened into attributes such as prefix.0.wrapper.role."""
        flat = self._under(f"{prefix}.")
        numbered = {name: value for name, value in flat.items() if name.partition(".")[0].isdecimal()}
        return [object_in(item.get(wrapper)) or item for item in objects_in(_nested(numbered, 0))]


def _nested(flat: dict[str, Any], depth: int) -> Any:
    """Dotted names as the records and lists that they stand for."""
    if "" in flat or depth > _DEPTH:
        return flat.get("")
    groups: dict[str, dict[str, Any]] = {}
    for name, value in flat.items():
        head, _, rest = name.partition(".")
        groups.setdefault(head, {})[rest] = value
    record = {head: _nested(group, depth + 1) for head, group in groups.items()}
    if all(head.isdecimal() for head in record):
        return [record[head] for head in sorted(record, key=lambda head: (len(head), head))]
    return record


def _without_call(value: Any) -> Any:
    """OpenLLMetry records a function's whole call, or a LangChain callback's, around the value that matters."""
    if not isinstance(value, dict) or "kwargs" not in value:
        return value
    match value:
        case {"args": [], "kwargs": named}:
            return named
        case {"args": [only], "kwargs": named} if not named:
            return only
    return loaded(first(value, "inputs", "input_str", "outputs", "output")) or value
