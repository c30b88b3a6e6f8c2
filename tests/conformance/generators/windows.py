"""Convolutions and pools."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from .case import draw, write

ACTIVATIONS: dict[str | None, Callable[[Tensor], Tensor]] = {
    None: torch.clone,
    "Relu": F.relu,
    "Relu6": F.relu6,
    "Sigmoid": torch.sigmoid,
    "Tanh": torch.tanh,
    "HardSwish": F.hardswish,
    "Swish": F.silu,
    "Gelu": F.gelu,
}


def conv(
    name: str,
    size: tuple[int, int, int, int],
    weights: tuple[int, int, int, int],
    pads: tuple[int, int, int, int] = (0, 0, 0, 0),
    stride: int = 1,
    dilation: int = 1,
    activation: str | None = None,
    residual: bool = False,
    dtype: str = "f32",
) -> None:
    groups = size[1] // weights[1]
    top, left, bottom, right = pads

    def formula(x: Tensor, w: Tensor, bias: Tensor, added: Tensor | None) -> Tensor:
        y = F.conv2d(F.pad(x, (left, right, top, bottom)), w, bias, stride, 0, dilation, groups)
        return ACTIVATIONS[activation](y if added is None else y + added)

    x, bias = draw(*size, dtype=dtype), draw(weights[0], dtype=dtype)
    w = draw(*weights, dtype=dtype, scale=math.prod(weights[1:]) ** -0.5)
    added = draw(*formula(x.double(), w.double(), bias.double(), None).shape, dtype=dtype) if residual else None
    geometry = {"pads": pads, "strides": [stride] * 2, "dilations": [dilation] * 2, "group": groups}
    write(f"Conv-{name}", [x, w, bias, added], formula, 2, 2e-5, activation=activation, **geometry)


def convolutions() -> None:
    conv("3x3-residual", (1, 16, 9, 10), (17, 16, 3, 3), (1, 1, 1, 1), activation="Relu", residual=True)
    conv("first-layer", (1, 3, 13, 12), (10, 3, 7, 7), (3, 3, 3, 3), stride=2, activation="HardSwish")
    conv("pointwise", (2, 13, 3, 5), (24, 13, 1, 1), activation="Gelu")
    conv("grouped-dilated", (1, 6, 8, 7), (9, 2, 2, 3), (0, 2, 1, 0), dilation=2, activation="Tanh")
    conv("dense-f16", (1, 5, 6, 6), (7, 5, 3, 3), (1, 1, 1, 1), residual=True, dtype="f16")
    conv("depthwise-3x3", (1, 19, 7, 9), (19, 1, 3, 3), (1, 1, 1, 1), activation="Relu6", residual=True)
    conv("depthwise-5x5-bf16", (1, 9, 9, 9), (9, 1, 5, 5), (2, 2, 2, 2), stride=2, activation="Swish", dtype="bf16")
    conv("depthwise-times-2", (2, 3, 5, 6), (6, 1, 3, 3), activation="Sigmoid")
    causal = [draw(1, 5, 40), draw(5, 1, 9, scale=0.3)]
    write("Conv-causal", causal, lambda x, w: F.conv1d(F.pad(x, (8, 0)), w, groups=5), 2, 2e-6, group=5, pads=[8, 0])
    write("Conv-window-too-large", [draw(1, 2, 2, 2), draw(2, 2, 3, 3)], None)


def pools() -> None:
    x = draw(1, 6, 7, 10)
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}
    write("MaxPool-ceil", [x], lambda a: F.max_pool2d(a, 3, 2, 1, ceil_mode=True), 0, 0, ceil_mode=1, **window)
    write(
        "MaxPool-dilated-f16", [x.half()], lambda a: F.max_pool2d(a, 2, 1, 0, 2), kernel_shape=[2, 2], dilations=[2, 2]
    )
    write("AveragePool-padded", [x], lambda a: F.avg_pool2d(a, 3, 2, 1, count_include_pad=False), 2, 5e-7, **window)
    write("AveragePool-counted", [x], lambda a: F.avg_pool2d(a, 3, 2, 1), 2, 5e-7, count_include_pad=1, **window)
    write("AveragePool-1d", [draw(2, 3, 20)], lambda a: F.avg_pool1d(a, 4), 2, 5e-7, kernel_shape=[4], strides=[4])
    write("GlobalAveragePool-f32", [x], lambda a: a.mean((2, 3), keepdim=True), 2, 5e-7)
    write("GlobalMaxPool-bf16", [x.bfloat16()], lambda a: a.amax((2, 3), keepdim=True))
