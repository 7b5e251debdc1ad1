"""Uploading files to retain, and erasing a user or a run."""

from typing import Annotated, Any

from fastapi import File, Form, UploadFile

from afterwit.integrations.hindsight.api import retain_recall
from afterwit.server.routing import AnyBank, KnownBank, needs, router

routes = router("memory", uploads=True)


@routes.post("/files/retain")
@needs("app")
def retain_files(
    bank: AnyBank, uploads: Annotated[list[UploadFile], File(alias="files")], request: Annotated[str, Form()] = "{}"
) -> retain_recall.FilesRetained:
    """Keep files of any kind that `retain_files` reads. `request` is JSON with `files_metadata`, one item for each."""
    files = [(upload.filename or "the file", upload.file) for upload in uploads]
    return retain_recall.retain_files(bank, files, request)


@routes.delete("/users/{user:name}")
def erase_user(bank: KnownBank, user: str) -> dict[str, Any]:
    """Erase a user's traces and facts, and all that came from them."""
    return {"success": True, "erased": bank.erase(user=user)}


@routes.delete("/traces/{trace_id:name}")
def erase_trace(bank: KnownBank, trace_id: str) -> dict[str, Any]:
    """Erase a run, and all that came from it."""
    return {"success": True, "erased": bank.erase(trace_id=trace_id)}
