"""`seqwgan evaluate`: scores a run's samples."""

import argparse
import json

from seqwgan._evaluation.evaluate import Request, evaluate
from seqwgan._evaluation.report.text import as_text


def run(args: argparse.Namespace) -> None:
    asked = (args.run, args.samples, args.test, args.data, args.output, args.judges)
    result = evaluate(Request(*asked, args.generator, args.share))
    print(json.dumps(result) if args.json else as_text(result))
