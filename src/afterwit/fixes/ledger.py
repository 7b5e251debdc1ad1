"""Keeps each fix's id and status from one pass to the next."""

from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, select, update

from afterwit.context import Context
from afterwit.fixes.proposals import Draft
from afterwit.records import Result, digest
from afterwit.store.provenance import Source
from afterwit.store.schema import fixes

_ABOUT_RUNS = ("missing", "not_retrieved", "misread")  # kinds that only runs show
_NEVER = datetime.min.replace(tzinfo=UTC)
_table = fixes.c


class Trail(Result):
    """`answers` are the origins of the owner's. It is `firm` if it was worked out from documents or from a lesson."""

    keys: list[str]
    clusters: list[str] = []
    answers: list[str] = []
    covers: dict[str, tuple[str, str]] = {}
    latest: datetime | None = None
    firm: bool = False


class Ledger:
    def __init__(self, ctx: Context, conn: Connection) -> None:
        self._ctx = ctx
        self._rows = {row.name: row for row in conn.execute(select(fixes).where(_table.bank == ctx.bank))}
        self._trails = {name: Trail.model_validate(row.trail) for name, row in self._rows.items()}

    def named(self, drafts: list[Draft]) -> dict[str, Draft]:
        """Those that stand. Each has the id of the fix that it has most in common with, or else a new one."""
        holders = defaultdict(list)
        for name, trail in self._trails.items():
            for key in trail.keys:
                holders[key].append(name)
        keys = [draft.matter.keys for draft in drafts]
        shared = Counter((number, name) for number, own in enumerate(keys) for key in own for name in holders[key])

        def rank(pair: tuple[int, str]) -> tuple[int, datetime]:
            return -shared[pair], self._rows[pair[1]].opened_at

        names: dict[int, str] = {}
        taken: set[str] = set()
        for number, name in sorted(shared, key=rank):
            if number not in names and name not in taken:
                names[number] = name
                taken.add(name)
        for number, draft in enumerate(drafts):
            name = names.get(number) or digest(keys[number][0], draft.documents)[:8]
            while number not in names and (name in taken or name in self._rows):
                name = digest(name)[:8]
            names[number] = name
            taken.add(name)
        ended = self._ended(taken)
        standing = {names[number]: draft for number, draft in enumerate(drafts)}
        return {name: draft for name, draft in standing.items() if not self._is_mended(name, draft, ended)}

    def _ended(self, found: set[str]) -> dict[str, datetime]:
        """The clusters and answers whose page is no longer stale or missing, each with its latest run's time."""
        ended: dict[str, datetime] = {}
        for name, trail in self._trails.items():
            is_of_content = self._rows[name].kind in ("stale", "conflict", "missing")
            if is_of_content and name not in found and trail.firm and trail.latest:
                for key in (*trail.clusters, *trail.answers):
                    ended[key] = max(trail.latest, ended.get(key, _NEVER))
        return ended

    def _is_mended(self, name: str, draft: Draft, ended: dict[str, datetime]) -> bool:
        """Runs from before a page was mended say nothing against it, though they are as wrong as ever."""
        if draft.kind not in _ABOUT_RUNS or not draft.latest:
            return False
        # A run that is reviewed again may join another cluster, and keeps its answer.
        ends = [max(ended.get(key or "", _NEVER) for key in (clue.cluster, clue.answer)) for clue in draft.matter.clues]
        is_new = name not in self._rows or self._rows[name].status == "closed"
        if is_new and draft.kind != "missing" and draft.latest <= min(ends):
            return True
        trail = self._trails.get(name)
        if not trail or not trail.latest or draft.latest > trail.latest:
            return False
        covers = [(cover, trail.covers[origin]) for origin, cover in draft.covers.items() if origin in trail.covers]
        return any(page != old_page and words != old_words for (page, words), (old_page, old_words) in covers)

    def is_current(self, name: str, values: dict[str, Any]) -> bool:
        row = self._rows.get(name)
        return bool(row and row.status != "closed" and all(getattr(row, key) == value for key, value in values.items()))

    def values(self, name: str, draft: Draft, *, firm: bool) -> dict[str, Any]:
        """Its trail keeps the runs of pages that have been mended already."""
        before = self._trails.get(name) or Trail(keys=[])
        clues = draft.matter.clues
        trail = Trail(
            keys=draft.matter.keys,
            clusters=sorted({*before.clusters, *draft.clusters}),
            answers=list(dict.fromkeys(clue.answer for clue in clues if clue.answer)),
            covers=draft.covers,
            latest=max(filter(None, [before.latest, draft.latest]), default=None),
            firm=firm,
        )
        stored = {
            "trail": trail.model_dump(mode="json"),
            "body": draft.body.model_dump(mode="json", exclude_defaults=True),
        }
        return {"kind": draft.kind, "users": draft.users, "documents": draft.documents, **stored}

    def keep(self, conn: Connection, name: str, values: dict[str, Any], sources: list[Source]) -> None:
        """One that the owner has dismissed stays so."""
        row: Row[Any] | None = self._rows.get(name)
        if not row:
            self._ctx.add(conn, fixes, sources, name=name, status="open", opened_at=self._ctx.db.now(), **values)
            return
        conn.execute(update(fixes).where(_table.id == row.id).values(values))
        reopened = {"status": "open", "opened_at": self._ctx.db.now(), "closed_at": None}
        conn.execute(update(fixes).where(_table.id == row.id, _table.status == "closed").values(reopened))
        self._ctx.cite(conn, fixes, row.id, sources)

    def close_others(self, conn: Connection, standing: set[str]) -> None:
        for name, row in self._rows.items():
            if name not in standing and row.status != "closed":
                closed = {"status": "closed", "closed_at": self._ctx.db.now(), "body": None}
                conn.execute(update(fixes).where(_table.id == row.id).values(closed))
