"""Benchmarks each convc feature against its baselines on one thread, and checks every output.

All candidates for a layer run in one process, in interleaved rounds. The reported time is the minimum over the rounds,
and a ratio above 1 means that convc is faster. The exit status is 1 if an output was incorrect or missing. A missed
target does not affect it.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from adapters import ADAPTERS
from generated import GeneratedLibrary
from layer import read_layers
from operands import compute_relative_error, get_tolerance
from rows import GROUPS, Candidate, Candidates, Comparison, Times
from timing import PreparedRun

BATCH_SECONDS, ROUND_COUNT = 0.003, 9
LONG_RUN_SECONDS, LONG_RUN_ROUND_COUNT = 0.02, 3  # Longer runs get no warm-up run, and fewer rounds.
PRUNING_TIME_RATIO = 1.25  # A configuration is dropped if its initial time exceeds its library's best by this factor.

Cases = dict[str, Candidates]  # By layer name.


def prepare_runs(candidate: Candidate, generated: GeneratedLibrary, directory: Path) -> list[tuple[PreparedRun, float]]:
    """Returns the configurations that pass the output check and the pruning, each with its initial time in seconds."""
    library, layer = candidate
    tolerance, valid_runs = get_tolerance(library, layer), []
    for run in [generated.prepare_run(layer)] if library == "convc" else ADAPTERS[library](layer, 1, directory):
        first_seconds = run.measure_seconds(1)
        if (error := compute_relative_error(layer, run.get_output())) > tolerance:
            message = f"relative error {error:.1e} exceeds the tolerance {tolerance:.1e}"
            print(f"{library} on {layer.name} ({layer.descriptor}): {message}", file=sys.stderr)
        else:
            sample_count = 1 if first_seconds > LONG_RUN_SECONDS else 3
            valid_runs.append((run, min(first_seconds, *(run.measure_seconds(1) for _ in range(sample_count)))))
    min_seconds = min((seconds for _, seconds in valid_runs), default=0)
    return [(run, seconds) for run, seconds in valid_runs if seconds <= PRUNING_TIME_RATIO * min_seconds]


def measure_interleaved(candidates: Candidates, generated: GeneratedLibrary, directory: Path) -> Times:
    """Returns the time in microseconds of each candidate whose output is correct."""
    runs = [
        (title, run, seconds)
        for title, candidate in candidates.items()
        for run, seconds in prepare_runs(candidate, generated, directory)
    ]
    times: Times = {}
    for round_index in range(ROUND_COUNT):
        for title, run, seconds in runs:
            if seconds < LONG_RUN_SECONDS:
                run.measure_seconds(1)  # Warm-up: the previous candidate has evicted this one's data from the caches.
            elif round_index % (ROUND_COUNT // LONG_RUN_ROUND_COUNT):
                continue
            microseconds = run.measure_seconds(max(1, round(BATCH_SECONDS / seconds))) * 1e6
            times[title] = min(microseconds, times.get(title, microseconds))
    return times


def format_pass_fail(value: float, target: float | None) -> str:
    return "" if target is None else f" (target {target:.2f}: {'met' if value >= target else 'MISSED'})"


def run_comparison(
    comparison: Comparison, cases: Cases, generated: GeneratedLibrary, directory: Path
) -> dict[str, Any]:
    """Prints one line per layer in ascending order of ratio, and returns the same data for --json."""
    titles = list(next(iter(cases.values())))
    print(f"\n{comparison.name}: {comparison.description}")
    print(f"  {'microseconds':30}", *(f"{title:>12}" for title in titles), "  ratio", flush=True)
    times = {name: measure_interleaved(candidates, generated, directory) for name, candidates in cases.items()}
    ratios = {name: comparison.compute_ratio(times[name]) for name in times if len(times[name]) == len(titles)}
    order = sorted(times, key=lambda name: ratios.get(name, 0))
    for name in order:
        cells = (f"{times[name][title]:12.1f}" if title in times[name] else f"{'-':>12}" for title in titles)
        print(f"  {name:30}", *cells, f"{ratios[name]:7.2f}" if name in ratios else f"{'-':>7}", flush=True)
    layers = {name: {"us": times[name], "ratio": ratios.get(name)} for name in order}
    result: dict[str, Any] = {"target": comparison.target_geomean, "floor": comparison.min_speedup, "layers": layers}
    if len(ratios) == len(times):
        result |= {"geomean": geometric_mean(ratios.values()), "worst": ratios[order[0]], "worst_layer": order[0]}
    return result


def format_summary(result: dict[str, Any]) -> str:
    if "geomean" not in result:
        return "no result: an output was incorrect or missing"
    mean, worst = result["geomean"], result["worst"]
    return (
        f"geomean {mean:.2f}{format_pass_fail(mean, result['target'])}, "
        f"worst {worst:.2f} on {result['worst_layer']}{format_pass_fail(worst, result['floor'])}"
    )


def select_comparisons(arguments: argparse.Namespace, has_bf16: bool) -> list[tuple[Comparison, Cases]]:
    selected = []
    for file_name, comparisons in (GROUPS[group] for group in dict.fromkeys(arguments.groups)):
        layers = read_layers(arguments.layers or Path(__file__).parents[1] / "layers" / file_name)
        for comparison in comparisons:
            if comparison.name == "bf16" and not has_bf16:
                print("Skipping the bf16 comparison with oneDNN: this CPU has no bf16 dot-product instruction.")
            elif cases := {
                layer.name: comparison.make_candidates(layer)
                for layer in layers
                if re.match(comparison.layer_pattern, layer.name) and re.search(arguments.only, layer.name)
            }:
                selected.append((comparison, cases))
    return selected


def main() -> None:
    parser = argparse.ArgumentParser(prog="compare", description=__doc__)
    parser.add_argument("groups", nargs="+", choices=GROUPS)
    parser.add_argument("--layers", type=Path, help="a layer file that replaces each group's default")
    parser.add_argument("--only", default="", help="a regular expression that selects layers by name")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    arguments = parser.parse_args()
    cpu_features = Path("/proc/cpuinfo").read_text().split()
    try:
        selected = select_comparisons(arguments, "avx512_bf16" in cpu_features or "bf16" in cpu_features)
    except (OSError, ValueError, re.error) as error:
        parser.error(str(error))
    if not selected:
        parser.error(f"no layer of {', '.join(arguments.groups)} is selected by --only '{arguments.only}'")
    if "amx_tile" in cpu_features:
        max_isa = os.environ.setdefault("ONEDNN_MAX_CPU_ISA", "AVX512_CORE_BF16")
        print(f"This CPU has AMX, which convc does not use. oneDNN is limited to {max_isa}; XNNPACK is not limited.")

    candidates = [candidate for _, cases in selected for case in cases.values() for candidate in case.values()]
    with tempfile.TemporaryDirectory() as directory:
        try:
            convc_layers = (layer for library, layer in candidates if library == "convc")
            generated = GeneratedLibrary(convc_layers, 1, Path(directory))
        except subprocess.CalledProcessError as error:
            sys.exit(f"{error.cmd[0]} failed with exit status {error.returncode}, so nothing was measured")
        results = {
            comparison.name: run_comparison(comparison, cases, generated, Path(directory))
            for comparison, cases in selected
        }
    print("", *(f"{name:11} {format_summary(result)}" for name, result in results.items()), sep="\n")
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1))
    sys.exit(0 if all("geomean" in result for result in results.values()) else 1)


if __name__ == "__main__":
    main()
