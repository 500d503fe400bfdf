"""A plan is the actions for the rest of a turn. Here `champion` plays plans out.

A *world* is a determinized copy of a game. A *blind* game is a world in which no marble rolls into
view or returns to the dispenser, so it holds only the marbles that the player has seen.
"""

import numpy as np

from potion_env.engine.api import (
    BASE_MARBLES,
    BELL,
    BURNERS,
    DONE,
    DRAFT,
    DRAW,
    DRAWING,
    GAME,
    NO_TILE,
    SEEN_ROWS,
    STACKS,
    THRIFTYMIND,
    TIEBREAK,
    TRACKS,
    TURN,
    Array,
    Struct,
    all_below,
    all_wants,
    bag,
    count_bits,
    determinize,
    end_is_triggered,
    entry,
    has_empty_burner,
    has_match,
    height,
    is_ending,
    is_legal,
    is_placing,
    kept_by,
    kernel,
    kind_of,
    next_legal,
    overwrite,
    placing,
    play,
    points_of,
    recipe_of,
    routine,
    spare_tiles,
    stack_top,
    stacks_with_tiles,
    stream,
    update_legal,
    visible_key,
    wants,
)

from ..heuristics.greedy import fit, greedy_action
from ..heuristics.value import MARBLE
from .beam_kernels import same_turn

MAX_ACTIONS = 56  # a longer turn is planned again as it goes
ENDING_ACTIONS = 2 + BURNERS  # a keep, an Exchange and the draws
MAX_ENDINGS = 96  # of one plan
# `root` is the row of the game that a plan is for.
PLAN = np.dtype([("root", "i4"), ("length", "i4"), ("actions", "u1", MAX_ACTIONS)])
# `origin` is the key after the plan's last move that did more than take marbles.
NODE = np.dtype([("game", GAME), ("plan", PLAN), ("origin", "i8")], align=True)

_TOWARD_TOKENS = np.array([0.8, 0.3, 2.0, 0.0])  # a tile, by how many of its kind are spare


@entry
def deal_worlds(games: Array, seed: int, worlds: Array) -> None:
    """Fill (games, samples) worlds, which depend only on the seed and on what the player sees."""
    for root in range(len(games)):
        own_seed = stream(seed, visible_key(games[root]) >> 1)
        for sample in range(worlds.shape[1]):
            overwrite(worlds[root, sample], games[root])
            determinize(worlds[root, sample], stream(own_seed, sample))


@entry
def find_last_turns(worlds: Array, last: Array) -> None:
    for root in range(len(worlds)):
        last[root] = end_is_triggered(worlds[root, 0])


@kernel
def _blindfold(game: Struct) -> None:
    # Not the other dispenser: nobody takes from it, and its size moves the Bell.
    for track in range(TRACKS):
        game.tracks[BELL, track] &= SEEN_ROWS


@routine
def _play(game: Struct, action: int, blind: bool) -> None:
    play(game, action)
    if blind and game.landed[BELL] != 0:
        for track in range(TRACKS):
            landed = bag.count(game.landed[BELL], track)
            if landed:
                stays = height(game.tracks[BELL, track]) - landed
                game.tracks[BELL, track] &= all_below(4 * stays)
        update_legal(game)


@kernel
def append(plan: Struct, action: int) -> None:
    plan.actions[plan.length] = action
    plan.length += 1


@kernel
def start(world: Struct, root: int, node: Struct) -> None:
    """Make `node` the blind game, with an empty plan."""
    overwrite(node.game, world)
    _blindfold(node.game)
    node.plan.root, node.plan.length, node.origin = root, 0, 0


@kernel
def advance(node: Struct, action: int) -> None:
    _play(node.game, action, True)
    append(node.plan, action)


@routine
def _draw_worth(game: Struct, stack: int, held: int) -> float:
    desk, tile = game.desks[game.seat], stack_top(game, stack)
    if tile == NO_TILE:
        return -np.inf
    holes = bag.size(bag.without(recipe_of(game, tile), bag.without(held, all_wants(desk))))
    alike = min(3, bag.count(spare_tiles(game, desk), kind_of(game, tile)))
    return points_of(game, tile) - MARBLE * holes + _TOWARD_TOKENS[alike]


@kernel
def _usual_worth(game: Struct, desk: Struct, action: int) -> float:
    if game.phase == DRAWING:
        return _draw_worth(game, action - DRAW, desk.held)
    if is_placing(action):  # first a tile that can be completed, and otherwise the nearer one
        burner = placing(action)[1]
        holes = bag.size(desk.needs[burner])
        completes = fit(desk.held, wants(desk, burner)) == holes
        return points_of(game, desk.tile[burner]) if completes else -holes
    if is_ending(action):
        kept, best_draw = kept_by(action, desk.held), -100.0
        for stack in range(STACKS * has_empty_burner(desk)):
            best_draw = max(best_draw, _draw_worth(game, stack, kept))
        return best_draw + 2 * bag.size(kept & ~BASE_MARBLES) + count_bits(bag.items(kept)) / 4
    return -np.inf


@routine
def usual_action(game: Struct) -> int:
    """What is played where a plan stops: mostly as greedy, but with more care for the tiles."""
    desk = game.desks[game.seat]
    finishing = game.phase == TURN and game.picked
    if not (
        game.phase == DRAWING or (finishing and (has_match(desk) or desk.held <= BASE_MARBLES))
    ):
        return greedy_action(game, False)
    best = action = next_legal(game, 0)
    best_worth = -np.inf
    while action >= 0:
        worth = _usual_worth(game, desk, action)
        if worth > best_worth:
            best, best_worth = action, worth
        action = next_legal(game, action + 1)
    return best


