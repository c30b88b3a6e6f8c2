"""Runs each engine in a process of its own, checks its output, and measures it.

A worker writes `[]` once it has imported its engine and read the inputs. It then answers each line with a list of
times in seconds:

    load       The first request. It loads the model and runs it once.
    N          It runs the model N times.
    save PATH  It writes the model's first output to the file, as bare f32.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from engines import Array, onnxruntime_engine
from safetensors.numpy import load_file, save_file

HERE = Path(__file__).resolve().parent
# How far an output may be from ONNX Runtime's, as a share of its largest.
TOLERANCE = 1e-3
# The same for an 8-bit model, as a share of the distance from ONNX Runtime's output to the float model's.
QUANTIZED_TOLERANCE = 0.9
# Without dot products, the peers' sums saturate. That is how they run by default, and fastest, so they still count.
SATURATED_TOLERANCE = 5
# NumPy's BLAS threads have no work here, and a backtrace would bury a failure's cause.
ENVIRONMENT = {"OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1", "RUST_BACKTRACE": "0"}


class Refused(Exception):
    """An engine's process has ended."""


class Wrong(Exception):
    """An engine's output is not ONNX Runtime's."""


def python_engine(name: str, folder: Path, threads: int) -> list[str]:
    return [sys.executable, str(HERE / "engines.py"), name, str(folder), str(threads)]


def expected_output(folder: Path) -> Array:
    """ONNX Runtime's first output with exact sums, which is kept beside the model."""
    path = folder / "expected.safetensors"
    if not path.exists():
        run = onnxruntime_engine(folder / "model.onnx", 1, load_file(folder / "inputs.safetensors"), exact=True)()
        save_file({"output": run()}, path)
    (output,) = load_file(path).values()
    return output.ravel()


class Worker:
    """One engine's process. It is stopped between its turns, or its idle threads would spin on a core."""

    def __init__(self, command: list[str], settings: dict[str, str]) -> None:
        self.log = tempfile.TemporaryFile("w+", errors="replace")  # noqa: SIM115 - closed in close()
        pipe = subprocess.PIPE
        environment = {**os.environ, **ENVIRONMENT, **settings}
        self.process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=self.log, text=True, env=environment)
        self.times: list[float] = []

    def answer(self) -> list[float]:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            status = self.process.wait()
            self.log.seek(0)
            lines = [line.strip() for line in self.log if line.strip() and not line.startswith("note:")]
            raise Refused(" ".join([*lines[-1:], f"(status {status})"]))
        self.process.send_signal(signal.SIGSTOP)
        times: list[float] = json.loads(line)
        return times

    def ask(self, request: str) -> list[float]:
        self.process.send_signal(signal.SIGCONT)
        print(request, file=self.process.stdin, flush=True)
        return self.answer()

    def megabytes(self, field: str) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(f"{field}:")[1].split()[0]) * 1024 / 1e6

    def load(self) -> None:
        """Notes the time from file to first result, and the most memory that this and two more runs add."""
        self.answer()
        before = self.megabytes("VmRSS")
        self.first_result_ms = 1e3 * self.ask("load")[0]
        self.warm_ms = 1e3 * min(self.ask("2"))
        self.peak_mb = self.megabytes("VmHWM") - before

    def output_like(self, expected: Array) -> Array:
        with tempfile.NamedTemporaryFile() as file:
            self.ask(f"save {file.name}")
            output = np.fromfile(file.name, np.float32)
        if output.size != expected.size:
            raise Wrong(f"it gives {output.size} values, and ONNX Runtime {expected.size}")
        return output

    def check(self, expected: Array) -> None:
        self.error = float(np.abs(self.output_like(expected) - expected).max() / np.abs(expected).max())
        if not self.error <= TOLERANCE:
            raise Wrong(f"it is off by {self.error:.1e} of ONNX Runtime's largest output")

    def check_quantized(self, expected: Array, unquantized: Array, may_saturate: bool) -> None:
        """A tie that rounds the other way moves a value by a whole step, and later layers spread that."""
        distance = np.linalg.norm(self.output_like(expected) - expected)
        self.error = float(distance / np.linalg.norm(unquantized - expected))
        if not self.error <= (SATURATED_TOLERANCE if may_saturate else QUANTIZED_TOLERANCE):
            raise Wrong(f"it is {self.error:.2f} times as far from ONNX Runtime's output as the float model is")

    @property
    def ms(self) -> float:
        return 1e3 * float(np.quantile(self.times, 0.25))

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.log.close()


def take_turns(workers: list[Worker], rounds: int) -> None:
    """Short turns spread the machine's slow spells over all engines. A long run needs less warming up."""
    warm_ups, timed = (2, 4) if min(worker.warm_ms for worker in workers) < 30 else (1, 2)
    for worker in workers * rounds:
        worker.times += worker.ask(str(warm_ups + timed))[warm_ups:]
