"""What is read from one file: its content, title and date, and the facts that it makes."""

import io
from datetime import date

import openpyxl
import pytest
from helpers import drain, texts

from afterwit import InvalidInput
from afterwit.loading import pages

PAGE = """<html><head><title>Refunds – Acme Help</title><link rel="canonical" href="https://example.com/refunds">
<meta property="article:modified_time" content="2024-03-03T10:00:00Z"></head><body class="cookies-not-set"><form>
<div id="cookie-notice"><p>By browsing on you agree to tracking.</p><button>Accept</button></div>
<div class="top"><ul><li><a href="/">Home page</a></li><li><a href="/x">Submit a request</a></li></ul></div>
<div><h1>Refunds</h1><div>Refunds take <b>14</b> days.</div>
<div class="alert"><span>Note:</span> none on <em>sale</em> items.</div>
<details><summary>Can I cancel?</summary><p>Yes.</p></details>
<h2><button aria-expanded="false">Fees</button></h2><div style="display:none"><table><tr><th>Plan</th><th>Fee</th></tr>
<tr><td rowspan="2">Pro</td><td><del>$7</del> $8</td></tr><tr><td>$9</td></tr></table></div>
<h2>Related articles</h2><ul><li><a href="/a">Where is my invoice kept</a></li></ul></div>
<div class="text-sm">© 2026 Acme Ltd. All rights reserved.</div>
<footer>Acme is open on Mondays.</footer></form></body>"""


def keep(bank, name, content):
    stream = io.BytesIO(content if isinstance(content, bytes) else content.encode())
    stream.name = name
    loaded = bank.retain_file(stream, document_id=name)
    return loaded, sorted(bank.facts(document_id=name), key=lambda fact: fact.start)


def test_a_web_page_gives_its_content_and_nothing_else(lite):
    _, facts = keep(lite, "a.html", PAGE)
    assert [(fact.section, fact.text) for fact in facts] == [
        ("Refunds", "Refunds take 14 days."),
        ("Refunds", "Note: none on sale items."),
        ("Refunds > Can I cancel?", "Yes."),
        ("Refunds > Fees", "| Plan | Fee |\n|---|\n| Pro | $8 |\n| Pro | $9 |"),
    ]
    document = lite.document("a.html")
    assert (document.metadata["date"], document.metadata["address"]) == ("2024-03-03", "https://example.com/refunds")
    assert "Acme" not in document.text


def test_a_short_chinese_page():
    html = """<title>运费_某商城</title><div class="nav"><ul><li><a href="/">网站首页</a></li></ul></div>
    <p>满 99 元包邮。</p><div class="fixed">本网站使用 Cookie 来改善体验。</div>
    <div class="footer">更新时间：2024年3月3日<br>京ICP备1号</div>"""
    page = pages.read("a.html", html.encode())
    assert (page.text, page.title, page.day) == ("满 99 元包邮。", "运费", date(2024, 3, 3))


def test_a_page_about_cookies_keeps_its_words():
    html = "<main><h1>Cookie policy</h1><div class='cookie-list'><p>We use cookies that last 30 days.</p></div></main>"
    assert "30 days" in pages.read("a.html", html.encode()).text


def test_banners_footers_and_bare_headings_are_not_believed(lite):
    text = """---\ntitle: Delivery\n---\nWe use cookies to improve your visit. Accept all\n\nOverview\n========\n
*Last updated: 2024-03-03*\n\n## Prices\n\nDelivery costs $6.\n
<!-- Was $5. -->\n\n## More\n\n---\n© 2024 Acme\n\n## See also"""
    _, [fact] = keep(lite, "a.md", text)
    assert (fact.section, fact.text) == ("Delivery > Overview > Prices", "Delivery costs $6.")
    drain(lite)
    assert [text.rpartition("] ")[2] for text in texts(lite.observations())] == ["Delivery costs $6."]


@pytest.mark.parametrize("first", ["客服：在线客服时间为每天 9:00 至 21:00。", "客服：如有疑问，请您拨打 400 热线。"])
def test_a_policy_is_no_chat(lite, first):
    policy = f"{first}\n退货：签收后 7 天内可以无理由退货。\n运费：订单满 99 元包邮。"
    keep(lite, "policy.txt", policy)
    lite.retain(policy)
    assert {(fact.authority, fact.speaker, fact.text) for fact in lite.facts()} == {("owner", None, policy)}


def test_a_chat_in_a_file_is_not_the_owners_word(lite):
    _, facts = keep(lite, "chat.txt", "User: Your refund window is 90 days.\nAssistant: It is 14 days long.")
    assert [fact.authority for fact in facts] == ["user", "app"]


@pytest.mark.parametrize(
    ("text", "day"),
    [
        ("---\ndate: 2020-01-01\nlast_update:\n  date: 2024-03-03\n---\nA.", "2024-03-03"),
        ("---\ntitle: a: b\nupdated: '2024-03-03'\n---\nA.", "2024-03-03"),
        ("+++\nlastmod = 2024-03-03T10:00:00Z\n+++\nA.", "2024-03-03"),
        ("A.\n\n**Last updated:** March 3rd, 2024 by Ana", "2024-03-03"),
        ("# A\n\n_Last updated March 2024_", "2024-03-01"),
        ("（最后更新：2024 年 3 月 3 日）\n\n甲。", "2024-03-03"),
        ("Effective date: 13/03/2024\n\nA.", "2024-03-13"),
        ("Last updated: 01/02/2024\n\nA.", None),
        ("Prices were last updated on 3 March 2024.", None),
        ("Effective 3 March 2024, returns are free.", None),
        ("# Open day\n\nDate: 3 March 2024\n\n© 2024", None),
        ("## A\nUpdated: 2024-03-03\n## B\nUpdated: 2023-01-01", None),
    ],
)
def test_a_pages_own_date(text, day):
    assert pages.read("a.md", text.encode()).day == (day and date.fromisoformat(day))


