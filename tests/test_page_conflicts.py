"""Sentences of two pages that cannot both hold, and look-alikes that can."""

from pathlib import Path

import pytest
from helpers import drain, texts

from afterwit import Unavailable
from afterwit.memory.beliefs import rivalry, weighing
from afterwit.memory.beliefs.pages import Page
from afterwit.testing import extracted, fact, related
from afterwit.text import propositions

JANUARY, APRIL = "2024-01-10T09:00Z", "2024-04-10T09:00Z"
RIVALS = {
    "figure": (
        ("Lost keys", "Tell the front desk at once. A replacement locker key costs $12."),
        ("Using the lockers", "Lockers are on the ground floor. A replacement locker key costs $20."),
    ),
    "reworded": (
        ("Freezing your membership", "You can freeze your membership for up to 3 months."),
        ("Going away", "A membership can be put on hold for six weeks at most."),
    ),
    "no figure": (("Shipping", "We do not ship to PO boxes."), ("FAQ", "We ship to PO boxes.")),
    "Chinese": (
        ("补办会员卡", "请带身份证到前台。补办会员卡每张收费10元。"),
        ("常见问题", "会员卡丢了，补办一张要交二十元。"),
    ),
}
SAUNA = (("Sauna rules", "Guests cannot use the sauna."), ("The spa area", "Guests are welcome to use the sauna."))
LOOKALIKES = {
    "title": (("Our Bristol gym", "We open at 6:00 on weekdays."), ("Our Cardiff gym", "We open at 7:30 on weekdays.")),
    "year": (
        ("Spring offer 2023", "New members get 10% off their first month."),
        ("Spring offer 2024", "New members get 25% off their first month."),
    ),
    "sentence": (
        ("Towels", "Towel hire costs $2 a visit."),
        ("Racket sports", "Racket hire costs $5 a visit."),
    ),
    "Chinese": (("月卡说明", "每周可以预约2节团课。"), ("年卡说明", "每周可以预约5节团课。")),
}


def load(bank, *pages):
    Path("help").mkdir(exist_ok=True)
    for title, body in pages:
        Path(f"help/{title}.md").write_text(f"# {title}\n\n{body}\n", encoding="utf-8")
    bank.retain_files("help")
    drain(bank)


def disputed(bank):
    """The titles of the pages in each question."""
    return sorted(sorted(Path(quote.document_id).stem for quote in one.quotes) for one in bank.inbox(everything=True))


def statuses(bank, words):
    return [belief.status for belief in bank.observations(status="all") if words in belief.text]


def titles(*pairs):
    return sorted(sorted(title for title, _ in pair) for pair in pairs)


def test_each_conflict_is_one_question_and_no_lookalike_is(bank, judge):
    load(bank, *(page for pair in (*RIVALS.values(), *LOOKALIKES.values()) for page in pair))
    assert disputed(bank) == titles(*RIVALS.values())
    assert not bank.observations(status="superseded").items


@pytest.mark.parametrize("step", [1, -1])
def test_a_page_that_comes_later_meets_the_earlier_and_takes_its_question_with_it(lite, judge, step):
    first, second = RIVALS["figure"][::step]
    load(lite, first)
    load(lite, second)
    assert disputed(lite) == titles(RIVALS["figure"])
    lite.erase(document_id=f"help/{first[0]}.md")
    drain(lite)
    assert disputed(lite) == []


def test_typed_pages_are_kept_apart_by_their_first_heading(lite, judge):
    for title, body in LOOKALIKES["title"]:
        lite.retain(f"# {title}\n\n{body}")
    drain(lite)
    assert statuses(lite, "We open") == ["current", "current"]


def test_pages_with_other_tags_never_meet(lite, judge):
    for title, body in RIVALS["figure"]:
        lite.retain(f"# {title}\n\n{body}", timestamp=JANUARY, tags=[title])
    drain(lite)
    assert not lite.inbox().items


