"""Let the values of a generated function share memory once they are no longer needed.

The generator gives each value an array of its own, and copies it to change its shape. A step then
runs through a megabyte of stack, and waits on memory. In arenas it stays within the cache.
"""

import re
from math import prod
from typing import NamedTuple

DECLARATION = re.compile(r"    (\w+) (tmp\w+)((?:\[\d+\])+);")
CALL = re.compile(r"    node\d+_(\w+)\((.*)\);")
RESHAPES = "reshape", "squeeze", "unsqueeze", "identity"
LANES = 8  # of a vector register; a value no longer than that is left for the compiler to place
WIDE = "double", "int64_t", "uint64_t"  # of eight bytes; all other types fit in four


class _Value(NamedTuple):
    type: str
    shape: tuple[int, ...]


def _offsets(calls: list[list[str]], lengths: dict[str, int]) -> tuple[dict[str, int], int]:
    """Each value's place, in the first gap that is free from its first call to its last."""
    last = {name: number for number, names in enumerate(calls) for name in names}
    offsets, taken, size = {}, dict[str, tuple[int, int]](), LANES
    for number, names in enumerate(calls):
        for name in names:
            if name in lengths and name not in offsets:
                at, length = 0, -(-lengths[name] // LANES) * LANES
                for begin, end in sorted(taken.values()):
                    at = at if at + length <= begin else max(at, end)
                offsets[name], taken[name], size = at, (at, at + length), max(size, at + length)
        taken = {name: span for name, span in taken.items() if last[name] > number}
    return offsets, size


def in_arenas(source: str) -> tuple[str, int]:
    """A generated file whose last function has an arena for each type, and the bytes of those."""
    head, opening, body = re.split(r"(\nvoid model\(.*\n)", source)
    values, same = dict[str, _Value](), dict[str, str]()  # `same` gives what a value is a view of
    declarations, statements, calls = [], [], []
    for line in body.splitlines():
        if found := DECLARATION.fullmatch(line):
            shape = tuple(map(int, re.findall(r"\d+", found[3])))
            if prod(shape) > LANES:
                values[found[2]] = _Value(found[1], shape)
            else:
                declarations.append(line)
            continue
        if found := CALL.fullmatch(line):
            names = found[2].split(", ")
            if found[1] in RESHAPES and names[-1] in values:
                same[names[-1]] = same.get(names[0], names[0])
                continue
            calls.append([same.get(name, name) for name in names])
        statements.append(line)
    places, size_bytes = dict[str, str](), 0
    for kind in sorted({value.type for value in values.values()}):
        lengths = {name: prod(x.shape) for name, x in values.items() if x.type == kind}
        offsets, size = _offsets(calls, lengths)
        declarations.append(f"    {kind} {kind}_arena[{size}] __attribute__((aligned(32)));")
        places |= {name: f"({kind}_arena + {offset})" for name, offset in offsets.items()}
        size_bytes += size * (8 if kind in WIDE else 4)
    for name, (kind, shape) in values.items():
        rows, own = "".join(f"[{length}]" for length in shape[1:]), same.get(name, name)
        pointer = f"{kind} (*const {name}){rows} EMX_UNUSED"
        declarations.append(f"    {pointer} = (void *){places.get(own, own)};")
    return head + opening + "\n".join([*declarations, *statements, ""]), size_bytes
