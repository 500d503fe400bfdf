"""Compiling kernels before they are needed, by using each of them once."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import potion_env
from potion_env import Game, GameBatch, PotionGymEnv

from .analysis.lines import analyse
from .heuristics.value import HandMadeValue
from .loading import load
from .registry import AGENTS


def _games() -> None:
    game = Game(seed=0)
    Game.from_dict(game.to_dict())  # in the draft
    while not any(desk.completed for desk in game.desks):
        game.play(game.legal_actions()[0])
    Game.from_dict(game.to_dict())
    for use in (Game.state, Game.key, Game.determinize, Game.prompt):
        use(game)
    game.preview(0)


def _batches() -> None:
    batch = GameBatch(2, seed=0, threads=2)
    batch.reset()
    while not len(batch.step(batch.random_actions()).final):
        pass  # until a game restarts
    batch.play(batch.random_actions())
    batch.reset()
    batch.playout()


def _environments() -> None:
    aec = potion_env.env()
    aec.reset(seed=0)
    aec.last()
    for opponents in ("greedy", SimpleNamespace(act=lambda game: game.legal_actions()[0])):
        env = PotionGymEnv(opponents=opponents)
        _, info = env.reset(seed=0)
        with warnings.catch_warnings(action="ignore"):
            env.step(info["action_mask"].argmin())  # which forfeits the game


def _agent(name: str, **settings: Any) -> None:
    """Play a few turns: some kernels are needed only after the draft."""
    agent, game = load(name, seed=0, **settings), Game(seed=0)
    while game.round < 2:
        game.play(agent.act(game))


def _analysis() -> None:
    analyse(Game(seed=0))


def _own_evaluators() -> None:
    own = SimpleNamespace(evaluate=HandMadeValue().evaluate)
    _agent("mcts", evaluator=own, iterations=2)


def parts() -> Iterator[tuple[str, Callable[[], None]]]:
    """Names, with calls that between them compile every kernel."""
    yield from {"games": _games, "batches": _batches, "environments": _environments}.items()
    for name in AGENTS:
        yield name, partial(_agent, name)
    yield from {"your own evaluators": _own_evaluators, "analysis": _analysis}.items()
