"""What the adapters share: their settings, starting a game, and rendering."""

from collections.abc import Mapping
from typing import Any

from ..game import Game
from ..rules import OPTIONS, Rules, difference
from ..utils.checks import brief, choice, near_miss

RENDER_MODES = ["ansi", "human", "rgb_array"]
RENDER_FPS = 2
# What the environments' constructors take.
SETTINGS = (
    *OPTIONS, "rules", "opponents", "seat", "reward", "starts", "illegal", "dtype", "render_mode",
    "constant_info", "autoreset_mode",
)  # fmt: skip
# Options that PettingZoo's `api_test` and Minari's collector pass to any env's reset.
_LIBRARIES_OPTIONS = ("options", "minari_autoseed")


def check_render_mode(mode: str | None) -> str | None:
    return None if mode is None else choice(mode, "render_mode", RENDER_MODES)


def _check_options(options: object) -> None:
    if not isinstance(options, Mapping):
        raise TypeError(f"reset's options must be a dict, not {brief(options)}")
    for key in options:
        if key not in ("position", *_LIBRARIES_OPTIONS):
            hint = ": settings are given when an env is made" * bool(near_miss(key, SETTINGS))
            raise ValueError(
                f"reset takes the option 'position', and has no use for {brief(key)}{hint}"
            )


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
        raise ValueError(
            f"the position's own {', '.join(lost)} would replace this env's: remove that from "
            "the position's rules, or make its game with the env's rules"
        )
    if game.is_over:
        raise ValueError("the position is of a game that is over")
    return game


def render(game: Game, mode: str | None) -> Any:
    if mode == "human":
        print(game, end="\n\n")
    if mode == "rgb_array":
        return game.image()
    return str(game) if mode == "ansi" else None
