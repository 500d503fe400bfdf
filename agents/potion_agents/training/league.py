"""`League`: a pool of opponents that takes its seats as one agent."""

import collections
import dataclasses
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from potion_env import Agent, BatchedAgent, GameBatch
from potion_env.envs.player import Player, ShownGames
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


class _Games:
    """Those games of one batch that one member plays."""

    def __init__(self, member: _Member, batch: GameBatch, shown: ShownGames, seed: int) -> None:
        self.rows = np.zeros(len(batch), np.bool_)
        self.seated = np.zeros((len(batch), batch.rules.players), np.bool_)
        self.player = Player(member.agent, shown)
        if self.player.batched:
            self.player.sit_at_batch(0, seed)


class League(BatchedAgent):
    """A pool of opponents. Give it to an env as `opponents=`, and one member plays each game.

    Each member moves in all its games at once. Several envs in one process can share a league.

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
        self._playing: dict[_Member, _Games] = {}
        self._shown: ShownGames | None = None
        self._shape = 0, 0

    def _draw_members(self, count: int) -> list[_Member]:
        if not self._members:
            raise ValueError("the league has no members: add one before it plays")
        given = keyed(self._draw(self.results()), "what draw returned", self._members)
        weights = np.array([real(x, f"the weight of {key}", 0, 1e300) for key, x in given.items()])
        if not weights.any():
            raise ValueError("draw must give some member a weight above 0")
        members = [self._members[name] for name in given]
        return [members[i] for i in self.rng.choice(len(given), count, p=weights / weights.sum())]

    def _start_games(self, batch: GameBatch, active: NDArray[np.bool_]) -> None:
        """Draw a member for each game in which the league has not moved yet."""
        if self._shown is None or self._shape != (len(batch), batch.rules.players):
            self._playing, self._shown = {}, ShownGames(batch)
            self._shape = len(batch), batch.rules.players
        new = active.copy()
        for games in self._playing.values():
            new &= ~games.rows
        if len(rows := new.nonzero()[0]):
            for row, member in zip(rows, self._draw_members(len(rows)), strict=True):
                if member not in self._playing:
                    self._playing[member] = _Games(member, batch, self._shown, self.next_seed())
                self._playing[member].rows[row] = True

    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        """(games,) actions; -1 for the games that are not to play."""
        active, actions = self.to_play(batch, active), np.full(len(batch), -1)
        self._start_games(batch, active)
        for games in self._playing.values():
            if not (due := active & games.rows).any():
                continue
            if not games.player.batched:
                for row, seat in zip(due.nonzero()[0], batch.current_player[due], strict=True):
                    if not games.seated[row, seat]:
                        games.seated[row, seat] = True
                        games.player.sit(int(row), int(seat), self.next_seed())
            np.copyto(actions, games.player.choose(batch, due, self.next_seed()), where=due)
        return actions

    def games_ended(self, batch: GameBatch, seats: NDArray[np.bool_]) -> None:
        """Note the results. The learner is whoever had the other seat."""
        ended, over = np.asarray(seats.any(axis=1)), batch.is_over
        self._start_games(batch, ended)  # some may have ended before the league's first move
        if ((~seats[ended]).sum(axis=1) > 1).any():
            raise ValueError(
                "a league cannot tell the learner from other opponents at its table: give it all "
                "the opponents' seats, and make those opponents members"
            )
        shares, margins = batch.win_shares, batch.margins
        for member, games in list(self._playing.items()):
            own = ended & games.rows
            for row in own.nonzero()[0].tolist():
                games.player.leave(row)
                if over[row] and (learner := ~seats[row]).any():
                    share, margin = shares[row, learner].item(), margins[row, learner].item()
                    member.standing._note(float(share), float(margin), batch.rules.players)
            if games.player.listens:
                games.player.tell_ends(batch, seats & own[:, None])
            games.rows[own] = games.seated[own] = False
            if not games.rows.any() and member not in self._members.values():
                del self._playing[member]
