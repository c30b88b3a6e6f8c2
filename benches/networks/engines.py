"""Runs one network in one of the peers that Python calls, and answers worker.py: engines.py ENGINE FOLDER THREADS."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from importlib.metadata import distribution
from pathlib import Path
from typing import TypeAlias

import numpy as np
from models import Tensors
from numpy.typing import NDArray
from safetensors.numpy import load_file

Array: TypeAlias = NDArray[np.float32]
# An engine imports its package, and returns a function that loads the model. A run gives the first output.
Run = Callable[[], Array]
Load = Callable[[], Run]


def onnxruntime_engine(model: Path, threads: int, inputs: Tensors, exact: bool = False) -> Load:
    """Unless it is `exact`, its products of bytes saturate on CPUs without dot products."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    if exact:
        options.add_session_config_entry("session.x64quantprecision", "1")

    def load() -> Run:
        session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        return lambda: session.run(None, inputs)[0]

    return load


def openvino_engine(model: Path, threads: int, inputs: Tensors) -> Load:
    import openvino

    core = openvino.Core()
    # This loads the CPU plugin, which thus counts as an import.
    core.get_versions("CPU")
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_PRECISION_HINT": "f32",
        "INFERENCE_NUM_THREADS": threads,
        # Otherwise it runs fewer threads than it is given, where they would share a core.
        "ENABLE_HYPER_THREADING": True,
    }

    def load() -> Run:
        graph = core.read_model(model)
        graph.reshape({name: list(tensor.shape) for name, tensor in inputs.items()})
        request = core.compile_model(graph, "CPU", settings).create_infer_request()
        for name, tensor in inputs.items():
            request.get_tensor(name).data[:] = tensor
        return lambda: request.infer(share_outputs=True)[0]

    return load


def only_image(inputs: Tensors) -> Array:
    image, *others = inputs.values()
    if others:
        sys.exit("the benchmark converts only models of one image for it")
    return image


def converted(model: Path, engine: str, command: list[str]) -> Path:
    """The folder in which `command` has converted model.onnx, once."""
    folder = model.with_name(engine)
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=model.parent) as scratch:
            Path(scratch, model.name).symlink_to(model.resolve())
            if subprocess.run(command, cwd=scratch, check=False).returncode:
                sys.exit("its converter failed")
            Path(scratch).rename(folder)
    return folder


def ncnn_engine(model: Path, threads: int, inputs: Tensors) -> Load:
    import ncnn

    image = only_image(inputs)
    pnnx = str(distribution("pnnx").locate_file("pnnx/pnnx"))
    shape = ",".join(map(str, image.shape))
    folder = converted(model, "ncnn", [pnnx, model.name, f"inputshape=[{shape}]", "fp16=0"])
    net, pixels = ncnn.Net(), ncnn.Mat(image[0]).clone()
    net.opt.num_threads = threads
    for option in ("vulkan_compute", "fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)

    def run() -> Array:
        with net.create_extractor() as extractor:
            extractor.input("in0", pixels)
            return np.array(extractor.extract("out0")[1])

    def load() -> Run:
        if net.load_param(str(folder / "model.ncnn.param")) or net.load_model(str(folder / "model.ncnn.bin")):
            sys.exit("it cannot load what its converter wrote")
        return run

    return load


def mnn_engine(model: Path, threads: int, inputs: Tensors) -> Load:
    import MNN

    image = only_image(inputs)
    # MNN's `mnnconvert` wrapper reports usage to its makers, so call the converter that it wraps.
    convert = "import sys, _tools; _tools.mnnconvert(sys.argv)"
    options = ["-f", "ONNX", "--modelFile", model.name, "--MNNModel", "model.mnn", "--bizCode", "bench"]
    folder = converted(model, "mnn", [sys.executable, "-c", convert, *options])

    def load() -> Run:
        interpreter = MNN.Interpreter(str(folder / "model.mnn"))
        session = interpreter.createSession({"backend": "CPU", "numThread": threads, "precision": "high"})
        x = interpreter.getSessionInput(session)
        interpreter.resizeTensor(x, image.shape)
        interpreter.resizeSession(session)
        y = interpreter.getSessionOutput(session)
        pixels, output = (
            MNN.Tensor(array.shape, MNN.Halide_Type_Float, array, MNN.Tensor_DimensionType_Caffe)
            for array in (image, np.zeros(y.getShape(), np.float32))
        )

        def run() -> Array:
            x.copyFrom(pixels)
            interpreter.runSession(session)
            y.copyToHostTensor(output)
            return np.asarray(output.getNumpyData())

        return run

    return load


ENGINES = {"onnxruntime": onnxruntime_engine, "openvino": openvino_engine, "ncnn": ncnn_engine, "mnn": mnn_engine}


def seconds(run: Run) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def serve(engine: str, folder: Path, threads: int) -> None:
    # Some engines print to standard output, which must hold our answers alone.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)

    def answer(times: list[float]) -> None:
        print(json.dumps(times), file=answers, flush=True)

    load = ENGINES[engine](folder / "model.onnx", threads, load_file(folder / "inputs.safetensors"))
    answer([])
    sys.stdin.readline()
    start = time.perf_counter()
    run = load()
    run()
    answer([time.perf_counter() - start])
    for request in sys.stdin:
        if request.startswith("save "):
            run().tofile(request.removeprefix("save ").rstrip("\n"))
            answer([])
        else:
            answer([seconds(run) for _ in range(int(request))])


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
