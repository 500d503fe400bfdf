"""Listing plans for the rest of a turn, and playing them out.

Plans are listed on a blind game, in which no marble ever rolls in from the hidden rows or
returns, so that no plan counts on a marble that the player has not seen. They are then played out
on samples, which are determinized copies of the game.
"""

import numpy as np

from potion_env.engine.api import (
    ASK_HELP,
    BELL,
    DONE,
    DRAFT,
    DRAWING,
    DRINK,
    GAME,
    LAVAMANCING,
    MARKING,
    OTHER,
    OVER,
    PLACING_FREELY,
    THRIFTYMIND,
    TIEBREAK,
    TRACKS,
    TURN,
    Array,
    Struct,
    all_below,
    bag,
    determinize,
    entry,
    has_match,
    height,
    is_ending,
    is_legal,
    is_placing,
    kernel,
    next_legal,
    overwrite,
    play,
    routine,
    stream,
    strip_hidden_marbles,
    update_legal,
    visible_key,
)

from ..heuristics.greedy import greedy_action, missing
from ..heuristics.value import MARBLE, best_pick, desk_value, discount_of

MAX_ACTIONS = 62  # in a plan; a longer turn is planned again as it goes
MAX_DEPTH = 24  # actions in one move
PLAN = np.dtype([("priority", "f8"), ("length", "i2"), ("actions", "i2", MAX_ACTIONS)], align=True)
NODE = np.dtype([("game", GAME), ("plan", PLAN)], align=True)

HELP_MODES = ("free", "never", "always")
FREE, NEVER, ALWAYS = range(3)


@kernel
def _play_blind(game: Struct, action: int) -> None:
    play(game, action)
    if game.landed[BELL] or game.landed[OTHER]:
        for side in range(2):
            for track in range(TRACKS):
                landed = bag.count(game.landed[side], track)
                if landed:
                    stays = height(game.tracks[side, track]) - landed
                    game.tracks[side, track] &= all_below(4 * stays)
        update_legal(game)


@kernel
def _start(root: Struct, node: Struct) -> None:
    overwrite(node.game, root)
    strip_hidden_marbles(node.game)
    node.plan.length = 0


@routine
def _advance(node: Struct, action: int) -> None:
    _play_blind(node.game, action)
    node.plan.actions[node.plan.length] = action
    node.plan.length += 1


@kernel
def _priority(game: Struct, coefficients: Struct) -> float:
    """How promising a turn in progress looks. It only decides which plans are looked at."""
    desk = game.desks[game.seat]
    priority = desk_value(game, game.seat, discount_of(game, False), coefficients)
    for seat in range(game.players):
        if seat != game.seat:
            priority -= 0.5 * bag.size(game.desks[seat].held) / (game.players - 1)
    if not game.picked:
        priority += (MARBLE + 0.3) * best_pick(game, missing(desk))
    return priority


@kernel
def _worth_trying(game: Struct, action: int, previous: int, help_mode: int) -> bool:
    """Leave out endings, and every order but one of the marks or placings within a move."""
    if game.phase == TURN and previous >= 0:
        return is_placing(action) and action >= previous
    if game.phase == TURN:
        spent = action == DRINK + LAVAMANCING and game.picked
        return not (is_ending(action) or spent or (action == ASK_HELP and help_mode == NEVER))
    if game.phase == MARKING:
        return action == DONE or previous >= ASK_HELP or action > previous
    if game.phase == PLACING_FREELY:
        return action == DONE or action >= previous
    return True


@kernel
def _is_new(seen: Array, game: Struct) -> bool:
    key = visible_key(game)
    slot = key & (len(seen) - 1)
    new, seen[slot] = seen[slot] != key, key
    return new


@kernel
def _slot_for(priorities: Array, priority: float) -> int:
    """Where a candidate belongs among the best so far, or -1."""
    worst = 0
    for slot in range(1, len(priorities)):
        if priorities[slot] < priorities[worst]:
            worst = slot
    if priority <= priorities[worst]:
        return -1
    priorities[worst] = priority
    return worst


@routine
def _consider(
    node: Struct,
    help_mode: int,
    beam: Array,
    beam_priorities: Array,
    plans: Array,
    plan_priorities: Array,
) -> None:
    """Put a node in the next beam, and its plan among the plans, if it is one of the best."""
    game = node.game
    slot = _slot_for(beam_priorities, node.plan.priority)
    if slot >= 0:
        overwrite(beam[slot], node)
    owes_help = help_mode == ALWAYS and is_legal(game, ASK_HELP)
    if not owes_help and (game.picked or next_legal(game, 0) >= ASK_HELP):
        slot = _slot_for(plan_priorities, node.plan.priority)
        if slot >= 0:
            overwrite(plans[slot], node.plan)


@routine
def _expand(
    path: Array,
    tried: Array,
    seen: Array,
    help_mode: int,
    coefficients: Struct,
    beam: Array,
    beam_priorities: Array,
    plans: Array,
    plan_priorities: Array,
) -> None:
    """Try every move from `path[0]`: a pick, Help or a potion in full, or placing all matches."""
    depth, tried[0] = 0, -1
    while depth >= 0:
        game = path[depth].game
        action = tried[depth] = next_legal(game, tried[depth] + 1)
        if action < 0:
            depth -= 1
        elif _worth_trying(game, action, tried[depth - 1] if depth else -1, help_mode):
            child = path[depth + 1]
            overwrite(child, path[depth])
            _advance(child, action)
            placing = game.phase == TURN and is_placing(action)
            unfinished = child.game.phase != TURN or (
                placing and has_match(child.game.desks[game.seat])
            )
            if unfinished and depth + 1 < MAX_DEPTH:
                if not placing or _is_new(seen, child.game):
                    depth += 1
                    tried[depth] = -1
            elif _is_new(seen, child.game):
                child.plan.priority = _priority(child.game, coefficients)
                _consider(child, help_mode, beam, beam_priorities, plans, plan_priorities)


