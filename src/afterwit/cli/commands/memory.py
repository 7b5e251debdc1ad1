"""`retain` and `import`, which fill a bank's memory, and `recall` and `guidance`, which search it."""

import os
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from afterwit.cli import loading
from afterwit.cli.command import Call, Heading, command, group
from afterwit.cli.options import STDIN, Encoding, Tags, TagsMatch, TraceId, User, from_json, pairs, read_text
from afterwit.cli.terminal import counting, print_json, say, warn
from afterwit.errors import InvalidInput
from afterwit.text.unicode import shorten

if TYPE_CHECKING:
    from afterwit.bank.types import Recalled, Retained

_IMPORT_EXAMPLE = "afterwit import hindsight http://localhost:8888 --bank support"
IMPORT = group(Heading.CONNECT, "import", "Copy a bank from another memory server.", _IMPORT_EXAMPLE)

UsersQuery = Annotated[str, Argument(help="What the user asked.")]
_FILES = Option(
    "--file", metavar="PATH", help="A file, folder or glob: Markdown, HTML, PDF, DOCX, XLSX, CSV or text. Repeatable."
)
_TYPES = Option("--type", metavar="KIND", help="world, experience or observation. Repeatable.")
_LONGEST_FILE_NAME = 200
_LEAST_SHARE_SHOWN = 0.05


@command(Heading.MEMORY, 'afterwit retain "The pool closes at 21:00." --file help-centre/')
def retain(
    call: Call,
    text: Annotated[list[str] | None, Argument(help="A text, or messages in JSON; - for standard input.")] = None,
    file: Annotated[list[str] | None, _FILES] = None,
    document_id: Annotated[str | None, Option(help="Replaces the document of this id.")] = None,
    append: Annotated[bool, Option("--append", help="Add to the document, and do not replace it.")] = False,
    context: Annotated[str | None, Option(help="What it is about, or the question that it answers.")] = None,
    timestamp: Annotated[str | None, Option(help="When it was said, in ISO format.")] = None,
    user: Annotated[str | None, Option(help="Keep it private to this user.")] = None,
    tags: Tags = None,
    metadata: Annotated[list[str] | None, Option(metavar="NAME=VALUE", help="Kept with it. Repeatable.")] = None,
    type: Annotated[Literal["world", "experience"], Option(help="experience is what an agent did.")] = "world",
    wait: Annotated[bool, Option(help="Without, vectors and extraction are left to a worker.")] = True,
    encoding: Encoding = "utf-8",
    prune: loading.Prune = False,
    yes: loading.Yes = False,
) -> None:
    """Store texts, conversations, files or folders as facts."""
    texts, paths = _texts_and_paths(text or [], file or [], encoding)
    options: dict[str, Any] = {"document_id": document_id, "update_mode": "append" if append else "replace"}
    options |= {"context": context, "timestamp": timestamp, "user": user, "tags": tags, "metadata": pairs(metadata)}
    options |= {"type": type, "wait": wait}
    if document_id and len(texts) + len(paths) > 1:  # they make one document
        from afterwit.bank.internal import file_text

        texts, paths = [*texts, *(file_text(Path(path), encoding) for path in paths)], []
    if prune and all(map(os.path.isfile, paths)):
        raise InvalidInput("Pruning needs a folder or a glob.")
    bank = call.bank_or_new
    if not paths:
        _show_retained(call, bank.retain(texts, **options), wait)
        return
    is_one_file = len(paths) == 1 and os.path.isfile(paths[0])  # noqa: PTH113
    with counting("Read {} of {} files") as progress:
        shown: dict[str, Any] = {} if is_one_file else {"progress": progress}
        loaded = bank.retain_files(paths, encoding=encoding, **shown | options)
    if texts:
        typed = bank.retain(texts, **options)
        both = {"document_ids": typed.document_ids + loaded.document_ids, "facts": typed.facts + loaded.facts}
        loaded = loaded.model_copy(update=both)
    loading.finish(call, loaded, prune=prune, yes=yes, wait=wait)


def _texts_and_paths(texts: list[str], paths: list[str], encoding: str) -> tuple[list[str], list[str]]:
    """After --file, a shell has made several arguments of a glob."""
    if not (texts or paths):
        raise InvalidInput("Give the text to keep, - for standard input, or --file.")
    expanded = [text for text in texts if paths and text != "-" and os.path.lexists(text)]
    texts = [text for text in texts if text not in expanded]
    for text in texts:
        if "." in text and len(text) < _LONGEST_FILE_NAME and os.path.isfile(text):  # noqa: PTH113
            raise InvalidInput(f"{text} is a file. To keep what it holds, give --file {text}.")
    return [read_text(STDIN, encoding) if text == "-" else text for text in texts], [*paths, *expanded]


