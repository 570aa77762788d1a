"""Measures the slowdown of untuned plans relative to tuned ones, by running `convc tune` on a layer file.

The gap is the untuned time divided by the tuned time, both from the tuner's interleaved remeasurement. The environment
variable CONVC overrides the executable, ./convc by default. Unlisted options, such as --target and --threads, are
forwarded to it.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import geometric_mean

GEOMEAN_TARGET, WORST_TARGET = 1.07, 1.25


@dataclass
class TuningResult:
    name: str
    target: str
    untuned_us: float
    tuned_us: float
    tuned_plan: str

    @property
    def gap(self) -> float:
        return self.untuned_us / self.tuned_us


def run_tuner(lines: list[str], flags: list[str], output_records: Path | None) -> list[TuningResult]:
    """Uses an empty record file, because the tuner skips recorded layers without timing their untuned plan."""
    with tempfile.TemporaryDirectory() as directory:
        layers, records = Path(directory, "layers.txt"), Path(directory, "records.jsonl")
        layers.write_text("\n".join(lines))
        command = [os.environ.get("CONVC", "./convc"), "tune", "--layers", str(layers), "--db", str(records), *flags]
        try:
            process = subprocess.run(command, stdout=subprocess.PIPE, text=True)
        finally:
            if output_records and records.exists():
                with output_records.open("a") as file:
                    file.write(records.read_text())
    if process.returncode:
        print(process.stdout, end="")
        sys.exit(process.returncode)
    kernels = []
    for name, target, untuned, tuned, plan in (line.split(None, 4) for line in process.stdout.splitlines()[1:]):
        if untuned == "failed":
            sys.exit(f"the untuned plan of {name} failed")
        if untuned != "skipped":  # The tuner skips duplicates of an earlier layer.
            kernels.append(TuningResult(name, target, float(untuned), float(tuned), plan))
    return kernels


def format_pass_fail(gap: float, target: float) -> str:
    return f"{gap - 1:.1%} (target {target - 1:.0%}: {'met' if gap <= target else 'MISSED'})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("layers", type=Path)
    parser.add_argument("--only", default="", help="a regular expression that selects layers by name")
    parser.add_argument("--budget", default="10", help="the tuning time per layer in seconds (default: 10)")
    parser.add_argument("--db", type=Path, help="append the tuning records to this file")
    parser.add_argument("--json", type=Path, help="also write the results to this file")
    arguments, flags = parser.parse_known_args()
    try:
        lines = [line.partition("#")[0].strip() for line in arguments.layers.read_text("utf-8-sig").splitlines()]
        lines = [line if line and re.search(arguments.only, line.split()[0]) else "" for line in lines]
    except (OSError, ValueError, re.error) as error:
        parser.error(str(error))
    if not any(lines):
        parser.error(f"{arguments.layers} has no layer whose name matches --only '{arguments.only}'")

    kernels = sorted(run_tuner(lines, ["--budget", arguments.budget, *flags], arguments.db), key=lambda k: -k.gap)
    print(f"{'layer':24} {'target':18} {'untuned us':>11} {'tuned us':>11} {'gap':>7}  tuned plan")
    for k in kernels:
        print(f"{k.name:24} {k.target:18} {k.untuned_us:11.2f} {k.tuned_us:11.2f} {k.gap - 1:7.1%}  {k.tuned_plan}")
    mean, worst = geometric_mean(kernel.gap for kernel in kernels), kernels[0]
    mean_text, worst_text = format_pass_fail(mean, GEOMEAN_TARGET), format_pass_fail(worst.gap, WORST_TARGET)
    print(f"geomean gap {mean_text}, worst {worst_text} on {worst.name}")
    if arguments.json:
        results = {"geomean": mean, "worst": worst.gap, "kernels": [asdict(kernel) for kernel in kernels]}
        arguments.json.write_text(json.dumps(results, indent=1))


if __name__ == "__main__":
    main()
