"""Finds the innermost loops of the NEON kernels in a library, and judges them. Run it as scripts/neon-loops.

It fails if a hot loop moves a vector to or from the stack, misses its share of the multiply-add peak by
llvm-mca, or cannot be found, and if any other loop stores one there.
A loop counts with all its branches, as if each were run in every turn.
"""

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass

# The vector multiply-adds that each core can start in a cycle.
PEAKS = {"neoverse-n1": 2, "neoverse-v2": 4}
TURNS = 100

MULTIPLY_ADD = re.compile(r"(fml[as]|sdot|[su]mlal2?) v")
VECTOR_ON_STACK = re.compile(r"(ld|st)\w+ (\{ v|[qds]\d).*\[(sp|x29)\b")
VECTOR_TO_STACK = re.compile(rf"(?=st){VECTOR_ON_STACK.pattern}")
BRANCH = re.compile(r"(b|b\.\w+|cbn?z|tbn?z) .*?0x([0-9a-f]+)$")
CALL = re.compile(r"blr? ")
DEAD_END = re.compile(r"(b|br|ret|brk)( |$)")


@dataclass(frozen=True)
class Family:
    """Kernels whose hot loops may not spill: those with a multiply-add, or all if the family has none."""

    name: str
    # Matches their types.
    kernels: str
    # Those of its main loop. With fewer, the compiler has left a tile rolled up, and its sums in memory.
    multiply_adds: int
    # Matches the type with the main loop, where several have one as long.
    main: str = ""
    # The share of the peak that the main loop must reach on every core.
    target: float = 0.0


FAMILIES = [
    Family("Matrix tile", r"^gemm::.*Strip<\d, \d, false", 96, "<6, 4, false, true>", target=0.95),
    Family("Matrix tile, paired", r"^gemm::.*Strip<\d, \d, true", 96, "<6, 4, true, true>", target=0.95),
    Family("Products of few rows", r"^matmul::", 16),
    Family("Few outputs", r"^conv::few_outputs", 16),
    Family("Small groups", r"^conv::small_groups", 24),
    Family("Winograd, inputs", r"TransformInput|ToPoints", 120),
    Family("Winograd, outputs", r"TransformOutput|FromPoints", 40),
    Family("Winograd, small maps", r"CompactProduct", 29),
    # Kind 2 serves at most three channels, and assembles its vectors from scalars.
    Family("Depthwise 3x3 on pixels", r"Nhwc3x3<.*[01]>|DepthwiseTiles", 108, "<f32, 1, 0>", target=0.70),
    Family("Depthwise 3x3 on planes", r"DepthwiseNchwSquare<\w+, 3", 27, "<f32, 3, 1, 1>"),
    Family("Depthwise 5x5 on planes", r"DepthwiseNchwSquare<\w+, 5", 125, "<f32, 5, 1, 1>"),
    Family("Depthwise, any window", r"DepthwiseAnyWindow", 80),
    Family("Depthwise 1-D", r"DepthwiseN\w+1d", 16, "<f32"),
    Family("Indirect operators", r"IndirectTiles", 16),
    Family("Attention", r"^attention::", 24, "strip_product"),
    Family("Pools", r"^(sliding|int8)::pool::|^reduce::pixels", 0, "<MaxOfNumbers, f32, 3, 1>"),
    Family("8-bit tile, dot products", r"^int8::product::.*Tiles<[\w:]*InBytes", 72),
    Family("8-bit tile, without them", r"^int8::product::.*Tiles<[\w:]*InPairs", 144),
    Family("8-bit Winograd", r"^int8::dense::winograd::.*Tiles<", 24),
    Family("8-bit depthwise, dot products", r"^int8::depthwise::.*Sweep<true", 16),
    Family("8-bit depthwise, without them", r"^int8::depthwise::.*Sweep<false", 0),
]


# The end of a row of bytes is less than a vector, which these kernels put together in memory.
PARTIAL_BYTES = r"^int8::(convert|epilogue|linear::(rows|to_floats))"


@dataclass(frozen=True)
class Loop:
    kernel: str
    instructions: list[str]

    def count(self, pattern: re.Pattern[str]) -> int:
        return sum(bool(pattern.match(instruction)) for instruction in self.instructions)

    def share_of_peak(self, core: str) -> float:
        # llvm-mca follows no branch, but needs a label for each.
        lines = [
            re.sub(r"0x\w+$", "top", line) if re.match(r"b|[ct]bn?z|adr", line) else line for line in self.instructions
        ]
        command = [
            "llvm-mca-19",
            "-mtriple=aarch64",
            f"-mcpu={core}",
            f"-iterations={TURNS}",
            "-all-views=false",
            "-summary-view",
        ]
        report = output_of(command, "\n".join(["top:", *lines]))
        [cycles] = re.findall(r"Total Cycles: +(\d+)", report)
        return self.count(MULTIPLY_ADD) * TURNS / PEAKS[core] / int(cycles)


# The instructions of a function by address, and the addresses that can follow each.
Code = dict[int, str]
Flow = dict[int, list[int]]


