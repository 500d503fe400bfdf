"""One game."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .engine import fields, state
from .engine.cpu import calls
from .engine.state import Array
from .formats import position as positions
from .render import board, shapes
from .render.prompt import prompt
from .render.text import describe, legal_names
from .rules import Rules, blank_structs, resolve
from .spaces.actions import NAMES, Action, IllegalAction, action_number
from .utils.checks import flag, seed_bits
from .utils.files import FilePath, read_json, write_json
from .view import ONLY, GameView


class Game(GameView):
    """One game of Potion Explosion. Counts by colour are in the order of `COLOURS`.

    Args:
        rules: the options; by default the base game for two.
        seed: of the deal, and of where returned marbles land; by default a fresh one.
        options: any option of `Rules`.
    """

    def __init__(
        self, rules: Rules | None = None, *, seed: int | None = None, **options: Any
    ) -> None:
        self._rules = resolve(rules, options, Game)
        self._structs = blank_structs(self._rules, 1)
        calls.seed_games(self._structs, seed_bits(seed), ONLY)
        calls.deal_games(self._structs, ONLY)

    @classmethod
    def _of(cls, rules: Rules, structs: Array) -> Self:
        game = cls.__new__(cls)
        game._rules, game._structs = rules, structs
        return game

    # Playing

    def play(self, action: int | np.integer[Any] | str | Action) -> None:
        """Play an action by number or name, or raise `IllegalAction` and change nothing."""
        number = self._number(action)
        if calls.play_one(self._structs, number) == calls.ILLEGAL:
            raise self._refusal_of(number)

    def _number(self, action: object) -> int:
        try:
            return action_number(action, self._rules.num_actions)
        except IllegalAction as error:
            raise self._refusal(str(error)) from None

    def _refusal_of(self, number: int) -> IllegalAction:
        count = self._rules.num_actions
        if not 0 <= number < count:
            return self._refusal(f"action {number} is out of range 0-{count - 1}")
        return self._refusal(f"{NAMES[number]!r} (action {number}) is not legal")

    def _refusal(self, cause: str) -> IllegalAction:
        if self.is_over:
            return IllegalAction(f"{cause}: the game is over")
        moves = ", ".join(legal_names(self))
        return IllegalAction(f"{cause}; the legal moves of seat {self.current_player} are: {moves}")

    # Showing

    def __str__(self) -> str:
        return describe(self)

    def prompt(self, rules: bool = True) -> str:
        """The game for a language model: rules, legend, position, how to reply and legal moves.

        Args:
            rules: whether to explain the rules of the variant in play.
        """
        return prompt(self, flag(rules, "rules"))

    def _repr_svg_(self) -> str:
        return shapes.to_svg(board.picture(self))

    def image(self) -> NDArray[np.uint8]:
        """(height, width, 3) pixels of the board, the same size all through a game."""
        return np.array(shapes.to_image(board.picture(self)))

    def __repr__(self) -> str:
        due = f"round {self.round}, {self.phase}, seat {self.current_player}"
        return f"<Game: {due}, scores {self.scores}>"

    # The whole game, hidden parts included

    def state(self) -> NDArray[np.int8]:
        """(state size,) everything, hidden parts included, for centralised critics."""
        secrets = np.zeros((1, fields.IN_SECRET.size), np.int8)
        calls.reveal_games(self._structs, secrets)
        return np.concatenate([self.observe(0), secrets[0]])

    def copy(self) -> Self:
        """An independent game with the same future."""
        return self._of(self._rules, state.clone(self._structs))

    __copy__ = copy

    def determinize(self, seed: int | None = None) -> Self:
        """A copy with hidden marbles, buried tiles and the random generator dealt afresh."""
        game = self.copy()
        calls.determinize_games(game._structs, seed_bits(seed))
        return game

    def to_dict(self) -> dict[str, Any]:
        """The position as JSON values, complete enough to resume exactly."""
        return positions.write(self._rules, self._structs)

    @classmethod
    def from_dict(
        cls,
        position: Mapping[str, Any],
        seed: int | None = None,
        *,
        rules: Rules | None = None,
        **options: Any,
    ) -> Self:
        """A game from a position. `seed` replaces its generator, and keywords its options.

        `rules` supply the options that neither gives.
        """
        return cls._of(*positions.read(position, seed, rules, options))

    def save(self, path: FilePath) -> None:
        """Write `to_dict()` to a JSON file."""
        write_json(path, self.to_dict())

    @classmethod
    def load(cls, path: FilePath, seed: int | None = None) -> Self:
        """A game from a position in a JSON file."""
        return cls.from_dict(read_json(path), seed)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_structs": self._structs.tobytes()}

    def __setstate__(self, saved: dict[str, Any]) -> None:
        vars(self).update(saved, _structs=state.from_bytes(saved["_structs"]))
