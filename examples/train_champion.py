"""Train one value network for every variant. This is how `champion-v2` was made.

python examples/train_champion.py runs/champion
"""

import argparse
import dataclasses
import itertools
import random
from pathlib import Path

from potion_agents.training import Settings, train
from potion_env import Rules

BOTH = ["explosiwa", "thriftymind"]
ECTOPLASM = [{}, *({"ectoplasm": True, "professors": each} for each in (*BOTH, BOTH))]


def variants() -> list[Rules]:
    """The rules of each round of games. About half of the time goes to the base game for two."""
    options = [{}] * 44 + [{"players": 3}] * 5 + [{"players": 4}] * 4 + [{"auto_place": False}]
    for ectoplasm, players in zip(ECTOPLASM, (6, 5, 6, 5), strict=True):
        options.append(ectoplasm | {"players": players})
        options.append(ectoplasm | {"mandragora": True})
    options += ECTOPLASM[1:]
    options += [{"ectoplasm": True, "mandragora": True, "players": n} for n in (2, 2, 2, 3)]
    options += [{"ectoplasm": True, "players": 4}, {"mandragora": True, "players": 3}]
    random.Random(0).shuffle(options)
    skills = itertools.cycle(["sets", "achievements", "sets"])
    return [Rules(**each, skills=next(skills)) for each in [{}, *options]]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    out = parser.parse_args().out
    first = Settings("value", minutes=72, seed=1, games=256, trace=0.6, workers=1, final_games=12)
    train(out / "first", first, variants())
    # Once its estimates are good, it learns more from them than from distant results.
    finer = {"trace": 0.4, "learning_rate": 1e-3, "epochs": 1}
    start = str(out / "first" / "latest.safetensors")
    second = dataclasses.replace(first, minutes=60, seed=2, init=start, **finer)
    train(out / "second", second, variants())
