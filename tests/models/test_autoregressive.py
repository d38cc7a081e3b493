"""The autoregressive generator: its likelihood, and that it draws what that describes."""

import dataclasses
import functools
import itertools

import numpy as np
import pytest
import torch
from torch.utils import _pytree as pytree

import seqwgan
from seqwgan.data.profile import Policy
from seqwgan.data.profile.codecs import fit_codecs
from seqwgan.data.schema.codec import decode, encode
from seqwgan.data.spans import equal_spans
from seqwgan.models.autoregressive.generator import AutoregressiveGenerator, Segments
from seqwgan.models.autoregressive.grid import Grid
from seqwgan.models.autoregressive.regression import Regression
from seqwgan.models.blocks import Body, Conditions
from tests.data.tables.matrices import schema_of
from tests.models.codecs import category, number

NAN = float("nan")
PLAIN = number()


def generator_of(codecs, cell="lstm", classes=0, longest=None, positions=0):
    body, conditions = Body(cell, "torch", 6, 1, 8, 0), Conditions(classes, 2, longest, positions)
    generator = AutoregressiveGenerator(body, conditions, codecs).requires_grad_(False)
    for weight in generator.parameters():
        weight += 0.1 * torch.randn_like(weight)
    for regression in (part for part in generator.modules() if isinstance(part, Regression)):
        regression.slopes[1:, 0], regression.errors[:, 1:] = 0.3, 100
    return generator


def codecs_of(x):
    values, spans = x.reshape(-1, x.shape[2]), equal_spans(np.zeros(len(x), int), x.shape[1])
    schema = schema_of(values, spans, list("abcdefgh"[: x.shape[2]]))
    return fit_codecs(values, Policy(spans), schema, is_whole=True)


def test_rows_are_drawn_as_often_as_their_likelihood_says():
    whole = functools.partial(number, precision=1.0, low=0.0, high=2.0)
    codecs = [
        whole(masses=[0.0], blanks=True),
        category(2, blanks=True),
        whole(at_least=[0], lattice=[0, 1, 2], borders=[-9, 0.2, 1.7, 9]),
    ]
    generator, start = generator_of(codecs), torch.tensor([[[1.0, 0.0, 2.0]]])
    options = itertools.product([0, 1, 2, NAN], [0, 1, NAN], [0, 1, 2])
    rows = torch.tensor([row for row in options if not row[0] > row[2]])[:, None]
    noise, pairs = torch.randn(40_000, 1, 6), torch.cat((start.expand_as(rows), rows), 1)
    history = Segments(start.expand(len(noise), -1, -1), None, None)
    for drawn, log_probs in (
        (generator(noise, None, None), generator.first_log_prob(Segments(rows, None, None)).sum(0)),
        (generator.continued(history, noise), generator.next_log_prob(Segments(pairs, None, None))),
    ):
        matches = torch.isclose(drawn, rows[:, 0], atol=1e-4, equal_nan=True).all(2)
        assert matches.any(1).all()
        assert log_probs.exp().sum() == pytest.approx(1, abs=1e-4)
        torch.testing.assert_close(
            matches.float().mean(0), log_probs.exp().flatten(), atol=0.008, rtol=0
        )


def test_a_first_row_that_starts_at_its_least_scale_can_widen():
    body, conditions = Body("lstm", "torch", 6, 1, 8, 0), Conditions(0, 2, None, 4)
    generator = AutoregressiveGenerator(body, conditions, [PLAIN])
    generator.first.numbers.hide_records(100)
    generator.first.numbers.regression.errors.fill_(2)
    generator.first_log_prob(Segments(torch.full((1, 1, 1), 9.0), None, None)).sum().backward()
    assert generator.first.effects.shortcut.grad[2].any()


