"""A bank's settings."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, get_args
from zoneinfo import available_timezones

from fastapi import Response

from afterwit.bank import internal
from afterwit.bank.alerts import AlertKind
from afterwit.bank.types import Config
from afterwit.errors import InvalidInput
from afterwit.server.console.visit import Done, Visit, Way, screen
from afterwit.text import secrets


@dataclass(frozen=True)
class Field:
    """A setting as a form has it. A dot in its name reaches into another setting.

    A `list` has an item on each line, and `words` may also have commas between them. `ticks` are some of its `choices`.
    """

    name: str
    kind: Literal["text", "long", "number", "percent", "switch", "choice", "zone", "list", "words", "ticks", "pairs"]
    choices: tuple[str, ...] = ()

    def shown(self, values: dict[str, Any]) -> str:
        value = values[self.name]
        if self.kind == "pairs":
            return "\n".join(f"{name}: {text}" for name, text in value.items())
        if self.kind in ("list", "words"):
            return "\n".join(value)
        if self.kind == "ticks":
            return "\n".join(choice for choice in self.choices if choice in value)
        if self.kind == "switch":
            return "on" if value else ""
        if value is None:
            return ""
        return f"{value * 100:g}" if self.kind == "percent" else str(value)

    def sent(self, v: Visit) -> str:
        if self.kind == "ticks":
            return "\n".join(choice for choice in self.choices if v[f"{self.name}-{choice}"])
        return v[self.name].strip()

    def read(self, v: Visit, before: str) -> Any:
        text = self.sent(v)
        lines = [line.strip() for line in text.split("\n") if line.strip()]
        if self.kind == "pairs":
            return _pairs(v, lines)
        if self.kind == "words":  # one that was stored with its comma keeps it
            split = ([line] if line in before.split("\n") else re.split("[,，、;；]", line) for line in lines)
            return list(dict.fromkeys(word.strip() for words in split for word in words if word.strip()))
        if self.kind in ("list", "ticks"):
            return lines
        if self.kind == "switch":
            return bool(text)
        if self.kind == "percent" and text:
            try:
                return float(text) / 100
            except ValueError:
                raise InvalidInput(v.t("“{text}” is not a number.", "“{text}”不是数字。", text=text)) from None
        return text or None


def _pairs(v: Visit, lines: list[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for line in lines:
        at = min((line.index(colon) for colon in ":：" if colon in line), default=0)
        if not at:
            raise InvalidInput(v.t("Write “{line}” as name: text.", "请把“{line}”写成“名称: 内容”。", line=line))
        name = "_".join(line[:at].replace("-", " ").split())
        if name in pairs:
            english = "Two lines are named “{name}”, so one would be lost. Give each a name of its own."
            raise InvalidInput(v.t(english, "有两行都叫“{name}”，其中一行会丢失。请分别起不同的名称。", name=name))
        pairs[name] = line[at + 1 :].strip()
    return pairs


@cache
def _zones() -> list[str]:
    """Those that are named for a place."""
    return ["UTC", *sorted(name for name in available_timezones() if "/" in name and not name.startswith("Etc/"))]


_TRAIT = tuple("12345")
SECTIONS = {
    "gate": [
        Field("gate_mode", "choice", ("cascade", "always", "local", "inline")),
        Field("gate_skipping", "choice", ("earned", "fixed")),
        Field("gate_recall", "percent"),
        Field("gate_audit", "percent"),
        Field("gate_shadow", "switch"),
        Field("gate_fallback", "long"),
        Field("gate_keywords", "words"),
        Field("gate_topics", "list"),
        Field("gate_routes", "words"),
        Field("gate_sample", "percent"),
        Field("gate_banned_words", "words"),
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
        Field("branches", "words"),
    ],
    "alerts": [Field(f"alerts.{kind}", "switch") for kind in get_args(AlertKind)],
    "disposition": [
        Field("reflect_mission", "long"),
        *(Field(f"disposition_{trait}", "choice", _TRAIT) for trait in ("skepticism", "literalism", "empathy")),
        Field("language", "choice", ("", "en", "zh")),
    ],
    "defense": [
        Field("memory_defense.action", "choice", ("off", "redact", "block")),
        Field("memory_defense.allow", "ticks", tuple(reversed(secrets.KINDS))),
        Field("memory_defense.patterns", "pairs"),
    ],
    "budgets": [
        Field("daily_tokens", "number"),
        Field("gate_share", "percent"),
        Field("daily_questions", "number"),
        Field("lesson_tokens", "number"),
    ],
    "general": [Field("name", "text"), Field("timezone", "zone"), Field("trace_days", "number")],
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


def _gates_nothing(values: dict[str, Any]) -> bool:
    return values["gate_sample"] == 0 and not any(values[f"gate_{name}"] for name in ("keywords", "topics", "routes"))


@screen("settings")
def settings(v: Visit) -> Response:
    section = v.get("section", *SECTIONS)
    values = _values(v.config)
    shown = {"fields": SECTIONS[section], "values": values, "zones": _zones(), "gates_nothing": _gates_nothing(values)}
    return v.show("settings", section=section, **shown)


@settings.admin_action
def save(v: Visit) -> Done:
    """Only what was changed on this page is stored. The rest goes on following its default, or another's change."""
    fields, values = SECTIONS[v.get("section", *SECTIONS)], _values(v.config)
    before = {field.name: v.form.get(f"was-{field.name}", field.shown(values)) for field in fields}
    changed = [field for field in fields if field.sent(v) != before[field.name].strip()]
    changes = {field.name: field.read(v, before[field.name]) for field in changed}
    if _gates_nothing(values | changes) and not _gates_nothing(values) and not v["gate_nothing"]:
        v.ways = [Way("gate_nothing", "yes", v.t("Turn the gate off", "关闭把关"))]
        english = "Not saved. With a sample of 0% and no keywords, topics or routes, no draft is checked."
        english += " Empty the sample to check them all."
        raise InvalidInput(
            v.t(english, "尚未保存。抽样为 0% 且没有关键词、话题或路由时，不会检查任何草稿。清空抽样即检查全部。")
        )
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
