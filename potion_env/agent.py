"""What an agent is."""

import importlib.metadata
from typing import Any, Protocol, cast, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from .batch import GameBatch
from .engine import calls
from .engine.chance import new_dice
from .game import Game
from .utils.checks import brief, seed_bits
from .utils.files import FilePath


@runtime_checkable
class Agent(Protocol):
    """Anything with `act`. Two more methods are optional.

    `reset(seat, seed)` is called before each game.
    `act_batch(batch, active)` returns an action for every game; only the active ones are read.
    """

    def act(self, game: Game) -> int:
        """A legal action for the player to move."""
        ...


class BatchedAgent:
    """A base for agents that define `act_batch`, with a seeded generator of their own."""

    def __init__(self, seed: int | None = None) -> None:
        self.reset(0, seed)

    def reset(self, seat: int, seed: int | None) -> None:
        self._rng = np.random.default_rng(seed_bits(seed) % 2**64)

    def _next_seed(self) -> int:
        return int(self._rng.integers(2**63))

    def act(self, game: Game) -> int:
        if not isinstance(game, Game):
            raise TypeError(f"act takes a Game, such as env.unwrapped.game, not {brief(game)}")
        if game.is_over:
            raise ValueError("the game is over: there is no move to choose")
        # A copy, since kernels cache previews in the struct and other threads may be reading it.
        return int(self.act_batch(GameBatch._around(game.copy()), np.ones(1, np.bool_))[0])

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        raise NotImplementedError


class RandomAgent(BatchedAgent):
    """Plays a uniformly random legal action."""

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        actions = np.empty(len(batch), np.int64)
        calls.random_actions(batch._structs, new_dice(len(batch), self._next_seed()), actions)
        return actions


def require_agent(agent: Any, name: str) -> Agent:
    # From Python 3.12, isinstance(agent, Agent) misses an `act` that __getattr__ provides.
    if isinstance(agent, type) or not callable(getattr(agent, "act", None)):
        raise TypeError(
            f"{name} must be an object with an act(game) method, such as "
            f'potion_agents.load("greedy"), not {brief(agent)}'
        )
    return cast(Agent, agent)


def load_agent(name: FilePath) -> Agent:
    """An agent by name. The loader is an entry point, so that this package imports no agents."""
    for loader in importlib.metadata.entry_points(group="potion_env", name="load_agent"):
        return cast(Agent, loader.load()(name))
    raise ImportError("to name agents, potion-env must be installed: run pip install . in a clone")
