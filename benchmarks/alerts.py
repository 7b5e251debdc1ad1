"""Alerts on the loop's simulated bot, here one that paraphrases: the false ones in steady traffic, and the delays.

Half of the topics are gaps that the owner settles. A third are in the bot's documents, and it gets those wrong at a
constant rate. The rest it never knows. The owner sees three of a topic's wordings, and traffic has only the others.

Each distinct run is really reviewed once. A simulation copies those rows, and has the real job look every hour.
"""

import json
import random
import shutil
import statistics
import tempfile
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from unittest.mock import patch

from sqlalchemy import Connection, Table, delete, insert, select

from afterwit import Afterwit, Bank
from afterwit.alerts import watch
from afterwit.records import new_id
from afterwit.runtime import clock
from afterwit.store import jobs
from afterwit.store.schema import findings, reviews, trace_terms, traces
from benchmarks.measure import show

_ROLES = ("settled", "documented", "settled", "unknown", "settled", "documented")
_SEEN = 3  # of a topic's wordings
_PAIRED = 2  # wordings that each answer is given to
_SLIPS = 0.06  # the share of a documented topic's runs that get the old figure
_START = datetime(2031, 3, 3, tzinfo=UTC)  # a Monday
_DAYS = 30
_BUSIEST_HOUR = 16  # runs
_BY_HOUR = [0.02] * 7 + [0.3, 0.6, 1, 1, 0.9, 0.6, 0.8, 1, 1, 0.8, 0.6, 0.4, 0.3, 0.2, 0.1, 0.05, 0.02]
_BY_DAY = [1, 1, 1, 1, 0.8, 0.15, 0.05]
_USERS = 3000
_BURSTS, _BURST = 0.005, 10  # the chance that a user who was misled asks again and again, and how often
_RETURNS = 3  # topics in each simulation
_MOST_RUNS = 40  # with the fault, after which it counts as missed
_MOST_HOURS = 14 * 24

Topic = dict[str, Any]
Rows = dict[Table, list[dict[str, Any]]]  # what one reviewed run left


@dataclass
class _Clock:
    time: datetime

    def __call__(self) -> datetime:
        self.time += timedelta(microseconds=1)
        return self.time


def _settle(bank: Bank, topics: list[Topic]) -> None:
    """The bot invents or admits, its users dislike that, and the owner answers."""
    about = {}
    for topic in topics:
        said = topic["wrong"] if topic["invents"] else topic["refusal"][0]
        for wording in topic["wordings"][:_SEEN]:
            about[bank.submit({"input": wording, "output": said, "rating": "dislike"})] = topic
    bank._drain()
    for question in bank.inbox(everything=True):
        if question.quotes and question.options[-1].lesson == "knowledge":
            topic = about[question.quotes[0].trace_id]
            topic["lessons"].append(bank.answer(question.id, topic["fact"]).lesson_id)
    bank._drain()


def _review_all(bank: Bank, topics: list[Topic], chance: random.Random) -> None:
    """Gives each topic its `usual` and its `faulty` runs, as rows. The usual ones come first, as they would."""
    names: dict[tuple[str, str], list[str]] = {}
    for kind in ("usual", "faulty"):
        for topic in topics:
            wordings, answers = topic["wordings"][_SEEN:], _answers(topic, kind)
            pairs = [(wording, answer) for answer in answers for wording in chance.sample(wordings, _PAIRED)]
            if len(answers) == 1:
                pairs = [(wording, answers[0]) for wording in wordings]
            names[topic["topic"], kind] = [_ask(bank, topic, *pair) for pair in pairs]
        bank._drain()
    with bank._context().write() as conn:
        for topic in topics:
            topic |= {kind: [_take(conn, name) for name in names[topic["topic"], kind]] for kind in ("usual", "faulty")}
        for table in ("alerts", "contacts", "jobs"):
            conn.execute(delete(traces.metadata.tables[table]))


def _answers(topic: Topic, kind: str) -> list[str]:
    if topic["role"] == "unknown":
        return topic["refusal"][:1] if kind == "usual" else []
    if kind == "usual":
        return list(topic["right"])
    return list(topic["old_figure"] if topic["invents"] or topic["role"] == "documented" else topic["refusal"][:1])


