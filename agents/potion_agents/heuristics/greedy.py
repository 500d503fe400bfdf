"""`greedy-v1`, the scripted baseline. It is a released agent, so its play must never change."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from potion_env import BatchedAgent, GameBatch
from potion_env.agent import visible_only
from potion_env.batch import structs_of
from potion_env.engine.api import (
    ASK_HELP,
    BASE_MARBLES,
    CELLS,
    DONE,
    DRAW,
    DRINK,
    LAVAMANCING,
    LOVE,
    MARKING,
    OVER,
    PRISMATIC,
    PRISMATIC_LIMIT,
    SANDS,
    TIEBREAK,
    TURN,
    WHITE,
    Array,
    Dice,
    Games,
    Integers,
    Learner,
    Struct,
    all_wants,
    bag,
    colour_in,
    count_bits,
    entry,
    exchange_of,
    has,
    has_match,
    is_cell,
    is_drafting,
    is_drawing,
    is_drinking,
    is_ending,
    is_exchanging,
    is_opponents_move,
    is_placing,
    is_stealing,
    kept_by,
    kernel,
    legal_cells,
    lowest,
    markable,
    marks_suffice,
    most_marks,
    next_legal,
    opponent_of,
    per_game,
    placing,
    play_and_pay,
    points_of,
    preview,
    recipe_of,
    refresh_previews,
    repeatable,
    routine,
    seat_after,
    stack_top,
    starter_of,
    without_lowest,
)
from potion_env.utils.checks import active_column

# The priority of each type of action. Differences within a type are smaller than these gaps.
_PLACE, _PICK, _DRINK, _END, _NEVER = 4000, 3000, 2000, 1000, -1


@kernel
def missing(desk: Struct) -> int:
    """The bag of marbles that would fill holes beyond those that the held ones can."""
    return bag.without(all_wants(desk), desk.held)


@kernel
def fit(marbles: int, wanted: int) -> int:
    """How many of a bag of marbles are wanted."""
    return bag.size(bag.common(marbles, wanted))


@kernel
def marbles_at(game: Struct, cells: int) -> int:
    marbles = 0
    while cells:
        marbles += bag.one(colour_in(game, lowest(cells)))
        cells = without_lowest(cells)
    return marbles


@routine
def finish_marks(game: Struct, effect: int, marks: int, wanted: int) -> int:
    """Add the wanted marbles that the effect allows, and any others that it demands."""
    while True:
        options = cells = markable(game, effect, marks)
        short = bag.without(wanted, marbles_at(game, marks))
        while cells and bag.count(short, colour_in(game, lowest(cells))) == 0:
            cells = without_lowest(cells)
        if options == 0 or (cells == 0 and marks_suffice(effect, marks)):
            return marks
        marks |= 1 << lowest(cells if cells else options)


@kernel
def _marking_fit(game: Struct, effect: int, marks: int, wanted: int) -> int:
    return fit(marbles_at(game, finish_marks(game, effect, marks, wanted)), wanted)


@kernel
def _most_fit(effect: int, wanted: int) -> int:
    """No marks can fill more holes, so a search for them can stop here."""
    return min(bag.size(wanted), most_marks(effect))


@kernel
def _direct_fit(game: Struct, seat: int, kind: int) -> int:
    desk, best = game.desks[seat], 0
    wanted = missing(desk)
    if kind == PRISMATIC:
        return min(
            PRISMATIC_LIMIT, bag.size(bag.without(desk.held, all_wants(desk))), bag.size(wanted)
        )
    if kind == LOVE:
        for steps in range(1, game.players):
            best = max(best, fit(game.desks[seat_after(game, seat, steps)].held, wanted))
    elif kind != LAVAMANCING and wanted:
        cells = markable(game, kind, 0)
        while cells and best < _most_fit(kind, wanted):
            if bag.count(wanted, colour_in(game, lowest(cells))):
                best = max(best, _marking_fit(game, kind, 1 << lowest(cells), wanted))
            cells = without_lowest(cells)
    return best


@routine
def potion_fit(game: Struct, kind: int) -> int:
    """The most holes that the player to move could fill by drinking a potion."""
    kinds = repeatable(game, game.desks[game.seat]) if kind == SANDS else 1 << kind
    best = 0
    while kinds:
        best = max(best, _direct_fit(game, game.seat, lowest(kinds)))
        kinds = without_lowest(kinds)
    return best


@kernel
def _best_pick(game: Struct, wanted: int) -> int:
    """The pick that fills most holes, then takes most marbles; among equals, the lowest."""
    refresh_previews(game)
    best, cells = 0, legal_cells(game)
    for cell in range(CELLS):
        haul = preview(game, cell)
        worth = 16 * fit(haul, wanted) + bag.size(haul)
        best = max(best, (CELLS * (worth + 1) - 1 - cell) * has(cells, cell))
    return CELLS - 1 - best % CELLS


@kernel
def _exchange_priority(desk: Struct, action: int, wanted: int) -> int:
    give, take = exchange_of(action)
    if give >= WHITE or bag.count(desk.held, give) <= bag.count(all_wants(desk), give):
        return _NEVER
    return 3 if take == WHITE else 2 * (bag.count(wanted, take) > 0)


@kernel
def _tile_priority(game: Struct, tile: int) -> int:
    """The most points, then the fewest holes."""
    return 64 * (points_of(game, tile) + 1) - bag.size(recipe_of(game, tile))


@kernel
def _priority(game: Struct, desk: Struct, action: int, wanted: int, drinks: bool) -> int:
    if is_cell(action):
        return 2 * _marking_fit(game, game.effect, game.marks | (1 << action), wanted)
    if action == ASK_HELP:
        return _NEVER
    if is_drinking(action):
        gain = potion_fit(game, action - DRINK) if drinks else 0
        return _DRINK + gain if gain else 0
    if action == DONE:
        return 2 * fit(marbles_at(game, game.marks), wanted) + 1
    if is_placing(action):
        marble, burner, _ = placing(action)  # the nearer tile first; wilds last
        return _PLACE + 500 - 4 * bag.size(desk.needs[burner]) - (marble >= WHITE)
    if is_ending(action):
        kept = kept_by(action, desk.held)  # wilds first, then many colours
        return _END + 4 * bag.size(kept & ~BASE_MARBLES) + count_bits(bag.items(kept))
    if is_drawing(action):
        return _tile_priority(game, stack_top(game, action - DRAW))
    if is_drafting(action):
        return _tile_priority(game, game.offer[starter_of(action)])
    if is_stealing(action):
        pool = game.desks[seat_after(game, game.seat, opponent_of(action) + 1)].held
        return 128 * fit(pool, wanted) + bag.size(pool)
    if is_exchanging(action):
        return _exchange_priority(desk, action, wanted)
    raise ValueError("unknown action")


@routine
def greedy_action(game: Struct, drinks: bool) -> int:
    """The legal action of highest priority; among equals, the lowest."""
    desk, action = game.desks[game.seat], next_legal(game, 0)
    wanted, best, best_priority = missing(desk), action, _NEVER
    if is_cell(action) and game.phase != MARKING:
        best, best_priority = _best_pick(game, 0 if game.phase == TIEBREAK else wanted), _PICK
        action, drinks = next_legal(game, CELLS), False  # the pick comes before any potion
    elif game.phase == TURN and has_match(desk):
        drinks = False  # and so does placing
    while action >= 0:
        priority = _priority(game, desk, action, wanted, drinks)
        if priority > best_priority:
            best, best_priority = action, priority
        if game.phase == MARKING and best_priority == 2 * _most_fit(game.effect, wanted):
            action = max(action, CELLS - 1)  # no other cell can be better
        action = next_legal(game, action + 1)
    return best


@entry
def greedy_actions(games: Array, active: Array, actions: Array) -> None:
    for i in range(len(games)):
        if active[i] and games[i].phase != OVER:
            actions[i] = greedy_action(games[i], True)


@entry
def _greedy_replies(games: Array, among: Array, learner: Learner, dice: Array) -> None:
    for i in range(len(games)):
        while among[i] and is_opponents_move(games[i], learner, i):
            play_and_pay(games[i], greedy_action(games[i], True), learner, i)


@per_game()
def choose_greedily(i: int, games: Games, dice: Dice, actions: Integers) -> None:
    actions[i] = greedy_action(games[i], True)


class Greedy(BatchedAgent):
    """Takes the pick that fills most holes, drinks what fills more, and never asks for Help."""

    @visible_only(_greedy_replies, choose_greedily)
    def act_batch(self, batch: GameBatch, active: Any = None) -> NDArray[np.int64]:
        actions = np.full(len(batch), -1)
        greedy_actions(structs_of(batch), active_column(active, len(batch)), actions)
        return actions