@pytest.mark.parametrize("times", [(JANUARY, JANUARY), (JANUARY, APRIL), (JANUARY, "unset")])
def test_what_is_only_likely_is_asked_and_never_supersedes(lite, judge, monkeypatch, times):
    between = (weighing.weights().likely + weighing.weights().sure) / 2
    monkeypatch.setattr(weighing, "chances", lambda _, candidates: [between] * len(candidates))
    for (title, body), time in zip(SAUNA, times, strict=True):
        lite.retain(f"# {title}\n\n{body}", timestamp=time)
    drain(lite)
    assert statuses(lite, "sauna") == ["disputed", "disputed"]


def test_a_page_that_a_typed_fact_has_superseded_gets_a_fix(bank, judge):
    load(bank, RIVALS["figure"][0])
    bank.retain("A replacement locker key costs $15.")
    drain(bank)
    [fix] = bank.fixes()
    assert (fix.kind, [edit.new for edit in fix.edits]) == ("stale", ["A replacement locker key costs $15."])
    load(bank, ("Lost keys", "Tell the front desk at once. A replacement locker key costs $15."))
    assert not bank.fixes().items


def test_an_llm_overrules_the_judge_and_sees_the_settings(scripted, judge):
    model, bank = scripted(reconcile=related("costs $12", "costs $20", "compatible"))
    load(bank, *RIVALS["figure"])
    assert disputed(bank) == []
    [case] = [request.text for request in model.requests if request.task == "reconcile"]
    assert case.count("<suspected ") == 1
    assert "Using the lockers > Lockers are on the ground floor." in case


def test_a_conflict_quotes_its_pages_and_not_an_llms_words_for_them(scripted, judge):
    drawn = [
        fact(f"costs {price}", f"A locker key that is a replacement costs {price}.", passage=number)
        for number, price in enumerate(("$12", "$20"), 1)
    ]
    _, bank = scripted(extract=extracted(*drawn), reconcile=related("costs $12", "costs $20", "conflicts"))
    load(bank, *RIVALS["figure"])
    [question] = bank.inbox()
    assert drawn[0]["text"] in question.text
    assert [one.quote for one in question.quotes] == [f"A replacement locker key costs ${n}." for n in (12, 20)]


def test_the_judge_stands_if_an_llm_is_silent(scripted, judge):
    _, bank = scripted()
    load(bank, *RIVALS["figure"])
    assert disputed(bank) == titles(RIVALS["figure"])


def test_an_llm_finds_what_the_judge_does_not(scripted, judge, monkeypatch):
    monkeypatch.setattr(weighing, "chances", lambda _, candidates: [0] * len(candidates))
    _, bank = scripted(reconcile=related("cannot use", "welcome to", "conflicts"))
    load(bank, *SAUNA)
    assert disputed(bank) == titles(SAUNA)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("Refunds are paid within 14 days.", "Refunds are paid within 7 days."),
        ("Parcels are usually sent within 3 days.", "Parcels are usually sent within 5 days."),
        ("Refunds are paid within 14 days.", "We pay refunds in 7 days at most."),
        (
            "The shop is open from 9:00 to 18:00, Monday to Saturday.",
            "The shop is open from 10:00 to 19:00, Monday to Saturday.",
        ),
        (
            "The shop is open from 9:00 to 18:00, Monday to Saturday.",
            "Monday to Saturday, the shop opens 10:00 to 19:00.",
        ),
        ("门店周一至周六9:00至18:00营业。", "门店周一至周六10:00至19:00营业。"),
    ],
)
def test_failure_67_a_change_is_followed(lite, judge, old, new):
    lite.retain(old, timestamp=JANUARY)
    lite.retain(new, timestamp=APRIL)
    drain(lite)
    assert (texts(lite.observations()), texts(lite.observations(status="superseded"))) == ([new], [old])
    asked = "When is the shop open? 门店几点营业？" if ":" in old else "How long do refunds and parcels take?"
    assert lite.gate(asked, old).status == "flagged"


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Ana paid $14 for lunch.", "Ana paid $7 for lunch."),
        ("The shop is open from 9:00 to 18:00 on Monday.", "The shop is open from 10:00 to 16:00 on Sunday."),
        ("3 nights cost $90.", "5 nights cost $140."),
    ],
)
def test_two_events_or_two_cases_are_no_change(first, second):
    assert not propositions.has_new_value(propositions.read(first), propositions.read(second))


