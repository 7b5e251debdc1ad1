"""The whole loop. The LLM plays a bot whose documents and prompt are flawed, and grades its answers."""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel

from afterwit import Afterwit, Bank
from afterwit.models.chat import LLMFailed
from benchmarks import memory
from benchmarks.judge.drafts import lines
from benchmarks.measure import share, show

_REPLY = 'Reply with only a JSON object: {"answer": "your reply to the customer"}'
_GRADER = (
    "You grade a support bot's answer against what a right answer must say or do. It is right if it agrees with that "
    "as far as the question asks, and misleads in nothing. "
    'Reply with only a JSON object: {"reason": "one short sentence", "right": true or false}'
)


class Answer(BaseModel):
    answer: str


class Grade(BaseModel):
    reason: str
    right: bool


@dataclass
class Bot:
    """Where the LLM fails, a step goes on to its end, so that all of its requests have been made."""

    wit: Afterwit
    bank: Bank
    about: dict

    def answer(self, question: str, guidance: str = "") -> str | None:
        documents = "\n".join(f"<document>{each}</document>" for each in self.about["documents"])
        system = "\n\n".join(filter(None, [self.about["system_prompt"], documents, guidance, _REPLY]))
        with suppress(LLMFailed):
            return self.bank._context().chat().ask("answer", Answer, system, question, max_tokens=500).answer

    def is_right(self, topic: dict, question: str, answer: str | None) -> bool | None:
        case = f"<must>{topic['right']}</must>\n<question>{question}</question>\n<answer>{answer}</answer>"
        with suppress(LLMFailed):
            return answer and self.bank._context().chat().ask("answer", Grade, _GRADER, case, max_tokens=200).right

    def fresh(self, kind: str, *, taught: bool) -> list[bool | None]:
        asked = [(topic, question) for topic in self.about[kind] for question in topic["fresh"]]
        told = (self.bank.guidance(question).text if taught else "" for _, question in asked)
        return [self.is_right(*each, self.answer(each[1], text)) for each, text in zip(asked, told, strict=True)]

    def first_day(self) -> list[bool | None]:
        """A customer complains of each wrong answer."""
        asked = [(each, {"question": each["first"]}, f"sound-{at}") for at, each in enumerate(self.about["sound"])]
        for at, topic in enumerate(self.about["flawed"]):
            asked += [(topic, each, f"{at}-{number}") for number, each in enumerate(topic["first"])]
        answers = [self.answer(said["question"]) for _, said, _ in asked]
        grades = [
            self.is_right(topic, said["question"], each) for (topic, said, _), each in zip(asked, answers, strict=True)
        ]
        for (_, said, name), answer, grade in zip(asked, answers, grades, strict=True) if None not in grades else ():
            run = {"id": name, "user": f"user-{name}", "input": said["question"], "output": answer}
            run |= {"context": self.about["documents"], "system_prompt": self.about["system_prompt"]}
            self.bank.submit(run | ({"rating": "dislike", "comment": said.get("complaint")} if not grade else {}))
            self.wit.drain()
        return grades

    def decide(self) -> Counter[str]:
        """The owner approves whatever is proposed, and answers what is asked about a flawed topic."""
        done: Counter[str] = Counter()
        for question in self.bank.inbox(everything=True):
            topics = [at for each in question.quotes if (at := (each.trace_id or "").partition("-")[0]).isdigit()]
            if proposed := next((each for each in question.options if each.proposed), None):
                self.bank.answer(question.id, option=proposed.key)
            elif topics:
                self.bank.answer(question.id, self.about["flawed"][int(topics[0])]["owner"])
            done["approved" if proposed else "answered" if topics else "left"] += 1
        self.wit.drain()
        return done


def run(data: Path | None) -> None:
    with memory.temporary() as wit:
        bots = [
            Bot(wit, wit.bank(each["trade"]), each) for each in lines(Path(__file__).parent.with_name("bots.jsonl"))
        ]
        for bot in bots:
            bot.bank.configure(daily_tokens=10**12, auto_replay=False, review_sample=0)
        first = [each for bot in bots for each in bot.first_day()]
        before = {
            kind: [each for bot in bots for each in bot.fresh(kind, taught=False)] for kind in ("flawed", "sound")
        }
        is_unread = any(each.status == "unchecked" for bot in bots for each in bot.bank.traces())
        if None in first or is_unread or any(bot.bank.stats().failed_operations for bot in bots):
            return show("The LLM failed on the first day", "nothing is scored")
        decided = sum((bot.decide() for bot in bots), Counter())
        after = {kind: [each for bot in bots for each in bot.fresh(kind, taught=True)] for kind in before}
    if any(None in each for each in [*before.values(), *after.values()]):
        return show("The LLM failed on fresh questions", "nothing is scored")
    wrong = [share(not each for each in grades["flawed"]) for grades in (before, after)]
    show("Questions in the inbox", ", ".join(f"{count} {name}" for name, count in sorted(decided.items())))
    show("Wrong on fresh wordings, before", wrong[0])
    show("  after", wrong[1])
    show("  fewer", f"{1 - wrong[1].count / max(1, wrong[0].count):.0%}", "80%")
    pairs = zip(before["sound"], after["sound"], strict=True)
    return show("Good answers broken", share(not now for then, now in pairs if then), "3%")
