"""Where a passage that the app was given contradicts an owner's fact, one question asks which is right."""

from dataclasses import dataclass

from sqlalchemy import Connection

from afterwit.context import Context
from afterwit.gate import personal_data
from afterwit.inbox import conflicts
from afterwit.inbox.records import Quote
from afterwit.judge import rivals
from afterwit.judge.comparer import Said
from afterwit.judge.evidence import Evidence
from afterwit.judge.model import Judge
from afterwit.judge.references import Origin, Statement, words
from afterwit.memory import facts
from afterwit.memory.recall.relevant_facts import relevant
from afterwit.store import schema
from afterwit.text import markup
from afterwit.text.lexicon import is_question

_MOST_FACTS = 12  # sentences of the owner's that one run's passages are held to
_SHORTEST = 3  # words of a sentence that can be offered as an answer


@dataclass(frozen=True)
class Clash:
    passage: str
    fact: str
    origin: Origin


def among(ctx: Context, evidence: Evidence, question: str, judge: Judge | None) -> list[Clash]:
    """Not those between two of the bank's own statements, which its beliefs settle or ask about."""
    known = [one for one in evidence.statements if one.reference.source in ("owner", "answer")]
    given = [one for one in evidence.statements if one.reference.source in ("context", "system_prompt")]
    if not known or not given:
        return []
    both = {markup.bare(one.text) for one in known} & {markup.bare(one.text) for one in given}
    given = [one for one in given if markup.bare(one.text) not in both and len(markup.bare(one.text)) >= _SHORTEST]
    asked = words(question)
    found: dict[str, Clash] = {}
    for fact in [one for one in known if one.words & asked and not is_question(one.text)][:_MOST_FACTS]:
        origin = fact.reference.fact
        if not origin or origin.private:
            continue
        open_to = [one for one in given if not rivals.is_narrower(one, asked - fact.words)]
        # One user's own terms may rightly differ, so those must differ in a figure alone.
        shared = [one for one in open_to if not personal_data.is_own_passage(question, one.text)]
        stated = Said(fact.reference.about, fact.text)
        against = rivals.plainly_contradicting(stated, open_to)
        for passage in against or (_read_against(ctx, stated, shared) if judge else []):
            if passage.text not in found and not _is_believed(ctx, passage):
                found[passage.text] = Clash(passage.text, fact.text, origin)
    return list(found.values())


def _read_against(ctx: Context, stated: Said, given: list[Statement]) -> list[Statement]:
    comparer = ctx.comparer.get() if any(rivals.shares_words(one, stated) for one in given) else None
    chances = rivals.chances(stated, given, comparer, None, is_asked=False) if comparer else {}
    return [statement for statement, chance in chances.items() if chance >= rivals.SURE]


def _is_believed(ctx: Context, passage: Statement) -> bool:
    sought = " ".join(markup.bare(passage.text))
    return any(sought in " ".join(markup.bare(hit.fact.text)) for hit in relevant(ctx, None, passage.text, None))


def ask(ctx: Context, conn: Connection, clashes: list[Clash], trace: int, trace_id: str) -> None:
    for clash in clashes:
        if fact := facts.load(conn, [clash.origin.row]).get(clash.origin.row):
            known = Quote(quote=clash.fact, document_id=fact.document_id, fact_id=fact.id)
            sources = [(schema.traces, trace), (schema.facts, clash.origin.row)]
            conflicts.ask_about_passage(ctx, conn, known, Quote(quote=clash.passage, trace_id=trace_id), *sources)
