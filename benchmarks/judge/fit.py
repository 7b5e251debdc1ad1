"""Tunes the adapter that ships with Afterwit, and fits its weights."""

import argparse
from pathlib import Path

from afterwit import settings
from afterwit.judge import model
from benchmarks.judge import joining

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/fit-judge", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of evaluation data")
    parser.add_argument("--epochs", type=float, default=1, help="0 keeps the adapter, and fits only the weights")
    parser.add_argument("--resume", action="store_true", help="go on from the adapter that ships")
    parser.add_argument("--focus", nargs="+", default=[], metavar="SET", help="show all of these sets twice more")
    arguments, own = parser.parse_args(), settings.load()
    if arguments.epochs:
        from benchmarks.judge import tuning  # which needs PyTorch

        tuning.tune(own.judge, arguments.data, arguments.epochs, model.ADAPTER, arguments.resume, arguments.focus)
    joining.fit(model.load(own.judge, own.cache), arguments.data)
