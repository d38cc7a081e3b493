"""Protection counts people, and asks before it changes an answer."""

import numpy as np
import pandas as pd
import pytest

import seqwgan
from tests.commands import assert_refused, seqwgan_command
from tests.data.test_protecting import QUICK, people, prepared


def asked(frame, **keys):
    with pytest.raises(ValueError, match=r"confidential=true.*confidential=false") as caught:
        prepared(frame, confidential="auto", **keys)
    return str(caught.value)


def trials(person, repeat, *, are_named=True):
    """12 people with a weight each, 20 times over."""
    frame, rng = people(240, 4), np.random.default_rng(1)
    who = frame.who // 20
    names = who.map("Ms {}".format) if are_named else who + 1
    more = {
        person: names,
        repeat: frame.who % 20 + 1,
        "weight": rng.normal(70, 9, 12).round(1)[who],
    }
    return frame.drop(columns="who").assign(**more)


@pytest.mark.parametrize(("person", "are_named"), [("subject", False), ("a", True), ("a", False)])
@pytest.mark.parametrize("first", [0, 1])
def test_the_person_gets_new_ids_wherever_it_stands_in_the_key(person, are_named, first):
    key = [person, "b"][:: 1 if first else -1]
    data = prepared(trials(person, "b", are_named=are_named), id_column=key, confidential="auto")
    assert data.spec.entities == 12
    assert data.spec.schema.of_kind("id")[0].name == person
    assert not next(c for c in data.spec.columns if c.name == "weight").masses
    assert not set(data.owners.tolist()) & set(data.held_out.owners.tolist())


@pytest.mark.parametrize("key", [["store", "clerk"], "visit"])
def test_another_column_that_may_name_people_is_asked_about(key):
    frame = trials("patient" if key == "visit" else "clerk", "store")
    frame["visit"] = np.arange(len(frame)) // 4
    keys = {"id_column": key, "drop_columns": ["store" if key == "visit" else "visit"]}
    assert "to name people" in asked(frame, **keys)
    assert not prepared(frame, **keys).spec.levels.keys() & {"patient", "clerk"}
    assert prepared(frame, confidential=False, **keys).spec.levels.keys() & {"patient", "clerk"}


@pytest.mark.parametrize("key", [["patient", "stay"], ["stay", "patient"]])
def test_one_patient_s_many_stays_count_once(key):
    frame = people(68)
    frame["patient"], frame["stay"] = (frame.who - 7).clip(0), frame.who.where(frame.who < 8, 0)
    frame["income"] = (30_000 + 97 * frame.patient).where(frame.patient > 0, 987_654)
    frame["dx"] = np.where(frame.patient > 0, np.where(frame.patient % 2, "cold", "flu"), "rare")
    data = prepared(frame.drop(columns="who"), id_column=key, holdout=0)
    assert data.spec.levels["dx"] == ["cold", "flu"]
    assert max(column.greatest for column in data.spec.columns) < 40_000


@pytest.mark.parametrize("first", range(0, 28, 3))
def test_faults_are_learned_at_their_level_or_asked_about(first):
    frame = people(30, 20)
    is_fault = frame.who.between(first, first + 2) & (frame.day >= 10)
    frame = frame.assign(v=frame.v + 400 * is_fault, state=np.where(is_fault, "fault", "run"))
    try:
        data = prepared(frame, label_column="state", window=8, confidential="auto").learnable()
    except ValueError as error:
        assert "'fault'" in str(error)  # noqa: PT017
    else:
        assert data.padded((data.labels == 0).nonzero()[:, 0]).mean() == pytest.approx(500, abs=3)


@pytest.mark.parametrize("first", range(0, 11, 2))
def test_large_stores_are_asked_about_and_never_flattened(first):
    frame = people(12, 30)
    frame["v"] *= np.where(frame.who.between(first, first + 1), 25, 1)
    assert "the mean of 'v'" in asked(frame, window=7)
    data = prepared(frame, window=7).learnable()
    assert data.values[data.covered()].max() < 130
    assert data.values.flatten().tolist() == frame.v.tolist()


def test_a_far_entity_that_moves_no_mean_is_left_out_with_a_note():
    frame = people(200)
    frame.loc[3, "v"] = 400
    data = prepared(frame, confidential="auto", holdout=0)
    assert len(data) == 199
    assert "stand apart in 'v'" in " ".join(data.notes)


def test_a_known_column_that_few_vary_in_is_asked_about_and_never_ignored():
    frame = people(20, 10)
    frame["discount"] = np.where(
        (frame.who < 4) & (frame.day % 2 == 1), 10.5 + frame.who + frame.day, 0
    )
    assert "known column 'discount'" in asked(frame, known_columns=["discount"])
    keys = {"id_column": "who", "time_column": "day", "known_columns": ["discount"]}
    sampler = seqwgan.fit(frame, QUICK, confidential=True, **keys)
    with pytest.raises(ValueError, match="withheld 'discount'"):
        sampler.sample(2, given=pd.DataFrame({"discount": [0, 30]}))


