"""torch.nn in float64 is the truth that every backend is held to."""

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import seqwgan

KINDS = {
    "lstm": ("LSTM", {}),
    "gru": ("GRU", {}),
    "tanh": ("RNN", {}),
    "relu": ("RNN", {"nonlinearity": "relu"}),
}
TOLERANCE = {torch.float64: 1e-10, torch.float32: 1e-4}


def pair(kind, backend, *sizes, dtype=torch.float64, **options):
    """Our layer, and a float64 torch.nn one with exactly its weights."""
    name, fixed = KINDS[kind]
    ours = getattr(seqwgan, name)(*sizes, backend=backend, dtype=dtype, **fixed, **options)
    oracle = getattr(nn, name)(*sizes, dtype=torch.float64, **fixed, **options)
    oracle.load_state_dict(ours.state_dict())
    return ours, oracle


def randn(*shape):
    """float64 values that float32 holds exactly."""
    return torch.randn(shape).double()


def random_states(layer, *batch):
    count = layer.num_layers * (1 + layer.bidirectional)
    widths = [layer.proj_size or layer.hidden_size, layer.hidden_size][: 1 + (layer.mode == "LSTM")]
    return [randn(count, *batch, width) for width in widths]


def call(layer, x, states=(), lengths=None, packed=False):
    """The outputs by name. torch.nn layers get lengths by packing."""
    hx = None if not states else tuple(states) if layer.mode == "LSTM" else states[0]
    if lengths is None:
        y, final = layer(x, hx)
    elif packed or not hasattr(layer, "backend"):
        ordered = lengths == sorted(lengths, reverse=True)
        y, final = layer(pack_padded_sequence(x, lengths, layer.batch_first, ordered), hx)
        y, _ = pad_packed_sequence(y, layer.batch_first, total_length=x.shape[layer.batch_first])
    else:
        y, final = layer(x, hx, lengths=lengths)
    return dict(zip("yhc", (y, *final) if layer.mode == "LSTM" else (y, final), strict=False))


def scalar(tensors):
    """A smooth function of all the values, which weighs each one differently."""
    total = 0
    for tensor in tensors:
        phase = torch.arange(tensor.numel(), device=tensor.device).view(tensor.shape) % 7
        total = total + (tensor + phase).sin().sum()
    return total


def derivatives(layer, x, states=(), order=2, through=None, **options):
    """The outputs, and gradients of each order for the input, the states and every parameter.

    Each order differentiates a function of the outputs and of the gradients before it: of all of
    them, or of those that `through` names.
    """
    dtype = layer.weight_ih_l0.dtype
    given = {"x": x, **dict(zip(("h0", "c0"), states, strict=False))}
    leaves = {name: value.detach().to(dtype).requires_grad_() for name, value in given.items()}
    outputs = call(layer, leaves["x"], list(leaves.values())[1:], **options)
    leaves |= {name: value for name, value in layer.named_parameters() if value.requires_grad}
    results, loss = dict(outputs), scalar(outputs.values())
    for level in range(1, order + 1):
        names = leaves if level == order or through is None else through
        grads = torch.autograd.grad(loss, [leaves[n] for n in names], create_graph=level < order)
        results |= {f"order {level}: {n}": grad for n, grad in zip(names, grads, strict=True)}
        loss = scalar(outputs.values()) + sum(grad.square().mean() for grad in grads)
    return results


def assert_matches(actual, expected, tolerance=TOLERANCE[torch.float64]):
    """Each tensor's error, relative to that tensor's own norm."""
    if not isinstance(expected, dict):
        actual, expected = {"value": actual}, {"value": expected}
    assert actual.keys() == expected.keys()
    for name, truth in expected.items():
        assert actual[name].shape == truth.shape, name
        error = (actual[name].to(truth.dtype) - truth).norm()
        assert error <= tolerance * truth.norm(), f"{name}: {error:.2e} of {truth.norm():.2e}"
