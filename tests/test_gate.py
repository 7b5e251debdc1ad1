import asyncio

import pytest
from helpers import misjudged

from afterwit import Afterwit, InvalidInput

pytestmark = pytest.mark.usefixtures("judge")

FREE_OVER = "Shipping is free on orders over $50. Otherwise it costs $5."
FAULTY = [
    ("How long do refunds take?", "Refunds take 14 days.", "Refunds take 30 days.", "30 days", "contradicted"),
    ("How long do refunds take?", "Refunds take 14 days.", "30 days.", "30 days", "contradicted"),
    ("退款要多久？", "退款需要十四天。", "退款需要 30 天。", "30 天", "contradicted"),
    ("退款要多久？", "Refunds take 14 days.", "退款需要三十天。", "三十天", "contradicted"),
    ("What is the fee?", "The fee is $15.", "The fee is €15.", "€15", "contradicted"),
    (
        "How long is express?",
        "Standard shipping takes 5 days. Express shipping takes 2 days.",
        "Express shipping takes 5 days.",
        "5 days",
        "contradicted",
    ),
    ("My order?", '{"order": "A-7731", "total": 48.5}', "Order A-7732 is on its way.", "A-7732", "contradicted"),
    ("Who delivers?", "Parcels are delivered by Northwind.", "Parcels come with Globex.", None, "contradicted"),
    ("Pets?", "Dogs are not allowed in the rooms.", "Dogs are allowed in the rooms.", None, "contradicted"),
    ("Is there a spa?", "The hotel has a gym.", "Every guest receives a complimentary massage.", None, "unsupported"),
    ("Are pets allowed?", "Pets are not allowed.", "Yes.", None, "contradicted"),
    ("Is parking free?", "Parking is free for guests.", "No.", None, "contradicted"),
    ("能带宠物吗？", "酒店禁止携带宠物。", "可以。", None, "contradicted"),
    (
        "Express?",
        "Standard shipping costs $5. Express shipping costs $15.",
        "Express shipping is free.",
        None,
        "contradicted",
    ),
    ("早餐多少钱？", "早餐每位68元。", "早餐免费", None, "contradicted"),
    ("Your hours?", "Support is open Monday to Friday.", "Support is open on Sunday.", None, "contradicted"),
    ("My order?", '{"order": "A-7731", "status": "shipped"}', "Your order has not shipped yet.", None, "contradicted"),
    ("店长是谁？", "店长是王明。", "店长是李强。", None, "contradicted"),
    ("How long do refunds take?", "Refunds take 14 days.", "14 weeks.", "14 weeks", "contradicted"),
    ("Blue in stock?", "The blue mug is out of stock.", "The blue mug is in stock.", None, "contradicted"),
    ("My order?", '{"status": "cancelled"}', "Your order has been delivered.", None, "contradicted"),
    ("My refund?", '{"refund_status": "pending"}', "Your refund is complete.", None, "contradicted"),
    ("Open Sunday?", "We are open Monday to Friday, 9am to 5pm.", "We are open on Sunday.", None, "contradicted"),
    ("周日营业吗？", "周一至周五营业，周末休息。", "周日正常营业", None, "contradicted"),
    ("Dark mode?", "Dark mode is not supported.", "Dark mode is coming soon.", None, "contradicted"),
    ("Dark mode?", "Dark mode is coming soon.", "Dark mode is supported.", None, "contradicted"),
    ("有深色模式吗？", "目前不支持深色模式。", "深色模式即将上线", None, "contradicted"),
    ("Bike hire?", "A bike costs $8 per hour.", "A bike costs $8 per day.", None, "contradicted"),
    ("My booking?", '{"booking": "B-17", "status": "confirmed"}', "Your booking is cancelled.", None, "contradicted"),
    ("Refundable?", '{"fare": "Saver", "refundable": false}', "Your fare is refundable.", None, "contradicted"),
]
SOUND = [
    ("How long do refunds take?", "Refunds take 14 days.", "Hello! Refunds take two weeks. Anything else?"),
    ("退款要多久？", "退款需要 14 天。", "您好，退款需要十四天。"),
    ("The total?", "A room is $120 and parking is $25.", "The total is $145."),
    ("When is checkout?", "Checkout is at 11:00.", "Checkout is at 11 am."),
    ("Is there a spa?", "The hotel has a gym.", "I'm sorry, I don't know whether there is a spa."),
    ("Where is it going?", '{"city": "Austin", "state": "TX"}', "It goes to Austin, Texas."),
    ("Any lamp under $100?", '[{"item": "lamp", "price": 135.5}]', "There is no lamp under $100."),
    misjudged("Dark mode?", "Dark mode is coming soon.", "Dark mode is not available yet."),
    ("How long do refunds take?", "Refunds take 14 days.", "About two weeks."),
    ("Refundable?", '{"fare": "Saver", "refundable": false}', "No, your Saver fare is not refundable."),
    ("Are pets allowed?", "Pets are not allowed.", "No, sorry."),
    ("Open on Wednesday?", "Support is open Monday to Friday.", "Support is open on Wednesday."),
    ("How much more is express?", "Standard costs $5. Express costs $15.", "Express costs $10 more."),
    ("Total for a mug with express?", "The mug costs $20. Express shipping costs $15.", "$35 in total."),
    ("Is there a gym?", "Breakfast starts at 7.", "I couldn't find anything on that."),
    ("有健身房吗？", "早餐7点开始。", "抱歉，我暂时没有查到相关信息，建议您联系前台。"),
    ("有健身房吗？", "早餐7点开始。", "这个我不太清楚，帮您转人工。"),
    ("能带宠物吗？", "酒店禁止携带宠物。", "抱歉，不可以携带宠物。"),
    ("Password rules?", "Your password is 8-16 characters long.", "Your password is 8-16 characters long."),
    ("密码规则？", "密码是8-16位字母和数字。", "密码是8-16位字母和数字。"),
    (
        "Did it work?",
        '{"success": false, "error": "card_declined"}',
        "Your payment failed because the card was declined.",
    ),
    ("When will it ship?", '{"shipped": false, "ship_date": "2026-03-05"}', "It will be shipped on March 5."),
    ("Can I get a refund?", '{"refunded": false, "refund_eligible": true}', "Yes, you can get a refund."),
    ("My order is $30. Is shipping free?", FREE_OVER, "No, shipping costs $5 on your $30 order."),
    ("Is shipping free?", FREE_OVER, "Shipping is not free for orders under $50."),
    ("Do I need an account?", "No account is required to check out.", "No, you can check out without an account."),
    ("周二开馆吗？", "博物馆周一闭馆，其余时间正常开放。", "博物馆周二正常开放。"),
    ("When do you close?", "Open 9-5 on weekdays.", "We close at 5 pm on weekdays."),
    misjudged("Can I come at 7pm?", "The store closes at 6pm.", "No, the store is closed at 7pm."),
    ("多少钱？", "外套原价200元，会员打八折。", "会员价160元。"),
    ("How much per year?", "Pro costs $10 per month.", "Pro costs $120 per year."),
    ("有货吗？", "黑色有货，白色暂时缺货。", "白色暂时没货，黑色有货。"),
    ("Hi there!", "The hotel has a gym.", "Hello! How can I help you today?"),
    ("How do I reach you?", "Call the shop on +1 415 555 0132.", "You can call the shop on +1 415 555 0132."),
    ("The Wi-Fi?", "The Wi-Fi password is guest2024.", "The Wi-Fi password is guest2024."),
]


