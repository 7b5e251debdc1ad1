import argparse
import os
import platform
from importlib import import_module
from pathlib import Path

from afterwit import settings
from benchmarks import gate
from benchmarks.measure import query_embedding

# Each benchmark's module, and whether it reads the evaluation data.
BENCHMARKS = {
    "footprint": False,
    "review": True,
    "loop": False,
    "clustering": False,
    "resumes": False,
    "proxy": False,
    "dates": True,
    "defense": True,
    "recall": True,
    "arms": True,
    "scale": True,
    "console": True,
    "git": False,
    "postgres": True,
    "load": False,
    "workers": False,
    "soak": False,
    "faults": False,
    "beliefs": False,
    "gate": False,
    "judge.speed": False,
}

parser = argparse.ArgumentParser(prog="scripts/benchmark", description="Runs benchmarks with no LLM.")
parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}; all by default")
parser.add_argument("--data", type=Path, help="the folder of evaluation data")
parser.add_argument("--llm", type=int, metavar="N", help="run the gate on N drafts of each set, with your LLM")
arguments = parser.parse_args()
if unknown := set(arguments.names) - BENCHMARKS.keys():
    parser.error(f"there is no benchmark {unknown.pop()!r}")

if arguments.llm:
    if not (arguments.data and settings.load().llm_for("reviewer")):
        parser.error("--llm needs --data and AFTERWIT_LLM_MODEL")
    gate.with_llm(arguments.data, arguments.llm)
    raise SystemExit

for setting in [
    name
    for name in os.environ
    if name.startswith("AFTERWIT_") and not name.startswith(("AFTERWIT_CACHE", "AFTERWIT_TEST"))
]:
    del os.environ[setting]
os.environ["AFTERWIT_CONFIG"] = os.devnull

print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for name in arguments.names or BENCHMARKS:
    query_embedding.cache_clear()  # a shared machine's speed drifts
    print(f"\n{name}: a query embedding (qe) takes {query_embedding() * 1000:.1f} ms", flush=True)
    if BENCHMARKS[name] and not arguments.data:
        print("  skipped: it needs --data")
    else:
        import_module(f"benchmarks.{name}").run(arguments.data)
