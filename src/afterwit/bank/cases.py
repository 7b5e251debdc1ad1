"""A bank's cases."""

import base64
import os
from collections.abc import Mapping, Sequence
from typing import IO, Any, cast

from afterwit.bank.base import Base, File, named_bytes
from afterwit.bank.declaration import operation
from afterwit.packs import cases
from afterwit.packs.presentation import CaseFile, Upload
from afterwit.packs.records import Case, CaseAnswers, CaseSummary, Correction, Opening, SentFile
from afterwit.records import Page, Paged
from afterwit.text.unicode import clean


class Cases(Base):
    """Documents, such as resumes, on their way through checks and questions."""

    @operation(local=True)
    def open_case(
        self,
        pack: str,
        document: str | Mapping[str, Any] | os.PathLike[str] | IO[bytes],
        *,
        goal: str | None = None,
        id: str | None = None,
        user: str | None = None,
        encoding: str = "utf-8",
    ) -> Case:
        """Check a document with a pack, such as `resume`. A `str` is the document's text, and a `Path` its file.

        With the `id` of a case that was opened so before, it gives that case as it now stands.
        """
        if isinstance(document, os.PathLike) or hasattr(document, "read"):
            name, content = named_bytes(cast(File, document))
            file = {"name": name, "content": base64.b64encode(content).decode(), "encoding": encoding}
            return self._open_case({"pack": pack, "document": "", "goal": goal, "id": id, "user": user}, file)
        return self._open_case({"pack": pack, "document": document, "goal": goal, "id": id, "user": user})

    @operation(role="app", slow=True)
    def _open_case(self, given: dict[str, Any], file: dict[str, str] | None = None) -> Case:
        upload = None
        if file:
            sent = SentFile.parse(file)
            upload = Upload(sent.name, sent.content, file["encoding"])  # cleaned, it could name another
        return cases.begin(self._context(), Opening.parse(given), upload)

    @operation(role="app")
    def _case_before(self, case_id: str, prefix: str) -> str | None:
        ctx = self._context()
        with ctx.read() as conn:
            return cases.before(ctx, conn, case_id, prefix)

    @operation("GET /cases/{case_id}", role="app")
    def case(self, case_id: str) -> Case:
        """A case as it now stands."""
        ctx = self._context()
        with ctx.read() as conn:
            return cases.get(ctx, conn, clean(case_id))

    @operation("GET /cases", role="app", takes=Paged)
    def cases(self, *, limit: int = 100, offset: int = 0) -> Page[CaseSummary]:
        """The latest first."""
        ctx = self._context()
        with ctx.read() as conn:
            return cases.page(ctx, conn, Paged.parse(locals()))

    @operation("POST /cases/{case_id}/answers", role="reviewer", takes=CaseAnswers)
    def answer_case(self, case_id: str, answers: Sequence[Mapping[str, Any]], *, by: str | None = None) -> Case:
        """Answer some or all of a round. Each answer has a `question` id, and an `option` or a `text`."""
        return cases.answer_all(self._context(), clean(case_id), CaseAnswers.parse(locals()))

    @operation("POST /cases/{case_id}/corrections", role="reviewer", takes=Correction)
    def correct_case(self, case_id: str, path: str, value: str, *, by: str | None = None) -> Case:
        """Say what one of a case's `fields` should be. Words that the document has are only read otherwise.

        Other words are written into it, as a listed change. An empty `value` says that there is no such field.
        """
        return cases.correct(self._context(), clean(case_id), Correction.parse(locals()))

    @operation("DELETE /cases/{case_id}/done/{change_id}", role="reviewer")
    def undo_change(self, case_id: str, change_id: str) -> Case:
        """Take back one of a case's `done`. A fix is not made again, and an answer's question opens again."""
        return cases.undo(self._context(), clean(case_id), clean(change_id))

    @operation(role="app")
    def export_case(self, case_id: str, format: str = "json") -> str:
        """The document as `json`, or its `changes` as Markdown. A resume also has `md` and `html`."""
        ctx = self._context()
        with ctx.read() as conn:
            return cases.export(ctx, conn, clean(case_id), format)

    @operation(local=True)
    def case_file(self, case_id: str) -> CaseFile:
        """The person's own file, with the listed changes and no other. For a PDF, it is a clean copy in Markdown."""
        suffix, content = self._case_file(case_id)
        return CaseFile(suffix=suffix, content=base64.b64decode(content))

    @operation(role="app")
    def _case_file(self, case_id: str) -> list[str]:
        ctx = self._context()
        with ctx.read() as conn:
            file = cases.file(ctx, conn, clean(case_id))
        return [file.suffix, base64.b64encode(file.content).decode()]

    @operation("DELETE /cases/{case_id}", under="erased")
    def erase_case(self, case_id: str) -> dict[str, int]:
        """Erase a case, with its questions and answers."""
        return cases.erase(self._context(), clean(case_id))
