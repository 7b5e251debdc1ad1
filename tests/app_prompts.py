"""Made-up apps, whose system prompts have slots and are edited once. Run it to score the fingerprint on them."""

import random
import sys
from collections import Counter
from datetime import UTC, datetime, timedelta

from afterwit.traces.versions import grouping, prompts

START = datetime(2026, 3, 1, 9, tzinfo=UTC)
EDITS = ("none", "reworded", "figure", "added", "model")
ENGLISH = {
    "openings": ["You are the support assistant of Harbour Hotel.", "Act as a polite agent for an online shop."],
    "rules": [
        ("Keep answers short.", "Answer as briefly as you can."),
        ("If you do not know, say so.", "When the answer is not known to you, admit it."),
        ("Always answer in the user's language.", "Always reply in the user's language."),
        ("Do not give legal advice.", "Legal questions go to a person."),
    ],
    "figures": ["Refunds take {} days.", "Use at most {} words.", "Offer {name} a discount of up to {}%."],
    "added": ["Never promise a refund.", "Mention our loyalty scheme.", "The spa is closed for repairs."],
    "date": ["Today is {date}.", "Date: {date}", "Bookings are shown as of {date}, so check them again."],
    "name": ["You are talking to {name}.", "Name: {name}", "Greet {name} warmly and help them with their booking."],
    "passages": ["Context:\n{lines}", "{lines}", "<docs>\n{numbered}\n</docs>", "Go by {inline} and nothing else."],
    "dates": ["%Y-%m-%d", "%A, %B %d, %Y", "%d/%m/%Y %H:%M", "%Y-%m-%dT%H:%M:%S"],
    "names": [
        f"{first} {last}" for first in ["Ann", "Bo", "Carla", "Dev", "Emil", "Fay"] for last in ["Ito", "Kay", "Lund"]
    ],
    "things": [
        "pool",
        "gym",
        "bar",
        "laundry",
        "shuttle",
        "garage",
        "kitchen",
        "lounge",
        "garden",
        "library",
        "roof",
        "clinic",
    ],
    "facts": [
        "The {} opens at {} on weekdays.",
        "Our {} costs {} euros. Ask at the desk.",
        "Book the {} {} days ahead.",
    ],
    "guidance": "Follow these notes from the app's owner.\n<note>{}</note>",
}
CHINESE = {
    "openings": ["你是海港酒店的客服助手。", "请扮演一家网店的客服。"],
    "rules": [
        ("回答要简短。", "请尽量少用字。"),
        ("不知道就直说。", "遇到不清楚的问题，请如实告知。"),
        ("始终使用用户的语言回答。", "始终使用用户的语言回复。"),
        ("不要提供法律意见。", "法律问题请转人工。"),
    ],
    "figures": ["退款需要{}天。", "每次回答不超过{}个字。", "最多可以给{name}优惠{}元。"],
    "added": ["不要承诺退款。", "记得介绍会员计划。", "水疗中心正在维修。"],
    "date": ["今天是{date}。", "日期：{date}", "订单信息截至{date}，请再次核对。"],
    "name": ["你正在和{name}对话。", "姓名：{name}", "请热情问候{name}并协助办理预订。"],
    "passages": ["参考资料：\n{lines}", "{lines}", "<docs>\n{numbered}\n</docs>", "请根据{inline}作答。"],
    "dates": ["%Y-%m-%d", "%Y年%m月%d日", "%Y/%m/%d %H:%M"],
    "names": [last + first for last in "王李赵陈周吴" for first in ("伟", "晓敏", "建国")],
    "things": ["泳池", "健身房", "酒吧", "洗衣房", "班车", "车库", "厨房", "休息室", "花园", "图书室", "天台", "诊所"],
    "facts": ["{}工作日{}点开放。", "{}收费{}元。详情请问前台。", "{}须提前{}天预约。"],
    "guidance": "请遵守负责人的以下说明。\n<note>{}</note>",
}


class App:
    """It has some of the slots, in any order, and two versions that differ by its `edit`."""

    def __init__(self, seed):
        self.random = pick = random.Random(seed)
        self.words = words = pick.choice([ENGLISH, CHINESE])
        self.edit = EDITS[seed % len(EDITS)]
        self.side_by_side, self.names_users, self.sends_context = (pick.random() < 0.5 for _ in range(3))
        self.date_format = pick.choice(words["dates"])
        self.facts = [pick.choice(words["facts"]).format(thing, pick.randint(2, 9)) for thing in words["things"]]
        self.counts = pick.choice([[1], [3], [1, 2, 3], [0, 2, 4]])
        rule, figure = pick.choice(words["rules"]), pick.choice(words["figures"])
        slots = [pick.choice(words[slot]) for slot in ("date", "name", "passages") if pick.random() < 0.7]
        lines = [rule[0], figure.replace("{}", "14"), *slots, *["{guidance}"] * (pick.random() < 0.5)]
        pick.shuffle(lines)
        old = [pick.choice(words["openings"]), *lines]
        changed = {"reworded": {rule[0]: rule[1]}, "figure": {figure.replace("{}", "14"): figure.replace("{}", "30")}}
        new = [changed.get(self.edit, {}).get(line, line) for line in old]
        if self.edit == "added":
            new.insert(pick.randint(1, len(new)), pick.choice(words["added"]))
        between = pick.choice(["\n", "\n\n", " "])
        self.templates = [between.join(old), between.join(new)]

    def runs(self, count):
        """Each run, with the version that made it."""
        for number in range(count):
            is_new = self.random.random() < 0.5 if self.side_by_side else number >= count / 2
            version = int(is_new and self.edit != "none")
            yield self._run(version, START + timedelta(hours=5 * number)), version

    def _run(self, version, time):
        pick, words = self.random, self.words
        name = pick.choice(words["names"])
        found = pick.sample(self.facts, pick.choice(self.counts))
        prompt = self.templates[version].format(
            name=name,
            date=time.strftime(self.date_format),
            lines="\n".join(found),
            numbered="\n".join(f"[{number}] {fact}" for number, fact in enumerate(found, 1)),
            inline=" ".join(found),
            guidance=words["guidance"].format(pick.choice(self.facts)) if pick.random() < 0.5 else "",
        )
        run = {"input": "Hello", "output": "Hello.", "system_prompt": prompt, "time": time}
        run["model"] = "large" if version and self.edit == "model" else "small"
        run |= {"user": f"u{words['names'].index(name)}"} if self.names_users else {}
        return run | ({"context": found} if self.sends_context else {})


def outcome(versions, found):
    """`split` if a version's runs are under several names, and `merged` if a name has runs of two versions."""
    pairs = set(zip(versions, found, strict=True))
    if len(pairs) > len(set(found)):
        return "merged"
    return "split" if len(pairs) > len(set(versions)) else "right"


def grouped(app, count):
    runs, versions = zip(*app.runs(count), strict=True)
    read = [prompts.read(run, run["time"]) for run in runs]
    groups = {prompt: number for number, group in enumerate(grouping.groups(read)) for prompt in group.prompts}
    return outcome(versions, [groups[prompt] for prompt in read])


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]), int(sys.argv[2]))
    for count in (6, 10, 20, 60):
        outcomes = {seed: grouped(App(seed), count) for seed in seeds}
        wrong = [(seed, EDITS[seed % len(EDITS)], result) for seed, result in outcomes.items() if result != "right"]
        print(f"{count} runs: {dict(Counter(outcomes.values()))}", wrong[:12])
