"""What an agent is, and how one is asked for moves without being shown anything hidden."""

import copy
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from .._checks import brief, seed_bits
from ..actions import action_number
from ..batch import GameBatch
from ..engine import calls
from ..engine.chance import new_dice
from ..game import Game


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
        return int(self.act_batch(GameBatch._around(game), np.ones(1, np.bool_))[0])

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        raise NotImplementedError


class RandomAgent(BatchedAgent):
    """Plays a uniformly random legal action."""

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        actions = np.empty(len(batch), np.int64)
        calls.random_actions(batch._records, new_dice(len(batch), self._next_seed()), actions)
        return actions


def require_agent(agent: object, name: str) -> Agent:
    if isinstance(agent, type) or not isinstance(agent, Agent):
        raise TypeError(
            f"{name} must be an object with an act(game) method, such as "
            f'potion_agents.load("greedy"), not {brief(agent)}'
        )
    return agent


def _plays_batches(agent: Agent) -> bool:
    """A subclass that redefines only `act` means that, not the `act_batch` that it inherits."""
    for owner in (agent, *type(agent).__mro__):
        defined = getattr(owner, "__dict__", ())
        if "act_batch" in defined or "act" in defined:
            return "act_batch" in defined
    return hasattr(agent, "act_batch")


def _copy_of(agent: Agent) -> Agent:
    try:
        return copy.deepcopy(agent)
    except TypeError as error:
        raise TypeError(
            f"an agent with reset() is copied for each game, but this one cannot be ({error}): "
            "give it a __deepcopy__ method"
        ) from None


class Player:
    """An agent at the tables of a batch. It is handed only determinized games."""

    def __init__(self, agent: Agent, batch: GameBatch) -> None:
        self.agent = agent
        self.batched = _plays_batches(agent)
        self.asked = 0  # the game that `act` was last called for
        self._shown = batch.determinize(0)
        self._seated: dict[int, dict[int, Agent]] = {}  # by row and seat
        self._busy_at: int | None = None  # the row where the agent itself sits

    def sit(self, row: int, seat: int, seed: int) -> None:
        """An agent that resets remembers its game, so while it is busy a copy takes the seat."""
        if not hasattr(self.agent, "reset"):
            return
        agent: Any = self.agent
        if not self.batched:
            if self._busy_at is None:
                self._busy_at = row
            else:
                agent = _copy_of(agent)
            self._seated.setdefault(row, {})[seat] = agent
        agent.reset(seat, seed)

    def leave(self, row: int) -> None:
        self._seated.pop(row, None)
        if self._busy_at == row:
            self._busy_at = None

    def show(self, batch: GameBatch, active: NDArray[np.bool_], seed: int) -> GameBatch:
        if self._shown.rules is not batch.rules or len(self._shown) != len(batch):
            self._shown = batch.determinize(0)
        calls.show_games(batch._records, active, seed, self._shown._records)
        return self._shown

    def choose(self, batch: GameBatch, active: NDArray[np.bool_], seed: int) -> NDArray[np.int64]:
        """The agent's actions, which are not yet known to be legal."""
        shown = self.show(batch, active, seed)
        if self.batched:
            return batch._action_column(self.agent.act_batch(shown, active.copy()))  # type: ignore[attr-defined,no-any-return]
        actions = np.zeros(len(batch), np.int64)
        for row in active.nonzero()[0].tolist():
            self.asked, game = row, shown[row]
            action = self._seated.get(row, {}).get(game.current_player, self.agent).act(game)
            actions[row] = action_number(action, shown.rules.num_actions)
        return actions