def test_a_ramp_goes_on_as_often_as_its_likelihood_says():
    generator = generator_of([number(has_ramps=True), PLAIN])
    past = torch.tensor([[[0.1, 0.1], [0.35, 0.35]]])
    drawn = generator.continued(
        Segments(past.expand(20_000, -1, -1), None, None), torch.randn(20_000, 1, 4)
    )
    shares = ((drawn[:, 0] - 0.6).abs() < 1e-6).float().mean(0)
    ramp = Segments(torch.cat((past, torch.full((1, 1, 2), 0.6)), 1), None, None)
    chances = generator.next.log_prob(*generator.teacher_forced(ramp))[:, -1].exp()
    assert shares[0] > 0.05
    torch.testing.assert_close(shares, chances, atol=0.02, rtol=0)
    assert shares[1] < 0.001


def test_ramps_and_walls_are_found_only_where_they_are():
    rng, time = np.random.default_rng(0), np.arange(3000)
    columns = {
        "interpolated": np.interp(time / 4, time, rng.normal(size=3000)),
        "uniform": rng.uniform(-5, 5, 3000),
        "wave": np.sin(time / 7),
        "normal": rng.normal(size=3000),
        "counts": rng.choice([-1, 1], 3000).cumsum(),
        "plateau": np.minimum(time, 1000) + rng.normal(size=3000),
    }
    codecs = dict(zip(columns, codecs_of(np.stack([*columns.values()], 1)[None]), strict=True))
    assert [name for name, codec in codecs.items() if codec.has_ramps] == ["interpolated"]
    limits = {name: c.decode(torch.tensor(c.limits)).numpy() for name, c in codecs.items()}
    walls = {k: x for k, x in limits.items() if np.ptp(x) < 1.3 * np.ptp(columns[k])}
    assert walls == {
        "uniform": pytest.approx([-5, 5], abs=0.05),
        "wave": pytest.approx([-1.09, 1.09], abs=0.02),  # a step beyond, as it keeps its direction
    }


def test_a_new_sequence_on_a_log_scale_stays_near_the_record():
    rng = np.random.default_rng(0)
    rain = (rng.lognormal(-3, 1.2, (1, 9000, 1)) * (rng.random((1, 9000, 1)) < 0.07)).round(2)
    generator = generator_of(codecs_of(rain))
    generator.next.numbers.bias[:, -8:] = 3  # very wide components
    drawn = decode(generator.codecs, generator(torch.randn(500, 24, 2), None, None))
    assert drawn.max() == pytest.approx(2 * np.sort(rain, None)[-3], rel=0.1)


