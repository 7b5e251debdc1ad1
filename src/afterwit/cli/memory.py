"""Commands for memory."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from afterwit.cli.common import BankName, Db, Encoding, Json, TraceId, User, opened, print_json, read_text, say, warn
from afterwit.errors import InvalidInput
from afterwit.text.unicode import shorten

app = typer.Typer()

Tags = Annotated[list[str] | None, typer.Option("--tag", help="A tag. Repeatable.")]


@app.command()
def retain(
    text: Annotated[list[str] | None, typer.Argument(help="What to keep; - for standard input.")] = None,
    file: Annotated[list[Path] | None, typer.Option(help="A text file, kept under its path. Repeatable.")] = None,
    document_id: Annotated[str | None, typer.Option(help="Replaces the document of this id.")] = None,
    context: Annotated[str | None, typer.Option(help="What it is about, or the question that it answers.")] = None,
    timestamp: Annotated[str | None, typer.Option(help="When it was said, in ISO format.")] = None,
    user: Annotated[str | None, typer.Option(help="Keep it private to this user.")] = None,
    tags: Tags = None,
    encoding: Encoding = "utf-8",
    db: Db = None,
    bank: BankName = None,
    json: Json = False,
) -> None:
    """Keep facts in the bank."""
    items: list[dict[str, Any]] = [
        {"content": read_text(Path(each), encoding) if each == "-" else each} for each in text or []
    ]
    items += [
        {"content": read_text(path, encoding), "document_id": document_id or path.as_posix()} for path in file or []
    ]
    if not items:
        raise InvalidInput("Give the text to keep, - for standard input, or --file.")
    if named := next((each for each in text or [] if "." in each and len(each) < 200 and os.path.isfile(each)), None):  # noqa: PTH113
        raise InvalidInput(f"{named} is a file. To keep what it holds, give --file {named}.")
    with opened(db, bank) as store:
        kept = store.retain(items, document_id=document_id, context=context, timestamp=timestamp, user=user, tags=tags)
    if json:
        return print_json(kept)
    warn(kept.notice)
    return say(f"New facts: {kept.facts}. Documents: {', '.join(kept.document_ids)}")


@app.command()
def recall(
    query: str,
    limit: Annotated[int | None, typer.Option(min=1, help="The most facts to show. [10; with --json, all]")] = None,
    max_tokens: Annotated[int, typer.Option(help="The most text to return.")] = 4096,
    tags: Tags = None,
    tags_match: Literal["any", "all", "any_strict", "all_strict", "exact"] = "any",
    db: Db = None,
    bank: BankName = None,
    json: Json = False,
) -> None:
    """Find the facts closest to a query."""
    with opened(db, bank, existing=True) as store:
        store._catch_up()
        found = store.recall(query, max_tokens=max_tokens, tags=tags, tags_match=tags_match)
    if json:
        return print_json(found.model_copy(update={"results": found.results[:limit]}))
    for fact in found.results[: limit or 10]:
        say(f"- {f'[{fact.context}] ' if fact.context else ''}{shorten(fact.text, 2000)}", hang=2)
    return warn(found.notice or (None if found.results else "No fact was found."))


@app.command()
def guidance(
    query: str, user: User = None, trace_id: TraceId = None, db: Db = None, bank: BankName = None, json: Json = False
) -> None:
    """Print what the app should read before it answers a query."""
    with opened(db, bank, existing=True) as store:
        found = store.guidance(query, user=user, trace_id=trace_id)
    if json:
        return print_json(found)
    if found.text:
        say(found.text)
    return warn(found.notice or (None if found.text else "The bank has nothing for this query."))


@app.command()
def document(
    document_id: Annotated[str, typer.Argument(metavar="ID")], db: Db = None, bank: BankName = None, json: Json = False
) -> None:
    """Print a document as it was retained."""
    with opened(db, bank, existing=True) as store:
        found = store.document(document_id)
    print_json(found) if json else say(found.text)


@app.command()
def erase(
    user: Annotated[str | None, typer.Option(help="A user's id.")] = None,
    document_id: Annotated[str | None, typer.Option(help="A document's id.")] = None,
    db: Db = None,
    bank: BankName = None,
    json: Json = False,
) -> None:
    """Erase a user or a document, and all that came from it."""
    with opened(db, bank, existing=True) as store:
        erased = store.erase(user=user, document_id=document_id)
        store._engine.drain(bank=store._context().bank)
    counts = ", ".join(f"{name}: {count}" for name, count in erased.items())
    print_json({"erased": erased}) if json else say(f"Erased {counts or 'nothing: there was no such user'}.")
