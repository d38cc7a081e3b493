"""Writes samples with the input's own columns, to .csv or .parquet."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from seqwgan._sampling.stream import SampleStream
from seqwgan.data.read import Changes, Table, as_frame, as_text, as_workbook
from seqwgan.data.schema.frames import to_frame
from seqwgan.data.spreadsheet_text import escaped


def write_csv(file: BinaryIO, stream: SampleStream) -> None:
    columns = stream.spec.columns
    whole = {column.name for column in columns if column.blanks and column.decimals == 0}
    spelt = {column.name for column in columns if column.spelling}  # such as -$5, which is a number
    for index, frame in enumerate(_frames(stream)):
        for name, cells in frame.items():
            if name in whole and cells.dtype.kind == "f" and cells.abs().max() < 2**53:
                frame[name] = cells.astype("Int64")  # 261, where pandas would write 261.0
        text = _harmless(frame, spelt).to_csv(index=False, header=not index, lineterminator="\n")
        file.write(text.encode(errors="replace"))


def write_changed(file: BinaryIO, output: Path, table: Table, changes: Changes) -> None:
    """A text table or a workbook keeps its own form, if `output` is one too."""
    source, ending = table.source, output.suffix.lower()
    is_alike = ending in map(str.lower, source.path.suffixes)
    if is_alike and source.original.separator:
        file.write(as_text(table, changes))
    elif ending == ".xlsx" and (patched := as_workbook(table, changes)):
        file.write(patched)
    else:
        write_frame(file, output, as_frame(table, changes))


def write_frame(file: BinaryIO, output: Path, frame: pd.DataFrame) -> None:
    if (ending := output.suffix.lower()) == ".parquet":
        return frame.to_parquet(file)
    frame = frame.reset_index(drop=frame.index.names == [None] and frame.index.dtype.kind in "iu")
    if ending == ".xlsx":
        return _harmless(frame).to_excel(file, index=False)
    return _harmless(frame).to_csv(file, sep="\t" if ending == ".tsv" else ",", index=False)


def write_parquet(file: BinaryIO, stream: SampleStream) -> None:
    frames = list(_frames(stream))
    frame = pd.concat(frames, ignore_index=True)
    for name, cells in frame.items():
        if frames[0][name].dtype == "category":  # each part's ids are categories of their own
            cells = cells.astype("category")
            kind = cells.cat.categories.dtype  # Parquet has no categories of periods
            frame[name] = cells.astype(kind) if isinstance(kind, pd.PeriodDtype) else cells
        elif pd.api.types.infer_dtype(cells) in ("mixed", "mixed-integer", "complex"):
            frame[name] = cells.map(str, "ignore")  # a Parquet column has one type
    frame.to_parquet(file, index=False)


def _frames(stream: SampleStream) -> Iterator[pd.DataFrame]:
    """Their columns' names are all text, as a file's are."""
    first = 0
    for part in stream.parts():
        frame = to_frame(stream.spec.schema, part, first, stream.count)
        columns = stream.spec.schema.table_columns(labelled=part.labels is not None)
        frame = frame.set_axis([column.name for column in columns], axis=1)
        for name, cells in frame.items():
            if isinstance(cells.dtype, pd.SparseDtype):  # no file holds such a column
                frame[name] = cells.to_numpy()
        yield frame
        first += len(part.x)


def _harmless(frame: pd.DataFrame, numbers: Collection[str] = ()) -> pd.DataFrame:
    """With no text that a spreadsheet would run as a formula. `numbers` only look like text."""

    def safe(cells: pd.Series) -> pd.Series:
        if cells.dtype.kind in "iufbmM" or cells.name in numbers:
            return cells
        return cells.astype(object).map(lambda x: escaped(x) if isinstance(x, str) else x)

    return frame.apply(safe).rename(columns=lambda name: escaped(str(name)))
