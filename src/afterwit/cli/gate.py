"""The gate's command."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from afterwit.cli.common import BankName, Db, Encoding, Json, TraceId, User, opened, print_json, read_text, say, warn

app = typer.Typer()


@app.command()
def gate(
    question: Annotated[str, typer.Option("--question", "-q", help="What the user asked.")],
    draft: Annotated[str, typer.Option("--draft", "-d", help="The app's draft; - for standard input.")],
    context: Annotated[list[str] | None, typer.Option("--context", "-c", help="A reference. Repeatable.")] = None,
    context_file: Annotated[list[Path] | None, typer.Option(help="A reference in a file. Repeatable.")] = None,
    history: Annotated[str | None, typer.Option(help="Earlier messages, as a JSON list.")] = None,
    system_prompt: Annotated[str | None, typer.Option(help="The app's system prompt.")] = None,
    user: User = None,
    conversation: Annotated[str | None, typer.Option(help="The conversation's id.")] = None,
    trace_id: TraceId = None,
    deadline_ms: Annotated[float | None, typer.Option(help="Let the draft go after this long. [15000]")] = None,
    fail_on: Annotated[
        Literal["flagged", "unchecked"] | None,
        typer.Option(help="Exit with 1 if a fault stands; with unchecked, also if it could not be checked."),
    ] = None,
    encoding: Encoding = "utf-8",
    db: Db = None,
    bank: BankName = None,
    json: Json = False,
) -> None:
    """Check a draft against its references and the bank's facts."""
    references = [*(context or []), *(read_text(path, encoding) for path in context_file or [])]
    draft = read_text(Path("-"), encoding).rstrip("\r\n") if draft == "-" else draft
    with opened(db, bank) as store:
        store._engine.warm(None)
        result = store.gate(
            question,
            draft,
            context=references,
            history=history,  # type: ignore[arg-type]
            system_prompt=system_prompt,
            user=user,
            conversation=conversation,
            trace_id=trace_id,
            deadline_ms=deadline_ms,
        )
    if json:
        print_json(result)
    else:
        say(f"{result.status}{f' ({result.verdict})' if result.verdict else ''}: {result.reason}", bold=True)
        if result.status == "revised":
            say(result.answer)
        elif result.suggestion:
            say(f"→ {result.suggestion}")
        warn(result.notice)
    if fail_on and result.status in ("flagged", "blocked", fail_on):
        raise typer.Exit(1)
