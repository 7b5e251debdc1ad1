"""What to change in the owner's documents."""

from collections.abc import Sequence
from typing import Literal, cast

from afterwit.bank.base import Base, Progress, ignore_progress
from afterwit.bank.declaration import operation
from afterwit.bank.memory import Memory
from afterwit.errors import Conflict, Unavailable
from afterwit.fixes import listing, patches, standing, writer
from afterwit.fixes.page_text import changed_words as changed_words
from afterwit.fixes.records import Edit as Edit
from afterwit.fixes.records import Fix as Fix
from afterwit.fixes.records import FixFilter, Status
from afterwit.fixes.records import FixList as FixList
from afterwit.fixes.records import Patch as Patch
from afterwit.review.causes.result import Kind
from afterwit.text.unicode import clean

_MOST_PATCHED = 10_000


class Fixes(Base):
    """Which page is wrong, stale or missing, and what to write."""

    @operation("GET /fixes", role="app", takes=FixFilter)
    def fixes(
        self,
        *,
        status: Status | Literal["all"] = "open",
        kind: Kind | None = None,
        document: str | None = None,
        limit: int = 100,
        offset: int = 0,
    ) -> FixList:
        """What to change in your documents, with the most users first.

        The list is worked out in the background, and is `pending` meanwhile. `find_fixes` waits for it.
        """
        wanted = FixFilter.parse(locals())
        ctx = self._runs()
        standing.hurry(ctx)
        with ctx.read() as conn:
            return listing.page(ctx, conn, wanted)

    @operation("GET /fixes/{fix_id}", role="app")
    def fix(self, fix_id: str) -> Fix:
        """One fix, whatever its status."""
        ctx = self._runs()
        with ctx.read() as conn:
            return listing.get(ctx, conn, clean(fix_id))

    @operation("POST /fixes/find", role="reviewer", slow=True)
    def find_fixes(self, *, progress: Progress | None = None) -> FixList:
        """Wait until the list is worked out, and return its first hundred open fixes.

        `progress` is called with how much of a step is done, and how much there is.
        """
        ctx, tell = self._runs(), progress or ignore_progress

        def watch(left: int) -> None:
            with ctx.read() as conn:
                done, due = standing.progress(ctx, conn)
            if due:
                tell(done, due)

        self._engine.drain(bank=ctx.bank, kinds=standing.BEFORE, progress=watch)
        standing.hurry(ctx, retrying=True)
        self._engine.drain(bank=ctx.bank, kinds=[standing.JOB, writer.JOB], progress=watch)
        return self.fixes()

    @operation("POST /fixes/{fix_id}/dismiss", role="reviewer")
    def dismiss_fix(self, fix_id: str) -> Fix:
        """Take a fix off the list and out of patches, however often it is found again."""
        return self._set_dismissed(fix_id, dismissed=True)

    @operation("POST /fixes/{fix_id}/reopen", role="reviewer")
    def reopen_fix(self, fix_id: str) -> Fix:
        """Put a dismissed fix back on the list."""
        return self._set_dismissed(fix_id, dismissed=False)

    def _set_dismissed(self, fix_id: str, *, dismissed: bool) -> Fix:
        ctx = self._runs()
        with ctx.write() as conn:
            return listing.set_dismissed(ctx, conn, clean(fix_id), dismissed=dismissed)

    @operation(local=True)
    def patch_fixes(
        self, fix_ids: str | Sequence[str] = (), *, kind: Kind | None = None, document: str | None = None
    ) -> Patch:
        """A diff of your files that makes these fixes, or else the open ones. It changes no file itself.

        An edit that has users' words is in it only if you name its fix.
        """
        found = self.find_fixes()
        names = [fix_ids] if isinstance(fix_ids, str) else list(fix_ids)
        chosen = [self.fix(name) for name in names] or self.fixes(
            kind=kind, document=document, limit=_MOST_PATCHED
        ).items
        if found.pending and not chosen:
            raise Unavailable(found.notice)
        if closed := [fix.id for fix in chosen if fix.status == "closed"]:
            raise Conflict(f"Fix {closed[0]} has closed by itself. It opens again if its fault comes back.")
        memory = cast(Memory, self)
        return patches.make(
            chosen, memory._origins(), lambda name: memory.document(name).text, picked=bool(names), only=document
        )
