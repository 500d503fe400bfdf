"""The beam search that lists `champion`'s plans, on a blind game.

Each level adds one *move*: a pick, Little Help or a potion in full, or placing marbles. Most moves
only take marbles. Those are judged from the marbles alone, and played only if they enter the beam.
"""

import numpy as np

from potion_env.engine.api import (
    ASK_HELP,
    BASE_MARBLES,
    BELL,
    BURNERS,
    CELLS,
    DONE,
    DRAFT,
    DRAWING,
    LAVAMANCING,
    MARKING,
    NO_TILE,
    PLACING_FREELY,
    REACH,
    THRIFTYMIND,
    TRACKS,
    TURN,
    Array,
    Struct,
    all_below,
    all_wants,
    bag,
    bit_length,
    cascade,
    entry,
    has_match,
    height,
    is_ending,
    is_legal,
    is_placing,
    kernel,
    lowest,
    markable,
    marks_suffice,
    next_legal,
    overwrite,
    reachable,
    routine,
    scramble,
    take_cells,
    visible_key,
    without_lowest,
)

from ..heuristics.greedy import fit
from ..heuristics.value import COEFFICIENTS, desk_value, discount_of
from .beam_kernels import ALWAYS, NEVER
from .plans import ENDING_ACTIONS, MAX_ACTIONS, NODE, PLAN, advance, append, start

LEVELS = 12
_MOVE_ACTIONS = 16  # at most
_FINISHING = (
    1.5  # points for each tile that the turn completes, which the hand-made value underrates
)
_CROWDING = 0.9  # points, see `_priority`

CANDIDATE = np.dtype([("priority", "f8"), ("parent", "i8"), ("origin", "i8"), ("plan", PLAN)])
SCRATCH = np.dtype(
    [
        ("help_mode", "i8"),
        ("coefficients", COEFFICIENTS),
        ("hope", "f8"),  # the least discount
        ("path", NODE, _MOVE_ACTIONS + 1),
        ("tried", "i8", _MOVE_ACTIONS + 1),  # the action at each step of the path
        ("candidate", CANDIDATE),
        ("seen", "i8", 8192),  # keys
        ("alike", "i2", 1024),  # how many candidates of this level have had each priority
        ("valued", "i8", 64),  # held marbles, and what the desk is worth with them
        ("values", "f8", 64),
        ("tracks", "i8", TRACKS),  # the parent's, and its picks that set off an explosion
        ("explosions", "i8"),
        ("hauls", "i8", CELLS),
        ("haul_tracks", "i8", CELLS),
    ],
    align=True,
)


@kernel
def _is_new(scratch: Struct, key: int) -> bool:
    slot = key & (len(scratch.seen) - 1)
    new, scratch.seen[slot] = scratch.seen[slot] != key, key
    return new


@kernel
def _note_explosions(game: Struct, scratch: Struct) -> None:
    scratch.explosions = 0
    for track in range(TRACKS):
        marbles = scratch.tracks[track] = game.tracks[BELL, track]
        for row in range(1, 0 if game.picked else min(REACH, height(marbles))):
            _, haul, chain = cascade(marbles, row, game.ectoplasm)
            scratch.hauls[scratch.explosions], scratch.haul_tracks[scratch.explosions] = haul, track
            scratch.explosions += chain > 0


@kernel
def _haul_worth(haul: int, wanted: int) -> int:
    return 3 * (fit(haul, wanted) + bag.size(haul & ~BASE_MARBLES)) + bag.size(haul)


@kernel
def _best_haul(game: Struct, scratch: Struct, wanted: int) -> int:
    """That of the best regular pick. Only tracks that differ from the parent's are worked out."""
    best = bag.one(bag.first_item(wanted)) if wanted else 0
    best_worth = _haul_worth(best, wanted)
    for index in range(scratch.explosions):
        haul, track = scratch.hauls[index], scratch.haul_tracks[index]
        worth = _haul_worth(haul, wanted)
        if worth > best_worth and game.tracks[BELL, track] == scratch.tracks[track]:
            best, best_worth = haul, worth
    for track in range(TRACKS):
        marbles = game.tracks[BELL, track]
        for row in range(1, 0 if marbles == scratch.tracks[track] else min(REACH, height(marbles))):
            _, haul, chain = cascade(marbles, row, game.ectoplasm)
            if chain and _haul_worth(haul, wanted) > best_worth:
                best, best_worth = haul, _haul_worth(haul, wanted)
    return best


