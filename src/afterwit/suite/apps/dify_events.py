"""One run of a Dify app, put together from its stream of events."""

from dataclasses import dataclass, field
from typing import Any

from afterwit.records import as_text
from afterwit.traces.readers.messages import words
from afterwit.traces.readers.payloads import loaded, object_in

_TOOL_NODES = ("tool", "http-request")
_CALL = "CALL "  # starts the label of a tool's call, in the log of an agent node


@dataclass
class Run:
    is_workflow: bool
    answer: str = ""
    conversation: str = ""
    error: str = ""
    has_ended: bool = False
    is_paused: bool = False
    _is_agent: bool = False
    _told: dict[str, Any] = field(default_factory=dict)
    _steps: dict[tuple[Any, ...], dict[str, Any]] = field(default_factory=dict)  # a call is sent again as it goes on

    def reply(self) -> dict[str, Any]:
        return {"output": self.answer, "steps": list(self._steps.values()), **self._told}

    def read(self, event: dict[str, Any]) -> None:
        self.conversation = event.get("conversation_id") or self.conversation
        data = object_in(event.get("data"))
        text = as_text(event.get("answer"))
        match event.get("event"):
            case "agent_message":
                self._is_agent = True
                self.answer += text
            case "message":  # after an agent's pieces, it is the whole answer again
                self.answer = text if self._is_agent else self.answer + text
            case "message_replace":
                self.answer = text
            case "agent_thought":
                self._thought(event)
            case "agent_log":
                self._log(data)
            case "node_finished":
                self._node(data)
            case "message_end":
                self._message_end(object_in(event.get("metadata")))
            case "workflow_finished":
                self._workflow_end(data)
            case "workflow_paused" | "human_input_required":
                self.is_paused = True
            case "error":
                self.error = as_text(event.get("message") or event.get("code") or "error")

    def _thought(self, thought: dict[str, Any]) -> None:
        """Tools that were called together share one thought, which has their inputs and results by name."""
        for name in filter(None, as_text(thought.get("tool")).split(";")):
            call = {"input": _part(thought.get("tool_input"), name), "output": _part(thought.get("observation"), name)}
            self._steps[thought.get("id"), name] = {"kind": "tool", "name": name, **call}

    def _log(self, log: dict[str, Any]) -> None:
        label = as_text(log.get("label"))
        if label.startswith(_CALL):
            details = object_in(log.get("data"))
            details = object_in(details.get("output")) or details
            arguments = details.get("tool_call_input") or details.get("tool_call_args")
            call = {"input": arguments, "output": details.get("tool_response") or details.get("output")}
            step = {"kind": "tool", "name": label.removeprefix(_CALL), "error": log.get("error"), **call}
            self._steps[log.get("id"), label] = step

    def _node(self, node: dict[str, Any]) -> None:
        node_type, outputs = node.get("node_type"), object_in(node.get("outputs"))
        if node_type == "question-classifier":
            self._told["route"] = as_text(outputs.get("class_name"))[:500]
        elif node_type in (*_TOOL_NODES, "knowledge-retrieval"):
            kind = "tool" if node_type in _TOOL_NODES else "retrieval"
            call = {"input": node.get("inputs"), "output": outputs, "error": node.get("error")}
            self._steps[node.get("id"), node.get("title")] = {"kind": kind, "name": node.get("title"), **call}
        spent = object_in(node.get("execution_metadata"))
        if self.is_workflow and (cost := _dollars(spent)):
            self._told["cost"] = self._told.get("cost", 0) + cost

    def _message_end(self, metadata: dict[str, Any]) -> None:
        self.has_ended = True
        usage = object_in(metadata.get("usage"))
        self._told |= {"tokens": usage.get("total_tokens"), "cost": _dollars(usage)}

    def _workflow_end(self, run: dict[str, Any]) -> None:
        if run.get("status") in ("failed", "stopped"):
            self.error = as_text(run.get("error") or run["status"])
        if self.is_workflow:
            self.has_ended = True
            self.answer = words(run.get("outputs") or "", "assistant")
            self._told["tokens"] = run.get("total_tokens")


def _part(value: Any, tool: str) -> Any:
    return loaded(object_in(value).get(tool, value)) or None


def _dollars(usage: dict[str, Any]) -> float | None:
    """Dify gives 0 for a model whose price it does not know."""
    return (float(usage.get("total_price") or 0) or None) if usage.get("currency") == "USD" else None
