"""Prompts and pages, kept as Jinja files beside the code that fills them."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

_TAG_START = re.compile(r"<(?=\s*/?\s*[A-Za-z|｜])")


def as_data(text: object) -> str:
    """Text that can neither close the tag that it stands in nor open another."""
    return _TAG_START.sub("&lt;", str(text))


def from_data(text: str) -> str:
    """A model's quote of delimited text, as the text was."""
    return text.replace("&lt;", "<")


@cache
def _environment(page: bool) -> Environment:
    # Every value is escaped, so no template can forget to.
    return Environment(
        loader=PackageLoader("afterwit", ""),
        undefined=StrictUndefined,
        autoescape=page,
        finalize=None if page else as_data,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render(path: str, /, **values: Any) -> str:
    return _environment(path.endswith(".html")).get_template(path).render(values).strip()
