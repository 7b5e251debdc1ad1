import random

import pytest

from afterwit.text.figures import figures
from afterwit.text.sentences import passages, sentences
from afterwit.text.tokens import terms


def one(text):
    [figure] = figures(text)
    return figure


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("十四天", "two weeks"),
        ("７：３０ pm", "晚上七点半"),
        ("$1,200.00", "1200 dollars"),
        ("一万五千元", "¥15,000"),
        ("百分之五", "5%"),
        ("March 3rd, 2026", "2026年3月3日"),
        ("1.5 kg", "1500克"),
    ],
)
def test_figures_that_agree(first, second):
    assert one(first).agrees(one(second))


@pytest.mark.parametrize(
    ("first", "second"), [("14 days", "14 hours"), ("$15", "€15"), ("7:30 am", "19:30"), ("A-7731", "A-7732")]
)
def test_figures_that_differ(first, second):
    assert not one(first).agrees(one(second))


def test_terms():
    assert terms("The refunds for INV-2291") == ["refund", "inv-2291", "inv", "2291"]
    assert terms("审核发票") == ["审核", "核发", "发票"]


def test_sentences():
    text = "Dr. Lee paid $1.50. Fine!\n- 你好。再见"
    assert [text[start:end] for start, end in sentences(text)] == ["Dr. Lee paid $1.50.", "Fine!", "你好。", "再见"]


def test_offsets_hold_for_any_text():
    chance = random.Random(1)
    pieces = [*"0159:.,-$%/ \n。点月年天半十两万#@①²٣", " am", "May ", " to ", "one ", "hundred ", "📦", "kg", "百分之"]
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 14)))
        for spans in (sentences(text), passages(text), [(each.start, each.end) for each in figures(text)]):
            ends = [offset for span in spans for offset in span]
            assert ends == sorted(ends) and all(0 <= offset <= len(text) for offset in ends), text