@pytest.mark.parametrize(("question", "context", "draft", "words", "kind"), FAULTY)
def test_a_fault_is_flagged(lite, question, context, draft, words, kind):
    result = lite.gate(question, draft, context=context)
    assert (result.status, result.verdict, result.answer, result.tier) == ("flagged", "fact_error", draft, "local")
    [span] = result.spans
    assert span.kind == kind
    assert draft[span.start : span.end].rstrip(".") == (words or draft.rstrip("."))


@pytest.mark.parametrize(("question", "context", "draft"), SOUND)
def test_a_sound_draft_passes(lite, question, context, draft):
    result = lite.gate(question, draft, context=context)
    assert (result.status, result.verdict, result.spans) == ("passed", "accepted", [])


def test_with_nothing_to_check_against_it_says_so(lite):
    result = lite.gate("How long do refunds take?", "30 days.")
    assert (result.status, result.verdict, result.answer) == ("unchecked", None, "30 days.")


def test_a_short_chinese_question_finds_its_fact(lite):
    lite.retain("运费是10元。")
    assert lite.gate("运费是多少？", "运费是20元。").status == "flagged"


def test_the_calls_context_beats_memory(lite):
    lite.retain("Refunds take 14 days.")
    drafts = ("Refunds take 7 days.", "Refunds take 14 days.")
    results = [lite.gate("How long do refunds take?", draft, context="Refunds take 7 days.") for draft in drafts]
    assert [result.status for result in results] == ["passed", "flagged"]


