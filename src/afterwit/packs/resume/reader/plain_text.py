"""Reads a resume's text into a document, in which each field points to its own words. The text stays as it is."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from afterwit.errors import InvalidInput
from afterwit.packs.pack import Document
from afterwit.packs.presentation import SOURCE
from afterwit.packs.resume import months
from afterwit.packs.resume.reader import entry_fields, grouping, headings, kinds, section_kinds, skills
from afterwit.packs.resume.reader.contact_block import Contact, is_caption
from afterwit.packs.resume.reader.entry_fields import Field
from afterwit.packs.resume.reader.grouping import Entry
from afterwit.packs.resume.reader.headings import ENTRIES, Section
from afterwit.packs.resume.reader.pieces import LABEL
from afterwit.packs.resume.reader.words import Words

_LISTS = {"certificates": "name", "awards": "title", "languages": "language", "interests": "name"}
_SURE_JOB = -2.5  # the least score of an entry that is taken for a job where no heading says so
_CLOSING = re.compile(r"(?i)references? (?:are )?(?:available|furnished|provided|on request|upon request)")


def parse(text: str, *, is_laid_out: bool = True, proposed: dict[str, list[Entry]] | None = None) -> Document:
    """`proposed` are entries that an LLM has found and code has checked, by their kind."""
    reader = _Reader(text, section_kinds.settled(headings.sections(text, is_laid_out=is_laid_out)))
    reader.read(proposed or {})
    if not reader.document.keys() - {"basics", "unplaced"}:
        raise InvalidInput(
            "No heading of a resume was found. Put each part under one, such as Experience, Education and Skills "
            "(工作经历, 教育经历, 专业技能), or give JSON Resume."
        )
    return reader.document | {
        SOURCE: {"text": text, "fields": reader.places, "lists": reader.lists, "doubts": reader.doubts}
    }


class _Reader:
    def __init__(self, text: str, sections: list[Section]) -> None:
        self.text, self.sections = text, sections
        self.document: Document = {"basics": {}}
        self.places: dict[str, dict[str, Any]] = {}
        self.lists: list[list[str]] = []
        self.doubts: list[dict[str, Any]] = []
        self._used: set[int] = set()  # offsets, of fields and of the captions and headings that name them

    def read(self, proposed: dict[str, list[Entry]]) -> None:
        self._entries(proposed)
        self._basics()
        for section in self.sections:
            if section.kind == "skills":
                self._skills(section)
            for line in section.lines if section.kind in _LISTS else ():
                if self._is_free(line.words) and not _CLOSING.search(line.text):
                    self._add(section.kind, {_LISTS[section.kind]: Field.of(Words.joined(line.cells, " | "))})
        self._keep_the_rest()

    def _is_free(self, words: Words) -> bool:
        return self._used.isdisjoint(words.at)

    def _use(self, *parts: Words) -> None:
        self._used.update(at for words in parts for at in words.at if at >= 0)

    def _place(self, path: str, field: Field) -> Any:
        self.places[path] = field.place
        self._use(field.words, field.caption)
        return field.value

    def _add(self, section: str, fields: dict[str, Any]) -> str:
        """Returns the new entry's path."""
        entries = self.document.setdefault(section, [])
        path = f"/{section}/{len(entries)}"
        entry = {}
        for name, field in fields.items():
            if isinstance(field, list):
                entry[name] = [self._place(f"{path}/{name}/{at}", item) for at, item in enumerate(field)]
            else:
                entry[name] = self._place(f"{path}/{name}", field) if isinstance(field, Field) else field
        entries.append({name: value for name, value in entry.items() if value is not None})
        return path

    def _entries(self, proposed: dict[str, list[Entry]]) -> None:
        """Projects last, since they may name an employer."""
        for kind in ("work", "education", "projects"):
            employers = [job["name"] for job in self.document.get("work", []) if "name" in job]
            own = list(self._found(kind, employers))
            if kind in proposed:
                own = entry_fields.with_proposed(own, proposed, kind, self.sections)
            for section, entry, doubt in own:
                self._entry(section, entry, doubt)

    def _found(self, kind: str, employers: Sequence[str]) -> Iterator[tuple[str, Entry, str | None]]:
        """Each with its section's kind, and what is in doubt."""
        own = ("work", "internships", "volunteer") if kind == "work" else (kind,)
        has_jobs = any(section.kind == "work" for section in self.sections)
        for section in self.sections:
            if section.kind in own:
                for entry in grouping.entries(section.lines, kind, employers):
                    if entry.name or entry.what:
                        yield section.kind, entry, entry_fields.doubt(entry) if kind == "work" else None
            elif kind == "work" and _may_hide_jobs(section, has_jobs):
                for entry in grouping.entries(section.lines, kind):
                    if _is_surely_a_job(entry):
                        yield kind, entry, "job" if has_jobs else entry_fields.doubt(entry)

    def _entry(self, section: str, entry: Entry, doubt: str | None) -> None:
        if section in ("education", "projects") and not any(
            self._is_free(part) for part in (entry.what, entry.where) if part
        ):
            return
        path = self._add("work" if section == "internships" else section, entry_fields.of(entry, section))
        for own in filter(None, (entry, entry.employer)):
            self._use(*own.of(LABEL))
        if doubt and section != "volunteer":
            rival = entry_fields.of(entry.rival, section) if entry.rival else {}
            other = {name: rival[name].place for name in ("name", "position") if name in rival}
            self.doubts.append({"path": path, "kind": doubt, "rival": other})

    def _basics(self) -> None:
        contact = Contact()
        free = {id(section): [line for line in section.lines if self._is_free(line.words)] for section in self.sections}
        first = next((section for section in self.sections if section.lines), None)
        top = (one for one in self.sections if one.kind == "basics" or (one is first and is_caption(one.heading.text)))
        contact.read([line for section in top for line in free[id(section)]])
        # The last lines of the last entry are often the page's foot.
        contact.read_elsewhere(
            [
                line
                for section in self.sections
                if section.kind != "references"
                for line in free[id(section)] + section.lines[-2:]
            ]
        )
        contact.finish()
        fields = {name: Field.of(words, contact.labels.get(name)) for name, words in contact.fields.items()}
        summaries = [section for section in self.sections if section.kind == "summary" and free[id(section)]]
        if summaries:
            own = max(summaries, key=lambda section: sum(len(line.text) for line in section.lines))
            reached = {at for name, field in fields.items() if name != "summary" for at in field.words.at} - {-1}
            said = Words.joined((line.words for line in free[id(own)] if reached.isdisjoint(line.words.at)), "\n")
            fields |= {"summary": Field.of(said, own.heading)} if said else {}
        basics = self.document["basics"]
        for name, field in fields.items():
            is_place = name == "location"
            value = self._place(f"/basics/{name}" + "/address" * is_place, field)
            basics[name] = {"address": value} if is_place else value
        for at, link in enumerate(contact.links):
            basics.setdefault("profiles", []).append({"url": self._place(f"/basics/profiles/{at}/url", Field.of(link))})
        self._use(*contact.captions)

    def _skills(self, section: Section) -> None:
        lines = [line for line in section.lines if self._is_free(line.words) and not _CLOSING.search(line.text)]
        one_a_line: list[str] = []
        for listed in skills.listed(lines):
            fields = list(map(Field.of, listed.skills))
            if listed.group:
                path = self._add("skills", {"name": Field.of(listed.group), "keywords": fields})
                paths = [f"{path}/keywords/{at}" for at in range(len(fields))]
            else:
                paths = [self._add("skills", {"name": field}) + "/name" for field in fields]
            if listed.alike and len(paths) > 1:
                self.lists.append(paths)
            one_a_line += paths if listed.alike and len(paths) == 1 and not listed.group else []
        # Among other lines, one that stands alone may be a caption or a level.
        if len(one_a_line) == len(lines) > 1 and len({(line.style, line.bullet, line.indent) for line in lines}) == 1:
            self.lists.append(one_a_line)

    def _keep_the_rest(self) -> None:
        """Every word that is in no field, and names none, is listed as it stands."""
        for section in self.sections:
            left = [text for line in section.lines for text in self._left_of(line.words, line.label)]
            is_unread = section.kind in ("other", "references") and section.heading
            if left or is_unread:
                self.document.setdefault("unplaced", []).append({"heading": section.title, "lines": left})

    def _left_of(self, words: Words, label: str | None) -> Iterator[str]:
        rest = "".join("\0" if at in self._used else mark for mark, at in zip(words.text, words.at, strict=True))
        is_in_entry = "\0" in rest
        edges = " ,，;；|｜:：·.。" if is_in_entry else ""
        for part in (" ".join(part.split()).strip(edges) for part in rest.split("\0")):
            if label != "captions" and re.search(r"\w", part) and not (is_in_entry and entry_fields.only_joins(part)):
                yield part


def _is_surely_a_job(entry: Entry) -> bool:
    if not (entry.name and entry.what and entry.start and entry.end):
        return False
    return entry_fields.head_score(entry) > _SURE_JOB and kinds.chance(entry.what.text, "title") > 0.5


def _may_hide_jobs(section: Section, has_jobs: bool) -> bool:
    """As a section does whose heading was missed or misread."""
    spans = (months.find(line.text) for line in section.lines)
    if (section.kind in ENTRIES and has_jobs) or not any(dates and dates.end for dates in spans):
        return False
    return section.kind in ("basics", "summary", "skills") or not section.is_known or not has_jobs
