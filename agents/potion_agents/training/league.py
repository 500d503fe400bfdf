"""`League`: a pool of opponents that takes its seats as one agent."""

import collections
import dataclasses
import os
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from potion_env import Agent, BatchedAgent, GameBatch
from potion_env.envs.player import Player, draw_seed
from potion_env.envs.table import Table
from potion_env.utils.checks import brief, choice, flag, keyed, real, suggest

from ..arena.entrant import name_of_entrant
from ..arena.statistics import Estimate, rate_interval
from ..loading import as_agent, load

_RECENT_GAMES = 500


@dataclasses.dataclass
class Standing:
    """The learner's results against one member of a `League`.

    Attributes:
        games: how many have ended.
        margin: the learner's mean lead in points.
        recent: its results in about the last 500 games, where 0.5 is a fair share of the wins for
            any number of players.
    """

    games: int = 0
    margin: float = 0.0
    recent: float = 0.5
    _shares: collections.Counter[float] = dataclasses.field(
        default_factory=collections.Counter, repr=False
    )

    @property
    def win_rate(self) -> Estimate:
        """The learner's share of the wins in all the games, with a 95% interval."""
        if not self.games:
            return Estimate(float("nan"), 0.0, 1.0)
        return rate_interval(np.repeat(list(self._shares), list(self._shares.values())))

    def _note(self, share: float, margin: float, players: int) -> None:
        self.games += 1
        self._shares[share] += 1
        self.margin += (margin - self.margin) / self.games
        self.recent += (share * players / 2 - self.recent) / _RECENT_GAMES


Draw: TypeAlias = Callable[[Mapping[str, Standing]], Mapping[str, float]]


def uniform(results: Mapping[str, Standing]) -> dict[str, float]:
    return dict.fromkeys(results, 1.0)


def hardest(results: Mapping[str, Standing]) -> dict[str, float]:
    """In proportion to the square of how often they win. None is dropped altogether."""
    return {name: (1 - min(1, each.recent)) ** 2 + 0.002 for name, each in results.items()}


_DRAWS = {"uniform": uniform, "hardest": hardest}


@dataclasses.dataclass(eq=False)
class _Member:
    agent: Agent
    standing: Standing


class _Games(Table):
    """Those of one batch. A member has all the seats of a game, from the league's first move."""

    def __init__(self, batch: GameBatch, rng: np.random.Generator) -> None:
        super().__init__(batch, rng)
        self.members: list[_Member] = []  # one for each of the players
        self.begun = np.zeros(len(batch), np.bool_)
        self.seated = np.zeros(self.playing.shape, np.bool_)

    def begin(self, row: int, member: _Member) -> None:
        if member not in self.members:
            self.members.append(member)
            self.players.append(player := Player(member.agent, self.shown_games))
            if player.batched:
                player.sit_at_batch(0, draw_seed(self.rng))
        self.playing[row], self.begun[row] = self.members.index(member), True

    def ask(self, index: int, batch: GameBatch, active: NDArray[np.bool_]) -> Any:
        player = self.players[index]
        for row in () if player.batched else active.nonzero()[0].tolist():
            if not self.seated[row, seat := int(batch.current_player[row])]:
                self.seated[row, seat] = True
                player.sit(row, seat, draw_seed(self.rng))
        return super().ask(index, batch, active)

    def end(self, ended: NDArray[np.bool_], staying: Collection[_Member]) -> None:
        for row in ended.nonzero()[0].tolist():
            self.players[self.playing[row, 0]].leave(row)
        self.begun[ended] = self.seated[ended] = False
        busy = self.playing[self.begun, 0]
        kept = [n for n, member in enumerate(self.members) if member in staying or n in busy]
        self.members = [self.members[index] for index in kept]
        self.keep_only(np.array(kept, np.int64))


