"""What the adapters share: spaces, starting a game, and rendering."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from .._checks import choice
from ..game import Game
from ..layout import Layout
from ..rules import OPTIONS, Rules, difference

RENDER_MODES = ["ansi", "human", "rgb_array"]
RENDER_FPS = 2
ILLEGAL_MODES = ("raise", "forfeit")


def box(layout: Layout) -> "spaces.Box[Any]":  # quoted: Box is not generic in gymnasium 1.2
    return spaces.Box(*layout.bounds(), dtype=np.int8)


def check_render_mode(mode: str | None) -> str | None:
    return None if mode is None else choice(mode, "render_mode", RENDER_MODES)


def starting_position(
    options: Mapping[str, Any] | None, rules: Rules, seed: int | None, next_seed: int
) -> Game | None:
    """The game that `reset(options={"position": ...})` asks for, if any."""
    if not options or options.get("position") is None:
        return None
    position = options["position"]
    # A saved game keeps its own generator unless the user gives a seed.
    saved = isinstance(position, Mapping) and "resume" in position
    game = Game.from_dict(position, seed if saved else next_seed, rules=rules)
    if (game.rules.players, game.rules.colours) != (rules.players, rules.colours):
        raise ValueError(f"the position does not fit this env: {difference(game.rules, rules)}")
    replaced = [name for name in OPTIONS if getattr(game.rules, name) != getattr(rules, name)]
    if lost := [name for name in replaced if getattr(rules, name) != getattr(Rules(), name)]:
        warnings.warn(f"the position's own {', '.join(lost)} replaces this env's", stacklevel=3)
    if game.is_over:
        raise ValueError("the position is of a game that is over")
    return game


def render(game: Game, mode: str | None) -> Any:
    if mode == "human":
        print(game, end="\n\n")
    if mode == "rgb_array":
        return game.image()
    return str(game) if mode == "ansi" else None
