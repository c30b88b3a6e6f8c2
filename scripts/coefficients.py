"""Fits the polynomials in kernels/src/math and prints them as Rust arrays, lowest degree first.

Run it with NumPy installed: python scripts/coefficients.py
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]

erf = np.vectorize(math.erf)
erfc = np.vectorize(math.erfc)


@dataclass
class Problem:
    """Find the polynomial p of `degree` that minimises max |weight * (p(x) - y)|."""

    name: str
    degree: int
    x: Array
    y: Array
    weight: Array


def nodes(low: float, high: float, count: int = 1000) -> Array:
    """Chebyshev nodes, which crowd where a minimax error swings fastest."""
    angles = (np.arange(count, dtype=np.float64) + 0.5) * math.pi / count
    return (low + high) / 2 - (high - low) / 2 * np.cos(angles)


def minimax(columns: Array, y: Array) -> Array:
    """Lawson's algorithm: least squares, reweighted towards the largest errors."""
    share = np.ones_like(y)
    for _ in range(300):
        root = np.sqrt(share)
        solution = np.linalg.lstsq(columns * root[:, None], y * root, rcond=None)[0]
        share *= np.abs(columns @ solution - y)
        share = share / share.max() + 1e-12
    return solution.astype(np.float64)


def fit(problem: Problem) -> tuple[list[np.float32], float]:
    """Rounds one coefficient at a time to f32, and lets the later ones make up for it."""
    columns = np.vander(problem.x, problem.degree + 1, increasing=True) * problem.weight[:, None]
    rest = problem.y * problem.weight
    coefficients = []
    for power in range(problem.degree + 1):
        coefficients.append(np.float32(minimax(columns[:, power:], rest)[0]))
        rest = rest - float(coefficients[-1]) * columns[:, power]
    return coefficients, float(np.abs(rest).max())


def tail_root(name: str, degree: int, a: Array, tail: Array) -> Problem:
    """The eighth root of a GELU's tail, weighted by its effect on `a * tail`."""
    return Problem(name, degree, a, tail ** (1 / 8), 8 * tail ** (7 / 8) * np.maximum(a, 0.5))


def problems() -> Iterator[Problem]:
    """Each weight turns an error in the polynomial into the error that its function states."""
    r = nodes(-0.35, 0.35)
    yield Problem("exp", 4, r, (np.expm1(r) - r) / r**2, np.abs(r**2 / np.expm1(r)))

    r = nodes(-0.5, 0.5)
    yield Problem("weight", 4, r, (np.exp2(r) - 1) / r, np.abs(r / np.exp2(r)))

    r = nodes(math.sqrt(0.5) - 1, math.sqrt(2) - 1)
    yield Problem("log", 7, r, (np.log1p(r) - r) / r**2, np.abs(r**2 / np.log1p(r)))

    r = nodes(1e-3, 0.174)
    yield Problem("tanh", 1, r**2, (np.tanh(r) - r) / r**3, r**3 / np.tanh(r))

    e = nodes(0, 1)
    yield Problem("softplus", 8, e, (np.log1p(e) - e) / e**2, e**2 / np.log1p(e))

    a = nodes(0, 4)
    yield Problem("erf", 7, a, np.log(erfc(a)) / a, a * np.maximum(erfc(a), 1e-6) / erf(a))

    a = nodes(0, 5.5)
    yield tail_root("gelu", 7, a, erfc(a / math.sqrt(2)) / 2)
    inner = math.sqrt(2 / math.pi) * (a + 0.044715 * a**3)
    yield tail_root("gelu_tanh", 8, a, 1 / (1 + np.exp(2 * inner)))

    t = nodes(1e-3, 1)
    yield Problem("atan2", 7, t**2, (np.arctan(t) - t) / t**3, t**3 / np.arctan(t))

    r = nodes(1e-3, 1.67)
    # Aiming a little high makes the peak round to 1, with and without fused multiply-adds.
    yield Problem("sine", 3, r**2, (np.sin(r) - r) / r**3 + 2e-9, r**3 / np.sin(r))

    s = nodes(1e-2, 3 - 2 * math.sqrt(2))
    slope = 2 / math.log(2)
    cubic = float(np.float32(slope / 3))
    yield Problem("pow", 3, s**2, slope * (np.arctanh(s) - s) / s**3 - cubic, s**2 / slope)


def turns_per_radian(bits: int) -> int:
    """The first `bits` binary digits of 1 / 2π after the point, from Machin's formula."""
    one = 1 << (bits + 64)

    def arccot(x: int) -> int:
        return sum(one // (k * x**k) * (1 if k % 4 == 1 else -1) for k in range(1, bits, 2))

    return (one << bits) // (32 * arccot(5) - 8 * arccot(239))


def main() -> None:
    for problem in problems():
        coefficients, error = fit(problem)
        print(f"{problem.name}, error {error:.1e}: [{', '.join(map(str, coefficients))}]")


if __name__ == "__main__":
    main()
    print(f"sine, 1 / 2π: {turns_per_radian(240):#x}")