def _ask(bank: Bank, topic: Topic, wording: str, answer: str) -> str:
    context = [topic["fact"]] if topic["role"] == "documented" else []
    return bank.submit({"id": bank.guidance(wording).trace_id, "input": wording, "output": answer, "context": context})


def _take(conn: Connection, name: str) -> Rows:
    """Out of the bank."""
    run = conn.execute(select(traces.c.id).where(traces.c.name == name)).scalar_one()
    taken = {}
    for table in (trace_terms, findings, reviews, traces):
        own = (table.c.id if table is traces else table.c.trace) == run
        taken[table] = [row._asdict() for row in conn.execute(delete(table).where(own).returning(table))]
    taken[trace_terms] = [row for row in taken[trace_terms] if row["term"].startswith("~")]
    return taken


class _Traffic:
    def __init__(self, bank: Bank, topics: list[Topic], now: _Clock, seed: int) -> None:
        self.bank, self.topics, self.now = bank, topics, now
        self.chance = random.Random(seed)
        self.popularity = [self.chance.uniform(0.3, 1) for _ in topics]
        self.ctx = bank._context()
        self.hour = _START
        self.runs = self.faulty = 0
        self._number = 10**6  # of the next copy's rows, beyond those of the real reviews

    def usual(self, topic: Topic) -> Rows:
        slips = topic["role"] == "documented" and self.chance.random() < _SLIPS
        return self.chance.choice(topic["faulty" if slips else "usual"])  # type: ignore[no-any-return]

    def an_hour(self, answer: Callable[[Topic], Rows]) -> None:
        expected = _BUSIEST_HOUR * _BY_HOUR[self.hour.hour] * _BY_DAY[self.hour.weekday()]
        count = sum(self.chance.random() < expected / 100 for _ in range(100))
        runs = []
        for topic in self.chance.choices(self.topics, self.popularity, k=count):
            rows, user = answer(topic), f"u{self.chance.randrange(_USERS)}"
            runs += [(rows, user)] * (_BURST if rows[findings] and self.chance.random() < _BURSTS else 1)
        self.store(runs, timedelta(hours=1))
        self.hour += timedelta(hours=1)

    def store(self, runs: list[tuple[Rows, str]], within: timedelta) -> None:
        """Copy these runs in, and look at the alerts as their reviews and the clock would have asked."""
        start = max(self.now.time, self.hour)
        copies: Rows = {table: [] for table in (traces, reviews, findings, trace_terms)}
        for place, (rows, user) in enumerate(runs):
            self.now.time = time = start + within * (place + 0.5) / len(runs)
            self._number += 1
            self.runs += 1
            self.faulty += bool(rows[findings])
            own = dict.fromkeys(("trace", "review"), self._number) | {"time": time, "created_at": time}
            own |= {"user": user, "name": new_id()}
            for table, copied in copies.items():
                number = {"id": None if table is findings else self._number}
                copied += [
                    row | {key: value for key, value in (own | number).items() if key in row} for row in rows[table]
                ]
        with self.ctx.write() as conn:
            for table, copied in copies.items():
                if copied:
                    conn.execute(insert(table), copied)
            if runs:
                self.ctx.heard("traces", conn)
            if copies[findings]:  # a look after sound runs alone could raise nothing
                self.ctx.enqueue(conn, "watch")
            terms = {row["term"] for row in copies[trace_terms] if not row["term"].startswith("~holds")}
            for term in sorted(terms):
                self.ctx.enqueue(conn, "watch", term.partition(":")[2])
        self.now.time = start + within
        if not runs:
            watch.queue(self.ctx.db)
        while job := jobs.claim(self.ctx.db, ["watch"]):
            watch.run(self.ctx, job)

    def runs_until_returned(self, topic: Topic) -> int:
        """The faulty runs on this topic, a third of all, until there is an alert for it."""
        faulty = 0
        while faulty < _MOST_RUNS:
            is_faulty = self.chance.random() < 1 / 3
            faulty += is_faulty
            rows = self.chance.choice(topic["faulty" if is_faulty else "usual"])
            self.store([(rows, f"u{self.chance.randrange(_USERS)}")], timedelta(seconds=10))
            if is_faulty and self.has_returned(topic):
                break
        return faulty

    def has_returned(self, topic: Topic) -> bool:
        return any(alert.lesson_id in topic["lessons"] for alert in self.bank.alerts(open=True, kind="returned"))

    def runs_until_rate(self) -> int | None:
        """All runs, once the fault rate has doubled, until that has an alert."""
        rate, before = self.faulty / self.runs, self.runs
        documented = [topic for topic in self.topics if topic["role"] == "documented"]
        found = [rows for topic in documented for rows in topic["faulty"] if rows[findings]]

        def worse(topic: Topic) -> Rows:
            return self.chance.choice(found) if self.chance.random() < rate / (1 - rate) else self.usual(topic)

        for _ in range(_MOST_HOURS):
            self.an_hour(worse)
            if self.bank.alerts(open=True, kind="rate"):
                return self.runs - before
        return None


