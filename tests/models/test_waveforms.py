"""Whole signals get the direct generator, and come out in the form that they went in."""

import numpy as np
import onnxruntime
import pytest
import torch

import seqwgan
from seqwgan import _signals
from seqwgan._config.presets import load_config
from seqwgan._evaluation.reference import Reference
from seqwgan._evaluation.sets import SequenceSet
from seqwgan._evaluation.training_score import SummaryScorer
from seqwgan._training.trainer import Trainer
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import load_data
from seqwgan.data.profile import Profile
from seqwgan.models.registry import choose_family
from tests.commands import assert_same_state, config_of, metrics
from tests.own_code import WALKS, Critic, LeastSquares, fit

STEPS = 60


def bumps(count=40, seed=0, steps=STEPS):
    """A bump that is early in class 0, and late in class 1."""
    rng, labels = np.random.default_rng(seed), np.arange(count) % 2
    centers = rng.normal(0.3 + 0.4 * labels, 0.04)[:, None]
    x = np.exp(-(((np.linspace(0, 1, steps) - centers) / 0.08) ** 2)) * rng.uniform(
        2, 3, (count, 1)
    )
    return (x + rng.normal(0, 0.02, x.shape))[..., None], labels


def standardised(x, ddof=0):
    return (x - x.mean(1, keepdims=True)) / x.std(1, ddof=ddof, keepdims=True)


def padded(x):
    lengths = np.random.default_rng(0).integers(40, 56, len(x))
    live = (np.arange(STEPS) < lengths[:, None])[..., None]
    x = np.where(live, x, np.nan)
    x -= np.nanmin(x, 1, keepdims=True)
    return np.nan_to_num(x / np.nanmax(x, 1, keepdims=True)).round(4)


def loaded(x, labels=None, **keys):
    config = load_config("file", keys)
    return config, load_data(config, InMemory(x, labels))


def keys_of(data):
    return {rule.kind for rule in data.spec.schema.rules}


@pytest.mark.parametrize(
    ("x", "labels", "keys", "why"),
    [
        (bumps()[0], None, {}, "of 60 steps"),
        (standardised(bumps(steps=24)[0]), None, {}, "normalised"),
        (*bumps(steps=24), {}, "in classes"),
        (bumps(steps=24)[0], None, {}, None),
        (np.c_[bumps()[0].clip(0), np.full((40, STEPS, 1), 7)], bumps()[1], {}, "of 60 steps"),
        ((3 * bumps()[0]).round(), bumps()[1], {}, "of 60 steps"),
        (bumps()[0], None, {"data.window": 50}, None),
        (bumps(6)[0], None, {}, None),
        (bumps()[0].clip(0.1).round(2) - 0.1, None, {}, None),
    ],
)
def test_auto_chooses_by_the_data_and_says_why(x, labels, keys, why):
    config, data = loaded(x, labels, **keys)
    chosen, notes = choose_family(config, data.spec)
    assert chosen.model.generator.kind == ("direct" if why else "autoregressive")
    assert (why or "") in " ".join(notes)
    assert bool(notes) == bool(why)


@pytest.mark.broad
@pytest.mark.parametrize("kind", ["direct", "autoregressive"])
@pytest.mark.parametrize("ddof", [0, 1])
def test_standardised_signals_come_out_so(kind, ddof):
    x = np.concatenate((standardised(bumps()[0], ddof), bumps(seed=1)[0]), 2)
    new = fit(x, {"model.generator.kind": kind}).sample(20, seed=0).x
    np.testing.assert_allclose(new[..., 0], standardised(new[..., 0], ddof), atol=1e-9)
    assert new[..., 1].std(1).std() > 0.01


def test_scaled_and_padded_signals_come_out_so():
    x = padded(bumps()[0])
    new = fit(x).sample(200, seed=0).x[..., 0]
    lengths = STEPS - (new[:, ::-1] != 0).argmax(1)
    assert 39 <= lengths.min() < 43 < 52 < lengths.max() <= 55
    assert (new.max(1) == 1).all()
    assert (new == new.round(4)).all()
    assert np.mean([(row[:n] == 0).sum() for row, n in zip(new, lengths, strict=True)]) < 1.5


def test_rules_of_signals_are_found_only_where_all_keep_them():
    x = bumps()[0]
    assert keys_of(loaded(padded(x))[1]) == {"padded", "scaled"}
    assert keys_of(loaded(x)[1]) == set()
    assert keys_of(loaded((3 * x).clip(-0.01, 4).round(3))[1]) == set()  # a sensor that saturates
    assert keys_of(loaded(np.r_[standardised(x), x[:5]], **{"data.holdout": 0})[1]) == set()


def test_ten_standardised_signals_are_enough():
    assert keys_of(loaded(standardised(bumps(10)[0]))[1]) == {"standardised"}


