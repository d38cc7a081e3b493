"""A run from checkpoint format 1 or 2 goes on reading its file as it did."""

import pandas as pd
import pytest

from seqwgan._config import schema
from seqwgan._runs import checkpoint
from seqwgan.data._sequences import fingerprint
from tests.commands import assert_refused, seqwgan_command, summary, tiny
from tests.data_files import read, write


def table(header, row, footer=""):
    hours = pd.date_range("2021-04-03 20:00", periods=60, freq="h")
    rows = (row.format(n=n, t=t, v=n * n % 17) for n, t in enumerate(hours) if not 20 <= n < 30)
    return "\n".join([header, *rows, footer])


WAVES = "\n".join(",".join(str(k * (n % 5 + 1)) for k in range(12)) for n in range(2, 30))
# Each file, its settings, and the fingerprint of its arrays under the release that wrote format 2.
FILES = {
    "gap": (table("time,v", "{t},{v}"), {}, "ad79609e858293b8"),
    "calendar": (table("year,month,day,hour,v", "{t:%Y,%m,%d,%H},{v}"), {}, "fb18a34c52b8217c"),
    "compact": (table("trade_date,v", "{t:%Y%m%d},{v}"), {}, "ed81403eac1ed5b3"),
    "total": (table("shop,v", "{t:%d},{v}", "Total,1"), {"id_column": "shop"}, "1ec3ba6200c5ebb8"),
    "counter": (
        "rownames,v\n" + "".join(f"{n + 1},{n % 3}\n" for n in range(20)),
        {},
        "e835357826953ea3",
    ),
    "zones": ("t,v\n2021-04-04 02:30 AEDT,0\n2021-04-04 02:00 AEST,1\n", {}, "d67fb8bc37c06d0b"),
    "wide": (WAVES, {}, "3f21cc73bebe25b1"),
    "filled": (
        "d,v\n01/01/2020,1\n02/01/2020,\n03/01/2020,2.7\n01/01/2021,\n",
        {"interpolate": True},
        "c4c609430fbdbf97",
    ),
}


def digest(name, **options):
    series, _ = read(write(FILES[name][0]), window=2, **FILES[name][1], **options)
    return fingerprint(*series.values.T, *series.spans)


@pytest.mark.parametrize("name", FILES)
def test_a_file_that_is_now_read_in_another_way(name):
    assert digest(name, reader_version=1) == FILES[name][2]
    assert digest(name, layout="wide" if name == "wide" else None) != FILES[name][2]


def test_such_a_run_resumes_and_evaluates(monkeypatch):
    settings = ("data=file", f"data.path={write(FILES['gap'][0])}", "data.window=4")
    assert seqwgan_command(*tiny("run", *settings, "data.reader_version=1")).status == 0

    def without_the_key(config):
        del config["data"]["reader_version"]
        return schema.completed(config)

    monkeypatch.setattr(checkpoint, "completed", without_the_key)
    assert_refused(seqwgan_command("train", "resume=run", "data.reader_version=2"), "other data")
    assert seqwgan_command("train", "resume=run", "train.steps=5").status == 0
    assert summary("run")["step"] == 5
    assert seqwgan_command("evaluate", "run", "--judges", 0).status == 0
