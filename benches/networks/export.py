"""Writes one network, with seeded weights, in every engine's format: export.py FOLDER/NETWORK."""

import os
import subprocess
import sys
from importlib.metadata import distribution
from pathlib import Path

import timm
import torch
from safetensors.torch import save_file

TIMM_NAMES = {"resnet18": "resnet18", "mobilenetv2": "mobilenetv2_100"}


def seeded_model(name: str) -> torch.nn.Module:
    """Random weights, with batch statistics that keep every layer's values near 1, as training would."""
    model: torch.nn.Module = timm.create_model(TIMM_NAMES[name], exportable=True)
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
            module.weight.uniform_(0.5, 1.0)
            module.bias.uniform_(0.0, 1.0)
    model.train()(torch.randn(4, 3, 224, 224))
    return model.eval()


def export(name: str) -> None:
    torch.manual_seed(0)
    model, image = seeded_model(name), torch.randn(1, 3, 224, 224)
    torch.onnx.export(model, (image,), "model.onnx", input_names=["input"], dynamo=False)
    torch.jit.trace(model, image).save("model.pt")
    pnnx = str(distribution("pnnx").locate_file("pnnx/pnnx"))
    subprocess.run([pnnx, "model.pt", "inputshape=[1,3,224,224]", "fp16=0"], check=True)
    # MNN's `mnnconvert` wrapper reports usage to its makers, so call the converter that it wraps.
    convert = "import sys, _tools; _tools.mnnconvert(sys.argv)"
    options = ["-f", "ONNX", "--modelFile", "model.onnx", "--MNNModel", "model.mnn", "--bizCode", "bench"]
    subprocess.run([sys.executable, "-c", convert, *options], check=True)
    # Written last, and whole: its presence marks the folder as complete.
    save_file({**model.state_dict(), "input": image, "logits": model(image)}, "model.partial")
    os.replace("model.partial", "model.safetensors")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    with torch.no_grad():
        export(folder.name)
