"""What the adapters share: their settings, starting a game, and rendering."""

import warnings
from collections.abc import Mapping
from typing import Any

from ..game import Game
from ..rules import OPTIONS, Rules, difference
from ..utils.checks import brief, choice, near_miss

RENDER_MODES = ["ansi", "human", "rgb_array"]
RENDER_FPS = 2
ILLEGAL_MODES = ("raise", "forfeit")
# What the environments' constructors take.
SETTINGS = (
    *OPTIONS, "rules", "opponents", "seat", "reward", "starts", "illegal", "dtype", "render_mode",
    "constant_info", "autoreset_mode",
)  # fmt: skip


def check_render_mode(mode: str | None) -> str | None:
    return None if mode is None else choice(mode, "render_mode", RENDER_MODES)


def _check_options(options: object) -> None:
    if not isinstance(options, Mapping):
        raise TypeError(f"reset's options must be a dict, not {brief(options)}")
    for key in options:
        if key == "position":
            continue
        fault = f"reset takes the option 'position', and has no use for {brief(key)}"
        if near_miss(key, ("position", "seed", *SETTINGS)):
            raise ValueError(f"{fault}: settings are given when an env is made")
        # Not an error: wrappers and checkers pass options of their own through.
        warnings.warn(fault, stacklevel=4)


def require_fit(given: Rules, rules: Rules, what: str) -> None:
    """Rules can replace an env's own if they need the same seats and spaces."""
    if (given.players, given.colours) != (rules.players, rules.colours):
        raise ValueError(f"{what} does not fit this env: {difference(given, rules)}")


def starting_position(
    options: Mapping[str, Any] | None, rules: Rules, seed: int | None, next_seed: int
) -> Game | None:
    """The game that `reset(options={"position": ...})` asks for, if any."""
    if options is None:
        return None
    _check_options(options)
    if options.get("position") is None:
        return None
    position = options["position"]
    # A saved game keeps its own generator unless the user gives a seed.
    saved = isinstance(position, Mapping) and "resume" in position
    game = Game.from_dict(position, seed if saved else next_seed, rules=rules)
    require_fit(game.rules, rules, "the position")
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
