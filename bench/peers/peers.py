"""Benchmarks convc against the baseline CPU convolution libraries on a layer file, and checks every output.

Each library runs in a separate process, so that their thread pools do not compete. The libraries are interleaved per
layer, so that system noise affects them equally. convc and the fastest baseline are then remeasured twice. The reported
time is the minimum over all batches, and the ratio is the fastest baseline's time divided by convc's.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean

from adapters import ADAPTERS, LIBRARIES
from layer import Layer, read_layers
from operands import compute_relative_error, get_tolerance

BATCH_SECONDS, BATCH_COUNT, REMEASUREMENT_COUNT = 0.02, 7, 2
TOLERANCE_MESSAGE = "exceeds the tolerance"  # The parent process searches a worker's stderr for this text.

Measurement = dict[str, float]  # The keys are "us" and "error".


def measure_library(library: str, layer: Layer, thread_count: int) -> Measurement | None:
    """Returns the measurement of the library's fastest correct configuration, or None if it has none."""
    trials, tolerance = [], get_tolerance(library, layer)
    with tempfile.TemporaryDirectory() as directory:
        for run in ADAPTERS[library](layer, thread_count, Path(directory)):
            run.measure_seconds(1)
            error = compute_relative_error(layer, run.get_output())
            repeat_count = max(1, int(BATCH_SECONDS / max(run.measure_seconds(2), 1e-6)))
            seconds = min(run.measure_seconds(repeat_count) for _ in range(BATCH_COUNT))
            trials.append({"us": seconds * 1e6, "error": error})
    if trials and all(trial["error"] > tolerance for trial in trials):
        print(f"relative error {trials[0]['error']:.1e} {TOLERANCE_MESSAGE} {tolerance:.1e}", file=sys.stderr)
    return min((trial for trial in trials if trial["error"] <= tolerance), key=lambda trial: trial["us"], default=None)


def measure_in_subprocess(library: str, layer: Layer, thread_count: int) -> Measurement | None:
    environment = os.environ | {"OMP_NUM_THREADS": str(thread_count), "HL_NUM_THREADS": str(thread_count)}
    command = [sys.executable, __file__, "--worker", library, layer.name, layer.descriptor, str(thread_count)]
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    match = re.search(r"^measurement (.*)$", process.stdout, re.MULTILINE)
    measurement = json.loads(match[1]) if match else None
    if not match or TOLERANCE_MESSAGE in process.stderr:
        print(f"{library} on {layer.name}: {process.stderr.strip()[-300:]}", file=sys.stderr)
    return measurement


def benchmark_libraries(libraries: list[str], layer: Layer, thread_count: int) -> dict[str, Measurement]:
    row = {library: result for library in libraries if (result := measure_in_subprocess(library, layer, thread_count))}
    if "convc" in row:
        fastest = sorted(row.keys() - {"convc"}, key=lambda baseline: row[baseline]["us"])[:1]
        for library in ["convc", *fastest] * REMEASUREMENT_COUNT:
            if not (remeasurement := measure_in_subprocess(library, layer, thread_count)):
                sys.exit(f"{library} passed the first measurement of {layer.name}, but failed a remeasurement")
            row[library] = min(row[library], remeasurement, key=lambda measurement: measurement["us"])
    return row


def print_summary(table: dict[str, dict[str, Measurement]], baselines: list[str]) -> None:
    def compute_speedup(row: dict[str, Measurement], libraries: list[str]) -> float:
        return min(row[baseline]["us"] for baseline in libraries if baseline in row) / row["convc"]["us"]

    if missing := [name for name, row in table.items() if "convc" not in row]:
        sys.exit(f"convc produced no correct output for {', '.join(missing)}")
    ratios = {name: compute_speedup(row, baselines) for name, row in table.items()}
    classes = defaultdict(list)
    for name, value in ratios.items():
        classes[name.split("_")[0]].append(value)
    print("by class:", ", ".join(f"{name} {geometric_mean(values):.2f}" for name, values in classes.items()))
    for baseline in baselines:
        if rows := [row for row in table.values() if baseline in row]:
            total = sum(row[baseline]["us"] for row in rows) / sum(row["convc"]["us"] for row in rows)
            mean = geometric_mean([compute_speedup(row, [baseline]) for row in rows])
            print(f"over {baseline}: geomean {mean:.2f}, total time {total:.2f}")
    worst = min(ratios, key=ratios.__getitem__)
    mean = geometric_mean(ratios.values())
    print(f"over the fastest baseline of each layer: geomean {mean:.2f}, worst {ratios[worst]:.2f} ({worst})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", type=Path)
    parser.add_argument("--only", default="", help="a regular expression that selects layers by name")
    parser.add_argument("--libraries", default=",".join(LIBRARIES))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--json", type=Path, help="also write all times and errors to this file")
    arguments = parser.parse_args()
    libraries = arguments.libraries.split(",")
    baselines = [library for library in libraries if library != "convc"]

    print(f"{'microseconds':20}", *(f"{library:>11}" for library in libraries), f"{'baseline GFLOP/s':>17}{'ratio':>7}")
    table = {}
    for layer in read_layers(arguments.layers):
        if not re.search(arguments.only, layer.name):
            continue
        row = table[layer.name] = benchmark_libraries(libraries, layer, arguments.threads)
        best = min((row[baseline]["us"] for baseline in baselines if baseline in row), default=float("nan"))
        cells = (f"{row[library]['us']:11.1f}" if library in row else f"{'-':>11}" for library in libraries)
        ratio = f"{best / row['convc']['us']:7.2f}" if "convc" in row else ""
        print(f"{layer.name:20}", *cells, f"{layer.flops / best / 1e3:17.0f}{ratio}", flush=True)
    if arguments.json:
        arguments.json.write_text(json.dumps(table, indent=1))
    if "convc" in libraries and baselines:
        print_summary(table, baselines)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--worker"]:
        library, name, descriptor, thread_count = sys.argv[2:]
        print("\nmeasurement", json.dumps(measure_library(library, Layer(name, descriptor), int(thread_count))))
    else:
        main()
