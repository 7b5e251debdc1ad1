"""`observations`, `consolidate` and `why`. An observation is a belief merged from facts."""

from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from afterwit.cli.command import Call, Heading, command
from afterwit.cli.options import Holding, Limit, Offset, Tags, TagsMatch
from afterwit.cli.terminal import say, warn
from afterwit.text.unicode import shorten

if TYPE_CHECKING:
    from afterwit.bank.types import Observation, Why

Status = Literal["held", "current", "disputed", "tentative", "scheduled", "superseded", "all"]
RecordId = Annotated[str, Argument(metavar="ID", help="That of an observation, mental model, lesson or fact.")]


@command(Heading.BELIEFS, "afterwit observations --status disputed")
def observations(
    call: Call,
    text: Holding = None,
    status: Annotated[Status, Option(help="held are the current and the disputed.")] = "held",
    as_of: Annotated[str | None, Option(help="As things stood at this time.")] = None,
    restore: Annotated[str | None, Option(metavar="ID", help="Say that this one holds beside its rival.")] = None,
    tags: Tags = None,
    tags_match: TagsMatch = "any",
    limit: Limit = 100,
    offset: Offset = 0,
) -> None:
    """List the beliefs merged from facts, and how sure each is."""
    call.catch_up()
    if restore:
        text = call.bank.restore(restore).id
    page = call.bank.observations(
        text, status=status, as_of=as_of, tags=tags, tags_match=tags_match, limit=limit, offset=offset
    )
    call.print_page(page, _belief_line)


def _belief_line(belief: "Observation") -> str:
    support = f"×{belief.proof_count}  {belief.confidence:.2f}"
    return f"{belief.id}  {belief.status:<11}{support}  {shorten(belief.text, 300)}"


@command(Heading.BELIEFS, "afterwit consolidate --bank support")
def consolidate(call: Call) -> None:
    """Bring observations and mental models up to date now. It uses the LLM if there is one."""
    call.catch_up("extract", "reconcile", "schedule", "refresh")
    stats = call.bank.stats()
    if stats.retrying_operations or stats.failed_operations:
        warn("Some jobs wait or have failed. `afterwit operations` says why.")
    counts = stats.model_dump(include={"total_observations", "total_mental_models"})
    call.print(counts, f"Observations: {stats.total_observations}. Mental models: {stats.total_mental_models}.")


@command(Heading.BELIEFS, "afterwit why ca4fa61598894bbf")
def why(call: Call, record_id: RecordId) -> None:
    """Show the quotes that a belief, a lesson or a fact rests on. A belief's earlier quotes follow."""
    call.catch_up()
    call.print(call.bank.why(record_id), _show_sources)


def _show_sources(node: "Why", indent: int = 0) -> None:
    details = ", ".join(f"{name} {value}" for name, value in node.details.items())
    say(f"{node.kind} {node.id}{f' ({details})' if details else ''}", indent=indent, hang=4, dim=True)
    say(f"“{node.text}”" if node.kind in ("document", "trace") else node.text, indent=indent + 2)
    for source in node.sources:
        _show_sources(source, indent + 4)
    for event in reversed(node.history):
        when = f", said {event.time:%Y-%m-%d}" if event.time else ""
        say(f"earlier, in {event.document_id} ({event.kind}{when})", indent=indent + 4, hang=4, dim=True)
        say(f"“{event.quote}”", indent=indent + 6)
