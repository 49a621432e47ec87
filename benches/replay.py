"""usage: replay.py PROGRAM TRACES CORPUS

Runs the replay example on each trace, at a GPU's cost and a CPU's, without the corpus and with it.
"""

import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean, median

COSTS = ("0.05", "0.25")
# The mean is over those that have figures for suffix decoding.
RECORDED = ("agent", "chat", "math", "sql", "summary")
OWN = ("model-chat", "model-math", "model-code")
FIGURES = ("speed-up", "microseconds-per-step")


def replay(*command: str | Path) -> dict[str, float]:
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode:
        sys.exit(done.returncode)
    return {name: float(value) for name, value in map(str.split, done.stdout.splitlines())}


def main(program: str, traces: str, corpus: str) -> None:
    print("NAME SPEED_UP STEP_US SPEED_UP_WITH_CORPUS STEP_US")
    opening_times = []
    for cost in COSTS:
        lines = {}
        for name in RECORDED + OWN:
            arguments = "--cost", cost, Path(traces, f"{name}.jsonl")
            runs = replay(program, *arguments), replay(program, "--memory", corpus, *arguments)
            lines[name] = [run[figure] for run in runs for figure in FIGURES]
            opening_times.append(runs[1]["memory-ready-ms"])
        columns = zip(*(lines[name] for name in RECORDED), strict=True)
        lines["mean"] = [geometric_mean(column) for column in columns]
        for name, figures in lines.items():
            print(f"replay/{cost}/{name}", "{:.3f} {:.1f} {:.3f} {:.1f}".format(*figures))
    print("NAME MB READY_MS")
    print(f"replay/corpus {Path(corpus).stat().st_size / 1e6:.1f} {median(opening_times):.1f}")


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