def test_a_scarce_class_is_asked_about_before_any_file_is_written(tmp_path, no_report):
    x, labels = np.random.default_rng(0).normal(size=(69, 6, 1)), [0, 1] * 22 + [1] + [2] * 4
    np.savez("x.npz", x=x[:49], labels=labels)
    command = "train", "data=file", "data.path=x.npz", "hydra.run.dir=run"
    assert_refused(seqwgan_command(*command), "label(s) '2'", "data.confidential=false")
    assert not (tmp_path / "run").exists()
    assert "data.confidential=true" in seqwgan_command("inspect", "x.npz").out

    sampler = seqwgan.fit("x.npz", QUICK, confidential=True)
    with pytest.raises(ValueError, match="Protection leaves rare ones out"):
        sampler.sample(1, 2)
    np.savez("test.npz", x=x[49:], labels=labels[-20:])
    assert "label_agreement" in seqwgan.evaluate(sampler, test="test.npz", judges=0)["scores"]


def test_a_label_for_each_entity_is_asked_about():
    assert "labels" in asked(
        people().assign(name=lambda f: "n" + f.who.astype(str)), label_column="name"
    )


def test_an_alarm_goes_where_its_downtime_goes():
    frame = people(12, 20)
    frame["alarm"] = ((frame.who < 4) & (frame.day % 4 == 0)).astype(int)
    frame["downtime"] = frame.alarm * frame.v
    assert "'downtime'" in asked(frame, holdout=0)
    assert [c.greatest for c in prepared(frame, holdout=0).spec.columns[1:]] == [0, 0]


def test_open_data_keeps_a_level_of_three_rows():
    frame = people().assign(kind=lambda f: np.where(f.index < 3, "fraud", "ok"))
    assert prepared(frame, confidential=False, holdout=0).spec.levels == {"kind": ["fraud", "ok"]}


def test_no_count_of_a_rare_length_is_stored():
    lengths, frame = np.random.default_rng(0).integers(60, 200, 49), people(49, 200)
    spec = prepared(frame[frame.day < lengths[frame.who]], holdout=0).spec
    _, stored, weights = np.array(spec.groups).T
    assert len(stored) > 0.95 * np.ptp(lengths)
    assert np.count_nonzero(np.abs(np.diff(weights)) > 1) < 10
    assert spec.sequences == 49
    assert np.average(stored, weights=weights) == pytest.approx(lengths.mean(), rel=0.03)


def test_a_number_that_restarts_in_each_group_names_no_person():
    frame = people(160, 4).assign(income=lambda f: 30_000 + 17 * f.who + 10**7 * (f.who == 5))
    frame = frame.assign(site=frame.who // 8, subject=frame.who % 8 + 1).drop(columns="who")
    for key in (["site", "subject"], ["subject", "site"]):
        data = prepared(frame, id_column=key)
        assert data.spec.has_enough_entities
        assert next(c for c in data.spec.columns if c.name == "income").greatest < 40_000


def test_an_identifier_that_several_series_share_names_their_person():
    frame = people(80, 4).assign(mrn=lambda f: f.who.clip(lower=7).map("M{}".format))
    assert prepared(frame).spec.entities == 73


def test_a_number_that_names_people_is_left_out_and_an_amount_for_each_is_not():
    frame = people(150, 4).assign(patient=lambda f: 1000 + 137 * (f.who // 3))
    frame["spend_per_customer"] = frame.who % 31
    frame = frame.rename(columns={"who": "stay"})
    names = prepared(frame, id_column="stay").spec.value_columns
    assert {"patient", "spend_per_customer"} & set(names) == {"spend_per_customer"}


def test_a_rare_level_of_a_known_column_is_asked_about():
    frame = people(20, 30)
    frame["promo"] = np.where(frame.index % 3, "none", np.where(frame.who < 2, "sale", "coupon"))
    assert "known column 'promo'" in asked(frame, known_columns=["promo"], holdout=0)


def test_a_large_entity_counts_wherever_it_stands():
    frame = people(20, 30).assign(sales=np.random.default_rng(0).normal(100, 5, 600).round())
    large = int(prepared(frame, holdout=0.1).held_out.owners[0])
    frame.loc[frame.who == large, "sales"] *= 50
    assert "mean of 'sales'" in asked(frame, holdout=0.1)
    assert prepared(frame, confidential=False, holdout=0.1).spec.columns[-1].greatest > 4000
