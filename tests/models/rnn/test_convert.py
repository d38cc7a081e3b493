import copy
import pickle
import warnings

import pytest
import torch
from torch import nn
from torch.nn.utils import parametrizations, parametrize

import seqwgan
from tests.models.rnn.oracle import Critic, assert_matches, converted, gradients, penalty, randn


class Orthogonal(nn.GRU):
    def reset_parameters(self):
        super().reset_parameters()
        nn.init.orthogonal_(self.weight_hh_l0)


class Doubled(nn.LSTM):
    def forward(self, x):
        return 2 * super().forward(x)[0]


def test_parameters_optimiser_mode_and_hooks_are_kept():
    model = Critic(nn.LSTM(3, 5, batch_first=True)).eval()
    parameters, optimizer = list(model.parameters()), torch.optim.SGD(model.parameters(), 1.0)
    before, calls = model.rnn.weight_hh_l0.clone(), []
    hook = model.rnn.register_forward_hook(lambda *_: calls.append(1))

    model = seqwgan.convert(model)
    penalty(model, torch.randn(2, 4, 3)).backward()
    optimizer.step()
    hook.remove()
    model(torch.randn(2, 4, 3))

    assert type(model.rnn) is seqwgan.LSTM
    assert model.rnn.last_backend == "cpp"
    assert all(a is b for a, b in zip(parameters, model.parameters(), strict=True))
    assert not torch.equal(before, model.rnn.weight_hh_l0)
    assert not model.rnn.training
    assert calls == [1]


@pytest.mark.parametrize("name", ["LSTM", "GRU", "RNN"])
def test_a_bare_layer(name):
    assert type(seqwgan.convert(getattr(nn, name)(3, 5))) is getattr(seqwgan, name)


def test_shared_layers_stay_shared_and_ours_keep_their_backend():
    shared, ours = nn.GRU(3, 5), seqwgan.GRU(3, 5, backend="torch")
    model = seqwgan.convert(nn.ModuleList([shared, nn.ModuleDict({"again": shared}), ours]))
    assert model[0] is model[1]["again"]
    assert type(model[0]) is seqwgan.GRU
    assert ours.backend == "torch"


def test_a_subclass_keeps_its_methods_and_pickles(backend):
    ours, oracle = converted(Critic(Orthogonal(3, 5, batch_first=True)), backend)
    x = randn(2, 4, 3)
    for model in (ours, copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))):
        assert isinstance(model.rnn, Orthogonal)
        assert_matches(gradients(penalty(model, x), model), gradients(penalty(oracle, x), oracle))
        assert model.rnn.last_backend == backend


@pytest.mark.parametrize(
    "wrap", [parametrizations.spectral_norm, parametrizations.weight_norm, nn.utils.spectral_norm]
)
def test_normalised_weights(wrap, backend):
    def make():
        torch.manual_seed(0)
        return (
            Critic(wrap(nn.LSTM(3, 5, batch_first=True).double(), "weight_hh_l0")).double().eval()
        )

    ours, oracle, x = seqwgan.convert(make(), backend=backend), make(), randn(2, 4, 3)
    for _ in range(2):
        assert_matches(gradients(penalty(ours, x), ours), gradients(penalty(oracle, x), oracle))
    assert ours.rnn.last_backend == backend
    if parametrize.is_parametrized(ours.rnn):
        parametrize.remove_parametrizations(ours.rnn, "weight_hh_l0")
        assert type(ours.rnn) is seqwgan.LSTM


@pytest.mark.filterwarnings("ignore:.*torch.jit.*deprecated")
def test_one_warning_names_what_was_left_alone():
    taken = nn.GRU(3, 5)
    taken.backend = "theirs"
    scripted = torch.jit.script(nn.GRU(3, 5))
    model = nn.ModuleDict({"a": Doubled(3, 5), "b": taken, "c": scripted, "d": nn.GRU(3, 5)})
    with pytest.warns(UserWarning, match="left these alone") as caught:
        seqwgan.convert(model)
    (message,) = (str(warning.message) for warning in caught)
    assert "a (Doubled) has its own forward" in message
    assert "b (GRU) has an attribute `backend`" in message
    assert "is TorchScript" in message
    assert [type(model[key]) for key in "abd"] == [Doubled, nn.GRU, seqwgan.GRU]


@pytest.mark.parametrize("cell", [nn.LSTMCell, nn.GRUCell, nn.RNNCell])
def test_cells_are_named_with_the_reason(cell):
    reason = rf"step \({cell.__name__}\) is a single step"
    with pytest.warns(UserWarning, match=f"converted nothing.*{reason}"):
        seqwgan.convert(nn.ModuleDict({"step": cell(3, 5)}))
    with pytest.warns(UserWarning, match=f"convert left these alone: {reason}"):
        seqwgan.convert(nn.ModuleDict({"step": cell(3, 5), "rnn": nn.GRU(3, 5)}))


def test_a_model_with_no_recurrent_submodule_is_reported():
    model = nn.Linear(3, 5)
    model.hidden_away = [nn.LSTM(3, 5)]
    with pytest.warns(UserWarning, match="converted nothing: Linear has no .* plain list"):
        seqwgan.convert(model)


def test_converting_twice_is_silent():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert type(seqwgan.convert(seqwgan.convert(nn.LSTM(3, 5)))) is seqwgan.LSTM


def test_bad_arguments_change_nothing():
    layer = nn.LSTM(3, 5)
    with pytest.raises(TypeError, match="not list"):
        seqwgan.convert([layer])
    with pytest.raises(ValueError, match="backend must be"):
        seqwgan.convert(layer, backend="fast")
    assert type(layer) is nn.LSTM