@routine
def _worth_holding(game: Struct, held: int, scratch: Struct) -> float:
    """The hand-made value of the mover's desk if it held these marbles."""
    desk = game.desks[game.seat]
    before, desk.held = desk.held, held
    discount = max(discount_of(game, False), scratch.hope)
    worth = desk_value(game, game.seat, discount, scratch.coefficients)
    desk.held = before
    tiles = 0
    for burner in range(BURNERS):
        needs = desk.needs[burner]
        if desk.tile[burner] == NO_TILE or bag.without(needs, held) == 0:
            tiles, held = tiles + 1, held - needs
    worth += _FINISHING * tiles
    for seat in range(game.players):
        if seat != game.seat:
            worth -= (
                scratch.coefficients.deny * bag.size(game.desks[seat].held) / (game.players - 1)
            )
    return worth


@kernel
def _priority(game: Struct, taken: int, scratch: Struct) -> float:
    """How promising the turn looks with these further marbles, and any pick that is to come."""
    desk = game.desks[game.seat]
    held = desk.held + taken
    if not game.picked:
        held += _best_haul(game, scratch, bag.without(all_wants(desk), held))
    slot = scramble(held) & (len(scratch.valued) - 1)
    if scratch.valued[slot] != held:
        scratch.valued[slot], scratch.values[slot] = held, _worth_holding(game, held, scratch)
    priority = scratch.values[slot]
    # Many plans leave the same desk. Each counts for less than the last, so that the beam varies.
    slot = scramble(int(1024 * priority) + game.picked) & (len(scratch.alike) - 1)
    scratch.alike[slot] = min(scratch.alike[slot] + 1, 10_000)
    return priority - _CROWDING * np.sqrt(scratch.alike[slot])


@routine
def _push(heap: Array, candidate: Struct) -> None:
    """Put a candidate in place of the worst, which is at the top."""
    slot, child = 0, 1
    while child < len(heap):
        child += child + 1 < len(heap) and heap[child + 1].priority < heap[child].priority
        if heap[child].priority >= candidate.priority:
            break
        overwrite(heap[slot], heap[child])
        slot, child = child, 2 * child + 1
    overwrite(heap[slot], candidate)


@routine
def _consider(game: Struct, taken: int, scratch: Struct, beam: Array, best: Array) -> None:
    """Put the candidate in the next beam, and among the best plans, if it is good enough."""
    candidate = scratch.candidate
    candidate.priority = _priority(game, taken, scratch)
    if candidate.priority > beam[0].priority:
        _push(beam, candidate)
    if candidate.priority > best[0].priority:
        owes_help = scratch.help_mode == ALWAYS and not game.helped
        if (game.picked and not owes_help) or reachable(game) == 0:
            _push(best, candidate)


@kernel
def _is_new_take(game: Struct, taken: int, scratch: Struct) -> bool:
    """Whether no other order of moves has led to these tracks and this desk."""
    desk = game.desks[game.seat]
    key = scramble(scratch.candidate.origin ^ (desk.held + desk.holds[0] + desk.holds[1] + taken))
    key = scramble(key ^ desk.drunk ^ (desk.completed << 4)) ^ (2 * game.picked + game.helped)
    for track in range(TRACKS):
        key ^= scramble(game.tracks[BELL, track] | (track << 56))
    return _is_new(scratch, key)


@routine
def _try_picks(node: Struct, scratch: Struct, beam: Array, best: Array) -> None:
    game, plan = node.game, scratch.candidate.plan
    game.picked, scratch.valued[:] = True, -1
    for track in range(TRACKS):
        marbles = game.tracks[BELL, track]
        for row in range(min(REACH, height(marbles))):
            game.tracks[BELL, track], haul, _ = cascade(marbles, row, game.ectoplasm)
            if _is_new_take(game, haul, scratch):
                overwrite(plan, node.plan)
                append(plan, REACH * track + row)
                _consider(game, haul, scratch, beam, best)
        game.tracks[BELL, track] = marbles
    game.picked = False


@kernel
def _try_marks(node: Struct, added: int, scratch: Struct, beam: Array, best: Array) -> None:
    game, plan, marks = node.game, scratch.candidate.plan, node.game.marks | added
    needs_done = markable(game, game.effect, marks) != 0
    taken = take_cells(game, marks) * (game.effect != LAVAMANCING)
    if _is_new_take(game, taken, scratch):
        overwrite(plan, node.plan)
        while added:
            append(plan, lowest(added))
            added = without_lowest(added)
        if needs_done:
            append(plan, DONE)
        _consider(game, taken, scratch, beam, best)
    for track in range(TRACKS):
        game.tracks[BELL, track] = scratch.tracks[track]


