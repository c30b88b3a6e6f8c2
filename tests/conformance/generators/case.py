"""Drawing operands, and writing a case."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor

FOLDER = Path(__file__).parent.parent / "cases"
DTYPES = {"f32": torch.float32, "f16": torch.float16, "bf16": torch.bfloat16}


def draw(*shape: int, dtype: str = "f32", scale: float = 1.0) -> Tensor:
    return (torch.randn(shape, dtype=torch.float64) * scale).to(DTYPES[dtype])


def write(
    name: str,
    inputs: Sequence[Tensor | None],
    formula: Callable[..., Tensor] | None,
    ulp: float = 0,
    atol: float = 0,
    **attrs: object,
) -> None:
    """Writes `name`, whose first word is the operator. With no formula, the call must be refused."""
    tensors = {f"in{index}": x for index, x in enumerate(inputs) if x is not None}
    dtype = next((x.dtype for x in tensors.values() if x.is_floating_point()), torch.float32)
    if formula:
        result = formula(*(x.double() if x is not None and x.is_floating_point() else x for x in inputs))
        tensors["out"] = (result.to(dtype) if result.is_floating_point() else result).contiguous()
    # Rounding the expected value adds half a unit. The 16-bit types are good to one unit.
    units = ulp + 0.5 if dtype == torch.float32 else 1
    rtol = units * torch.finfo(dtype).eps if ulp else 0
    attrs = {key: value for key, value in attrs.items() if value is not None}
    case = {"op": name.split("-")[0], "attrs": attrs, "rtol": rtol, "atol": atol + rtol * torch.finfo(dtype).tiny}
    save_file(tensors, FOLDER / f"{name}.safetensors", {"case": json.dumps(case)})
