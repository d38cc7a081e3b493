"""What is read and measured with nothing declared. The entities are many, so noise hardly shows."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy.io import wavfile

from seqwgan._config.presets import load_config
from seqwgan._privacy.allowance import Allowance
from seqwgan.data.inputs import InMemory
from seqwgan.data.loading import open_private
from seqwgan.data.private.numbers import DECIMALS, draw_numbers, measure_number
from seqwgan.data.rules import rules_of
from tests.privacy.data import ROLES, visits

RNG = np.random.default_rng(0)


def stand_in(data, precision=400.0, **settings):
    keys = {f"data.{key}": name for key, name in ROLES.items()} | {"privacy.epsilon": 1} | settings
    memory = None if isinstance(data, str) else InMemory(data)
    private = open_private(
        load_config("file", keys | {"data.path": None if memory else data}), memory
    )
    noisy = private.measure(Allowance(precision, 1e-6), private.entities)
    return private, private.stand_in(noisy, None)


@pytest.mark.parametrize(
    ("values", "step"),
    [
        (RNG.normal(37, 0.4, 5000).round(1), 0.1),
        (RNG.normal(0, 1e-7, 5000), 0),
        (RNG.lognormal(3, 1.5, 5000).round(2), 0.01),
        (1.7e9 + RNG.integers(0, 10**6, 5000), 1),
        (-RNG.poisson(2, 5000).astype(float), 1),
        (np.where(RNG.random(5000) < 0.6, 0, RNG.exponential(1e6, 5000).round()), 1),
    ],
)
def test_a_number_is_found_at_any_scale(values, step):
    found = measure_number(values, np.arange(5000), None, DECIMALS, Allowance(0.2, 1e-6))
    assert found["step"] == step or (step == 0 and found["step"] <= 1e-6)
    drawn, grid = draw_numbers(found, 5000), np.quantile(values, np.linspace(0.05, 0.95, 19))
    assert np.abs((drawn[:, None] <= grid).mean(0) - (values[:, None] <= grid).mean(0)).max() < 0.08


def test_a_table_keeps_its_kinds_rules_and_correlations():
    frame = visits(600)
    frame["visit"], frame["note"] = (
        frame.groupby("patient").cumcount(),
        RNG.permutation(len(frame)).astype(str) + "x",
    )
    _, data = stand_in(frame)
    columns = {column.name: column for column in data.spec.columns}
    assert (data.spec.classes, columns["sex"].levels, columns["sex"].static) == (
        ["drug", "placebo"],
        ["f", "m"],
        True,
    )
    assert (columns["weight"].decimals, columns["weight"].blanks, columns["pulse"].blanks) == (
        1,
        False,
        True,
    )
    assert "Left out: 'note'" in data.notes[1]
    assert any(
        group.key(rule).endswith(":visit")
        for group, rule in rules_of(data.spec.schema)
        if rule.kind == "counter"
    )
    x = pd.DataFrame(data.values.numpy(), columns=list(columns))
    assert x.weight.corr(x.pulse) > 0.7
    assert x.weight.std() == pytest.approx(frame.weight.std(), rel=0.15)
    assert data.ticks.max() <= (pd.to_datetime(frame.day).max() - pd.Timestamp(0)).days + 30


@pytest.mark.parametrize(
    ("days", "options"),
    [
        ("%d.%m.%Y", {"sep": ";", "decimal": ",", "encoding": "utf-16"}),
        ("%m/%d/%Y", {}),
        ("%Y%m%d", {"sep": "\t"}),
    ],
)
def test_a_file_as_users_save_it_gives_the_same_rows(days, options):
    frame = visits(300)
    private, data = stand_in(frame)
    saved = frame.assign(day=pd.to_datetime(frame.day).dt.strftime(days)).iloc[::-1]
    pd.concat([saved, pd.DataFrame({"patient": ["Total"], "weight": [1e5]})]).to_csv(
        "saved.csv", **options
    )
    other, again = stand_in("saved.csv")
    rows = [
        own.for_judges(each.spec).values.numpy() for own, each in ((private, data), (other, again))
    ]
    assert other.entities == 300
    np.testing.assert_array_equal(*(np.sort(each, 0) for each in rows))


def test_dates_in_an_unclear_order_are_refused_and_months_stay_months():
    frame = visits(300)
    frame["day"] = [f"{1 + k:02}/01/2024" for k in frame.groupby("patient").cumcount()]
    with pytest.raises(ValueError, match="date_order"):
        stand_in(frame)
    timeline = stand_in(frame, **{"data.date_order": "mdy"})[1].spec.schema.timeline
    assert (timeline.scale.unit, timeline.step) == ("month", 1)


def test_levels_that_follow_one_another_stay_among_the_levels():
    frame = visits(300)
    frame["stage"] = np.array([*"abcde"])[frame.groupby("patient").cumcount()]
    assert stand_in(frame)[1].spec.levels["stage"] == [*"abcde"]


def test_all_series_of_a_person_are_one_entity():
    frame = visits(300).assign(stay=lambda x: x.patient, patient=lambda x: x.patient // 3)
    private, data = stand_in(frame, **{"data.id_column": ["stay", "patient"]})
    assert (private.entities, private.unit) == (100, "all rows with one 'patient'")
    assert len(private.real(data).owners.unique()) == 100


def read(path, **keys):
    """What a noisy vote would choose from: each entity's cells, read in every way."""
    settings = {f"data.{key}": value for key, value in keys.items()}
    private = open_private(
        load_config("file", {"data.path": path, "privacy.epsilon": 1} | settings)
    )
    rows = {
        name: [cells.read(way).tolist() for way in (".", ",", "text")]
        for name, cells in private._cells.items()
    }
    return private, pd.DataFrame(
        {(name, k): own for name, ways in rows.items() for k, own in enumerate(ways)}
    )


