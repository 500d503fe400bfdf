"""The tree of `gumbel_search`, after Danihelka and others, "Policy improvement by planning with
Gumbel" (2022).

A *node* is what the players see at a decision, and an *edge* is an action tried there. An edge
leads to one node for each *outcome* drawn so far. An action that brings hidden marbles or tiles
into view is drawn again and again with those dealt afresh, so its value tends to their mean.
"""

import math

import numpy as np

from potion_env.engine.api import (
    BELL,
    DRAFT,
    GAME,
    MAX_PLAYERS,
    OVER,
    STACKS,
    TRACKS,
    Array,
    Struct,
    count_legal,
    determinize,
    entry,
    kernel,
    next_legal,
    overwrite,
    play,
    routine,
    share_of_win,
    stack_height,
    stream,
    visible_key,
)

NONE = -1
_LOWEST_LOGIT, _LOWEST_BONUS = np.float32(-60), -300.0  # beside the highest; none may round to 0
# The best action at a node gains `_C_SCALE * (_C_VISIT + visits)` in logit over the worst, as in
# the paper. It gains less if their values are within `_LEAST_RANGE`, since that may be mere noise.
_C_VISIT, _C_SCALE, _LEAST_RANGE = 50, 0.3, 0.1
_WIDENING = 0.7  # an edge has its visits to this power in draws
_PLAUSIBLE = math.exp(-5)  # a prior at the root, over the highest

NODE = np.dtype(
    [
        ("values", "f8", MAX_PLAYERS),  # its own evaluation
        ("key", "i8"),
        ("seed", "i8"),
        ("visits", "i8"),
        ("draws", "i8"),  # how often it was the outcome
        ("edge_in", "i8"),
        ("next_outcome", "i8"),  # of the same edge
        ("first_edge", "i8"),
        ("untried", "i8"),  # the action to try next
        ("untried_prior", "f8"),  # of all those not tried; priors are not scaled to sum to 1
        ("game", GAME),
    ],
    align=True,
)
EDGE = np.dtype(
    [
        ("node", "i8"),
        ("action", "i8"),
        ("prior", "f8"),
        ("visits", "i8"),
        ("draws", "i8"),
        ("by_chance", "?"),  # whether it may have other outcomes
        ("totals", "f8", MAX_PLAYERS),  # of the values backed up
        ("first_outcome", "i8"),
        ("next_edge", "i8"),  # of the same node
        ("boost", "f8"),  # see `_judge_edges`
    ],
    align=True,
)
TREE = np.dtype(
    [
        ("nodes", "i8"),  # how many are in use
        ("edges", "i8"),
        # Sequential halving: each of the best `candidates` gets one visit a lap.
        ("candidates", "i8"),
        ("budget", "i8"),  # simulations between halvings
        ("lap", "i8"),
        ("left_in_lap", "i8"),
        ("laps_left", "i8"),  # until the next halving
    ]
)


@kernel
def _add_node(tree: Struct, nodes: Array, edge_in: int, seed: int) -> int:
    """Take the next node into use. It already holds its game."""
    node = nodes[tree.nodes]
    node.seed, node.visits, node.draws = seed, 0, 1
    node.edge_in, node.next_outcome, node.first_edge = edge_in, NONE, NONE
    tree.nodes += 1
    return tree.nodes - 1


