"""The C source of a step: a generated file for each graph, and the calls that join them."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
import onnx
from emx_onnx_cgen.compiler import Compiler, CompilerOptions
from emx_onnx_cgen.errors import CompilerError
from google.protobuf.message import DecodeError
from jinja2 import Environment, PackageLoader, StrictUndefined

from ccjax.base.errors import InputError
from ccjax.hardware.bundle import PARTS
from ccjax.native.guards import guarded, types_of
from ccjax.settings import PLAUSIBLE_DB

C_TYPES = {np.dtype("f4"): "float", np.dtype("i4"): "int32_t"}
TEMPLATES = Environment(
    loader=PackageLoader("ccjax.native"),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)
MALFORMED = (
    CompilerError,
    DecodeError,
    LookupError,
    ValueError,
    onnx.checker.ValidationError,
    onnx.shape_inference.InferenceError,
)


class Argument(NamedTuple):
    type: str
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return prod(self.shape)


Signature = tuple[list[Argument], list[Argument]]


def _signature(graph: Any) -> Signature:
    types = types_of(graph)
    inputs, outputs = (
        [Argument(C_TYPES[types[x.name][0]], types[x.name][1]) for x in values]
        for values in (graph.input, graph.output)
    )
    return inputs, outputs


def _sizes(signatures: dict[str, Signature]) -> dict[str, Any]:
    """The sizes in the graphs. They must agree, as one set of buffers serves them all."""

    plain = {
        part: tuple([(x.type, x.size) for x in side] for side in signature)
        for part, signature in signatures.items()
    }
    (first, second, *site), proposed = signatures["propose"]
    floats, ints = C_TYPES.values()
    link, flags, arrays = [(floats, first.size), (ints, second.size)], (ints, 3), plain["propose"][0][2:]
    width, named = (x.size // 2 for x in proposed[3:5])
    written = [x.shape[0] for x in signatures["end_slot"][1][2:]]
    writes = (ints, 2 * written[0]), (floats, written[1]), (ints, 2 * written[2]), (ints, written[3])
    pairs = ints, 2 * width
    expected = {
        "decide": ([*link, pairs, (floats, width), (ints, 1), *arrays], [*link, flags]),
        "plan_sweep": ([*link, *arrays], link),
        "end_slot": ([*link, flags, *arrays], [*link, *writes]),
        "propose": ([*link, *arrays], [*link, flags, pairs, (ints, 2 * named), (floats, 1)]),
    }
    if plain != expected or not all(size for _, size in (*link, *arrays, *writes)):
        raise ValueError("its parts do not fit one another")
    ends, places = {"float": 0, "int32_t": 0}, []
    for array in site:
        places.append((array.type, ends[array.type]))
        ends[array.type] += array.size
    return {
        "link": [first.size, second.size],
        "site": [max(end, 1) for end in ends.values()],
        "places": places,
        "width": width,
        "named": named,
        "written": written,
    }


def step_sources(graphs: dict[str, bytes], beams: list[int], reported: int) -> dict[str, str]:
    """The text of each file. Only numbers reach it from the arguments."""
    sources, signatures = {}, {}
    try:
        for part in PARTS:
            model = guarded(graphs[f"{part}.onnx"], part)
            options = CompilerOptions(
                model_name=f"ccjax_{part}", large_temp_threshold_bytes=0, large_weight_threshold=0
            )
            sources[f"{part}.c"] = Compiler(options).compile(model)
            signatures[part] = _signature(model.graph)
        given = _sizes(signatures) | {"signatures": signatures, "beams": [*map(int, beams)]}
    except InputError:
        raise
    except MALFORMED as error:
        raise InputError(f"the step cannot become C: {str(error).splitlines()[0][:200]}") from None
    given |= {"reported": min(int(reported), given["width"]), "plausible_db": PLAUSIBLE_DB}
    joining = {name: TEMPLATES.get_template(f"{name}.j2") for name in ("step.h", "step.c")}
    return sources | {name: template.render(given) for name, template in joining.items()}
