"""What came from what, and erasure, which follows it.

A record that loses a source is deleted. Its table's `info` can say otherwise:

- `quotes`: the record has other sources, so it stays and only these columns are emptied.
- `again`: the kind of job that derives it afresh, and the column that is the job's subject.

Either way the loss passes on to whatever came from that record.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Connection, Table, delete, func, null, or_, select, update

from afterwit.store import jobs, postings
from afterwit.store.database import Database
from afterwit.store.schema import aliases, facts, metadata, provenance, traces

T = TypeVar("T")
Kind = Table | str  # a table, or one of `NAMED`
Source = tuple[Kind, int | str]  # with a row's number, or an id
_Ids = Sequence[Any]
_ByTable = dict[str, set[int]]  # rows' numbers
# What cites a run by its id outlives that run's expiry, but not its erasure, and may be there before the run is.
NAMED = USER, RUN = "user", "run"


def chunks(items: Sequence[T], size: int = 500) -> Iterator[Sequence[T]]:
    """Runs short enough for an IN clause."""
    return (items[start : start + size] for start in range(0, len(items), size))


def all_exist(conn: Connection, table: Table, rows: Iterable[int]) -> bool:
    """For work that read rows outside its transaction, and must not quote one that has since been erased."""
    wanted = set(rows)
    return not wanted or conn.scalar(select(func.count()).where(table.c.id.in_(wanted))) == len(wanted)


def note(db: Database, conn: Connection, bank: int, table: Table, edges: Iterable[tuple[int, Source]]) -> None:
    """Record that each of `table`'s rows came from a source."""
    common = {"bank": bank, "kind": table.name}
    rows = [common | {"record": row, "source_kind": str(kind), "source": str(source)} for row, (kind, source) in edges]
    if rows:
        conn.execute(db.insert(provenance).on_conflict_do_nothing(), rows)


def forget_sources(conn: Connection, table: Table, record: int, *only: Source) -> None:
    """For a record that is about to be written anew, from other sources, or without these."""
    edges = delete(provenance).where(_sources_of(table, record))
    these = [(provenance.c.source_kind == str(kind)) & (provenance.c.source == str(source)) for kind, source in only]
    conn.execute(edges.where(or_(*these)) if only else edges)


def made_from(conn: Connection, bank: int, table: Table, kind: Kind, ids: _Ids) -> list[int]:
    """The rows of `table` that cite one of these directly."""
    return sorted(_dependents(conn, bank, str(kind), ids).get(table.name, ()))


def named_by(conn: Connection, table: Table, record: int, *kinds: str) -> list[Source]:
    """The users or the runs that a record cites by their ids."""
    cited = select(provenance.c.source_kind, provenance.c.source).where(_sources_of(table, record))
    return [(kind, name) for kind, name in conn.execute(cited.where(provenance.c.source_kind.in_(kinds)))]


def of_run(conn: Connection, trace: int) -> list[Source]:
    """The sources for a run's words that are to be kept once the run has expired."""
    name = conn.execute(select(traces.c.name).where(traces.c.id == trace)).scalar_one()
    return [(RUN, name), *named_by(conn, traces, trace, USER)]


def move(db: Database, conn: Connection, bank: int, table: Table, old: int, new: int) -> None:
    """When two records become one, it takes over the other's sources and what came from it."""
    sources = select(provenance).where(_sources_of(table, old))
    note(db, conn, bank, table, [(new, (row.source_kind, row.source)) for row in conn.execute(sources).all()])
    forget_sources(conn, table, old)
    citations = delete(provenance).where(_made_from(bank, table.name, [old]))
    for row in conn.execute(citations.returning(provenance)).all():
        note(db, conn, bank, metadata.tables[row.kind], [(row.record, (table, new))])


def remove(
    db: Database, conn: Connection, bank: int, kind: Kind, ids: _Ids, *, keep: bool = False, erasing: bool = False
) -> Counter[str]:
    """Delete records and all that came from them, inside `db.write(bank)`. Returns counts by table.

    With `keep` the records themselves stay, as when they have been changed. With `erasing`, what cites a run
    by its id goes too.
    """
    reached = _reached(conn, bank, kind, ids, {}, erasing=erasing)
    removed: Counter[str] = Counter()
    # Children first, so that each row is counted before a foreign key can cascade to it.
    for table in reversed(metadata.sorted_tables):
        removed[table.name] += _lose_source(db, conn, bank, table, sorted(reached.get(table.name, ())))
        if table.name == str(kind) and not keep:
            removed[table.name] += _delete(conn, bank, table, ids)
    return +removed  # without the zeros


