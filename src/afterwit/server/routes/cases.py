"""Opening a case, and downloading its result."""

from fastapi import Request, Response
from starlette.concurrency import run_in_threadpool

from afterwit.bank.types import Case, Opening
from afterwit.server.routing import UPLOAD, AnyBank, KnownBank, needs, router, uploaded

routes = router("cases")
_TYPES = {"json": "application/json", "html": "text/html", "md": "text/markdown", "changes": "text/markdown"}
# A pack's page is shown on the server's own origin, so nothing in it may run or be fetched.
_INERT = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'",
    "X-Content-Type-Options": "nosniff",
}


@routes.post("/cases")
@needs("app")
def open_case(bank: AnyBank, body: Opening) -> Case:
    """Check a document, given as an object or as text, with a pack such as `resume`."""
    return bank.open_case(**body.model_dump())


@routes.post("/cases/upload", openapi_extra=UPLOAD)
@needs("app")
async def upload(
    request: Request,
    bank: AnyBank,
    pack: str = "resume",
    goal: str = "",
    id: str | None = None,
    user: str | None = None,
    encoding: str = "utf-8",
) -> Case:
    """Check a form's `file`, whose name says whether it is a PDF or DOCX. The form may hold the `goal` too."""
    file = await uploaded(request, "the file")
    if request.headers.get("content-type", "").startswith("multipart/"):
        typed = (await request.form()).get("goal")
        goal = typed if isinstance(typed, str) else goal
    return await run_in_threadpool(bank.open_case, pack, file, goal=goal, id=id, user=user, encoding=encoding)


@routes.get("/cases/{case_id:name}/file", response_class=Response)
@needs("app")
def own_file(bank: KnownBank, case_id: str) -> Response:
    """The person's own file, with the listed changes and no other. For a PDF, it is a clean copy in Markdown."""
    file = bank.case_file(case_id)
    headers = _INERT | {"Content-Disposition": f'attachment; filename="checked{file.suffix}"'}
    return Response(file.content, media_type="application/octet-stream", headers=headers)


@routes.get("/cases/{case_id:name}/export", response_class=Response)
@needs("app")
def export(bank: KnownBank, case_id: str, format: str = "json") -> Response:
    """The document as `json`, or its `changes`. A resume also has `md` and `html`."""
    return Response(bank.export_case(case_id, format), media_type=_TYPES.get(format, "text/plain"), headers=_INERT)
