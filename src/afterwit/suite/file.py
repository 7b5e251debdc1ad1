"""The suite as one YAML file, which people read, edit and keep in their repository."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from afterwit.records import digest, explain
from afterwit.suite import typed_yaml
from afterwit.suite.records import Asking, Demands, NewTest
from afterwit.suite.sayings import comment, language_of, say
from afterwit.suite.typed_yaml import Document, Path, Shape
from afterwit.text import unicode
from afterwit.text.validation import nearest
from afterwit.traces.record import ROLES

FORMAT = 1

_ASKING: dict[str, Shape] = {"input": str, "history": [{"role": str, "content": str, "name": str}], "context": [str]}
_DEMANDS: dict[str, Shape] = {name: [str] if name.startswith("must_") else str for name in Demands.model_fields}
_TEST: dict[str, Shape] = {"id": str, **_ASKING, "wordings": [_ASKING], **_DEMANDS, "guidance": str, "muted": str}
_FILE: dict[str, Shape] = {"format": str, "tests": [_TEST]}


def dump(tests: Sequence[NewTest], withheld: Mapping[str, int]) -> str:
    """In the order of their ids, so that a diff shows only what changed. `withheld` counts what stayed in the bank."""
    language = language_of(test.wordings[0].input for test in tests)
    header = say("file", "header", language)
    counts = {name: withheld.get(name, 0) for name in ("tests", "wordings")}
    if any(counts.values()):
        header += "\n" + say("file", "withheld", language, **counts)
    entries = [typed_yaml.dump([_entry(test)]) for test in sorted(tests, key=lambda test: test.id or "")]
    listed = "tests:\n" + "\n".join(entries) if entries else "tests: []\n"
    return f"{comment(header)}format: {FORMAT}\n{listed}"


def _entry(test: NewTest) -> dict[str, Any]:
    fields = test.model_dump(exclude_defaults=True)
    wordings = fields.pop("wordings")
    if len(wordings) == 1:
        fields |= wordings[0]
    else:
        fields["wordings"] = [wording if len(wording) > 1 else wording["input"] for wording in wordings]
    return {name: fields[name] for name in _TEST if name in fields}


def load(text: str, name: str) -> list[NewTest]:
    """Every test, muted ones too, each with an id. `name` is the file's, for errors."""
    document = Document(text, name)
    if document.peek("format") not in (None, str(FORMAT)):  # first, since a later format may have other keys
        raise document.error(
            ("format",), f"This Afterwit reads format {FORMAT} only. Upgrade it, or export the tests again."
        )
    content = document.read(_FILE)
    if "tests" not in content:
        raise document.error((), "tests is required.")
    tests = [_test(document, ("tests", index), entry) for index, entry in enumerate(content["tests"])]
    first_with: dict[str, int] = {}
    for index, test in enumerate(tests):
        if test.id and first_with.setdefault(test.id, index) != index:
            line = document.line(("tests", first_with[test.id], "id"))
            raise document.error(("tests", index, "id"), f"The id {test.id} is also on line {line}.")
    return _with_ids(tests)


def _test(document: Document, path: Path, entry: dict[str, Any]) -> NewTest:
    """A `history` or `context` beside `wordings` is for each wording that has none of its own."""
    shared = {name: entry.pop(name) for name in _ASKING if name in entry}
    if ("input" in shared) == ("wordings" in entry):
        raise document.error(path, "A test needs either input or wordings, and not both.")
    if "wordings" in entry:
        placed = [((*path, "wordings", index), shared | wording) for index, wording in enumerate(entry["wordings"])]
    else:
        placed = [(path, shared)]
    wordings = [_asking(document, place, wording) for place, wording in placed]
    test: NewTest = _valid(document, path, NewTest, entry | {"wordings": wordings})
    return test


def _asking(document: Document, path: Path, wording: dict[str, Any]) -> Any:
    for index, message in enumerate(wording.get("history", [])):
        if "role" not in message:
            raise document.error((*path, "history", index), "A message needs a role and a content.")
        if meant := _misspelt_role(message["role"]):
            place = (*path, "history", index, "role")
            raise document.error(place, f"{message['role']} is not known. Did you mean {meant}?")
    return _valid(document, path, Asking, wording)


def _misspelt_role(role: str) -> str | None:
    """A log may give a speaker any name, so only one that is a letter away from a usual one is taken for a slip."""
    meant = None if role.lower() in ROLES else nearest(unicode.plain(role), ("user", "assistant", "system", "tool"))
    return meant if meant and abs(len(meant) - len(role)) <= 1 and not role[-1].isdigit() else None


def _valid(document: Document, path: Path, model: type[Asking | NewTest], fields: dict[str, Any]) -> Any:
    try:
        return model.model_validate(fields)
    except ValidationError as error:
        raise document.error((*path, *error.errors()[0]["loc"]), explain(error, model)) from None


def _with_ids(tests: list[NewTest]) -> list[NewTest]:
    """A missing id is made from the first wording, so that it outlasts a change of the demands or of the order."""
    taken = Counter(test.id for test in tests)
    for test in tests:
        if not test.id:
            made = digest(test.wordings[0].model_dump(exclude_defaults=True))[:16]
            taken[made] += 1
            test.id = made if taken[made] == 1 else f"{made}-{taken[made]}"
    return tests
