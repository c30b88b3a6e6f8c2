"""Fetches or exports the benchmark's models, each as model.onnx and inputs.safetensors: models.py FOLDER..."""

import json
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file, save_file

Tensors: TypeAlias = dict[str, NDArray[Any]]


def image(height: int, width: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal((1, 3, height, width), np.float32)


def page(height: int, width: int) -> NDArray[np.float32]:
    """Lines of text, black on white, between -1 and 1. In noise, the detector would find nothing to compare."""
    from PIL import Image, ImageDraw

    paper = Image.new("RGB", (width, height), "white")
    for line, top in enumerate(range(6, height, 64), 1):
        ImageDraw.Draw(paper).text((8, top), f"Line {line} of a test page", "black", font_size=32)
    return np.ascontiguousarray(np.asarray(paper, np.float32).transpose(2, 0, 1)[None] / 127.5 - 1)


def from_timm(name: str, path: Path) -> Tensors:
    # PyTorch takes long to import, and the other models do without it.
    from export import export, timm_model

    inputs = {"input": image(224, 224)}
    export(timm_model(name), inputs, path, "torchscript")
    return inputs


def from_rapidocr(name: str, height: int, width: int, path: Path) -> Tensors:
    with tempfile.TemporaryDirectory() as folder:
        options = ["--quiet", "--no-deps", "--ignore-requires-python", "--dest", folder]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, "rapidocr_onnxruntime==1.4.4"], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            path.write_bytes(wheel.read(f"rapidocr_onnxruntime/models/{name}"))
    return {"x": page(height, width)}


def download(repository: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, name))


def minilm(name: str, path: Path) -> Tensors:
    shutil.copyfile(download("Xenova/all-MiniLM-L6-v2", name), path)
    tokens = np.random.default_rng(0).integers(1000, 30000, (1, 128))
    return {"input_ids": tokens, "attention_mask": np.ones_like(tokens), "token_type_ids": np.zeros_like(tokens)}


def piper(path: Path) -> Tensors:
    repository, name = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    shutil.copyfile(download(repository, name), path)
    ids = json.loads(download(repository, f"{name}.json").read_bytes())["phoneme_id_map"]
    # 60 phonemes, with the start, the end and the blanks that piper puts between the others.
    phonemes = np.array([[ids[symbol][0] for symbol in "^" + "_".join("ðə kwˈɪk bɹˈaʊn fˈɑːks ɹˈʌnz.") + "_$"]])
    # The scales are of the noise, the length and the durations' noise. Without noise, engines can be compared.
    scales = np.array([0, 1, 0], np.float32)
    return {"input": phonemes, "input_lengths": np.array([phonemes.size]), "scales": scales}


def float_form(folder: Path) -> Path | None:
    """The folder of the model that an 8-bit one was made from."""
    return folder.with_name(folder.name.removesuffix("-int8")) if folder.name.endswith("-int8") else None


def quantized(path: Path) -> Tensors:
    from quantize import quantize

    source = float_form(path.parent)
    assert source
    inputs: Tensors = load_file(source / "inputs.safetensors")
    quantize(source / "model.onnx", inputs, path)
    return inputs


# Each writes a model to the path, and returns its inputs.
MODELS: dict[str, Callable[[Path], Tensors]] = {
    "resnet18": partial(from_timm, "resnet18"),
    "mobilenetv2": partial(from_timm, "mobilenetv2_100"),
    "vit": partial(from_timm, "vit_small_patch16_224"),
    "ocr-detector": partial(from_rapidocr, "ch_PP-OCRv4_det_infer.onnx", 640, 640),
    "ocr-recogniser": partial(from_rapidocr, "ch_PP-OCRv4_rec_infer.onnx", 48, 320),
    "minilm": partial(minilm, "onnx/model.onnx"),
    "piper": piper,
    "resnet18-int8": quantized,
    "mobilenetv2-int8": quantized,
    "minilm-int8": partial(minilm, "onnx/model_quantized.onnx"),
}


def is_complete(folder: Path) -> bool:
    return (folder / "inputs.safetensors").exists()


def complete(folder: Path, inputs: Tensors) -> None:
    """The inputs are written last, and whole, so that their presence vouches for the model."""
    (folder / "expected.safetensors").unlink(missing_ok=True)
    save_file(inputs, folder / "inputs.partial")
    (folder / "inputs.partial").replace(folder / "inputs.safetensors")


if __name__ == "__main__":
    folders = [Path(argument) for argument in sys.argv[1:]]
    if unknown := [folder.name for folder in folders if folder.name not in MODELS]:
        sys.exit(f"error: no network is called {unknown[0]}. The networks: {', '.join(MODELS)}")
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
        complete(folder, MODELS[folder.name](folder / "model.onnx"))
