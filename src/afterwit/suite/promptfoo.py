"""The suite as a tests file for promptfoo."""

import json
import re
from collections.abc import Sequence
from typing import Any

from afterwit.suite import typed_yaml
from afterwit.suite.records import Asking, NewTest


def dump(tests: Sequence[NewTest]) -> str:
    cases = [_case(test, wording) for test in tests if not test.muted for wording in test.wordings]
    return typed_yaml.dump(cases)


def _case(test: NewTest, wording: Asking) -> dict[str, Any]:
    rubrics = [f"The answer states this, in any words: {text}" for text in test.must_state]
    rubrics += [f"The answer does not state this: {text}" for text in test.must_not_state]
    rubrics += [f"The answer follows this instruction: {text}" for text in test.must_follow]
    checks = [{"type": "llm-rubric", "value": _literal(rubric)} for rubric in rubrics]
    return {"description": test.id, "vars": {"input": _literal(wording.input)}, "assert": checks}


def _literal(text: str) -> str:
    if re.search(r"\{[{%#]|^\w+:", text):
        return "{{ " + json.dumps(text, ensure_ascii=False) + " }}"
    return text
