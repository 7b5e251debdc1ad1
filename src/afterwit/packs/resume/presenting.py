"""A resume in and out of the person's own file."""

import base64
import io
from collections.abc import Callable
from pathlib import PurePath
from typing import TypeVar

from afterwit.context import Context
from afterwit.errors import InvalidInput, TooLarge
from afterwit.memory.retain import files
from afterwit.models.chat import LLMFailed
from afterwit.packs.pack import Changes, Document, Scan
from afterwit.packs.presentation import SOURCE, CaseFile, Passage, Presentation, ReadField, Requirement, Upload, visible
from afterwit.packs.registry import check_size
from afterwit.packs.resume import own_text, reading, requirements
from afterwit.packs.resume.reader import plain_text, proposer
from afterwit.packs.resume.reader.pipeline import data_in
from afterwit.text.unicode import clean, shorten

T = TypeVar("T")
_LARGEST_KEPT = 10 * 2**20  # bytes of a DOCX, which its case keeps
_PAGES = (".pdf", ".html", ".htm", ".xhtml")  # which come back as a clean copy


class ResumePresentation(Presentation):
    def open(self, ctx: Context, given: str | Document | Upload, notices: list[str]) -> str | Document:
        if isinstance(given, dict):
            return visible(given)
        text, file = _text_of(given) if isinstance(given, Upload) else (given, {"suffix": ".md", "encoding": "utf-8"})
        check_size(text)
        is_laid_out = "encoding" in file
        if is_laid_out and data_in(text) is not None:
            return text
        proposed = None
        if ctx.settings.llm_for("extractor"):
            try:
                proposed = proposer.propose(ctx, text, is_laid_out=is_laid_out)
            except LLMFailed as error:
                notices.append(f"The LLM's reading was not used. {error}")
        document = plain_text.parse(text, is_laid_out=is_laid_out, proposed=proposed)
        document[SOURCE]["file"] = file
        return document

    def label(self, scan: Scan, path: str) -> str:
        return reading.label(scan, path)

    def passages(self, old: Scan, new: Scan) -> list[Passage] | None:
        return own_text.passages(old, new) if own_text.has_text(old) else None

    def text(self, scan: Scan) -> str | None:
        text: str | None = scan.document.get(SOURCE, {}).get("text")
        return text

    def fields(self, scan: Scan) -> list[ReadField]:
        return reading.fields(scan)

    def requirements(self, scan: Scan) -> list[Requirement]:
        return requirements.of(scan)

    def correction(self, scan: Scan, path: str, value: str) -> Changes:
        return reading.correction(scan, path, value)

    def file(self, scan: Scan) -> CaseFile | None:
        if not own_text.has_text(scan):
            return None
        file = scan.document[SOURCE]["file"]
        if "content" in file:
            from afterwit.packs.resume.files import word

            content = word.edited(base64.b64decode(file["content"]), file["places"], own_text.splices(scan))
            return CaseFile(suffix=".docx", content=content)
        text, encoding = own_text.text(scan), file.get("encoding", "utf-8")
        try:
            return CaseFile(suffix=file["suffix"], content=text.encode(encoding))
        except UnicodeEncodeError as error:
            raise InvalidInput(
                f"The resume's encoding, {encoding}, has no {text[error.start]!r}. Export it as md."
            ) from None


def _text_of(upload: Upload) -> tuple[str, dict[str, object]]:
    """With what it takes to write the file again."""
    suffix = PurePath(upload.name).suffix.lower()
    files.check_size(upload.name, upload.content)
    if suffix == ".docx":
        from afterwit.packs.resume.files import word

        if len(upload.content) > _LARGEST_KEPT:
            raise TooLarge(f"A resume's DOCX may have {_LARGEST_KEPT // 2**20} MB at most.")
        words = _read(word.read, upload)
        file = {"content": base64.b64encode(upload.content).decode(), "places": word.places(words)}
        return _with_text(words.text, upload), {"suffix": suffix, **file}
    if suffix == ".pdf":
        from afterwit.packs.resume.files import pdf

        return _with_text(clean(_read(pdf.read, upload)), upload), {"suffix": ".md"}
    text = files.read(upload.name, upload.content, upload.encoding)
    if suffix in _PAGES:
        return text, {"suffix": ".md"}
    # With its own line ends and byte order mark.
    own = io.TextIOWrapper(io.BytesIO(upload.content), upload.encoding, newline="").read()
    return own, {"suffix": suffix if suffix in (".md", ".markdown") else ".txt", "encoding": upload.encoding}


def _read(read: Callable[[bytes], T], upload: Upload) -> T:
    try:
        return read(upload.content)
    except TooLarge:
        raise
    except Exception as error:  # each reader has many kinds
        kind = PurePath(upload.name).suffix[1:].upper()
        raise InvalidInput(
            f"Cannot read {upload.name} as {kind}: {shorten(str(error) or type(error).__name__, 160)}"
        ) from None


def _with_text(text: str, upload: Upload) -> str:
    if not text.strip():
        advice = " It looks like a scan, which needs OCR first." if upload.name.lower().endswith(".pdf") else ""
        raise InvalidInput(f"{upload.name} holds no text." + advice)
    return text
