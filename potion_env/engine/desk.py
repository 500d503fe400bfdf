"""Burners and stacks: starting tiles, placing marbles on them, completing them."""

from . import bag
from .bits import spread
from .dispenser import return_marbles
from .jit import kernel, routine
from .state import BASE_COLOURS, BURNERS, GREEN, NO_TILE, STACKS, Struct
from .tile import kind_of, points_of, recipe_of


@kernel
def wants(desk: Struct, burner: int) -> int:
    """The bag of empty holes that marbles can match: all but those of green layers."""
    if desk.green_layers[burner] == 0:
        return desk.needs[burner]
    return desk.needs[burner] & ~(spread(desk.green_layers[burner]) * 0xFF)


@kernel
def all_wants(desk: Struct) -> int:
    return wants(desk, 0) + wants(desk, 1)


@kernel
def has_match(desk: Struct) -> bool:
    return bag.common(desk.held, all_wants(desk)) != 0


@kernel
def open_to_green(game: Struct, desk: Struct, burner: int) -> int:
    """The set of layers with an empty hole that are green or have no marble yet."""
    if desk.tile[burner] == NO_TILE:
        return 0
    begun = bag.items(recipe_of(game, desk.tile[burner]) - desk.needs[burner])
    return bag.items(desk.needs[burner]) & (~begun | desk.green_layers[burner])


@kernel
def holes_for(game: Struct, desk: Struct, marble: int) -> int:
    """The set of holes (4 * burner + colour) that a held marble could fill, colours aside."""
    if bag.count(desk.held, marble) == 0:
        return 0
    if marble == GREEN:
        return open_to_green(game, desk, 0) | (open_to_green(game, desk, 1) << BASE_COLOURS)
    return bag.items(wants(desk, 0) | (wants(desk, 1) << (8 * BASE_COLOURS)))


@kernel
def place(desk: Struct, marble: int, burner: int, hole: int) -> None:
    desk.held -= bag.one(marble)
    desk.holds[burner] += bag.one(marble)
    desk.needs[burner] -= bag.one(hole)
    if marble == GREEN:
        desk.green_layers[burner] |= 1 << hole


@kernel
def place_forced(desk: Struct) -> None:
    """Give each tile the matching marbles that the other could not take anyway."""
    held, first, second = desk.held, wants(desk, 0), wants(desk, 1)
    for burner, own, other in ((0, first, second), (1, second, first)):
        forced = bag.common(own, bag.without(held, other))
        desk.holds[burner] += forced
        desk.needs[burner] -= forced
        desk.held -= forced


@routine
def shelve(game: Struct, seat: int, tile: int) -> None:
    desk = game.desks[seat]
    desk.completed += bag.one(kind_of(game, tile))
    desk.score += points_of(game, tile)
    at = game.shelved
    for later in range(seat + 1, game.players):
        for _ in range(bag.size(game.desks[later].completed)):
            game.shelf[at] = game.shelf[at - 1]
            at -= 1
    game.shelf[at] = tile
    game.shelved += 1


@kernel
def complete_full_tiles(game: Struct, desk: Struct) -> None:
    freed = 0
    for burner in range(BURNERS):
        if desk.needs[burner] == 0 and desk.tile[burner] != NO_TILE:
            shelve(game, game.seat, desk.tile[burner])
            freed += desk.holds[burner]
            desk.tile[burner], desk.holds[burner], desk.green_layers[burner] = NO_TILE, 0, 0
    if freed:
        return_marbles(game, freed)


@kernel
def has_empty_burner(desk: Struct) -> bool:
    return desk.tile[0] == NO_TILE or desk.tile[1] == NO_TILE


@kernel
def start_brewing(game: Struct, desk: Struct, tile: int) -> None:
    burner = 0 if desk.tile[0] == NO_TILE else 1
    desk.tile[burner], desk.needs[burner] = tile, recipe_of(game, tile)


@kernel
def stack_height(game: Struct, stack: int) -> int:
    return game.stack_end[stack] - game.stack_start[stack]


@kernel
def stack_top(game: Struct, stack: int) -> int:
    return game.pile[game.stack_start[stack]] if stack_height(game, stack) else NO_TILE


@kernel
def stacks_with_tiles(game: Struct) -> int:
    stacks = 0
    for stack in range(STACKS):
        stacks |= (stack_height(game, stack) > 0) << stack
    return stacks
