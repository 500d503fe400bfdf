"""The tree of `mcts.py`. Each tree starts as zeros, with a root and a node for each iteration."""

import math

import numpy as np

from potion_env.engine.api import (
    DRAFT,
    OVER,
    TIEBREAK,
    Array,
    Struct,
    count_legal,
    determinize,
    entry,
    is_legal,
    kernel,
    next_legal,
    nth_legal,
    overwrite,
    play,
    roll,
    routine,
    stream,
    visible_key,
)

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
ROOT = NONE = 0  # the root is nobody's child or sibling, so its index can stand for no node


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
            uncertainty = math.sqrt(math.log(child.available) / child.visits)
            if child.total / child.visits + exploration * uncertainty > best_bound:
                best, best_bound = index, child.total / child.visits + exploration * uncertainty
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


@kernel
def _seed_for(root: Struct, seed: int) -> int:
    """A game's own seed, the same wherever it stands in a batch."""
    return stream(seed, visible_key(root) >> 1)


@kernel
def _descend(
    root: Struct,
    seed: int,
    iteration: int,
    exploration: float,
    tried: Array,
    tree: Array,
    game: Struct,
) -> int:
    """Play a new determinization down the tree, add a node, and play on greedily to the horizon.

    Leaves that game in `game`, and returns the last node on its way.
    """
    overwrite(game, root)
    determinize(game, stream(seed, iteration))
    node, grown = ROOT, False
    while not grown and _before_horizon(game, root):
        child = _select(tree, node, game, exploration, tried)
        if child == NONE:
            child, grown = iteration + 1, True
            _grow(tree, node, child, game.seat, _untried(game, tried))
        node = child
        play(game, tree[node].action)
    while _before_horizon(game, root):
        play(game, greedy_action(game, True))
    return node


@kernel
def _back_up(tree: Array, node: int, values: Array) -> None:
    while node != ROOT:
        tree[node].visits += 1
        tree[node].total += values[tree[node].seat]
        node = tree[node].parent


@entry
def most_visited(tree: Array) -> int:
    best = node = tree[ROOT].child
    while node != NONE:
        if (tree[node].visits, tree[node].total) > (tree[best].visits, tree[best].total):
            best = node
        node = tree[node].sibling
    return tree[best].action


@entry
def search_with_hand_made_value(
    roots: Array,
    seed: int,
    exploration: float,
    tried: Array,
    trees: Array,
    leaves: Array,
    coefficient_rows: Array,
    values: Array,
) -> None:
    """All the iterations in one call. `values` is room for a number for each seat."""
    for i in range(len(roots)):
        tree, leaf, own_seed = trees[i], leaves[i], _seed_for(roots[i], seed)
        for iteration in range(len(tree) - 1):
            node = _descend(roots[i], own_seed, iteration, exploration, tried, tree, leaf)
            for seat in range(leaf.players):
                values[seat] = lead(leaf, seat, coefficient_rows[0])
            _back_up(tree, node, values)


@entry
def descend_all(
    roots: Array,
    seed: int,
    exploration: float,
    tried: Array,
    trees: Array,
    leaves: Array,
    iteration: int,
    nodes: Array,
) -> None:
    """The first half of one iteration, in every tree."""
    for i in range(len(roots)):
        own_seed = _seed_for(roots[i], seed)
        nodes[i] = _descend(roots[i], own_seed, iteration, exploration, tried, trees[i], leaves[i])


@entry
def back_up_all(trees: Array, nodes: Array, values: Array) -> None:
    """The second half, given the (games, players) values of the leaves."""
    for i in range(len(trees)):
        _back_up(trees[i], nodes[i], values[i])
