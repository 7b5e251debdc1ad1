"""Days and ranges, against the specs of microsoft/Recognizers-Text (MIT)."""

import hashlib
import json
from datetime import date, timedelta
from pathlib import Path

from afterwit.text.dates import Days, named_days
from afterwit.text.dates.periods import shift
from benchmarks.measure import show


def held_out(spec: dict) -> bool:
    """The other three quarters were read while the rules were written."""
    return hashlib.md5(spec["Input"].encode()).digest()[-1] % 4 == 3


def agrees(ours: Days, value: dict, exact: bool) -> bool:
    if "value" in value:
        day = date.fromisoformat(value["value"])
        return ours[:2] == (day, day + timedelta(1))
    start, end = (
        date.fromisoformat(value.get("start", "0001-01-01")),
        date.fromisoformat(value.get("end", "9999-12-31")),
    )
    if ours[:2] == (start, end) or exact:
        return ours[:2] == (start, end)
    # The specs take a named end as a point: "from May to July" ends as July starts, and "after 3 May" starts with it.
    if value["timex"].startswith("(") and ours.start == start and end != date.max:
        return ours.end in [shift(end, 1, grain) for grain in ("day", "month", "quarter", "year")]
    day = timedelta(1)
    open_ended = {"until": (start, end != date.max and end + day), "after": (start + day, end)}
    return ours[:2] == open_ended.get(value.get("Mod", ""))


def cases(specs: list[dict]):
    """Each day or range that a spec resolves, with what we find in its sentence."""
    for spec in specs:
        today = date.fromisoformat(spec.get("Context", {}).get("ReferenceDateTime", "2020-01-01")[:10])
        for result in spec["Results"]:
            values = (result.get("Resolution") or {}).get("values", [])
            values = [each for each in values if each.get("value") != "not resolved"]
            if values and result.get("TypeName") in ("datetimeV2.date", "datetimeV2.daterange"):
                yield spec, result, values, named_days(spec["Input"], today)


def run(data: Path) -> None:
    for language in ("english", "chinese"):
        specs = json.loads((data / f"time/{language}.json").read_text(encoding="utf-8-sig"))
        scored = list(cases([spec for spec in specs if held_out(spec)]))
        right, exact = (
            sum(any(agrees(ours, value, exact) for ours in found for value in values) for _, _, values, found in scored)
            for exact in (False, True)
        )
        show(f"{language}: right, of {len(scored)} held out", f"{right / len(scored):.3f}", "0.90")
        show(f"{language}: with the specs' own end points", f"{exact / len(scored):.3f}")
        empty = [spec for spec in specs if held_out(spec) and not spec["Results"]]
        found = sum(bool(named_days(spec["Input"], date(2020, 1, 1))) for spec in empty)
        show(f"{language}: a date found in a spec that has none", f"{found} of {len(empty)}")
