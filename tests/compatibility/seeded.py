"""Seeded play, as JSON values: of the versioned agents, the arena and the environments."""

import contextlib
import functools
import hashlib
import random
from unittest import mock

import numpy as np

import potion_env
from potion_agents import compare, load
from potion_agents.models.numpy_tokens import NumpyTokens
from potion_agents.models.weights import Weights
from potion_env import Game, GameBatch, PotionGymEnv, PotionVectorEnv

HAND_MADE = (
    "random-v1", "greedy-v1", "planner-v1", "mcts-v1", "always-help-v1", "never-help-v1",
    "skill-rush-v1", "big-tiles-v1", "deny-v1",
)  # fmt: skip
BASE_ONLY = ("ppo-v1", "champion-v1", "ppo-v1:temperature=1", "ppo-v2", "gumbel-v1")
LEARNED = (*BASE_ONLY, "champion-v2", "champion-v2:replies=2", "ppo-v3", "champion-v3")
BASE = {"two": {}, "four": {"players": 4, "skills": "achievements", "max_rounds": 5}}
EXPANDED = {"six": {"players": 6, "ectoplasm": True, "max_rounds": 3}}


class Dice:
    """A user's agent with a memory, which shows the seats and seeds that it is given."""

    def reset(self, seat, seed):
        self.rng = random.Random(seed + seat)

    def act(self, game):
        return self.rng.choice(game.legal_actions())


def _precise_layer(weights, name, inputs):
    """A layer whose result is the same on every processor.

    In float32 the last bit depends on the processor, and it decides between the champion's
    equally good plans. `test_agents.py` pins the outputs of the real layers.
    """
    weight = weights.tensors[f"{name}.weight"][:, : inputs.shape[1]].astype(np.float64)
    return (inputs @ weight.T + weights.tensors[f"{name}.bias"]).astype(np.float32)


def _precise_tokens(network, observations, *sizes, forward=NumpyTokens._forward):
    outputs = forward(network, observations.astype(np.float64), *sizes)
    return [each.astype(np.float32) for each in outputs]


@contextlib.contextmanager
def on_any_processor():
    with (
        mock.patch.object(Weights, "layer", _precise_layer),
        mock.patch.object(NumpyTokens, "_forward", _precise_tokens),
    ):
        yield


@on_any_processor()
def own_game(name, options):
    """The agent in every seat: its moves, a turn or so to a line."""
    game, agent, lines, seat = Game(seed=11, **options), load(name, seed=5), [], None
    while not game.is_over and len(lines) < 30:
        if game.current_player != seat:
            seat = game.current_player
            lines.append([])
        action = agent.act(game)
        lines[-1].append(game.action_names[action])
        game.play(action)
    return [", ".join(line) for line in lines]


@on_any_processor()
def match(entrants, games, **options):
    summary = compare(entrants, games, seed=3, workers=1, **options).to_dict()
    return [round(entrant[key], 6) for entrant in summary["entrants"] for key in ("score", "helps")]


def _digest(arrays):
    data = b"".join(np.asarray(array, np.float32).tobytes() for array in arrays)
    return hashlib.sha256(data).hexdigest()[:16]


def _any_legal(masks, rng):
    return np.where(masks, [rng.random() for _ in range(masks.shape[-1])], -1).argmax(axis=-1)


def seated(size, opponents, start=None, **settings):
    """A few games of a single-seat env. With size 0 it is not a vector env."""
    agents = [Dice() if name == "dice" else load(name) for name in opponents]
    make = functools.partial(PotionVectorEnv, size) if size else PotionGymEnv
    env = make(opponents=agents, players=3, max_rounds=3, reward="margin", **settings)
    options = start and {"position": Game(seed=start, players=3, max_rounds=3).to_dict()}
    rng, (observation, info) = random.Random(0), env.reset(seed=4, options=options)
    seen = [observation]
    for _ in range(60):
        observation, reward, _, truncated, info = env.step(_any_legal(info["action_mask"], rng))
        seen += [observation, reward, info["seat"]]
        if not size and truncated:
            _, info = env.reset()
    return _digest(seen)


def aec():
    env, rng, seen = potion_env.env(players=3, max_rounds=3, reward="score"), random.Random(0), []
    for seed in (4, None):
        env.reset(seed=seed)
        for _ in env.agent_iter():
            observed, reward, _, truncated, _ = env.last()
            seen += [observed["observation"], reward]
            env.step(None if truncated else _any_legal(observed["action_mask"], rng))
    return _digest(seen)


def batch():
    games = GameBatch(5, seed=4, max_rounds=3)
    seen = [games.reset().observation]
    seen += [games.step(games.random_actions()).observation for _ in range(80)]
    copies = games.take([1, 1, 2]), games.determinize(9), games.copy()
    return _digest([*seen, *(each.state() for each in copies), *(c.playout()[2] for c in copies)])


def cases():
    """By name, a function that gives what must stay the same."""
    found = {"aec": aec, "batch": batch}
    for name in HAND_MADE + LEARNED:
        for label, options in (BASE if name in BASE_ONLY else BASE | EXPANDED).items():
            found[f"{name} {label}"] = functools.partial(own_game, name, options)
        found[f"{name} match"] = functools.partial(match, [name, "random-v1"], 4, max_rounds=4)
    field = ["random-v1", "greedy-v1", Dice, "random-v1"]
    found["field match"] = functools.partial(match, field, 60, players=3, max_rounds=3)
    found["match from starts, with house rules"] = functools.partial(
        match, ["planner-v1", "greedy-v1"], 4, starts=[Game(seed=1), Game(seed=2)], help_cost=3
    )
    for size in (0, 1, 4):
        for opponents in (["dice"], ["planner-v1:samples=1", "dice"]):
            found[f"seated {size} {' '.join(opponents)}"] = functools.partial(
                seated, size, opponents
            )
    found["seated from a position"] = functools.partial(seated, 4, ["dice"], start=8)
    found["seated NextStep"] = functools.partial(seated, 4, ["dice"], autoreset_mode="NextStep")
    return found
