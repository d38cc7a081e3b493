"""Rules that decide a column: they are found, are no accidents, and hold in any sample."""

import dataclasses

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch

import seqwgan
from seqwgan._config.validation import build
from seqwgan.data.rules import Ages, Events, Flags, Formulas, Lookups, Pairs, Projection
from seqwgan.data.schema import Rule, Schema
from seqwgan.data.schema.column import Column, TimeScale
from tests.data.tables import processes
from tests.data.tables.frames import described
from tests.data.tables.matrices import all_rules, breaks, find, key_of, spans_of, text_of
from tests.own_code import fit

LEVEL_RULES = (*Lookups.texts, *Pairs.texts, *Flags.texts, "either")
EVENT_RULES, FORMULAS = Events.texts, (*Formulas.texts, *Ages.texts, "linear")
KINDS = (*FORMULAS, *LEVEL_RULES, *EVENT_RULES, "before_next")
BRIEF = {"train.steps": 2}
TABLES = {
    "shop": (processes.shop(), processes.check_shop, {}),
    "cases": (processes.cases(), processes.check_cases, {}),
    "stays": (processes.stays(), processes.check_stays, {"time_column": "admitted"}),
}
FOUND = {
    "shop": {
        *("determines:town:land", "determines:depot:lat", "one_of:cash:card:bank"),
        *("never:depot:kind", "present:kind:refund", "product:total:units:price"),
        *("rate:tax:total", "balance:balance:paid", "sum:paid:total:tax:fee"),
    },
    "cases": {f"{kind}:state" for kind in EVENT_RULES if kind != "at_most_once"},
    "stays": {"age:age:born", "before_next:left"},
}


def keys(schema):
    return {key_of(schema, rule) for rule in all_rules(schema) if rule.kind in KINDS}


def series_of(name, **options):
    return described(TABLES[name][0], id_column="id", **TABLES[name][2], **options)[0]


@pytest.fixture(scope="module")
def samplers(tmp_path_factory):
    folder = tmp_path_factory.mktemp("relations")
    return {
        name: fit(frame, BRIEF, run_dir=folder / name, id_column="id", **options)
        for name, (frame, _, options) in TABLES.items()
    }


@pytest.mark.parametrize("name", TABLES)
def test_rules_are_found_and_any_output_comes_to_keep_them(name):
    series, rng = series_of(name), np.random.default_rng(0)
    schema, lengths = series.schema, series.spans.length
    assert keys(schema) == FOUND[name]
    assert build(Schema, dataclasses.asdict(schema)) == schema
    assert not any(count for _, count in breaks(schema, series.values, series.spans))

    shuffled = rng.permuted(series.values, axis=0)
    counts = breaks(schema, shuffled, series.spans)
    assert all(count for rule, count in counts if rule.kind in KINDS)
    live = np.arange(lengths.max()) < lengths[:, None]
    x = np.zeros((*live.shape, len(schema.columns)))
    x[live] = shuffled + rng.normal(0, 2, shuffled.shape)
    result = Projection(schema)(torch.tensor(x), torch.tensor(lengths))
    counts = breaks(schema, result.numpy()[live], spans_of(lengths))
    assert [key_of(schema, rule) for rule, count in counts if count] == []


def test_rules_are_put_in_plain_words():
    schema = series_of("shop").schema
    assert {text_of(schema, rule) for rule in all_rules(schema)} >= {
        "tax = 0.19 x total",
        "balance = the balance before - paid",
        "depot and kind are never ('a', 'swap')",
        "refund has a value if kind is 'back', and is blank if kind is 'sale' or 'swap'",
    }


def test_rules_of_dates_name_their_unit_and_origin():
    left = Column("left", "date", scale=TimeScale("date", "day"), since="row")
    due = Column("due", "date", scale=TimeScale("date", "second", 3))
    assert text_of(Schema([left]), Rule("whole", [0])) == "left is given in whole days"
    assert (
        text_of(Schema([left]), Rule("min", [0]))
        == "the time from each row to left is at least 0 days"
    )
    assert (
        text_of(Schema([due]), Rule("decimals", [0], 3))
        == "due is given to the nearest 0.001 seconds"
    )