@routine
def _try_markings(node: Struct, scratch: Struct, beam: Array, best: Array) -> None:
    """Every set of cells that the effect can take, each marked from the lowest cell up."""
    game, added, first, grown = node.game, 0, 0, True
    scratch.valued[:] = -1
    while True:
        if grown and marks_suffice(game.effect, game.marks | added):
            _try_marks(node, added, scratch, beam, best)
        cells = markable(game, game.effect, game.marks | added) & ~all_below(first)
        if not (cells or added):
            return
        grown = cells != 0
        cell = lowest(cells) if grown else bit_length(added) - 1
        added, first = added ^ (1 << cell), cell + 1


@kernel
def _worth_trying(game: Struct, action: int, previous: int, help_mode: int) -> bool:
    """Leave out endings, and every order but one of the placings within a move."""
    if game.phase == TURN and previous >= 0:
        return is_placing(action) and action >= previous
    if game.phase == TURN:
        return not (is_ending(action) or (action == ASK_HELP and help_mode == NEVER))
    return game.phase != PLACING_FREELY or action == DONE or action >= previous


@routine
def _expand(scratch: Struct, beam: Array, best: Array) -> None:
    """Try every move from the start of the path."""
    path, tried, candidate = scratch.path, scratch.tried, scratch.candidate
    candidate.origin = path[0].origin
    _note_explosions(path[0].game, scratch)
    if path[0].game.phase == MARKING:
        _try_markings(path[0], scratch, beam, best)
        return
    if next_legal(path[0].game, 0) < CELLS:
        _try_picks(path[0], scratch, beam, best)
    depth, tried[0] = 0, CELLS - 1
    while depth >= 0:
        game, child = path[depth].game, path[depth + 1]
        action = tried[depth] = next_legal(game, tried[depth] + 1)
        if action < 0:
            depth -= 1
        elif _worth_trying(game, action, tried[depth - 1] if depth else -1, scratch.help_mode):
            overwrite(child, path[depth])
            advance(child, action)
            placing = game.phase == TURN and is_placing(action)
            goes_on = child.game.phase != TURN or (
                placing and has_match(child.game.desks[game.seat])
            )
            if child.game.phase == MARKING:
                candidate.origin = path[0].origin
                _try_markings(child, scratch, beam, best)
            elif _is_new(scratch, visible_key(child.game)):
                if goes_on and depth + 1 < _MOVE_ACTIONS:
                    depth += 1
                    tried[depth] = CELLS - 1
                else:
                    candidate.origin, scratch.valued[:] = visible_key(child.game), -1
                    overwrite(candidate.plan, child.plan)
                    _consider(child.game, 0, scratch, beam, best)


@kernel
def _may_stop(game: Struct, help_mode: int) -> bool:
    """Whether to do no more is a plan too."""
    action = next_legal(game, ASK_HELP + 1)
    while action >= 0 and not is_ending(action):
        action = next_legal(game, action + 1)
    return action >= 0 and not (help_mode == ALWAYS and is_legal(game, ASK_HELP))


@routine
def _search(scratch: Struct, nodes: Array, beam: Array, best: Array, plans: Array) -> int:
    """Go on from the first node. Returns how many plans it has written."""
    scratch.seen[:], count, width = 0, 0, 1
    for level in range(LEVELS):
        parents, children = nodes[level & 1], nodes[~level & 1]
        scratch.alike[:] = 0
        for heap in (beam, best):
            for candidate in heap:
                candidate.priority = -np.inf
        for parent in range(width):
            if parents[parent].plan.length + _MOVE_ACTIONS + ENDING_ACTIONS <= MAX_ACTIONS:
                overwrite(scratch.path[0], parents[parent])
                scratch.candidate.parent = parent
                _expand(scratch, beam, best)
        for candidate in best:
            if candidate.priority > -np.inf:
                overwrite(plans[count], candidate.plan)
                count += 1
        width = 0
        for slot in range(len(beam) - 1, -1, -1):  # roughly the best first
            if beam[slot].priority > -np.inf:
                child, plan = children[width], beam[slot].plan
                overwrite(child, parents[beam[slot].parent])
                for step in range(child.plan.length, plan.length):
                    advance(child, plan.actions[step])
                child.origin, width = beam[slot].origin, width + 1
        if width == 0:
            break
    return count


@entry
def list_plans(
    worlds: Array, scratch_rows: Array, nodes: Array, beam: Array, best: Array, plans: Array
) -> int:
    """Write each game's plans, at least one and at most `LEVELS * len(best) + 1`; count them."""
    scratch, count = scratch_rows[0], 0
    for root in range(len(worlds)):
        world, found = worlds[root, 0], 0
        start(world, root, nodes[0, 0])
        if not (world.phase == DRAWING or world.phase == THRIFTYMIND or world.phase == DRAFT):
            found = _search(scratch, nodes, beam, best, plans[count:])
        count += found
        if found == 0 or _may_stop(world, scratch.help_mode):
            plans[count].root, plans[count].length = root, 0
            count += 1
    return count
