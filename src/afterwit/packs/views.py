"""A case's changes in words."""

from afterwit.packs import case_state, presentation
from afterwit.packs.case_state import Change, Edit, State
from afterwit.packs.pack import Changes, Pack, Scan
from afterwit.packs.presentation import SOURCE, Passage, in_words


def done(state: State) -> list[Change]:
    shown = []
    for change, (before, after) in zip(state.done, state.steps, strict=True):
        passages = _passages(state.pack, before, after, change.edits)
        shown.append(change.model_copy(update={"edits": _visible(change.edits), "passages": passages}))
    return shown


def effect(pack: Pack, scan: Scan, changes: Changes) -> str:
    """What an option would do."""
    passages = _passages(pack, scan, case_state.changed(scan, changes), case_state.edits(scan, changes))
    return "; ".join(passage.whole(120) for passage in passages)


def _visible(edits: list[Edit]) -> list[Edit]:
    return [edit for edit in edits if not edit.path.startswith(f"/{SOURCE}")]


def _passages(pack: Pack, before: Scan, after: Scan, edits: list[Edit]) -> list[Passage]:
    """Those of the person's own text. Where none of that changes, the fields' values."""
    shown = presentation.of(pack)
    return shown.passages(before, after) or of_fields(pack, before, _visible(edits))


def of_fields(pack: Pack, scan: Scan, edits: list[Edit]) -> list[Passage]:
    label = presentation.of(pack).label
    return [
        Passage(where=label(scan, edit.path), old=in_words(edit.before), new=in_words(edit.after)) for edit in edits
    ]