def test_a_clipped_and_a_constant_channel_come_out_so():
    x, labels = bumps()
    new = fit(np.c_[x.clip(0.01, 1.7), np.full(x.shape, 7)], labels=labels).sample(50, seed=0).x
    assert (new[..., 0].min(), new[..., 0].max()) == pytest.approx((0.01, 1.7))
    assert (new[..., 1] == 7).all()


def test_a_scarce_class_has_its_own_mean_signal_unless_that_is_one_recording():
    (x, _), (some, own) = bumps(9000), bumps(20, 1)
    rare, labels = -some[own == 1], np.repeat([0, 1, 2], (9000, 10, 10))
    _, data = loaded(np.r_[x, rare, x[[1] * 10] ** 2], labels)
    means = Profile(data).signals()["means"][:, 0]
    assert np.corrcoef(means[1], rare.mean(0)[:, 0])[0, 1] > 0.95
    assert means[2].max() < 1  # the recording has a peak of over 4


def test_a_short_class_keeps_its_signals_but_not_a_lone_long_one():
    lengths = np.r_[[30] * 30, 12, 15, 17, 20, 29, 30, 30, 30, 62, 140]
    x, labels = np.random.default_rng(0).normal(size=(40, 140, 1)), np.repeat([0, 1, 2], (30, 5, 5))
    config = load_config("file", {"data.holdout": 0, "data.confidential": True})
    spec = load_data(config, InMemory(x, labels, lengths)).spec
    assert (spec.class_counts[1], spec.steps) == (5, 30)


@pytest.mark.broad
def test_evaluate_names_samples_that_are_not_standardised():
    x = standardised(bumps()[0])
    found = seqwgan.evaluate(fit(x), data=x, samples=1.1 * standardised(bumps(seed=1)[0]), judges=0)
    assert [each["kind"] for each in found["validity"]["broken_rules"]] == ["standardised"]


def test_a_signal_does_not_depend_on_how_far_its_batch_is_padded():
    x, labels = bumps()
    generator = fit(x, labels=labels, lengths=np.arange(40) % 20 + 41)._synthesizer.generator
    noise, labels, lengths = (
        torch.randn(3, STEPS, 9),
        torch.tensor([0, 1, 0]),
        torch.tensor([45, 41, 50]),
    )
    whole = generator(noise, labels, lengths)
    torch.testing.assert_close(generator(noise[:, :50], labels, lengths), whole[:, :50])
    assert not whole[1, 41:].any()


def test_any_length_can_be_asked_for():
    sampler = fit(standardised(bumps()[0]))
    with pytest.warns(UserWarning, match="trained on 60"):
        long = sampler.sample(2, length=90).x
    for x in (long, sampler.sample(2, length=9).x):
        np.testing.assert_allclose(x, standardised(x), atol=1e-9)


@pytest.mark.parametrize("shape", [(30, 1, 2), (30, 2, 1), (30, 5, 70)])
def test_odd_shapes_train(shape):
    x = np.random.default_rng(0).normal(size=shape)
    new = fit(x, {"model.generator.kind": "direct"}).sample(4).x
    assert new.shape[1:] == shape[1:]
    assert np.isfinite(new).all()


def test_the_filter_has_the_gradient_of_its_own_values():
    x, gains = torch.randn(2, 3, 7).double().requires_grad_(), torch.rand(2, 3, 8).double()
    assert torch.autograd.gradcheck(lambda x: _signals.filtered(x, gains), x)
    torch.testing.assert_close(_signals.filtered(x, torch.ones(8)), x)


def test_a_resumed_run_equals_an_unbroken_one():
    x, labels = bumps()
    settings = {"optim.decay_fraction": 0, "log.every": 1, "eval.every": 2}
    fit(padded(x), settings, labels=labels, run_dir="whole")
    fit(padded(x), settings | {"train.steps": 2}, labels=labels, run_dir="parts")
    seqwgan.fit(padded(x), {"resume": "parts", "train.steps": 4}, labels=labels)
    assert_same_state("whole", "parts")
    assert metrics("whole") == metrics("parts")


@pytest.mark.parametrize("form", [padded, standardised])
def test_the_graph_gives_the_sampler_s_values(form):
    x, labels = bumps()
    seqwgan.export(sampler := fit(form(np.c_[x, -x[::-1]]), labels=labels), "model.onnx")
    noise, labels = np.random.default_rng(0).standard_normal((5, STEPS, 10), np.float32), labels[:5]
    (found,) = onnxruntime.InferenceSession("model.onnx").run(
        ["x"], {"noise": noise, "labels": labels}
    )
    np.testing.assert_allclose(found, sampler.from_noise(noise, labels), atol=2e-3)


def test_an_own_critic_reads_the_columns():
    shapes = []

    def critic(spec):
        shapes.append((spec.steps, spec.features))
        return Critic(spec)

    fit(bumps()[0], critic=critic, loss=LeastSquares)
    assert shapes == [(STEPS, 1)]


