"""A user's own task: where games start, and what is rewarded."""

import dataclasses
import os
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .batch_view import BatchView
from .engine import state
from .engine.cpu import calls
from .engine.ending import REWARDS, WIN
from .engine.state import Array
from .game import Game
from .rules import Rules, difference
from .utils.checks import brief, choice
from .utils.files import FilePath, parse_json, read_json

Start: TypeAlias = Game | Mapping[str, Any]
GivenStarts: TypeAlias = (
    Sequence[Start | FilePath] | FilePath | Callable[[np.random.Generator], Start]
)
RewardFunction: TypeAlias = Callable[[Any, Any], ArrayLike]  # of two `GameBatch`es

_STARTS_MEGABYTES = 200


def read_reward(reward: str | RewardFunction) -> tuple[int, RewardFunction | None]:
    """The engine's reward mode, and any function that replaces it."""
    if callable(reward):
        return WIN, reward
    return REWARDS.index(choice(reward, "reward (a name, or a function)", REWARDS)), None


def call_reward(function: RewardFunction, before: BatchView, after: BatchView) -> NDArray[Any]:
    """(games, players), checked."""
    shape, paid = (len(before), before.rules.players), function(before, after)
    rewards = np.asarray(paid)
    if rewards.dtype.kind not in "biuf" or rewards.shape != shape:
        found = f"shape {rewards.shape}" if rewards.dtype.kind in "biuf" else brief(paid)
        raise ValueError(
            f"the reward function must return numbers of shape (games, players), here {shape}, "
            f"not {found}"
        )
    if not (np.abs(rewards) <= np.finfo(np.float32).max).all():
        raise ValueError("the reward function returned a reward that is NaN or infinite")
    return rewards.astype(np.float32)


def read_starts(given: Any) -> Any:
    """A list with its files and JSON text read. Anything else as it is."""
    if not isinstance(given, str | os.PathLike | list | tuple):
        return given
    starts: list[Any] = []
    for each in given if isinstance(given, list | tuple) else [given]:
        if isinstance(each, str) and re.match(r'\s*{\s*"', each):  # as `turn_tasks` gives
            starts.append(parse_json(each, f"starts[{len(starts)}]"))
        elif isinstance(each, str | os.PathLike):  # it holds one position, or a list
            if not Path(each).expanduser().exists():
                raise FileNotFoundError(f"starts: there is no file {each}")
            read = read_json(each, _STARTS_MEGABYTES)
            starts += read if isinstance(read, list) else [read]
        else:
            starts.append(each)
    return starts


def _game_of(start: object, rules: Rules) -> Game:
    if isinstance(start, Mapping):
        return Game.from_dict(start, 0, rules=rules)
    if not isinstance(start, Game):
        raise ValueError(f"it must be a Game or a position, not {brief(start)}")
    return start


def _require_fit(game: Game, rules: Rules) -> None:
    """A start may settle what the rules leave open, and takes their round limit if it has none."""
    if outside := [kind for kind in game.kinds if kind not in (rules.kinds or game.kinds)]:
        raise ValueError(f"it has {outside[0]}, which is not among the kinds in force")
    if game.round > rules.max_rounds:
        raise ValueError(f"it is in round {game.round}, and max_rounds is {rules.max_rounds}")
    settled: dict[str, Any] = {"kinds": rules.kinds}
    if rules.countdown is None:
        settled["countdown"] = None
    if game.rules.max_rounds == Rules.max_rounds:
        settled["max_rounds"] = rules.max_rounds
    if game.rules != rules and (own := dataclasses.replace(game.rules, **settled)) != rules:
        raise ValueError(f"its rules differ from those in force: {difference(own, rules)}")
    if game.is_over:
        raise ValueError("its game is over")


def start_struct(start: object, rules: Rules, name: str) -> Array:
    """A copy of a game or a position, checked against the rules in force."""
    try:
        _require_fit(game := _game_of(start, rules), rules)
    except ValueError as error:
        raise ValueError(f"{name} cannot start a game: {error}") from None
    struct = state.clone(game._structs)
    struct["max_rounds"] = rules.max_rounds
    return struct


def require_starts(given: object) -> None:
    if not callable(given) and not (isinstance(given, list | tuple) and given):
        raise ValueError(
            "starts must be a list of one or more positions or games, "
            f"or a function rng -> Game, not {brief(given)}"
        )


class Starts:
    """Games to start from: a list to draw from evenly, or a function of a random generator."""

    def __init__(self, given: GivenStarts, rules: Rules) -> None:
        self.given = given = read_starts(given)
        self._rules = rules
        self.listed = np.empty(0, state.GAME)  # their structs, unless a function makes them
        require_starts(given)
        if not callable(given):
            structs = [start_struct(x, rules, f"starts[{n}]") for n, x in enumerate(given)]
            self.listed = state.join(structs)

    def replace(self, structs: Array, rows: Array) -> None:
        """Put starts in place of new deals. Each is chosen by its row's own generator."""
        if not callable(self.given):
            calls.start_games(structs, rows, self.listed)
            return
        for row in rows.tolist():
            rng = np.random.default_rng(int(structs["rng"][row]) % 2**64)
            seed = int(rng.integers(2**63))
            struct = start_struct(self.given(rng), self._rules, "what the starts function returned")
            state.put(structs, [row], struct)
            calls.determinize_games(structs[row : row + 1], seed)
