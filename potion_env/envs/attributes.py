"""Setting an attribute of a single-seat environment: it takes effect, or it is refused."""

from typing import Any

from ..utils.checks import is_ours, near_miss
from .common import SETTINGS, check_render_mode
from .opposition import Opponents
from .seated import SeatedGames

_CHANGEABLE = ("opponents", "render_mode")


def check_settable(name: str) -> None:
    """Names that have nothing to do with a setting are the user's, to store anything under."""
    if name not in _CHANGEABLE and (meant := near_miss(name, SETTINGS)):
        hint = "" if meant == name else f" (did you mean {meant!r}?)"
        raise AttributeError(
            f"{name!r} cannot be set{hint}: once an env is made, only "
            f"{' and '.join(_CHANGEABLE)} can change, so make a new env for other settings"
        )


class SeatedAttributes:
    """The attributes that the three single-seat environments share."""

    _games: SeatedGames

    @property
    def opponents(self) -> Opponents:
        """Can be set. Games in progress keep theirs, and each next game gets the new ones."""
        return self._games.opposition.given

    @opponents.setter
    def opponents(self, opponents: Opponents) -> None:
        self._games.set_opponents(opponents)

    def __setattr__(self, name: str, value: Any) -> None:
        # A user's subclass may keep values of its own under any name.
        if "_games" in vars(self) and is_ours(type(self)):
            if name == "render_mode":
                value = check_render_mode(value)
            elif name in (*SETTINGS, "opponent"):
                check_settable(name)
        super().__setattr__(name, value)
