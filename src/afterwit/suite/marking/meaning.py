"""The judge's reading of an answer, with no LLM."""

from afterwit.judge.model import Judge
from afterwit.models.encoder import Encoder
from afterwit.review.checks.expected import _Pair, _refuses
from afterwit.suite.marking.sheet import Sheet


def read(sheet: Sheet, judge: Judge, encoder: Encoder | None) -> None:
    question, answer, demands = sheet.asking.input, sheet.answer, sheet.demands
    rulings = {right: _Pair(question, answer, right, judge, encoder).compared() for right in demands.must_state}
    is_right = bool(rulings) and all(found.ruling == "right" for found in rulings.values())
    if _refuses(answer) and not is_right:
        if not demands.may_refuse:
            sheet.fail("refused", quote=answer)
        return
    for right, found in rulings.items():
        if found.ruling == "contradicts":
            sheet.fail("contradicts", quote=found.quote, demand=right)
        elif found.ruling == "omits":
            sheet.fail("omits", demand=right)
    for wrong in demands.must_not_state:
        if not is_right and _Pair(question, answer, wrong, judge, encoder).compared().ruling == "right":
            sheet.fail("old_answer", quote=answer, demand=wrong)
