"""Let the values of a generated function share memory once they are no longer needed.

The generator gives each value an array of its own, and copies it to change its shape. A step then
runs through a megabyte of stack, and waits on the cache. In one arena it stays within the fastest.
"""

import re
from math import prod
from typing import NamedTuple

DECLARATION = re.compile(r"    (\w+) (tmp\w+)((?:\[\d+\])+);")
CALL = re.compile(r"    node\d+_(\w+)\((.*)\);")
RESHAPES = "reshape", "squeeze", "unsqueeze", "identity"
BYTES = {"double": 8, "int64_t": 8, "uint64_t": 8}  # all other types fit in four
ALIGNMENT = 32  # of a vector register; a smaller value is left for the compiler to keep in one


class _Value(NamedTuple):
    type: str
    shape: tuple[int, ...]

    @property
    def bytes(self) -> int:
        return BYTES.get(self.type, 4) * prod(self.shape)


def _offsets(calls: list[list[str]], values: dict[str, _Value]) -> tuple[dict[str, int], int]:
    """Each value's place, in the first gap that is free from its first call to its last."""
    last = {name: number for number, names in enumerate(calls) for name in names}
    offsets, taken, size = {}, dict[str, tuple[int, int]](), ALIGNMENT
    for number, names in enumerate(calls):
        for name in names:
            if name in values and name not in offsets:
                at, length = 0, -(-values[name].bytes // ALIGNMENT) * ALIGNMENT
                for begin, end in sorted(taken.values()):
                    at = at if at + length <= begin else max(at, end)
                offsets[name], taken[name], size = at, (at, at + length), max(size, at + length)
        taken = {name: span for name, span in taken.items() if last[name] > number}
    return offsets, size


def in_one_arena(source: str) -> tuple[str, int]:
    """A generated file whose last function uses an arena, and the arena's size in bytes."""
    head, opening, body = re.split(r"(\nvoid model\(.*\n)", source)
    values, same, lines, calls = {}, dict[str, str](), [], []
    for line in body.splitlines():
        if found := DECLARATION.fullmatch(line):
            value = _Value(found[1], tuple(map(int, re.findall(r"\d+", found[3]))))
            if value.bytes > ALIGNMENT:
                values[found[2]] = value
                continue
        if found := CALL.fullmatch(line):
            source, *_, result = names = found[2].split(", ") * (1 + ("," not in found[2]))
            if found[1] in RESHAPES and result in values:
                same[result] = same.get(source, source)
                continue
            calls.append([same.get(name, name) for name in names])
        lines.append(line)
    offsets, size = _offsets(calls, values)
    pointers = []
    for name, value in values.items():
        own = same.get(name, name)
        at = f"arena + {offsets[own]}" if own in offsets else own
        rows = "".join(f"[{length}]" for length in value.shape[1:])
        pointers.append(f"    {value.type} (*const {name}){rows} = (void *)({at});")
    declared = [line for line in lines if DECLARATION.fullmatch(line)]
    others = [line for line in lines if not DECLARATION.fullmatch(line)]
    arena = f"    char arena[{size}] __attribute__((aligned({ALIGNMENT})));"
    return head + opening + "\n".join([arena, *declared, *pointers, *others, ""]), size
