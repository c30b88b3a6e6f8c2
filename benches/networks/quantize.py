"""Quantises a file with ONNX Runtime's tools, as its users would."""

import os
import tempfile
from pathlib import Path

import numpy as np
from models import Tensors

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
from onnxruntime import quantization

CALIBRATION_INPUTS = 4


class Noise(quantization.CalibrationDataReader):  # type: ignore[misc]
    """Inputs like the benchmark's, but other ones, so that a few of its values saturate as they would in use."""

    def __init__(self, inputs: Tensors) -> None:
        random = np.random.default_rng(1)
        self.feeds = (
            {name: random.standard_normal(tensor.shape, np.float32) for name, tensor in inputs.items()}
            for _ in range(CALIBRATION_INPUTS)
        )

    def get_next(self) -> Tensors | None:
        return next(self.feeds, None)


def quantize(source: Path, inputs: Tensors, path: Path) -> None:
    """Static quantisation, with a scale for each channel. ONNX Runtime is fastest with unsigned activations."""
    with tempfile.TemporaryDirectory() as folder:
        prepared = Path(folder, "model.onnx")
        quantization.quant_pre_process(source, prepared, skip_symbolic_shape=True)
        quantization.quantize_static(
            prepared,
            path,
            Noise(inputs),
            quant_format=quantization.QuantFormat.QDQ,
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
