"""A roll-out as an ONNX graph with a loop."""

from collections.abc import Mapping

import onnx
import torch
from onnx import helper
from torch import Tensor
from torch.utils import _pytree as pytree

from seqwgan.models.autoregressive.generator import AutoregressiveGenerator
from seqwgan.models.autoregressive.roll_out import State
from seqwgan.models.synthesizer import Synthesizer
from seqwgan.models.tracing import trace

UNROLLED_STEPS = 2  # the first row has a model of its own, and the second no recurrent state yet


def looped(
    model: Synthesizer, generator: AutoregressiveGenerator, example: Mapping[str, Tensor]
) -> onnx.ModelProto:
    """One step is traced, and ONNX repeats it, so the file does not grow with the length.

    The generator computes in float64.
    """
    size, names = len(example["noise"]), list(model.outputs(torch.zeros(model.spec.features)))

    def begin(*values: Tensor) -> tuple[State, Tensor, Tensor, Tensor]:
        given = dict(zip(example, values, strict=True))
        noise = model.inputs(given["noise"].double())
        first, conditions = generator.start(noise, given.get("labels"), given.get("lengths"))
        state = generator.step(first, conditions[:, 1], noise[:, 1])
        later = (part[:, UNROLLED_STEPS:].transpose(0, 1) for part in (conditions, noise))
        return state, next(later), next(later), generator.join([first.row, state.row])

    with torch.no_grad():
        state, conditions, noise, opening = begin(*example.values())
    parts, layout = pytree.tree_flatten(state)
    carried = {f"state_{n}": part for n, part in enumerate(parts)}

    def step(*values: Tensor) -> list[Tensor]:
        state = generator.step(pytree.tree_unflatten(values[:-2], layout), *values[-2:])
        return [*pytree.tree_leaves(state), generator.join([state.row])[:, 0]]

    def finish(rows: Tensor, opening: Tensor, lengths: Tensor | None = None) -> list[Tensor]:
        x = torch.cat((opening, rows.transpose(0, 1)), 1)
        return list(model.outputs(model.finish(x, lengths)).values())

    step_inputs = carried | {"conditions": conditions[0], "step_noise": noise[0]}
    ends = {"rows": opening[None, :, 0].repeat(len(noise), 1, 1), "opening": opening}
    ends |= {name: part for name, part in example.items() if name == "lengths"}
    begun, stepped = [*step_inputs, "opening"], [*(f"next_{name}" for name in carried), "row"]
    before = trace(lambda *values: pytree.tree_leaves(begin(*values)), model, example, begun, size)
    body = trace(step, model, step_inputs, stepped, size)
    return _with_loop(before, body, trace(finish, model, ends, names, size), carried=len(carried))


def _with_loop(
    before: onnx.ModelProto, body: onnx.ModelProto, after: onnx.ModelProto, *, carried: int
) -> onnx.ModelProto:
    """Runs `before`, then `body` for each step, then `after`.

    The first outputs of `before` are the inputs of `body`: the `carried` ones, and then those that
    it reads a step at a time. `body` returns what it carries and one more tensor, and `after` gets
    those stacked as its first input. Its other inputs are matched by name with those of `before`.
    """
    step = onnx.compose.add_prefix_graph(body.graph, "step/")
    shared = {value.name for value in (*before.graph.input, *before.graph.output)}
    end = onnx.compose.add_prefix_graph(
        after.graph, "end/", rename_inputs=False, rename_outputs=False
    )
    given = [value.name for value in before.graph.output][: len(step.input)]
    results = [*(f"last/{name}" for name in given[:carried]), end.input[0].name]
    loop = helper.make_node("Scan", given, results, body=step, num_scan_inputs=len(given) - carried)
    assert all(value.name in shared for value in end.input[1:])
    nodes = [*before.graph.node, loop, *end.node]
    weights = [*before.graph.initializer, *end.initializer]
    graph = helper.make_graph(nodes, "generator", before.graph.input, end.output, weights)
    return helper.make_model(graph, opset_imports=before.opset_import, ir_version=before.ir_version)
