"""`seqwgan evaluate`: scores a run's samples."""

import argparse
import json
from pathlib import Path

from seqwgan._cli.arguments import add_json, add_run, generator_factory
from seqwgan._evaluation.evaluate import Request, evaluate
from seqwgan._evaluation.report.text import as_text

HELP = "score a run's samples, beside real data and baselines, and write a report"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_run(parser)
    add = parser.add_argument
    add("--samples", type=Path, metavar="FILE", help="score these instead, against RUN's data")
    add("--test", type=Path, metavar="FILE", help="unseen real data (default: the run's own)")
    add("--data", type=Path, metavar="PATH", help="the run's data.path or data.root, if it moved")
    add("--judges", type=int, default=5, metavar="N", help="for TimeGAN's scores (default: 5)")
    add("-o", "--output", type=Path, metavar="DIR", help="for the report (default: RUN/evaluation)")
    add("--share", action="store_true", help="leave every real row and extreme out of the report")
    add_json(parser)


def run(args: argparse.Namespace) -> None:
    asked = (args.run, args.samples, args.test, args.data, args.output, args.judges)
    result = evaluate(Request(*asked, generator_factory(args), args.share))
    print(json.dumps(result) if args.json else as_text(result))
