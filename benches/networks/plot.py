#!/usr/bin/env python3
"""Draws the table of benches/networks/run as an SVG chart on standard output: each engine's speed by network."""

import argparse
import csv
import sys
from collections.abc import Iterator
from html import escape
from pathlib import Path
from statistics import geometric_mean

NETWORKS = {
    "resnet18": "ResNet-18",
    "mobilenetv2": "MobileNetV2",
    "vit": "ViT-S/16",
    "ocr-detector": "OCR detector",
    "ocr-recogniser": "OCR recogniser",
    "minilm": "MiniLM",
    "piper": "piper voice",
    "resnet18-int8": "ResNet-18",
    "mobilenetv2-int8": "MobileNetV2",
    "minilm-int8": "MiniLM",
}
# Each engine's label and colour.
ENGINES = {
    "kernlet": ("kernlet", "#0b4f9e"),
    "onnxruntime": ("ONNX Runtime", "#e8a33d"),
    "openvino": ("OpenVINO", "#6fb7a4"),
    "rten": ("rten", "#b6bcc4"),
}
RIVALS = ["onnxruntime", "openvino"]
WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM, BAR = 780, 330, 50, 765, 110, 280, 20
INK, MUTED, GRID = "#1f2328", "#59636e", "#e1e5ea"


def read_times(path: Path, threads: str, int8: bool) -> dict[str, dict[str, float]]:
    """Milliseconds by network, then by engine."""
    times: dict[str, dict[str, float]] = {}
    with path.open(encoding="utf-8-sig", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t", restval=""):
            if row["threads"] == threads and row["engine"] in ENGINES and row["network"].endswith("-int8") == int8:
                times.setdefault(row["network"], {})[row["engine"]] = float(row["ms"])
    if not times:
        raise ValueError(f"no row of {'an 8-bit' if int8 else 'a float'} model has threads = {threads}")
    for network, row_times in times.items():
        if "kernlet" not in row_times or row_times.keys().isdisjoint(RIVALS):
            raise ValueError(f"{network} needs rows for kernlet, and for {' or '.join(RIVALS)}")
    return times


def speeds(times: dict[str, float]) -> dict[str, float]:
    """Each engine's speed, where that of the faster rival is 1."""
    best = min(times[rival] for rival in RIVALS if rival in times)
    return {engine: best / times[engine] for engine in ENGINES if engine in times}


def text(x: float, y: float, content: str, style: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(content)}</text>'


def draw(times: dict[str, dict[str, float]], files: str, subtitle: str) -> Iterator[str]:
    groups = {network: speeds(row) for network, row in times.items()}
    engines = [engine for engine in ENGINES if any(engine in group for group in groups.values())]
    highest = max(speed for group in groups.values() for speed in group.values())
    mean = geometric_mean(group["kernlet"] for group in groups.values())
    rivals = [ENGINES[rival][0] for rival in RIVALS if rival in engines]
    baseline = f"the faster of {' and '.join(rivals)}" if len(rivals) > 1 else rivals[0]

    def level(speed: float) -> float:
        return BOTTOM - speed / highest * (BOTTOM - TOP)

    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" '
        f'viewBox="0 0 {WIDTH} {HEIGHT}" font-family="Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">'
    )
    yield '<rect width="100%" height="100%" rx="6" fill="#fff"/>'
    yield text(20, 32, f"{files} run {mean:.2f}× as fast as in {baseline}", 'font-size="17" font-weight="bold"')
    yield text(20, 54, f"Geometric mean. {subtitle}", f'fill="{MUTED}"')
    for index, engine in enumerate(engines):
        label, colour = ENGINES[engine]
        yield f'<rect x="{20 + 130 * index}" y="67" width="12" height="12" fill="{colour}"/>'
        yield text(38 + 130 * index, 78, label, "")
    for halves in range(int(2 * highest) + 1):
        y = level(halves / 2)
        yield f'<path d="M{LEFT} {y:.1f}H{RIGHT}" stroke="{MUTED if halves == 2 else GRID}"/>'
        yield text(LEFT - 6, y + 4, f"{halves / 2:g}×", f'text-anchor="end" fill="{MUTED}"')
    for index, (network, group) in enumerate(groups.items()):
        middle = LEFT + (RIGHT - LEFT) * (index + 0.5) / len(groups)
        left = middle - BAR * len(engines) / 2
        for engine, speed in group.items():
            x = left + BAR * (engines.index(engine) + 0.5)
            yield f'<path d="M{x:.1f} {BOTTOM}V{level(speed):.1f}" stroke="{ENGINES[engine][1]}" stroke-width="18"/>'
        speed_up = group["kernlet"]
        yield text(left + BAR / 2, level(speed_up) - 6, f"{speed_up:.2f}×", 'text-anchor="middle" font-weight="bold"')
        yield text(middle, BOTTOM + 19, NETWORKS.get(network, network), 'text-anchor="middle"')
        yield text(middle, BOTTOM + 36, f"{times[network]['kernlet']:.1f} ms", f'text-anchor="middle" fill="{MUTED}"')
    yield "</svg>"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="the output of benches/networks/run")
    parser.add_argument("--title", required=True, help="the CPU, target and thread count, shown under the heading")
    parser.add_argument("--threads", default="1", metavar="N", help="which rows to draw (default: 1)")
    parser.add_argument("--int8", action="store_true", help="draw the 8-bit models, in place of the float ones")
    args = parser.parse_args()
    files = "8-bit ONNX files" if args.int8 else "ONNX files"
    try:
        lines = list(draw(read_times(args.table, args.threads, args.int8), files, args.title))
    except KeyError as column:
        sys.exit(f"error: {args.table} has no column {column}")
    except (OSError, ValueError, ZeroDivisionError) as error:
        sys.exit(f"error: {args.table}: {error}")
    sys.stdout.buffer.write("".join(f"{line}\n" for line in lines).encode())


if __name__ == "__main__":
    main()
