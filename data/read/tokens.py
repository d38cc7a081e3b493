"""Sequences of tokens: lines of characters or of words, FASTA, and lists of strings."""

import itertools
import re
from collections.abc import Sequence
from typing import IO, Any

import numpy as np
import pandas as pd

from seqwgan.data.read.cells import read_names
from seqwgan.data.read.source import Source
from seqwgan.data.read.table import Roles, Table, classes_of
from seqwgan.data.read.text import read_text
from seqwgan.data.spans import Spans

LAYOUTS = ("text", "words")
MAX_CHARACTERS = 10**8
FASTA = (".fasta", ".fa", ".fna", ".faa")


def read_lines(source: Source, file: IO[bytes]) -> Table:
    return _table(source, read_text(source, file).split("\n"), source.use("layout"))


def read_fasta(source: Source, file: IO[bytes]) -> Table:
    """A record may be wrapped over several lines. Its name is not learned."""
    if source.use("layout") not in (None, "text") and not source.expected:
        raise source.error("FASTA holds letters, so leave out data.layout.")
    text = re.sub(r"(?m)^;.*", "", read_text(source, file))
    before, *records = re.split(r"(?m)^>.*", text)
    if before.strip():
        raise source.error("a FASTA file must begin with a line such as >name.")
    return _table(source, ["".join(record.split()) for record in records], "fasta")


def read_strings(source: Source, strings: Sequence[str], labels: Any) -> Table:
    if (layout := source.use("layout") or "text") not in LAYOUTS:
        raise source.error(f"strings are read as text or as words, not data.layout={layout}.")
    if labels is not None and np.shape(labels) != (len(strings),):
        raise source.error(f"there are {len(strings):,} strings, but labels of {np.shape(labels)}.")
    if layout == "text" and any("\n" in each or "\r" in each for each in strings):
        raise source.error("a string holds a line break. Split it, or replace that with a space.")
    return _table(source, strings, layout, labels)


def _table(source: Source, lines: Sequence[str], form: str, labels: Any = None) -> Table:
    if source.use("interpolate"):
        raise source.error("tokens cannot be interpolated, so leave out data.interpolate.")
    source.limit("characters", sum(map(len, lines)), MAX_CHARACTERS)
    sequences = [line.split() if form == "words" else line * bool(line.strip()) for line in lines]
    lengths = np.array(list(map(len, sequences)), np.intp)
    if not (kept := np.flatnonzero(lengths)).size:
        raise source.error("it holds no sequences.")
    if empty := kept[-1] + 1 - len(kept):
        source.note(f"{empty:,} empty sequence(s) are left out.")
    tokens = pd.Series(list(itertools.chain.from_iterable(sequences)), dtype=object)
    codes, classes, lengths = np.zeros_like(kept), list[str](), lengths[kept]
    if labels is not None:
        names = read_names(source, pd.Series(np.asarray(labels)[kept], name="labels"))
        codes, classes = classes_of(source, names, len(kept))
    spans = Spans(lengths.cumsum() - lengths, lengths, codes, np.arange(len(kept)))
    frame = pd.DataFrame({"token": tokens})
    return Table(source, frame, {}, Roles(["token"]), None, spans, classes, tokens=form)
