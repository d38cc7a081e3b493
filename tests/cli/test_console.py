"""The commands on a console that is not the usual one."""

import io
import os
import sys

import pytest

import seqwgan
from seqwgan._cli import main
from tests.commands import summary, tiny
from tests.data_files import write

pytestmark = pytest.mark.slow

TABLE = "温度,été\n" + "".join(f"{n % 7},{n % 5}\n" for n in range(30))


def test_an_ascii_locale(monkeypatch):
    out = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr(sys, "stdout", out)
    assert main(["inspect", write(TABLE)]) == 0
    assert rb"'\u6e29\u5ea6'" in out.buffer.getvalue()
    typed = "温度".encode().decode("ascii", "surrogateescape")  # as Python then gets an argument
    settings = ("data=file", "data.path=data.csv", "data.window=3", f"data.columns=['{typed}']")
    assert main(tiny("run", *settings)) == 0
    assert seqwgan.load("run").columns == ["温度"]


@pytest.mark.parametrize("command", ["inspect", "--help", "train"])
def test_a_closed_pipe(command, monkeypatch, capsys):
    reading, writing = os.pipe()
    os.close(reading)
    arguments = [command, write(TABLE)]
    if command == "train":
        arguments = tiny("run", "data=file", "data.path=data.csv", "data.window=3")
    with os.fdopen(writing, "w") as pipe:  # closing it flushes, as Python does at its exit
        monkeypatch.setattr(sys, "stdout", pipe)
        assert main(arguments) == (0 if command == "train" else 141)
    assert capsys.readouterr().err == ""
    assert command != "train" or summary("run")["step"] == 4
