"""The runner that answers a memory benchmark's questions, on small made-up files of each shape."""

import json
import os
import subprocess

import pytest
from helpers import ROOT

from afterwit.testing import ScriptedModel

TURN = {"speaker": "Ana", "dia_id": "D1:1", "text": "I moved to Leeds."}
LOCOMO = {
    "sample_id": "made-up",
    "conversation": {"session_1": [TURN], "session_1_date_time": "1:56 pm on 8 May, 2023"},
    "qa": [
        {"question": "Where did Ana move?", "answer": "Leeds", "category": 4},
        {"question": "When did Ana move?", "answer": 2023, "category": 2},
        {"question": "Where did Bo move?", "adversarial_answer": "Leeds", "category": 5},
    ],
}
SESSION = [{"role": "user", "content": TURN["text"], "has_answer": True}]
HAYSTACK = {
    "haystack_sessions": [SESSION],
    "haystack_dates": ["2023/05/08 (Mon) 13:56"],
    "question_date": "2023/05/30 (Tue) 23:40",
}
LONGMEMEVAL = [
    {
        "question_id": name,
        "question_type": "single-session-user",
        "question": "Where did I move?",
        "answer": "Leeds",
        **HAYSTACK,
    }
    for name in ("a", "a_abs")
]


def reply(request):
    if "<expected>" in request.text:
        return {"correct": "<expected>Leeds</expected>\n<answer>Leeds<" in request.text}
    return {
        "answer": "Leeds" if 'said="Monday 2023-05-08"' in request.text and "to Leeds" in request.text else "Unknown"
    }


@pytest.mark.parametrize("samples", [[LOCOMO], LONGMEMEVAL], ids=["locomo", "longmemeval"])
def test_it_reports_accuracy_and_tokens(samples, tmp_path):
    (tmp_path / "data.json").write_text(json.dumps(samples))
    with ScriptedModel(other=reply) as model:
        done = subprocess.run(
            [ROOT / "scripts/answer-questions", "data.json"], env=os.environ | model.env, capture_output=True
        )
    assert done.returncode == 0, done.stderr
    report = json.loads(done.stdout)
    assert (report["questions"], report["accuracy"], report["failed_calls"]) == (2, 0.5, 0)
    assert 100 < report["tokens_per_question"] < 300
