#!/usr/bin/env python3
"""Draws the benchmark's table as an SVG chart on standard output: speed-ups by family."""

import argparse
import csv
import math
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path
from statistics import geometric_mean

FAMILIES = {
    "dense-3x3": "3×3 convolution",
    "pointwise": "1×1 convolution",
    "dense-other": "Other convolutions",
    "depthwise": "Depthwise convolution",
    "pooling": "Pooling",
    "conv1d": "1-D convolution",
    "conv1d-nchw": "1-D convolution, NCHW",
    "nchw": "Layers in NCHW",
    "unary": "Unary functions",
    "binary": "Binary operators",
    "half": "Binary operators, f16",
    "linear": "Linear layers",
    "linear-half": "Linear, 16-bit weights",
    "matmul": "Matrix products",
    "attention": "Attention",
    "norm": "Softmax and norms",
    "reduce": "Reductions",
    "deconv": "Transposed convolution",
    "conv3d": "3-D convolution",
    "resize": "Resizing",
    "transpose": "Transposition",
}
# These race unoptimised loops, so they get a footnote and no bar.
REFERENCE_FAMILY = "half-reference"
WIDTH, LEFT, RIGHT, TOP, ROW = 780, 250, 755, 76, 34
INK, MUTED, GRID, BAR, DOT = "#1f2328", "#59636e", "#e1e5ea", "#9cc7f5", "#0b4f9e"


def speed_up(row: dict[str, str]) -> float:
    """The ratio of the faster peer's time to kernlet's."""
    peer = min(float(row[name]) for name in ("xnnpack_us", "onednn_us") if row[name] != "-")
    return peer / float(row["kernlet_us"])


def read_speed_ups(path: Path) -> tuple[dict[str, list[float]], dict[str, float]]:
    """The speed-ups of each charted family, and that of each row against a reference loop."""
    with path.open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t", restval=""))
    ratios = {label: [speed_up(row) for row in rows if row["family"] == family] for family, label in FAMILIES.items()}
    if not any(ratios.values()):
        raise ValueError(f"no row belongs to any of {', '.join(FAMILIES)}")
    apart = {row["name"]: speed_up(row) for row in rows if row["family"] == REFERENCE_FAMILY}
    return {label: values for label, values in ratios.items() if values}, apart


def text(x: float, y: float, content: str, style: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(content)}</text>'


def draw(ratios: dict[str, list[float]], apart: dict[str, float], subtitle: str) -> Iterator[str]:
    octaves = [math.log2(ratio) for values in ratios.values() for ratio in values]
    low, high = min(min(octaves), 0) - 0.25, max(max(octaves), 1) + 0.25
    bottom = TOP + ROW * len(ratios)
    height = bottom + (76 if apart else 58)

    def position(ratio: float) -> float:
        return LEFT + (math.log2(ratio) - low) / (high - low) * (RIGHT - LEFT)

    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">'
    )
    yield '<rect width="100%" height="100%" rx="6" fill="#fff"/>'
    yield text(20, 32, "Speed-up over the faster of XNNPACK and oneDNN", 'font-size="17" font-weight="bold"')
    yield text(20, 54, subtitle, f'fill="{MUTED}"')
    for octave in range(math.ceil(low), math.floor(high) + 1):
        x = position(2**octave)
        yield f'<path d="M{x:.1f} {TOP - 4}V{bottom + 4}" stroke="{GRID if octave else INK}"/>'
        yield text(x, bottom + 20, f"{2**octave:g}×", f'text-anchor="middle" fill="{MUTED}"')
    for index, (family, values) in enumerate(ratios.items()):
        y, mean = TOP + ROW * (index + 0.5), geometric_mean(values)
        yield text(20, y + 4.5, family, "")
        yield text(LEFT - 12, y + 4.5, f"{mean:.2f}×", 'text-anchor="end" font-weight="bold"')
        yield f'<path d="M{position(1):.1f} {y}H{position(mean):.1f}" stroke="{BAR}" stroke-width="24"/>'
        # Neighbours take turns among a few heights, so that they do not hide each other.
        for rank, ratio in enumerate(sorted(values)):
            offset = (rank * 2 % 5 - 2) * 4.5 if len(values) > 15 else 0
            yield f'<circle cx="{position(ratio):.1f}" cy="{y + offset}" r="2.5" fill="{DOT}" fill-opacity="0.7"/>'
    legend = "A dot is one shape, and a bar the geometric mean. Left of 1×, a peer is faster."
    yield text(20, bottom + 44, legend, f'font-size="12" fill="{MUTED}"')
    if apart:
        rows = ", ".join(f"{name} {ratio:.0f}×" for name, ratio in apart.items())
        footnote = f"Not counted, as XNNPACK has only reference loops for them in f16: {rows}."
        yield text(20, bottom + 62, footnote, f'font-size="12" fill="{MUTED}"')
    yield "</svg>"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="the output of `cargo run --release -p peers`")
    parser.add_argument("--title", required=True, help="the CPU, target and thread count, shown under the heading")
    args = parser.parse_args()
    try:
        ratios, apart = read_speed_ups(args.table)
    except KeyError as column:
        sys.exit(f"error: {args.table} has no column {column}")
    except (OSError, ValueError, ZeroDivisionError) as error:
        sys.exit(f"error: {args.table}: {error}")
    sys.stdout.buffer.write("".join(f"{line}\n" for line in draw(ratios, apart, args.title)).encode())


if __name__ == "__main__":
    main()
