"""Skill tokens."""

from . import bag
from .bits import count_bits, spread
from .jit import kernel, routine
from .state import ALL_KINDS, SKILL_POINTS, Struct
from .variants import has_two_dispensers

ALIKE, DIFFERENT, TENTH = 3, 5, 10


@kernel
def spare_tiles(game: Struct, desk: Struct) -> int:
    """The bag of completed tiles that can still count toward a token."""
    if game.achievements:
        return desk.completed
    return desk.completed - desk.in_fives - ALIKE * spread(desk.triples)


@routine
def _scarcest_five(spare: int) -> int:
    five, level = 0, 1
    while bag.size(five) < DIFFERENT:
        for kind in range(ALL_KINDS):
            if bag.count(spare, kind) == level and bag.size(five) < DIFFERENT:
                five += bag.one(kind)
        level += 1
    return five


@kernel
def form_sets(game: Struct, desk: Struct) -> int:
    """Form every new set; return how many tokens they earn."""
    triples = bag.items(bag.without(spare_tiles(game, desk), (ALIKE - 1) * spread(0xFF)))
    earned = count_bits(triples & ~desk.triples)
    desk.triples |= triples
    while count_bits(bag.items(spare_tiles(game, desk))) >= DIFFERENT:
        if game.achievements and desk.in_fives:
            break
        desk.in_fives += _scarcest_five(spare_tiles(game, desk))
        earned += 1
    if has_two_dispensers(game) and not desk.tenth and bag.size(desk.completed) >= TENTH:
        desk.tenth = True
        earned += 1
    return earned


@kernel
def take_skill_tokens(game: Struct, desk: Struct) -> None:
    earned = form_sets(game, desk)
    desk.skills += earned
    desk.score += SKILL_POINTS * earned
    game.countdown = max(0, game.countdown - earned)
