'''How a command is declared. Write it in any module of `commands/`, and it is there:

    @command(Heading.MEMORY, "afterwit facts-about parking")
    def facts_about(call: Call, text: Annotated[str, Argument(help="A word to look for.")]) -> None:
        """Count the facts that hold a word."""
        page = call.bank.facts(text)
        call.print({"facts": page.total}, f"Facts: {page.total}")

The function's name is the command's, and its docstring's first sentence is the summary in `afterwit --help`.
'''

import inspect
import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Concatenate, TypeVar

import typer

from afterwit.cli.terminal import print_json, say, warn
from afterwit.cli.usage import Group, TopGroup
from afterwit.cli.usage import Heading as Heading
from afterwit.errors import InvalidInput, NotFound
from afterwit.runtime import clock

if TYPE_CHECKING:
    from afterwit.bank import Afterwit, Bank
    from afterwit.bank.host import Host
    from afterwit.records import Page

T = TypeVar("T")
Command = TypeVar("Command", bound=Callable[Concatenate["Call", ...], None])

IGNORED = ""  # as a flag's help: the command accepts the flag, has no use for it, and does not list it
_DB_HELP = "A SQLite file, a postgresql:// URL or a server's address. [AFTERWIT_DB]"
_BANK_HELP = "The bank's name. [AFTERWIT_BANK]"

app = typer.Typer(
    cls=TopGroup, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)


def command(
    under: Heading | typer.Typer,
    example: str,
    *,
    db: str | None = _DB_HELP,
    bank: str | None = _BANK_HELP,
    json: bool = True,
) -> Callable[[Command], Command]:
    """Declares a command under a heading, or in a `group`, and gives it --db, --bank and --json.

    `db` and `bank` are those flags' help, or None for no such flag.
    """

    def declare(function: Command) -> Command:
        name = function.__name__.rstrip("_").replace("_", "-")
        texts = _help_texts(inspect.getdoc(function) or "", example)
        callback = with_call(function, db=db, bank=bank, json=json)
        if isinstance(under, Heading):
            app.command(name, rich_help_panel=under, **texts)(callback)
        else:
            under.command(name, **texts)(callback)
        return function

    return declare


def group(heading: Heading, name: str, description: str, example: str) -> typer.Typer:
    """Declares a command that has sub-commands."""
    sub_app = typer.Typer(cls=Group, no_args_is_help=True, **_help_texts(description, example))
    app.add_typer(sub_app, name=name, rich_help_panel=heading)
    return sub_app


def _help_texts(description: str, example: str) -> dict[str, Any]:
    summary = re.split(r"(?<=\.)\s", description)[0]
    return {"short_help": summary, "help": f"{description}\n\n\b\nExample:\n  {example}"}  # \b stops rewrapping


def with_call(
    function: Callable[..., None], *, db: str | None = _DB_HELP, bank: str | None = _BANK_HELP, json: bool = True
) -> Callable[..., None]:
    """The function as Typer should see it: with the shared flags in place of its `Call`."""
    flags: list[inspect.Parameter] = []
    for name, help in (("db", db), ("bank", bank)):
        if help is not None:
            flags.append(_flag(name, str | None, None, help))
    if json:
        flags.append(_flag("json", bool, False, "Print the result as JSON."))

    @wraps(function)
    def run(**arguments: Any) -> None:
        flag_values = {flag.name: arguments.pop(flag.name) for flag in flags}
        with Call(**flag_values) as call:
            try:
                function(call, **arguments)
            except typer.Exit:  # as for --fail-on, when there is most to tell
                call.tell_of_alerts()
                raise
            call.tell_of_alerts()

    _call, *parameters = inspect.signature(function).parameters.values()
    run.__signature__ = inspect.Signature([*parameters, *flags])  # type: ignore[attr-defined]
    return run


