"""A converted model exports to ONNX's own recurrent operators."""

import pytest
import torch
from torch import nn

from tests.models.rnn.oracle import assert_matches, call, converted

onnx, onnxruntime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.filterwarnings("ignore")  # both exporters have much to say


class WithStates(nn.Module):
    def __init__(self, name):
        super().__init__()
        self.rnn = getattr(nn, name)(3, 5, 2, batch_first=True)

    def forward(self, x, *states):
        return tuple(call(self.rnn, x, states).values())


class WithLengths(WithStates):
    def forward(self, x, lengths):
        lengths = lengths if hasattr(self.rnn, "backend") else lengths.tolist()
        return tuple(call(self.rnn, x, lengths=lengths).values())


def exported_operators(model, example, inputs, dynamo):
    """Exports on `example`, and checks the graph on `inputs` against float64 torch.nn."""
    ours, oracle = converted(model.eval(), "torch", torch.float32)
    torch.onnx.export(ours, tuple(example), "model.onnx", dynamo=dynamo)
    session = onnxruntime.InferenceSession("model.onnx")
    feed = {slot.name: x.numpy() for slot, x in zip(session.get_inputs(), inputs, strict=True)}
    expected = oracle(*(x.double() if x.is_floating_point() else x for x in inputs))
    for actual, truth in zip(session.run(None, feed), expected, strict=True):
        assert_matches(torch.from_numpy(actual), truth, 1e-5)
    return [node.op_type for node in onnx.load("model.onnx").graph.node]


@pytest.mark.parametrize("with_state", [False, True])
@pytest.mark.parametrize(
    ("name", "dynamo"),
    [
        *((name, False) for name in ("LSTM", "GRU", "RNN")),
        *(pytest.param(name, True, marks=pytest.mark.slow) for name in ("LSTM", "GRU")),
    ],
)
def test_each_layer_is_one_operator(name, dynamo, with_state):
    shapes = [(2, 4, 3)] + [(2, 2, 5)] * with_state * (1 + (name == "LSTM"))
    example, inputs = ([torch.randn(shape) for shape in shapes] for _ in range(2))
    assert exported_operators(WithStates(name), example, inputs, dynamo).count(name) == 2


@pytest.mark.parametrize("name", ["LSTM", "GRU"])
def test_lengths_stay_an_input(name):
    example, inputs = ([torch.randn(2, 4, 3), torch.tensor(n)] for n in ([4, 2], [1, 3]))
    assert name not in exported_operators(WithLengths(name), example, inputs, dynamo=False)
