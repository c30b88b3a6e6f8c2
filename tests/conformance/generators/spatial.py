"""Transposed and 3-D layers, resizing, and moving elements."""

from functools import partial

import torch.nn.functional as F

from .case import draw, write


def transposed_convolutions() -> None:
    write(
        "ConvTranspose-4x4",
        [draw(1, 9, 5, 6), draw(9, 7, 4, 4, scale=0.2), draw(7)],
        lambda x, w, bias: F.relu(F.conv_transpose2d(x, w, bias, 2, 1)),
        2,
        2e-5,
        strides=[2, 2],
        pads=[1, 1, 1, 1],
        activation="Relu",
    )
    write(
        "ConvTranspose-grouped-dilated-f16",
        [draw(2, 4, 3, 4, dtype="f16"), draw(4, 3, 2, 3, dtype="f16", scale=0.3), draw(6, dtype="f16")],
        lambda x, w, bias: F.conv_transpose2d(x, w, bias, (3, 2), 0, (2, 1), 2, (1, 2)),
        2,
        2e-5,
        strides=[3, 2],
        output_padding=[2, 1],
        group=2,
        dilations=[1, 2],
    )
    vocoder = [draw(1, 8, 11), draw(8, 4, 16, scale=0.25)]
    write(
        "ConvTranspose-1d", vocoder, partial(F.conv_transpose1d, stride=8, padding=4), 2, 2e-5, strides=[8], pads=[4, 4]
    )
    write("ConvTranspose-output-padding-too-large", [draw(1, 1, 3), draw(1, 1, 2)], None, output_padding=[1])


def volumes() -> None:
    x = draw(1, 6, 4, 5, 7)
    padded = {"pads": [1] * 6}
    write("Conv-3d", [x, draw(5, 6, 3, 3, 3, scale=0.1), draw(5)], partial(F.conv3d, padding=1), 2, 2e-5, **padded)
    write(
        "Conv-3d-depthwise-bf16",
        [x.bfloat16(), draw(6, 1, 3, 1, 2, dtype="bf16", scale=0.4)],
        partial(F.conv3d, stride=(1, 2, 2), groups=6),
        2,
        2e-5,
        strides=[1, 2, 2],
        group=6,
    )
    window = {"kernel_shape": [3] * 3, "strides": [2] * 3, **padded}
    write("MaxPool-3d", [x], lambda a: F.max_pool3d(a, 3, 2, 1), 0, 0, **window)
    write("AveragePool-3d", [x], lambda a: F.avg_pool3d(a, 3, 2, 1, count_include_pad=False), 2, 5e-7, **window)
    write("GlobalAveragePool-3d", [x], lambda a: a.mean((2, 3, 4), keepdim=True), 2, 5e-7)


def resizes() -> None:
    x = draw(1, 3, 9, 14)
    write(
        "Resize-nearest-f16",
        [x.half()],
        partial(F.interpolate, scale_factor=2),
        scales=[1, 1, 2, 2],
        coordinate_transformation_mode="asymmetric",
        nearest_mode="floor",
    )
    bilinear = partial(F.interpolate, size=(13, 9), mode="bilinear")
    linear = {"sizes": [1, 3, 13, 9], "mode": "linear"}
    write("Resize-linear", [x], bilinear, 2, 2e-6, **linear)
    corners = {"coordinate_transformation_mode": "align_corners", **linear}
    write("Resize-corners", [x], partial(bilinear, align_corners=True), 2, 2e-6, **corners)
    write(
        "Resize-cubic-antialiased",
        [x],
        partial(F.interpolate, size=(4, 5), mode="bicubic", antialias=True),
        2,
        2e-6,
        sizes=[1, 3, 4, 5],
        mode="cubic",
        cubic_coeff_a=-0.5,
        antialias=1,
        exclude_outside=1,
    )
    signal = draw(2, 5, 7)
    write(
        "Resize-1d", [signal], partial(F.interpolate, size=20, mode="linear"), 2, 2e-6, sizes=[2, 5, 20], mode="linear"
    )
    write("AdaptiveAveragePool-f32", [x], lambda a: F.adaptive_avg_pool2d(a, (2, 6)), 2, 5e-7, output_size=[2, 6])
    write("AdaptiveMaxPool-1d-bf16", [signal.bfloat16()], lambda a: F.adaptive_max_pool1d(a, 9), output_size=[9])


def movements() -> None:
    x = draw(1, 8, 4, 6)
    pads = [0, 0, 1, 3, 0, 0, 2, 0]
    for mode, in_pytorch in {"reflect": "reflect", "edge": "replicate", "wrap": "circular"}.items():
        write(f"Pad-{mode}", [x], partial(F.pad, pad=(3, 0, 1, 2), mode=in_pytorch), pads=pads, mode=mode)
    cropped = partial(F.pad, pad=(-1, 2, 0, 0, 1, 0), value=1.5)
    write("Pad-constant-f16", [x.half()], cropped, pads=[0, 1, 0, -1, 0, 0, 0, 2], constant_value=1.5)
    write("DepthToSpace-crd", [x], lambda a: F.pixel_shuffle(a, 2), blocksize=2, mode="CRD")
    write("SpaceToDepth-crd-bf16", [x.bfloat16()], lambda a: F.pixel_unshuffle(a, 2), blocksize=2, mode="CRD")
    write("Transpose-f32", [x], lambda a: a.permute(2, 0, 3, 1), perm=[2, 0, 3, 1])
