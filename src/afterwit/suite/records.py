"""A test: a question in its wordings, and what a right answer must and must not do."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StringConstraints, model_validator

from afterwit.records import Input, Name, Result
from afterwit.traces.record import History, MaybeName, Message, Passages

Source = Literal["lesson", "correction", "rejection", "expected", "good_run", "owner"]
Status = Literal["active", "muted", "outdated"]
Origin = Literal["real", "confirmed", "written"]


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float | dict) else value


_Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]
Several = Annotated[
    list[_Words],
    BeforeValidator(_listed),
    Field(max_length=50),
]


class Demands(Input):
    """What a right answer does. Each text is held by its meaning, and not by its words.

    `must_follow` are instructions, `must_avoid` types of finding, and `route` the branch that the app must take.
    An answer may refuse only if `may_refuse`, or if what it must state is a refusal.
    """

    must_state: Several = []
    must_not_state: Several = []
    must_call: Several = []
    must_not_call: Several = []
    must_follow: Several = []
    must_avoid: Several = []
    route: MaybeName = None
    may_refuse: bool = False

    def _demands(self) -> "Demands":
        return Demands.model_construct(**{name: getattr(self, name) for name in Demands.model_fields})


class Asking(Input):
    """A question as the app is sent it. `context` is what was retrieved for it."""

    input: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    history: History = []
    context: Passages = []

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, data: Any) -> Any:
        return {"input": data} if isinstance(data, str | int | float) else data


Askings = Annotated[list[Asking], BeforeValidator(_listed), Field(max_length=50)]


class NewTest(Demands):
    """A test as the owner writes it, or as a file holds it. `guidance` is sent to the app in place of the bank's."""

    id: Name | None = None
    wordings: Askings = Field(min_length=1)
    guidance: str = ""
    muted: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_one_wording(cls, data: Any) -> Any:
        """In the shape in which a test is listed."""
        if isinstance(data, dict) and data.get("input") and not data.get("wordings"):
            return data | {"wordings": [{name: data.get(name) for name in Asking.model_fields}]}
        return data

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if {*self.must_state} & {*self.must_not_state} or {*self.must_call} & {*self.must_not_call}:
            raise ValueError("a test cannot both demand and forbid the same thing")
        return self


class Wording(Result):
    """`origin` is `real` for a user's own words, which are exported only once they are `confirmed`.

    Otherwise they were `written` by the owner, or reworded by an LLM. `wrong_answer` is what the app said at the time.
    """

    id: str
    input: str
    history: list[Message] = []
    context: list[str] = []
    origin: Origin
    trace_id: str | None = None
    wrong_answer: str | None = None


class Test(Result):
    """`input` and `history` are its first wording's. The fields from `must_state` to `may_refuse` are its demands.

    It is `outdated`, and is not run, while a later word of the owner's says otherwise: `outdated_by` quotes that.
    """

    __test__ = False  # for pytest

    id: str
    input: str
    history: list[Message] = []
    wordings: list[Wording]
    must_state: list[str] = []
    must_not_state: list[str] = []
    must_call: list[str] = []
    must_not_call: list[str] = []
    must_follow: list[str] = []
    must_avoid: list[str] = []
    route: str | None = None
    may_refuse: bool = False
    source: Source
    lesson_id: str | None = None
    status: Status
    outdated_by: str | None = None
    edited: bool = False
    created_at: datetime

    def _demands(self) -> Demands:
        return Demands.model_construct(**{name: getattr(self, name) for name in Demands.model_fields})
