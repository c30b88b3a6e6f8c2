"""Writes the conformance cases in cases/. PyTorch computes each result in float64."""

import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor

FOLDER = Path(__file__).parent / "cases"
DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}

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

# Each operator's formula, and its documented f32 error bound: ULP, and an absolute term.
Formulas = dict[str, tuple[Callable[..., Tensor], float, float]]
UNARY: Formulas = {
    "Abs": (torch.abs, 0, 0),
    "Ceil": (torch.ceil, 0, 0),
    "Elu": (F.elu, 3.5, 0),
    "Erf": (torch.erf, 3.5, 3e-7),
    "Exp": (torch.exp, 2, 0),
    "FastTanh": (lambda x: x * (27 + x * x) / (27 + 9 * x * x), 4.5, 0),
    "Floor": (torch.floor, 0, 0),
    "Gelu": (F.gelu, 3.5, 1e-6),
    "HardSigmoid": (lambda x: (0.2 * x + 0.5).clamp(0, 1), 1.5, 1e-7),
    "HardSwish": (F.hardswish, 2.5, 4e-7),
    "LeakyRelu": (F.leaky_relu, 1, 0),
    "Log": (torch.log, 2, 0),
    "Neg": (torch.neg, 0, 0),
    "Reciprocal": (torch.reciprocal, 0, 0),
    "Relu": (F.relu, 0, 0),
    "Round": (torch.round, 0, 0),
    "Sigmoid": (torch.sigmoid, 3.5, 0),
    "Softplus": (F.softplus, 5, 0),
    "Sqrt": (torch.sqrt, 0, 0),
    "Swish": (F.silu, 5, 1e-36),
    "Tanh": (torch.tanh, 3.5, 0),
}
BINARY: Formulas = {
    "Add": (torch.add, 0, 0),
    "Atan2": (torch.atan2, 3.5, 0),
    "Div": (torch.div, 0, 0),
    "FloorDiv": (torch.floor_divide, 0, 0),
    "FloorMod": (torch.remainder, 0, 0),
    "Fmod": (torch.fmod, 0, 0),
    "Max": (torch.maximum, 0, 0),
    "Min": (torch.minimum, 0, 0),
    "Mul": (torch.mul, 0, 0),
    "PRelu": (lambda x, slope: torch.where(x < 0, x * slope, x), 1, 0),
    "Pow": (torch.pow, 3.5, 0),
    "SquaredDifference": (lambda a, b: (a - b) ** 2, 3, 0),
    "Sub": (torch.sub, 0, 0),
}


def draw(*shape: int, dtype: str = "f32", scale: float = 1.0) -> Tensor:
    return (torch.randn(shape, dtype=torch.float64) * scale).to(DTYPES[dtype])


def write(
    name: str,
    inputs: Sequence[Tensor | None],
    formula: Callable[..., Tensor] | None,
    ulp: float = 0,
    atol: float = 0,
    **attrs: object,
) -> None:
    """Writes `name`, whose first word is the operator. With no formula, the call must be refused."""
    tensors = {f"in{index}": x for index, x in enumerate(inputs) if x is not None}
    dtype = tensors["in0"].dtype
    if formula:
        tensors["out"] = formula(*(x if x is None else x.double() for x in inputs)).to(dtype).contiguous()
    # Rounding the expected value adds half a unit. The 16-bit types are good to one unit.
    units = ulp + 0.5 if dtype == torch.float32 else 1
    rtol = units * torch.finfo(dtype).eps if ulp else 0
    attrs = {key: value for key, value in attrs.items() if value is not None}
    case = {"op": name.split("-")[0], "attrs": attrs, "rtol": rtol, "atol": atol + rtol * torch.finfo(dtype).tiny}
    save_file(tensors, FOLDER / f"{name}.safetensors", {"case": json.dumps(case)})


def elementwise() -> None:
    edges = torch.tensor([0.0, -0.0, 0.5, -1.5, 2.5, math.nan])
    for index, (op, bounded_formula) in enumerate(UNARY.items()):
        dtype = ["f32", "f16", "f32", "bf16"][index % 4]
        x = torch.cat([draw(37, scale=3), edges]).to(DTYPES[dtype])
        write(f"{op}-{dtype}", [x], *bounded_formula)
    shapes = [(1, 5, 1, 1), (2, 5, 2, 3), (), (2, 1)]
    for index, (op, bounded_formula) in enumerate(BINARY.items()):
        dtype = list(DTYPES)[index % 3] if op != "FloorDiv" else "f32"
        a, b = draw(2, 5, 2, 3, dtype=dtype, scale=3), draw(*shapes[index % 4], dtype=dtype)
        write(f"{op}-{dtype}", [a, b], *bounded_formula)

    x, scale, shift = draw(1, 6, 3, 3), draw(6, 1, 1), draw(6, 1, 1)
    write("Add-bias-relu", [x, shift], lambda a, b: F.relu(a + b), activation="Relu")
    write("Add-mismatch", [draw(2, 3), draw(4)], None)
    write("Clip-f32", [x], lambda a: a.clamp(-0.5, 1), min=-0.5, max=1)
    write("Gelu-tanh", [x], lambda a: F.gelu(a, approximate="tanh"), 3.5, 1e-6, approximate="tanh")
    write("MulAdd-batch-norm", [x, scale, shift], lambda a, b, c: a * b + c, 1, 5e-7)
    write("Softmax-channels", [x], lambda a: a.softmax(1), 8, axis=1)
    write("Softmax-rows-f16", [draw(3, 21, dtype="f16")], lambda a: a.softmax(-1), 1)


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


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for old in FOLDER.glob("*.safetensors"):
        old.unlink()
    for family in (elementwise, convolutions, pools):
        torch.manual_seed(0)
        family()
