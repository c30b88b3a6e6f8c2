"""Runs one network in one peer engine: engines.py ENGINE FOLDER THREADS.

It speaks as src/main.rs does: the logits first, then the times of as many runs as each input line asks for.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

Array: TypeAlias = NDArray[np.float32]
Run = Callable[[], Array]


def onnxruntime_engine(folder: Path, threads: int, image: Array) -> Run:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])
    return lambda: session.run(None, {"input": image})[0]


def openvino_engine(folder: Path, threads: int, image: Array) -> Run:
    import openvino

    settings = {"PERFORMANCE_HINT": "LATENCY", "INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": threads}
    request = openvino.Core().compile_model(folder / "model.onnx", "CPU", settings).create_infer_request()
    request.get_input_tensor().data[:] = image
    return lambda: request.infer(share_outputs=True)[0]


def ncnn_engine(folder: Path, threads: int, image: Array) -> Run:
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = threads
    for option in ("vulkan_compute", "fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_storage"):
        setattr(net.opt, f"use_{option}", False)
    net.load_param(str(folder / "model.ncnn.param"))
    net.load_model(str(folder / "model.ncnn.bin"))
    pixels = ncnn.Mat(image[0]).clone()

    def run() -> Array:
        with net.create_extractor() as extractor:
            extractor.input("in0", pixels)
            return np.array(extractor.extract("out0")[1])

    return run


def mnn_engine(folder: Path, threads: int, image: Array) -> Run:
    import MNN

    interpreter = MNN.Interpreter(str(folder / "model.mnn"))
    session = interpreter.createSession({"backend": "CPU", "numThread": threads, "precision": "high"})
    x, y = interpreter.getSessionInput(session), interpreter.getSessionOutput(session)
    pixels, logits = (
        MNN.Tensor(array.shape, MNN.Halide_Type_Float, array, MNN.Tensor_DimensionType_Caffe)
        for array in (image, np.zeros(y.getShape(), np.float32))
    )

    def run() -> Array:
        x.copyFrom(pixels)
        interpreter.runSession(session)
        y.copyToHostTensor(logits)
        return np.asarray(logits.getNumpyData())

    return run


ENGINES = {"onnxruntime": onnxruntime_engine, "openvino": openvino_engine, "ncnn": ncnn_engine, "mnn": mnn_engine}


def seconds(run: Run) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def serve(engine: str, folder: Path, threads: int) -> None:
    # Some engines print to standard output, which must hold our answers alone.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    image = safe_open(folder / "model.safetensors", "numpy").get_tensor("input")
    run = ENGINES[engine](folder, threads, image)
    print(json.dumps(run().ravel().tolist()), file=answers, flush=True)
    for line in sys.stdin:
        print(json.dumps([seconds(run) for _ in range(int(line))]), file=answers, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]))
