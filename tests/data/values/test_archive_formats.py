""".arff and .ts, as their specifications have them."""

import pytest

from tests.data.tables.frames import imitated
from tests.data_files import assert_unreadable, read, sequences, write

HEADER = r"""% about
@relation r
@attribute who numeric % a remark
@attribute 'the \'code\'' {101,205}
@attribute word{'#1','it\'s',"a, b",'?','5 %'}
@attribute on date "dd/MM/yyyy"
@data
"""
WORDS = {"#1": "#1", r"'it\'s'": "it's", '"a, b"': "a, b", "'?'": "?", "'5 %'": "5 %"}


@pytest.mark.parametrize(("comma", "end"), [(",", ""), (" , ", " % why"), ("\t", ", {2}")])
def test_arff_keeps_its_levels_and_rows(comma, end):
    rows = [
        [str(k // 5), ("101", "205")[k % 2], list(WORDS)[k % 5], f"01/0{k % 5 + 1}/2020"]
        for k in range(60)
    ]
    name = write(HEADER + "".join(comma.join(row) + end + "\n" for row in rows), "a.arff")
    result = imitated(name, id_column="who")
    assert result["the 'code'"].tolist() == ["101", "205"] * 30
    assert result.word.tolist() == list(WORDS.values()) * 12
    assert result.on.tolist() == [row[3] for row in rows]


def test_an_arff_row_may_begin_with_a_hash():
    text = "@attribute k {#1,b}\n@attribute v real\n@data\n" + "#1,1\nb,2\n" * 10
    assert imitated(write(text, "a.arff"), window=20).k.tolist() == ["#1", "b"] * 10


def test_an_undeclared_level_is_refused():
    assert_unreadable(write(HEADER + "1,101,#1,?\n1,7,#1,?\n", "a.arff"), "'7' is not declared")


def test_ts_lines_without_labels_may_end_in_a_colon():
    series, _ = read(write("@classLabel false\n@data\n1,2:3,4:\n5,6:7,8:\n", "a.ts"))
    assert sequences(series) == [(None, [[1, 3], [2, 4]]), (None, [[5, 7], [6, 8]])]
