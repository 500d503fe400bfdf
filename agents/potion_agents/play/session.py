"""A game between people and agents, for the page and for the terminal."""

import itertools
import time
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from potion_env import Agent, Game, IllegalAction, Record, Rules
from potion_env.envs.player import copy_if_possible
from potion_env.utils.checks import brief, listed, suggest

from ..analysis.story import Story
from ..loading import BUILT_IN, load_built_in, warm_up
from ..user_code import activity

HUMAN = "human"


def _names(seats: Sequence[str]) -> list[str]:
    names = ["Player" if seat == HUMAN else Path(seat).name[:100] for seat in seats]
    return [
        f"{name} {names[: i + 1].count(name)}" if names.count(name) > 1 else name
        for i, name in enumerate(names)
    ]


def save_record(record: Record, folder: Path) -> Path:
    """Under a name that no file has."""
    stamp = time.strftime("potion-%Y%m%d-%H%M%S")
    paths = (folder.expanduser() / f"{stamp}{f'-{n}' if n else ''}.json" for n in itertools.count())
    path = next(path for path in paths if not path.exists())
    record.save(path)
    return path.resolve()


class Session:
    """A seat is "human", a built-in name, or a name among `named`, the agents loaded beforehand."""

    def __init__(
        self, seats: Sequence[str], rules: Rules, seed: int | None, named: Mapping[str, Agent]
    ) -> None:
        self.named, self.rules = named, rules
        self.seats: list[str] = listed(seats, "seats", rules.players, rules.players)
        self.record = Record(Game(rules, seed=seed), _names(self.seats))
        self.story = Story.of_record(self.record)
        self._saved = self.record.moves
        self._rng = np.random.default_rng(seed)
        self._agents = {
            seat: self._seat(seat, name) for seat, name in enumerate(seats) if name != HUMAN
        }

    @property
    def choices(self) -> list[str]:
        return list(dict.fromkeys([HUMAN, *self.named, *BUILT_IN]))

    def _seed(self) -> int:
        return int(self._rng.integers(2**63))

    def _seat(self, seat: int, name: str) -> Agent:
        if name not in self.choices:
            raise ValueError(f"unknown player {brief(name)} {suggest(name, self.choices)}")
        agent = copy_if_possible(self.named[name]) if name in self.named else load_built_in(name)
        if agent is self.named.get(name) and hasattr(agent, "reset") and self.seats.count(name) > 1:
            raise ValueError(f"{name} cannot be copied for several seats: give it a __deepcopy__")
        warm_up(agent, self.rules)
        if hasattr(agent, "reset"):
            agent.reset(seat, self._seed())
        return agent

    @property
    def agent_to_move(self) -> bool:
        game = self.record.game
        return not game.is_over and game.current_player in self._agents

    def play(self, move: str) -> None:
        if self.agent_to_move:
            raise IllegalAction("it is an agent's move")
        self._play(move)

    def _play(self, move: int | str) -> None:
        self.record.play(move)
        self.story.add(self.record.moves[-1].name, self.record.game)

    def advance(self) -> None:
        """Let the agent whose move it is play one action."""
        if not self.agent_to_move:
            raise IllegalAction("it is not an agent's move")
        game = self.record.game
        agent, name = self._agents[game.current_player], self.record.names[game.current_player]
        try:
            with activity.running(name):
                self._play(agent.act(game.determinize(self._seed())))
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            cause = f"{type(error).__name__}: {error} ({Path(where.filename).name}:{where.lineno})"
            raise RuntimeError(f"{name} failed: {cause}") from error

    @property
    def last_human_move(self) -> int | None:
        moves = enumerate(self.record.moves)
        return max((i for i, move in moves if move.seat not in self._agents), default=None)

    def undo(self) -> None:
        """Take back a person's last move, and the agents' moves since."""
        if self.last_human_move is None:
            raise IllegalAction("there is no move to take back")
        self.record = self.record.first(self.last_human_move)
        self.story = Story.of_record(self.record)

    @property
    def is_saved(self) -> bool:
        return self.record.moves == self._saved

    def save(self, folder: Path) -> Path:
        path = save_record(self.record, folder)
        self._saved = self.record.moves
        return path
