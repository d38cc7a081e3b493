"""Fills the blanks in a user's own table or array, and keeps the data's rules."""

import contextlib
import logging
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from seqwgan._config.schema import DataConfig
from seqwgan._errors import UserError, whole
from seqwgan._runs.files import replacing
from seqwgan._sampling.samples import source_of
from seqwgan.data.inputs import InMemory
from seqwgan.data.rules import kept_by, meant_blanks, mended
from seqwgan.data.spans import Floats, Rows, Spans
from seqwgan.data.spec import DatasetSpec
from seqwgan.models.synthesizer import Filler

log = logging.getLogger(__name__)
ARRAYS = (".npy", ".npz")
_TEXTS = (".csv", ".tsv", ".txt", ".dat", ".data")


def filled(
    filler: Filler, values: Floats, spans: Spans, ticks: Floats | None, seeds: list[int | None]
) -> Iterator[tuple[Floats, int]]:
    """As `Filler.fill`, under those of the run's rules that the known cells keep.

    Each matrix comes with the number of its rows that could not keep them.
    """
    is_blank, rows = np.isnan(values), Rows(spans)
    if filler.spec.image_shape:
        for each in filler.fill(values, spans, ticks, seeds):
            yield np.where(is_blank, each.clip(0, 1), values), 0
        return
    schema = kept_by(filler.spec.schema, values, is_blank, rows)
    is_open = is_blank & ~meant_blanks(schema, values, rows)
    for each in filler.fill(values, spans, ticks, seeds):
        yield mended(schema, np.where(is_open, each, values), is_open, rows)


class Filling:
    """One request: for the best estimate, or for `n` draws."""

    def __init__(
        self, filler: Filler, reading: DataConfig, n: int | None, seed: int | None, add_rows: bool
    ) -> None:
        self._filler, self._reading, self._n, self._add_rows = filler, reading, n, add_rows
        entropy = np.random.SeedSequence(None if seed is None else whole("seed", seed, least=0))
        self._seeds: list[int | None] = [None]
        if n is not None:
            self._seeds = entropy.generate_state(whole("n", n, least=1)).tolist()

    def of(self, data: Any, labels: Any = None, lengths: Any = None) -> Any:
        """Whatever `Sampler.fill` takes."""
        if isinstance(given := source_of(data, labels, lengths), Path):
            return self.file(given)
        if not hasattr(given.data, "columns"):
            return self._array(*given)
        frame = self._table(given)
        return frame.iloc[:, 0].rename(data.name) if data.ndim == frame.shape[1] == 1 else frame

    def file(self, given: Path, output: Path | None = None) -> Any:
        """Returns the result, unless it is written to `output`."""
        if given.suffix.lower() not in ARRAYS:
            return self._table(given, output)
        name, *_ = arrays = load_arrays(given)
        x = self._array(arrays[name], arrays.get("labels"), arrays.get("lengths"))
        if output is None:
            return x
        with replacing(output) as file:
            if output.suffix.lower() == ".npy":
                np.save(file, x)
            else:
                np.savez(file, **arrays | {name: x})  # type: ignore[arg-type]
        log.info("Wrote %s.", output)
        return None

    def _table(self, given: Path | InMemory, output: Path | None = None) -> Any:
        from seqwgan._sampling import tables  # noqa: PLC0415 (pandas is slow to import)
        from seqwgan.data.gapped import GappedTable  # noqa: PLC0415
        from seqwgan.data.read import as_frame  # noqa: PLC0415

        if self._filler.spec.image_shape:
            raise UserError(
                "This run is on images. Give an array or a .npy, with NaN for hidden pixels."
            )
        gapped = GappedTable(self._filler.spec, self._reading, given, add_rows=self._add_rows)
        versions = self._versions(gapped.values, gapped.spans, gapped.ticks)
        table, changes = gapped.table, gapped.changes(versions, are_draws=self._n is not None)
        if output is None:
            return as_frame(table, changes)
        with replacing(output) as file:
            tables.write_changed(file, output, table, changes)
        log.info("%s Wrote %s.", gapped.summary(versions[0]), output)
        return None

    def _array(self, data: Any, labels: Any, lengths: Any) -> NDArray[Any]:
        given, spec = np.asarray(data), self._filler.spec
        if self._add_rows:
            raise UserError("An array has no times, so no rows can be added.")
        kinds = [column.kind for column in spec.schema.table_columns(labelled=False)]
        is_learned = [kind != "empty" for kind in kinds if kind not in ("id", "step")]
        if not all(is_learned) and given.shape[-1] == len(is_learned):  # the others stay blank
            part = self._array(given[..., is_learned], labels, lengths)
            result = np.broadcast_to(given, (*part.shape[:-1], len(is_learned))).copy()
            result[..., is_learned] = part
            return result
        x, columns = _as_sequences(given, spec, is_wide=self._reading.layout == "wide")
        count, steps, _ = x.shape
        lengths = np.full(count, steps) if lengths is None else np.asarray(lengths)
        if lengths.shape != (count,) or not np.isin(lengths, np.arange(1, steps + 1)).all():
            raise UserError(f"lengths must be {count:,} whole numbers from 1 to {steps:,}.")
        codes = np.full(count, -1)  # for an unknown label
        if labels is not None:
            names = [str(k).removesuffix(".0") for k in np.ravel(labels)]
            if len(names) != count or (spec.classes and {*names} - {*spec.classes}):
                raise UserError(f"labels must be {count:,} of the run's classes, or be left out.")
            codes = np.array(list(map(spec.classes.index, names))) if spec.classes else codes
        spans = Spans(np.arange(count), lengths.astype(np.intp), codes, np.arange(count)).packed()
        is_live, width = np.arange(steps) < lengths[:, None], len(spec.value_columns)
        values = np.full((int(lengths.sum()), spec.features), np.nan)
        values[:, columns] = x[is_live]
        dtype = np.result_type(given, np.float32)
        results = np.zeros((len(self._seeds), count, steps, width), dtype)
        for code in self._reading.missing_values or ():
            with contextlib.suppress(ValueError):
                values[values == dtype.type(code)] = np.nan
        results[..., columns] = x
        results[:, is_live] = np.stack(self._versions(values, spans, None))[..., :width]
        if len(columns) == width:
            results = results.reshape(len(results), *given.shape)
        elif given.ndim == 1 or given.shape == (steps, len(columns)):
            results = results[:, 0]
        return results if self._n else results[0]

    def _versions(self, values: Floats, spans: Spans, ticks: Floats | None) -> list[Floats]:
        results = list(filled(self._filler, values, spans, ticks, self._seeds))
        if broken := max(count for _, count in results):
            warnings.warn(
                f"{broken:,} filled row(s) break a rule of the data, given the known values.",
                stacklevel=5,
            )
        return [each for each, _ in results]


