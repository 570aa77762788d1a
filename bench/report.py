"""Formats the --json files of bench/peers/run as Markdown tables on stdout, and optionally as an SVG bar chart."""

import argparse
import json
import math
from pathlib import Path
from statistics import geometric_mean
from xml.sax.saxutils import escape

Row = dict[str, dict[str, float]]  # By library: "us" and "error".
Table = dict[str, Row]  # By layer.

DISPLAY_NAMES = {
    "onednn": "oneDNN",
    "onnxruntime": "ONNX Runtime",
    "xnnpack": "XNNPACK",
    "mnn": "MNN",
    "opencv": "OpenCV",
}
LABEL_WIDTH, BARS_WIDTH, ANNOTATION_WIDTH, LINE_HEIGHT, TOP_MARGIN = 170, 480, 150, 18, 56
FASTER_COLOUR, EQUAL_COLOUR, SLOWER_COLOUR = "#1a6fb5", "#8a949e", "#c4452d"
NOISE_RATIO = 1.05  # Speedups within this factor of 1 are indistinguishable from timing noise.


def get_display_name(library: str) -> str:
    return DISPLAY_NAMES.get(library, library)


def find_fastest_baseline(row: Row) -> str:
    return min(row.keys() - {"convc"}, key=lambda baseline: (row[baseline]["us"], baseline))


def compute_speedup(row: Row) -> float:
    return row[find_fastest_baseline(row)]["us"] / row["convc"]["us"]


def read_table(path: Path) -> Table:
    table: Table = json.loads(path.read_text())
    if not table:
        raise ValueError("the file contains no layers")
    for name, row in table.items():
        if "convc" not in row or len(row) < 2:
            raise ValueError(f"{name} needs a time for convc and for at least one baseline")
    return table


def format_summary(table: Table) -> str:
    worst = min(table, key=lambda name: compute_speedup(table[name]))
    mean = geometric_mean(map(compute_speedup, table.values()))
    worst_speedup = compute_speedup(table[worst])
    return f"Over the fastest baseline of each layer: geomean {mean:.2f}, worst {worst_speedup:.2f} ({worst})."


def format_markdown(table: Table) -> str:
    def format_cell(row: Row, library: str) -> str:
        if library not in row:
            return "-"
        time = f"{row[library]['us']:.1f}"
        return f"{f'**{time}**' if library == find_fastest_baseline(row) else time} ({row[library]['error']:.0e})"

    libraries = list(dict.fromkeys(["convc", *(library for row in table.values() for library in row)]))
    rows = [["layer", *map(get_display_name, libraries), "ratio"], ["---", *["---:"] * (len(libraries) + 1)]]
    rows += [
        [name, *(format_cell(row, library) for library in libraries), f"{compute_speedup(row):.2f}"]
        for name, row in table.items()
    ]
    legend = (
        "Each cell is the time in microseconds and the relative error. The fastest baseline is in bold, and the ratio "
        "is its time divided by convc's."
    )
    return "\n".join([format_summary(table), legend, "", *(f"| {' | '.join(cells)} |" for cells in rows)])


def format_chart(table: Table) -> str:
    def format_text(x: float, y: float, content: str, anchor: str = "start") -> str:
        return f'<text x="{x:.1f}" y="{y}" text-anchor="{anchor}">{escape(content)}</text>'

    axis_max = math.ceil(max(map(compute_speedup, table.values())))
    pixels_per_unit, bottom = BARS_WIDTH / axis_max, TOP_MARGIN + LINE_HEIGHT * len(table)
    parts = ['<rect width="100%" height="100%" fill="white"/>', format_text(8, 20, format_summary(table))]
    for tick in sorted({1, *range(0, axis_max + 1, math.ceil(axis_max / 10))}):
        x = LABEL_WIDTH + tick * pixels_per_unit
        parts.append(f'<path d="M{x:.1f} {TOP_MARGIN - 4}V{bottom}" stroke="{"black" if tick == 1 else "#ddd"}"/>')
        parts.append(format_text(x, TOP_MARGIN - 10, f"{tick}x", "middle"))
    for row_index, (name, row) in enumerate(table.items()):
        y, value = TOP_MARGIN + row_index * LINE_HEIGHT, compute_speedup(row)
        colour = FASTER_COLOUR if value > NOISE_RATIO else EQUAL_COLOUR if value > 1 / NOISE_RATIO else SLOWER_COLOUR
        parts.append(format_text(LABEL_WIDTH - 6, y + 11, name, "end"))
        bar_width, annotation = value * pixels_per_unit, f"{value:.2f} {get_display_name(find_fastest_baseline(row))}"
        parts.append(f'<rect x="{LABEL_WIDTH}" y="{y}" width="{bar_width:.1f}" height="14" fill="{colour}"/>')
        parts.append(format_text(LABEL_WIDTH + max(bar_width, pixels_per_unit) + 6, y + 11, annotation))
    size = f'width="{LABEL_WIDTH + BARS_WIDTH + ANNOTATION_WIDTH}" height="{bottom + 8}"'
    start = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">'
    return "\n".join([start, *parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="JSON files; each becomes one table")
    parser.add_argument("--chart", type=Path, help="write the ratios of the first file to this SVG file")
    arguments = parser.parse_args()
    tables = {}
    for path in arguments.results:
        try:
            tables[path] = read_table(path)
        except (OSError, ValueError) as error:
            parser.error(f"{path}: {error}")
    print("\n\n".join(f"### {path.stem}\n\n{format_markdown(table)}" for path, table in tables.items()))
    if arguments.chart:
        arguments.chart.write_text(format_chart(tables[arguments.results[0]]))


if __name__ == "__main__":
    main()
