"""The layers behave as their torch.nn namesakes do."""

import copy
import pickle
import re

import pytest
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pack_sequence

import seqwgan
from tests.models.rnn.oracle import (
    KINDS,
    assert_matches,
    call,
    derivatives,
    pair,
    randn,
    random_states,
)


@pytest.mark.parametrize("name", ["LSTM", "GRU", "RNN"])
def test_same_initialisation_attributes_and_state_dict(name):
    options = {"num_layers": 2, "bidirectional": True, "dropout": 0.25, "batch_first": True}
    stock = getattr(nn, name)(3, 5, **options)
    torch.manual_seed(0)
    ours = getattr(seqwgan, name)(3, 5, **options)
    ours.flatten_parameters()
    assert isinstance(ours, type(stock))
    assert repr(ours) == repr(stock)
    assert vars(ours).keys() >= vars(stock).keys()
    assert_matches(ours.state_dict(), stock.state_dict(), 0)
    ours.reset_parameters()
    stock.load_state_dict(ours.state_dict())
    assert_matches(stock.all_weights[3][1], ours.all_weights[3][1], 0)


def test_positional_arguments():
    assert seqwgan.RNN(3, 5, 2, "relu", False, True).mode == "RNN_RELU"
    assert seqwgan.LSTM(3, 5, 2, True, True, 0.0, True, 4).proj_size == 4


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda layer: pickle.loads(pickle.dumps(layer))])
def test_copies(clone, backend):
    (layer, _), x = pair("lstm", backend, 3, 5), randn(4, 2, 3)
    expected = derivatives(layer, x)
    twin = clone(layer)
    layer.reset_parameters()
    assert_matches(derivatives(twin, x), expected, 0)
    assert twin.backend == twin.last_backend == backend


@pytest.mark.parametrize("lengths", [None, [2, 4, 1]])
@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_dropout_draws_the_masks_that_torch_does(kind, lengths, backend):
    x, results = randn(4, 3, 3), []
    for layer in pair(kind, backend, 3, 5, 3, dropout=0.4, bidirectional=True):
        torch.manual_seed(1)
        results.append(derivatives(layer, x, lengths=lengths, packed=True))
    assert_matches(*results)
    assert not torch.allclose(call(layer.eval(), x, lengths=lengths)["y"], results[0]["y"])


@pytest.mark.parametrize("packed", [True, False])
@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_unsorted_lengths_equal_each_sequence_alone(kind, packed, backend):
    layer, oracle = pair(kind, backend, 3, 5, 2, bidirectional=True)
    x, lengths = randn(5, 3, 3).requires_grad_(), [5, 1, 3]

    def orders(y):
        (first,) = torch.autograd.grad(y.sin().sum(), x, create_graph=True)
        return {"y": y, "first": first, "second": torch.autograd.grad(first.square().sum(), x)[0]}

    for row, length in enumerate(lengths):
        together = call(layer, x, lengths=lengths, packed=packed)["y"][:length, row]
        assert_matches(orders(together), orders(oracle(x[:length, row])[0]))


@pytest.mark.parametrize("kind", KINDS)
def test_padding_is_never_read(kind, backend):
    layer, _ = pair(kind, backend, 3, 5, 2, bidirectional=True)
    x = randn(5, 2, 3)
    expected = derivatives(layer, x, lengths=[2, 4])
    x[2:, 0], x[4:, 1] = torch.nan, torch.inf
    actual = derivatives(layer, x, lengths=[2, 4])
    assert_matches(actual, expected, 0)
    for name in ("y", "order 1: x", "order 2: x"):
        assert not actual[name][2:, 0].any()


@pytest.mark.parametrize(
    ("lengths", "error", "words"),
    [
        ([4], ValueError, r"shape \(2,\)"),
        ([0, 4], ValueError, "between 1 and 4, but one is 0"),
        ([5, 4], ValueError, "between 1 and 4, but one is 5"),
        ([1.5, 2.0], TypeError, "integers"),
    ],
)
def test_bad_lengths(lengths, error, words):
    with pytest.raises(error, match=words):
        seqwgan.GRU(3, 5)(torch.zeros(4, 2, 3), lengths=lengths)


def test_lengths_with_a_packed_sequence():
    with pytest.raises(ValueError, match="its own lengths"):
        seqwgan.GRU(3, 5)(pack_sequence([torch.zeros(4, 3)]), lengths=[4])


