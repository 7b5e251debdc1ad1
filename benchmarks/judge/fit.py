"""Tunes the adapter that ships with Afterwit, and fits its weights."""

import argparse
from pathlib import Path

from afterwit import settings
from afterwit.judge import model
from benchmarks.judge import examples, joining

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/fit-judge", description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of evaluation data")
    parser.add_argument("--epochs", type=float, default=1, help="0 keeps the adapter, and fits only the weights")
    parser.add_argument("--resume", action="store_true", help="go on from the adapter that ships")
    parser.add_argument("--focus", nargs="+", default=[], metavar="SET", help="show all of these sets twice more")
    arguments, own = parser.parse_args(), settings.load()
    if arguments.epochs:
        from benchmarks.judge import tuning  # which needs PyTorch

        tokens = model.load(own.judge, own.cache).tokens
        course = examples.course(tokens, arguments.data, arguments.epochs, arguments.focus)
        rate = tuning.FOCUSED_RATE if arguments.focus else tuning.RATE  # a weakness is mended in smaller steps
        tuning.tune(own.judge, course, rate, model.ADAPTER if arguments.resume else None, model.ADAPTER)
    joining.fit(model.load(own.judge, own.cache), arguments.data)
