"""Train `ppo-v3` and `champion-v3` again. The same command goes on with an unfinished stage.

python examples/train_version_3.py runs/v3
"""

import argparse
import dataclasses
from pathlib import Path
from typing import Any

from train_champion import variants

from potion_agents.loading import load_weights
from potion_agents.models.weights import Search, Weights
from potion_agents.training import Settings, train
from potion_env import Rules

# Version 3 gambles when it is far behind, which would blur the margins that are to be learned.
SMALL_CHAMPION = "champion-v2:samples=2,width=24,plans=12,endgame=2"


def is_base_game_for_two(rules: Rules) -> bool:
    return (rules.players, rules.colours, rules.auto_place) == (2, 4, True)


def tensors_of(weights: Weights, part: str) -> dict[str, Any]:
    return {f"{part}.{name}": tensor for name, tensor in weights.tensors.items()}


def hybrid_of(scorer: Weights, tokens: Weights) -> Weights:
    tensors = tensors_of(scorer, "scorer") | tensors_of(tokens, "tokens")
    return dataclasses.replace(scorer, architecture="hybrid", tensors=tensors)


def value_of(desks: Weights, hybrid: Weights) -> Weights:
    search, tensors = Search("champion-v3", {}), desks.tensors | tensors_of(hybrid, "hybrid")
    return dataclasses.replace(desks, architecture="value-hybrid", tensors=tensors, search=search)


def main(out: Path, share: float) -> None:
    def stage(name: str, rules: list[Rules], steps: float, **settings: Any) -> str:
        steps = max(1, round(share * steps))
        fixed = Settings(steps=steps, seed=1, rating_games=2, final_games=2, **settings)
        train(out / name, fixed, rules)
        return str(out / name / "latest.safetensors")

    def saved(name: str, weights: Weights) -> str:
        weights.save(path := out / f"{name}.safetensors")
        return str(path)

    every = variants()
    others = [rules for rules in every if not is_base_game_for_two(rules)]
    ppo: dict[str, Any] = {"learning_rate": 1.5e-3, "entropy": 0.03, "batch_size": 2048}
    tokens = Weights.load(stage("tokens", [Rules()], 24.5e6, network="tokens", **ppo))

    ppo |= {"learning_rate": 7e-4, "entropy": 0.008, "envs": 128, "rollout": 64}
    scorer = stage("scorer", others, 3e6, init="ppo-v2", **ppo)
    ppo = {"learning_rate": 5e-4, "entropy": 0.01, "envs": 256, "rollout": 96, "batch_size": 4096}
    start = saved("hybrid", hybrid_of(Weights.load(scorer), tokens))
    hybrid = Weights.load(stage("ppo", every, 19e6, init=start, **ppo))

    # What a position is worth depends on who plays it, so the value learns from a champion's games.
    start = saved("value", value_of(load_weights("champion-v2", False), hybrid))
    mostly_base = [x for rules in every for x in [rules] + 2 * [Rules()] * (rules in others)]
    fit: dict[str, Any] = {"trace": 0.5, "epochs": 1, "optimizer": "muon", "weight_decay": 0.02}
    fit |= {"algo": "value:replayed=1", "learning_rate": 1e-4, "batch_size": 512, "games": 256}
    stage("champion", mostly_base, 7.6e5, init=start, teacher=SMALL_CHAMPION, **fit)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--share", type=float, default=1, help="of each stage's steps")
    main(**vars(parser.parse_args()))
