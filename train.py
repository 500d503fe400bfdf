"""Train an agent: the same as `potion train`. See `python train.py --help`."""

import sys

from potion_agents.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