def _as_sequences(x: NDArray[Any], spec: DatasetSpec, *, is_wide: bool) -> tuple[Floats, list[int]]:
    """(N, T, some columns), and which those are: all, or the known ones."""
    if x.dtype.kind not in "fiub" or not x.size or np.isinf(x).any():
        raise UserError("The array must hold finite numbers, with NaN for the blanks.")
    columns = list(range(len(spec.value_columns)))
    if spec.image_shape:
        pixels = spec.steps * spec.features
        if pixels not in (x.size, x[0].size) or ((x < -0.25) | (x > 1.25)).any():
            raise UserError(f"Each image must have {pixels} pixels from 0 to 1, or NaN.")
        return x.reshape(-1, spec.steps, spec.features), columns
    for own in filter(None, (columns, [f for f in columns if spec.columns[f].known])):
        if x.ndim in (2, 3) and x.shape[-1] == len(own) and not (is_wide and x.ndim == 2):
            return x.reshape(-1, *x.shape[-2:]), own
        if x.ndim in (1, 2) and len(own) == 1:
            return x.reshape(-1, x.shape[-1], 1), own
    raise UserError(
        f"The array must have the shape (sequences, steps, {len(columns)}), not {x.shape}."
    )


def table_endings(given: Path) -> list[str]:
    """The forms in which a table can come back."""
    return [*_TEXTS, ".parquet", *{given.suffix.lower()} & {".xlsx"}]


def load_arrays(path: Path) -> dict[str, NDArray[Any]]:
    """The sequences come first."""
    from seqwgan.data.read import Source  # noqa: PLC0415

    with Source(path).opening_as("a file of arrays"):
        stored = np.load(path, allow_pickle=False)
        arrays = {"x": stored} if isinstance(stored, np.ndarray) else dict(stored)
    return dict(sorted(arrays.items(), key=lambda each: (each[0].lower() != "x", -each[1].size)))
