import argparse
import os
import platform
from importlib import import_module
from pathlib import Path

from afterwit import settings
from benchmarks.measure import query_embedding

# Each benchmark's module, and whether it reads the evaluation data.
BENCHMARKS = {
    "footprint": False,
    "reading": False,
    "review": True,
    "loop": False,
    "grouping": False,
    "suite": False,
    "alerts": False,
    "clustering": False,
    "resumes": False,
    "resume_files.scoring": False,
    "proxy": False,
    "dates": True,
    "defense": True,
    "recall": True,
    "arms": True,
    "scale": True,
    "console": True,
    "git": False,
    "why": False,
    "postgres": True,
    "load": False,
    "workers": False,
    "soak": False,
    "faults": False,
    "growth": False,
    "waiting": False,
    "beliefs": False,
    "conflicts": False,
    "answers_of_owners": False,
    "gate": False,
    "bystanders": False,
    "judge.speed": False,
    "cascade": True,
    "rules": False,
    "marks": False,
    "causes": False,
}
WITH_LLM = {
    "llm.gate": True,
    "llm.rules": False,
    "llm.review": True,
    "llm.loop": False,
    "llm.suite": False,
    "llm.resume_files": False,
    "llm.conflicts": False,
}

parser = argparse.ArgumentParser(prog="scripts/benchmark", description="Runs benchmarks.")
named = f"of {', '.join(BENCHMARKS)}, which all run by default; and with your LLM, {', '.join(WITH_LLM)}"
parser.add_argument("names", nargs="*", metavar="NAME", help=named)
parser.add_argument("--data", type=Path, help="the folder of evaluation data")
arguments = parser.parse_args()
if unknown := set(arguments.names) - {*BENCHMARKS, *WITH_LLM}:
    parser.error(f"there is no benchmark {unknown.pop()!r}")

if WITH_LLM.keys() & arguments.names:
    if BENCHMARKS.keys() & arguments.names or not settings.load().llm_for("reviewer"):
        parser.error("the llm benchmarks need AFTERWIT_LLM_MODEL, and run apart from the others")
else:
    for setting in [name for name in os.environ if name.startswith("AFTERWIT_")]:
        if not setting.startswith(("AFTERWIT_CACHE", "AFTERWIT_TEST")):
            del os.environ[setting]
    os.environ["AFTERWIT_CONFIG"] = os.devnull

print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}")
for name in arguments.names or BENCHMARKS:
    query_embedding.cache_clear()  # a shared machine's speed drifts
    print(f"\n{name}: a query embedding (qe) takes {query_embedding() * 1000:.1f} ms", flush=True)
    if (BENCHMARKS | WITH_LLM)[name] and not arguments.data:
        print("  skipped: it needs --data")
    else:
        import_module(f"benchmarks.{name}").run(arguments.data)
