"""Beliefs follow what pages really change, and keep what was said before."""

import itertools

import pytest
from helpers import drain, file_bytes, texts

from afterwit.testing import extracted, fact

FIVE, TEN = (f"Refunds reach your card within {days} business days." for days in (5, 10))
SHIPPING = {
    "en": ("Standard shipping costs ${}.", "Orders over ${} ship free."),
    "zh": ("标准运费是{}元。", "订单满{}元包邮。"),
}


def page(name, text, dated="unset"):
    return {"content": text, "document_id": name, "timestamp": dated, "metadata": {"source": name, "format": "md"}}


def tell(bank, *items):
    bank.retain(list(items))
    drain(bank)


def held(bank, **options):
    return sorted(texts(bank.observations(**options)))


def history(bank, words):
    [belief] = bank.observations(words)
    return [(event.kind, event.quote) for event in belief.history]


@pytest.mark.parametrize(
    ("said", "old", "new", "asked"),
    [
        ("Refunds are paid within {} days.", "14", "7", "When are refunds paid?"),
        ("The shop is open from {}, Monday to Saturday.", "9:00 to 18:00", "10:00 to 19:00", "When is the shop open?"),
        ("退款在{}天内到账。", "14", "7", "退款多久到账？"),
        ("门店周一至周六的营业时间是{}。", "9:00至18:00", "10:00至19:00", "门店的营业时间是几点？"),
    ],
)
def test_failure_67_a_change_is_followed(lite, said, old, new, asked):
    old, new = said.format(old), said.format(new)
    tell(lite, old)
    tell(lite, new)
    assert history(lite, None) == [("replaced", old), ("formed", new)]
    assert [lite.gate(asked, draft).status for draft in (old, new)] == ["flagged", "passed"]


@pytest.mark.parametrize("dated", ["unset", "2024-03-01"])
@pytest.mark.parametrize("second", [TEN, "Refunds now reach your card within 10 business days."])
def test_failure_68_no_order_of_loading_decides_between_pages(open_wit, dated, second):
    pages = [page("a.md", FIVE), page("b.md", second, dated), page("a.md", f"{FIVE} Gift cards never expire.")]
    with open_wit() as wit:
        for number, order in enumerate([(0, 1, 2), (1, 0, 2), (1, 2)]):
            bank = wit.bank(f"order {number}")
            for at in order:
                tell(bank, pages[at])
            [question] = bank.inbox()
            assert "(a.md)" in question.text and "(b.md)" in question.text
            assert held(bank, status="disputed") == sorted([FIVE, second])


def test_two_dated_pages_go_by_their_dates_even_if_the_older_is_saved_again(lite):
    tell(lite, page("b.md", TEN, "2024-02-01"), page("a.md", f"{FIVE}\n\nParking is $3.", "2024-01-01"))
    tell(lite, page("a.md", f"{FIVE}\n\nParking is $4.", "2024-03-01"))
    assert (held(lite), lite.inbox().items) == (["Parking is $4.", TEN], [])


def test_a_changed_page_does_not_beat_one_that_still_says_the_old_figure(lite):
    tell(lite, page("a.md", FIVE), page("b.md", FIVE))
    tell(lite, page("a.md", TEN))
    assert held(lite, status="disputed") == [TEN, FIVE]


def test_a_question_and_its_answer_outlive_a_save(bank):
    tell(bank, page("a.md", f"{FIVE} Parking is $3."), page("b.md", TEN))
    [question] = bank.inbox()
    tell(bank, page("a.md", f"Parking is $4. {FIVE}"))
    assert [asked.id for asked in bank.inbox()] == [question.id]
    bank.answer(question.id, option="both")
    tell(bank, page("a.md", f"Parking is $5. {FIVE}"))
    assert (held(bank, status="current"), bank.inbox().items) == (["Parking is $5.", TEN, FIVE], [])


@pytest.mark.parametrize("dates", [("unset", "unset"), (None, None), ("2024-01-01", "2090-01-01")])
@pytest.mark.parametrize(("cost", "free"), SHIPPING.values())
def test_failure_69_a_page_saved_again_changes_only_what_changed(lite, dates, cost, free):
    tell(lite, page("shipping.md", f"{cost.format(6)} {free.format(60)}", dates[0]))
    tell(lite, free.format(75))
    tell(lite, page("shipping.md", f"{cost.format(7)} {free.format(60)}", dates[1]))
    assert (held(lite), lite.inbox().items) == (sorted([cost.format(7), free.format(75)]), [])
    assert history(lite, cost.format(7)) == [("replaced", cost.format(6)), ("formed", cost.format(7))]
    assert history(lite, free.format(75)) == [("replaced", free.format(60)), ("formed", free.format(75))]
    given = " ".join(texts(lite.guidance(f"{cost.format('')} {free.format('')}").facts))
    assert "7" in given and "6" not in given


