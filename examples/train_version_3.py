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
SMALL_CHAMPION = "champion-v2:samples=4,width=32,plans=16,endgame=2"


def is_base_game_for_two(rules: Rules) -> bool:
    return (rules.players, rules.colours, rules.auto_place) == (2, 4, True)


def tensors_of(weights: Weights, part: str) -> dict[str, Any]:
    return {f"{part}.{name}": tensor for name, tensor in weights.tensors.items()}


def hybrid_of(scorer: Weights, tokens: Weights) -> Weights:
    tensors = tensors_of(scorer, "scorer") | tensors_of(tokens, "tokens")
    return dataclasses.replace(scorer, architecture="hybrid", tensors=tensors)


def corrected(value: Weights, tokens: Weights) -> Weights:
    """The last layers of `tokens` are scaled down, so that its correction starts out small."""
    tensors = {
        name: tensor / 10 if name.split(".")[1] in ("values", "tokens_out") else tensor
        for name, tensor in tensors_of(tokens, "tokens").items()
    }
    search, tensors = Search("champion-v3", {}), dict(value.tensors) | tensors
    return dataclasses.replace(value, architecture="value-tokens", tensors=tensors, search=search)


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
    stage("ppo", every, 19e6, init=start, **ppo)

    # The correction needs many games, so it starts on quick ones. But what a position is worth
    # depends on who plays it, so the last stage uses a champion's.
    value = saved("value", corrected(load_weights("champion-v2", False), tokens))
    mostly_base = [x for rules in every for x in [rules] + 2 * [Rules()] * (rules in others)]
    fit: dict[str, Any] = {"trace": 0.4, "epochs": 1, "optimizer": "muon", "weight_decay": 0.02}
    quick = fit | {"algo": "value:replayed=1", "learning_rate": 4e-4, "games": 512}
    value = stage("quick", mostly_base, 1.75e6, init=value, teacher=scorer, **quick)
    slow = fit | {"algo": "value:replayed=2", "learning_rate": 1.5e-4, "games": 128}
    stage("champion", mostly_base, 2.35e5, init=value, teacher=SMALL_CHAMPION, **slow)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--share", type=float, default=1, help="of each stage's steps")
    main(**vars(parser.parse_args()))
