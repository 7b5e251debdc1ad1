import random
from datetime import date, timedelta

import pytest

from afterwit.text.dates import named_days

TODAY = date(2026, 3, 11)  # a Wednesday


def days(text, today=TODAY):
    """The first and the last day of each range."""
    return [f"{each.start} {each.end - timedelta(each.end != date.max)}" for each in named_days(text, today)]


@pytest.mark.parametrize(
    ("texts", "first", "last"),
    [
        (
            ["the day before yesterday", "two days ago", "on Monday", "前天", "两天前", "这周一"],
            "2026-03-09",
            "2026-03-09",
        ),
        (["last spring", "去年春天", "spring of 2025"], "2025-03-01", "2025-05-31"),
        (["in March 2024", "2024年3月", "二〇二四年三月份", "2024-03"], "2024-03-01", "2024-03-31"),
        (["last June", "June last year", "去年六月"], "2025-06-01", "2025-06-30"),
        (["last week", "上周", "上個禮拜"], "2026-03-02", "2026-03-08"),
        (["from 3 to 5 May 2025", "May 3-5, 2025", "2025年5月3日到5日"], "2025-05-03", "2025-05-05"),
        (["Q4 of last year", "last quarter", "去年第四季度"], "2025-10-01", "2025-12-31"),
        (["since August", "八月以来"], "2025-08-01", "9999-12-31"),
        (["I will go on Friday", "我打算周五去", "in two days"], "2026-03-13", "2026-03-13"),
        (["last Christmas", "25/12/2025", "12/25/2025", "去年圣诞节"], "2025-12-25", "2025-12-25"),
    ],
)
def test_days_and_ranges(texts, first, last):
    assert {text: days(text) for text in texts} == {text: [f"{first} {last}"] for text in texts}


@pytest.mark.parametrize("text", ["Which deploys ran last weekend?", "上周末发布了什么"])
def test_failure_5_last_weekend_is_the_same_all_week(text):
    assert {days(text, date(2026, 3, day))[0] for day in range(9, 16)} == {"2026-03-07 2026-03-08"}


@pytest.mark.parametrize(
    "text",
    [
        "This may take a while.",
        "They march on, and sat in the sun.",
        "Refunds take 14 days.",
        "Add 1/2 cup, and pay $2020 for 2000 pieces.",
        "Order INV-2291 is late.",
        "The SSH service listens on port 2022.",
        "We met in room 2019.",
        "会议在2019房间。",
        "The screen is 1920 by 1080.",
        "It is 1920x1080, or 2048 × 1536.",
        "The PIN is 1998, and the extension: 2010.",
        "Use ports 2000 to 2022.",
        "It slows after 2000 requests, and holds up to 1500.",
        "端口是2022，分机号：2010。",
        "每天最多两千条短信。",
        "3号仓库在七日内发货。",
    ],
)
def test_words_that_name_no_day(text):
    assert days(text) == []


def test_any_text_gives_sound_ranges():
    chance = random.Random(3)
    pieces = "last next the of in 0 1 13 31 99 2024 9999 May week weeks year ago to - / , since end Friday 3rd q1 one"
    pieces = [*(f"{word} " for word in pieces.split()), *"上下个周末年月日号前后到第三十零半初旬", "2024", "\ue000"]
    for _ in range(3000):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 7)))
        assert all(each.start < each.end for each in named_days(text, TODAY)), text


@pytest.mark.parametrize(
    "text",
    [
        "2019",
        "We met in 2019.",
        "the 2019 report",
        "It was 2019.",
        "budget for 2019",
        "2019年见过",
        "2019的总结",
        "在2019财年",
    ],
)
def test_four_digits_are_a_year_where_the_words_around_them_say_so(text):
    assert days(text) == ["2019-01-01 2019-12-31"]


def test_failure_73_a_port_is_no_time(lite):
    lite.retain(["The SSH service listens on port 2022.", "会议在2019房间。"])
    assert [fact.occurred_start for fact in lite.facts()] == [None, None]
    assert lite.recall("port 2022")[0].text == "The SSH service listens on port 2022."
    assert days("port 2022") == []
