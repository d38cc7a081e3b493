"""`seqwgan score`: writes a file back with a score for how strange each row is."""

import argparse
import logging

import numpy as np

from seqwgan._errors import UserError
from seqwgan._plots.anomalies import anomaly_picture
from seqwgan._plots.panels import png_bytes
from seqwgan._runs.files import check_target, replacing
from seqwgan._sampling import tables
from seqwgan._sampling.filling import table_endings
from seqwgan._sampling.sampler import Sampler

log = logging.getLogger(__name__)


def run(args: argparse.Namespace) -> None:
    check_target(args.output, table_endings(args.file), overwrite=args.force)
    if args.file.resolve() in args.output.resolve().parents:
        raise UserError(f"{args.output} would become a part of the data. Write it elsewhere.")
    if args.plot:
        check_target(args.plot, [".png"], overwrite=args.force)
    sampler = Sampler(args.run, args.generator)
    found, data, own, changes = sampler._scored(args.file.expanduser(), args.false_alarms)
    with replacing(args.output) as file:
        if own and changes:
            tables.write_changed(file, args.output, own.table, changes)
        else:
            tables.write_frame(file, args.output, found)
    flags = found.anomaly.to_numpy()
    log.info("Flagged %s of %s, and wrote %s.", f"{flags.sum():,}", f"{len(flags):,}", args.output)
    if args.plot:
        columns = [] if data.spec.image_shape else data.spec.columns
        places = {column.name: f for f, column in enumerate(columns)}
        blamed = np.array([places.get(name, 0) for name in found.column])
        parts = data.values.numpy(), data.spans.start, found.score.to_numpy(), flags, blamed
        with replacing(args.plot) as file:
            file.write(png_bytes(anomaly_picture(columns, *parts)))
