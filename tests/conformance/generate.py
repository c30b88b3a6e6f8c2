"""Writes the conformance cases in cases/. PyTorch computes each result in float64."""

import torch
from generators import elementwise, products, quantized, reductions, rows, spatial, windows
from generators.case import FOLDER

# Each starts from the same seed, so a change to one leaves the files of the others as they are.
FAMILIES = [
    elementwise.elementwise,
    elementwise.sines_and_others,
    windows.convolutions,
    windows.pools,
    products.matrix_products,
    products.attention,
    rows.normalisations,
    rows.log_softmax,
    rows.rotary,
    reductions.reductions,
    reductions.indices,
    spatial.transposed_convolutions,
    spatial.volumes,
    spatial.resizes,
    spatial.movements,
    quantized.conversions,
    quantized.layers,
    quantized.sums_and_pools,
]

if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for old in FOLDER.glob("*.safetensors"):
        old.unlink()
    for family in FAMILIES:
        torch.manual_seed(0)
        family()
