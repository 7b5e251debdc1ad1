"""The suite as a tests file for promptfoo, with a case for each wording."""

import re
from collections.abc import Sequence
from typing import Any

from afterwit.suite import typed_yaml
from afterwit.suite.records import Asking, NewTest
from afterwit.suite.sayings import comment, language_of, say

# promptfoo renders a value as a template once, twice or never, by the kind of prompt and provider, and so no escape
# holds everywhere. An invisible word joiner does: inside `{{`, `{%`, `{#` and `#}`, and before `file://` or `package:`.
_JOINER = "\u2060"
_LIVE = re.compile(r"(?<=\{)(?=[{%#])|(?<=#)(?=\})|\A(?=file://|package:)")
_ANY_CALL = 0.001  # of tool-call-f1, which is above 0 if the one tool named is among those called


def dump(tests: Sequence[NewTest]) -> str:
    """Muted tests are left out, and so are those of which promptfoo could check nothing, since they would pass."""
    language = language_of(test.wordings[0].input for test in tests)
    active = sorted((test for test in tests if not test.muted), key=lambda test: test.id or "")
    cases = [_case(test, wording) for test in active for wording in test.wordings]
    checked = [case for case in cases if case["assert"]]
    header = say("promptfoo", "header", language)
    if len(checked) < len(cases):
        header += "\n" + say("promptfoo", "left_out", language, count=len(cases) - len(checked))
    return comment(header) + typed_yaml.dump(_inert(checked))


def _case(test: NewTest, wording: Asking) -> dict[str, Any]:
    """promptfoo makes a case of each item in a list of texts, so the context is one text. It leaves messages alone."""
    variables = {
        "input": wording.input,
        "history": [message.model_dump() for message in wording.history],
        "context": "\n\n".join(wording.context),
        "guidance": test.guidance,
    }
    metadata = {"test": test.id, **test.model_dump(include={"must_avoid", "route"}, exclude_defaults=True)}
    return {"description": wording.input, "vars": variables, "assert": _assertions(test, wording), "metadata": metadata}


def _assertions(test: NewTest, wording: Asking) -> list[dict[str, Any]]:
    language = language_of([wording.input])
    demands = [(name, text) for name in ("must_state", "must_not_state", "must_follow") for text in getattr(test, name)]
    rubrics = [say("promptfoo", name, language, demand=text, question=wording.input) for name, text in demands]
    if not (test.may_refuse or test.must_state or test.must_call):
        rubrics.append(say("promptfoo", "answers", language, question=wording.input))
    calls = [("tool-call-f1", tool) for tool in test.must_call]
    calls += [("not-tool-call-f1", tool) for tool in test.must_not_call]
    assertions: list[dict[str, Any]] = [{"type": "llm-rubric", "value": rubric} for rubric in rubrics]
    return assertions + [{"type": kind, "value": [tool], "threshold": _ANY_CALL} for kind, tool in calls]


def _inert(value: Any) -> Any:
    if isinstance(value, list):
        return [_inert(item) for item in value]
    if isinstance(value, dict):
        return {key: _inert(item) for key, item in value.items()}
    return _LIVE.sub(_JOINER, value) if isinstance(value, str) else value
