"""Compares kernlet with ONNX Runtime on other architectures, as both of PyTorch's exporters write them."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path
from statistics import geometric_mean

from architectures import ARCHITECTURES, EXPORTERS
from compare import built_kernlet, common_parser, note, positive
from models import is_complete
from worker import HERE, Refused, Worker, Wrong, expected_output, python_engine, take_turns

COLUMNS = ["network", "exporter", "verdict", "error", "kernlet_ms", "onnxruntime_ms", "speed_up"]


def compare(kernlet: str, folder: Path, threads: int, rounds: int) -> tuple[Worker, Worker]:
    expected = expected_output(folder)
    with closing(Worker([kernlet, str(folder), "--threads", str(threads)], {})) as ours:
        ours.load()
        ours.check(expected)
        with closing(Worker(python_engine("onnxruntime", folder, threads), {})) as theirs:
            theirs.load()
            take_turns([ours, theirs], rounds)
    return ours, theirs


def main() -> None:
    parser = common_parser("survey", __doc__, rounds=5)
    parser.add_argument("--network", nargs="+", choices=ARCHITECTURES, default=list(ARCHITECTURES))
    parser.add_argument("--exporter", nargs="+", choices=EXPORTERS, default=EXPORTERS)
    parser.add_argument("--threads", type=positive, default=1, metavar="N", help="default: 1")
    args = parser.parse_args()
    kernlet = args.kernlet or built_kernlet()
    folders = [args.home / "exports" / f"{name}-{exporter}" for name in args.network for exporter in args.exporter]
    if missing := [str(folder) for folder in folders if not is_complete(folder)]:
        note(f"Exporting {len(missing)} files to {args.home / 'exports'}")
        subprocess.run([sys.executable, str(HERE / "architectures.py"), *missing], stdout=sys.stderr, check=True)

    print(*COLUMNS, sep="\t", flush=True)
    speed_ups = []
    for folder in folders:
        cells = ["not exported"]
        if is_complete(folder):
            try:
                ours, theirs = compare(kernlet, folder, args.threads, args.rounds)
                speed_ups.append(theirs.ms / ours.ms)
                cells = ["ok", f"{ours.error:.0e}", *(f"{x:.2f}" for x in (ours.ms, theirs.ms, speed_ups[-1]))]
            except (Refused, Wrong) as cause:
                note(f"  {folder.name}: {cause}")
                cells = [type(cause).__name__.lower()]
        row = [*folder.name.split("-"), *cells]
        print(*row, *"-" * (len(COLUMNS) - len(row)), sep="\t", flush=True)
    note(f"{len(speed_ups)} of {len(folders)} files agree with ONNX Runtime")
    if speed_ups:
        note(f"Speed-up: geometric mean {geometric_mean(speed_ups):.2f}, lowest {min(speed_ups):.2f}")
    sys.exit(len(speed_ups) < len(folders))


if __name__ == "__main__":
    main()
