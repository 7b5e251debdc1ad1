"""Fills a bank from the example log, through the same calls that an app would make. All of it is made up."""

import json
from datetime import timedelta
from importlib.resources import files

from afterwit.bank import Bank, internal
from afterwit.demo import next_version
from afterwit.runtime import clock

_RUNS_OF_V1 = 8
_OUT_OF_DATE = "Check-out is at 12:00. Leave your key card at the front desk."  # a lesson says 11:00


def fill(bank: Bank) -> None:
    """Filling it again changes nothing."""
    if bank.configure().made_up:
        return
    here = files("afterwit.demo")
    runs = [json.loads(line) for line in (here / "made-up-hotel.jsonl").read_text(encoding="utf-8").splitlines()]
    references = dict.fromkeys(passage for run in runs for passage in run.get("context", []))
    bank.retain("\n\n".join(references), document_id="guest-guide")
    last_year = clock.now() - timedelta(days=365)
    bank.retain("Parking in the hotel garage costs $20 a night.", document_id="last-year's-prices", timestamp=last_year)
    bank.retain(_OUT_OF_DATE, document_id="leaving-the-hotel", timestamp="unset")
    for number, run in enumerate(runs, 1):
        if "answer" in run:
            bank.gate(run["question"], run["answer"], context=run.get("context"), user=run["user"], trace_id=run["id"])
        # The log has no times, and a chart needs some.
        time = clock.now() - timedelta(days=6) * (1 - number / len(runs))
        bank.submit(run | {"time": time.isoformat(), "app_version": "v1" if number <= _RUNS_OF_V1 else "v2"})
    bank.create_mental_model("Prices", "What do breakfast and parking cost?")
    bank.configure(name="Larkspur Hotel", made_up=True)
    internal.drain(bank)
    next_version.try_on(bank, [run["id"] for run in runs])
    internal.drain(bank)
