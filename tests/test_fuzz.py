"""Our own parsers on mangled input: each gives a result or a clear refusal, and soon. `scripts/fuzz` runs it longer."""

import io
import json
import os
import random
import time
from contextlib import suppress
from datetime import date
from pathlib import Path

import pytest
from helpers import EXAMPLE, ROOT

from afterwit import InvalidInput
from afterwit.integrations.coding import transcripts
from afterwit.judge import claims
from afterwit.memory.retain import files, splitter
from afterwit.memory.retain.items import Item
from afterwit.packs import registry
from afterwit.runtime import limits
from afterwit.server.console import display
from afterwit.text import commits, figures, propositions, secrets
from afterwit.text.dates import named_days
from afterwit.text.unicode import clean
from afterwit.traces.readers import logs

ROUNDS = int(os.environ.get("AFTERWIT_TEST_FUZZ", 150))
PIECES = [
    *"\"'{}[]<>,:;|\\/#*-.%$¥ \n\r\t\0\ufeff😀²٣〇",
    *("null", "-1", "1e999", "9" * 400, "0000", "2月30日", "31/12/9999", "[]", "{}", '""', "true", "万", "\ud800"),
]
PROSE = "From 3 May 2026 the fee is $1,250.50, 15% off until next Friday at 19:30. "
PROSE += "上周三下午退款两万三千元，订单 LK-20417。"
SPAN = {
    "traceId": "ab" * 16,
    "spanId": "cd" * 8,
    "startTimeUnixNano": "1",
    "attributes": [
        {"key": "input.value", "value": {"stringValue": "Hi"}},
        {"key": "openinference.span.kind", "value": {"stringValue": "LLM"}},
    ],
}
CALL = {"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": "make"}}
LINES = [
    {"type": "user", "message": {"content": "Fix it."}},
    {"message": {"content": [CALL, {"type": "tool_result", "tool_use_id": "1", "content": "x"}]}},
]


def log(text):
    logs.load(io.BytesIO(text.encode(errors="surrogatepass")))


def transcript(text):
    (path := Path("t.jsonl")).write_bytes(text.encode(errors="surrogatepass"))
    transcripts.read(path, "codex", "s")


def prose(text):
    text = clean(text)
    figures.figures(text), named_days(text, date(2026, 1, 31)), propositions.read(text), secrets.find(text)
    claims.claims(text), commits.kind(commits.gist(commits.plain(text), 300)), display.markdown(text)


PARSERS = {
    "jsonl": (log, "\n".join(EXAMPLE.read_text(encoding="utf-8").splitlines()[3:5])),
    "csv": (log, '问题,回答,time,rating\n"多久？","14 天,\n好",2026-03-01 14:30,like\n'),
    "otlp": (log, json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [SPAN]}]}]})),
    "resume": (
        lambda text: registry.read(registry.find("resume"), clean(text)),
        (ROOT / "examples/made-up-resume.md").read_text(encoding="utf-8"),
    ),
    "html": (
        lambda text: files.read("a.html", clean(text).encode()),
        "<h1>Fees</h1><table><tr><td>a<td>&amp;5</table><ul><li>b</ul>",
    ),
    "document": (
        lambda text: splitter.split([Item.parse({"content": text})]),
        f"# Fees\n\nUser: 多少？\nBot [10:01]: {PROSE}\n|a|b|\n|-|-|\n|1|2|",
    ),
    "prose": (prose, PROSE),
    "transcript": (transcript, "\n".join(map(json.dumps, LINES))),
    "nesting": (lambda text: limits.json_nesting(clean(text).encode()), '{"a": ["\\"[", {}]}' * 40),
}


def mangled(text, chance):
    for _ in range(chance.randint(1, 3)):
        start = chance.randrange(len(text) + 1)
        end = start + chance.choice([0, 0, 1, 3, 20])
        new = chance.choice([chance.choice(PIECES), "", text[start:end] * 300, chance.choice(PIECES) * 300])
        text = text[:start] + new + text[end:]
    return text


def with_a_wrong_value(text, chance):
    """Still JSON, so that it gets past the first reader."""
    lines = [json.loads(each) for each in text.splitlines()]
    holder, key = lines, chance.randrange(len(lines))
    while isinstance(value := holder[key], dict | list) and value and chance.random() < 0.85:
        holder, key = value, chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
    holder[key] = chance.choice([None, 1, -1e308, 10**30, True, "", "x", [], {}, [None], [[1]], {"type": []}])
    return "\n".join(map(json.dumps, lines))


@pytest.mark.parametrize("name", PARSERS)
def test_it_reads_or_refuses(name):
    (parse, sample), chance = PARSERS[name], random.Random(name)
    with suppress(InvalidInput):
        parse(sample)
    for number in range(ROUNDS):
        text = (with_a_wrong_value if number % 2 and name in ("jsonl", "otlp", "transcript") else mangled)(
            sample, chance
        )
        started = time.thread_time()
        with suppress(InvalidInput):
            parse(text)
        assert time.thread_time() - started < 5, text[:300]


@pytest.mark.parametrize("piece", ["-1", "1 ", "的"])
def test_a_dump_of_data_is_not_read_as_a_sentence(piece):
    assert not propositions.read(f"The fee is {piece * 50_000} $5.").values
