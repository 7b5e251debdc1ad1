"""Finds packs, and reads a document for one."""

import json
from functools import cache
from importlib.metadata import entry_points

from afterwit.errors import InvalidInput, TooLarge
from afterwit.packs.pack import Document, Pack
from afterwit.records import as_text
from afterwit.text.schemas import violation
from afterwit.text.unicode import clean, shorten

_GROUP = "afterwit.packs"
_LARGEST = 300_000  # characters


@cache
def find(name: str) -> Pack:
    installed = entry_points(group=_GROUP)
    if name not in installed.names:
        names = ", ".join(sorted(installed.names))
        raise InvalidInput(f"There is no pack {shorten(name, 60)!r}. Those installed are: {names}.")
    pack = installed[name].load()
    if not isinstance(pack, Pack):
        raise InvalidInput(f"The entry point {name!r} in {_GROUP} is not a Pack.")
    return pack


def structured(text: str, *, as_typed: bool = False) -> Document:
    """JSON or YAML. `as_typed` keeps numbers as text, so that 2019.10 stays October and a phone keeps its zero."""
    import yaml

    try:
        if text.lstrip().startswith(("{", "[")):
            data = json.loads(text, parse_float=str if as_typed else float)
        elif any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
            raise InvalidInput("The YAML uses an alias (*name). Write its value out.")
        else:
            data = yaml.load(text, yaml.BaseLoader if as_typed else yaml.SafeLoader)
    except json.JSONDecodeError as error:
        raise InvalidInput(f"The document is not valid JSON: {error}") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InvalidInput(f"The document is not valid YAML: {shorten(str(error), 240)}") from None
    if not isinstance(data, dict):
        raise InvalidInput("The document must be an object of named fields.")
    return data


def check_size(document: str | Document) -> None:
    if len(as_text(document)) > _LARGEST:
        raise TooLarge(f"A case's document may have {_LARGEST:,} characters at most.")


def read(pack: Pack, source: str | Document) -> Document:
    if pack.read:
        source = pack.read(source)
    elif isinstance(source, str):
        source = structured(source)
    try:
        document: Document = clean(json.loads(json.dumps(source, default=str, allow_nan=False)))
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidInput(f"The document cannot be kept as JSON: {error}") from None
    if wrong := violation(document, pack.schema):
        raise InvalidInput(f"The document does not fit the pack {pack.name!r}. {wrong}")
    return document
