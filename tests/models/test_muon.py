"""Muon steps evenly in all of a matrix's directions, and leaves other weights to Adam."""

import copy

import pytest
import torch
from torch import nn

from seqwgan.models.adam import Adam
from seqwgan.models.muon import Muon, orthogonalised
from tests.training.test_judging import TABLE, trainer_of


@pytest.mark.parametrize("shape", [(5, 9), (3, 9, 5)])
def test_singular_values_come_near_one_and_their_directions_stay(shape):
    left, _, right = torch.linalg.svd(torch.randn(shape), full_matrices=False)
    found = orthogonalised(left * torch.logspace(0, -2, 5) @ right, 1e-5)
    ones = torch.eye(5).expand(*shape[:-2], 5, 5)
    torch.testing.assert_close(left.mT @ found @ right.mT, ones, atol=0.35, rtol=0)


def test_a_gradient_of_mere_rounding_moves_nothing():
    assert orthogonalised(1e-12 * torch.randn(4, 4), 1e-5).abs().max() < 1e-3


def test_it_goes_on_from_adam_and_steps_as_adam_does_for_other_weights():
    def step(optimizer):
        for weight in optimizer.parameters:
            weight.grad = weight.detach().sin()
        optimizer.step()

    weights = [nn.Parameter(torch.randn(4, 6)) for _ in range(2)]
    step(adam := Adam(weights))
    ours = copy.deepcopy(weights)
    (muon := Muon(ours, ours[:1])).load_state_dict(copy.deepcopy(adam.state_dict()))
    before = ours[0].detach().clone()
    step(adam), step(muon)
    assert torch.equal(ours[1], weights[1])
    sizes = torch.linalg.svdvals(ours[0].detach() - before)
    assert 0 < sizes.max() < 2 * sizes.min()


def test_it_gets_every_layer_of_the_generator_and_nothing_else():
    wgan = trainer_of(TABLE.assign(id=TABLE.id // 50)).wgan
    names = {weight: name for name, weight in wgan.generator.named_parameters()}
    kinds = {names[weight].rpartition(".")[2] for weight in wgan.generator_optimizer._matrices}
    assert kinds == {
        "weight_ih_l0",
        "weight_hh_l0",
        "first",
        "second",
        "own",
        "weight",
        "to_levels",
    }
    assert not [w for w in wgan.generator_optimizer._matrices if names[w] == "position.weight"]


def test_a_small_table_of_entities_is_left_to_adam():
    assert type(trainer_of().wgan.generator_optimizer) is Adam