@pytest.mark.parametrize("series", [1, 400])
def test_limits_leave_every_common_value_of_a_rounded_column_within_reach(series):
    x = np.random.default_rng(0).uniform(3, 33, (series, 4000 // series, 1)).round(1)
    (codec,) = codecs_of(x)
    line = torch.linspace(*codec.limits, 50_000).view(1, 1, -1)
    reached = codec.decode(Grid([codec]).rounded(line, 0).double()).round(decimals=1).unique()
    assert np.isin(x, reached).mean() > 0.99
    assert x.min() <= reached.min() < reached.max() <= x.max()


def test_a_drift_moves_a_number_the_less_the_surer_the_model_is_of_it():
    def moved(log_scale):
        body, conditions = Body("lstm", "torch", 6, 1, 8, 0), Conditions(0, 2, None, 0)
        generator = AutoregressiveGenerator(body, conditions, [PLAIN], 1).requires_grad_(False)
        numbers, noise = generator.next.numbers, torch.randn(500, 2, 3)
        numbers.bias[:, -8:], numbers.regression.errors[:, 1:] = log_scale, 100
        numbers.second.errors[:, 1:] = 100
        before = generator(noise, None, None)
        numbers.drifts[:, -1] = 0.2
        return (generator(noise, None, None) - before)[:, 1].mean()

    assert moved(-1) / moved(-3) == pytest.approx(np.e**2, rel=0.25)


def test_no_column_sees_itself_or_a_later_one():
    """There are enough columns for several groups, and more than a column has as neighbours."""
    generator, x = generator_of([category(2)] * 3 + [PLAIN] * 42), torch.rand(2, 3, 45).round()

    def predicted(x):
        _, (logits, mixture, _) = generator.teacher_forced(Segments(x, None, None))
        return [*logits[..., -2:], *mixture.means[..., -2:]]

    before = predicted(x)
    for column in (0, 2, 3, 10, 11, 43):
        other = x.clone()
        other[:, -1, column] = 1 - x[:, -1, column]
        same = [torch.equal(*pair) for pair in zip(before, predicted(other), strict=True)]
        assert all(same[: column + 1])
        assert not same[column + 1]


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_a_continuation_is_the_rest_of_the_same_roll_out(cell):
    codecs = [number(blanks=True), category(3, static=True), PLAIN]
    generator = generator_of(codecs, cell, classes=2, longest=7, positions=7).double()
    noise, labels, lengths = torch.randn(9, 7, 6).double(), torch.arange(9) % 2, torch.full((9,), 7)
    x = generator(noise, labels, lengths)
    assert x.isnan().any()
    assert (x[..., 1] == x[:, :1, 1]).all()
    for known in (1, 2, 5):
        rest = generator.continued(Segments(x[:, :known], labels, lengths), noise[:, known:])
        torch.testing.assert_close(rest, x[:, known:], equal_nan=True)


def test_each_column_gets_the_scale_that_suits_it():
    rng = np.random.default_rng(0)
    noise = rng.normal(size=(4, 60, 30))
    price, level = np.exp(noise[0].cumsum(1) / 50 + rng.normal(size=(60, 1))), noise[1].cumsum(1)
    knots = (np.abs(noise[2]) * 9).round() * 1.852 + np.abs(noise[2] * 9).round() ** 0.5
    x = np.stack((price, price * (1 + np.abs(noise[3]) / 100), level, knots), 2)
    price, high, level, knots = codecs = codecs_of(x)
    assert (price.center, high.at_least, high.width) == (0, [0], price.width)
    assert price.width < 0.01 < 1000 < level.width
    assert 10 < len(knots.lattice) < 30
    assert not level.lattice
    np.testing.assert_allclose(decode(codecs, encode(codecs, torch.tensor(x))), x, 1e-5, 1e-5)


def test_only_a_bound_that_values_rest_on_stops_the_roll_out():
    shares = np.random.default_rng(0).uniform(0.01, 1, (400, 10, 2)).round(4)
    shares[0, 0], shares[::4, 3, 1] = 0, 0
    rarely, often = codecs_of(shares)
    assert rarely.bounds[0] is None
    assert often.decode(torch.tensor(often.bounds[0], dtype=torch.float64)) == 0


def test_the_codecs_hold_no_value_of_one_record():
    x = np.random.default_rng(0).normal(size=(40, 10, 2)).round(6)
    x[3, 4, 0], x[..., 1] = 987.654321, np.abs(x[:, :1, 1]) + 20
    for column, codec in enumerate(codecs_of(x)):
        leaves = pytree.tree_leaves(dataclasses.asdict(codec))
        stored = np.array([value for value in leaves if isinstance(value, float)])
        stored = np.append(stored, codec.decode(torch.tensor(stored)))
        assert not np.isclose(x[..., column, None], stored, rtol=1e-9, atol=0).any()


@pytest.mark.broad
@pytest.mark.parametrize(("series", "is_widened"), [(1, False), (9, False), (10, True)])
def test_components_are_kept_wide_only_where_there_are_entities_to_hide(series, is_widened):
    walks = np.random.default_rng(0).normal(size=(series, 200, 2)).cumsum(1)
    sampler = seqwgan.fit(walks, {"train.steps": 1, "eval.every": 0}, window=8, holdout=0)
    generator = sampler._synthesizer.generator
    for numbers in (generator.first.numbers, generator.next.numbers):
        assert (numbers.least_scales() > numbers.margins()).all() == is_widened