def test_rules_of_a_process_quote_its_steps_and_group_its_moves():
    columns = [Column("step", "category", levels=["open", "check and sign", *"abcdef"])]
    assert text_of(Schema(columns), Rule("moves", [0], table=[[0, 0], [0, 1], [1, 0]])) == (
        "step never goes from 'open' to 'open' or 'check and sign'; "
        "nor from 'check and sign' to 'open'"
    )
    many = Rule("moves", [0], table=[[k, 0] for k in range(8)])
    assert text_of(Schema(columns), many).endswith(
        "'c' to 'open'; nor from 3 more levels to some others"
    )
    assert text_of(Schema(columns), Rule("at_most_once", [0], table=[[0], [2], [3]])) == (
        "each sequence has at most one row whose step is 'open', and likewise for 'a' and 'b'"
    )


def test_a_bound_comes_back_when_its_formula_is_turned_off():
    schema = series_of("shop", ignore_rules=["balance", "never:depot:kind"]).schema
    assert FOUND["shop"] - keys(schema) == {"balance:balance:paid", "never:depot:kind"}
    assert (schema.columns[-1].low, series_of("shop").schema.columns[-1].low) == (0, None)


def test_a_discount_stays_within_a_computed_total():
    rng = np.random.default_rng(0)
    units, price = rng.integers(1, 30, 300), rng.uniform(1, 40, 300).round(2)
    off = (units * price * rng.random(300) ** 2).round(2) * (rng.random(300) < 0.8)
    cells = {"units": units, "price": price, "total": (units * price).round(2), "off": off}
    schema = find(cells | {"net": (units * price - off).round(2)})
    x = torch.tensor([[[2.0, 3.0, 500.0, 400.0, 100.0]]])
    assert Projection(schema)(x).flatten().tolist() == [2, 3, 6, 6, 0]


@pytest.mark.broad
@pytest.mark.parametrize(("entities", "steps"), [(4, 3), (12, 5), (40, 8), (300, 4)])
def test_independent_columns_have_no_rule(entities, steps):
    for seed in range(8):
        rng, who = np.random.default_rng(seed), np.arange(entities).repeat(steps)
        cells, size = {"id": who}, len(who)
        for k in range(3):
            shares = rng.dirichlet(np.ones(3 + 2 * k))
            words = rng.choice(list("abcdefg")[: len(shares)], size, p=shares)
            cells |= {f"word{k}": words, f"static{k}": rng.permutation(words)[who]}
            cells[f"sticky{k}"] = rng.permutation(words)[(rng.random(size) < 0.2).cumsum() - 1]
            cells[f"flag{k}"] = rng.random(size) < rng.random()
            cells[f"count{k}"] = rng.poisson(0.2 + k**2, size)
            cells[f"sparse{k}"] = np.where(rng.random(size) < 0.3 * k, np.nan, rng.random(size))
        assert keys(described(pd.DataFrame(cells), id_column="id")[0].schema) == set()


def test_a_lookup_holds_no_value_of_one_entity():
    frame = processes.shop()
    frame.loc[frame.id == 0, ["depot", "lat"]] = None, 77.777
    schema = described(frame, id_column="id", confidential=True)[0].schema
    assert "determines:depot:lat" in keys(schema)
    assert "77.777" not in repr(schema)


@pytest.mark.broad
@pytest.mark.parametrize("name", TABLES)
def test_samples_keep_the_rules_with_either_generator(name, samplers):
    frame, check, options = TABLES[name]
    direct = fit(frame, BRIEF | {"model.generator.kind": "direct"}, id_column="id", **options)
    for sampler in (samplers[name], direct):
        check(sampler.sample(100, seed=0).to_frame())


@pytest.mark.parametrize("name", ["shop", "stays"])
def test_rules_go_on_from_a_history(name, samplers):
    frame, check, _ = TABLES[name]
    past = frame[frame.id == 3].head(3)
    futures = samplers[name].sample(10, length=3, history=past, seed=0).to_frame()
    check(
        pd.concat(
            [rows for k, f in futures.groupby("id") for rows in (past.assign(id=k), f)]
        ).reset_index()
    )


def test_a_process_goes_on_from_its_history_unless_that_has_ended(samplers):
    past = pd.DataFrame({"state": ["open", "work", "bill"], "effort": 0.5})
    futures = samplers["cases"].sample(20, length=2, history=past, seed=0).to_frame()
    assert set(futures.groupby("id").state.agg(tuple)) == {("check", "check"), ("check", "closed")}
    with pytest.raises(ValueError, match=r"has ended.*closed"):
        samplers["cases"].sample(1, history=past.assign(state=["bill", "check", "closed"]))