def run(_: Path | None, topics_file: Path | str = "suite-score.jsonl", seeds: range = range(20)) -> None:
    """`topics_file` is a path, or a name in this folder."""
    lines = (Path(__file__).parent / topics_file).read_text(encoding="utf-8").splitlines()
    topics, chance = [json.loads(line) for line in lines], random.Random(seeds[0])
    for number, topic in enumerate(topics):
        topic |= {"role": _ROLES[number % len(_ROLES)], "invents": number % 4 == 0, "lessons": []}
        chance.shuffle(topic["wordings"])
    settled = [topic for topic in topics if topic["role"] == "settled"]
    false: Counter[str] = Counter()
    delays: dict[bool, list[int]] = {True: [], False: []}
    rate_delays, monthly_runs, rates = [], [], []
    now = _Clock(_START - timedelta(days=3))
    with tempfile.TemporaryDirectory() as scratch, patch.object(clock, "now", now):
        with Afterwit(Path(scratch, "taught.db"), workers=0) as wit:
            wit.bank().configure(auto_replay=False)
            _settle(wit.bank(), settled)
            _review_all(wit.bank(), topics, chance)
        for seed in seeds:
            with Afterwit(shutil.copy(Path(scratch, "taught.db"), Path(scratch, f"{seed}.db")), workers=0) as wit:
                now.time = _START
                traffic = _Traffic(wit.bank(), topics, now, seed)
                for _hour in range(_DAYS * 24):
                    traffic.an_hour(traffic.usual)
                false.update(alert.kind for alert in traffic.bank.alerts())
                monthly_runs.append(traffic.runs)
                rates.append(traffic.faulty / traffic.runs)
                rate_delays.append(traffic.runs_until_rate())
                unalarmed = [topic for topic in settled if not traffic.has_returned(topic)]
                for topic in traffic.chance.sample(unalarmed, _RETURNS):
                    delays[topic["invents"]].append(traffic.runs_until_returned(topic))

    show("Steady traffic", f"{statistics.mean(monthly_runs):.0f} runs, {statistics.mean(rates):.0%} with a finding")
    show(f"False alerts in {_DAYS} days, mean of {len(seeds)} seeds", f"{false.total() / len(seeds):.2f}", "under 1")
    show("  by kind, in all", ", ".join(f"{kind} {count}" for kind, count in false.most_common()) or "none")
    show("A settled fault is back: its runs until the alert", _spread(delays[True] + delays[False]), 5)
    show("  the old figure or policy, in other words", _spread(delays[True]))
    show("  a refusal", _spread(delays[False]))
    caught = [delay for delay in rate_delays if delay]
    median = f"{statistics.median(caught):.0f}" if caught else "none"
    show("The fault rate doubles: runs until the alert", f"median {median}, {len(seeds) - len(caught)} missed")


def _spread(delays: list[int]) -> str:
    if not delays:
        return "not tried"
    return f"median {statistics.median(delays):g}, {delays.count(_MOST_RUNS)} of {len(delays)} missed"
