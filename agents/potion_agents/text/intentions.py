"""The rest of a turn that a model has named, and whether it has missed anything since."""

import dataclasses
from typing import Self

import numpy as np
from numpy.typing import NDArray

from potion_env import Game, GameBatch
from potion_env.batch import structs_of
from potion_env.engine.api import BELL, REACH, SEEN, SEEN_ROWS
from potion_env.render.text import legal_names
from potion_env.spaces.actions import ACTIONS, NAMES

_GUESSES = 8  # at the buried tiles, and at where returned marbles land
_REACHING_UP = {"wisdom", "magnetism", "balm", "lavamancing"}  # to where new marbles roll in


def keys_without_tracks(games: GameBatch) -> NDArray[np.int64]:
    games = games.copy()
    structs_of(games)["tracks"] = 0
    return games.keys()


def with_forced_move(moves: list[str], game: Game) -> list[str]:
    """A reply need not name a move that is the only legal one."""
    legal = legal_names(game)
    return legal + moves if len(legal) == 1 and moves[:1] != legal else moves


def _can_use_new_marbles(game: Game) -> bool:
    """By the pick, Little Help or a potion."""
    legal = [game.actions[action] for action in game.legal_actions()]
    kinds = {action.kind for action in legal}
    if "sands" in kinds:
        kinds.update(game.desks[game.current_player].drunk)
    return bool(kinds & _REACHING_UP) or any(action.verb in ("cell", "help") for action in legal)


@dataclasses.dataclass
class Intention:
    moves: list[str]
    expected: GameBatch  # guesses at the game, with only the marbles that the model was shown
    full_tracks: NDArray[np.bool_]  # those that might have had more marbles
    rows: int = SEEN  # in which a new marble is news

    @classmethod
    def of(cls, game: Game, moves: list[str]) -> Self:
        expected = GameBatch.from_games([game] * _GUESSES).determinize(0)
        structs_of(expected)["tracks"][:, BELL] &= SEEN_ROWS
        return cls(moves, expected, game.visible_tracks[:, -1] >= 0)

    def advance(self, move: str) -> int | None:
        """The key, without the tracks, that a move should lead to.

        None if that ends the turn, or if the model could not foresee it, as with a new tile.
        """
        games, action = self.expected, NAMES.index(move)
        if not games.action_mask()[:, action].all():
            return None
        # Row 9 is out of reach, so it matters only to the explosions of a pick.
        self.rows = REACH if structs_of(games)["picked"][0] else SEEN
        seats = games.current_player
        games.play(np.full(_GUESSES, action))
        keys = keys_without_tracks(games)
        goes_on = (games.current_player == seats) & ~games.is_over
        return int(keys[0]) if (goes_on & (keys == keys[0])).all() else None

    def is_outdated(self, game: Game) -> bool:
        """Whether marbles have come into view that the player can still use, or none has
        where the next move counted on one."""
        cell = ACTIONS[NAMES.index(self.moves[0])].cell
        if cell and self.full_tracks[cell[0]] and game.visible_tracks[cell] < 0:
            return True
        differences = self.expected.visible_tracks != game.visible_tracks
        return bool(differences[..., : self.rows].any()) and _can_use_new_marbles(game)
