"""The C source of a step: a generated file for each graph, and the calls that join them."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
import onnx
from emx_onnx_cgen.compiler import Compiler, CompilerOptions
from emx_onnx_cgen.errors import CompilerError
from google.protobuf.message import DecodeError
from jinja2 import Environment, PackageLoader, StrictUndefined

from ccjax.native import protocol
from ccjax.native.arena import in_arenas
from ccjax.native.guards import CannotBecomeC, guarded, types_of
from ccjax.native.protocol import BUFFERS, FLOATS, NEW, Sizes, place_of
from ccjax.settings import PLAUSIBLE_DB
from ccjax.trackers.reasons import Reason

C_TYPES = {np.dtype("f4"): "float", np.dtype("i4"): "int32_t"}
OPENING = '#define model ccjax_{0}\n#define model_load ccjax_load_{0}\n#include "parts.h"\n\n'
"""It renames the generator's two functions, so that one generator serves every part."""
TEMPLATES = Environment(
    loader=PackageLoader("ccjax.native"),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
MOST_STACK_BYTES = 2**22  # half of the usual 8 MB
MALFORMED = (
    CompilerError,
    DecodeError,
    LookupError,
    ValueError,
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
)


class _Argument(NamedTuple):
    type: str
    shape: tuple[int, ...]
    buffer: str = ""  # or none, for a shift
    offset: int = 0
    shift: int | None = None  # the number of another output


def _arguments(names: list[str], values: Any, graph: Any, sizes: Sizes) -> list[_Argument]:
    """Each must fit into its buffer. Where there is a shift, the C checks that again."""
    types, arguments = types_of(graph), []
    for name, value in zip(names, values, strict=True):
        (kind, shape), place = types[value.name], place_of(name)
        if place is None:
            fits, argument = (kind, shape) == ("i4", (1,)), _Argument("int32_t", shape)
        else:
            buffer, offset, shift = place
            fits = (kind == "f4") == (buffer in FLOATS)
            fits &= 0 < prod(shape) <= sizes.buffers[buffer] - offset
            number = names.index(NEW + shift) if shift else None
            argument = _Argument(C_TYPES[kind], shape, buffer, offset, number)
        if not fits:
            raise ValueError("an array does not fit its buffer")
        arguments.append(argument)
    return arguments


def _part(
    name: str, content: bytes, sizes: Sizes, generator: Compiler
) -> tuple[str, tuple[list[_Argument], list[_Argument]]]:
    """A part's C, and its inputs and outputs."""
    given = onnx.load_model_from_string(content).graph
    graph = (model := guarded(given, name)).graph
    inputs = _arguments([x.name for x in given.input], graph.input, graph, sizes)
    outputs = _arguments([x.name for x in given.output], graph.output, graph, sizes)
    if not all(x.buffer for x in inputs) or any(len(x.shape) != 1 for x in outputs):
        raise ValueError("an input has no place, or an output is not flat")
    source, stack_bytes = in_arenas(generator.compile(model))
    if (stack_bytes := stack_bytes + 4 * sum(x.shape[0] for x in outputs)) > MOST_STACK_BYTES:
        raise CannotBecomeC(
            f"the step works on {stack_bytes / 2**20:.0f} MB at a time, and C's limit is "
            f"{MOST_STACK_BYTES // 2**20} MB"
        )
    return OPENING.format(name) + source, (inputs, outputs)


def step_sources(graphs: dict[str, bytes], sizes: Sizes) -> dict[str, str]:
    """The text of each file, from the graph of each part. Only numbers reach it from those."""
    generator = Compiler(CompilerOptions(large_temp_threshold_bytes=0, large_weight_threshold=0))
    sources, parts = {}, {}
    try:
        for name in (name for name in protocol.PARTS if name in graphs):
            sources[f"{name}.c"], parts[name] = _part(name, graphs[name], sizes, generator)
    except CannotBecomeC:
        raise
    except MALFORMED as error:
        cause = str(error).partition("\n")[0][:200]
        raise CannotBecomeC(f"the step cannot become C: {cause}") from None
    given = {
        "parts": parts,
        "sizes": sizes,
        "types": {name: "float" if name in FLOATS else "int32_t" for name in BUFFERS},
        "protocol": protocol,
        "reasons": list(Reason),
        "plausible_db": PLAUSIBLE_DB,
    }
    joining = "parts.h", "step.h", "step.c"
    return sources | {name: TEMPLATES.get_template(f"{name}.j2").render(given) for name in joining}
