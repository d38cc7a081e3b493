"""The roll-out's kernel against the plain torch version, given the same noise."""

import functools
import pickle

import numpy as np
import pytest
import torch

import seqwgan
from seqwgan.data.schema import Codec, Column, Timeline, TimeScale
from seqwgan.data.schema.time.opening_hours import OpeningHours
from seqwgan.data.spec import Batch
from seqwgan.models.autoregressive.clock import UnevenClock
from seqwgan.models.autoregressive.generator import AutoregressiveGenerator, Segments
from seqwgan.models.autoregressive.native import binding
from seqwgan.models.autoregressive.native.binding import NativeRollOut, fastest_roll_out
from seqwgan.models.autoregressive.regression import Regression
from seqwgan.models.autoregressive.roll_out import RollOutInputs
from seqwgan.models.blocks import Body, Conditions
from seqwgan.models.length_groups import by_length
from tests.data.tables import processes
from tests.models.codecs import category, number

plain = functools.partial(number, step=0.3)
CODECS = [
    plain(precision=0.25, offset=0.05, low=-1.0, masses=[0.0, 0.5], blanks=True),
    category(3, blanks=True),
    plain(at_least=[0], lattice=[-1, 0, 1], borders=[-2, -0.2, 0.7, 1.5]),
    plain(static=True, blanks=True),
    category(2, static=True),
    plain(direction=1, blanks=True, high=3.0),
    plain(direction=-1, at_most=[5], step=0.01, usual_range=[0, 0.5]),
    plain(period=360.0),
    plain(limits=[-0.5, 0.8], has_ramps=True),
    category(300),
]
QUICK = {"experiment": "smoke", "train.steps": 2, "eval.every": 0, "log.samples_every": 0}


def shaken(generator):
    for weight in generator.requires_grad_(False).parameters():
        weight += 0.1 * torch.randn_like(weight)
    return generator


def generator_of(codecs=CODECS, cell="lstm", layers=1, hidden=19, dtype=torch.float64, drivers=2):
    body, conditions = Body(cell, "auto", hidden, layers, 8, 0), Conditions(3, 2, 9, 9)
    generator = shaken(AutoregressiveGenerator(body, conditions, codecs, drivers).to(dtype))
    for regression in (part for part in generator.modules() if isinstance(part, Regression)):
        count, width = regression.slopes.shape
        regression.slopes.copy_((0.05 * torch.randn(count, width)).tril(width - count - 1))
        regression.intercept.normal_(0, 0.1)
        regression.errors.copy_(torch.rand(count, 3, 1) + torch.tensor([[0.1], [1], [1]]))
    generator.next.numbers.drifts.normal_()
    generator.next.numbers.corrections.fill_(0.3)
    generator.next.numbers.bandwidth.fill_(0.25)
    return generator


def native_of(generator):
    native = fastest_roll_out(generator)
    assert isinstance(native, NativeRollOut)
    return native


def inputs_for(generator, count):
    noise = torch.randn(
        count, 9, 2 * len(generator.codecs) + generator.drivers, dtype=generator.next.shortcut.dtype
    )
    return noise, torch.randint(3, (count,)), torch.randint(1, 10, (count,))


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=1e-7, equal_nan=True)


@pytest.mark.parametrize("count", [1, 101])
@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"cell": "gru", "layers": 2},
        {"layers": 2, "hidden": 32},
        {"codecs": [plain()] * 42},
        {"codecs": [category(4)]},
    ],
)
def test_new_sequences_agree(arguments, count):
    generator = generator_of(**arguments)
    inputs = inputs_for(generator, count)
    inputs[2][0] = 9
    assert_same(generator(*inputs, roll_out=native_of(generator)), generator(*inputs))


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_scenarios_agree(cell):
    generator = generator_of(cell=cell, layers=2)
    noise, labels, _ = inputs_for(generator, 60)
    lengths, forced = torch.full((60,), 9), torch.full((5, len(CODECS)), torch.nan).double()
    forced[:, 7], forced[1:3, 1] = torch.tensor([1.9, -1.9, 0, 1, -1.5]), 2
    past = torch.cat((generator(noise, labels, lengths), noise[..., -2:]), -1)[:, :4]
    arguments = Segments(past, labels, lengths), noise[:, 4:], forced, None
    assert_same(
        generator.continued(*arguments, native_of(generator)), generator.continued(*arguments)
    )


def week(seed, slots):
    """Shares of its slots, of which half are closed."""
    shares = np.random.default_rng(seed).uniform(-1, 1, slots).clip(min=0)
    return (shares / shares.sum()).tolist()


OFFICE = OpeningHours(week(0, 168), week(1, 168), 300, 60, week(2, 168), week(3, 168))
CLOCKS = {  # the scale, the opening hours, the usual gap, and the first time
    "always": (TimeScale("date", decimals=3), None, 9e3, 1.7e9),
    "zone": (TimeScale("date", zone="Australia/Lord_Howe"), None, 4e6, 1.7e9),
    "office": (TimeScale("date", zone="Europe/Berlin"), OFFICE, 4e4, 1_711_700_160),
    "further than planned": (TimeScale("date", zone="America/New_York"), OFFICE, 4e7, -3e8),
    "days": (
        TimeScale("date", "day", time_of_day=3e4),
        OpeningHours(week(0, 7), week(1, 7), 1, 0),
        6,
        19_000,
    ),
}