@kernel
def _laps(tree: Struct) -> int:
    return max(1, tree.budget // tree.candidates)


@entry
def plant(roots: Array, seeds: Array, trees: Array, nodes: Array) -> None:
    """Start a tree for each root, and determinize the roots in place."""
    for row in range(len(roots)):
        tree, root = trees[row], roots[row]
        determinize(root, seeds[row])
        overwrite(nodes[row, 0].game, root)
        tree.nodes = tree.edges = tree.lap = 0
        _add_node(tree, nodes[row], NONE, seeds[row])


@entry
def start_halving(trees: Array, nodes: Array, priors: Array, noise: Array, considered: int) -> None:
    """Count each root's candidates. Only a long search spares time for implausible actions."""
    simulations = nodes.shape[1] - 1
    for row in range(len(trees)):
        tree, root, scores = trees[row], nodes[row, 0], priors[row, 0]
        best = _best_untried(root, scores, noise[row])
        least = scores[best] * noise[row, best] * _PLAUSIBLE
        count, action = 0, next_legal(root.game, 0)
        while action >= 0:
            count += scores[action] * noise[row, action] >= least
            action = next_legal(root.game, action + 1)
        count = max(count, 2, simulations // 16)
        tree.candidates = tree.left_in_lap = min(considered, count, count_legal(root.game))
        tree.budget = simulations // max(1, math.ceil(math.log2(tree.candidates)))
        tree.laps_left = _laps(tree)


@kernel
def _mean(edge: Struct, seat: int) -> float:
    return edge.totals[seat] / edge.visits


@kernel
def _untried_value(node: Struct, edges: Array, seat: int) -> float:
    """A mix of the node's evaluation and of what its tried actions gave."""
    total, priors, index = 0.0, 0.0, node.first_edge
    while index != NONE:
        edge = edges[index]
        total, priors = total + edge.prior * _mean(edge, seat), priors + edge.prior
        index = edge.next_edge
    searched = total / priors if priors else 0.0
    return (node.values[seat] + (node.visits - 1) * searched) / node.visits


@routine
def _judge_edges(node: Struct, edges: Array) -> tuple[float, float]:
    """Give each edge a boost: what its value, for the player to move, multiplies its prior by.

    Returns the boost of an untried action, and the sum of the boosted priors of all actions.
    """
    seat = node.game.seat
    low = high = untried = _untried_value(node, edges, seat)
    most_visits, index = 0, node.first_edge
    while index != NONE:
        edge = edges[index]
        low, high = min(low, _mean(edge, seat)), max(high, _mean(edge, seat))
        most_visits, index = max(most_visits, edge.visits), edge.next_edge
    scale = _C_SCALE * (_C_VISIT + most_visits) / max(high - low, _LEAST_RANGE)
    untried_boost = math.exp(max(_LOWEST_BONUS, scale * (untried - high)))
    total, index = node.untried_prior * untried_boost, node.first_edge
    while index != NONE:
        edge = edges[index]
        edge.boost = math.exp(max(_LOWEST_BONUS, scale * (_mean(edge, seat) - high)))
        total, index = total + edge.prior * edge.boost, edge.next_edge
    return untried_boost, total


@routine
def _note_untried(node: Struct, priors: Array) -> None:
    """`priors` has zero for the actions that are tried."""
    node.untried, node.untried_prior, best = NONE, 0.0, 0.0
    action = next_legal(node.game, 0)
    while action >= 0:
        node.untried_prior += priors[action]
        if priors[action] > best:
            node.untried, best = action, priors[action]
        action = next_legal(node.game, action + 1)


@kernel
def _add_edge(tree: Struct, nodes: Array, edges: Array, priors: Array, at: int, action: int) -> int:
    node, edge = nodes[at], edges[tree.edges]
    edge.node, edge.action, edge.prior = at, action, priors[at, action]
    edge.visits, edge.draws, edge.by_chance, edge.first_outcome = 0, 0, True, NONE
    edge.totals[:] = 0
    edge.next_edge, node.first_edge = node.first_edge, tree.edges
    priors[at, action] = 0
    _note_untried(node, priors[at])
    tree.edges += 1
    return node.first_edge


@kernel
def _best_root_edge(root: Struct, edges: Array, noise: Array, visits: int) -> int:
    """The best of those that have had so many visits."""
    _judge_edges(root, edges)
    best, best_score, index = NONE, -np.inf, root.first_edge
    while index != NONE:
        edge = edges[index]
        if edge.visits == visits:
            score = noise[edge.action] * edge.prior * edge.boost
            if score >= best_score:
                best, best_score = index, score
        index = edge.next_edge
    return best


@kernel
def _best_untried(root: Struct, priors: Array, noise: Array) -> int:
    best, best_score, action = NONE, 0.0, next_legal(root.game, 0)
    while action >= 0:
        if priors[action] * noise[action] > best_score:
            best, best_score = action, priors[action] * noise[action]
        action = next_legal(root.game, action + 1)
    return best


@routine
def _choose_at_root(tree: Struct, nodes: Array, edges: Array, priors: Array, noise: Array) -> int:
    if tree.left_in_lap == 0:
        tree.lap, tree.laps_left = tree.lap + 1, tree.laps_left - 1
        if tree.laps_left == 0:
            tree.candidates = max(min(2, tree.candidates), tree.candidates // 2)
            tree.laps_left = _laps(tree)
        tree.left_in_lap = tree.candidates
    tree.left_in_lap -= 1
    if tree.lap == 0:
        return _add_edge(tree, nodes, edges, priors, 0, _best_untried(nodes[0], priors[0], noise))
    return _best_root_edge(nodes[0], edges, noise, tree.lap)


@routine
def _choose_below(tree: Struct, nodes: Array, edges: Array, priors: Array, at: int) -> int:
    """The edge whose share of the visits is furthest behind its share of the improved policy."""
    node = nodes[at]
    untried_boost, total = _judge_edges(node, edges)
    best, best_gap, index = NONE, -np.inf, node.first_edge
    if node.untried != NONE:
        best_gap = priors[at, node.untried] * untried_boost / total
    while index != NONE:
        edge = edges[index]
        gap = edge.prior * edge.boost / total - edge.visits / node.visits
        if gap > best_gap:
            best, best_gap = index, gap
        index = edge.next_edge
    return best if best != NONE else _add_edge(tree, nodes, edges, priors, at, node.untried)


@kernel
def _may_differ(before: Struct, after: Struct) -> bool:
    """Whether what led from one game to the other could have depended on anything hidden."""
    moved = before.rng != after.rng or before.phase == DRAFT
    for track in range(TRACKS):
        moved |= before.tracks[BELL, track] != after.tracks[BELL, track]
    for stack in range(STACKS):
        moved |= stack_height(before, stack) != stack_height(after, stack)
    return moved


@routine
def _draw_outcome(tree: Struct, nodes: Array, edges: Array, index: int) -> int:
    """Play an edge's action, and any forced ones after it."""
    edge, new = edges[index], nodes[tree.nodes]
    parent = nodes[edge.node]
    # A node's edges meet the same deals in the same order, so that luck cancels between them.
    seed = stream(parent.seed, edge.draws)
    overwrite(new.game, parent.game)
    if edge.draws:  # the first is the random deal that the node already holds
        determinize(new.game, seed)
    edge.draws += 1
    play(new.game, edge.action)
    while count_legal(new.game) == 1:
        play(new.game, next_legal(new.game, 0))
    edge.by_chance = _may_differ(parent.game, new.game)
    new.key, outcome = visible_key(new.game), edge.first_outcome
    while outcome != NONE and nodes[outcome].key != new.key:
        outcome = nodes[outcome].next_outcome
    if outcome != NONE:
        nodes[outcome].draws += 1
        return outcome
    outcome = _add_node(tree, nodes, index, seed)
    new.next_outcome, edge.first_outcome = edge.first_outcome, outcome
    return outcome


@kernel
def _follow(tree: Struct, nodes: Array, edges: Array, index: int) -> int:
    """An outcome of an edge. Draws grow rarer as visits mount, so that the tree also deepens."""
    edge = edges[index]
    if edge.by_chance and edge.draws + 1 <= (edge.visits + 1) ** _WIDENING:
        return _draw_outcome(tree, nodes, edges, index)
    best = outcome = edge.first_outcome
    while outcome != NONE:
        if nodes[outcome].visits * nodes[best].draws < nodes[best].visits * nodes[outcome].draws:
            best = outcome
        outcome = nodes[outcome].next_outcome
    return best


@routine
def _back_up(nodes: Array, edges: Array, leaf: Struct) -> None:
    leaf.visits += 1
    index = leaf.edge_in
    while index != NONE:
        edge = edges[index]
        for seat in range(leaf.game.players):
            edge.totals[seat] += leaf.values[seat]
        edge.visits += 1
        nodes[edge.node].visits += 1
        index = nodes[edge.node].edge_in


@kernel
def _note_result(node: Struct) -> None:
    """The shares of the win, which are equal if the game ran out of rounds."""
    game, won = node.game, 0.0
    for seat in range(game.players):
        won += share_of_win(game, seat)
    for seat in range(game.players):
        node.values[seat] = share_of_win(game, seat) if won else 1 / game.players


@entry
def descend(
    trees: Array,
    nodes: Array,
    edges: Array,
    priors: Array,
    noise: Array,
    rows: Array,
    leaves: Array,
) -> int:
    """One simulation in each tree. Returns how many `leaves` await values; `rows` has their trees.

    The others reached the end of the game, and are backed up already. `noise` has a factor for each
    action's prior at the root.
    """
    count = 0
    for row in range(len(trees)):
        tree, own_nodes, own_edges = trees[row], nodes[row], edges[row]
        edge = _choose_at_root(tree, own_nodes, own_edges, priors[row], noise[row])
        at = _follow(tree, own_nodes, own_edges, edge)
        while own_nodes[at].visits and own_nodes[at].game.phase != OVER:
            edge = _choose_below(tree, own_nodes, own_edges, priors[row], at)
            at = _follow(tree, own_nodes, own_edges, edge)
        if own_nodes[at].game.phase == OVER:
            _note_result(own_nodes[at])
            _back_up(own_nodes, own_edges, own_nodes[at])
        else:
            overwrite(leaves[count], own_nodes[at].game)
            rows[count], count = row, count + 1
    return count


@kernel
def _softmax(node: Struct, logits: Array, priors: Array) -> bool:
    """Over the legal actions, each of which keeps some chance. False if none has a finite logit."""
    highest, action = np.float32(-np.inf), next_legal(node.game, 0)
    while action >= 0:
        if logits[action] > highest:
            highest, node.untried = logits[action], action
        action = next_legal(node.game, action + 1)
    node.untried_prior, action = 0.0, next_legal(node.game, 0)
    while action >= 0:
        priors[action] = np.exp(max(_LOWEST_LOGIT, logits[action] - highest))
        node.untried_prior += priors[action]
        action = next_legal(node.game, action + 1)
    return bool(highest > -np.inf)


@entry
def expand(
    trees: Array,
    nodes: Array,
    edges: Array,
    priors: Array,
    rows: Array,
    logits: Array,
    values: Array,
) -> bool:
    """Give the newest node of each of these trees its evaluation. False if the logits are bad."""
    for index, row in enumerate(rows):
        at = trees[row].nodes - 1
        leaf = nodes[row, at]
        if not _softmax(leaf, logits[index], priors[row, at]):
            return False
        for seat in range(leaf.game.players):
            leaf.values[seat] = values[index, seat]
        _back_up(nodes[row], edges[row], leaf)
    return True


@entry
def conclude(
    trees: Array,
    nodes: Array,
    edges: Array,
    priors: Array,
    noise: Array,
    actions: Array,
    policy: Array,
    values: Array,
) -> None:
    """Write each root's action, its improved policy, and its values under that policy."""
    for row in range(len(trees)):
        tree, root, own_edges = trees[row], nodes[row, 0], edges[row]
        if root.first_edge == NONE:
            actions[row] = _best_untried(root, priors[row, 0], noise[row])
        else:
            best = _best_root_edge(root, own_edges, noise[row], tree.lap + 1)
            actions[row] = own_edges[best].action
        untried_boost, total = _judge_edges(root, own_edges)
        weight, action = untried_boost / total, next_legal(root.game, 0)
        while action >= 0:
            policy[row, action] = priors[row, 0, action] * weight
            action = next_legal(root.game, action + 1)
        for seat in range(root.game.players):
            values[row, seat] = root.untried_prior * weight * _untried_value(root, own_edges, seat)
        index = root.first_edge
        while index != NONE:
            edge = own_edges[index]
            share = policy[row, edge.action] = edge.prior * edge.boost / total
            for seat in range(root.game.players):
                values[row, seat] += share * _mean(edge, seat)
            index = edge.next_edge
