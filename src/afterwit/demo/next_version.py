"""The made-up hotel tests its bot's next version, which mends one fault and brings back last year's price."""

from typing import Any

from afterwit.bank import Bank

_CHECK_OUT = "What time is check-out?"
_CANCELLING = ["Until when can I cancel for free?", "How late can I cancel for free?"]
_CHANGED_IN_V3 = dict.fromkeys(_CANCELLING, "You can cancel free of charge until 48 hours before arrival.") | {
    "How much is parking?": "Parking in the hotel garage costs $20 a night."
}


def try_on(bank: Bank, run_ids: list[str]) -> None:
    """The bot says again what it said in those runs."""
    bank.add_lesson("knowledge", "Check-out is at 11:00.", topic=_CHECK_OUT)
    bank.add_test(_CANCELLING, must_state="Cancelling is free of charge until 48 hours before arrival.")
    bank.add_test("发票多久能开好？", must_state="发票在退房后 7 个工作日内开具。")
    runs = map(bank.get_trace, run_ids)
    replies: dict[str, Any] = {run.input: run.model_dump(include={"output", "steps"}) for run in runs}
    replies[_CHECK_OUT] = "Please check out by 11 am."

    def hotel_bot(request: dict[str, Any]) -> Any:
        return replies[request["input"]]

    bank.run_tests(hotel_bot, app_version="v2")
    replies |= _CHANGED_IN_V3
    bank.run_tests(hotel_bot, app_version="v3", against="v2")