def test_failure_69_holds_for_what_an_llm_extracts(scripted):
    free = fact("Orders over $60 ship free.", "Orders over $60 ship free.")
    _, bank = scripted(extract=lambda request: extracted(*[free] * ("$60" in request.text)))
    tell(bank, page("shipping.md", "Standard shipping costs $6. Orders over $60 ship free."))
    tell(bank, "Orders over $75 ship free.")
    tell(bank, page("shipping.md", "Standard shipping costs $7. Orders over $60 ship free."))
    assert held(bank) == ["Orders over $75 ship free.", "Standard shipping costs $7."]


@pytest.mark.parametrize(
    ("rules", "new", "queries"),
    [
        (
            ["Returns need a receipt.", "Returns are open for 30 days.", "Sale items are final."],
            "Returns are open for 14 days.",
            ["Do returns need a receipt?", "Are sale items final?", "How long are returns open?"],
        ),
        (
            ["退货需要小票。", "退货期限是30天。", "特价商品不退。"],
            "退货期限是14天。",
            ["退货需要小票吗", "特价商品能退吗", "退货期限是多久"],
        ),
    ],
)
def test_failure_70_the_other_rules_of_a_passage_stand(lite, rules, new, queries):
    passage = " ".join(rules)
    tell(lite, passage, "Parking costs $3.")
    tell(lite, new)
    *others, changed = (lite.recall(query) for query in queries)
    for found in others:
        assert (found[0].text, found[0].superseded_by, found[0].outdated) == (passage, None, [rules[1]])
    assert changed[0].text == new
    assert next(found.superseded_by for found in changed if found.text == passage) == lite.facts(new)[0].id
    assert lite.fact(others[0][0].id).superseded_by is None
    assert held(lite, status="superseded") == [rules[1]]


def changed_three_ways(bank):
    tell(bank, page("fees.md", "The locker fee is $4. Towels are blue."))
    tell(bank, "The locker fee is $5.")
    tell(bank, page("fees.md", "The locker fee is $6. Towels are blue."))
    bank.edit_fact(bank.facts("Towels")[0].id, text="The locker fee is $7. Towels are blue.")
    drain(bank)


def test_history_leads_back_through_typing_an_upload_and_a_correction(bank):
    changed_three_ways(bank)
    kinds = ["replaced", "replaced", "corrected", "formed"]
    expected = [(kind, f"The locker fee is ${fee}.") for fee, kind in enumerate(kinds, 4)]
    assert history(bank, "locker") == expected
    marked = {quote.text: quote.corrected for belief in bank.observations() for quote in belief.quotes}
    assert marked == {"The locker fee is $7.": True, "Towels are blue.": False}
    assert texts(bank.guidance("What is the locker fee?").facts) == ["The locker fee is $7. Towels are blue."]

    tell(bank, page("fees.md", "The locker fee is $6. Towels are green."))
    assert history(bank, "locker") == expected
    tell(bank, page("fees.md", "The locker fee is $7. Towels are red."))
    assert history(bank, "locker") == expected
    assert not bank.observations("locker")[0].quotes[0].corrected


def test_history_reaches_http_the_command_line_and_the_console(serve, cli):
    http = serve()
    bank = http.wit.bank("default")
    changed_three_ways(bank)
    [belief] = bank.observations("locker")
    route = "/v1/default/banks/default"
    quotes = [f"The locker fee is ${fee}." for fee in (4, 5, 6)]
    assert [event["quote"] for event in http.ok("GET", f"{route}/observations/{belief.id}")["history"]][:3] == quotes
    assert [event["quote"] for event in http.ok("GET", f"{route}/why/{belief.id}")["history"]] == quotes
    printed = cli("why", belief.id).stdout
    shown = http.get("/belief", params={"bank": "default", "id": belief.id}).text
    assert all(quote in output for quote, output in itertools.product(quotes, (printed, shown)))
    assert "corrected True" in printed and "Corrected by you" in shown


@pytest.mark.parametrize("what", ["document_id", "user"])
def test_erasure_takes_the_earlier_quotes(lite, sqlite, what):
    for courier in ("zephyrline", "plumtree"):
        tell(lite, {"content": f"My parcels come by {courier} courier.", "document_id": "u1", "user": "u1"})
    assert "zephyrline" in history(lite, "parcels")[0][1]
    assert "zephyrline" not in str(texts(lite.recall("zephyrline")) + texts(lite.guidance("parcels", user="u1").facts))
    lite.erase(**{what: "u1"})
    drain(lite)
    assert b"zephyrlin" not in file_bytes(sqlite)


def test_one_users_words_are_never_the_past_of_anothers(lite):
    for user, city in (("u1", "Leeds"), ("u2", "York")):
        tell(lite, {"content": f"My parcels go to {city}.", "document_id": "address", "user": user})
    assert history(lite, "parcels") == [("formed", "My parcels go to York.")]
