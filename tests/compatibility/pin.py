"""Pins a release: `PYTHONPATH=tests python tests/compatibility/pin.py` writes its file once."""

import json
from pathlib import Path

import potion_env
import seeded
import surface

RELEASES = Path(__file__).with_name("releases")

if __name__ == "__main__":
    promises = {
        "names": surface.names(),
        "flags": surface.flags(),
        "play": {name: play() for name, play in seeded.cases().items()},
    }
    with (RELEASES / f"{potion_env.__version__}.json").open("x", encoding="utf-8") as file:
        json.dump(promises, file, indent=1)
