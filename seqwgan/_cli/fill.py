"""`seqwgan fill`: writes a file back with its blanks filled, by a run or after training one."""

import argparse
from pathlib import Path

from seqwgan._api import fit_to_fill, load
from seqwgan._errors import UserError
from seqwgan._sampling.filling import check_output, fill_file
from seqwgan._sampling.sampler import seeds_of


def run(args: argparse.Namespace) -> None:
    keys = [each for each in args.inputs if "=" in each and not Path(each).exists()]
    paths = [Path(each).expanduser() for each in args.inputs if each not in keys]
    if not (len(paths) == 1 or (len(paths) == 2 and not keys)) or paths[-1].is_dir():
        raise UserError("Give a run and a file, or a file and settings such as data.id_column=id.")
    check_output(paths[-1], args.output, overwrite=args.force)
    seeds = seeds_of(args.n, args.seed)
    if len(paths) == 2:
        sampler = load(paths[0])
    else:
        from seqwgan._cli.overrides import settings_in  # noqa: PLC0415 (filling needs no Hydra)

        settings, folder = settings_in(keys)
        sampler = fit_to_fill(
            paths[0],
            settings,
            {"run_dir": folder},
            lambda own: fill_file(own._filling(seeds[:1], args.add_rows), paths[0]),
        )
    fill_file(sampler._filling(seeds, args.add_rows), paths[-1], args.output)
