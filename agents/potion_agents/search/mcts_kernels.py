"""Information-set Monte Carlo tree search, with a value for each seat."""

import math

import numpy as np

from potion_env.engine.bits import overwrite
from potion_env.engine.chance import roll, stream
from potion_env.engine.hidden import determinize, visible_key
from potion_env.engine.jit import entry, kernel, routine
from potion_env.engine.legal import count_legal, is_legal, next_legal, nth_legal
from potion_env.engine.state import DRAFT, OVER, TIEBREAK, Array, Struct
from potion_env.engine.turn import play

from ..heuristics.greedy import greedy_action
from ..heuristics.value import lead

# A node stands for a sequence of actions, whatever the hidden marbles turned out to be.
NODE = np.dtype(
    [
        ("total", "f8"),  # of the values to `seat`, who chose `action`
        ("visits", "i4"),
        ("available", "i4"),  # visits to the parent in which the action was legal
        ("parent", "i4"),
        ("child", "i4"),
        ("sibling", "i4"),
        ("action", "i2"),
        ("seat", "i2"),
    ],
    align=True,
)
NONE = 0  # the root is nobody's child or sibling


@kernel
def _before_horizon(game: Struct, root: Struct) -> bool:
    """Every line is valued at the same moment: when the searcher's next turn starts."""
    if game.phase == OVER or game.phase == DRAFT or game.phase == TIEBREAK:
        return game.phase != OVER
    turns = (game.round - root.round) * game.players + game.seat - root.seat
    return root.phase != DRAFT and turns < game.players


@routine
def _select(tree: Array, node: int, game: Struct, exploration: float, tried: Array) -> int:
    """The best child by its upper bound, or NONE if some legal action has no child yet."""
    best, best_bound, children = NONE, -np.inf, 0
    tried[:] = False
    index = tree[node].child
    while index != NONE:
        child = tree[index]
        if child.seat == game.seat and is_legal(game, child.action):
            children += 1
            child.available += 1
            tried[child.action] = True
            doubt = math.sqrt(math.log(child.available) / child.visits)
            if child.total / child.visits + exploration * doubt > best_bound:
                best, best_bound = index, child.total / child.visits + exploration * doubt
        index = child.sibling
    return best if children == count_legal(game) else NONE


@kernel
def _untried(game: Struct, tried: Array) -> int:
    """Greedy's choice first, then the others from a random one on."""
    action = greedy_action(game, True)
    if tried[action]:
        action = nth_legal(game, roll(game, count_legal(game)))
    while action < 0 or tried[action]:
        action = next_legal(game, action + 1)
    return action


@kernel
def _grow(tree: Array, parent: int, index: int, seat: int, action: int) -> None:
    node = tree[index]
    node.total, node.visits, node.available, node.child = 0.0, 0, 1, NONE
    node.parent, node.seat, node.action = parent, seat, action
    node.sibling, tree[parent].child = tree[parent].child, index


@entry
def search(
    games: Array,
    index: int,
    seed: int,
    exploration: float,
    tastes: Array,
    scratch: Array,
    values: Array,
    tried: Array,
    tree: Array,
) -> int:
    """Run an iteration for each node of `tree` after the root; return the most visited action."""
    root, game = games[index], scratch[0]
    if count_legal(root) == 1:
        return next_legal(root, 0)
    seed, size, tree[0].child = stream(seed, visible_key(root) >> 1), 1, NONE
    for iteration in range(len(tree) - 1):
        overwrite(game, root)
        determinize(game, stream(seed, iteration))
        node, grown = 0, False
        while not grown and _before_horizon(game, root):
            child = _select(tree, node, game, exploration, tried)
            if child == NONE:
                child, size, grown = size, size + 1, True
                _grow(tree, node, child, game.seat, _untried(game, tried))
            node = child
            play(game, tree[node].action)
        while _before_horizon(game, root):
            play(game, greedy_action(game, True))
        for seat in range(game.players):
            values[seat] = lead(game, seat, tastes[0])
        while node != 0:
            tree[node].visits += 1
            tree[node].total += values[tree[node].seat]
            node = tree[node].parent
    best = node = tree[0].child
    while node != NONE:
        if (tree[node].visits, tree[node].total) > (tree[best].visits, tree[best].total):
            best = node
        node = tree[node].sibling
    return tree[best].action