@entry
def list_plans(
    samples: Array,
    help_mode: int,
    coefficient_rows: Array,
    path: Array,
    tried: Array,
    seen: Array,
    beams: Array,
    beam_priorities: Array,
    plan_priorities: Array,
    plans: Array,
) -> int:
    """Beam search, a move per level, keeping the best few plans of each. Returns how many."""
    for slot in range(len(seen)):
        seen[slot] = 0
    root, count, width = samples[0], 0, 1
    _start(root, beams[0, 0])
    last = next_legal(root, ASK_HELP + 1)
    while last >= 0 and not is_ending(last):
        last = next_legal(root, last + 1)
    finishing = root.phase == DRAWING or root.phase == THRIFTYMIND or root.phase == DRAFT
    if finishing or (last >= 0 and not (help_mode == ALWAYS and is_legal(root, ASK_HELP))):
        plans[0].length, count = 0, 1  # doing no more is a plan too
    level = 0
    while width and not finishing and count + len(plan_priorities) <= len(plans):
        beam, next_beam = beams[level & 1], beams[~level & 1]
        beam_priorities[:], plan_priorities[:] = -np.inf, -np.inf
        for parent in range(width):
            if beam[parent].plan.length + MAX_DEPTH < MAX_ACTIONS:
                overwrite(path[0], beam[parent])
                kept = plans[count:]
                _expand(
                    path,
                    tried,
                    seen,
                    help_mode,
                    coefficient_rows[0],
                    next_beam,
                    beam_priorities,
                    kept,
                    plan_priorities,
                )
        width, level = 0, level + 1
        for priority in beam_priorities:
            width += priority > -np.inf
        for priority in plan_priorities:
            count += priority > -np.inf
    return count


@kernel
def _finishes_turn(game: Struct, action: int) -> bool:
    return game.phase != TURN or is_ending(action)


@kernel
def same_turn(game: Struct, root: Struct) -> bool:
    over = game.phase == OVER or game.phase == TIEBREAK
    drafted = root.phase == DRAFT and game.phase != DRAFT
    return game.seat == root.seat and game.round == root.round and not (over or drafted)


@entry
def list_endings(samples: Array, plans: Array, path: Array, endings: Array) -> int:
    """Continue each plan with every way to keep and to draw, two decisions deep."""
    root, count = samples[0], 0
    node, child = path[0], path[1]
    for plan in plans:
        _start(root, node)
        for step in range(plan.length):
            _advance(node, plan.actions[step])
        # Matches that the plan left unplaced go where greedy would put them.
        while node.game.phase == TURN and has_match(node.game.desks[root.seat]):
            if node.plan.length + 2 >= MAX_ACTIONS:
                break
            _advance(node, greedy_action(node.game, False))
        before, first = count, next_legal(node.game, 0)
        while first >= 0 and node.plan.length + 2 <= MAX_ACTIONS:
            if _finishes_turn(node.game, first):
                overwrite(child, node)
                _advance(child, first)
                second = next_legal(child.game, 0) if same_turn(child.game, root) else -1
                while count + len(plans) < len(endings):
                    ending = endings[count]
                    overwrite(ending, child.plan)
                    count += 1
                    if second >= 0:
                        ending.actions[ending.length] = second
                        ending.length += 1
                        second = next_legal(child.game, second + 1)
                    if second < 0:
                        break
            first = next_legal(node.game, first + 1)
        if count == before:
            overwrite(endings[count], plan)
            count += 1
    return count


@entry
def determinize_samples(games: Array, index: int, seed: int, samples: Array) -> None:
    """Determinizations that depend only on the seed and on what the player sees."""
    seed = stream(seed, visible_key(games[index]) >> 1)
    for sample in range(len(samples)):
        overwrite(samples[sample], games[index])
        determinize(samples[sample], stream(seed, sample))


@entry
def play_plans(samples: Array, plans: Array, leaves: Array) -> None:
    """Play each plan in each sample until the next turn starts. Greedy adds what it omits."""
    for index in range(len(plans) * len(samples)):
        plan, sample, game = (
            plans[index // len(samples)],
            samples[index % len(samples)],
            leaves[index],
        )
        overwrite(game, sample)
        for step in range(plan.length):
            if not (same_turn(game, sample) and is_legal(game, plan.actions[step])):
                break
            play(game, plan.actions[step])
        while same_turn(game, sample) or game.phase == DRAFT or game.phase == TIEBREAK:
            play(game, greedy_action(game, False))


@entry
def expected_keys(samples: Array, plans: Array, path: Array, keys: Array) -> int:
    """The keys before each action of the first plan, should nothing new come into view."""
    node, plan = path[0], plans[0]
    _start(samples[0], node)
    for step in range(plan.length):
        keys[step] = visible_key(node.game)
        if step and node.game.phase in (DRAWING, THRIFTYMIND, DRAFT):
            return step
        _advance(node, plan.actions[step])
    return plan.length
