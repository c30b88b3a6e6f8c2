"""Functions of each element, and softmax."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from .case import DTYPES, draw, write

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


def sines_and_others() -> None:
    edges = torch.tensor([0.0, -0.0, math.nan, math.inf, -math.inf])
    angles = torch.cat([draw(20, scale=3), draw(10, scale=1e5), draw(5, scale=1e8), draw(5, scale=1e37), edges])
    write("Sin-f32", [angles], torch.sin, 4)
    write("Cos-f32", [angles], torch.cos, 4)
    write("Sin-f16", [draw(37, dtype="f16", scale=1000)], torch.sin, 4)
    x = torch.cat([draw(37, scale=8), edges])
    write("Mish-f32", [x], lambda a: F.mish(a.clamp(min=-1000)), 5, 1e-36)
    write("Mish-bf16", [draw(37, dtype="bf16", scale=3)], F.mish, 5)
    write("Rsqrt-f32", [x], torch.rsqrt, 1.5)
