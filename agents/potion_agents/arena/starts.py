"""The positions that a match is played from."""

import dataclasses
import json
from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from potion_env import Game, GameBatch, Rules
from potion_env.batch import batch_of, structs_of
from potion_env.rules import resolve
from potion_env.tasks import GivenStarts, Starts, game_of, read_starts
from potion_env.utils.memory import require_memory

from ..specs import split_import, split_settings
from ..user_code import identity
from ..user_code.code import Code
from ..user_code.names import with_settings

_START_BYTES = 10_000  # with the copies that are made of it


def find_starts(given: GivenStarts) -> Any:
    """A list or a function, from what may be a file or `module:attribute`."""
    if isinstance(given, str):
        name, settings = split_settings(given)
        if split_import(name):
            found = Code.around(named=True).find(name)
            given = with_settings(found, name, settings) if settings else found
    return read_starts(given)


def draw_starts(make: Callable[[np.random.Generator], Any], seed: int, count: int) -> list[Any]:
    require_memory(count * _START_BYTES, f"{count:,} starts", "play fewer games, or give a list")
    return [make(rng) for rng in np.random.default_rng(seed).spawn(count)]


def rules_of_starts(given: Any, seed: int, options: Mapping[str, Any]) -> Rules:
    """These options, and for the rest those of the first start."""
    rules = resolve(None, options)
    try:
        first = game_of((draw_starts(given, seed, 1) if callable(given) else given)[0], rules)
    except (ValueError, TypeError, LookupError):  # `MatchStarts.checked` will say what is wrong
        return rules
    # Each start has its own kinds and countdown.
    return resolve(dataclasses.replace(first.rules, kinds=None, countdown=None), options)


@dataclasses.dataclass(frozen=True)
class MatchStarts:
    count: int
    games: Mapping[int, Game]  # by their place in the list; a worker has only some

    @classmethod
    def checked(cls, given: Any, rules: Rules) -> Self:
        games = batch_of(rules, Starts(given, rules).listed)
        return cls(len(games), dict(enumerate(games)))

    def only(self, numbers: NDArray[np.int64]) -> Self:
        return dataclasses.replace(self, games={n: self.games[n] for n in numbers.tolist()})

    def in_place_of(self, dealt: GameBatch, numbers: NDArray[np.int64]) -> GameBatch:
        """These starts, each with its hidden part dealt by the generator of a new game.

        A plain number would not do as the seed: an agent might determinize with the same one.
        """
        seeds = structs_of(dealt)["rng"].astype(np.uint64).tolist()
        pairs = zip(numbers.tolist(), seeds, strict=True)
        games = (self.games[number].determinize(seed) for number, seed in pairs)
        return GameBatch.from_games(games, autoreset=False)

    def to_dict(self) -> dict[str, Any]:
        """The order of what is hidden makes no difference to a match, so it is left out."""
        positions = (game.determinize(0).to_dict() | {"rules": 0} for game in self.games.values())
        digests = (identity.digest(json.dumps(position).encode()) for position in positions)
        return {"count": self.count, "digest": identity.digest("".join(digests).encode())}
