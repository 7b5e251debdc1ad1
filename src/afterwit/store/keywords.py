"""BM25 over a table of postings.

One index serves both databases. Unlike FTS5, its statistics are each bank's own, and a deleted
word leaves with its rows.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping

from sqlalchemy import ColumnElement, Connection, Double, case, exists, func, insert, literal, select, update

from afterwit.store.schema import banks, facts, postings

_K1, _B = 1.2, 0.75
_MOST_TERMS = 200  # of a query; the rarest are kept


def add(conn: Connection, bank: int, terms: Mapping[int, list[str]]) -> None:
    """Index facts, given each one's terms."""
    rows = [
        {"bank": bank, "term": term, "fact": fact, "count": count, "length": len(words)}
        for fact, words in terms.items()
        for term, count in Counter(words).items()
    ]
    if rows:
        conn.execute(insert(postings), rows)
    totals = {
        "fact_count": banks.c.fact_count + len(terms),
        "term_count": banks.c.term_count + sum(map(len, terms.values())),
    }
    conn.execute(update(banks).where(banks.c.id == bank).values(totals))


def search(
    conn: Connection, bank: int, terms: Collection[str], limit: int, where: ColumnElement[bool] | None
) -> dict[int, float]:
    """The best facts among those that `where` allows, best first, with their scores."""
    size, length = conn.execute(select(banks.c.fact_count, banks.c.term_count).where(banks.c.id == bank)).one()
    mine = postings.c.bank == bank
    counted = select(postings.c.term, func.count()).where(mine, postings.c.term.in_(sorted(set(terms))[:5000]))
    rarest = sorted(conn.execute(counted.group_by(postings.c.term)), key=lambda row: row[1])[:_MOST_TERMS]
    if not rarest or not length:
        return {}
    weights = {term: math.log(1 + (size - found + 0.5) / (found + 0.5)) for term, found in rarest}
    count = postings.c["count"]
    damping = literal(_K1 * (1 - _B), Double) + literal(_K1 * _B * size / length, Double) * postings.c.length
    score = func.sum(case(weights, value=postings.c.term) * count * (_K1 + 1) / (count + damping))
    query = select(postings.c.fact, score.label("score")).where(mine, postings.c.term.in_(weights))
    if where is not None:
        query = query.where(exists().where(facts.c.id == postings.c.fact, where))
    query = query.group_by(postings.c.fact).order_by(score.desc(), postings.c.fact).limit(limit)
    return {fact: float(value) for fact, value in conn.execute(query)}
