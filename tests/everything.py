"""A bank with every kind of record, and all that can be read of it."""

import io
import json
from contextlib import contextmanager, suppress

from helpers import EXAMPLE, ROOT, drain, pool_question
from pydantic_core import to_jsonable_python

from afterwit import Afterwit, Unavailable, demo
from afterwit.memory.retain import large_writes
from afterwit.memory.retain.items import Item
from afterwit.review import retention
from afterwit.testing import Reply, ScriptedModel, extracted, fact, reject, revise


@contextmanager
def filled(db, name="full"):
    """Made up, through the real pipeline. It ends with two jobs that wait."""
    with Afterwit(db, workers=0) as wit:
        demo.fill(bank := wit.bank(name))
        bank.answer(pool_question(bank).id, "19:30", by="the owner")
        [pool] = (lesson for lesson in bank.lessons(status="approved") if lesson.text == "19:30")
        bank.edit_lesson(pool.id, "19:45")
        told = bank.guidance("When does the pool close?", user="u1")
        bank.submit(
            {"id": told.trace_id, "aliases": ["other"], "input": "When does the pool close?", "output": "19:45."}
        )
        bank.mark_finding("run-03", bank.get_trace("run-03").review.findings[0].id, holds=True, correction="48 hours.")
        bank.retain([{"content": f"The spa costs ${each}.", "timestamp": "2026-01-01"} for each in (40, 50)])
        bank.retain(
            [{"role": "user", "content": "Is my room ready?"}, {"role": "assistant", "content": "Room 9 is ready."}],
            user="u1",
        )
        bank.retain("The lift is out of order.", document_id="gone")
        bank.create_mental_model("Pool", "What is there to know of the pool?", folder="Guide")
        bank.create_directive("Brief", "Keep it short.")
        bank.ask("Refund it?", action={"amount": 5}, trace_id="run-01", user="guest-01")
        case = bank.open_case("resume", ROOT / "examples/made-up-resume.md", user="u2")
        bank.answer(case.questions[-1].id, "(415) 555-0134")
        attributes = [
            {"key": key, "value": {"stringValue": text}}
            for key, text in (("openinference.span.kind", "CHAIN"), ("input.value", "Hi"), ("output.value", "Hello"))
        ]
        bank.submit_spans(
            {
                "resourceSpans": [
                    {
                        "scopeSpans": [
                            {
                                "spans": [
                                    {"traceId": "ab" * 16, "spanId": "cd" * 8, "name": "bot", "attributes": attributes}
                                ]
                            }
                        ]
                    }
                ]
            }
        )
        bank._note_synced("commit", {"a" * 40: ("clone", "")})
        drain(bank)
        bank.erase(document_id="gone")
        bank.erase(user="nobody")
        bank.restore(bank.observations(status="superseded")[0].id)
        bank.evaluate(io.BytesIO(b'{"input": "Hi", "output": "Hello", "label": "ok"}'))
        with (ctx := bank._context()).write() as conn:
            retention.keep_quotes(ctx, conn)
        for user in ("u5", "u6", "u7"):
            asked = {"input": "When does the pool close?", "system_prompt": "You are the hotel's assistant."}
            bank.submit(asked | {"output": "The pool closes at 22:00.", "user": user})
        wit.create_key("the bot", banks=[name])
        drain(bank)
    scripts = {
        "gate": [Reply("response_format is not supported", 400), reject("$9")],
        "revise": revise("The fee is $5."),
    }
    with (
        ScriptedModel(**scripts, extract=extracted(fact("The gym is on floor 2.", "on floor 2"))) as model,
        Afterwit(db, workers=0, llm=model.settings) as wit,
    ):
        bank = wit.bank(name)
        bank.configure(review_floor=0)
        revised = bank.gate("What is the fee?", "The fee is $9.", context="The fee is $5.")
        bank.mark_rejection(revised.rejection_id, reason_holds=True, revision_better=True)
        bank.retain("You will find the gym on floor 2, by the stairs.")
        bank.submit(json.loads(EXAMPLE.read_bytes().splitlines()[4]) | {"id": "again-1", "user": "u3"})
        bank.submit(json.loads(EXAMPLE.read_bytes().splitlines()[4]) | {"id": "again-2", "user": "u4"})
        drain(bank)
    with Afterwit(db, workers=0) as wit:
        wit.bank(name).tests()  # which makes them
        wit.bank(name).find_fixes()
        wit.bank(name).submit({"id": "waits", "input": "Can I smoke?", "output": "I don't know."})
        with suppress(Unavailable):  # as when its caller is killed
            items = {"late": [Item(content="The sauna is on floor 3.")]}
            large_writes.take(wit.bank(name)._context(), items, lambda: None, wait=True, operation=None)
        yield wit


def views(bank):
    inbox, beliefs = bank.inbox(everything=True), bank.observations(status="all")
    found = {
        "config": bank.configure(),
        "documents": bank.documents(),
        "facts": bank.facts(),
        "observations": beliefs,
        "why": [bank.why(each.id) for each in (*beliefs, *bank.mental_models(), *bank.lessons(status="approved"))],
        "models": [(each, bank.mental_model_history(each.id)) for each in bank.mental_models()],
        "pages": bank.pages(),
        "directives": bank.directives(),
        "traces": [bank.get_trace(each.id) for each in bank.traces()],
        "searched": [each.id for each in bank.traces("pool", faulty=True)],
        "rejections": bank.rejections(),
        "inbox": inbox,
        "lessons": [bank.lesson(each.id) for each in bank.lessons()],
        "suggestions": bank.suggestions(),
        "cases": [bank.case(each.id) for each in bank.cases()],
        "pairs": bank.export(),
        "tests": bank.tests(),
        "test_runs": [bank.test_run(each.id) for each in bank.test_runs()],
        "alerts": bank.alerts(),
        "operations": bank.operations(limit=1000),
        "stats": bank.stats().model_dump(exclude={"bank_id"}),
    }
    return to_jsonable_python(found)
