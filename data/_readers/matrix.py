"""The last step of reading: a table's learned columns as one matrix of floats, with no blanks."""

import numpy as np

from seqwgan.data._readers.cells import as_floats, kind_of, read_numbers
from seqwgan.data._readers.source import Source, as_override, quoted
from seqwgan.data._readers.table import Table
from seqwgan.data._series import Series


def to_series(source: Source, table: Table) -> Series:
    frame, names = table.frame, table.roles.learned
    values = np.empty((len(names), len(frame)))
    for row, name in zip(values, names, strict=True):
        key = as_override(name)
        if kind_of(frame[name]) != "number":
            raise source.error(
                f"column {quoted(name)} holds text, such as {quoted(frame[name].dropna().iloc[0])}."
                f" Give it a role: data.label_column={key} (a class), data.id_column={key} (which "
                f"series a row is of), data.time_column={key}, or data.drop_columns=[{key}]."
            )
        row[:] = as_floats(read_numbers(source, frame, name))
        if np.isnan(row[0]) and np.isnan(row).all():
            remedy = f"Leave it out with data.drop_columns=[{key}]."
            raise source.error(f"column {quoted(name)} is empty. {remedy}")
    if (missing := np.isnan(values)).any():
        first, column = np.argwhere(missing.T)[0]
        remedy = "Fill them in, or set data.interpolate=true."
        if source.options.interpolate:
            remedy = "Nor has the rest of its series, so there is nothing to interpolate from."
        place = source.where(frame.index[first], names[column])
        raise source.error(f"{place} has no value ({missing.sum():,} missing in all). {remedy}")
    return Series(values.T, names, table.spans, table.classes)
