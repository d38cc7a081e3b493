"""Train a WGAN-GP: `python train.py [KEY=VALUE ...]`. The same as `seqwgan train`."""

import sys

from seqwgan._cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]], program="python train.py"))