def _show_retained(call: Call, retained: "Retained", wait: bool) -> None:
    if wait:
        call.catch_up()
    if not call.json:
        warn(retained.notice)
    operation = "" if wait else f"\nOperation: {retained.operation_id}"
    call.print(retained, f"New facts: {retained.facts}. Documents: {', '.join(retained.document_ids)}{operation}")


@command(IMPORT, _IMPORT_EXAMPLE)
def hindsight(
    call: Call,
    url: Annotated[str, Argument(help="The server's address.")],
    source: Annotated[str | None, Option(help="The bank's name there, if it is not that of --bank.")] = None,
    api_key: Annotated[str | None, Option(envvar="HINDSIGHT_API_KEY", help="Its key. [HINDSIGHT_API_KEY]")] = None,
) -> None:
    """Copy a bank from a Vectorize Hindsight server."""
    from afterwit.integrations.hindsight.importer import import_hindsight

    call.bank_name = call.bank_name or source
    bank = call.bank_or_new
    with counting("Copied {} of {} documents") as progress:
        imported = import_hindsight(bank, url, source=source, api_key=api_key, progress=progress)
    if not call.json:
        warn("\n".join(imported.warnings))
    call.print(imported, f"Bank {bank.name}. Documents: {imported.documents}. New facts: {imported.facts}.")


@command(Heading.MEMORY, 'afterwit recall "When does the pool close?" --limit 3')
def recall(
    call: Call,
    query: Annotated[str, Argument(help="What to look for, in any words.")],
    budget: Annotated[Literal["low", "mid", "high"], Option(help="How hard to look. high adds a reranker.")] = "mid",
    limit: Annotated[int | None, Option(min=1, help="The most facts to show. [10; with --json, all]")] = None,
    max_tokens: Annotated[int, Option(help="The most text to return.")] = 4096,
    types: Annotated[list[str] | None, _TYPES] = None,
    tags: Tags = None,
    tags_match: TagsMatch = "any",
    tag_groups: Annotated[str | None, Option(metavar="JSON", help="Tags under and, or and not.")] = None,
    now: Annotated[str | None, Option(help="The time from which the query's dates count.")] = None,
    as_of: Annotated[str | None, Option(help="Answer as things stood at this time.")] = None,
    explain: Annotated[bool, Option("--explain", help="Show how each fact was found and ranked.")] = False,
) -> None:
    """Find the facts closest to a query."""
    groups = from_json(tag_groups, "--tag-groups") if tag_groups else tag_groups
    if not limit and not call.json:
        limit = 10
    call.catch_up()
    recalled = call.bank.recall(
        query,
        budget=budget,
        limit=limit,
        max_tokens=max_tokens,
        types=types,
        tags=tags,
        tags_match=tags_match,
        tag_groups=groups,  # type: ignore[arg-type]
        query_timestamp=now,
        as_of=as_of,
        trace=explain,
    )
    call.print(recalled, lambda recalled: _show_recalled(recalled, call.bank.configure().zone))


def _show_recalled(recalled: "Recalled", zone: tzinfo) -> None:
    explanation = recalled.trace
    if explanation:
        say("Found by: " + ", ".join(f"{arm} {count}" for arm, count in explanation.found.items()), dim=True)
        for span in explanation.windows:
            say(f"Time named: {span.start.astimezone(zone):%F %R} to {span.end.astimezone(zone):%F %R %Z}", dim=True)
    for place, fact in enumerate(recalled):
        if fact.type == "observation":
            say(f"- {shorten(fact.text, 2000)} (belief {fact.id}, ×{fact.proof_count})", hang=2, bold=True)
        else:
            about = "".join(f"[{label}] " for label in (fact.context, fact.section) if label)
            say(f"- {about}{shorten(fact.text, 2000)}{' (superseded)' if fact.superseded_by else ''}", hang=2)
            for sentence in () if fact.superseded_by else fact.outdated:
                say(f"No longer holds: {sentence}", indent=2, dim=True)
        if explanation:
            why = explanation.results[place]
            ranks = ", ".join(f"{arm} #{rank}" for arm, rank in why.ranks.items())
            shares = [f"{name} {share:+.1f}" for name, share in why.signals.items() if abs(share) >= _LEAST_SHARE_SHOWN]
            say(f"{why.id} in {fact.document_id}: {ranks}\n{', '.join(shares)}", indent=4, dim=True)
    if recalled.notice or not recalled.results:
        warn(recalled.notice or "No fact was found.")


@command(Heading.LESSONS, 'afterwit guidance "Can I cancel for free?" --user guest-01')
def guidance(call: Call, query: UsersQuery, user: User = None, trace_id: TraceId = None) -> None:
    """Print what your app should read before it answers a query."""
    guidance = call.bank.guidance(query, user=user, trace_id=trace_id)
    if call.json:
        print_json(guidance)
    elif guidance.text:
        say(guidance.text)
        warn(guidance.notice)
    else:
        warn(guidance.notice or "The bank has nothing for this query.")