def erase(db: Database, conn: Connection, bank: int, kind: Kind, ids: _Ids) -> Counter[str]:
    """`remove`, and then clear the bytes from the file."""
    removed = remove(db, conn, bank, kind, ids, erasing=True)
    if removed and not db.postgres:
        jobs.enqueue(db, conn, bank, "purge", delay=5)
    return removed


def would_lose(
    conn: Connection, bank: int, sources: Mapping[Kind, _Ids], spared: Collection[int]
) -> dict[Table, list[int]]:
    """The rows that `erase` would delete, or empty of their quotes, but for the `spared` documents."""
    reached: _ByTable = {"documents": set(spared)}
    for kind, ids in sources.items():
        _reached(conn, bank, kind, ids, reached, erasing=True)
        if isinstance(kind, Table):
            reached.setdefault(kind.name, set()).update(ids)
    reached["documents"] -= set(spared)
    losing: dict[Table, list[int]] = {}
    for name, records in reached.items():
        table = metadata.tables[name]
        for chunk in chunks(sorted(records)):
            if existing := conn.scalars(select(table.c.id).where(table.c.id.in_(chunk))).all():
                losing.setdefault(table, []).extend(existing)
    return losing


def _reached(conn: Connection, bank: int, kind: Kind, ids: _Ids, reached: _ByTable, *, erasing: bool) -> _ByTable:
    """Adds to `reached`. The walk does not go on from what is there already."""
    lost = [(str(kind), ids)]
    while lost:
        source, gone = lost.pop()
        if erasing and source == traces.name:
            for chunk in chunks(gone):
                lost.append((RUN, conn.scalars(select(aliases.c.alias).where(aliases.c.trace.in_(chunk))).all()))
        for name, records in _dependents(conn, bank, source, gone).items():
            fresh = records - reached.setdefault(name, set())
            reached[name] |= fresh
            lost.append((name, sorted(fresh)))
    return reached


def _sources_of(table: Table, record: int) -> ColumnElement[bool]:
    return (provenance.c.kind == table.name) & (provenance.c.record == record)


def _made_from(bank: int, kind: str, ids: _Ids) -> ColumnElement[bool]:
    sources = provenance.c.source.in_([str(source) for source in ids])
    return (provenance.c.bank == bank) & (provenance.c.source_kind == kind) & sources


def _dependents(conn: Connection, bank: int, kind: str, ids: _Ids) -> _ByTable:
    by_table: _ByTable = {}
    for chunk in chunks(ids):
        citing = select(provenance.c.kind, provenance.c.record).where(_made_from(bank, kind, chunk))
        for name, record in conn.execute(citing):
            by_table.setdefault(name, set()).add(record)
    return by_table


def _lose_source(db: Database, conn: Connection, bank: int, table: Table, records: Sequence[int]) -> int:
    for chunk in chunks(records):
        if "again" in table.info:
            job, column = table.info["again"]
            for subject in conn.scalars(select(table.c[column]).where(table.c.id.in_(chunk)).distinct()).all():
                jobs.enqueue(db, conn, bank, job, subject)
        if "quotes" in table.info:
            conn.execute(update(table).where(table.c.id.in_(chunk)).values(dict.fromkeys(table.info["quotes"], null())))
            # With their words gone, it has no reason to keep users' ids.
            own = (provenance.c.kind == table.name, provenance.c.record.in_(chunk))
            conn.execute(delete(provenance).where(*own, provenance.c.source_kind.in_(NAMED)))
    return 0 if "quotes" in table.info else _delete(conn, bank, table, records)


def _delete(conn: Connection, bank: int, table: Table, records: Sequence[int]) -> int:
    count = 0
    if records and table is facts:
        postings.touch(conn, bank, removing=True)
    for chunk in chunks(records):
        count += conn.execute(delete(table).where(table.c.bank == bank, table.c.id.in_(chunk))).rowcount
        conn.execute(delete(provenance).where(provenance.c.kind == table.name, provenance.c.record.in_(chunk)))
        conn.execute(delete(provenance).where(_made_from(bank, table.name, chunk)))
    return count
