"""The positions that a match is played from."""

import contextlib
import dataclasses
import functools
import itertools
import json
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from potion_env import Game, GameBatch, Rules
from potion_env.batch import batch_of, structs_of
from potion_env.rules import PRINTED_POINTS, resolve
from potion_env.tasks import GivenStarts, read_starts, require_starts, start_struct
from potion_env.utils.checks import whole
from potion_env.utils.memory import require_memory

from ..specs import split_import, split_settings
from ..user_code import identity
from ..user_code.code import Code
from ..user_code.names import with_settings

_START_BYTES = 10_000  # with the copies that are made of it


@dataclasses.dataclass(frozen=True)
class MatchStarts:
    count: int
    games: Mapping[int, Game]  # by their place in the list; a worker has only some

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

    @functools.cached_property
    def _digest(self) -> str:
        """It leaves out the order of what is hidden; and the rules, which the match states."""
        positions = (game.determinize(0).to_dict() | {"rules": 0} for game in self.games.values())
        digests = (identity.digest(json.dumps(position).encode()) for position in positions)
        return identity.digest("".join(digests).encode())

    def to_dict(self) -> dict[str, Any]:
        return {"count": self.count, "digest": self._digest}


def _found(given: GivenStarts) -> Any:
    """A list or a function, from what may be a file or `module:attribute`."""
    if isinstance(given, str):
        name, settings = split_settings(given)
        if split_import(name):
            found = Code.around(named=True).find(name)
            given = with_settings(found, name, settings) if settings else found
    require_starts(given := read_starts(given))
    return given


def _under(start: Any, rules: Rules | None, options: Mapping[str, Any]) -> Any:
    """The start under these options; or as it is, for `start_struct` to say what is wrong."""
    with contextlib.suppress(ValueError, TypeError):
        position = start.to_dict() if isinstance(start, Game) else start
        return Game.from_dict(position, 0, rules=rules, **options)
    return start


class StartReader:
    """A match's starts, one by one: a function may change one object and return it each time.

    `options` are the match's keywords. House rules among them replace those of the starts.
    """

    def __init__(self, given: GivenStarts, seed: int, options: Mapping[str, Any]) -> None:
        found, rng = _found(given), np.random.default_rng(whole(seed, "seed", 0))
        self.count = None if callable(found) else len(found)
        starts = (found(*rng.spawn(1)) for _ in itertools.count()) if callable(found) else found
        self._starts, self._options = iter(starts), options
        self._first = next(self._starts)

    def own_rules(self) -> Rules | None:
        """Those of the first start, except that each has its own kinds and countdown."""
        first = _under(self._first, None, self._options)
        if not isinstance(first, Game):
            return None
        return dataclasses.replace(first.rules, kinds=None, countdown=None)

    def read(self, rules: Rules, deals: int) -> MatchStarts:
        """All of a list; from a function, one for each deal."""
        count, games = self.count or deals, {}
        require_memory(count * _START_BYTES, f"{count:,} starts", "use fewer")
        house = {name: self._options[name] for name in PRINTED_POINTS if name in self._options}
        others = itertools.islice(self._starts, count - 1)
        for n, start in enumerate(itertools.chain([self._first], others)):
            scored = _under(start, rules, house) if house else start
            games[n] = batch_of(rules, start_struct(scored, rules, f"starts[{n}]"))[0]
        return MatchStarts(count, games)


def rules_and_starts(
    rules: Rules | None, starts: GivenStarts | None, seed: int, options: Any, taker: Any
) -> tuple[Rules, StartReader | None]:
    """From the arguments of `taker`. What it is not told of the rules, the starts settle."""
    reader = None if starts is None else StartReader(starts, seed, options)
    if reader and rules is None:
        rules = reader.own_rules()
    return resolve(rules, options, taker), reader
