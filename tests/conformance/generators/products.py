"""Matrix products and attention."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from .case import draw, write


def matrix_products() -> None:
    write("MatMul-broadcast", [draw(2, 1, 7, 19), draw(3, 19, 18)], torch.matmul, 2, 1e-5)
    write("MatMul-vector-bf16", [draw(37, dtype="bf16"), draw(37, 21, dtype="bf16")], torch.matmul, 2, 1e-5)
    write("MatMul-mismatch", [draw(2, 3), draw(4, 2)], None)
    layer = [draw(2, 5, 33, dtype="f16"), draw(20, 33, dtype="f16", scale=0.2), draw(20, dtype="f16")]
    write("Gemm-linear-f16", layer, F.linear, 2, 1e-5, transB=1)
    operands = [draw(9, 6), draw(9, 17), draw(6, 17)]
    write("Gemm-scaled", operands, lambda a, b, c: 0.5 * a.T @ b - 2 * c, 2, 1e-5, transA=1, alpha=0.5, beta=-2.0)


def attend(
    name: str,
    heads: tuple[int, int],
    lengths: tuple[int, int],
    mask: Tensor | None = None,
    scale: float | None = None,
    softcap: float | None = None,
    causal_offset: int | None = None,
    dtype: str = "f32",
) -> None:
    """The pairs hold the queries' number, then the keys'. An offset makes the case causal."""

    def formula(q: Tensor, k: Tensor, v: Tensor, mask: Tensor | None) -> Tensor:
        k, v = (x.repeat_interleave(heads[0] // heads[1], 1) for x in (k, v))
        scores = q @ k.mT * (scale or q.shape[-1] ** -0.5)
        if softcap:
            scores = softcap * torch.tanh(scores / softcap)
        if mask is not None:
            scores = scores + mask if mask.is_floating_point() else scores.where(mask, -math.inf)
        if causal_offset is not None:
            scores = scores.where(torch.ones(lengths, dtype=torch.bool).tril(causal_offset), -math.inf)
        # A query that sees no key gives zeros.
        return scores.softmax(-1).nan_to_num(0) @ v

    q = draw(1, heads[0], lengths[0], 12, dtype=dtype)
    k, v = (draw(1, heads[1], lengths[1], width, dtype=dtype) for width in (12, 10))
    is_causal = None if causal_offset is None else 1
    options = {"scale": scale, "softcap": softcap, "is_causal": is_causal, "causal_offset": causal_offset}
    write(f"Attention-{name}", [q, k, v, mask], formula, 8, 3e-6, **options)


def attention() -> None:
    attend("added-mask", (2, 2), (7, 19), mask=draw(2, 1, 19), scale=0.5)
    attend("decoding-f16", (6, 2), (1, 21), causal_offset=20, softcap=2.0, dtype="f16")
    attend("causal-boolean-mask", (2, 1), (18, 18), mask=draw(18, 18) > -0.5, causal_offset=-1)
    write("Attention-uneven-heads", [draw(1, 3, 2, 4), draw(1, 2, 2, 4), draw(1, 2, 2, 4)], None)