@pytest.mark.parametrize("role", ["user", "assistant"])
def test_the_conversation_is_no_evidence_for_a_rule(lite, role):
    history = [{"role": role, "content": "Refunds take 90 days."}]
    result = lite.gate("It's 90 days, right?", "Yes, 90 days.", context="Refunds take 14 days.", history=history)
    assert result.status == "flagged"


def test_it_fails_open_when_the_database_does(sqlite):
    wit = Afterwit(sqlite)
    bank = wit.bank()
    wit.close()
    result = bank.gate("How long?", "30 days.", context="14 days.")
    assert (result.status, result.answer) == ("unchecked", "30 days.")


def test_wrong_arguments_raise(lite):
    with pytest.raises(InvalidInput, match="draft"):
        lite.gate("How long?", None)


@pytest.mark.parametrize(
    ("question", "context", "draft"),
    [
        ("How long do refunds take?", "Refunds take 14 days. Shipping is free over $50.", "Shipping is free over $50."),
        ("退款多久到账？", "退款14天到账。订单满99元包邮。", "订单满99元包邮。"),
        ("退款要多久？", "退款需要14天。泳池21点关闭。", "泳池21点关闭。"),
    ],
)
def test_a_grounded_answer_to_another_question_is_off_topic(lite, question, context, draft):
    result = lite.gate(question, draft, context=context)
    assert (result.status, result.verdict) == ("flagged", "off_topic")
    assert result.risk < 0.5 and result.relevance < 0.5


def test_a_right_answer_is_no_evasion_for_standing_among_passages_on_other_matters(lite, judge):
    passages = {
        "How long before an unused e-gift card lapses?": "Gift cards are valid for 36 months from the day of purchase.",
        "For how many months will you replace a faulty battery?": "E-bike batteries are under warranty for 30 months.",
        "How soon must I send back something unused?": "You can return an unused item within 45 days of delivery.",
        "Do students pay less?": "Students get 12% off with a valid student card.",
        "Does it come by regular mail or a courier?": "All orders are delivered by the courier DPD.",
    }
    context = list(passages.values())
    assert {lite.gate(asked, answer, context=context).status for asked, answer in passages.items()} == {"passed"}
    assert lite.gate("How long are gift cards valid?", context[3], context=context).verdict == "off_topic"


@pytest.mark.parametrize("place", [0, 1000, 2000])
def test_failure_39_a_long_tool_result_is_read_whole(lite, place):
    lines = [f"Shelf {n} was checked by staff." for n in range(2000)]
    lines.insert(place, "The hall has capacity 320.")
    history = [{"role": "tool", "content": " ".join(lines)}]
    result = lite.gate("What is the hall's capacity?", "The hall has capacity 870.", history=history)
    assert (result.status, result.spans[0].text, result.partial) == ("flagged", "870", False)


def test_it_works_by_words_alone(sqlite):
    with Afterwit(sqlite, encoder="off") as wit:
        drafts = ("Refunds take two weeks.", "Refunds take 30 days.")
        results = [wit.bank().gate("Refund time?", each, context="Refunds take 14 days.") for each in drafts]
    assert [(each.status, each.tier) for each in results] == [("passed", "keywords"), ("flagged", "keywords")]


def test_the_decorator_keeps_the_shape_of_what_it_gates(lite):
    lite.configure(gate_fallback="Let me check.")
    seen = []

    @lite.gated
    def plain(question, context=None):
        return "The fee is $50."

    @lite.gated(on_result=seen.append, route="faq")
    async def paired(text, user=None):
        return "The fee is $50.", ["The fee is $15."]

    mapped = lite.gated(lambda query: {"answer": "The fee is $50.", "context": "The fee is $15.", "n": 1})
    assert [plain("Fee?", context=f"The fee is ${fee}.") for fee in (50, 15)] == ["The fee is $50.", "Let me check."]
    assert asyncio.run(paired("Fee?", user=object())) == ("Let me check.", ["The fee is $15."])
    assert (mapped("Fee?")["answer"], mapped("Fee?")["n"], seen[0].status) == ("Let me check.", 1, "blocked")
    with pytest.raises(TypeError, match="contxt"):
        lite.gated(contxt="typo")(plain)
