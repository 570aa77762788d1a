"""Analyses the hot loops of ARM kernels with llvm-mca: register spills, and throughput relative to the FMA peak.

No kernel is executed. The model assumes that every load hits the L1 cache and that every branch is predicted.
"""

import argparse
import json
import re
import subprocess
import sys
from collections import defaultdict
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

DEFAULT_CPUS = ["neoverse-n1", "neoverse-v2", "cortex-a55"]
ITERATION_COUNT = 300
TARGET_PERCENT_OF_PEAK = 90  # For matrix multiplication loops.

# Names in the output of `convc explain --assembly`. LLVM names each basic block after the Halide loop that it lowers.
COMPUTE_FUNCTION_LABEL = "\nkernel_compute:"
# A loop's name has its index in program order and its Func. Halide appends $N to a repeated Func name.
LOOP_NAME = re.compile(r"(?P<index>\d+)_for_(?P<unique_func>(?P<func>\w+)(\$\d+)?)")
ACCUMULATION_LOOP_PREFIX = "accumulators.s1"
OUTPUT_FUNC = "output"
# Winograd's accuracy checks, and the second update of the accumulators, which is the fallback of paired products.
IGNORED_BLOCK_NAME = re.compile(
    r"energy|energies|magnitudes|variances|filter_sums|failures|outlier_votes|accumulators(\$\d+)?\.s2\."
)
MATRIX_PLAN_TOKEN = "lanes=filters"

BLOCK_START = re.compile(r"(?:\.L(BB\d+_\d+):|// %bb\.\d+:)\s*(?://\s*%(.*))?")
MULTIPLY = re.compile(r"(fml[as]|fmul|mla|mul|[su]ml[as]l2?|[su]mull2?|(s|u|us|su|bf)dot|bfmlal[bt])\s+v")
SPILL = re.compile(r"-byte (Folded )?(Spill|Reload)")
VECTOR_OPERAND = re.compile(r"\w+\s+(\{|[qdshb]\d)")


@dataclass
class Block:
    """A basic block, with the loop structure from LLVM's assembly comments."""

    label: str
    name: str
    loop: str = ""  # The label of the innermost enclosing loop.
    parents: list[str] = field(default_factory=list)  # The labels of the enclosing loops. Set only for a loop header.
    innermost: bool = False
    instructions: list[str] = field(default_factory=list)


@dataclass
class Loop:
    name: str
    kind: str  # A multiply loop is "matrix" if vectorized over output channels, else "window". The rest are "other".
    instructions: list[str]


@dataclass
class LoopReport:
    """One row of the output table. The field names are the JSON keys."""

    layer: str
    cpu: str
    plan: str
    loop: str
    kind: str
    instructions: int
    multiplies: int
    stores: int
    vector_spills: int
    scalar_spills: int
    modelled_cycles: float
    modelled_percent_of_peak: float


