"""Compiling kernels before they are needed, by using each of them once."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from types import SimpleNamespace

import numpy as np

import potion_env
from potion_env import Agent, Game, GameBatch, PotionGymEnv
from potion_env.engine.api import TENSOR_KERNELS, ptx_of, run_on_cpu

from .analysis.lines import analyse
from .heuristics.greedy import Greedy, choose_greedily
from .heuristics.value import HandMadeValue
from .loading import load_built_in
from .registry import AGENTS
from .search.mcts import Mcts

PER_GAME = (*TENSOR_KERNELS, choose_greedily)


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
    GameBatch(1, starts=[Game(seed=0)])


def _environments() -> None:
    aec = potion_env.env()
    aec.reset(seed=0)
    aec.last()
    own = SimpleNamespace(act=lambda game: game.legal_actions()[0])
    for opponents, dtype in ((None, "int8"), (Greedy(), "float32"), (own, "float32")):
        env = PotionGymEnv(opponents=opponents, dtype=dtype)
        _, info = env.reset(seed=0)
        with warnings.catch_warnings(action="ignore"):
            env.step(info["action_mask"].argmin())  # which forfeits the game


def _tensor_batches() -> None:
    for work in PER_GAME:
        run_on_cpu(work, [np.empty((0,) * x.ndim, x.dtype) if x else 0 for x in work.columns])


def _play(agent: Agent) -> None:
    """A few turns: some kernels are needed only after the draft."""
    game = Game(seed=0)
    while game.round < 2:
        game.play(agent.act(game))


def _agent(name: str) -> None:
    _play(load_built_in(name, seed=0))


def _analysis() -> None:
    analyse(Game(seed=0))


def _own_evaluators() -> None:
    own = SimpleNamespace(evaluate=HandMadeValue().evaluate)
    _play(Mcts(0, evaluator=own, iterations=2))


def parts(gpu: bool = False) -> Iterator[tuple[str, Callable[[], object]]]:
    """Names, with calls that between them compile every kernel."""
    for work in PER_GAME if gpu else ():
        yield f"{work.function.__name__} for a GPU", partial(ptx_of, work)
    yield from {"games": _games, "batches": _batches, "environments": _environments}.items()
    yield "tensor batches", _tensor_batches
    for name in AGENTS:
        yield name, partial(_agent, name)
    yield from {"your own evaluators": _own_evaluators, "analysis": _analysis}.items()