def _flag(name: str, kind: Any, default: object, help: str) -> inspect.Parameter:
    annotation = Annotated[kind, typer.Option(f"--{name}", help=help, hidden=help == IGNORED)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


class Call(ExitStack):
    """One use of a command: its shared flags, and what they name, which opens when first used and closes at the end."""

    def __init__(self, db: str | None = None, bank: str | None = None, json: bool = False) -> None:
        super().__init__()
        self.db = db
        self.bank_name = bank
        self.json = json
        self.alerts_from = clock.now()  # those raised since then are news

    @cached_property
    def wit_or_new(self) -> "Afterwit":
        """The database. It has no worker, since a short command should not take up other processes' jobs."""
        from afterwit.bank import Afterwit

        return self.enter_context(Afterwit(self.db, workers=0))

    @cached_property
    def wit(self) -> "Afterwit":
        """A database that is there already. A mistyped path must not give a backup of nothing, or a clean check."""
        from afterwit import settings

        place = settings.load(db=self.db).db.removeprefix("sqlite:///")
        if "://" not in place and not Path(place).expanduser().exists():
            raise InvalidInput(f"There is no database {place}.")
        return self.wit_or_new

    @cached_property
    def bank_or_new(self) -> "Bank":
        """The bank that a flag or a setting names, or else that of the repository that we are in, or the default."""
        from afterwit.bank.internal import exists
        from afterwit.integrations.coding import repository
        from afterwit.runtime import locations

        wit = self.wit_or_new
        if self.bank_name is None and not locations.setting("bank") and repository.any_known():
            here = repository.Repository(Path())
            bank = wit.bank(here.bank())
            if exists(bank) and not here.opted_out:
                warn(f"Using this repository's bank, {bank.name}. --bank names another.")
                return bank
        return wit.bank(self.bank_name)

    @cached_property
    def bank(self) -> "Bank":
        """The same, for a command that only makes sense on a bank that is there. It is refused unless none is."""
        from afterwit.bank.internal import exists

        bank = self.bank_or_new
        if not exists(bank):
            if others := self.wit_or_new.banks():
                raise NotFound(f"There is no bank {bank.name!r}. This database has: {', '.join(others[:10])}.")
            place = "" if self.host.is_remote else f" {self.host.db_name}"
            warn(f"The database{place} is new, and holds nothing yet.")
        return bank

    @property
    def host(self) -> "Host":
        from afterwit.bank.host import Host

        return Host.of(self.bank_or_new)

    @property
    def flags(self) -> str:
        """Those that a follow-up command needs too. A URL is left out, since it may hold a password."""
        values = {"--db": "URL" if self.db and "://" in self.db else self.db, "--bank": self.bank_name}
        return "".join(f" {flag} {shlex.quote(value)}" for flag, value in values.items() if value)

    def catch_up(self, *kinds: str) -> None:
        """Do the bank's waiting jobs that need no LLM, and those of these `kinds`."""
        from afterwit.bank.internal import catch_up

        catch_up(self.bank, *kinds)

    def drain(
        self, kinds: list[str] | None = None, keys: list[str] | None = None, timeout: float | None = None
    ) -> None:
        """Do the bank's waiting jobs, or only some."""
        from afterwit.bank.internal import drain

        drain(self.bank_or_new, kinds, keys, timeout)

    def send_webhooks(self) -> None:
        """Send those that the command has queued, since it leaves no worker behind."""
        bank = self.bank_or_new
        if self.host.is_remote or not self.host.settings.webhooks_for(bank.name):
            return
        self.drain(["announce", "deliver"], timeout=30)
        self._warn_of_failed("deliver")

    def tell_of_alerts(self) -> None:
        """Show those that the command's work has raised, and send them, since it leaves no worker behind."""
        if "bank_or_new" not in vars(self) or self.host.is_remote:
            return
        from afterwit.bank.alerts import has_messages, raised_since
        from afterwit.bank.internal import exists

        bank = self.bank_or_new
        if not exists(bank):
            return
        for alert in raised_since(bank, self.alerts_from):
            warn(f"Alert {alert.id}: {alert.text} See `afterwit alerts{self.flags}`.")
        if self.host.settings.webhooks_for(bank.name) and has_messages(bank):
            self.drain(["notify"], timeout=30)
            self._warn_of_failed("notify")

    def _warn_of_failed(self, kind: str) -> None:
        latest = self.bank_or_new.operations(limit=10)
        if failures := [job for job in latest if job.task_type == kind and job.error_message]:
            warn(f"{failures[0].error_message} See `afterwit operations`.")

    def print(self, result: T, text: str | Callable[[T], None]) -> None:
        """Print the result with --json, and otherwise `text`, which may be a function that prints the result."""
        if self.json:
            print_json(result)
        elif isinstance(text, str):
            say(text)
        else:
            text(result)

    def print_items(self, items: Sequence[T], show: Callable[[T], None], if_none: str | None = None) -> None:
        if self.json:
            print_json({"items": items})
            return
        for item in items:
            show(item)
        if if_none and not items:
            say(if_none)

    def print_page(self, page: "Page[T]", line: Callable[[T], str]) -> None:
        if self.json:
            print_json(page)
            return
        for item in page:
            say(line(item), hang=2)
        shown = page.offset + len(page)
        if shown < page.total:
            warn(f"{page.total - shown} more follow: give --offset {shown}.")
        if not page.total:
            warn("There are none.")