def test_a_path_between_two_codes_has_small_steps():
    x, labels = bumps()
    sampler = fit(x, labels=labels)
    path = sampler.interpolate(30, label=1, seed=0)
    assert path.labels.tolist() == [1] * 30
    assert np.abs(np.diff(path.x, axis=0)).mean() < 0.1 * np.abs(path.x[0] - path.x[-1]).mean()
    np.testing.assert_array_equal(sampler.interpolate(2, 1, 0).x.round(4), path.x[[0, -1]].round(4))
    with pytest.raises(ValueError, match="no latent code"):
        fit(WALKS).interpolate(5)


def test_a_key_of_the_old_guides_says_that_it_has_gone():
    with pytest.raises(ValueError, match="anchors has gone"):
        fit(config={"model.generator.anchors": 4})


def test_the_score_ranks_fresh_signals_before_every_fault():
    config, data = loaded(*bumps())
    score, (x, labels) = SummaryScorer(Reference.of(data, config.data), 400), bumps(400, 1)
    jitter, copies = np.random.default_rng(0).normal(size=x.shape), np.tile(bumps()[0], (10, 1, 1))
    cases = [(x, labels), (x + 0.03 * jitter, labels), (x + 0.1 * jitter, labels), (x, 1 - labels)]
    scores = [
        score(SequenceSet(torch.tensor(x), torch.tensor(y), torch.full((400,), STEPS)))
        for x, y in (*cases, (copies, labels))
    ]
    assert scores[:3] == sorted(scores[:3])
    assert min(scores[3:]) > scores[1]


@pytest.mark.slow
def test_evaluate_fails_samples_that_ignore_their_label():
    (x, labels), (new, own) = bumps(), bumps(200, 1)
    sampler = fit(x, labels=labels)

    def faults(labels_of_samples):
        np.savez("new.npz", x=new, labels=labels_of_samples)
        np.savez("data.npz", x=x, labels=labels)
        found = seqwgan.evaluate(sampler, data="data.npz", samples="new.npz", judges=0)
        return [text for text in found["warnings"] if text.startswith("Labels")]

    assert faults(own) == []
    assert "for the label '1'" in faults(np.random.default_rng(0).permutation(own))[0]


@pytest.mark.slow
def test_evaluate_says_what_samples_do_for_a_scarce_class():
    def noisy(count, seed):
        x, labels = bumps(count, seed)
        return x + np.random.default_rng(seed).normal(0, 3, x.shape), labels

    (x, labels), kept = noisy(200, 0), (np.arange(200) % 2 == 0) | (np.arange(200) < 16)
    for name, (values, own) in {
        "data": (x[kept], labels[kept]),
        "new": noisy(400, 1),
        "test": noisy(200, 2),
    }.items():
        np.savez(name, x=values, labels=own)
    sampler = fit("data.npz", holdout=0)
    found = seqwgan.evaluate(sampler, samples="new.npz", test="test.npz", judges=0)
    common, scarce = found["analyses"]["augmentation"]
    assert (scarce["real"], scarce["added"], scarce["tested"], common["added"]) == (
        8,
        192,
        100,
        100,
    )
    accuracy = scarce["accuracy"]
    assert accuracy["samples"] > max(accuracy["alone"], accuracy["jitter"]) + 0.2
    assert (
        "with jittered copies" in (sampler.run_dir / "evaluation/new.npz/report.html").read_text()
    )


@pytest.mark.slow
def test_a_short_run_learns_each_class_s_shape_and_texture():
    x, labels = bumps()
    sampler = seqwgan.fit(
        x, {"train.steps": 400, "eval.every": 0, "log.samples_every": 0}, labels=labels
    )
    new = sampler.sample(300, label=1, seed=0).x[..., 0]
    peaks = new.argmax(1) / (STEPS - 1)
    assert (peaks.mean(), peaks.std()) == pytest.approx((0.7, 0.04), abs=0.02)
    assert new.max(1).mean() == pytest.approx(2.5, abs=0.25)
    assert np.diff(new[:, :20]).std() == pytest.approx(0.02 * 2**0.5, rel=0.3)


def test_signals_of_three_steps_give_no_wild_gradients():
    """Their changes are all alike, so their correlation would be that of rounding errors."""
    rng, config = (
        np.random.default_rng(1),
        config_of("experiment=smoke", "data=file", "model.generator.kind=direct"),
    )
    memory = InMemory(rng.normal(size=(90, 20, 2)).cumsum(1), None, rng.integers(3, 21, 90))
    own = Trainer(config, load_data(config, memory), torch.device("cpu"))
    for _ in range(8):
        own.train_step()
        assert torch.nn.utils.get_total_norm([x.grad for x in own.wgan.generator.parameters()]) < 50
