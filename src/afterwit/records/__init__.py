"""What the records that cross the public surface have in common."""

import hashlib
import json
import re
import uuid
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Annotated, Any, Generic, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from afterwit.errors import InvalidInput, TooLarge
from afterwit.runtime import limits
from afterwit.runtime.cached import cached_property
from afterwit.text.unicode import clean
from afterwit.text.validation import explain as explain
from afterwit.text.validation import problem_text as problem_text

T = TypeVar("T")
Authority = Literal["owner", "app", "user"]
RANKS: dict[str, int] = {"owner": 0, "app": 1, "user": 2}  # the first beats the rest


def _in_utc(time: datetime) -> datetime:
    try:
        return time.replace(tzinfo=UTC) if time.tzinfo is None else time.astimezone(UTC)
    except OverflowError:
        raise ValueError("the time is out of range") from None


def _in_range(time: datetime) -> datetime:
    if not 1 < time.year < 9999:
        raise ValueError("the time is out of range")
    return time


Time = Annotated[datetime, AfterValidator(_in_utc)]
LocalTime = Annotated[datetime, AfterValidator(_in_range)]  # in the bank's zone, unless it has its own
# Bounded because names are indexed.
Name = Annotated[str, Field(min_length=1, max_length=500)]


class Input(BaseModel):
    """What a caller sends. A null is as good as an absent field, and unknown fields are dropped."""

    model_config = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False, populate_by_name=True)

    @model_validator(mode="before")
    @classmethod
    def _storable(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        limits.nesting(data)
        return {key: value for key, value in clean(data).items() if value is not None}

    @classmethod
    def parse(cls, data: Any) -> Self:
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            refusal = TooLarge if is_too_large(error.errors()) else InvalidInput
            raise refusal(explain(error, cls)) from None
        except RecursionError:
            raise InvalidInput("The input is nested too deeply.") from None


class Result(BaseModel):
    """What a caller gets back."""

    model_config = ConfigDict(frozen=True, ignored_types=(cached_property,))


class Paged(Input):
    limit: int = Field(100, ge=0, le=10_000)
    offset: int = Field(0, ge=0, le=2**31)

    @property
    def part(self) -> slice:
        return slice(self.offset, self.offset + self.limit)

    def page(self, items: list[T], total: int) -> "Page[T]":
        return Page(items=items, total=total, limit=self.limit, offset=self.offset)


class Page(Result, Generic[T]):
    """Part of a list of `total` records. Iterate over it, or index it."""

    items: list[T]
    total: int
    limit: int
    offset: int

    def __iter__(self) -> Iterator[T]:  # type: ignore[override]
        return iter(self.items)

    def __len__(self) -> int:
        return len(self.items)

    def __getitem__(self, index: int) -> T:
        return self.items[index]


def is_too_large(problems: Sequence[Any]) -> bool:
    return any(isinstance(problem.get("ctx", {}).get("error"), TooLarge) for problem in problems)


def new_id() -> str:
    return uuid.uuid4().hex[:16]


def is_made_up(name: str) -> bool:
    """Whether it is one of `new_id`'s, which tells the owner nothing."""
    return bool(re.fullmatch("[0-9a-f]{16}", name))


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:32]


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