class League(BatchedAgent):
    """A pool of opponents. Give it to an env as `opponents=`, and one member plays each game.

    Each member moves in all its games at once. Several envs in one process can share a league.

    It needs all the opponents' seats. Envs in other processes get copies, which share nothing.
    "hardest" goes by the square of how often a member has won of late. Each member in play costs a
    call in every step, so a `draw` that weights few at a time is fastest.

    Args:
        members: agents as for `add`, in a list or a dict by name.
        draw: how each game's member is chosen: "uniform"; "hardest", which favours those that the
            learner beats least; or a function from `results()` to a dict of weights by name.
        allow_pickle, allow_import: as for `load`.
    """

    _copies_shallowly = True  # for each further env: the copies share members and results

    def __init__(
        self,
        members: Sequence[Any] | Mapping[str, Any] = (),
        *,
        draw: str | Draw = "uniform",
        allow_pickle: bool = False,
        allow_import: bool = False,
    ) -> None:
        super().__init__()
        if not isinstance(members, list | tuple | Mapping):
            raise TypeError(f"members must be a list, or a dict by name, not {brief(members)}")
        self._draw = draw if callable(draw) else _DRAWS[choice(draw, "draw", _DRAWS)]
        self._allow_pickle = flag(allow_pickle, "allow_pickle")
        self._allow_import = flag(allow_import, "allow_import")
        self._members: dict[str, _Member] = {}
        named = members.items() if isinstance(members, Mapping) else [(None, m) for m in members]
        for name, member in named:
            self.add(member, name)

    def add(self, agent: Any, name: str | None = None) -> str:
        """Add a member for the games to come, and return its name.

        Args:
            agent: what `load` takes, an agent, a function of the game, or a MaskablePPO model,
                which is frozen as it is now.
            name: by default the agent's own, with a number if that is taken.
        """
        if name is None:
            name = own = name_of_entrant(agent)
            number = 1
            while name in self._members:
                name = f"{own} #{(number := number + 1)}"
        if not isinstance(name, str) or name in self._members:
            raise ValueError(f"a member needs a name that no other has, not {brief(name)}")
        self._members[name] = _Member(self._agent_from(agent, name), Standing())
        return name

    def _agent_from(self, given: Any, name: str) -> Agent:
        if isinstance(given, str | os.PathLike):
            return load(given, allow_pickle=self._allow_pickle, allow_import=self._allow_import)
        if hasattr(given, "predict") and not hasattr(given, "act"):
            from ..models.sb3 import frozen  # noqa: PLC0415 (it needs torch)

            return frozen(given, name)
        return as_agent(given, name)

    def remove(self, name: str) -> None:
        """Drop a member and its results. It finishes the games that it is playing."""
        if name not in self._members:
            raise ValueError(f"no member is called {brief(name)} {suggest(name, self._members)}")
        del self._members[name]

    def results(self) -> dict[str, Standing]:
        """The learner's results against each member, by name. They stay up to date."""
        return {name: member.standing for name, member in self._members.items()}

    def reset(self, seat: int, seed: int | None) -> None:
        """Forget the games in progress, and seed the draws. Members and results stay."""
        super().reset(seat, seed)
        self._games: _Games | None = None

    def _draw_members(self, count: int) -> list[_Member]:
        if not self._members:
            raise ValueError("the league has no members: add one before it plays")
        given = keyed(self._draw(self.results()), "what draw returned", self._members)
        weights = np.array([real(x, f"the weight of {key}", 0, 1e300) for key, x in given.items()])
        if not weights.any():
            raise ValueError("draw must give some member a weight above 0")
        members = [self._members[name] for name in given]
        return [members[i] for i in self.rng.choice(len(given), count, p=weights / weights.sum())]

    def _begin(self, batch: GameBatch, active: NDArray[np.bool_]) -> _Games:
        """Draw a member for each game in which the league has not moved yet."""
        if self._games is None or self._games.playing.shape != (len(batch), batch.rules.players):
            self._games = _Games(batch, self.rng)
        if rows := (active & ~self._games.begun).nonzero()[0].tolist():
            for row, member in zip(rows, self._draw_members(len(rows)), strict=True):
                self._games.begin(row, member)
        return self._games

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        """(games,) actions; -1 for the games that are not to play."""
        active = self.to_play(batch, active)
        return self._begin(batch, active).choose(batch, active)  # type: ignore[no-any-return]

    def games_ended(self, batch: GameBatch, seats: NDArray[np.bool_]) -> None:
        """Note the results. The learner is whoever had the other seat."""
        ended = np.asarray(seats.any(axis=1))
        games = self._begin(batch, ended)  # some may have ended before the league's first move
        if ((~seats[ended]).sum(axis=1) > 1).any():
            raise ValueError(
                "a league cannot tell the learner from other opponents at its table: give it all "
                "the opponents' seats, and make those opponents members"
            )
        shares, margins = batch.win_shares, batch.margins
        for row, seat in np.argwhere((ended & batch.is_over)[:, None] & ~seats):
            standing = games.members[games.playing[row, 0]].standing
            standing._note(float(shares[row, seat]), float(margins[row, seat]), batch.rules.players)
        games.tell_ends(batch, seats)
        games.end(ended, self._members.values())