def run_command(command: list[str], text: str = "") -> str:
    result = subprocess.run(command, input=text, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        raise ValueError(f"{Path(command[0]).name} failed: {result.stderr.strip()}")
    return result.stdout


def count_matches(pattern: re.Pattern[str], instructions: list[str]) -> int:
    return sum(1 for instruction in instructions if pattern.match(instruction))


def parse_compute_blocks(assembly: str) -> list[Block]:
    """Returns the basic blocks of the compute function. The packing function runs only once, so it is ignored."""
    blocks: list[Block] = []
    for line in assembly.partition(COMPUTE_FUNCTION_LABEL)[2].partition("\n.Lfunc_end")[0].splitlines():
        if start := BLOCK_START.match(line):
            blocks.append(Block(start[1] or "", (start[2] or "").strip('"')))
        if not blocks:
            continue
        block = blocks[-1]
        if re.match(r"\t[a-z]", line):
            block.instructions.append(line.strip())
        elif inside := re.search(r"in Loop: Header=(\w+)", line):
            block.loop = inside[1]
        elif parent := re.search(r"Parent Loop (\w+)", line):
            block.parents.append(parent[1])
        elif "Loop Header" in line:
            block.loop, block.innermost = block.label, "Inner Loop Header" in line
    return blocks


def remove_direct_fallback(blocks: list[Block]) -> list[Block]:
    """Removes the loop nests of a Winograd kernel's direct fallback: those after the last of the first output Func."""
    parents = {block.loop: block.parents for block in blocks if block.loop == block.label}

    def get_outermost_loop(block: Block) -> str:
        return [*parents.get(block.loop, []), block.loop][0]

    named_blocks = [(name, block) for block in blocks if block.loop and (name := LOOP_NAME.match(block.name))]
    named_blocks.sort(key=lambda pair: int(pair[0]["index"]))
    outputs = [(name, block) for name, block in named_blocks if name["func"] == OUTPUT_FUNC]
    main_outputs = [(name, block) for name, block in outputs if name["unique_func"] == outputs[0][0]["unique_func"]]
    if len(main_outputs) == len(outputs):
        return blocks
    last_name, last_block = main_outputs[-1]
    later_nests = {get_outermost_loop(b) for name, b in named_blocks if int(name["index"]) > int(last_name["index"])}
    fallback_nests = later_nests - {get_outermost_loop(last_block)}
    return [block for block in blocks if get_outermost_loop(block) not in fallback_nests]


def find_hot_loops(assembly: str, product_kind: str) -> list[Loop]:
    """Returns the multiply loops and the other innermost loops. A loop's body is all its blocks, ignoring branches."""
    blocks = remove_direct_fallback(parse_compute_blocks(assembly))
    headers = {block.loop: block for block in blocks if block.loop and block.loop == block.label}
    bodies: defaultdict[str, list[Block]] = defaultdict(list)
    for block in blocks:
        nest = [block.loop, *headers[block.loop].parents] if block.loop else []
        if not any(IGNORED_BLOCK_NAME.search(name) for name in [block.name, *(headers[label].name for label in nest)]):
            bodies[block.loop].append(block)

    loops = []
    for label, header in headers.items():
        instructions = [instruction for block in bodies[label] for instruction in block.instructions]
        name = re.sub(r"^\d+_for_|\$\d+", "", header.name)
        if name.startswith(ACCUMULATION_LOOP_PREFIX) and count_matches(MULTIPLY, instructions):
            loops.append(Loop(name, product_kind, instructions))
        elif header.innermost and instructions:
            loops.append(Loop(name, "other", instructions))
    if bodies and all(loop.kind == "other" for loop in loops):
        # A short reduction is fully unrolled and loses its loop name, so take the block with the most multiplies.
        hottest_block = max(
            (b for body in bodies.values() for b in body), key=lambda b: count_matches(MULTIPLY, b.instructions)
        )
        loops.append(Loop("accumulators, unrolled", product_kind, hottest_block.instructions))
    return loops


def model_cycles(mca: str, cpu: str, bodies: list[list[str]]) -> list[float]:
    """Returns the modelled cycles per iteration of each loop body."""
    text = "".join("\n".join(["# LLVM-MCA-BEGIN", *body, "# LLVM-MCA-END\n"]) for body in bodies)
    flags = [
        "-mtriple=aarch64",
        f"-mcpu={cpu}",
        f"-iterations={ITERATION_COUNT}",
        "-all-views=0",
        "-summary-view",
        "-json",
    ]
    regions = json.loads(run_command([mca, *flags], text))["CodeRegions"]
    return [region["SummaryView"]["TotalCycles"] / ITERATION_COUNT for region in regions]


@cache
def model_peak_multiplies_per_cycle(mca: str, cpu: str) -> float:
    independent = [f"fmla v{register}.4s, v30.4s, v31.4s" for register in range(24)]
    return len(independent) / model_cycles(mca, cpu, [independent])[0]


def model_layer(arguments: argparse.Namespace, name: str, descriptor: str, cpu: str) -> list[LoopReport]:
    flags = ["--assembly", "--target", arguments.target, "--cpu", cpu]
    flags += [flag for path in arguments.db for flag in ("--db", path)]
    flags += ["--plan", arguments.plan] if arguments.plan else []
    text = run_command([arguments.convc, "explain", *flags, "--", descriptor])
    plans = re.findall(r"^plan +(.*)", text, re.MULTILINE)
    if len(plans) != 1 or COMPUTE_FUNCTION_LABEL not in text:
        raise ValueError(f"--target {arguments.target} must select exactly one instruction set")
    loops = find_hot_loops(text, "matrix" if MATRIX_PLAN_TOKEN in plans[0] else "window")
    loops = [loop for loop in loops if arguments.all_loops or loop.kind != "other"]
    rows = []
    for loop, cycles in zip(loops, model_cycles(arguments.mca, cpu, [x.instructions for x in loops]), strict=True):
        if arguments.show:
            print(f"// {name} on {cpu}: {loop.name}", *loop.instructions, sep="\n", file=sys.stderr)
        spills = [instruction for instruction in loop.instructions if SPILL.search(instruction)]
        multiplies, vector_spills = count_matches(MULTIPLY, loop.instructions), count_matches(VECTOR_OPERAND, spills)
        stores = count_matches(re.compile("st"), loop.instructions)
        percent = 100 * multiplies / cycles / model_peak_multiplies_per_cycle(arguments.mca, cpu)
        counts = len(loop.instructions), multiplies, stores, vector_spills, len(spills) - vector_spills
        rows.append(LoopReport(name, cpu, plans[0], loop.name, loop.kind, *counts, round(cycles, 1), round(percent, 1)))
    return rows


def format_summary(cpu: str, rows: list[LoopReport]) -> str:
    products = [row for row in rows if row.cpu == cpu and row.kind != "other"]
    spilling_count = sum(1 for row in products if row.vector_spills + row.scalar_spills)
    text = f"- {cpu}: {spilling_count} of {len(products)} multiply loops spill."
    if matrices := [row for row in products if row.kind == "matrix"]:
        worst = min(matrices, key=lambda row: row.modelled_percent_of_peak)
        passing_count = sum(1 for row in matrices if row.modelled_percent_of_peak >= TARGET_PERCENT_OF_PEAK)
        text += f" {passing_count} of {len(matrices)} matrix loops are modelled"
        text += f" at {TARGET_PERCENT_OF_PEAK}% of the peak or more;"
        text += f" the lowest is {worst.modelled_percent_of_peak:.0f}% ({worst.layer})."
    return text


def format_markdown(cpus: list[str], rows: list[LoopReport]) -> str:
    def format_cells(row: LoopReport) -> list[object]:
        spills = f"{row.vector_spills} + {row.scalar_spills}"
        metrics = [row.instructions, row.multiplies, row.stores, spills, row.modelled_cycles]
        return [row.layer, row.cpu, row.loop, row.kind, *metrics, f"{row.modelled_percent_of_peak:.0f}%", row.plan]

    counts = ["instructions", "multiplies", "stores", "spills (vector + scalar)", "modelled cycles", "of peak"]
    table: list[list[object]] = [
        ["layer", "cpu", "loop", "kind", *counts, "plan"],
        [*["---"] * 4, *["---:"] * len(counts), "---"],
        *map(format_cells, rows),
    ]
    lines = [f"| {' | '.join(map(str, line))} |" for line in table]
    heading = "Modelled by llvm-mca, not measured. Counts and cycles are per iteration."
    return "\n".join([heading, "", *lines, "", *(format_summary(cpu, rows) for cpu in cpus)])


def select_layers(path: Path, only: str) -> list[list[str]]:
    lines = (line.partition("#")[0].split(None, 1) for line in path.read_text("utf-8-sig").splitlines())
    layers = [line for line in lines if line and re.search(only, line[0])]
    if not layers:
        raise ValueError(f"{path} has no layer whose name matches '{only}'")
    return layers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layers", type=Path, help="a layer file")
    parser.add_argument("--only", default="", metavar="REGEX", help="select layers by name")
    parser.add_argument("--cpu", action="append", help=f"may be repeated (default: {', '.join(DEFAULT_CPUS)})")
    parser.add_argument("--target", default="arm64-neon", help="one instruction set (default: %(default)s)")
    parser.add_argument("--db", action="append", default=[], metavar="FILE", help="a tuning record file")
    parser.add_argument("--plan", help="force this plan, in the format of `convc explain --plans`")
    parser.add_argument("--all-loops", action="store_true", help="include the packing, transform and store loops")
    parser.add_argument("--show", action="store_true", help="print each loop's assembly on stderr")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results to this file")
    parser.add_argument("--convc", default=str(Path(__file__).resolve().parents[1] / "convc"), metavar="PROGRAM")
    parser.add_argument("--mca", default="llvm-mca-22", metavar="PROGRAM", help="default: %(default)s")
    arguments = parser.parse_args()
    cpus, rows, error_context = arguments.cpu or DEFAULT_CPUS, [], ""
    try:
        for name, *tokens in select_layers(arguments.layers, arguments.only):
            error_context = f"{name}: "
            for cpu in cpus:
                rows += model_layer(arguments, name, " ".join(tokens), cpu)
        error_context = ""
        print(format_markdown(cpus, rows))
        if arguments.json:
            arguments.json.write_text(json.dumps([asdict(row) for row in rows], indent=1) + "\n")
    except (OSError, ValueError, re.error) as error:
        parser.exit(2, f"{parser.prog}: {error_context}{error}\n")


if __name__ == "__main__":
    main()
