"""A sampler as one ONNX graph, from standard normal noise to the data's units."""

import json

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from seqwgan._errors import UserError
from seqwgan._sampling.model import Model
from seqwgan._sampling.tracing import declared, trace, with_loop
from seqwgan.data._sequences import DatasetSpec, typed_classes
from seqwgan.models._autoregressive.generator import AutoregressiveGenerator, State

_UNROLLED_STEPS = 2  # the first row has a model of its own, and the second no recurrent state yet
_TOLERANCE = 1e-3  # in a column's standard deviations
_MIN_MATCHING_SHARE = 0.9  # of values; rounding can tip a choice, and change all that follows it
Inputs = dict[str, Tensor]


def to_onnx(model: Model) -> bytes:
    """The graph is run against PyTorch before it is returned."""
    example = _inputs(model, _unmistakable_size(model))
    try:
        is_loop = isinstance(model.generator, AutoregressiveGenerator)
        graph = (_looped if is_loop and model.spec.steps > _UNROLLED_STEPS else _whole)(
            model, example
        )
        _describe(graph, model.spec, example)
        contents = graph.SerializeToString()
        share = _matching_share(contents, model)
    except Exception as error:  # the exporter and the runtime have many types of error
        cause = " ".join(str(error).split())[:300]
        raise UserError(
            f"This generator cannot be written as ONNX: {cause} Export it as a .pt instead."
        ) from error
    if share < _MIN_MATCHING_SHARE:
        raise UserError(
            "This generator cannot be written as ONNX: on a new batch, the graph gives other "
            "values than PyTorch. Look for randomness of its own, for len() of a batch, or for a "
            "branch on a tensor's value. Or export it as a .pt."
        )
    return contents


def _inputs(model: Model, count: int) -> Inputs:
    rng = torch.Generator().manual_seed(0)
    noise = torch.randn(count, model.spec.steps, model.noise.size, generator=rng)
    given = dict(zip(("labels", "lengths"), model.spec.draw(count, rng), strict=True))
    return {"noise": noise} | {name: part for name, part in given.items() if part is not None}


def _unmistakable_size(model: Model) -> int:
    """A batch size that no other axis of an input or of the carried state has."""
    sizes = {size for tensor in model.state_dict().values() for size in tensor.shape}
    sizes |= {model.spec.steps, model.spec.steps - _UNROLLED_STEPS, model.noise.size}
    return min(set(range(model.spec.features + 5, 10**4)) - sizes)


def _output_names(spec: DatasetSpec) -> list[str]:
    return ["x", "time"][: 1 + (len(spec.value_columns) < spec.features)]


def _outputs(spec: DatasetSpec, x: Tensor) -> list[Tensor]:
    """The columns that hold times come apart from the others, as they do in `Samples`."""
    x, count = x.float() if spec.transform.dtype == np.float32 else x, len(spec.value_columns)
    return [x] if count == spec.features else [x[..., :count], x[..., count:]]


def _whole(model: Model, example: Inputs) -> onnx.ModelProto:
    def generate(*values: Tensor) -> list[Tensor]:
        given = dict(zip(example, values, strict=True))
        return _outputs(
            model.spec, model(given["noise"], given.get("labels"), given.get("lengths"))
        )

    return trace(generate, model, example, _output_names(model.spec), len(example["noise"]))


def _looped(model: Model, example: Inputs) -> onnx.ModelProto:
    """One step is traced, and ONNX repeats it, so the file does not grow with the length."""
    generator, size = model.generator, len(example["noise"])
    assert isinstance(generator, AutoregressiveGenerator)

    def begin(*values: Tensor) -> tuple[State, Tensor, Tensor, Tensor]:
        given = dict(zip(example, values, strict=True))
        noise = given["noise"].to(model.dtype)
        first, conditions = generator.start(noise, given.get("labels"), given.get("lengths"))
        state = generator.step(first, conditions[:, 1], noise[:, 1])
        later = (part[:, _UNROLLED_STEPS:].transpose(0, 1) for part in (conditions, noise))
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
        return _outputs(model.spec, model.finish(x, lengths))

    step_inputs = carried | {"conditions": conditions[0], "step_noise": noise[0]}
    ends = {"rows": opening[None, :, 0].repeat(len(noise), 1, 1), "opening": opening}
    ends |= {name: part for name, part in example.items() if name == "lengths"}
    return with_loop(
        trace(
            lambda *values: pytree.tree_leaves(begin(*values)),
            model,
            example,
            [*step_inputs, "opening"],
            size,
        ),
        trace(step, model, step_inputs, [*(f"next_{name}" for name in carried), "row"], size),
        trace(finish, model, ends, _output_names(model.spec), size),
        carried=len(carried),
    )


def _describe(graph: onnx.ModelProto, spec: DatasetSpec, example: Inputs) -> None:
    """Declares the outputs' shapes, and adds what a caller needs to choose inputs and read `x`."""
    size, count = len(example["noise"]), len(spec.value_columns)
    outputs = _outputs(spec, torch.zeros(size, spec.steps, spec.features, dtype=torch.float64))
    del graph.graph.output[:]
    for name, output in zip(_output_names(spec), outputs, strict=True):
        graph.graph.output.append(declared(name, output, size))
    facts = {
        "columns": spec.value_columns,
        "time_columns": spec.columns[count:],
        "levels": spec.levels,
        "classes": typed_classes(spec.classes),
        "groups": spec.groups,
    }
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in facts.items()})


def _matching_share(contents: bytes, model: Model) -> float:
    """Of the values of a batch of another size than the traced one."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(contents, options, ["CPUExecutionProvider"])
    given = _inputs(model, _unmistakable_size(model) + 11)
    found = np.concatenate(session.run(None, {k: part.numpy() for k, part in given.items()}), -1)
    with torch.no_grad():
        expected = model(given["noise"], given.get("labels"), given.get("lengths")).numpy()
    tolerance = _TOLERANCE * np.array(model.spec.scaling.scale)
    return float(np.isclose(found, expected, 1e-9, tolerance, equal_nan=True).mean())
