"""Traces functions of tensors into ONNX graphs.

It uses torch's TorchScript exporter, which needs no further package, and takes seconds where
torch.export takes minutes on a roll-out's thousands of small operations.
"""

import contextlib
import io
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import onnx
import torch
from onnx import helper
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

OPSET = 17
_DOUBLE = onnx.TensorProto.DOUBLE


class _Function(nn.Module):
    def __init__(self, function: Callable[..., Sequence[Tensor]], owner: nn.Module) -> None:
        super().__init__()
        self.function, self.owner = function, owner

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        with _UnflattenAsReshape():
            return tuple(self.function(*inputs))


class _UnflattenAsReshape(TorchFunctionMode):
    """The exporter's own unflatten fixes the batch size of all that follows it."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is Tensor.unflatten and not kwargs:
            x, axis, sizes = args
            axis %= x.dim()
            return x.reshape(*x.shape[:axis], *sizes, *x.shape[axis + 1 :])
        return func(*args, **(kwargs or {}))


def trace(
    function: Callable[..., Sequence[Tensor]],
    owner: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    batch_size: int,
) -> onnx.ModelProto:
    """`owner` holds the weights. Each input's axis of `batch_size` may later have any size."""
    axes = {
        name: {axis: "batch" for axis, size in enumerate(x.shape) if size == batch_size}
        for name, x in inputs.items()
    }
    with torch.no_grad(), warnings.catch_warnings(), _missing_operators():
        warnings.simplefilter("ignore")  # about constants; the finished graph is checked instead
        torch.onnx.export(
            _Function(function, owner).eval(),
            tuple(inputs.values()),
            file := io.BytesIO(),  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=OPSET,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    # The exporter drops inputs that are never read, and may guess an output's shape wrongly.
    del model.graph.input[:], model.graph.value_info[:]
    model.graph.input.extend(declared(name, x, batch_size) for name, x in inputs.items())
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    for node in model.graph.node:
        node.doc_string = ""  # a stack trace, with the user's paths
    return model


def declared(name: str, example: Tensor, batch_size: int) -> onnx.ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(example.numpy().dtype)
    shape = ["batch" if size == batch_size else size for size in example.shape]
    return helper.make_tensor_value_info(name, kind, shape)


@contextlib.contextmanager
def _missing_operators() -> Iterator[None]:
    """onnxruntime has sinh and asinh only in float32, and cos too before its version 1.29."""

    def number(g: Any, value: float) -> Any:
        return g.op("Constant", value_t=torch.tensor(value, dtype=torch.float64))

    def sinh(g: Any, x: Any) -> Any:
        grown = g.op("Exp", g.op("Cast", x, to_i=_DOUBLE))
        twice = g.op("Sub", grown, g.op("Div", number(g, 1), grown))
        return g.op("CastLike", g.op("Mul", twice, number(g, 0.5)), x)

    def asinh(g: Any, x: Any) -> Any:
        wide = g.op("Cast", x, to_i=_DOUBLE)
        root = g.op("Sqrt", g.op("Add", g.op("Mul", wide, wide), number(g, 1)))
        size = g.op("Log", g.op("Add", g.op("Abs", wide), root))
        return g.op("CastLike", g.op("Mul", g.op("Sign", wide), size), x)

    def cos(g: Any, x: Any) -> Any:
        return g.op("Sin", g.op("Add", x, g.op("CastLike", number(g, math.pi / 2), x)))

    def ndtr(g: Any, x: Any) -> Any:
        def like(value: float) -> Any:
            return g.op("CastLike", number(g, value), x)

        error = g.op("Erf", g.op("Mul", x, like(0.5**0.5)))
        return g.op("Mul", g.op("Add", error, like(1)), like(0.5))

    operators = {
        "aten::sinh": sinh,
        "aten::asinh": asinh,
        "aten::cos": cos,
        "aten::special_ndtr": ndtr,
    }
    for name, symbolic in operators.items():
        torch.onnx.register_custom_op_symbolic(name, symbolic, OPSET)
    try:
        yield
    finally:
        for name in operators:
            torch.onnx.unregister_custom_op_symbolic(name, OPSET)