@pytest.mark.parametrize("kind", ["lstm", "gru", "tanh"])
@pytest.mark.parametrize(
    ("x", "state"),
    [
        (randn(3), None),
        (randn(2, 4, 2, 3), None),
        (randn(4, 2, 7), None),
        (randn(0, 2, 3), None),
        (randn(4, 2, 3).float(), None),
        (randn(4, 2, 3), randn(1, 3, 5)),
        (randn(4, 2, 3), randn(2, 2, 5)),
        (randn(4, 2, 3), randn(1, 5)),
        (randn(4, 3), randn(1, 1, 5)),
    ],
)
def test_bad_shapes_raise_torch_s_errors(kind, x, state):
    ours, oracle = pair(kind, "cpp", 3, 5)
    states = [] if state is None else [state, state]
    with pytest.raises((ValueError, RuntimeError)) as expected:
        call(oracle, x, states)
    with pytest.raises(expected.type, match=re.escape(str(expected.value))):
        call(ours, x, states)


def test_mismatched_states():
    layer, x, state = seqwgan.LSTM(3, 5), torch.zeros(4, 2, 3), torch.zeros(1, 2, 5)
    with pytest.raises(RuntimeError, match="not the same dtype"):
        layer(x, (state, state.double()))
    with pytest.raises(RuntimeError, match="not at the same device"):
        layer(x, (state, state.to("meta")))
    with pytest.raises(RuntimeError, match="pair"):
        layer(x, state)
    with pytest.raises(RuntimeError, match="Expected hidden"):
        layer(pack_padded_sequence(x, [4, 2]), (state[:, :1], state[:, :1]))


@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_an_empty_batch(kind, backend):
    ours, oracle = pair(kind, backend, 3, 5, 2, bidirectional=True)
    assert_matches(derivatives(ours, randn(4, 0, 3)), derivatives(oracle, randn(4, 0, 3)))


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf, 1e30])
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("kind", ["lstm", "gru", "tanh"])
def test_nan_and_infinity_spread_as_in_torch(kind, dtype, value, backend):
    ours, oracle = pair(kind, backend, 3, 21, dtype=dtype)
    x = randn(4, 3, 3)
    x[2, 1, 0] = value
    actual, expected = (derivatives(layer, x, order=1) for layer in (ours, oracle))
    torch.testing.assert_close(
        actual, expected, equal_nan=True, check_dtype=False, rtol=1e-4, atol=1e-5
    )


def test_relu_passes_nan_on(backend):
    (ours, oracle), x = pair("relu", backend, 3, 5), randn(4, 3, 3)
    x[2, 1, 0] = torch.nan
    torch.testing.assert_close(
        *(derivatives(m, x, order=1) for m in (ours, oracle)), equal_nan=True
    )


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("kind", ["lstm", "gru"])
def test_half_precision(kind, dtype, backend):
    ours, oracle = pair(kind, backend, 3, 16, dtype=dtype)
    x = randn(6, 4, 3).to(dtype)
    actual = derivatives(ours, x, through=["x"])
    assert {value.dtype for value in actual.values()} == {dtype}
    assert_matches(actual, derivatives(oracle, x, through=["x"]), 8 * torch.finfo(dtype).eps)
    assert ours.last_backend == backend


def test_complex_numbers():
    stock = nn.GRU(2, 3, dtype=torch.complex128)
    x = torch.randn(4, 2, 2, dtype=torch.complex128)
    layers = (seqwgan.convert(copy.deepcopy(stock)), stock)
    assert_matches(*(torch.autograd.grad(m(x)[0].abs().sum(), m.weight_hh_l0)[0] for m in layers))


def test_the_meta_device():
    y, _ = seqwgan.LSTM(3, 5, device="meta")(torch.empty(4, 2, 3, device="meta"))
    assert (y.shape, y.device.type) == ((4, 2, 5), "meta")


def test_strided_inputs_states_and_weights(backend):
    ours, oracle = pair("lstm", backend, 3, 5)
    ours.weight_hh_l0.data = ours.weight_hh_l0.data.t().contiguous().t()
    ours.weight_ih_l0.data = ours.weight_ih_l0.data.repeat(1, 2)[:, :3]
    states = [state.expand(1, 6, 5) for state in random_states(ours, 1)]
    for x in (randn(4, 6, 6)[..., ::2], randn(3, 6, 4).permute(2, 1, 0), randn(3).expand(4, 6, 3)):
        assert_matches(derivatives(ours, x, states), derivatives(oracle, x, states))


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
def test_without_autograd(mode, backend):
    (ours, oracle), x = pair("lstm", backend, 3, 70, 2), randn(30, 20, 3)
    with mode():
        assert_matches(call(ours, x), call(oracle, x))
    assert ours.last_backend == backend


def test_an_unknown_backend():
    with pytest.raises(ValueError, match=r"one of auto, cpp.*not 'fast'"):
        seqwgan.LSTM(3, 5, backend="fast")


def test_a_named_backend_runs_or_raises():
    with pytest.raises(seqwgan.BackendUnavailableError, match="on meta"):
        seqwgan.LSTM(3, 5, device="meta", backend="cpp")(torch.empty(4, 2, 3, device="meta"))
