"""What the potions and Little Help do, for people."""

from ..rules import Rules

POTIONS = {
    "wisdom": "Wisdom: take any one marble.",
    "magnetism": "Magnetical Attraction: take two neighbours of different colours in one track.",
    "abyssal": "Abyssal Draft: take up to four marbles of different colours from the bottom row.",
    "love": "Blind Love: take all of one opponent's Pool.",
    "prismatic": "Prismatic Joy: put up to three held marbles in holes of any colour.",
    "sands": "Sands of Time: repeat a potion that you have already drunk.",
    "balm": "Balm of Stickiness: take two or more neighbours of one colour in one track.",
    "lavamancing": "Lavamancing: return up to five marbles of one colour from one track.",
}


def points(count: int) -> str:
    return "1 point" if count == 1 else f"{count} points"


def little_help(rules: Rules) -> str:
    cost = points(rules.help_cost)
    return f"Little Help: take any one marble, with no explosion, at a cost of {cost}."