@pytest.mark.parametrize(
    ("sentence", "other", "aligned"),
    [
        ("You have a full day to reply.", "Reply within 90 minutes.", "You have 90 minutes to reply."),
        ("Up to 3 guests pay $5.", "It is $8 for 3 guests.", "Up to 3 guests pay $8."),
        ("Parking is free.", "Parking costs $4.", "Parking is free."),
        ("押金是房费的一半。", "押金按30%收取。", "押金是房费的30%。"),
    ],
)
def test_a_sentence_is_given_its_rivals_values(sentence, other, aligned):
    assert propositions.aligned(sentence, other) == aligned


@pytest.mark.parametrize(("later", "status"), [(JANUARY, "disputed"), (APRIL, "current")])
def test_a_figure_that_the_judge_overlooks_is_asked_about_and_never_supersedes(lite, judge, monkeypatch, later, status):
    monkeypatch.setattr("afterwit.judge.pairs.relations", lambda _, pairs: [None] * len(pairs))
    lite.retain("Refunds are paid within 14 days.", timestamp=JANUARY)
    lite.retain("We pay refunds within 7 days.", timestamp=later)
    drain(lite)
    assert statuses(lite, "days") == [status, status]


def test_a_sentence_has_its_setting():
    table = "| Plan | Price |\n|---|---|\n| Basic | $5 |"
    page = Page("p", f"# Prices\n\n## Adults\n\n{table}\n\nYou may not:\n\n- share\n- resell\n\nPay monthly.")
    assert [sentence.whole() for sentence in page.sentences] == [
        "Prices: Adults | Plan | Price | | Basic | $5 |",
        "Prices: Adults You may not:",
        "Prices: Adults You may not: share",
        "Prices: Adults You may not: resell",
        "Prices: Adults Pay monthly.",
    ]


def passages(*pairs):
    return [Page(title, body, title) for pair in pairs for title, body in pair]


def test_conflicts_among_texts_that_are_not_in_memory(lite, judge):
    lite.configure()
    ctx = lite._context()
    [found] = rivalry.conflicts_among(ctx, [*passages(RIVALS["figure"], LOOKALIKES["title"]), Page("blank", "")])
    quotes = {side.page.text[side.start : side.end] for side in (found.one, found.other)}
    assert quotes == {"A replacement locker key costs $12.", "A replacement locker key costs $20."}
    untitled = [Page(title, body) for title, body in RIVALS["figure"]]
    assert len(rivalry.conflicts_among(ctx, untitled)) == 1
    assert rivalry.conflicts_among(ctx, untitled[:1]) == rivalry.conflicts_among(ctx, []) == []


@pytest.mark.parametrize(
    ("asked", "answer", "wrong"),
    [
        ("How much is a new locker key?", "$20", ["A replacement locker key costs $12."]),
        ("Can my guest use the sauna?", "No, guests can't.", ["Guests are welcome to use the sauna."]),
        ("Is there a car park?", "Yes, and it costs $3.", []),
    ],
)
def test_the_sentences_that_an_answer_contradicts(lite, judge, asked, answer, wrong):
    lite.configure()
    assert texts(rivalry.contradicted(lite._context(), answer, asked, passages(*RIVALS.values(), SAUNA))) == wrong


def test_with_no_judge_it_does_not_say_that_there_are_none(open_wit):
    with open_wit(judge="off") as wit, pytest.raises(Unavailable, match="judge is off"):
        wit.bank("test").configure()
        rivalry.conflicts_among(wit.bank("test")._context(), passages(RIVALS["figure"]))
