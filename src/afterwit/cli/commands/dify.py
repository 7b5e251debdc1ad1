"""`dify init`, `dify load` and `dify sync`."""

import time
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from typer import Option

from afterwit.cli import loading
from afterwit.cli.command import IGNORED, Call, Heading, command, group
from afterwit.cli.terminal import counting, say, warn
from afterwit.errors import Unavailable

DIFY = group(Heading.CONNECT, "dify", "Write apps for Dify, load its knowledge, or sync with it.", "afterwit dify init")

_KEYWORDS = Option("--keyword", metavar="WORD", help="The native gate checks only these. Repeatable.")
_STEPS = """\
1. Serve where Dify can reach it, with a key of your own:
   AFTERWIT_API_KEY=… afterwit serve --host 0.0.0.0 --port {port}
2. Self-hosted Dify blocks private hosts. Add this to its docker/.env, and restart it:
   {allow}={host}
3. In Dify, choose Import DSL, and one of the .yml files. Start with loop.yml.
4. Set the app's environment variable AFTERWIT_KEY to your key, and choose a model in each LLM node.

The two native apps need only steps 3 and 4, and no key. For any other app:
   External Knowledge API   {url}/dify, with the ID {bank}
   API extension            {bank_url}/dify/extension
   Phoenix tracing          {bank_url}/otlp"""


@command(DIFY, "afterwit dify init --bank support --keyword refund", db=IGNORED)
def init(
    call: Call,
    out: Annotated[Path, Option(help="The folder to write to.")] = Path("dify"),
    url: Annotated[str, Option(help="The server's address, as Dify reaches it.")] = "http://host.docker.internal:8888",
    model: Annotated[str | None, Option(help="Such as langgenius/deepseek/deepseek:deepseek-flash.")] = None,
    keywords: Annotated[list[str] | None, _KEYWORDS] = None,
    force: Annotated[bool, Option("--force", help="Replace files that differ.")] = False,
) -> None:
    """Write importable apps and the tool plugin, and say what is left."""
    from afterwit import settings
    from afterwit.integrations.dify.app_files import init_dify

    bank = settings.load(bank=call.bank_name).bank
    files = init_dify(out, url=url, bank=bank, model=model, keywords=keywords, force=force)
    host = urlsplit(url).hostname
    if host in ("localhost", "127.0.0.1", "::1"):
        warn(f"In Docker, {host} is Dify's own container. Give --url as Dify reaches this machine.")
    if not call.json:
        say(f"Wrote {', '.join(file.name for file in files if file.suffix == '.yml')} and plugin/ in {out}.", bold=True)
    steps = _steps_left(url, bank)
    call.print({"files": files, "steps": steps}, steps)


def _steps_left(url: str, bank: str) -> str:
    from afterwit.integrations.dify.apps import Setup

    address = urlsplit(url)
    host = address.hostname or ""
    port = address.netloc.rpartition(":")[2]
    is_ip = ":" in host or host.replace(".", "").isdigit()
    return _STEPS.format(
        port=port if port.isdigit() else 8888,
        allow="SSRF_PROXY_ALLOW_PRIVATE_IPS" if is_ip else "SSRF_PROXY_ALLOW_PRIVATE_DOMAINS",
        host=host,
        url=url.rstrip("/"),
        bank=bank,
        bank_url=Setup(url=url, bank=bank).bank_url,
    )


@command(DIFY, "afterwit dify load --prune")
def load(
    call: Call,
    dataset: Annotated[str | None, Option(metavar="ID", help="The knowledge base. [AFTERWIT_DIFY_DATASET_ID]")] = None,
    prune: loading.Prune = False,
    yes: loading.Yes = False,
) -> None:
    """Store the documents of a knowledge base. It takes in only what has changed. See AFTERWIT_DIFY_*."""
    from afterwit.integrations.dify.load import load_dify

    with counting("Read {} of {} documents") as progress:
        loaded = load_dify(call.bank_or_new, dify={"dataset_id": dataset} if dataset else None, progress=progress)
    loading.finish(call, loaded, prune=prune, yes=yes)


@command(DIFY, "afterwit dify sync --every 60")
def sync(
    call: Call,
    every: Annotated[float | None, Option(min=1, metavar="SECONDS", help="Go on, with this pause.")] = None,
    users: Annotated[list[str] | None, Option("--user", metavar="ID", help="Fetch their past conversations.")] = None,
) -> None:
    """Pull feedback and conversations, and push approved lessons. It pulls annotations too. See AFTERWIT_DIFY_*."""
    from afterwit.integrations.dify.sync import sync_dify

    bank = call.bank_or_new
    while True:
        try:
            synced = sync_dify(bank, users=users or ())
            counts = [f"{name.replace('_', ' ')}: {count}" for name, count in synced if count and name != "notices"]
            call.print(synced, ", ".join(counts).capitalize() or "Nothing is new.")
            warn("\n".join(synced.notices))
        except Unavailable as error:
            if not every:
                raise
            warn(f"{error} It will be tried again.")
        if not every:
            return
        time.sleep(every)
