"""Small data files, and reading them as `seqwgan inspect` and training do."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from seqwgan._config.schema import ReadingConfig
from seqwgan._errors import DataError
from seqwgan.data.read import Source, read_table
from seqwgan.data.schema import Column, Schema
from seqwgan.data.schema.frames import to_matrix


def write(text, name="data.csv", encoding="utf-8"):
    Path(name).write_bytes(text.encode(encoding))
    return name


def read(name, **options):
    """The reader's numbers, spans and classes, and its notes as one text."""
    source = Source(Path(name), ReadingConfig(**options))
    return numbers_of(source), " ".join(source.notes)


def numbers_of(source):
    table = read_table(source)
    values = to_matrix(Schema([Column(name) for name in table.roles.learned]), table)
    return SimpleNamespace(
        values=values, columns=table.roles.learned, spans=table.spans, classes=table.classes
    )


def values(text, **options):
    return read(write(text), **options)[0].values.tolist()


def sequences(series):
    """(label, rows) for each span."""
    return [
        (series.classes[label] if series.classes else None, series.values[at : at + n].tolist())
        for at, n, label, _ in zip(*series.spans, strict=True)
    ]


def assert_unreadable(name, *words, **options):
    with pytest.raises(DataError) as caught:
        read(name, **options)
    for word in (name, *words):
        assert word in str(caught.value)


def assert_read_or_refused(name):
    try:
        outcome = not np.isinf(read(name)[0].values).any()
    except DataError as error:
        outcome = str(error).startswith(name)
    assert outcome


def up_and_down(name="trends.csv", count=40):
    """Rising series of 4 or 6 steps and falling ones of 9, in very different units."""
    rng, lines = np.random.default_rng(0), ["who,trend,level,tiny,huge,fixed"]
    for who in range(count):
        trend, length = ("up", 4 + who % 4) if who % 2 == 0 else ("down", 9)
        start = rng.normal()
        for step in range(length):
            level = start + (step if trend == "up" else -step) + 0.1 * rng.normal()
            lines.append(f"s{who},{trend},{level},{1e-3 + 1e-5 * level},{1e8 + 0.01 * level},7.25")
    return write("\n".join(lines), name)
