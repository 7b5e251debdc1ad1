"""Takes one sheet's entries to runs: it joins a transcript's messages, and reads times and ratings."""

import hashlib
from collections.abc import Iterator
from datetime import datetime, tzinfo
from functools import partial
from itertools import islice
from typing import Any

from afterwit.errors import InvalidInput
from afterwit.records import as_text
from afterwit.runtime import pace
from afterwit.text.unicode import clean, shorten
from afterwit.traces.readers import fields, runs, times, transcripts
from afterwit.traces.readers.columns import structured
from afterwit.traces.readers.entries import Entry, SheetEntries
from afterwit.traces.readers.payloads import objects_in
from afterwit.traces.readers.rows import BadRow
from afterwit.traces.readers.runs import LoggedRun
from afterwit.traces.readers.staging import Shelf, Spool
from afterwit.traces.readers.times import Order
from afterwit.traces.record import Trace

_MOST_BAD_RATINGS = 5  # different values that are reported


class SheetRuns:
    """The runs of one sheet. Its entries are all seen first, since the whole column settles how a date is read."""

    def __init__(self, entries: SheetEntries, zone: tzinfo, most_entries: int | None = None) -> None:
        self.entries = entries
        self.problems: list[BadRow] = []
        self.words = ""
        self._zone = zone
        self._most_entries = most_entries
        self._order: Order | None = entries.options.dates
        self._bad_ratings: set[str] = set()
        self._continued: Shelf[bool] = Shelf()  # the starts of conversations that some row goes on from

    def __iter__(self) -> Iterator[LoggedRun]:
        file_runs = runs.FileRuns()
        has_runs = has_answer = has_question = False
        for group in self._staged().groups():
            pace.give_way()
            if self._is_taken_up_later(group[0]):
                continue
            try:
                entry = self._joined(group) if group[0].message else group[0]
                run = self._run(entry, file_runs)
            except (InvalidInput, RecursionError) as error:
                self.problems.append(BadRow(line=group[0].line, message=clean(str(error)), skipped=True))
                continue
            has_runs = True
            has_answer = has_answer or _is_answered(run)
            has_question = has_question or bool(run.trace.input.strip())
            yield run
        self.words = file_runs.words.hexdigest()[:16]
        if not has_answer:
            raise self._nothing_read(has_runs)
        if absent := self.entries.absent_speakers:
            message = f"no row has the speaker {', '.join(absent)}; check the spelling in the map"
            self.problems.append(BadRow(line=1, message=clean(message), skipped=False))
        if not has_question and self.entries.sample and "steps" not in self.entries.paths:
            message = "no question was found for these answers; name its column with --map input=COLUMN"
            self.problems.append(BadRow(line=1, message=message, skipped=False))

    def _staged(self) -> Spool[Entry]:
        """With the messages of each conversation in one group."""
        staged: Spool[Entry] = Spool()
        firsts: Shelf[int] = Shelf()
        dates = times.OrderEvidence()
        conversation = ""
        for entry in islice(self.entries, self._most_entries):
            dates.add(entry.fields.get("time"))
            if not entry.message:
                for start in _starts(entry)[:-1]:
                    self._continued.put(start, True)
                staged.append(entry)
                continue
            # A spreadsheet may name a conversation only on its first row.
            by_user = entry.fields.get("user") if "conversation" not in self.entries.paths else None
            conversation = entry.thread or as_text(by_user) or conversation
            first = firsts.get(conversation)
            number = staged.append(entry, beside=first)
            if not first:
                firsts.put(conversation, number)
        self.entries.check_map()
        self._order = self._order or dates.settled(
            is_whole=self._most_entries is None or len(staged) < self._most_entries
        )
        return staged

    def _is_taken_up_later(self, entry: Entry) -> bool:
        """A log of requests has a row for each turn and each round of a tool loop, and the last holds the rest."""
        starts = _starts(entry)
        if not starts or "rating" in entry.fields:
            return False
        # Two conversations may begin alike, unless they have ids or have come as far as a call with its id.
        is_certain = "conversation" in entry.fields or entry.fields["messages"][-1].get("tool_calls")
        return bool(is_certain and self._continued.get(starts[-1]))

    def _joined(self, group: list[Entry]) -> Entry:
        moments = [self._time(entry.fields.get("time")) for entry in group]
        if all(moments):  # an export may have the latest first
            is_reversed = moments[0] > moments[-1]  # type: ignore[operator]
            pairs = list(zip(moments, group, strict=True))[:: -1 if is_reversed else 1]
            group = [entry for _, entry in sorted(pairs, key=lambda pair: pair[0] or 0)]
        messages = [entry.message for entry in group if entry.message]
        return Entry(
            min(entry.line for entry in group), transcripts.joined(messages, [entry.fields for entry in group])
        )

    def _run(self, entry: Entry, file_runs: runs.FileRuns) -> LoggedRun:
        if entry.problem:
            raise InvalidInput(entry.problem)
        written = entry.fields.get("time")
        moment = self._time(written)
        values = entry.fields | {"time": moment}
        run = runs.from_fields(entry.line, values, self.entries.options.scale, partial(self._bad_rating, entry.line))
        run.written_time = moment
        file_runs.name(run, entry.guessed, written)
        # A list as Python prints it. It is split only now, since the run's id is made of the cell as it is.
        cell = entry.fields.get("context")
        if isinstance(cell, str) and run.trace.context == [cell] and isinstance(passages := structured(cell), list):
            split = Trace.parse({"context": passages, "sources": structured(entry.fields.get("sources"))})
            run.trace.context, run.trace.sources = split.context, split.sources
        return run

    def _time(self, written: Any) -> datetime | None:
        """A run with no time counts as today's, so one whose time cannot be read is not taken in."""
        if not written or fields.is_blank(written):
            return None
        moment = times.read(written, self._order)
        if not moment:
            raise InvalidInput(
                f"the time {shorten(as_text(written), 40)!r} cannot be read; write it as 2026-03-01 14:30, "
                "or leave the column out with --map time="
            )
        return moment if moment.tzinfo else moment.replace(tzinfo=self._zone)

    def _bad_rating(self, line: int, rating: str) -> None:
        if rating not in self._bad_ratings and len(self._bad_ratings) < _MOST_BAD_RATINGS:
            self._bad_ratings.add(rating)
            message = f"ratings such as {rating!r} were left out; write like or dislike, or give --ratings 0-1 or 1-5"
            if scale := self.entries.options.ratings:
                message = f"ratings such as {rating!r} were left out, since they are not on the scale {scale}"
            self.problems.append(BadRow(line=line, message=clean(message), skipped=False))

    def _nothing_read(self, has_runs: bool) -> InvalidInput:
        found_no_column = self.entries.sample and not self.entries.paths.keys() & {"output", "messages", "steps"}
        if has_runs or (found_no_column and not self.entries.is_transcript):
            return self.entries.no_answer()
        if not self.problems:
            return InvalidInput("holds no run that can be read.")
        why = " ".join(f"Line {problem.line}: {problem.message.rstrip('.')}." for problem in self.problems[:3])
        return InvalidInput(f"holds no run that can be read. {why}")


def _starts(entry: Entry) -> list[str]:
    """A digest of its conversation up to each of the app's messages, and last of the whole."""
    messages = entry.fields.get("messages")
    if not messages or objects_in(messages) != messages:
        return []
    so_far = hashlib.sha256(ascii(entry.fields.get("conversation")).encode())
    starts = []
    for number, message in enumerate(messages, 1):
        if "role" not in message:
            return []
        if message["role"] != "system":
            calls = [call.get("id") for call in objects_in(message.get("tool_calls"))]
            so_far.update(
                ascii([message["role"], message.get("content") or message.get("parts") or "", calls]).encode()
            )
        if message["role"] == "assistant" or number == len(messages):
            starts.append(so_far.hexdigest())
    return starts


def _is_answered(run: LoggedRun) -> bool:
    """An agent's work may be all in its steps."""
    return bool(run.trace.output.strip()) or any(step.kind != "user" for step in run.trace.steps)
