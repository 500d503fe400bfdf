"""The best turns from one decision."""

import dataclasses

from potion_env import Game
from potion_env.utils.checks import brief, seed_bits, whole

from .decision import Decision, standard_error

TOP, MAX_TOP = 5, 100


@dataclasses.dataclass(frozen=True)
class Line:
    """One way to play the rest of a turn, from `analyse`.

    Attributes:
        moves: the names of its actions. They hold however the hidden marbles and tiles lie.
        win_chance: the mover's chance of winning, from 0 to 1, rounded to 0.001.
        margin: the mover's expected final score, less the mean of the others'.
        error: the standard error of `win_chance` that comes from sampling what is hidden.
        sequel: where `moves` stops early, because hidden marbles may join an explosion or a
            potion: how the turn goes on if none does. The figures are for the whole turn.
        gamble: if the line hopes for hidden marbles to join in, the chance that any do; else 0.
    """

    moves: list[str]
    win_chance: float
    margin: float
    error: float
    sequel: list[str]
    gamble: float = 0.0


def _desk_after(decision: Decision, moves: list[str]) -> object:
    """Equal for plans that do the same in another order, or take the same marbles elsewhere."""
    desk = decision.boards(moves)[-1].desks[decision.seat]
    return frozenset(desk.brewing), frozenset(desk.completed), desk.held, desk.drunk, desk.score


def analyse(game: Game, top: int = TOP, seed: int | None = 0) -> list[Line]:
    """The best ways to play the rest of the turn, best first, from what the player can see.

    The best has the highest chance of winning or, among equals, the highest margin. Lines that
    leave the player with the same desk count as one, so there may be fewer than `top`.

    The plans are played out in 128 determinizations, and valued by the champion's network. A line's
    `error` leaves out that network's own, which is often several times as large. The network knows
    nothing of `max_rounds`, so you are warned if that is near.

    Args:
        game: at any decision, in any variant.
        top: how many lines, at most; up to 100.
        seed: of the samples of what is hidden.
    """
    if not isinstance(game, Game):
        raise TypeError(f"analyse needs a Game, not {brief(game)}; see Game.load")
    top = whole(top, "top", 1, MAX_TOP)
    if game.is_over:
        raise ValueError("the game is over: there is no turn to analyse")
    decision, seat = Decision(game, seed_bits(seed)), game.current_player
    lines: list[Line] = []
    seen: set[object] = set()
    for plan in decision.best(max(top, TOP)):  # so that asking for fewer gives the same best line
        moves, sequel, gamble = decision.spell_out(plan)
        # A line that stops early must differ both where it stops and in what it aims at.
        outcomes = {decision.boards(moves)[-1].key(), _desk_after(decision, moves + sequel)}
        if not outcomes & seen:
            error = standard_error(plan.chances[:, seat])
            lines.append(Line(moves, *plan.standing(seat), error, sequel, gamble))
        if len(lines) == top:
            break
        seen |= outcomes
    return lines
