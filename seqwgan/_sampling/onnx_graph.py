"""A sampler as one ONNX graph, from standard normal noise to the data's units."""

import json

import numpy as np
import onnx
import onnxruntime
import torch
from torch import Tensor

from seqwgan._errors import UserError
from seqwgan._privacy.budget import Guarantee
from seqwgan.data.spans import typed_classes
from seqwgan.models.synthesizer import Synthesizer
from seqwgan.models.tracing import declared

_TOLERANCE = 1e-3  # in a column's standard deviations
_MIN_MATCHING_SHARE = 0.9  # of values; rounding can tip a choice, and change all that follows it
Inputs = dict[str, Tensor]


def to_onnx(model: Synthesizer, privacy: Guarantee | None = None) -> bytes:
    """The graph is run against PyTorch before it is returned."""
    example = _inputs(model, _unmistakable_size(model))
    try:
        graph = model.onnx_graph(example)
        _describe(graph, model, example, privacy)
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


def _inputs(model: Synthesizer, count: int) -> Inputs:
    rng = torch.Generator().manual_seed(0)
    noise = torch.randn(count, model.spec.steps, model.noise.size, generator=rng)
    given = dict(zip(("labels", "lengths"), model.spec.draw(count, rng), strict=True))
    return {"noise": noise} | {name: part for name, part in given.items() if part is not None}


def _unmistakable_size(model: Synthesizer) -> int:
    """A batch size that no other axis of an input or of the carried state has."""
    sizes = {size for tensor in model.state_dict().values() for size in tensor.shape}
    steps = model.spec.steps
    sizes |= {steps - 2, steps - 1, steps, model.noise.size}  # a loop has fewer steps
    return min(set(range(model.spec.features + 5, 10**4)) - sizes)


def _describe(
    graph: onnx.ModelProto, model: Synthesizer, example: Inputs, privacy: Guarantee | None
) -> None:
    """Declares the outputs' shapes, and adds what a caller needs to choose inputs and read `x`."""
    size, spec = len(example["noise"]), model.spec
    outputs = model.outputs(torch.zeros(size, spec.steps, spec.features, dtype=torch.float64))
    del graph.graph.output[:]
    for name, output in outputs.items():
        graph.graph.output.append(declared(name, output, size))
    facts = {
        "columns": spec.value_columns,
        "time_columns": [column.name for column in spec.columns[len(spec.value_columns) :]],
        "levels": spec.levels,
        "classes": typed_classes(spec.classes),
        "groups": spec.groups,
        **({"privacy": privacy.facts()} if privacy else {}),
    }
    onnx.helper.set_model_props(graph, {key: json.dumps(value) for key, value in facts.items()})


def _matching_share(contents: bytes, model: Synthesizer) -> float:
    """Of the values of a batch of another size than the traced one."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(contents, options, ["CPUExecutionProvider"])
    given = _inputs(model, _unmistakable_size(model) + 11)
    found = np.concatenate(session.run(None, {k: part.numpy() for k, part in given.items()}), -1)
    with torch.no_grad():
        expected = model(given["noise"], given.get("labels"), given.get("lengths")).numpy()
    tolerance = _TOLERANCE * np.array([column.deviation for column in model.spec.columns])
    return float(np.isclose(found, expected, 1e-9, tolerance, equal_nan=True).mean())
