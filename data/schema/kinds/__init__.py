"""The kinds of column: how each becomes numbers in the matrix, and generated rows become cells."""

from collections.abc import Callable, Mapping

import pandas as pd

from seqwgan.data.read import Table
from seqwgan.data.schema.column import Column
from seqwgan.data.schema.kinds import category, date, number, time, unlearned
from seqwgan.data.schema.kinds.sampled_rows import SampledRows
from seqwgan.data.spans import Floats

ENCODERS: Mapping[str, Callable[[Column, Table], Floats]] = {
    "number": number.encode,
    "category": category.encode,
    "duration": number.encode,
    "date": date.encode,
    "marker": date.encode_marker,
    "start": time.encode,
    "gap": time.encode,
}
DECODERS: Mapping[str, Callable[[Column, SampledRows], pd.Series]] = {
    "number": number.decode,
    "category": category.decode,
    "duration": date.decode_duration,
    "date": date.decode,
    "time": time.decode,
    "id": unlearned.decode_id,
    "label": unlearned.decode_label,
    "empty": unlearned.decode_empty,
    "step": lambda _, rows: pd.Series(rows.step),
}
