"""A bank's titled statements as the sentences of its pages. A process keeps them while they stay as they are."""

from collections import Counter
from collections.abc import Sequence

from sqlalchemy import func, select

from afterwit.context import Context
from afterwit.errors import Unavailable
from afterwit.memory.beliefs import statements
from afterwit.memory.beliefs.page_index import PageIndex
from afterwit.memory.beliefs.pages import Page, Sentence
from afterwit.memory.beliefs.statements import BeliefStatement
from afterwit.memory.beliefs.weighing import Candidate, Scales
from afterwit.models.encoder import Encoder
from afterwit.store import schema
from afterwit.store.database import Memo
from afterwit.store.provenance import chunks

_MOST_BANKS = 4
_facts, _said, _documents = schema.facts.c, schema.statements.c, schema.documents.c


class BankPages:
    """`state` tells whether the bank's statements are still those that it has."""

    def __init__(
        self, titled: Sequence[BeliefStatement], pages: dict[int, Page], encoder: Encoder, earlier: "BankPages | None"
    ) -> None:
        self.state: tuple[object, ...] = ()
        self.encoder = encoder
        self._count = len(titled)
        placed = {_sentence(one, pages[one.fact["document"]]): one for one in titled}
        self._statements = {sentence: one for sentence, one in placed.items() if not sentence.is_heading}
        self._sentences = {one.id: sentence for sentence, one in self._statements.items()}
        self._editions = Counter(series for series, *_ in {(one.series, one.source, one.time) for one in titled})
        by_scope: dict[str, list[Sentence]] = {}
        for sentence, statement in self._statements.items():
            by_scope.setdefault(statement.scope, []).append(sentence)
        self._scales: dict[str, Scales] = {}
        for scope, own in by_scope.items():
            before = earlier._scales.get(scope) if earlier else None
            self._scales[scope] = Scales(PageIndex(own, encoder, before.index if before else None))

    def needing_search(self, ctx: Context, new: list[BeliefStatement]) -> list[BeliefStatement]:
        """Those that `neighbours` could find anything for. In a bank of pages alone, few are."""
        shared = select(func.count(_said.id)).join(schema.facts).where(_said.bank == ctx.bank, ~_facts.private)
        with ctx.read() as conn:
            if conn.execute(shared).scalar_one() > self._count:
                return new
        return [one for one in new if not one.is_titled or self._editions[one.series] > 1]

    def sentence(self, statement: BeliefStatement) -> Sentence | None:
        return self._sentences.get(statement.id)

    def candidates(self, statement: BeliefStatement) -> dict[BeliefStatement, Candidate]:
        """The statements of other pages that may be its rivals, the likeliest first."""
        if not (sentence := self._sentences.get(statement.id)):
            return {}
        found = self._scales[statement.scope].candidates(sentence)
        others = {self._statements[candidate.beside(sentence)]: candidate for candidate in found}
        return {other: candidate for other, candidate in others.items() if _is_open(statement, other)}


_KEPT = Memo[int, BankPages]()  # by bank, the last used last


def of(ctx: Context, new: Sequence[BeliefStatement]) -> BankPages | None:
    """None if none of these is titled. This and `candidates` raise `Unavailable` if the encoder is."""
    if not any(statement.is_titled for statement in new):
        return None
    if not (encoder := ctx.encoder.get()):
        raise Unavailable(ctx.encoder.problem or "")
    return _current(ctx, encoder)


def _current(ctx: Context, encoder: Encoder) -> BankPages:
    has_headings = _facts.section.is_not(None) | _facts.start.in_(statements.TITLE_STARTS)
    of_pages = select(_said.id).join(schema.facts).where(_said.bank == ctx.bank, ~_facts.private, has_headings)
    summary = of_pages.with_only_columns(func.count(_said.id), func.max(_said.id), func.max(_facts.version))
    kept = _KEPT.of(ctx.db)
    known = kept.pop(ctx.bank, None)
    with ctx.read() as conn:
        state = tuple(conn.execute(summary).one())
        if not (known and known.state == state and known.encoder is encoder):
            titled = [one for one in statements.load(ctx, conn, "id", conn.scalars(of_pages)) if one.is_titled]
            titled.sort(key=lambda one: (one.source, one.place))
            wanted = chunks(list({one.fact["document"] for one in titled}))
            queries = (select(schema.documents).where(_documents.id.in_(batch)) for batch in wanted)
            rows = (row for query in queries for row in conn.execute(query))
            pages = {row.id: Page(row.name, row.text, row.metadata.get("title")) for row in rows}
            known = BankPages(titled, pages, encoder, known)
            known.state = state
    kept[ctx.bank] = known
    for bank in list(kept)[:-_MOST_BANKS]:
        kept.pop(bank, None)
    return known


def _is_open(one: BeliefStatement, other: BeliefStatement) -> bool:
    return not (one.is_set_apart(other) or one.relate(other))


def _sentence(statement: BeliefStatement, page: Page) -> Sentence:
    fact = statement.fact
    is_verbatim = not (fact["passage"] or fact["edited_at"])
    start, end = statement.place if is_verbatim else (fact["start"], fact["end"])
    return page.sentence(start, end, statement.text)
