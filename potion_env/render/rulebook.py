"""The rules of one variant in words, for a language model. The manual has them for people."""

from ..engine.state import POOL
from ..view import GameView
from .words import points

_POTIONS = {
    "wisdom": "take any one marble",
    "magnetism": "take two neighbouring marbles of different colours from one track",
    "abyssal": "take up to four marbles from row 1, no two of the same colour",
    "love": "take an opponent's Pool, meaning all that they hold (opponent 1 is the next seat)",
    "prismatic": "put up to three held marbles in holes of other colours (as in place red 1 blue), "
    "then done; it can be drunk only while no held marble matches a hole",
    "sands": "repeat another kind of potion that you have drunk, by a second drink move",
    "balm": "take two or more neighbouring marbles of one colour from one track",
    "lavamancing": "return up to five marbles of one colour from one track; they need not touch",
}

_TURN = """\
You brew potions by filling the coloured holes of tiles with marbles. The highest score wins.

The dispenser has five tracks, a to e. Row 1 is the bottom. You can take marbles from rows 1 to \
8. Row 9 can only be seen, and any marbles above it are hidden. When a marble is taken, those \
above it roll down at once, so the cells' contents change after every take.

The game opens with a draft: in seat order and then in reverse, each player takes a starter tile \
(draft 3). Each has two burners, with a tile on each. Then a turn has these parts, in any order:
- One regular pick, by naming a cell (c4). It is required unless the dispenser is empty. If the \
two marbles that then collide are alike, their whole run explodes and you take it too. The next \
collision may explode again, even through the hidden rows. Nothing else causes explosions.
- Little Help, at most once, for a cost of {help_cost}: help, and then the cell of one \
marble.
- Drinking any of your ready potions (drink, and its kind). Each works once, and keeps its \
points.
- Placing held marbles in empty holes of their colour (place red 2 puts a red on burner 2). Every \
marble that matches a hole must be placed before the turn ends. A full tile scores its points at \
once, becomes a ready potion, and returns its marbles to the tops of random tracks."""

_AUTO_PLACE = "A marble that has only one tile to go to is placed for you: name only real choices."

_ENDING = f"""\
To finish the turn, say end if you hold {POOL} marbles or fewer. With more, name the {POOL} to \
keep (keep red red blue); the others return. Then take the top tile of a stack for each empty \
burner (draw 2). Kept marbles are not placed until your next turn."""

_MARKING = """\
Potions that take or return marbles choose them cell by cell, while nothing moves (after the \
drink move: b2, b3). Say done to stop choosing; it is needed only if more could be chosen. The \
potions are:"""

_SKILLS = {
    "sets": "for each set of five different kinds. A potion counts toward only one token",
    "achievements": "once for having five different kinds. A potion can count toward both",
}

_ECTOPLASM = """\
White marbles (W) start on the Cauldron. In an explosion, a white passes for red, blue, black or \
yellow. An Exchange swaps one of your marbles for one on the Cauldron (exchange red white gives a \
red for a white), and done declines it. You are offered one"""

_PROFESSORS = {
    "explosiwa": "after a regular pick of eight marbles or more, for one of those",
    "thriftymind": f"when you keep {POOL} marbles, for one of those",
}

_MANDRAGORA = """\
Green marbles (G) explode only with greens. A layer, meaning a tile's holes of one colour, is all \
green or has no green: once a green is in it, only greens can fill it."""

_WILDS = """\
A {wild} marble fits a hole of any colour (place {example} 1 red). Placing it is optional, and \
allowed only while no held marble matches a hole."""

_TWO_DISPENSERS = """\
There are two dispensers. You take from the one with the Bell, and marbles return to the other. \
After a turn, the Bell changes sides if the other has twice as many marbles. Your tenth potion \
earns a Skill token."""


def _expansions(game: GameView) -> list[str]:
    rules, parts = game.rules, []
    if rules.ectoplasm:
        parts.append(f"{_ECTOPLASM} {'; and '.join(_PROFESSORS[p] for p in rules.professors)}.")
    if rules.mandragora:
        parts.append(_MANDRAGORA)
    if wilds := ["white"] * rules.ectoplasm + ["green"] * bool(rules.mandragora):
        parts.append(_WILDS.format(wild=" or ".join(wilds), example=wilds[0]))
    return parts + [_TWO_DISPENSERS] * (rules.dispensers == 2)


def rulebook(game: GameView) -> str:
    rules = game.rules
    skills = (
        f"At the end of your turn you earn a Skill token, worth {points(rules.skill_points)}, "
        f"for three potions of one kind (once for each kind), and {_SKILLS[rules.skills]}. "
        "Drunk potions count."
    )
    end = (
        "Each token lowers the countdown by one. When it reaches 0, or all stacks are empty, the "
        "round is played to the last seat and the game ends. Tied leaders each make one more pick, "
        "and whoever takes the most marbles wins; those who are level again pick again. Nobody "
        f"wins a game that is still going after round {rules.max_rounds}."
    )
    turn = _TURN.format(help_cost=points(rules.help_cost))
    potions = [f"- {kind}: {_POTIONS[kind]}." for kind in game.kinds]
    return "\n\n".join(
        [
            turn + f" {_AUTO_PLACE}" * rules.auto_place,
            _ENDING,
            "\n".join([_MARKING, *potions]),
            *_expansions(game),
            f"{skills} {end}",
        ]
    )
