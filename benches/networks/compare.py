"""Times whole networks in kernlet and its peers, from the same ONNX files."""

import argparse
import os
import subprocess
import sys
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from statistics import geometric_mean

from engines import ENGINES
from models import MODELS, float_form, is_complete
from worker import HERE, Refused, Worker, Wrong, expected_output, python_engine, take_turns

# The speed-up is over the faster of these.
RIVALS = ["onnxruntime", "openvino"]
# The peers that can be kept to AVX2.
CAPPABLE = ["openvino"]
# kernlet on the float model that an 8-bit one was made from.
FLOAT_FORM = "kernlet, f32"

note = partial(print, file=sys.stderr)


def built(manifest: Path, name: str, folder: Path) -> str:
    """The path of a release build of the package called `name`."""
    options = ["--manifest-path", str(manifest), "--package", name, "--target-dir", str(folder)]
    if subprocess.run(["cargo", "build", "--release", *options], check=False).returncode:
        sys.exit(f"error: cannot build {name}")
    return str(folder / "release" / name)


def built_kernlet() -> str:
    root = HERE.parents[1]
    return built(root / "Cargo.toml", "networks", Path(os.environ.get("CARGO_TARGET_DIR", root / "target")))


def fetch_missing(folders: list[Path]) -> None:
    needed = dict.fromkeys(form for folder in folders for form in (float_form(folder), folder) if form)
    if missing := [folder for folder in needed if not is_complete(folder)]:
        note(f"Fetching {', '.join(folder.name for folder in missing)} to {missing[0].parent}")
        command = [sys.executable, str(HERE / "models.py"), *map(str, missing)]
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
        if result.returncode:
            sys.exit(f"error: a download or an export failed\n{result.stdout}")


def command(args: argparse.Namespace, engine: str, folder: Path, threads: int) -> list[str]:
    if engine == "kernlet":
        target = ["--target", args.target] if args.target else []
        return [args.kernlet, str(folder), "--threads", str(threads), *target]
    return [args.rten, str(folder)] if engine == "rten" else python_engine(engine, folder, threads)


def measure(args: argparse.Namespace, folder: Path, threads: int) -> dict[str, Worker]:
    """The engines that agree with ONNX Runtime, timed. kernlet must be one of them."""
    settings, floats = {"RTEN_NUM_THREADS": str(threads)}, float_form(folder)
    if floats:
        # Each has the vector dot products that kernlet may use, and no AMX.
        settings["ONEDNN_MAX_CPU_ISA"] = "AVX2_VNNI" if args.target else "AVX512_CORE_FP16"
    elif args.target:
        settings["ONEDNN_MAX_CPU_ISA"] = args.target.upper()
    expected, workers = expected_output(folder), {}
    with ExitStack() as stack:
        for engine in ["kernlet", *args.peers]:
            worker = stack.enter_context(closing(Worker(command(args, engine, folder, threads), settings)))
            try:
                worker.load()
                if floats:
                    worker.check_quantized(expected, expected_output(floats), may_saturate=engine != "kernlet")
                else:
                    worker.check(expected)
                workers[engine] = worker
            except (Refused, Wrong) as cause:
                if engine == "kernlet":
                    sys.exit(f"error: kernlet fails on {folder.name}: {cause}")
                note(f"  {folder.name}: skipping {engine}: {cause}")
        if floats:
            workers[FLOAT_FORM] = stack.enter_context(closing(Worker(command(args, "kernlet", floats, threads), {})))
            workers[FLOAT_FORM].load()
        take_turns(list(workers.values()), args.rounds)
    return workers


def report(network: str, threads: int, workers: dict[str, Worker], capped: bool) -> float | None:
    """Prints the figures, and returns the speed-up, unless no peer counts."""
    floats = workers.pop(FLOAT_FORM, None)
    for engine, worker in workers.items():
        print(f"{network}\t{threads}\t{engine}\t{worker.ms:.2f}", flush=True)
    for engine, worker in workers.items():
        costs = f"first result {worker.first_result_ms:5.0f} ms, peak {worker.peak_mb:4.0f} MB"
        note(f"    {engine:<12} {worker.ms:7.2f} ms, {costs}, error {worker.error:{'.2f' if floats else '.0e'}}")
    if floats:
        note(f"    kernlet is {floats.ms / workers['kernlet'].ms:.2f} times as fast as in f32 ({floats.ms:.2f} ms)")
    peers = [engine for engine in workers if engine != "kernlet" and (engine in CAPPABLE or not capped)]
    if not peers:
        return None
    best = min([peer for peer in peers if peer in RIVALS] or peers, key=lambda peer: workers[peer].ms)
    speed_up = workers[best].ms / workers["kernlet"].ms
    note(f"  {network}, threads {threads}: speed-up {speed_up:.2f} over {best}")
    return speed_up


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def common_parser(program: str, description: str, rounds: int) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"benches/networks/{program}", description=description)
    parser.add_argument("--rounds", type=positive, default=rounds, metavar="N", help=f"turns each (default: {rounds})")
    parser.add_argument("--kernlet", metavar="FILE", help="a `networks` binary to use, in place of building it")
    parser.add_argument("--home", type=Path, required=True, help=argparse.SUPPRESS)
    return parser


def parse_arguments() -> argparse.Namespace:
    parser = common_parser("run", __doc__, rounds=15)
    parser.add_argument("--rten", metavar="FILE", help="a `networks-rten` binary to use, in place of building it")
    parser.add_argument("--network", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2], metavar="N", help="default: 1 2")
    parser.add_argument("--peers", nargs="+", choices=[*ENGINES, "rten"], help="default: onnxruntime openvino rten")
    parser.add_argument("--target", choices=["avx2"], help="cap kernlet and OpenVINO, which is then the default peer")
    parser.add_argument("--profile", action="store_true", help="print kernlet's time per layer instead")
    args = parser.parse_args()
    args.peers = args.peers or (CAPPABLE if args.target else [*RIVALS, "rten"])
    return args


def main() -> None:
    args = parse_arguments()
    args.kernlet = args.kernlet or built_kernlet()
    folders = [args.home / "models" / network for network in args.network]
    fetch_missing(folders)
    cases = [(folder, threads) for folder in folders for threads in args.threads]
    if args.profile:
        for folder, threads in cases:
            note(f"{folder.name}, threads {threads}:")
            subprocess.run([*command(args, "kernlet", folder, threads), "--profile"], check=True)
        return

    if "rten" in args.peers:
        args.rten = args.rten or built(HERE / "rten/Cargo.toml", "networks-rten", args.home / "rten")
    if args.target and (uncapped := [peer for peer in args.peers if peer not in CAPPABLE]):
        note(f"Not kept to {args.target}, and so left out of the speed-ups: {', '.join(uncapped)}")
    print("network\tthreads\tengine\tms", flush=True)
    speed_ups: dict[tuple[str, int], list[float]] = {}
    for folder, threads in cases:
        if speed_up := report(folder.name, threads, measure(args, folder, threads), bool(args.target)):
            speed_ups.setdefault(("8-bit" if float_form(folder) else "Float", threads), []).append(speed_up)
    for (kind, threads), values in speed_ups.items():
        note(f"{kind} models, threads {threads}: geometric mean {geometric_mean(values):.2f}, lowest {min(values):.2f}")


if __name__ == "__main__":
    main()
