"""Runs ONNX's own node tests through the command line.

A test counts if kernlet has all of its operators and types. It must then pass in each of four forms, unless
conformance.toml lists it, in which case it must fail. The `onnx` package generates the tests once, into a cache.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import tomllib
import warnings
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import safetensors
import safetensors.numpy
from onnx import TensorProto, helper, numpy_helper

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("KERNLET_CACHE", Path.home() / ".cache/kernlet")) / f"onnx-{onnx.__version__}-node-tests"

# Our types, by their names in safetensors.
DTYPES = {
    "BOOL": np.dtype(bool),
    "BF16": np.dtype(ml_dtypes.bfloat16),
    **{f"F{bits}": np.dtype(f"float{bits}") for bits in (16, 32, 64)},
    **{f"I{bits}": np.dtype(f"int{bits}") for bits in (8, 16, 32, 64)},
    **{f"U{bits}": np.dtype(f"uint{bits}") for bits in (8, 16, 32, 64)},
}
TYPE_CODES = {helper.np_dtype_to_tensor_dtype(dtype) for dtype in DTYPES.values()}

# For each file of a test, how many inputs stay inputs. The others are initializers, which get packed or folded.
FILES = {"inputs": sys.maxsize, "weights": 1, "constants": 0}
FORMS = [("inputs", ["--no-rewrites"]), ("inputs", []), ("weights", []), ("constants", [])]

Tensors = dict[str, np.ndarray]


@dataclass
class Test:
    name: str
    operators: list[str]
    has_our_types: bool
    rtol: float
    atol: float


def operators_of(graph: onnx.GraphProto) -> Iterator[str]:
    for node in graph.node:
        yield node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
        for attribute in node.attribute:
            yield from operators_of(attribute.g)


def by_name(ports: list[onnx.ValueInfoProto], values: list) -> Tensors:
    arrays = (numpy_helper.to_array(value) if isinstance(value, TensorProto) else value for value in values)
    return {port.name: np.array(array, order="C") for port, array in zip(ports, arrays, strict=True)}


def write_test(folder: Path, model: onnx.ModelProto, inputs: Tensors, outputs: Tensors) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    safetensors.numpy.save_file(outputs, folder / "expected.safetensors")
    items = list(inputs.items())
    for file, kept in FILES.items():
        if file == "inputs" or kept < len(items):
            variant = onnx.ModelProto.FromString(model.SerializeToString())
            del variant.graph.input[kept:]
            variant.graph.initializer.extend(numpy_helper.from_array(array, name) for name, array in items[kept:])
            onnx.save(variant, folder / f"{file}.onnx")
            safetensors.numpy.save_file(dict(items[:kept]), folder / f"{file}.safetensors")


def generate() -> Iterator[Test]:
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings(action="ignore"):
        cases = load_model_tests(kind="node")
    for case in cases:
        graph = case.model.graph
        has_our_types = all(port.type.tensor_type.elem_type in TYPE_CODES for port in [*graph.input, *graph.output])
        if has_our_types:
            [(inputs, outputs)] = case.data_sets
            write_test(CACHE / case.name, case.model, by_name(graph.input, inputs), by_name(graph.output, outputs))
        yield Test(case.name, sorted(set(operators_of(graph))), has_our_types, case.rtol, case.atol)


def all_tests() -> list[Test]:
    index = CACHE / "index.json"
    if not index.exists():
        index.write_text(json.dumps([asdict(test) for test in generate()]))
    return [Test(**fields) for fields in json.loads(index.read_text())]


def our_operators(binary: Path, scratch: Path) -> set[str]:
    """A model with every standard operator is refused with a list of those that kernlet lacks."""
    names = {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}
    graph = helper.make_graph([helper.make_node(name, [], []) for name in names], "all", [], [])
    onnx.save(helper.make_model(graph), scratch / "all.onnx")
    refusal = subprocess.run([binary, scratch / "all.onnx"], capture_output=True, text=True, check=False).stderr
    _, missing = refusal.strip().split("unsupported operators: ")
    return names - set(missing.split(", "))


def read_tensors(path: Path) -> Tensors:
    tensors = safetensors.deserialize(path.read_bytes())
    return {name: np.frombuffer(t["data"], DTYPES[t["dtype"]]).reshape(t["shape"]) for name, t in tensors}


def difference(test: Test, got: np.ndarray, expected: np.ndarray) -> str | None:
    if (got.dtype, got.shape) != (expected.dtype, expected.shape):
        return f"is {got.dtype}{list(got.shape)}, and not {expected.dtype}{list(expected.shape)}"
    if expected.dtype.kind in "biu":
        wrong = got != expected
    else:
        # ONNX's own runner allows bf16 as much.
        rtol = max(test.rtol, 2**-6) if expected.dtype == DTYPES["BF16"] else test.rtol
        wrong = ~np.isclose(got.astype(float), expected.astype(float), rtol, test.atol, equal_nan=True)
    if not wrong.any():
        return None
    first = np.flatnonzero(wrong)[0]
    return f"has {wrong.sum()} of {wrong.size} wrong: [{first}] is {got.flat[first]}, and not {expected.flat[first]}"


def failure(test: Test, binary: Path, scratch: Path) -> str | None:
    """Why the first form that fails does so."""
    folder, outputs = CACHE / test.name, scratch / test.name
    expected = read_tensors(folder / "expected.safetensors")
    for file, flags in FORMS:
        model, form = folder / f"{file}.onnx", " ".join([f"{file}.onnx", *flags])
        if not model.exists():
            continue
        command = [binary, model, "--inputs", model.with_suffix(".safetensors"), "--outputs", outputs, *flags]
        run = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=60, check=False)
        if run.returncode not in (0, 1):
            sys.exit(f"{test.name}, {form}: crashed with status {run.returncode}: {run.stderr}")
        if run.returncode:
            return f"{form}: {run.stderr.strip().replace(f'{model}: ', '')}"
        got = read_tensors(outputs)
        for name, array in expected.items():
            if found := difference(test, got[name], array):
                return f"{form}: output {name} {found}"
    return None


def table(operators: set[str], tests: list[Test], passed: list[Test], total: int) -> str:
    """The counts in Markdown. A test that spells its operator out in others counts only towards the sum."""

    def count(tests: list[Test]) -> Counter[str]:
        return Counter(name for test in tests if "_expanded" not in test.name for name in test.operators)

    ran, good, columns = count(tests), count(passed), 4
    cells = [f"{name} | {good[name]}" + f" of {ran[name]}" * (good[name] < ran[name]) for name in sorted(operators)]
    height = -(-len(cells) // columns)
    cells += [" | "] * (height * columns - len(cells))
    rows = [["Operator | Tests"] * columns, ["--- | --:"] * columns, *(cells[row::height] for row in range(height))]
    summary = (
        f"Of the {total} node tests of ONNX {onnx.__version__}, {len(tests)} keep to these {len(operators)} "
        f"operators and to our types, and {len(passed)} of those pass."
    )
    return "\n".join([summary, "", *(f"| {' | '.join(row)} |" for row in rows)])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for the names of tests")
    parser.add_argument("--binary", type=Path, default=HERE.parents[2] / "target/debug/kernlet")
    parser.add_argument("--table", action="store_true", help="print the table of operators")
    parser.add_argument("--check", type=Path, metavar="PAGE", help="require that this page has that table")
    arguments = parser.parse_args()
    exceptions = tomllib.loads((HERE / "conformance.toml").read_text())["exceptions"]
    patterns = [pattern for exception in exceptions for pattern in exception["tests"]]

    chosen = [test for test in all_tests() if re.search(arguments.filter, test.name)]
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        operators = our_operators(arguments.binary, Path(scratch))
        tests = [test for test in chosen if test.has_our_types and operators.issuperset(test.operators)]
        failures = list(pool.map(lambda test: failure(test, arguments.binary, Path(scratch)), tests))

    passed, listed, problems = [], 0, []
    for test, why in zip(tests, failures, strict=True):
        is_listed = any(fnmatchcase(test.name, pattern) for pattern in patterns)
        if why is None:
            passed.append(test)
        if is_listed == (why is None):
            problems.append(f"{test.name}: {why or 'passes, but is listed in conformance.toml'}")
        elif is_listed:
            listed += 1
    counts = table(operators, tests, passed, len(chosen))
    if arguments.table:
        print(counts, end="\n\n")
    if arguments.check and counts not in arguments.check.read_text():
        problems.append(f"{arguments.check} lacks the table that --table prints")
    for problem in problems:
        print("FAILED", problem)
    print(
        f"{len(passed)} passed, {listed} failed as listed, {len(tests) - len(passed) - listed} failed otherwise, "
        f"{len(chosen) - len(tests)} need other operators or types. The files are in {CACHE}"
    )
    return 1 if problems or not tests else 0


if __name__ == "__main__":
    sys.exit(main())
