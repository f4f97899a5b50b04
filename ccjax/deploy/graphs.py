"""From the parts of a step to ONNX graphs."""

import logging
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jax
import onnx
import onnxruntime
from jax.extend.core import jaxpr_as_fun
from onnx.numpy_helper import from_array, to_array

from ccjax.base.errors import InputError
from ccjax.deploy.fast_forms import SHALLOW
from ccjax.deploy.flat_step import FlatStep, Part
from ccjax.deploy.lowering import lowered
from ccjax.native.protocol import NEW, OPSET


def _folded(model: Any) -> Any:
    """With constants folded and repeated work removed, by ONNX Runtime's portable passes."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    with TemporaryDirectory() as folder:
        options.optimized_model_filepath = path = str(Path(folder, "part.onnx"))
        onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        return onnx.load(path)


def _copy_constant_outputs(graph: Any) -> None:
    """The generator wants each output to come from a node."""
    outputs = {value.name for value in graph.output}
    for constant in graph.initializer:
        if (name := constant.name) in outputs:
            constant.name = f"{name} as a constant"
            graph.node.insert(0, onnx.helper.make_node("Identity", [constant.name], [name]))


def _read_in_place(graph: Any) -> None:
    """Declare an input in the one shape that it is used in. In C, reshaping it would copy it."""
    shapes = {value.name: value.type for value in graph.value_info}
    for value in graph.input:
        readers = [node for node in graph.node if value.name in node.input]
        if [node.op_type for node in readers] == ["Reshape"] and readers[0].output[0] in shapes:
            value.type.CopyFrom(shapes[reshaped := readers[0].output[0]])
            graph.node.remove(readers[0])
            for node in graph.node:
                node.input[:] = [value.name if name == reshaped else name for name in node.input]


def _sum_along_rows(graph: Any) -> None:
    """Store each deep matrix of weights transposed. The generator then reads it in order."""
    constants = {x.name: x for x in graph.initializer}
    for node in graph.node:
        if node.op_type == "Gemm" and node.input[1] in constants:
            flag = next(x for x in node.attribute if x.name == "transB")
            weights = to_array(constants[node.input[1]])
            if not flag.i and len(weights) > SHALLOW:
                node.input[1], flag.i = f"{node.output[0]} weights", 1
                graph.initializer.append(from_array(weights.T, node.input[1]))


def _drop_unused(graph: Any) -> None:
    used = {name for node in graph.node for name in node.input}
    for values in (graph.input, graph.initializer):
        for unused in [value for value in values if value.name not in used]:
            values.remove(unused)


def _graph(part: Part) -> bytes | None:
    import jax2onnx

    shapes, names = list(part.inputs.values()), list[str]()

    def in_order(*inputs: Any) -> list[Any]:
        names.extend(outputs := part.function(*inputs))
        return [x.ravel() for x in outputs.values()]

    program = jax.make_jaxpr(in_order)(*shapes)
    if not names:
        return None
    logging.getLogger("jax2onnx").setLevel(logging.ERROR)
    # jax2onnx swaps jax.numpy for stricter stand-ins while it traces, so it is given the traced
    # program instead of the Python that made it.
    traced = jaxpr_as_fun(jax.make_jaxpr(partial(lowered, program))(*shapes))
    try:
        model: Any = jax2onnx.to_onnx(
            traced, shapes, opset=OPSET, input_names=[*part.inputs], prng_mode="threefry"
        )
    except NotImplementedError as error:
        raise InputError(f"the tracker's step cannot become ONNX: {error}") from error
    # An output may be an input, a constant or another output, so each gets a node of its own.
    for value, name in zip(model.graph.output, names, strict=True):
        model.graph.node.append(onnx.helper.make_node("Identity", [value.name], [NEW + name]))
        value.name = NEW + name
    graph = (model := _folded(model)).graph
    _copy_constant_outputs(graph)
    _read_in_place(graph)
    _sum_along_rows(graph)
    _drop_unused(graph)
    return bytes(model.SerializeToString())


def step_graphs(flat: FlatStep) -> dict[str, bytes]:
    """The graph of each part that changes anything."""
    graphs = {name: _graph(part) for name, part in flat.parts().items()}
    return {name: graph for name, graph in graphs.items() if graph}
