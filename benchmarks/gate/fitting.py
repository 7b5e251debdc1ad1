"""Makes the gate's weights: scripts/fit-gate --data FOLDER."""

import argparse
import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from afterwit import settings
from afterwit.gate import network
from afterwit.gate.network import Network
from afterwit.models.encoder import LocalEncoder, shared_encoder
from benchmarks.gate import data, training
from benchmarks.gate.cases import Case

_REACHED = 0.92  # of faulty QA drafts, by the cascade; a little over the target, since the sample is small
_OFF_TOPIC, _DOUBTED = 0.045, 0.12  # of true answers


@dataclass
class Fitted:
    """`networks` each leave out a fold. The thresholds come from their risks on the groups that were read."""

    cases: list[Case]
    networks: list[Network]
    threshold: float
    doubt: float


def default_encoder() -> LocalEncoder:
    return shared_encoder(settings.load()).get()


def support(cases: list[Case]) -> Fitted:
    networks = training.folds(cases, training.SUPPORT)
    faulty = [each for each in cases if each.set == "ragtruth-qa" and each.faulty and not each.unseen]
    return Fitted(cases, networks, 0.5, float(np.quantile(training.held_out(networks, faulty), 1 - _REACHED)))


def relevance(cases: list[Case]) -> Fitted:
    networks = training.folds(cases, training.RELEVANCE)
    true = [each for each in cases if each.set in data.WITH_QUESTIONS and not each.faulty and not each.unseen]
    threshold, doubt = np.quantile(training.held_out(networks, true), [1 - _OFF_TOPIC, 1 - _DOUBTED])
    return Fitted(cases, networks, float(threshold), float(doubt))


def write(name: str, **models: tuple[Fitted, training.Recipe]) -> None:
    """The weights that ship are fitted on every case."""
    lines = [f'"encoder": {json.dumps(name)}']
    for model, (fitted, recipe) in models.items():
        whole = replace(training.fit(fitted.cases, recipe), threshold=fitted.threshold, doubt=fitted.doubt)
        fields = {
            key: each if key == "signals" else np.round(np.float64(each), 4).tolist()
            for key, each in vars(whole).items()
        }
        lines.append(f'"{model}": {json.dumps(fields)}')
    Path(network.__file__).with_name("weights.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/fit-gate", description="Fits the gate's weights.")
    parser.add_argument("--data", type=Path, required=True, help="the folder of evaluation data")
    folder, encoder = parser.parse_args().data, default_encoder()
    grounded = support([data.with_support(each, encoder) for each in data.grounding(folder)])
    relevant = relevance([data.with_relevance(each, encoder) for each in data.evasion(folder, encoder)])
    write(encoder.name, support=(grounded, training.SUPPORT), relevance=(relevant, training.RELEVANCE))
