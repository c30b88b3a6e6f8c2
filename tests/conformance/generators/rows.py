"""What a transformer does to each row: normalisations, log-softmax and rotary embedding."""

import torch
import torch.nn.functional as F
from torch import Tensor

from .case import draw, write


def normalisations() -> None:
    def layer(x: Tensor, scale: Tensor, bias: Tensor | None = None) -> Tensor:
        return F.layer_norm(x, scale.shape, scale, bias)

    def rms(x: Tensor, scale: Tensor) -> Tensor:
        return F.rms_norm(x, scale.shape, scale, 1e-6)

    write("LayerNormalization-f32", [draw(3, 37), draw(37), draw(37)], layer, 4, 2e-6)
    # Rounding a mean of 1e4 to f32 moves every result by up to 5e-4.
    write("LayerNormalization-large-mean", [draw(2, 3, 21) + 1e4, draw(3, 21, scale=0.3)], layer, 4, 2e-3, axis=1)
    write("RMSNormalization-bf16", [draw(3, 37, dtype="bf16"), draw(37, dtype="bf16")], rms, 4, epsilon=1e-6)

    image = [draw(2, 6, 3, 5), draw(6), draw(6)]
    write("GroupNormalization-f32", image, lambda x, w, b: F.group_norm(x, 2, w, b), 4, 2e-6, num_groups=2)
    write("GroupNormalization-uneven-groups", image, None, num_groups=4)
    halves = [x.half() for x in image]
    write("InstanceNormalization-f16", halves, lambda x, w, b: F.instance_norm(x, weight=w, bias=b), 4, 2e-6)

    x = torch.cat([draw(2, 21), torch.zeros(1, 21)])
    write("LpNormalization-rows", [x], lambda a: F.normalize(a, 2, -1), 4)
    write("LpNormalization-l1-columns", [x], lambda a: F.normalize(a, 1, 0), 4, axis=0, p=1)


def log_softmax() -> None:
    write("LogSoftmax-rows", [draw(3, 21, scale=50)], lambda x: x.log_softmax(-1), 2, 1e-6)
    write("LogSoftmax-channels-f16", [draw(2, 5, 19, dtype="f16")], lambda x: x.log_softmax(1), 2, 1e-6, axis=1)


def rotary() -> None:
    def halves(x: Tensor, cos: Tensor, sin: Tensor, positions: Tensor) -> Tensor:
        turned = torch.complex(*x.chunk(2, -1)) * torch.complex(cos, sin)[positions][:, None]
        return torch.cat([turned.real, turned.imag], -1)

    def first_pairs(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        turned = torch.complex(x[..., 0:6:2], x[..., 1:6:2]) * torch.complex(cos, sin)[:, None]
        return torch.cat([torch.view_as_real(turned).flatten(-2), x[..., 6:]], -1)

    x, angles = draw(2, 2, 3, 20), draw(7, 10, scale=3)
    tables = [angles.cos(), angles.sin()]
    write("RotaryEmbedding-positions", [x, *tables, torch.tensor([[0, 1, 2], [6, 3, 3]])], halves, 1, 5e-7)
    write("RotaryEmbedding-beyond-the-table", [x, *tables, torch.tensor([[0, 1, 2], [5, 6, 7]])], None)
    angles = draw(2, 3, 3, scale=3)
    operands = [operand.half() for operand in (x, angles.cos(), angles.sin())]
    write("RotaryEmbedding-interleaved-f16", operands, first_pairs, 1, 5e-7, interleaved=1, rotary_embedding_dim=6)