WIDE = {"layout": "wide", "header_row": 0}


@pytest.mark.parametrize(
    ("header", "row", "odd", "keys"),
    [
        ("id,event,channel\n", "p{},login,web\n", "zz,404,web\n", {}),
        ("id,a,b\n", "{},1,2\n", "id,HIV positive,John Smith\n", {}),
        ("id,a,b;\n", "{},1,2;\n", "z,a;b,c\n", {}),
        ("", "{0},1,2,3,4,5\n", "1,1,2.5,3,4,5\n", WIDE),
        ("", "1.234,1.{:03}\n", '"1,5",2\n', WIDE),
        ("", "{},2,,4\n", "1,2,3,4\n", WIDE),
    ],
)
def test_no_row_changes_how_the_others_are_read(header, row, odd, keys):
    rows = "".join(map(row.format, range(300)))
    Path("a.csv").write_text(header + rows)
    Path("b.csv").write_text(header + odd + rows)
    (ours, cells), (theirs, more) = (read(name, **keys) for name in ("a.csv", "b.csv"))
    assert (ours.entities, theirs.entities) == (300, 301)
    pd.testing.assert_frame_equal(cells, more.tail(len(cells)).reset_index(drop=True))


def test_one_cell_of_a_sheet_does_not_change_the_type_of_the_others():
    frame = pd.DataFrame(
        {"id": range(21), "wait": [*(timedelta(minutes=k) for k in range(20)), "soon"]}
    )
    for name, part in (("a.xlsx", frame[:20]), ("b.xlsx", frame)):
        book = openpyxl.Workbook()
        for row in [list(part), *part.to_numpy().tolist()]:
            book.active.append(row)
        book.save(name)
    assert read("a.xlsx")[1].equals(read("b.xlsx")[1][:20])


def test_one_case_s_time_stamps_do_not_reorder_the_others():
    head = "@problemName p\n@timeStamps true\n@univariate true\n@classLabel false\n@data\n"
    cases = "(01/02/2020,1),(02/01/2020,2),(03/01/2020,3)\n" * 50
    Path("a.ts").write_text(head + cases)
    Path("b.ts").write_text(head + cases + "(13/01/2020,1),(14/01/2020,2)\n")
    assert read("a.ts")[1].equals(read("b.ts")[1][:150])


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        ("date,id,x\n2024-01-01,a,3,0\n2024-01-01,b,3\n", {}, "row 2 has more cells"),
        ('id,x\na,"u\nb,v\na,u"\nb,v\n', {}, "row 2 spans several lines"),
        ("id,patient,x\n1,a,3\n1,a,4\n", {"drop_columns": ["patient"]}, "may name people"),
        ("town,job,jan,feb\nRome,cook,1,2\n", WIDE | {"header_row": 1}, "which columns are steps"),
    ],
)
def test_a_table_whose_entities_are_in_doubt_is_refused(text, keys, message):
    Path("a.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        read("a.csv", **keys)


def test_a_column_that_may_name_people_is_told_if_it_is_not_refused(caplog):
    Path("a.csv").write_text("id,patient,x\n" + "".join(f"{k},a,3\n" for k in range(20)))
    read("a.csv", columns=["x"])
    assert "'patient' may name people" in caplog.text


def test_what_one_entity_would_choose_for_all_is_refused():
    Path("a.csv").write_bytes(b"id,city\n1,Gen\xe8ve\n")
    Path("sounds").mkdir()
    for rate in (8000, 12345):
        wavfile.write(f"sounds/{rate}.wav", rate, np.zeros(40, np.int16))
    for path, keys, message in [
        ("a.csv", {}, "data.encoding"),
        ("sounds", {}, "sample rate"),
        ("a.csv", {"layout": "wide", "encoding": "cp1252"}, "data.header_row"),
    ]:
        with pytest.raises(ValueError, match=message):
            read(path, **keys)


def test_a_wide_table_protects_the_unit_that_it_states():
    frame = (
        pd.DataFrame(RNG.random((80, 4)))
        .add_prefix("t")
        .assign(home=np.arange(80) // 4, serial=range(80), label=[*"ab"] * 40)
    )
    frame.to_csv("a.csv", index=False)
    private, _ = read("a.csv", layout="wide", header_row=1, id_column=["home", "serial"])
    assert (private.entities, private.unit) == (20, "all rows with one 'home'")
    spec = private.stand_in(private.measure(Allowance(1e5, 1e-6), 20), None).spec
    assert (spec.steps, spec.classes) == (4, ["a", "b"])


def test_declarations_that_miss_the_data_are_told():
    public = {"sex": ["F", "M"], "arm": ["drug"], "site": ["x", "y", "z"]}
    _, data = stand_in(visits(300).assign(site="north"), **{"privacy.public": public})
    assert data.spec.levels["sex"] == ["F", "M"]
    warnings = " ".join(data.notes)
    assert "are left out, as their label" in warnings
    assert "most of 'site' has none" in warnings
