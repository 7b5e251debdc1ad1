"""Where a passage came from, as the app's retriever tells it."""

from afterwit.records import Input


class PassageSource(Input):
    """`id` is the retriever's own for the document, and `source` its path or address. Any of them may be unknown."""

    id: str | None = None
    source: str | None = None
    title: str | None = None