@pytest.mark.parametrize("kind", ["plain", "discrete", "angle"])
@pytest.mark.parametrize("name", CLOCKS)
def test_uneven_times_agree_and_take_one_call(name, kind, monkeypatch):
    scale, hours, usual, first = CLOCKS[name]
    timeline = Timeline(scale, None, cycles=["day", "week", "year"], hours=hours)
    masses = [0.0, usual, 3.0 * usual] if kind == "discrete" else [0.0]
    column = Column("", "gap", low=0.0, masses=masses, discrete=kind == "discrete")
    column = Column("", "gap", period=2.0 * usual, step=1.0) if kind == "angle" else column
    gap = Codec(column, center=usual, width=usual, limits=[-2, 2])
    generator = generator_of([plain(), gap], drivers=23)
    (noise, labels, _), native, calls = inputs_for(generator, 70), native_of(generator), []
    run = native._run
    monkeypatch.setattr(native, "_run", lambda *given: calls.append(1) or run(*given))

    def rolled_out(roll_out):
        ticks, rng = np.full((70, 9), float(first)), np.random.default_rng(0)
        clock = UnevenClock(timeline, 1, gap, 0.0, ticks, 1, 2, np.arange(70) % 9, rng)
        x = generator(noise, labels, torch.full((70,), 9), None, clock, roll_out)
        return x, ticks, rng.random()

    (x, ticks, following), expected = rolled_out(native), rolled_out(None)
    np.testing.assert_allclose(ticks, expected[1], rtol=0, atol=1e-4)
    torch.testing.assert_close(x, expected[0], rtol=0, atol=1e-5)
    assert following == expected[2]
    assert len(np.unique(ticks)) > 12
    assert len(calls) == 1 or usual > 1e6


@pytest.mark.parametrize("table", ["shop", "cases"])
def test_the_rules_are_masked_alike(table):
    frame = getattr(processes, table)()
    sampler = seqwgan.fit(frame, QUICK, run_dir="run", id_column=frame.columns[0])
    synthesizer = pickle.loads(pickle.dumps(sampler._synthesizer))
    generator, spec, rng = (
        shaken(synthesizer.generator.double()),
        synthesizer.spec,
        torch.Generator(),
    )
    generator.rnn.backend = "auto"
    assert generator.masks.parts
    noise = synthesizer.inputs(synthesizer.noise.draw(200, spec.steps, rng).double())
    inputs = noise, *spec.draw(200, rng)
    assert_same(generator(*inputs, roll_out=native_of(generator)), generator(*inputs))


def test_float32_agrees_until_rounding_tips_a_choice_and_threads_change_nothing():
    generator, threads = generator_of(dtype=torch.float32), torch.get_num_threads()
    inputs, found = inputs_for(generator, 150), []
    state, given = generator.start(*inputs)
    inputs = RollOutInputs(given[:, 1:], inputs[0][:, 1:], None, None)
    for count in (1, 3, threads):
        torch.set_num_threads(count)
        found.append(native_of(generator)(state, inputs))
    np.testing.assert_array_equal(found[0], found[1])
    plain = generator.roll_out(state, inputs)
    assert (
        torch.isclose(found[0], plain, atol=1e-3, equal_nan=True).all(2).all(1).float().mean()
        > 0.95
    )


def test_a_code_beyond_its_levels_never_reaches_the_kernel():
    generator, forced = generator_of(), torch.full((9, len(CODECS)), torch.nan).double()
    forced[3, 1] = 4
    with pytest.raises(ValueError, match="do not fit"):
        generator(*inputs_for(generator, 2), forced, roll_out=native_of(generator))


def test_without_a_compiler_it_falls_back_unless_the_kernel_was_named(monkeypatch):
    monkeypatch.setattr(binding, "_library", lambda _: "no compiler")
    generator = generator_of()
    with pytest.warns(RuntimeWarning, match="no compiler"):
        assert fastest_roll_out(generator) == generator.roll_out
    generator.rnn.backend = "cpp"
    with pytest.raises(RuntimeError, match="no compiler"):
        fastest_roll_out(generator)


def test_short_sequences_beside_a_long_one_are_the_same_and_cost_no_padding():
    generator, padded = generator_of(), []
    noise, labels, lengths = inputs_for(generator, 50)
    noise, lengths[7] = noise.repeat(1, 30, 1), 270

    def make(batch):
        padded.append(batch.x.shape[:2].numel())
        return batch._replace(x=generator(*batch[:3], roll_out=native_of(generator)))

    whole = Batch(noise, labels, lengths)
    assert_same(by_length(make, whole).x, make(whole).x)
    assert padded == [49 * 9, 270, 50 * 270]
