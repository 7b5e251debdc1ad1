"""The local tier's scores, on groups that were neither read nor fitted on."""

import numpy as np

from benchmarks.gate import data, training
from benchmarks.gate.cases import Case
from benchmarks.gate.fitting import Fitted
from benchmarks.measure import show

TARGETS = {"ragtruth-qa": "0.86, 0.78", "citecheck-zh": "0.96, 0.89"}
TARGETS |= {"ragtruth-summary": "0.74, 0.67", "ragtruth-data2txt": "0.78, 0.70"}


def _verdicts(support: Fitted, relevance: Fitted, risk: np.ndarray, evasion: np.ndarray) -> tuple[np.ndarray, ...]:
    """Which are `fact_error`, and which `off_topic`. As in the gate, the likelier wins."""
    off_topic = evasion >= np.maximum(relevance.threshold, risk)
    return (risk >= support.threshold) & ~off_topic, off_topic


def report(support: Fitted, relevance: Fitted, asked: list[Case], answered: list[Case]) -> None:
    """`asked` are the support cases with their relevance signals, and `answered` the reverse."""
    cases = support.cases
    risk, evasion = training.held_out(support.networks, cases), training.held_out(relevance.networks, asked)
    by_words = training.held_out(support.networks, list(map(training.by_words, cases)))
    faulty, sets = np.array([each.faulty for each in cases]), np.array([each.set for each in cases])
    unseen, flagged = np.array([each.unseen for each in cases]), _verdicts(support, relevance, risk, evasion)[0]
    doubted = (risk >= support.doubt) | (evasion >= relevance.doubt)
    for name in (*data.PUBLIC, *data.OWN):
        own = (sets == name) & unseen
        labels = faulty[own]
        others = [each for each in cases if each.set != name and not (name in data.OWN and each.set == "made")]
        apart = training.risks(training.fit(others, training.SUPPORT), [cases[each] for each in np.flatnonzero(own)])
        print(f"  {name}, {own.sum()} drafts", flush=True)
        show("  AUC, balanced accuracy", _scores(risk[own], flagged[own], labels), TARGETS.get(name))
        left_out = _verdicts(support, relevance, apart, evasion[own])[0]
        show("  with the set left out of fitting", _scores(apart, left_out, labels))
        show(
            "  with the groups that were read, too", _scores(*(each[sets == name] for each in (risk, flagged, faulty)))
        )
        show("  AUC with no encoder", f"{training.auc(by_words[own], labels):.3f}")
        show("  flagged: of the faulty, of the sound", _shares(flagged[own], labels))
        show("  reach the reviewer", _shares(doubted[own], labels), "90%, 45%" if name == "ragtruth-qa" else "")
    for low in (0, 0.2, 0.4, 0.6, 0.8):
        band = unseen & (sets != "made") & (low <= risk) & (risk < low + 0.2001)
        show(
            f"risk from {low}: mean, share faulty",
            f"{risk[band].mean():.2f}, {faulty[band].mean():.2f} of {band.sum()}",
        )
    cases = relevance.cases
    risks = training.held_out(support.networks, answered), training.held_out(relevance.networks, cases)
    off_topic, faulty = _verdicts(support, relevance, *risks)[1], np.array([each.faulty for each in cases])
    for name in dict.fromkeys(each.set for each in cases if each.set != "made"):
        own = np.array([each.set == name and each.unseen for each in cases])
        show(f"off topic in {name}: evasive, true", _shares(off_topic[own], faulty[own]), "80%, 5%")


def _scores(risk: np.ndarray, flagged: np.ndarray, faulty: np.ndarray) -> str:
    return f"{training.auc(risk, faulty):.3f}, {training.balanced(flagged, faulty):.3f}"


def _shares(chosen: np.ndarray, faulty: np.ndarray) -> str:
    return ", ".join(f"{chosen[part].mean():.0%}" if part.any() else "-" for part in (faulty, ~faulty))
