"""Skill tokens."""

from . import bag
from .bits import count_bits, has, spread
from .jit import kernel, routine
from .state import ALL_KINDS, Struct
from .variants import has_two_dispensers, skill_points

ALIKE, DIFFERENT, TENTH = 3, 5, 10


@kernel
def used_up(achievements: bool, triples: int, in_fives: int) -> int:
    """The bag of tiles that have earned a token, and can count toward no other."""
    return 0 if achievements else in_fives + ALIKE * spread(triples)


@kernel
def spare_tiles(game: Struct, desk: Struct) -> int:
    """The bag of completed tiles that can still count toward a token."""
    return desk.completed - used_up(game.achievements, desk.triples, desk.in_fives)


@kernel
def triple_is_open(desk: Struct, kind: int) -> bool:
    """Three alike earn a token once for each kind."""
    return not has(desk.triples, kind)


@kernel
def five_is_open(game: Struct, desk: Struct) -> bool:
    """Five different kinds earn a token every time, or with achievements only once."""
    return not (game.achievements and desk.in_fives)


@kernel
def new_triples(desk: Struct, spare: int) -> int:
    """The set of kinds for which a bag of spare tiles would earn a token."""
    return bag.items(bag.without(spare, (ALIKE - 1) * spread(0xFF))) & ~desk.triples


@kernel
def has_new_five(game: Struct, desk: Struct, spare: int) -> bool:
    """Whether a bag of spare tiles would earn a token for five different kinds."""
    return count_bits(bag.items(spare)) >= DIFFERENT and five_is_open(game, desk)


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
    triples = new_triples(desk, spare_tiles(game, desk))
    earned = count_bits(triples)
    desk.triples |= triples
    while has_new_five(game, desk, spare_tiles(game, desk)):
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
    desk.score += skill_points(game) * earned
    game.countdown = max(0, game.countdown - earned)
