"""Asking an agent for moves, without showing it anything hidden or mixing up its games."""

import contextlib
import copy
import dataclasses
import threading
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..agent import VISIBLE_ONLY, Agent, BatchedAgent, Kernels
from ..batch import GameBatch
from ..engine.cpu import calls
from ..spaces.actions import IllegalAction, action_number
from ..utils.checks import is_ours


class NoMove(IllegalAction):
    """An agent's answer is no move. A plain `IllegalAction` from an agent is a fault within it."""


def _as_move(read: Callable[..., Any], *answer: Any) -> Any:
    try:
        return read(*answer)
    except IllegalAction as error:
        raise NoMove(*error.args) from None


def draw_seed(rng: np.random.Generator) -> int:
    """A seed for an agent. From NumPy's default generator it is `integers(2**63)`, but faster."""
    return int(rng.bit_generator.random_raw()) >> 1


class ShownGames:
    """The determinized copy of a batch that agents are given. A batch's players share one."""

    def __init__(self, batch: GameBatch) -> None:
        self._follow(batch)

    def _follow(self, batch: GameBatch) -> None:
        self._shown = batch.determinize(0)
        self._shown._reward_function = self._shown._starts = None  # the task is the learner's

    def show(self, batch: GameBatch, active: NDArray[np.bool_], seed: int) -> GameBatch:
        if self._shown.rules is not batch.rules or len(self._shown) != len(batch):
            self._follow(batch)
        calls.show_games(batch._structs, active, seed, self._shown._structs)
        vars(self._shown).pop("_dice", None)  # so that they follow from this guess
        return self._shown


@dataclasses.dataclass
class _Claim:
    """An agent is busy for as long as somebody keeps the claim on it."""

    agent: Agent  # kept, so that no other object gets its id
    holder: object


# For the whole process, because separate environments are often given the same agent.
_claims: weakref.WeakValueDictionary[int, _Claim] = weakref.WeakValueDictionary()
_claiming = threading.Lock()


def _claim(agent: Agent, holder: object, take_over: bool = False) -> _Claim | None:
    """None if the agent is busy with another holder."""
    with _claiming:
        claim = _claims.setdefault(id(agent), _Claim(agent, holder))
        if take_over:
            claim.holder = holder
    return claim if claim.holder is holder else None


def copy_if_possible(agent: Agent) -> Agent:
    """A deep copy, or the agent itself if it holds something like a lock or an open file."""
    with contextlib.suppress(Exception):  # each library refuses with an error of its own
        return copy.deepcopy(agent)
    return agent


_UNCOPYABLE = (
    "an agent with reset() is copied when it is busy with another game, in any open env, "
    "but this one cannot be: give it a __deepcopy__ method"
)


def _plays_batches(agent: Agent) -> bool:
    """A subclass that redefines only `act` means that, not the `act_batch` that it inherits."""
    for owner in (agent, *type(agent).__mro__):
        defined = getattr(owner, "__dict__", ())
        if "act_batch" in defined or "act" in defined:
            return "act_batch" in defined
    return hasattr(agent, "act_batch")


def _kernels_of_batched(agent: Any) -> Kernels | None:
    return VISIBLE_ONLY.get(getattr(agent.act_batch, "__func__", None))


def kernels_of(agent: Agent) -> Kernels | None:
    """If it is marked `visible_only`."""
    return _kernels_of_batched(agent) if _plays_batches(agent) else None


def _listens(agent: Agent) -> bool:
    told = getattr(agent, "games_ended", None)
    return told is not None and getattr(told, "__func__", None) is not BatchedAgent.games_ended


def _is_built_in(agent: Agent) -> bool:
    ours = isinstance(agent, BatchedAgent) and is_ours(type(agent))
    return ours or hasattr(type(agent), "_copies_shallowly")  # as a subclass of `League` does


class Player:
    """An agent in the games of a batch. `reset` ties it to a game, so when busy it is copied."""

    def __init__(self, agent: Agent, shown_games: ShownGames) -> None:
        self.agent, self._shown_games = agent, shown_games
        self.batched = _plays_batches(agent)
        self.listens = self.batched and _listens(agent)  # whether to call `tell_ends`
        self.asked = 0  # the game that `act` was last called for
        self._seated: dict[int, dict[int, Agent]] = {}  # by row and seat
        self._stand_in: Agent | None = None  # plays the batch in place of a busy batched agent
        self._claim: _Claim | None = None
        self._token = object()  # holds the claim of an unbatched agent
        self._claimed_for: int | None = None  # the row where an unbatched agent itself sits

    def sit(self, row: int, seat: int, seed: int) -> None:
        """Start one game of an agent that is not batched."""
        if not hasattr(self.agent, "reset"):
            return
        agent: Any = self.agent
        claim = None if self._claim else _claim(agent, self._token)
        if claim is None and (agent := copy_if_possible(agent)) is self.agent:
            if self._claim:
                raise TypeError(_UNCOPYABLE)
            # The other env may never be used again. If it is, `choose` refuses there.
            claim = _claim(agent, self._token, take_over=True)
        if claim:
            self._claim, self._claimed_for = claim, row
        self._seated.setdefault(row, {})[seat] = agent
        agent.reset(seat, seed)

    def sit_at_batch(self, seat: int, seed: int, one_game: bool = False) -> None:
        """Start all the games of a batched agent."""
        if not hasattr(self.agent, "reset"):
            return
        agent: Any = self.agent
        self._claim = _claim(agent, self._shown_games)
        if self._claim is None and _is_built_in(agent):
            agent = copy.copy(agent)  # its reset replaces all that it remembers
        elif self._claim is None and one_game:  # a copy kept for longer would miss later training
            agent = copy_if_possible(agent)
        self._stand_in = None if agent is self.agent else agent
        agent.reset(seat, seed)

    def leave(self, row: int) -> None:
        self._seated.pop(row, None)
        if self._claimed_for == row:
            self.release()

    def release(self) -> None:
        """Let other environments use the agent itself."""
        self._claim = self._claimed_for = None

    @property
    def _acting(self) -> Any:
        return self.agent if self._stand_in is None else self._stand_in

    def kernels(self) -> Kernels | None:
        """Those that can play in place of `choose`."""
        return _kernels_of_batched(self._acting) if self.batched else None

    def tell_ends(self, batch: GameBatch, seats: NDArray[np.bool_]) -> None:
        """`seats` is (games, players): those that it had in the games that have just ended."""
        if seats.any():
            ended: Any = seats.any(axis=1)
            self._acting.games_ended(self._shown_games.show(batch, ended, 0), seats)

    def choose(self, batch: GameBatch, active: NDArray[np.bool_], seed: int) -> NDArray[np.int64]:
        """The agent's actions, which are not yet known to be legal."""
        trusted = self.kernels() is not None
        shown = batch if trusted else self._shown_games.show(batch, active, seed)
        if self.batched:
            agent = self._acting
            if agent is not self.agent and _is_built_in(agent):  # follow a new `value`, say
                vars(agent).update({k: v for k, v in vars(self.agent).items() if k[0] != "_"})
            return _as_move(batch._action_column, agent.act_batch(shown, active.copy()))  # type: ignore[no-any-return]
        if self._claim and self._claim.holder is not self._token:
            raise TypeError(_UNCOPYABLE)
        actions = np.zeros(len(batch), np.int64)
        for row in active.nonzero()[0].tolist():
            self.asked, game = row, shown[row]
            action = self._seated.get(row, {}).get(game.current_player, self.agent).act(game)
            actions[row] = _as_move(action_number, action, shown.rules.num_actions)
        return actions