@pytest.mark.parametrize("name", ["shop", "cases"])
def test_forbidden_levels_are_never_drawn(name, samplers):
    model, rng = samplers[name]._synthesizer, torch.Generator().manual_seed(0)
    spec = model.spec
    (batch,) = model.raw_batches(100, spec.steps, *spec.draw(100, rng), rng)
    lengths = np.full(100, spec.steps) if batch.lengths is None else batch.lengths.numpy()
    x = model.to_data_units(batch.x, None).numpy()[np.arange(spec.steps) < lengths[:, None]]
    counts = breaks(spec.schema, x, spans_of(lengths))
    assert {count for rule, count in counts if rule.kind in (*LEVEL_RULES, *EVENT_RULES)} == {0}


@pytest.mark.slow
@pytest.mark.parametrize("name", TABLES)
def test_an_onnx_graph_keeps_the_rules(name, samplers):
    seqwgan.export(samplers[name].run_dir, "model.onnx")
    session, spec = onnxruntime.InferenceSession("model.onnx"), samplers[name]._spec
    shapes, rng = {each.name: each.shape for each in session.get_inputs()}, np.random.default_rng(0)
    given = {"noise": rng.standard_normal((20, *shapes["noise"][1:]), np.float32)}
    lengths = rng.integers(spec.min_steps, spec.steps + 1, 20)
    x = np.concatenate(
        session.run(None, given | ({"lengths": lengths} if spec.has_lengths else {})), 2
    )
    counts = breaks(spec.schema, x[np.arange(spec.steps) < lengths[:, None]], spans_of(lengths))
    assert [key_of(spec, rule) for rule, count in counts if count] == []


def test_a_case_runs_to_its_end_and_follows_its_static_columns():
    rng, rows = np.random.default_rng(0), []
    for who in range(300):
        sex = "fm"[who % 2]
        tests = rng.permutation(["lab", "gyn" if sex == "f" else "xray"])[: rng.integers(3)]
        rows += [(who, sex, step, rng.normal()) for step in ("come", "triage", *tests, "home")]
    frame = pd.DataFrame(rows, columns=["id", "sex", "event", "v"])
    sampler = fit(frame, BRIEF, id_column="id")
    assert "never:sex:event" in keys(sampler._spec.schema)
    new, past = sampler.sample(300, seed=0).to_frame(), frame[:2]
    assert set(zip(new.sex, new.event, strict=True)) == set(
        zip(frame.sex, frame.event, strict=True)
    )
    futures = sampler.sample(100, history=past, seed=0).to_frame().groupby("id").event.agg(tuple)
    assert set(futures) == set(
        frame[frame.sex == "f"].groupby("id").event.agg(lambda e: tuple(e)[2:])
    )
    linear = fit(frame[~frame.event.isin(["gyn", "xray"])], BRIEF, id_column="id")
    with pytest.raises(ValueError, match="at most 2 row"):
        linear.sample(1, history=past, length=3)


def test_a_move_that_few_cases_make_is_no_rule_but_is_never_drawn():
    frame = processes.cases()
    frame.loc[frame.index[frame.state == "wait"][::20], "state"] = "escalate"
    frame.loc[frame.index[frame.state == "escalate"][0] + 1, "state"] = "wait"
    settings = {"experiment": "smoke", "train.steps": 2, "eval.every": 0, "log.samples_every": 0}
    sampler = seqwgan.fit(frame, settings, run_dir="run")
    new = sampler.sample(2000, seed=0).to_frame()
    assert set(new.state.shift(-1)[new.state == "escalate"]) == {"work"}
    assert set(new.state.shift(1)[new.state == "escalate"]) == {"work"}


def test_a_counter_goes_on_past_its_last_value_and_moves_nothing_else():
    rng, who = np.random.default_rng(0), np.arange(40).repeat(8)
    frame = pd.DataFrame({"id": who, "v": rng.normal(100, 2, 320), "visit": np.arange(320) % 8 + 1})
    x = fit(frame, BRIEF, id_column="id").sample(50, length=3, history=frame[:8], seed=0).x
    assert (x[..., 1] == [9, 10, 11]).all()
    assert np.abs(x[..., 0] - 100).max() < 15
