"""Exports the survey's networks, with either of PyTorch's exporters: architectures.py FOLDER/NAME-EXPORTER..."""

import sys
import traceback
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from models import Tensors, complete, image

EXPORTERS = ["torchscript", "dynamo"]
TIMM_NAMES = [
    "efficientnet_b0",
    "convnext_atto",
    "swin_tiny_patch4_window7_224",
    "mobilevit_xxs",
    "levit_128s",
    "edgenext_xx_small",
    "efficientvit_b0",
    "xcit_nano_12_p16_224",
    "poolformer_s12",
    "mixer_s32_224",
    "ghostnet_050",
    "mobilenetv3_small_100",
    "regnety_002",
    "fastvit_t8",
    "repvgg_a0",
    "resnext26ts",
    "cs3darknet_focus_s",
    "hrnet_w18_small",
    "inception_v3",
    "densenet121",
]
TOKENS = 64


def from_timm(name: str, path: Path, exporter: str) -> Tensors:
    from export import export, timm_model

    model = timm_model(name)
    inputs = {"input": image(*model.pretrained_cfg["input_size"][1:])}
    export(model, inputs, path, exporter)
    return inputs


def from_hub(repository: str, kind: str, part: str, inputs: Tensors, path: Path, exporter: str) -> Tensors:
    """Exports `part` of a model of the class `kind`. Models of text take any number of tokens."""
    import transformers
    from export import FirstOutput, export

    model: Any = getattr(transformers, kind).from_pretrained(repository)
    model.config.use_cache = False
    export(FirstOutput(model.get_submodule(part), list(inputs)).eval(), inputs, path, exporter, "input_ids" in inputs)
    return inputs


def architectures() -> dict[str, Callable[[Path, str], Tensors]]:
    """Each writes a model to the path with the exporter, and returns its inputs."""
    random = np.random.default_rng(0)
    text = {"input_ids": random.integers(1000, 30000, (1, TOKENS)), "attention_mask": np.ones((1, TOKENS), np.int64)}
    speech = {"input_features": random.standard_normal((1, 80, 3000), np.float32)}
    encoded = {**text, "encoder_hidden_states": random.standard_normal((1, 1500, 384), np.float32)}
    whisper = partial(from_hub, "openai/whisper-tiny", "AutoModel")
    return {
        "whisper_encoder": partial(whisper, "encoder", speech),
        "whisper_decoder": partial(whisper, "decoder", encoded),
        "distilbert": partial(from_hub, "distilbert/distilbert-base-uncased", "AutoModel", "", text),
        "distilgpt2": partial(from_hub, "distilbert/distilgpt2", "AutoModelForCausalLM", "", text),
        **{name: partial(from_timm, name) for name in TIMM_NAMES},
    }


ARCHITECTURES = architectures()

if __name__ == "__main__":
    for folder in map(Path, sys.argv[1:]):
        name, exporter = folder.name.split("-")
        folder.mkdir(parents=True, exist_ok=True)
        try:
            complete(folder, ARCHITECTURES[name](folder / "model.onnx", exporter))
        except Exception:  # noqa: BLE001 - Exporters raise all kinds, and the other networks are still wanted.
            print(f"Cannot export {folder.name}:\n{traceback.format_exc()}", file=sys.stderr)
