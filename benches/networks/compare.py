"""Times ResNet-18 and MobileNetV2 in kernlet, ONNX Runtime, OpenVINO, ncnn and MNN."""

import argparse
import json
import os
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from engines import ENGINES
from safetensors import safe_open

HERE = Path(__file__).resolve().parent
NETWORKS = ["resnet18", "mobilenetv2"]
WARM_UP_RUNS, TIMED_RUNS = 2, 4
# How far a logit may be from PyTorch's, as a share of the largest one.
TOLERANCE = 1e-3


class Worker:
    """One engine's process. It is stopped between its turns, or its idle threads would spin on a core."""

    def __init__(self, name: str, command: list[str]) -> None:
        self.name = name
        self.log = tempfile.TemporaryFile("w+")  # noqa: SIM115 - closed in close()
        pipe = subprocess.PIPE
        # NumPy's BLAS threads have no work here, and a benchmark reports to nobody.
        environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "ORT_DISABLE_TELEMETRY": "1"}
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self.log, text=True, env=environment)

    def answer(self) -> list[float]:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            self.log.seek(0)
            sys.exit(f"error: {self.name} ended with status {self.process.wait()}\n{self.log.read()}")
        self.process.send_signal(signal.SIGSTOP)
        values: list[float] = json.loads(line)
        return values

    def take_turn(self) -> list[float]:
        self.process.send_signal(signal.SIGCONT)
        print(WARM_UP_RUNS + TIMED_RUNS, file=self.process.stdin, flush=True)
        return self.answer()[WARM_UP_RUNS:]

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.log.close()


def exported(folder: Path) -> Path:
    if not (folder / "model.safetensors").exists():
        print(f"Exporting {folder.name} to {folder}", file=sys.stderr)
        command = [sys.executable, str(HERE / "export.py"), str(folder)]
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
        if result.returncode:
            sys.exit(f"error: the export failed\n{result.stdout}")
    return folder


def measure(commands: dict[str, list[str]], folder: Path, rounds: int) -> dict[str, float]:
    """Each engine's lower quartile in milliseconds, once its logits agree with PyTorch's."""
    expected = safe_open(folder / "model.safetensors", "numpy").get_tensor("logits").ravel()
    with ExitStack() as stack:
        workers = [stack.enter_context(closing(Worker(*entry))) for entry in commands.items()]
        for worker in workers:
            error = np.abs(np.array(worker.answer(), float) - expected).max() / np.abs(expected).max()
            if not error <= TOLERANCE:
                sys.exit(f"error: {worker.name} is off PyTorch's {folder.name} by {error:.1e} of the largest logit")
        times: dict[str, list[float]] = {name: [] for name in commands}
        for worker in workers * rounds:
            times[worker.name] += worker.take_turn()
    return {name: 1e3 * float(np.quantile(samples, 0.25)) for name, samples in times.items()}


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(prog="benches/networks/run", description=__doc__)
    parser.add_argument("--network", nargs="+", choices=NETWORKS, default=NETWORKS)
    parser.add_argument("--threads", nargs="+", type=positive, default=[1, 2], metavar="N", help="default: 1 2")
    parser.add_argument("--peers", nargs="+", choices=ENGINES, default=list(ENGINES))
    parser.add_argument("--rounds", type=positive, default=15, metavar="N", help="turns per engine (default: 15)")
    parser.add_argument("--profile", action="store_true", help="print kernlet's time per layer instead")
    parser.add_argument("--models", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--kernlet", required=True, help=argparse.SUPPRESS)
    args = parser.parse_args()

    folders = [exported(args.models / network) for network in args.network]
    if not args.profile:
        print("network\tthreads\tengine\tms", flush=True)
    for folder in folders:
        for threads in map(str, args.threads):
            commands = {"kernlet": [args.kernlet, str(folder), "--threads", threads]}
            if args.profile:
                print(f"{folder.name}, threads {threads}:", file=sys.stderr)
                subprocess.run([*commands["kernlet"], "--profile"], check=True)
                continue
            for peer in args.peers:
                commands[peer] = [sys.executable, str(HERE / "engines.py"), peer, str(folder), threads]
            times = measure(commands, folder, args.rounds)
            for engine, milliseconds in times.items():
                print(f"{folder.name}\t{threads}\t{engine}\t{milliseconds:.2f}", flush=True)
            best = min(args.peers, key=times.__getitem__)
            speed_up = times[best] / times["kernlet"]
            print(f"  {folder.name}, threads {threads}: speed-up {speed_up:.2f} over {best}", file=sys.stderr)


if __name__ == "__main__":
    main()
