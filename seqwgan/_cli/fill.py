"""`seqwgan fill`: writes a file back with its blanks filled, by a run or after training one."""

import argparse
from pathlib import Path

from seqwgan._api import fit_to_fill
from seqwgan._errors import UserError
from seqwgan._runs.files import check_target
from seqwgan._sampling.filling import ARRAYS, table_endings
from seqwgan._sampling.sampler import Sampler


def run(args: argparse.Namespace) -> None:
    keys = [each for each in args.inputs if "=" in each and not Path(each).exists()]
    paths = [Path(each).expanduser() for each in args.inputs if each not in keys]
    if not (len(paths) == 1 or (len(paths) == 2 and not keys)) or paths[-1].is_dir():
        raise UserError("Give a run and a file, or a file and settings such as data.id_column=id.")
    ending = (file := paths[-1]).suffix.lower()
    endings = [ending] if ending in ARRAYS else table_endings(file)
    check_target(args.output, endings, overwrite=args.force)
    if len(paths) == 2:
        sampler = Sampler(paths[0])
    else:
        from seqwgan._cli.overrides import settings_in  # noqa: PLC0415 (filling needs no Hydra)

        def rehearse(sampler: Sampler) -> None:
            sampler._filling(args.n and min(args.n, 1), args.seed, args.add_rows).file(file)

        settings, folder = settings_in(keys)
        sampler = fit_to_fill(file, settings, {"run_dir": folder}, rehearse)
    sampler._filling(args.n, args.seed, args.add_rows).file(file, args.output)
