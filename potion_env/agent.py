"""What an agent is."""

import importlib.metadata
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar, cast, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .batch import GameBatch, batch_of
from .engine.cpu.calls import new_dice
from .engine.cpu.seats import random_replies
from .engine.cpu.stepping import random_actions
from .engine.cpu.threads import ALONE
from .engine.per_game import PerGame
from .engine.steps import choose_at_random
from .game import Game
from .utils.checks import active_column, brief, seed_bits
from .utils.files import FilePath

F = TypeVar("F", bound=Callable[..., Any])


@runtime_checkable
class Agent(Protocol):
    """Anything with `act`. Three more methods are optional.

    `reset(seat, seed)` is called before each game. `act_batch(batch, active)` is called in place
    of `act`, and returns (games,) actions, of which only the active ones are read. An agent with
    that may also have `games_ended(batch, seats)`, as `BatchedAgent` describes.

    Many games are in progress at once, so an agent with `reset` is deep-copied while it is busy
    with another; if it cannot be, it plays one at a time. In a vector env, one with `act_batch` is
    instead shared and reset only once, so use `games_ended` to forget what it keeps by row.
    """

    def act(self, game: Game) -> int:
        """A legal action for the player to move."""
        ...


class BatchedAgent:
    """A base class for agents that choose in many games at once. Define `act_batch`.

    It supplies `act`, and a random generator that the arena and the environments seed.

    Args:
        seed: of `rng`; by default a fresh one.
    """

    def __init__(self, seed: int | None = None) -> None:
        self.reset(0, seed)

    def reset(self, seat: int, seed: int | None) -> None:
        """Seed `rng`. If you override this, call it too."""
        self._rng = np.random.default_rng(seed_bits(seed) % 2**64)

    @property
    def rng(self) -> np.random.Generator:
        """Draw all your random numbers from this, and seeded matches will repeat."""
        if "_rng" not in vars(self):  # a subclass has its own __init__
            self._rng = np.random.default_rng()
        return self._rng

    @rng.setter
    def rng(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def next_seed(self) -> int:
        """A seed from `rng`, as for `batch.determinize(seed)`."""
        return int(self.rng.integers(2**63))

    @staticmethod
    def to_play(batch: GameBatch, active: ArrayLike | None = None) -> NDArray[np.bool_]:
        """(games,) the games that need an action: those that are active and not over."""
        return active_column(active, len(batch)) & ~batch.is_over

    def act(self, game: Game) -> int:
        """A legal action for the player to move, from `act_batch` on a batch of one."""
        if not isinstance(game, Game):
            raise TypeError(f"act takes a Game, such as env.unwrapped.game, not {brief(game)}")
        if game.is_over:
            raise ValueError("the game is over: there is no move to choose")
        # A copy, since kernels cache previews in the struct and other threads may be reading it.
        batch = batch_of(game.rules, game.copy()._structs)
        return int(self.act_batch(batch, np.ones(1, np.bool_))[0])

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        """(games,) actions. Only those for `to_play(batch, active)` are read.

        Args:
            batch: the games. To play ahead, use `batch.take(rows).determinize(seed)`.
            active: (games,) bool, the games in which it is this agent's move; by default all.
        """
        raise NotImplementedError(f"{type(self).__name__} must define act_batch(batch, active)")

    def games_ended(self, batch: GameBatch, seats: NDArray[np.bool_]) -> None:
        """Define this to learn when your games end, in an environment or in the arena.

        Args:
            batch: the games, in the same rows as for `act_batch`. Read only those in which `seats`
                has a seat: `batch.winners[seats]` says who of you won. A game that was restarted
                before its end is reported too, and is not over.
            seats: (games, players) bool, this agent's seats in the games that have just ended.
        """


class Kernels(NamedTuple):
    """Faster ways to play as an agent does."""

    replies: Callable[..., None]  # an entry `(games, among, learner, dice)`, for whole turns
    choose: PerGame  # `(i, games, dice, actions)`, for either processor


VISIBLE_ONLY: dict[object, Kernels] = {}  # by each `act_batch` that is marked so


def visible_only(replies: Callable[..., None], choose: PerGame) -> Callable[[F], F]:
    """Mark a built-in `act_batch` that neither reads what is hidden nor plays ahead.

    It is given the games themselves, which saves determinizing a copy for each move. The mark is
    on the function, so an agent that overrides or wraps it gets a copy again. The tests check that
    each marked function chooses alike in a game and in its determinizations.
    """

    def mark(act_batch: F) -> F:
        VISIBLE_ONLY[act_batch] = Kernels(replies, choose)
        return act_batch

    return mark


class RandomAgent(BatchedAgent):
    """Plays a uniformly random legal action."""

    @visible_only(random_replies, choose_at_random)
    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        actions = np.empty(len(batch), np.int64)
        random_actions(ALONE, batch._structs, new_dice(len(batch), self.next_seed()), actions)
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
