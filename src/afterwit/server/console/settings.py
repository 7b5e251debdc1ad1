"""A bank's settings, its jobs, and when each integration was last heard from."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from fastapi import Response

from afterwit.bank import internal
from afterwit.bank.alerts import AlertKind
from afterwit.bank.types import Config, Way
from afterwit.errors import InvalidInput
from afterwit.server.console.visit import PER_PAGE, Done, Visit, screen


@dataclass(frozen=True)
class Field:
    """A setting as a form has it. A dot in its name reaches into another setting."""

    name: str
    kind: Literal["text", "long", "number", "percent", "switch", "choice", "list", "pairs"]
    choices: tuple[str, ...] = ()

    def shown(self, values: dict[str, Any]) -> str:
        value = values[self.name]
        if self.kind == "pairs":
            return "\n".join(f"{name}: {text}" for name, text in value.items())
        if self.kind == "list":
            return "\n".join(value)
        if self.kind == "switch":
            return "on" if value else ""
        if value is None:
            return ""
        return f"{value * 100:g}" if self.kind == "percent" else str(value)

    def read(self, v: Visit) -> Any:
        text = v[self.name].strip()
        lines = [line.strip() for line in text.split("\n") if line.strip()]
        if self.kind == "pairs":
            return dict(_pair(v, line) for line in lines)
        if self.kind == "list":
            return lines
        if self.kind == "switch":
            return bool(text)
        if self.kind == "percent" and text:
            try:
                return float(text) / 100
            except ValueError:
                raise InvalidInput(v.t("“{text}” is not a number.", "“{text}”不是数字。", text=text)) from None
        return text or None


def _pair(v: Visit, line: str) -> tuple[str, str]:
    at = min((line.index(colon) for colon in ":：" if colon in line), default=0)
    if not at:
        raise InvalidInput(v.t("Write “{line}” as name: text.", "请把“{line}”写成“名称: 内容”。", line=line))
    return "_".join(line[:at].replace("-", " ").split()), line[at + 1 :].strip()


_TRAIT = tuple("12345")
SECTIONS = {
    "gate": [
        Field("gate_mode", "choice", ("cascade", "always", "local", "inline")),
        Field("gate_skipping", "choice", ("earned", "fixed")),
        Field("gate_recall", "percent"),
        Field("gate_audit", "percent"),
        Field("gate_shadow", "switch"),
        Field("gate_fallback", "long"),
        Field("gate_keywords", "list"),
        Field("gate_topics", "list"),
        Field("gate_routes", "list"),
        Field("gate_sample", "percent"),
        Field("gate_banned_words", "list"),
        Field("gate_patterns", "pairs"),
        Field("gate_over_promises", "switch"),
        Field("gate_credentials", "choice", ("block", "flag", "allow")),
        Field("proxy_stream", "choice", ("hold", "live")),
    ],
    "review": [
        Field("review_sample", "percent"),
        Field("review_floor", "number"),
        Field("review_confidence", "number"),
        Field("review_dimensions", "pairs"),
        Field("auto_replay", "switch"),
        Field("auto_knowledge", "switch"),
        Field("branches", "list"),
    ],
    "alerts": [Field(f"alerts.{kind}", "switch") for kind in get_args(AlertKind)],
    "disposition": [
        Field("reflect_mission", "long"),
        *(Field(f"disposition_{trait}", "choice", _TRAIT) for trait in ("skepticism", "literalism", "empathy")),
        Field("language", "choice", ("", "en", "zh")),
    ],
    "defense": [
        Field("memory_defense.action", "choice", ("off", "redact", "block")),
        Field("memory_defense.allow", "list"),
        Field("memory_defense.patterns", "pairs"),
    ],
    "budgets": [
        Field("daily_tokens", "number"),
        Field("gate_share", "percent"),
        Field("daily_questions", "number"),
        Field("lesson_tokens", "number"),
    ],
    "general": [Field("name", "text"), Field("timezone", "text"), Field("trace_days", "number")],
}


def _values(config: Config) -> dict[str, Any]:
    defense = config.memory_defense
    action = defense.rules[0].action if defense.enabled and defense.rules else "off"
    return config.model_dump() | {
        "review_dimensions": internal.rubric.dimensions(config, handoffs=True),
        "memory_defense.action": "off" if action == "allow" else action,
        "memory_defense.allow": defense.allow,
        "memory_defense.patterns": defense.patterns,
        **{f"alerts.{kind}": kind not in config.alerts_off for kind in get_args(AlertKind)},
    }


@screen("settings")
def settings(v: Visit) -> Response:
    section = v.get("section", *SECTIONS)
    return v.show("settings", section=section, fields=SECTIONS[section], values=_values(v.config))


@settings.admin_action
def save(v: Visit) -> Done:
    """Only what was changed on this page is stored. The rest goes on following its default, or another's change."""
    fields, values = SECTIONS[v.get("section", *SECTIONS)], _values(v.config)
    before = {field.name: v.form.get(f"was-{field.name}", field.shown(values)) for field in fields}
    changes = {field.name: field.read(v) for field in fields if v[field.name].strip() != before[field.name].strip()}
    if "review_dimensions" in changes:
        changes["review_dimensions"] = internal.rubric.overrides(changes["review_dimensions"])
    if fields is SECTIONS["defense"]:
        action, allow, patterns = ((values | changes)[field.name] for field in fields)
        rules = {} if action == "off" else {"rules": [{"action": action}]}
        changes = {"memory_defense": {"enabled": action != "off", "allow": allow, "patterns": patterns, **rules}}
    if fields is SECTIONS["alerts"]:
        switches = values | changes
        changes = {"alerts_off": [kind for kind in get_args(AlertKind) if not switches[f"alerts.{kind}"]]}
    try:
        v.bank.configure(**changes)
    except InvalidInput as error:  # named as the page names it
        message = v.problem(str(error))
        for field in fields:
            if str(error).startswith(field.name):
                raise InvalidInput(message.replace(field.name, v.word("settings", field.name), 1)) from None
        raise
    return Done("saved")


@screen("status")
def status(v: Visit) -> Response:
    shown: Any = v.get("jobs", "failed", "pending", "processing")
    jobs = v.bank.operations(status=shown, limit=PER_PAGE + 1, offset=v.paged["offset"])
    more = len(jobs) > PER_PAGE
    return v.show("status", stats=v.bank.stats(), shown=shown, jobs=jobs[:PER_PAGE], more=more, ways=get_args(Way))


@status.admin_action
def retry(v: Visit) -> Done:
    v.bank.retry(v["about"])
    return Done("retrying")


@status.admin_action
def cancel(v: Visit) -> Done:
    v.bank.cancel(v["about"])
    return Done("cancelled")