@kernel
def _follow(game: Struct, plan: Struct, step: int) -> tuple[int, int]:
    """The action to play, or -1 for none, and the step of the plan that comes after it.

    Marbles that roll into view may put a step out of place, which the player would soon mend.
    """
    action: int = np.int64(plan.actions[step])  # type: ignore[assignment]
    if is_legal(game, action):
        return action, step + 1
    if is_legal(game, DONE):  # the blind game had no more to mark
        return DONE, step
    if is_placing(action) or action == DONE:
        return -1, step + 1
    if game.phase == TURN and game.picked and has_match(game.desks[game.seat]):
        return usual_action(game), step
    return -1, plan.length


@entry
def play_plans(worlds: Array, plans: Array, first: int, blind: bool, leaves: Array) -> None:
    """Fill (plans, samples) leaves: each plan, played in the worlds from `first` on."""
    for index in range(len(plans)):
        plan = plans[index]
        for sample in range(leaves.shape[1]):
            world, game = worlds[plan.root, first + sample], leaves[index, sample]
            overwrite(game, world)
            if blind:
                _blindfold(game)
            step = 0
            while same_turn(game, world) or game.phase == DRAFT or game.phase == TIEBREAK:
                # A tie-break pick is no part of a turn, but a plan may consist of one.
                if step < plan.length and (step == 0 or same_turn(game, world)):
                    action, step = _follow(game, plan, step)
                else:
                    action, step = usual_action(game), plan.length
                if action >= 0:
                    _play(game, action, blind)


@entry
def play_blind(worlds: Array, plans: Array, path: Array, games: Array) -> None:
    """Fill `games` with the blind game after each action of one plan, which is in one game.

    If there is room for more games and the turn goes on, the plan gets the usual actions too.
    """
    node, plan, world = path[0], plans[0], worlds[0, 0]
    start(world, 0, node)
    for step in range(len(games)):
        if step == plan.length:
            if world.phase == DRAFT or not same_turn(node.game, world):
                return
            append(plan, usual_action(node.game))
        advance(node, plan.actions[step])
        overwrite(games[step], node.game)


@routine
def _add_draws(node: Struct, world: Struct, endings: Array, count: int) -> int:
    """Add the node's plan with each choice of tiles from the stacks. Returns the new count."""
    game, desk = node.game, node.game.desks[world.seat]
    if game.phase == THRIFTYMIND:
        advance(node, usual_action(game))
    if game.phase != DRAWING:
        overwrite(endings[count], node.plan)
        return count + 1
    both = desk.tile[0] == desk.tile[1] == NO_TILE and count_bits(stacks_with_tiles(game)) > 1
    for first in range(STACKS):
        for second in range(STACKS if both else 1):
            # The better tile is drawn first, since the one beneath it may replace the other.
            worths = _draw_worth(game, first, desk.held), _draw_worth(game, second, desk.held)
            in_order = is_legal(game, DRAW + second) and (worths[0], second) > (worths[1], first)
            if is_legal(game, DRAW + first) and (in_order or not both):
                overwrite(endings[count], node.plan)
                append(endings[count], DRAW + first)
                if both:
                    append(endings[count], DRAW + second)
                count += 1
    return count


@entry
def list_endings(worlds: Array, plans: Array, path: Array, endings: Array, counts: Array) -> None:
    """Continue each plan with every way to keep and to draw, and count them for each plan."""
    node, child, count = path[0], path[1], 0
    for index in range(len(plans)):
        plan, before = plans[index], count
        world = worlds[plan.root, 0]
        start(world, plan.root, node)
        for step in range(plan.length):
            advance(node, plan.actions[step])
        game, room = node.game, MAX_ACTIONS - ENDING_ACTIONS
        while node.plan.length < room and has_match(game.desks[game.seat]) and game.phase == TURN:
            advance(node, usual_action(game))
        if game.phase == DRAWING:
            count = _add_draws(node, world, endings, count)
        action = next_legal(game, 0)
        while action >= 0 and count - before < MAX_ENDINGS - STACKS * STACKS:
            if is_ending(action) or game.phase == THRIFTYMIND or game.phase == DRAFT:
                overwrite(child, node)
                advance(child, action)
                count = _add_draws(child, world, endings, count)
            action = next_legal(game, action + 1)
        if count == before or game.desks[game.seat].held > BASE_MARBLES:  # wilds may yet be placed
            overwrite(endings[count], node.plan)
            if node.plan.length == 0:
                append(endings[count], usual_action(game))
            count += 1
        counts[index] = count - before


@entry
def expected_keys(worlds: Array, plans: Array, path: Array, keys: Array, steps: Array) -> None:
    """The (plans, actions) keys before each action, should nothing new come into view.

    `steps` gets (plans, 2) counts of actions: of the first move, and up to where a tile is drawn.
    """
    node = path[0]
    for index in range(len(plans)):
        plan, first_move = plans[index], 0
        start(worlds[plan.root, 0], plan.root, node)
        for step in range(plan.length):
            phase = node.game.phase
            if step and (phase == DRAWING or phase == THRIFTYMIND):
                break
            keys[index, step] = visible_key(node.game)
            first_move += first_move == step and (step == 0 or phase != TURN)
            advance(node, plan.actions[step])
        steps[index, 0], steps[index, 1] = first_move, node.plan.length
