"""What an answer from memory is made of."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from afterwit.records import Result
from afterwit.text.unicode import shorten

Tier = Literal["llm", "local"]


def _is_schema(schema: dict[str, Any]) -> dict[str, Any]:
    from jsonschema import Draft202012Validator, SchemaError

    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"it is not a JSON Schema: {shorten(error.message, 200)}") from None
    return schema


Schema = Annotated[dict[str, Any], AfterValidator(_is_schema)]


def misfit(value: Any, schema: dict[str, Any]) -> str | None:
    """Why a value does not follow a schema."""
    from jsonschema import Draft202012Validator
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    try:  # with a registry of its own, so that a $ref is never fetched
        error = next(Draft202012Validator(schema, registry=Registry()).iter_errors(value), None)
    except (Unresolvable, RecursionError) as failure:
        return f"the schema cannot be followed ({shorten(str(failure), 200)})"
    return f"{error.json_path}: {shorten(error.message, 200)}" if error else None


class Citation(Result):
    """`quote` stands in the fact's text, which code has checked."""

    fact_id: str
    document_id: str
    quote: str


class Answer(Result):
    """`found` is false when memory holds no answer, and `text` then says so."""

    text: str
    found: bool
    citations: list[Citation]
    structured_output: Any = None
    tier: Tier
