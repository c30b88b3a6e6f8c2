"""Operators on 8-bit integers."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from .case import draw, write

U8, I8 = torch.uint8, torch.int8


def codes(dtype: torch.dtype, *shape: int) -> Tensor:
    limits = torch.iinfo(dtype)
    return torch.randint(limits.min, limits.max + 1, shape).to(dtype)


def meaning(scale: float, zero_point: int, dtype: torch.dtype) -> list[Tensor]:
    return [torch.tensor(scale), torch.tensor(zero_point, dtype=dtype)]


def saturate(steps: Tensor, zero_point: Tensor) -> Tensor:
    limits = torch.iinfo(zero_point.dtype)
    return (steps.round() + zero_point).clamp(limits.min, limits.max).to(zero_point.dtype)


def real(x: Tensor, scale: Tensor | float, zero_point: Tensor) -> Tensor:
    return (x.double() - zero_point.double()) * scale


def requantized(name: str, operands: Callable[[], list[Tensor]], steps: Callable[..., Tensor], **attrs: object) -> None:
    """Draws operands until no result is near a tie, where it could be a step off. `steps` is value / scale."""
    while True:
        inputs = operands()
        exact = steps(*(x.double() if x.is_floating_point() else x for x in inputs))
        if ((exact - exact.floor() - 0.5).abs() > 1e-3).all():
            break
    zero_point = next(x for x in reversed(inputs) if x.dtype in (U8, I8))
    write(name, inputs, lambda *_: saturate(exact, zero_point), 0, 0, **attrs)


def conversions() -> None:
    def quantize(x: Tensor, scale: Tensor, zero_point: Tensor) -> Tensor:
        return saturate(x.float() / scale.float(), zero_point)

    def dynamic(x: Tensor) -> Tensor:
        low, high = x.float().min().clamp(max=0), x.float().max().clamp(min=0)
        scale = (high - low) / 255
        return quantize(x, scale, (-low / scale).round().to(U8))

    ties = torch.cat([torch.arange(-140, 140, 3.5), torch.tensor([math.inf, -math.inf])]) / 4
    write("QuantizeLinear-ties", [ties, *meaning(0.25, -3, I8)], quantize)
    per_column = [torch.rand(19) / 40 + 0.01, codes(U8, 19)]
    write("QuantizeLinear-per-axis-f16", [draw(4, 19, dtype="f16"), *per_column], quantize, axis=-1)
    write("QuantizeLinear-too-few-scales", [draw(2, 20), *per_column], None)
    write("DequantizeLinear-per-axis", [codes(U8, 3, 19), *per_column], real)
    write("DequantizeLinear-i8", [codes(I8, 70), *meaning(0.3, 17, I8)], real)
    write("DynamicQuantizeLinear-f32", [draw(3, 23)], dynamic)


def conv(name: str, dtypes: tuple[torch.dtype, torch.dtype], channels: int, shape: tuple[int, int, int, int]) -> None:
    """A layer with stride 2 and ReLU, whose weights have `shape`."""
    groups, outputs, depth = channels // shape[1], shape[0], math.prod(shape[1:])
    middle, weights_middle = (128 * (dtype == U8) for dtype in dtypes)

    def operands() -> list[Tensor]:
        x = [codes(dtypes[0], 1, channels, 5, 6), *meaning(0.02, middle - 9, dtypes[0])]
        zero_points = (torch.randint(-9, 9, (outputs,)) + weights_middle).to(dtypes[1])
        w = [codes(dtypes[1], *shape), (torch.rand(outputs) + 1) / 100 / depth**0.5, zero_points]
        return [*x, *w, *meaning(0.03, middle - 70, dtypes[0]), torch.randint(-9999, 9999, (outputs,)).int()]

    def steps(*inputs: Tensor) -> Tensor:
        x, x_scale, x_zero, w, w_scales, w_zeros, y_scale, _, bias = inputs
        sums = F.conv2d(real(x, 1, x_zero), real(w, 1, w_zeros.view(-1, 1, 1, 1)), bias.double(), 2, 1, 1, groups)
        return F.relu(sums * x_scale * w_scales.view(-1, 1, 1)) / y_scale

    requantized(f"QLinearConv-{name}", operands, steps, group=groups, strides=[2, 2], pads=[1] * 4, activation="Relu")


def layers() -> None:
    conv("dense", (U8, I8), 7, (18, 7, 3, 3))
    conv("grouped-u8-weights", (I8, U8), 6, (9, 2, 2, 3))
    conv("depthwise", (I8, I8), 19, (19, 1, 3, 3))
    signal = [codes(U8, 2, 5, 21), codes(I8, 6, 5, 4), torch.tensor(200, dtype=U8)]
    write(
        "ConvInteger-1d",
        signal,
        lambda x, w, zero: F.conv1d(real(x, 1, zero), w.double(), None, 1, 2).int(),
        pads=[2, 2],
    )

    # Pairs of these products overflow i16, and f32 cannot hold their odd sum.
    extremes = [torch.full((2, 601), 255, dtype=U8), torch.tensor([-128, -127, 127], dtype=I8).repeat(601, 1)]
    write("MatMulInteger-extremes", extremes, lambda a, b: (a.long() @ b.long()).int())
    write("MatMulInteger-mismatch", [codes(U8, 2, 3), codes(I8, 4, 2)], None)

    def operands() -> list[Tensor]:
        a, b = [codes(I8, 2, 3, 37), *meaning(0.02, 5, I8)], [codes(I8, 37, 21), *meaning(0.003, -2, I8)]
        return [*a, *b, *meaning(0.04, 11, I8)]

    requantized("QLinearMatMul-i8", operands, lambda *x: real(*x[:3]) @ real(*x[3:6]) / x[6])


def sums_and_pools() -> None:
    def terms() -> list[Tensor]:
        a, b = [codes(U8, 2, 3, 23), *meaning(0.021, 120, U8)], [codes(U8, 3, 1), *meaning(0.013, 77, U8)]
        return [*a, *b, *meaning(0.027, 101, U8)]

    def image() -> list[Tensor]:
        return [codes(U8, 2, 6, 5, 7), *meaning(0.05, 131, U8), *meaning(0.011, 90, U8)]

    requantized("QLinearAdd-broadcast", terms, lambda *x: (real(*x[:3]) + real(*x[3:6])) / x[6])
    requantized("QLinearGlobalAveragePool-u8", image, lambda *x: real(*x[:3]).mean((2, 3), keepdim=True) / x[3])
    window = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}
    write("MaxPool-i8", [codes(I8, 1, 6, 7, 10)], lambda x: F.max_pool2d(x.double(), 3, 2, 1).to(I8), 0, 0, **window)
