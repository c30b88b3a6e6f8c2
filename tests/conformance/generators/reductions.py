"""Reductions over axes, and the indices of extremes."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

from .case import DTYPES, draw, write

# Each operator's formula, and its tolerance: ULP, and an absolute term for sums that cancel.
REDUCTIONS: dict[str, tuple[Callable[..., Tensor], float, float]] = {
    "ReduceSum": (torch.sum, 2, 4e-6),
    "ReduceMean": (torch.mean, 2, 2e-7),
    "ReduceMax": (torch.amax, 0, 0),
    "ReduceMin": (torch.amin, 0, 0),
    "ReduceSumSquare": (lambda x, **axes: x.square().sum(**axes), 4, 0),
    "ReduceL1": (lambda x, **axes: x.abs().sum(**axes), 4, 0),
    "ReduceL2": (torch.linalg.vector_norm, 4, 0),
    "ReduceLogSumExp": (torch.logsumexp, 4, 5e-7),
}


def reductions() -> None:
    for index, (op, (formula, ulp, atol)) in enumerate(REDUCTIONS.items()):
        dtype, axes, keeps = list(DTYPES)[index % 3], [[-1], [0, 2], [1], [1, 2]][index % 4], index // 4
        reduce = partial(formula, dim=axes, keepdim=bool(keeps))
        write(f"{op}-{dtype}", [draw(3, 4, 19, dtype=dtype)], reduce, ulp, atol, axes=axes, keepdims=keeps)
    write("ReduceLogSumExp-large", [draw(3, 19, scale=1000)], lambda x: x.logsumexp(1, True), 2, axes=[1])
    write("ReduceSum-repeated-axis", [draw(2, 3)], None, axes=[1, -1])


def indices() -> None:
    # Whole numbers tie often.
    x = draw(4, 37).round()
    x[1, [5, 20]] = math.nan
    write("ArgMax-first", [x], lambda a: a.argmax(1, keepdim=True), axis=1)
    write("ArgMin-last-f16", [x.half()], lambda a: 3 - a.flip(0).argmin(0), keepdims=0, select_last_index=1)
