"""What a section holds, where its heading leaves that open. Its dated entries say more than an unusual heading does."""

import math
from collections.abc import Sequence
from dataclasses import replace

from afterwit.packs.resume import months
from afterwit.packs.resume.reader import grouping, kinds
from afterwit.packs.resume.reader.grouping import Entry
from afterwit.packs.resume.reader.headings import Section

_KINDS = ("work", "education", "projects")
_OPEN = (*_KINDS, "other", "summary", "skills")
_HEADING_WEIGHT = 1.5
_LEAST_PRIOR = 0.03


def settled(sections: list[Section]) -> list[Section]:
    """A first section of its kind under a usual heading is taken at its word."""
    found: list[Section] = []
    for section in sections:
        has_jobs = any(other.kind == "work" for other in sections if other is not section)
        is_plain = section.is_known or (section.kind == "work" and kinds.chance(section.title, "heading:work") > 0.9)
        is_sure = is_plain and all(earlier.kind != section.kind for earlier in found)
        if is_sure or not _has_entries(section):
            found.append(section)
        else:
            found.append(replace(section, kind=_kind(section, _employers(found), has_jobs=has_jobs)))
    return found


def _employers(sections: list[Section]) -> list[str]:
    jobs = (job for section in sections if section.kind == "work" for job in grouping.entries(section.lines, "work"))
    return [job.name.text for job in jobs if job.name]


def _has_entries(section: Section) -> bool:
    may_have = section.kind in _KINDS or (section.kind in _OPEN and not section.is_known)
    return may_have and any(months.find(line.text) for line in section.lines)


def _kind(section: Section, employers: Sequence[str], *, has_jobs: bool) -> str:
    read = {kind: grouping.scored(section.lines, kind, employers) for kind in _KINDS}

    def score(kind: str) -> float:
        prior = kinds.chance(section.title, f"heading:{kind}") + _LEAST_PRIOR + (kind == "work" and not has_jobs)
        return read[kind][0] + _HEADING_WEIGHT * math.log(prior)

    best = max(_KINDS, key=score)
    whole = [entry for entry in read[best][1] if _is_whole(entry, best)]
    return best if section.kind in _KINDS or 2 * len(whole) > len(read[best][1]) else section.kind


def _is_whole(entry: Entry, kind: str) -> bool:
    if not (entry.name and entry.what and entry.start):
        return False
    if kind == "education":
        return kinds.chance(entry.what.text, "degree") > 0.5
    return bool(entry.end) and (kind == "projects" or kinds.chance(entry.what.text, "title") > 0.5)
