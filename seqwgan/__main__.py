import sys

from seqwgan._cli import main

if __name__ == "__main__":
    sys.exit(main(program="python -m seqwgan train"))