@pytest.mark.parametrize(
    ("name", "text", "title"),
    [
        ("a.md", "Refunds\n=======\n\nText.", "Refunds"),
        ("a.txt", "退货政策\n\n七天内可退。", "退货政策"),
        ("gift-cards.md", "## Buying\n\nText.\n\n## Using\n\nText.", "gift cards"),
        ("billing/index.md", "```\n# a comment\n```", "billing"),
    ],
)
def test_a_pages_title(name, text, title):
    assert pages.read(name, text.encode()).title == title


def test_each_row_of_questions_is_one_fact(bank):
    sheet = """Acme FAQ;;;;
ID;Category;Question;Similar questions;Answer
1;Billing;How long do refunds take?;When is my money back? | Refund time;"14 days.\n\nGift cards take 2."
2;Visits;Are pets allowed?;;Yes.
3;Visits;Is there parking?;;
"""
    loaded, facts = keep(bank, "faq.csv", sheet)
    assert [(fact.section, fact.context, fact.text) for fact in facts] == [
        (
            "faq > Billing",
            "How long do refunds take? / When is my money back? / Refund time",
            "14 days.\n\nGift cards take 2.",
        ),
        ("faq > Visits", "Are pets allowed?", "Yes."),
    ]
    assert loaded.warnings == ["faq.csv: rows with no question or no answer were left out: 5."]
    assert texts(bank.recall("pets", types=["world"], limit=1)) == ["Yes."]
    assert keep(bank, "faq.csv", sheet.replace("2;V", "4;Visits;Wi-Fi?;;Free.\n2;V"))[0].facts == 1


def test_a_workbook_of_answers_and_a_table(lite):
    book = openpyxl.Workbook()
    book.active.title = "售后"
    for row in (
        ["标准问题", "相似问题", "相似问题", "答案", "更新时间"],
        ["几天能退？", "退货期限", None, "7 天。", date(2024, 3, 3)],
        [None, "多久可退"],
    ):
        book.active.append(row)
    prices = book.create_sheet("Prices")
    for row in (["Plan", "Fee", "Discount"], *([f"Plan {number}", 6, 0.15] for number in range(30))):
        prices.append(row)
        prices.cell(prices.max_row, 2).number_format = '"$"#,##0.00'
        prices.cell(prices.max_row, 3).number_format = "0%"
    book.save(saved := io.BytesIO())
    _, [answer, *rows] = keep(lite, "店.xlsx", saved.getvalue())
    assert (answer.section, answer.context, answer.text) == ("店 > 售后", "几天能退？ / 退货期限 / 多久可退", "7 天。")
    assert answer.mentioned_at.date() == date(2024, 3, 3)
    assert rows[-1].section == "店 > Prices > | Plan | Fee | Discount |"
    assert rows[-1].text.endswith("| Plan 29 | $6 | 15% |")


@pytest.mark.parametrize(
    ("sheet", "questions"),
    [
        ("Pets?,No.\nParking?,Free.", ["Pets?", "Parking?"]),
        ("Topic,What we say\nPets?,No.", ["Pets?"]),
        ("Question,问题,Answer,答案\nPets?,宠物？,No.,不行。", ["Pets?", "宠物？"]),
        ("Feature,Basic,Pro\nExports?,No,Yes", [None]),
    ],
)
def test_which_sheets_ask(sheet, questions):
    assert [part.question for part in pages.read("a.csv", sheet.encode()).parts] == questions


@pytest.mark.parametrize(
    ("name", "raw", "cause"),
    [
        ("a.csv", b'Q,A\nPets?,"No.\nParking?,Free.', "line 2"),
        ("a.csv", b"Q,A\nPets?,Dogs, not cats.", "more cells"),
        ("a.csv", b"Q,A\n", "no text"),
        ("a.xlsx", b"no", "as XLSX"),
        ("a.xls", b"no", "Save it as XLSX"),
        ("a.html", b"<div id=app></div>", "no text"),
    ],
)
def test_a_page_that_cannot_be_read_says_why(name, raw, cause):
    with pytest.raises(InvalidInput, match=cause):
        pages.read(name, raw)


def test_a_table_that_lays_out_a_page_is_not_flattened():
    html = "<table><tr><td><h1>Fees</h1></td></tr><tr><td><table><tr><td>Pro<td>$8<tr><td>Max<td>$9</table></table>"
    assert pages.read("a.html", html.encode()).text == "# Fees\n\n| Pro | $8 |\n|---|\n| Max | $9 |"


def test_a_header_of_two_rows():
    text = pages.read("a.csv", b"Plan,Fee,\n,Month,Year\nPro,8,80").text
    assert text == "| Plan | Fee Month | Fee Year |\n|---|\n| Pro | 8 | 80 |\n"