def output_of(command: list[str], text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def kernels(library: str) -> Iterator[tuple[str, Code]]:
    """The type and the code of each kernel that is compiled for NEON."""
    listing = output_of(
        ["llvm-objdump-19", "--disassemble", "--demangle", "--no-show-raw-insn", "--mattr=+dotprod,+fullfp16", library]
    )
    for function in listing.split("\n\n"):
        if name := re.match(r"\w+ <<kernlet_kernels::(.*) as [\w:]+>::on_neon", function):
            lines = re.findall(r"^ *(\w+): +\t(.*?)(?: <.*| +//.*)?$", function, re.MULTILINE)
            yield (
                re.sub(r"\b(half::\w+|kernlet_kernels(::\w+)*)::", "", name[1]),
                {int(at, 16): line.replace("\t", " ") for at, line in lines},
            )


def flow_of(code: Code) -> Flow:
    flow: Flow = {}
    for at, line in code.items():
        flow[at] = [] if DEAD_END.match(line) else [at + 4]
        # A jump to another function has no address yet, and so seems to lead to itself.
        if (branch := BRANCH.match(line)) and int(branch[2], 16) != at:
            flow[at].append(int(branch[2], 16))
    # A jump through a table is taken to lead to the code after it that nothing else leads to.
    reached, jump = {to for following in flow.values() for to in following}, None
    for at, line in code.items():
        if jump is not None and at not in reached:
            flow[jump].append(at)
        if line.startswith("br "):
            jump = at
    return flow


def cycles_in(flow: Flow, nodes: set[int]) -> Iterator[set[int]]:
    """The strongly connected parts of `nodes`, by Kosaraju's algorithm."""
    finished, seen = [], set()
    sources: Flow = {at: [] for at in nodes}
    pending = [(at, False) for at in nodes]
    while pending:
        at, is_done = pending.pop()
        if is_done:
            finished.append(at)
        elif at not in seen:
            seen.add(at)
            pending.append((at, True))
            for to in nodes.intersection(flow[at]):
                sources[to].append(at)
                pending.append((to, False))
    for root in reversed(finished):
        part, frontier = set(), [root]
        while frontier:
            if (at := frontier.pop()) in seen:
                seen.remove(at)
                part.add(at)
                frontier += sources[at]
        if len(part) > 1:
            yield part


def innermost_loops(flow: Flow, nodes: set[int]) -> Iterator[set[int]]:
    for loop in cycles_in(flow, nodes):
        # Without its entries, only the loops within it remain.
        entries = {to for at in flow.keys() - loop for to in flow[at] if to in loop} or {min(loop)}
        yield from list(innermost_loops(flow, loop - entries)) or [loop]


def loops_of(library: str) -> Iterator[Loop]:
    for kernel, code in kernels(library):
        for loop in innermost_loops(flow_of(code), set(code)):
            yield Loop(kernel, [code[at] for at in sorted(loop)])


def judge(family: Family, all_loops: list[Loop]) -> Iterator[str]:
    """Prints the family's row, and yields its faults."""
    loops = [loop for loop in all_loops if re.search(family.kernels, loop.kernel)]
    loops = [loop for loop in loops if loop.count(MULTIPLY_ADD) or not family.multiply_adds]
    mains = [loop for loop in loops if family.main in loop.kernel and loop.count(MULTIPLY_ADD) >= family.multiply_adds]
    if not mains:
        yield f"{family.name}: found no loop with {family.multiply_adds} multiply-adds"
        return
    shown = max(mains, key=lambda loop: (loop.count(MULTIPLY_ADD), len(loop.instructions)))
    shares = {core: shown.share_of_peak(core) for core in PEAKS if family.multiply_adds}
    spills = sum(loop.count(VECTOR_ON_STACK) for loop in loops)
    figures = [len(loops), spills, len(shown.instructions), shown.count(MULTIPLY_ADD)]
    print_row(family.name, *figures, *(f"{shares[core]:.1%}" if shares else "" for core in PEAKS))
    for loop in loops:
        if accesses := loop.count(VECTOR_ON_STACK):
            yield f"{loop.kernel}: a loop of {len(loop.instructions)} has {accesses} vector accesses to the stack"
    for core in PEAKS:
        if shares.get(core, 0) < family.target:
            yield f"{family.name}: below {family.target:.0%} of the peak on {core}"


def judge_others(all_loops: list[Loop]) -> Iterator[str]:
    """The same for every loop that calls nothing. It may load constants, of which a long formula has more than fit."""
    loops = [loop for loop in all_loops if not loop.count(CALL) and not re.search(PARTIAL_BYTES, loop.kernel)]
    print_row("All loops, stores alone", len(loops), sum(loop.count(VECTOR_TO_STACK) for loop in loops))
    for loop in loops:
        if stores := loop.count(VECTOR_TO_STACK):
            yield f"{loop.kernel}: a loop of {len(loop.instructions)} stores {stores} vectors to the stack"


def print_row(name: str, *cells: object) -> None:
    print(f"{name:<30}" + "".join(f"{cell:>14}" for cell in cells).rstrip())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", help="the kernels' rlib for AArch64")
    parser.add_argument("--show", metavar="PATTERN", help="print the loops of the kernels whose types match")
    arguments = parser.parse_args()
    loops = list(loops_of(arguments.library))
    if arguments.show:
        for loop in loops:
            if re.search(arguments.show, loop.kernel):
                print(loop.kernel, *loop.instructions, sep="\n    ")
        return
    print_row("Family", "Loops", "On the stack", "Instructions", "Multiply-adds", "N1", "V2")
    faults = [fault for family in FAMILIES for fault in judge(family, loops)]
    faults += judge_others(loops)
    if faults:
        sys.exit("\n".join(f"error: {fault}" for fault in faults))


if __name__ == "__main__":
    main()
