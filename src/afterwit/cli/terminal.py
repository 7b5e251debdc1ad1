"""Printing. Results go to standard output, and all else to standard error."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from afterwit.errors import InvalidInput

# Escape codes and direction marks in a log would otherwise act on the terminal.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_WIDEST = 120


def say(text: str = "", *, indent: int = 0, hang: int = 0, **style: Any) -> None:
    """Print text as text. On a terminal it is wrapped; in a pipe each line stays whole."""
    width = min(shutil.get_terminal_size().columns, _WIDEST) if sys.stdout.isatty() else 10**9
    wrapper = textwrap.TextWrapper(width, " " * indent, " " * (indent + hang), break_on_hyphens=False)
    for line in _CONTROL.sub("\ufffd", text.replace("\r\n", "\n")).split("\n"):
        typer.secho(wrapper.fill(line), **style)


def heading(text: str) -> None:
    say()
    say(text, bold=True)


def warn(text: str | None) -> None:
    if text:
        typer.echo(_CONTROL.sub("\ufffd", text), err=True)


def print_json(result: object) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(result), ensure_ascii=False, indent=2))


def write_file(path: Path, content: str | bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise InvalidInput(f"Cannot write {path}: {error.strerror}.") from None
    warn(f"Wrote {path}")


@contextmanager
def counting(line: str) -> Iterator[Callable[[int, int], None]]:
    """A line that counts up on a terminal, and in a log a line for each quarter."""
    at_terminal = sys.stderr.isatty()
    shown = -1

    def update(done: int, total: int) -> None:
        nonlocal shown
        step = done if at_terminal else done * 4 // total
        if step != shown:
            print(line.format(done, total), end="\r" if at_terminal else "\n", file=sys.stderr)
        shown = step

    try:
        yield update
    finally:
        if at_terminal:
            print("\x1b[K", end="", file=sys.stderr, flush=True)
