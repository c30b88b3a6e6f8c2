"""Builds networks in PyTorch, and exports them to ONNX as their users would."""

from pathlib import Path

import timm
import torch
from models import Tensors


@torch.no_grad()
def timm_model(name: str) -> torch.nn.Module:
    """Seeded weights, with batch statistics that keep every layer's values near 1, as training would."""
    torch.manual_seed(0)
    model: torch.nn.Module = timm.create_model(name, exportable=True)
    norms = [module for module in model.modules() if isinstance(module, torch.nn.modules.batchnorm._BatchNorm)]
    for norm in norms:
        norm.momentum = 1.0
        norm.weight.uniform_(0.5, 1.0)
        norm.bias.uniform_(0.0, 1.0)
    # Exporters drop biases of 0 and scales of 1, and a layer scale of 1e-6 would hide its block's errors.
    for parameter in model.parameters():
        if parameter.min() == parameter.max():
            parameter.uniform_(*((0.5, 1.0) if parameter.any() else (-0.1, 0.1)))
    if norms:
        model.train()(torch.randn(4, *model.pretrained_cfg["input_size"]))
    return model.eval()


class FirstOutput(torch.nn.Module):
    """Passes tensors by name to a model of the `transformers` package, and keeps its first output."""

    def __init__(self, model: torch.nn.Module, names: list[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor:
        return self.model(**dict(zip(self.names, tensors, strict=True)))[0]


@torch.no_grad()
def export(model: torch.nn.Module, inputs: Tensors, path: Path, exporter: str, dynamic: bool = False) -> None:
    """If `dynamic`, the second axis of every input may have any length."""
    options: dict[str, object] = {"input_names": list(inputs), "dynamo": exporter == "dynamo", "verbose": False}
    if dynamic and exporter == "dynamo":
        options["dynamic_shapes"] = (tuple({1: torch.export.Dim.DYNAMIC} for _ in inputs),)
    elif dynamic:
        options["dynamic_axes"] = {name: {1: f"{name}_length"} for name in inputs}
    torch.onnx.export(model, tuple(map(torch.from_numpy, inputs.values())), path, **options)
